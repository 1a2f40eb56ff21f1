//! The grammar of `CREATE`, and the file formats that it can name.

use howdah_common::{Error, Result};

use super::{
    ast::{CreateTable, CreateView, Properties, Statement},
    parser::Parser,
};
use crate::{catalog::TableColumn, formats::text::Delimiters, storage::TableFormat};

/// Each clause of `ROW FORMAT DELIMITED`, and the SerDe's property that it stands for.
const DELIMITED_CLAUSES: &[(&str, &str)] = &[
    ("fields terminated by", "field.delim"),
    ("escaped by", "escape.delim"),
    ("collection items terminated by", "collection.delim"),
    ("map keys terminated by", "mapkey.delim"),
    ("lines terminated by", "line.delim"),
    ("null defined as", "serialization.null.format"),
];

impl Parser<'_> {
    pub fn create(&mut self) -> Result<Statement> {
        if self.eat_any(&["database", "schema"]).is_some() {
            let if_absent = self.eat("if not exists");
            let name = self.name()?;
            self.after("comment", Self::string)?;
            let location = self.after("location", Self::string)?;
            self.after("with dbproperties", Self::properties)?;
            return Ok(Statement::CreateDatabase { name, if_absent, location });
        }
        match self.eat_any(&["view", "or replace view"]) {
            Some(verb) => self.create_view(verb != "view").map(Statement::CreateView),
            None => Ok(Statement::CreateTable(self.create_table()?.into())),
        }
    }

    fn create_view(&mut self, replace: bool) -> Result<CreateView> {
        let if_absent = self.eat("if not exists");
        let name = self.table_name()?;
        if replace && if_absent {
            return Err(self.not_in_hive("OR REPLACE with IF NOT EXISTS", "leave one of them out"));
        }
        let column = |parser: &mut Self| {
            let name = parser.name()?;
            parser.after("comment", Self::string).map(|_| name)
        };
        let columns = if self.sees("(") { self.bracketed_list(column)? } else { Vec::new() };
        self.after("comment", Self::string)?;
        self.after("tblproperties", Self::properties)?;
        self.expect("as")?;
        let text = self.rest().into();
        self.query().map(|_| CreateView { name, replace, if_absent, columns, text })
    }

    fn create_table(&mut self) -> Result<CreateTable> {
        let temporary = self.eat("temporary");
        let external = self.eat("external");
        self.expect("table")?;
        let if_absent = self.eat("if not exists");
        let name = self.table_name()?;
        let like = self.after("like", Self::table_name)?;
        let has_columns = like.is_none() && self.sees("(");
        let columns = if has_columns { self.bracketed_list(Self::column)? } else { Vec::new() };
        let comment = self.after("comment", Self::string)?;
        let partition_columns = self.after("partitioned by", |p| p.bracketed_list(Self::column))?;
        self.refuse(&["clustered by", "skewed by", "stored by"])?;
        let format = self.file_format()?;
        let location = self.after("location", Self::string)?;
        let mut properties = self.after("tblproperties", Self::properties)?.unwrap_or_default();
        properties.extend(comment.map(|comment| ("comment".into(), comment)));
        let query = self.after("as", Self::query)?;
        if [has_columns, like.is_some(), query.is_some()].iter().filter(|given| **given).count()
            != 1
        {
            return Err(Error::invalid("a table takes one of: a list of columns, LIKE, AS SELECT"));
        }
        Ok(CreateTable {
            name,
            temporary,
            external,
            if_absent,
            columns,
            partition_columns: partition_columns.unwrap_or_default(),
            format,
            location,
            properties,
            like,
            query,
        })
    }

    pub fn column(&mut self) -> Result<TableColumn> {
        self.refuse(&["primary key", "foreign key", "constraint", "unique ("])?;
        let name = self.name()?;
        let ty = self.data_type()?;
        if name.contains(['.', ':']) {
            return Err(self.not_in_hive("`.` or `:` in a column's name", "write `_` in its place"));
        }
        self.refuse(&["not null", "default", "primary key", "unique", "check"])?;
        Ok(TableColumn { name, ty, comment: self.after("comment", Self::string)? })
    }

    pub fn properties(&mut self) -> Result<Properties> {
        let pairs = self.bracketed_list(|parser| {
            let key = parser.string()?;
            parser.expect("=")?;
            Ok((key, parser.string()?))
        });
        pairs.map(Properties::from_iter)
    }

    /// `ROW FORMAT` and `STORED AS`, if either is there.
    pub fn file_format(&mut self) -> Result<Option<TableFormat>> {
        let rows = self.after("row format", Self::row_format)?;
        let Some(stored) = self.after("stored as", Self::stored_as)? else { return Ok(rows) };
        stored.with_row_format(rows).map(Some)
    }

    fn stored_as(&mut self) -> Result<TableFormat> {
        let mut name = self.any_word()?;
        if name == "inputformat" {
            name = self.string()?;
            self.expect("outputformat")?;
            self.string()?;
        }
        TableFormat::stored_as(&name)
    }

    fn row_format(&mut self) -> Result<TableFormat> {
        if self.eat("delimited") {
            let mut properties = Properties::new();
            if self.sees("escaped by") {
                return Err(self.expected("FIELDS TERMINATED BY before ESCAPED BY"));
            }
            for (clause, key) in DELIMITED_CLAUSES {
                properties.extend(self.after(clause, Self::string)?.map(|v| (key.to_string(), v)));
            }
            return Delimiters::from_properties(&properties).map(TableFormat::delimited);
        }
        self.expect("serde")?;
        let class = self.string()?;
        let properties = self.after("with serdeproperties", Self::properties)?.unwrap_or_default();
        TableFormat::with_serde(&class, &properties)
    }
}
