//! One task's runs, in one file.
//!
//! The runs come first. An index follows, of 64-bit numbers: start, end and longest record for each
//! run, grouped by partition; then where each partition's group starts, and where the last one
//! ends; then the number of partitions. The file closes with its checksum.

use std::{
    fs::File,
    io::{self, Read, Write},
    os::unix::fs::FileExt,
    path::Path,
    sync::Arc,
};

use super::{
    record::{SortRecord, SortedRecords},
    run::{self, SortedRun},
};

const WRITE_BYTES: usize = 256 << 10;
const WORD: u64 = 8;
const CHECKSUM_BYTES: u64 = 4;
/// Keeps a file of zeros, which a power cut can leave, from having a valid checksum.
const CHECKSUM_SEED: u32 = 0x686f_7764;

pub struct RunFileWriter {
    file: File,
    pending: Vec<u8>,
    written: u64,
    checksum: u32,
    index: Vec<Vec<[u64; 3]>>,
    run_start: u64,
    longest_record: usize,
}

impl RunFileWriter {
    pub fn create(path: &Path, partitions: u32) -> io::Result<Self> {
        Ok(Self {
            file: File::create_new(path)?,
            pending: Vec::with_capacity(2 * WRITE_BYTES),
            written: 0,
            checksum: CHECKSUM_SEED,
            index: vec![Vec::new(); partitions as usize],
            run_start: 0,
            longest_record: 0,
        })
    }

    pub fn write_run(
        &mut self,
        partition: u32,
        records: &mut impl SortedRecords,
    ) -> io::Result<()> {
        while let Some(record) = records.next()? {
            self.push(record)?;
        }
        self.end_run(partition);
        Ok(())
    }

    #[inline]
    pub fn push(&mut self, record: SortRecord) -> io::Result<()> {
        let start = self.pending.len();
        run::encode(&mut self.pending, record);
        self.longest_record = self.longest_record.max(self.pending.len() - start);
        if self.pending.len() >= WRITE_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    /// Makes the records pushed since the last run a run of `partition`.
    pub fn end_run(&mut self, partition: u32) {
        let end = self.position();
        if end > self.run_start {
            self.index[partition as usize].push([self.run_start, end, self.longest_record as u64]);
        }
        self.run_start = end;
        self.longest_record = 0;
    }

    pub fn finish(mut self) -> io::Result<()> {
        let mut directory = vec![self.position()];
        for runs in std::mem::take(&mut self.index) {
            self.pending.extend(runs.iter().flatten().flat_map(|word| word.to_le_bytes()));
            directory.push(self.position());
        }
        directory.push(directory.len() as u64 - 1);
        self.pending.extend(directory.iter().flat_map(|word| word.to_le_bytes()));
        self.flush()?;
        self.file.write_all(&self.checksum.to_le_bytes())
    }

    fn position(&self) -> u64 {
        self.written + self.pending.len() as u64
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.write_all(&self.pending)?;
        self.checksum = crc32c::crc32c_append(self.checksum, &self.pending);
        self.written += self.pending.len() as u64;
        self.pending.clear();
        Ok(())
    }
}

/// The runs of `partition`, in the order in which they were written.
pub fn runs_of(path: &Path, partition: u32) -> io::Result<Vec<SortedRun>> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    let words = |start: Option<u64>, count: u64| {
        let start = start.filter(|&start| count <= length.saturating_sub(start) / WORD);
        let start = start.ok_or_else(|| run::damaged(path))?;
        let mut words = vec![[0; WORD as usize]; count as usize];
        file.read_exact_at(words.as_flattened_mut(), start)?;
        io::Result::Ok(words.into_iter().map(u64::from_le_bytes).collect::<Vec<_>>())
    };
    let count_at = length.checked_sub(CHECKSUM_BYTES + WORD);
    let later_words = words(count_at, 1)?[0].saturating_sub(partition.into()).saturating_add(1);
    let group = words(count_at.and_then(|at| at.checked_sub(later_words.checked_mul(WORD)?)), 2)?;
    let index = words(Some(group[0]), group[1].wrapping_sub(group[0]) / WORD)?;
    let file: Arc<Path> = path.into();
    let run = |&[start, end, longest]: &[u64; 3]| SortedRun {
        file: file.clone(),
        bytes: start..end,
        longest_record: longest as usize,
    };
    Ok(index.as_chunks().0.iter().map(run).collect())
}

/// Whether the file is as it was written. Runs are never synced, so a power cut can spoil them.
pub fn is_intact(path: &Path) -> bool {
    let check = || {
        let mut file = File::open(path)?;
        let body = file.metadata()?.len().saturating_sub(CHECKSUM_BYTES);
        let mut summed = crc32c::Crc32cWriter::new_with_seed(io::sink(), CHECKSUM_SEED);
        io::copy(&mut io::BufReader::with_capacity(WRITE_BYTES, (&file).take(body)), &mut summed)?;
        let mut recorded = [0; CHECKSUM_BYTES as usize];
        file.read_exact(&mut recorded)?;
        io::Result::Ok(summed.crc32c() == u32::from_le_bytes(recorded))
    };
    check().unwrap_or(false)
}
