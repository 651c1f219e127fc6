//! Where rows come from.

mod dates;
mod flat;
mod sql;

pub use dates::settle_dates;
pub use flat::{FlatSource, Setting, flat_name};
pub use sql::SqlSource;

use crate::Result;
use crate::connectors::{Database, Sink, Table};

/// What to read of a source. Batches hold `columns`, then `extras`, then the hash, the rank and the place if asked for.
#[derive(Clone, Copy, Default)]
pub struct Read<'a> {
    pub columns: &'a [usize],
    /// A condition in the SQL of a [`SqlSource`].
    pub filter: Option<&'a str>,
    /// Integers in the SQL of a [`SqlSource`].
    pub extras: &'a [String],
    /// The columns of a [`SqlSource`] of which to add a hash.
    pub hashed: Option<&'a [usize]>,
    /// Whether to add an integer that is greater for a later row. The source must be [ordered](Source::is_ordered).
    pub ranked: bool,
    /// Whether to add the row's [place](crate::files::Places) in a [`FlatSource`].
    pub placed: bool,
    /// Whether the rows are so few that round trips cost more than they do.
    pub is_few: bool,
}

/// Rows that can be read more than once, always the same.
pub trait Source: Send {
    /// Its name, columns and keys. Columns whose names start with `_accrue_` are not the user's.
    fn shape(&self) -> &Table;

    /// The column that `cursor` names or computes.
    fn cursor(&self) -> Option<usize>;

    /// Whether, of two rows, one can be told to be the later.
    fn is_ordered(&self) -> bool;

    /// Fixes the rows that every later read gives.
    fn begin(&mut self) -> Result<()> {
        Ok(())
    }

    fn read(&mut self, read: Read<'_>, each: Sink<'_>) -> Result<()>;

    /// Lets go of what `begin` holds.
    fn end(&mut self) -> Result<()> {
        Ok(())
    }

    /// The source as a database, to which work can be pushed down.
    fn sql(&mut self) -> Option<&mut SqlSource> {
        None
    }

    /// The source as files, or as rows in memory.
    fn flat(&mut self) -> Option<&mut FlatSource> {
        None
    }

    /// Its connection, to be used again.
    fn into_database(self: Box<Self>) -> Option<Box<dyn Database>> {
        None
    }
}

impl dyn Source + '_ {
    /// Reads `columns` of up to `most` rows, and stops there.
    pub fn read_first(&mut self, columns: &[usize], most: usize, each: Sink<'_>) -> Result<()> {
        let mut left = most;
        let read = self.read(Read { columns, ..Read::default() }, &mut |rows| {
            let rows = if rows.len > left { rows.filter(|row| row < left)? } else { rows };
            let len = rows.len;
            each(rows)?;
            left -= len;
            if left > 0 { Ok(()) } else { Err(crate::Error::cancelled()) }
        });
        read.or_else(|error| if left == 0 && error.kind() == crate::ErrorKind::Cancelled { Ok(()) } else { Err(error) })
    }
}
