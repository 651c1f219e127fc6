//! Applies rows that have no key.

use super::Apply;
use crate::changes::periods::{Cut, Periods, differing, digests};
use crate::changes::{self, Changes, Gone};
use crate::connectors::{Database, all_of};
use crate::load::steps::FAULT;
use crate::{Action, Mode, Result};

impl Apply<'_> {
    /// `is_young` holds for the target rows that are no older than the source's oldest.
    pub(super) fn apply_keyless(
        &mut self,
        database: &mut dyn Database,
        changes: &Changes,
        target_is_empty: bool,
        is_young: &str,
    ) -> Result<()> {
        let scope = changes.scope.as_deref().unwrap_or("1 = 1");
        if target_is_empty {
            // Everything that is staged is new.
        } else if self.action == Action::Verify {
            self.pair_off(database, scope, is_young)?;
        } else if self.layout.mode == Mode::Append {
            database.execute(&self.steps.drop_held(scope))?;
        } else if matches!(changes.gone, Gone::Everything) {
            self.take(database, &self.steps.remove("1 = 1"))?;
        } else {
            return self.rewrite_periods(database, &all_of([scope.to_owned(), is_young.to_owned()]));
        }
        self.take(database, &self.steps.insert("1 = 1"))
    }

    /// Leaves in the stage the rows that the target lacks, and counts the target's that are left over.
    fn pair_off(&mut self, database: &mut dyn Database, scope: &str, is_young: &str) -> Result<()> {
        let (dialect, relation) = (self.layout.dialect, self.steps.relation.clone());
        self.sample(
            database,
            &self.steps.remove(&all_of([scope.to_owned(), self.steps.has_no_copy()])),
            "only_in_target",
        )?;
        let counts = [dialect.count("*"), dialect.count_where(is_young)].join(", ");
        let [held, young] = database.counts(&format!("select {counts} from {relation} as t where {scope}"))?;
        let paired = database.execute(&self.steps.drop_held(scope))?;
        self.report.counts.rows_only_in_target = held - paired;
        if self.layout.mode != Mode::Append {
            self.report.counts.rows_deleted = young.saturating_sub(paired);
        }
        Ok(())
    }

    /// Rewrites each period whose digest differs. A table that is not partitioned is one period.
    fn rewrite_periods(&mut self, database: &mut dyn Database, scope: &str) -> Result<()> {
        let (layout, dialect) = (self.layout, self.layout.dialect);
        let mut digest = |alias: &str, from: String| {
            let hash = dialect.row_hash(&layout.operands(alias, &layout.compared()));
            digests(database, &hash, &from, changes::cut(layout, alias).as_ref())
        };
        let staged = digest("s", format!("{} as s where {FAULT} is null", dialect.stage()))?;
        let held = digest("t", format!("{} as t where {scope}", self.steps.relation))?;
        if staged == held {
            return Ok(());
        }
        let condition = |cut: Cut<'_>| {
            Periods::of(cut.every, differing(&staged, &held)).condition(dialect, &cut.column, &layout.clock.zone)
        };
        let differs = |alias: &str| changes::cut(layout, alias).map_or("1 = 1".to_owned(), condition);
        self.take(database, &self.steps.remove(&all_of([differs("t"), scope.to_owned()])))?;
        self.take(database, &self.steps.insert(&differs("s")))
    }
}
