//! One pipeline, and what can be checked of it without a database.

use std::path::Path;

use jiff::Span;
use jiff::tz::TimeZone;

use super::{Deletes, Mode, Settings, query};
use crate::files::{self, Format};
use crate::names::{self, TableName};
use crate::problem::problem;
use crate::source::flat_name;
use crate::{Connection, Problem};

/// One source, one target table, and the settings between them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pipeline {
    /// Its name in the project. One that `load` makes is called after its target table.
    pub name: String,
    /// The source.
    pub from: Connection,
    /// The target.
    pub to: Connection,
    /// Its settings, with the project's defaults filled in.
    pub settings: Settings,
    pub(crate) zone: TimeZone,
    /// The name under which its settings are written, unless it has no project file.
    pub(crate) written_as: Option<String>,
}

impl Pipeline {
    /// The target table, as the user would type it.
    pub fn target(&self) -> String {
        match self.to.path().filter(|_| self.to.is_flat()).and_then(Path::file_name) {
            Some(file) => TableName { schema: None, name: file.to_string_lossy().into_owned() }.typed(),
            None => self.target_for(&self.source_name()),
        }
    }

    /// What it reads, as far as the settings tell. A query or a glob in a project goes by the pipeline's name.
    pub(crate) fn source_name(&self) -> TableName {
        let table = self.settings.table.as_deref();
        let is_unnamed = table.is_none() && self.written_as.is_some() && self.from.path().is_some_and(files::is_glob);
        if self.from.is_flat() && !is_unnamed {
            flat_name(&self.from, table)
        } else {
            TableName::parse(table.unwrap_or(&self.name))
        }
    }

    /// What the saved state knows the source by. Files that are appended are known by their contents alone.
    pub(crate) fn origin(&self) -> String {
        if self.from.is_flat() && self.settings.mode == Mode::Append {
            "files".to_owned()
        } else {
            self.from.to_string()
        }
    }

    /// The target table for a source table whose schema and spelling are known.
    pub(crate) fn target_for(&self, source: &TableName) -> String {
        let Some(into) = &self.settings.into else {
            return TableName { schema: None, name: source.name.clone() }.typed();
        };
        if !into.contains('{') {
            return into.clone();
        }
        let schema = source.schema.as_deref().unwrap_or("main");
        let fill = |part: &str| part.replace("{schema}", schema).replace("{table}", &source.name);
        let pattern = TableName::parse(into);
        TableName { schema: pattern.schema.as_deref().map(fill), name: fill(&pattern.name) }.typed()
    }

    /// The pattern in `table`, if it stands for many tables.
    pub(crate) fn pattern(&self) -> Option<TableName> {
        let typed = self.settings.table.as_deref()?.trim();
        (typed.contains('*') && !typed.ends_with(['"', ']', '`'])).then(|| TableName::parse(typed))
    }

    pub(crate) fn lookback(&self) -> Option<Span> {
        self.settings.lookback.as_deref()?.parse::<Span>().ok().filter(|span| !span.is_negative())
    }

    /// The tables that it reads, as far as their names show.
    pub(crate) fn reads(&self) -> Vec<TableName> {
        let names: Vec<TableName> = match &self.settings.query {
            Some(query) => query::tables(query).into_iter().map(|found| found.name).collect(),
            None => self.settings.table.iter().map(|table| TableName::parse(table)).collect(),
        };
        names.into_iter().map(|name| self.from.without_catalog(name)).collect()
    }

    pub(super) fn check(&self, problems: &mut Vec<Problem>) {
        let settings = &self.settings;
        let mode = settings.mode;
        match (&settings.table, &settings.query) {
            (_, Some(_)) if self.from.is_flat() => {
                problems.push(query_needs_database());
            }
            _ if self.from.frame().is_some() && settings.into.is_none() && !self.to.is_flat() => {
                problems.push(problem!("into", "set into, to name the target table"));
            }
            _ if self.from.is_flat() => {}
            (None, None) => problems.push(problem!("table", "set table or query, to say what to read")),
            (Some(_), Some(_)) => problems.push(problem!("query", "set table or query, not both")),
            (None, Some(_)) if settings.into.is_none() && !self.to.is_flat() && self.written_as.is_none() => {
                problems.push(problem!("into", "set into, to name the target table"));
            }
            _ => {}
        }
        if settings.into.as_deref().is_some_and(|into| TableName::parts(into).len() > 2) {
            problems.push(problem!(
                "into",
                "into is a table or schema.table; name the database in the connection, and quote a name that holds a dot"
            ));
        }
        let options = files::Options::read(settings, problems);
        if let Some(path) = self.to.path().filter(|_| self.to.is_flat()) {
            self.check_export(path, &options, problems);
        }
        if !settings.loads_all_columns() && mode != Mode::Append {
            let is_mapped = |key: &&String| names::find(key, settings.columns.keys().map(String::as_str)).is_some();
            problems.extend(settings.key.iter().filter(|key| !is_mapped(key)).map(|key| unmapped_key(key)));
        }

        let foreign = |name: &str| mode.foreign_settings().any(|foreign| foreign == name);
        let given = [
            ("key", !settings.key.is_empty()),
            ("cursor", settings.cursor.is_some()),
            ("lookback", settings.lookback.is_some()),
            ("deletes", settings.deletes != Deletes::Keep),
            ("partition", settings.partition.is_some()),
            ("follows", settings.follows.is_some()),
            ("surrogate_key", settings.surrogate_key.is_some()),
            ("track", !settings.track.is_empty()),
            ("valid_from", settings.valid_from.is_some()),
            ("valid_to", settings.valid_to.is_some()),
            ("is_current", settings.is_current.is_some()),
        ];
        let cannot_flag = settings.deletes == Deletes::Flag && foreign("deleted_at");
        let is_misplaced = |name: &str| foreign(name) || name == "deletes" && cannot_flag;
        for (name, _) in given.into_iter().filter(|(name, is_set)| *is_set && is_misplaced(name)) {
            problems.push(problem!(name, "{name} does not apply in mode \"{mode}\"", name = name, mode = mode));
        }
        if mode == Mode::Partition && settings.partition.is_none() {
            problems.push(problem!("partition", "mode \"partition\" needs partition, with a column and a period"));
        }

        if let Some(lookback) = &settings.lookback {
            if self.lookback().is_none() {
                problems.push(problem!(
                    "lookback",
                    "lookback \"{text}\" is not a length of time, such as \"3 days\"",
                    text = lookback
                ));
            } else if settings.cursor.is_none() && !matches!(mode, Mode::Partition | Mode::Replace) {
                problems.push(problem!("lookback", "lookback needs a cursor to count back from"));
            }
        }
        for (name, cron) in [("schedule", &settings.schedule), ("full_schedule", &settings.full_schedule)] {
            if let Some(Err(reason)) = cron.as_deref().map(|text| super::Schedule::parse(text, &self.zone)) {
                problems.push(problem!(
                    name,
                    "{name} is not a cron expression, such as \"0 2 * * *\": {reason}",
                    name = name,
                    reason = reason
                ));
            }
        }
    }

    fn check_export(&self, path: &Path, options: &files::Options, problems: &mut Vec<Problem>) {
        let settings = &self.settings;
        if files::is_glob(path) || !matches!(Format::of(path), Format::Csv | Format::Tsv | Format::Parquet) {
            problems.push(problem!("to", "a file that is written must be one CSV, TSV or Parquet file"));
        }
        if settings.mode != Mode::Replace {
            return problems.push(problem!(
                "mode",
                "mode \"{mode}\" cannot write a file; use mode \"replace\", or load into a database such as warehouse.db",
                mode = settings.mode
            ));
        }
        let needs_database = [
            ("on_bad_row", settings.on_bad_row == super::OnBadRow::Reject),
            ("key", !settings.key.is_empty()),
            ("lookups", !settings.lookups.is_empty()),
            ("surrogate_key", settings.surrogate_key.is_some()),
            ("cursor", settings.cursor.is_some()),
            ("partition", settings.partition.is_some()),
            ("table", self.pattern().is_some()),
        ];
        for (name, _) in needs_database.into_iter().filter(|(_, is_set)| *is_set) {
            problems.push(problem!(name, "{name}, as it is set, needs a database as the target", name = name));
        }
        if !self.from.is_flat() && options.encoding.is_some_and(|encoding| encoding != encoding_rs::UTF_8) {
            problems.push(problem!("encoding", "files are written as \"utf-8\", or as \"utf-8-sig\" for Excel"));
        }
    }
}

impl Mode {
    /// The settings that do not apply in this mode.
    pub fn foreign_settings(self) -> impl Iterator<Item = &'static str> {
        use Mode::{Append, History, Insert, Partition, Replace, Upsert};
        const APPLY_IN: [(&[&str], &[Mode]); 6] = [
            (&["key", "deletes"], &[Insert, Upsert, History, Replace, Partition]),
            (&["cursor"], &[Insert, Upsert, History, Append]),
            (&["lookback"], &[Insert, Upsert, History, Append, Partition]),
            (&["partition", "follows"], &[Partition]),
            (&["surrogate_key", "deleted_at"], &[Insert, Upsert, History]),
            (&["track", "valid_from", "valid_to", "is_current"], &[History]),
        ];
        APPLY_IN.into_iter().filter(move |(_, modes)| !modes.contains(&self)).flat_map(|(names, _)| names).copied()
    }
}

pub fn unmapped_key(key: &str) -> Problem {
    problem!("key", "the business key '{key}' must be mapped from a source column", key = key)
}

pub fn query_needs_database() -> Problem {
    problem!("query", "query needs a database; use where and columns")
}
