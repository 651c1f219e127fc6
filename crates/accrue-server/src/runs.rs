//! The runs that this server has started. One that writes waits for any earlier run of the same pipeline.

use std::collections::{HashSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use accrue::{Action, Control, Error, Event, Options, Phase, Project, Report, Status};
use jiff::Timestamp;
use serde::Serialize;
use tokio::sync::watch;

use crate::{News, Server, lock, webhook};

const POLL: Duration = Duration::from_millis(20);

/// What to run.
pub struct Order {
    pub project: Project,
    /// Each pipeline by its exact name.
    pub names: Vec<String>,
    pub options: Options,
    pub is_scheduled: bool,
}

pub struct Run {
    pub id: String,
    pub action: Action,
    pub is_scheduled: bool,
    pub started_at: Timestamp,
    control: Control,
    ended: watch::Sender<bool>,
    pub state: Arc<Mutex<State>>,
}

#[derive(Clone, Default)]
pub struct State {
    /// The pipelines that have yet to end.
    pub unfinished: Vec<String>,
    pub progress: Vec<Progress>,
    pub notices: Vec<String>,
    pub reports: Vec<Report>,
    /// Why no pipeline started.
    pub error: Option<Error>,
    pub ended_at: Option<Timestamp>,
}

/// How far a pipeline has come in its current phase.
#[derive(Clone, Serialize)]
pub struct Progress {
    pipeline: String,
    phase: Phase,
    rows: u64,
    total: Option<u64>,
}

impl Run {
    pub fn has_ended(&self) -> bool {
        *self.ended.borrow()
    }

    pub async fn end(&self) {
        let _ = self.ended.subscribe().wait_for(|has_ended| *has_ended).await;
    }

    pub fn is_cancelled(&self) -> bool {
        self.control.is_cancelled()
    }

    pub fn cancel(&self) {
        let control = self.control.clone();
        std::thread::spawn(move || control.cancel());
    }

    /// The pipelines that it may yet write.
    fn holds(&self) -> Vec<String> {
        if self.action == Action::Run { lock(&self.state).unfinished.clone() } else { Vec::new() }
    }
}

/// Oldest first.
#[derive(Default)]
pub struct Runs(Mutex<VecDeque<Arc<Run>>>);

impl Runs {
    pub fn all(&self) -> Vec<Arc<Run>> {
        lock(&self.0).iter().cloned().collect()
    }

    /// The pipelines that are running, or waiting to.
    pub fn busy(&self) -> HashSet<String> {
        self.all().iter().flat_map(|run| run.holds()).collect()
    }

    /// Cancels every run, and says whether all ended within `grace`.
    pub fn stop(&self, grace: Duration) -> bool {
        let end = Instant::now() + grace;
        self.all().iter().filter(|run| !run.has_ended()).for_each(|run| run.cancel());
        while !self.all().iter().all(|run| run.has_ended()) {
            if Instant::now() > end {
                return false;
            }
            std::thread::sleep(POLL);
        }
        true
    }

    /// Adds a run, and returns those that came before it.
    fn add(&self, run: &Arc<Run>) -> Vec<Arc<Run>> {
        const KEPT: usize = 200;
        let mut runs = lock(&self.0);
        if let Some(oldest) = runs.iter().position(|run| run.has_ended()).filter(|_| runs.len() >= KEPT) {
            runs.remove(oldest);
        }
        let earlier = runs.iter().filter(|run| !run.has_ended()).cloned().collect();
        runs.push_back(Arc::clone(run));
        earlier
    }
}

pub fn start(server: &Arc<Server>, order: Order) -> Arc<Run> {
    let state = Arc::new(Mutex::new(State { unfinished: order.names.clone(), ..State::default() }));
    let action = order.options.action;
    let (watched, watcher) = (Arc::clone(&state), Arc::downgrade(server));
    let control = Control::new(move |event| {
        watcher.upgrade().inspect(|server| note(server, action, &watched, event));
    });
    let run = Arc::new(Run {
        id: uuid::Uuid::new_v4().to_string(),
        action,
        is_scheduled: order.is_scheduled,
        started_at: Timestamp::now(),
        control,
        ended: watch::Sender::new(false),
        state,
    });
    let earlier = server.runs.add(&run);
    if server.is_stopping() {
        run.control.cancel();
    }
    let (server, running) = (Arc::clone(server), Arc::clone(&run));
    std::thread::spawn(move || carry_out(&server, &order, &running, &earlier));
    run
}

fn note(server: &Server, action: Action, state: &Mutex<State>, event: Event<'_>) {
    match event {
        Event::Phase { pipeline, phase, total } => {
            let (progress, all) =
                (Progress { pipeline: pipeline.to_owned(), phase, rows: 0, total }, &mut lock(state).progress);
            match all.iter_mut().find(|own| own.pipeline == pipeline) {
                Some(own) => *own = progress,
                None => all.push(progress),
            }
        }
        Event::Progress { pipeline, rows } => {
            lock(state).progress.iter_mut().filter(|own| own.pipeline == pipeline).for_each(|own| own.rows += rows);
        }
        Event::Notice { pipeline, text } => {
            server.tell(News::Notice { about: pipeline, text });
            lock(state).notices.push(format!("{pipeline}: {text}"));
        }
        Event::Finished(report) => {
            if action == Action::Run {
                server.tell(News::Finished(report));
                server.history.note(&server.workspace.edition(), report);
            }
            let mut state = lock(state);
            state.unfinished.retain(|name| *name != report.pipeline);
            state.progress.retain(|own| own.pipeline != report.pipeline);
            state.reports.push(report.clone());
        }
        _ => {}
    }
}

fn carry_out(server: &Server, order: &Order, run: &Run, earlier: &[Arc<Run>]) {
    let wanted: HashSet<String> = run.holds().into_iter().collect();
    let is_held_up = || earlier.iter().flat_map(|other| other.holds()).any(|name| wanted.contains(&name));
    while is_held_up() && !run.control.is_cancelled() {
        std::thread::sleep(POLL);
    }
    let attempt = std::panic::AssertUnwindSafe(|| order.project.run(&order.names, &order.options, &run.control));
    let outcome = std::panic::catch_unwind(attempt)
        .unwrap_or_else(|_| Err(Error::failed("accrue has a bug; please report the message in its log")));
    {
        let mut state = lock(&run.state);
        state.unfinished.clear();
        state.ended_at = Some(Timestamp::now());
        state.error = outcome.as_ref().err().cloned();
    }
    if order.is_scheduled && !run.control.is_cancelled() {
        let state = lock(&run.state).clone();
        state.error.iter().for_each(|error| server.tell(News::Trouble(error)));
        if state.error.is_some() || state.reports.iter().any(|report| report.status == Status::Failed) {
            let sent = webhook::report(&order.project, &state.reports, state.error.as_ref());
            sent.err().iter().for_each(|error| server.tell(News::Trouble(error)));
        }
    }
    run.ended.send_replace(true);
}
