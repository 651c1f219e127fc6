//! The routes, and what their handlers share.

mod assets;
mod connections;
mod drafts;
mod guard;
mod metrics;
mod naming;
mod pipelines;
mod reply;
mod runs;
mod uploads;

use std::mem::DropGuard;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use accrue::{Control, Error, Result};
use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{delete, get, post};

use self::guard::Guard;
use self::reply::Failure;
use crate::Server;

/// How long a request may keep a database busy, runs aside.
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// The most bytes in the body of a request, uploads aside.
const BODY_LIMIT: usize = 2 << 20;

type Shared = State<Arc<Server>>;

/// The routes, and the link that opens the dashboard.
pub fn routes(server: &Arc<Server>, address: SocketAddr) -> Result<(Router, String)> {
    let guard = Arc::new(Guard::new(&server.config.hosts)?);
    let link = guard.link(address);
    let api = Router::new()
        .route("/openapi.json", get(assets::openapi))
        .route("/project", get(connections::project))
        .route("/connections", post(connections::save))
        .route("/connections/{name}", delete(naming::remove_connection))
        .route("/tables", post(connections::tables))
        .route("/uploads/{name}", axum::routing::put(uploads::receive))
        .route("/previews", post(drafts::preview))
        .route("/pipelines", get(pipelines::list))
        .route("/pipelines/{name}", get(pipelines::one).put(drafts::save).delete(naming::remove))
        .route("/pipelines/{name}/rename", post(naming::rename))
        .route("/pipelines/{name}/history", get(pipelines::history))
        .route("/pipelines/{name}/rejects", get(pipelines::rejects))
        .route("/pipelines/{name}/partitions", get(pipelines::partitions))
        .route("/runs", get(runs::list).post(runs::start))
        .route("/runs/{id}", get(runs::one))
        .route("/runs/{id}/cancel", post(runs::cancel))
        .fallback(async || Failure::new(StatusCode::NOT_FOUND, "not_found", "there is no such route"));
    let routes = Router::new()
        .nest("/api", api)
        .route("/metrics", get(metrics::show))
        .layer(from_fn_with_state(Arc::clone(&guard), guard::require_token))
        .fallback(get(assets::file))
        .layer(from_fn_with_state(guard, guard::refuse_other_sites))
        .route("/health", get(metrics::health))
        .layer(from_fn(guard::add_headers))
        .layer(from_fn(reply::in_language))
        .layer(DefaultBodyLimit::max(BODY_LIMIT));
    Ok((routes.with_state(Arc::clone(server)), link))
}

/// Does work that blocks, off the threads that answer requests.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Failure> + Send + 'static) -> Result<T, Failure> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.map_err(|_| Error::failed("accrue has a bug; please report the message in its log"))?
}

/// Asks something of a database, and cancels it when time is up or the caller has gone.
async fn limited<T: Send + 'static>(
    work: impl FnOnce(&Control) -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let control = Control::default();
    let _guard = DropGuard::new(control.clone(), |control| drop(std::thread::spawn(move || control.cancel())));
    tokio::time::timeout(TIME_LIMIT, blocking(move || work(&control))).await.unwrap_or_else(|_| {
        let text = format!("the database did not answer within {} seconds", TIME_LIMIT.as_secs());
        Err(Failure::new(StatusCode::GATEWAY_TIMEOUT, "timeout", text))
    })
}
