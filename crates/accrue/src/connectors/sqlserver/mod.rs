//! SQL Server, through Microsoft's TDS driver: bulk loads in, streamed rows out.

mod catalog;
mod clock;
mod config;
mod decode;
mod definitions;
mod dialect;
mod encode;
mod errors;
mod functions;
#[cfg(test)]
mod fuzz;
mod limits;
mod marks;
mod nesting;
#[cfg(test)]
mod tests;
mod types;

use std::sync::{Arc, Mutex, PoisonError};

use mssql_tds::connection::tds_client::{ExecuteOptions, ResultSet, StatementResult, TdsClient};
use mssql_tds::connection_provider::tds_connection_provider::TdsConnectionProvider;
use mssql_tds::core::CancelHandle;
use tokio::runtime::Runtime;

use self::decode::Decoder;
use self::dialect::{BABELFISH, MICROSOFT, Sql};
use super::{Access, Batches, Connection, Database, Dialect, Engine, Listed, Mark, Sink, Table};
use crate::control::Interrupt;
use crate::names::TableName;
use crate::types::{Column, Type};
use crate::{Error, Result};

pub const ENGINE: Engine = Engine { schemes: &["sqlserver", "mssql"], endings: &[], open };

/// A server may give its sessions other defaults. With these, nothing is cut or rounded in silence,
/// rows are counted, and any error ends the transaction.
const SETTINGS: &str = "set ansi_nulls, ansi_padding, ansi_warnings, arithabort, concat_null_yields_null, \
    quoted_identifier, xact_abort on; set nocount, numeric_roundabort, implicit_transactions off; \
    set textsize 2147483647";

const ABOUT: &str = "select iif(@@version like 'Babelfish%', 1, 0), schema_name(), snapshot_isolation_state,
        is_read_committed_snapshot_on, cast(databasepropertyex(db_name(), 'Updateability') as varchar(20)),
        concat(cast(serverproperty('ServerName') as nvarchar(200)), ' ', name, ' ', convert(varchar(30), create_date, 121)),
        iif(object_id('sys.database_recovery_status') is null, 0, 1)
    from sys.databases where name = db_name()";

struct SqlServer {
    client: TdsClient,
    runtime: Runtime,
    /// Cancels the statements that were started under it.
    cancel: Arc<Mutex<CancelHandle>>,
    sql: &'static Sql,
    access: Access,
    identity: String,
    schema: String,
    /// Whether the database lets a transaction see one snapshot, and whether it has each statement see one.
    allows_snapshots: bool,
    reads_versions: bool,
    is_read_only: bool,
    /// Whether the server says when a database was restored. In Azure, a restore makes another database.
    has_forks: bool,
}

fn open(connection: &Connection, access: Access) -> Result<Box<dyn Database>> {
    let runtime = super::runtime()?;
    let context = config::context(connection.url().expect("a server has a URL"))?;
    let place = context.data_source.clone();
    let mut server = SqlServer {
        client: runtime.block_on(TdsConnectionProvider::new().create_client(context, &place, None))?,
        runtime,
        cancel: Arc::default(),
        sql: &MICROSOFT,
        access,
        identity: String::new(),
        schema: String::new(),
        allows_snapshots: false,
        reads_versions: false,
        is_read_only: false,
        has_forks: false,
    };
    let about = catalog::rows(&mut server, &format!("{SETTINGS}; {ABOUT}"))?.pop();
    let [babelfish, schema, snapshots, versions, updates, identity, forks] =
        about.ok_or_else(|| Error::failed("the server does not list the database"))?;
    Ok(Box::new(SqlServer {
        sql: if babelfish == "1" { &BABELFISH } else { &MICROSOFT },
        identity,
        schema: if schema.is_empty() { "dbo".to_owned() } else { schema },
        allows_snapshots: snapshots == "1",
        reads_versions: versions == "true",
        is_read_only: updates == "READ_ONLY",
        has_forks: forks == "1",
        ..server
    }))
}

impl SqlServer {
    fn send(&mut self, statements: &str) -> Result<StatementResult> {
        let cancel = self.cancel.lock().unwrap_or_else(PoisonError::into_inner).child_handle();
        let statements = nesting::hoisted(statements).into_owned();
        Ok(self.runtime.block_on(async {
            self.client.close_query().await?;
            self.client.execute(statements, ExecuteOptions::new().cancel(&cancel)).await
        })?)
    }

    /// Sends statements, and says whether one of them has rows, which are then the next to be read.
    fn start(&mut self, statements: &str) -> Result<bool> {
        Ok(matches!(self.send(statements)?, StatementResult::Rows) || self.next_result()?)
    }

    fn next_result(&mut self) -> Result<bool> {
        Ok(self.runtime.block_on(self.client.advance_to_rows())?)
    }

    /// Streams the rows of the current result. `each` runs outside the runtime, so that it may use another connection.
    fn stream(&mut self, columns: &[Column], each: Sink<'_>) -> Result<()> {
        let mut decoder = Decoder::new(columns);
        loop {
            let is_full = self.runtime.block_on(async {
                while self.client.next_row_into(&mut decoder).await? {
                    if decoder.is_full {
                        return Ok(true);
                    }
                }
                Ok::<_, Error>(false)
            })?;
            decoder.rows.flush(each)?;
            if !is_full {
                return Ok(());
            }
        }
    }

    /// Ends the transaction. It cannot be cancelled, or nobody would know how it had ended.
    fn end(&mut self, statement: &str) -> Result<()> {
        let tidy = format!("drop table if exists {}; set transaction isolation level read committed", self.sql.stage());
        Ok(self.runtime.block_on(async {
            self.client.close_query().await?;
            self.client.execute(format!("{statement}; {tidy}"), ()).await?;
            self.client.close_query().await
        })?)
    }
}

impl Database for SqlServer {
    fn dialect(&self) -> &'static dyn Dialect {
        self.sql
    }

    fn identity(&self) -> &str {
        &self.identity
    }

    fn default_schema(&self) -> Option<&str> {
        Some(&self.schema)
    }

    fn schemas(&mut self) -> Result<Vec<String>> {
        Ok(catalog::rows(self, "select name from sys.schemas")?.into_iter().map(|[name]| name).collect())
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
        if !self.start(query)? || self.client.get_metadata().len() != columns.len() {
            return Err(Error::failed("the query's columns changed while it was being read"));
        }
        self.stream(columns, each)?;
        // An error may follow the last row.
        self.next_result().map(drop)
    }

    fn query(&mut self, query: &str) -> Result<Vec<Vec<Option<String>>>> {
        let (mut rows, mut has_rows) = (Vec::new(), self.start(query)?);
        while has_rows {
            self.stream(&vec![Column::of("", Type::TEXT); self.client.get_metadata().len()], &mut |batch| {
                let columns = batch.columns();
                let text = |value: crate::types::Value<'_>| (!value.is_null()).then(|| value.to_string());
                rows.extend((0..batch.len).map(|row| columns.iter().map(|column| text(column.get(row))).collect()));
                Ok(())
            })?;
            has_rows = self.next_result()?;
        }
        Ok(rows)
    }

    /// The counts of a table's triggers come before the statement's own.
    fn execute(&mut self, statement: &str) -> Result<u64> {
        let (mut changed, mut result) = (0, self.send(statement)?);
        loop {
            match result {
                StatementResult::End => return Ok(changed),
                StatementResult::NoRows { rows_affected: Some(rows) } => changed = rows,
                _ => {}
            }
            result = self.runtime.block_on(self.client.advance())?;
        }
    }

    fn write(&mut self, table: &str, columns: &[Column], is_new: bool, batches: Batches<'_>) -> Result<()> {
        if self.sql.is_babelfish {
            for batch in batches {
                encode::write_to_babelfish(self, table, columns, batch?)?;
            }
            return Ok(());
        }
        encode::write(self, table, columns, is_new || table == self.sql.stage(), batches)
    }

    /// A preview indexes its stage, which a snapshot transaction may not.
    fn begin_reading(&mut self) -> Result<()> {
        let level = if self.access == Access::Source && self.allows_snapshots { "snapshot" } else { "read committed" };
        self.execute(&format!("set transaction isolation level {level}; begin transaction")).map(drop)
    }

    fn has_snapshot(&self) -> bool {
        if self.access == Access::Source { self.allows_snapshots } else { self.reads_versions }
    }

    /// Without versions, a query that reads its own target would wait for the rows that it is being loaded into.
    fn readers_block_writers(&self) -> bool {
        !self.allows_snapshots && !self.reads_versions
    }

    fn begin_writing(&mut self, lock: &str) -> Result<()> {
        let name = xxhash_rust::xxh3::xxh3_128(format!("{} {lock}", self.client.database().to_lowercase()).as_bytes());
        let lock = format!(
            "set transaction isolation level read committed; begin transaction; declare @result int;
            exec @result = sp_getapplock N'accrue {name:x}', 'Exclusive', 'Transaction', -1; select @result"
        );
        match catalog::rows(self, &lock)?.pop() {
            Some([result]) if result == "0" || result == "1" => Ok(()),
            _ => Err(Error::new(crate::ErrorKind::Transient, "the server did not grant the lock on the table")),
        }
    }

    fn commit(&mut self) -> Result<()> {
        self.end("commit transaction")
    }

    fn rollback(&mut self) -> Result<()> {
        if self.client.has_active_transaction() { self.end("if @@trancount > 0 rollback transaction") } else { Ok(()) }
    }

    fn interrupt(&self) -> Arc<Interrupt> {
        let cancel = Arc::clone(&self.cancel);
        Arc::new(move || std::mem::take(&mut *cancel.lock().unwrap_or_else(PoisonError::into_inner)).cancel())
    }

    fn mark(&mut self, table: &Table, previous: Option<&str>) -> Result<Option<Mark>> {
        marks::mark(self, table, previous)
    }

    fn open_transactions(&mut self) -> Result<Result<Vec<String>, String>> {
        marks::open_transactions(self)
    }
}
