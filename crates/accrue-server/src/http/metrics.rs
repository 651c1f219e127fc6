//! The health check, and gauges in Prometheus's text format.

use std::fmt::Write;

use accrue::{Pipeline, Status};
use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde_json::json;

use super::Shared;
use crate::history::{self, Past};

pub async fn health(State(server): Shared) -> impl IntoResponse {
    let (code, status) =
        if server.is_stopping() { (StatusCode::SERVICE_UNAVAILABLE, "stopping") } else { (StatusCode::OK, "ok") };
    (code, Json(json!({ "status": status })))
}

type Gauge<'a> = (&'a str, &'a str, &'a dyn Fn(&Pipeline, &Past) -> Option<f64>);

pub async fn show(State(server): Shared) -> impl IntoResponse {
    history::freshen(&server).await;
    let (edition, busy) = (server.workspace.edition(), server.runs.busy());
    let gauges: [Gauge<'_>; 8] = [
        ("running", "Whether it is running, or waiting to.", &|pipeline, _| Some(busy.contains(&pipeline.name).into())),
        ("target_up", "Whether its target answered.", &|_, past| past.is_read.then(|| past.trouble.is_none().into())),
        ("last_run_failed", "Whether its last run failed or was skipped.", &|_, past| {
            Some((past.runs.first()?.report.status != Status::Success).into())
        }),
        ("last_run_duration_seconds", "How long its last run took.", &|_, past| {
            Some(past.runs.first()?.report.seconds)
        }),
        ("last_run_rows_loaded", "Rows that its last run loaded.", &|_, past| {
            Some(past.runs.first()?.report.counts.rows_loaded as f64)
        }),
        ("rows_rejected", "Rows that its last success set aside.", &|_, past| {
            Some(past.last_success()?.report.counts.rows_rejected as f64)
        }),
        ("last_success_timestamp_seconds", "When its last success started.", &|_, past| {
            Some(past.last_success()?.started_at.as_second() as f64)
        }),
        ("next_run_timestamp_seconds", "When it is next due.", &|pipeline, _| {
            Some(edition.next_run(edition.position(&pipeline.name)?, jiff::Timestamp::now())?.as_second() as f64)
        }),
    ];
    let heading = |name: &str, help: &str| format!("# HELP {name} {help}\n# TYPE {name} gauge\n");
    let mut text = heading("accrue_project_valid", "Whether the project file is the one in force.");
    let _ = writeln!(text, "accrue_project_valid {}", u8::from(server.workspace.breakage().is_none()));
    for (name, help, value) in gauges {
        text += &heading(&format!("accrue_pipeline_{name}"), help);
        for pipeline in edition.project.pipelines() {
            if let Some(value) = value(pipeline, &server.history.of(&pipeline.name)) {
                let label = pipeline.name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
                let _ = writeln!(text, "accrue_pipeline_{name}{{pipeline=\"{label}\"}} {value}");
            }
        }
    }
    ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)
}
