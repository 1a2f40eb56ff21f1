//! Lists come in pages.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One page of a list.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "PageOf{T}")]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it as `cursor` for the next page. The last page has none.
    pub next: Option<String>,
}

impl<T> Page<T> {
    /// `items` was fetched with a limit of one more than `limit`.
    pub fn of(mut items: Vec<T>, limit: usize, cursor: impl FnOnce(&T) -> String) -> Self {
        let has_more = items.len() > limit;
        items.truncate(limit);
        Self { next: items.last().filter(|_| has_more).map(cursor), items }
    }
}

pub fn page_size(asked: Option<u32>) -> usize {
    asked.unwrap_or(50).clamp(1, 1000) as usize
}
