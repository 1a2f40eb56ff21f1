//! Keeps a template's values from becoming anything but values, by where they end up.

use std::collections::BTreeMap;

use howdah_common::{Error, Filled, PathKind, Result};
use howdah_hiveql::is_harmless;

use crate::Usage;

/// The text to use. `variables` are the step's `vars`, which its SQL may name.
pub(crate) fn admit(
    filled: &Filled,
    usage: Usage,
    variables: &BTreeMap<String, Filled>,
) -> Result<String> {
    match usage {
        Usage::Sql => return howdah_hiveql::fill(filled, variables, crate::budget::spend),
        Usage::Path | Usage::Data => filled.check_path(PathKind::Exact)?,
        Usage::Pattern | Usage::RangePattern | Usage::Input => {
            filled.check_path(PathKind::Pattern)?;
        }
        Usage::LocalPattern => check_local(filled)?,
        Usage::SqlVariable => {
            let mut values = filled.values.iter().map(|span| &filled.text[span.clone()]);
            if let Some(value) = values.find(|value| !is_harmless(value)) {
                return Err(Error::invalid(format!("`{value}` cannot be a Hive variable"))
                    .hint("use the template in the query itself, inside quotes"));
            }
            check_if_path(filled)?;
        }
        Usage::Text => check_if_path(filled)?,
        // It would pass for a name that has yet to be filled in.
        Usage::ResultName if crate::is_template(&filled.text) => {
            return Err(Error::invalid(format!("`{}` cannot name a result", filled.text)));
        }
        Usage::Message | Usage::ResultName => {}
    }
    Ok(filled.text.clone())
}

/// Arguments, variables and items are often paths, which programs then read or delete.
fn check_if_path(filled: &Filled) -> Result<()> {
    let written = &filled.text[..filled.values.first().map_or(0, |value| value.start)];
    if ["/", "hdfs://", "viewfs://"].iter().any(|start| written.starts_with(start)) {
        return filled.check_path(PathKind::Exact);
    }
    Ok(())
}

/// A value that starts a local path is a path in its own right, and may lie anywhere. Only one that
/// is all of it may be a pattern.
fn check_local(filled: &Filled) -> Result<()> {
    let mut rest = filled.clone();
    if let Some(leading) = filled.values.first().filter(|it| it.start == 0 && !it.is_empty()) {
        let is_whole = leading.end == filled.text.len();
        if is_whole || !filled.text[leading.clone()].contains(['*', '?']) {
            rest.values.remove(0);
        }
    }
    let is_pattern = filled.text.contains(['*', '?', '[']);
    rest.check_path(if is_pattern { PathKind::Pattern } else { PathKind::Exact })
}
