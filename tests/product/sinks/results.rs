//! What holds for results whatever their sink: several at once, partitions, owners and retention.

use serde_json::Value;

use super::rig::Site;
use crate::harness::{Sandbox, wait_for};

/// Publishes each data set as the embedded `kv` result `a` and the file result `b`.
fn two_sinks(settings: &str, more_keys: &str) -> Site {
    let site = Site::new(|_| settings.into());
    let sinks = "{kv: {name: a, key: id}}, {file: {name: b, path: /b.csv, header: false}}";
    site.write_pipeline("", sinks, more_keys);
    site
}

/// The data sets that `a` and `b` show.
fn shown(site: &Site) -> (Value, String) {
    let file = site.sandbox.read("home/files/b.csv");
    let row = site.sandbox.json(&["result", "get", "a", "9"]);
    (row["n"].clone(), file.trim_end().rsplit(',').next().unwrap().into())
}

#[test]
fn a_runs_sinks_switch_together_or_not_at_all_and_roll_back_together() {
    let mut site = two_sinks("", "");
    site.publish(1);
    let run = site.publish_until(2, "switching");
    site.kill_scheduler();
    site.go_on();
    site.start_scheduler();
    site.expect_success(&run);
    assert_eq!(shown(&site), (2.into(), "2".into()));
    site.sandbox.ok(&["result", "rollback", "b", "--all-sinks"]);
    assert_eq!(shown(&site), (1.into(), "1".into()));
    site.sandbox.ok(&["result", "rollback", "b", "--to", "2"]);
    assert_eq!(shown(&site), (1.into(), "2".into()));

    site.write_pipeline("", "{file: {name: b, path: /b.csv}}, {kv: {name: a, key: n}}", "");
    site.put_set(3);
    site.run(3, &[]).expect_code(1).expect_stderr("the same key");
    assert_eq!(shown(&site), (1.into(), "2".into()));
}

#[test]
fn what_a_late_loader_writes_after_its_version_was_given_up_is_removed() {
    let site = two_sinks("", "");
    site.publish(1);
    let run = site.publish_until(2, "loaded");
    site.sandbox.ok(&["cancel", &run]);
    site.ending(&run);
    site.go_on();
    site.publish(3);
    let folder = "/.howdah/b.csv".parse().unwrap();
    assert_eq!(site.versions_in(&folder), 2);

    site.put(&"/.howdah/b.csv/v2".parse().unwrap(), "late");
    wait_for("the upkeep", || (site.versions_in(&folder) == 2).then_some(()));
    site.sandbox.ok(&["result", "rollback", "b", "--all-sinks"]);
    assert_eq!(shown(&site), (1.into(), "1".into()));
}

#[test]
fn data_that_changes_after_its_check_is_not_published() {
    let site = Site::new(|_| String::new());
    let check = "{name: sane, verify: {DATA, rows: {min: 10}}}, ";
    site.write_pipeline(check, "{kv: {name: a, key: id}}", "");
    let run = site.publish_until(1, "loaded");
    site.put_keys(1, [Some(1)]);
    site.go_on();
    assert!(site.ending(&run).to_string().contains("changed while it was being published"));
    site.sandbox.run(&["redo", &run]).expect_code(1).expect_stderr("checked other files");
    site.sandbox.run(&["result", "get", "a", "1"]).expect_code(1);
}

#[test]
fn partitions_neither_block_nor_prune_each_other() {
    let site = Site::new(|_| String::new());
    let sinks = "{kv: {name: a, key: id}}, {file: {name: b, path: '/{{ run.date }}.csv'}}";
    site.write_pipeline("", sinks, "keep: 1, partition: '{{ run.date }}'");
    for day in [3, 1, 2] {
        site.put_set(day);
        site.run(day, &["--at", &format!("2024-01-0{day}")]).expect_code(0);
    }
    for day in 1..=3 {
        let date = format!("2024-01-0{day}");
        assert_eq!(site.sandbox.json(&["result", "get", "a", "9", "--partition", &date])["n"], day);
        assert!(
            site.sandbox.read(&format!("home/files/{date}.csv")).ends_with(&format!("{day}\n"))
        );
    }
    assert_eq!(site.sandbox.json(&["result", "get", "a", "9"])["n"], 3);
}

#[test]
fn a_result_belongs_to_its_pipeline_until_it_is_handed_over() {
    let site = two_sinks("", "");
    site.publish(1);
    site.put_set(2);
    site.sandbox.ok(&["pipeline", "apply", "p.yaml"]);
    site.run(2, &[]).expect_code(0);
    assert_eq!(shown(&site).0, 1, "a trial run of the file switched a stored pipeline's result");

    site.sandbox.write("p.yaml", site.sandbox.read("p.yaml").replacen("name: p", "name: q", 1));
    site.run(2, &[]).expect_code(1).expect_stderr("howdah result transfer a q");
    for name in ["a", "b"] {
        site.sandbox.ok(&["result", "transfer", name, "q"]);
    }
    site.sandbox.ok(&["redo", "q"]);
    assert_eq!(shown(&site), (2.into(), "2".into()));
}

#[test]
fn retention_spares_what_a_published_version_needs() {
    let site = Site::new(|_| "[scheduler]\nkeep_runs = '1s'\nkeep_files = '1s'".into());
    let sandbox = &site.sandbox;
    let steps = "[{name: q, sql: SELECT 1 AS n}, {name: serve, publish: \
                 {data: q, keep: 1, to: [{file: {name: b, path: '/{{ params.day }}.csv'}}]}}]";
    sandbox.write("p.yaml", format!("name: p\nparams: {{day: x}}\nsteps: {steps}"));
    let [earlier_day, replaced, live] = [(1, 1), (2, 1), (2, 2)].map(|(day, hour)| {
        let at = format!("2024-01-0{day}T0{hour}:00");
        let day = format!("day={day}");
        sandbox.json(&["run", "p.yaml", "--at", &at, "-p", &day, "--json"])
    });
    let kept = |run: &Value| {
        let folder = sandbox.path(&format!("home/files{}", run["folder"].as_str().unwrap()));
        (site.api(&format!("runs/{}", run["id"].as_str().unwrap())).is_some(), folder.exists())
    };
    // A run that ends after them all, and goes only once their time is up too.
    let last = sandbox.json(&["run", "p.yaml", "--until", "q", "--json"]);
    wait_for("retention", || [&last, &replaced].iter().all(|run| !kept(run).0).then_some(()));
    assert_eq!(
        [&earlier_day, &replaced, &live].map(kept),
        [(true, false), (false, false), (true, true)]
    );
    assert_eq!(sandbox.read("home/files/1.csv"), "n\n1\n");
}

#[test]
fn the_lookup_that_a_run_suggests_works_as_typed() {
    let sandbox = Sandbox::new();
    let steps = r#"[{name: made, sql: "SELECT '{{ params.key }}' AS k"},
        {name: serve, publish: {data: made, to: [kv: {name: a, key: k}]}}]"#;
    sandbox.write("p.yaml", format!("{{name: p, params: {{key: x}}, steps: {steps}}}"));
    let suggested = |key: &str| {
        let run = sandbox.run(&["run", "p.yaml", "-p", &format!("key={key}")]).expect_code(0);
        let line = run.stderr.lines().find_map(|line| line.strip_prefix("  howdah result "));
        shlex::split(line.unwrap()).unwrap()
    };
    for key in ["/index.html", "it's $5 a day", "北京"] {
        assert_eq!(suggested(key), ["get", "a", key]);
        assert_eq!(sandbox.json(&["result", "get", "a", key])["k"], key);
    }
    for key in ["--help", "!?", &"x".repeat(61)] {
        assert_eq!(suggested(key), ["versions", "a"]);
    }
}
