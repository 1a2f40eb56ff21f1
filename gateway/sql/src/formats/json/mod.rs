//! JSON objects, on a line each, spread over lines, or all in one array.
//!
//! Values are kept as they were written until their type is known, so no number passes through a
//! double on its way.

mod objects;
mod shapes;
mod table;

use std::{collections::HashMap, ops::Range};

use howdah_common::{Column, Context, Error, Result};

use self::{objects::for_each_object, shapes::JsonFields};
use super::row_format::{Opening, RowFormat};
use crate::{
    import::{
        FileDecoder, InputFile, Spelling, Survey, Surveyed,
        json_value::{RawObject, from_json},
        names::collision,
    },
    storage::{Emit, Projection, StorageKind},
};

pub struct Jsonl;

impl RowFormat for Jsonl {
    fn survey(&self, survey: &mut Survey) -> Result<Surveyed> {
        let mut found = JsonFields::default();
        for input in survey.inputs {
            let mut see = |object: RawObject| {
                survey.check_wanted()?;
                found.see(&object, survey.declared, 0)
            };
            for_each_object(input, survey.options.encoding.as_deref(), &mut see)
                .context(|| input.name())?;
        }
        if found.is_empty() && survey.declared.is_empty() {
            let name = survey.inputs.first().map(InputFile::name).unwrap_or_default();
            return Err(Error::invalid(format!("{name} holds no JSON objects with keys"))
                .hint("if it may have no rows, name its columns in `columns`"));
        }
        let columns = if found.is_empty() { survey.declared.clone() } else { found.columns()? };
        let decoder = JsonDecoder {
            encoding: survey.options.encoding.clone(),
            nulls: survey.options.nulls.clone().unwrap_or_default(),
            spelling: survey.spelling.clone(),
        };
        Ok(Surveyed { columns, decoder: Box::new(decoder) })
    }

    fn opening(&self, columns: &[Column]) -> Opening {
        Opening::as_declared_or_surveyed(columns, JsonDecoder::default())
    }

    fn storage_kinds(&self) -> &'static [StorageKind] {
        &[table::STORAGE]
    }

    #[cfg(test)]
    fn sample(&self) -> super::sample::SampleFile {
        let lines = [r#"{"id":1,"name":"ant"}"#, r#"{"id":2}"#, r#"{"id":3,"name":"čáp"}"#];
        super::sample::SampleFile::of_table(lines.join("\n"))
    }
}

#[derive(Default)]
struct JsonDecoder {
    encoding: Option<String>,
    nulls: Vec<String>,
    spelling: Spelling,
}

impl FileDecoder for JsonDecoder {
    fn read(
        &self,
        projection: &Projection,
        input: &InputFile,
        _: &Range<u64>,
        emit: Emit,
    ) -> Result<()> {
        input.check_is_text()?;
        let columns: Vec<_> = projection.columns().collect();
        let positions: HashMap<_, _> = columns.iter().map(|(_, name, _)| *name).zip(0..).collect();
        let mut rows = projection.rows(emit);
        for_each_object(input, self.encoding.as_deref(), &mut |RawObject(members)| {
            let mut values = vec![None; columns.len()];
            let mut bytes = 0;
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
                let value = value.map(|(_, json)| from_json(json, ty, &self.spelling, &self.nulls));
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
