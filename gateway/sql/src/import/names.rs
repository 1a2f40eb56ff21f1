//! Columns' names. SQL knows them in lower case, so two that differ only in case cannot both stay.

use std::collections::HashMap;

use howdah_common::{Error, Result};

use crate::types::{ColumnList, Type};

/// `Dep. Delay (min)` becomes `dep_delay_min`.
pub fn column_name(title: &str) -> String {
    let words =
        title.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

/// A column with no title is named by its position, as in `column_3`.
pub fn column_names<'a>(titles: impl Iterator<Item = &'a str>) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let mut positions = HashMap::new();
    for (title, position) in titles.zip(1..) {
        let name = Some(column_name(title)).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| format!("column_{position}"));
        if let Some(earlier) = positions.insert(name.clone(), position) {
            let message = format!("columns {earlier} and {position} are both named `{name}`");
            return Err(Error::invalid(message).hint(
                "rename one; or name them all in `columns`, with `header: false` and \
                 `skip_lines: 1`",
            ));
        }
        names.push(name);
    }
    Ok(names)
}

/// For names that are already distinct. One that would lose that by tidying stays as it is.
pub fn tidy_names(columns: &ColumnList) -> Vec<String> {
    let tidy = |(name, position): (&(String, Type), usize)| match column_name(&name.0) {
        tidy if tidy.is_empty() => format!("column_{position}"),
        tidy => tidy,
    };
    let tidied: Vec<_> = columns.iter().zip(1..).map(tidy).collect();
    let mut counts = HashMap::new();
    tidied.iter().for_each(|name| *counts.entry(name).or_insert(0) += 1);
    let choose = |(tidy, (own, _)): (&String, &(String, Type))| {
        if counts[tidy] == 1 { tidy } else { own }.clone()
    };
    tidied.iter().zip(columns).map(choose).collect()
}

pub fn check_distinct<'a>(names: impl Iterator<Item = &'a str>) -> Result<()> {
    let mut seen = HashMap::new();
    for name in names {
        if let Some(earlier) = seen.insert(name.to_lowercase(), name) {
            return Err(collision(earlier, name));
        }
    }
    Ok(())
}

pub fn collision(one: &str, other: &str) -> Error {
    Error::invalid(format!(
        "`{one}` and `{other}` would be one name, since SQL knows no letter case"
    ))
    .hint("rename one; inside a JSON column, the type `string` or a `map` in `columns` keeps both")
}

pub fn declared_type<'a>(declared: &'a ColumnList, name: &str) -> Option<&'a Type> {
    declared.iter().find(|(other, _)| other == name).map(|(_, ty)| ty)
}

pub fn check_declared(declared: &ColumnList, names: &[String]) -> Result<()> {
    match declared.iter().find(|(name, _)| !names.contains(name)) {
        Some((name, _)) => {
            Err(Error::invalid(format!("`columns` names `{name}`, which the file does not have"))
                .hint(format!("its columns are {}", names.join(", "))))
        }
        None => Ok(()),
    }
}
