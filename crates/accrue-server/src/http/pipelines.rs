//! How pipelines stand, and what their targets hold.

use std::collections::HashSet;

use accrue::{Run, Status};
use axum::Json;
use axum::extract::{Path, State};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::reply::{self, Failure, Reply};
use super::{Shared, drafts, limited};
use crate::Server;
use crate::history::{self, RECENT};
use crate::workspace::Edition;

const MOST_RUNS: usize = 200;
const MOST_REJECTS: usize = 200;

fn summary(server: &Server, edition: &Edition, own: usize, busy: &HashSet<String>) -> Value {
    let pipelines = edition.project.pipelines();
    let (pipeline, settings) = (&pipelines[own], &pipelines[own].settings);
    let past = server.history.of(&pipeline.name);
    let state = match past.runs.first().map(|run| run.report.status) {
        _ if busy.contains(&pipeline.name) => "running",
        Some(Status::Failed) => "failed",
        _ if past.trouble.is_some() => "unreachable",
        Some(Status::Success) => "success",
        Some(Status::Skipped) => "skipped",
        None if past.is_read => "never",
        None => "unknown",
    };
    let brief = |run: &Run| (run.report.status, run.report.counts.rows_loaded);
    json!({
        "name": pipeline.name,
        "state": state,
        "from": pipeline.from.to_string(),
        "to": pipeline.to.to_string(),
        "table": settings.table,
        "is_query": settings.query.is_some(),
        "target": pipeline.target(),
        "mode": settings.mode,
        "schedule": settings.schedule,
        "full_schedule": settings.full_schedule,
        "next_run": edition.next_run(own, Timestamp::now()),
        "needs": edition.needs[own].iter().map(|&other| &pipelines[other].name).collect::<Vec<_>>(),
        "last_run": past.runs.first().map(reply::worded),
        "last_success": past.last_success().map(|run| run.started_at),
        "recent": past.runs.iter().take(RECENT).map(brief).collect::<Vec<_>>(),
        "target_error": past.trouble.as_ref().map(|error| reply::say(&error.to_string())),
    })
}

pub async fn list(State(server): Shared) -> Reply {
    history::freshen(&server).await;
    let (edition, busy) = (server.workspace.edition(), server.runs.busy());
    Ok(Json((0..edition.needs.len()).map(|own| summary(&server, &edition, own, &busy)).collect()))
}

fn find(edition: &Edition, name: &str) -> Result<usize, Failure> {
    edition.position(name).ok_or_else(|| Failure::not_found("pipeline", name))
}

pub async fn one(State(server): Shared, Path(name): Path<String>) -> Reply {
    history::freshen(&server).await;
    let edition = server.workspace.edition();
    let mut reply = summary(&server, &edition, find(&edition, &name)?, &server.runs.busy());
    let settings = edition.document.settings(&name).unwrap_or_default();
    reply["version"] = drafts::version(&settings).into();
    reply["settings"] = settings.into();
    Ok(Json(reply))
}

/// Reads from a pipeline's target. A pattern has rows under the name of each of its tables, and `owner` gives that.
async fn read<T: serde::Serialize + Send + 'static>(
    edition: std::sync::Arc<Edition>,
    name: String,
    read: fn(&accrue::Connection, Option<&str>) -> accrue::Result<Vec<T>>,
    owner: fn(&T) -> &str,
) -> Reply {
    let found = limited(move |_| {
        let own = find(&edition, &name)?;
        let pipeline = &edition.project.pipelines()[own];
        let mut found = read(&pipeline.to, (!pipeline.is_pattern()).then_some(&name))?;
        found.retain(|item| edition.project.owner_of(owner(item)) == Some(own));
        Ok(found)
    })
    .await?;
    Ok(Json(found.iter().map(reply::worded).collect()))
}

pub async fn history(State(server): Shared, Path(name): Path<String>) -> Reply {
    read(server.workspace.edition(), name, |to, name| to.history(name, MOST_RUNS), |run| &run.report.pipeline).await
}

pub async fn rejects(State(server): Shared, Path(name): Path<String>) -> Reply {
    read(server.workspace.edition(), name, |to, name| to.rejects(name, MOST_REJECTS), |reject| &reject.pipeline).await
}

pub async fn partitions(State(server): Shared, Path(name): Path<String>) -> Reply {
    limited(move |control| {
        let edition = server.workspace.edition();
        let periods = edition.project.pipelines()[find(&edition, &name)?].periods(control)?;
        Ok(Json(periods.iter().map(|(period, rows)| json!({ "period": period, "rows": rows })).collect()))
    })
    .await
}
