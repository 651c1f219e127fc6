//! Trino's types, to ours and back, and the text in which values cross.

use std::borrow::Cow;

use serde_json::value::RawValue;

use crate::connectors::Operand;
use crate::types::time::{NANOS_A_DAY, YEARS_1_TO_9999};
use crate::types::{BatchBuilder, Column, Misfit, Type, Value};

/// A column of a type as Trino writes it.
pub fn column(name: &str, native: &str) -> Column {
    let (base, rest) = native.split_once('(').unwrap_or((native, ""));
    let sizes: Vec<u32> = rest.split([',', ')']).map_while(|size| size.trim().parse().ok()).collect();
    let is_zoned = native.ends_with(" with time zone");
    let ty = match (base, &sizes[..]) {
        ("boolean", _) => Type::Bool,
        ("tinyint", _) => Type::Int { min: i8::MIN.into(), max: i8::MAX.into() },
        ("smallint", _) => Type::INT16,
        ("integer", _) => Type::INT32,
        ("bigint", _) => Type::INT64,
        ("real", _) => Type::Float32,
        ("double", _) => Type::Float64,
        ("decimal", &[precision, scale]) => Type::Decimal { precision: precision as u16, scale: scale as i16 },
        ("varchar" | "char" | "unknown", _) => Type::Text { max: sizes.first().copied(), padded: base == "char" },
        ("varbinary", _) => Type::Bytes,
        ("date", _) => Type::Date,
        ("time", &[digits @ ..=9]) if !is_zoned => Type::Time { digits: digits as u8 },
        ("timestamp", &[digits @ ..=9]) => Type::Timestamp { digits: digits as u8, zoned: is_zoned },
        ("uuid", _) => Type::Uuid,
        _ => Type::Other,
    };
    let has_limits = ty.is_dated() || matches!(ty, Type::Decimal { .. } | Type::Time { .. });
    let column =
        Column { base: base.to_owned(), check: has_limits.then_some(in_range), ..Column::new(name, ty, native) };
    Column { portable: is_nested(&column), ..column }
}

pub fn is_nested(column: &Column) -> bool {
    matches!(&*column.base, "array" | "map" | "row")
}

fn in_range(_: &Column, value: Value<'_>) -> Result<(), Misfit> {
    let holds = match value {
        Value::Numeric("NaN") => return Err(Misfit::Unsupported("NaN")),
        _ if !value.is_finite() => return Err(Misfit::Unsupported("infinity")),
        Value::Time(nanos) => (0..NANOS_A_DAY).contains(&nanos),
        Value::Date(days) => YEARS_1_TO_9999.contains(&days),
        Value::Timestamp(at) | Value::Instant(at) => YEARS_1_TO_9999.contains(&at.split().0),
        _ => true,
    };
    if holds { Ok(()) } else { Err(Misfit::OutOfRange) }
}

/// The column that Iceberg has for values like `source`'s.
pub fn column_for(source: &Column, same_engine: bool) -> Column {
    let native = match source.ty {
        Type::Other if same_engine && source.portable => &source.native,
        Type::Bool => "boolean",
        Type::Int { .. } if Type::INT32.holds(source.ty) => "integer",
        Type::Int { .. } => "bigint",
        Type::Float32 => "real",
        Type::Float64 => "double",
        Type::Decimal { precision, scale } if source.ty.is_narrow_decimal() => &format!("decimal({precision},{scale})"),
        Type::Numeric => "decimal(38,18)",
        Type::Decimal { .. } | Type::Text { .. } | Type::Other | Type::Any => "varchar",
        Type::Bytes => "varbinary",
        Type::Date => "date",
        Type::Time { .. } => "time(6)",
        Type::Timestamp { zoned: false, .. } => "timestamp(6)",
        Type::Timestamp { zoned: true, .. } => "timestamp(6) with time zone",
        Type::Uuid => "uuid",
    };
    column(&source.name, native)
}

/// SQL for the text that says a value exactly, and that [`decode`] reads.
pub fn text_of(Operand { sql, column }: &Operand<'_>) -> String {
    match column.ty {
        Type::Text { padded: true, max: Some(length) } => format!("rpad(cast({sql} as varchar), {length}, ' ')"),
        Type::Bytes => format!("to_hex({sql})"),
        Type::Timestamp { zoned: true, digits } => {
            format!("(cast(cast(at_timezone({sql}, 'UTC') as timestamp({digits})) as varchar) || 'Z')")
        }
        Type::Other if column.base == "json" => format!("json_format({sql})"),
        Type::Other if is_nested(column) => format!("json_format(cast({sql} as json))"),
        _ => format!("cast({sql} as varchar)"),
    }
}

/// SQL for the value of `column` that `text`, which is SQL for what [`encode`] gives, says.
pub fn value_of(text: &str, column: &Column) -> String {
    match column.ty {
        Type::Bytes => format!("from_hex({text})"),
        Type::Other if is_nested(column) => format!("cast(json_parse({text}) as {})", column.native),
        _ => format!("cast({text} as {})", column.native),
    }
}

pub fn encode(value: Value<'_>) -> Option<String> {
    match value {
        Value::Null => None,
        Value::Bytes(bytes) => Some(hex::encode(bytes)),
        Value::Float32(x) if x.is_finite() => Some(format!("{x:e}")),
        _ => Some(value.to_string()),
    }
}

/// A value of a page as text. Numbers keep their digits.
pub fn cell(value: &RawValue) -> Option<Cow<'_, str>> {
    match value.get() {
        "null" => None,
        text if !text.starts_with('"') => Some(text.into()),
        text if !text.contains('\\') => Some(text[1..text.len() - 1].into()),
        text => Some(serde_json::from_str::<String>(text).map_or(text.into(), Cow::from)),
    }
}

/// Adds a row of what [`text_of`] gives for each of `columns`, and says whether the batch is full.
pub fn decode(row: &[&RawValue], columns: &[Column], rows: &mut BatchBuilder) -> bool {
    for (n, (value, column)) in row.iter().zip(columns).enumerate() {
        let Some(text) = cell(value) else {
            rows.push(n, Value::Null);
            continue;
        };
        let bytes = if column.ty == Type::Bytes { hex::decode(&*text).ok() } else { None };
        // A float's digits are not always its shortest, and so are not judged as a decimal's would be.
        let value = match column.ty {
            Type::Float32 => text.parse().ok().map(Value::Float32),
            Type::Float64 => text.parse().ok().map(Value::Float64),
            _ => bytes.as_deref().map(Value::Bytes),
        };
        rows.convert(n, value.unwrap_or(Value::Text(&text)));
    }
    rows.end_row(row.iter().map(|value| value.get().len()).sum())
}
