//! Everything that is printed: results on standard output, errors and notices on standard error.

use std::io::Write;
use std::path::Path;

use accrue::{Action, Change, Error, Preview, Reject, Report, Row, Run, Status, TableInfo};
use accrue_server::News;
use console::{Alignment, measure_text_width, pad_str, style};
use indicatif::HumanCount;
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
    pub quiet: bool,
}

/// Data must not be able to drive the terminal.
fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() && c != '\n' { c.escape_debug().to_string() } else { c.to_string() })
        .collect()
}

fn complain(label: console::StyledObject<&str>, text: &str) {
    let _ = writeln!(std::io::stderr(), "{} {}", label.bold().for_stderr(), printable(text));
}

/// Prints help, or a mistake in the arguments without any password that it quotes.
pub fn usage(error: &clap::Error) {
    let text = error.render().to_string();
    let hidden: Vec<String> = text.split('\'').map(|part| accrue::without_password(part, "***")).collect();
    let _ = if error.use_stderr() && hidden.join("'") != text {
        write!(std::io::stderr(), "{}", hidden.join("'"))
    } else {
        error.print()
    };
}

impl Output {
    /// A reader that has gone, as `head` does, is no reason to stop a run.
    pub fn line(self, text: &str) {
        let _ = writeln!(std::io::stdout(), "{text}");
    }

    /// Prints what only a person needs.
    pub fn say(self, text: &str) {
        if !self.json && !self.quiet {
            self.line(text);
        }
    }

    fn objects<T: Serialize>(self, items: &[T]) {
        items.iter().for_each(|item| self.line(&json!(item).to_string()));
    }

    pub fn error(self, error: &Error) {
        complain(style("error:").red(), &error.to_string());
        if self.json {
            self.objects(&[json!({ "status": "failed", "error": error.to_string() })]);
        }
    }

    pub fn notice(self, pipeline: &str, text: &str) {
        if !self.quiet {
            complain(style("notice:").yellow(), &format!("{pipeline}: {text}"));
        }
    }

    pub fn news(self, news: News<'_>) {
        match news {
            News::Listening(url) if self.json => self.objects(&[json!({ "status": "listening", "url": url })]),
            News::Listening(url) => self.line(&format!("accrue is at {url}")),
            News::Finished(report) => self.report(report, Action::Run),
            News::Notice { about, text } => self.notice(about, text),
            News::Trouble(error) => complain(style("error:").red(), &error.to_string()),
        }
    }

    pub fn checked(self, path: &Path) {
        if self.json {
            self.objects(&[json!({ "status": "success" })])
        } else {
            self.say(&format!("{}: no problems", path.display()))
        }
    }

    pub fn report(self, report: &Report, action: Action) {
        if self.json {
            self.objects(&[report]);
        }
        let (name, error) = (&report.pipeline, report.error.as_deref().unwrap_or_default());
        match report.status {
            // A problem names its pipeline itself, where there is more than one.
            Status::Failed
                if report
                    .cause
                    .as_ref()
                    .is_some_and(|cause| cause.problems().iter().any(|problem| problem.pipeline.is_some())) =>
            {
                complain(style("error:").red(), error)
            }
            Status::Failed => complain(style("error:").red(), &format!("{name}: {error}")),
            Status::Skipped => self.notice(name, &format!("skipped, because {error}")),
            Status::Success => {
                self.say(&format!("{}: {}", style(printable(name)).bold(), summary(report, action)));
                report.sample_changes.iter().for_each(|change| self.say(&printable(&describe(change))));
            }
        }
    }

    pub fn history(self, runs: &[Run]) {
        let row = |run: &Run| {
            let report = &run.report;
            let outcome = report
                .error
                .as_deref()
                .and_then(|error| error.lines().next())
                .map_or_else(|| summary(report, Action::Run), str::to_owned);
            let started =
                run.started_at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %T %Z").to_string();
            vec![started, report.pipeline.clone(), cell(&json!(report.status)), outcome]
        };
        self.table(runs, &["started", "pipeline", "status", "result"], row, "No runs yet.");
    }

    pub fn rejects(self, rejects: &[Reject]) {
        let row = |reject: &Reject| {
            let value = reject.row.get(&reject.column).map(cell).unwrap_or_default();
            vec![reject.pipeline.clone(), reject.key.clone(), value, reject.reason.clone()]
        };
        self.table(rejects, &["pipeline", "row", "value", "reason"], row, "No rows are set aside.");
    }

    pub fn preview(self, preview: &Preview) {
        let names: Vec<&str> = preview.columns.iter().map(|column| column.name.as_str()).collect();
        self.table(&preview.rows, &names, |row| row.values().map(cell).collect(), "No rows.");
    }

    pub fn tables(self, tables: &[TableInfo]) {
        if self.json {
            return self.objects(tables);
        }
        for table in tables {
            self.line(&format!("{}{}", style(printable(&table.table)).bold(), if table.view { " (view)" } else { "" }));
            let rows = table.columns.iter().map(|column| {
                let note = if table.key.contains(&column.name) {
                    "key"
                } else if column.nullable {
                    ""
                } else {
                    "not null"
                };
                vec![String::new(), column.name.clone(), column.type_name.clone(), note.to_owned()]
            });
            aligned(&rows.collect::<Vec<_>>()).for_each(|line| self.line(&line));
        }
    }

    fn table<T: Serialize>(self, items: &[T], header: &[&str], row: impl Fn(&T) -> Vec<String>, when_empty: &str) {
        if self.json {
            return self.objects(items);
        }
        if items.is_empty() {
            return self.say(when_empty);
        }
        let rows: Vec<Vec<String>> =
            [header.iter().map(|name| (*name).to_owned()).collect()].into_iter().chain(items.iter().map(row)).collect();
        aligned(&rows)
            .enumerate()
            .for_each(|(n, line)| self.line(&if n == 0 { style(line).bold().to_string() } else { line }));
    }
}

fn aligned(rows: &[Vec<String>]) -> impl Iterator<Item = String> {
    let rows: Vec<Vec<String>> =
        rows.iter().map(|row| row.iter().map(|cell| printable(cell).replace('\n', "\\n")).collect()).collect();
    let width = |column: usize| rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    rows.into_iter().map(move |row| {
        let cells: Vec<_> =
            row.iter().zip(&widths).map(|(cell, width)| pad_str(cell, *width, Alignment::Left, None)).collect();
        cells.join("  ").trim_end().to_owned()
    })
}

fn cell(value: &Value) -> String {
    let text = match value {
        Value::Null => "NULL".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    if text.chars().count() > 40 { text.chars().take(39).chain(['…']).collect() } else { text }
}

fn summary(report: &Report, action: Action) -> String {
    let c = &report.counts;
    let (quiet, parts) = match action {
        Action::Run => (
            "already up to date",
            vec![
                (c.rows_inserted, "inserted"),
                (c.rows_updated, "updated"),
                (c.rows_deleted, "deleted"),
                (c.rows_rejected, "rejected"),
            ],
        ),
        Action::Plan => (
            "nothing to do",
            vec![
                (c.rows_inserted, "to insert"),
                (c.rows_updated, "to update"),
                (c.rows_deleted, "to delete"),
                (c.rows_rejected, "to reject"),
            ],
        ),
        Action::Verify => (
            "no differences",
            vec![
                (c.rows_inserted, "missing"),
                (c.rows_different, "different"),
                (c.rows_only_in_target, "only in the target"),
                (c.rows_rejected, "bad"),
            ],
        ),
    };
    let counted = |(rows, what): (u64, &str)| (rows > 0).then(|| format!("{} {what}", HumanCount(rows)));
    let mut parts: Vec<String> = parts.into_iter().filter_map(counted).collect();
    if parts.is_empty() {
        parts.push(quiet.to_owned());
    }
    parts.extend(counted((c.rows_duplicate, "duplicate")));
    parts.extend(counted((
        report.partitions.len() as u64,
        if report.partitions.len() == 1 { "period" } else { "periods" },
    )));
    let loaded = if action == Action::Run { format!(", {} loaded", HumanCount(c.rows_loaded)) } else { String::new() };
    format!(
        "{} extracted{loaded} ({}) in {:.2} s, by {}",
        HumanCount(c.rows_extracted),
        parts.join(", "),
        report.seconds,
        report.strategy
    )
}

/// One line for a sample row: its key, and then what differs or else its values.
fn describe(change: &Change) -> String {
    let pairs = |row: &Row, wanted: &dyn Fn(&String) -> bool| {
        row.iter()
            .filter(|(name, _)| wanted(name))
            .take(6)
            .map(|(name, value)| format!("{name} = {}", cell(value)))
            .collect::<Vec<_>>()
            .join(", ")
    };
    let detail = match (&change.reason, &change.old, &change.new) {
        (Some(reason), ..) => reason.clone(),
        (None, Some(old), Some(new)) => {
            let differing = new.iter().filter_map(|(name, value)| {
                old.get(name)
                    .filter(|before| *before != value)
                    .map(|before| format!("{name}: {} → {}", cell(before), cell(value)))
            });
            differing.collect::<Vec<_>>().join(", ")
        }
        (None, old, new) => {
            old.iter().chain(new).map(|row| pairs(row, &|name| !change.key.contains_key(name))).collect()
        }
    };
    let key = pairs(&change.key, &|_| true);
    format!(
        "  {:9} {key}{}{}",
        change.action.replace('_', " "),
        if key.is_empty() { "" } else { "   " },
        detail.replace('\n', "\\n")
    )
}
