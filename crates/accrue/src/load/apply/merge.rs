//! On a cluster, steps are gathered and then taken together, in the one statement that is atomic there.

use super::Apply;
use crate::Result;
use crate::connectors::{Change, Database, Edit, Merge, Version};
use crate::load::failpoint::failpoint;
use crate::load::steps::{Effect, ROW, Step};

/// The steps so far, and what they were worked out against.
pub struct Pending {
    pub version: Version,
    pub edits: Vec<Edit>,
}

impl Apply<'_> {
    /// Counts a step's rows, and keeps it for later.
    pub(super) fn defer(&mut self, database: &mut dyn Database, step: &Step) -> Result<u64> {
        let (rows, mut values) = (database.count(&step.from)?, step.values.clone());
        let change = match step.effect {
            Effect::Insert => Change::Insert,
            Effect::Update | Effect::Supersede | Effect::Retire => Change::Update,
            Effect::Delete => Change::Delete,
        };
        if let Some(surrogate) = self.layout.surrogate.as_ref().filter(|_| change == Change::Insert) {
            // The table generates nothing. A number that a deleted row had is not given again.
            let name = self.steps.name("", surrogate);
            let greatest = database.value(&format!("select max({name}) from {}", self.layout.target()))?;
            let last = greatest
                .and_then(|greatest| greatest.parse().ok())
                .max(self.written.last_surrogate)
                .unwrap_or(0)
                .max(0);
            values.push((name, format!("{last} + row_number() over (order by s.{ROW})")));
            self.written.last_surrogate = Some(last + rows as i64);
        }
        let edits = &mut self.pending.as_mut().expect("steps are deferred").edits;
        edits.extend((rows > 0).then(|| Edit { change, from: step.from.clone(), values }));
        Ok(rows)
    }

    /// Takes the steps that are pending, if any are, and returns the number of rows that they changed.
    pub(super) fn merge(&mut self, database: &mut dyn Database) -> Result<u64> {
        let (layout, progress) = (self.layout, self.load.progress);
        let Some((Pending { version, edits }, cluster)) = self.pending.as_mut().zip(database.cluster()) else {
            return Ok(0);
        };
        if edits.is_empty() {
            return Ok(0);
        }
        let mut identity = layout.written();
        identity.extend(
            layout.versions.iter().map(|versions| &versions.to).chain(&layout.deleted_at).chain(&layout.surrogate),
        );
        let merge =
            Merge { table: &layout.table, key: layout.columns(&layout.key), identity, edits, expected: version };
        let (rows, made) = cluster.merge(&merge, &|rows| progress.advance(rows))?;
        (*version, *edits) = (made, Vec::new());
        failpoint("merged").map(|()| rows)
    }

    /// Fills an empty target with one edit, and accounts for its rows.
    pub fn merge_straight(&mut self, database: &mut dyn Database, edit: Edit) -> Result<()> {
        self.pending.as_mut().expect("steps are deferred").edits.push(edit);
        let rows = self.merge(database)?;
        let all = Step { from: format!("{} as s", self.steps.relation), ..self.steps.insert("1 = 1") };
        self.sample(database, &all, "insert")?;
        self.note_periods(database, &all)?;
        (self.report.counts.rows_inserted, self.written.growth) = (rows, rows as i64);
        Ok(())
    }
}
