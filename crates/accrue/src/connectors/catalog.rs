//! What a database says of its tables, and which of them a typed name means.

use super::Database;
use crate::names::{self, TableName};
use crate::problem::problem;
use crate::types::Column;
use crate::{Problem, Result};

/// A table or view in a listing.
#[derive(Clone, Debug)]
pub struct Listed {
    pub name: TableName,
    /// Whether its name finds it without its schema.
    pub is_default: bool,
    pub is_view: bool,
}

impl Listed {
    /// Whether this is one of the tables in which accrue keeps its state.
    pub fn is_ours(&self) -> bool {
        self.name.name.starts_with("_accrue_")
    }

    /// The shortest name that finds the table.
    pub fn short_name(&self) -> TableName {
        TableName { schema: self.name.schema.clone().filter(|_| !self.is_default), name: self.name.name.clone() }
    }
}

/// A table or view.
#[derive(Clone, Debug)]
pub struct Table {
    pub name: TableName,
    pub columns: Vec<Column>,
    pub primary_key: Vec<usize>,
    /// Sets of columns in which no two rows agree, NULLs aside. The primary key is one.
    pub unique_keys: Vec<Vec<usize>>,
    /// The columns that lead an index.
    pub indexed: Vec<usize>,
    /// An integer that orders the rows of a table with no primary key, such as SQLite's rowid.
    pub row_order: Option<String>,
    /// The tables that its foreign keys point at.
    pub parents: Vec<TableName>,
    /// Whether a foreign key points at it.
    pub has_children: bool,
    /// Whether accrue made it, and so may widen it and add columns.
    pub is_made: bool,
    /// About how many rows it has, where the database knows that without counting.
    pub estimate: Option<u64>,
    /// What follows the columns in its definition, where [`rewrite`](super::Dialect::rewrite) needs that.
    pub options: String,
}

impl Table {
    /// Whether no two rows can agree in all of these columns.
    pub fn is_unique_on<'a>(&self, columns: impl IntoIterator<Item = &'a Column> + Clone) -> bool {
        let is_among = |&own: &usize| columns.clone().into_iter().any(|column| column.name == self.columns[own].name);
        self.unique_keys.iter().any(|unique| unique.iter().all(is_among))
    }

    /// Whether an index starts with the column.
    pub fn is_indexed(&self, column: &Column) -> bool {
        self.indexed.iter().any(|&own| self.columns[own].name == column.name)
    }

    /// A table with no keys or indexes.
    pub fn new(name: TableName, columns: Vec<Column>) -> Self {
        Self {
            name,
            columns,
            primary_key: Vec::new(),
            unique_keys: Vec::new(),
            indexed: Vec::new(),
            row_order: None,
            parents: Vec::new(),
            has_children: false,
            is_made: false,
            estimate: None,
            options: String::new(),
        }
    }
}

/// The rows of a catalog query, with NULL as empty text.
pub fn rows<const N: usize>(database: &mut impl Database, query: &str) -> Result<Vec<[String; N]>> {
    let row = |row: Vec<Option<String>>| {
        let mut values = row.into_iter();
        std::array::from_fn(|_| values.next().flatten().unwrap_or_default())
    };
    Ok(database.query(query)?.into_iter().map(row).collect())
}

/// The table that `typed` means. A name with no schema finds only what it would find in SQL.
pub fn find_table<'a>(tables: &'a [Listed], typed: &str) -> Option<&'a Listed> {
    let find = |schema: Option<&str>, name: &str| {
        let schemas = || tables.iter().map(|table| table.name.schema.as_deref().unwrap_or("main"));
        let mut distinct: Vec<&str> = schemas().collect();
        distinct.sort_unstable();
        distinct.dedup();
        let schema = match schema {
            Some(typed) => Some(distinct[names::find(typed, distinct.iter().copied())?]),
            None => None,
        };
        let inside = |(table, its): &(&Listed, &str)| schema.map_or(table.is_default, |schema| schema == *its);
        let candidates: Vec<&Listed> = tables.iter().zip(schemas()).filter(inside).map(|(table, _)| table).collect();
        Some(candidates[names::find(name, candidates.iter().map(|table| table.name.name.as_str()))?])
    };
    let parsed = TableName::parse(typed);
    find(parsed.schema.as_deref(), &parsed.name)
        .or_else(|| find(None, typed))
        .or_else(|| find(None, &parsed.to_string()))
}

/// The problem of a source table that [`find_table`] did not find.
pub fn unknown_table(tables: &[Listed], typed: &str) -> Problem {
    let bare = TableName::parse(typed).name;
    let mut problem = problem!("table", "the source has no table \"{name}\"", name = typed)
        .suggest(&bare, tables.iter().map(|table| table.name.name.as_str()));
    let nearest = tables.iter().find(|table| problem.suggestion.as_ref() == Some(&table.name.name));
    problem.suggestion = nearest.map(|table| table.short_name().typed());
    problem
}
