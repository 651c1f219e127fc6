//! Batches that are kept to be read again: in memory while they are few, and then in a temporary file.

use std::fs::File;
use std::io::{BufReader, BufWriter, Seek};

use arrow::array::RecordBatch;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;

use super::tally::spill_error;
use crate::Result;
use crate::types::{Batch, Type};

const MOST_BYTES: usize = 8 << 20;

/// Batches with the same columns. Their faults are not kept.
#[derive(Default)]
pub struct Spool {
    types: Vec<Type>,
    first: Vec<Batch>,
    bytes: usize,
    rest: Option<StreamWriter<BufWriter<File>>>,
    len: u64,
}

impl Spool {
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn push(&mut self, batch: Batch) -> Result<()> {
        self.len += batch.len as u64;
        self.bytes += batch.arrays.iter().map(|array| array.get_buffer_memory_size()).sum::<usize>();
        if self.bytes <= MOST_BYTES {
            self.first.push(Batch { faults: Vec::new(), ..batch });
            return Ok(());
        }
        self.types = batch.types;
        let batch = RecordBatch::try_from_iter_with_nullable(batch.arrays.into_iter().map(|array| ("", array, true)))?;
        let writer = match &mut self.rest {
            Some(writer) => writer,
            none => none
                .insert(StreamWriter::try_new_buffered(tempfile::tempfile().map_err(spill_error)?, &batch.schema())?),
        };
        writer.write(&batch).map_err(spill_error)
    }

    /// Every batch, in order. None may be pushed after this.
    pub fn batches(&mut self) -> Result<impl Iterator<Item = Result<Batch>>> {
        let mut reader = None;
        if let Some(writer) = &mut self.rest {
            writer.flush().map_err(spill_error)?;
            let mut file = writer.get_ref().get_ref();
            file.rewind().map_err(spill_error)?;
            reader = Some(StreamReader::try_new(BufReader::new(file), None)?);
        }
        let types = &self.types;
        let rest = reader.into_iter().flatten().map(|batch| {
            let batch = batch?;
            Ok(Batch {
                len: batch.num_rows(),
                types: types.clone(),
                arrays: batch.columns().to_vec(),
                faults: Vec::new(),
            })
        });
        Ok(self.first.iter().cloned().map(Ok).chain(rest))
    }
}
