//! Keys as hashes, and sets of rows that have been picked by their keys.

use arrow::array::Array;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::Spool;
use super::tally::ByHash;
use crate::Result;
use crate::connectors::{Dialect, Operand, any_of};
use crate::types::{Batch, Value, Values};

/// Hashes rows of a batch. At 128 bits, two keys never share a hash.
pub struct RowHasher<'a> {
    columns: Vec<Values<'a>>,
    bytes: Vec<u8>,
}

impl<'a> RowHasher<'a> {
    pub fn new(batch: &'a Batch, columns: impl IntoIterator<Item = usize>) -> Self {
        Self { columns: columns.into_iter().map(|column| batch.column(column)).collect(), bytes: Vec::new() }
    }

    /// The hash of a key, unless part of it is NULL.
    #[inline]
    pub fn key(&mut self, row: usize) -> Option<u128> {
        // The commonest key is hashed in registers, several times faster than through a buffer.
        if let [only] = &self.columns[..]
            && let Value::Int(x) = only.get(row)
        {
            return Some(xxh3_128(&x.to_le_bytes()));
        }
        self.bytes.clear();
        for column in &self.columns {
            match column.get(row) {
                Value::Null => return None,
                // As keys, 0 and -0 are one.
                Value::Float32(x) => Value::Float32(x + 0.0),
                Value::Float64(x) => Value::Float64(x + 0.0),
                value => value,
            }
            .encode(&mut self.bytes);
        }
        Some(xxh3_128(&self.bytes))
    }

    #[inline]
    pub fn content(&mut self, row: usize) -> u64 {
        self.bytes.clear();
        self.columns.iter().for_each(|column| column.get(row).encode(&mut self.bytes));
        xxh3_64(&self.bytes)
    }
}

/// The low halves of keys' hashes. A large set may claim keys that it lacks, which only has a few
/// more rows examined, and in return never takes more than 16 MB.
#[derive(Default)]
pub struct KeySet {
    exact: ByHash<u64, ()>,
    bits: Option<Bits>,
}

impl KeySet {
    const MOST_EXACT: usize = 400_000;
    const BITS: u64 = 1 << 27;

    pub fn insert(&mut self, hash: u64) {
        if let Some(bits) = &mut self.bits {
            return bits.set(hash % Self::BITS);
        }
        self.exact.insert(hash, ());
        if self.exact.len() > Self::MOST_EXACT {
            self.bits = Some(Bits::default());
            std::mem::take(&mut self.exact).into_keys().for_each(|hash| self.insert(hash));
        }
    }

    #[inline]
    pub fn contains(&self, hash: u64) -> bool {
        self.bits.as_ref().map_or_else(|| self.exact.contains_key(&hash), |bits| bits.get(hash % Self::BITS))
    }
}

/// A set of small numbers.
#[derive(Default)]
pub struct Bits(Vec<u64>);

impl Bits {
    pub fn set(&mut self, bit: u64) {
        let word = (bit / 64) as usize;
        if word >= self.0.len() {
            self.0.resize(word + 1, 0);
        }
        self.0[word] |= 1 << (bit % 64);
    }

    pub fn get(&self, bit: u64) -> bool {
        self.0.get((bit / 64) as usize).is_some_and(|word| word >> (bit % 64) & 1 == 1)
    }
}

/// The columns that identify rows, for every row that was scanned, and which of the rows are picked.
#[derive(Default)]
pub struct Picks {
    pub rows: Spool,
    picked: Bits,
    len: u64,
    /// Whether a value in those columns could not be read, so that its row cannot be asked for by value.
    pub has_unreadable: bool,
}

impl Picks {
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Picks the row that was scanned as number `row`.
    pub fn pick(&mut self, row: u64) {
        self.len += u64::from(!self.picked.get(row));
        self.picked.set(row);
    }

    /// Adds rows that are all picked.
    pub fn push_picked(&mut self, rows: Batch) -> Result<()> {
        let first = self.rows.len();
        (first..first + rows.len as u64).for_each(|row| self.pick(row));
        self.rows.push(rows)
    }

    /// Runs `action` as if every row were picked.
    pub fn with_all<T>(&mut self, action: impl FnOnce(&mut Self) -> T) -> T {
        let all = Bits(vec![u64::MAX; self.rows.len().div_ceil(64) as usize]);
        let picked = (std::mem::replace(&mut self.picked, all), std::mem::replace(&mut self.len, self.rows.len()));
        let result = action(self);
        (self.picked, self.len) = picked;
        result
    }

    /// Hands over the picked rows, about `most` at a time and never more.
    pub fn chunks(&mut self, most: usize, each: &mut dyn FnMut(Batch) -> Result<()>) -> Result<()> {
        if self.len == 0 {
            return Ok(());
        }
        let (mut first, mut pending, mut bytes) = (0, Vec::<Batch>::new(), 0);
        for batch in self.rows.batches()? {
            let batch = batch?;
            let picked = batch.filter(|row| self.picked.get(first + row as u64))?;
            first += batch.len as u64;
            bytes += picked.bytes();
            pending.extend((picked.len > 0).then_some(picked));
            if pending.iter().map(|batch| batch.len).sum::<usize>() > most || bytes > 8 << 20 {
                Batch::concat(&std::mem::take(&mut pending))?.slices(most).try_for_each(&mut *each)?;
                bytes = 0;
            }
        }
        Batch::concat(&pending)?.slices(most).try_for_each(each)
    }

    /// Hands over conditions on `operands` that between them hold for the picked rows, and for no row twice.
    pub fn conditions(
        &mut self,
        dialect: &dyn Dialect,
        operands: &[Operand<'_>],
        each: &mut dyn FnMut(String) -> Result<()>,
    ) -> Result<()> {
        let mut has_null = vec![false; operands.len()];
        self.chunks(dialect.most_keys(), &mut |chunk| {
            has_null.iter_mut().zip(&chunk.arrays).for_each(|(seen, array)| *seen |= array.null_count() > 0);
            let whole = chunk.without_nulls()?;
            if whole.len == 0 { Ok(()) } else { each(dialect.one_of(operands, &whole)) }
        })?;
        let nulls: Vec<_> = operands
            .iter()
            .zip(has_null)
            .filter(|(_, seen)| *seen)
            .map(|(operand, _)| format!("{} is null", operand.sql))
            .collect();
        if nulls.is_empty() { Ok(()) } else { each(any_of(nulls)) }
    }
}
