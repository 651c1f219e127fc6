//! Finds libduckdb and speaks to it through ADBC. It is loaded when a DuckDB file is first opened,
//! so that accrue stays small and quick to build for those who have none.

use std::path::PathBuf;
use std::sync::OnceLock;

use adbc_core::options::AdbcVersion;
use adbc_core::{Connection, Statement};
use adbc_driver_manager::{ManagedConnection, ManagedDriver};
use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::DataType;

use crate::{Error, ErrorKind, Result};

const VARIABLE: &str = "ACCRUE_LIBDUCKDB";

static OFFERED: OnceLock<PathBuf> = OnceLock::new();

/// Names a DuckDB library to use unless `ACCRUE_LIBDUCKDB` names another, such as one that this
/// process has already. Only the first call counts.
pub fn offer_duckdb_library(path: PathBuf) {
    OFFERED.get_or_init(|| path);
}

pub fn driver() -> Result<ManagedDriver> {
    static DRIVER: OnceLock<ManagedDriver> = OnceLock::new();
    if let Some(driver) = DRIVER.get() {
        return Ok(driver.clone());
    }
    let name = format!("{}duckdb{}", std::env::consts::DLL_PREFIX, std::env::consts::DLL_SUFFIX);
    let path = match std::env::var_os(VARIABLE)
        .filter(|path| !path.is_empty())
        .map(PathBuf::from)
        .or(OFFERED.get().cloned())
    {
        Some(folder) if folder.is_dir() => folder.join(&name),
        Some(file) => file,
        // A bare name leaves the search to the system.
        None => usual_folders().map(|folder| folder.join(&name)).find(|path| path.exists()).unwrap_or(name.into()),
    };
    let driver = ManagedDriver::load_dynamic_from_filename(&path, Some(b"duckdb_adbc_init"), AdbcVersion::V110);
    let driver = driver.map_err(|error| {
        let reason = if path.exists() { &error.message } else { "it was not found" };
        needs_library(&format!("{} cannot be loaded: {reason}", path.display()))
    })?;
    Ok(DRIVER.get_or_init(|| driver).clone())
}

fn usual_folders() -> impl Iterator<Item = PathBuf> {
    let own = std::env::current_exe().ok().and_then(|program| Some(program.parent()?.to_owned()));
    let conda = std::env::var_os("CONDA_PREFIX").map(PathBuf::from);
    [
        own.clone(),
        own.map(|folder| folder.join("../lib")),
        conda.map(|prefix| prefix.join(if cfg!(windows) { "Library/bin" } else { "lib" })),
        std::env::home_dir().map(|home| home.join(".local/lib")),
        Some("/usr/local/lib".into()),
        Some("/opt/homebrew/lib".into()),
    ]
    .into_iter()
    .flatten()
}

pub fn needs_library(problem: &str) -> Error {
    Error::invalid(format!("DuckDB needs its library, 1.5 or later, and {problem}")).help(format!(
        "run `conda install -c conda-forge libduckdb` or `brew install duckdb`, or unpack libduckdb from \
        https://github.com/duckdb/duckdb/releases beside accrue; {VARIABLE} names any other place"
    ))
}

/// Runs one statement, and returns the number of rows that it changed.
pub fn execute(connection: &mut ManagedConnection, sql: &str) -> Result<u64> {
    let mut statement = connection.new_statement()?;
    statement.set_sql_query(sql)?;
    Ok(statement.execute_update()?.map_or(0, |rows| rows as u64))
}

pub fn stream(
    connection: &mut ManagedConnection,
    sql: &str,
    mut each: impl FnMut(RecordBatch) -> Result<()>,
) -> Result<()> {
    let mut statement = connection.new_statement()?;
    statement.set_sql_query(sql)?;
    statement.execute()?.try_for_each(|batch| each(batch.map_err(|error| failure(&error.to_string()))?))
}

/// The rows of a small result, as text.
pub fn query(connection: &mut ManagedConnection, sql: &str) -> Result<Vec<Vec<Option<String>>>> {
    let mut rows = Vec::new();
    stream(connection, sql, |batch| {
        let first = rows.len();
        rows.resize(first + batch.num_rows(), Vec::new());
        for column in batch.columns() {
            let text = arrow::compute::cast(column, &DataType::Utf8)?;
            rows[first..]
                .iter_mut()
                .zip(text.as_string::<i32>())
                .for_each(|(row, text)| row.push(text.map(str::to_owned)));
        }
        Ok(())
    })?;
    Ok(rows)
}

/// ADBC gives DuckDB's errors no codes.
fn failure(message: &str) -> Error {
    // What follows a blank line quotes the statement, which may be very long.
    let message = message.split("\n\n").next().unwrap_or_default().trim_start_matches("C Data interface error: ");
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let kind = match () {
        () if says(&["Duplicate key", "duplicate key", "contains duplicates"]) => ErrorKind::Conflict,
        () if says(&["Could not set lock", "already open in", "write-write conflict", "Conflict on"]) => {
            ErrorKind::Transient
        }
        () => ErrorKind::Failed,
    };
    Error::new(kind, message.replace('\n', " "))
}

impl From<adbc_core::error::Error> for Error {
    fn from(error: adbc_core::error::Error) -> Self {
        failure(&error.message)
    }
}
