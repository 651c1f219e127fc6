//! Looks at what a connection holds.

use serde::Serialize;

use crate::connectors::{Access, Listed};
use crate::control::Progress;
use crate::expr::Clock;
use crate::names::TableName;
use crate::source::{FlatSource, Setting, Source, SqlSource, flat_name};
use crate::types::{Batch, Column};
use crate::{Connection, Control, Problem, Result, Row, Settings, files};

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
/// A file is one table, and a workbook has one for each sheet.
pub fn tables(connection: &Connection) -> Result<Vec<TableInfo>> {
    if connection.is_flat() {
        return flat_tables(connection)?
            .into_iter()
            .map(|listed| describe_flat(connection, listed.name.name))
            .collect();
    }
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

pub(crate) fn flat_tables(connection: &Connection) -> Result<Vec<Listed>> {
    let mut names = connection.path().map_or(Ok(Vec::new()), files::sheets)?;
    names.extend(names.is_empty().then(|| flat_name(connection, None).name));
    Ok(names
        .into_iter()
        .map(|name| Listed { name: TableName { schema: None, name }, is_default: true, is_view: false })
        .collect())
}

fn describe_flat(connection: &Connection, name: String) -> Result<TableInfo> {
    let source =
        open_flat(connection, &Settings { table: Some(name.clone()), ..Settings::default() }, &mut Vec::new())?;
    let columns = source.shape().columns.iter().map(ColumnInfo::from).collect();
    Ok(TableInfo { table: name.clone(), schema: None, name, view: false, key: Vec::new(), columns })
}

pub(crate) fn open_flat(
    connection: &Connection,
    settings: &Settings,
    problems: &mut Vec<Problem>,
) -> Result<FlatSource> {
    let mut source = FlatSource::new(connection, flat_name(connection, settings.table.as_deref()), settings);
    let clock = Clock { now: jiff::Timestamp::now(), zone: jiff::tz::TimeZone::UTC };
    let progress = Progress { control: &Control::default(), pipeline: "" };
    problems.extend(source.settle(&Setting { known: &[], target: None, clock: &clock, progress })?);
    Ok(source)
}

fn preview_flat(
    connection: &Connection,
    settings: &Settings,
    mut problems: Vec<Problem>,
    most: usize,
) -> Result<Preview> {
    problems.extend(settings.query.as_ref().map(|_| crate::project::query_needs_database()));
    let mut source = open_flat(connection, settings, &mut problems)?;
    if !problems.is_empty() {
        return Err(problems.into());
    }
    source.keep_doubts_as_text();
    show(&mut source, most)
}

/// Up to `most` rows, with every column.
pub(crate) fn first_rows(source: &mut dyn Source, most: usize) -> Result<Vec<Batch>> {
    let (mut batches, columns) = (Vec::new(), Vec::from_iter(0..source.shape().columns.len()));
    let mut keep = |batch| {
        batches.push(batch);
        Ok(())
    };
    source.begin()?;
    match source.sql() {
        Some(sql) => sql.first_rows(most, &mut keep)?,
        None => source.read_first(&columns, most, &mut keep)?,
    }
    source.end().map(|()| batches)
}

fn show(source: &mut dyn Source, most: usize) -> Result<Preview> {
    let (batches, columns) = (first_rows(source, most)?, &source.shape().columns);
    let rows = batches.iter().flat_map(|batch| batch.to_json(columns, most)).collect();
    Ok(Preview { columns: columns.iter().map(ColumnInfo::from).collect(), rows })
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
    if connection.is_flat() {
        return preview_flat(connection, &settings, problems, most);
    }
    let mut source = SqlSource::open(connection.open(Access::Source)?, "", &settings, &mut problems)?;
    if !problems.is_empty() {
        return Err(problems.into());
    }
    show(&mut source, most)
}
