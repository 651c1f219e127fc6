//! SQLite, bundled. Its columns accept any value, so each one is checked as it is read.

mod catalog;
mod dialect;
mod functions;
mod types;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rusqlite::types::ValueRef;
use rusqlite::{ErrorCode, InterruptHandle, OpenFlags, Statement};

use self::dialect::Sql;
use super::{Access, Batches, Connection, Database, Dialect, Engine, Listed, Sink, Table, list};
use crate::control::Interrupt;
use crate::names::TableName;
use crate::types::{BatchBuilder, Column, Misfit, Type, Value, Values, time};
use crate::{Error, ErrorKind, Result};

pub const ENGINE: Engine = Engine { schemes: &["sqlite", "sqlite3"], endings: &["db", "sqlite", "sqlite3"], open };

/// How long a read or a commit waits for another program's lock on the file.
const PATIENCE: Duration = Duration::from_secs(600);

struct Sqlite {
    connection: rusqlite::Connection,
    path: PathBuf,
    identity: String,
    access: Access,
    /// The file is missing, and an empty database in memory stands in for it.
    is_stand_in: bool,
    stopper: Arc<Stopper>,
    longest_wait: Duration,
}

struct Stopper {
    stopped: AtomicBool,
    handle: Mutex<InterruptHandle>,
}

fn open(connection: &Connection, access: Access) -> Result<Box<dyn Database>> {
    let path = connection.path().expect("SQLite is a file").to_owned();
    let is_stand_in = !path.exists();
    if is_stand_in && access == Access::Source {
        return Err(Error::invalid("there is no such file"));
    }
    let connection = connect((!is_stand_in).then_some(&path), access)?;
    let stopper = Arc::new(Stopper { stopped: false.into(), handle: connection.get_interrupt_handle().into() });
    let identity = path.canonicalize().unwrap_or_else(|_| path.clone()).display().to_string();
    Ok(Box::new(Sqlite { connection, path, identity, access, is_stand_in, stopper, longest_wait: Duration::MAX }))
}

fn connect(path: Option<&PathBuf>, access: Access) -> Result<rusqlite::Connection> {
    let rights = match access {
        Access::Target => OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE,
        // Not read-only: rolling back the journal of a writer that was killed needs the right to write.
        Access::Source | Access::Preview => OpenFlags::SQLITE_OPEN_READ_WRITE,
    };
    let connection = match path {
        Some(path) => rusqlite::Connection::open_with_flags(path, rights | OpenFlags::SQLITE_OPEN_NO_MUTEX)?,
        None => rusqlite::Connection::open_in_memory()?,
    };
    // Otherwise a mistyped "name" in a user's query is taken for a string.
    connection.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_DQS_DML, false)?;
    connection.pragma_update(None, "query_only", access == Access::Source)?;
    connection.busy_timeout(Duration::from_millis(50))?;
    functions::register(&connection)?;
    // Opening reads nothing, so a file that is no database would fail later, without its name.
    if let Err(error) = connection.execute_batch("pragma schema_version")
        && error.sqlite_error_code() == Some(ErrorCode::NotADatabase)
    {
        return Err(Error::invalid("it is not a SQLite database"));
    }
    Ok(connection)
}

impl Sqlite {
    fn open_file(&mut self) -> Result<()> {
        self.connection = connect(Some(&self.path), self.access)?;
        *self.stopper.handle.lock().unwrap_or_else(PoisonError::into_inner) = self.connection.get_interrupt_handle();
        self.is_stand_in = false;
        Ok(())
    }

    /// Runs `action` until no other connection's lock is in its way. SQLite's own wait cannot be interrupted.
    fn patiently<T>(&self, limit: Duration, mut action: impl FnMut(&rusqlite::Connection) -> Result<T>) -> Result<T> {
        let start = std::time::Instant::now();
        loop {
            match action(&self.connection) {
                Err(error)
                    if error.kind() == ErrorKind::Transient && start.elapsed() < limit.min(self.longest_wait) =>
                {
                    if self.stopper.stopped.load(Ordering::SeqCst) {
                        return Err(Error::cancelled());
                    }
                    std::thread::sleep(Duration::from_millis(5));
                }
                result => return result,
            }
        }
    }

    fn run(&self, statements: &str, limit: Duration) -> Result<()> {
        self.patiently(limit, |connection| Ok(connection.execute_batch(statements)?))
    }
}

impl Database for Sqlite {
    fn dialect(&self) -> &'static dyn Dialect {
        &Sql
    }

    fn identity(&self) -> &str {
        &self.identity
    }

    fn default_schema(&self) -> Option<&str> {
        None
    }

    fn tables(&mut self) -> Result<Vec<Listed>> {
        // Another pipeline or program may have made the file since.
        if self.is_stand_in && self.connection.is_autocommit() && self.path.exists() {
            self.open_file()?;
        }
        self.patiently(Duration::MAX, catalog::tables)
    }

    fn table(&mut self, name: &TableName) -> Result<Table> {
        self.patiently(Duration::MAX, |connection| catalog::table(connection, name))
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Column>> {
        self.patiently(PATIENCE, |connection| catalog::describe(connection, query))
    }

    fn settle_types(&mut self, relation: &str, columns: &mut [Column]) -> Result<()> {
        catalog::settle_types(self, relation, columns)
    }

    fn read(&mut self, query: &str, columns: &[Column], each: Sink<'_>) -> Result<()> {
        let mut statement = self.connection.prepare(query)?;
        let mut batch = BatchBuilder::new(columns.iter().map(|column| column.ty));
        let mut rows = statement.raw_query();
        while let Some(row) = rows.next()? {
            let mut bytes = 0;
            for (column, Column { ty, .. }) in columns.iter().enumerate() {
                let stored = row.get_ref_unwrap(column);
                if let ValueRef::Text(data) | ValueRef::Blob(data) = stored {
                    bytes += data.len();
                }
                // The first arms are what `convert` would do, without its call.
                match (types::value(stored), *ty) {
                    (Some(value @ Value::Int(_)), Type::INT64) => batch.push(column, value),
                    (Some(value @ Value::Text(text)), Type::Text { max, padded: false })
                        if max.is_none_or(|max| text.len() <= max as usize) =>
                    {
                        batch.push(column, value);
                    }
                    (Some(Value::Text(text)), Type::Date) if let Some(days) = time::parse_iso_date(text) => {
                        batch.push(column, Value::Date(days));
                    }
                    (Some(value), _) => batch.convert(column, value),
                    (None, _) => batch.fault(column, None, Misfit::Failed("the source's text is not UTF-8".to_owned())),
                }
            }
            if batch.end_row(bytes) {
                batch.flush(each)?;
            }
        }
        batch.flush(each)
    }

    fn query(&mut self, query: &str) -> Result<Vec<Vec<Option<String>>>> {
        self.patiently(PATIENCE, |connection| {
            let mut statement = connection.prepare(query)?;
            let width = statement.column_count();
            let rows =
                statement.query_map([], |row| Ok((0..width).map(|n| types::text(row.get_ref_unwrap(n))).collect()))?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    fn execute(&mut self, statement: &str) -> Result<u64> {
        self.connection.execute_batch(statement)?;
        Ok(self.connection.changes())
    }

    fn write(&mut self, table: &str, columns: &[Column], _is_new: bool, batches: Batches<'_>) -> Result<()> {
        let prepare = |rows: usize| {
            let row = format!("({})", list(columns, |_| "?".to_owned()));
            let values = format!("values {}", list(0..rows, |_| row.clone()));
            self.connection.prepare(&Sql.insert(table, &columns.iter().collect::<Vec<_>>(), &values))
        };
        // A statement of several rows keeps its cursors open between them. With many more values, their copies
        // outgrow the connection's own small allocator, and take a lock that all connections share.
        let at_once = (160 / columns.len()).max(1);
        let (mut several, mut single) = (prepare(at_once)?, prepare(1)?);
        for batch in batches {
            let batch = batch?;
            let (values, rest) = (batch.columns(), batch.len - batch.len % at_once);
            (0..rest).step_by(at_once).try_for_each(|row| insert(&mut several, &values, row..row + at_once))?;
            (rest..batch.len).try_for_each(|row| insert(&mut single, &values, row..row + 1))?;
        }
        Ok(())
    }

    fn begin_reading(&mut self) -> Result<()> {
        self.run("begin", PATIENCE)?;
        self.run("select count(*) from sqlite_schema; pragma cache_size = -8000", PATIENCE)
    }

    fn begin_writing(&mut self, _lock: &str) -> Result<()> {
        if self.is_stand_in {
            if let Some(folder) = self.path.parent() {
                std::fs::create_dir_all(folder)
                    .map_err(|error| Error::failed(format!("{}: {error}", folder.display())))?;
            }
            self.open_file()?;
        }
        self.run("pragma cache_size = -24000; begin immediate", Duration::MAX)
    }

    fn commit(&mut self) -> Result<()> {
        self.run("commit", PATIENCE)
    }

    fn rollback(&mut self) -> Result<()> {
        if self.connection.is_autocommit() { Ok(()) } else { self.run("rollback", PATIENCE) }
    }

    fn limit_waits(&mut self, limit: Duration) {
        self.longest_wait = limit;
    }

    fn readers_block_writers(&self) -> bool {
        true
    }

    fn interrupt(&self) -> Arc<Interrupt> {
        let stopper = self.stopper.clone();
        Arc::new(move || {
            stopper.stopped.store(true, Ordering::SeqCst);
            stopper.handle.lock().unwrap_or_else(PoisonError::into_inner).interrupt();
        })
    }

    /// Writers take turns, so whatever is open now commits after everything that can be seen.
    fn open_transactions(&mut self) -> Result<Result<Vec<String>, String>> {
        Ok(Ok(Vec::new()))
    }
}

fn insert(statement: &mut Statement<'_>, values: &[Values<'_>], rows: std::ops::Range<usize>) -> Result<()> {
    let (mut parameter, mut scratch) = (0, String::new());
    for row in rows {
        for values in values {
            parameter += 1;
            let stored = types::stored(values.get(row), &mut scratch);
            statement.raw_bind_parameter(parameter, stored)?;
        }
    }
    statement.raw_execute()?;
    Ok(())
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        use rusqlite::ffi::{SQLITE_CONSTRAINT_PRIMARYKEY, SQLITE_CONSTRAINT_ROWID, SQLITE_CONSTRAINT_UNIQUE};
        let kind = match error.sqlite_error().map(|cause| (cause.code, cause.extended_code.get())) {
            Some((ErrorCode::DatabaseBusy, _)) => ErrorKind::Transient,
            Some((_, SQLITE_CONSTRAINT_PRIMARYKEY | SQLITE_CONSTRAINT_UNIQUE | SQLITE_CONSTRAINT_ROWID)) => {
                ErrorKind::Conflict
            }
            _ => ErrorKind::Failed,
        };
        match error {
            rusqlite::Error::SqlInputError { msg, .. } => Self::new(kind, msg),
            _ => Self::new(kind, error.to_string()),
        }
    }
}
