//! What may name a pipeline, a step and a variable.

const MAX_NAME_LENGTH: usize = 100;

pub(crate) fn is_pipeline_name(name: &str) -> bool {
    is_name(name, |c| c.is_ascii_alphabetic(), |c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

pub(crate) fn is_step_name(name: &str) -> bool {
    let rest = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    is_name(name, |c| c.is_ascii_lowercase(), rest)
}

pub(crate) fn is_variable(name: &str) -> bool {
    is_name(name, |c| !c.is_ascii_digit(), |c| c.is_ascii_alphanumeric() || c == '_')
}

fn is_name(name: &str, first: fn(char) -> bool, rest: fn(char) -> bool) -> bool {
    name.starts_with(first) && name.chars().all(rest) && name.len() <= MAX_NAME_LENGTH
}
