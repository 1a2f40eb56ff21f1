use serde_json::json;

use super::uploads::assert_refused;
use crate::{formats::xlsx::workbook::workbook, tests::Site};

#[tokio::test]
async fn cells_keep_their_types_below_a_title() {
    let book = workbook(&[
        ("Empty", &[]),
        (
            "Sales",
            &[
                &["", "'Sales in March"],
                &[],
                &["", "'Day", "'Seen", "'At", "'Zip", "'Code", "'Price", "'Region"],
                &["", "45353/1", "45353.75/2", "0.5/3", "501/4", "'12", "1.234", "'NA"],
                &[],
                &["", "45354/1", "45354/2", "", "10115/4", "'1.10", "2"],
            ],
        ),
    ]);
    let rows = [
        "date|timestamp|string|string|string|double|string",
        "2024-03-02|2024-03-02 18:00:00|12:00:00|00501|12|1.234|NA",
        "2024-03-03|2024-03-03 00:00:00|∅|10115|1.10|2.0|∅",
    ];
    let site = Site::new();
    assert_eq!(site.guess("a.xlsx", &book).await, rows);
    assert_eq!(site.guess("download", &book).await, rows);
    let narrowed = site.one("a.xlsx", &book, json!({"columns": "price decimal(9,2)"})).await;
    assert_refused(narrowed, &["a.xlsx", "line 4", "`price`"]);
}

#[tokio::test]
async fn one_of_several_sheets_must_be_named() {
    let site = Site::new();
    let book = workbook(&[("Q1", &[&["'n"], &["1"]]), ("Q2", &[&["'n"], &["2"]])]);
    assert_refused(site.one("a.xlsx", &book, json!({})).await, &["Q1, Q2", "sheet"]);
    assert_refused(site.one("a.xlsx", &book, json!({"sheet": "Q3"})).await, &["Q1, Q2"]);
    assert_eq!(site.one("a.xlsx", &book, json!({"sheet": "q2"})).await.unwrap(), ["bigint", "2"]);
}

#[tokio::test]
async fn a_formula_with_no_result_is_not_a_missing_value() {
    let site = Site::new();
    let with = |result| workbook(&[("S", &[&["'n", "'twice"], &["1", result]])]);
    for result in ["=", "=0"] {
        assert_refused(site.one("a.xlsx", with(result), json!({})).await, &["row 2, column 2"]);
    }
    let while_open =
        site.upload(&[("a.xlsx", &with("=2")), ("~$a.xlsx", b"\x03ana\0")], json!({})).await;
    assert_eq!(while_open.unwrap()[1..], ["1|2"]);
}

#[tokio::test]
async fn a_stray_cell_far_from_the_table_is_refused() {
    let mut rows = vec![&["'a", "'b"][..], &["1", "2"]];
    let mut far = vec![""; 26];
    far[25] = "3";
    rows.resize(800_000, &[]);
    rows.push(&far);
    let outcome = Site::new().one("a.xlsx", workbook(&[("Sheet", &rows)]), json!({})).await;
    assert_refused(outcome, &["row 800001 and column 26", "stray"]);
}
