//! A few rows that show, at the cost of a lookup each, that a target has been emptied or restored.
//!
//! The row that was written last is not in any earlier backup as it is now. The first and the last
//! key go when either end of the table is cut off.

use crate::connectors::{Database, all_of, list};
use crate::layout::Layout;
use crate::state::Canary;
use crate::types::{Batch, Type, Value};
use crate::{Result, Row};

/// The hash of the live row whose key has this text, if there is one.
fn hash(database: &mut dyn Database, layout: &Layout, key: &[String]) -> Result<Option<String>> {
    let columns = layout.columns(&layout.key);
    if key.len() != columns.len() {
        return Ok(None);
    }
    let bytes: Vec<Vec<u8>> =
        key.iter().map(|text| hex::decode(text.trim_start_matches("\\x")).unwrap_or_default()).collect();
    let value = |n: usize| if columns[n].ty == Type::Bytes { Value::Bytes(&bytes[n]) } else { Value::Text(&key[n]) };
    let row = Batch::of_row(columns.iter().copied(), &(0..key.len()).map(value).collect::<Vec<_>>())?;
    if !row.faults.is_empty() {
        return Ok(None);
    }
    let is_it = layout.dialect.one_of(&layout.operands("t", &layout.key), &row);
    database.value(&format!(
        "select {} from {} as t where {is_it} and {}",
        layout.row_hash(),
        layout.target(),
        layout.is_live()
    ))
}

pub(super) fn are_alive(database: &mut dyn Database, layout: &Layout, canaries: &[Canary]) -> Result<bool> {
    for canary in canaries {
        let now = hash(database, layout, &canary.key)?;
        if now.is_none() || canary.hash.is_some() && canary.hash != now {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The canaries for the next run. `written` is a row that this run wrote, and `before` has the earlier ones.
pub fn choose(
    database: &mut dyn Database,
    layout: &Layout,
    written: Option<&Row>,
    before: &[Canary],
) -> Result<Vec<Canary>> {
    let columns = layout.columns(&layout.key);
    let key_of = |row: &Row| {
        let text = |value: &serde_json::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        columns.iter().map(|column| text(&row[&column.name])).collect::<Vec<_>>()
    };
    let last = written
        .map(key_of)
        .or_else(|| before.iter().find(|canary| canary.hash.is_some()).map(|canary| canary.key.clone()));
    let mut keys: Vec<(Vec<String>, bool)> = last.into_iter().map(|key| (key, true)).collect();
    let operands = layout.operands("t", &layout.key);
    let has_key = all_of(operands.iter().map(|operand| format!("{} is not null", operand.sql)));
    for direction in ["asc", "desc"] {
        let order = list(&operands, |operand| format!("{} {direction}", operand.sql));
        let from = format!("{} as t where {has_key} and {} order by {order}", layout.target(), layout.is_live());
        database.select(&operands, &from, Some(1), &mut |rows| {
            keys.extend(rows.to_json(columns.iter().copied(), 1).iter().map(|row| (key_of(row), false)));
            Ok(())
        })?;
    }
    let mut canaries = Vec::new();
    for (key, is_ours) in keys {
        // The rows at the ends may be another pipeline's, which is free to update them.
        canaries.extend(hash(database, layout, &key)?.map(|hash| Canary { key, hash: is_ours.then_some(hash) }));
    }
    Ok(canaries)
}
