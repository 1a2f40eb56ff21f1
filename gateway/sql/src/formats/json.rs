//! JSON objects, on a line each, spread over lines, or all in one array.
//!
//! Values are kept as they were written until their type is known, so no number passes through a
//! double on its way.

use std::{borrow::Cow, collections::HashMap, fmt, io::BufRead, ops::Range};

use howdah_common::{Context, Error, Kind, Result};
use indexmap::IndexMap;
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{Format, Survey};
use crate::{
    import::{
        Input, MAX_NESTING, MAX_ROW_BYTES, Spelling,
        exact::{Converted, Misfit, field_named, from_text, map_of, owned},
        names::{collision, column_name, declared_type},
        numbers::{Number, Span},
        shortened, too_deep,
    },
    storage::{Emit, Reader, lines::not_utf_8},
    types::{Columns, Type},
    value::Value,
};

/// More keys than this are data, which belongs in a map.
const MAX_KEYS: usize = 2000;

pub struct Json;

impl Format for Json {
    fn survey(&mut self, survey: &mut Survey) -> Result<Columns> {
        let mut found = Fields::default();
        for input in survey.inputs {
            let mut see = |object: Object| {
                survey.check_wanted()?;
                found.see(&object, survey.declared, 0)
            };
            for_each_object(input, survey.options.encoding.as_deref(), &mut see)
                .context(|| input.name())?;
        }
        if found.0.is_empty() && survey.declared.is_empty() {
            let name = survey.inputs.first().map(Input::name).unwrap_or_default();
            return Err(Error::invalid(format!("{name} holds no JSON objects with keys"))
                .hint("if it may have no rows, name its columns in `columns`"));
        }
        if found.0.is_empty() {
            return Ok(survey.declared.clone());
        }
        found.columns()
    }

    fn read(&self, reader: &Reader, input: &Input, _: &Range<u64>, emit: Emit) -> Result<()> {
        input.check_is_text()?;
        let Some(surveyed) = reader.surveyed() else { return Ok(()) };
        let nulls = surveyed.options.nulls.as_deref().unwrap_or_default();
        let columns: Vec<_> = reader.columns().collect();
        let positions: HashMap<_, _> = columns.iter().map(|(_, name, _)| *name).zip(0..).collect();
        let mut rows = reader.rows(emit);
        for_each_object(input, reader.encoding(), &mut |Object(members)| {
            let (mut values, mut bytes) = (vec![None; columns.len()], 0);
            for (key, json) in &members {
                let at = positions.get(&**key).or_else(|| positions.get(&*key.to_lowercase()));
                let Some(&at) = at else { continue };
                if let Some((earlier, _)) = values[at].replace((key, *json)) {
                    return Err(collision(earlier, key));
                }
                bytes += json.get().len();
            }
            for ((value, (_, name, ty)), builder) in
                values.iter().zip(&columns).zip(&mut rows.builders)
            {
                let value = value.map(|(_, json)| value_of(json, ty, &surveyed.spelling, nulls));
                builder.push(&value.transpose().map_err(|it| it.in_column(name))?.into());
            }
            rows.end_row(bytes)
        })?;
        rows.flush()
    }

    fn splits(&self) -> bool {
        false
    }
}

/// Its members in order, with any that repeat.
struct Object<'a>(Vec<(Cow<'a, str>, &'a RawValue)>);

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Object<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Text(key), value)) = map.next_entry()? {
            self.0.push((key, value));
        }
        Ok(self)
    }
}

pub fn value_of<'a>(
    json: &'a RawValue,
    ty: &'a Type,
    spelling: &Spelling,
    nulls: &[String],
) -> Converted<'a> {
    let written = json.get();
    let misfit = |_| Misfit::new(written, ty);
    let inner = |json, ty| value_of(json, ty, spelling, nulls);
    match (written.as_bytes().first(), ty) {
        (Some(b'n'), _) => Ok(Value::Null),
        (Some(b'"'), _) => match serde_json::from_str(written).map_err(misfit)? {
            Text(text) if nulls.iter().any(|null| *null == text) => Ok(Value::Null),
            Text(text) if *ty == Type::String => Ok(text.into()),
            Text(text) => from_text(&text, ty, spelling).map(owned),
        },
        (Some(b'['), Type::Array(item)) => {
            let items: Vec<&RawValue> = serde_json::from_str(written).map_err(misfit)?;
            items.into_iter().map(|json| inner(json, item)).collect()
        }
        (Some(b'{'), Type::Map(key, value)) => {
            let Object(members) = serde_json::from_str(written).map_err(misfit)?;
            let entry = |(name, json): (Cow<str>, _)| {
                Ok((owned(from_text(&name, key, spelling)?), inner(json, value)?))
            };
            map_of(members.into_iter().map(entry).collect::<Result<_, Box<Misfit>>>()?, ty)
        }
        (Some(b'{'), Type::Struct(fields)) => {
            let Object(members) = serde_json::from_str(written).map_err(misfit)?;
            let mut values: Vec<_> =
                fields.iter().map(|(name, _)| (name.as_str(), Value::Null)).collect();
            for (key, json) in members.into_iter().filter(|(_, json)| json.get() != "null") {
                let free = field_named(fields, &key).filter(|at| values[*at].1.is_null());
                let at = free.ok_or_else(|| Misfit::new(format!("{key}: {json}"), ty))?;
                values[at].1 = inner(json, &fields[at].1)?;
            }
            Ok(Value::Struct(values))
        }
        // JSON's own numbers have a point, whatever the text around them has.
        _ if ty.is_numeric() => from_text(written, ty, &Spelling::default()),
        _ => from_text(written, ty, spelling),
    }
}

/// The keys seen so far, by their lower case.
#[derive(Default)]
struct Fields(IndexMap<String, Field>);

struct Field {
    /// As it was first written.
    key: String,
    shape: Shape,
}

enum Shape {
    Unknown,
    Plain(Type),
    Declared(Type),
    Number(Span),
    Array(Box<Shape>),
    Object(Fields),
}

impl Fields {
    fn see(&mut self, Object(members): &Object, declared: &Columns, depth: usize) -> Result<()> {
        for (key, json) in members {
            let known =
                self.0.get_index_of(&**key).or_else(|| self.0.get_index_of(&key.to_lowercase()));
            let at = known.unwrap_or_else(|| {
                let stated = declared_type(declared, &column_name(key)).cloned();
                let field = Field {
                    key: key.to_string(),
                    shape: stated.map_or(Shape::Unknown, Shape::Declared),
                };
                self.0.insert_full(key.to_lowercase(), field).0
            });
            if self.0.len() > MAX_KEYS {
                return Err(Error::invalid(format!("there are over {MAX_KEYS} different keys"))
                    .hint("give the column a type such as map<string,string> in `columns`"));
            }
            let field = &mut self.0[at];
            if field.key != *key {
                return Err(collision(&field.key, key));
            }
            field.shape.see(json, depth).context(|| format!("`{key}`"))?;
        }
        Ok(())
    }

    fn columns(&self) -> Result<Columns> {
        let column = |(name, field): (&String, &Field)| {
            Ok((name.clone(), field.shape.ty().context(|| format!("`{name}`"))?))
        };
        self.0.iter().map(column).collect()
    }
}

impl Shape {
    fn see(&mut self, json: &RawValue, depth: usize) -> Result<()> {
        let written = json.get();
        let own = match written.as_bytes().first() {
            _ if matches!(self, Self::Declared(_)) => return Ok(()),
            Some(b'n') => return Ok(()),
            Some(b't' | b'f') => Self::Plain(Type::Boolean),
            Some(b'"') => Self::Plain(Type::String),
            Some(b'[' | b'{') if depth == MAX_NESTING => {
                return Err(too_deep());
            }
            Some(b'[') => Self::Array(Box::new(Self::Unknown)),
            Some(b'{') => Self::Object(Fields::default()),
            _ => Self::Number(Span::default()),
        };
        let is_same = match (&*self, &own) {
            (Self::Plain(earlier), Self::Plain(ty)) => earlier == ty,
            (earlier, _) => std::mem::discriminant(earlier) == std::mem::discriminant(&own),
        };
        if matches!(self, Self::Unknown) {
            *self = own;
        } else if !is_same {
            let (start, ty) = (shortened(written), self.ty()?);
            return Err(Error::invalid(format!(
                "{start} is not of type {ty}, as the values above it are"
            ))
            .hint("mend it, or give the column a type, such as `string`, in `columns`"));
        }
        match self {
            Self::Number(span) => span.see(&Number::parse(written).ok_or_else(too_wide)?),
            Self::Array(item) => {
                let items: Vec<&RawValue> = serde_json::from_str(written)?;
                items.into_iter().try_for_each(|json| item.see(json, depth + 1))?;
            }
            Self::Object(fields) => {
                fields.see(&parse_object(written)?, &Columns::new(), depth + 1)?
            }
            Self::Unknown | Self::Plain(_) | Self::Declared(_) => {}
        }
        Ok(())
    }

    /// What was only ever null or `{}` is kept as text.
    fn ty(&self) -> Result<Type> {
        Ok(match self {
            Self::Unknown => Type::String,
            Self::Plain(ty) | Self::Declared(ty) => ty.clone(),
            Self::Number(span) => span.exact_type().ok_or_else(too_wide)?,
            Self::Array(item) => Type::array(item.ty()?),
            Self::Object(fields) if fields.0.is_empty() => Type::String,
            Self::Object(fields) => Type::Struct(fields.columns()?),
        })
    }
}

fn too_wide() -> Error {
    Error::invalid("no type holds all of its numbers exactly")
        .hint("keep them as text, with the type `string` in `columns`")
}

fn parse_object(text: &str) -> Result<Object<'_>> {
    serde_json::from_str(text).map_err(|cause| {
        let error = not_an_object(text, cause);
        if ["NaN", "Infinity"].iter().any(|word| text.contains(word)) {
            return error
                .hint("JSON has no NaN or Infinity: have them written as null, or in quotes");
        }
        error
    })
}

fn not_an_object(text: &str, cause: impl fmt::Display) -> Error {
    Error::invalid(format!("`{}` is not a JSON object ({cause})", shortened(text)))
        .hint("the file must hold objects: one after another, or all in one array")
}

fn for_each_object(
    input: &Input,
    encoding: Option<&str>,
    take: &mut dyn FnMut(Object) -> Result<()>,
) -> Result<()> {
    input.with_text(encoding, |content| {
        let mut cutter = Cutter { content, line: 1, place: Place::Outside, object: Vec::new() };
        while cutter.find_start().context(|| format!("line {}", cutter.line))? {
            let line = cutter.line;
            let taken = cutter.cut().and_then(|text| take(parse_object(text)?));
            taken.context(|| format!("line {line}"))?;
        }
        Ok(())
    })
}

/// Cuts a stream into its objects, so that a file that is one array is never held whole.
struct Cutter<'a> {
    content: &'a mut dyn BufRead,
    line: u64,
    place: Place,
    object: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Outside,
    BeforeItem,
    AfterItem,
}

impl Cutter<'_> {
    /// Returns whether there is another object.
    fn find_start(&mut self) -> Result<bool> {
        loop {
            let buffer = self.content.fill_buf()?;
            self.place = match (buffer.first(), self.place) {
                (None, Place::Outside) => return Ok(false),
                (None, _) => return Err(cut_short()),
                (Some(b'{'), Place::Outside) => return Ok(true),
                (Some(b'{'), Place::BeforeItem) => {
                    self.place = Place::AfterItem;
                    return Ok(true);
                }
                (Some(b'['), Place::Outside) | (Some(b','), Place::AfterItem) => Place::BeforeItem,
                (Some(b']'), Place::BeforeItem | Place::AfterItem) => Place::Outside,
                (Some(byte), place) if byte.is_ascii_whitespace() => {
                    self.line += u64::from(*byte == b'\n');
                    place
                }
                _ => {
                    let text = String::from_utf8_lossy(&buffer[..buffer.len().min(200)]);
                    return Err(not_an_object(
                        text.lines().next().unwrap_or_default(),
                        "it is out of place",
                    ));
                }
            };
            self.content.consume(1);
        }
    }

    fn cut(&mut self) -> Result<&str> {
        self.object.clear();
        let (mut depth, mut in_text, mut escaped) = (0usize, false, false);
        loop {
            let buffer = self.content.fill_buf()?;
            if buffer.is_empty() {
                return Err(cut_short());
            }
            let end = buffer.iter().position(|byte| {
                match byte {
                    _ if escaped => escaped = false,
                    b'\\' => escaped = true,
                    b'"' => in_text = !in_text,
                    b'{' if !in_text => depth += 1,
                    b'}' if !in_text => depth -= 1,
                    _ => {}
                }
                depth == 0
            });
            let length = end.map_or(buffer.len(), |end| end + 1);
            self.object.extend_from_slice(&buffer[..length]);
            self.content.consume(length);
            if end.is_some() {
                self.line += memchr::memchr_iter(b'\n', &self.object).count() as u64;
                return str::from_utf8(&self.object)
                    .map_err(|it| not_utf_8(&self.object[it.valid_up_to()..]));
            }
            if self.object.len() > MAX_ROW_BYTES {
                let message = format!("an object is over {} MiB long", MAX_ROW_BYTES >> 20);
                return Err(Error::new(Kind::LimitExceeded, message)
                    .hint("look for a bracket that is never closed; each object is one row"));
            }
        }
    }
}

fn cut_short() -> Error {
    Error::invalid("the JSON that starts here is never closed")
        .hint("mend it, or fetch the file again")
}
