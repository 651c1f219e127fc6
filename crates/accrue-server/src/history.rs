//! How each pipeline stands, from the runs recorded in its target. Pages read this copy, and never wait for a target.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use accrue::{Connection, Error, Run};

use crate::lock;
use crate::workspace::Edition;

/// How many of a pipeline's latest runs are known at least.
pub const RECENT: usize = 12;

/// A pipeline's telling runs, newest first, or why its target cannot say.
pub type Past = Result<Arc<[Run]>, Error>;

#[derive(Default)]
pub struct History {
    pasts: Mutex<HashMap<String, Past>>,
}

impl History {
    /// `None` until the pipeline's target has been asked.
    pub fn of(&self, pipeline: &str) -> Option<Past> {
        lock(&self.pasts).get(pipeline).cloned()
    }

    /// Asks all the targets at once, so that one which is down holds up no other.
    pub fn read(&self, edition: &Edition) {
        let mut targets: Vec<&Connection> = Vec::new();
        for pipeline in edition.project.pipelines() {
            targets.extend((!targets.contains(&&pipeline.to)).then_some(&pipeline.to));
        }
        std::thread::scope(|scope| {
            for target in targets {
                scope.spawn(|| self.read_target(edition, target));
            }
        });
    }

    fn read_target(&self, edition: &Edition, target: &Connection) {
        let pipelines = edition.project.pipelines();
        let mut found = target.latest_runs(RECENT).map(|runs| {
            let mut by_owner = vec![Vec::new(); pipelines.len()];
            for run in runs {
                if let Some(owner) = edition.project.owner_of(&run.report.pipeline) {
                    by_owner[owner].push(run);
                }
            }
            by_owner
        });
        let mut pasts = lock(&self.pasts);
        for (own, pipeline) in pipelines.iter().enumerate().filter(|(_, pipeline)| pipeline.to == *target) {
            let past = found.as_mut().map(|by_owner| std::mem::take(&mut by_owner[own]).into());
            pasts.insert(pipeline.name.clone(), past.map_err(|error| error.clone()));
        }
    }
}
