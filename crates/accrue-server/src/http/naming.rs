//! Renaming and removing. Neither touches a table that was loaded.

use accrue::Document;
use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::json;

use super::reply::{Body, Failure, Reply};
use super::{Shared, blocking};
use crate::workspace::Edition;
use crate::{Server, scheduler};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Renaming {
    name: String,
}

/// Makes a change that frees a pipeline's name, unless a run would go on to record itself under that name.
fn free(server: &Server, name: &str, change: impl FnOnce(&mut Document) -> Result<(), Failure>) -> Result<(), Failure> {
    server.workspace.edit(|document| {
        if document.settings(name).is_none() {
            return Err(Failure::not_found("pipeline", name));
        }
        if server.runs.busy().contains(name) {
            return Err(Failure::new(StatusCode::CONFLICT, "running", "the pipeline is running"));
        }
        change(document)
    })?;
    scheduler::reload(server);
    server.history.forget(name);
    Ok(())
}

pub async fn rename(
    State(server): Shared,
    Path(name): Path<String>,
    Body(Renaming { name: new }): Body<Renaming>,
) -> Reply {
    blocking(move || {
        let read = |document: &Document| Edition::parse(&document.to_string(), &server.config.project);
        let target =
            |edition: &Edition, name| edition.position(name).map(|own| edition.project.pipelines()[own].target());
        free(&server, &name, |document| {
            let before = read(document)?;
            document.rename_pipeline(&name, &new)?;
            // A query's table may be called after its pipeline.
            if target(&read(document)?, &new) != target(&before, &name) {
                let mut settings = document.settings(&new).unwrap_or_default();
                settings.insert("into".to_owned(), target(&before, &name).into());
                document.set_pipeline(&new, &settings)?;
                read(document)?;
            }
            Ok(before.project.rename_records(&name, &new)?)
        })?;
        Ok(Json(json!({ "name": new })))
    })
    .await
}

pub async fn remove(State(server): Shared, Path(name): Path<String>) -> Reply {
    blocking(move || {
        free(&server, &name, |document| Ok(document.remove_pipeline(&name)?))?;
        Ok(Json(json!({ "name": name })))
    })
    .await
}

pub async fn remove_connection(State(server): Shared, Path(name): Path<String>) -> Reply {
    blocking(move || {
        server.workspace.edit(|document| {
            if !document.connections().any(|known| known == name) {
                return Err(Failure::not_found("connection", &name));
            }
            Ok(document.remove_connection(&name)?)
        })?;
        scheduler::reload(&server);
        Ok(Json(json!({ "name": name })))
    })
    .await
}
