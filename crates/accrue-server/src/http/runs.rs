//! Starting, watching and cancelling runs.

use std::sync::Arc;

use accrue::{Action, Error, Options, Report, Row, Status};
use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::drafts::{self, Draft};
use super::reply::{self, Body, Failure, Reply};
use super::{Shared, blocking};
use crate::runs::{self, Order, Run};
use crate::{Server, lock};

/// Fields that show a body to be a job, and not a request that holds one.
const JOB_FIELDS: [&str; 4] = ["source_table", "sql_query", "target_table", "column_mappings"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Asked {
    pipelines: Option<Vec<String>>,
    pipeline: Option<String>,
    job: Option<Row>,
    draft: Option<Draft>,
    action: Action,
    full: bool,
    since: Option<String>,
    until: Option<String>,
    wait: Option<bool>,
}

impl Asked {
    fn order(self, server: &Server) -> Result<Order, Failure> {
        let edition = server.workspace.edition();
        let (project, names) = match (self.pipelines, self.pipeline, self.job, self.draft) {
            (Some(names), None, None, None) => (edition.project.clone(), names),
            (None, Some(name), None, None) => (edition.project.clone(), vec![name]),
            (None, None, Some(job), None) => (edition.project.with_only(accrue::job_settings(job)?), Vec::new()),
            (None, None, None, Some(draft)) => {
                let (project, problems) = draft.project(server)?;
                drafts::refuse(problems)?;
                (project, vec![draft.name])
            }
            _ => {
                return Err(
                    Error::invalid("give one of pipeline, pipelines (all, if it is empty), job or draft").into()
                );
            }
        };
        let Self { action, full, since, until, .. } = self;
        let options = Options { action, full, since, until, jobs: server.config.jobs, now: None };
        let names = project.selection(&names)?;
        if names.is_empty() {
            drafts::refuse(project.problems())?;
            return Err(Error::invalid("the project has no pipelines").into());
        }
        Ok(Order { project, names, options, is_scheduled: false })
    }
}

fn describe(run: &Run) -> Value {
    let state = lock(&run.state);
    let status = match state.ended_at {
        None if state.progress.is_empty() && state.reports.is_empty() => "waiting",
        None => "running",
        Some(_) if state.error.is_none() && state.reports.iter().all(|it| it.status == Status::Success) => "success",
        Some(_) if run.is_cancelled() => "cancelled",
        Some(_) => "failed",
    };
    let report = |report: &Report| {
        let mut described = reply::worded(report);
        if let Some(problems) = report.cause.as_ref().map(Error::problems).filter(|problems| !problems.is_empty()) {
            described["problems"] = reply::problems(problems);
        }
        if run.action == Action::Verify {
            described["differs"] = report.has_differences().into();
        }
        described
    };
    json!({
        "id": run.id,
        "action": run.action,
        "scheduled": run.is_scheduled,
        "status": status,
        "started_at": run.started_at,
        "ended_at": state.ended_at,
        "unfinished": state.unfinished,
        "progress": state.progress,
        "notices": state.notices.iter().map(|notice| reply::say(notice)).collect::<Vec<_>>(),
        "reports": state.reports.iter().map(report).collect::<Vec<_>>(),
        "failure": state.error.as_ref().map(reply::error),
    })
}

pub async fn start(State(server): Shared, Body(body): Body<Row>) -> Result<(StatusCode, Json<Value>), Failure> {
    let asked = if JOB_FIELDS.iter().any(|field| body.contains_key(*field)) {
        Asked { job: Some(body), ..Asked::default() }
    } else {
        serde_json::from_value(body.into()).map_err(reply::malformed)?
    };
    let waits = asked.wait.unwrap_or(true);
    let run = blocking(move || Ok(runs::start(&server, asked.order(&server)?))).await?;
    if !waits {
        return Ok((StatusCode::ACCEPTED, Json(describe(&run))));
    }
    run.end().await;
    let refusal = lock(&run.state).error.clone();
    refusal.map_or_else(|| Ok((StatusCode::OK, Json(describe(&run)))), |error| Err(error.into()))
}

pub async fn list(State(server): Shared) -> Reply {
    Ok(Json(server.runs.all().iter().rev().map(|run| describe(run)).collect()))
}

fn find(server: &Server, id: &str) -> Result<Arc<Run>, Failure> {
    server.runs.all().into_iter().find(|run| run.id == id).ok_or_else(|| Failure::not_found("run", id))
}

pub async fn one(State(server): Shared, Path(id): Path<String>) -> Reply {
    Ok(Json(describe(&*find(&server, &id)?)))
}

pub async fn cancel(State(server): Shared, Path(id): Path<String>) -> Reply {
    let run = find(&server, &id)?;
    if !run.has_ended() {
        run.cancel();
    }
    Ok(Json(describe(&run)))
}
