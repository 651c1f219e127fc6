//! Reads `accrue.toml`, and remembers the line of each setting.
//!
//! Messages give line numbers and never quote the file, which may hold a password.

use std::collections::HashMap;

use indexmap::IndexMap;
use toml::de::{DeTable, DeValue};

use crate::problem::problem;
use crate::{Problem, Result, Row};

/// A project as it is written, before any of it is checked.
#[derive(Default)]
pub struct Written {
    pub timezone: Option<String>,
    pub webhook: Option<String>,
    pub connections: IndexMap<String, String>,
    pub defaults: Row,
    pub pipelines: IndexMap<String, Row>,
    pub lines: Lines,
}

/// Where each key of a project file stands.
#[derive(Clone, Default)]
pub struct Lines {
    file: String,
    by_path: HashMap<String, usize>,
}

impl Lines {
    /// Gives a problem the line of its setting, or else of the nearest thing that contains it.
    pub fn locate(&self, problem: &mut Problem, pipeline: Option<&str>) {
        let setting = problem.setting.as_str();
        let outer = setting.split('.').next().unwrap_or(setting);
        let paths = match pipeline {
            Some(name) => vec![
                format!("pipelines.{name}.{setting}"),
                format!("defaults.{setting}"),
                format!("pipelines.{name}.{outer}"),
                format!("defaults.{outer}"),
                format!("pipelines.{name}"),
            ],
            None => vec![setting.to_owned()],
        };
        let line = paths.iter().find_map(|path| self.by_path.get(path));
        problem.place = line.map(|line| format!("{}:{line}", self.file));
    }

    fn note(&mut self, table: &DeTable<'_>, prefix: &str, line_of: &dyn Fn(usize) -> usize) {
        for (key, value) in table {
            let path = format!("{prefix}{}", key.get_ref());
            if let DeValue::Table(inner) = value.get_ref() {
                self.note(inner, &format!("{path}."), line_of);
            }
            self.by_path.insert(path, line_of(key.span().start));
        }
    }
}

pub fn parse(text: &str, file: &str, problems: &mut Vec<Problem>) -> Result<Written> {
    let starts: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line_of = |offset: usize| starts.partition_point(|&newline| newline < offset) + 1;
    let malformed = |error: toml::de::Error| {
        let mut problem = if error.message().contains("escape") || error.message().contains("unicode") {
            problem!("", "a backslash in double quotes starts an escape; use single quotes, as in 'C:\\data'")
        } else {
            problem!("", "the file is not valid TOML: {reason}", reason = error.message())
        };
        problem.place = Some(format!("{file}:{}", error.span().map_or(1, |span| line_of(span.start))));
        problem
    };
    let mut written = Written { lines: Lines { file: file.to_owned(), ..Lines::default() }, ..Written::default() };
    written.lines.note(DeTable::parse(text).map_err(malformed)?.get_ref(), "", &line_of);

    for (name, value) in toml::from_str::<Row>(text).map_err(malformed)? {
        let read = match name.as_str() {
            "timezone" => serde_json::from_value(value).map(|zone| written.timezone = zone).or(Err("text")),
            "webhook" => serde_json::from_value(value).map(|url| written.webhook = url).or(Err("text")),
            "connections" => serde_json::from_value(value)
                .map(|all| written.connections = all)
                .or(Err("[connections] with name = \"URL\"")),
            "defaults" => serde_json::from_value(value).map(|all| written.defaults = all).or(Err("[defaults]")),
            "pipelines" => serde_json::from_value(value).map(|all| written.pipelines = all).or(Err("[pipelines.NAME]")),
            _ => {
                let known = ["timezone", "webhook", "connections", "defaults", "pipelines"];
                problems.push(problem!(name, "unknown setting \"{name}\"", name = name).suggest(&name, known));
                continue;
            }
        };
        if let Err(form) = read {
            problems.push(problem!(name, "{name} must be written as {form}", name = name, form = form));
        }
    }
    Ok(written)
}
