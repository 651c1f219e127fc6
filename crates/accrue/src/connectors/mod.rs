//! Databases. A connector brings types, bulk I/O and a dialect of SQL, and knows nothing of modes.

mod catalog;
mod cluster;
mod connection;
mod dialect;
mod duckdb;
mod functions;
mod hashing;
pub(crate) mod keywords;
mod mysql;
mod postgres;
mod sqlite;
mod sqlserver;
mod trino;
mod url;

use std::sync::Arc;

pub use catalog::{Listed, Table, find_table, unknown_table};
pub use cluster::{Advance, Change, Cluster, Edit, Merge, Version};
pub use connection::{Connection, Pool};
pub use dialect::{Creation, Dialect, Fitted, MADE, NewTable, Operand, all_of, any_of, list, standard_update};
pub use duckdb::offer_duckdb_library;
pub use functions::{Function, Spelling, fill};
pub use hashing::hash_rows;
pub use url::{Url, without_password};

use crate::control::Interrupt;
use crate::names::TableName;
use crate::types::{Batch, Column};
use crate::{Error, Result};

/// Every kind of database that accrue speaks to.
const ENGINES: &[&Engine] = &[
    &postgres::ENGINE,
    &sqlite::ENGINE,
    &mysql::ENGINE,
    &sqlserver::ENGINE,
    &duckdb::ENGINE,
    &trino::ENGINE,
    &crate::files::ENGINE,
];

/// How to recognise and open one kind of database.
pub struct Engine {
    /// URL schemes. The first is the engine's name.
    pub schemes: &'static [&'static str],
    /// The endings of its files' names, if it keeps a database in a file.
    pub endings: &'static [&'static str],
    pub open: fn(&Connection, Access) -> Result<Box<dyn Database>>,
}

/// What a connection is opened for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// A source: it must exist, and nothing can be written through the connection.
    Source,
    /// A target that is only looked at. It may be missing, and only temporary tables are written.
    Preview,
    /// A target. A missing file is made when the first transaction begins.
    Target,
}

/// Receives the batches of a result, in order.
pub type Sink<'a> = &'a mut dyn FnMut(Batch) -> Result<()>;

/// Batches on their way to a target. An error ends them, and must keep the target from finishing.
pub type Batches<'a> = &'a mut dyn Iterator<Item = Result<Batch>>;

/// A moment in a table's life, from which its database can tell which rows have been written since.
pub struct Mark {
    /// What the database's mechanism is called, for `strategy`.
    pub name: &'static str,
    /// What to pass as `previous` next time.
    pub token: String,
    /// A condition that holds for at least every row written since the previous mark, if that mark
    /// still means anything. Rows written by the transaction that took it do not count.
    pub written: Option<String>,
}

/// The rows of a table that were written since a mark.
pub struct Written {
    /// How many rows the table has, and how many of them were written.
    pub rows: u64,
    pub written: u64,
    /// Finds them again in the same snapshot.
    pub condition: String,
}

/// One connection. Calls block; an asynchronous driver stays inside.
pub trait Database: Send {
    fn dialect(&self) -> &'static dyn Dialect;

    /// Text that is equal for two connections exactly when they reach one database.
    fn identity(&self) -> &str;

    /// The schema in which a table is made when its name gives none.
    fn default_schema(&self) -> Option<&str>;

    /// The names of the schemas that exist.
    fn schemas(&mut self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Every table and view outside the system's schemas.
    fn tables(&mut self) -> Result<Vec<Listed>>;

    /// Those of the [`tables`](Self::tables) that have exactly one of these names, where that is quicker than all.
    fn tables_named(&mut self, _names: &[&str]) -> Result<Option<Vec<Listed>>> {
        Ok(None)
    }

    /// A table that [`tables`](Self::tables) lists.
    fn table(&mut self, name: &TableName) -> Result<Table>;

    /// Whether any table may have a foreign key.
    fn has_foreign_keys(&mut self) -> Result<bool> {
        Ok(true)
    }

    /// The columns of a query, without running it. Fails for anything but one statement that only reads.
    fn describe(&mut self, query: &str) -> Result<Vec<Column>>;

    /// Gives a type to each of the columns of `relation` that has [`Type::Any`](crate::types::Type::Any).
    fn settle_types(&mut self, _relation: &str, _columns: &mut [Column]) -> Result<()> {
        Ok(())
    }

    /// Streams a query whose select list is [`Dialect::select`] of each of `columns`.
    fn read(&mut self, query: &str, columns: &[Column], each: Sink<'_>) -> Result<()>;

    /// As [`read`](Self::read), for a query that is expected to give few rows.
    fn read_few(&mut self, query: &str, columns: &[Column], each: Sink<'_>) -> Result<()> {
        self.read(query, columns, each)
    }

    /// The rows of a small result, as text.
    fn query(&mut self, query: &str) -> Result<Vec<Vec<Option<String>>>>;

    /// Runs one statement, and returns the number of rows that it changed.
    fn execute(&mut self, statement: &str) -> Result<u64>;

    /// Runs a statement in a transaction, where it can together with the next. Its failure may then be that one's.
    fn defer(&mut self, statement: &str) -> Result<()> {
        self.execute(statement).map(drop)
    }

    /// Runs a statement that fills the stage from a user's query, which must not get to write anything else.
    fn fill_stage(&mut self, statement: &str) -> Result<u64> {
        self.execute(statement)
    }

    /// Changes a definition, before the transaction has written any row.
    fn define(&mut self, statement: &str) -> Result<()> {
        self.execute(statement).map(drop)
    }

    /// Bulk-loads batches whose values [fit](crate::types::fit) `columns`. The table `is_new` if this
    /// transaction made it.
    fn write(&mut self, table: &str, columns: &[Column], is_new: bool, batches: Batches<'_>) -> Result<()>;

    /// Starts a transaction in which every read sees one snapshot.
    fn begin_reading(&mut self) -> Result<()>;

    /// Whether a read sees one moment. One that does not may pass over a row that moves meanwhile.
    fn has_snapshot(&self) -> bool {
        true
    }

    /// Starts a transaction, and waits until no other holds `lock`. The lock ends with the
    /// transaction or the connection.
    fn begin_writing(&mut self, lock: &str) -> Result<()>;

    fn commit(&mut self) -> Result<()>;

    /// Ends the transaction, if there is one.
    fn rollback(&mut self) -> Result<()>;

    /// Gives up, from now on, on a lock that is held for longer than `limit`, where any write needs one.
    fn limit_waits(&mut self, _limit: std::time::Duration) {}

    /// Whether a transaction that reads the database holds up another that writes it.
    fn readers_block_writers(&self) -> bool {
        false
    }

    /// Something that stops the running statement, from any thread.
    fn interrupt(&self) -> Arc<Interrupt>;

    /// Marks the present in a table's life, where the database can. On a source it is called
    /// before the snapshot is taken.
    fn mark(&mut self, _table: &Table, _previous: Option<&str>) -> Result<Option<Mark>> {
        Ok(None)
    }

    /// Scans `table`, of about `estimate` rows, for those for which a mark's `written` holds.
    fn find_written(&mut self, table: &str, written: &str, _estimate: Option<u64>) -> Result<Written> {
        count_written(self, table, written)
    }

    /// Where one scan can do both: counts a table's rows, known as `t`, and gives a condition that leads straight
    /// to at least those for which `condition` holds.
    fn locate(&mut self, _table: &Table, _condition: &str) -> Result<Option<(u64, String)>> {
        Ok(None)
    }

    /// Says that the transaction is about to hash the rows of a query, and will take them in any order.
    fn expect_hashing(&mut self, _query: &str) -> Result<()> {
        Ok(())
    }

    /// Names for the transactions of others that are open and may yet write. Where they cannot be
    /// seen, the inner error says what would let them be.
    fn open_transactions(&mut self) -> Result<Result<Vec<String>, String>>;

    /// What it has in place of transactions, if it has none.
    fn cluster(&mut self) -> Option<&mut dyn Cluster> {
        None
    }
}

/// What an asynchronous driver runs on: the thread that calls it.
fn runtime() -> Result<tokio::runtime::Runtime> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.map_err(|error| Error::failed(error.to_string()))
}

fn count_written(database: &mut (impl Database + ?Sized), table: &str, written: &str) -> Result<Written> {
    let dialect = database.dialect();
    let query = format!("select {}, {} from {table}", dialect.count("*"), dialect.count_where(written));
    let [rows, count] = parse_counts(database.query(&query)?)?;
    Ok(Written { rows, written: count, condition: written.to_owned() })
}

fn parse_counts<const N: usize>(rows: Vec<Vec<Option<String>>>) -> Result<[u64; N]> {
    let counts: Option<Vec<u64>> =
        rows.iter().flatten().map(|count| count.as_deref().unwrap_or("0").parse().ok()).collect();
    counts.and_then(|counts| counts.try_into().ok()).ok_or_else(|| Error::failed("a count was not a number"))
}

impl dyn Database + '_ {
    /// Enough of the tables to [find](find_table) the one that `typed` means, and those called `also`.
    pub fn tables_for(&mut self, typed: &str, also: &[&str]) -> Result<Vec<Listed>> {
        let parsed = TableName::parse(typed);
        // A name that is spelled exactly outranks every other reading.
        let is_exact = |table: &Listed| {
            table.name.name == parsed.name
                && if parsed.schema.is_some() { table.name.schema == parsed.schema } else { table.is_default }
        };
        let named = self.tables_named(&[&[parsed.name.as_str()], also].concat())?;
        named.filter(|tables| tables.iter().any(is_exact)).map_or_else(|| self.tables(), Ok)
    }

    /// The first value of a result, if it has one.
    pub fn value(&mut self, query: &str) -> Result<Option<String>> {
        Ok(self.query(query)?.into_iter().flatten().next().flatten())
    }

    /// The first row of a result made of counts. NULL counts as none.
    pub fn counts<const N: usize>(&mut self, query: &str) -> Result<[u64; N]> {
        parse_counts(self.query(query)?)
    }

    /// The number of rows in `from`, which is whatever may follow that word.
    pub fn count(&mut self, from: &str) -> Result<u64> {
        let count = self.dialect().count("*");
        self.counts(&format!("select {count} from {from}")).map(|[rows]| rows)
    }

    /// Whether `from`, which is whatever may follow that word, has a row.
    pub fn any(&mut self, from: &str) -> Result<bool> {
        Ok(self.value(&self.dialect().limit(&format!("select 1 from {from}"), 1))?.is_some())
    }

    /// The least or greatest value of an operand among the rows of `from`, which has a where clause, as text.
    pub fn extreme(&mut self, operand: Operand<'_>, greatest: bool, from: &str) -> Result<Option<String>> {
        let ordered = self.dialect().ordered(&operand);
        let from =
            format!("{from} and {ordered} is not null order by {ordered} {}", if greatest { "desc" } else { "asc" });
        let mut found = None;
        self.select(&[operand], &from, Some(1), &mut |batch| {
            found = Some(batch.column(0).get(0)).filter(|value| !value.is_null()).map(|value| value.to_string());
            Ok(())
        })?;
        Ok(found)
    }

    /// Streams `operands` of the rows of `from`.
    pub fn select(&mut self, operands: &[Operand<'_>], from: &str, most: Option<usize>, each: Sink<'_>) -> Result<()> {
        let (query, columns) = self.selection(operands, from);
        match most {
            Some(rows) => self.read_few(&self.dialect().limit(&query, rows), &columns, each),
            None => self.read(&query, &columns, each),
        }
    }

    /// Streams `operands` of the rows of `from`, which are expected to be few.
    pub fn select_few(&mut self, operands: &[Operand<'_>], from: &str, each: Sink<'_>) -> Result<()> {
        let (query, columns) = self.selection(operands, from);
        self.read_few(&query, &columns, each)
    }

    /// Streams `operands` of the first rows of a join, which may well have none.
    pub fn sample(&mut self, operands: &[Operand<'_>], from: &str, rows: usize, each: Sink<'_>) -> Result<()> {
        let (query, columns) = self.selection(operands, from);
        self.read_few(&self.dialect().limit_join(&query, rows), &columns, each)
    }

    fn selection(&self, operands: &[Operand<'_>], from: &str) -> (String, Vec<Column>) {
        let query = format!("select {} from {from}", list(operands, |operand| self.dialect().select(operand)));
        (query, operands.iter().map(|operand| operand.column.clone()).collect())
    }
}
