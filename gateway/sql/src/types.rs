//! Hive's types, and the one Arrow type that holds each.

use std::{fmt, sync::Arc};

use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef, TimeUnit};
use howdah_common::{Column, ColumnType, Error, Result, type_parser::ParsedType};
use howdah_hiveql::quote_name;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    /// The type of a bare `NULL`.
    Void,
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal(u8, u8),
    String,
    /// Only ever declared: values are cut to the length, and are strings from then on.
    Varchar(usize),
    Binary,
    Date,
    Timestamp,
    Array(Box<Type>),
    Map(Box<Type>, Box<Type>),
    Struct(ColumnList),
}

pub type ColumnList = Vec<(String, Type)>;

impl Type {
    pub fn array(item: Self) -> Self {
        Self::Array(Box::new(item))
    }

    pub fn map(key: Self, value: Self) -> Self {
        Self::Map(Box::new(key), Box::new(value))
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::TinyInt | Self::SmallInt | Self::Int | Self::BigInt)
    }

    pub fn is_numeric(&self) -> bool {
        self.is_integer() || matches!(self, Self::Float | Self::Double | Self::Decimal(..))
    }

    /// The precision and scale of the decimal that holds every value of an exact type.
    pub fn as_decimal(&self) -> Option<(u8, u8)> {
        match self {
            Self::TinyInt => Some((3, 0)),
            Self::SmallInt => Some((5, 0)),
            Self::Int => Some((10, 0)),
            Self::BigInt => Some((19, 0)),
            Self::Decimal(precision, scale) => Some((*precision, *scale)),
            _ => None,
        }
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(..) | Self::Struct(_))
    }

    /// Applies `change` to every type within that is not nested.
    pub fn map_leaves(&self, change: fn(&Self) -> Self) -> Self {
        match self {
            Self::Array(item) => Self::array(item.map_leaves(change)),
            Self::Map(key, value) => Self::map(key.map_leaves(change), value.map_leaves(change)),
            Self::Struct(fields) => Self::Struct(
                fields.iter().map(|(name, ty)| (name.clone(), ty.map_leaves(change))).collect(),
            ),
            leaf => change(leaf),
        }
    }

    /// The type that values declared as this one have in expressions.
    pub fn plain(&self) -> Self {
        self.map_leaves(
            |leaf| if matches!(leaf, Self::Varchar(_)) { Self::String } else { leaf.clone() },
        )
    }

    /// Tables and results spell their structs' fields in any case, and queries in lower case.
    pub fn in_lower_case(&self) -> Self {
        match self {
            Self::Array(item) => Self::array(item.in_lower_case()),
            Self::Map(key, value) => Self::map(key.in_lower_case(), value.in_lower_case()),
            Self::Struct(fields) => Self::Struct(
                fields.iter().map(|(name, ty)| (name.to_lowercase(), ty.in_lower_case())).collect(),
            ),
            leaf => leaf.clone(),
        }
    }

    /// As a statement spells it: a field's name may be a reserved word.
    pub fn quoted(&self) -> String {
        match self {
            Self::Array(item) => format!("array<{}>", item.quoted()),
            Self::Map(key, value) => format!("map<{key},{}>", value.quoted()),
            Self::Struct(fields) => {
                let field =
                    |(name, ty): &(String, Self)| format!("{}:{}", quote_name(name), ty.quoted());
                format!("struct<{}>", fields.iter().map(field).collect::<Vec<_>>().join(","))
            }
            leaf => leaf.to_string(),
        }
    }

    /// Files have no type for a bare `NULL`.
    pub fn storable(&self) -> Self {
        self.map_leaves(|leaf| if *leaf == Self::Void { Self::String } else { leaf.clone() })
    }

    /// How the engine holds values.
    pub fn arrow(&self) -> DataType {
        self.arrow_with(&DataType::Utf8View)
    }

    /// How readers outside the engine get values.
    pub fn public_arrow(&self) -> DataType {
        self.storable().arrow_with(&DataType::Utf8)
    }

    fn arrow_with(&self, string: &DataType) -> DataType {
        let field = |name: &str, ty: &Self| Field::new(name, ty.arrow_with(string), true);
        match self {
            Self::Void => DataType::Null,
            Self::Boolean => DataType::Boolean,
            Self::TinyInt => DataType::Int8,
            Self::SmallInt => DataType::Int16,
            Self::Int => DataType::Int32,
            Self::BigInt => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal(precision, scale) => DataType::Decimal128(*precision, *scale as i8),
            Self::String | Self::Varchar(_) => string.clone(),
            Self::Binary => DataType::Binary,
            Self::Date => DataType::Date32,
            // Nanoseconds would not reach 9999-12-31, which warehouses use for "never".
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::Array(item) => DataType::List(Arc::new(field("item", item))),
            Self::Map(key, value) => {
                let pair = vec![field("key", key).with_nullable(false), field("value", value)];
                DataType::Map(Arc::new(Field::new_struct("entries", pair, false)), false)
            }
            Self::Struct(fields) => {
                DataType::Struct(fields.iter().map(|(name, ty)| field(name, ty)).collect())
            }
        }
    }

    /// The type that holds every value of `data_type`.
    pub fn of(data_type: &DataType) -> Result<Self> {
        use DataType as D;
        Ok(match data_type {
            D::Null => Self::Void,
            D::Boolean => Self::Boolean,
            D::Int8 => Self::TinyInt,
            D::Int16 | D::UInt8 => Self::SmallInt,
            D::Int32 | D::UInt16 => Self::Int,
            D::Int64 | D::UInt32 => Self::BigInt,
            D::UInt64 => Self::Decimal(20, 0),
            D::Float16 | D::Float32 => Self::Float,
            D::Float64 => Self::Double,
            D::Decimal32(p, s @ 0..) | D::Decimal64(p, s @ 0..) | D::Decimal128(p, s @ 0..) => {
                Self::Decimal(*p, *s as u8)
            }
            D::Utf8 | D::LargeUtf8 | D::Utf8View | D::Time32(_) | D::Time64(_) => Self::String,
            D::Binary | D::LargeBinary | D::BinaryView | D::FixedSizeBinary(_) => Self::Binary,
            D::Date32 | D::Date64 => Self::Date,
            D::Timestamp(..) => Self::Timestamp,
            D::Dictionary(_, value) => Self::of(value)?,
            D::List(item) | D::LargeList(item) | D::FixedSizeList(item, _) => {
                Self::array(Self::of(item.data_type())?)
            }
            D::Struct(fields) => {
                let field =
                    |field: &Arc<Field>| Ok((field.name().clone(), Self::of(field.data_type())?));
                Self::Struct(fields.iter().map(field).collect::<Result<_>>()?)
            }
            D::Map(entries, _) => match Self::of(entries.data_type())? {
                Self::Struct(pair) if pair.len() == 2 => {
                    Self::map(pair[0].1.clone(), pair[1].1.clone())
                }
                other => return Err(Error::internal(format!("a map holds {other}"))),
            },
            other => return Err(Error::unsupported(format!("Hive has no type for {other}"))),
        })
    }
}

pub fn columns_of(fields: &Fields) -> Result<ColumnList> {
    fields
        .iter()
        .map(|field| {
            Ok((field.name().to_lowercase(), Type::of(field.data_type())?.in_lower_case()))
        })
        .collect()
}

pub fn schema_of(columns: &[(String, Type)], arrow: fn(&Type) -> DataType) -> SchemaRef {
    Arc::new(Schema::new(
        columns.iter().map(|(name, ty)| Field::new(name, arrow(ty), true)).collect::<Fields>(),
    ))
}

pub fn from_declared(columns: &[Column]) -> ColumnList {
    columns
        .iter()
        .map(|column| (column.name.to_lowercase(), Type::from(&column.column_type)))
        .collect()
}

pub fn to_declared(columns: &[(String, Type)]) -> Vec<Column> {
    columns.iter().map(|(name, ty)| Column::new(name, ty.into())).collect()
}

impl From<&ColumnType> for Type {
    fn from(column_type: &ColumnType) -> Self {
        use ColumnType as C;
        match column_type {
            C::Boolean => Self::Boolean,
            C::TinyInt => Self::TinyInt,
            C::SmallInt => Self::SmallInt,
            C::Int => Self::Int,
            C::BigInt => Self::BigInt,
            C::Float => Self::Float,
            C::Double => Self::Double,
            C::Decimal { precision, scale } => Self::Decimal(*precision, *scale),
            C::String => Self::String,
            C::Binary => Self::Binary,
            C::Date => Self::Date,
            C::Timestamp => Self::Timestamp,
            C::Array(item) => Self::array((&**item).into()),
            C::Map(key, value) => Self::map((&**key).into(), (&**value).into()),
            C::Struct(fields) => Self::Struct(
                fields.iter().map(|it| (it.name.clone(), Self::from(&it.column_type))).collect(),
            ),
        }
    }
}

impl From<ParsedType> for Type {
    fn from(parsed: ParsedType) -> Self {
        match parsed {
            ParsedType::Simple(simple) => Self::from(&simple),
            ParsedType::Varchar(length) => Self::Varchar(length),
            ParsedType::Array(item) => Self::array((*item).into()),
            ParsedType::Map(key, value) => Self::map((*key).into(), (*value).into()),
            ParsedType::Struct(fields) => {
                Self::Struct(fields.into_iter().map(|(name, ty)| (name, ty.into())).collect())
            }
        }
    }
}

impl From<&Type> for ColumnType {
    fn from(ty: &Type) -> Self {
        match ty {
            Type::Boolean => Self::Boolean,
            Type::TinyInt => Self::TinyInt,
            Type::SmallInt => Self::SmallInt,
            Type::Int => Self::Int,
            Type::BigInt => Self::BigInt,
            Type::Float => Self::Float,
            Type::Double => Self::Double,
            Type::Decimal(precision, scale) => {
                Self::Decimal { precision: *precision, scale: *scale }
            }
            Type::Void | Type::String | Type::Varchar(_) => Self::String,
            Type::Binary => Self::Binary,
            Type::Date => Self::Date,
            Type::Timestamp => Self::Timestamp,
            Type::Array(item) => Self::Array(Box::new((&**item).into())),
            Type::Map(key, value) => {
                Self::Map(Box::new((&**key).into()), Box::new((&**value).into()))
            }
            Type::Struct(fields) => Self::Struct(to_declared(fields)),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decimal(precision, scale) => write!(f, "decimal({precision},{scale})"),
            Self::Varchar(length) => write!(f, "varchar({length})"),
            Self::Array(item) => write!(f, "array<{item}>"),
            Self::Map(key, value) => write!(f, "map<{key},{value}>"),
            Self::Struct(fields) => {
                let fields: Vec<_> =
                    fields.iter().map(|(name, ty)| format!("{name}:{ty}")).collect();
                write!(f, "struct<{}>", fields.join(","))
            }
            Self::Void => f.write_str("void"),
            simple => ColumnType::from(simple).fmt(f),
        }
    }
}
