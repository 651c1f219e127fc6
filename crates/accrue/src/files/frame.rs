//! Arrow record batches in memory, such as a data frame's.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::{arrays, rows_a_batch};
use crate::Result;
use crate::connectors::Sink;
use crate::types::Column;

pub struct Frame {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

impl Frame {
    pub fn columns(&self) -> Result<Vec<Column>> {
        let types = |schema: &SchemaRef| schema.fields().iter().map(|field| field.data_type().clone()).collect();
        let expected: Vec<_> = types(&self.schema);
        if self.batches.iter().any(|batch| types(batch.schema_ref()) != expected) {
            return Err(crate::Error::invalid("a batch has other columns than the schema"));
        }
        Ok(self.schema.fields().iter().map(|field| arrays::column_of(field)).collect())
    }

    pub fn len(&self) -> u64 {
        self.batches.iter().map(|batch| batch.num_rows() as u64).sum()
    }

    /// Hands over `columns` of every row, and then the row's number.
    pub fn read(&self, columns: &[usize], each: Sink<'_>) -> Result<()> {
        let types: Vec<_> = columns.iter().map(|&column| arrays::column_of(self.schema.field(column)).ty).collect();
        let mut number = 1;
        for whole in &self.batches {
            let (whole, len) = (whole.project(columns)?, whole.num_rows());
            let bytes = whole.columns().iter().map(|array| array.to_data().get_slice_memory_size());
            let size = rows_a_batch(len as u64, bytes.sum::<Result<usize, _>>()? as u64);
            for first in (0..len).step_by(size) {
                let mut batch = arrays::batch_of(&whole.slice(first, size.min(len - first)), types.iter().copied())?;
                batch.push_integers(number..number + batch.len as i64);
                number += batch.len as i64;
                each(batch)?;
            }
        }
        Ok(())
    }
}
