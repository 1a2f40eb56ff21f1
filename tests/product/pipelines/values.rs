//! What steps tell later ones, and what a `when` asks of the store.

use super::{Database, text};
use crate::harness::Sandbox;

on_both_databases!(outputs_are_kept_with_the_run_and_a_new_value_reruns_its_readers);

const AWKWARD: &str = "it's; $(x) \"${hivevar:y}\" {{ 1 }} = \\ --";

fn outputs_are_kept_with_the_run_and_a_new_value_reruns_its_readers(database: Database) {
    let sandbox = database.sandbox("");
    let steps = r#"steps:
  - {name: probe, shell: 'echo "day=$(cat @/day)" >> "$HOWDAH_OUTPUTS"'}
  - {name: read, shell: 'echo "$DAY" >> @/seen', env: {DAY: "{{ steps.probe.outputs.day }}"}}
  - {name: last, shell: 'test -e @/mended'}"#;
    sandbox.store("p", steps);
    sandbox.write("day", "monday");
    sandbox.run(&["pipeline", "trigger", "p"]).expect_code(1);
    sandbox.write("day", "tuesday");
    sandbox.write("mended", "");
    sandbox.ok(&["redo", "p", "--from-step", "read"]);
    assert_eq!(sandbox.read("seen"), "monday\nmonday\n");
    sandbox.ok(&["redo", "p", "--from-step", "probe"]);
    assert_eq!(sandbox.read("seen"), "monday\nmonday\ntuesday\n");
}

#[test]
fn an_output_or_a_first_value_stays_a_value_wherever_it_is_put() {
    let sandbox = Sandbox::new();
    let steps = r#"params: {v: x}
steps:
  - {name: probe, shell: 'printf "v=%s\n" "$HOWDAH_PARAM_V" > "$HOWDAH_OUTPUTS"'}
  - {name: row, sql: "SELECT '{{ steps.probe.outputs.v }}' AS v"}
  - {name: seen, shell: 'printf %s "$V" > @/seen', env: {V: "{{ steps.row.first.v }}"}}
  - {name: bare, needs: [probe], optional: true, sql: "SELECT {{ steps.probe.outputs.v }}"}
  - {name: path, needs: [probe], fs: [{mkdir: "/out/{{ steps.probe.outputs.v }}"}]}"#;
    sandbox.pipeline("p", steps);
    sandbox.ok(&["run", "p.yaml", "-p", &format!("v={AWKWARD}")]);
    assert_eq!(sandbox.read("seen"), AWKWARD);
    assert!(sandbox.steps("p").contains("bare:failed"));
    sandbox.run(&["run", "p.yaml", "-p", "v=../etc"]).expect_code(1);
    assert!(sandbox.steps("p").contains("path:failed"));
}

#[test]
fn outputs_that_are_missing_unreadable_or_too_large_fail_with_the_cause() {
    let sandbox = Sandbox::new();
    for (script, cause) in [
        ("true", "wrote no such output"),
        ("echo v=1; echo just words", "just words"),
        ("printf v=; head -c 300000 /dev/zero | tr \"\\0\" x", "256"),
    ] {
        sandbox.write("lib/write", script);
        let steps = r#"steps:
  - {name: probe, shell: {run: 'sh lib/write > "$HOWDAH_OUTPUTS"', files: [lib]}}
  - {name: read, shell: 'true', env: {V: "{{ steps.probe.outputs.v }}"}}"#;
        sandbox.pipeline("p", steps);
        sandbox.run(&["run", "p.yaml"]).expect_code(1).expect_stderr(cause);
    }
}

#[test]
fn a_scripts_rows_are_a_table_whose_column_drives_a_for_each() {
    let sandbox = Sandbox::new();
    let steps = r#"steps:
  - name: shops
    shell:
      run: printf 'north\t007\nsouth\t2\n'; echo chatter >&2
      columns: {shop: string, n: int}
  - name: each
    for_each: steps.shops.values.shop
    sql: SELECT shop, n * 2 AS twice FROM shops WHERE shop = '{{ item }}'
  - {name: total, sql: SELECT sum(twice) AS n FROM each}
  - {name: many, when: steps.total.first.n > 10, shell: 'echo "$N" > @/n', env: {N: "{{ steps.total.first.n }}"}}
  - {name: few, when: steps.total.first.n <= 10, shell: 'false'}"#;
    sandbox.pipeline("p", steps);
    sandbox.ok(&["run", "p.yaml"]);
    assert_eq!(sandbox.read("n"), "18\n");
    assert!(sandbox.steps("p").contains("each[1]:succeeded1 each[2]:succeeded1"));
}

#[test]
fn a_printed_line_that_does_not_fit_the_columns_is_never_read_as_nulls() {
    let sandbox = Sandbox::new();
    for line in [r"north\tmany", "Starting up", r"north\t1\textra"] {
        let shell =
            format!(r#"{{run: "printf 'south\t1\n{line}\n'", columns: {{s: string, n: int}}}}"#);
        sandbox.pipeline("p", &format!("steps: [{{name: shops, shell: {shell}}}]"));
        sandbox.run(&["run", "p.yaml"]).expect_code(1).expect_stderr("line 2");
    }
}

#[test]
fn a_value_that_is_not_there_is_an_error_unless_it_has_a_default() {
    let sandbox = Sandbox::new();
    for (query, cause) in
        [("SELECT 1 AS n WHERE false", "no rows"), ("SELECT CAST(NULL AS INT) AS n", "NULL")]
    {
        let steps = |value: &str| {
            format!(
                "steps:
  - {{name: q, sql: '{query}'}}
  - {{name: read, shell: 'echo $N > @/n', env: {{N: '{{{{ {value} }}}}'}}}}"
            )
        };
        sandbox.pipeline("p", &steps("steps.q.first.n"));
        sandbox.run(&["run", "p.yaml"]).expect_code(1).expect_stderr(cause);
        sandbox.pipeline("p", &steps("steps.q.first.n | default(5)"));
        sandbox.ok(&["run", "p.yaml"]);
        assert_eq!(sandbox.read("n"), "5\n");
    }
}

#[test]
fn values_keep_every_digit_and_a_list_past_the_limit_is_refused_not_cut() {
    let sandbox = Sandbox::new();
    let steps = r#"steps:
  - name: q
    sql: SELECT 9007199254740993 AS id, CAST('1.10' AS DECIMAL(30,2)) AS price, DATE '2024-02-29' AS day
  - name: read
    shell: echo "$V" > @/v
    env: {V: "{{ steps.q.first.id }} {{ steps.q.first.price }} {{ steps.q.first.day | shift('1d') }}"}
  - {name: many, shell: {run: seq 10001, columns: {n: int}}}
  - {name: count, shell: 'true', env: {N: "{{ steps.many.values.n | length }}"}}"#;
    sandbox.pipeline("p", steps);
    sandbox.run(&["run", "p.yaml"]).expect_code(1).expect_stderr("10000");
    assert_eq!(sandbox.read("v"), "9007199254740993 1.1 2024-03-01\n");
}

#[test]
fn a_clean_up_step_reads_the_error_and_a_later_one_the_counters() {
    let sandbox = Sandbox::new();
    let steps = r#"steps:
  - {name: lines, shell: {run: seq 3, columns: {n: int}}}
  - name: count
    mapreduce: {input: lines, mapper: 'sh -c "sed s/^/reporter:counter:mine,seen,/ >&2"', reducers: 0}
  - {name: breaks, shell: 'echo "$N" > @/n; echo no disk >&2; exit 3', env: {N: "{{ steps.count.counters.mine.seen }}"}}
  - {name: tell, run_if: failure, shell: 'echo "$E" > @/e', env: {E: "{{ steps.breaks.error }}"}}"#;
    sandbox.pipeline("p", steps);
    sandbox.run(&["run", "p.yaml"]).expect_code(1);
    assert_eq!(sandbox.read("n"), "6\n");
    assert!(sandbox.read("e").contains("status 3"), "{}", sandbox.read("e"));
}

#[test]
fn a_when_looks_at_the_store_once_and_a_redo_of_its_failure_keeps_the_answer() {
    let sandbox = Sandbox::new();
    let steps = r#"steps:
  - {name: make, shell: 'echo abc > f; howdah fs mkdir /in; howdah fs put f /in/f'}
  - {name: absent, when: "exists('/in/' ~ run.pipeline)", shell: 'false'}
  - {name: file, when: "is_folder('/in/f')", shell: 'false'}
  - {name: sized, when: "is_folder('/in') and size('/in') == 4 and size('/in/f') == 4", shell: 'test -e @/mended'}"#;
    sandbox.pipeline("p", steps);
    sandbox.run(&["run", "p.yaml"]).expect_code(1);
    assert_eq!(sandbox.steps("p"), "make:succeeded1 absent:skipped0 file:skipped0 sized:failed1");
    assert!(sandbox.status("p")["steps"][3]["looked_up"].to_string().contains("/in/f"));
    sandbox.ok(&["fs", "rm", "/in/f"]);
    sandbox.write("mended", "");
    sandbox.ok(&["redo", "p"]);
    assert!(sandbox.steps("p").ends_with("sized:succeeded2"));

    sandbox.pipeline("p", "steps: [{name: a, when: \"size('/gone') > 0\", shell: 'true'}]");
    sandbox.run(&["run", "p.yaml"]).expect_code(1).expect_stderr("/gone");
}

#[test]
fn an_optional_steps_failure_is_shown_and_starves_only_its_readers() {
    let sandbox = Sandbox::with_settings("[sinks]\nkv = 'embedded'");
    let steps = "steps:
  - {name: extra, optional: true, shell: {run: 'test -e @/mended; echo 1', columns: {k: int}}}
  - {name: next, shell: 'true'}
  - {name: tidy, run_if: failure, shell: 'false'}";
    sandbox.pipeline("p", steps);
    sandbox.run(&["run", "p.yaml"]).expect_code(0).expect_stderr("optional");
    let run = sandbox.status("p");
    assert_eq!(text(&run["state"]), "succeeded");
    assert!(run["tolerated"].to_string().contains("extra"), "{run}");
    assert_eq!(sandbox.steps("p"), "extra:failed1 next:succeeded1 tidy:skipped0");
    sandbox.write("mended", "");
    sandbox.ok(&["redo", "p"]);
    assert!(sandbox.steps("p").starts_with("extra:succeeded2"));
    assert!(!sandbox.status("p")["tolerated"].to_string().contains("extra"));
}

#[test]
fn an_optional_check_that_fails_lets_nothing_be_published() {
    let sandbox = Sandbox::with_settings("[sinks]\nkv = 'embedded'");
    let steps = "steps:
  - {name: rows, sql: 'SELECT 1 AS k, 2 AS v'}
  - {name: gate, optional: true, verify: {data: rows, rows: {min: 5}}}
  - {name: serve, publish: {data: rows, to: {kv: {name: served, key: k}}}}";
    sandbox.pipeline("p", steps);
    sandbox.run(&["run", "p.yaml"]);
    assert!(sandbox.steps("p").contains("gate:failed1"), "{}", sandbox.steps("p"));
    assert!(!sandbox.steps("p").contains("serve:succeeded"), "{}", sandbox.steps("p"));
    assert_ne!(sandbox.run(&["result", "get", "served", "1"]).code, Some(0));
}

#[test]
fn text_that_is_computed_with_must_have_one_meaning() {
    let sandbox = Sandbox::new();
    let run = |template: &str| {
        let template = template.replace('$', "steps.p.outputs.");
        let steps = format!(
            r#"steps:
  - {{name: p, shell: 'printf "n=10\nfull=False\nv=1.10\n" > $HOWDAH_OUTPUTS'}}
  - {{name: r, shell: 'printf %s "$V" > @/v', env: {{V: "{template}"}}}}"#
        );
        sandbox.pipeline("p", &steps);
        sandbox.run(&["run", "p.yaml"])
    };
    for template in ["{{ $n * 2 }}", "{{ 'a' if $n > 500 else 'b' }}", "{% if $full %}x{% endif %}"]
    {
        run(template).expect_code(1).expect_stderr("depends on whether");
    }
    run("{{ $n | int * 2 }} {{ $full }} {{ 'v' ~ $v }} {{ 'a' if $n == '10' }}").expect_code(0);
    assert_eq!(sandbox.read("v"), "20 False v1.10 a");

    sandbox.pipeline("p", "steps: [{name: a, shell: x, when: \"exists('/in/{{ run.date }}')\"}]");
    sandbox.run(&["check", "p.yaml"]).expect_code(2).expect_stderr("`~`");
}
