//! The keywords that a name must be told from.

/// Words that are never a name without backticks.
pub const RESERVED: &[&str] = &[
    "all",
    "and",
    "as",
    "between",
    "by",
    "case",
    "cross",
    "distinct",
    "else",
    "end",
    "except",
    "from",
    "full",
    "group",
    "having",
    "in",
    "inner",
    "insert",
    "intersect",
    "into",
    "is",
    "join",
    "lateral",
    "left",
    "like",
    "minus",
    "not",
    "null",
    "on",
    "or",
    "order",
    "outer",
    "over",
    "partition",
    "regexp",
    "right",
    "rlike",
    "select",
    "table",
    "tablesample",
    "then",
    "union",
    "using",
    "when",
    "where",
    "window",
    "with",
];

/// Not reserved, but they make a statement destroy more.
pub(crate) const DESTRUCTIVE: &[&str] = &["cascade", "overwrite", "purge"];

/// Not reserved, but they say what a statement that starts with them does.
pub(crate) const VERBS: &[&str] = &[
    "add", "alter", "analyze", "create", "delete", "desc", "describe", "dfs", "drop", "explain",
    "export", "grant", "import", "load", "merge", "msck", "reset", "revoke", "set", "show",
    "truncate", "update", "use",
];
