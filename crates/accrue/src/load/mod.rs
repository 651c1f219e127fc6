//! One pipeline's run: find what changed, stage it, apply it, and commit it with the state.

mod apply;
mod attempt;
mod bad_rows;
mod constraints;
mod export;
mod failpoint;
mod inline;
mod inside;
mod lookups;
mod members;
mod memory;
mod safeguards;
mod sample;
mod steps;
mod transfer;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use self::attempt::{Attempt, Tactics};
use self::export::Export;
use crate::connectors::{Access, Database, Pool};
use crate::control::{Interrupt, Progress};
use crate::expr::Clock;
use crate::layout::find_target;
use crate::source::{FlatSource, Source, SqlSource};
use crate::state::Store;
use crate::{Action, Control, Error, ErrorKind, OnBadRow, Options, Pipeline, Problem, Project, Report, Result, Status};

/// The waits before each further try after a lost connection or a deadlock.
const BACK_OFF: [Duration; 3] = [Duration::from_millis(200), Duration::from_secs(1), Duration::from_secs(3)];

type Watch = Option<Arc<Interrupt>>;

/// What all the attempts of one run share.
pub struct Load<'a> {
    project: &'a Project,
    pipeline: &'a Pipeline,
    options: &'a Options,
    pool: &'a Pool,
    progress: Progress<'a>,
    id: String,
    clock: Clock,
    started: Instant,
    /// Whether staged rows are tried against the target's constraints.
    tries_constraints: AtomicBool,
}

impl<'a> Load<'a> {
    pub fn new(
        project: &'a Project,
        pipeline: &'a Pipeline,
        options: &'a Options,
        pool: &'a Pool,
        control: &'a Control,
    ) -> Self {
        Self {
            project,
            pipeline,
            options,
            pool,
            progress: Progress { control, pipeline: &pipeline.name },
            id: uuid::Uuid::new_v4().to_string(),
            clock: Clock { now: options.now.unwrap_or_else(jiff::Timestamp::now), zone: pipeline.zone.clone() },
            started: Instant::now(),
            tries_constraints: (pipeline.settings.on_bad_row == OnBadRow::Reject && options.action != Action::Run)
                .into(),
        }
    }

    /// Checks the pipeline against its source and target, and says whether the target table exists.
    pub fn check(&self) -> Result<bool> {
        let checked = match self.pipeline.to.path().filter(|_| self.pipeline.to.is_flat()) {
            Some(path) => Export::open(self).map(|_| path.exists()),
            None => Attempt::open(self, Access::Preview).and_then(Attempt::check),
        };
        checked.map_err(|error| self.placed(error))
    }

    /// Has a cancelled run stop what `database` is doing, for as long as the result is kept.
    fn watch(&self, database: &dyn Database) -> Watch {
        let interrupt = database.interrupt();
        self.progress.control.watch(&interrupt);
        Some(interrupt)
    }

    pub fn open_source(&self, problems: &mut Vec<Problem>) -> Result<(Box<dyn Source>, Watch)> {
        let Pipeline { from, name, settings, .. } = self.pipeline;
        if from.is_flat() {
            return Ok((Box::new(FlatSource::new(from, self.pipeline.source_name(), settings)), None));
        }
        let database = self.pool.take(from, Access::Source)?;
        let watch = self.watch(&*database);
        Ok((Box::new(SqlSource::open(database, name, settings, problems)?), watch))
    }

    pub fn run(&self) -> Report {
        let mut report = self.persist().unwrap_or_else(|error| self.failure(error));
        report.seconds = self.started.elapsed().as_secs_f64();
        report
    }

    /// Tries until an attempt succeeds, or fails in a way that another would too.
    fn persist(&self) -> Result<Report> {
        let mut tactics = Tactics::default();
        self.try_each(&mut tactics).map_err(|error| if tactics.may_have_committed { in_doubt(&error) } else { error })
    }

    fn try_each(&self, tactics: &mut Tactics) -> Result<Report> {
        let access = if self.options.action == Action::Run { Access::Target } else { Access::Preview };
        let mut waits = BACK_OFF.into_iter();
        loop {
            let was_in_doubt = tactics.may_have_committed;
            let outcome = if self.pipeline.to.is_flat() {
                Export::open(self).and_then(Export::run)
            } else {
                Attempt::open(self, access).and_then(|attempt| attempt.run(tactics))
            };
            let error = match outcome {
                Ok(report) => return Ok(report),
                Err(error) => error,
            };
            if !tactics.may_have_committed && error.kind() != ErrorKind::Cancelled {
                self.progress.control.check()?;
            }
            if error.kind() != ErrorKind::Transient {
                // A commit that the target refuses is in no doubt.
                tactics.may_have_committed &= was_in_doubt;
                if tactics.give_up_shortcut(&error) || self.suspects_constraints(&error) {
                    continue;
                }
                return Err(error);
            }
            match waits.next() {
                Some(wait) => {
                    self.progress.notice(&format!("{}; trying again", error.message()));
                    self.progress.control.sleep(wait)?;
                }
                None => return Err(error),
            }
        }
    }

    /// Whether a failure may come from rows that could be set aside. If so, the next attempt looks for them.
    fn suspects_constraints(&self, error: &Error) -> bool {
        let has_any = || -> Result<bool> {
            let mut database = self.pool.take(&self.pipeline.to, Access::Target)?;
            let found = find_target(&mut *database, &self.pipeline.target())?;
            Ok(found.exists && !constraints::read(&mut *database, &found.name)?.is_empty())
        };
        self.pipeline.settings.on_bad_row == OnBadRow::Reject
            && matches!(error.kind(), ErrorKind::Failed | ErrorKind::BadRow | ErrorKind::Conflict)
            && !self.tries_constraints.swap(true, Ordering::Relaxed)
            && has_any().unwrap_or(false)
    }

    fn placed(&self, error: Error) -> Error {
        match error.problems() {
            [] => error,
            problems => problems
                .iter()
                .map(|problem| self.project.place(problem.clone(), self.pipeline))
                .collect::<Vec<_>>()
                .into(),
        }
    }

    pub fn report(&self) -> Report {
        Report {
            pipeline: self.pipeline.name.clone(),
            table_destination: crate::names::TableName::parse(&self.pipeline.target()).to_string(),
            full: self.options.full,
            ..Report::default()
        }
    }

    pub fn failure(&self, error: Error) -> Report {
        let error = self.placed(error);
        let seconds = self.started.elapsed().as_secs_f64();
        let report = Report {
            status: Status::Failed,
            error: Some(error.to_string()),
            cause: Some(error),
            seconds,
            ..self.report()
        };
        if self.options.action == Action::Run {
            // The target may be the very thing that failed, and then there is nowhere to say so.
            let _ = self.record_failure(&report);
        }
        report
    }

    fn record_failure(&self, report: &Report) -> Result<()> {
        let (pipeline, typed) = (self.pipeline, self.pipeline.target());
        let kind = report.cause.as_ref().map(Error::kind);
        let mut database = self.pool.take(&pipeline.to, Access::Target)?;
        database.limit_waits(Duration::from_secs(1));
        let found = find_target(&mut *database, &typed)?;
        let store = Store::new(database.dialect(), pipeline, &found);
        match kind {
            _ if store.exists() => {}
            // A pipeline that never started leaves no trace.
            Some(ErrorKind::Invalid | ErrorKind::Cancelled) => return Ok(()),
            _ => Store::create(&mut *database, pipeline, &typed)?,
        }
        database.begin_writing("_accrue_runs")?;
        store.record(&mut *database, &self.id, self.clock.now, report)?;
        database.commit()
    }
}

/// The error of a run that ended without learning whether its commit took effect.
fn in_doubt(error: &Error) -> Error {
    let cause = if error.kind() == ErrorKind::Cancelled { "cancelled" } else { error.message() };
    Error::new(error.kind(), cause)
        .help("the commit was not confirmed, so the rows may be there; running again is safe")
}
