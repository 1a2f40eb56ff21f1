use serde_json::json;

use super::uploads::assert_refused;
use crate::tests::Site;

#[tokio::test]
async fn what_fits_its_type_is_taken_in_any_spelling() {
    let site = Site::new();
    for (ty, written, value) in [
        ("int", "4e2", "400"),
        ("int", "+400.00", "400"),
        ("bigint", "\"12,34,567\"", "1234567"),
        ("decimal(9,2)", "250e-3", "0.25"),
        ("decimal(38,18)", "1.123456789012345678", "1.123456789012345678"),
        ("decimal(9,2)", "\"($1,200.50)\"", "-1200.50"),
        ("decimal(9,3)", "12.5%", "0.125"),
        ("double", "1.000000000000000056e-01", "0.1"),
        ("double", "-inf", "-Infinity"),
        ("float", "0.1", "0.1"),
        ("date", "2024-03-02T00:00:00", "2024-03-02"),
        ("date", "0200-02-10", "0200-02-10"),
        ("timestamp", "2024-03-02T03:30:00.120000000+08:00", "2024-03-01 19:30:00.12"),
        ("boolean", "Y", "true"),
        ("string", "NA", "NA"),
        ("string", "1.10", "1.10"),
        ("array<int>", "\"[1, 2e1]\"", "[1,20]"),
    ] {
        let keys = json!({"columns": format!("v {ty}")});
        let rows = site.one("a.csv", format!("id,v\n1,{written}\n"), keys).await;
        assert_eq!(rows.unwrap()[1], format!("1|{value}"), "{written} as {ty}");
    }
}

#[tokio::test]
async fn what_does_not_fit_is_refused_with_its_place() {
    let site = Site::new();
    for (ty, written) in [
        ("int", "4294967297"),
        ("int", "15e-1"),
        ("tinyint", "128"),
        ("decimal(9,2)", "4e-03"),
        ("decimal(3,2)", "10"),
        ("double", "9007199254740993"),
        ("double", "1e400"),
        ("double", "1e-400"),
        ("float", "16777217"),
        ("date", "2024-03-02 00:00:00.5"),
        ("timestamp", "2024-03-02 01:02:03.123456789"),
        ("timestamp", "2016-12-31 23:59:60"),
        ("boolean", "2"),
    ] {
        let keys = json!({"columns": format!("v {ty}")});
        let rows = site.one("a.csv", format!("id,v\n1,\n2,{written}\n"), keys).await;
        assert_refused(rows, &["a.csv", "line 3", "`v`", written]);
    }
}

#[tokio::test]
async fn a_guessed_type_holds_every_value() {
    let site = Site::new();
    let cases: [(&str, &[&str]); 13] = [
        ("v\n9007199254740993\n0.5\n", &["decimal(17,1)", "9007199254740993.0", "0.5"]),
        ("v\n-9223372036854775809\n", &["decimal(19,0)", "-9223372036854775809"]),
        ("v\n0.30000000000000004\n1e3\n", &["double", "0.30000000000000004", "1000.0"]),
        ("v\n01.10\n02.5\n", &["string", "01.10", "02.5"]),
        ("v\n192.168.100.200\n", &["string", "192.168.100.200"]),
        ("v\na@example.com\n\"\"\nb\n", &["string", "a@example.com", "∅", "b"]),
        ("n,v\r\n1,\"a\r\nb\"\r\n2,  \r\n", &["bigint|string", "1|a\r\nb", "2|  "]),
        ("n,v\n1,\"\"\n2,\n3,a\n", &["bigint|string", "1|", "2|∅", "3|a"]),
        ("\"n\",\"v\"\n1,\"NA\"\n2,NA\n3,\"EU\"\n", &["bigint|string", "1|NA", "2|∅", "3|EU"]),
        ("\"n\",\"zip\"\n1,\"10115\"\n", &["bigint|string", "1|10115"]),
        ("n, v\n1, \" a\"\n2, b\n", &["bigint|string", "1| a", "2|b"]),
        ("'n','v'\n'1','a, b'\n", &["bigint|string", "1|a, b"]),
        ("n,v\n1,a\n,\n,\n", &["bigint|string", "1|a"]),
    ];
    for (content, rows) in cases {
        assert_eq!(site.guess("a.csv", content).await, rows, "{content:?}");
    }
}

#[tokio::test]
async fn a_doubt_names_the_option_that_settles_it() {
    let site = Site::new();
    let swallowing = "id\tv\n1\t\"Open\n2\tplain\n3\tdisc 12\"\n";
    let cases: [(&str, _, &[&str]); 17] = [
        (swallowing, json!({"quote": "none"}), &["1|\"Open", "2|plain", "3|disc 12\""]),
        (&swallowing.replace('\t', ","), json!({"quote": "\""}), &["1|Open\n2,plain\n3,disc 12"]),
        ("id\tv\n1\t\"Heroes\"\n", json!({"quote": "none"}), &["1|\"Heroes\""]),
        ("id\tv\n1\t\"A\" side\n", json!({"quote": "none"}), &["1|\"A\" side"]),
        ("v,n\nEMEA,1\nNA,2\n", json!({"nulls": []}), &["EMEA|1", "NA|2"]),
        ("v,n\nEMEA,NA\nNA,2\n", json!({"columns": "v string"}), &["EMEA|∅", "NA|2"]),
        ("v\n0.5\nNaN\n", json!({"nulls": []}), &["0.5", "NaN"]),
        ("v\n$5.10\n-$2\n", json!({"columns": "v decimal(4,2)"}), &["5.10", "-2.00"]),
        ("n;v\n1;12,5 €\n", json!({"columns": "v double"}), &["1|12.5"]),
        ("v\n1001\n12E3\n", json!({"columns": "v string"}), &["1001", "12E3"]),
        ("v\n1.1\n1.10\n", json!({"columns": "v string"}), &["1.1", "1.10"]),
        ("v\n1/31/55\n", json!({"date_format": "%m/%d/%y"}), &["2055-01-31"]),
        ("n,v\n1,a\n,\n2,b\n", json!({"blank_rows": "keep"}), &["1|a", "∅|∅", "2|b"]),
        ("n,v\n1,\n,a\n,\n", json!({"blank_rows": "skip"}), &["1|∅", "∅|a"]),
        ("v\na\n\nb\n", json!({"blank_rows": "keep"}), &["a", "∅", "b"]),
        ("name\nSmith, Jo\nLi, Al\n", json!({"delimiter": ";"}), &["Smith, Jo", "Li, Al"]),
        ("Staff\na,b\nx,y\n", json!({"skip_lines": 1}), &["x|y"]),
    ];
    for (content, keys, rows) in cases {
        let option = keys.as_object().unwrap().keys().next().unwrap();
        assert_refused(site.one("a.csv", content, json!({})).await, &[option, "line"]);
        assert_eq!(
            site.one("a.csv", content, keys.clone()).await.unwrap()[1..],
            *rows,
            "{content:?}"
        );
    }
}

#[tokio::test]
async fn amounts_in_two_units_are_not_added_up() {
    let site = Site::new();
    for content in ["v\n$5\n€5\n", "v\n5%\n5\n"] {
        let rows = site.one("a.csv", content, json!({"columns": "v double"})).await;
        assert_refused(rows, &["line 3", "unit"]);
    }
}

#[tokio::test]
async fn rows_that_fill_only_their_first_field_are_no_titles() {
    let site = Site::new();
    let columns = "id int, item string, qty int";
    for keys in [json!({"header": false, "columns": columns}), json!({"columns": columns})] {
        let rows = site.one("a.csv", "101,,\n102,,\n103,pear,4\n", keys).await.unwrap();
        assert_eq!(rows[1..], ["101|∅|∅", "102|∅|∅", "103|pear|4"]);
    }
}

#[tokio::test]
async fn a_date_format_loses_no_part_of_the_time() {
    let site = Site::new();
    let read = async |pattern: &str, text: &str| {
        let keys =
            json!({"date_format": pattern, "columns": "v timestamp", "timezone": "Asia/Tokyo"});
        site.one("a.csv", format!("v\n{text}\n"), keys).await
    };
    for (pattern, text, moment) in [
        ("%Y-%m-%d %H", "2024-03-02 07", "2024-03-02 07:00:00"),
        ("%d.%m.%Y %H:%M:%S.%f", "02.03.2024 07:00:00.123000", "2024-03-02 07:00:00.123"),
        ("%s", "86400", "1970-01-02 09:00:00"),
    ] {
        assert_eq!(read(pattern, text).await.unwrap()[1], moment);
    }
    assert_refused(read("%d%m%Y %I:%M", "02032024 07:30").await, &["line 2"]);
    assert_refused(read("%Y-%m-%d %H:%M %Z", "2024-03-02 07:30 PST").await, &["date_format"]);
}

#[tokio::test]
async fn a_file_may_add_columns_but_not_swap_them() {
    let site = Site::new();
    let rows =
        site.upload(&[("1.csv", b"a,b\n1,x\n"), ("2.csv", b"B;c;a\ny;2,5;3\n")], json!({})).await;
    assert_eq!(rows.unwrap(), ["bigint|string|double", "1|x|∅", "3|y|2.5"]);
    let rows = site.upload(&[("1.csv", b"a,b\n1,x\n"), ("2.csv", b"a,c\n2,y\n")], json!({})).await;
    assert_refused(rows, &["2.csv has the columns a, c"]);
    assert_refused(site.one("a.csv", "t,T\n1,2\n", json!({})).await, &["both named `t`"]);
}

#[tokio::test]
async fn bytes_that_are_not_of_the_stated_encoding_are_refused() {
    let site = Site::new();
    let keys = json!({"encoding": "shift_jis"});
    assert_eq!(site.one("a.txt", b"\x93\x8c\t1\n", keys.clone()).await.unwrap()[1], "東\t1");
    assert_refused(site.one("a.csv", b"v\n\x93 \n", keys).await, &["Shift_JIS"]);
    assert_refused(site.one("a.txt", b"a\nZo\xeb\n", json!({})).await, &["line 2", "encoding"]);
}

#[tokio::test]
async fn another_writers_habits_settle_nothing() {
    let site = Site::new();
    let listing = "id,sizes,weight\n1,\"1,2\",1.250\n2,3,2.375\n";
    assert_refused(
        site.one("a.csv", listing, json!({"columns": "sizes string"})).await,
        &["1.250", "decimal"],
    );
    let both = async |one: &[u8], other: &[u8]| {
        site.upload(&[("1.csv", one), ("2.csv", other)], json!({})).await
    };
    assert_eq!(
        both(b"id;v\n1;2,5\n", b"id,v\n3,1.234\n").await.unwrap()[1..],
        ["1|2.5", "3|1.234"]
    );
    assert_refused(
        both(b"id,d\n1,01/31/2024\n", b"id;d\n2;03/04/2024\n").await,
        &["2.csv", "date_format"],
    );
    assert_refused(both(b"id,growth %\n1,2\n", b"id,growth $\n1,2000\n").await, &["growth $"]);
}

#[tokio::test]
async fn a_header_is_told_from_what_stands_around_it() {
    let site = Site::new();
    let joined = "\u{feff}\"a\",\"b\"\nx,y\n\u{feff}\"a\",\"b\"\nq,r\n";
    assert_eq!(site.guess("a.csv", joined).await[1..], ["x|y", "q|r"]);
    for content in [
        "Report:,Sales\n\nname,city\nal,rome\n",
        "# by x, y\na,b\nq,r\n",
        "name,,\nal,n/a,tbd\nbo,5,6\n",
    ] {
        assert_refused(
            site.one("a.csv", content, json!({})).await,
            &["line 1", "title", "skip_lines"],
        );
    }
}

#[tokio::test]
async fn a_backslash_escapes_a_quote_when_that_is_said() {
    let site = Site::new();
    let content = r#"id,s
1,"say \"hi\", C:\\"
2,C:\new
"#;
    assert_refused(site.one("a.csv", content, json!({})).await, &["line 2", "escape"]);
    let rows = site.one("a.csv", content, json!({"escape": "\\"})).await;
    assert_eq!(rows.unwrap()[1..], [r#"1|say "hi", C:\"#, r"2|C:\new"]);
}

#[tokio::test]
async fn times_with_and_without_an_offset_need_a_zone() {
    let site = Site::new();
    let file = "at\n2024-01-01T00:30:00+08:00\n2024-01-01 00:30:00\n";
    assert_refused(site.one("a.csv", file, json!({})).await, &["line 2", "`timezone"]);
    let rows = site.one("a.csv", file, json!({"timezone": "Asia/Shanghai"})).await.unwrap();
    assert_eq!(rows[1..], ["2024-01-01 00:30:00"; 2]);
}
