//! Finds the columns that hold all of a file's JSON objects.

use howdah_common::{Context, Error, Result};
use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::objects::parse_object;
use crate::{
    import::{
        bounds::too_deep,
        json_value::RawObject,
        names::{collision, column_name, declared_type},
        numbers::{Number, NumberRange},
        shortened,
    },
    limits::MAX_NESTING,
    types::{ColumnList, Type},
};

/// More keys than this are data, which belongs in a map.
const MAX_KEYS: usize = 2000;

/// The keys seen so far, by their lower case.
#[derive(Default)]
pub struct JsonFields(IndexMap<String, JsonField>);

struct JsonField {
    /// As it was first written.
    key: String,
    shape: JsonShape,
}

enum JsonShape {
    Unknown,
    Plain(Type),
    Declared(Type),
    Number(NumberRange),
    Array(Box<JsonShape>),
    Object(JsonFields),
}

impl JsonFields {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn see(
        &mut self,
        RawObject(members): &RawObject,
        declared: &ColumnList,
        depth: usize,
    ) -> Result<()> {
        for (key, json) in members {
            let known =
                self.0.get_index_of(&**key).or_else(|| self.0.get_index_of(&key.to_lowercase()));
            let at = known.unwrap_or_else(|| {
                let stated = declared_type(declared, &column_name(key)).cloned();
                let field = JsonField {
                    key: key.to_string(),
                    shape: stated.map_or(JsonShape::Unknown, JsonShape::Declared),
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

    pub fn columns(&self) -> Result<ColumnList> {
        let column = |(name, field): (&String, &JsonField)| {
            Ok((name.clone(), field.shape.ty().context(|| format!("`{name}`"))?))
        };
        self.0.iter().map(column).collect()
    }
}

impl JsonShape {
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
            Some(b'{') => Self::Object(JsonFields::default()),
            _ => Self::Number(NumberRange::default()),
        };
        let is_same = match (&*self, &own) {
            (Self::Plain(earlier), Self::Plain(ty)) => earlier == ty,
            (earlier, _) => std::mem::discriminant(earlier) == std::mem::discriminant(&own),
        };
        if matches!(self, Self::Unknown) {
            *self = own;
        } else if !is_same {
            let start = shortened(written);
            let ty = self.ty()?;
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
                fields.see(&parse_object(written)?, &ColumnList::new(), depth + 1)?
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
