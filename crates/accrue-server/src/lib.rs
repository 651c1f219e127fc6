//! `accrue serve`: the scheduler, the HTTP API and the dashboard. Every rule about pipelines is the library's.

mod history;
mod http;
mod language;
mod runs;
mod scheduler;
mod timetable;
mod translation;
mod webhook;
mod workspace;

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use accrue::{Error, Report, Result};

use crate::history::History;
use crate::runs::Runs;
use crate::workspace::Workspace;

/// How long runs have to roll back, and the webhook to answer, once the server is told to stop.
const GRACE: Duration = Duration::from_secs(20);

/// What to serve, and where.
pub struct Config {
    /// The project file. It need not exist yet.
    pub project: PathBuf,
    /// Where to listen.
    pub address: SocketAddr,
    /// The names by which browsers may reach the server, beside `localhost` and addresses.
    pub hosts: Vec<String>,
    /// How many pipelines of one run may run at once.
    pub jobs: Option<NonZeroUsize>,
}

/// What the server has to say to whoever started it.
#[derive(Clone, Copy)]
pub enum News<'a> {
    /// The link to the dashboard.
    Listening(&'a str),
    /// A pipeline has been run.
    Finished(&'a Report),
    /// Something worth a line in the log.
    #[allow(missing_docs)]
    Notice { about: &'a str, text: &'a str },
    /// Something went wrong, and the server goes on.
    Trouble(&'a Error),
}

/// What the scheduler, the runs and the requests share.
struct Server {
    config: Config,
    workspace: Workspace,
    history: History,
    runs: Runs,
    is_stopping: AtomicBool,
    tell: Box<dyn Fn(News<'_>) + Send + Sync>,
}

impl Server {
    fn is_stopping(&self) -> bool {
        self.is_stopping.load(Ordering::SeqCst)
    }

    fn tell(&self, news: News<'_>) {
        (self.tell)(news);
    }
}

/// Nothing under these locks is left half changed by a panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Serves until the process is told to stop, and then rolls back the runs that are under way.
pub fn serve(config: Config, tell: impl Fn(News<'_>) + Send + Sync + 'static) -> Result<()> {
    let server = Arc::new(Server {
        workspace: Workspace::open(&config.project)?,
        config,
        history: History::default(),
        runs: Runs::default(),
        is_stopping: AtomicBool::new(false),
        tell: Box::new(tell),
    });
    let cannot_serve =
        |error: std::io::Error| Error::failed(format!("cannot listen on {}: {error}", server.config.address));
    // Previews plan expressions, which is done by recursion.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .thread_stack_size(16 << 20)
        .enable_all()
        .build()
        .map_err(cannot_serve)?;
    let (stop, listener) = runtime
        .block_on(async { Ok((stop_signal()?, tokio::net::TcpListener::bind(server.config.address).await?)) })
        .map_err(|error| cannot_serve(error).help("choose another with --port"))?;
    let (routes, link) = http::routes(&server, listener.local_addr().map_err(cannot_serve)?)?;
    runtime.spawn(axum::serve(listener, routes).into_future());
    server.tell(News::Listening(&link));

    let scheduled = Arc::clone(&server);
    std::thread::spawn(move || scheduler::keep_time(&scheduled));
    runtime.block_on(stop);

    server.is_stopping.store(true, Ordering::SeqCst);
    let is_clean = server.runs.stop(GRACE);
    runtime.shutdown_timeout(Duration::from_millis(200));
    if is_clean { Ok(()) } else { Err(Error::failed("a run did not stop in time; its database will roll it back")) }
}

/// Listens from now on, so that no signal is lost while the server starts.
#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}
