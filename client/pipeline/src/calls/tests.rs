use howdah_common::Error;

use crate::{Pipeline, Problems};

const LEAF: &str = "name: leaf
params: {day: 1, shop: }
steps:
  - {name: a, sql: SELECT 1 AS total}
  - {name: b, shell: 'echo region=x > $HOWDAH_OUTPUTS'}";

fn compile(steps: &str) -> Result<Pipeline, Problems> {
    Pipeline::compile(&format!("name: p\nsteps:\n{steps}"), |file| {
        let calling = |file: &str| format!("name: q\nsteps: [{{name: c, call: {file}}}]");
        match file {
            "lib/leaf.yaml" => Ok(LEAF.into()),
            "lib/mid.yaml" => Ok(calling("{file: leaf.yaml, params: {shop: x}}")),
            "lib/ping.yaml" => Ok(calling("../pong.yaml")),
            "pong.yaml" => Ok(calling("lib/./ping.yaml")),
            "lib/broken.yaml" => Ok("name: q\nsteps:\n  - {name: a, shel: x}".into()),
            // Each level doubles the one below.
            _ if file.starts_with("wide") && file.len() < 30 => {
                let next = format!("call: wide{}", &file[3..]);
                Ok(format!("name: q\nsteps: [{{name: a, {next}}}, {{name: b, {next}}}]"))
            }
            _ if file.starts_with("wide") => Ok("name: q\nsteps: [{name: a, shell: x}]".into()),
            _ => Err(Error::not_found(format!("no `{file}`"))),
        }
    })
}

#[track_caller]
fn refused(steps: &str, words: &[&str]) {
    let said = format!("{:?}", compile(steps).unwrap_err().0[0]);
    assert!(words.iter().all(|word| said.contains(word)), "{said}");
}

#[test]
fn called_steps_are_listed_under_their_call() {
    let pipeline =
        compile("- {name: m, for_each: [1], call: lib/mid.yaml}\n- {name: z, shell: x}").unwrap();
    let names: Vec<_> = pipeline.listed().into_iter().map(|at| &*pipeline.steps[at].name).collect();
    assert_eq!(names, ["m", "m[1]", "m[1].c", "m[1].c.a", "m[1].c.b", "z"]);
}

#[test]
fn a_cycle_or_a_call_that_doubles_without_end_is_refused() {
    refused("- {name: c, call: lib/ping.yaml}", &["lib/ping.yaml", "pong.yaml", "cycle"]);
    refused("- {name: c, call: wide}", &["5000 steps"]);
}

#[test]
fn a_fault_in_a_called_file_names_that_file_and_line() {
    refused("- {name: c, call: lib/broken.yaml}", &["lib/broken.yaml:3", "`shell`"]);
    refused("- {name: c, call: gone.yaml}", &["gone.yaml"]);
}

#[test]
fn a_misspelt_or_missing_parameter_is_caught() {
    let call =
        |params: &str| format!("- {{name: c, call: {{file: lib/leaf.yaml, params: {params}}}}}");
    refused(&call("{shop: x, dya: 2}"), &["no parameter `dya`", "`day`"]);
    refused(&call("{day: 2}"), &["needs the parameter `shop`"]);
    refused(&call("{shop: x, day: soon}"), &["day", "number"]);
    refused("- {name: c, retries: 2, call: lib/mid.yaml}", &["no `retries`"]);
}

#[test]
fn a_misspelt_output_or_column_is_caught_also_through_a_call() {
    let reading = |value: &str| {
        format!(
            "- {{name: c, call: lib/mid.yaml}}\n- {{name: q, sql: SELECT 1 AS total}}\n\
             - {{name: z, shell: x, env: {{V: '{{{{ steps.{value} }}}}'}}}}"
        )
    };
    assert!(compile(&reading("c.outputs.region")).is_ok());
    assert!(compile(&reading("q.first.total")).is_ok());
    refused(&reading("c.outputs.regoin"), &["no output `regoin`", "`region`"]);
    refused(&reading("q.first.totl"), &["no column `totl`", "`total`"]);
    refused(&reading("q.outputs.x"), &["has no outputs"]);
    refused(&reading("q.counters.a.b"), &["has no counters"]);
}
