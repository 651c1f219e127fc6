//! The SQL functions that the dialect adds to SQLite.

use jiff::tz::TimeZone;
use rusqlite::functions::{Aggregate, Context, FunctionFlags};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Result};
use xxhash_rust::xxh3::xxh3_128;

use super::types;
use crate::types::{Batch, Value, convert, time};

pub fn register(connection: &Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_DIRECTONLY;
    connection.create_scalar_function("accrue_hash", -1, flags, |call| Ok(hash(call) as i64))?;
    connection.create_scalar_function("accrue_fingerprint", -1, flags, |call| Ok(hash(call).to_le_bytes()))?;
    connection.create_aggregate_function("accrue_sum", 1, flags, WrappingSum)?;
    connection.create_scalar_function("accrue_spelling", 2, flags, |call| spelling(call))?;
    connection.create_scalar_function("accrue_fit", 2, flags, |call| fit(call))?;
    for (name, change) in
        [("accrue_upper", str::to_uppercase as fn(&str) -> String), ("accrue_lower", str::to_lowercase)]
    {
        connection
            .create_scalar_function(name, 1, flags, move |call| Ok(call.get_raw(0).as_str_or_null()?.map(change)))?;
    }
    connection.create_scalar_function("accrue_instant", 2, flags, |call| {
        let zone = zone(call)?;
        Ok(first(call).and_then(|value| time::instant_of(value, &zone)).map(|instant| instant.as_microsecond()))
    })?;
    connection.create_scalar_function("accrue_day", 2, flags, |call| {
        let zone = zone(call)?;
        Ok(first(call).and_then(|value| time::clock_of(value, &zone)).map(|clock| clock.date().to_string()))
    })
}

fn first<'a>(call: &'a Context<'_>) -> Option<Value<'a>> {
    types::value(call.get_raw(0))
}

fn zone(call: &Context<'_>) -> Result<std::sync::Arc<TimeZone>> {
    call.get_or_create_aux(1, |name| TimeZone::get(name.as_str().unwrap_or_default()))
}

fn hash(call: &Context<'_>) -> u128 {
    let mut bytes = Vec::with_capacity(256);
    (0..call.len()).for_each(|position| encode(call.get_raw(position), &mut bytes));
    xxh3_128(&bytes)
}

/// What `accrue_hash` gives for each row once it is stored.
pub fn hash_rows(rows: &Batch) -> Vec<i64> {
    let (columns, mut bytes, mut scratch) = (rows.columns(), Vec::new(), String::new());
    let hash = |row: usize| {
        bytes.clear();
        columns.iter().for_each(|values| encode(types::stored(values.get(row), &mut scratch), &mut bytes));
        xxh3_128(&bytes) as i64
    };
    (0..rows.len).map(hash).collect()
}

#[inline(always)]
fn encode(value: ValueRef<'_>, bytes: &mut Vec<u8>) {
    let (class, word, rest): (u8, u64, &[u8]) = match value {
        ValueRef::Null => (0, 0, &[]),
        ValueRef::Integer(x) => (1, x as u64, &[]),
        ValueRef::Real(x) => (2, x.to_bits(), &[]),
        ValueRef::Text(text) => (3, text.len() as u64, text),
        ValueRef::Blob(blob) => (4, blob.len() as u64, blob),
    };
    bytes.push(class);
    bytes.extend(word.to_le_bytes());
    if !rest.is_empty() {
        bytes.extend_from_slice(rest);
    }
}

/// The one text that all spellings of a value of a declared type share. What is no such value stays as it is.
fn spelling(call: &Context<'_>) -> Result<Option<String>> {
    let ty = call.get_or_create_aux(1, |declared| declared.as_str().map(|declared| types::column("", declared).ty))?;
    let Some(value) = first(call).filter(|value| !value.is_null()) else { return Ok(None) };
    Ok(Some(spell(convert(value, *ty, false, &mut String::new()).unwrap_or(value))))
}

/// A value as a column of a declared type stores it. Fails if it does not fit.
fn fit(call: &Context<'_>) -> Result<rusqlite::types::Value> {
    let column = call.get_or_create_aux(1, |declared| declared.as_str().map(|declared| types::column("", declared)))?;
    let (mut converted, mut stored) = (String::new(), String::new());
    let value = first(call).and_then(|value| convert(value, column.ty, false, &mut converted).ok());
    let value = value.filter(|value| column.check.is_none_or(|check| check(&column, *value).is_ok()));
    let value = value.ok_or_else(|| rusqlite::Error::UserFunctionError("a value does not fit".into()))?;
    Ok(types::stored(value, &mut stored).try_into()?)
}

pub fn spell(value: Value<'_>) -> String {
    match value {
        Value::Decimal(..) | Value::Numeric(_) => crate::types::decimal::trim_zeros(&value.to_string()).to_owned(),
        _ => value.to_string(),
    }
}

struct WrappingSum;

impl Aggregate<i64, i64> for WrappingSum {
    fn init(&self, _: &mut Context<'_>) -> Result<i64> {
        Ok(0)
    }

    fn step(&self, call: &mut Context<'_>, sum: &mut i64) -> Result<()> {
        *sum = sum.wrapping_add(call.get(0)?);
        Ok(())
    }

    fn finalize(&self, _: &mut Context<'_>, sum: Option<i64>) -> Result<i64> {
        Ok(sum.unwrap_or(0))
    }
}
