//! Bad rows that were set aside, in `_accrue_rejects`. Each run tries them again and writes the list anew.

use serde::{Deserialize, Serialize};

use super::{Definition, ID, Store};
use crate::changes::{KeySet, Spool};
use crate::connectors::{Access, Database};
use crate::types::time::Moment;
use crate::types::{Batch, BatchBuilder, Type, Value};
use crate::{Connection, Result, Row};

pub const TABLE: Definition = Definition {
    name: "_accrue_rejects",
    columns: &[
        ("pipeline_id", ID),
        ("pipeline", Type::TEXT),
        ("target", Type::TEXT),
        ("row_key", Type::TEXT),
        ("column_name", Type::TEXT),
        ("reason", Type::TEXT),
        ("row_data", Type::TEXT),
        ("rejected_at", Type::INSTANT),
        ("key_hash", Type::INT64),
    ],
};

/// A bad row.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reject {
    /// The pipeline that could not load it.
    pub pipeline: String,
    /// Which row it is, such as `CustomerID = 'FISSA'`.
    pub key: String,
    /// The column at fault.
    pub column: String,
    /// What is wrong.
    pub reason: String,
    /// The row as it was mapped, with the value at fault as text.
    pub row: Row,
}

impl Store {
    /// Rejects as rows of their table, each with the hash of its key if it has one.
    pub fn reject_rows(&self, rejects: &[(Reject, Option<u64>)], now: jiff::Timestamp) -> Result<Batch> {
        let mut rows = BatchBuilder::new(self.columns(&TABLE).iter().map(|column| column.ty));
        for (reject, hash) in rejects {
            let data = serde_json::to_string(&reject.row).expect("a row is plain data");
            let texts =
                [&self.id, &self.pipeline, &self.target.name, &reject.key, &reject.column, &reject.reason, &data];
            texts.iter().enumerate().for_each(|(column, text)| rows.push(column, Value::Text(text)));
            rows.convert(texts.len(), Value::Instant(Moment::from_micros(now.as_microsecond())));
            rows.push(texts.len() + 1, hash.map_or(Value::Null, |hash| Value::Int(hash as i64)));
            rows.end_row(0);
        }
        rows.take()
    }

    pub fn replace_rejects(&self, database: &mut dyn Database, rows: &mut Spool) -> Result<()> {
        self.clear(database, &TABLE, "1 = 1")?;
        if rows.len() == 0 {
            Ok(())
        } else {
            database.write(&self.name(&TABLE), &self.columns(&TABLE), false, &mut rows.batches()?)
        }
    }

    /// The keys of the rows that are set aside, and how many rows there are.
    pub fn rejected_keys(&self, database: &mut dyn Database) -> Result<(KeySet, u64)> {
        let (mut keys, mut rows) = (KeySet::default(), 0);
        let from = format!("{} where {}", self.name(&TABLE), self.own());
        database.select(&self.dialect.operands("", self.columns(&TABLE).last()), &from, None, &mut |batch| {
            // A NULL reads as 0, which at worst has one more row examined.
            batch.integers(0).iter().for_each(|&hash| keys.insert(hash as u64));
            rows += batch.len as u64;
            Ok(())
        })?;
        Ok((keys, rows))
    }
}

impl Connection {
    /// Up to `most` of the rows that are set aside in this target: by one pipeline, or by all.
    pub fn rejects(&self, pipeline: Option<&str>, most: usize) -> Result<Vec<Reject>> {
        let mut rejects = Vec::new();
        if self.is_flat() {
            return Ok(rejects);
        }
        let mut database = self.open(Access::Preview)?;
        let condition = super::of_pipeline(database.dialect(), pipeline);
        super::read_all(&mut *database, &TABLE, &|_| condition.clone(), "pipeline, row_key", most, &mut |row| {
            let [pipeline, key, column, reason, data] = [1, 3, 4, 5, 6].map(|column| row[column].to_string());
            rejects.push(Reject {
                pipeline,
                key,
                column,
                reason,
                row: serde_json::from_str(&data).unwrap_or_default(),
            });
        })?;
        rejects.truncate(most);
        Ok(rejects)
    }
}
