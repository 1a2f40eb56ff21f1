//! Thrift values as a tree. The client uses a few fields of a few calls, and picks them by number.

use std::collections::BTreeMap;

use thrift::{
    ProtocolErrorKind, new_protocol_error,
    protocol::{
        TFieldIdentifier, TInputProtocol, TListIdentifier, TMapIdentifier, TOutputProtocol, TType,
    },
};

/// HiveServer2's replies nest 10 deep.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bool(bool),
    I8(i8),
    I16(i16),
    I32(i32),
    I64(i64),
    Double(f64),
    Bytes(Vec<u8>),
    Struct(BTreeMap<i16, Value>),
    List(Vec<Value>),
    Map(Vec<(Value, Value)>),
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Bytes(text.into())
    }
}

impl Value {
    pub fn of(fields: impl IntoIterator<Item = (i16, Self)>) -> Self {
        Self::Struct(fields.into_iter().collect())
    }

    /// Follows field numbers down through structs.
    pub fn at(&self, path: &[i16]) -> Option<&Self> {
        path.iter().try_fold(self, |value, id| match value {
            Self::Struct(fields) => fields.get(id),
            _ => None,
        })
    }

    pub fn integer(&self) -> Option<i64> {
        match *self {
            Self::I8(number) => Some(number.into()),
            Self::I16(number) => Some(number.into()),
            Self::I32(number) => Some(number.into()),
            Self::I64(number) => Some(number),
            _ => None,
        }
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    pub fn integer_at(&self, path: &[i16]) -> Option<i64> {
        self.at(path)?.integer()
    }

    /// Empty if the field is absent.
    pub fn text_at(&self, path: &[i16]) -> String {
        String::from_utf8_lossy(self.at(path).and_then(Self::bytes).unwrap_or_default()).into()
    }

    /// Empty if the field is absent.
    pub fn list_at(&self, path: &[i16]) -> &[Self] {
        if let Some(Self::List(items)) = self.at(path) { items } else { &[] }
    }

    pub fn read(input: &mut dyn TInputProtocol) -> thrift::Result<Self> {
        Self::read_as(TType::Struct, input, 0)
    }

    fn read_as(kind: TType, input: &mut dyn TInputProtocol, depth: usize) -> thrift::Result<Self> {
        if depth > MAX_DEPTH {
            return Err(new_protocol_error(
                ProtocolErrorKind::DepthLimit,
                "values nest too deeply",
            ));
        }
        Ok(match kind {
            TType::Bool => Self::Bool(input.read_bool()?),
            TType::I08 => Self::I8(input.read_i8()?),
            TType::I16 => Self::I16(input.read_i16()?),
            TType::I32 => Self::I32(input.read_i32()?),
            TType::I64 => Self::I64(input.read_i64()?),
            TType::Double => Self::Double(input.read_double()?),
            TType::String => Self::Bytes(input.read_bytes()?),
            TType::Struct => {
                let mut fields = BTreeMap::new();
                loop {
                    let field = input.read_field_begin()?;
                    if field.field_type == TType::Stop {
                        break Self::Struct(fields);
                    }
                    let value = Self::read_as(field.field_type, input, depth + 1)?;
                    fields.insert(field.id.unwrap_or_default(), value);
                }
            }
            // The binary protocol writes the two alike.
            TType::List | TType::Set => {
                let list = input.read_list_begin()?;
                let items =
                    (0..list.size).map(|_| Self::read_as(list.element_type, input, depth + 1));
                Self::List(items.collect::<Result<_, _>>()?)
            }
            TType::Map => {
                let map = input.read_map_begin()?;
                let mut read =
                    |kind: Option<_>| Self::read_as(kind.unwrap_or(TType::Stop), input, depth + 1);
                let entries =
                    (0..map.size).map(|_| Ok((read(map.key_type)?, read(map.value_type)?)));
                Self::Map(entries.collect::<thrift::Result<_>>()?)
            }
            other => {
                return Err(new_protocol_error(
                    ProtocolErrorKind::InvalidData,
                    format!("a value of type {other}"),
                ));
            }
        })
    }

    /// For the binary protocol, which marks the start and end of nothing but a struct's fields.
    pub fn write(&self, output: &mut dyn TOutputProtocol) -> thrift::Result<()> {
        let kind = |first: Option<&Self>| first.map_or(TType::String, Self::kind);
        match self {
            Self::Bool(value) => output.write_bool(*value),
            Self::I8(value) => output.write_i8(*value),
            Self::I16(value) => output.write_i16(*value),
            Self::I32(value) => output.write_i32(*value),
            Self::I64(value) => output.write_i64(*value),
            Self::Double(value) => output.write_double(*value),
            Self::Bytes(value) => output.write_bytes(value),
            Self::Struct(fields) => {
                for (id, value) in fields {
                    output.write_field_begin(&TFieldIdentifier::new("", value.kind(), *id))?;
                    value.write(output)?;
                }
                output.write_field_stop()
            }
            Self::List(items) => {
                output.write_list_begin(&TListIdentifier::new(
                    kind(items.first()),
                    items.len() as i32,
                ))?;
                items.iter().try_for_each(|item| item.write(output))
            }
            Self::Map(entries) => {
                let (key, value) = entries.first().map(|(key, value)| (key, value)).unzip();
                output.write_map_begin(&TMapIdentifier::new(
                    kind(key),
                    kind(value),
                    entries.len() as i32,
                ))?;
                entries.iter().try_for_each(|(key, value)| {
                    key.write(output)?;
                    value.write(output)
                })
            }
        }
    }

    fn kind(&self) -> TType {
        match self {
            Self::Bool(_) => TType::Bool,
            Self::I8(_) => TType::I08,
            Self::I16(_) => TType::I16,
            Self::I32(_) => TType::I32,
            Self::I64(_) => TType::I64,
            Self::Double(_) => TType::Double,
            Self::Bytes(_) => TType::String,
            Self::Struct(_) => TType::Struct,
            Self::List(_) => TType::List,
            Self::Map(_) => TType::Map,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection, prelude::*};
    use thrift::protocol::{TBinaryInputProtocol, TBinaryOutputProtocol};

    use super::*;

    fn any_struct() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            any::<bool>().prop_map(Value::Bool),
            any::<i16>().prop_map(Value::I16),
            any::<i64>().prop_map(Value::I64),
            any::<Vec<u8>>().prop_map(Value::Bytes),
        ];
        let value = leaf.prop_recursive(3, 16, 3, |inner| {
            prop_oneof![
                (inner.clone(), 0..3usize).prop_map(|(item, n)| Value::List(vec![item; n])),
                (inner.clone(), inner.clone()).prop_map(|entry| Value::Map(vec![entry])),
                collection::btree_map(0..9i16, inner, 0..3).prop_map(Value::Struct),
            ]
        });
        collection::btree_map(0..9i16, value, 0..4).prop_map(Value::Struct)
    }

    proptest! {
        #[test]
        fn a_value_reads_back_unless_it_is_cut_short(value in any_struct(), cut: prop::sample::Index) {
            let mut bytes = Vec::new();
            value.write(&mut TBinaryOutputProtocol::new(&mut bytes, true)).unwrap();
            let read = |bytes: &[u8]| Value::read(&mut TBinaryInputProtocol::new(bytes, true));
            prop_assert_eq!(read(&bytes).unwrap(), value);
            prop_assert!(read(&bytes[..cut.index(bytes.len())]).is_err());
        }
    }
}
