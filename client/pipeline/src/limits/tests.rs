//! Each excess is refused as one, on a test thread's small stack, and real use stays below them.

use serde_json::json;

use super::*;
use crate::Pipeline;

fn file(sql: &str) -> String {
    json!({ "name": "p", "steps": [{ "name": "a", "sql": sql }] }).to_string()
}

fn first_query(pipeline: &Pipeline) -> Result<String> {
    let params = pipeline.params_with(&Params::new())?;
    let scope = pipeline.scope("RUN", jiff::Timestamp::UNIX_EPOCH, params, Default::default());
    let step = pipeline.dry_run(&scope)?.remove(0).step.unwrap();
    Ok(step.to_json()["sql"]["query"].as_str().unwrap().into())
}

fn accept(source: &str) -> Result<String> {
    let pipeline = Pipeline::compile(source, |_| Ok("x".repeat(8 << 20)))?;
    match pipeline.lint() {
        problems if problems.is_empty() => first_query(&pipeline),
        problems => Err(pipeline.locate(problems).into()),
    }
}

#[track_caller]
fn assert_refused(source: &str, cause: &str) {
    let error = accept(source).unwrap_err();
    let details = error.details.unwrap_or_default();
    assert!(details.contains(cause), "{details}");
    assert_eq!(error.kind, Kind::LimitExceeded, "{details}");
}

fn chains(length: usize) -> Vec<String> {
    let links = [("1", "+1"), ("run", ".a"), ("1", "|abs"), ("run", "[0]"), ("run", "()")];
    let links = links.into_iter().chain([("1", " if 1 else 1"), ("1", " and 1"), ("1", "~1")]);
    let mut all: Vec<_> =
        links.map(|(first, link)| format!("{{{{ {first}{} }}}}", link.repeat(length))).collect();
    all.extend(["not ", "-"].map(|link| format!("{{{{ {}1 }}}}", link.repeat(length))));
    all.push(format!("{{% if 0 %}}{}{{% endif %}}", "{% elif 0 %}".repeat(length)));
    all
}

#[test]
fn long_chains_are_refused_before_they_are_parsed() {
    for template in chains(30_000) {
        assert_refused(&file(&template), "over 1000");
        let stored = Pipeline::load(&file(&template), |_| unreachable!());
        assert!(stored.unwrap_err().0[0].message.contains("over 20000"));
    }
    let nested = format!("{}1{}", "(".repeat(60), format!("{})", "+1".repeat(400)).repeat(60));
    assert_refused(&file(&format!("{{{{ {nested} }}}}")), "over 1000");
}

#[test]
fn a_stored_version_keeps_a_chain_that_a_new_one_may_not_have() {
    let source = file(&format!("SELECT {{{{ {}1 }}}}", "1+".repeat(2999)));
    assert_refused(&source, "over 1000");
    let stored = Pipeline::load(&source, |_| unreachable!()).unwrap();
    assert_eq!(first_query(&stored).unwrap(), "SELECT 3000");
}

#[test]
fn values_that_grow_without_fuel_are_refused() {
    let looped = |first: &str, next: &str| {
        format!(
            "{{% set n = namespace(x={first}) %}}{{% for _ in range(99999) %}}\
             {{% set n.x = {next} %}}{{% endfor %}}{{{{ n.x }}}}"
        )
    };
    for (template, cause) in [
        (looped("[]", "[n.x]"), "64 deep"),
        (looped("{}", "{'a': n.x}"), "64 deep"),
        (looped("[]", "dict(a=n.x)"), "64 deep"),
        (looped("'x'", "n.x ~ n.x"), "16 MiB"),
        (looped("[]", "n"), "inside another"),
        (looped("[]", "[loop]"), "inside another"),
        ("{{ ([([[0] * 999] * 999)] * 999) ~ '' }}".into(), "elements"),
        ("{{ ['x' * 9999] * 99999 }}".into(), "16 MiB"),
        ("{{ 'x' * 99999999 }}".into(), "16 MiB"),
        ("{{ ('a' * 999999) | trim('b' * 999999 ~ 'a') }}".into(), "too long"),
        ("{{ (['a'] * 99999) | map(attribute='0.' * 999999 ~ '0') }}".into(), "too long"),
        // What follows a filter with arguments is checked too, so they came back in order.
        ("{{ [[1, 2] | join(*['-']) | trim('1')] * 9999999 }}".into(), "elements"),
        ("{{ 'x' | indent(9999999999, true) }}".into(), "operations"),
        (
            "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}".into(),
            "operations",
        ),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}".into(), "too deeply"),
        (format!("{{{{ {}1{} }}}}", "(".repeat(200), ")".repeat(200)), "too deeply"),
    ] {
        assert_refused(&file(&template), cause);
    }
}

#[test]
fn templates_of_real_use_pass_the_checks_unchanged() {
    let template = "{% macro col(c) %}{{ c | upper }}{% endmacro %}{% set n = namespace(all=[]) %}\
        {% for i in range(300) if i is even %}{% set n.all = n.all + [i] %}{% endfor %}\
        SELECT {% for c in ['a', 'b'] %}{{ col(c) }}{% if not loop.last %}, {% endif %}{% endfor %}, \
        {{ n.all[1:] | length }}{% for x in [[1], [2]] recursive %}\
        {% if x is sequence %}{{ loop(x) }}{% endif %}{% endfor %}";
    assert_eq!(accept(&file(template)).unwrap(), "SELECT A, B, 149");
    let list = format!("SELECT {{{{ [{}1] | sum }}}}", "1, ".repeat(4999));
    assert_eq!(accept(&file(&list)).unwrap(), "SELECT 5000");
}

#[test]
fn a_mistake_that_minijinja_panics_on_is_an_error() {
    let error = accept(&file("{% for x in [1] %}{{ loop.cycle() }}{% endfor %}")).unwrap_err();
    assert_eq!(error.kind, Kind::InvalidArgument);
}

#[test]
fn a_files_totals_are_limited() {
    let steps = |count: usize, keys: &str| {
        let steps = (0..count).map(|at| format!("- {{ name: s{at}, {keys} }}\n"));
        format!("name: p\nsteps:\n{}", steps.collect::<String>())
    };
    assert_refused(&steps(101, "for_each: range(1000), sql: SELECT 1"), "100000 items");
    assert_refused(&steps(9, "sql: { file: big.sql }"), "64 MiB");

    let params = |text: String| format!("params:\n{text}{}", steps(1, "sql: SELECT 1"));
    let many = (0..1001).map(|at| format!("  p{at}: 1\n"));
    assert_refused(&params(many.collect()), "1000 parameters");
    for depth in [100, 10_000] {
        let deep = format!("  a: {}{}\n", "[".repeat(depth), "]".repeat(depth));
        assert_refused(&params(deep), "YAML nests");
    }
    let aliases = format!("  a: &a {}\n  b: [{}]\n", "x".repeat(500_000), "*a,".repeat(90));
    assert_refused(&params(aliases), "aliases");
}

#[test]
fn text_that_hive_variables_add_counts_against_the_budget() {
    let _step = budget::STEP.start();
    budget::spend((64 << 20) - 10_000).unwrap();
    let script = |statement: &str| file(&format!("SET a={{{{ 1 }}}};{}", statement.repeat(15)));
    accept(&script("SET b=${a}${a};")).unwrap();
    assert_refused(&script("SET a=${a}${a};"), "64 MiB of text");
}

#[test]
fn given_values_are_limited() {
    let source = "name: p\nparams: { a: [] }\nsteps: [{ name: a, sql: SELECT 1 }]";
    let pipeline = Pipeline::compile(source, |_| unreachable!()).unwrap();
    for text in ["[".repeat(120) + &"]".repeat(120), "x".repeat(5 << 20)] {
        let refusal = pipeline.check_params(&[("a".into(), text.into())].into()).unwrap_err();
        assert_eq!(refusal.kind, Kind::LimitExceeded);
    }
}
