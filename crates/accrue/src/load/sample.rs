//! The first rows of something, to show in a report.

use crate::Row;
use crate::types::{Batch, Column};

/// How many rows of each kind a report shows. It shows fewer once they pass so many bytes.
pub const SAMPLE: usize = 5;
const MOST_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Sample {
    pub rows: Vec<Row>,
    bytes: usize,
}

impl Sample {
    pub fn add<'a>(&mut self, batch: &Batch, columns: impl IntoIterator<Item = &'a Column> + Clone) {
        if self.rows.len() < SAMPLE && self.bytes < MOST_BYTES {
            self.rows.extend(batch.to_json(columns, SAMPLE - self.rows.len()));
            self.bytes += batch.bytes();
        }
    }
}
