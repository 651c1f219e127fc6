//! Takes the steps in order. `run` executes them; `plan` and `verify` count the rows of the very same ones.

mod account;
mod clean;
mod keyless;
mod merge;

use self::merge::Pending;
use super::Load;
use super::failpoint::failpoint;
use super::lookups::{self, Relinks};
use super::memory::Written;
use super::steps::Steps;
use super::transfer::Moved;
use crate::changes::periods::Periods;
use crate::changes::{self, Changes, Gone, Note, Spool};
use crate::connectors::{Database, Version, all_of, any_of, list};
use crate::layout::Layout;
use crate::state::Store;
use crate::types::time;
use crate::{Action, Error, ErrorKind, Report, Result};

pub struct Apply<'a> {
    load: &'a Load<'a>,
    layout: &'a Layout,
    store: &'a Store,
    steps: Steps<'a>,
    action: Action,
    report: Report,
    written: Written,
    rejects: Spool,
    /// Versions that have been ended, and whose successors are yet to be inserted.
    superseded: u64,
    /// In a run on a cluster, the steps that are yet to be taken.
    pending: Option<Pending>,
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
            superseded: 0,
            pending: None,
        }
    }

    /// Has the steps wait for [`finish`](Self::finish), and be taken then only if the target is still `version`.
    pub fn defer_steps(&mut self, version: Version, last_surrogate: Option<i64>) {
        self.pending = Some(Pending { version, edits: Vec::new() });
        self.written.last_surrogate = last_surrogate;
    }

    /// Makes room for a direct load, if the target has rows.
    pub fn empty_target(&mut self, database: &mut dyn Database, changes: &mut Changes) -> Result<()> {
        if matches!(std::mem::take(&mut changes.gone), Gone::Everything) {
            self.take(database, &self.steps.remove("1 = 1"))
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
        self.steps.staged = moved.rows;
        moved.inline.iter().for_each(|rows| self.steps.stage.clone_from(rows));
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

    fn remove_gone(
        &mut self,
        database: &mut dyn Database,
        changes: &mut Changes,
        has_stage: bool,
        is_young: &str,
    ) -> Result<()> {
        let layout = self.layout;
        let gone = std::mem::take(&mut changes.gone);
        let renews = matches!(gone, Gone::Renewed(_) | Gone::Repeated(_));
        let is_unstaged = if has_stage { self.steps.is_unstaged(renews) } else { "1 = 1".to_owned() };
        let (is_spare, mut removed) = (any_of([self.steps.is_unstaged(false), self.steps.is_repeated()]), Vec::new());
        let mut remove = |condition: String| {
            let condition = all_of([condition, is_unstaged.clone()]);
            removed
                .extend((renews && self.pending.is_some()).then(|| all_of([condition.clone(), is_young.to_owned()])));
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
            if changes::removes(self.load.pipeline, self.load.options) { self.take(database, &step) } else { Ok(()) }
        };
        match gone {
            Gone::Nothing => Ok(()),
            Gone::Unstaged | Gone::Everything => remove("1 = 1".to_owned()),
            Gone::Where(condition) => remove(condition),
            Gone::Repeated(condition) => remove(all_of([condition, is_spare])),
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
                let is_loose = |column: &crate::types::Column| {
                    column.loose && column.base != "bpchar" && !layout.dialect.is_one_of_exact()
                };
                for operand in operands.iter_mut().filter(|operand| is_loose(operand.column)) {
                    operand.sql = layout.dialect.exact(operand);
                }
                picks.conditions(layout.dialect, &operands, &mut remove)
            }
        }?;
        // The steps that follow must find these rows gone, to insert one of each again.
        if !removed.is_empty() {
            let stays = format!("{} = 0", layout.dialect.flag(&any_of(removed)));
            self.steps.relation = format!("(select * from {} as t where {stays})", self.steps.relation);
        }
        Ok(())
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
            is_missing = self.steps.is_missing(self.pending.is_some());
            ledger.iter_mut().try_for_each(|ledger| ledger.add_target(database, layout, &staged, -1))?;
            self.steps.order_versions().iter().try_for_each(|statement| database.execute(statement).map(drop))?;
            if self.action == Action::Verify {
                self.report.counts.rows_different = self.look(database, &self.steps.different(), "different")?;
            }
            let renumbers = self.steps.renumbered().map_or(Ok(false), |rows| database.any(&rows))?;
            self.steps.updates(renumbers).iter().try_for_each(|step| self.take(database, step))?;
            failpoint("updated")?;
        }
        self.take(database, &self.steps.insert(&is_missing))?;
        ledger.iter_mut().try_for_each(|ledger| ledger.add_target(database, layout, &staged, 1))
    }

    fn relink(&mut self, database: &mut dyn Database, relinks: Relinks, has_stage: bool) -> Result<()> {
        let is_unstaged =
            if has_stage && !self.layout.key.is_empty() { self.steps.is_unstaged(false) } else { "1 = 1".to_owned() };
        let (layout, steps) = (self.layout, lookups::relink(&self.steps, relinks, &is_unstaged));
        if steps.is_empty() {
            return Ok(());
        }
        // A row with a key counts once, however many of its lookups change.
        let key = list(layout.operands("t", &layout.key), |operand| operand.sql);
        let (key, union) = if key.is_empty() { ("1 as one", " union all ") } else { (key.as_str(), " union ") };
        let each: Vec<String> = steps.iter().map(|step| format!("select {key} from {}", step.from)).collect();
        let rows = database.count(&format!("({}) as relinked", each.join(union)))?;
        self.report.counts.rows_updated += rows;
        if self.action == Action::Verify {
            self.report.counts.rows_different += rows;
        }
        for step in steps.iter().filter(|_| rows > 0) {
            if let Some(cut) = changes::cut(layout, "t") {
                self.written.periods.extend(cut.periods(database, &step.from)?);
            }
            if self.action == Action::Run {
                self.execute(database, step)?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self, database: &mut dyn Database, changes: &Changes) -> Result<(Report, Written)> {
        self.merge(database)?;
        self.written.version = self.pending.take().and_then(|pending| pending.version.contents);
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
