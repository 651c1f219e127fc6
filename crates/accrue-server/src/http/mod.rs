//! The routes.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::routing::get;

use crate::Server;

/// The routes, and the link at which they are served.
pub fn routes(_: &Arc<Server>, address: SocketAddr) -> accrue::Result<(Router, String)> {
    Ok((Router::new().route("/health", get("ok")), format!("http://{address}/")))
}
