//! How the files of a source stand to those that earlier runs loaded.

use std::collections::{HashMap, HashSet};

use super::places::{NEW, file_of, line_of};
use super::set::Part;
use super::{Files, Seen, name};
use crate::Result;

/// What a file was when the last run saw it.
#[derive(Clone, Copy)]
pub enum Past<'a> {
    Nothing,
    /// Itself or its first lines, perhaps under another name.
    Start(&'a Seen),
    /// Other contents under its name, which are now gone.
    Overwritten(&'a Seen),
}

impl Files {
    /// What to remember: a trace of the files in `loaded` that are gone, and then these.
    pub fn seen(&self, loaded: &[Seen], is_target_intact: bool) -> Vec<Seen> {
        let hashes = self.hashes();
        let gone = loaded.iter().filter(|old| !hashes.contains(&*old.hash)).map(|old| old.trace(!is_target_intact));
        gone.chain(self.parts.iter().map(|part| part.seen.clone())).collect()
    }

    fn hashes(&self) -> HashSet<&str> {
        self.parts.iter().map(|part| &*part.seen.hash).collect()
    }

    /// Leaves out each file that is a copy of one before it.
    pub fn drop_copies(&mut self) {
        let mut hashes = HashSet::new();
        self.parts.retain(|part| hashes.insert(part.seen.hash.clone()));
    }

    /// Leaves out the rows of `loaded`, if they are all still there and come before every other. Says whether it did.
    pub fn skip_in_order(&mut self, loaded: &[Seen]) -> Result<bool> {
        for (n, old) in loaded.iter().enumerate() {
            let Some(part) = self.parts.get(n) else { return Ok(false) };
            let may_have_grown = n + 1 == loaded.len() && old.size < part.seen.size;
            let is_start = old.hash == part.seen.hash || may_have_grown && old.has_grown_into(&part.path)?;
            if !is_start || part.seen.takes_back(old) {
                return Ok(false);
            }
        }
        self.parts.iter_mut().zip(loaded).for_each(|(part, old)| part.skipped = old.rows);
        Ok(true)
    }

    /// Each file's past among `loaded`.
    pub fn pasts<'a>(&self, loaded: &'a [Seen]) -> Result<Vec<Past<'a>>> {
        let by_hash: HashMap<&str, &Seen> = loaded.iter().map(|old| (&*old.hash, old)).collect();
        // Only the last contents of a name can have grown or been overwritten.
        let mut left: HashMap<&str, &Seen> = loaded.iter().map(|old| (&*old.path, old)).collect();
        let hashes = self.hashes();
        left.retain(|_, old| !hashes.contains(&*old.hash));

        let mut starts: Vec<_> = self.parts.iter().map(|part| by_hash.get(&*part.seen.hash).copied()).collect();
        for is_renamed in [false, true] {
            for (part, start) in self.parts.iter().zip(&mut starts).filter(|(_, start)| start.is_none()) {
                let may_be = |old: &&Seen| old.size < part.seen.size && (old.path != part.seen.path) == is_renamed;
                let mut candidates: Vec<&Seen> = left.values().copied().filter(may_be).collect();
                candidates.sort_by_key(|old| std::cmp::Reverse(old.size));
                for old in candidates.into_iter().filter(|old| old.rows > 0) {
                    if old.has_grown_into(&part.path)? {
                        *start = left.remove(&*old.path);
                        break;
                    }
                }
            }
        }
        let pasts = self.parts.iter().zip(starts).map(|(part, start)| match (start, left.get(&*part.seen.path)) {
            (Some(old), _) => Past::Start(old),
            (None, Some(old)) => Past::Overwritten(old),
            (None, None) => Past::Nothing,
        });
        Ok(pasts.collect())
    }

    /// Has every row be new that does not belong to a file's start. If those that do are sure to be in a target
    /// that `is_intact`, and no file was overwritten, they are left out. Says whether they are.
    pub fn set_pasts(&mut self, pasts: &[Past<'_>], is_intact: bool) -> bool {
        let is_sure = |(part, past): (&Part, &Past<'_>)| match past {
            Past::Nothing => true,
            Past::Start(old) => !old.is_doubted && !part.seen.takes_back(old),
            Past::Overwritten(_) => false,
        };
        let skips = is_intact && self.parts.iter().zip(pasts).all(is_sure);
        for (part, past) in self.parts.iter_mut().zip(pasts) {
            part.known = if let Past::Start(old) = past { old.rows } else { 0 };
            part.skipped = if skips { part.known } else { 0 };
        }
        skips
    }

    /// Whether the row that was read at `place` is still held to be new.
    pub fn is_new(&self, place: i64) -> bool {
        place >= NEW && !self.parts[file_of(place)].known_lines.get(line_of(place))
    }

    /// Has the row at `place` not be new.
    pub fn know_row(&mut self, place: i64) {
        self.parts[file_of(place)].known_lines.set(line_of(place));
    }

    /// Has no row of a file be new, or else every row.
    pub fn know_file(&mut self, file: usize, is_known: bool) {
        let part = &mut self.parts[file];
        (part.known, part.known_lines) = (if is_known { u64::MAX } else { 0 }, Default::default());
    }

    pub fn name_of(&self, file: usize) -> String {
        name(&self.parts[file].path)
    }
}
