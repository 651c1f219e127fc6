//! The project as a whole, and its connections.

use accrue::{Environment, Project};
use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::json;

use super::reply::{self, Body, Failure, Reply};
use super::{Shared, blocking, limited, uploads};
use crate::scheduler;

pub async fn project(State(server): Shared) -> Reply {
    let edition = server.workspace.edition();
    let connection =
        |name: &str| json!({ "name": name, "place": edition.project.connection(name).ok().map(|it| it.to_string()) });
    Ok(Json(json!({
        "file": server.config.project.display().to_string(),
        "timezone": edition.project.zone().iana_name().unwrap_or("UTC"),
        "broken": server.workspace.breakage().as_ref().map(reply::error),
        "connections": edition.document.connections().map(connection).collect::<Vec<_>>(),
        "defaults": edition.document.defaults(),
        "pipelines": edition.project.pipelines().iter().map(|pipeline| &pipeline.name).collect::<Vec<_>>(),
        "foreign_settings": super::drafts::foreign_settings(),
        "upload_limit": uploads::LIMIT,
        "version": env!("CARGO_PKG_VERSION"),
    })))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Named {
    name: String,
    url: String,
    #[serde(default)]
    replace: bool,
}

pub async fn save(State(server): Shared, Body(Named { name, url, replace }): Body<Named>) -> Reply {
    blocking(move || {
        let (workspace, url) = (&server.workspace, url.trim());
        let mut variable = None;
        workspace.edit(|document| {
            if !replace && document.connections().any(|known| known.to_lowercase() == name.to_lowercase()) {
                return Err(Failure::exists("a connection", &name));
            }
            let secret = document.set_connection(&name, url, &Environment::read(workspace.folder())?)?;
            Project::empty(workspace.folder())?.connection(url)?;
            if let Some((name, value)) = secret {
                workspace.set_variable(&name, &value)?;
                variable = Some(name);
            }
            Ok(())
        })?;
        scheduler::reload(&server);
        Ok(Json(json!({ "name": name, "variable": variable })))
    })
    .await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Asked {
    connection: String,
}

/// Also serves to test a connection. It takes a body because a URL may hold a password.
pub async fn tables(State(server): Shared, Body(asked): Body<Asked>) -> Reply {
    limited(move |_| {
        let connection = server.workspace.edition().project.connection_as_written(&asked.connection)?;
        let is_missing = connection.is_missing_file();
        let tables = if is_missing { Vec::new() } else { accrue::tables(&connection)? };
        Ok(Json(json!({ "missing": is_missing, "tables": tables })))
    })
    .await
}
