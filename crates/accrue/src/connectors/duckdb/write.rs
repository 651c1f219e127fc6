//! Bulk writes through the driver's appender, and the checks that it needs.

use adbc_core::options::{IngestMode, OptionStatement};
use adbc_core::{Connection, Optionable, Statement};
use arrow::array::{RecordBatch, RecordBatchIterator};

use super::{DuckDb, batches};
use crate::connectors::catalog::rows;
use crate::connectors::{Batches, Database, Dialect};
use crate::project::query;
use crate::types::{Column, column_names};
use crate::{Error, ErrorKind, Result};

/// The rows in one of DuckDB's vectors. The driver mangles or refuses a longer batch.
const VECTOR: usize = 2048;
const SCRATCH: &str = "temp.main._accrue_rows";

pub fn write(duckdb: &mut DuckDb, table: &str, columns: &[Column], batches: Batches<'_>) -> Result<()> {
    // The appender cannot leave a column out, so such rows go by way of a table of their own.
    let own: Vec<[String; 1]> = rows(duckdb, &format!("describe {table}"))?;
    let is_whole = own.iter().map(|[name]| name).eq(column_names(columns));
    let insert = duckdb.file.sql.insert(table, &columns.iter().collect::<Vec<_>>(), &format!("from {SCRATCH}"));
    let mut expected = (duckdb as &mut dyn Database).count(table)?;
    let mut _alone = None;
    // It also reports success for rows that a constraint has refused, and fails whatever comes next. A
    // conflict has the run start again with plain SQL, which says why.
    let refused = |error: Error| Error::new(ErrorKind::Conflict, error.message());
    for (number, batch) in batches.enumerate() {
        let batch = batches::to_send(&batch?, columns)?;
        expected += batch.num_rows() as u64;
        if number == 4 {
            _alone = Some(duckdb.file.work_alone()?);
        }
        if is_whole {
            ingest(duckdb, table, IngestMode::Append, &batch).map_err(refused)?;
        } else if batch.num_rows() > 0 {
            ingest(duckdb, SCRATCH, IngestMode::Create, &batch)?;
            duckdb.execute(&insert)?;
            duckdb.execute(&format!("drop table {SCRATCH}"))?;
        }
    }
    match (duckdb as &mut dyn Database).count(table).map_err(refused)? {
        rows if rows == expected => Ok(()),
        rows => Err(refused(Error::failed(format!("DuckDB has {rows} rows where it should have {expected}")))),
    }
}

fn ingest(duckdb: &mut DuckDb, table: &str, mode: IngestMode, batch: &RecordBatch) -> Result<()> {
    let pieces = query::pieces(table);
    let [catalog, schema, name] = pieces.iter().filter_map(query::Piece::word).collect::<Vec<_>>()[..] else {
        return Err(Error::failed(format!("{table} is not a table's whole name")));
    };
    let len = batch.num_rows();
    let vectors: Vec<_> =
        (0..len).step_by(VECTOR).map(|first| Ok(batch.slice(first, VECTOR.min(len - first)))).collect();
    duckdb.call(|connection| {
        let mut statement = connection.new_statement()?;
        statement.set_option(OptionStatement::TargetTable, name.into())?;
        statement.set_option(OptionStatement::IngestMode, mode.into())?;
        if catalog == "temp" {
            statement.set_option(OptionStatement::Temporary, "true".into())?;
        } else {
            statement.set_option(OptionStatement::TargetCatalog, catalog.into())?;
            statement.set_option(OptionStatement::TargetDbSchema, schema.into())?;
        }
        statement.bind_stream(Box::new(RecordBatchIterator::new(vectors, batch.schema())))?;
        Ok(statement.execute_update().map(drop)?)
    })
}
