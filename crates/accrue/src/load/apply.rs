//! Takes the steps in order. `run` executes them; `plan` and `verify` count the rows of the very same ones.

use super::Load;
use super::bad_rows::{self, BadRow, Found};
use super::failpoint::failpoint;
use super::lookups::{self, Relinks};
use super::memory::Written;
use super::steps::{Effect, FAULT, ROW, SAMPLE, Step, Steps};
use super::transfer::Moved;
use crate::changes::periods::{Periods, differing, digests};
use crate::changes::{self, Changes, Gone, Note, Spool};
use crate::connectors::{Database, all_of, any_of};
use crate::layout::Layout;
use crate::state::Store;
use crate::types::{Column, Type, time};
use crate::{Action, Change, Error, ErrorKind, Mode, OnBadRow, Report, Result, Row};

pub struct Apply<'a> {
    load: &'a Load<'a>,
    layout: &'a Layout,
    store: &'a Store,
    steps: Steps<'a>,
    action: Action,
    report: Report,
    written: Written,
    rejects: Spool,
}

impl<'a> Apply<'a> {
    pub fn new(load: &'a Load<'a>, layout: &'a Layout, store: &'a Store, relation: &'a str) -> Self {
        let (steps, action) = (Steps::new(layout, relation), load.options.action);
        Self {
            load,
            layout,
            store,
            steps,
            action,
            report: load.report(),
            written: Written::default(),
            rejects: Spool::default(),
        }
    }

    /// Makes room for a direct load, if the target has rows.
    pub fn empty_target(&mut self, database: &mut dyn Database, changes: &mut Changes) -> Result<()> {
        if matches!(std::mem::take(&mut changes.gone), Gone::Everything) {
            self.take(database, &self.steps.remove("1 = 1")).map(drop)
        } else {
            Ok(())
        }
    }

    /// Accounts for rows that went straight into the target.
    pub fn after_direct(&mut self, database: &mut dyn Database, changes: &mut Changes, moved: Moved) -> Result<()> {
        let layout = self.layout;
        self.build_keys(database)?;
        let may_repeat = !layout.key.is_empty() && !layout.is_key_unique && !layout.is_key_enforced();
        if may_repeat && database.any(&self.steps.repeated_keys(&layout.target()))? {
            return Err(Error::new(ErrorKind::Conflict, "a key is repeated"));
        }
        let all = format!("{} as t", layout.target());
        if let Note::Ledger(ledger) = &mut changes.target {
            ledger.add_target(database, layout, &all, 1)?;
        }
        if let Some(cut) = changes::cut(layout, "t") {
            self.written.periods.extend(cut.periods(database, &all)?);
        }
        self.count_moved(changes, &moved);
        self.written.growth += moved.rows as i64;
        (self.report.counts.rows_inserted, self.report.sample_data) = (moved.rows, moved.sample);
        Ok(())
    }

    fn build_keys(&self, database: &mut dyn Database) -> Result<()> {
        let statements = self.layout.creation.after_rows.iter().filter(|_| self.action == Action::Run);
        statements.into_iter().try_for_each(|statement| database.execute(statement).map(drop))
    }

    fn count_moved(&mut self, changes: &Changes, moved: &Moved) {
        self.report.counts.rows_extracted = changes.extracted.unwrap_or(moved.rows);
        self.report.counts.rows_transferred = moved.read;
    }

    /// Applies the stage, if there is one, and removes what is gone but no older than `oldest`.
    pub fn stage(
        &mut self,
        database: &mut dyn Database,
        changes: &mut Changes,
        moved: Option<Moved>,
        target_is_empty: bool,
        oldest: Option<String>,
        relinks: Relinks,
    ) -> Result<()> {
        let layout = self.layout;
        let has_stage = moved.is_some();
        let moved = moved.unwrap_or_default();
        self.count_moved(changes, &moved);
        let is_young = changes::cut(layout, "t").zip(oldest.as_deref().and_then(time::parse)).map_or(
            "1 = 1".to_owned(),
            |(cut, oldest)| {
                let undated = Periods::of(cut.every, [None]).condition(layout.dialect, &cut.column, &layout.clock.zone);
                any_of([layout.dialect.at_least(&cut.column, oldest), undated])
            },
        );

        let mut may_have_faults = moved.has_faults;
        if moved.rows > 0 {
            may_have_faults |= self.clean(database, &moved, changes)?;
        }
        if !layout.key.is_empty() {
            self.remove_gone(database, changes, has_stage, &is_young)?;
        }
        // A key may clash with one that has just gone, and then it is no clash.
        if let Some(statement) = self.steps.blame_clashes().filter(|_| moved.rows > 0) {
            may_have_faults |= database.execute(&statement)? > 0;
        }
        if may_have_faults {
            self.set_aside(database)?;
        }
        failpoint("cleaned")?;

        match () {
            () if layout.key.is_empty() && has_stage => {
                self.apply_keyless(database, changes, target_is_empty, &is_young)?
            }
            () if moved.rows > 0 => self.apply_keyed(database, changes, target_is_empty)?,
            () => {}
        }
        self.relink(database, relinks, has_stage)?;
        self.build_keys(database)
    }

    /// Leaves at most one good row for each key, and blames the rows that only SQL can find fault with.
    fn clean(&mut self, database: &mut dyn Database, moved: &Moved, changes: &Changes) -> Result<bool> {
        let (layout, dialect, steps) = (self.layout, self.layout.dialect, &self.steps);
        let mut statements = Vec::new();
        for (n, field) in layout.fields.iter().enumerate().filter(|(_, field)| field.needs_vetting) {
            let found = format!("'{{\"Refused\":[{n},' || to_json({}) || ']}}'", steps.name("t", &field.column));
            statements.extend(dialect.convert_staged(&field.column, &steps.blame(&found, "1 = 1")));
        }
        let target_rows = layout.table.estimate.or(changes.extracted).filter(|_| layout.is_key_indexed());
        let mut may_have_faults = !statements.is_empty();
        statements.extend(dialect.prepare_stage(&layout.columns(&layout.key), moved.rows, target_rows));
        statements.iter().try_for_each(|statement| database.execute(statement).map(drop))?;

        if !layout.key.is_empty() && !layout.is_key_unique && database.any(&steps.repeated_keys(dialect.stage()))? {
            let (drops, blame) = steps.collapse(moved.is_ranked);
            for statement in drops {
                self.report.counts.rows_duplicate += database.execute(&statement)?;
            }
            may_have_faults |= database.execute(&blame)? > 0;
        }
        steps.respell_keys().iter().try_for_each(|statement| database.execute(statement).map(drop))?;
        for (n, lookup) in layout.lookups.iter().enumerate().filter(|(_, lookup)| lookup.missing.is_none()) {
            may_have_faults |= database
                .execute(&steps.blame(&steps.found(&Found::Unmatched(n)), &lookups::is_unmatched(steps, lookup)))?
                > 0;
        }
        if layout.mode == Mode::Insert && self.action != Action::Verify && (may_have_faults || moved.has_faults) {
            database.execute(&steps.forgive_loaded())?;
        }
        Ok(may_have_faults)
    }

    /// Fails on the stage's bad rows, or keeps them for `_accrue_rejects`.
    fn set_aside(&mut self, database: &mut dyn Database) -> Result<()> {
        let (layout, dialect) = (self.layout, self.layout.dialect);
        let from = format!("{} as s where {FAULT} is not null", dialect.stage());
        let count = database.count(&from)?;
        let must_fail = self.load.pipeline.settings.on_bad_row == OnBadRow::Fail && self.action != Action::Verify;
        let keeps_all = self.action == Action::Run && !must_fail;
        let (fault, mut first) = (dialect.column(FAULT, Type::TEXT), Vec::new());
        let operands = dialect.operands("s", layout.fields.iter().map(|field| &field.column).chain([&fault]));
        database.select(&operands, &format!("{from} order by {ROW}"), (!keeps_all).then_some(SAMPLE), &mut |rows| {
            let bad = BadRow::staged(layout, &rows);
            first.extend(bad.iter().take(SAMPLE - first.len()).cloned());
            let rejects: Vec<_> = bad
                .into_iter()
                .map(|bad| (crate::Reject { reason: bad.reason(), ..bad.reject }, bad.key_hash))
                .collect();
            self.rejects.push(self.store.reject_rows(&rejects, self.load.clock.now)?)
        })?;
        if must_fail && count > 0 {
            return Err(bad_rows::error(layout, &first, count, true));
        }
        self.report.counts.rows_rejected = count;
        for bad in first.into_iter().filter(|_| self.action != Action::Run) {
            let change = Change { reason: Some(bad.reason()), ..self.change("reject", None, Some(bad.reject.row)) };
            self.report.sample_changes.push(change);
        }
        Ok(())
    }

    fn remove_gone(
        &mut self,
        database: &mut dyn Database,
        changes: &mut Changes,
        has_stage: bool,
        is_young: &str,
    ) -> Result<()> {
        let layout = self.layout;
        let gone = std::mem::take(&mut changes.gone);
        let is_unstaged =
            if has_stage { self.steps.is_unstaged(matches!(gone, Gone::Renewed(_))) } else { "1 = 1".to_owned() };
        let mut remove = |condition: String| {
            let condition = all_of([condition, is_unstaged.clone()]);
            if self.action == Action::Verify {
                self.report.counts.rows_only_in_target +=
                    self.look(database, &self.steps.remove(&condition), "only_in_target")?;
            }
            let step = self.steps.remove(&all_of([condition, is_young.to_owned()]));
            if let Note::Ledger(ledger) = &mut changes.target
                && self.action == Action::Run
            {
                ledger.add_target(database, layout, &step.from, -1)?;
            }
            if changes::removes(self.load.pipeline, self.load.options) {
                self.take(database, &step).map(drop)
            } else {
                Ok(())
            }
        };
        match gone {
            Gone::Nothing => Ok(()),
            Gone::Unstaged | Gone::Everything => remove("1 = 1".to_owned()),
            Gone::Keys(picks) | Gone::Renewed(picks) if picks.has_unreadable => {
                let error = Error::failed(format!(
                    "\"{}\" holds a key that is not of its column's type",
                    layout.table.name.name
                ));
                Err(error.help("correct or delete that row in the target"))
            }
            Gone::Keys(mut picks) | Gone::Renewed(mut picks) => {
                // Where the target takes two keys as one, only the exact one is gone.
                let mut operands = layout.operands("t", &layout.key);
                for operand in
                    operands.iter_mut().filter(|operand| operand.column.loose && operand.column.base != "bpchar")
                {
                    operand.sql = layout.dialect.exact(operand);
                }
                picks.conditions(layout.dialect, &operands, &mut remove)
            }
        }
    }

    fn apply_keyed(&mut self, database: &mut dyn Database, changes: &mut Changes, target_is_empty: bool) -> Result<()> {
        let mut ledger = if let (Note::Ledger(ledger), Action::Run) = (&mut changes.target, self.action) {
            Some(ledger)
        } else {
            None
        };
        let (layout, staged) = (self.layout, self.steps.staged_target_rows());
        let mut is_missing = "1 = 1".to_owned();
        if !target_is_empty {
            is_missing = self.steps.is_missing();
            ledger.iter_mut().try_for_each(|ledger| ledger.add_target(database, layout, &staged, -1))?;
            self.steps.order_versions().iter().try_for_each(|statement| database.execute(statement).map(drop))?;
            if self.action == Action::Verify {
                self.report.counts.rows_different = self.look(database, &self.steps.different(), "different")?;
            }
            self.steps.updates().iter().try_for_each(|step| self.take(database, step).map(drop))?;
            failpoint("updated")?;
        }
        let superseded = if self.action == Action::Run { self.written.superseded } else { 0 };
        self.take(database, &self.steps.insert(&is_missing))?;
        self.report.counts.rows_inserted = self.report.counts.rows_inserted.saturating_sub(superseded);
        ledger.iter_mut().try_for_each(|ledger| ledger.add_target(database, layout, &staged, 1))
    }

    /// Without a key, `append` and `verify` pair off equal rows, and the other modes rewrite the periods that differ.
    fn apply_keyless(
        &mut self,
        database: &mut dyn Database,
        changes: &Changes,
        target_is_empty: bool,
        is_young: &str,
    ) -> Result<()> {
        let (layout, dialect, relation) = (self.layout, self.layout.dialect, self.steps.relation);
        let scope = changes.scope.as_deref().unwrap_or("1 = 1");
        let mut is_new = "1 = 1".to_owned();
        if target_is_empty {
        } else if self.action == Action::Verify {
            let extra = self.steps.remove(&all_of([scope.to_owned(), self.steps.has_no_copy()]));
            self.sample(database, &extra, "only_in_target")?;
            let counts = [dialect.count("*"), dialect.count_where(is_young)].join(", ");
            let [held, young] = database.counts(&format!("select {counts} from {relation} as t where {scope}"))?;
            let paired = database.execute(&self.steps.drop_held(scope))?;
            self.report.counts.rows_only_in_target = held - paired;
            self.report.counts.rows_deleted =
                if layout.mode == Mode::Append { 0 } else { young.saturating_sub(paired) };
        } else if layout.mode == Mode::Append {
            database.execute(&self.steps.drop_held(scope))?;
        } else if matches!(changes.gone, Gone::Everything) {
            self.take(database, &self.steps.remove("1 = 1"))?;
        } else {
            let mut digest = |alias: &str, from: String| {
                digests(
                    database,
                    &dialect.row_hash(&layout.operands(alias, &layout.compared())),
                    &from,
                    changes::cut(layout, alias).as_ref(),
                )
            };
            let staged = digest("s", format!("{} as s where {FAULT} is null", dialect.stage()))?;
            let held = digest("t", format!("{relation} as t where {scope} and {is_young}"))?;
            if staged == held {
                return Ok(());
            }
            let differs = |alias: &str| {
                let condition = |cut: changes::periods::Cut<'_>| {
                    Periods::of(cut.every, differing(&staged, &held)).condition(
                        dialect,
                        &cut.column,
                        &layout.clock.zone,
                    )
                };
                changes::cut(layout, alias).map_or("1 = 1".to_owned(), condition)
            };
            self.take(database, &self.steps.remove(&all_of([differs("t"), scope.to_owned(), is_young.to_owned()])))?;
            is_new = differs("s");
        }
        self.take(database, &self.steps.insert(&is_new)).map(drop)
    }

    fn relink(&mut self, database: &mut dyn Database, relinks: Relinks, has_stage: bool) -> Result<()> {
        let is_unstaged =
            if has_stage && !self.layout.key.is_empty() { self.steps.is_unstaged(false) } else { "1 = 1".to_owned() };
        let (steps, conditions): (Vec<Step>, Vec<String>) =
            lookups::relink(&self.steps, relinks, &is_unstaged).into_iter().unzip();
        if steps.is_empty() {
            return Ok(());
        }
        // A row counts once, however many of its lookups change.
        let from = format!("{} as t where {}", self.steps.relation, any_of(conditions));
        let all = Step { effect: Effect::Update, from, statement: String::new() };
        let rows = database.count(&all.from)?;
        self.report.counts.rows_updated += rows;
        if self.action == Action::Verify {
            self.report.counts.rows_different += rows;
        }
        if rows == 0 {
            return Ok(());
        }
        if let Some(cut) = changes::cut(self.layout, "t") {
            self.written.periods.extend(cut.periods(database, &all.from)?);
        }
        steps
            .iter()
            .filter(|_| self.action == Action::Run)
            .try_for_each(|step| database.execute(&step.statement).map(drop))
    }

    /// Executes a step or counts its rows, and accounts for them.
    fn take(&mut self, database: &mut dyn Database, step: &Step) -> Result<u64> {
        let label = match (self.action, step.effect) {
            (Action::Verify, Effect::Insert) => "missing",
            (Action::Verify, _) => "",
            (_, Effect::Insert) => "insert",
            (_, Effect::Update | Effect::Supersede) => "update",
            (_, Effect::Delete | Effect::Retire) => "delete",
        };
        let is_removal = matches!(step.effect, Effect::Delete | Effect::Retire);
        let has_sample = self.action == Action::Run && (is_removal || self.report.sample_data.len() == SAMPLE);
        if !has_sample && !self.sample(database, step, label)? {
            return Ok(0);
        }
        for alias in [("t", step.effect != Effect::Insert), ("s", !is_removal)]
            .into_iter()
            .filter_map(|(alias, is_there)| is_there.then_some(alias))
        {
            if let Some(cut) = changes::cut(self.layout, alias) {
                self.written.periods.extend(cut.periods(database, &step.from)?);
            }
        }
        let rows =
            if self.action == Action::Run { database.execute(&step.statement)? } else { database.count(&step.from)? };
        let counts = &mut self.report.counts;
        *match step.effect {
            Effect::Insert => &mut counts.rows_inserted,
            Effect::Update | Effect::Supersede => &mut counts.rows_updated,
            Effect::Delete | Effect::Retire => &mut counts.rows_deleted,
        } += rows;
        match step.effect {
            Effect::Insert => self.written.growth += rows as i64,
            Effect::Delete => self.written.growth -= rows as i64,
            Effect::Supersede => self.written.superseded += rows,
            Effect::Update | Effect::Retire => {}
        }
        Ok(rows)
    }

    /// Counts and samples a step's rows without taking it.
    fn look(&mut self, database: &mut dyn Database, step: &Step, label: &str) -> Result<u64> {
        if self.sample(database, step, label)? { database.count(&step.from) } else { Ok(0) }
    }

    /// Keeps the first rows of a step for the report, and says whether it has any.
    fn sample(&mut self, database: &mut dyn Database, step: &Step, label: &str) -> Result<bool> {
        let (layout, dialect) = (self.layout, self.layout.dialect);
        let has_old = step.effect != Effect::Insert && self.action != Action::Run;
        let has_new = !matches!(step.effect, Effect::Delete | Effect::Retire);
        let columns = layout.written();
        let mut sides = [Vec::new(), Vec::new()];
        // The two sides are read apart, since together they may pass a limit on columns.
        let order = if self.action == Action::Run || layout.key.is_empty() {
            String::new()
        } else {
            format!(
                " order by {}",
                crate::connectors::list(layout.operands(if has_new { "s" } else { "t" }, &layout.key), |operand| {
                    operand.sql
                })
            )
        };
        for (side, alias) in [("t", has_old), ("s", has_new)]
            .into_iter()
            .enumerate()
            .filter_map(|(side, (alias, is_there))| is_there.then_some((side, alias)))
        {
            database.select(
                &dialect.operands(alias, columns.iter().copied()),
                &format!("{}{order}", step.from),
                Some(SAMPLE),
                &mut |rows| {
                    sides[side].extend(rows.to_json(columns.iter().copied(), SAMPLE));
                    Ok(())
                },
            )?;
        }
        let [old, new] = sides;
        let (found, room) = (old.len().max(new.len()), SAMPLE - self.report.sample_data.len());
        self.report.sample_data.extend(new.iter().take(room).cloned());
        let shown = self.report.sample_changes.iter().filter(|change| change.action == label).count();
        for row in (0..found).take(SAMPLE - shown).filter(|_| self.action != Action::Run && !label.is_empty()) {
            let change = self.change(label, old.get(row).cloned(), new.get(row).cloned());
            self.report.sample_changes.push(change);
        }
        Ok(found > 0)
    }

    fn change(&self, action: &str, old: Option<Row>, new: Option<Row>) -> Change {
        let value =
            |column: &Column| Some((column.name.clone(), new.as_ref().or(old.as_ref())?.get(&column.name)?.clone()));
        let key = self.layout.columns(&self.layout.key).into_iter().filter_map(value).collect();
        Change { action: action.to_owned(), key, old, new, reason: None }
    }

    pub fn finish(mut self, database: &mut dyn Database, changes: &Changes) -> Result<(Report, Written)> {
        if self.action == Action::Run {
            self.store.replace_rejects(database, &mut self.rejects)?;
        }
        let counts = &mut self.report.counts;
        counts.rows_duplicate += changes.repeats;
        counts.rows_transferred += changes.transferred;
        if self.action == Action::Verify {
            counts.rows_only_in_target += changes.target_repeats;
            counts.rows_different += changes.target_repeats;
        }
        counts.settle();
        self.report.strategy = changes.strategy.to_owned();
        self.report.partitions = self.written.periods.iter().copied().collect();
        Ok((self.report, self.written))
    }
}
