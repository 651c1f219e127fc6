//! Parquet, a few pages at a time, and only the columns that are wanted.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::binary;
use arrow::datatypes::{
    DataType, Decimal128Type, IntervalDayTimeType, IntervalMonthDayNano, IntervalMonthDayNanoType, IntervalUnit,
    IntervalYearMonthType, Schema, SchemaRef, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType,
};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::{ConvertedType, LogicalType, Type as PhysicalType};

use super::{MOST_COLUMNS, arrays, rows_a_batch, too_wide, unreadable};
use crate::connectors::Sink;
use crate::types::{Column, Type};
use crate::{Error, Result};

type Builder = ParquetRecordBatchReaderBuilder<File>;

fn open_as(path: &Path, schema: Option<SchemaRef>) -> Result<Builder> {
    let file = File::open(path).map_err(|error| unreadable(path, error))?;
    let options = schema.into_iter().fold(ArrowReaderOptions::new(), ArrowReaderOptions::with_schema);
    Builder::try_new_with_options(file, options).map_err(|error| unreadable(path, error))
}

fn columns(reader: &Builder) -> Vec<Column> {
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
    let reader = open_as(path, None)?;
    if reader.schema().fields().len() > MOST_COLUMNS {
        return Err(too_wide(path));
    }
    Ok((columns(&reader), reader.metadata().file_metadata().num_rows() as u64))
}

/// Hands over the columns at `positions`, which are in order.
pub fn read(path: &Path, positions: &[usize], each: Sink<'_>) -> Result<()> {
    let reader = open_as(path, None)?;
    let (columns, groups) = (columns(&reader), reader.metadata().row_groups().iter());
    let bytes = |group: &parquet::file::metadata::RowGroupMetaData| {
        // A dictionary makes long values that repeat look small.
        let decoded = group.columns().iter().filter_map(|column| column.unencoded_byte_array_data_bytes());
        group.total_byte_size().max(decoded.sum()) as u64
    };
    let size = groups.map(|group| rows_a_batch(group.num_rows() as u64, bytes(group))).min().unwrap_or(1);
    let batches = |reader: Builder| {
        let mask = ProjectionMask::roots(reader.parquet_schema(), positions.iter().copied());
        let batches = reader.with_projection(mask).with_batch_size(size).build();
        let batches = batches.map_err(|error| unreadable(path, error))?;
        Ok::<_, Error>(batches.map(|rows| rows.map_err(|error| unreadable(path, error))))
    };
    let other_halves = other_halves(path, &reader, positions)?;
    let mut seconds = other_halves.map(|schema| batches(open_as(path, Some(schema))?)).transpose()?;
    for rows in batches(reader)? {
        let (mut rows, second) = (rows?, seconds.as_mut().and_then(Iterator::next).transpose()?);
        if let Some(second) = second {
            let whole =
                rows.columns().iter().zip(second.columns()).map(|(first, second)| Ok(("", join(first, second)?)));
            rows = RecordBatch::try_from_iter(whole.collect::<Result<Vec<_>>>()?)?;
        }
        each(arrays::batch_of(&rows, positions.iter().map(|&position| columns[position].ty))?)?;
    }
    Ok(())
}

/// Two of Parquet's types are wider than the Arrow types that they are read as, and the rest is dropped in silence:
/// Spark's INT96 timestamps wrap outside 1677 to 2262, and intervals lose their months. If such a column is wanted,
/// this is the schema with which a second reader gets the rest.
fn other_halves(path: &Path, reader: &Builder, positions: &[usize]) -> Result<Option<SchemaRef>> {
    let (stored, mut fields) = (reader.parquet_schema(), reader.schema().fields().to_vec());
    for (leaf, column) in stored.columns().iter().enumerate() {
        let root = stored.get_column_root_idx(leaf);
        let is_wide =
            column.physical_type() == PhysicalType::INT96 || column.converted_type() == ConvertedType::INTERVAL;
        let other = match fields[root].data_type() {
            _ if !is_wide || !positions.contains(&root) => continue,
            DataType::Timestamp(TimeUnit::Nanosecond, zone) => DataType::Timestamp(TimeUnit::Microsecond, zone.clone()),
            DataType::Interval(IntervalUnit::DayTime) => DataType::Interval(IntervalUnit::YearMonth),
            nested if nested.is_nested() => {
                let inside = format!("\"{}\" has INT96 timestamps or intervals inside it", fields[root].name());
                return Err(
                    unreadable(path, inside).help("leave it out of columns, or write timestamps as TIMESTAMP_MICROS")
                );
            }
            _ => continue,
        };
        fields[root] = Arc::new(fields[root].as_ref().clone().with_data_type(other));
    }
    Ok((fields[..] != reader.schema().fields()[..]).then(|| Arc::new(Schema::new(fields))))
}

/// The values of which two readers each have a part.
fn join(first: &ArrayRef, second: &ArrayRef) -> Result<ArrayRef> {
    Ok(match first.data_type() {
        same if same == second.data_type() => first.clone(),
        DataType::Timestamp(..) => {
            let (wrapped, micros) =
                (first.as_primitive::<TimestampNanosecondType>(), second.as_primitive::<TimestampMicrosecondType>());
            let nanos = |wrapped: i64, micros: i64| {
                i128::from(micros) * 1000 + i128::from(wrapped.wrapping_sub(micros.wrapping_mul(1000)))
            };
            Arc::new(binary::<_, _, _, Decimal128Type>(wrapped, micros, nanos)?.with_precision_and_scale(38, 0)?)
        }
        _ => {
            let (days, months) =
                (first.as_primitive::<IntervalDayTimeType>(), second.as_primitive::<IntervalYearMonthType>());
            Arc::new(binary::<_, _, _, IntervalMonthDayNanoType>(days, months, |rest, months| {
                IntervalMonthDayNano::new(months, rest.days, i64::from(rest.milliseconds) * 1_000_000)
            })?)
        }
    })
}

#[cfg(test)]
mod tests {
    use parquet::data_type::{FixedLenByteArrayType, Int96Type};
    use parquet::file::writer::SerializedFileWriter;

    use super::*;

    #[test]
    fn values_wider_than_arrows_stay_whole() {
        let schema = "message m { required int96 at; required fixed_len_byte_array(12) span (INTERVAL); }";
        let schema = Arc::new(parquet::schema::parser::parse_message_type(schema).unwrap());
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut writer = SerializedFileWriter::new(file.as_file(), schema, Arc::default()).unwrap();
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        // Nanoseconds of the day, and the Julian day.
        column.typed::<Int96Type>().write_batch(&[vec![7, 0, 5_373_484].into()], None, None).unwrap();
        column.close().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        let span = [2u32, 3, 0].map(u32::to_le_bytes).concat();
        column.typed::<FixedLenByteArrayType>().write_batch(&[span.into()], None, None).unwrap();
        column.close().unwrap();
        group.close().unwrap();
        writer.close().unwrap();

        let mut values = Vec::new();
        let each = &mut |rows: crate::types::Batch| {
            values.extend(rows.columns().iter().map(|column| column.get(0).to_string()));
            Ok(())
        };
        read(file.path(), &[0, 1], each).unwrap();
        assert_eq!(values, ["9999-12-31 00:00:00.000000007", "2 mons 3 days"]);
    }
}
