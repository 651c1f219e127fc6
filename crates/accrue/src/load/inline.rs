//! A few good rows need no stage: each statement can have them written out.

use std::sync::atomic::Ordering;

use super::Load;
use crate::connectors::Dialect;
use crate::layout::{Field, Layout};
use crate::types::{Batch, Column};

const MOST_ROWS: u64 = 32;
const MOST_VALUES: usize = 1000;
const MOST_BYTES: usize = 32 << 10;

/// Whether so few rows are `expected`, and no statement would drop, blame or mend a good one in the stage.
pub fn is_possible(load: &Load<'_>, layout: &Layout, expected: Option<u64>) -> bool {
    expected.is_some_and(|rows| rows <= MOST_ROWS)
        && !layout.key.is_empty()
        && layout.is_key_unique
        && layout.lookups.is_empty()
        && layout.versions.is_none()
        && layout.partition.is_none()
        && layout.fields.iter().all(Field::is_plain)
        && !layout.columns(&layout.key).iter().any(|column| column.respelled)
        && !load.tries_constraints.load(Ordering::Relaxed)
}

/// What stands in for the stage, if `batches` are one small one with nothing in its last column, which is of faults.
pub fn rows(dialect: &dyn Dialect, columns: &[Column], batches: &[Batch]) -> Option<String> {
    let [rows] = batches else { return None };
    let is_small = rows.len * columns.len() <= MOST_VALUES && rows.bytes() <= MOST_BYTES;
    let is_good = rows.arrays.last()?.null_count() == rows.len;
    (is_small && is_good).then(|| dialect.inline_rows(columns, rows))?
}
