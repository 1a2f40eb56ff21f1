//! What each kind of sink says about its keys.

use indexmap::IndexMap;

use crate::{Field, KeyProblem, Literal};

/// Leaves room for a partition and a version in PostgreSQL's 63-byte names.
pub(crate) const MAX_NAME: usize = 48;

/// The keys of one kind of sink.
pub trait DestinationKind {
    /// The result's name.
    fn name(&self) -> &str;

    /// A name from `[connections]`, if one is given.
    fn connection(&self) -> Option<&str>;

    /// Every value that may hold a template.
    fn fields(&mut self) -> Vec<Field<'_>>;

    /// Asked twice: as written, and again with the templates filled in.
    fn problems(&self) -> Vec<KeyProblem>;

    fn placement(&self) -> Placement<'_>;

    /// The table or schema that readers look in. Versions in another one are out of their sight.
    fn namespace(&self) -> Option<&str>;

    fn read_access(&self) -> ReadAccess<'_>;
}

/// What decides where a result's rows go.
pub enum Placement<'a> {
    /// The result's name, and the step's `partition`.
    ByName,
    AtPath(&'a str),
    /// One partition of a catalog table.
    InPartition {
        table: &'a str,
        values: &'a IndexMap<String, Literal>,
    },
}

/// How a person reads a result with Howdah's own commands.
pub enum ReadAccess<'a> {
    /// With `howdah result get`, by these columns.
    ByKey(&'a [String]),
    /// With `howdah result search`, in these columns. With none, in every string column.
    BySearch(&'a [String]),
    /// With `howdah fs`, if the file is in the store.
    AsFile { path: &'a str, is_plain_text: bool },
    /// Only other tools read it.
    Elsewhere,
}

pub(crate) fn is_word(text: &str) -> bool {
    let fits = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
    (1..=MAX_NAME).contains(&text.len()) && text.bytes().all(fits)
}
