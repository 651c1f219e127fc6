//! DuckDB, through the ADBC driver in its own library.

mod batches;
mod catalog;
mod dialect;
mod file;
mod library;
mod types;
mod write;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use adbc_core::Connection as _;
use adbc_driver_manager::ManagedConnection;

use self::file::{File, Hold, Lease};
pub use self::library::offer_duckdb_library;
use super::catalog::rows;
use super::{Access, Batches, Connection, Database, Dialect, Engine, Listed, Sink, Table};
use crate::control::Interrupt;
use crate::names::TableName;
use crate::types::Column;
use crate::{Error, ErrorKind, Result};

pub const ENGINE: Engine = Engine { schemes: &["duckdb"], endings: &["duckdb"], open };

/// Row hashes are made from the text of values, which must not depend on the machine. With its usual
/// buffer, a result is computed on one thread.
const SETTINGS: &str = "set timezone = 'UTC'; set calendar = 'gregorian'; set streaming_buffer_size = '16MB'";

/// How long one attempt waits for the file: for another accrue, which will finish, and for any other
/// program, which may have it open all day.
const PATIENCE_WITH_RUNS: Duration = Duration::from_secs(900);
const PATIENCE: Duration = Duration::from_secs(15);

struct DuckDb {
    /// Fields are dropped in order: closing the connection rolls back, and only then may the file be let go.
    connection: ManagedConnection,
    transaction: Option<Lease>,
    _membership: Membership,
    file: &'static File,
    access: Access,
    identity: String,
    is_set_up: bool,
    stopped: Arc<AtomicBool>,
    longest_wait: Duration,
}

struct Membership(&'static File);

impl Drop for Membership {
    fn drop(&mut self) {
        self.0.leave();
    }
}

fn open(connection: &Connection, access: Access) -> Result<Box<dyn Database>> {
    let path = connection.path().expect("DuckDB is a file");
    if access == Access::Source && !path.exists() {
        return Err(Error::invalid("there is no such file"));
    }
    let file = File::at(path)?;
    Ok(Box::new(DuckDb {
        connection: file.connect()?,
        transaction: None,
        _membership: Membership(file),
        file,
        access,
        identity: file.path.display().to_string(),
        is_set_up: false,
        stopped: Arc::default(),
        longest_wait: Duration::MAX,
    }))
}

impl DuckDb {
    /// Waits until the file is attached with the rights that this connection needs, and `lock` is free.
    fn lease(&mut self, lock: Option<&str>) -> Result<Lease> {
        let start = Instant::now();
        let lease = loop {
            let hold = match self.access {
                _ if lock.is_none() && !self.file.path.exists() => Hold::StandIn,
                Access::Target => Hold::Write,
                Access::Source | Access::Preview => Hold::Read,
            };
            let (error, patience) = match self.file.lease(hold, lock) {
                Ok(Some(lease)) => break lease,
                Ok(None) => (Error::new(ErrorKind::Transient, "another run holds the file"), Duration::MAX),
                Err(error) if error.kind() != ErrorKind::Transient => return Err(error),
                // DuckDB names the program that holds the file.
                Err(error)
                    if std::env::current_exe().is_ok_and(|own| error.message().contains(&*own.to_string_lossy())) =>
                {
                    (error, PATIENCE_WITH_RUNS)
                }
                Err(error) => (error, PATIENCE),
            };
            if self.stopped.load(Ordering::SeqCst) {
                return Err(Error::cancelled());
            } else if start.elapsed() > patience.min(self.longest_wait) {
                return Err(error);
            }
            std::thread::sleep(Duration::from_millis(20));
        };
        if !std::mem::replace(&mut self.is_set_up, true) {
            let setup = format!("use {}.main; {SETTINGS}", self.file.sql.catalog);
            library::execute(&mut self.connection, &setup)?;
        }
        Ok(lease)
    }

    fn call<T>(&mut self, action: impl FnOnce(&mut ManagedConnection) -> Result<T>) -> Result<T> {
        let _lease = if self.transaction.is_none() { Some(self.lease(None)?) } else { None };
        action(&mut self.connection)
    }

    fn begin(&mut self, lock: Option<&str>, statement: &str) -> Result<()> {
        self.transaction = Some(self.lease(lock)?);
        self.execute(statement).map(drop)
    }

    fn end(&mut self, statement: &str) -> Result<()> {
        let Some(_lease) = self.transaction.take() else { return Ok(()) };
        library::execute(&mut self.connection, statement).map(drop)
    }
}

impl Database for DuckDb {
    fn dialect(&self) -> &'static dyn Dialect {
        &self.file.sql
    }

    fn identity(&self) -> &str {
        &self.identity
    }

    fn default_schema(&self) -> Option<&str> {
        Some("main")
    }

    fn schemas(&mut self) -> Result<Vec<String>> {
        let query = format!("select schema_name from duckdb_schemas() where {}", catalog::IS_OURS);
        Ok(rows(self, &query)?.into_iter().map(|[name]| name).collect())
    }

    fn tables(&mut self) -> Result<Vec<Listed>> {
        catalog::tables(self)
    }

    fn table(&mut self, name: &TableName) -> Result<Table> {
        catalog::table(self, name)
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Column>> {
        catalog::describe(self, query)
    }

    fn read(&mut self, query: &str, columns: &[Column], each: Sink<'_>) -> Result<()> {
        self.call(|connection| library::stream(connection, query, |rows| batches::receive(&rows, columns, each)))
    }

    fn query(&mut self, query: &str) -> Result<Vec<Vec<Option<String>>>> {
        self.call(|connection| library::query(connection, query))
    }

    fn execute(&mut self, statement: &str) -> Result<u64> {
        self.call(|connection| library::execute(connection, statement))
    }

    fn write(&mut self, table: &str, columns: &[Column], _is_new: bool, batches: Batches<'_>) -> Result<()> {
        if let Some(Column { name, native, .. }) = columns.iter().find(|column| types::hides_an_alias(column)) {
            let error =
                Error::invalid(format!("\"{name}\" is {native}, and DuckDB would take so short a name for a table's"));
            return Err(error.help("map the column to a longer name"));
        }
        write::write(self, table, columns, batches)
    }

    fn begin_reading(&mut self) -> Result<()> {
        self.begin(None, "begin transaction read only")
    }

    fn begin_writing(&mut self, lock: &str) -> Result<()> {
        self.begin(Some(lock), "begin transaction")
    }

    fn commit(&mut self) -> Result<()> {
        self.end("commit")
    }

    fn rollback(&mut self) -> Result<()> {
        self.end("rollback")
    }

    fn limit_waits(&mut self, limit: Duration) {
        self.longest_wait = limit;
    }

    fn interrupt(&self) -> Arc<Interrupt> {
        let (stopped, statement) = (self.stopped.clone(), self.connection.get_cancel_handle());
        Arc::new(move || {
            stopped.store(true, Ordering::SeqCst);
            // A request that fails changes nothing: the run also looks for cancellation between batches.
            let _ = statement.try_cancel();
        })
    }

    /// No other program can have the file open to write while this one reads it.
    fn open_transactions(&mut self) -> Result<Result<Vec<String>, String>> {
        Ok(Ok(Vec::new()))
    }
}
