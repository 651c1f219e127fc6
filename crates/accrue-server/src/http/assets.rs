//! The dashboard's files, which are part of the binary. They hold no data, so they need no token.

use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};

macro_rules! embed {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!("../../assets/", $path)))),*]
    };
}

const FILES: &[(&str, &str)] = embed![
    "api.js",
    "builder/draft.js",
    "builder/ends.js",
    "builder/grid.js",
    "builder/page.js",
    "builder/settings.js",
    "charts.js",
    "connections.js",
    "dialog.js",
    "dom.js",
    "graph.js",
    "icon.svg",
    "icons.js",
    "index.html",
    "language.js",
    "main.js",
    "overview.js",
    "pipeline.js",
    "run.js",
    "spanish.js",
    "styles/base.css",
    "styles/builder.css",
    "styles/pages.css",
    "ui.js",
];

pub async fn file(uri: Uri) -> Response {
    let path = uri.path().strip_prefix('/').filter(|path| !path.is_empty()).unwrap_or("index.html");
    let Some((_, text)) = FILES.iter().find(|(own, _)| *own == path) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    ([(header::CONTENT_TYPE, kind)], *text).into_response()
}

pub async fn openapi() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], include_str!("openapi.json"))
}
