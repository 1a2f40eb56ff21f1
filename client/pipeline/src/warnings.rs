//! What is valid in a pipeline file, but unlikely to be meant. A warning refuses nothing.

use std::sync::LazyLock;

use regex::Regex;

use crate::{JobStep, KeyProblem, Pipeline, Problems, ProgramCommand, Step, param_variable};

const MOST_WARNINGS: usize = 100;

/// A template's tag, and what it holds.
static TAG: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\{\{-?([^{}]*?)-?\}\}|\{%([^{}]*?)%\}").ok());

/// A name that only a template would use. Go's `.Id` and awk's `print` are not among them.
static TEMPLATE_NAME: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"(^|[^\w.$])(params|vars|run|steps|step|previous)(\.[A-Za-z_]|\[['"])"#).ok()
});

static COMPARED_STATE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"steps\.\w+\.state\s*[=!]=\s*['"](\w*)['"]"#).ok());

/// Those that a step can have left for a later one to see.
const STATES: [&str; 3] = ["succeeded", "failed", "skipped"];

fn impossible_state(when: &str) -> Option<KeyProblem> {
    let mut compared = COMPARED_STATE.iter().flat_map(|state| state.captures_iter(when));
    let state = &compared.find(|found| !STATES.contains(&&found[1]))?[1];
    let problem = KeyProblem::new("when", format!("an earlier step's state is never `{state}`"));
    Some(problem.hint(format!("choose from {}", STATES.join(", "))))
}

impl Pipeline {
    pub fn warnings(&self) -> Problems {
        let mut problems = Vec::new();
        for (at, step) in self.steps.iter().enumerate() {
            let parents = format!("steps.{at}.{}", step.kind.name());
            let limit = self.closed_by(at).and_then(|it| it.called.pipeline.file.max_parallel);
            if limit.is_some() && problems.len() < MOST_WARNINGS {
                let problem =
                    KeyProblem::new("file", "a called file's `max_parallel` has no effect");
                problems.push(problem.hint("give its steps a `pool`").under(&parents));
            }
            let state = step.when.as_deref().filter(|_| problems.len() < MOST_WARNINGS);
            problems.extend(
                state.and_then(impossible_state).map(|it| it.under(&format!("steps.{at}"))),
            );
            for command in step.kind.job().map(JobStep::commands).unwrap_or_default() {
                let found = self.file_of(at).templates_in(step, &command);
                let found = found.take(MOST_WARNINGS - problems.len());
                problems.extend(found.map(|problem| problem.under(&parents)));
            }
        }
        self.locate(problems)
    }

    fn templates_in(
        &self,
        step: &Step,
        command: &ProgramCommand<'_>,
    ) -> impl Iterator<Item = KeyProblem> {
        TAG.iter().flat_map(|tag| tag.captures_iter(command.text)).filter_map(move |found| {
            let tag = found.get(0)?.as_str();
            let inside = found.get(1).or(found.get(2))?.as_str().trim();
            if !self.is_meant_as_template(step, inside) {
                return None;
            }
            let what = if command.is_for_a_shell { "shell text" } else { "a command" };
            let read = if command.is_for_a_shell {
                "use $"
            } else {
                "have the program read the variable "
            };
            let hint = match self.variable_for(inside) {
                Some(variable) => format!("{read}{variable}"),
                None => format!("put the template in the step's `env` as NAME, and {read}NAME"),
            };
            let message = format!("{what} is not a template, so `{tag}` stays as it is written");
            Some(KeyProblem::new(command.key, message).hint(hint).at(tag.lines().next()?))
        })
    }

    fn is_meant_as_template(&self, step: &Step, inside: &str) -> bool {
        let first = inside.split(['|', '.', '[']).next().unwrap_or_default().trim();
        TEMPLATE_NAME.as_ref().is_some_and(|name| name.is_match(inside))
            || (first == "item" && step.for_each.is_some())
            || (first == "round" && step.repeat.is_some())
            || self.file.params.contains_key(inside)
    }

    /// The variable in which programs get the value that templates call `name`.
    fn variable_for(&self, name: &str) -> Option<String> {
        let own = match name {
            "run.date" => "RUN_DATE",
            "run.time" => "RUN_TIME",
            "run.id" => "RUN_ID",
            "run.pipeline" => "PIPELINE",
            "run.period.start" => "PERIOD_START",
            "run.period.end" => "PERIOD_END",
            "step.name" => "STEP",
            "step.attempt" => "ATTEMPT",
            "item" => "ITEM",
            "round" => "ROUND",
            _ => {
                let param = name.strip_prefix("params.").unwrap_or(name);
                return self.file.params.contains_key(param).then(|| param_variable(param));
            }
        };
        Some(format!("HOWDAH_{own}"))
    }
}

#[cfg(test)]
mod tests {
    use crate::{Pipeline, Problem};

    fn warnings(step: &str) -> Vec<Problem> {
        let source = format!("name: p\nparams: {{day: x}}\nsteps:\n  - name: a\n    {step}");
        Pipeline::compile(&source, |_| unreachable!()).unwrap().warnings().0
    }

    #[test]
    fn a_template_in_a_command_is_warned_of_with_the_variable_to_use() {
        for (step, at, hint) in [
            ("shell: echo /d/{{ run.date }}", (5, 20), "use $HOWDAH_RUN_DATE"),
            ("shell: |\n      true\n      echo {{params.day}}", (7, 12), "$HOWDAH_PARAM_DAY"),
            ("shell: {run: 'echo {{ day }}'}", (5, 24), "$HOWDAH_PARAM_DAY"),
            ("shell: echo {{ run.date | shift('-1d') }}", (5, 17), "`env`"),
            ("shell: echo {{ vars.root }}", (5, 17), "`env`"),
            (
                "shell: x\n  - {name: b, shell: x, when: steps.a.state == 'success'}",
                (6, 25),
                "succeeded",
            ),
            ("shell: echo {% if params.day %}x{% endif %}", (5, 17), "`env`"),
            ("shell: echo {{ item }}\n    for_each: [a]", (5, 17), "$HOWDAH_ITEM"),
            (
                "mapreduce: {input: /i, combiner: 'c {{ run.id }}'}",
                (5, 41),
                "variable HOWDAH_RUN_ID",
            ),
        ] {
            let [warning] = &warnings(step)[..] else { panic!("{step}: {:?}", warnings(step)) };
            assert_eq!((warning.line, warning.column), at, "{step}");
            assert!(warning.hint.as_ref().unwrap().contains(hint), "{warning:?}");
        }
    }

    #[test]
    fn other_programs_braces_are_left_alone() {
        for script in [
            "docker inspect -f '{{.Id}} {{ .run.date }} {{json .params.x}}' x",
            "awk '{{print}} {{ n[$1]++ }}'",
            "echo {{ item }} ${params%.x} {{a,b},c}",
            r#"python3 -c 'print(f"{{ {run.date} }}")'"#,
        ] {
            assert_eq!(warnings(&format!("shell: |\n      {script}")), []);
        }
    }
}
