//! What every `table` driver keeps in its database. Version N is the table `NAME__vN`, and readers
//! use the view `NAME`.
//!
//! A table's comment marks it as ours, and holds the fence at which it last went live.

use std::collections::BTreeMap;

use howdah_common::{Error, Result, durable::check_version};
use serde::{Deserialize, Serialize};

use crate::{
    sink::{FORMAT, SinkState, VersionPointer, not_ours},
    target::SinkTarget,
};

const VERSION_INFIX: &str = "__v";
const VERSION_DIGITS: usize = 7;

/// The names and marks of one partition of a result.
pub(super) struct TableLayout {
    view: String,
    result: String,
}

/// A table or a view whose name starts with the view's.
pub(super) struct CatalogRelation {
    pub name: String,
    pub comment: Option<String>,
    pub is_read_by_view: bool,
}

#[derive(Serialize, Deserialize)]
struct VersionComment {
    howdah: u64,
    #[serde(default)]
    result: String,
    #[serde(default)]
    fence: u64,
}

impl TableLayout {
    /// `prefix` is the connection's.
    pub fn new(target: &SinkTarget, prefix: &str) -> Self {
        let view = format!("{prefix}{}", target.label('_')).replace('-', "_").to_lowercase();
        Self { view, result: target.label('.') }
    }

    /// Refuses a view whose versions' names `database` could not hold.
    pub fn check_length(&self, database: &str, max_name_bytes: usize) -> Result<()> {
        if self.version_prefix().len() + VERSION_DIGITS > max_name_bytes {
            let message = format!("`{}` is too long a name for {database}", self.view);
            return Err(Error::invalid(message).hint("shorten the result's name or its partition"));
        }
        Ok(())
    }

    pub fn view(&self) -> &str {
        &self.view
    }

    pub fn version_prefix(&self) -> String {
        format!("{}{VERSION_INFIX}", self.view)
    }

    pub fn table_of(&self, version: u64) -> String {
        format!("{}{version}", self.version_prefix())
    }

    /// `fence` is 0 for a version that has never been live.
    pub fn comment(&self, fence: u64) -> Result<String> {
        let comment = VersionComment { howdah: FORMAT, result: self.result.clone(), fence };
        Ok(serde_json::to_string(&comment)?)
    }

    /// `quoted_view` is the view's name in full, for the refusal of one that is not ours.
    pub fn state(&self, relations: &[CatalogRelation], quoted_view: &str) -> Result<SinkState> {
        let prefix = self.version_prefix();
        let mut fences = BTreeMap::new();
        let mut view_is_ours = false;
        for CatalogRelation { name, comment, is_read_by_view } in relations {
            let version = name.strip_prefix(&prefix).and_then(|number| number.parse::<u64>().ok());
            let comment =
                comment.as_ref().and_then(|text| serde_json::from_str::<VersionComment>(text).ok());
            let Some((version, comment)) = version.zip(comment) else { continue };
            check_version(name, comment.howdah, FORMAT)?;
            if comment.result == self.result {
                fences.insert(version, comment.fence);
                view_is_ours |= is_read_by_view;
            }
        }
        let view_exists = relations.iter().any(|relation| relation.name == self.view);
        if view_exists && !view_is_ours {
            return Err(not_ours(format!("the relation {quoted_view}")));
        }
        let latest =
            fences.iter().map(|(&version, &fence)| VersionPointer { fence, version }).max();
        Ok(SinkState {
            live: latest.filter(|latest| latest.fence > 0),
            versions: fences.into_keys().collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use howdah_common::Kind;

    use super::*;

    #[test]
    fn only_marked_tables_are_versions_and_the_highest_fence_is_live() {
        let layout = TableLayout { view: "words".into(), result: "words".into() };
        let relation = |name: &str, fence: Option<u64>, is_read_by_view| CatalogRelation {
            name: name.into(),
            comment: fence.map(|fence| layout.comment(fence).unwrap()),
            is_read_by_view,
        };
        let mut relations = vec![
            relation("words", None, false),
            relation("words__v2", Some(4), false),
            relation("words__v3", Some(0), false),
            relation("words__v9", None, false),
        ];
        assert_eq!(layout.state(&relations, "words").unwrap_err().kind, Kind::AlreadyExists);

        relations.push(relation("words__v1", Some(5), true));
        let state = layout.state(&relations, "words").unwrap();
        assert_eq!(state.live, Some(VersionPointer { fence: 5, version: 1 }));
        assert_eq!(state.versions, [1, 2, 3].into());
    }
}
