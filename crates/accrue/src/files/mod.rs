//! Rows that no database holds: files, and batches in memory.

pub mod arrays;
mod frame;

pub use frame::Frame;

use crate::Error;
use crate::connectors::Engine;
use crate::types::{Column, Type};

pub const ENGINE: Engine =
    Engine { schemes: &["file"], endings: &[], open: |_, _| Err(Error::invalid("it is not a database")) };

/// A column whose type goes by its name in standard SQL.
fn column(name: &str, ty: Type) -> Column {
    let native = match ty {
        Type::Bool => "boolean",
        Type::Int { .. } => "integer",
        Type::Float32 => "real",
        Type::Float64 => "double",
        Type::Decimal { precision, scale } => &format!("decimal({precision},{scale})"),
        Type::Numeric => "decimal",
        Type::Bytes => "binary",
        Type::Date => "date",
        Type::Time { .. } => "time",
        Type::Timestamp { zoned: false, .. } => "timestamp",
        Type::Timestamp { zoned: true, .. } => "timestamptz",
        Type::Uuid => "uuid",
        Type::Text { .. } | Type::Other | Type::Any => "text",
    };
    Column { base: ty.noun().to_owned(), ..Column::new(name, ty, native) }
}

/// How many of `rows` rows that take `bytes` in all make a batch.
fn rows_a_batch(rows: u64, bytes: u64) -> usize {
    (crate::types::MOST_BYTES / (bytes / rows.max(1)).max(1) as usize).clamp(1, crate::types::MOST_ROWS)
}
