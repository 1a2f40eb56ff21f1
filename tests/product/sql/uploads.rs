//! Users' files give the clean file's rows, or a message with the line and the mending option.

use howdah_client::Client;
use howdah_common::{Error, Format, ImportJob, ImportOptions, JobSpec, StorePath, Work};
use serde_json::{Value, json};

use crate::{
    harness::{Sandbox, repository, required},
    needs_hadoop::site::{finish, submit},
};

const CLEAN: &str = "id,name,amount,born\n\
                     007,Zoë,1234.5,2024-01-31\n\
                     010,\"Li, \"\"Jo\"\"\",,2024-02-01\n\
                     123,Ann,-0.25,\n";

/// The columns with their types, and then the rows.
async fn import(gateway: &Client, content: &[u8], options: Value) -> Result<Vec<String>, Error> {
    let source: StorePath = format!("/in/{}.csv", uuid::Uuid::new_v4()).parse().unwrap();
    gateway.write_file(&source, content.to_vec(), true).await.unwrap();
    let options: ImportOptions = serde_json::from_value(options).unwrap();
    let job = ImportJob { source, format: Format::Csv, columns: vec![], options, output: None };
    let id = submit(gateway, &JobSpec::new("import", Work::Import(job))).await;
    let job = finish(gateway, &id).await;
    let Some(data) = job.result.data else { return Err(job.error.unwrap()) };
    let page = gateway.fetch_rows(&data, 0, 100).await.unwrap();
    let columns =
        page.columns.iter().map(|column| format!("{} {}", column.name, column.column_type));
    let text = |row: &Vec<Option<String>>| {
        row.iter().map(|value| value.as_deref().unwrap_or("NULL")).collect::<Vec<_>>().join("|")
    };
    let header = columns.collect::<Vec<_>>().join(", ");
    Ok([header].into_iter().chain(page.rows.iter().map(text)).collect())
}

#[tokio::test]
async fn every_way_to_save_a_table_gives_the_same_rows() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let european = "id;name;amount;born\n007;Zoë;1.234,5;31.01.2024\n\
                    010;\"Li, \"\"Jo\"\"\";;01.02.2024\n123;Ann;-0,25;\n";
    let saved = [
        CLEAN.into(),
        european.into(),
        format!("sep=;\r\n{european}"),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.trim_end().into(),
        format!("{},,,\n,,,\n", CLEAN.replace('\n', "\n\n")),
        format!("\u{feff}{}", CLEAN.replace('\n', "\n,,,\n")),
        CLEAN.replace('\n', ",,\n"),
        format!("Members in 2024\n\n{CLEAN}"),
        format!("Members in 2024,,,\n,,,\n{CLEAN}"),
        CLEAN.replace("id,name,amount,born", "ID, Name ,\"Amount\",BORN"),
        CLEAN.replace(",,", ",NA,").replace(",\n", ",NA\n"),
        CLEAN.replace("007", "\"007\"").replace("1234.5", "\"1,234.50\""),
        CLEAN.replace("2024-01-31", "1/31/2024").replace("2024-02-01", "2/1/2024"),
        CLEAN.replace("123,", "id,name,amount,born\n123,"),
    ];
    let utf_16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let clean = [
        "id string, name string, amount double, born date",
        "007|Zoë|1234.5|2024-01-31",
        "010|Li, \"Jo\"|NULL|2024-02-01",
        "123|Ann|-0.25|NULL",
    ];
    let gateway = daemon.client();
    let check = async |content: Vec<u8>| {
        let rows = import(&gateway, &content, json!({})).await.map_err(|error| error.message);
        assert_eq!(rows, Ok(clean.map(String::from).into()), "{}", content.escape_ascii());
    };
    futures::future::join_all(saved.map(String::into_bytes).into_iter().chain([utf_16]).map(check))
        .await;
}

#[tokio::test]
async fn a_doubt_names_its_line_and_the_option_that_settles_it() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    let cases: [(&[u8], &str, Value, &str); 7] = [
        (b"n,day\n1,03/04/2024\n", "line 2", json!({"date_format": "%d/%m/%Y"}), "1|2024-04-03"),
        (b"n;sum\n1;1.234\n", "line 2", json!({"decimal": ","}), "1|1234"),
        (b"n,land\n1,DE\n2,NA\n", "line 3", json!({"nulls": []}), "2|NA"),
        (b"n,m\n1,5\n2,6\n3,unknown\n", "line 4", json!({"nulls": ["unknown"]}), "3|NULL"),
        (b"n,name\n1,Zo\xeb\n", "line 2", json!({"encoding": "windows-1252"}), "1|Zoë"),
        (b"1,a\n2,b\n", "line 1", json!({"header": false}), "2|b"),
        (b"Sales,2024\nn,m\n1,2\n", "line 1", json!({"skip_lines": 1}), "1|2"),
    ];
    let gateway = daemon.client();
    let check = async |(content, line, options, last_row): (&[u8], &str, Value, &str)| {
        let error = import(&gateway, content, json!({})).await.unwrap_err();
        let option = options.as_object().unwrap().keys().next().unwrap();
        assert!(error.message.contains(line), "{error:?}");
        assert!(error.hint.as_ref().unwrap().contains(option), "{error:?}");
        assert_eq!(import(&gateway, content, options).await.unwrap().last().unwrap(), last_row);
    };
    futures::future::join_all(cases.map(check)).await;
}

#[tokio::test]
async fn a_broken_row_is_never_dropped() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.daemon(&["gateway"]);
    for (row, cause) in [
        ("4,Bo\n", "line 5 has 2 fields"),
        ("4,Bo,Jr,1,2024-01-01\n", "line 5 has 5 fields"),
        ("4,\"Bo,1,\n5,Al,2,\n", "line 5: a quote is never closed"),
        ("4,Bo,1,2024-02-30\n", "line 5: `2024-02-30`"),
    ] {
        let content = format!("{CLEAN}{row}");
        let error = import(&daemon.client(), content.as_bytes(), json!({})).await.unwrap_err();
        assert!(error.message.contains(cause) && error.hint.is_some(), "{error:?}");
    }
}

#[test]
fn an_upload_step_says_what_it_skipped_and_takes_the_options() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in.csv",
        "Report\r\n\r\nZip;Day;N\r\n00501;03/04/2024;NA\r\n;;\r\n2;05/06/2024;7\r\n",
    );
    let run = |options: &str| {
        let steps = format!(
            "name: p\nsteps:\n  - {{name: t, upload: {{from: in.csv{options}}}}}\n  \
             - {{name: keep, sql: CREATE TABLE kept AS SELECT * FROM t}}"
        );
        sandbox.write("p.yaml", steps);
        sandbox.run(&["run", "p.yaml"])
    };
    run("").expect_code(1).expect_stderr("in.csv line 4").expect_stderr("date_format");
    run(", date_format: '%d/%m/%Y'").expect_code(0);
    let rows = sandbox.sql("SELECT zip, `day`, n FROM kept ORDER BY zip");
    assert_eq!(rows, "00501\t2024-04-03\tNULL\n2\t2024-06-05\t7\n");
    let log = sandbox.ok(&["logs", "p", "t"]);
    assert!(
        ["title `Report`", "blank rows", "`NA`"].iter().all(|note| log.contains(note)),
        "{log}"
    );
}

/// Runs the steps, and gives the rows of the last one, which is named `last`.
fn rows_after(sandbox: &Sandbox, steps: &str) -> String {
    let keep = "{name: keep, sql: 'DROP TABLE IF EXISTS kept; CREATE TABLE kept STORED AS PARQUET AS SELECT * FROM `last`'}";
    sandbox.write("p.yaml", format!("name: p\nsteps: [{steps}, {keep}]"));
    sandbox.run(&["run", "p.yaml"]).expect_code(0);
    sandbox.sql("SELECT * FROM kept ORDER BY 1")
}

#[test]
fn folders_keep_their_column_in_an_upload_and_at_a_store_path() {
    let sandbox = Sandbox::new();
    sandbox.write("ds/region=eu/a.tsv", "n\tv\n1\tx\n");
    sandbox.write("ds/region=a%2Fb/a.tsv", "n\tv\n2\ty\n");
    assert_eq!(rows_after(&sandbox, "{name: last, upload: ds}"), "1\tx\teu\n2\ty\ta/b\n");
    sandbox.ok(&["fs", "put", "ds", "/ds"]);
    let publish = "{name: out, publish: {data: /ds, to: [{file: {name: o, path: /o.csv}}]}}";
    sandbox.write("p.yaml", format!("name: q\nsteps: [{publish}]"));
    sandbox.run(&["run", "p.yaml"]).expect_code(0);
    let published = sandbox.ok(&["fs", "cat", "/o.csv"]);
    assert_eq!(super::sorted_lines(&published), ["1,x,eu", "2,y,a/b", "n,v,region"]);
}

#[test]
fn a_local_table_with_a_log_is_refused_however_its_files_are_named() {
    let sandbox = Sandbox::new();
    sandbox.write("t/_delta_log/0.json", "{}");
    sandbox.write("t/day=1/a.csv", "n\n1\n");
    for from in ["t", "t/day=1", "t/*/*.csv", "."] {
        sandbox.write("p.yaml", format!("name: p\nsteps: [{{name: d, upload: '{from}'}}]"));
        sandbox.run(&["run", "p.yaml"]).expect_code(1).expect_stderr("a Delta table");
    }
}

#[test]
fn a_mapper_gets_text_and_never_packed_bytes() {
    let sandbox = Sandbox::new();
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file("a.txt", zip::write::SimpleFileOptions::default()).unwrap();
    std::io::Write::write_all(&mut archive, b"C:\\temp\t1\n").unwrap();
    sandbox.write("a.zip", archive.finish().unwrap().into_inner());
    let map = |input: &str| {
        format!(
            "{{name: last, mapreduce: {{input: {input}, mapper: cat, columns: {{k: string, v: int}}}}}}"
        )
    };
    let unpacked = rows_after(&sandbox, &format!("{{name: a, upload: a.zip}}, {}", map("a")));
    assert_eq!(unpacked, "C:\\temp\t1\n");
    sandbox.write("b.lzo", b"\x89LZO\0\r\n\x1a\n");
    for (name, cause) in [("a.zip", "would not unpack"), ("b.lzo", "compression")] {
        sandbox.ok(&["fs", "put", name, &format!("/{name}")]);
        sandbox.write("p.yaml", format!("name: p\nsteps: [{}]", map(&format!("/{name}"))));
        sandbox.run(&["run", "p.yaml"]).expect_code(1).expect_stderr(cause);
    }
}

mod needs_tools {
    use super::*;

    #[test]
    #[ignore = "needs Python with pyarrow and openpyxl"]
    fn tables_that_other_tools_wrote_read_back() {
        let mut python = std::process::Command::new(required("HOWDAH_TEST_PYTHON"));
        python.arg(repository("tests/python/round_trips.py")).arg(env!("CARGO_BIN_EXE_howdah"));
        crate::harness::Output::of(&mut python).expect_code(0);
    }
}
