//! Finds changes in rows that have no key. Such rows can be told apart only by the period that they
//! fall in, so a change anywhere in one has all of it examined.

use super::cursor::Range;
use super::periods::{Cut, Periods, differing, digests};
use super::{COMPARE, Changes, FIRST_LOAD, Gone, Marks, Note, Selection, Survey, Window, cut};
use crate::connectors::{Database, Mark, Written, all_of};
use crate::layout::{Field, Mapper};
use crate::state::{Digests, Witness};
use crate::threads::both;
use crate::types::Column;
use crate::{Action, Mode, Result};

pub(super) fn find(survey: &mut Survey<'_>, window: Option<Window>, marks: Marks, changes: &mut Changes) -> Result<()> {
    let conditions = match window {
        Some(Window::Periods(periods)) => survey.conditions(&periods),
        Some(Window::Cursor(range)) => {
            let conditions = in_range(survey, &range).map(|(ours, theirs, _)| (ours, theirs));
            changes.strategy = "cursor";
            if conditions.is_none() {
                survey.progress.notice(
                    "comparing rows instead of using the cursor: without a key, the cursor must be loaded as a column",
                );
            }
            conditions
        }
        None => None,
    };
    changes.gone = if survey.wants_gone() { Gone::Unstaged } else { Gone::Nothing };
    match conditions {
        Some((ours, theirs)) => {
            changes.selection = Selection::Where(Some(ours));
            changes.scope = Some(all_of(changes.scope.take().into_iter().chain([theirs])));
        }
        None => everywhere(survey, marks, changes)?,
    }
    Ok(())
}

/// Conditions on the source and on the target, known as `t`, for the rows in a range, and the target's column
/// that holds the cursor, if one does.
pub(super) fn in_range<'a>(survey: &mut Survey<'a>, range: &Range) -> Option<(String, String, &'a Column)> {
    let (layout, cursor) = (survey.layout, survey.source.cursor()?);
    let holds_cursor = |field: &&Field| {
        let (from, to) = (field.given.ty, field.column.ty);
        field.expression.as_column() == Some(cursor)
            && !layout.rounding
            && (from.union(to).is_some() && !to.is_text() || layout.dialect.keeps_dates_as_text() && !from.is_number())
    };
    let (column, source) = (&layout.fields.iter().find(holds_cursor)?.column, survey.source.sql()?);
    let ours = range.condition(source.dialect(), &source.operand(cursor));
    Some((ours, range.condition(layout.dialect, &layout.dialect.operand("t", column)), column))
}

fn everywhere(survey: &mut Survey<'_>, marks: Marks, changes: &mut Changes) -> Result<()> {
    let (layout, settings) = (survey.layout, &survey.pipeline.settings);
    changes.strategy = if survey.target_is_empty { FIRST_LOAD } else { COMPARE };
    changes.selection = Selection::Where(None);
    let will_have_window = changes.position.as_ref().is_some_and(|position| position.settled.is_some())
        || settings.lookback.is_some()
        || settings.follows.is_some();
    // A query that stays in its database is staged for the price of a digest of it.
    let is_worth_it = survey.source.sql().is_some_and(|source| source.is_table() || !survey.is_inside);
    if will_have_window || !is_worth_it || survey.options.action == Action::Verify {
        return Ok(());
    }

    let dated = layout.partition.and_then(|(field, _)| survey.pushed_down(field));
    let [source_mark, target_mark] = if dated.is_some() { [None, None] } else { marks };
    // Without a snapshot, a digest would stand for other rows than those that are fetched after it.
    if source_mark.is_none() && survey.source.sql().is_some_and(|source| !source.database.has_snapshot()) {
        return Ok(());
    }
    let saved = survey.state.filter(|_| !survey.has_rejects() && !survey.target_is_empty);
    let (saved_source, saved_target) =
        (saved.and_then(|state| state.source.as_ref()), saved.and_then(|state| state.target.as_ref()));
    let theirs = cut(layout, "t").filter(|_| dated.is_some());
    let target = format!("{} as t", survey.relation);
    let (ours, theirs) = both(
        || {
            let source = survey.source.sql().expect("the source is in SQL");
            let hash = source.dialect().row_hash(&source.operands(&Mapper::of_all(layout).reads));
            let (column, from) = (dated.map(|column| source.operand(column).column.clone()), source.from(None));
            let ours = column
                .as_ref()
                .zip(theirs.as_ref())
                .map(|(column, theirs)| Cut { column: source.dialect().operand("", column), ..*theirs });
            Look::take(&mut *source.database, source_mark, &hash, &from, ours.as_ref(), saved_source)
        },
        || Look::take(survey.target, target_mark, &layout.row_hash(), &target, theirs.as_ref(), saved_target),
    )?;

    if let (Some(source_changes), Some(target_changes)) = (&ours.changed, &theirs.changed) {
        changes.strategy = "digest";
        changes.extracted = Some(ours.rows);
        let changed = source_changes.iter().chain(target_changes).copied();
        match layout.partition.filter(|_| dated.is_some()) {
            _ if source_changes.is_empty() && target_changes.is_empty() => {
                (changes.selection, changes.gone) = (Selection::Nothing, Gone::Nothing)
            }
            Some((_, every)) => {
                let mut periods = Periods::of(every, changed);
                // When the source's oldest row goes back in time, older rows of the target stop being kept.
                if let (Witness::Digests(now), Some(Witness::Digests(before))) = (&ours.witness, saved_source) {
                    let [now, before] =
                        [now, before].map(|digests| digests.keys().find_map(|period| period.parse().ok()));
                    now.zip(before)
                        .filter(|(now, before)| now < before)
                        .inspect(|(now, before)| periods.add_days(*now, *before));
                }
                let (source, target) = survey.conditions(&periods).expect("the column is pushed down");
                (changes.selection, changes.scope) = (Selection::Where(Some(source)), Some(target));
            }
            None if layout.mode == Mode::Replace && !source_changes.is_empty() => changes.gone = Gone::Everything,
            None => changes.strategy = COMPARE,
        }
    }
    changes.source = Note::Witness(ours.witness);
    changes.target = match theirs.witness {
        Witness::Digests(before) => Note::Digests { by_period: dated.is_some(), before: Some(before) },
        mark => Note::Witness(mark),
    };
    Ok(())
}

/// One side as it is now.
pub(super) struct Look {
    pub witness: Witness,
    rows: u64,
    /// The periods that have changed since it was saved, if that is known.
    pub changed: Option<Vec<super::periods::Period>>,
}

impl Look {
    pub fn take(
        database: &mut dyn Database,
        mark: Option<Mark>,
        hash: &str,
        from: &str,
        cut: Option<&Cut<'_>>,
        saved: Option<&Witness>,
    ) -> Result<Self> {
        let Some(Mark { token, written, .. }) = mark else {
            let now: Digests = digests(database, hash, from, cut)?;
            let changed =
                if let Some(Witness::Digests(saved)) = saved { Some(differing(&now, saved).collect()) } else { None };
            return Ok(Self {
                rows: now.values().map(|(rows, _)| rows).sum(),
                witness: Witness::Digests(now),
                changed,
            });
        };
        let Written { rows, written: written_rows, .. } =
            database.find_written(from, written.as_deref().unwrap_or("1 = 0"), None)?;
        let changed = match saved {
            Some(Witness::Mark { rows: before, .. }) if written.is_some() => {
                Some(if written_rows > 0 || rows != *before { vec![None] } else { Vec::new() })
            }
            _ => None,
        };
        Ok(Self { witness: Witness::Mark { token, rows }, rows, changed })
    }
}
