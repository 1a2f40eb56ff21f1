//! Merges any number of runs within a memory budget.

use std::{fs, io, path::Path};

use super::{
    file::{RunFileWriter, runs_of},
    record::{SortRecord, SortedRecords, leading_word},
    run::{ReaderPosition, RunReader, SortedRun},
};

/// How often long work asks whether it is still wanted.
pub const RECORDS_BETWEEN_CHECKS: u32 = 1 << 16;

/// A tournament of runs: finding the next record replays only the last winner's matches.
pub struct Merge {
    readers: Vec<RunReader>,
    /// The winner at 0, then each match's loser. The children of `n` are at `2n` and `2n + 1`.
    tree: Vec<Player>,
    started: bool,
}

#[derive(Clone, Copy)]
struct Player {
    /// The start of the run's current key, which settles most matches.
    word: u64,
    run: u32,
    exhausted: bool,
}

impl Merge {
    /// If `memory` cannot read all `runs` at once, first merges neighbours into files in `scratch`,
    /// calling `still_wanted` now and then, which can stop the work by failing.
    pub fn open(
        mut runs: Vec<SortedRun>,
        memory: usize,
        scratch: &Path,
        still_wanted: &dyn Fn() -> io::Result<()>,
    ) -> io::Result<Self> {
        for pass in 0.. {
            if fitting(&runs, memory) == runs.len() {
                break;
            }
            let path = scratch.join(format!("merge-{pass}"));
            let mut file = RunFileWriter::create(&path, 1)?;
            while !runs.is_empty() {
                let mut merge = Self::new(runs.drain(..fitting(&runs, memory)))?;
                let mut count = 0u32;
                while let Some(record) = merge.next()? {
                    file.push(record)?;
                    count = count.wrapping_add(1);
                    if count.is_multiple_of(RECORDS_BETWEEN_CHECKS) {
                        still_wanted()?;
                    }
                }
                file.end_run(0);
            }
            file.finish()?;
            runs = runs_of(&path, 0)?;
            if pass > 0 {
                fs::remove_file(scratch.join(format!("merge-{}", pass - 1)))?;
            }
        }
        Self::new(runs.into_iter())
    }

    fn new(runs: impl Iterator<Item = SortedRun>) -> io::Result<Self> {
        let readers: Vec<_> = runs.map(RunReader::new).collect();
        let count = readers.len();
        let absent = Player { word: u64::MAX, run: 0, exhausted: true };
        let mut merge = Self { readers, tree: vec![absent; count.max(1)], started: false };
        let mut winners = vec![absent; 2 * count.max(1)];
        for run in 0..count {
            winners[count + run] = merge.advance(run as u32)?;
        }
        for node in (1..count).rev() {
            let mut winner = winners[2 * node];
            let mut loser = winners[2 * node + 1];
            if !merge.beats(winner, loser) {
                std::mem::swap(&mut winner, &mut loser);
            }
            winners[node] = winner;
            merge.tree[node] = loser;
        }
        merge.tree[0] = winners[1];
        Ok(merge)
    }

    #[inline]
    fn advance(&mut self, run: u32) -> io::Result<Player> {
        let reader = &mut self.readers[run as usize];
        let exhausted = reader.advance()? == ReaderPosition::AtEnd;
        let word = if exhausted { u64::MAX } else { leading_word(reader.sort_key()) };
        Ok(Player { word, run, exhausted })
    }

    /// The earlier run wins a tie, which keeps the merge stable.
    #[inline]
    fn beats(&self, a: Player, b: Player) -> bool {
        if a.word != b.word {
            return a.word < b.word;
        }
        if a.exhausted || b.exhausted {
            return b.exhausted;
        }
        let key = |player: Player| self.readers[player.run as usize].sort_key();
        let a_key = key(a);
        let b_key = key(b);
        let order = if a_key.len().min(b_key.len()) <= size_of::<u64>() {
            a_key.len().cmp(&b_key.len())
        } else {
            a_key.cmp(b_key)
        };
        order.then(a.run.cmp(&b.run)).is_lt()
    }
}

impl SortedRecords for Merge {
    #[inline]
    fn next(&mut self) -> io::Result<Option<SortRecord<'_>>> {
        let mut winner = self.tree[0];
        if self.started && !winner.exhausted {
            winner = self.advance(winner.run)?;
            let mut node = (self.readers.len() + winner.run as usize) / 2;
            while node > 0 {
                if self.beats(self.tree[node], winner) {
                    std::mem::swap(&mut self.tree[node], &mut winner);
                }
                node /= 2;
            }
            self.tree[0] = winner;
        }
        self.started = true;
        Ok((!winner.exhausted).then(|| self.readers[winner.run as usize].record()))
    }
}

/// How many of the first runs can be read at once. Never fewer than two, or a pass would gain
/// nothing.
fn fitting(runs: &[SortedRun], memory: usize) -> usize {
    let mut needed = 0;
    let within = runs.iter().take_while(|run| {
        needed += run.buffer_bytes();
        needed <= memory
    });
    within.count().max(2).min(runs.len())
}
