//! What a target offers in place of transactions when it has none, as a query engine over a lake does not.
//!
//! There a run gathers its steps as [`Edit`]s and makes them in one statement, on the condition that
//! the table is still the [`Version`] that it examined.

use super::{Connection, Table};
use crate::Result;
use crate::types::Column;

/// Told how many more rows a statement has read.
pub type Advance<'a> = &'a dyn Fn(usize) -> Result<()>;

/// Where a table stands in its history.
#[derive(Clone, Debug, Default)]
pub struct Version {
    /// Its latest commit.
    pub head: Option<String>,
    /// Its latest commit that did more than rearrange files, where that is known.
    pub contents: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Insert,
    Update,
    Delete,
}

/// One kind of change to some rows, stated against the table as it is before any.
pub struct Edit {
    pub change: Change,
    /// What follows `from` to give the rows. Those that the table has already are known as `t`.
    pub from: String,
    /// Quoted names of columns, with their new values.
    pub values: Vec<(String, String)>,
}

/// Edits to be made at once. A row may be updated by several, in different columns; a delete overrides them.
pub struct Merge<'a> {
    pub table: &'a Table,
    pub key: Vec<&'a Column>,
    /// Rows that agree in these columns are edited alike.
    pub identity: Vec<&'a Column>,
    pub edits: &'a [Edit],
    pub expected: &'a Version,
}

pub trait Cluster {
    /// Whether statements here can read `source`. If so, they now resolve names as its own would.
    fn reach(&mut self, source: &Connection) -> bool;

    fn version(&mut self, table: &Table) -> Result<Version>;

    /// Runs a statement that may take long, and returns the number of rows that it wrote.
    fn run(&mut self, statement: &str, advance: Advance<'_>) -> Result<u64>;

    /// Keeps a query's result until the run ends. Returns its name in SQL, and its number of rows.
    fn keep(&mut self, query: &str, advance: Advance<'_>) -> Result<(String, u64)>;

    /// A condition that holds, unless `conflict` does: then it fails its statement with a
    /// [conflict](crate::ErrorKind::Conflict).
    fn unless(&self, conflict: &str) -> String;

    /// Returns the number of rows changed and the version that they made. If the table is not as expected,
    /// it fails as something to try again.
    fn merge(&mut self, merge: &Merge<'_>, advance: Advance<'_>) -> Result<(u64, Version)>;

    /// Gathers a table's small files and forgets its old versions, as far as the account may and other writers let it.
    fn compact(&mut self, table: &str);

    /// One text that holds the values of `operands`, from which [`unpack`](Self::unpack) gives them back.
    fn pack(&self, operands: &[super::Operand<'_>]) -> String;

    fn unpack(&self, packed: crate::types::Values<'_>, rows: usize, columns: &[Column]) -> Result<crate::types::Batch>;
}
