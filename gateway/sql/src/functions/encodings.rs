//! Digests, and other spellings of bytes and numbers.

use base64::{Engine, prelude::BASE64_STANDARD};
use howdah_common::Result;
use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha224, Sha256, Sha384, Sha512};

use super::scalar::{Arguments, Function, function};
use crate::{error::unsupported, types::Type, value::Value};

pub const FUNCTIONS: &[Function] = &[
    function("md5(bytes) string", |row| Ok(digest::<Md5>(row))),
    function("sha1|sha(bytes) string", |row| Ok(digest::<Sha1>(row))),
    function("sha2(bytes, int) string", |row| {
        Ok(match row.int(1) {
            224 => digest::<Sha224>(row),
            0 | 256 => digest::<Sha256>(row),
            384 => digest::<Sha384>(row),
            512 => digest::<Sha512>(row),
            _ => Value::Null,
        })
    }),
    function("crc32(bytes) bigint", |row| {
        let mut crc = flate2::Crc::new();
        crc.update(row.bytes(0));
        Ok(crc.sum().into())
    }),
    function("hash(simple, simple*) int", hash).seeing_nulls(),
    function("base64(binary) string", |row| Ok(BASE64_STANDARD.encode(row.bytes(0)).into())),
    function("unbase64(text) binary", |row| {
        let bytes = BASE64_STANDARD.decode(row.text(0));
        bytes.map(Value::from).map_err(|_| unsupported("unbase64 of text that is not plain Base64"))
    }),
    function("hex(bigint) string", |row| Ok(format!("{:X}", row.int(0)).into())),
    function("hex(bytes) string", |row| Ok(hex::encode_upper(row.bytes(0)).into())),
    function("unhex(text) binary", |row| {
        let padding = if row.text(0).len() % 2 == 1 { "0" } else { "" };
        Ok(hex::decode(format!("{padding}{}", row.text(0))).ok().into())
    }),
    function("bin(bigint) string", |row| Ok(format!("{:b}", row.int(0)).into())),
    function("conv(string, int, int) string", convert_base),
    function("encode(text, text) binary", |row| Ok(in_utf8(row)?.to_vec().into())),
    function("decode(binary, text) string", |row| {
        Ok(String::from_utf8_lossy(in_utf8(row)?).into_owned().into())
    }),
];

fn digest<D: Digest>(row: &Arguments) -> Value<'static> {
    hex::encode(D::digest(row.bytes(0))).into()
}

/// Java's hash codes, combined as for a list.
fn hash<'a>(row: &Arguments<'a>) -> Result<Value<'a>> {
    let combine = |sum: i32, code: i32| sum.wrapping_mul(31).wrapping_add(code);
    let mut sum = 0;
    for (value, ty) in row.values.iter().zip(row.types) {
        let code = match (value, ty) {
            (Value::Null, _) => 0,
            (Value::Boolean(truth), _) => (*truth).into(),
            (Value::Int(number), Type::BigInt) => (number ^ (number >> 32)) as i32,
            (Value::Int(number), _) => *number as i32,
            (Value::Text(text), _) => {
                text.bytes().map(|byte| i32::from(byte as i8)).fold(0, combine)
            }
            _ => return Err(unsupported(format!("`hash` of {ty}"))),
        };
        sum = combine(sum, code);
    }
    Ok(sum.into())
}

fn in_utf8<'r>(row: &'r Arguments) -> Result<&'r [u8]> {
    match row.text(1) {
        name if name.eq_ignore_ascii_case("utf-8") => Ok(row.bytes(0)),
        other => Err(unsupported(format!("the character set {other}"))),
    }
}

fn convert_base<'a>(row: &Arguments<'a>) -> Result<Value<'a>> {
    let text = row.text(0);
    let from = row.int(1);
    let to = row.int(2);
    if !(2..=36).contains(&from) || !(2..=36).contains(&to.abs()) {
        return Ok(Value::Null);
    }
    if to < 0 || text.is_empty() || text.starts_with('-') {
        return Err(unsupported("conv of a negative or empty number, or to a negative base"));
    }
    // Reading stops at the first character that is not a digit, and too large is the largest.
    let mut number = text
        .chars()
        .map_while(|c| c.to_digit(from as u32))
        .fold(0u64, |sum, digit| sum.saturating_mul(from as u64).saturating_add(digit.into()));
    let mut digits = Vec::new();
    while digits.is_empty() || number > 0 {
        digits.extend(char::from_digit((number % to as u64) as u32, to as u32));
        number /= to as u64;
    }
    Ok(digits.iter().rev().collect::<String>().to_uppercase().into())
}
