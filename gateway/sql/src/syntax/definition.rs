//! The grammar of `CREATE`, and the file formats that it can name.

use howdah_common::{Error, Result};

use super::{
    ast::{CreateTable, CreateView, Properties, Statement},
    parser::Parser,
};
use crate::{
    catalog::Column,
    error::unsupported,
    storage::{Delimiters, FileFormat, Quoting},
};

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

    pub fn column(&mut self) -> Result<Column> {
        self.refuse(&["primary key", "foreign key", "constraint", "unique ("])?;
        let name = self.name()?;
        let ty = self.data_type()?;
        if name.contains(['.', ':']) {
            return Err(self.not_in_hive("`.` or `:` in a column's name", "write `_` in its place"));
        }
        self.refuse(&["not null", "default", "primary key", "unique", "check"])?;
        Ok(Column { name, ty, comment: self.after("comment", Self::string)? })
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
    pub fn file_format(&mut self) -> Result<Option<FileFormat>> {
        let rows = self.after("row format", Self::row_format)?;
        let Some(stored) = self.after("stored as", Self::stored_as)? else { return Ok(rows) };
        Ok(Some(match (stored, rows) {
            (FileFormat::Delimited(_), Some(FileFormat::Parquet | FileFormat::Orc)) => {
                return Err(Error::invalid("this SerDe does not read text files"));
            }
            (FileFormat::Delimited(_), Some(rows)) => rows,
            (stored, _) => stored,
        }))
    }

    fn stored_as(&mut self) -> Result<FileFormat> {
        let mut name = self.any_word()?;
        if name == "inputformat" {
            name = class_name(&self.string()?);
            self.expect("outputformat")?;
            self.string()?;
        }
        match name.as_str() {
            "textfile" | "textinputformat" => Ok(FileFormat::text()),
            "parquet" | "parquetfile" | "mapredparquetinputformat" => Ok(FileFormat::Parquet),
            "orc" | "orcfile" | "orcinputformat" => Ok(FileFormat::Orc),
            "jsonfile" => Ok(FileFormat::Jsonl),
            _ => Err(unsupported(format!("tables stored as {}", name.to_uppercase()))),
        }
    }

    fn row_format(&mut self) -> Result<FileFormat> {
        if self.eat("delimited") {
            let mut properties = Properties::new();
            if self.sees("escaped by") {
                return Err(self.expected("FIELDS TERMINATED BY before ESCAPED BY"));
            }
            for (clause, key) in DELIMITED_CLAUSES {
                properties.extend(self.after(clause, Self::string)?.map(|v| (key.to_string(), v)));
            }
            return delimited(&properties);
        }
        self.expect("serde")?;
        let class = self.string()?;
        let properties = self.after("with serdeproperties", Self::properties)?.unwrap_or_default();
        let only_default = |format: FileFormat| {
            let unknown = properties.keys().find(|key| *key != "serialization.format");
            unknown.map_or(Ok(format), |key| Err(unknown_property(key)))
        };
        match class_name(&class).as_str() {
            "lazysimpleserde" => delimited(&properties),
            "opencsvserde" => quoted(&properties),
            "jsonserde" if class.starts_with("org.apache.") => only_default(FileFormat::Jsonl),
            "parquethiveserde" => only_default(FileFormat::Parquet),
            "orcserde" => only_default(FileFormat::Orc),
            _ => Err(unsupported(format!("the SerDe {class}"))),
        }
    }
}

fn class_name(class: &str) -> String {
    class.rsplit('.').next().unwrap_or(class).to_lowercase()
}

fn unknown_property(key: &str) -> Error {
    unsupported(format!("the SerDe property `{key}`"))
}

fn delimited(properties: &Properties) -> Result<FileFormat> {
    let mut delimiters = Delimiters::default();
    for (key, value) in properties {
        // Hive reads a number as a byte's code, and otherwise takes only the first character.
        let byte = || {
            let byte = value.parse().ok().or(value.bytes().next()).filter(u8::is_ascii);
            byte.ok_or_else(|| unsupported(format!("the delimiter `{value}`, which is not ASCII")))
        };
        match key.as_str() {
            "serialization.format" if properties.contains_key("field.delim") => {}
            "field.delim" | "serialization.format" => delimiters.separators[0] = byte()?,
            "collection.delim" | "colelction.delim" => delimiters.separators[1] = byte()?,
            "mapkey.delim" => delimiters.separators[2] = byte()?,
            "escape.delim" => delimiters.escape = Some(byte()?),
            "serialization.null.format" => delimiters.null = value.clone(),
            "line.delim" if byte()? == b'\n' => {}
            "line.delim" => return Err(Error::invalid("lines can only be terminated by '\\n'")),
            _ => return Err(unknown_property(key)),
        }
    }
    Ok(FileFormat::Delimited(delimiters))
}

fn quoted(properties: &Properties) -> Result<FileFormat> {
    let mut quoting = Quoting { separator: ',', quote: '"', escape: '"' };
    for (key, value) in properties {
        let slot = match key.as_str() {
            "separatorChar" => &mut quoting.separator,
            "quoteChar" => &mut quoting.quote,
            "escapeChar" => &mut quoting.escape,
            "serialization.format" => continue,
            _ => return Err(unknown_property(key)),
        };
        *slot = value.chars().next().ok_or_else(|| Error::invalid(format!("`{key}` is empty")))?;
    }
    Ok(FileFormat::Quoted(quoting))
}
