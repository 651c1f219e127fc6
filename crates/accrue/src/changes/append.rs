//! Tells the new rows of files from those that `append` has met, so that each row of each file is added once.
//!
//! Rows with no key may well be equal, so the target cannot say which are new: its copy of a row may be from a file
//! that is gone. A new row is added whatever the target holds. Only the others are paired off with the target's.

use std::collections::HashMap;

use bytemuck::{Pod, Zeroable};

use super::tally::{ByHash, PARTS, Tally};
use super::{Changes, Ledger, RowHasher, Survey};
use crate::files::{NEW, Past, Print, file_of};
use crate::layout::Mapper;
use crate::source::Read;
use crate::{Action, Result};

/// The side under which the hashes of files' rows are saved, each with the id of its file's [`Print`].
const SIDE: &str = "files";

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Row {
    hash: u64,
    place: i64,
    /// How many rows of its file come before it.
    number: u64,
}

/// The good rows that are to be read.
struct Rows {
    all: Tally<Row>,
    /// For each file that has some.
    prints: Vec<Option<Print>>,
    has_known: bool,
}

pub(super) fn find(survey: &mut Survey<'_>, is_intact: bool, target_rows: u64) -> Result<Changes> {
    let previous = survey.previous.filter(|_| !survey.target_is_empty);
    let loaded = previous.map_or(&[][..], |state| &state.files);
    // With no word of what was loaded, the target is all that there is to go by.
    let is_blind = loaded.is_empty() || survey.options.full;
    let pasts = survey.files().pasts(if is_blind { &[] } else { loaded })?;
    let skips = !is_blind && survey.files().set_pasts(&pasts, is_intact);
    let mut changes = if skips { survey.new_rows()? } else { survey.compare()? };

    let start = |past: &Past<'_>| if let Past::Start(old) = past { old.print } else { None };
    let mut rows = Rows::read(survey, pasts.iter().map(|past| start(past).filter(|_| skips)).collect())?;
    if !is_blind && !skips {
        let left = previous.and_then(|state| state.target.as_ref()).map_or(0, |target| target.rows());
        rows.find_overwritten(survey, &pasts)?;
        rows.find_loaded_by_others(survey, target_rows.saturating_sub(left))?;
    }
    if skips || !rows.has_known {
        changes.scope = Some("1 = 0".to_owned());
    }
    // A file that has grown with no print has none for its first rows.
    for (print, past) in rows.prints.iter_mut().zip(&pasts).filter(|_| skips) {
        print.take_if(|_| matches!(past, Past::Start(old) if old.print.is_none()));
    }
    if survey.options.action == Action::Run && !survey.options.is_backfill() {
        rows.save(survey, skips && pasts.iter().any(|past| start(past).is_some()))?;
    }
    changes.files = survey.files().seen(loaded, is_intact);
    changes.files.iter_mut().rev().zip(rows.prints.iter().rev()).for_each(|(file, print)| file.print = *print);
    Ok(changes)
}

/// The fields by which rows are hashed. The target may respell the others, and a row that is wrongly taken for
/// one that was met is still compared in full.
fn fields(survey: &Survey<'_>) -> Vec<usize> {
    survey.layout.compared().into_iter().filter(|&field| !survey.layout.fields[field].needs_vetting).collect()
}

/// The hashes of the target's rows.
fn held(survey: &mut Survey<'_>) -> Result<Tally<u64>> {
    let (fields, mut held, from) = (fields(survey), Tally::default(), format!("{} as t", survey.relation));
    let (one, progress) = (survey.layout.dialect.column("", crate::types::Type::INT64), survey.progress);
    let mut operands = survey.layout.operands("t", &fields);
    operands.push(crate::connectors::Operand { sql: survey.layout.dialect.flag("1 = 1"), column: &one });
    survey.target.select(&operands, &from, None, &mut |rows| {
        let mut hasher = RowHasher::new(&rows, 0..fields.len());
        (0..rows.len).map(|row| hasher.content(row)).try_for_each(|hash| held.push(hash, hash))?;
        progress.control.check()
    })?;
    Ok(held)
}

/// Takes one from the count of `key`, if there is one to take.
fn take(counts: &mut ByHash<u64, u64>, key: u64) -> bool {
    counts.get_mut(&key).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
}

fn count(keys: impl IntoIterator<Item = u64>) -> ByHash<u64, u64> {
    let mut counts = ByHash::default();
    keys.into_iter().for_each(|key| *counts.entry(key).or_default() += 1);
    counts
}

/// The rows that a file has in common with the one that it overwrote.
#[derive(Clone, Default)]
struct Overlap {
    rows: u64,
    /// The numbers of the first and the last.
    span: Option<(u64, u64)>,
    has_old_first: bool,
    has_old_last: bool,
}

impl Overlap {
    /// Whether they are more than chance: half of the smaller file, or where one file ends and the other starts.
    fn is_kept(&self, rows: u64, old_rows: u64) -> bool {
        let is_run = |first: u64| self.span == Some((first, first + self.rows - 1));
        2 * self.rows >= rows.min(old_rows)
            || self.has_old_last && is_run(0)
            || self.has_old_first && is_run(rows - self.rows)
    }
}

impl Rows {
    /// Hashes the rows that are not left out, and adds them to `prints`.
    fn read(survey: &mut Survey<'_>, prints: Vec<Option<Print>>) -> Result<Self> {
        let (fields, progress) = (fields(survey), survey.progress);
        let mapper = Mapper::new(survey.layout, &fields);
        let mut rows = Self { all: Tally::default(), prints, has_known: false };
        survey.source.read(Read { columns: &mapper.reads, placed: true, ..Read::default() }, &mut |batch| {
            let mapped = mapper.map(&batch)?;
            let (mut hasher, mut is_bad) = (RowHasher::new(&mapped, 0..fields.len()), vec![false; batch.len]);
            mapped.faults.iter().for_each(|fault| is_bad[fault.row] = true);
            for (row, &place) in batch.integers(mapper.reads.len()).iter().enumerate().filter(|(n, _)| !is_bad[*n]) {
                let hash = hasher.content(row);
                let new = || Print { id: uuid::Uuid::new_v4().as_u64_pair().1, rows: 0, first: hash, last: hash };
                let print = rows.prints[file_of(place)].get_or_insert_with(new);
                rows.all.push(hash, Row { hash, place, number: print.rows })?;
                (print.rows, print.last) = (print.rows + 1, hash);
                rows.has_known |= place < NEW;
            }
            progress.control.check()
        })?;
        Ok(rows)
    }

    /// An overwritten file is either an edit, whose rows have been met but for those that it gains, or a new file.
    fn find_overwritten(&mut self, survey: &mut Survey<'_>, pasts: &[Past<'_>]) -> Result<()> {
        let former = |(file, past): (usize, &Past<'_>)| match past {
            Past::Overwritten(old) => Some((file, old.print)),
            _ => None,
        };
        let mut formers: HashMap<usize, Option<Print>> = pasts.iter().enumerate().filter_map(former).collect();
        if formers.is_empty() {
            return Ok(());
        }
        // Hashes that are missing, or were made under other settings, have the target stand in for the old file.
        let saved =
            if survey.state.is_some() { Ledger::load(SIDE, survey.target, survey.store)? } else { Ledger::new(SIDE) };
        let mut sizes = ByHash::<u64, u64>::default();
        for part in 0..PARTS {
            saved.part(part)?.for_each(|(_, id)| *sizes.entry(id).or_default() += 1);
        }
        formers.values_mut().for_each(|print| *print = print.filter(|print| sizes.get(&print.id) == Some(&print.rows)));
        let held = if formers.values().any(Option::is_none) { held(survey)? } else { Tally::default() };

        let (mut overlaps, files) = (vec![Overlap::default(); pasts.len()], survey.files());
        for part in 0..PARTS {
            let mut counts = count(saved.part(part)?.map(|(hash, id)| hash ^ id).chain(held.part(part)?));
            for Row { hash, place, number } in self.all.part(part)? {
                let Some(old) = formers.get(&file_of(place)) else { continue };
                if take(&mut counts, hash ^ old.map_or(0, |old| old.id)) {
                    files.know_row(place);
                    let overlap = &mut overlaps[file_of(place)];
                    let (first, last) = overlap.span.unwrap_or((number, number));
                    (overlap.rows, overlap.span) = (overlap.rows + 1, Some((first.min(number), last.max(number))));
                    overlap.has_old_first |= old.is_none_or(|old| old.first == hash);
                    overlap.has_old_last |= old.is_none_or(|old| old.last == hash);
                }
            }
        }
        for (file, overlap) in overlaps.iter().enumerate().filter(|(_, overlap)| overlap.rows > 0) {
            let (Past::Overwritten(old), Some(print)) = (pasts[file], self.prints[file]) else { continue };
            let (name, shared, rows) = (survey.files().name_of(file), overlap.rows, print.rows);
            let verdict = if overlap.is_kept(rows, old.print.map_or(old.rows, |print| print.rows)) {
                self.has_known = true;
                "as an edit, and adding only the others"
            } else {
                survey.files().know_file(file, false);
                "as a new file, and adding them all"
            };
            let notice =
                format!("{name} was overwritten, and had {shared} of its {rows} rows before; taking it {verdict}");
            survey.progress.notice(&notice);
        }
        Ok(())
    }

    /// Where someone else has added `gained` rows to the target, a file may have been loaded without a word of it.
    fn find_loaded_by_others(&mut self, survey: &mut Survey<'_>, gained: u64) -> Result<()> {
        if gained == 0 {
            return Ok(());
        }
        let (held, files) = (held(survey)?, survey.files());
        // For each file, its new rows, unless the target lacks one.
        let mut found = vec![Some(0); self.prints.len()];
        for part in 0..PARTS {
            let mut counts = count(held.part(part)?);
            let (new, known): (Vec<_>, Vec<_>) =
                self.all.part(part)?.into_iter().partition(|row| files.is_new(row.place));
            known.iter().for_each(|row| _ = take(&mut counts, row.hash));
            for row in new {
                let found = &mut found[file_of(row.place)];
                *found = found.filter(|_| take(&mut counts, row.hash)).map(|rows| rows + 1);
            }
        }
        for file in (0..found.len()).filter(|&file| found[file].is_some_and(|rows| (1..=gained).contains(&rows))) {
            files.know_file(file, true);
            self.has_known = true;
        }
        Ok(())
    }

    fn save(&self, survey: &mut Survey<'_>, keeps_saved: bool) -> Result<()> {
        let mut ledger = Ledger::new(SIDE);
        for part in 0..PARTS {
            for row in self.all.part(part)? {
                let Some(print) = self.prints[file_of(row.place)] else { continue };
                ledger.add(row.hash.into(), print.id as i64)?;
            }
        }
        if keeps_saved {
            ledger.keep_saved();
        }
        ledger.save(survey.target, survey.store).map(drop)
    }
}
