//! The hash of each row that is read, made by its database or here, whichever is quicker.

use xxhash_rust::xxh3::xxh3_64;

use super::{Database, Operand, Sink};
use crate::Result;
use crate::types::{Batch, Type, Value};

impl dyn Database + '_ {
    /// Streams `operands` of the rows of `from`, with a hash of `hashed` put in among them at `position`.
    pub fn select_hashed(
        &mut self,
        operands: &[Operand<'_>],
        (position, hashed): (usize, &[Operand<'_>]),
        from: &str,
        each: Sink<'_>,
    ) -> Result<()> {
        let (dialect, mut selected) = (self.dialect(), operands.to_vec());
        let integer = dialect.column("", Type::INT64);
        if !dialect.is_read_to_hash() {
            selected.insert(position, Operand { sql: dialect.row_hash(hashed), column: &integer });
            return self.select(&selected, from, None, each);
        }
        let mut inputs = Vec::new();
        for operand in hashed {
            let known = operands.iter().position(|own| own.sql == operand.sql);
            inputs.push(known.unwrap_or(selected.len()));
            selected.extend(known.is_none().then(|| operand.clone()));
        }
        let order: Vec<usize> = (0..position).chain([selected.len()]).chain(position..operands.len()).collect();
        self.select(&selected, from, None, &mut |mut rows| {
            rows.push_integers(hash_rows(&rows.project(&inputs)));
            each(rows.project(&order))
        })
    }
}

/// The hashes of a dialect that is [read to hash](super::Dialect::is_read_to_hash).
pub fn hash_rows(rows: &Batch) -> Vec<i64> {
    let (mut hashes, mut bytes) = (vec![0; rows.len], Vec::new());
    for values in rows.columns() {
        for (row, hash) in hashes.iter_mut().enumerate() {
            *hash = xxh3_64(&u64::to_le_bytes(*hash))
                ^ match values.get(row) {
                    Value::Null => 0,
                    Value::Text(text) => xxh3_64(text.as_bytes()),
                    Value::Int(x) => xxh3_64(&x.to_le_bytes()),
                    Value::Date(days) => xxh3_64(&days.to_le_bytes()),
                    Value::Decimal(x, _) => xxh3_64(&x.to_le_bytes()),
                    value => {
                        bytes.clear();
                        value.encode(&mut bytes);
                        xxh3_64(&bytes)
                    }
                };
        }
    }
    for fault in &rows.faults {
        hashes[fault.row] ^= xxh3_64(format!("{} {:?}", fault.column, fault.value).as_bytes());
    }
    hashes.into_iter().map(|hash| xxh3_64(&hash.to_le_bytes()) as i64).collect()
}
