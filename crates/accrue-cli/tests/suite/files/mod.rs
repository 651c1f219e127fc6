//! Files as sources and as targets, and batches in memory.

mod csv;
pub mod formats;
mod frames;
mod modes;
mod reports;
mod targets;

use crate::Case;
use crate::world::{Outcome, World};

/// These run into every engine.
pub const INTO_EACH: &[&[Case]] = &[modes::CASES];
/// These hardly touch the target.
pub const INTO_ONE: &[&[Case]] = &[csv::CASES, formats::CASES, frames::CASES, reports::CASES, targets::CASES];

impl World {
    /// Loads files into the table `t`.
    fn load_file(&self, from: &str, flags: &str) -> Outcome {
        self.accrue(&format!("load --from '{from}' --to $TARGET --into t {flags}"))
    }

    /// A file's columns and rows as `preview` shows them: `id integer, name text: 1|a; 2|~`.
    #[track_caller]
    fn shown(&self, from: &str, flags: &str) -> String {
        let preview = accrue::preview(
            &accrue::Project::empty(self.path("")).unwrap().connection(self.path(from).to_str().unwrap()).unwrap(),
            &serde_json::from_str(&format!("{{{flags}}}")).unwrap(),
            100,
        );
        let preview = preview.unwrap_or_else(|error| panic!("{error}"));
        let text = |value: &serde_json::Value| match value {
            serde_json::Value::Null => "~".to_owned(),
            other => other.as_str().map_or_else(|| other.to_string(), str::to_owned),
        };
        let columns: Vec<_> =
            preview.columns.iter().map(|column| format!("{} {}", column.name, column.type_name)).collect();
        let rows: Vec<_> =
            preview.rows.iter().map(|row| row.values().map(text).collect::<Vec<_>>().join("|")).collect();
        format!("{}: {}", columns.join(", "), rows.join("; "))
    }

    #[track_caller]
    fn reads(&self, name: &str, contents: impl AsRef<[u8]>, expected: &str) {
        self.write(name, &contents);
        assert_eq!(self.shown(name, ""), expected, "{}", String::from_utf8_lossy(contents.as_ref()));
    }
}
