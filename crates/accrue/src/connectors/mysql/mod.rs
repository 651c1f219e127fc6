//! MySQL and MariaDB. A connection works in the one database that its URL names.

mod catalog;
mod config;
mod decode;
mod dialect;
mod digest;
mod encode;
#[cfg(test)]
mod fuzz;
mod limits;
mod types;
mod writers;
mod zones;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::{pending, select};
use futures_util::stream::poll_fn;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, DriverError, IoError, Row};
use tokio::runtime::Runtime;

use self::dialect::{STAGE, Sql};
use super::catalog::rows;
use super::{Access, Batches, Connection, Database, Dialect, Engine, Listed, Sink, Table, runtime};
use crate::control::Interrupt;
use crate::names::TableName;
use crate::types::{Batch, BatchBuilder, Column};
use crate::{Error, ErrorKind, Result};

pub const ENGINE: Engine = Engine { schemes: &["mysql", "mariadb"], endings: &[], open };

/// The server's modes that say how a user's query is read. The others give way to `STRICT`.
const KEPT_MODES: [&str; 4] = ["ANSI_QUOTES", "PIPES_AS_CONCAT", "NO_BACKSLASH_ESCAPES", "IGNORE_SPACE"];
const STRICT: &str = "STRICT_ALL_TABLES,ERROR_FOR_DIVISION_BY_ZERO,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION";

/// Only in UTC does a `timestamp` read as one instant. The rest lifts limits that would cut a result, a
/// sort key or a wait for a slow target.
const SETTINGS: &str = "names utf8mb4, time_zone = '+00:00', explicit_defaults_for_timestamp = 1, sql_notes = 1, \
    sql_safe_updates = 0, sql_select_limit = 18446744073709551615, group_concat_max_len = 1073741824, \
    max_sort_length = 16384, sort_buffer_size = 8388608, net_read_timeout = 86400, net_write_timeout = 86400, \
    wait_timeout = 86400, completion_type = 0";

/// A long list of keys must be looked up and not scanned for. MariaDB's cache of subqueries would give
/// 'ABC' the answer that it has for 'abc'.
const MARIADB_SETTINGS: &str = "in_predicate_conversion_threshold = 0, optimizer_switch = 'subquery_cache=off'";
const MYSQL_SETTINGS: &str = "range_optimizer_max_mem_size = 0";

/// A row that is refused comes to light when its statement ends.
const BATCHES_A_LOAD: usize = 32;

const DUPLICATE_KEY: u16 = 1062;
/// A note that a statement is not safe in a binary log of statements. It says nothing of the rows.
const UNSAFE_TO_LOG: u16 = 1592;

struct MySql {
    /// Taken while it is in use, so that one which an error left halfway through a result is not used again.
    connection: Option<Conn>,
    runtime: Runtime,
    options: config::Options,
    id: u32,
    sql: &'static Sql,
    access: Access,
    identity: String,
    allows_load_data: bool,
    has_snapshot: bool,
    in_transaction: bool,
    longest_wait: Duration,
}

fn open(connection: &Connection, access: Access) -> Result<Box<dyn Database>> {
    let (runtime, options) = (runtime()?, config::Options::new(connection.url().expect("a server has a URL"))?);
    let connection = runtime.block_on(options.connect())?;
    let (id, version) = (connection.id(), connection.server_version());
    let mut mysql = MySql {
        connection: Some(connection),
        runtime,
        options,
        id,
        sql: &Sql::MySql,
        access,
        identity: String::new(),
        allows_load_data: false,
        has_snapshot: true,
        in_transaction: false,
        longest_wait: Duration::from_secs(365 * 86_400),
    };
    let about =
        "select version(), @@sql_mode, @@local_infile, concat_ws(' ', @@hostname, @@port, @@datadir, database())";
    let [name, modes, local_infile, identity] = rows(&mut mysql, about)?.remove(0);
    let (sql, oldest, own_settings) = match name.contains("MariaDB") {
        true => (&Sql::MariaDb, (10, 6, 1), MARIADB_SETTINGS),
        false => (&Sql::MySql, (8, 0, 31), MYSQL_SETTINGS),
    };
    if version < oldest {
        return Err(Error::invalid(format!("the server is {name}, and accrue needs MySQL 8.0.31 or MariaDB 10.6")));
    }
    (mysql.sql, mysql.identity, mysql.allows_load_data) = (sql, identity, local_infile == "1");
    let modes: Vec<&str> = modes.split(',').filter(|mode| KEPT_MODES.contains(mode)).chain([STRICT]).collect();
    mysql.run(&format!("set {SETTINGS}, autocommit = 1, {own_settings}, sql_mode = '{}'", modes.join(",")))?;
    if access == Access::Source {
        mysql.run("set session transaction read only")?;
        // A view or a query may read any table, and one that MyISAM or Aria stores takes no part in a snapshot.
        let others = "select 1 from information_schema.tables
            where table_schema = database() and engine in ('MyISAM', 'MRG_MyISAM', 'Aria', 'MEMORY') limit 1";
        mysql.has_snapshot = mysql.query(others)?.is_empty();
    }
    Ok(Box::new(mysql))
}

fn lost() -> Error {
    Error::new(ErrorKind::Transient, "connection closed")
}

impl MySql {
    fn call<T>(&mut self, action: impl AsyncFnOnce(&mut Conn) -> mysql_async::Result<T>) -> Result<T> {
        Ok(self.runtime.block_on(action(self.connection.as_mut().ok_or_else(lost)?))?)
    }

    /// Runs one statement, and returns the number of rows that it found to change.
    fn run(&mut self, statement: &str) -> Result<u64> {
        self.call(async |connection| connection.query_drop(statement).await.map(|()| connection.affected_rows()))
    }

    /// Runs `load data`, and spells each batch while the server takes the one before. Returns the number of rows that
    /// were sent, and of those that it took.
    fn load_data(&mut self, statement: &str, mut batches: impl Iterator<Item = Result<Batch>>) -> Result<(u64, u64)> {
        let (sender, mut receiver) = tokio::sync::mpsc::channel(1);
        let feed = async move {
            let mut sent = 0;
            while let Ok(room) = sender.reserve().await
                && let Some(batch) = batches.next().transpose()?
            {
                sent += batch.len as u64;
                room.send(Ok(encode::lines(&batch).into()));
            }
            Ok::<_, Error>(sent)
        };
        let connection = self.connection.as_mut().ok_or_else(lost)?;
        // Whatever file the server asks for, it gets these lines and nothing else.
        connection.set_infile_handler(async { Ok(poll_fn(move |context| receiver.poll_recv(context)).boxed()) });
        let mut sent = Ok(0);
        self.runtime.block_on(async {
            let feed = async {
                sent = feed.await;
                pending().await
            };
            select(pin!(connection.query_drop(statement)), pin!(feed)).await.factor_first().0
        })?;
        Ok((sent?, connection.affected_rows()))
    }

    /// Fails if the last statement drew a warning, which is all that `load data` says of a row that it
    /// changed or skipped.
    fn refuse_warnings(&mut self) -> Result<()> {
        if self.connection.as_ref().is_some_and(|connection| connection.get_warnings() == 0) {
            return Ok(());
        }
        for [_, code, message] in rows(self, "show warnings")? {
            match code.parse() {
                Ok(UNSAFE_TO_LOG) => {}
                Ok(DUPLICATE_KEY) => return Err(Error::new(ErrorKind::Conflict, message)),
                _ => {
                    return Err(Error::new(
                        ErrorKind::BadRow,
                        format!("a row does not fit; nothing was written: {message}"),
                    ));
                }
            }
        }
        Ok(())
    }

    /// MySQL cannot open a temporary table twice in one statement, so each further mention reads a copy.
    fn with_stage_copied(&mut self, statement: &str) -> Result<String> {
        let mut parts = statement.split(STAGE);
        let mut rewritten = parts.next().unwrap_or_default().to_owned();
        for (n, part) in parts.enumerate() {
            let name = if n == 0 || *self.sql == Sql::MariaDb { STAGE } else { &format!("_accrue_stage_{n}") };
            if name != STAGE {
                self.run(&format!("drop temporary table if exists {name}"))?;
                self.run(&format!("create temporary table {name} like {STAGE}"))?;
                self.run(&format!("insert into {name} select * from {STAGE}"))?;
            }
            rewritten.extend([name, part]);
        }
        Ok(rewritten)
    }

    /// Without autocommit, a transaction that DDL has ended is followed by another.
    fn begin(&mut self, isolation: &str) -> Result<()> {
        self.in_transaction = true;
        self.run(&format!("set session transaction isolation level {isolation}"))?;
        self.run("set autocommit = 0").map(drop)
    }

    fn end(&mut self, how: &str) -> Result<()> {
        self.in_transaction = false;
        [how, "set autocommit = 1", "do release_all_locks()"]
            .iter()
            .try_for_each(|statement| self.run(statement).map(drop))
    }
}

impl Database for MySql {
    fn dialect(&self) -> &'static dyn Dialect {
        self.sql
    }

    fn identity(&self) -> &str {
        &self.identity
    }

    fn default_schema(&self) -> Option<&str> {
        None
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
        let query = self.with_stage_copied(query)?;
        let mut connection = self.connection.take().ok_or_else(lost)?;
        let mut rows = BatchBuilder::new(columns.iter().map(|column| column.ty));
        let statement = self.runtime.block_on(connection.prep(query))?;
        let mut result = self.runtime.block_on(connection.exec_iter(&statement, ()))?;
        // `each` runs outside the runtime, so that it may use another connection.
        let mut is_full = true;
        while is_full {
            is_full = self.runtime.block_on(async {
                while let Some(row) = result.next().await? {
                    if decode::push(&row, columns, &mut rows) {
                        return Ok(true);
                    }
                }
                Ok::<_, Error>(false)
            })?;
            rows.flush(each)?;
        }
        self.connection = Some(connection);
        self.call(async |connection| connection.close(statement).await)
    }

    fn query(&mut self, query: &str) -> Result<Vec<Vec<Option<String>>>> {
        let query = self.with_stage_copied(query)?;
        let text = |value| match value {
            mysql_async::Value::Bytes(bytes) => Some(String::from_utf8_lossy_owned(bytes)),
            _ => None,
        };
        let rows = self.call(async |connection| connection.query::<Row, _>(query).await)?;
        Ok(rows.into_iter().map(|row| row.unwrap().into_iter().map(text).collect()).collect())
    }

    fn execute(&mut self, statement: &str) -> Result<u64> {
        let statement = self.with_stage_copied(statement)?;
        self.run(&statement)
    }

    /// A read-only transaction may write temporary tables. The one that it ends has written nothing else.
    fn fill_stage(&mut self, statement: &str) -> Result<u64> {
        self.run("start transaction read only")?;
        let rows = self.run(statement)?;
        self.refuse_warnings().map_err(|error| Error::failed(error.message()))?;
        self.run("commit").map(|_| rows)
    }

    fn write(&mut self, table: &str, columns: &[Column], _is_new: bool, batches: Batches<'_>) -> Result<()> {
        let load_data = encode::load_data(self.sql, table, columns);
        let mut batches = batches.filter(|batch| !batch.as_ref().is_ok_and(|batch| batch.len == 0));
        while let Some(batch) = batches.next().transpose()? {
            let (sent, written) = if self.allows_load_data {
                self.load_data(&load_data, std::iter::once(Ok(batch)).chain(&mut batches).take(BATCHES_A_LOAD))?
            } else {
                (batch.len as u64, self.run(&encode::insert(self.sql, table, columns, &batch))?)
            };
            self.refuse_warnings()?;
            if written != sent {
                return Err(Error::failed(format!("the server took {written} of {sent} rows")));
            }
        }
        Ok(())
    }

    fn begin_reading(&mut self) -> Result<()> {
        self.begin("repeatable read")?;
        self.run("start transaction with consistent snapshot").map(drop)
    }

    fn has_snapshot(&self) -> bool {
        self.has_snapshot
    }

    /// The lock is the connection's, so it outlasts the commit that DDL makes.
    fn begin_writing(&mut self, lock: &str) -> Result<()> {
        self.begin("read committed")?;
        let name = xxhash_rust::xxh3::xxh3_128(format!("{} {lock}", self.identity).as_bytes());
        let wait = format!("select get_lock('accrue {name:x}', {})", self.longest_wait.as_secs());
        let [is_held] = rows(self, &wait)?.remove(0);
        if is_held == "1" { Ok(()) } else { Err(Error::new(ErrorKind::Transient, "another run holds the table")) }
    }

    fn commit(&mut self) -> Result<()> {
        self.end("commit")
    }

    fn rollback(&mut self) -> Result<()> {
        if self.in_transaction { self.end("rollback") } else { Ok(()) }
    }

    fn limit_waits(&mut self, limit: Duration) {
        self.longest_wait = limit;
    }

    fn interrupt(&self) -> Arc<Interrupt> {
        let (options, id) = (self.options.clone(), self.id);
        Arc::new(move || {
            let kill = async {
                let mut connection = options.connect().await?;
                connection.query_drop(format!("kill query {id}")).await?;
                Ok::<_, Error>(connection.disconnect().await?)
            };
            // A request that fails changes nothing: the run also looks for cancellation between batches.
            let _ = runtime().map(|runtime| runtime.block_on(kill));
        })
    }

    fn open_transactions(&mut self) -> Result<Result<Vec<String>, String>> {
        writers::open_transactions(self)
    }
}

/// A server logs each connection that ends without a goodbye.
impl Drop for MySql {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            let _ = self.runtime.block_on(connection.disconnect());
        }
    }
}

impl From<mysql_async::Error> for Error {
    fn from(error: mysql_async::Error) -> Self {
        match error {
            mysql_async::Error::Server(server) => {
                let kind = match server.code {
                    DUPLICATE_KEY => ErrorKind::Conflict,
                    // Too many connections, a server that stops, a long wait, a deadlock, a connection that was ended.
                    1040 | 1053 | 1205 | 1213 | 1927 | 4031 => ErrorKind::Transient,
                    _ => ErrorKind::Failed,
                };
                Self::new(kind, server.message)
            }
            // A refused certificate arrives as invalid data.
            mysql_async::Error::Io(IoError::Io(io)) if io.kind() != std::io::ErrorKind::InvalidData => {
                Self::new(ErrorKind::Transient, io.to_string())
            }
            mysql_async::Error::Driver(DriverError::ConnectionClosed) => lost(),
            mysql_async::Error::Driver(DriverError::PacketTooLarge) => {
                Self::failed("a row is larger than the server takes").help("raise max_allowed_packet")
            }
            mysql_async::Error::Driver(driver) => Self::failed(driver.to_string()),
            other => Self::failed(other.to_string()),
        }
    }
}
