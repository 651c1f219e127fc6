//! The hash of every row of one side, saved in the target, for databases that cannot say what changed.
//!
//! A key's hash is the sum of its entries. A run therefore appends only the differences that it
//! found, and saving costs what changed.

use bytemuck::{Pod, Zeroable};

use super::keys::{KeySet, RowHasher};
use super::tally::{ByHash, PARTS, Tally};
use crate::Result;
use crate::connectors::{Database, Operand, hash_rows};
use crate::layout::Layout;
use crate::state::{Store, Witness};
use crate::types::{Batch, Value};

/// Entries are saved in blocks of about a megabyte.
const BLOCK: usize = 1 << 16;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    key: u64,
    hash: u64,
}

pub struct Ledger {
    side: &'static str,
    /// What is to be saved: every row's hash, or after `compare` only the differences.
    entries: Tally<Entry>,
    /// How many entries that are saved already stay.
    kept: u64,
    /// Every row's hash, once `entries` holds only the differences.
    scanned: Option<Tally<Entry>>,
    /// Of every row's hash.
    sum: u64,
}

impl Ledger {
    pub const SIDES: [&str; 2] = ["source", "target"];

    pub fn new(side: &'static str) -> Self {
        Self { side, entries: Tally::default(), kept: 0, scanned: None, sum: 0 }
    }

    /// A ledger whose saved entries all still hold.
    pub fn resumed(side: &'static str, entries: u64, sum: u64) -> Self {
        Self { kept: entries, sum, ..Self::new(side) }
    }

    #[inline]
    pub fn add(&mut self, key: u128, hash: i64) -> Result<()> {
        self.sum = self.sum.wrapping_add(hash as u64);
        self.entries.push(key as u64, Entry { key: key as u64, hash: hash as u64 })
    }

    /// Adds the hashes of rows, whose keys are the columns `key` of `rows`, `times` times.
    pub fn add_rows(&mut self, rows: &Batch, key: &[usize], hashes: &[i64], times: i64) -> Result<()> {
        let mut keys = RowHasher::new(rows, key.iter().copied());
        hashes
            .iter()
            .enumerate()
            .try_for_each(|(row, hash)| keys.key(row).map_or(Ok(()), |key| self.add(key, hash.wrapping_mul(times))))
    }

    /// Adds the hashes of the target's rows, known as `t` in `from`, `times` times.
    pub fn add_target(&mut self, database: &mut dyn Database, layout: &Layout, from: &str, times: i64) -> Result<()> {
        let key: Vec<usize> = (0..layout.key.len()).collect();
        database.select_hashed(&layout.operands("t", &layout.key), (key.len(), &layout.hashed()), from, &mut |rows| {
            self.add_rows(&rows, &key, rows.integers(key.len()), times)
        })
    }

    /// Adds the hashes of rows on their way to the target, with [its columns](Layout::written). Says whether it could.
    pub fn add_written(&mut self, layout: &Layout, rows: &Batch) -> Result<bool> {
        let written = layout.written();
        let positions = |operands: Vec<Operand<'_>>| -> Vec<usize> {
            operands.iter().filter_map(|own| written.iter().position(|column| column.name == own.column.name)).collect()
        };
        let hashed = rows.project(&positions(layout.hashed()));
        let hashes = match layout.dialect {
            // A user's own table may change what it is given.
            _ if !layout.table.is_made => None,
            dialect if dialect.is_read_to_hash() => Some(hash_rows(&hashed)),
            dialect => dialect.foresee_hashes(&layout.hashed(), &hashed),
        };
        let key = positions(layout.operands("t", &layout.key));
        hashes.map(|hashes| self.add_rows(rows, &key, &hashes, 1)).transpose().map(|added| added.is_some())
    }

    /// The entries that are saved for a side.
    pub fn load(side: &'static str, database: &mut dyn Database, store: &Store) -> Result<Self> {
        let mut saved = Self::new(side);
        store.read_hashes(database, side, &mut |blocks| {
            for row in 0..blocks.len {
                let Value::Bytes(block) = blocks.column(0).get(row) else { continue };
                for [key, hash] in block.as_chunks().0.as_chunks::<2>().0 {
                    saved.add(u64::from_le_bytes(*key).into(), i64::from_le_bytes(*hash))?;
                }
            }
            Ok(())
        })?;
        Ok(saved)
    }

    /// Has [`save`](Self::save) add to what is saved already.
    pub fn keep_saved(&mut self) {
        self.kept = self.kept.max(1);
    }

    /// The keys and hashes of one of the [`PARTS`], in the order in which they came.
    pub fn part(&self, part: usize) -> Result<impl Iterator<Item = (u64, u64)> + use<>> {
        Ok(self.entries.part(part)?.into_iter().map(|entry| (entry.key, entry.hash)))
    }

    /// Adds to `changed` each key whose hash is not what `saved` has.
    pub fn compare(&mut self, saved: &Self, changed: &mut KeySet) -> Result<()> {
        let (mut differences, mut sums) = (Tally::default(), ByHash::<u64, u64>::default());
        for part in 0..PARTS {
            for (ledger, times) in [(&*self, 1), (saved, u64::MAX)] {
                for entry in ledger.entries.part(part)? {
                    let sum = sums.entry(entry.key).or_default();
                    *sum = sum.wrapping_add(entry.hash.wrapping_mul(times));
                }
            }
            for (key, hash) in sums.drain().filter(|(_, hash)| *hash != 0) {
                changed.insert(key);
                differences.push(key, Entry { key, hash })?;
            }
        }
        // Once the differences outweigh the rows, the rows are saved afresh.
        if saved.entries.len() + differences.len() <= 2 * self.entries.len() {
            self.scanned = Some(std::mem::replace(&mut self.entries, differences));
            self.kept = saved.entries.len();
        }
        Ok(())
    }

    /// Takes back the hashes that the scan gave to `keys`.
    pub fn forget(&mut self, keys: &KeySet) -> Result<()> {
        for part in 0..PARTS {
            for Entry { key, hash } in self.scanned.as_ref().unwrap_or(&self.entries).part(part)? {
                if keys.contains(key) {
                    self.entries.push(key, Entry { key, hash: hash.wrapping_neg() })?;
                }
            }
        }
        Ok(())
    }

    pub fn save(&self, database: &mut dyn Database, store: &Store) -> Result<Witness> {
        if self.kept == 0 {
            store.clear_hashes(database, self.side)?;
        }
        if self.entries.len() > 0 {
            let mut parts = (0..PARTS).peekable();
            let mut next_block = || {
                let mut block = Vec::new();
                while let Some(part) = parts.next_if(|_| block.len() < BLOCK * size_of::<Entry>()) {
                    block.extend(
                        self.entries
                            .part(part)?
                            .iter()
                            .flat_map(|entry| [entry.key, entry.hash])
                            .flat_map(u64::to_le_bytes),
                    );
                }
                Ok((!block.is_empty()).then_some(block))
            };
            store.add_hashes(database, self.side, &mut std::iter::from_fn(|| next_block().transpose()))?;
        }
        Ok(Witness::Hashes { entries: self.kept + self.entries.len(), sum: Some(self.sum) })
    }
}
