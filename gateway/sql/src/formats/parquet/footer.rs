//! A Parquet file's footer, corrected where some writers err and other readers overlook it.

use std::{ops::ControlFlow, sync::Arc};

use howdah_common::{Error, Result};
use parquet::{
    basic::{ConvertedType, Type as Physical},
    errors::ParquetError,
    file::metadata::{
        FileMetaData, FooterTail, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
        ParquetStatisticsPolicy, RowGroupMetaData,
    },
    schema::types::{SchemaDescriptor, Type as Node, TypePtr},
};
use thrift::protocol::{
    TCompactInputProtocol, TCompactOutputProtocol, TFieldIdentifier, TInputProtocol,
    TOutputProtocol, TStructIdentifier, TType,
};

use crate::{import::bounds::too_deep, limits::MAX_NESTING, storage::Seekable};

/// The footer's length, and `PAR1`.
const TAIL_BYTES: u64 = 8;
/// The field ids that lead to a column's `bloom_filter_length`, where Dremio keeps a list.
const TAKEN_FIELD: [i16; 4] = [4, 1, 3, 15];
const MAX_THRIFT_DEPTH: usize = 16;
const SCHEMA_FIELD: i16 = 2;
const CHILDREN_FIELD: i16 = 5;
/// A list or a map takes two groups.
const MAX_SCHEMA_DEPTH: usize = 2 * MAX_NESTING + 2;

pub fn corrupt(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    let cause = cause.into();
    Error::invalid(format!("it is not a sound Parquet file ({cause})"))
        .hint("fetch it again, or have it written again")
        .caused_by(cause)
}

pub fn read(content: &Seekable) -> Result<ParquetMetaData> {
    let back_from =
        |end: u64, length: u64| end.checked_sub(length).ok_or_else(|| corrupt("it is cut short"));
    let end = back_from(content.length(), TAIL_BYTES)?;
    let tail = FooterTail::try_from(&content.bytes_at(end, TAIL_BYTES)?[..]).map_err(corrupt)?;
    let start = back_from(end, tail.metadata_length() as u64)?;
    let footer = decode(&content.bytes_at(start, end - start)?)?;
    let file = footer.file_metadata().clone();
    let mut groups = footer.into_builder().take_row_groups();
    if groups.iter().any(|group| group.num_rows() < 0) {
        return Err(corrupt("it states fewer than no rows"));
    }
    let mut next_start = start as i64;
    for column in groups.iter_mut().flat_map(RowGroupMetaData::columns_mut).rev() {
        let dictionary = column.dictionary_page_offset().filter(|offset| *offset > 0);
        let own_start = dictionary.unwrap_or(column.data_page_offset());
        let length = if understates_lengths(&file) {
            column.compressed_size().max(next_start.saturating_sub(own_start))
        } else {
            column.compressed_size()
        };
        if dictionary != column.dictionary_page_offset() || length != column.compressed_size() {
            let corrected = column.clone().into_builder().set_dictionary_page_offset(dictionary);
            *column = corrected.set_total_compressed_size(length).build().map_err(corrupt)?;
        }
        next_start = own_start;
    }
    Ok(assemble(&file, file.schema_descr_ptr(), groups))
}

/// The first Java writers left the header of a column's dictionary out of its length.
fn understates_lengths(file: &FileMetaData) -> bool {
    let version = file.created_by().and_then(|writer| writer.strip_prefix("parquet-mr"));
    let early = [" version 1.0.", " version 1.1.", " version 1.2."];
    version
        .is_some_and(|version| version.is_empty() || early.iter().any(|it| version.starts_with(it)))
}

fn decode(footer: &[u8]) -> Result<ParquetMetaData> {
    if schema_depth(&mut TCompactInputProtocol::new(footer)).map_err(corrupt)? > MAX_SCHEMA_DEPTH {
        return Err(too_deep());
    }
    let unused = || ParquetStatisticsPolicy::SkipAll;
    let options = ParquetMetaDataOptions::new()
        .with_column_stats_policy(unused())
        .with_encoding_stats_policy(unused())
        .with_size_stats_policy(unused());
    let decode =
        |footer: &[u8]| ParquetMetaDataReader::decode_metadata_with_options(footer, Some(&options));
    decode(footer).or_else(|fault| {
        let mut corrected = Vec::new();
        let mut from = TCompactInputProtocol::new(footer);
        let mut to = TCompactOutputProtocol::new(&mut corrected);
        let copied = copy(TType::Struct, &mut from, &mut to, &mut Vec::new());
        copied.ok().and_then(|()| decode(&corrected).ok()).ok_or_else(|| corrupt(fault))
    })
}

/// The decoder follows a schema by recursion, so a deep one would overflow its stack.
fn schema_depth(footer: &mut dyn TInputProtocol) -> thrift::Result<usize> {
    let mut deepest = 0;
    for_each_field(footer, &mut |footer, id, kind| {
        if id != SCHEMA_FIELD {
            return footer.skip(kind).map(ControlFlow::Continue);
        }
        // For each group that is open, how many of its children are still to come.
        let mut open: Vec<i32> = Vec::new();
        for _ in 0..footer.read_list_begin()?.size {
            open.last_mut().into_iter().for_each(|children| *children -= 1);
            for_each_field(footer, &mut |element, id, kind| {
                match id {
                    CHILDREN_FIELD => open.push(element.read_i32()?),
                    _ => element.skip(kind)?,
                }
                Ok(ControlFlow::Continue(()))
            })?;
            deepest = deepest.max(open.len());
            while open.pop_if(|children| *children <= 0).is_some() {}
        }
        Ok(ControlFlow::Break(()))
    })?;
    Ok(deepest)
}

type TakeField<'a> =
    &'a mut dyn FnMut(&mut dyn TInputProtocol, i16, TType) -> thrift::Result<ControlFlow<()>>;

fn for_each_field(from: &mut dyn TInputProtocol, take: TakeField) -> thrift::Result<()> {
    from.read_struct_begin()?;
    while let field = from.read_field_begin()?
        && let Some(id) = field.id
        && take(from, id, field.field_type)?.is_continue()
    {}
    from.read_struct_end()
}

/// Copies a Thrift value without [`TAKEN_FIELD`]. `path` holds the ids of the fields around it.
fn copy(
    kind: TType,
    from: &mut dyn TInputProtocol,
    to: &mut dyn TOutputProtocol,
    path: &mut Vec<i16>,
) -> thrift::Result<()> {
    match kind {
        TType::Bool => to.write_bool(from.read_bool()?),
        TType::I08 => to.write_i8(from.read_i8()?),
        TType::I16 => to.write_i16(from.read_i16()?),
        TType::I32 => to.write_i32(from.read_i32()?),
        TType::I64 => to.write_i64(from.read_i64()?),
        TType::Double => to.write_double(from.read_double()?),
        TType::String => to.write_bytes(&from.read_bytes()?),
        TType::List => {
            let list = from.read_list_begin()?;
            if list.element_type == TType::List {
                return Err("no footer has a list of lists".into());
            }
            to.write_list_begin(&list)?;
            (0..list.size).try_for_each(|_| copy(list.element_type, from, to, path))
        }
        TType::Struct if path.len() < MAX_THRIFT_DEPTH => {
            to.write_struct_begin(&TStructIdentifier::new(""))?;
            for_each_field(from, &mut |from, id, kind| {
                path.push(id);
                if *path == TAKEN_FIELD {
                    from.skip(kind)?;
                } else {
                    to.write_field_begin(&TFieldIdentifier::new("", kind, id))?;
                    copy(kind, from, to, path)?;
                }
                path.pop();
                Ok(ControlFlow::Continue(()))
            })?;
            to.write_field_stop().and_then(|()| to.write_struct_end())
        }
        _ => Err("no footer has such a value".into()),
    }
}

/// The total of rows is taken from the groups, since the decoder believes one that says 0.
fn assemble(
    file: &FileMetaData,
    schema: Arc<SchemaDescriptor>,
    groups: Vec<RowGroupMetaData>,
) -> ParquetMetaData {
    let rows = groups.iter().map(RowGroupMetaData::num_rows).sum();
    let writer = file.created_by().map(Into::into);
    let notes = file.key_value_metadata().cloned();
    ParquetMetaData::new(
        FileMetaData::new(file.version(), rows, writer, notes, schema, None),
        groups,
    )
}

/// Has values decoded as they are stored, where the decoder would change them on their way.
///
/// Its units for 96-bit timestamps either cut their nanoseconds, or wrap around beyond the year
/// 2262. And it wraps a number that is larger than its column says.
pub fn with_stored_types(footer: ParquetMetaData) -> Result<ParquetMetaData> {
    let file = footer.file_metadata().clone();
    let root = as_stored(&file.schema_descr().root_schema_ptr()).map_err(corrupt)?;
    let groups = footer.into_builder().take_row_groups();
    Ok(assemble(&file, Arc::new(SchemaDescriptor::new(root)), groups))
}

fn as_stored(node: &TypePtr) -> Result<TypePtr, ParquetError> {
    use ConvertedType::{INT_8, INT_16, UINT_8, UINT_16};
    let info = node.get_basic_info();
    let bare = match &**node {
        Node::GroupType { fields, .. } => {
            let fields = fields.iter().map(as_stored).collect::<Result<_, _>>()?;
            return Ok(Arc::new(Node::GroupType { basic_info: info.clone(), fields }));
        }
        Node::PrimitiveType { physical_type: Physical::INT96, .. } => {
            Node::primitive_type_builder(info.name(), Physical::FIXED_LEN_BYTE_ARRAY)
                .with_length(12)
        }
        _ if matches!(info.converted_type(), INT_8 | INT_16 | UINT_8 | UINT_16) => {
            Node::primitive_type_builder(info.name(), Physical::INT32)
        }
        Node::PrimitiveType { .. } => return Ok(node.clone()),
    };
    Ok(Arc::new(bare.with_repetition(info.repetition()).build()?))
}
