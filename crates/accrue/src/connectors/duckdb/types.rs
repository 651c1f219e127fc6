//! DuckDB's types, to ours and back.

use crate::types::time::NANOS_A_DAY;
use crate::types::{Column, Misfit, Type, Value};

/// A column of a type as DuckDB writes it.
pub fn column(name: &str, native: &str) -> Column {
    let (base, sizes) = native.split_once('(').unwrap_or((native, ""));
    let between = |min: i64, max: i64| Type::Int { min, max };
    let clock = |digits| Type::Timestamp { digits, zoned: false };
    let ty = match base {
        _ if native.ends_with(']') => Type::Other,
        "BOOLEAN" => Type::Bool,
        "TINYINT" => between(i8::MIN.into(), i8::MAX.into()),
        "SMALLINT" => Type::INT16,
        "INTEGER" => Type::INT32,
        "BIGINT" => Type::INT64,
        "UTINYINT" => between(0, u8::MAX.into()),
        "USMALLINT" => between(0, u16::MAX.into()),
        "UINTEGER" => between(0, u32::MAX.into()),
        "UBIGINT" => Type::Decimal { precision: 20, scale: 0 },
        // Every sum of integers is one, so it must stay a number. The few values of 39 digits travel as text.
        "HUGEINT" | "UHUGEINT" => Type::Decimal { precision: 38, scale: 0 },
        "FLOAT" => Type::Float32,
        "DOUBLE" => Type::Float64,
        "DECIMAL" => match sizes.split([',', ')']).filter_map(|size| size.parse().ok()).collect::<Vec<u16>>()[..] {
            [precision, scale] => Type::Decimal { precision, scale: scale as i16 },
            _ => Type::Other,
        },
        "VARCHAR" => Type::TEXT,
        "BLOB" => Type::Bytes,
        "DATE" => Type::Date,
        "TIME" => Type::Time { digits: 6 },
        "TIME_NS" => Type::Time { digits: 9 },
        "TIMESTAMP_S" => clock(0),
        "TIMESTAMP_MS" => clock(3),
        "TIMESTAMP" => clock(6),
        "TIMESTAMP_NS" => clock(9),
        "TIMESTAMP WITH TIME ZONE" => Type::INSTANT,
        "UUID" => Type::Uuid,
        _ => Type::Other,
    };
    let has_limits = matches!(ty, Type::Decimal { .. } | Type::Time { .. }) || base == "TIMESTAMP_NS";
    Column {
        base: base.to_owned(),
        portable: true,
        check: has_limits.then_some(in_range),
        ..Column::new(name, ty, native)
    }
}

fn in_range(column: &Column, value: Value<'_>) -> Result<(), Misfit> {
    let holds = match value {
        Value::Numeric("NaN") => return Err(Misfit::Unsupported("NaN")),
        Value::Decimal(x, _) if column.base == "UBIGINT" => u64::try_from(x).is_ok(),
        Value::Decimal(x, _) => x >= 0 || column.base != "UHUGEINT",
        Value::Time(nanos) => (0..=NANOS_A_DAY).contains(&nanos),
        Value::Timestamp(at) => !at.is_finite() || at.total_nanos().abs() < i64::MAX.into(),
        _ => true,
    };
    if holds { Ok(()) } else { Err(Misfit::OutOfRange) }
}

/// The column to make for values like `source`'s.
pub fn column_for(source: &Column, same_engine: bool, is_key: bool) -> Column {
    let native = match source.ty {
        // DuckDB cannot change the type of a key, so one starts as wide as it could grow.
        Type::Int { .. } if is_key => "BIGINT",
        Type::Other if is_key => "VARCHAR",
        _ if same_engine && source.portable => &source.native,
        Type::Bool => "BOOLEAN",
        Type::Int { .. } if Type::INT16.holds(source.ty) => "SMALLINT",
        Type::Int { .. } if Type::INT32.holds(source.ty) => "INTEGER",
        Type::Int { .. } => "BIGINT",
        Type::Float32 => "FLOAT",
        Type::Float64 => "DOUBLE",
        Type::Decimal { precision, scale } if source.ty.is_narrow_decimal() => &format!("DECIMAL({precision},{scale})"),
        Type::Numeric => "DECIMAL(38,18)",
        Type::Other if source.is_span => "INTERVAL",
        Type::Decimal { .. } | Type::Text { .. } | Type::Other | Type::Any => "VARCHAR",
        Type::Bytes => "BLOB",
        Type::Date => "DATE",
        Type::Time { .. } => "TIME",
        Type::Timestamp { zoned: false, .. } => "TIMESTAMP",
        Type::Timestamp { zoned: true, .. } => "TIMESTAMP WITH TIME ZONE",
        Type::Uuid => "UUID",
    };
    column(&source.name, native)
}

/// Whether a column's values cross as text, because Arrow has no form for them that we share with DuckDB.
pub fn crosses_as_text(column: &Column) -> bool {
    matches!(column.ty, Type::Uuid | Type::Other | Type::Time { digits: 7.. } | Type::Timestamp { digits: 7.., .. })
        || column.base.ends_with("HUGEINT")
}

/// Whether DuckDB would read `s.id`, where `s` is one of the tables in a step, as a field of this column.
pub fn hides_an_alias(column: &Column) -> bool {
    let has_fields = matches!(&*column.base, "STRUCT" | "MAP" | "UNION" | "JSON" | "VARIANT");
    let letter = column.name.trim_end_matches(|c: char| c.is_ascii_digit()).to_lowercase();
    has_fields && matches!(&*letter, "b" | "d" | "m" | "o" | "s" | "t" | "v" | "w")
}
