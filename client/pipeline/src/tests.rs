use std::sync::Arc;

use howdah_common::Error;
use jiff::Timestamp;
use proptest::prelude::*;
use serde_json::json;

use crate::*;

fn compile(source: &str) -> Result<Pipeline, Problems> {
    Pipeline::compile(source, |file| match file {
        "q.sql" => Ok("SELECT * FROM a".into()),
        _ => Err(Error::not_found(format!("no `{file}`"))),
    })
}

#[track_caller]
fn refused(source: &str, at: (u64, u64), message: &str, hint: &str) {
    let pipeline = compile(source).and_then(|pipeline| pipeline.dry_run(&scope(&pipeline)));
    let problem = pipeline.unwrap_err().0.remove(0);
    assert_eq!((problem.line, problem.column), at, "{problem:?}");
    assert!(problem.message.contains(message), "{problem:?}");
    assert!(problem.hint.clone().unwrap_or_default().contains(hint), "{problem:?}");
}

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

fn scope(pipeline: &Pipeline) -> Scope {
    let vars = Arc::new(Params::from([("root".into(), json!("/data"))]));
    pipeline.scope("1", time("2024-03-31T10:00:00Z"), pipeline.file.params.clone(), vars)
}

fn render(template: &str, usage: Usage, value: &str) -> howdah_common::Result<String> {
    let source = "name: p\nschedule: {cron: 0 12 * * *, timezone: Europe/Berlin}\n\
                  steps: [{name: a, shell: x}]";
    let mut scope = scope(&compile(source).unwrap());
    scope.params.insert("v".into(), value.into());
    scope.render(template, usage)
}

#[test]
fn faults_have_a_line_a_column_and_a_hint() {
    let step = |rest: &str| format!("name: p\nparams: {{day: 1}}\nsteps:\n  - name: a\n{rest}");
    refused(&step("    shell: x\n    retrys: 2"), (6, 5), "`retrys`", "`retries`");
    refused(&step("    shell:\n      run: x\n      fils: []"), (7, 7), "`fils`", "`files`");
    refused(&step("    shell:\n      run: x\n      retries: 1"), (7, 7), "retries", "line it up");
    refused(&step("    shell: x\n    needs: [b]"), (6, 13), "no step `b`", "");
    refused(&step("    sql: |\n      SELECT\n       {{ params.dya }}"), (7, 11), "`dya`", "`day`");
    refused(&step("    sql: SELECT {{ day }}"), (5, 20), "`day`", "params.day");
    refused(&step("    sql: SELECT {{ run.date }}"), (5, 5), "neither a number", "quotes");
    refused(&step("    sql: SELECT '{{ vars.rot }}'"), (5, 21), "not set", "`root`");
    refused(&step("    sql: SELECT {{ item }}"), (5, 20), "`item`", "");
    refused(&step("    sql: {file: gone.sql}"), (5, 11), "gone.sql", "");
    refused(&step("    sql: x\n    shell: y"), (6, 5), "both", "two steps");
    refused(&step("    retries: 1"), (4, 5), "does nothing", "mapreduce");
    refused(&step("    shell: x\n    timeout: 30"), (6, 14), "length of time", "");
    refused(&step("    fs: [{delete: /a/*}]"), (5, 11), "glob", "");
    refused(&step("    fs: [{delet: /a}]"), (5, 11), "`delet`", "`delete`");
    refused(&step("    mapreduce: {input: /a, columns: {n: long}}"), (5, 38), "`long`", "bigint");
    let cycle = step("    shell: x\n    needs: [b]\n  - name: b\n    shell: y");
    refused(&cycle, (6, 5), "`a` needs `b` needs `a`", "remove `b`");
    let schedule = |keys: &str| format!("schedule:\n  {keys}\n{}", step("    shell: x"));
    refused(&schedule("cron: 61 * * * *"), (2, 3), "not a cron", "five fields");
    refused(&schedule("cron: 0 0 30 2 *"), (2, 3), "no date", "");
    refused(&schedule("timezone: Asia/Shangai"), (2, 3), "time zone", "Asia/Shanghai");
    refused("", (1, 1), "empty", "howdah init");
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let source = "name: p\nparams: {a: no, b: 007, c: 2}\nsteps:\n  - name: a\n    shell: |\n      x\n      y\n";
    for source in [source.to_owned(), format!("\u{feff}{}", source.replace('\n', "\r\n"))] {
        let pipeline = compile(&source).unwrap();
        assert_eq!(json!(pipeline.file.params), json!({"a": "no", "b": "007", "c": 2}));
        assert_eq!(pipeline.steps[0].to_json(), json!({"name": "a", "shell": {"run": "x\ny\n"}}));
    }
}

#[test]
fn a_step_needs_the_one_above_and_all_that_it_reads() {
    let pipeline = compile(
        "name: p
steps:
  - {name: a, upload: x.csv}
  - {name: b, needs: [], sql: {file: q.sql}}
  - {name: c, needs: [], shell: true, env: {P: '{{ steps.b.path }}'}}
  - {name: d, needs: [], sql: \"SELECT a, 'FROM b' FROM db.b\"}
  - {name: e, publish: {data: b, to: [{kv: {name: n, key: k}}]}}
  - {name: f, needs: [], verify: {data: b, rows: {min: 1}}}",
    );
    let after: Vec<_> = pipeline.unwrap().steps.into_iter().map(|step| step.after).collect();
    assert_eq!(after, [vec![], vec![0], vec![1], vec![], vec![1, 3, 5], vec![1]]);
}

fn publishing(steps: &str) -> Pipeline {
    let steps =
        steps.replace("TO", "to: [kv: {name: n, key: k}]").replace("ROWS", "rows: {min: 1}");
    let first = "{name: a, sql: SELECT 1, output: '/out/{{ run.date }}'}";
    compile(&format!("name: p\nsteps: [{first}, {steps}]")).unwrap()
}

#[test]
fn a_publish_needs_the_checks_of_its_rows_however_they_are_spelt() {
    for (checked, published, is_tied) in [
        ("/data", "/data/", true),
        ("/data//./x", "/data", true),
        ("a", "{{ steps.a.path }}", true),
        ("{{steps.a.path}}/part-0", "a", true),
        ("a", "/out/{{run.date}}", true),
        ("/out", "a", true),
        ("/data", "/data2", false),
        ("/data", "a", false),
    ] {
        let pipeline = publishing(&format!(
            "{{name: v, verify: {{data: '{checked}', ROWS}}}}, \
             {{name: p, needs: [], publish: {{data: '{published}', TO}}}}"
        ));
        assert_eq!(pipeline.steps[2].after.contains(&1), is_tied, "{checked} and {published}");
    }
}

#[test]
fn a_race_or_a_late_check_still_loads_but_is_refused_as_new() {
    let lint = |steps: &str| publishing(steps).lint().pop().map(|problem| problem.key);
    let late = "{name: p, publish: {data: /d, TO}}, {name: v, verify: {data: /d/, ROWS}}";
    assert_eq!(lint(late).unwrap(), "steps.2.verify.data");
    for (needs, first, second, races) in [
        ("a", "x", "x", true),
        ("a", "x", "{{ run.date }}", true),
        ("p", "x", "x", false),
        ("a", "x", "z", false),
        ("a", "eu-{{ run.date }}", "us-{{ run.date }}", false),
    ] {
        let found = lint(&format!(
            "{{name: p, publish: {{data: a, partition: '{first}', TO}}}}, \
             {{name: q, needs: {needs}, publish: {{data: a, partition: '{second}', TO}}}}"
        ));
        assert_eq!(found.as_deref(), races.then_some("steps.2.publish.to.0.kv.name"));
    }
}

#[test]
fn no_path_of_any_step_takes_a_wildcard_a_way_up_or_a_gap() {
    for step in [
        "sql: SELECT 1, output: '/d/@'",
        "sql: \"INSERT OVERWRITE DIRECTORY '/d/@' SELECT 1\"",
        "sql: {vars: {x: '@'}, query: \"CREATE TABLE t (n INT) LOCATION '/d/${x}'\"}",
        "upload: 'd/@/x.csv'",
        "mapreduce: {input: '/d/@', mapper: cat}",
        "mapreduce: {input: /d, mapper: cat, files: 'store:/d/@/x'}",
        "jar: {path: a.jar, args: ['/d/@']}",
        "shell: x, env: {OUT: '/d/@'}",
        "for_each: ['/d/@'], fs: [delete: '{{ item }}']",
        "fs: [move: {from: /a, to: '/d/@'}]",
        "wait: {path: '/d/@'}",
        "wait: {path: '/d/@/{{ time }}', range: {every: 12h}}",
        "verify: {data: '/d/@', rows: {min: 1}}",
        "publish: {data: /d, to: [file: {name: f, path: '/d/@/f.csv'}]}",
    ] {
        let step = step.replace('@', "{{ params.v }}");
        let pipeline = compile(&format!("name: p\nparams: {{v: x}}\nsteps: [{{name: a, {step}}}]"));
        let pipeline = pipeline.unwrap();
        for value in ["fine", "*", "a?", "..", "", ".", "a/../.."] {
            let mut scope = scope(&pipeline);
            scope.params.insert("v".into(), value.into());
            assert_eq!(pipeline.dry_run(&scope).is_ok(), value == "fine", "{step} with {value}");
        }
    }
}

#[test]
fn an_empty_value_is_seen_inside_an_expression() {
    for (template, usage) in [
        ("{{ '/logs/' ~ params.v }}", Usage::Path),
        ("{{ params.v ~ '/logs' }}", Usage::Path),
        ("{{ ['/logs', params.v] | join('/') }}", Usage::Path),
        ("INSERT OVERWRITE DIRECTORY '{{ '/logs/' ~ params.v }}' SELECT 1", Usage::Sql),
    ] {
        assert!(render(template, usage, "").unwrap_err().message.contains("empty"), "{template}");
        render(template, usage, "a").unwrap();
    }
    assert_eq!(render("{{ '/logs' ~ params.v }}", Usage::Path, "").unwrap(), "/logs");
    assert_eq!(render("/{{ params.v or 'all' }}", Usage::Path, "").unwrap(), "/all");
    assert_eq!(render("SELECT '{{ 'a/' ~ params.v }}'", Usage::Sql, "").unwrap(), "SELECT 'a/'");
}

#[test]
fn a_value_stays_a_value() {
    let sql = |template, value| render(template, Usage::Sql, value);
    assert_eq!(sql("x = '{{ params.v }}'", "O'Neil\\").unwrap(), r"x = 'O\'Neil\\'");
    assert_eq!(sql("'{{ params.v }}'", "${env:HOME}").unwrap(), r"'$\{env:HOME}'");
    assert_eq!(sql("1 -{{ params.v }}", "-1").unwrap(), "1 - -1");
    assert_eq!(sql("-- it's\n{{ params.v }}", "t_1").unwrap(), "-- it's\nt_1");
    assert_eq!(sql("'{{ params.v }}'", "").unwrap(), "''");
    for value in ["1; DROP TABLE t", "a b", "", "1 OR 1=1"] {
        assert!(sql("x = {{ params.v }}", value).is_err(), "{value}");
    }
    for value in ["..", "a/../..", "", ".", "/"] {
        assert!(render("/data/{{ params.v }}/x", Usage::Path, value).is_err(), "{value}");
        assert!(render("data/{{ params.v }}", Usage::LocalPattern, value).is_err(), "{value}");
    }
    assert_eq!(render("{{ params.v }}/x", Usage::LocalPattern, "../a").unwrap(), "../a/x");
}

#[test]
fn times_are_in_the_pipelines_zone() {
    for (template, expected) in [
        ("run.time", "2024-03-31T12:00:00+02:00"),
        ("run.period.start", "2024-03-30T12:00:00+01:00"),
        ("run.time | shift('-1d')", "2024-03-30T12:00:00+01:00"),
        ("run.time | shift('-24h')", "2024-03-30T11:00:00+01:00"),
        ("run.date | shift('-1mo')", "2024-02-29"),
        ("run.time | utc | strftime('%Y%m%d%H')", "2024033110"),
        ("1 < 2", "true"),
    ] {
        assert_eq!(render(&format!("{{{{ {template} }}}}"), Usage::Text, "").unwrap(), expected);
    }
}

#[test]
fn a_range_gives_one_path_for_each_time() {
    let pipeline = compile(
        "name: p\nsteps:\n  - name: a\n    wait:\n      range: {last: 3h, every: 1h}
      path: \"{{ vars.root }}/{{ time | strftime('%H') }}\"",
    )
    .unwrap();
    let step = pipeline.steps[0].render(&scope(&pipeline)).unwrap();
    assert_eq!(step.to_json()["wait"]["path"], json!(["/data/07", "/data/08", "/data/09"]));
}

#[test]
fn given_text_takes_the_type_of_the_default() {
    let source =
        "name: p\nparams: {n: 1, id: 1, on: true, l: [a], s: x}\nsteps: [{name: a, shell: x}]";
    let with =
        |given| compile(source).unwrap().params_with(&serde_json::from_value(given).unwrap());
    assert_eq!(
        json!(with(json!({"n": "5", "id": "007", "on": "False", "l": "x, y", "s": "1"})).unwrap()),
        json!({"n": 5, "id": "007", "on": false, "l": ["x", "y"], "s": "1"})
    );
    assert_eq!(with(json!({"idd": "1"})).unwrap_err().hint.unwrap(), "did you mean `id`?");
    assert!(with(json!({"on": "maybe"})).is_err());
}

fn schedule(cron: &str, zone: &str) -> Schedule {
    let cron = Some(cron.into());
    let timezone = Some(zone.into());
    Schedule::new(&ScheduleKeys { cron, timezone, ..Default::default() }).unwrap()
}

fn slots(cron: &str, zone: &str, from: &str, to: &str) -> String {
    let schedule = schedule(cron, zone);
    let slots = schedule.slots_between(time(from), time(to));
    slots.map(|slot| slot.strftime("%d@%H:%M").to_string()).collect::<Vec<_>>().join(" ")
}

#[test]
fn slots_are_right_across_clock_changes() {
    let la = "America/Los_Angeles";
    assert_eq!(
        slots("0 7,8 * * *", la, "2020-03-07T08:00Z", "2020-03-09T07:00Z"),
        "07@15:00 07@16:00 08@14:00 08@15:00"
    );
    assert_eq!(
        slots("30 2 * * *", la, "2024-03-09T08:00Z", "2024-03-12T07:00Z"),
        "09@10:30 10@10:00 11@09:30"
    );
    let autumn = |cron| slots(cron, "Europe/Berlin", "2024-10-27T00:00Z", "2024-10-27T02:00Z");
    assert_eq!(autumn("*/30 * * * *"), "27@00:00 27@00:30 27@01:00 27@01:30 27@02:00");
    assert_eq!(autumn("30 2 * * *"), "27@00:30");
    assert_eq!(autumn("30 2,14 * * *"), "27@00:30");
}

#[test]
fn quartz_has_its_own_weekdays_and_forms() {
    let may = |cron| slots(cron, "UTC", "2024-05-01T00:00Z", "2024-05-31T23:59Z");
    assert_eq!(may("0 0 1 ? * 2#1"), "06@01:00");
    assert_eq!(may("0 1 * * 2#1"), "07@01:00");
    assert_eq!(may("0 0 1 L-3 * ?"), "28@01:00");
    assert_eq!(may("0 0 1 ? * 6L 2024"), "31@01:00");
    assert_eq!(may("0 0 1 ? * L"), "04@01:00 11@01:00 18@01:00 25@01:00");
    assert_eq!(may("0 0 23-1 5 NOV-MAY ?"), "05@00:00 05@01:00 05@23:00");
    assert_eq!(may("0 10/25 3 4W * ?"), "03@03:10 03@03:35");
}

#[test]
fn start_and_end_dates_both_count() {
    let source = "name: p\nsteps: [{name: a, shell: x}]\n\
                  schedule: {cron: '0 0,23 * * *', start: 2024-01-02, end: 2024-01-02}";
    let slots: Vec<_> =
        compile(source).unwrap().schedule.slots_after(Timestamp::UNIX_EPOCH).collect();
    assert_eq!(slots, [time("2024-01-02T00:00Z"), time("2024-01-02T23:00Z")]);
}

#[test]
fn the_json_schema_knows_the_keys_and_their_short_forms() {
    let schema = json_schema();
    assert_eq!(schema["$defs"]["Step"]["additionalProperties"], false);
    assert!(schema["$defs"]["MapReduce"]["properties"]["mapper"].is_object());
    assert_eq!(schema["$defs"]["Sql"]["type"], json!(["object", "string"]));
}

proptest! {
    #[test]
    fn a_period_starts_at_the_slot_before(
        cron in prop::sample::select(vec!["30 2 * * *", "*/20 * * * *", "0 1,2,3 * * *", "0 0 2 L-1 * ?"]),
        zone in prop::sample::select(vec!["Europe/Berlin", "Australia/Lord_Howe", "America/Havana"]),
        change in 0..6usize,
        before in 0..90_000i64,
    ) {
        let schedule = schedule(cron, zone);
        let change = schedule.zone.following(time("2023-01-01T00:00Z")).nth(change).unwrap();
        let from = Timestamp::from_second(change.timestamp().as_second() - before).unwrap();
        let slots: Vec<_> = schedule.slots_after(from).take(6).collect();
        for pair in slots.windows(2) {
            prop_assert!(from < pair[0] && pair[0] < pair[1]);
            prop_assert_eq!(schedule.period_start(pair[1]), pair[0]);
        }
    }

    #[test]
    fn a_damaged_file_never_panics(cut in 0..150usize, junk in "[ :\\-{}\\[\\]&*\n\té\"']{0,4}") {
        let mut source = "name: p\nschedule: 0 0 22-2 L-1 * ?\nparams: {a: [1]}\nsteps:\n  - name: a\n    \
            for_each: params.a\n    sql: SELECT '{{ item }}' FROM b\n  - name: b\n    needs: []\n    upload: x".to_owned();
        source.insert_str(cut, &junk);
        if let Err(problems) = compile(&source) {
            prop_assert!(problems.0.iter().all(|problem| problem.line >= 1));
        }
    }
}
