use serde_json::json;

use super::{Site, assert_refused, packed::zip};

/// The styles 1 to 4 are a date, a date with a time, a time of day and a postal code.
const STYLES: &str = r#"<styleSheet><numFmts><numFmt numFmtId="164" formatCode="00000"/></numFmts>
    <cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="22"/><xf numFmtId="21"/>
    <xf numFmtId="164"/></cellXfs></styleSheet>"#;

/// Each sheet's rows, whose cells are `'text`, `NUMBER`, `NUMBER/STYLE`, a formula's `=RESULT` or nothing.
fn workbook(sheets: &[(&str, &[&[&str]])]) -> Vec<u8> {
    let cell = |place: String, cell: &str| match (cell.split_at_checked(1), cell.split_once('/')) {
        (None, _) => String::new(),
        (Some(("'", text)), _) => {
            format!(r#"<c r="{place}" t="inlineStr"><is><t>{text}</t></is></c>"#)
        }
        (Some(("=", result)), _) => format!(r#"<c r="{place}"><f>A2*2</f><v>{result}</v></c>"#),
        (_, Some((number, style))) => format!(r#"<c r="{place}" s="{style}"><v>{number}</v></c>"#),
        _ => format!(r#"<c r="{place}"><v>{cell}</v></c>"#),
    };
    let (mut listed, mut links, mut parts) = (String::new(), String::new(), Vec::new());
    for (id, (name, rows)) in sheets.iter().enumerate() {
        let row = |(cells, row): (&&[&str], usize)| {
            let cells =
                cells.iter().zip('A'..).map(|(it, column)| cell(format!("{column}{row}"), it));
            format!(r#"<row r="{row}">{}</row>"#, cells.collect::<String>())
        };
        let rows: String =
            rows.iter().zip(1..).filter(|(cells, _)| !cells.is_empty()).map(row).collect();
        parts.push((
            format!("xl/worksheets/{id}.xml"),
            format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        ));
        listed += &format!(r#"<sheet name="{name}" sheetId="{id}" r:id="s{id}"/>"#);
        links += &format!(
            r#"<Relationship Id="s{id}" Type="{KINDS}/worksheet" Target="worksheets/{id}.xml"/>"#
        );
    }
    let root =
        format!(r#"<Relationship Id="w" Type="{KINDS}/officeDocument" Target="xl/workbook.xml"/>"#);
    parts.extend([
        ("_rels/.rels".into(), format!("<Relationships>{root}</Relationships>")),
        (
            "xl/workbook.xml".into(),
            format!(
                r#"<workbook><sheets>{listed}</sheets><calcPr fullCalcOnLoad="1"/></workbook>"#
            ),
        ),
        ("xl/_rels/workbook.xml.rels".into(), format!("<Relationships>{links}</Relationships>")),
        ("xl/styles.xml".into(), STYLES.into()),
    ]);
    zip(&parts.iter().map(|(name, xml)| (name.as_str(), xml.as_bytes())).collect::<Vec<_>>())
}

const KINDS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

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
    let (site, with) =
        (Site::new(), |result| workbook(&[("S", &[&["'n", "'twice"], &["1", result]])]));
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
