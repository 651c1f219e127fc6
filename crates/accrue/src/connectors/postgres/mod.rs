//! PostgreSQL: binary COPY in both directions, and row versions to find what changed.

mod catalog;
mod config;
mod decode;
mod dialect;
mod encode;
#[cfg(test)]
mod fuzz;
mod marks;
mod tls;
pub(super) mod types;

use std::error::Error as _;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{OptionFuture, join, try_join};
use futures_util::{FutureExt, SinkExt, Stream, StreamExt};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use self::catalog::Questions;
use self::decode::Decoder;
pub(super) use self::dialect::Sql;
pub(super) use self::marks::{OPEN_TRANSACTIONS, unless_standby};
use super::catalog::rows;
use super::{
    Access, Batches, Connection, Database, Dialect, Engine, Listed, Mark, Sink, Table, Written, list, runtime,
};
use crate::control::Interrupt;
use crate::names::TableName;
use crate::types::Column;
use crate::{Error, ErrorKind, Result};

pub const ENGINE: Engine = Engine { schemes: &["postgresql", "postgres"], endings: &[], open };

/// Set in each transaction, so that they hold behind a pooler too. The first four make the text of
/// every value exact; compiling a query to machine code costs more than it saves here.
const SETTINGS: &str = "set local datestyle = iso; set local intervalstyle = postgres; \
    set local extra_float_digits = 3; set local bytea_output = hex; set local jit = off; \
    set local idle_in_transaction_session_timeout = 0";

/// Beside scans and joins, the steps of a plan that make the same rows from rows in any order.
const ORDERLESS: [&str; 7] = ["Nested Loop", "Hash", "Append", "Result", "Materialize", "Memoize", "Gather"];

struct Postgres {
    /// Dropped before the driver, which then says goodbye.
    client: Client,
    driver: Driver,
    tls: MakeRustlsConnect,
    questions: Questions,
    access: Access,
    identity: String,
    default_schema: Option<String>,
    in_transaction: bool,
    /// Statements that go out with the next request, to save their round trips.
    deferred: Vec<String>,
    /// Whether the last read was left with rows to come, behind which any request waits.
    is_mid_read: bool,
}

/// What carries a client's requests.
struct Driver {
    runtime: Runtime,
    task: JoinHandle<()>,
}

/// A server logs each connection that ends without a goodbye. One that is still at work is not waited for.
impl Drop for Driver {
    fn drop(&mut self) {
        let _ = self.runtime.block_on(async { tokio::time::timeout(Duration::from_millis(5), &mut self.task).await });
    }
}

fn open(connection: &Connection, access: Access) -> Result<Box<dyn Database>> {
    let runtime = runtime()?;
    let options = config::Options::new(connection.url().expect("a server has a URL"))?;
    let (client, task, tls) = runtime.block_on(options.connect())?;
    let about = "select extract(epoch from pg_postmaster_start_time()) || ' ' || current_database(), current_schema()";
    let (about, questions) = runtime.block_on(try_join(client.simple_query(about), Questions::prepare(&client)))?;
    let mut about = texts(about).into_iter().flatten();
    Ok(Box::new(Postgres {
        client,
        driver: Driver { runtime, task },
        tls,
        questions,
        access,
        identity: about.next().flatten().unwrap_or_default(),
        default_schema: about.next().flatten(),
        in_transaction: false,
        deferred: Vec::new(),
        is_mid_read: false,
    }))
}

impl Postgres {
    /// Sends the deferred statements and then a request, without waiting in between.
    fn ask<T>(&mut self, request: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>) -> Result<T> {
        let deferred = std::mem::take(&mut self.deferred).join("\n;");
        let earlier = OptionFuture::from((!deferred.is_empty()).then(|| self.client.batch_execute(&deferred)));
        let (earlier, answer) = self.driver.runtime.block_on(join(earlier, request(&self.client)));
        earlier.transpose()?;
        Ok(answer?)
    }

    fn run(&mut self, statements: &str) -> Result<Vec<SimpleQueryMessage>> {
        self.ask(async |client| client.simple_query(statements).await)
    }

    /// Hands over rows in batches. `each` runs outside the runtime, so that it may use another connection.
    fn receive<T>(
        &mut self,
        rows: impl Stream<Item = Result<T, tokio_postgres::Error>>,
        push: impl Fn(&mut Decoder, T) -> Result<bool>,
        columns: &[Column],
        each: Sink<'_>,
    ) -> Result<()> {
        let (mut rows, mut decoder) = (pin!(rows), Decoder::new(columns));
        self.is_mid_read = true;
        while self.is_mid_read {
            self.is_mid_read = self.driver.runtime.block_on(async {
                while let Some(row) = rows.next().await {
                    if push(&mut decoder, row?)? {
                        return Ok(true);
                    }
                }
                Ok::<_, Error>(false)
            })?;
            decoder.rows.flush(each)?;
        }
        Ok(())
    }

    fn begin(&mut self, how: &str, then: &str) {
        self.in_transaction = true;
        self.deferred.push(format!("begin isolation level {how}; {SETTINGS}; {then}"));
    }
}

fn texts(messages: Vec<SimpleQueryMessage>) -> Vec<Vec<Option<String>>> {
    let rows = messages.into_iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some((0..row.len()).map(|n| row.get(n).map(str::to_owned)).collect()),
        _ => None,
    });
    rows.collect()
}

impl Database for Postgres {
    fn dialect(&self) -> &'static dyn Dialect {
        &Sql
    }

    fn identity(&self) -> &str {
        &self.identity
    }

    fn default_schema(&self) -> Option<&str> {
        self.default_schema.as_deref().or(Some("public"))
    }

    fn schemas(&mut self) -> Result<Vec<String>> {
        Ok(rows(self, "select nspname from pg_namespace")?.into_iter().map(|[name]| name).collect())
    }

    fn tables(&mut self) -> Result<Vec<Listed>> {
        catalog::tables(self, None)
    }

    fn tables_named(&mut self, names: &[&str]) -> Result<Option<Vec<Listed>>> {
        catalog::tables(self, Some(names)).map(Some)
    }

    fn table(&mut self, name: &TableName) -> Result<Table> {
        catalog::table(self, name)
    }

    fn has_foreign_keys(&mut self) -> Result<bool> {
        Ok(!self.query("select 1 from pg_constraint where contype = 'f' limit 1")?.is_empty())
    }

    fn describe(&mut self, query: &str) -> Result<Vec<Column>> {
        catalog::describe(self, query)
    }

    fn read(&mut self, query: &str, columns: &[Column], each: Sink<'_>) -> Result<()> {
        let copy = format!("copy ({query}) to stdout (format binary)");
        let messages = self.ask(async |client| client.copy_out(&copy).await)?;
        self.receive(messages, |decoder, message| decoder.push(&message), columns, each)
    }

    /// COPY is quicker for each row, and takes a round trip more to be prepared.
    fn read_few(&mut self, query: &str, columns: &[Column], each: Sink<'_>) -> Result<()> {
        let no_parameters = std::iter::empty::<(i32, _)>();
        let rows = self.ask(async |client| client.query_typed_raw(query, no_parameters).await)?;
        self.receive(rows, |decoder, row| decoder.push_row(&row), columns, each)
    }

    fn query(&mut self, query: &str) -> Result<Vec<Vec<Option<String>>>> {
        self.run(query).map(texts)
    }

    fn execute(&mut self, statement: &str) -> Result<u64> {
        let changed = |message: &SimpleQueryMessage| match message {
            SimpleQueryMessage::CommandComplete(rows) => *rows,
            _ => 0,
        };
        Ok(self.run(statement)?.iter().map(changed).sum())
    }

    fn defer(&mut self, statement: &str) -> Result<()> {
        self.deferred.push(statement.to_owned());
        if self.in_transaction { Ok(()) } else { self.run("").map(drop) }
    }

    fn define(&mut self, statement: &str) -> Result<()> {
        self.defer(statement)
    }

    /// A read-only transaction may write temporary tables, and the setting ends with its savepoint.
    fn fill_stage(&mut self, statement: &str) -> Result<u64> {
        self.execute(&format!("savepoint fill; set local transaction_read_only = on; {statement}; release fill"))
    }

    fn write(&mut self, table: &str, columns: &[Column], is_new: bool, batches: Batches<'_>) -> Result<()> {
        let encoder = encode::Encoder::new(columns);
        let names = list(columns, |column| Sql.quote(&column.name));
        // Frozen rows spare the table's first reader, and its first vacuum, a rewrite of every page.
        let copy = format!("copy {table} ({names}) from stdin (format {}, freeze {is_new})", encoder.format());
        let mut sink = pin!(self.ask(async |client| client.copy_in(&copy).await)?);
        self.driver.runtime.block_on(sink.feed(encoder.header()))?;
        for batch in batches {
            self.driver.runtime.block_on(sink.send(encoder.encode(&batch?)))?;
        }
        self.driver.runtime.block_on(async {
            sink.feed(encoder.trailer()).await?;
            sink.finish().await?;
            Ok(())
        })
    }

    fn begin_reading(&mut self) -> Result<()> {
        let rights = if self.access == Access::Source { "read only" } else { "read write" };
        self.begin(&format!("repeatable read, {rights}"), "select");
        Ok(())
    }

    fn begin_writing(&mut self, lock: &str) -> Result<()> {
        let number = xxhash_rust::xxh3::xxh3_64(lock.as_bytes()) >> 1;
        self.begin("read committed", &format!("select pg_advisory_xact_lock({number})"));
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.in_transaction = false;
        self.run("commit").map(drop)
    }

    fn rollback(&mut self) -> Result<()> {
        self.deferred.clear();
        if !std::mem::take(&mut self.in_transaction) {
            return Ok(());
        }
        if self.access != Access::Source || self.is_mid_read {
            return self.run("rollback").map(drop);
        }
        // Nothing hangs on the answer, so the request is only sent.
        self.driver.runtime.block_on(async {
            let _ = self.client.batch_execute("rollback").now_or_never();
            tokio::task::yield_now().await;
        });
        Ok(())
    }

    fn interrupt(&self) -> Arc<Interrupt> {
        let (token, tls) = (self.client.cancel_token(), self.tls.clone());
        Arc::new(move || {
            // A request that fails changes nothing: the run also looks for cancellation between batches.
            let _ = runtime().map(|runtime| runtime.block_on(token.cancel_query(tls.clone())));
        })
    }

    fn mark(&mut self, table: &Table, previous: Option<&str>) -> Result<Option<Mark>> {
        marks::mark(self, table, previous)
    }

    fn find_written(&mut self, table: &str, written: &str, estimate: Option<u64>) -> Result<Written> {
        marks::find_written(self, table, written, estimate)
    }

    fn locate(&mut self, table: &Table, condition: &str) -> Result<Option<(u64, String)>> {
        marks::locate(self, table, condition).map(Some)
    }

    /// The planner takes handing a row from a worker for more work than hashing it. Workers shuffle rows, though, and
    /// with them the result of a `string_agg` or a `limit` that names no order. So only scans and joins get more.
    fn expect_hashing(&mut self, query: &str) -> Result<()> {
        let plan = self.query(&format!("explain (format json) {query}"))?.concat().pop().flatten();
        let is_plain = |node: &str| node.ends_with(" Scan") || node.ends_with(" Join") || ORDERLESS.contains(&node);
        let has_no_order = |plan: String| {
            let mut nodes = plan.split("\"Node Type\": \"").skip(1).filter_map(|rest| rest.split('"').next());
            nodes.all(is_plain) && !plan.contains("InitPlan")
        };
        if plan.is_some_and(has_no_order) { self.defer("set local parallel_tuple_cost = 0.001") } else { Ok(()) }
    }

    fn open_transactions(&mut self) -> Result<Result<Vec<String>, String>> {
        marks::open_transactions(self)
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(server) = error.as_db_error() else {
            let io = error.source().and_then(|cause| cause.downcast_ref::<std::io::Error>());
            // A refused certificate arrives as invalid data.
            let is_lost = error.is_closed() || io.is_some_and(|io| io.kind() != std::io::ErrorKind::InvalidData);
            let message = error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"));
            return Self::new(if is_lost { ErrorKind::Transient } else { ErrorKind::Failed }, message);
        };
        if matches!(server.code().code(), "42P05" | "26000") {
            let error = Self::failed("a pooler does not keep this connection's prepared statements");
            return error.help("use session pooling, or PgBouncer 1.21 or later with max_prepared_statements");
        }
        let kind = match server.code().code() {
            code if code == SqlState::UNIQUE_VIOLATION.code() => ErrorKind::Conflict,
            // Serialization failure, deadlock, too many connections, and a server that stops or starts.
            "40001" | "40P01" | "53300" | "57P01" | "57P02" | "57P03" | "08000" | "08003" | "08006" => {
                ErrorKind::Transient
            }
            _ => ErrorKind::Failed,
        };
        let notes = [("detail", server.detail()), ("help", server.hint())];
        let notes =
            notes.into_iter().filter_map(|(label, text)| Some((label, text?.chars().take(300).collect::<String>())));
        notes.fold(Self::new(kind, server.message()), |error, (label, text)| error.note(label, text))
    }
}
