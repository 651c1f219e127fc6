//! Parquet, a few row-group pages at a time, and only the columns that are wanted.

use std::fs::File;
use std::path::Path;

use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::LogicalType;

use super::{MOST_COLUMNS, arrays, rows_a_batch, too_wide, unreadable};
use crate::Result;
use crate::connectors::Sink;
use crate::types::{Column, Type};

fn open(path: &Path) -> Result<ParquetRecordBatchReaderBuilder<File>> {
    let file = File::open(path).map_err(|error| unreadable(path, error))?;
    ParquetRecordBatchReaderBuilder::try_new(file).map_err(|error| unreadable(path, error))
}

fn columns(reader: &ParquetRecordBatchReaderBuilder<File>) -> Vec<Column> {
    let declared = reader.parquet_schema().root_schema().get_fields();
    let fields = reader.schema().fields().iter().zip(declared);
    let columns = fields.map(|(field, declared)| match declared.get_basic_info().logical_type_ref() {
        Some(LogicalType::Uuid) => super::column(field.name(), Type::Uuid),
        _ => arrays::column_of(field),
    });
    columns.collect()
}

/// A file's columns, and how many rows it has.
pub fn describe(path: &Path) -> Result<(Vec<Column>, u64)> {
    let reader = open(path)?;
    if reader.schema().fields().len() > MOST_COLUMNS {
        return Err(too_wide(path));
    }
    Ok((columns(&reader), reader.metadata().file_metadata().num_rows() as u64))
}

/// Hands over the columns at `positions`, which are in order.
pub fn read(path: &Path, positions: &[usize], each: Sink<'_>) -> Result<()> {
    let reader = open(path)?;
    let (columns, groups) = (columns(&reader), reader.metadata().row_groups().iter());
    let bytes = |group: &parquet::file::metadata::RowGroupMetaData| {
        // A dictionary makes long values that repeat look small.
        let decoded = group.columns().iter().filter_map(|column| column.unencoded_byte_array_data_bytes());
        group.total_byte_size().max(decoded.sum()) as u64
    };
    let size = groups.map(|group| rows_a_batch(group.num_rows() as u64, bytes(group))).min().unwrap_or(1);
    let mask = ProjectionMask::roots(reader.parquet_schema(), positions.iter().copied());
    let batches =
        reader.with_projection(mask).with_batch_size(size).build().map_err(|error| unreadable(path, error))?;
    for rows in batches {
        let rows = rows.map_err(|error| unreadable(path, error))?;
        each(arrays::batch_of(&rows, positions.iter().map(|&position| columns[position].ty))?)?;
    }
    Ok(())
}
