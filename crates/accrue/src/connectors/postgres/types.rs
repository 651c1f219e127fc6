//! PostgreSQL's types, to ours and back.

use crate::types::time::{MICROS_A_DAY, NANOS_A_DAY};
use crate::types::{Column, Misfit, Type, Value};

/// PostgreSQL counts time from the start of 2000.
pub const EPOCH_DAYS: i32 = 10_957;
pub const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * MICROS_A_DAY;

/// A column of the built-in type called `base` in `pg_type`, if it is one that has a [`Type`].
pub fn known(name: &str, base: &str, modifier: i32) -> Option<Column> {
    let length = u32::try_from(modifier - 4).ok();
    let digits = u8::try_from(modifier).unwrap_or(6);
    let sized = |word: &str| length.map_or(word.to_owned(), |length| format!("{word}({length})"));
    let timed = |word: &str| if modifier < 0 { word.to_owned() } else { format!("{word}({digits})") };
    let (ty, native) = match base {
        "bool" => (Type::Bool, "boolean".to_owned()),
        "int2" => (Type::INT16, "smallint".to_owned()),
        "int4" => (Type::INT32, "integer".to_owned()),
        "int8" => (Type::INT64, "bigint".to_owned()),
        "float4" => (Type::Float32, "real".to_owned()),
        "float8" => (Type::Float64, "double precision".to_owned()),
        "numeric" => match length {
            Some(packed) => {
                let (precision, scale) = ((packed >> 16) as u16, ((packed as i16 & 0x7ff) ^ 1024) - 1024);
                (Type::Decimal { precision, scale }, format!("numeric({precision},{scale})"))
            }
            None => (Type::Numeric, base.to_owned()),
        },
        "money" => (Type::Decimal { precision: 19, scale: 2 }, base.to_owned()),
        "text" => (Type::TEXT, base.to_owned()),
        "varchar" => (Type::Text { max: length, padded: false }, sized("varchar")),
        "bpchar" if length.is_none() => (Type::TEXT, base.to_owned()),
        "bpchar" => (Type::Text { max: length, padded: true }, sized("char")),
        "bytea" => (Type::Bytes, base.to_owned()),
        "date" => (Type::Date, base.to_owned()),
        "time" => (Type::Time { digits }, timed(base)),
        "timestamp" => (Type::Timestamp { digits, zoned: false }, timed(base)),
        "timestamptz" => (Type::Timestamp { digits, zoned: true }, timed(base)),
        "uuid" => (Type::Uuid, base.to_owned()),
        _ => return None,
    };
    let loose = base == "bpchar" && length.is_none();
    Some(Column { loose, ..column(name, ty, &native, base, true) })
}

pub fn column(name: &str, ty: Type, native: &str, base: &str, portable: bool) -> Column {
    Column {
        base: base.to_owned(),
        portable,
        refuses_nul: ty.is_text() || ty == Type::Other,
        check: matches!(ty, Type::Time { .. } | Type::Numeric).then_some(in_range),
        ..Column::new(name, ty, native)
    }
}

fn in_range(_: &Column, value: Value<'_>) -> Result<(), Misfit> {
    match value {
        Value::Time(nanos) if !(0..=NANOS_A_DAY).contains(&nanos) => Err(Misfit::OutOfRange),
        Value::Numeric(text) if text.len() > 16_383 => match text.split_once('.').unwrap_or((text, "")) {
            (whole, _) if whole.len() > 131_072 => Err(Misfit::OutOfRange),
            (_, fraction) if fraction.len() > 16_383 => Err(Misfit::TooPrecise),
            _ => Ok(()),
        },
        _ => Ok(()),
    }
}

/// The column to make for values like `source`'s.
pub fn column_for(source: &Column, same_engine: bool) -> Column {
    let name = &source.name;
    let timed = |digits: u8| if digits < 6 { digits.into() } else { -1 };
    let (base, modifier) = match source.ty {
        Type::Other if same_engine && source.portable => {
            return column(name, Type::Other, &source.native, &source.base, true);
        }
        Type::Other if source.is_span => return column(name, Type::Other, "interval", "interval", true),
        // An array of enums or domains stays an array.
        Type::Other if same_engine && source.native.ends_with("[]") => {
            return column(name, Type::Other, "text[]", "text[]", true);
        }
        Type::Bool => ("bool", -1),
        Type::Int { .. } if Type::INT16.holds(source.ty) => ("int2", -1),
        Type::Int { .. } if Type::INT32.holds(source.ty) => ("int4", -1),
        Type::Int { .. } => ("int8", -1),
        Type::Float32 => ("float4", -1),
        Type::Float64 => ("float8", -1),
        Type::Decimal { precision: precision @ ..=1000, scale } if (0..=precision as i16).contains(&scale) => {
            ("numeric", (i32::from(precision) << 16 | i32::from(scale)) + 4)
        }
        Type::Decimal { .. } | Type::Numeric => ("numeric", -1),
        Type::Text { max: Some(max @ 1..=10_485_760), padded } => {
            (if padded { "bpchar" } else { "varchar" }, max as i32 + 4)
        }
        Type::Text { .. } | Type::Other | Type::Any => ("text", -1),
        Type::Bytes => ("bytea", -1),
        Type::Date => ("date", -1),
        Type::Time { digits } => ("time", timed(digits)),
        Type::Timestamp { digits, zoned } => (if zoned { "timestamptz" } else { "timestamp" }, timed(digits)),
        Type::Uuid => ("uuid", -1),
    };
    known(name, base, modifier).expect("the type is built in")
}
