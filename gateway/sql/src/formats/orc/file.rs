//! An ORC file's footers, and the way to its decoder.
//!
//! The decoder fails on old footers, cuts old decimals, and knows no summer time after 2099. So the
//! footers are read here, and it is handed corrected ones. It is built on an older Arrow, so
//! batches cross over as IPC.

use std::{
    cell::Cell,
    collections::{HashMap, VecDeque},
    io::{self, Cursor, Read},
    ops::Range,
};

use arrow::{
    array::{ArrayRef, AsArray, Int64Array, RecordBatch},
    compute,
    datatypes::{Fields, Int64Type},
    ipc::reader::StreamReader,
};
use bytes::Bytes;
use howdah_common::{Error, Result, table_logs::LoggedTable};
use orc_arrow::{
    array::RecordBatch as OrcBatch,
    datatypes::{DataType as OrcType, Field as OrcField, Schema as OrcSchema},
    ipc::writer::StreamWriter,
};
use orc_rust::{
    array_decoder::NaiveStripeDecoder,
    compression::{Compression, Decompressor},
    projection::ProjectionMask,
    proto::{
        self, Footer, PostScript, StripeFooter, stream::Kind as StreamKind,
        r#type::Kind as TypeKind,
    },
    reader::{
        ChunkReader,
        metadata::{FileMetadata, read_metadata},
    },
    stripe::Stripe,
};
use prost::Message;

use crate::{
    import::{bounds::too_deep, clock::SPARK_VERSION_KEY, columnar::map_leaves, numbers::Number},
    limits::MAX_NESTING,
    storage::{Emit, Seekable, batch_rows},
    value::decimal::MAX_PRECISION,
};

const MAX_FOOTER_BYTES: u64 = 256 << 20;
/// The longest run of bytes that a chunk's header can announce, rounded down.
const CHUNK_BYTES: usize = 1 << 22;

pub fn corrupt(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    let cause = cause.into();
    Error::invalid(format!("it is not a sound ORC file ({cause})"))
        .hint("fetch it again, or have it written again")
        .caused_by(cause)
}

fn not_read(what: &str) -> Error {
    Error::unsupported(format!("ORC files {what} cannot be read"))
        .hint("have Hive or Spark write the rows again, as plain columns")
}

pub struct OrcFile {
    content: Seekable,
    postscript: PostScript,
    compression: Option<Compression>,
    pub footer: Footer,
}

impl OrcFile {
    pub fn open(content: Seekable) -> Result<Self> {
        let last = content.length().checked_sub(1).ok_or_else(|| corrupt("it is empty"))?;
        let before = |end: u64, length: u64| {
            let start = end.checked_sub(length).ok_or_else(|| corrupt("it is cut short"))?;
            content.bytes_at(start, length)
        };
        let length = u64::from(content.bytes_at(last, 1)?[0]);
        let postscript = PostScript::decode(before(last, length)?).map_err(corrupt)?;
        let footer = before(
            last - length,
            postscript.footer_length.ok_or_else(|| corrupt("it has no footer"))?,
        )?;
        if postscript.version.first().is_some_and(|major| *major > 0) {
            return Err(not_read("of an unreleased version of the format"));
        }
        // The decoder names a codec only for a footer that it has read, so it gets an empty one.
        let root = proto::Type { kind: Some(TypeKind::Struct.into()), ..Default::default() };
        let empty = Footer { types: vec![root], ..Default::default() };
        let mut file = Self { content, postscript, compression: None, footer: empty };
        file.compression = file.metadata(&file.footer)?.compression();
        file.footer = file.unpack(footer)?;
        file.check()?;
        Ok(file)
    }

    fn check(&self) -> Result<()> {
        let types = &self.footer.types;
        if types.first().is_none_or(|root| root.kind() != TypeKind::Struct) {
            return Err(not_read("whose rows are single values with no name"));
        }
        if self.footer.encryption.as_ref().is_some_and(|it| !it.variants.is_empty()) {
            return Err(not_read("with encrypted columns"));
        }
        if types[0].field_names.iter().any(|name| name == "currentTransaction") {
            return Err(LoggedTable::Transactional.refusal("it"));
        }
        // Each type must be the child of one that comes before it, or they could go round for ever.
        let mut depths = vec![0; types.len()];
        for (id, ty) in types.iter().enumerate() {
            if ty.kind() == TypeKind::Union {
                return Err(not_read("with a `uniontype` column"));
            }
            for child in ty.subtypes.iter().map(|child| *child as usize) {
                if child <= id || depths.get(child) != Some(&0) {
                    return Err(corrupt("its types are no tree"));
                }
                depths[child] = depths[id] + 1;
            }
            if depths[id] > MAX_NESTING {
                return Err(too_deep());
            }
        }
        Ok(())
    }

    pub fn is_by_java(&self) -> bool {
        self.footer.writer() == 0
    }

    /// Its ORC 1.5 names the writer, and Hive 2's ORC 1.3 does not.
    pub fn may_be_by_hive_3(&self) -> bool {
        let is_by_spark = self.footer.metadata.iter().any(|note| note.name() == SPARK_VERSION_KEY);
        self.footer.writer.is_some() && !is_by_spark
    }

    pub fn starts_within(&self, stripe: &proto::StripeInformation, range: &Range<u64>) -> bool {
        range.contains(&stripe.offset().min(self.content.length() - 1))
    }

    /// The ids of the types within one that are not nested, in order.
    pub fn leaves(&self, id: usize) -> Vec<usize> {
        match &self.footer.types[id] {
            ty if matches!(ty.kind(), TypeKind::Struct | TypeKind::List | TypeKind::Map) => {
                ty.subtypes.iter().flat_map(|child| self.leaves(*child as usize)).collect()
            }
            _ => vec![id],
        }
    }

    pub fn fields(&self) -> Result<Fields> {
        let schema =
            self.metadata(&self.footer)?.root_data_type().create_arrow_schema(&Default::default());
        Ok(cross_over(&schema, None)?.schema().fields().clone())
    }

    fn unpack<M: Message + Default>(&self, packed: Bytes) -> Result<M> {
        let mut bytes = Vec::new();
        let unpacked = Decompressor::new(packed, self.compression, Vec::new());
        unpacked.take(MAX_FOOTER_BYTES).read_to_end(&mut bytes).map_err(corrupt)?;
        M::decode(&bytes[..]).map_err(corrupt)
    }

    /// As the file's codec would store it, in chunks that are marked as not compressed.
    fn pack(&self, message: &impl Message) -> Vec<u8> {
        let bytes = message.encode_to_vec();
        if self.postscript.compression() == proto::CompressionKind::None {
            return bytes;
        }
        let header = |chunk: &[u8]| (chunk.len() as u32 * 2 + 1).to_le_bytes();
        bytes.chunks(CHUNK_BYTES).flat_map(|chunk| [&header(chunk)[..3], chunk].concat()).collect()
    }

    /// What the decoder makes of a file that ends with `footer`.
    pub fn metadata(&self, footer: &Footer) -> Result<FileMetadata> {
        let bare = Footer {
            types: footer.types.clone(),
            stripes: footer.stripes.clone(),
            ..Default::default()
        };
        let mut tail = self.pack(&bare);
        let postscript = PostScript {
            footer_length: Some(tail.len() as u64),
            metadata_length: Some(0),
            compression: self.postscript.compression,
            compression_block_size: self.postscript.compression_block_size,
            ..Default::default()
        };
        tail.extend(postscript.encode_to_vec());
        tail.push(postscript.encoded_len() as u8);
        read_metadata(&mut Bytes::from(tail)).map_err(corrupt)
    }

    pub fn stripe_footer(&self, stripe: &proto::StripeInformation) -> Result<StripeFooter> {
        let start = stripe
            .offset()
            .saturating_add(stripe.index_length())
            .saturating_add(stripe.data_length());
        self.unpack(self.content.bytes_at(start, stripe.footer_length())?)
    }

    pub fn decode(
        &self,
        metadata: &FileMetadata,
        position: usize,
        footer: &StripeFooter,
        ids: &[usize],
        take: Emit,
    ) -> Result<()> {
        let root = metadata.root_data_type();
        let wanted = root.project(&ProjectionMask::roots(root, ids.iter().copied()));
        let mut chunks =
            StripeChunks { content: &self.content, footer: Some(self.pack(footer).into()).into() };
        let stripe =
            Stripe::new(&mut chunks, metadata, &wanted, &metadata.stripe_metadatas()[position]);
        let stripe = stripe.map_err(|error| match error {
            orc_rust::error::OrcError::IoError { source, .. } => source.into(),
            other => corrupt(other),
        })?;
        let schema = decoded_schema(metadata, ids).into();
        let most_rows = batch_rows(ids.len());
        for decoded in NaiveStripeDecoder::new(stripe, schema, most_rows).map_err(corrupt)? {
            let decoded = decoded.map_err(corrupt)?;
            for batch in cross_over(&decoded.schema(), Some(&decoded))? {
                take(batch.map_err(corrupt)?)?;
            }
        }
        Ok(())
    }

    /// One stream of each type in `ids`, as it is stored: an array for each batch of a stripe.
    pub fn whole_numbers(
        &self,
        position: usize,
        ids: &[usize],
        wanted: StreamKind,
    ) -> Result<HashMap<usize, VecDeque<Int64Array>>> {
        let mut shown = self.footer.clone();
        let mut footer = self.stripe_footer(&self.footer.stripes[position])?;
        ids.iter().for_each(|id| shown.types[*id].set_kind(TypeKind::Long));
        footer.writer_timezone = None;
        for stream in footer.streams.iter_mut().filter(|it| ids.contains(&(it.column() as usize))) {
            match stream.kind() {
                own if own == wanted => stream.set_kind(StreamKind::Data),
                StreamKind::Data => stream.set_kind(StreamKind::Secondary),
                _ => {}
            }
        }
        let roots = shown.types[0].subtypes.iter().map(|id| *id as usize);
        let roots: Vec<_> =
            roots.filter(|id| self.leaves(*id).iter().any(|it| ids.contains(it))).collect();
        let mut found = HashMap::<_, VecDeque<_>>::new();
        self.decode(
            &self.metadata(&shown)?,
            position,
            &footer,
            &roots,
            &mut |batch: RecordBatch| {
                let mut leaves = roots.iter().flat_map(|id| self.leaves(*id));
                let mut keep = |leaf: &ArrayRef| {
                    if let Some(id) = leaves.next().filter(|id| ids.contains(id)) {
                        found
                            .entry(id)
                            .or_default()
                            .push_back(leaf.as_primitive::<Int64Type>().clone());
                    }
                    Ok(leaf.clone())
                };
                for array in batch.columns() {
                    map_leaves(array, &mut keep)?;
                }
                Ok(())
            },
        )?;
        Ok(found)
    }

    /// Hive 0.11 and 0.12 gave each value a scale, and the column none. It gets the largest.
    pub fn give_decimals_a_scale(&mut self, range: &Range<u64>) -> Result<()> {
        let is_old = |ty: &proto::Type| ty.kind() == TypeKind::Decimal && ty.precision() == 0;
        let old: Vec<usize> =
            (0..self.footer.types.len()).filter(|id| is_old(&self.footer.types[*id])).collect();
        let mut scales = vec![0; self.footer.types.len()];
        for (position, stripe) in self.footer.stripes.iter().enumerate() {
            if !old.is_empty() && self.starts_within(stripe, range) {
                for (id, arrays) in self.whole_numbers(position, &old, StreamKind::Secondary)? {
                    scales[id] = arrays.iter().filter_map(compute::max).fold(scales[id], i64::max);
                }
            }
        }
        for id in old {
            let scale = u8::try_from(scales[id]).ok().filter(|scale| self.decimals_fit(id, *scale));
            let scale =
                scale.ok_or_else(|| not_read("whose decimals need over 38 digits between them"))?;
            let ty = &mut self.footer.types[id];
            ty.precision = Some(MAX_PRECISION.into());
            ty.scale = Some(scale.into());
        }
        Ok(())
    }

    fn decimals_fit(&self, id: usize, scale: u8) -> bool {
        let known = self.footer.statistics.get(id).and_then(|it| it.decimal_statistics.as_ref());
        let ends = known.into_iter().flat_map(|known| [&known.minimum, &known.maximum]).flatten();
        let whole_parts = ends.map(|end| end.split('.').next().unwrap_or(end));
        scale <= MAX_PRECISION
            && whole_parts.filter_map(Number::parse).all(|whole| whole.scaled(scale).is_some())
    }
}

/// The file's bytes, but with a corrected footer in answer to the decoder's first request.
struct StripeChunks<'a> {
    content: &'a Seekable,
    footer: Cell<Option<Bytes>>,
}

impl ChunkReader for StripeChunks<'_> {
    type T = io::Empty;

    fn len(&self) -> u64 {
        self.content.length()
    }

    fn get_read(&self, _: u64) -> io::Result<Self::T> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<Bytes> {
        self.footer.take().map_or_else(|| Ok(self.content.bytes_at(start, length)?), Ok)
    }
}

/// Timestamps come as decimals that count nanoseconds, which alone hold every one of them.
pub fn decoded_schema(metadata: &FileMetadata, ids: &[usize]) -> OrcSchema {
    fn decoded(field: &OrcField) -> OrcField {
        field.clone().with_data_type(match field.data_type() {
            OrcType::List(item) => OrcType::List(decoded(item).into()),
            OrcType::Map(entries, sorted) => OrcType::Map(decoded(entries).into(), *sorted),
            OrcType::Struct(fields) => {
                OrcType::Struct(fields.iter().map(|it| decoded(it)).collect())
            }
            OrcType::Timestamp(..) => OrcType::Decimal128(38, 9),
            other => other.clone(),
        })
    }
    let root = metadata.root_data_type();
    let wanted = root.project(&ProjectionMask::roots(root, ids.iter().copied()));
    let schema = wanted.create_arrow_schema(&Default::default());
    OrcSchema::new(schema.fields().iter().map(|field| decoded(field)).collect::<Vec<_>>())
}

pub fn cross_over(
    schema: &OrcSchema,
    batch: Option<&OrcBatch>,
) -> Result<StreamReader<Cursor<Vec<u8>>>> {
    let mut writer = StreamWriter::try_new(Vec::new(), schema).map_err(corrupt)?;
    batch.map(|batch| writer.write(batch)).transpose().map_err(corrupt)?;
    let bytes = writer.into_inner().map_err(corrupt)?;
    StreamReader::try_new(Cursor::new(bytes), None).map_err(corrupt)
}
