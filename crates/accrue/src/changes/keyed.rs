//! Finds changes in rows that have a key.

use std::collections::BTreeSet;

use super::census::{self, Outcome, Rules, Scan, Side, TargetScan};
use super::cursor::Range;
use super::periods::{Cut, Period, Periods};
use super::seal::{Finding, Seal};
use super::{
    COMPARE, Changes, FIRST_LOAD, Gone, KeySet, Ledger, Marks, Note, Picks, Selection, Survey, Window, cut, integers,
    recheck,
};
use crate::layout::Mapper;
use crate::source::Source;
use crate::state::Witness;
use crate::threads::both;
use crate::{Action, Mode, Phase, Result};

/// With more changed rows than this, looking each up costs more than streaming every key.
fn most_probed(rows: u64) -> u64 {
    (rows / 10).max(10_000)
}

pub(super) fn find(survey: &mut Survey<'_>, window: Option<Window>, marks: Marks, changes: &mut Changes) -> Result<()> {
    match window {
        Some(Window::Cursor(range)) => in_range(survey, &range, changes),
        Some(Window::Periods(periods)) => in_periods(survey, periods, changes),
        None => everywhere(survey, marks, changes),
    }
}

struct Census {
    source: Side,
    target: Side,
    outcome: Outcome,
}

impl<'a> Survey<'a> {
    fn target_scan<'s>(&self, scan: Scan<'s>) -> TargetScan<'s>
    where
        'a: 's,
    {
        let (layout, relation, progress) = (self.layout, self.relation, self.progress);
        TargetScan { layout, relation, scan, keeps_keys: self.wants_gone(), progress }
    }

    fn scan_both(&mut self, source: Scan<'_>, target: Scan<'_>) -> Result<(Side, Side)> {
        let (layout, progress) = (self.layout, self.progress);
        progress.phase(Phase::Comparing, self.source.shape().estimate.filter(|_| source.filter.is_none()))?;
        let target = self.target_scan(target);
        both(|| census::scan_source(self.source, layout, source, progress), || target.run(self.target))
    }

    fn rules<'w>(&self, wanted: &'w KeySet) -> Rules<'w> {
        let renews_repeats =
            matches!(self.layout.mode, Mode::Replace | Mode::Partition) && self.options.action != Action::Verify;
        Rules { wanted, missing: true, repeated: self.compares(), renews_repeats }
    }

    fn conclude(&self, Census { source, target, outcome }: Census, changes: &mut Changes) {
        let renews = outcome.target_repeats > 0 && self.rules(&self.rejected).renews_repeats;
        (changes.repeats, changes.target_repeats) = (outcome.repeats, outcome.target_repeats);
        if source.picks.len() > 0 {
            changes.selection = Selection::Picked(Box::new(source.picks), outcome.picked);
        }
        if self.wants_gone() && target.picks.len() > 0 {
            changes.gone = if renews { Gone::Renewed } else { Gone::Keys }(Box::new(target.picks));
        }
    }
}

impl Census {
    fn join((mut source, mut target): (Side, Side), rules: Rules<'_>) -> Result<Self> {
        let outcome = census::join(&mut source, &mut target, rules)?;
        Ok(Self { source, target, outcome })
    }
}

fn in_range(survey: &mut Survey<'_>, range: &Range, changes: &mut Changes) -> Result<()> {
    let column = survey.source.cursor().expect("a range is a cursor's");
    let source = survey.source.sql().expect("a range is in SQL");
    let condition = range.condition(source.dialect(), &source.operand(column));
    // A row with no cursor is always in range, and must not win over a later row with its key that is not.
    let undated = source.from(Some(&format!("{} is null", source.dialect().ordered(&source.operand(column)))));
    let hides_rivals = !survey.layout.is_key_unique && (!range.takes_nulls || source.database.any(&undated)?);
    changes.strategy = "cursor";
    if !(survey.wants_gone() || survey.has_rejects() || hides_rivals) {
        changes.selection = Selection::Where(Some(condition));
        return Ok(());
    }
    let sides = survey.scan_both(Scan { flag: Some(&condition), ..Scan::default() }, Scan::default())?;
    let census =
        Census::join(sides, Rules { missing: range.takes_nulls, repeated: false, ..survey.rules(&survey.rejected) })?;
    changes.extracted = Some(census.source.picks.len());
    survey.conclude(census, changes);
    changes.repeats = 0;
    Ok(())
}

/// Examines some periods, and with them any that a key has moved to or from.
fn in_periods(survey: &mut Survey<'_>, mut periods: Periods, changes: &mut Changes) -> Result<()> {
    let content = !survey.is_inside;
    loop {
        let (ours, theirs) = survey.conditions(&periods).expect("a window can be pushed down");
        let scan = |filter| Scan { filter: Some(filter), content, ..Scan::default() };
        let mut census = Census::join(survey.scan_both(scan(&ours), scan(&theirs))?, survey.rules(&survey.rejected))?;
        changes.transferred += if content { census.source.rows } else { 0 };
        let examined = periods.clone();
        // What a pipeline follows has rewritten both periods of a row that moved.
        if survey.pipeline.settings.follows.is_none() {
            moved(survey, &mut census)?.into_iter().for_each(|period| periods.add(period));
        }
        if periods == examined {
            changes.extracted = Some(census.source.rows);
            survey.conclude(census, changes);
            if survey.is_inside {
                (changes.selection, changes.repeats) = (Selection::Where(Some(ours)), 0);
            }
            return Ok(());
        }
    }
}

/// The periods in which the target holds the rows that were picked, and the source those that seem gone.
fn moved(survey: &mut Survey<'_>, census: &mut Census) -> Result<BTreeSet<Period>> {
    let (layout, mut periods) = (survey.layout, BTreeSet::new());
    let theirs = cut(layout, "t").expect("the table is partitioned");
    target_conditions(survey, &mut census.source.picks, &mut |survey, condition| {
        periods.extend(theirs.periods(survey.target, &format!("{} as t where {condition}", survey.relation))?);
        Ok(())
    })?;

    let source = survey.source.sql().expect("a window is in SQL");
    let copied = |field: usize| layout.fields[field].expression.as_column().expect("a window needs plain columns");
    let (key, dialect) = (layout.key.iter().map(|&field| copied(field)).collect::<Vec<_>>(), source.dialect());
    let dated = source.operand(copied(layout.partition.expect("the table is partitioned").0)).column.clone();
    census.target.picks.chunks(dialect.most_keys(), &mut |gone| {
        let keys = recheck::as_in_source(&gone, &source.operands(&key))?;
        if keys.len > 0 {
            let from = source.from(Some(&dialect.one_of(&source.operands(&key), &keys)));
            periods
                .extend(Cut { column: dialect.operand("", &dated), ..theirs }.periods(&mut *source.database, &from)?);
        }
        Ok(())
    })?;
    Ok(periods)
}

/// Hands over conditions on the target, known as `t`, for the keys of picked source rows.
fn target_conditions<'a>(
    survey: &mut Survey<'a>,
    picks: &mut Picks,
    each: &mut dyn FnMut(&mut Survey<'a>, String) -> Result<()>,
) -> Result<()> {
    let layout = survey.layout;
    let mapper = Mapper::new(layout, &layout.key);
    picks.chunks(layout.dialect.most_keys(), &mut |rows| match mapper.map(&rows)?.without_nulls()? {
        keys if keys.len == 0 => Ok(()),
        keys => each(survey, layout.dialect.one_of(&layout.operands("t", &layout.key), &keys)),
    })
}

fn everywhere(survey: &mut Survey<'_>, [source_mark, target_mark]: Marks, changes: &mut Changes) -> Result<()> {
    let (layout, state, settings) = (survey.layout, survey.state, &survey.pipeline.settings);
    let is_followed = matches!(changes.target, Note::Digests { .. });
    changes.are_all_new = !survey.compares() && layout.is_key_unique;
    if integers::applies(survey) && !survey.target_is_empty && integers::find(survey, changes)? {
        changes.strategy = "keys";
        return Ok(());
    }
    let target_mark = target_mark.filter(|_| !is_followed);
    // Hashes pay only where the next run could not use a window, and would otherwise read whole rows.
    let will_have_window = changes.position.as_ref().is_some_and(|position| position.settled.is_some())
        || settings.mode == Mode::Partition && settings.lookback.is_some()
        || is_followed;
    let keeps_hashes = survey.compares()
        && survey.options.action != Action::Verify
        && !will_have_window
        && !survey.is_inside
        && survey.source.sql().is_some();
    let hashes = [&source_mark, &target_mark].map(|mark| keeps_hashes && mark.is_none());
    let written = [&source_mark, &target_mark].map(|mark| mark.as_ref().and_then(|mark| mark.written.as_deref()));
    if let Some(mark) = &source_mark {
        changes.source = Note::Witness(Witness::Mark { token: mark.token.clone(), rows: 0 });
    }
    let note_target = |changes: &mut Changes, rows: u64| {
        if let Some(mark) = &target_mark {
            changes.target = Note::Witness(Witness::Mark { token: mark.token.clone(), rows });
        }
    };

    if survey.target_is_empty {
        (changes.strategy, changes.selection) = (FIRST_LOAD, Selection::Where(None));
        note_target(changes, 0);
        if hashes[0] {
            changes.source = Note::EmptyLedger(Ledger::new(Ledger::SIDES[0]));
        }
        if hashes[1] {
            changes.target = Note::Ledger(Ledger::new(Ledger::SIDES[1]));
        }
        return Ok(());
    }

    let saved = [state.and_then(|state| state.source.as_ref()), state.and_then(|state| state.target.as_ref())];
    let has_ledger = [0, 1].map(|side| hashes[side] && matches!(saved[side], Some(Witness::Hashes { .. })));
    let seal = Seal::of(target_mark.as_ref(), hashes[1], saved[1]).filter(|_| !survey.has_rejects());
    let (mut target_rows, mut scanned) = (None, None);
    if let Some((ours, seal)) = written[0].zip(seal) {
        let (is_enough, counted) = by_marks(survey, ours, seal, changes)?;
        target_rows = counted;
        if is_enough {
            changes.strategy = source_mark.as_ref().map_or("", |mark| mark.name);
            return Ok(());
        }
    } else if let Some(seal) = seal.filter(|_| has_ledger[0] && !survey.wants_gone()) {
        (scanned, target_rows) = by_ledger(survey, seal, changes)?;
        if scanned.is_none() {
            changes.strategy = "hashes";
            return Ok(());
        }
    }

    let is_known = (0..2).all(|side| written[side].is_some() || has_ledger[side]);
    let content = survey.compares() && !is_known;
    if content && survey.is_inside {
        (changes.strategy, changes.selection) = (COMPARE, Selection::Where(None));
        if survey.wants_gone() && survey.target.has_snapshot() {
            changes.gone = Gone::Unstaged;
        } else if survey.wants_gone() {
            // The stage may lack a row that moved while it was filled, so the keys decide.
            let census =
                Census::join(survey.scan_both(Scan::default(), Scan::default())?, survey.rules(&survey.rejected))?;
            changes.gone = Gone::Keys(Box::new(census.target.picks));
        }
    } else {
        let scan = |side: usize| Scan {
            filter: None,
            flag: written[side].filter(|_| survey.compares() && !content),
            hashes: hashes[side],
            content,
        };
        let (mut source, mut target) = match scanned {
            Some(source) => (source, survey.target_scan(scan(1)).run(survey.target)?),
            None => survey.scan_both(scan(0), scan(1))?,
        };
        let mut wanted = std::mem::take(&mut survey.rejected);
        for (side, ledger) in [&mut source.ledger, &mut target.ledger].into_iter().enumerate() {
            let Some(mut ledger) = ledger.take() else { continue };
            if has_ledger[side] {
                ledger.compare(&Ledger::load(Ledger::SIDES[side], survey.target, survey.store)?, &mut wanted)?;
            }
            *[&mut changes.source, &mut changes.target][side] = Note::Ledger(ledger);
        }
        changes.strategy = match &source_mark {
            _ if content => COMPARE,
            _ if !survey.compares() => "keys",
            Some(mark) => mark.name,
            None => "hashes",
        };
        changes.extracted = Some(source.rows);
        changes.transferred = if content { source.rows } else { 0 };
        if layout.versions.is_none() && layout.deleted_at.is_none() {
            target_rows = target_rows.or(Some(target.rows));
        }
        survey.conclude(Census::join((source, target), survey.rules(&wanted))?, changes);
    }
    if target_mark.is_some() {
        note_target(changes, target_rows.map_or_else(|| survey.target.count(survey.relation), Ok)?);
    }
    Ok(())
}

/// If the seal holds, only the source rows whose hashes have changed can matter. Otherwise returns the source's
/// scan, for a comparison. Also returns the number of rows in the target, if it counted them.
fn by_ledger(survey: &mut Survey<'_>, seal: Seal<'_>, changes: &mut Changes) -> Result<(Option<Side>, Option<u64>)> {
    let (layout, progress) = (survey.layout, survey.progress);
    progress.phase(Phase::Comparing, survey.source.shape().estimate)?;
    let (mut source, (finding, saved)) = both(
        || census::scan_source(survey.source, layout, Scan { hashes: true, ..Scan::default() }, progress),
        || {
            let finding = seal.check(survey.target, layout, survey.relation)?;
            let saved = finding.intact.is_some().then(|| Ledger::load(Ledger::SIDES[0], survey.target, survey.store));
            Ok((finding, saved.transpose()?))
        },
    )?;
    let Some((note, saved)) = finding.intact.zip(saved) else { return Ok((Some(source), finding.rows)) };
    let (mut ledger, mut wanted) = (source.ledger.take().expect("the scan took hashes"), KeySet::default());
    ledger.compare(&saved, &mut wanted)?;
    (changes.source, changes.target, changes.extracted) = (Note::Ledger(ledger), note, Some(source.rows));
    let census = Census::join((source, Side::default()), Rules { missing: false, ..survey.rules(&wanted) })?;
    survey.conclude(census, changes);
    Ok((None, finding.rows))
}

/// If the seal holds, only source rows that were written can matter. Returns whether that settled it, and the
/// number of rows in the target if it counted them.
fn by_marks(survey: &mut Survey<'_>, ours: &str, seal: Seal<'_>, changes: &mut Changes) -> Result<(bool, Option<u64>)> {
    let (layout, progress) = (survey.layout, survey.progress);
    let (written, Finding { intact, rows: target_rows, live }) = both(
        || {
            let source = survey.source.sql().expect("a mark is in SQL");
            let (from, estimate) = (source.from(None), source.shape().estimate);
            source.database.find_written(&from, ours, estimate)
        },
        || seal.check(survey.target, layout, survey.relation),
    )?;
    let Some(note) = intact else { return Ok((false, target_rows)) };
    let (mut missing, mut selection) = (0, Selection::Nothing);
    if written.written > 0 && survey.compares() {
        selection = Selection::Where(Some(written.condition.clone()));
    }
    if written.written > 0 && (!survey.compares() || survey.wants_gone()) {
        if written.written > most_probed(written.rows) {
            return Ok((false, target_rows));
        }
        let mut source = census::scan_source(
            survey.source,
            layout,
            Scan { filter: Some(&written.condition), ..Scan::default() },
            progress,
        )?;
        let mut target = Side::default();
        let scan = TargetScan { layout, relation: survey.relation, scan: Scan::default(), keeps_keys: false, progress };
        source.picks.with_all(|all| {
            target_conditions(survey, all, &mut |survey, condition| scan.add_to(&mut target, survey.target, &condition))
        })?;
        let census = Census::join((source, target), survey.rules(&KeySet::default()))?;
        missing = census.outcome.missing;
        if !survey.compares() && census.source.picks.len() == written.written {
            selection = Selection::Where(Some(written.condition));
        } else if !survey.compares() && census.source.picks.len() > 0 {
            selection = Selection::Picked(Box::new(census.source.picks), census.outcome.picked);
        }
    }
    // Every source key is in the target or missing from it, so any further row there is gone.
    if survey.wants_gone() && live + missing != written.rows {
        let mut by_keys = Changes::default();
        if !(integers::are_ordered(survey) && integers::find(survey, &mut by_keys)?) {
            return Ok((false, target_rows));
        }
        changes.gone = by_keys.gone;
    }
    (changes.selection, changes.extracted, changes.target) = (selection, Some(written.rows), note);
    changes.counted = Some(written.written);
    Ok((true, target_rows))
}
