//! Mutated pipeline files, templates and schedules.

use std::sync::Arc;

use howdah_fuzz::Fuzz;
use serde_json::json;

use crate::{Params, Pipeline, Problems, Scope, Usage, is_template};

const EVERY_KIND: &str = r#"name: p
schedule: { cron: "0 2 * * *", timezone: Europe/Berlin }
params: { n: 5, text: a, empty: "", list: [a, b], map: { k: 1.5 } }
steps:
  - { name: logs, wait: { path: "/logs/{{ time | strftime('%H') }}", range: { last: 3h, every: 1h } } }
  - name: each
    for_each: params.list
    when: params.n > 1
    sql: { query: "SELECT '{{ item }}', ${hivevar:v}", vars: { v: "{{ params.n }}" } }
    output: /out/{{ item }}
  - name: rounds
    repeat: { from: each, max: 3, until: SELECT 1 }
    mapreduce: { input: previous, mapper: cat, columns: { a: "array<int>" } }
  - { name: tidy, fs: [{ copy: { from: /a, to: "/b/{{ run.date }}" } }], retries: 2, timeout: 1h 30m }
  - { name: say, shell: &script echo, env: { A: *script }, needs: [logs] }
"#;

const FILES: &[&str] = &[
    EVERY_KIND,
    include_str!("../../../examples/flights/pipeline.yaml"),
    include_str!("../../../examples/top-words/pipeline.yaml"),
];

#[rustfmt::skip]
const YAML: &[&str] = &[
    "[…]", "{a: …}", "\"…\"", "'…'", "{{ … }}", "array<…>", "- ", "? ", ": ", ", ", "\n", "  ", "\t", "#",
    "|\n", "---\n", "&a№ ", "*a0", "<<: ", "!!binary ", "~", "k№: 1, ", "x№, ", "steps.each.path",
    "\n  - { name: s№, shell: x }", "\n  - { name: s№, sql: SELECT * FROM each }", "\n    needs: [tidy]",
];

const TEMPLATES: &[&str] = &[
    "/logs/{{ run.date | shift('-1d') }}/{{ params.empty }}{{ params.list[0] }}",
    "SELECT '{{ params.text }}', {{ params.n + 1 }} FROM t -- {{ run.id }}",
    "{{ run.time | shift(\"1mo 2h\") | utc | strftime('%Y%m%d %H:%M %z') }}",
    "{% for x in params.list %}{% if not loop.first %},{% endif %}'{{ x | upper }}'{% endfor %}",
    "{% set a = params.map.k * 2 %}{{ range(3) | join(',') ~ '/' ~ a }}{# note #}",
    "params.n > 1 and params.text in ['a', 'b']",
    "params.text",
    "params.n",
];

#[rustfmt::skip]
const JINJA: &[&str] = &[
    "{{ … }}", "(…)", "[…]", "{'a': …}", "'…'", "{% if true %}…{% endif %}", "{% raw %}…{% endraw %}",
    "{% for i in range(9) %}…{% endfor %}", "{% macro m() %}…{{ m() }}{% endmacro %}{{ m() }}",
    "… + 1", "… ~ 'a'", "… * 99999", "… ** 99", "… | string", "… | list", "… | indent(99999)", "….a",
    "…[0]", "…[::-1]", "… and true", "… if true else 1", "… | shift('9999y')", "not ", "-", "%", "{{",
    "}}", "{%", "%}", "{{ params.text }}", "{{ params.empty }}", "{% set a = [a, a] %}", "/", "..", ";",
];

const SCHEDULES: &[&str] = &[
    "cron: '*/5 2-4 1,15 JAN-JUN MON-FRI', timezone: America/Los_Angeles",
    "cron: '0 15 10 L * ? 2030', delay: 2h",
    "cron: '0 0 12 ? * 6#3', start: 2024-01-01, end: 2025-01-01",
    "cron: '@daily', missed: latest",
    "every: 3mo, start: 2024-01-31T02:30:00, timezone: Europe/Berlin",
];

const CRON: &[&str] =
    &["*", "/", "-", "1,", " ", "?", "L", "W", "#", "30 2 ", "9999", "s", "d", "y"];

fn compile(source: &str) -> Result<Pipeline, Problems> {
    Pipeline::compile(source, |_| Ok("SELECT 1".into()))
}

fn scope(pipeline: &Pipeline) -> Scope {
    let vars = Arc::new(Params::from([("root".into(), json!("/data"))]));
    let slot = "2024-03-31T00:00:00Z".parse().unwrap();
    pipeline.scope("1", slot, pipeline.file.params.clone(), vars)
}

#[test]
fn pipeline_files() {
    let check = |source: &str| compile(source).and_then(|it| it.dry_run(&scope(&it)));
    check(EVERY_KIND).unwrap();
    Fuzz::new(FILES.iter().copied(), YAML).cases(150).text(|source| {
        Pipeline::read_keys(source);
        if let Err(problems) = check(source) {
            assert!(!problems.0.is_empty());
        }
    });
}

#[test]
fn templates() {
    let scope = scope(&compile(EVERY_KIND).unwrap());
    Fuzz::new(TEMPLATES.iter().copied(), JINJA).text(|text| {
        // Through a file, as users' templates come, and so past the checks that it gets.
        let mut file = Pipeline::read_keys("name: p").unwrap();
        file["params"] = json!(scope.params);
        for keys in [
            json!({ "name": "a", "sql": text }),
            json!({ "name": "a", "fs": [{ "mkdir": text }] }),
            json!({ "name": "a", "shell": "x", "when": text }),
        ] {
            file["steps"] = json!([keys]);
            let _ = compile(&file.to_string()).and_then(|pipeline| pipeline.dry_run(&scope));
        }
        if !is_template(text) && !text.contains('\0') {
            assert_eq!(scope.render(text, Usage::Text).unwrap(), text);
        }
    });
}

#[test]
fn schedules() {
    Fuzz::new(SCHEDULES.iter().copied(), CRON).cases(200).text(|keys| {
        let source = format!("name: p\nschedule: {{ {keys} }}\nsteps: [{{ name: a, shell: x }}]");
        if let Ok(pipeline) = compile(&source) {
            let scope = scope(&pipeline);
            assert!(scope.period_start <= scope.slot);
            assert!(pipeline.schedule.next_after(scope.slot).is_none_or(|next| next > scope.slot));
        }
    });
}
