//! Files to load, kept in `uploads/` beside the project so that a saved pipeline can read them again.

use std::io::Write;

use accrue::Error;
use axum::Json;
use axum::extract::{Path, Query, Request, State};
use axum::http::{StatusCode, header};
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::json;

use super::Shared;
use super::reply::{Failure, Reply};

/// The most bytes in one file.
pub const LIMIT: u64 = 256 << 20;

#[derive(Deserialize)]
pub struct Choices {
    #[serde(default)]
    replace: bool,
}

/// A name that is one file in one folder on every system, and neither a pattern nor a variable to a pipeline.
fn plain(name: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || " .-_()".contains(c);
    name.replace(|c| !is_plain(c), "_").trim_matches(['.', ' ']).to_owned()
}

pub async fn receive(
    State(server): Shared,
    Path(name): Path<String>,
    choices: Query<Choices>,
    request: Request,
) -> Reply {
    let too_large =
        || Failure::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", format!("an upload may have {} MB", LIMIT >> 20));
    let declared = request.headers().get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    if declared.is_some_and(|length: u64| length > LIMIT) {
        return Err(too_large());
    }
    let (name, folder) = (plain(&name), server.workspace.folder().join("uploads"));
    let (path, from) = (folder.join(&name), format!("uploads/{name}"));
    server.workspace.edition().project.connection_as_written(&from)?;

    let cannot_write = |error: std::io::Error| Error::failed(format!("cannot write {from}: {error}"));
    std::fs::create_dir_all(&folder).map_err(cannot_write)?;
    let mut file = tempfile::NamedTempFile::new_in(&folder).map_err(cannot_write)?;
    let (mut chunks, mut bytes) = (request.into_body().into_data_stream(), 0);
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| Failure::new(StatusCode::BAD_REQUEST, "bad_request", "the upload broke off"))?;
        bytes += chunk.len() as u64;
        if bytes > LIMIT {
            return Err(too_large());
        }
        tokio::task::block_in_place(|| file.write_all(&chunk)).map_err(cannot_write)?;
    }
    match if choices.replace { file.persist(&path) } else { file.persist_noclobber(&path) } {
        Ok(_) => Ok(Json(json!({ "from": from, "bytes": bytes }))),
        Err(_) if !choices.replace && path.exists() => Err(Failure::exists("an upload", &name)),
        Err(refusal) => Err(cannot_write(refusal.error).into()),
    }
}
