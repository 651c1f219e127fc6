//! How each pipeline stands, from the runs recorded in its target. Pages read this copy, so a busy target does not
//! hold them up, and targets are asked only while somebody is looking.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use accrue::{Connection, Error, Report, Run, Status};
use jiff::{SignedDuration, Timestamp};

use crate::workspace::Edition;
use crate::{Server, lock};

/// How many of a pipeline's latest runs are known at least.
pub const RECENT: usize = 12;
/// How old the copy may be before a request has the targets asked again.
const FRESH: Duration = Duration::from_secs(10);
/// How long that request waits for them.
const PATIENCE: Duration = Duration::from_millis(40);

#[derive(Clone, Default)]
pub struct Past {
    /// Newest first.
    pub runs: Arc<[Run]>,
    /// Whether the target has been asked.
    pub is_read: bool,
    /// Why it did not answer.
    pub trouble: Option<Error>,
}

impl Past {
    pub fn last_success(&self) -> Option<&Run> {
        self.runs.iter().find(|run| run.report.status == Status::Success)
    }
}

#[derive(Default)]
pub struct History {
    pasts: Mutex<HashMap<String, Past>>,
    /// Each target that has been asked, and when it answered if it has.
    asked: Mutex<Vec<(Connection, Option<Instant>)>>,
}

/// Has the targets asked again where the copy is old.
pub async fn freshen(server: &Arc<Server>) {
    let edition = server.workspace.edition();
    let is_unread = |target: &Connection| {
        let mut own = edition.project.pipelines().iter().filter(|pipeline| pipeline.to == *target);
        own.any(|pipeline| !server.history.of(&pipeline.name).is_read)
    };
    let mut readings = Vec::new();
    for target in targets(&edition) {
        let mut asked = lock(&server.history.asked);
        let answered = asked.iter().find(|(known, _)| known == target).map(|(_, answered)| *answered);
        if answered.is_none_or(|answered| answered.is_some_and(|at| at.elapsed() > FRESH || is_unread(target))) {
            asked.retain(|(known, _)| known != target);
            asked.push((target.clone(), None));
            let (server, edition, target) = (Arc::clone(server), Arc::clone(&edition), target.clone());
            readings.push(tokio::task::spawn_blocking(move || server.history.read_target(&edition, &target)));
        }
    }
    let _ = tokio::time::timeout(PATIENCE, futures_util::future::join_all(readings)).await;
}

fn targets(edition: &Edition) -> Vec<&Connection> {
    let mut targets = Vec::new();
    for pipeline in edition.project.pipelines() {
        targets.extend((!targets.contains(&&pipeline.to)).then_some(&pipeline.to));
    }
    targets
}

impl History {
    pub fn of(&self, pipeline: &str) -> Past {
        lock(&self.pasts).get(pipeline).cloned().unwrap_or_default()
    }

    pub fn forget(&self, pipeline: &str) {
        lock(&self.pasts).remove(pipeline);
    }

    /// Adds a run that has just ended. If it was skipped, or its target was down, it is recorded nowhere else.
    pub fn note(&self, edition: &Edition, report: &Report) {
        let Some(owner) = edition.project.owner_of(&report.pipeline) else { return };
        let mut run = Run {
            started_at: Timestamp::now() - SignedDuration::from_secs_f64(report.seconds),
            report: report.clone(),
        };
        run.report.sample_data.clear();
        let mut pasts = lock(&self.pasts);
        let past = pasts.entry(edition.project.pipelines()[owner].name.clone()).or_default();
        let last_success = past.last_success().map(|run| run.started_at);
        let is_kept =
            |(n, old): &(usize, &Run)| (*n < RECENT || Some(old.started_at) == last_success) && !is_same(old, &run);
        let older: Vec<Run> = past.runs.iter().enumerate().filter(is_kept).map(|(_, old)| old.clone()).collect();
        past.trouble.take_if(|_| report.status == Status::Success);
        past.runs = [run].into_iter().chain(older).collect();
    }

    /// Asks all the targets at once, so that one which is down holds up no other for long.
    pub fn read(&self, edition: &Edition) {
        std::thread::scope(|scope| {
            for target in targets(edition) {
                scope.spawn(|| self.read_target(edition, target));
            }
        });
    }

    fn read_target(&self, edition: &Edition, target: &Connection) {
        let (pipelines, read) = (edition.project.pipelines(), target.latest_runs(RECENT));
        let (trouble, mut by_owner) = (read.as_ref().err().cloned(), vec![Vec::new(); pipelines.len()]);
        for run in read.into_iter().flatten() {
            if let Some(owner) = edition.project.owner_of(&run.report.pipeline) {
                by_owner[owner].push(run);
            }
        }
        for (pipeline, recorded) in pipelines.iter().zip(by_owner).filter(|(pipeline, _)| pipeline.to == *target) {
            let mut pasts = lock(&self.pasts);
            let past = pasts.entry(pipeline.name.clone()).or_default();
            let is_newer = |run: &&Run| {
                recorded.first().is_none_or(|last| run.started_at > last.started_at && !is_same(run, last))
            };
            let newer: Vec<Run> = past.runs.iter().take_while(is_newer).cloned().collect();
            *past = Past { runs: newer.into_iter().chain(recorded).collect(), is_read: true, trouble: trouble.clone() };
        }
        let mut asked = lock(&self.asked);
        asked.retain(|(known, _)| known != target);
        asked.push((target.clone(), Some(Instant::now())));
    }
}

/// Whether a run that was noted is one that was recorded. Their times are taken a moment apart.
fn is_same(a: &Run, b: &Run) -> bool {
    a.started_at.duration_since(b.started_at).abs() < SignedDuration::from_millis(250)
        && (&a.report.pipeline, a.report.status, a.report.counts)
            == (&b.report.pipeline, b.report.status, b.report.counts)
}
