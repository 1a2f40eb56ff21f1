//! The named values that a job's program hands on: `NAME=VALUE` lines in `$HOWDAH_OUTPUTS`, or Java
//! properties where Oozie's `capture-output` would have looked for them.

use std::{collections::BTreeMap, io::ErrorKind};

use howdah_common::{Error, Kind, Result};

use crate::job::Job;

pub const VARIABLE: &str = "HOWDAH_OUTPUTS";
pub(crate) const MAX_BYTES: u64 = 256 << 10;
/// A program writes these in its temporary folder, and its supervisor keeps them in the job's.
pub(crate) const FILES: [&str; 2] = [LINES, PROPERTIES];
const LINES: &str = ".howdah-outputs";
const PROPERTIES: &str = ".howdah-outputs.properties";

/// The value of [`VARIABLE`].
pub fn file(job: &Job) -> String {
    job.temporary_folder().join(LINES).to_string_lossy().into()
}

pub fn java_option(job: &Job) -> String {
    format!(
        "-Doozie.action.output.properties={}",
        job.temporary_folder().join(PROPERTIES).display()
    )
}

/// For a job whose program has succeeded.
pub async fn read(job: &Job) -> Result<BTreeMap<String, String>> {
    let kept = async |name| match tokio::fs::read(job.dir.join(name)).await {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        read => read,
    };
    let mut outputs = parse_properties(&kept(PROPERTIES).await?)?;
    outputs.extend(parse_lines(&kept(LINES).await?)?);
    Ok(outputs)
}

fn parse_properties(bytes: &[u8]) -> Result<BTreeMap<String, String>> {
    crate::properties::parse(bytes).map_err(|error| {
        error.context("the program's output properties").with_kind(Kind::JobFailed)
    })
}

fn parse_lines(bytes: &[u8]) -> Result<BTreeMap<String, String>> {
    let refuse = |fault: String| Error::new(Kind::JobFailed, format!("${VARIABLE}: {fault}"));
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| refuse("it is not UTF-8 text".into()).hint("write UTF-8"))?;
    let mut outputs = BTreeMap::new();
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        if line.trim().is_empty() || line.starts_with('#') {
            continue;
        }
        let Some((name, value)) = line.split_once('=').filter(|(name, _)| is_name(name.trim()))
        else {
            return Err(refuse(format!("line {number} is not NAME=VALUE")).details(line).hint(
                "a name has letters, digits and `_-.`, and a value is one line; for a list, \
                 print rows and give the step `columns`",
            ));
        };
        // `name = value` is spaced for looks, while the spaces of `name= value` may be meant.
        let value = if name.ends_with(' ') { value.trim_start() } else { value };
        outputs.insert(name.trim().into(), value.into());
    }
    Ok(outputs)
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn lines_as_people_write_them() {
        let text = "\u{feff}a=1\r\n\n# note\nb = two words\nc= x=y \nd=\na=2";
        let outputs: Vec<_> = parse_lines(text.as_bytes()).unwrap().into_iter().collect();
        let expected = [("a", "2"), ("b", "two words"), ("c", " x=y "), ("d", "")];
        assert_eq!(outputs, expected.map(|(name, value)| (name.into(), value.into())));
    }

    #[test]
    fn a_value_of_several_lines_is_refused() {
        let error = parse_lines(b"days=1\n2\n").unwrap_err();
        assert_eq!(error.message, "$HOWDAH_OUTPUTS: line 2 is not NAME=VALUE");
        assert!(parse_lines(b"a=\xff").is_err());
    }

    proptest! {
        #[test]
        fn any_values_arrive_exactly(
            outputs in prop::collection::btree_map("[a-z_.-]{1,8}", "[^\0\r\n]{0,20}", 0..5),
        ) {
            let text: String = outputs.iter().map(|(name, value)| format!("{name}={value}\n")).collect();
            prop_assert_eq!(parse_lines(text.as_bytes()).unwrap(), outputs);
        }
    }
}
