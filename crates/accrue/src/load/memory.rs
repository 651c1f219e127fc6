//! Whether the last run's state can be trusted, and what this run leaves for the next.

use std::collections::BTreeSet;

use super::Load;
use crate::changes::periods::{self, Period};
use crate::changes::{self, Changes, FIRST_LOAD, KeySet, Ledger, Note};
use crate::connectors::{Database, Version};
use crate::layout::{Layout, Role};
use crate::source::Source;
use crate::state::{Rewrites, State, Store, Witness};
use crate::types::Column;
use crate::{Action, Report, Result, Settings};

/// A pipeline that follows may miss so many revisions before it has to recompute everything.
const REVISIONS_KEPT: usize = 200;

/// What a run did to the target's rows, as far as the state needs to know.
#[derive(Default)]
pub struct Written {
    /// Rows added less rows removed, old versions and flagged rows included.
    pub growth: i64,
    pub periods: BTreeSet<Period>,
    /// On a cluster, the last surrogate key that was given, and the version that the table is left as.
    pub last_surrogate: Option<i64>,
    pub version: Option<String>,
}

pub struct Memory<'a> {
    load: &'a Load<'a>,
    layout: &'a Layout,
    store: &'a Store,
    previous: Option<&'a State>,
    /// Whether `previous` was saved by this pipeline as it is now, and for this table as it is now.
    is_same: bool,
    is_trusted: bool,
    pub next: State,
}

impl<'a> Memory<'a> {
    pub fn new(
        load: &'a Load<'a>,
        layout: &'a Layout,
        store: &'a Store,
        previous: Option<&'a State>,
        source: &dyn Source,
        version: Option<&Version>,
    ) -> Self {
        let (pipeline, options) = (load.pipeline, load.options);
        // These say when a run happens or how far it looks, and not what a row becomes.
        let settings = Settings {
            schedule: None,
            full_schedule: None,
            after: Vec::new(),
            lookback: None,
            ..pipeline.settings.clone()
        };
        let fields: Vec<_> = layout
            .fields
            .iter()
            .map(|field| {
                // A file's types follow the target's.
                let given = if pipeline.from.is_flat() { &Column::of("", field.column.ty) } else { &field.given };
                format!("{} {} {:?} {:?}", field.column.name, given.native, given.ty, field.column.ty)
            })
            .collect();
        let about = serde_json::json!([
            pipeline.origin(),
            (!pipeline.from.is_flat()).then(|| source.shape().name.to_string()),
            settings,
            layout.clock.zone_name(),
            fields,
            layout.key
        ]);
        let fingerprint = format!("{:032x}", xxhash_rust::xxh3::xxh3_128(about.to_string().as_bytes()));

        let name = |column: &Column| column.name.clone();
        let is_listed = |name: &String| crate::names::find(name, settings.columns.keys().map(String::as_str)).is_some();
        let loaded = layout.fields.iter().filter(|field| field.role != Role::Helper && field.fallback.is_none());
        let next = State {
            columns: layout.written().into_iter().map(name).collect(),
            copied: loaded.map(|field| name(&field.column)).filter(|name| !is_listed(name)).collect(),
            key: layout.columns(&layout.key).into_iter().map(name).collect(),
            succeeded_at: Some(load.clock.now),
            fingerprint,
            ..State::default()
        };
        // State is saved after a cluster's table is written, so a run that died between the two shows here too.
        let is_current =
            |state: &State| version.is_none_or(|now| now.contents.is_some() && now.contents == state.version);
        let is_same = previous.is_some_and(|previous| previous.fingerprint == next.fingerprint && is_current(previous));
        let is_trusted =
            is_same && layout.exists && layout.added.is_empty() && !options.full && options.action != Action::Verify;
        Self { load, layout, store, previous, is_same, is_trusted, next }
    }

    pub fn trusted(&self) -> Option<&'a State> {
        self.previous.filter(|_| self.is_trusted)
    }

    /// The keys of the rows that were set aside. If some have been removed by hand, nothing is trusted.
    pub fn recall(&mut self, database: &mut dyn Database) -> Result<KeySet> {
        let Some(state) = self.trusted().filter(|state| state.rejects > 0) else { return Ok(KeySet::default()) };
        let (keys, rows) = self.store.rejected_keys(database)?;
        self.is_trusted = rows == state.rejects;
        Ok(keys)
    }

    pub fn save(
        mut self,
        database: &mut dyn Database,
        changes: Changes,
        report: &Report,
        written: Written,
    ) -> Result<()> {
        let (layout, store) = (self.layout, self.store);
        let rewrites = layout.partition.map(|_| self.rewrites(&written, changes.strategy == FIRST_LOAD));
        if self.load.options.is_backfill() {
            // A backfill moves nothing. Its writes look like anyone else's to the next run.
            let unknown = || State { fingerprint: String::new(), ..self.next.clone() };
            self.next = self.trusted().map_or_else(unknown, State::clone);
        } else {
            let grown = |rows: u64| rows.saturating_add_signed(written.growth);
            let is_unwritten = report.counts.rows_loaded + report.counts.rows_deleted == 0;
            let before = self.previous.map_or([None, None], |state| [state.source.as_ref(), state.target.as_ref()]);
            let mut witnesses = [None, None];
            for (side, note) in [changes.source, changes.target].into_iter().enumerate() {
                witnesses[side] = match note {
                    Note::Nothing => None,
                    Note::Witness(Witness::Mark { token, rows }) if side == 1 => {
                        Some(Witness::Mark { token, rows: grown(rows) })
                    }
                    Note::Files(token) => Some(Witness::Mark { token, rows: report.counts.rows_extracted }),
                    Note::Witness(witness) => Some(witness),
                    Note::Ledger(ledger) | Note::EmptyLedger(ledger) => Some(ledger.save(database, store)?),
                    Note::Digests { before: Some(digests), .. } if is_unwritten => Some(Witness::Digests(digests)),
                    Note::Digests { by_period, .. } => {
                        let (cut, from) = (
                            changes::cut(layout, "t").filter(|_| by_period),
                            format!("{} as t where {}", layout.target(), layout.is_live()),
                        );
                        Some(Witness::Digests(periods::digests(database, &layout.row_hash(), &from, cut.as_ref())?))
                    }
                };
                let has_hashes = |witness| matches!(witness, Some(&Witness::Hashes { .. }));
                if has_hashes(before[side]) && !has_hashes(witnesses[side].as_ref()) {
                    store.clear_hashes(database, Ledger::SIDES[side])?;
                }
            }
            [self.next.source, self.next.target] = witnesses;
            self.next.target_rows = changes.target_rows.map(grown);
            (self.next.position, self.next.followed) = (changes.position, changes.followed);
            self.next.files = changes.files;
        }
        let settings = &self.load.pipeline.settings;
        if !layout.key.is_empty() && !layout.is_cluster && (settings.cursor.is_some() || settings.lookback.is_some()) {
            let before = self.trusted().map_or(&[][..], |state| &state.canaries);
            self.next.canaries = changes::canary::choose(database, layout, report.sample_data.first(), before)?;
        }
        (self.next.rejects, self.next.rewrites) = (report.counts.rows_rejected, rewrites);
        (self.next.last_surrogate, self.next.version) = (written.last_surrogate, written.version);
        store.save(database, &self.next)
    }

    fn rewrites(&self, written: &Written, was_empty: bool) -> Rewrites {
        // A table that is new, was emptied or has other columns has no revisions in common with the one before.
        let saved = self.previous.filter(|_| self.is_same && !was_empty).and_then(|state| state.rewrites.clone());
        let mut rewrites = saved.unwrap_or(Rewrites { runs: Vec::new(), revision: 0, periods: [].into() });
        if !written.periods.is_empty() || rewrites.runs.is_empty() {
            rewrites.revision += 1;
            rewrites.runs.push(self.load.id.clone());
            rewrites.runs.drain(..rewrites.runs.len().saturating_sub(REVISIONS_KEPT));
            rewrites.periods.extend(written.periods.iter().map(|period| (periods::name(*period), rewrites.revision)));
        }
        rewrites
    }
}
