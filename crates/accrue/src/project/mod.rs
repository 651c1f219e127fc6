//! What users ask for: a project file, flags or a job, resolved once into [`Pipeline`]s.

mod document;
mod draft;
mod environment;
mod file;
pub(crate) mod graph;
mod job;
mod mapping;
mod outline;
mod pipeline;
pub(crate) mod query;
mod schedule;
mod settings;

use std::path::{Path, PathBuf};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use indexmap::IndexMap;
use jiff::tz::TimeZone;

pub use self::document::Document;
pub use self::draft::draft_project;
pub use self::environment::{Environment, read_text};
use self::file::{Lines, Written};
pub use self::job::job_settings;
pub use self::mapping::{Mapping, Transform};
pub use self::pipeline::Pipeline;
pub(crate) use self::pipeline::{query_needs_database, unmapped_key};
pub use self::schedule::Schedule;
pub use self::settings::{Deletes, Every, Lookup, Mode, OnBadRow, Partition, Settings};
use crate::connectors::{Access, Listed, Pool};
use crate::names::{self, TableName};
use crate::problem::problem;
use crate::{Connection, Error, Problem, Result, Row};

/// Pipelines that belong together, with their connections and time zone.
///
/// Opening a project fails only when its file cannot be read at all. Anything else that is wrong
/// is kept, so that [`check`](Self::check) can report it together with what the databases show.
#[derive(Clone)]
pub struct Project {
    pipelines: Vec<Pipeline>,
    problems: Vec<Problem>,
    /// Every pipeline's name as written, also of those that are too broken to be in `pipelines`.
    written: Vec<String>,
    connections: IndexMap<String, String>,
    environment: Environment,
    folder: PathBuf,
    zone: TimeZone,
    webhook: Option<String>,
    lines: Lines,
}

impl Project {
    /// Reads a project file, and the `.env` beside it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        if !path.exists() {
            let error = Error::invalid(format!("there is no {}", path.display()));
            return Err(error.help("make one with `accrue init --from X --to Y`, or try `accrue demo`"));
        }
        Self::parse(&read_text(path)?, path)
    }

    /// Reads `text` as the project file at `path` would be read.
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let mut problems = Vec::new();
        let written = file::parse(text, &path.display().to_string(), &mut problems)?;
        let mut project = Self::resolve(&written, path.parent().unwrap_or(Path::new("")), problems)?;
        for (name, own) in &written.pipelines {
            let mut settings = written.defaults.clone();
            settings.extend(own.clone());
            project.add(Some(name), &settings, None);
        }
        Ok(project)
    }

    /// A project with no file and no pipelines, whose `.env` is in `folder`.
    pub fn empty(folder: impl AsRef<Path>) -> Result<Self> {
        Self::resolve(&Written::default(), folder.as_ref(), Vec::new())
    }

    /// A project of one pipeline, with this one's connections and, unless `timezone` is set, its zone. Without `from`
    /// and `to`, connections come from the `OLTP_` and `OLAP_` variables.
    #[must_use]
    pub fn with_only(&self, settings: Row) -> Self {
        self.alone(settings, None)
    }

    /// As [`with_only`](Self::with_only), for a pipeline that reads Arrow record batches. `settings` need `into`.
    #[must_use]
    pub fn with_batches(&self, settings: Row, schema: SchemaRef, batches: Vec<RecordBatch>) -> Self {
        self.alone(settings, Some(Connection::of_batches(schema, batches)))
    }

    fn alone(&self, mut settings: Row, from: Option<Connection>) -> Self {
        let mut project = Self {
            pipelines: Vec::new(),
            problems: Vec::new(),
            written: Vec::new(),
            lines: Lines::default(),
            ..self.clone()
        };
        for (setting, prefix) in [("from", "OLTP"), ("to", "OLAP")] {
            if settings.get(setting).is_none_or(serde_json::Value::is_null) {
                settings.insert(setting.to_owned(), self.environment.connection(prefix).into());
            }
        }
        if let Some(name) = settings.remove("timezone").as_ref().and_then(serde_json::Value::as_str) {
            project.zone = zone(name, &mut project.problems);
        }
        project.add(None, &settings, from);
        project
    }

    fn resolve(written: &Written, folder: &Path, mut problems: Vec<Problem>) -> Result<Self> {
        let zone = written.timezone.as_deref().map_or(TimeZone::UTC, |name| zone(name, &mut problems));
        problems.iter_mut().for_each(|problem| written.lines.locate(problem, None));
        Ok(Self {
            pipelines: Vec::new(),
            problems,
            written: written.pipelines.keys().cloned().collect(),
            connections: written.connections.clone(),
            environment: Environment::read(folder)?,
            folder: folder.to_owned(),
            zone,
            webhook: written.webhook.clone(),
            lines: written.lines.clone(),
        })
    }

    fn add(&mut self, name: Option<&str>, given: &Row, source: Option<Connection>) {
        let mut problems: Vec<Problem> = Vec::new();
        let settings = Settings::read(given, &mut problems);
        let mut connect = |setting: &str, text: &Option<settings::Secret>| {
            let missing = || {
                problem!(
                    setting,
                    "{setting} is not set; give a URL, a path or a name in [connections]",
                    setting = setting
                )
            };
            let connection =
                text.as_ref().ok_or_else(missing).and_then(|text| self.connect(&text.0, setting, name.is_some()));
            connection.map_err(|problem| problems.push(problem)).ok()
        };
        let (from, to) = (source.or_else(|| connect("from", &settings.from)), connect("to", &settings.to));
        if let (Some(from), Some(to)) = (from, to) {
            let written_as = name.map(str::to_owned);
            let mut pipeline = Pipeline {
                name: written_as.clone().unwrap_or_default(),
                from,
                to,
                settings,
                zone: self.zone.clone(),
                written_as,
            };
            if name.is_none() {
                pipeline.name = TableName::parse(&pipeline.target()).to_string();
            }
            pipeline.check(&mut problems);
            self.pipelines.push(pipeline);
        }
        for mut problem in problems {
            self.lines.locate(&mut problem, name);
            problem.pipeline = name.map(str::to_owned);
            self.problems.push(problem);
        }
    }

    /// A path is relative to the project if it is written in the project's file.
    fn connect(&self, text: &str, setting: &str, is_in_file: bool) -> Result<Connection, Problem> {
        let names = || self.connections.keys().map(String::as_str);
        let written = names::find(text, names()).map_or(text, |position| &self.connections[position]);
        let folder = if is_in_file || written != text { &self.folder } else { Path::new("") };
        let unset = |name: String| problem!(setting, "{name} is not set, in the environment or in .env", name = name);
        let parsed = Connection::parse(&self.environment.expand(written).map_err(unset)?, folder, setting);
        parsed.map_err(|problem| {
            if written == text && problem.suggestion.is_none() { problem.suggest(text, names()) } else { problem }
        })
    }

    /// What a name in `[connections]`, a URL or a path stands for.
    pub fn connection(&self, text: &str) -> Result<Connection> {
        Ok(self.connect(text, "the connection", false)?)
    }

    /// The connection that the variables which start with `prefix`, `OLTP` or `OLAP`, describe.
    pub fn connection_from_variables(&self, prefix: &str) -> Result<Connection> {
        let unset =
            || Error::invalid(format!("{prefix}_URL is not set, nor {prefix}_SERVER, in the environment or in .env"));
        self.connection(&self.environment.connection(prefix).ok_or_else(unset)?)
    }

    /// The instant that text in ISO 8601 gives. Without an offset, it is read in the project's zone.
    pub fn instant(&self, text: &str) -> Result<jiff::Timestamp> {
        let instant = crate::types::time::instant_of(crate::types::Value::Text(text), &self.zone);
        instant.ok_or_else(|| Error::invalid(format!("\"{text}\" is not a time, such as 2026-04-02T02:00:00Z")))
    }

    /// The pipelines, in the order in which they are written.
    pub fn pipelines(&self) -> &[Pipeline] {
        &self.pipelines
    }

    /// The zone of schedules, and of the days and months of zoned values.
    pub fn zone(&self) -> &TimeZone {
        &self.zone
    }

    /// The URL that is told of scheduled runs that fail.
    pub fn webhook(&self) -> Result<Option<String>> {
        let unset =
            |name: String| problem!("webhook", "{name} is not set, in the environment or in .env", name = name).into();
        self.webhook.as_deref().map(|url| self.environment.expand(url).map_err(unset)).transpose()
    }

    /// What is wrong with the project as it is written, before any database is asked.
    pub fn problems(&self) -> Vec<Problem> {
        let between = graph::check(&self.pipelines, &self.written).into_iter();
        let between = between.map(|(at_fault, problem)| self.place(problem, &self.pipelines[at_fault]));
        self.problems.iter().cloned().chain(between).collect()
    }

    /// Says in which pipeline, and on which line, a problem lies.
    pub(crate) fn place(&self, mut problem: Problem, pipeline: &Pipeline) -> Problem {
        self.lines.locate(&mut problem, pipeline.written_as.as_deref());
        problem.pipeline = (pipeline.written_as.is_some() || self.pipelines.len() > 1).then(|| pipeline.name.clone());
        problem
    }

    /// The project with a pipeline for each table that a pattern such as `sales.*` matches.
    pub(crate) fn expanded(&self, pool: &Pool) -> Result<Self> {
        let mut pipelines = Vec::new();
        for pipeline in &self.pipelines {
            let Some(pattern) = pipeline.pattern() else {
                pipelines.push(pipeline.clone());
                continue;
            };
            let tables = if pipeline.from.is_flat() {
                crate::inspect::flat_tables(&pipeline.from)?
            } else {
                let mut source = pool.take(&pipeline.from, Access::Source)?;
                let tables = source.tables()?;
                pool.give(&pipeline.from, Access::Source, source);
                tables
            };
            let before = pipelines.len();
            for table in tables.iter().filter(|table| matches(&pattern, table)) {
                let mut one = pipeline.clone();
                one.name = pipeline.written_as.iter().map(|name| format!("{name}.")).collect::<String>()
                    + &table.short_name().to_string();
                one.settings.table =
                    Some(if pipeline.from.is_flat() { table.name.name.clone() } else { table.name.typed() });
                pipelines.push(one);
            }
            if pipelines.len() == before {
                return Err(self
                    .place(problem!("table", "no table matches \"{pattern}\"", pattern = pattern), pipeline)
                    .into());
            }
        }
        Ok(Self { pipelines, ..self.clone() })
    }

    /// The positions of the pipelines that `names` asks for, or of all if it is empty. `NAME+` takes
    /// in those downstream of one, and `+NAME` those upstream.
    pub(crate) fn select(&self, names: &[String]) -> Result<Vec<usize>> {
        let needs = std::cell::LazyCell::new(|| graph::needs(&self.pipelines));
        let mut chosen = vec![names.is_empty(); self.pipelines.len()];
        for typed in names {
            let name = typed.trim_matches('+');
            let found = graph::find(&self.pipelines, name);
            let is_meant = |&own: &usize| found == Some(own) || self.pipelines[own].written_as.as_deref() == Some(name);
            let meant: Vec<usize> = (0..chosen.len()).filter(is_meant).collect();
            if meant.is_empty() && !self.written.iter().any(|written| written == name) {
                let unknown = problem!("", "there is no pipeline \"{name}\"", name = name);
                return Err(unknown.suggest(name, self.written.iter().map(String::as_str)).into());
            }
            for (other, is_chosen) in chosen.iter_mut().enumerate() {
                *is_chosen |= meant.iter().any(|&own| {
                    own == other
                        || typed.starts_with('+') && graph::path(&needs, own, other).is_some()
                        || typed.ends_with('+') && graph::path(&needs, other, own).is_some()
                });
            }
        }
        Ok((0..chosen.len()).filter(|&own| chosen[own]).collect())
    }
}

fn zone(name: &str, problems: &mut Vec<Problem>) -> TimeZone {
    TimeZone::get(name).unwrap_or_else(|_| {
        problems.push(problem!("timezone", "timezone is not the name of a zone, such as \"America/Tegucigalpa\""));
        TimeZone::UTC
    })
}

/// Whether a pattern, in which `*` stands for anything, takes in a table. Views must be named.
fn matches(pattern: &TableName, table: &Listed) -> bool {
    let fits = |pattern: &str, name: &str| {
        let literal: Vec<String> = pattern.split('*').map(glob::Pattern::escape).collect();
        let options = glob::MatchOptions { case_sensitive: false, ..glob::MatchOptions::new() };
        glob::Pattern::new(&literal.join("*")).is_ok_and(|pattern| pattern.matches_with(name, options))
    };
    let schema = table.name.schema.as_deref().unwrap_or("main");
    !table.is_view
        && !table.is_ours()
        && fits(&pattern.name, &table.name.name)
        && pattern.schema.as_ref().is_none_or(|wanted| fits(wanted, schema))
}
