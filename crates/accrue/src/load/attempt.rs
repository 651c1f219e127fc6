//! One try at a run, from signing in to the commit. A failure drops its connections, which rolls it back.

use super::apply::Apply;
use super::failpoint::failpoint;
use super::members::Members;
use super::memory::Memory;
use super::safeguards::{guard_against_empty_source, oldest_kept};
use super::transfer::Transfer;
use super::{Load, lookups};
use crate::changes::{self, Survey};
use crate::connectors::{Access, Database};
use crate::layout::{Binding, Found, Layout, find_target};
use crate::names::TableName;
use crate::source::{Setting, Source};
use crate::state::{State, Store};
use crate::threads::both;
use crate::{Action, Error, ErrorKind, Phase, Pipeline, Problem, Report, Result};

/// Shortcuts that are quicker when all goes well, and cannot say what went wrong when it does not.
#[derive(Default)]
pub struct Tactics {
    /// Whether the attempt wrote straight into an empty target, or staged rows inside the database.
    took_shortcut: bool,
    avoids_shortcuts: bool,
    pub may_have_committed: bool,
}

impl Tactics {
    /// Whether an attempt that failed with `error` is worth repeating the long way.
    pub fn give_up_shortcut(&mut self, error: &Error) -> bool {
        self.avoids_shortcuts = true;
        std::mem::take(&mut self.took_shortcut) && error.kind() == ErrorKind::Conflict
    }
}

pub struct Attempt<'a> {
    load: &'a Load<'a>,
    source: Box<dyn Source>,
    /// What is wrong with the source, to be reported with what is wrong with the rest.
    problems: Vec<Problem>,
    target: Box<dyn Database>,
    /// The target's table as it was found while the source was being opened, if its name was known by then.
    found: Option<Found>,
    access: Access,
    _interrupts: [super::Watch; 2],
}

/// A pipeline as it stands against its target.
struct Bound {
    found: Found,
    store: Store,
    state: Option<State>,
    layout: Layout,
}

impl<'a> Attempt<'a> {
    pub fn open(load: &'a Load<'a>, access: Access) -> Result<Self> {
        let (pipeline, mut problems) = (load.pipeline, Vec::new());
        load.progress.phase(Phase::Connecting, None)?;
        let open_target = || {
            let mut target = load.pool.take(&pipeline.to, access)?;
            Ok((load.watch(&*target), find_target(&mut *target, &pipeline.target())?, target))
        };
        let ((source, from), (to, found, target)) = both(|| load.open_source(&mut problems), open_target)?;
        let mut attempt = Self { load, source, problems, target, found: None, access, _interrupts: [from, to] };
        attempt.found = (attempt.typed_target() == pipeline.target()).then_some(found);
        Ok(attempt)
    }

    fn typed_target(&self) -> String {
        let pipeline = self.load.pipeline;
        if pipeline.settings.query.is_some() {
            pipeline.target()
        } else {
            pipeline.target_for(&self.source.shape().name)
        }
    }

    fn find(&mut self) -> Result<(Found, Store)> {
        let typed = self.typed_target();
        let found = self.found.take().map_or_else(|| find_target(&mut *self.target, &typed), Ok)?;
        let store = Store::new(self.target.dialect(), self.load.pipeline, &found);
        Ok((found, store))
    }

    fn bind(&mut self, (found, store): (Found, Store), state: Option<State>) -> Result<Bound> {
        let load = self.load;
        let mut problems = self.problems.clone();
        if let Some(flat) = self.source.flat() {
            let target = found.exists.then(|| self.target.table(&found.name)).transpose()?;
            let trusted = state.as_ref().filter(|_| !load.options.full && load.options.action != Action::Verify);
            let known = trusted.map_or(&[][..], |state| &state.files);
            problems =
                flat.settle(&Setting { known, target: target.as_ref(), clock: &load.clock, progress: load.progress })?;
        }
        // A table that is gone takes with it what was known of its columns.
        let binding = Binding {
            pipeline: load.pipeline,
            project: load.project.pipelines(),
            clock: &load.clock,
            state: state.as_ref().filter(|_| found.exists),
        };
        let layout = Layout::bind(&binding, &mut *self.source, &mut *self.target, &found, problems)?;
        Ok(Bound { found, store, state, layout })
    }

    /// Binds without a lock or a transaction. An account that may only look need not see the state.
    fn preview(&mut self) -> Result<Bound> {
        let (found, store) = self.find()?;
        let state = store
            .load(&mut *self.target)
            .or_else(|error| if error.kind() == ErrorKind::Failed { Ok(None) } else { Err(error) })?;
        self.bind((found, store), state)
    }

    pub fn check(mut self) -> Result<bool> {
        let exists = self.preview()?.found.exists;
        self.release()?;
        Ok(exists)
    }

    fn release(mut self) -> Result<()> {
        self.source.end()?;
        self.target.rollback()?;
        if let Some(database) = self.source.into_database() {
            self.load.pool.give(&self.load.pipeline.from, Access::Source, database);
        }
        self.load.pool.give(&self.load.pipeline.to, self.access, self.target);
        Ok(())
    }

    /// Takes the lock, and binds to the target as it is once the lock is held.
    fn lock(&mut self) -> Result<Bound> {
        let (found, store) = self.find()?;
        let name = found.name.to_string().to_lowercase();
        if !store.exists() {
            // Nothing is made for a pipeline that is not valid.
            self.bind((found, store), None)?;
            let typed = self.typed_target();
            Store::create(&mut *self.target, self.load.pipeline, &typed)?;
        }
        self.target.begin_writing(&name)?;
        let (found, store) = self.find()?;
        let state = store.load(&mut *self.target)?;
        self.bind((found, store), state)
    }

    /// Makes or alters the target. A source that may read it would wait for ever on an alteration that is not committed.
    fn define(&mut self, bound: Bound) -> Result<Bound> {
        let Layout { creation, exists, is_cluster, .. } = &bound.layout;
        creation.before_rows.iter().try_for_each(|statement| self.target.define(statement))?;
        let is_altered = *exists && !is_cluster && !creation.before_rows.is_empty();
        let pipeline = self.load.pipeline;
        let is_plain_table = pipeline.settings.query.is_none() && !self.source.shape().primary_key.is_empty();
        if is_altered && !is_plain_table && may_read_target(&mut *self.source, &*self.target, pipeline, &bound.layout) {
            self.target.commit()?;
            return self.lock();
        }
        Ok(bound)
    }

    pub fn run(mut self, tactics: &mut Tactics) -> Result<Report> {
        let (load, is_run) = (self.load, self.load.options.action == Action::Run);
        self.source.flat().into_iter().for_each(|flat| flat.may_guess = is_run && !tactics.avoids_shortcuts);
        let mut bound = if is_run { self.lock()? } else { self.preview()? };
        if tactics.may_have_committed {
            if let Some(report) = bound.store.recorded(&mut *self.target, &load.id)? {
                return Ok(report);
            }
            tactics.may_have_committed = false;
        }
        if is_run {
            bound = self.define(bound)?;
            failpoint("defined")?;
        } else {
            self.target.begin_reading()?;
        }

        let mut report = self.sync(&bound, tactics)?;
        report.awaits_table = !is_run && !bound.found.exists;
        if is_run {
            report.seconds = load.started.elapsed().as_secs_f64();
            bound.store.record(&mut *self.target, &load.id, load.clock.now, &report)?;
            failpoint("recorded")?;
            // A cluster's table is written by now.
            if !bound.layout.is_cluster {
                load.progress.control.check()?;
            }
            tactics.may_have_committed = true;
            self.target.commit()?;
            failpoint("committed")?;
        }
        // The work is done, and a connection that breaks now is only one fewer to use again.
        let _ = self.release();
        Ok(report)
    }

    /// Brings the target in step with the source, or works out what that would take.
    fn sync(&mut self, Bound { found, store, state, layout }: &Bound, tactics: &mut Tactics) -> Result<Report> {
        let (load, target) = (self.load, &mut *self.target);
        let (pipeline, options, is_run) = (load.pipeline, load.options, load.options.action == Action::Run);
        let version = target
            .cluster()
            .filter(|_| is_run || layout.exists)
            .map(|cluster| cluster.version(&layout.table))
            .transpose()?;
        let last_surrogate = state.as_ref().filter(|_| layout.exists).and_then(|state| state.last_surrogate);
        let mut memory = Memory::new(load, layout, store, state.as_ref(), &*self.source, version.as_ref());
        let rejected = memory.recall(target)?;
        let relation = layout.readable(!is_run);
        let target_is_empty = !layout.exists || !target.any(&format!("{relation} as t"))?;
        let inside = layout.inside.as_ref().filter(|_| layout.is_cluster || !tactics.avoids_shortcuts);
        if inside.is_none() && pipeline.from == pipeline.to {
            load.progress.notice("rows pass through accrue, since the database cannot vouch for a mapping or a value");
        }

        tactics.took_shortcut =
            self.source.flat().and_then(|flat| flat.files()).is_some_and(|files| files.is_guessed());
        load.progress.phase(Phase::Comparing, None)?;
        let (source, project, progress) = (&mut *self.source, load.project.pipelines(), load.progress);
        let previous = state.as_ref();
        let (state, relation, is_inside) = (memory.trusted(), relation.as_str(), inside.is_some());
        let mut changes = Survey {
            source,
            target,
            layout,
            store,
            pipeline,
            project,
            options,
            state,
            previous,
            rejected,
            relation,
            target_is_empty,
            is_inside,
            progress,
        }
        .find()?;
        let relinks = lookups::review(target, layout, relation, &mut memory, &mut changes)?;
        if !target_is_empty && changes::removes(pipeline, options) && options.action != Action::Verify {
            guard_against_empty_source(source, load, layout, &changes)?;
        }

        let mut apply = Apply::new(load, layout, store, relation);
        if let Some(version) = version.filter(|_| is_run) {
            apply.defer_steps(version, last_surrogate);
        }
        let may_hurry = is_run && !tactics.avoids_shortcuts;
        let is_direct = may_hurry
            && !is_inside
            && !(target.readers_block_writers() && may_read_target(source, target, pipeline, layout))
            && Transfer::can_be_direct(layout, &changes, target_is_empty);
        let members = if is_direct { Members::read_all(target, layout)? } else { None };
        let mut transfer = Transfer { load, layout, source, relation, target_is_empty, inside };
        let straight = transfer.straight_in(target, &changes).filter(|_| may_hurry);
        tactics.took_shortcut |= members.is_some() || straight.is_some() || is_inside && !layout.is_cluster;
        if let Some(edit) = straight {
            load.progress.phase(Phase::Loading, None)?;
            apply.merge_straight(target, edit)?;
        } else if let Some(members) = members {
            apply.empty_target(target, &mut changes)?;
            let moved = transfer.fill_target(target, &mut changes, &members)?;
            failpoint("transferred")?;
            source.end()?;
            apply.after_direct(target, &mut changes, moved)?;
        } else {
            let moved = transfer.fill_stage(target, &mut changes)?;
            failpoint("transferred")?;
            let oldest = oldest_kept(source, target, load, layout, &changes)?;
            source.end()?;
            load.progress.phase(Phase::Writing, None)?;
            apply.stage(target, &mut changes, moved, target_is_empty, oldest, relinks)?;
        }
        failpoint("applied")?;
        let (mut report, written) = apply.finish(target, &changes)?;
        report.table_destination = found.short_name();
        if let Some(files) = source.flat().and_then(|flat| flat.files()).filter(|files| files.is_guessed()) {
            changes.files = files.borne_out().into_iter().collect();
        }
        if is_run {
            memory.save(target, changes, &report, written)?;
        }
        Ok(report)
    }
}

/// Whether reading the source may mean reading the target's table. A name of three parts reaches into another database.
fn may_read_target(source: &mut dyn Source, target: &dyn Database, pipeline: &Pipeline, layout: &Layout) -> bool {
    let is_target = |read: &TableName| {
        read.schema.as_ref().is_some_and(|schema| schema.contains('.'))
            && read.name.eq_ignore_ascii_case(&layout.table.name.name)
    };
    source.sql().is_some_and(|sql| sql.database.identity() == target.identity())
        || pipeline.reads().iter().any(is_target)
}
