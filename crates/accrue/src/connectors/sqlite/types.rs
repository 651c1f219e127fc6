//! SQLite's declared types and stored values, to ours and back.

use std::fmt::Write;

use rusqlite::types::ValueRef;

use crate::types::decimal::{self, Digits};
use crate::types::{Column, Misfit, Type, Value, convert, time};

/// Declared for decimals of more than 15 digits. The word BLOB stops SQLite from rounding the text
/// of such a value to a double.
const WIDE: &str = "DECIMAL_BLOB";

/// How SQLite converts what is put in a column, by its rules for a declared type.
#[derive(PartialEq)]
pub enum Affinity {
    Text,
    None,
    Real,
    Numeric,
}

pub fn affinity(declared: &str) -> Affinity {
    let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
    match () {
        () if has(&["INT"]) => Affinity::Numeric,
        () if has(&["CHAR", "CLOB", "TEXT"]) => Affinity::Text,
        () if has(&["BLOB"]) || declared.is_empty() => Affinity::None,
        () if has(&["REAL", "FLOA", "DOUB"]) => Affinity::Real,
        () => Affinity::Numeric,
    }
}

/// A column of a declared type.
pub fn column(name: &str, declared: &str) -> Column {
    let upper = declared.to_uppercase();
    let (word, sizes) = upper.split_once('(').unwrap_or((&upper, ""));
    let word = word.trim();
    let sizes: Vec<u32> = sizes.split([',', ')']).map_while(|size| size.trim().parse().ok()).collect();
    let digits = sizes.first().map_or(9, |&digits| digits.min(9) as u8);
    let ty = match (word, affinity(&upper)) {
        ("BOOLEAN" | "BOOL" | "BIT", _) => Type::Bool,
        ("DATE", _) => Type::Date,
        ("TIME", _) => Type::Time { digits },
        ("DATETIME" | "DATETIME2" | "TIMESTAMP" | "TIMESTAMP WITHOUT TIME ZONE", _) => {
            Type::Timestamp { digits, zoned: false }
        }
        ("TIMESTAMPTZ" | "DATETIMEOFFSET" | "TIMESTAMP WITH TIME ZONE", _) => Type::Timestamp { digits, zoned: true },
        ("DECIMAL" | "NUMERIC" | WIDE, _) => match sizes[..] {
            [precision @ 1..=1000] => Type::Decimal { precision: precision as u16, scale: 0 },
            [precision @ 1..=1000, scale @ ..=1000] => {
                Type::Decimal { precision: precision as u16, scale: scale as i16 }
            }
            _ => Type::Numeric,
        },
        _ if word.contains("INT") && !word.contains("POINT") && word != "INTERVAL" => Type::INT64,
        (_, Affinity::Text) => Type::Text { max: sizes.first().copied(), padded: false },
        (_, Affinity::Real) => Type::Float64,
        ("BLOB", _) => Type::Bytes,
        _ => Type::Any,
    };
    let is_plain = matches!(ty, Type::Bool | Type::Int { .. } | Type::Text { .. } | Type::Bytes);
    Column {
        base: word.to_owned(),
        respelled: !is_plain,
        check: (!is_plain).then_some(check),
        ..Column::new(name, ty, declared)
    }
}

/// The column to make for values like `source`'s.
pub fn column_for(source: &Column) -> Column {
    let declared = match source.ty {
        Type::Bool => "BOOLEAN",
        Type::Int { .. } => "INTEGER",
        Type::Float32 | Type::Float64 => "REAL",
        Type::Decimal { precision: precision @ ..=1000, scale } if (0..=precision as i16).contains(&scale) => {
            &format!("{}({precision},{scale})", if precision > 15 { WIDE } else { "DECIMAL" })
        }
        Type::Decimal { .. } | Type::Numeric => WIDE,
        Type::Text { .. } | Type::Uuid | Type::Other | Type::Any => "TEXT",
        Type::Bytes => "BLOB",
        Type::Date => "DATE",
        Type::Time { .. } => "TIME",
        Type::Timestamp { zoned: false, .. } => "TIMESTAMP",
        Type::Timestamp { zoned: true, .. } => "TIMESTAMPTZ",
    };
    column(&source.name, declared)
}

/// What SQLite would store as something else, or could not read back.
fn check(column: &Column, value: Value<'_>) -> Result<(), Misfit> {
    let makes_numbers = || affinity(&column.base) == Affinity::Numeric;
    let days = match value {
        Value::Float64(x) if x.is_nan() => return Err(Misfit::Unsupported("NaN")),
        Value::Float32(x) if x.is_nan() => return Err(Misfit::Unsupported("NaN")),
        Value::Numeric("NaN") => return Err(Misfit::Unsupported("NaN")),
        Value::Float32(_) | Value::Float64(_) => return Ok(()),
        _ if !value.is_finite() => return Err(Misfit::Unsupported("infinity")),
        Value::Decimal(..) | Value::Numeric(_) if number(value).is_none() && makes_numbers() => {
            return Err(Misfit::Unsupported("more than 15 digits"));
        }
        Value::Text(text) if Digits::parse(text.trim()).is_some() && makes_numbers() => {
            return Err(Misfit::Unsupported("text that looks like a number"));
        }
        Value::Time(nanos) if !(0..=time::NANOS_A_DAY).contains(&nanos) => return Err(Misfit::OutOfRange),
        Value::Date(days) => days,
        Value::Timestamp(moment) | Value::Instant(moment) => moment.split().0,
        _ => return Ok(()),
    };
    if time::YEARS_1_TO_9999.contains(&days) { Ok(()) } else { Err(Misfit::OutOfRange) }
}

/// A decimal as one of SQLite's numbers, if it is a 64-bit integer or has up to 15 digits.
fn number(value: Value<'_>) -> Option<ValueRef<'static>> {
    let as_type = |ty| match convert(value, ty, false, &mut String::new()) {
        Ok(Value::Int(x)) => Some(ValueRef::Integer(x)),
        Ok(Value::Float64(x)) if x.fract() == 0.0 && x.abs() < 1e15 => Some(ValueRef::Integer(x as i64)),
        Ok(Value::Float64(x)) => Some(ValueRef::Real(x)),
        _ => None,
    };
    match value {
        Value::Decimal(x, scale @ ..=15) if x.abs() < decimal::POWERS_OF_TEN[15] => {
            let float = x as i64 as f64 / decimal::POWERS_OF_TEN[usize::from(scale)] as i64 as f64;
            Some(if float as i64 as f64 == float { ValueRef::Integer(float as i64) } else { ValueRef::Real(float) })
        }
        Value::Decimal(x, _) if x.abs() < decimal::POWERS_OF_TEN[15] => as_type(Type::Float64),
        _ => as_type(Type::INT64).or_else(|| {
            Digits::parse(&value.to_string()).filter(|digits| digits.clone().trimmed().digits.len() <= 15)?;
            as_type(Type::Float64)
        }),
    }
}

/// What is stored for a value. Text is written to `scratch`.
#[inline]
pub fn stored<'a>(value: Value<'a>, scratch: &'a mut String) -> ValueRef<'a> {
    match value {
        Value::Null => ValueRef::Null,
        Value::Bool(x) => ValueRef::Integer(x.into()),
        Value::Int(x) => ValueRef::Integer(x),
        Value::Float32(x) => ValueRef::Real(decimal::widen(x)),
        Value::Float64(x) => ValueRef::Real(x),
        Value::Text(text) => ValueRef::Text(text.as_bytes()),
        Value::Bytes(bytes) => ValueRef::Blob(bytes),
        Value::Decimal(..) | Value::Numeric(_) if let Some(number) = number(value) => number,
        Value::Date(days) if time::YEARS_1_TO_9999.contains(&days) => {
            ValueRef::Text(time::write_iso_date(days, scratch).as_bytes())
        }
        _ => {
            scratch.clear();
            let _ = write!(scratch, "{value}");
            // One spelling for each number, so that equal values compare equal.
            let is_number = matches!(value, Value::Decimal(..) | Value::Numeric(_));
            ValueRef::Text(if is_number { decimal::trim_zeros(scratch) } else { scratch }.as_bytes())
        }
    }
}

/// A stored value as it is, unless it is text that is not UTF-8.
#[inline]
pub fn value(stored: ValueRef<'_>) -> Option<Value<'_>> {
    Some(match stored {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(x) => Value::Int(x),
        ValueRef::Real(x) => Value::Float64(x),
        ValueRef::Text(bytes) => Value::Text(str::from_utf8(bytes).ok()?),
        ValueRef::Blob(bytes) => Value::Bytes(bytes),
    })
}

pub fn text(stored: ValueRef<'_>) -> Option<String> {
    value(stored).filter(|value| !value.is_null()).map(|value| value.to_string())
}
