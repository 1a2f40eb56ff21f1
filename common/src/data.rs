//! Table-shaped data in the store: where it is, how it is written, and its columns.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Error, Format, Result, StorePath};

/// A file, or a folder of files, that the gateway can read as rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Dataset {
    pub path: StorePath,
    pub format: Format,
    /// May be empty where the files name their own columns.
    #[serde(default)]
    pub columns: Vec<Column>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Column {
    pub name: String,
    #[serde(rename = "type")]
    #[schemars(with = "String")]
    pub column_type: ColumnType,
}

impl Column {
    pub fn new(name: impl Into<String>, column_type: ColumnType) -> Self {
        Self { name: name.into(), column_type }
    }
}

/// One of Hive's types. It parses from, and prints as, Hive's spelling.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum ColumnType {
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal { precision: u8, scale: u8 },
    String,
    Binary,
    Date,
    Timestamp,
    Array(Box<Self>),
    Map(Box<Self>, Box<Self>),
    Struct(Vec<Column>),
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Boolean => "boolean",
            Self::TinyInt => "tinyint",
            Self::SmallInt => "smallint",
            Self::Int => "int",
            Self::BigInt => "bigint",
            Self::Float => "float",
            Self::Double => "double",
            Self::String => "string",
            Self::Binary => "binary",
            Self::Date => "date",
            Self::Timestamp => "timestamp",
            Self::Decimal { precision, scale } => return write!(f, "decimal({precision},{scale})"),
            Self::Array(item) => return write!(f, "array<{item}>"),
            Self::Map(key, value) => return write!(f, "map<{key},{value}>"),
            Self::Struct(fields) => {
                let fields: Vec<_> = fields.iter().map(struct_field).collect();
                return write!(f, "struct<{}>", fields.join(","));
            }
        })
    }
}

fn struct_field(Column { name, column_type }: &Column) -> String {
    if !name.is_empty() && name.chars().all(is_word_char) {
        format!("{name}:{column_type}")
    } else {
        format!("`{}`:{column_type}", name.replace('`', "``"))
    }
}

fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

impl FromStr for ColumnType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parser = TypeParser(text);
        parser.column_type(0).filter(|_| parser.0.trim().is_empty()).ok_or_else(|| {
            Error::invalid(format!("`{text}` is not a column type")).hint(
                "use string, int, bigint, double, boolean, date, timestamp, decimal(12,2), \
                 array<…>, map<…,…> or struct<name:…>",
            )
        })
    }
}

impl TryFrom<String> for ColumnType {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<ColumnType> for String {
    fn from(column_type: ColumnType) -> Self {
        column_type.to_string()
    }
}

const MAX_NESTING: usize = 32;

/// Holds the text that is still to be read.
struct TypeParser<'a>(&'a str);

impl<'a> TypeParser<'a> {
    fn column_type(&mut self, depth: usize) -> Option<ColumnType> {
        use ColumnType as T;
        if depth > MAX_NESTING {
            return None;
        }
        Some(match self.word()?.to_ascii_lowercase().as_str() {
            "boolean" => T::Boolean,
            "tinyint" => T::TinyInt,
            "smallint" => T::SmallInt,
            "int" | "integer" => T::Int,
            "bigint" => T::BigInt,
            "float" => T::Float,
            "double" => T::Double,
            "string" => T::String,
            "binary" => T::Binary,
            "date" => T::Date,
            "timestamp" => T::Timestamp,
            "varchar" | "char" => {
                self.list('(', ')', Self::word)?;
                T::String
            }
            "decimal" | "numeric" => self.decimal()?,
            nested @ ("array" | "map") => {
                let mut inner = self.list('<', '>', |p| p.column_type(depth + 1).map(Box::new))?;
                match (nested, inner.len()) {
                    ("array", 1) => T::Array(inner.remove(0)),
                    ("map", 2) => T::Map(inner.remove(0), inner.remove(0)),
                    _ => return None,
                }
            }
            "struct" => T::Struct(self.list('<', '>', |p| {
                let name = p.field_name()?;
                p.eat(':')?;
                Some(Column::new(name, p.column_type(depth + 1)?))
            })?),
            _ => return None,
        })
    }

    fn decimal(&mut self) -> Option<ColumnType> {
        if !self.0.trim_start().starts_with('(') {
            return Some(ColumnType::Decimal { precision: 10, scale: 0 });
        }
        let (precision, scale) = match self.list('(', ')', |p| p.word()?.parse().ok())?[..] {
            [precision] => (precision, 0),
            [precision, scale] => (precision, scale),
            _ => return None,
        };
        ((1..=38).contains(&precision) && scale <= precision)
            .then_some(ColumnType::Decimal { precision, scale })
    }

    fn list<T>(
        &mut self,
        open: char,
        close: char,
        item: impl Fn(&mut Self) -> Option<T>,
    ) -> Option<Vec<T>> {
        self.eat(open)?;
        let mut items = vec![item(self)?];
        while self.eat(',').is_some() {
            items.push(item(self)?);
        }
        self.eat(close).map(|()| items)
    }

    fn field_name(&mut self) -> Option<String> {
        if self.eat('`').is_none() {
            return self.word().map(Into::into);
        }
        let mut name = String::new();
        loop {
            let (piece, rest) = self.0.split_once('`')?;
            name.push_str(piece);
            self.0 = rest;
            let Some(after_doubled) = rest.strip_prefix('`') else { return Some(name) };
            name.push('`');
            self.0 = after_doubled;
        }
    }

    fn word(&mut self) -> Option<&'a str> {
        let text = self.0.trim_start();
        let (word, rest) = text.split_at(text.find(|c| !is_word_char(c)).unwrap_or(text.len()));
        self.0 = rest;
        Some(word).filter(|word| !word.is_empty())
    }

    fn eat(&mut self, expected: char) -> Option<()> {
        self.0 = self.0.trim_start().strip_prefix(expected)?;
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn types_are_read_in_any_case_and_spacing() {
        let parsed: ColumnType = " MAP< VarChar(9) , Array<DECIMAL( 5 )> >".parse().unwrap();
        assert_eq!(parsed.to_string(), "map<string,array<decimal(5,0)>>");
        for bad in ["", "text", "decimal(3,4)", "array<int,int>", "int x", &"array<".repeat(9999)] {
            assert!(bad.parse::<ColumnType>().is_err(), "{bad}");
        }
    }

    fn any_type() -> impl Strategy<Value = ColumnType> {
        let decimal = (1..39u8).prop_map(|p| ColumnType::Decimal { precision: p, scale: p / 2 });
        prop_oneof![Just(ColumnType::Date), decimal].prop_recursive(4, 16, 3, |inner| {
            let field = ("[a`:,> é]{1,4}", inner.clone()).prop_map(|(n, t)| Column::new(n, t));
            prop_oneof![
                inner.prop_map(|item| ColumnType::Array(item.into())),
                prop::collection::vec(field, 1..3).prop_map(ColumnType::Struct),
            ]
        })
    }

    proptest! {
        #[test]
        fn a_printed_type_reads_back(column_type in any_type()) {
            prop_assert_eq!(column_type.to_string().parse::<ColumnType>().unwrap(), column_type);
        }
    }
}
