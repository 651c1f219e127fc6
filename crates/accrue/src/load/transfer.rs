//! Moves the selected rows: read, map and fit on one thread, bulk write on another.

use std::sync::Arc;

use arrow::array::StringArray;

use super::bad_rows::{BadRow, Fatal};
use super::members::Members;
use super::sample::Sample;
use super::steps::{FAULT, RANK, ROW};
use super::{Load, inline};
use crate::changes::{Changes, Gone, KeySet, Note, RowHasher, Selection};
use crate::connectors::{Batches, Database, Sink, any_of};
use crate::layout::{Field, Inside, Layout, Mapper, Role};
use crate::source::{Read, Source};
use crate::threads::pipe;
use crate::types::{Batch, Column, Fill, Type};
use crate::{Action, Error, ErrorKind, Mode, OnBadRow, Phase, Result, Row};

/// Up to so many rows are read in the way that takes the fewest round trips.
const FEW_ROWS: u64 = 1000;

/// What a transfer moved.
#[derive(Default)]
pub struct Moved {
    /// The rows that were written, and those that were read to get them.
    pub rows: u64,
    pub read: u64,
    pub has_faults: bool,
    /// Whether the stage says which of two rows is the later.
    pub is_ranked: bool,
    pub sample: Vec<Row>,
    /// The rows themselves in SQL, if they were too few to make a stage for.
    pub inline: Option<String>,
}

pub struct Transfer<'a> {
    pub load: &'a Load<'a>,
    pub layout: &'a Layout,
    pub source: &'a mut dyn Source,
    /// The target as something to read from.
    pub relation: &'a str,
    pub target_is_empty: bool,
    pub inside: Option<&'a Inside>,
}

impl Transfer<'_> {
    /// Whether the selected rows are all new, and need nothing done to them in the target's SQL.
    pub fn can_be_direct(layout: &Layout, changes: &Changes, target_is_empty: bool) -> bool {
        let are_new = match changes.gone {
            _ if target_is_empty => true,
            Gone::Everything => true,
            // A unique key refuses a row that is not new after all.
            Gone::Nothing => {
                let is_respelled = layout.columns(&layout.key).iter().any(|column| column.respelled);
                changes.are_all_new && layout.is_key_enforced() && layout.deleted_at.is_none() && !is_respelled
            }
            _ => false,
        };
        let written = layout.written();
        let wants_default =
            |column: &Column| column.fill == Fill::Default && written.iter().all(|own| own.name != column.name);
        are_new
            && !layout.is_cluster
            && layout.dialect.bulk_loads_as_it_inserts(&layout.table, layout.table.columns.iter().any(wants_default))
            && (target_is_empty || layout.lookups.is_empty())
            && layout.fields.iter().all(Field::is_plain)
            && !matches!(changes.selection, Selection::Nothing)
    }

    /// Whether a bad row is sure to fail the run, whatever else is in the source and the target.
    pub(super) fn must_fail(&self) -> bool {
        let is_certain = match self.layout.mode {
            Mode::Insert => self.target_is_empty,
            Mode::Upsert => self.layout.is_key_unique,
            _ => true,
        };
        is_certain
            && self.load.pipeline.settings.on_bad_row == OnBadRow::Fail
            && self.load.options.action != Action::Verify
    }

    /// Writes straight into the target. Fails with a conflict if the rows need the stage after all.
    pub fn fill_target(
        &mut self,
        target: &mut dyn Database,
        changes: &mut Changes,
        members: &[Members<'_>],
    ) -> Result<Moved> {
        let layout = self.layout;
        let columns: Vec<Column> = layout.written().into_iter().cloned().collect();
        let (written, mut sample) = (layout.fields_where(|role| role != Role::Helper), Sample::default());
        let (mut note, mut is_foreseen) = (std::mem::take(&mut changes.target), false);
        let prepare = |mapped: Batch, _: u64| {
            let (mut rows, mut fits) = (mapped.project(&written), mapped.faults.is_empty());
            for members in members {
                fits &= members.look_up(&mapped, &mut rows)?;
            }
            if !fits {
                return Err(Error::new(ErrorKind::Conflict, "a row does not fit"));
            }
            sample.add(&rows, &columns);
            if let Note::Ledger(ledger) = &mut note {
                is_foreseen = ledger.add_written(layout, &rows)?;
            }
            Ok(rows)
        };
        let moved = self.pump(changes, false, prepare, |batches| {
            target.write(&layout.target(), &columns, !layout.exists, batches)
        })?;
        changes.target = match note {
            Note::Ledger(ledger) if is_foreseen => Note::EmptyLedger(ledger),
            other => other,
        };
        Ok(Moved { sample: sample.rows, ..moved })
    }

    /// Makes the stage and fills it, unless nothing is selected.
    pub fn fill_stage(&mut self, target: &mut dyn Database, changes: &mut Changes) -> Result<Option<Moved>> {
        let (layout, dialect) = (self.layout, self.layout.dialect);
        if matches!(changes.selection, Selection::Nothing) {
            return Ok(None);
        }
        let is_ranked = layout.mode == Mode::Upsert && !layout.is_key_unique && self.source.is_ordered();
        let staged = |field: &Field| {
            if field.needs_vetting { dialect.column(&field.column.name, Type::TEXT) } else { field.column.clone() }
        };
        let mut columns: Vec<Column> = layout.fields.iter().map(staged).collect();
        columns.extend(is_ranked.then(|| dialect.column(RANK, Type::INT64)));
        columns.extend([dialect.column(ROW, Type::INT64), dialect.column(FAULT, Type::TEXT)]);
        let create = |target: &mut dyn Database| {
            dialect.create_stage(&columns).iter().try_for_each(|statement| target.defer(statement))
        };
        if let Some(inside) = self.inside {
            create(target)?;
            return self.fill_inside(inside, target, changes, &columns, is_ranked).map(Some);
        }

        let (mut has_faults, mut inline) = (false, None);
        let prepare = |rows: Batch, first: u64| {
            has_faults |= !rows.faults.is_empty();
            Ok(with_faults(layout, rows, layout.places.is_none().then_some(first)))
        };
        let may_be_inline = inline::is_possible(self.load, layout, self.expected(changes));
        let write = |batches: Batches<'_>| {
            let first = batches.take(if may_be_inline { 2 } else { 0 }).collect::<Result<Vec<_>>>()?;
            inline = inline::rows(dialect, &columns, &first);
            if inline.is_some() {
                return Ok(());
            }
            create(target)?;
            target.write(dialect.stage(), &columns, false, &mut first.into_iter().map(Ok).chain(batches))
        };
        let moved = self.pump(changes, is_ranked, prepare, write)?;
        Ok(Some(Moved { has_faults, inline, ..moved }))
    }

    /// About how many rows are selected.
    fn expected(&self, changes: &Changes) -> Option<u64> {
        match &changes.selection {
            Selection::Where(None) => changes.extracted.or(self.source.shape().estimate),
            Selection::Picked(picks, _) => Some(picks.len()),
            _ => changes.counted,
        }
    }

    /// Runs the selected rows through `prepare`, which is told how many came before, and on to `write`.
    fn pump(
        &mut self,
        changes: &mut Changes,
        is_ranked: bool,
        mut prepare: impl FnMut(Batch, u64) -> Result<Batch> + Send,
        write: impl FnOnce(Batches<'_>) -> Result<()>,
    ) -> Result<Moved> {
        let (layout, progress, must_fail) = (self.layout, self.load.progress, self.must_fail());
        let expected = self.expected(changes);
        progress.phase(Phase::Loading, expected)?;
        let how = Read { ranked: is_ranked, is_few: expected.is_some_and(|rows| rows <= FEW_ROWS), ..Read::default() };
        let source = &mut *self.source;
        let produce = move |send: Sink<'_>| {
            let (mut rows, mut fatal) = (0, Fatal::new(layout, must_fail));
            let read = read(source, layout, changes, how, &mut |batch| {
                if fatal.takes(&batch)? {
                    return Ok(());
                }
                let len = batch.len;
                send(prepare(batch, rows)?)?;
                rows += len as u64;
                progress.advance(len)
            })?;
            fatal.finish().map(|()| Moved { rows, read, is_ranked, ..Moved::default() })
        };
        pipe(produce, write)
    }
}

/// Mapped rows as the stage takes them: numbered from `first` unless they have numbers, and with what is wrong with each.
pub fn with_faults(layout: &Layout, mut rows: Batch, first: Option<u64>) -> Batch {
    let mut faults = vec![None; rows.len];
    for (row, bad) in BadRow::all_in(layout, &rows) {
        faults[row] = Some(serde_json::to_string(&bad).expect("a bad row is plain data"));
    }
    if let Some(first) = first {
        rows.push_integers(first as i64..first as i64 + rows.len as i64);
    }
    rows.push(Type::TEXT, Arc::new(StringArray::from(faults)));
    rows
}

/// Conditions that between them select the rows, or `None` if the source cannot be asked for them.
pub fn conditions(
    source: &mut dyn Source,
    layout: &Layout,
    changes: &mut Changes,
) -> Result<Option<Vec<Option<String>>>> {
    let picks = match &mut changes.selection {
        Selection::Nothing => return Ok(Some(Vec::new())),
        Selection::Where(condition) | Selection::Differing(condition) => return Ok(Some(vec![condition.clone()])),
        Selection::Picked(picks, _) => picks,
    };
    let Some(source) = source.sql() else { return Ok(None) };
    let dialect = source.dialect();
    // Past some number, one scan beats the lookups.
    let rows = picks.rows.len().max(changes.extracted.unwrap_or(0));
    let most = if layout.is_key_unique { (rows / 20).clamp(200_000, 1_000_000) } else { dialect.most_keys() as u64 };
    if picks.len() == rows && picks.len() > 10_000 || picks.len() > most || picks.has_unreadable {
        return Ok(None);
    }
    let mut conditions = Vec::new();
    picks.conditions(dialect, &source.operands(&Mapper::new(layout, &layout.key).reads), &mut |condition| {
        conditions.push(condition);
        Ok(())
    })?;
    // Rows that share a key must come from one statement, to be ranked together and read only once.
    Ok(Some(if layout.is_key_unique {
        conditions.into_iter().map(Some).collect()
    } else {
        vec![Some(any_of(conditions))]
    }))
}

/// Hands over the selected rows, mapped, then ranked if `how` says so, and placed. Returns how many rows were read.
fn read(source: &mut dyn Source, layout: &Layout, changes: &mut Changes, how: Read<'_>, each: Sink<'_>) -> Result<u64> {
    let (mapper, placed) = (Mapper::of_all(layout), layout.places.is_some());
    let conditions = conditions(source, layout, changes)?;
    let mut ledger = if let Note::EmptyLedger(ledger) = &mut changes.source { Some(ledger) } else { None };
    let hashed = ledger.is_some().then_some(&mapper.reads[..]);
    let wanted: Option<&KeySet> = if let Selection::Picked(_, keys) = &changes.selection { Some(keys) } else { None };
    let (keys, mut read) = (Mapper::new(layout, &layout.key), 0);
    let locators: Vec<usize> =
        keys.reads.iter().filter_map(|column| mapper.reads.iter().position(|read| read == column)).collect();
    for filter in conditions.unwrap_or_else(|| vec![None]) {
        source.read(
            Read { columns: &mapper.reads, filter: filter.as_deref(), hashed, placed, ..how },
            &mut |mut rows| {
                read += rows.len as u64;
                if let Some(wanted) = wanted {
                    let keys = keys.map(&rows.project(&locators))?;
                    let mut hasher = RowHasher::new(&keys, 0..layout.key.len());
                    rows = rows.filter(|row| hasher.key(row).is_none_or(|key| wanted.contains(key as u64)))?;
                }
                let mut mapped = mapper.map(&rows)?;
                if let Some(ledger) = &mut ledger {
                    ledger.add_rows(&mapped, &layout.key, rows.integers(mapper.reads.len()), 1)?;
                }
                for integers in &rows.arrays[mapper.reads.len() + usize::from(hashed.is_some())..] {
                    mapped.push(Type::INT64, integers.clone());
                }
                if mapped.len == 0 { Ok(()) } else { each(mapped) }
            },
        )?;
    }
    Ok(read)
}
