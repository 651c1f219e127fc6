//! A pipeline as the builder has it. It is tried, and run, as part of the file that saving it would write.

use accrue::{Document, Mapping, Mode, Problem, Project, Rehearsal, Row};
use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::reply::{self, Body, Failure, Reply};
use super::{Shared, blocking, limited};
use crate::{Server, scheduler};

const PREVIEW_ROWS: usize = 20;
const PREVIEW_CHARACTERS: usize = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Draft {
    #[serde(default)]
    pub name: String,
    settings: Row,
    /// In place of the setting `columns`.
    mappings: Option<Vec<Mapping>>,
    /// The [`version`] of the pipeline that this is a change to.
    version: Option<String>,
}

/// Changes when anything about a pipeline does, and not with the rest of the file.
pub fn version(settings: &Row) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(json!(settings).to_string().as_bytes()))
}

impl Draft {
    /// Writes what can be written of it into `document`, and returns the problems with the rest.
    fn apply(&self, document: &mut Document) -> accrue::Result<Vec<Problem>> {
        let (mut settings, mut problems) = (self.settings.clone(), Vec::new());
        if let Some(mappings) = &self.mappings {
            settings.insert("columns".to_owned(), Mapping::columns(mappings, &mut problems).into());
        }
        document.set_pipeline(&self.name, &settings)?;
        Ok(problems)
    }

    /// Refuses to stand in for a pipeline other than the one that it was made from.
    fn check_version(&self, document: &Document) -> Result<(), Failure> {
        match (document.settings(&self.name).as_ref().map(version), &self.version) {
            (found, expected) if found == *expected => Ok(()),
            (_, None) => Err(Failure::exists("a pipeline", &self.name)),
            _ => Err(Failure::new(StatusCode::CONFLICT, "changed", "the pipeline has changed since it was read")),
        }
    }

    pub fn project(&self, server: &Server) -> Result<(Project, Vec<Problem>), Failure> {
        let mut document = server.workspace.document()?;
        if self.version.is_none() {
            self.check_version(&document)?;
        }
        let problems = self.apply(&mut document)?;
        Ok((Project::parse(&document.to_string(), &server.config.project)?, problems))
    }
}

pub fn refuse(problems: Vec<Problem>) -> Result<(), Failure> {
    if problems.is_empty() { Ok(()) } else { Err(accrue::Error::from(problems).into()) }
}

pub async fn save(State(server): Shared, Path(name): Path<String>, Body(draft): Body<Draft>) -> Reply {
    let draft = Draft { name, ..draft };
    blocking(move || {
        let saved = server.workspace.edit(|document| {
            draft.check_version(document)?;
            refuse(draft.apply(document)?)
        })?;
        scheduler::reload(&server);
        let settings = saved.document.settings(&draft.name).unwrap_or_default();
        Ok(Json(json!({ "name": draft.name, "version": version(&settings), "settings": settings })))
    })
    .await
}

pub async fn preview(State(server): Shared, Body(draft): Body<Draft>) -> Reply {
    let (rehearsal, pipeline) = limited(move |control| {
        let (project, problems) = draft.project(&server)?;
        let mut rehearsal = project.rehearse(&draft.name, PREVIEW_ROWS, control);
        rehearsal.problems.extend(problems);
        Ok((rehearsal, project.pipelines().iter().find(|pipeline| pipeline.name == draft.name).cloned()))
    })
    .await?;
    let next_runs = |full| {
        let schedule = pipeline.as_ref().and_then(|pipeline| pipeline.schedule(full));
        let times = std::iter::successors(Some(Timestamp::now()), |&time| schedule.as_ref()?.next_after(time));
        times.skip(1).take(3).collect::<Vec<_>>()
    };
    let mut reply = describe(rehearsal);
    reply["next_runs"] = json!({ "schedule": next_runs(false), "full_schedule": next_runs(true) });
    Ok(Json(reply))
}

/// For each mode, the settings that do not apply in it.
pub fn foreign_settings() -> Value {
    let modes = [Mode::Insert, Mode::Upsert, Mode::Replace, Mode::Append, Mode::Partition, Mode::History];
    modes.iter().map(|mode| (mode.to_string(), mode.foreign_settings().collect::<Value>())).collect()
}

fn describe(mut rehearsal: Rehearsal) -> Value {
    let source_rows = rehearsal.source.iter_mut().flat_map(|source| &mut source.rows);
    for value in source_rows.chain(&mut rehearsal.rows).flat_map(Row::values_mut) {
        if let Value::String(text) = value
            && let Some((end, _)) = text.char_indices().nth(PREVIEW_CHARACTERS)
        {
            text.replace_range(end.., "…");
        }
    }
    let misfit = |(row, problem): &(usize, Problem)| json!({ "row": row, "problem": reply::problem(problem) });
    let types: Value = rehearsal.mappings.iter().map(|(mapping, ty)| (mapping.target.clone(), json!(ty))).collect();
    json!({
        "source": rehearsal.source,
        "target": rehearsal.target,
        "mappings": rehearsal.mappings.iter().map(|(mapping, _)| mapping).collect::<Vec<_>>(),
        "types": types,
        "matches": rehearsal.matches,
        "key": rehearsal.key,
        "rows": rehearsal.rows,
        "misfits": rehearsal.misfits.iter().map(misfit).collect::<Vec<_>>(),
        "warnings": reply::problems(&rehearsal.warnings),
        "problems": reply::problems(&rehearsal.problems),
    })
}
