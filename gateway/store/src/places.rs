//! The folders that the settings single out.

use howdah_common::StorePath;

#[derive(Clone, Debug, Default)]
pub struct SpecialFolders {
    /// The embedded catalog's, whose tables [`TableFolders`](crate::TableFolders) knows.
    pub warehouse: Option<StorePath>,
    /// Hive's, whose tables are known only by where they lie.
    pub hive_warehouses: Vec<StorePath>,
    /// Howdah's own. `{user}` stands for any user's name.
    pub own: Vec<String>,
}
