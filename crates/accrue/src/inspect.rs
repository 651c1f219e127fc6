//! Looks at what a connection holds.

use serde::Serialize;

use crate::connectors::Access;
use crate::source::{Source, SqlSource};
use crate::types::Column;
use crate::{Connection, Result, Row, Settings};

/// A column, as its database describes it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ColumnInfo {
    /// Its name.
    pub name: String,
    /// Its type, in the database's own words.
    #[serde(rename = "type")]
    pub type_name: String,
    /// Whether it may hold NULL.
    pub nullable: bool,
}

impl From<&Column> for ColumnInfo {
    fn from(column: &Column) -> Self {
        Self { name: column.name.clone(), type_name: column.native.clone(), nullable: column.nullable }
    }
}

/// A table or a view.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TableInfo {
    /// The shortest name that finds it.
    pub table: String,
    /// Its schema, where the database has schemas.
    pub schema: Option<String>,
    /// Its name within the schema.
    pub name: String,
    /// Whether it is a view.
    pub view: bool,
    /// Its primary key.
    pub key: Vec<String>,
    /// Its columns. A view that no longer works has none.
    pub columns: Vec<ColumnInfo>,
}

/// Every table and view outside the system's schemas and accrue's own state.
pub fn tables(connection: &Connection) -> Result<Vec<TableInfo>> {
    let mut database = connection.open(Access::Source)?;
    let mut tables = Vec::new();
    for listed in database.tables()?.into_iter().filter(|listed| !listed.is_ours()) {
        let (key, columns) = match database.table(&listed.name) {
            Ok(table) => (
                table.primary_key.iter().map(|&column| table.columns[column].name.clone()).collect(),
                table.columns.iter().map(ColumnInfo::from).collect(),
            ),
            // A schema that the account may not use, or a view on a table that is gone.
            Err(error) if error.kind() == crate::ErrorKind::Failed => Default::default(),
            Err(error) => return Err(error),
        };
        let table = listed.short_name().typed();
        tables.push(TableInfo {
            table,
            schema: listed.name.schema,
            name: listed.name.name,
            view: listed.is_view,
            key,
            columns,
        });
    }
    Ok(tables)
}

/// The first rows of a table or a query.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Preview {
    /// The columns.
    pub columns: Vec<ColumnInfo>,
    /// The rows.
    pub rows: Vec<Row>,
}

/// Up to `most` rows of what `settings` read: their `table` or `query`, and `where`.
pub fn preview(connection: &Connection, settings: &Row, most: usize) -> Result<Preview> {
    let mut problems = Vec::new();
    let settings = Settings::read(settings, &mut problems);
    let mut source = SqlSource::open(connection.open(Access::Source)?, "", &settings, &mut problems)?;
    if !problems.is_empty() {
        return Err(problems.into());
    }
    let (columns, mut rows) = (source.shape().columns.clone(), Vec::new());
    source.begin()?;
    source.first_rows(most, &mut |batch| {
        rows.extend(batch.to_json(&columns, most));
        Ok(())
    })?;
    Ok(Preview { columns: columns.iter().map(ColumnInfo::from).collect(), rows })
}
