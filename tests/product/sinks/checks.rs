//! `verify` steps, which find the same on the embedded engine and on Hive.

use serde_json::Value;

use super::{
    hive::Hive,
    rig::{Site, Subject},
};

const ORDERS: &str = "id,day,at,state,zip,price,cost
1,2024-01-01,2024-01-01 10:00:00,open,00501,10.5,3
2,2024-01-02,2024-01-02 23:59:59,it's; ok,12345,20.5,4
3,2024-01-02,2024-01-02 00:00:00,,54321,30.5,40
3,2024-01-03,2024-01-03 00:00:00,lost,123456,-1.5,-2
";

/// Each check of the orders, as one that passes and one that fails, with what that one finds.
const CHECKS: &[(&str, &str, &str)] = &[
    ("rows: {min: 4, max: 4}", "rows: {max: 3}", "rows=4"),
    ("unique: [id, day]", "unique: [id]", "unique(id)=1"),
    ("not_null: [id, zip]", "not_null: [state]", "not_null(state)=1"),
    (
        "range: {price: {min: -1.5}, at: {max: 2024-01-03}}",
        "range: {at: {max: 2024-01-02}, day: {min: 2024-01-02}, price: {min: 0, max: 30}}",
        "range(at)=1 range(day)=1 range(price)=2",
    ),
    (
        "allowed: {state: [open, lost, \"it's; ok\"]}",
        "allowed: {zip: [00501, 12345]}",
        "allowed(zip)=2",
    ),
    (r"pattern: {zip: '\d{5,6}'}", r"pattern: {zip: '\d{5}'}", "pattern(zip)=1"),
    ("columns: {zip: string, id: any}", "columns: {day: string}", "columns(day)=null"),
    (
        "assert: [{each_row: id > 0}, {overall: sum(cost) = 45}, \
         {no_rows: SELECT * FROM orders WHERE id > 3}]",
        "assert: [{name: a, each_row: price >= CAST(cost AS DOUBLE)}, \
         {name: b, overall: max(id) > 3}, {name: c, no_rows: SELECT * FROM orders WHERE id > 1}]",
        "assert(a)=1 assert(b)=null assert(c)=3",
    ),
];

fn write_pipeline(site: &Site, orders: &str, checks: &str) {
    site.sandbox.write("orders.csv", orders);
    let verify = format!("{{name: sane, verify: {{data: orders, {checks}}}}}");
    let publish = "{name: serve, publish: {data: orders, to: [{file: {name: f, path: PATH}}]}}";
    let publish = publish.replace("PATH", site.path("out.csv").as_str());
    let steps = format!("[{{name: orders, upload: orders.csv}}, {verify}, {publish}]");
    site.sandbox.write("p.yaml", format!("name: p\nsteps: {steps}"));
}

fn findings(site: &Site, more: &[&str]) -> Vec<Value> {
    let found = site.sandbox.json(&[&["result", "checks", "p", "--json"], more].concat());
    found.as_array().unwrap().clone()
}

fn each_kind_of_check_passes_fails_or_warns(engine: &Hive) {
    let site = Site::new(|sandbox| engine.settings(sandbox));
    let passing = CHECKS.iter().map(|check| check.0).collect::<Vec<_>>().join(", ");
    let failing = CHECKS.iter().map(|check| check.1).collect::<Vec<_>>().join(", ");
    write_pipeline(&site, ORDERS, &format!("{passing}, warn: {{{failing}}}"));
    site.sandbox.run(&["run", "p.yaml"]).expect_code(0).expect_stderr("12 warnings");
    let failed = findings(&site, &[]).into_iter().filter(|finding| finding["passed"] == false);
    let show = |finding: Value| {
        let value = finding["value"].as_f64().map_or("null".into(), |value| value.to_string());
        format!("{}={value}", finding["name"].as_str().unwrap())
    };
    let mut found: Vec<_> = failed.map(show).collect();
    let mut expected: Vec<_> = CHECKS.iter().flat_map(|check| check.2.split(' ')).collect();
    found.sort();
    expected.sort_unstable();
    assert_eq!(found, expected);

    let published = site.get(&site.path("out.csv"));
    write_pipeline(&site, &ORDERS.replace("54321", "oops"), r"pattern: {zip: '\d+'}");
    let refused = site.sandbox.run(&["run", "p.yaml"]).expect_code(1);
    refused.expect_stderr("found 1 offending row").expect_stderr(r#""zip":"oops""#);
    assert_eq!(site.get(&site.path("out.csv")), published);
}

fn a_unique_key_shares_its_pass_with_the_checks_on_rows(engine: &Hive) {
    let site = Site::new(|sandbox| engine.settings(sandbox));
    let values = || -> Vec<_> {
        let latest = findings(&site, &[]).into_iter().take(3);
        latest.map(|finding| finding["value"].as_f64().unwrap()).collect()
    };
    write_pipeline(&site, ORDERS, "rows: {min: 4}, unique: [id, day], not_null: [id]");
    site.sandbox.run(&["run", "p.yaml", "--at", "2024-01-01"]).expect_code(0);
    assert_eq!(values(), [4.0, 0.0, 0.0]);
    let jobs = site.sandbox.json(&["job", "list", "--json"]);
    let is_check = |job: &&Value| job["name"].as_str().unwrap().starts_with("p sane");
    assert_eq!(jobs.as_array().unwrap().iter().filter(is_check).count(), 1);

    write_pipeline(&site, ORDERS, "rows: {min: 4}, unique: [id], not_null: [state]");
    let refused = site.sandbox.run(&["run", "p.yaml", "--at", "2024-01-02"]).expect_code(1);
    refused.expect_stderr(r#"{"id":3,"times_found":2}"#);
    assert_eq!(values(), [4.0, 1.0, 1.0]);
}

#[test]
fn a_unique_key_shares_its_pass_on_the_embedded_engine() {
    a_unique_key_shares_its_pass_with_the_checks_on_rows(&Hive::Embedded);
}

#[test]
fn each_kind_of_check_passes_fails_or_warns_on_the_embedded_engine() {
    each_kind_of_check_passes_fails_or_warns(&Hive::Embedded);
}

mod needs_hive {
    #[test]
    #[ignore = "needs Hive"]
    fn slow_each_kind_of_check_passes_fails_or_warns() {
        super::each_kind_of_check_passes_fails_or_warns(&super::Hive::Real);
    }

    #[test]
    #[ignore = "needs Hive"]
    fn slow_a_unique_key_shares_its_pass() {
        super::a_unique_key_shares_its_pass_with_the_checks_on_rows(&super::Hive::Real);
    }
}

#[test]
fn change_is_measured_against_the_last_good_run_in_one_scan_and_kept_for_plots() {
    let site = Site::new(|_| String::new());
    let run = |day: u32, amounts: &str| {
        let checks = "not_null: n, range: {n: {min: 0}}, change: {rows: 50%, sum: {n: 10%}}";
        write_pipeline(&site, &format!("n\n{}\n", amounts.replace(' ', "\n")), checks);
        site.sandbox.run(&["run", "p.yaml", "--at", &format!("2024-01-0{day}")])
    };
    run(1, "50 50").expect_code(0);
    let jobs = site.sandbox.json(&["job", "list", "--json"]);
    let is_check = |job: &&Value| job["name"].as_str().unwrap().starts_with("p sane");
    assert_eq!(jobs.as_array().unwrap().iter().filter(is_check).count(), 1);
    run(2, "50 100").expect_code(1).expect_stderr("150, after 100 (+50.0%)");
    run(3, "25 25 25 25").expect_code(1).expect_stderr("4, after 2");
    run(4, "50 50 9").expect_code(0);
    let sums = findings(&site, &["--name", "change(sum(n))"]);
    let sums: Vec<_> = sums.iter().map(|finding| finding["value"].as_f64().unwrap()).collect();
    assert_eq!(sums, [109.0, 100.0, 150.0, 100.0]);
}

#[test]
fn decimals_are_summed_and_compared_exactly() {
    let site = Site::new(|_| String::new());
    let run = |day: u32, last_digit: u32| {
        let amounts = format!("array(0.1BD, 0.2BD, 12345678901234567890.0{last_digit}BD)");
        let steps = format!(
            "[{{name: a, sql: 'SELECT explode({amounts}) AS n'}}, \
             {{name: sane, verify: {{data: a, change: {{sum: {{n: 0%}}}}}}}}]"
        );
        site.sandbox.write("p.yaml", format!("name: p\nsteps: {steps}"));
        site.sandbox.run(&["run", "p.yaml", "--at", &format!("2024-01-0{day}")])
    };
    run(1, 1).expect_code(0);
    run(2, 1).expect_code(0);
    run(3, 2)
        .expect_code(1)
        .expect_stderr("12345678901234567890.32, after 12345678901234567890.31");
}
