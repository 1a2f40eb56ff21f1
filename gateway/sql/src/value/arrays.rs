//! The passage between Arrow arrays and single values.

use std::sync::Arc;

use arrow::{
    array::{
        Array, ArrayRef, AsArray, BinaryArray, BinaryBuilder, BooleanArray, BooleanBuilder,
        Decimal128Builder, Float64Builder, Int64Builder, ListArray, MapArray, NullArray,
        NullBufferBuilder, StringViewArray, StringViewBuilder, StructArray,
    },
    buffer::{NullBuffer, OffsetBuffer},
    compute::{self, CastOptions},
    datatypes::{
        DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type,
        Int32Type, Int64Type, TimestampMicrosecondType,
    },
};
use howdah_common::{Error, Result};

use super::{cast::cast, datum::Value};
use crate::types::Type;

/// Reads the values of an array that has one of the engine's own types.
pub struct ColumnValues<'a> {
    nulls: Option<&'a NullBuffer>,
    data: TypedValues<'a>,
}

enum TypedValues<'a> {
    Void,
    Boolean(&'a BooleanArray),
    TinyInt(&'a [i8]),
    SmallInt(&'a [i16]),
    Int(&'a [i32]),
    BigInt(&'a [i64]),
    Float(&'a [f32]),
    Double(&'a [f64]),
    Decimal(&'a [i128], u8),
    Text(&'a StringViewArray),
    Binary(&'a BinaryArray),
    Date(&'a [i32]),
    Timestamp(&'a [i64]),
    Array(&'a [i32], Box<ColumnValues<'a>>),
    Map(&'a [i32], Box<[ColumnValues<'a>; 2]>),
    Struct(Vec<(&'a str, ColumnValues<'a>)>),
}

impl<'a> ColumnValues<'a> {
    pub fn new(array: &'a ArrayRef) -> Result<Self> {
        let data = match array.data_type() {
            DataType::Null => TypedValues::Void,
            DataType::Boolean => TypedValues::Boolean(array.as_boolean()),
            DataType::Int8 => TypedValues::TinyInt(array.as_primitive::<Int8Type>().values()),
            DataType::Int16 => TypedValues::SmallInt(array.as_primitive::<Int16Type>().values()),
            DataType::Int32 => TypedValues::Int(array.as_primitive::<Int32Type>().values()),
            DataType::Int64 => TypedValues::BigInt(array.as_primitive::<Int64Type>().values()),
            DataType::Float32 => TypedValues::Float(array.as_primitive::<Float32Type>().values()),
            DataType::Float64 => TypedValues::Double(array.as_primitive::<Float64Type>().values()),
            DataType::Decimal128(_, scale) => {
                TypedValues::Decimal(array.as_primitive::<Decimal128Type>().values(), *scale as u8)
            }
            DataType::Utf8View => TypedValues::Text(array.as_string_view()),
            DataType::Binary => TypedValues::Binary(array.as_binary()),
            DataType::Date32 => TypedValues::Date(array.as_primitive::<Date32Type>().values()),
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                TypedValues::Array(list.value_offsets(), Box::new(Self::new(list.values())?))
            }
            DataType::Map(..) => {
                let map = array.as_map();
                TypedValues::Map(
                    map.value_offsets(),
                    Box::new([Self::new(map.keys())?, Self::new(map.values())?]),
                )
            }
            DataType::Struct(fields) => {
                let fields = fields.iter().zip(array.as_struct().columns());
                TypedValues::Struct(
                    fields
                        .map(|(field, array)| Ok((field.name().as_str(), Self::new(array)?)))
                        .collect::<Result<_>>()?,
                )
            }
            other => match array.as_primitive_opt::<TimestampMicrosecondType>() {
                Some(timestamps) => TypedValues::Timestamp(timestamps.values()),
                None => {
                    return Err(Error::internal(format!(
                        "the engine has no values of type {other}"
                    )));
                }
            },
        };
        Ok(Self { nulls: array.nulls(), data })
    }

    pub fn all(arrays: &'a [ArrayRef]) -> Result<Vec<Self>> {
        arrays.iter().map(Self::new).collect()
    }

    pub fn get(&self, row: usize) -> Value<'a> {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return Value::Null;
        }
        let span = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
        match &self.data {
            TypedValues::Void => Value::Null,
            TypedValues::Boolean(values) => Value::Boolean(values.value(row)),
            TypedValues::TinyInt(values) => Value::Int(values[row].into()),
            TypedValues::SmallInt(values) => Value::Int(values[row].into()),
            TypedValues::Int(values) => Value::Int(values[row].into()),
            TypedValues::BigInt(values) => Value::Int(values[row]),
            TypedValues::Float(values) => Value::Float(values[row]),
            TypedValues::Double(values) => Value::Double(values[row]),
            TypedValues::Decimal(values, scale) => Value::Decimal(values[row], *scale),
            TypedValues::Text(values) => Value::Text(values.value(row).into()),
            TypedValues::Binary(values) => Value::Binary(values.value(row).into()),
            TypedValues::Date(values) => Value::Date(values[row]),
            TypedValues::Timestamp(values) => Value::Timestamp(values[row]),
            TypedValues::Array(offsets, items) => span(offsets).map(|at| items.get(at)).collect(),
            TypedValues::Map(offsets, pair) => {
                Value::Map(span(offsets).map(|at| (pair[0].get(at), pair[1].get(at))).collect())
            }
            TypedValues::Struct(fields) => {
                Value::Struct(fields.iter().map(|(name, cells)| (*name, cells.get(row))).collect())
            }
        }
    }
}

/// Makes an array from values of its type. A value of another type is pushed as NULL.
pub enum Builder {
    Void(usize),
    Boolean(BooleanBuilder),
    /// Integers, dates and timestamps, narrowed at the end.
    Whole(Int64Builder),
    Fractional(Float64Builder),
    Decimal(Decimal128Builder),
    Text(StringViewBuilder),
    Binary(BinaryBuilder),
    Nested {
        lengths: Vec<usize>,
        valid: NullBufferBuilder,
        children: Vec<Builder>,
    },
}

impl Builder {
    pub fn new(ty: &Type, rows: usize) -> Self {
        let nested = |children| Self::Nested {
            lengths: Vec::new(),
            valid: NullBufferBuilder::new(rows),
            children,
        };
        match ty {
            Type::Void => Self::Void(0),
            Type::Boolean => Self::Boolean(BooleanBuilder::with_capacity(rows)),
            Type::Float | Type::Double => Self::Fractional(Float64Builder::with_capacity(rows)),
            Type::Decimal(..) => {
                Self::Decimal(Decimal128Builder::with_capacity(rows).with_data_type(ty.arrow()))
            }
            Type::String | Type::Varchar(_) => Self::Text(StringViewBuilder::with_capacity(rows)),
            Type::Binary => Self::Binary(BinaryBuilder::new()),
            Type::Array(item) => nested(vec![Self::new(item, rows)]),
            Type::Map(key, value) => nested(vec![Self::new(key, rows), Self::new(value, rows)]),
            Type::Struct(fields) => {
                nested(fields.iter().map(|(_, ty)| Self::new(ty, rows)).collect())
            }
            _ => Self::Whole(Int64Builder::with_capacity(rows)),
        }
    }

    pub fn push(&mut self, value: &Value) {
        match (self, value) {
            (Self::Void(rows), _) => *rows += 1,
            (Self::Boolean(builder), Value::Boolean(value)) => builder.append_value(*value),
            (Self::Boolean(builder), _) => builder.append_null(),
            (Self::Whole(builder), Value::Int(value) | Value::Timestamp(value)) => {
                builder.append_value(*value)
            }
            (Self::Whole(builder), Value::Date(days)) => builder.append_value((*days).into()),
            (Self::Whole(builder), _) => builder.append_null(),
            (Self::Fractional(builder), Value::Double(value)) => builder.append_value(*value),
            (Self::Fractional(builder), Value::Float(value)) => {
                builder.append_value((*value).into())
            }
            (Self::Fractional(builder), _) => builder.append_null(),
            (Self::Decimal(builder), Value::Decimal(digits, _)) => builder.append_value(*digits),
            (Self::Decimal(builder), _) => builder.append_null(),
            (Self::Text(builder), Value::Text(text)) => builder.append_value(text),
            (Self::Text(builder), _) => builder.append_null(),
            (Self::Binary(builder), Value::Binary(bytes)) => builder.append_value(bytes),
            (Self::Binary(builder), _) => builder.append_null(),
            (Self::Nested { lengths, valid, children }, value) => {
                valid.append(matches!(value, Value::Array(_) | Value::Map(_) | Value::Struct(_)));
                lengths.push(push_children(children, value));
            }
        }
    }

    pub fn finish(self, ty: &Type) -> Result<ArrayRef> {
        Ok(match self {
            Self::Void(rows) => Arc::new(NullArray::new(rows)),
            Self::Boolean(mut builder) => Arc::new(builder.finish()),
            Self::Whole(mut builder) => {
                let wide = builder.finish();
                match ty {
                    Type::TinyInt => Arc::new(wide.unary::<_, Int8Type>(|value| value as i8)),
                    Type::SmallInt => Arc::new(wide.unary::<_, Int16Type>(|value| value as i16)),
                    Type::Int => Arc::new(wide.unary::<_, Int32Type>(|value| value as i32)),
                    Type::Date => Arc::new(wide.unary::<_, Date32Type>(|value| value as i32)),
                    Type::Timestamp => {
                        Arc::new(wide.reinterpret_cast::<TimestampMicrosecondType>())
                    }
                    _ => Arc::new(wide),
                }
            }
            Self::Fractional(mut builder) if *ty == Type::Float => {
                Arc::new(builder.finish().unary::<_, Float32Type>(|value| value as f32))
            }
            Self::Fractional(mut builder) => Arc::new(builder.finish()),
            Self::Decimal(mut builder) => Arc::new(builder.finish()),
            Self::Text(mut builder) => Arc::new(builder.finish()),
            Self::Binary(mut builder) => Arc::new(builder.finish()),
            Self::Nested { lengths, mut valid, children } => {
                finish_nested(ty, &lengths, valid.finish(), children)?
            }
        })
    }
}

/// Returns how many values each child was given.
fn push_children(children: &mut [Builder], value: &Value) -> usize {
    match value {
        Value::Array(items) => {
            items.iter().for_each(|item| children[0].push(item));
            items.len()
        }
        Value::Map(entries) => {
            let keyed = entries.iter().filter(|(key, _)| !key.is_null());
            for (key, value) in keyed.clone() {
                children[0].push(key);
                children[1].push(value);
            }
            keyed.count()
        }
        Value::Struct(fields) => {
            children.iter_mut().zip(fields).for_each(|(child, (_, value))| child.push(value));
            1
        }
        _ => 0,
    }
}

fn finish_nested(
    ty: &Type,
    lengths: &[usize],
    nulls: Option<NullBuffer>,
    children: Vec<Builder>,
) -> Result<ArrayRef> {
    let child_types = match ty {
        Type::Array(item) => vec![&**item],
        Type::Map(key, value) => vec![&**key, &**value],
        Type::Struct(fields) => fields.iter().map(|(_, ty)| ty).collect(),
        _ => Vec::new(),
    };
    let finished = children.into_iter().zip(child_types).map(|(child, ty)| child.finish(ty));
    let mut children = finished.collect::<Result<Vec<_>>>()?;
    let offsets = OffsetBuffer::<i32>::from_lengths(lengths.iter().copied());
    let array = match ty.arrow() {
        DataType::List(item) => ListArray::try_new(item, offsets, children.remove(0), nulls)
            .map(|list| Arc::new(list) as _),
        DataType::Map(entries, sorted) => {
            let DataType::Struct(pair) = entries.data_type().clone() else {
                return Err(Error::internal("a map's entries are not pairs"));
            };
            StructArray::try_new(pair, children, None)
                .and_then(|pairs| MapArray::try_new(entries, offsets, pairs, nulls, sorted))
                .map(|map| Arc::new(map) as _)
        }
        DataType::Struct(fields) => {
            // A NULL struct gave its children nothing, yet each needs a slot for it.
            let slots =
                offsets.iter().zip(lengths).map(|(at, length)| (*length == 1).then_some(*at));
            let slots = arrow::array::Int32Array::from_iter(slots);
            compute::take_arrays(&children, &slots, None)
                .and_then(|children| {
                    StructArray::try_new_with_length(fields, children, nulls, lengths.len())
                })
                .map(|record| Arc::new(record) as _)
        }
        other => return Err(Error::internal(format!("{other} is not nested"))),
    };
    array.map_err(Error::internal)
}

/// Any array as the engine holds the type `to`, by Hive's casts where the types differ.
pub fn conform(array: &ArrayRef, to: &Type) -> Result<ArrayRef> {
    let own_type = Type::of(array.data_type())?;
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    let array =
        compute::cast_with_options(array, &own_type.arrow(), &strictly).map_err(Error::internal)?;
    if own_type == *to {
        return Ok(array);
    }
    let cells = ColumnValues::new(&array)?;
    let mut builder = Builder::new(to, array.len());
    for row in 0..array.len() {
        builder.push(&cast(cells.get(row), to)?);
    }
    builder.finish(to)
}
