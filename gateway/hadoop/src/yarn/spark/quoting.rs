//! Brings text to a container unchanged.
//!
//! A NodeManager replaces `{{`, `}}`, `<LOG_DIR>` and the like in a container's command and
//! variables, and then puts each between double quotes in a shell script, with no escaping.

/// For a variable's value.
pub fn variable(text: &str) -> String {
    escaped(text, &['\\', '`', '$', '"'])
}

/// For a driver's argument, in which Spark itself escapes `$` and quotes.
pub fn argument(text: &str) -> String {
    escaped(text, &['\\', '`'])
}

fn escaped(text: &str, special: &[char]) -> String {
    // The shell drops a backslash with the line end after it.
    const NOTHING: &str = "\\\n";
    let mut escaped = String::new();
    let mut last = None;
    for c in text.chars() {
        if special.contains(&c) {
            escaped.push('\\');
        } else if matches!((last, c), (Some('{'), '{') | (Some('}'), '}') | (Some('<'), 'A'..='Z'))
        {
            escaped.push_str(NOTHING);
        }
        escaped.push(c);
        last = Some(c);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(64))]

        #[test]
        fn a_shell_gets_a_variable_back(text in r#"([a{}<>$"'`\\ \n]|<LOG_DIR>|<CPS>){0,16}"#) {
            let sent = variable(&text);
            prop_assert!(!["{{", "}}", "<LOG_DIR>", "<CPS>"].iter().any(|mark| sent.contains(mark)));
            let script = format!("export V=\"{sent}\"; printf %s \"$V\"");
            let printed = Command::new("bash").args(["-c", &script]).output().unwrap().stdout;
            prop_assert_eq!(String::from_utf8(printed).unwrap(), text);
        }
    }
}
