//! The values that a column would refuse, or store as something else. Finding them here makes each
//! a bad row with a name, where the server gives a warning at best.

use super::types::{SHAPES, size};
use crate::types::time::YEARS_1_TO_9999;
use crate::types::{Check, Column, Misfit, Type, Value, convert};

type Checked = Result<(), Misfit>;

pub fn check_for(column: &Column) -> Option<Check> {
    Some(match (column.base.as_str(), column.ty) {
        ("char" | "varchar" | "longtext", _) if column.collation.contains("utf8mb4") => return None,
        (base, _) if base == "longblob" || SHAPES.contains(&base) => return None,
        ("enum" | "set", _) => members,
        ("json", _) => json,
        (_, Type::Text { .. }) => text,
        (_, Type::Bytes) => bytes,
        ("year", _) | (_, Type::Decimal { .. } | Type::Float32 | Type::Float64) => number,
        (_, Type::Date | Type::Time { .. } | Type::Timestamp { .. }) => time,
        _ => return None,
    })
}

fn in_range(holds: bool) -> Checked {
    if holds { Ok(()) } else { Err(Misfit::OutOfRange) }
}

fn number(column: &Column, value: Value<'_>) -> Checked {
    let is_negative = match value {
        Value::Float32(x) if x.is_nan() => return Err(Misfit::Unsupported("NaN")),
        Value::Float64(x) if x.is_nan() => return Err(Misfit::Unsupported("NaN")),
        Value::Numeric("NaN") => return Err(Misfit::Unsupported("NaN")),
        _ if !value.is_finite() => return Err(Misfit::Unsupported("infinity")),
        Value::Int(year) => return in_range(year > 1900),
        Value::Decimal(x, _) if column.base != "decimal" => return in_range(u64::try_from(x).is_ok()),
        Value::Decimal(x, _) => x < 0,
        Value::Float32(x) => x < 0.0,
        Value::Float64(x) => x < 0.0,
        _ => matches!(value, Value::Numeric(text) if text.starts_with('-')),
    };
    // A float(7,2) rounds without a warning.
    if column.base != "decimal"
        && let Some((precision, scale)) = size(&column.native, 0).zip(size(&column.native, 1))
    {
        convert(value, Type::Decimal { precision: precision as u16, scale: scale as i16 }, false, &mut String::new())?;
    }
    in_range(!(is_negative && column.native.contains(" unsigned")))
}

fn time(column: &Column, value: Value<'_>) -> Checked {
    const SECOND: i64 = 1_000_000;
    in_range(match value {
        _ if !value.is_finite() => return Err(Misfit::Unsupported("infinity")),
        Value::Time(nanos) => nanos.abs() / 1000 < 839 * 3600 * SECOND,
        Value::Instant(at) if column.base == "timestamp" => (SECOND..SECOND << 31).contains(&at.micros),
        Value::Timestamp(at) | Value::Instant(at) => YEARS_1_TO_9999.contains(&at.split().0),
        Value::Date(days) => YEARS_1_TO_9999.contains(&days),
        _ => true,
    })
}

fn within_bytes(column: &Column, bytes: usize) -> Checked {
    in_range(match column.base.as_str() {
        "tinytext" | "tinyblob" => bytes < 1 << 8,
        "text" | "blob" => bytes < 1 << 16,
        "mediumtext" | "mediumblob" => bytes < 1 << 24,
        _ => true,
    })
}

fn bytes(column: &Column, value: Value<'_>) -> Checked {
    let Value::Bytes(bytes) = value else { return Ok(()) };
    match (column.base.as_str(), size(&column.native, 0).map(|length| length as usize)) {
        ("binary", Some(length)) if bytes.len() < length => Err(Misfit::Unsupported("fewer bytes without padding")),
        ("binary" | "varbinary", Some(length)) => in_range(bytes.len() <= length),
        _ => within_bytes(column, bytes.len()),
    }
}

fn text(column: &Column, value: Value<'_>) -> Checked {
    let Value::Text(text) = value else { return Ok(()) };
    let charset = column.collation.trim_start_matches(" collate ").split('_').next().unwrap_or_default();
    let (is_held, bytes) = match charset {
        "ascii" => (text.is_ascii(), text.len()),
        "utf8" | "utf8mb3" | "ucs2" => (text.chars().all(|c| c <= '\u{ffff}'), text.len()),
        "latin1" => {
            let (bytes, _, has_others) = encoding_rs::WINDOWS_1252.encode(text);
            (!has_others, bytes.len())
        }
        _ => (true, text.len()),
    };
    if is_held {
        within_bytes(column, bytes)
    } else {
        Err(Misfit::Unsupported("a character outside its character set"))
    }
}

/// A set keeps its members once each, in the order of its definition.
fn members(column: &Column, value: Value<'_>) -> Checked {
    let Value::Text(text) = value else { return Ok(()) };
    let mut rest = &column.native[column.base.len()..];
    let mut comes_next = |member: &str| {
        let quoted = format!("'{}'", member.replace('\\', "\\\\").replace('\'', "''"));
        let is_whole =
            |at: &usize| rest[..*at].ends_with(['(', ',']) && rest[at + quoted.len()..].starts_with([',', ')']);
        let found = rest.match_indices(&quoted).map(|(at, _)| at).find(is_whole);
        found.inspect(|at| rest = &rest[at + quoted.len()..]).is_some()
    };
    let is_held =
        if column.base == "set" { text.is_empty() || text.split(',').all(comes_next) } else { comes_next(text) };
    if is_held { Ok(()) } else { Err(Misfit::IsNot("one of those")) }
}

/// MySQL keeps a JSON number as a 64-bit integer or a double.
fn json(_: &Column, value: Value<'_>) -> Checked {
    let Value::Text(text) = value else { return Ok(()) };
    serde_json::from_str::<serde::de::IgnoredAny>(text).or(Err(Misfit::IsNot("JSON")))?;
    let unescaped = text.replace("\\\\", "").replace("\\\"", "");
    let words = unescaped.split('"').step_by(2).flat_map(|bare| bare.split(|c: char| ",:[]{}".contains(c)));
    words
        .map(str::trim)
        .filter(|word| word.ends_with(|c: char| c.is_ascii_digit()))
        .filter(|number| number.parse::<i64>().is_err() && number.parse::<u64>().is_err())
        .try_for_each(|number| convert(Value::Text(number), Type::Float64, false, &mut String::new()).map(drop))
}

#[cfg(test)]
mod tests {
    use super::super::types::column;
    use super::*;

    #[test]
    fn text_that_would_change_is_refused() {
        for (native, text, is_held) in [
            ("enum('a','it''s')", "it's", true),
            ("enum('a','b')", "A", false),
            ("enum('a','b')", ",", false),
            ("enum('a','b')", "1", false),
            ("set('a','b','c')", "a,c", true),
            ("set('a','b','c')", "c,a", false),
            ("set('a','b','c')", "a,a", false),
            ("json", r#"{"a\"": [18446744073709551615, -0.1, "\\", "1.00000000000000000001"]}"#, true),
            ("json", r#"{"a": 1.00000000000000000001}"#, false),
            ("json", "{", false),
        ] {
            let column = column("c", native, "");
            assert_eq!(column.check.unwrap()(&column, Value::Text(text)).is_ok(), is_held, "{text} in {native}");
        }
    }
}
