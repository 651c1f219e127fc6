//! Readies the stage: one row for each key, and the bad rows set aside.

use std::sync::atomic::Ordering;

use super::Apply;
use crate::changes::Changes;
use crate::connectors::Database;
use crate::load::bad_rows::{self, BadRow, Found};
use crate::load::sample::SAMPLE;
use crate::load::steps::{FAULT, ROW};
use crate::load::transfer::Moved;
use crate::load::{constraints, lookups};
use crate::types::Type;
use crate::{Action, Change, Mode, OnBadRow, Result};

impl Apply<'_> {
    /// Leaves at most one good row for each key, and blames the rows that only SQL can find fault with.
    pub(super) fn clean(&mut self, database: &mut dyn Database, moved: &Moved, changes: &Changes) -> Result<bool> {
        let (layout, dialect, steps) = (self.layout, self.layout.dialect, &self.steps);
        let mut statements = Vec::new();
        for (n, field) in layout.fields.iter().enumerate().filter(|(_, field)| field.needs_vetting) {
            let found = dialect.json_between(&format!("{{\"Refused\":[{n},"), &steps.name("t", &field.column), "]}");
            statements.extend(dialect.convert_staged(&field.column, &steps.blame(&found, "1 = 1")));
        }
        let target_rows = layout.table.estimate.or(changes.extracted).filter(|_| layout.is_key_indexed());
        let mut may_have_faults = !statements.is_empty();
        statements.extend(dialect.prepare_stage(&layout.columns(&layout.key), moved.rows, target_rows));
        statements.iter().try_for_each(|statement| database.defer(statement))?;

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
        if self.load.tries_constraints.load(Ordering::Relaxed) && layout.exists {
            may_have_faults |= constraints::blame(database, steps)?;
        }
        if layout.mode == Mode::Insert && self.action != Action::Verify && (may_have_faults || moved.has_faults) {
            database.execute(&steps.forgive_loaded())?;
        }
        Ok(may_have_faults)
    }

    /// Fails on the stage's bad rows, or keeps them for `_accrue_rejects`.
    pub(super) fn set_aside(&mut self, database: &mut dyn Database) -> Result<()> {
        let (layout, dialect) = (self.layout, self.layout.dialect);
        let from = format!("{} as s where {FAULT} is not null", dialect.stage());
        let count = database.count(&from)?;
        let must_fail = self.load.pipeline.settings.on_bad_row == OnBadRow::Fail && self.action != Action::Verify;
        let keeps_all = self.action == Action::Run && !must_fail;
        let (own, mut first) = ([dialect.column(ROW, Type::INT64), dialect.column(FAULT, Type::TEXT)], Vec::new());
        let operands = dialect.operands("s", layout.fields.iter().map(|field| &field.column).chain(&own));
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
}
