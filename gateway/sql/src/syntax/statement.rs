//! The grammar of statements, but for those that define tables.

use howdah_common::Result;

use super::{
    ast::{
        Alteration, Comparison, DropTable, Insert, NewPartition, PartitionCondition, PartitionTest,
        Query, RepairMode, Show, Statement, TableSource, Target,
    },
    lexer::SqlToken,
    parser::Parser,
};
use crate::{catalog::PartitionSpec, error::unsupported, storage::TableFormat};

/// Hive's statements that only the cluster engine runs.
const CLUSTER_ONLY: &[&str] = &[
    "update",
    "delete",
    "merge",
    "explain",
    "export",
    "import",
    "grant",
    "revoke",
    "lock",
    "unlock",
    "reload",
    "start transaction",
    "commit",
    "rollback",
    "load data local",
    "create function",
    "create temporary function",
    "create temporary macro",
    "create materialized view",
    "create transactional table",
    "create index",
    "create role",
    "drop function",
    "drop temporary function",
    "alter view",
    "alter database",
    "describe function",
    "describe database",
    "describe extended",
];

const PARTITION_COMPARISONS: &[(&str, Comparison)] = &[
    ("=", Comparison::Equal),
    ("==", Comparison::Equal),
    ("<>", Comparison::NotEqual),
    ("!=", Comparison::NotEqual),
    ("<", Comparison::Less),
    ("<=", Comparison::LessOrEqual),
    (">", Comparison::Greater),
    (">=", Comparison::GreaterOrEqual),
];

impl Parser<'_> {
    pub fn statement(&mut self) -> Result<Statement> {
        self.refuse(CLUSTER_ONLY)?;
        let verbs = [
            "create",
            "drop",
            "alter table",
            "truncate",
            "use",
            "show",
            "describe",
            "desc",
            "msck",
            "load data inpath",
            "analyze table",
        ];
        match self.eat_any(&verbs) {
            None => self.query_or_insert(),
            Some("create") => self.create(),
            Some("drop") => self.drop(),
            Some("alter table") => Ok(Statement::Alter(self.table_name()?, self.alteration()?)),
            Some("truncate") => {
                self.eat("table");
                Ok(Statement::Truncate(self.table_name()?, self.partition()?))
            }
            Some("use") => self.name().map(Statement::Use),
            Some("show") => self.show().map(Statement::Show),
            Some("describe" | "desc") => {
                let formatted = self.eat("formatted");
                let table = self.table_name()?;
                let partition = self.partition()?;
                Ok(Statement::Show(Show::Description { table, partition, formatted }))
            }
            Some("msck") => {
                self.expect("repair table")?;
                let table = self.table_name()?;
                let mode = self.eat_any(&["add partitions", "drop partitions", "sync partitions"]);
                let mode = match mode {
                    Some("drop partitions") => RepairMode::Drop,
                    Some("sync partitions") => RepairMode::Sync,
                    _ => RepairMode::Add,
                };
                Ok(Statement::Repair(table, mode))
            }
            Some("analyze table") => {
                let table = self.table_name()?;
                self.partition()?;
                self.expect("compute statistics")?;
                let scope = self.eat_any(&["for columns", "noscan"]);
                if scope == Some("for columns") && self.sees_name() {
                    self.list(Self::name)?;
                }
                Ok(Statement::Analyze(table))
            }
            Some(_) => {
                let path = self.string()?;
                let overwrite = self.eat("overwrite");
                self.expect("into table")?;
                let table = self.table_name()?;
                Ok(Statement::Load { path, overwrite, table, partition: self.partition()? })
            }
        }
    }

    fn query_or_insert(&mut self) -> Result<Statement> {
        let with = self.with()?;
        let from = self.after("from", Self::source)?;
        let shared_size = self.size();
        let mut inserts = Vec::new();
        while (from.is_some() || inserts.is_empty()) && self.eat("insert") {
            if !inserts.is_empty() {
                self.repeat(shared_size)?;
            }
            let mut insert = self.insert(from.clone())?;
            insert.query.with = with.clone();
            inserts.push(insert);
        }
        if inserts.is_empty() {
            return Ok(Statement::Query(Query { with, ..self.query_of(from)? }));
        }
        Ok(Statement::Insert(inserts))
    }

    fn insert(&mut self, from: Option<TableSource>) -> Result<Insert> {
        self.refuse(&["overwrite local directory"])?;
        let verb = self.eat_any(&["overwrite directory", "overwrite table", "into table", "into"]);
        let verb = verb.ok_or_else(|| self.expected("INTO, or OVERWRITE TABLE"))?;
        let overwrite = verb.starts_with("overwrite");
        let target = if verb == "overwrite directory" {
            Target::Directory(self.string()?, self.file_format()?.unwrap_or_else(TableFormat::text))
        } else {
            let name = self.table_name()?;
            let partition = self.partition()?;
            let if_absent = overwrite && self.eat("if not exists");
            let columns = if self.sees("( select") { Vec::new() } else { self.optional_names()? };
            if overwrite && !columns.is_empty() {
                return Err(self.not_in_hive(
                    "list of columns in INSERT OVERWRITE",
                    "select a value or NULL for every column, in the table's order",
                ));
            }
            Target::Table { name, partition, columns, if_absent }
        };
        Ok(Insert { target, overwrite, query: self.query_of(from)? })
    }

    /// Empty unless `PARTITION` comes next.
    fn partition(&mut self) -> Result<PartitionSpec> {
        let column = |p: &mut Self| Ok((p.name()?, p.after("=", Self::partition_value)?));
        Ok(self.after("partition", |parser| parser.bracketed_list(column))?.unwrap_or_default())
    }

    fn partition_value(&mut self) -> Result<String> {
        if let Some(truth) = self.eat_any(&["true", "false"]) {
            return Ok(truth.into());
        }
        if self.sees("-") {
            return Err(self.not_in_hive("sign in a partition's value", "put the value in quotes"));
        }
        if let SqlToken::Number(number) = self.peek(0).clone() {
            self.position += 1;
            return Ok(number);
        }
        self.eat("date");
        self.string()
    }

    fn drop(&mut self) -> Result<Statement> {
        let kind = self.eat_any(&["table", "view", "database", "schema"]);
        let kind = kind.ok_or_else(|| self.expected("TABLE, VIEW or DATABASE"))?;
        let if_present = self.eat("if exists");
        if matches!(kind, "table" | "view") {
            let name = self.table_name()?;
            let purge = kind == "table" && self.eat("purge");
            let is_view = kind == "view";
            return Ok(Statement::Drop(DropTable { name, is_view, if_present, purge }));
        }
        let name = self.name()?;
        let cascade = self.eat_any(&["cascade", "restrict"]) == Some("cascade");
        Ok(Statement::DropDatabase { name, if_present, cascade })
    }

    fn alteration(&mut self) -> Result<Alteration> {
        let partition = self.partition()?;
        if self.eat("set location") {
            return Ok(Alteration::SetLocation(partition, self.string()?));
        }
        if self.eat("update statistics set") {
            self.properties()?;
            return Ok(Alteration::UpdateStatistics);
        }
        if !partition.is_empty() && self.eat("add columns") {
            let columns = self.bracketed_list(Self::column)?;
            return Ok(Alteration::AddColumnsToPartition(partition, columns));
        }
        let verbs =
            ["rename to", "add columns", "set owner user", "set tblproperties", "add", "drop"];
        match self.eat_any(&verbs).filter(|_| partition.is_empty()) {
            Some("rename to") => self.table_name().map(Alteration::Rename),
            Some("add columns") => {
                let columns = self.bracketed_list(Self::column)?;
                let cascade = self.eat_any(&["cascade", "restrict"]) == Some("cascade");
                Ok(Alteration::AddColumns { columns, cascade })
            }
            Some("set owner user") => self.name_as_written().map(Alteration::SetOwner),
            Some("set tblproperties") => self.properties().map(Alteration::SetProperties),
            Some("add") => {
                let if_absent = self.eat("if not exists");
                let mut partitions = Vec::new();
                self.refuse(&["constraint"])?;
                while self.sees("partition") {
                    let spec = self.partition()?;
                    let location = self.after("location", Self::string)?;
                    partitions.push(NewPartition { spec, location });
                }
                if partitions.is_empty() {
                    return Err(self.expected("PARTITION or COLUMNS"));
                }
                Ok(Alteration::AddPartitions { if_absent, partitions })
            }
            Some(_) => {
                self.eat("if exists");
                let conditions = self.list(Self::partition_condition)?;
                Ok(Alteration::DropPartitions { conditions, purge: self.eat("purge") })
            }
            None => Err(unsupported("this kind of ALTER TABLE")),
        }
    }

    fn partition_condition(&mut self) -> Result<PartitionCondition> {
        self.expect("partition")?;
        self.bracketed_list(|parser| {
            let column = parser.name()?;
            let found = PARTITION_COMPARISONS.iter().find(|(mark, _)| parser.eat(mark));
            let &(_, comparison) = found.ok_or_else(|| parser.expected("`=`"))?;
            Ok(PartitionTest { column, comparison, value: parser.partition_value()? })
        })
    }

    fn show(&mut self) -> Result<Show> {
        let subjects = [
            "databases",
            "schemas",
            "tables",
            "views",
            "partitions",
            "columns from",
            "columns in",
            "tblproperties",
            "create table",
            "functions",
        ];
        Ok(match self.eat_any(&subjects) {
            Some("databases" | "schemas") => {
                Show::Databases { pattern: self.after("like", Self::string)? }
            }
            Some(subject @ ("tables" | "views")) => {
                let database = self.eat_any(&["in", "from"]).map(|_| self.name()).transpose()?;
                Show::Tables { database, pattern: self.pattern()?, only_views: subject == "views" }
            }
            Some("partitions") => Show::Partitions(self.table_name()?, self.partition()?),
            Some("tblproperties") => Show::Properties(self.table_name()?),
            Some("create table") => Show::CreateTable(self.table_name()?),
            Some("functions") => Show::Functions,
            Some(_) => Show::Columns(self.table_name()?),
            None => return Err(unsupported("this kind of SHOW")),
        })
    }

    fn pattern(&mut self) -> Result<Option<String>> {
        (self.eat("like") || *self.peek(0) != SqlToken::End).then(|| self.string()).transpose()
    }
}
