//! A source that has no snapshot may change between the scan and the fetch, and a scan can pass over a row
//! that moves. So a key that seems gone is looked up again, and a row's hash is that of the row as it is fetched.

use std::collections::HashSet;

use super::{Changes, Gone, Note, Picks, RowHasher, Selection, Survey};
use crate::Result;
use crate::connectors::Operand;
use crate::layout::{Layout, Mapper};
use crate::source::{Read, Source};
use crate::types::{Batch, fit};

/// Where keys cannot be asked for by value, the source is scanned once for each so many.
const MOST_SCANNED: usize = 500_000;

pub(super) fn hash_when_fetched(survey: &mut Survey<'_>, changes: &mut Changes) -> Result<()> {
    if survey.source.sql().is_some_and(|source| !source.database.has_snapshot())
        && let (Note::Ledger(ledger), Selection::Picked(_, keys)) = (&mut changes.source, &changes.selection)
    {
        ledger.forget(keys)?;
        changes.source = match std::mem::take(&mut changes.source) {
            Note::Ledger(ledger) => Note::EmptyLedger(ledger),
            other => other,
        };
    }
    Ok(())
}

pub(super) fn confirm_gone(survey: &mut Survey<'_>, changes: &mut Changes) -> Result<()> {
    let (picks, renewed) = match (&mut changes.gone, &changes.selection) {
        (Gone::Renewed(picks), Selection::Picked(_, staged)) => (picks, Some(staged)),
        (Gone::Keys(picks), _) => (picks, None),
        _ => return Ok(()),
    };
    let Some(source) = survey.source.sql().filter(|source| !source.database.has_snapshot()) else { return Ok(()) };
    let layout = survey.layout;
    let copied = |&field: &usize| {
        let field = &layout.fields[field];
        field.expression.as_column().filter(|_| field.given.ty.union(field.column.ty).is_some())
    };
    let columns: Option<Vec<usize>> = layout.key.iter().map(copied).collect();
    let most = if columns.is_some() { source.dialect().most_keys() } else { MOST_SCANNED };
    let mut confirmed = Picks::default();
    confirmed.has_unreadable = picks.has_unreadable;
    picks.chunks(most, &mut |gone| {
        let mut hasher = RowHasher::new(&gone, 0..layout.key.len());
        let mut unseen: HashSet<u128> = (0..gone.len).filter_map(|row| hasher.key(row)).collect();
        match &columns {
            Some(columns) => {
                let keys = as_in_source(&gone, &source.operands(columns))?;
                if keys.len > 0 {
                    let filter = source.dialect().one_of(&source.operands(columns), &keys);
                    strike_off(source, layout, Some(&filter), &mut unseen)?;
                }
            }
            None => strike_off(source, layout, None, &mut unseen)?,
        }
        let goes = |key: u128| unseen.contains(&key) || renewed.is_some_and(|staged| staged.contains(key as u64));
        confirmed.push_picked(gone.filter(|row| hasher.key(row).is_none_or(goes))?)
    })?;
    **picks = confirmed;
    Ok(())
}

/// Takes out of `unseen` the keys of the source rows for which `filter` holds.
fn strike_off(
    source: &mut dyn Source,
    layout: &Layout,
    filter: Option<&str>,
    unseen: &mut HashSet<u128>,
) -> Result<()> {
    let mapper = Mapper::new(layout, &layout.key);
    source.read(Read { columns: &mapper.reads, filter, ..Read::default() }, &mut |rows| {
        let keys = mapper.map(&rows)?;
        let mut hasher = RowHasher::new(&keys, 0..layout.key.len());
        for key in (0..keys.len).filter_map(|row| hasher.key(row)) {
            unseen.remove(&key);
        }
        Ok(())
    })
}

/// Those of the target's keys that the source's `columns` can hold, as values of theirs.
pub(super) fn as_in_source(keys: &Batch, columns: &[Operand<'_>]) -> Result<Batch> {
    let mut fitted = Batch::empty(keys.len);
    columns.iter().enumerate().try_for_each(|(n, operand)| fit(keys, n, operand.column, false, &mut fitted))?;
    fitted.without_nulls()
}
