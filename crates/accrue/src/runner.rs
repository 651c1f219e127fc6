//! Runs a project's pipelines in order, side by side where they allow it.

use std::sync::mpsc;

use crate::connectors::{Access, Database, Pool};
use crate::layout::find_target;
use crate::load::Load;
use crate::problem::problem;
use crate::project::graph;
use crate::{Control, Error, ErrorKind, Event, Problem, Project, Report, Result, Status};

/// Most of a run is spent waiting for servers, so this does not follow the number of cores.
const JOBS: usize = 4;
/// So many run at once while small pipelines wait for round trips.
const WAITING_JOBS: usize = 12;

/// What to do with pipelines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Bring the targets in step.
    #[default]
    Run,
    /// Show what a run would do, and write nothing.
    Plan,
    /// Compare everything, trusting no state, and write nothing.
    Verify,
}

/// How to run, apart from what the pipelines say.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What to do.
    pub action: Action,
    /// Ignore saved state, and examine everything.
    pub full: bool,
    /// Backfill from this value of the cursor or the partition column.
    pub since: Option<String>,
    /// Backfill up to and including this value.
    pub until: Option<String>,
    /// The time for windows and versions, in place of the present.
    pub now: Option<jiff::Timestamp>,
    /// How many pipelines may run at once. By default four, and twelve while they are small ones that wait for round trips.
    pub jobs: Option<std::num::NonZeroUsize>,
}

impl Options {
    pub(crate) fn is_backfill(&self) -> bool {
        self.since.is_some() || self.until.is_some()
    }
}

impl Project {
    /// Checks the pipelines called `names`, or all, against their sources and targets. Writes nothing.
    ///
    /// A pipeline that reads a table which another has yet to make is checked only as it is written.
    pub fn check(&self, names: &[String]) -> Result<Vec<Problem>> {
        let pool = Pool::default();
        let project = self.expanded(&pool)?;
        let chosen = project.select(names)?;
        let mut problems = project.problems_of(names);
        project.check_live(&chosen, &pool, &mut problems);
        Ok(problems)
    }

    /// What is wrong as written, except for connections that the chosen pipelines do not use.
    fn problems_of(&self, names: &[String]) -> Vec<Problem> {
        let is_wanted = |own: &String| {
            names.is_empty() || names.iter().any(|name| name.contains('+') || name.eq_ignore_ascii_case(own))
        };
        let is_elsewhere = |problem: &Problem| {
            ["from", "to"].contains(&problem.setting.as_str()) && !problem.pipeline.as_ref().is_none_or(is_wanted)
        };
        self.problems().into_iter().filter(|problem| !is_elsewhere(problem)).collect()
    }

    fn check_live(&self, chosen: &[usize], pool: &Pool, problems: &mut Vec<Problem>) {
        let (pipelines, needs) = (self.pipelines(), graph::needs(self.pipelines()));
        let (options, control) = (Options::default(), Control::default());
        let is_made = |&other: &usize| {
            if pipelines[other].to.is_flat() {
                return pipelines[other].to.path().map(std::path::Path::exists);
            }
            let mut target = pipelines[other].to.open(Access::Preview).ok()?;
            Some(find_target(&mut *target, &pipelines[other].target()).ok()?.exists)
        };
        let mut unreachable = Vec::new();
        for &own in chosen {
            let pipeline = &pipelines[own];
            let Err(error) = Load::new(self, pipeline, &options, pool, &control).check() else { continue };
            let is_early = || needs[own].iter().any(|other| is_made(other) == Some(false));
            let found = match error.problems() {
                [] if error.kind() == ErrorKind::Invalid && is_early() => Vec::new(),
                // One connection that fails is one problem, however many pipelines use it.
                [] if unreachable.contains(&error.to_string()) => Vec::new(),
                [] => {
                    unreachable.push(error.to_string());
                    vec![self.place(problem!("from", "{reason}", reason = error), pipeline)]
                }
                found if is_early() => {
                    let may_pass = |problem: &&Problem| {
                        ["table", "query"].contains(&problem.setting.as_str()) || problem.setting.ends_with(".pipeline")
                    };
                    found.iter().filter(|problem| !may_pass(problem)).cloned().collect()
                }
                found => found.to_vec(),
            };
            for problem in found {
                if !problems.iter().any(|known| known.to_string() == problem.to_string()) {
                    problems.push(problem);
                }
            }
        }
    }

    /// Runs, plans or verifies the pipelines called `names`, or all. `NAME+` takes in those downstream
    /// of one, and `+NAME` those upstream.
    ///
    /// Fails only if the project is not valid, and then no pipeline has started. A pipeline that
    /// fails says so in its report, and those that depend on it are skipped.
    pub fn run(&self, names: &[String], options: &Options, control: &Control) -> Result<Vec<Report>> {
        let pool = Pool::default();
        let project = self.expanded(&pool)?;
        let (pipelines, chosen) = (project.pipelines(), project.select(names)?);
        let mut problems = project.problems_of(names);
        if !problems.is_empty() {
            project.check_live(&chosen, &pool, &mut problems);
            return Err(problems.into());
        }
        let can_backfill =
            |own: usize| pipelines[own].settings.cursor.is_some() || pipelines[own].settings.partition.is_some();
        if options.is_backfill() && !chosen.iter().any(|&own| can_backfill(own)) {
            return Err(Error::invalid("--since and --until need a pipeline with a cursor or a partition"));
        }

        let needs = graph::needs(pipelines);
        let waits = project.with_foreign_keys(&chosen, needs.clone(), &pool);
        let mut waits_in_a_row = 0;
        let whole = Options { since: None, until: None, ..options.clone() };
        let mut reports: Vec<Option<Report>> = vec![None; pipelines.len()];
        let (mut waiting, mut finished, mut running) = (chosen.clone(), Vec::new(), 0);
        let (sender, receiver) = mpsc::channel();
        std::thread::scope(|scope| {
            while !waiting.is_empty() || running > 0 {
                // The first few are slow on any link, since they sign in.
                let jobs = options.jobs.map_or(if waits_in_a_row > JOBS { WAITING_JOBS } else { JOBS }, usize::from);
                let is_ready =
                    |&own: &usize| waits[own].iter().all(|&other| reports[other].is_some() || !chosen.contains(&other));
                if let Some(next) = waiting.iter().position(is_ready).filter(|_| running < jobs) {
                    let own = waiting.remove(next);
                    let load = Load::new(
                        &project,
                        &pipelines[own],
                        if can_backfill(own) { options } else { &whole },
                        &pool,
                        control,
                    );
                    let upstream: Vec<Report> = needs[own].iter().filter_map(|&other| reports[other].clone()).collect();
                    let sender = sender.clone();
                    let work = move || {
                        let report =
                            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| after(&load, &upstream, control)));
                        sender.send((
                            own,
                            report.unwrap_or_else(|_| {
                                load.failure(Error::failed("accrue has a bug; please report the message above"))
                            }),
                        ))
                    };
                    // Expressions are planned by recursion.
                    std::thread::Builder::new()
                        .stack_size(16 << 20)
                        .spawn_scoped(scope, work)
                        .expect("a thread can be started");
                    running += 1;
                } else if let Ok((own, report)) = receiver.recv() {
                    control.emit(Event::Finished(&report));
                    let has_waited = report.counts.rows_extracted < 10_000 && report.seconds > 0.1;
                    waits_in_a_row =
                        if has_waited && report.status == Status::Success { waits_in_a_row + 1 } else { 0 };
                    finished.push(report.clone());
                    (reports[own], running) = (Some(report), running - 1);
                }
            }
        });
        Ok(finished)
    }

    /// Has each pipeline also wait for those that fill the tables which its target's foreign keys point at.
    fn with_foreign_keys(&self, chosen: &[usize], mut waits: Vec<Vec<usize>>, pool: &Pool) -> Vec<Vec<usize>> {
        let pipelines = self.pipelines();
        let inspect = |own: usize, database: &mut dyn Database| {
            let found = find_target(database, &pipelines[own].target()).ok()?;
            let parents = if found.exists { database.table(&found.name).ok()?.parents } else { Vec::new() };
            Some((own, found.name, parents))
        };
        let (mut targets, mut left) = (Vec::new(), chosen.to_vec());
        while let Some(to) = left.first().map(|&own| &pipelines[own].to).filter(|_| chosen.len() > 1) {
            let here: Vec<usize> = left.extract_if(.., |own| pipelines[*own].to == *to).collect();
            // A target that cannot be inspected fails its own pipelines soon enough.
            let Ok(mut database) = pool.take(to, Access::Preview) else { continue };
            let Ok(has_foreign_keys) = database.has_foreign_keys() else { continue };
            if has_foreign_keys {
                targets.extend(here.into_iter().filter_map(|own| inspect(own, &mut *database)));
            }
        }
        for (own, _, parents) in &targets {
            for (other, name, _) in targets
                .iter()
                .filter(|(other, ..)| other != own && pipelines[*other].to.is_same_place(&pipelines[*own].to))
            {
                if parents.iter().any(|parent| graph::is_same_table(parent, name))
                    && graph::path(&waits, *other, *own).is_none()
                {
                    waits[*own].push(*other);
                }
            }
        }
        waits
    }
}

/// Runs a pipeline once those that it needs have ended.
fn after(load: &Load<'_>, upstream: &[Report], control: &Control) -> Report {
    let skipped =
        |why: String, awaits_table| Report { status: Status::Skipped, error: Some(why), awaits_table, ..load.report() };
    if let Some(failed) = upstream.iter().find(|report| report.status != Status::Success && !report.awaits_table) {
        return skipped(format!("{} did not succeed", failed.pipeline), false);
    }
    if control.is_cancelled() {
        return skipped("the run was cancelled".to_owned(), false);
    }
    let report = load.run();
    match upstream.iter().find(|report| report.awaits_table) {
        Some(other) if report.cause.as_ref().is_some_and(|error| error.kind() == ErrorKind::Invalid) => {
            skipped(format!("{} has not made its table yet", other.pipeline), true)
        }
        _ => report,
    }
}
