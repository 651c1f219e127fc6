//! Small records, sorted by the hash of their key into parts that each fit in memory.
//!
//! Two tallies are joined part by part, so the number of keys is bounded by the disk alone.

use std::collections::HashMap;
use std::fs::File;
use std::hash::{BuildHasherDefault, Hasher};
use std::io::{Read, Seek, SeekFrom, Write};

use bytemuck::Pod;

use crate::{Error, Result};

pub const PARTS: usize = 256;
/// A part is written out each time it reaches this size, so a tally holds at most 4 MB.
const BLOCK_BYTES: usize = 16 << 10;

pub fn spill_error(error: impl std::fmt::Display) -> Error {
    let folder = std::env::temp_dir();
    Error::failed(format!("cannot keep keys in {}: {error}", folder.display())).help("set TMPDIR to a folder with room")
}

pub struct Tally<T> {
    parts: Vec<Part<T>>,
    /// Has no name, so nothing is left behind by a run that is killed.
    file: Option<File>,
    blocks: u64,
    len: u64,
}

#[derive(Clone)]
struct Part<T> {
    /// The numbers of its blocks in the file.
    blocks: Vec<u64>,
    rest: Vec<T>,
}

impl<T: Pod> Default for Tally<T> {
    fn default() -> Self {
        Self { parts: vec![Part { blocks: Vec::new(), rest: Vec::new() }; PARTS], file: None, blocks: 0, len: 0 }
    }
}

impl<T: Pod> Tally<T> {
    const BLOCK: usize = BLOCK_BYTES / size_of::<T>();

    pub fn len(&self) -> u64 {
        self.len
    }

    #[inline]
    pub fn push(&mut self, hash: u64, record: T) -> Result<()> {
        let part = (hash >> 32) as usize % PARTS;
        self.parts[part].rest.push(record);
        self.len += 1;
        if self.parts[part].rest.len() == Self::BLOCK { self.spill(part).map_err(spill_error) } else { Ok(()) }
    }

    #[cold]
    fn spill(&mut self, part: usize) -> std::io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let part = &mut self.parts[part];
        file.seek(SeekFrom::End(0))?;
        file.write_all(bytemuck::cast_slice(&part.rest))?;
        part.rest.clear();
        part.blocks.push(self.blocks);
        self.blocks += 1;
        Ok(())
    }

    /// The records of one part, in the order in which they came.
    pub fn part(&self, part: usize) -> Result<Vec<T>> {
        let part = &self.parts[part];
        let spilled = part.blocks.len() * Self::BLOCK;
        let mut records = bytemuck::zeroed_vec(spilled + part.rest.len());
        for (block, into) in part.blocks.iter().zip(records.chunks_mut(Self::BLOCK)) {
            let mut file = self.file.as_ref().expect("a block was written");
            file.seek(SeekFrom::Start(block * size_of_val(into) as u64)).map_err(spill_error)?;
            file.read_exact(bytemuck::cast_slice_mut(into)).map_err(spill_error)?;
        }
        records[spilled..].copy_from_slice(&part.rest);
        Ok(records)
    }
}

/// A map whose keys are hashes already.
pub type ByHash<K, V> = HashMap<K, V, BuildHasherDefault<Unhashed>>;

#[derive(Default)]
pub struct Unhashed(u64);

impl Hasher for Unhashed {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, _: &[u8]) {
        unreachable!("keys are integers")
    }

    fn write_u64(&mut self, hash: u64) {
        self.0 = hash;
    }

    fn write_u128(&mut self, hash: u128) {
        self.0 = hash as u64;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_back_from_the_disk_in_order() {
        let mut tally = Tally::default();
        (0..30_000u64).try_for_each(|n| tally.push((n % 3) << 32, n)).unwrap();
        assert!(tally.file.is_some());
        for part in 0..3 {
            assert_eq!(tally.part(part).unwrap(), (part as u64..30_000).step_by(3).collect::<Vec<_>>());
        }
    }
}
