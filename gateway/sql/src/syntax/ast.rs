//! Statements as they were written. Names are in lower case, but for the fields in a struct's type.

use std::{collections::BTreeMap, fmt};

use crate::{
    catalog::{PartitionSpec, TableColumn},
    storage::TableFormat,
    types::Type,
};

#[derive(Debug, Clone, PartialEq)]
pub enum Expr {
    Null,
    Boolean(bool),
    /// With its suffix, as in `10l`.
    Number(String),
    Text(String),
    Name(String),
    /// A table's column, or a struct's field.
    Field(Box<Expr>, String),
    /// `*` or `table.*`.
    Star(Option<String>),
    /// Operators too, under their own spelling.
    Call(Box<Call>),
    Cast(Box<Expr>, Type),
    /// The conditions and their results in turn, and then perhaps a last result.
    Case(Vec<Expr>),
    /// An amount and its unit, in the singular.
    Interval(Box<Expr>, String),
    InQuery(Box<Expr>, Box<Query>),
    Exists(Box<Query>),
    Subquery(Box<Query>),
}

impl Expr {
    pub fn call(name: &str, arguments: impl Into<Vec<Self>>) -> Self {
        let name = name.into();
        let arguments = arguments.into();
        Self::Call(Box::new(Call { name, arguments, ..Call::default() }))
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Call {
    pub name: String,
    pub arguments: Vec<Expr>,
    pub distinct: bool,
    pub ignore_nulls: bool,
    pub over: Option<Window>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Window {
    /// The named window that this one adds to.
    pub base: Option<String>,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortKey>,
    pub frame: Option<Frame>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Frame {
    pub by_rows: bool,
    /// Distances from the current row, negative before it. `None` is unbounded.
    pub start: Option<i64>,
    pub end: Option<i64>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SortKey {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: Option<bool>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Query {
    pub with: Vec<NamedQuery>,
    pub body: Body,
    /// `ORDER BY`, `SORT BY` or `CLUSTER BY`: with one reducer they are the same.
    pub order_by: Vec<SortKey>,
    pub distribute_by: Vec<Expr>,
    pub offset: usize,
    pub limit: Option<usize>,
}

impl From<Body> for Query {
    fn from(body: Body) -> Self {
        Self {
            with: Vec::new(),
            body,
            order_by: Vec::new(),
            distribute_by: Vec::new(),
            offset: 0,
            limit: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct NamedQuery {
    pub name: String,
    pub columns: Vec<String>,
    pub query: Query,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Body {
    Select(Box<Select>),
    Values(Vec<Vec<Expr>>),
    Nested(Box<Query>),
    Combined { operator: SetOperator, all: bool, sides: Box<[Query; 2]> },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum SetOperator {
    Union,
    Intersect,
    Except,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Select {
    pub distinct: bool,
    /// Each with its aliases. Only a function that makes rows has several.
    pub items: Vec<(Expr, Vec<String>)>,
    pub from: Option<TableSource>,
    pub filter: Option<Expr>,
    pub group_by: Vec<Expr>,
    /// Positions in `group_by`.
    pub grouping_sets: Option<Vec<Vec<usize>>>,
    pub having: Option<Expr>,
    pub windows: Vec<(String, Window)>,
    pub qualify: Option<Expr>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum TableSource {
    Table { name: TableName, alias: Option<String>, first_rows: Option<usize> },
    Query(Box<NamedQuery>),
    Join(Box<Join>),
    LateralView(Box<LateralView>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Join {
    pub kind: JoinKind,
    pub left: TableSource,
    pub right: TableSource,
    pub on: Option<Expr>,
    pub using: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
}

#[derive(Debug, Clone, PartialEq)]
pub struct LateralView {
    pub input: TableSource,
    pub outer: bool,
    pub call: Call,
    pub alias: String,
    pub columns: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct TableName {
    pub database: Option<String>,
    pub name: String,
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.database.iter().try_for_each(|database| write!(f, "{database}."))?;
        f.write_str(&self.name)
    }
}

/// A partition meets it if it passes all the tests.
pub type PartitionCondition = Vec<PartitionTest>;

#[derive(Debug)]
pub struct PartitionTest {
    pub column: String,
    pub comparison: Comparison,
    pub value: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Debug)]
pub struct NewPartition {
    pub spec: PartitionSpec,
    pub location: Option<String>,
}

pub type Properties = BTreeMap<String, String>;

#[derive(Debug)]
pub enum Statement {
    Query(Query),
    /// Several, when one `FROM` feeds them all.
    Insert(Vec<Insert>),
    Load {
        path: String,
        overwrite: bool,
        table: TableName,
        partition: PartitionSpec,
    },
    Use(String),
    CreateDatabase {
        name: String,
        if_absent: bool,
        location: Option<String>,
    },
    DropDatabase {
        name: String,
        if_present: bool,
        cascade: bool,
    },
    CreateTable(Box<CreateTable>),
    CreateView(CreateView),
    Drop(DropTable),
    Truncate(TableName, PartitionSpec),
    Alter(TableName, Alteration),
    Repair(TableName, RepairMode),
    /// `ANALYZE TABLE`.
    Analyze(TableName),
    Show(Show),
}

#[derive(Debug)]
pub struct Insert {
    pub target: Target,
    pub overwrite: bool,
    pub query: Query,
}

#[derive(Debug)]
pub enum Target {
    Table { name: TableName, partition: PartitionSpec, columns: Vec<String>, if_absent: bool },
    Directory(String, TableFormat),
}

#[derive(Debug)]
pub struct CreateTable {
    pub name: TableName,
    pub temporary: bool,
    pub external: bool,
    pub if_absent: bool,
    pub columns: Vec<TableColumn>,
    pub partition_columns: Vec<TableColumn>,
    pub format: Option<TableFormat>,
    pub location: Option<String>,
    pub properties: Properties,
    pub like: Option<TableName>,
    pub query: Option<Query>,
}

#[derive(Debug)]
pub struct CreateView {
    pub name: TableName,
    pub replace: bool,
    pub if_absent: bool,
    pub columns: Vec<String>,
    pub text: String,
}

/// `DROP TABLE` or `DROP VIEW`.
#[derive(Debug)]
pub struct DropTable {
    pub name: TableName,
    pub is_view: bool,
    pub if_present: bool,
    pub purge: bool,
}

/// What `MSCK REPAIR` does to a table's partitions.
#[derive(Debug, Clone, Copy)]
pub enum RepairMode {
    Add,
    Drop,
    Sync,
}

#[derive(Debug)]
pub enum Alteration {
    Rename(TableName),
    AddColumns { columns: Vec<TableColumn>, cascade: bool },
    AddColumnsToPartition(PartitionSpec, Vec<TableColumn>),
    SetOwner(String),
    SetProperties(Properties),
    UpdateStatistics,
    SetLocation(PartitionSpec, String),
    AddPartitions { if_absent: bool, partitions: Vec<NewPartition> },
    DropPartitions { conditions: Vec<PartitionCondition>, purge: bool },
}

#[derive(Debug)]
pub enum Show {
    Databases { pattern: Option<String> },
    Tables { database: Option<String>, pattern: Option<String>, only_views: bool },
    Partitions(TableName, PartitionSpec),
    Columns(TableName),
    Properties(TableName),
    CreateTable(TableName),
    Functions,
    Description { table: TableName, partition: PartitionSpec, formatted: bool },
}
