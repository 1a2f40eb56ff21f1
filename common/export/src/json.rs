//! Rows as JSON objects. Integers and decimals keep every digit, and NULL is written out.

use std::sync::{Arc, LazyLock};

use arrow::{
    array::{Array, AsArray, MapArray, RecordBatch},
    datatypes::{DataType, FieldRef, Float32Type, Float64Type},
    error::ArrowError,
    json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder},
};
use howdah_common::Result;

use crate::error::unwritable;

pub(crate) static OPTIONS: LazyLock<EncoderOptions> = LazyLock::new(|| {
    EncoderOptions::default().with_explicit_nulls(true).with_encoder_factory(Arc::new(Lossless))
});

pub struct JsonRows<'a> {
    /// Each column's quoted name, and its values.
    columns: Vec<(String, NullableEncoder<'a>)>,
}

impl<'a> JsonRows<'a> {
    pub fn new(batch: &'a RecordBatch) -> Result<Self> {
        let columns =
            batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, array)| {
                let values = make_encoder(field, array, &OPTIONS).map_err(unwritable)?;
                Ok((serde_json::to_string(field.name())?, values))
            });
        Ok(Self { columns: columns.collect::<Result<_>>()? })
    }

    pub fn write(&mut self, row: usize, out: &mut Vec<u8>) {
        out.push(b'{');
        for (position, (name, values)) in self.columns.iter_mut().enumerate() {
            if position > 0 {
                out.push(b',');
            }
            out.extend_from_slice(name.as_bytes());
            out.push(b':');
            write_or_null(values, row, out);
        }
        out.push(b'}');
    }

    pub fn text(&mut self, row: usize) -> String {
        let mut out = Vec::new();
        self.write(row, &mut out);
        String::from_utf8_lossy(&out).into_owned()
    }
}

fn write_or_null(values: &mut NullableEncoder, row: usize, out: &mut Vec<u8>) {
    if values.is_null(row) { out.extend_from_slice(b"null") } else { values.encode(row, out) }
}

/// Covers what Arrow's own encoder loses or refuses: NaN and the infinities, which it writes as
/// `null`, and maps whose keys are not strings.
#[derive(Debug)]
struct Lossless;

impl EncoderFactory for Lossless {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        static PLAIN: LazyLock<EncoderOptions> = LazyLock::new(EncoderOptions::default);
        let floats = |value: Box<dyn Fn(usize) -> f64 + 'a>| {
            make_encoder(field, array, &PLAIN).map(|finite| Box::new(Floats { value, finite }))
        };
        let encoder: Box<dyn Encoder + 'a> = match array.data_type() {
            DataType::Float32 => {
                floats(Box::new(|row| array.as_primitive::<Float32Type>().value(row).into()))?
            }
            DataType::Float64 => {
                floats(Box::new(|row| array.as_primitive::<Float64Type>().value(row)))?
            }
            DataType::Map(..) => {
                let map = array.as_map();
                let keys = make_encoder(field, map.keys(), options)?;
                let values = make_encoder(field, map.values(), options)?;
                Box::new(Maps { map, keys, values })
            }
            _ => return Ok(None),
        };
        Ok(Some(NullableEncoder::new(encoder, array.nulls().cloned())))
    }
}

struct Floats<'a> {
    value: Box<dyn Fn(usize) -> f64 + 'a>,
    finite: NullableEncoder<'a>,
}

impl Encoder for Floats<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        match (self.value)(row) {
            f64::INFINITY => out.extend_from_slice(b"\"Infinity\""),
            f64::NEG_INFINITY => out.extend_from_slice(b"\"-Infinity\""),
            value if value.is_nan() => out.extend_from_slice(b"\"NaN\""),
            _ => self.finite.encode(row, out),
        }
    }
}

struct Maps<'a> {
    map: &'a MapArray,
    keys: NullableEncoder<'a>,
    values: NullableEncoder<'a>,
}

impl Encoder for Maps<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        let offsets = self.map.value_offsets();
        let entries = offsets[row] as usize..offsets[row + 1] as usize;
        out.push(b'{');
        for entry in entries.clone() {
            if entry > entries.start {
                out.push(b',');
            }
            let start = out.len();
            self.keys.encode(entry, out);
            if out.get(start) != Some(&b'"') {
                out.insert(start, b'"');
                out.push(b'"');
            }
            out.push(b':');
            write_or_null(&mut self.values, entry, out);
        }
        out.push(b'}');
    }
}
