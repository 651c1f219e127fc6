//! Rows that no database holds: files, and batches in memory.
//!
//! CSV, workbooks and JSON Lines are grids of cells with no declared types. Each file is read once for a
//! [profile](profile) of its columns, which is saved with the state, and again for its rows.

pub mod arrays;
mod csv;
mod extras;
mod frame;
mod grid;
mod guess;
mod jsonl;
mod options;
mod parquet;
mod past;
mod places;
mod profile;
mod seen;
mod set;
mod text;
mod totals;
mod workbook;
mod write;

use std::path::{Path, PathBuf};

pub use self::frame::Frame;
pub use self::options::Options;
pub use self::past::Past;
pub use self::places::{NEW, Places, file_of};
pub use self::seen::{Print, Seen};
pub use self::set::{Files, Wanted};
pub use self::write::Draft;
use crate::connectors::Engine;
use crate::types::{Column, MOST_BYTES, MOST_ROWS, Type};
use crate::{Error, Result};

pub const ENGINE: Engine = Engine {
    schemes: &["file"],
    endings: &["csv", "tsv", "txt", "gz", "xlsx", "xlsm", "parquet", "jsonl", "ndjson"],
    open: |_, _| Err(Error::invalid("it is not a database")),
};

const MOST_COLUMNS: usize = 4096;
const MOST_ROW_BYTES: usize = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Csv,
    Tsv,
    Workbook,
    Parquet,
    JsonLines,
}

impl Format {
    /// By the ending of the file's name. Text may be compressed.
    pub fn of(path: &Path) -> Self {
        match ending(&unzipped(path)).as_str() {
            "tsv" => Self::Tsv,
            "xlsx" | "xlsm" => Self::Workbook,
            "parquet" => Self::Parquet,
            "jsonl" | "ndjson" => Self::JsonLines,
            _ => Self::Csv,
        }
    }
}

fn ending(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn is_zipped(path: &Path) -> bool {
    ending(path) == "gz"
}

fn unzipped(path: &Path) -> PathBuf {
    if is_zipped(path) { path.with_extension("") } else { path.to_owned() }
}

/// Whether a path stands for many files.
pub fn is_glob(path: &Path) -> bool {
    path.to_string_lossy().contains(['*', '?'])
}

/// Only `*` and `?` are special, since brackets are common in the names of folders.
fn pattern(path: &Path) -> String {
    path.to_string_lossy().replace('[', "[[]")
}

/// Whether `from` is, or stands for, the file `path`.
pub fn takes_in(from: &Path, path: &Path) -> bool {
    let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
    glob::Pattern::new(&pattern(from)).is_ok_and(|pattern| pattern.matches_path_with(path, options))
        || from.canonicalize().is_ok_and(|from| path.canonicalize().is_ok_and(|path| from == path))
}

/// The files that a path stands for, in the order of their names.
fn list(path: &Path) -> Result<Vec<PathBuf>> {
    let missing = |why: &str| Error::invalid(format!("cannot open {}: {why}", path.display()));
    if !is_glob(path) {
        return if path.is_file() { Ok(vec![path.to_owned()]) } else { Err(missing("there is no such file")) };
    }
    let found = glob::glob(&pattern(path)).map_err(|error| missing(error.msg))?;
    let mut paths = found.collect::<Result<Vec<_>, _>>().map_err(|error| missing(&error.to_string()))?;
    // Excel and macOS leave such files beside the real ones.
    paths.retain(|path| path.is_file() && !["~$", "."].iter().any(|start| name(path).starts_with(start)));
    paths.sort();
    if paths.is_empty() { Err(missing("no file matches")) } else { Ok(paths) }
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// What the rows of a path are called: `orders` for `orders.csv.gz`, `orders_*.csv` and `orders/*.csv`.
pub fn stem(path: &Path) -> String {
    let path = unzipped(path).with_extension("");
    let literal = |part: &Path| {
        let name = name(part);
        let start =
            name.split_once(['*', '?']).map_or(&*name, |(start, _)| start.trim_end_matches(['_', '-', ' ', '.']));
        (!start.is_empty()).then(|| start.to_owned())
    };
    path.ancestors().find_map(literal).unwrap_or_default()
}

/// The sheets of a workbook, or of the first that a glob finds. Other files have none.
pub fn sheets(path: &Path) -> Result<Vec<String>> {
    let first = list(path)?.remove(0);
    if Format::of(&first) == Format::Workbook { workbook::sheets(&first) } else { Ok(Vec::new()) }
}

fn unreadable(path: &Path, reason: impl std::fmt::Display) -> Error {
    Error::failed(format!("cannot read {}: {reason}", name(path)))
}

fn too_wide(path: &Path) -> Error {
    unreadable(path, format_args!("it has more than {MOST_COLUMNS} columns"))
}

/// A column whose type goes by its name in standard SQL.
fn column(name: &str, ty: Type) -> Column {
    let native = match ty {
        Type::Bool => "boolean",
        Type::Int { .. } => "integer",
        Type::Float32 => "real",
        Type::Float64 => "double",
        Type::Decimal { precision, scale } => &format!("decimal({precision},{scale})"),
        Type::Numeric => "decimal",
        Type::Bytes => "binary",
        Type::Date => "date",
        Type::Time { .. } => "time",
        Type::Timestamp { zoned: false, .. } => "timestamp",
        Type::Timestamp { zoned: true, .. } => "timestamptz",
        Type::Uuid => "uuid",
        Type::Text { .. } | Type::Other | Type::Any => "text",
    };
    Column::new(name, ty, native)
}

/// How many of `rows` rows that take `bytes` in all make a batch.
fn rows_a_batch(rows: u64, bytes: u64) -> usize {
    (MOST_BYTES / (bytes / rows.max(1)).max(1) as usize).clamp(1, MOST_ROWS)
}
