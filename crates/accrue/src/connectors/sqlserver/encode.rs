//! Batches to a TDS bulk load.

use async_trait::async_trait;
use mssql_tds::connection::bulk_copy::{BulkCopy, BulkLoadRow};
use mssql_tds::connection::tds_client::TdsClient;
use mssql_tds::core::TdsResult;
use mssql_tds::datatypes::bulk_copy_metadata::BulkCopyColumnMetadata;
use mssql_tds::datatypes::column_values::{
    ColumnValues, SqlDate, SqlDateTime, SqlDateTime2, SqlDateTimeOffset, SqlSmallDateTime, SqlTime,
};
use mssql_tds::datatypes::decoder::DecimalParts;
use mssql_tds::datatypes::sql_string::{EncodingType, SqlString};
use mssql_tds::message::bulk_load::StreamingBulkLoadWriter;
use mssql_tds::test_client_support::MetadataRetriever;

use super::clock::{DAYS_BEFORE_1970, DAYS_FROM_1900, nearest_ticks};
use super::limits::unpadded;
use super::types::DATABASE_DEFAULT;
use super::{SqlServer, catalog};
use crate::Result;
use crate::connectors::{Batches, Database, Dialect, list};
use crate::types::decimal::POWERS_OF_TEN;
use crate::types::time::Moment;
use crate::types::{Batch, Column, Type, Value};

/// Babelfish's bulk load overruns its buffer on a decimal of 38 digits, and cuts a `datetime` of .007 to .006.
/// A batch with such a value is inserted instead.
pub fn write_to_babelfish(server: &mut SqlServer, table: &str, columns: &[Column], batch: Batch) -> Result<()> {
    let is_at_risk = |value: Value<'_>, column: &Column| match value {
        Value::Decimal(x, scale) => x.abs() >= POWERS_OF_TEN[37] || scale >= 37,
        Value::Timestamp(at) => column.base == "datetime" && at.micros % 10_000 != 0,
        _ => false,
    };
    let values = batch.columns();
    if !values.iter().zip(columns).any(|(values, column)| (0..batch.len).any(|row| is_at_risk(values.get(row), column)))
    {
        return write(server, table, columns, false, &mut std::iter::once(Ok(batch)));
    }
    batch.slices(100).try_for_each(|rows| {
        let (sql, values) = (server.sql, rows.columns());
        let row = |row| format!("({})", list(0..columns.len(), |n| sql.literal(values[n].get(row), &columns[n])));
        let rows = format!("values {}", list(0..rows.len, row));
        server.execute(&sql.insert(table, &Vec::from_iter(columns), &rows)).map(drop)
    })
}

pub fn write(
    server: &mut SqlServer,
    table: &str,
    columns: &[Column],
    is_private: bool,
    batches: Batches<'_>,
) -> Result<()> {
    let names = list(columns, |column| server.sql.quote(&column.name));
    let metadata = catalog::metadata(server, &format!("select top 0 {names} from {table}"))?;
    let is_babelfish = server.sql.is_babelfish;
    let described = |(metadata, column): (_, &Column)| {
        let mut wire = BulkCopyColumnMetadata::from(metadata);
        let named = column.collation.strip_prefix(" collate ").filter(|_| column.collation != DATABASE_DEFAULT);
        wire.collation_name = named.map(str::to_owned);
        // Babelfish reads 16 bytes of every decimal, however many were sent.
        if is_babelfish && column.base == "decimal" {
            (wire.precision, wire.length) = (38, 17);
        }
        wire
    };
    let wire: Vec<BulkCopyColumnMetadata> = metadata.iter().zip(columns).map(described).collect();
    let scales: Vec<u8> = wire.iter().map(|column| column.scale).collect();
    // Left to itself, a bulk load skips constraints and triggers, and puts defaults in place of NULLs.
    let mut copy = BulkCopy::with_retriever(&mut server.client, table, Box::new(Known(wire)))
        .timeout(std::time::Duration::ZERO)
        .check_constraints(true)
        .fire_triggers(true)
        .keep_nulls(true)
        .keep_identity(true)
        .table_lock(is_private);

    // A failure ends the load early, and the transaction is then rolled back.
    let mut failure = Ok(());
    let batches = batches.map_while(|batch| batch.map_err(|error| failure = Err(error)).ok());
    let rows = batches.flat_map(|batch| {
        let values = batch.columns();
        let cell = |row, n: usize| encode(values[n].get(row), &columns[n], scales[n]);
        (0..batch.len).map(|row| Row((0..columns.len()).map(|n| cell(row, n)).collect())).collect::<Vec<_>>()
    });
    let written = server.runtime.block_on(copy.write_to_server_zerocopy(rows));
    failure.and(written.map(drop).map_err(Into::into))
}

/// Spares the driver its own query for a table's columns, which Babelfish cannot answer.
struct Known(Vec<BulkCopyColumnMetadata>);

#[async_trait]
impl MetadataRetriever for Known {
    async fn retrieve_metadata(
        &mut self,
        _: &mut TdsClient,
        _: &str,
        _: u32,
    ) -> TdsResult<Vec<BulkCopyColumnMetadata>> {
        Ok(self.0.clone())
    }
}

struct Row(Vec<ColumnValues>);

#[async_trait]
impl BulkLoadRow for Row {
    async fn write_to_packet(&self, writer: &mut StreamingBulkLoadWriter<'_>, column: &mut usize) -> TdsResult<()> {
        for value in &self.0 {
            writer.write_column_value(*column, value).await?;
            *column += 1;
        }
        Ok(())
    }
}

/// A value that fits `column`, whose times are sent with `scale` digits of a second.
pub fn encode(value: Value<'_>, column: &Column, scale: u8) -> ColumnValues {
    let time = |nanos: i64| SqlTime { time_nanoseconds: nanos as u64 / 100, scale };
    let datetime2 =
        |at: Moment| SqlDateTime2 { days: (at.split().0 + DAYS_BEFORE_1970) as u32, time: time(at.split().1) };
    match (value, column.base.as_str()) {
        (Value::Null, _) => ColumnValues::Null,
        (Value::Bool(x), _) => ColumnValues::Bit(x),
        (Value::Int(x), "tinyint") => ColumnValues::TinyInt(x as u8),
        (Value::Int(x), "smallint") => ColumnValues::SmallInt(x as i16),
        (Value::Int(x), "int") => ColumnValues::Int(x as i32),
        (Value::Int(x), _) => ColumnValues::BigInt(x),
        (Value::Float32(x), _) => ColumnValues::Real(x),
        (Value::Float64(x), _) => ColumnValues::Float(x),
        (Value::Decimal(x, _), "money") => ColumnValues::Money((x as i32, (x >> 32) as i32).into()),
        (Value::Decimal(x, _), "smallmoney") => ColumnValues::SmallMoney((x as i32).into()),
        (Value::Decimal(x, scale), _) => {
            let precision = if let Type::Decimal { precision, .. } = column.ty { precision as u8 } else { 38 };
            ColumnValues::Decimal(DecimalParts::new(x >= 0, precision, scale, x.unsigned_abs()))
        }
        (Value::Text(text), "uniqueidentifier") => ColumnValues::Uuid(text.parse().expect("it was fitted")),
        (Value::Text(text) | Value::Numeric(text), _) => {
            let units = unpadded(column, text).encode_utf16().flat_map(u16::to_le_bytes);
            ColumnValues::String(SqlString::new(units.collect(), EncodingType::Utf16))
        }
        (Value::Bytes(bytes), _) => ColumnValues::Bytes(bytes.to_vec()),
        (Value::Date(days), _) => {
            ColumnValues::Date(SqlDate::create((days + DAYS_BEFORE_1970) as u32).expect("it was fitted"))
        }
        (Value::Time(nanos), _) => ColumnValues::Time(time(nanos)),
        (Value::Timestamp(at), "datetime") => {
            let (days, nanos) = at.split();
            ColumnValues::DateTime(SqlDateTime {
                days: days + DAYS_FROM_1900,
                time: nearest_ticks(nanos.into()) as u32,
            })
        }
        (Value::Timestamp(at), "smalldatetime") => {
            let (days, nanos) = at.split();
            let (days, time) = ((days + DAYS_FROM_1900) as u16, (nanos / 60_000_000_000) as u16);
            ColumnValues::SmallDateTime(SqlSmallDateTime { days, time })
        }
        (Value::Timestamp(at), _) => ColumnValues::DateTime2(datetime2(at)),
        (Value::Instant(at), _) => {
            ColumnValues::DateTimeOffset(SqlDateTimeOffset { datetime2: datetime2(at), offset: 0 })
        }
    }
}
