//! One value of any of Hive's types, and the order among them.

use std::{borrow::Cow, cmp::Ordering};

#[derive(Debug, Clone, PartialEq, PartialOrd)]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    /// Of any width.
    Int(i64),
    Float(f32),
    Double(f64),
    /// The digits, and how many of them follow the point.
    Decimal(i128, u8),
    Text(Cow<'a, str>),
    Binary(Cow<'a, [u8]>),
    /// Days since 1970.
    Date(i32),
    /// Microseconds since 1970, in no time zone.
    Timestamp(i64),
    Array(Vec<Value<'a>>),
    Map(Vec<(Value<'a>, Value<'a>)>),
    Struct(Vec<(&'a str, Value<'a>)>),
}

impl<'a> Value<'a> {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Text that was read from an array is always borrowed.
    pub fn borrowed_text(&self) -> Option<&'a str> {
        if let Self::Text(Cow::Borrowed(text)) = self { Some(text) } else { None }
    }

    /// Among values of one type. As in Java, NaN is the greatest number.
    pub fn order(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Double(left), Self::Double(right)) if left.is_nan() || right.is_nan() => {
                left.is_nan().cmp(&right.is_nan())
            }
            (Self::Float(left), Self::Float(right)) => {
                Self::Double((*left).into()).order(&Self::Double((*right).into()))
            }
            (Self::Array(left), Self::Array(right)) => first_difference(left.iter().zip(right))
                .unwrap_or_else(|| left.len().cmp(&right.len())),
            (Self::Struct(left), Self::Struct(right)) => {
                first_difference(left.iter().zip(right).map(|(left, right)| (&left.1, &right.1)))
                    .unwrap_or(Ordering::Equal)
            }
            // The smaller map comes first, and then they go by their entries in the keys' order.
            (Self::Map(left), Self::Map(right)) => left.len().cmp(&right.len()).then_with(|| {
                first_difference(by_key(left).zip(by_key(right))).unwrap_or(Ordering::Equal)
            }),
            _ => self.partial_cmp(other).unwrap_or(Ordering::Equal),
        }
    }
}

/// Keys and their values in turn.
fn by_key<'v, 'a: 'v>(
    entries: &'v [(Value<'a>, Value<'a>)],
) -> impl Iterator<Item = &'v Value<'a>> {
    let mut sorted: Vec<_> = entries.iter().collect();
    sorted.sort_by(|left, right| left.0.order(&right.0));
    sorted.into_iter().flat_map(|(key, value)| [key, value])
}

fn first_difference<'v, 'a: 'v>(
    pairs: impl Iterator<Item = (&'v Value<'a>, &'v Value<'a>)>,
) -> Option<Ordering> {
    pairs.map(|(left, right)| left.order(right)).find(|order| order.is_ne())
}

macro_rules! values_from {
    ($($source:ty => $variant:ident,)*) => {$(
        impl<'a> From<$source> for Value<'a> {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

values_from! {
    bool => Boolean,
    i64 => Int,
    i32 => Int,
    u32 => Int,
    f64 => Double,
    &'a str => Text,
    String => Text,
    Cow<'a, str> => Text,
    Vec<u8> => Binary,
}

impl From<usize> for Value<'_> {
    fn from(count: usize) -> Self {
        Self::Int(count as i64)
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl<'a, T: Into<Value<'a>>> FromIterator<T> for Value<'a> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::Array(items.into_iter().map(Into::into).collect())
    }
}
