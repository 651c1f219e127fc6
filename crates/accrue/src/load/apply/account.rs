//! Takes one step, or only counts its rows, and accounts for it in the report.

use super::Apply;
use crate::changes;
use crate::connectors::{Database, list};
use crate::load::sample::{SAMPLE, Sample};
use crate::load::steps::{Effect, Step};
use crate::types::Column;
use crate::{Action, Change, Result, Row};

impl Step {
    /// Whether its rows are in the target already, as `t`.
    fn has_old(&self) -> bool {
        self.effect != Effect::Insert
    }

    /// Whether its rows are in the stage, as `s`.
    fn has_new(&self) -> bool {
        !matches!(self.effect, Effect::Delete | Effect::Retire)
    }
}

impl Apply<'_> {
    /// Executes a step, or in a preview counts its rows.
    pub(super) fn take(&mut self, database: &mut dyn Database, step: &Step) -> Result<()> {
        let is_run = self.action == Action::Run;
        let label = match (self.action, step.effect) {
            (Action::Verify, Effect::Insert) => Some("missing"),
            (Action::Verify, _) => None,
            (_, Effect::Insert) => Some("insert"),
            (_, Effect::Update | Effect::Supersede) => Some("update"),
            (_, Effect::Delete | Effect::Retire) => Some("delete"),
        };
        let wants_sample = !is_run || step.has_new() && self.report.sample_data.len() < SAMPLE;
        if let Some(label) = label.filter(|_| wants_sample)
            && !self.sample(database, step, label)?
        {
            return Ok(());
        }
        self.note_periods(database, step)?;
        let rows = if is_run { self.execute(database, step)? } else { database.count(&step.from)? };
        let (counts, written) = (&mut self.report.counts, &mut self.written);
        match step.effect {
            Effect::Insert => {
                // A superseded row is inserted too, as its next version.
                counts.rows_inserted += rows.saturating_sub(std::mem::take(&mut self.superseded));
                written.growth += rows as i64;
            }
            Effect::Update => counts.rows_updated += rows,
            Effect::Supersede => {
                counts.rows_updated += rows;
                self.superseded = if is_run { rows } else { 0 };
            }
            Effect::Delete => {
                counts.rows_deleted += rows;
                written.growth -= rows as i64;
            }
            Effect::Retire => counts.rows_deleted += rows,
        }
        Ok(())
    }

    pub(super) fn execute(&mut self, database: &mut dyn Database, step: &Step) -> Result<u64> {
        if self.pending.is_some() { self.defer(database, step) } else { database.execute(&step.statement) }
    }

    /// Notes the periods that a step takes rows from or puts them in.
    pub(super) fn note_periods(&mut self, database: &mut dyn Database, step: &Step) -> Result<()> {
        for (alias, is_there) in [("t", step.has_old()), ("s", step.has_new())] {
            if let Some(cut) = changes::cut(self.layout, alias).filter(|_| is_there) {
                self.written.periods.extend(cut.periods(database, &step.from)?);
            }
        }
        Ok(())
    }

    /// Counts and samples a step's rows without taking it.
    pub(super) fn look(&mut self, database: &mut dyn Database, step: &Step, label: &str) -> Result<u64> {
        if self.sample(database, step, label)? { database.count(&step.from) } else { Ok(0) }
    }

    /// Keeps the first rows of a step for the report, and says whether it has any.
    pub(super) fn sample(&mut self, database: &mut dyn Database, step: &Step, label: &str) -> Result<bool> {
        let (layout, is_preview) = (self.layout, self.action != Action::Run);
        let (columns, mut from) = (layout.written(), step.from.clone());
        // Old and new values are read apart, since together they may pass a limit on columns.
        if is_preview && !layout.key.is_empty() {
            let key = layout.operands(if step.has_new() { "s" } else { "t" }, &layout.key);
            from += &format!(" order by {}", list(key, |operand| operand.sql));
        }
        let mut read = |alias: &str| {
            let (operands, mut sample) = (layout.dialect.operands(alias, columns.iter().copied()), Sample::default());
            database.sample(&operands, &from, SAMPLE, &mut |batch| {
                sample.add(&batch, columns.iter().copied());
                Ok(())
            })?;
            Ok::<_, crate::Error>(sample.rows)
        };
        let new = if step.has_new() { read("s")? } else { Vec::new() };
        let is_empty = step.has_new() && new.is_empty();
        let old = if step.has_old() && is_preview && !is_empty { read("t")? } else { Vec::new() };

        let room = SAMPLE - self.report.sample_data.len();
        self.report.sample_data.extend(new.iter().take(room).cloned());
        let found = [old.len(), new.len()].into_iter().filter(|&rows| rows > 0).min().unwrap_or(0);
        if is_preview {
            let shown = self.report.sample_changes.iter().filter(|change| change.action == label).count();
            let changes = (0..found)
                .take(SAMPLE - shown)
                .map(|row| self.change(label, old.get(row).cloned(), new.get(row).cloned()));
            self.report.sample_changes.extend(changes.collect::<Vec<_>>());
        }
        Ok(found > 0)
    }

    pub(super) fn change(&self, action: &str, old: Option<Row>, new: Option<Row>) -> Change {
        let value =
            |column: &Column| Some((column.name.clone(), new.as_ref().or(old.as_ref())?.get(&column.name)?.clone()));
        let key = self.layout.columns(&self.layout.key).into_iter().filter_map(value).collect();
        Change { action: action.to_owned(), key, old, new, reason: None }
    }
}
