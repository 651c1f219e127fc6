//! Compares the keys of the source with those of the target, and picks the rows worth a closer look.
//!
//! Both sides stream their keys at once, each with whatever tells of a change: a flag that the
//! database computes, a hash for the ledger, or the whole row. Picking too much is harmless, because
//! the stage is compared with the target again before anything is written.

use bytemuck::{Pod, Zeroable};

use super::keys::{KeySet, Picks, RowHasher};
use super::ledger::Ledger;
use super::tally::{ByHash, PARTS, Tally};
use crate::Result;
use crate::connectors::{Database, Operand, list};
use crate::control::Progress;
use crate::layout::{Layout, Mapper};
use crate::source::{Read, Source};
use crate::types::{Batch, Type};

/// What one side reports of each row beside its key.
#[derive(Clone, Copy, Default)]
pub struct Scan<'a> {
    /// Holds for the rows to scan.
    pub filter: Option<&'a str>,
    /// Holds for rows that have changed.
    pub flag: Option<&'a str>,
    /// Whether to keep the database's hash of each row in a ledger.
    pub hashes: bool,
    /// Whether to read whole rows and hash them here.
    pub content: bool,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    key: [u64; 2],
    content: u64,
    /// Twice the row's number in the scan, plus one if it is flagged.
    row: u64,
}

impl Entry {
    fn key(&self) -> u128 {
        u128::from(self.key[1]) << 64 | u128::from(self.key[0])
    }
}

/// One side's rows.
#[derive(Default)]
pub struct Side {
    entries: Tally<Entry>,
    pub picks: Picks,
    pub ledger: Option<Ledger>,
    pub rows: u64,
}

impl Side {
    fn new(scan: &Scan<'_>, side: &'static str) -> Self {
        Self { ledger: scan.hashes.then(|| Ledger::new(side)), ..Self::default() }
    }

    /// `rows` starts with the key, and `extras` ends with the flag and the hash that `scan` asks for.
    fn add(&mut self, scan: &Scan<'_>, rows: &Batch, key_len: usize, compared: usize, extras: &Batch) -> Result<()> {
        let last = extras.arrays.len() - 1;
        let flags = scan.flag.map(|_| extras.integers(last - usize::from(scan.hashes)));
        let mut faulty = vec![false; rows.len];
        rows.faults.iter().for_each(|fault| faulty[fault.row] = true);
        let hashes = scan.hashes.then(|| extras.integers(last));
        let (mut keys, mut contents) = (RowHasher::new(rows, 0..key_len), RowHasher::new(rows, key_len..compared));
        for row in 0..rows.len {
            let number = self.rows + row as u64;
            let Some(key) = keys.key(row) else {
                self.picks.pick(number);
                continue;
            };
            let is_flagged = faulty[row] || flags.is_some_and(|flags| flags[row] == 1);
            let content = if scan.content { contents.content(row) } else { 0 };
            let entry =
                Entry { key: [key as u64, (key >> 64) as u64], content, row: number * 2 + u64::from(is_flagged) };
            self.entries.push(key as u64, entry)?;
            if let Some((ledger, hashes)) = self.ledger.as_mut().zip(hashes) {
                ledger.add(key, hashes[row])?;
            }
        }
        self.rows += rows.len as u64;
        Ok(())
    }
}

/// The key's fields, and then for a scan of content the other fields that are compared.
fn fields(layout: &Layout, scan: &Scan<'_>) -> Vec<usize> {
    let others = layout.compared().into_iter().filter(|field| scan.content && !layout.key.contains(field));
    layout.key.iter().copied().chain(others).collect()
}

/// Scans the source. Its picks hold the source columns from which the key is mapped.
pub fn scan_source(source: &mut dyn Source, layout: &Layout, scan: Scan<'_>, progress: Progress<'_>) -> Result<Side> {
    let fields = fields(layout, &scan);
    let mapper = Mapper::new(layout, &fields);
    let position = |column: &usize| mapper.reads.iter().position(|read| read == column).unwrap_or(0);
    let locators: Vec<usize> = Mapper::new(layout, &layout.key).reads.iter().map(position).collect();
    let extras: Vec<String> =
        scan.flag.zip(source.sql()).map(|(flag, sql)| sql.dialect().flag(flag)).into_iter().collect();
    let all = Mapper::of_all(layout).reads;
    let hashed = scan.hashes.then_some(&all[..]);
    if let Some(sql) = source.sql().filter(|_| scan.hashes) {
        let query = format!("select {} from {}", list(sql.operands(&all), |operand| operand.sql), sql.from(None));
        sql.database.expect_hashing(&query)?;
    }

    let mut side = Side::new(&scan, Ledger::SIDES[0]);
    source.read(
        Read { columns: &mapper.reads, filter: scan.filter, extras: &extras, hashed, ..Read::default() },
        &mut |rows| {
            side.add(&scan, &mapper.map(&rows)?, layout.key.len(), fields.len(), &rows)?;
            let locators = rows.project(&locators);
            side.picks.has_unreadable |= !locators.faults.is_empty();
            side.picks.rows.push(locators)?;
            progress.advance(rows.len)
        },
    )?;
    Ok(side)
}

/// Scans the live rows of the target, which `relation` gives.
pub struct TargetScan<'a> {
    pub layout: &'a Layout,
    pub relation: &'a str,
    pub scan: Scan<'a>,
    /// Whether to keep the keys, so that those that the source lacks can be picked.
    pub keeps_keys: bool,
    pub progress: Progress<'a>,
}

impl TargetScan<'_> {
    pub fn run(&self, database: &mut dyn Database) -> Result<Side> {
        let mut side = Side::new(&self.scan, Ledger::SIDES[1]);
        self.add_to(&mut side, database, self.scan.filter.unwrap_or("1 = 1"))?;
        Ok(side)
    }

    /// Adds the rows for which `filter` holds.
    pub fn add_to(&self, side: &mut Side, database: &mut dyn Database, filter: &str) -> Result<()> {
        let (layout, scan) = (self.layout, &self.scan);
        let (fields, integer) = (fields(layout, scan), layout.dialect.column("", Type::INT64));
        let mut operands = layout.operands("t", &fields);
        operands.extend(scan.flag.map(|flag| Operand { sql: layout.dialect.flag(flag), column: &integer }));
        let key: Vec<usize> = (0..layout.key.len()).collect();
        let from = format!("{} as t where {} and {filter}", self.relation, layout.is_live());
        let each = &mut |rows: Batch| {
            side.add(scan, &rows, key.len(), fields.len(), &rows)?;
            if self.keeps_keys {
                let keys = rows.project(&key);
                side.picks.has_unreadable |= !keys.faults.is_empty();
                side.picks.rows.push(keys)?;
            }
            self.progress.control.check()
        };
        if scan.hashes {
            database.select_hashed(&operands, (operands.len(), &layout.hashed()), &from, each)
        } else {
            database.select(&operands, &from, None, each)
        }
    }
}

/// Which keys to pick, beside those that are flagged or whose content differs.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    /// Keys that are known to need a look.
    pub wanted: &'a KeySet,
    pub missing: bool,
    /// Keys that several rows share on either side.
    pub repeated: bool,
    /// Whether target rows that share a key count as gone, to be written again as one.
    pub renews_repeats: bool,
}

/// What a join found, beside the picks that it leaves in both sides.
#[derive(Default)]
pub struct Outcome {
    pub picked: KeySet,
    /// Keys that only the source has.
    pub missing: u64,
    /// Source rows that repeat a key which was not picked.
    pub repeats: u64,
    /// Target rows that repeat a key which the source has.
    pub target_repeats: u64,
}

#[derive(Default)]
struct Slot {
    content: u64,
    in_source: u32,
    in_target: u32,
    is_picked: bool,
}

/// Picks in `source` the rows to look at, and in `target` the rows whose key the source lacks.
pub fn join(source: &mut Side, target: &mut Side, rules: Rules<'_>) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    let mut slots = ByHash::<u128, Slot>::default();
    for part in 0..PARTS {
        let (ours, theirs) = (source.entries.part(part)?, target.entries.part(part)?);
        let mut needs_pass = false;
        for entry in &theirs {
            let slot = slots.entry(entry.key()).or_default();
            slot.is_picked |= entry.row % 2 == 1 || rules.repeated && slot.in_target > 0;
            (slot.content, slot.in_target) = (entry.content, slot.in_target.saturating_add(1));
        }
        let mut matched = 0;
        for entry in &ours {
            let slot = slots.entry(entry.key()).or_default();
            let differs = if slot.in_target == 0 { rules.missing } else { slot.content != entry.content };
            slot.is_picked |= differs
                || entry.row % 2 == 1
                || rules.repeated && slot.in_source > 0
                || rules.wanted.contains(entry.key[0]);
            if slot.in_source == 0 {
                outcome.missing += u64::from(slot.in_target == 0);
                outcome.target_repeats += u64::from(slot.in_target.saturating_sub(1));
                matched += usize::from(slot.in_target > 0);
            }
            needs_pass |= slot.in_source > 0;
            slot.in_source = slot.in_source.saturating_add(1);
            if slot.is_picked {
                source.picks.pick(entry.row / 2);
                outcome.picked.insert(entry.key[0]);
            }
        }
        // A key's later row may have picked it after an earlier one was passed over.
        if needs_pass {
            ours.iter()
                .filter(|entry| slots[&entry.key()].is_picked)
                .for_each(|entry| source.picks.pick(entry.row / 2));
            let unpicked = slots.values().filter(|slot| !slot.is_picked);
            outcome.repeats += unpicked.map(|slot| u64::from(slot.in_source.saturating_sub(1))).sum::<u64>();
        }
        if matched < theirs.len() {
            let is_gone = |slot: &Slot| slot.in_source == 0 || rules.renews_repeats && slot.in_target > 1;
            theirs
                .iter()
                .filter(|entry| is_gone(&slots[&entry.key()]))
                .for_each(|entry| target.picks.pick(entry.row / 2));
        }
        slots.clear();
    }
    (source.entries, target.entries) = Default::default();
    Ok(outcome)
}
