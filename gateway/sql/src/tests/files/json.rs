use serde_json::json;

use super::uploads::assert_refused;
use crate::tests::Site;

#[tokio::test]
async fn objects_give_the_same_rows_however_they_are_laid_out() {
    let site = Site::new();
    let one = r#"{"n":1,"s":"a}\"["}"#;
    let other = "{\n \"s\": null,\n \"n\": 2\n}";
    for content in [
        format!("{one}\n{other}\n"),
        format!("\u{feff}{one}\r\n\r\n{other}"),
        format!("[{one},{other}]"),
        format!("[\n  {one},\n  {other}\n]\n"),
    ] {
        assert_eq!(site.guess("a.json", content).await, ["bigint|string", "1|a}\"[", "2|∅"]);
    }
    for content in [format!("[{one},{other}"), format!("{one}\n{{\"n\":"), format!("[{one} {one}]")]
    {
        assert_refused(site.one("a.json", content, json!({})).await, &["a.json", "line"]);
    }
}

#[tokio::test]
async fn a_number_never_passes_through_a_double() {
    let site = Site::new();
    let content = r#"{"v":1.123456789012345678,"w":[89014103211118510721,1.10]}"#;
    let guessed = site.guess("a.jsonl", content).await;
    assert_eq!(guessed[0], "decimal(19,18)|array<decimal(21,1)>");
    assert_eq!(guessed[1], "1.123456789012345678|[89014103211118510721,1.1]");
    let rows = site.one("a.jsonl", content, json!({"columns": "v string, w array<string>"})).await;
    assert_eq!(rows.unwrap()[1], r#"1.123456789012345678|["89014103211118510721","1.10"]"#);
    let rows = site.one("a.jsonl", content, json!({"columns": "v double"})).await;
    assert_refused(rows, &["line 1", "`v`"]);
}

#[tokio::test]
async fn text_is_converted_as_in_any_other_format() {
    let site = Site::new();
    let keys = json!({"columns": "n int, d date, b boolean"});
    let rows = site.one("a.jsonl", r#"{"n":"4e2","d":"31 Jan 2024","b":1}"#, keys.clone()).await;
    assert_eq!(rows.unwrap()[1], "400|2024-01-31|true");
    for bad in
        [r#""n":"12.7""#, r#""n":4294967297"#, r#""d":"2024-01-31 10:00:00""#, r#""d":"1/2/2024""#]
    {
        let content = format!("{{\"n\":1,\"d\":null,\"b\":true}}\n{{{bad}}}");
        assert_refused(site.one("a.jsonl", content, keys.clone()).await, &["line 2"]);
    }
}

#[tokio::test]
async fn no_key_is_merged_or_dropped() {
    let site = Site::new();
    for (content, columns) in [
        (r#"{"t":11,"T":1700}"#, None),
        (r#"{"t":11} {"T":1700}"#, Some("t int")),
        (r#"{"t":11,"t":1700}"#, None),
        (r#"{"o":{"t":11,"T":1700}}"#, None),
        (r#"{"o":{"t":11,"T":1700}}"#, Some("o struct<t:int>")),
        (r#"{"o":{"t":11,"u":1700}}"#, Some("o struct<t:int>")),
        (r#"{"o":{"1":11,"01":1700}}"#, Some("o map<int,int>")),
    ] {
        let keys = columns.map_or(json!({}), |columns| json!({"columns": columns}));
        assert_refused(site.one("a.jsonl", content, keys).await, &["line 1"]);
    }
    let keys = json!({"columns": "o map<string,int>"});
    let rows = site.one("a.jsonl", r#"{"o":{"t":11,"T":1700}}"#, keys).await;
    assert_eq!(rows.unwrap()[1], r#"{"t":11,"T":1700}"#);
}

#[tokio::test]
async fn deep_nesting_is_refused_and_not_followed() {
    let content = format!("{{\"a\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    assert_refused(Site::new().one("a.json", content, json!({})).await, &["nest over"]);
}

#[tokio::test]
async fn keys_that_tidying_would_merge_stay_apart() {
    assert_eq!(
        Site::new().guess("a.json", r#"{"@type":"a","type":1}"#).await,
        ["string|bigint", "a|1"]
    );
}
