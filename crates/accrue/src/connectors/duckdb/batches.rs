//! DuckDB's Arrow arrays to ours and back. Most are the same, and cross without a copy.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Date32Type, TimeUnit, TimestampMicrosecondType};

use super::types::crosses_as_text;
use crate::Result;
use crate::connectors::Sink;
use crate::types::{Batch, BatchBuilder, Column, Type, fit};

const MOST_BYTES: usize = 2 << 20;

fn cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

/// DuckDB's negative infinity is the least integer but one, and ours the least. Each becomes the other.
fn swap_infinities(array: ArrayRef) -> ArrayRef {
    match array.data_type().clone() {
        DataType::Date32 => {
            let swap = |days: i32| days ^ i32::from(days <= -i32::MAX);
            Arc::new(array.as_primitive::<Date32Type>().unary::<_, Date32Type>(swap))
        }
        ty @ DataType::Timestamp(..) => {
            let swap = |micros: i64| micros ^ i64::from(micros <= -i64::MAX);
            let swapped = array.as_primitive::<TimestampMicrosecondType>().unary::<_, TimestampMicrosecondType>(swap);
            Arc::new(swapped.with_data_type(ty))
        }
        _ => array,
    }
}

pub fn receive(rows: &RecordBatch, columns: &[Column], each: Sink<'_>) -> Result<()> {
    let parts = rows.get_array_memory_size() / MOST_BYTES + 1;
    let size = rows.num_rows().div_ceil(parts).max(1);
    for first in (0..rows.num_rows()).step_by(size) {
        let rows = rows.slice(first, size.min(rows.num_rows() - first));
        let mut batch = Batch::empty(rows.num_rows());
        for (array, column) in rows.columns().iter().zip(columns) {
            if crosses_as_text(column) && column.ty.arrow() != DataType::Utf8 {
                let text = Batch { types: vec![Type::TEXT], arrays: vec![array.clone()], ..Batch::empty(batch.len) };
                fit(&text, 0, &Column::of("", column.ty), false, &mut batch)?;
            } else {
                batch.push(column.ty, swap_infinities(cast(array, &column.ty.arrow())?));
            }
        }
        each(batch)?;
    }
    Ok(())
}

/// A batch as DuckDB takes it, in columns called `c0`, `c1` and so on.
pub fn to_send(batch: &Batch, columns: &[Column]) -> Result<RecordBatch> {
    let array = |(n, column): (usize, &Column)| {
        let array = match column.ty {
            Type::Time { digits: 7.. } | Type::Timestamp { digits: 7.., .. } => {
                let (mut text, values) = (BatchBuilder::new([Type::TEXT]), batch.column(n));
                (0..batch.len).for_each(|row| text.convert(0, values.get(row)));
                text.take()?.arrays.remove(0)
            }
            Type::Time { .. } => cast(&batch.arrays[n], &DataType::Time64(TimeUnit::Microsecond))?,
            _ => swap_infinities(batch.arrays[n].clone()),
        };
        Ok((format!("c{n}"), array, true))
    };
    let arrays: Vec<_> = columns.iter().enumerate().map(array).collect::<Result<_>>()?;
    Ok(RecordBatch::try_from_iter_with_nullable(arrays)?)
}
