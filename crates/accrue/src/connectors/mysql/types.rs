//! MySQL's types, to ours and back.

use super::{Sql, limits};
use crate::types::{Column, Type};

/// The comment on a `datetime` column that holds instants. `timestamp` cannot, since it ends in 2038.
pub const UTC: &str = "UTC";

/// The longest `varchar` that is made: a row holds 64 KB of them in all, and a key 768 characters.
const LONGEST_TEXT: u32 = 255;
const LONGEST_KEY: u32 = 768;

pub const SHAPES: [&str; 9] = [
    "geometry",
    "point",
    "linestring",
    "polygon",
    "multipoint",
    "multilinestring",
    "multipolygon",
    "geometrycollection",
    "geomcollection",
];

/// The `n`th number in the parentheses of a type.
pub fn size(native: &str, n: usize) -> Option<u32> {
    native.split(['(', ',', ')']).nth(n + 1)?.parse().ok()
}

/// A column of a type as `information_schema` writes it. `collation` is empty where there is none or it is not known.
pub fn column(name: &str, native: &str, collation: &str) -> Column {
    let base = native.split(['(', ' ']).next().unwrap_or_default();
    let (length, is_unsigned) = (size(native, 0), native.contains(" unsigned"));
    let digits = length.unwrap_or(0) as u8;
    let integer = |bits: u32, is_unsigned: bool| match (bits, is_unsigned) {
        (64, true) => Type::Decimal { precision: 20, scale: 0 },
        (_, true) => Type::Int { min: 0, max: i64::MAX >> (63 - bits) },
        (_, false) => Type::Int { min: i64::MIN >> (64 - bits), max: i64::MAX >> (64 - bits) },
    };
    let ty = match base {
        // Not a boolean even as tinyint(1), which holds 2 as well.
        "tinyint" => integer(8, is_unsigned),
        "smallint" => integer(16, is_unsigned),
        "mediumint" => integer(24, is_unsigned),
        "int" => integer(32, is_unsigned),
        "bigint" => integer(64, is_unsigned),
        "bit" if length == Some(1) => Type::Bool,
        "bit" => integer(length.unwrap_or(64).min(64), true),
        "year" => Type::Int { min: 0, max: 2155 },
        "float" => Type::Float32,
        "double" => Type::Float64,
        "decimal" => {
            Type::Decimal { precision: length.unwrap_or(10) as u16, scale: size(native, 1).unwrap_or(0) as i16 }
        }
        "char" | "varchar" => Type::Text { max: length, padded: base == "char" },
        "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" | "vector" => Type::Bytes,
        _ if SHAPES.contains(&base) => Type::Bytes,
        "date" => Type::Date,
        "time" => Type::Time { digits },
        "datetime" | "timestamp" => Type::Timestamp { digits, zoned: base == "timestamp" },
        "uuid" => Type::Uuid,
        _ => Type::TEXT,
    };
    let mut column = Column {
        base: base.to_owned(),
        loose: ty.is_text() && !collation.ends_with("_nopad_bin") && !collation.ends_with("_0900_bin"),
        collation: if collation.is_empty() { String::new() } else { format!(" collate {collation}") },
        is_span: base == "time",
        ..Column::new(name, ty, native)
    };
    column.check = limits::check_for(&column);
    column
}

/// A `datetime` column as one whose values are in UTC.
pub fn in_utc(column: Column) -> Column {
    match column.ty {
        Type::Timestamp { digits, .. } => Column { ty: Type::Timestamp { digits, zoned: true }, ..column },
        _ => column,
    }
}

/// A column as a source gives it: `char` loses its padding when it is read.
pub fn as_read(column: Column) -> Column {
    match column.ty {
        Type::Text { max, .. } => Column { ty: Type::Text { max, padded: false }, ..column },
        _ => column,
    }
}

/// The column to make for values like `source`'s.
pub fn column_for(sql: &Sql, source: &Column, same_engine: bool, is_key: bool) -> Column {
    let (base, longest) = (source.base.as_str(), if is_key { LONGEST_KEY } else { LONGEST_TEXT });
    let is_kept = matches!(base, "timestamp" | "json" | "uuid" | "bit" | "binary" | "varbinary")
        || base.ends_with("int")
        || SHAPES.contains(&base);
    if same_engine && is_kept {
        return column(&source.name, &source.native, "");
    }
    let native = match source.ty {
        Type::Bool => "tinyint(1)",
        Type::Int { .. } if Type::INT16.holds(source.ty) => "smallint",
        Type::Int { .. } if Type::INT32.holds(source.ty) => "int",
        Type::Int { .. } => "bigint",
        Type::Float32 => "float",
        Type::Float64 => "double",
        Type::Decimal { precision: precision @ ..=65, scale: scale @ 0..=30 } if scale as u16 <= precision => {
            &format!("decimal({precision},{scale})")
        }
        Type::Numeric => "decimal(65,30)",
        Type::Text { max: Some(max @ 1..=LONGEST_TEXT), padded } if padded || same_engine && base == "char" => {
            &format!("char({max})")
        }
        Type::Text { max: Some(max @ 1..), .. } if max <= longest => &format!("varchar({max})"),
        Type::Uuid => "char(36)",
        Type::Bytes if is_key => "varbinary(255)",
        Type::Bytes => "longblob",
        Type::Date => "date",
        Type::Time { digits } => &format!("time({})", digits.min(6)),
        Type::Other if source.is_span => "time(6)",
        Type::Timestamp { digits, .. } => &format!("datetime({})", digits.min(6)),
        _ if is_key => "varchar(255)",
        _ => "longtext",
    };
    let is_text = native.contains("char") || native == "longtext";
    let made = column(&source.name, native, if is_text { sql.exact_collation() } else { "" });
    if matches!(source.ty, Type::Timestamp { zoned: true, .. }) { in_utc(made) } else { made }
}

/// Columns as one table can hold them: the longest texts outside `keys` become `text`, which lies
/// apart from its row, until the row is within the limits of both the server and InnoDB.
pub fn within_row_limit(columns: &[Column], keys: &[usize]) -> Vec<Column> {
    let bytes = |column: &Column| match column.ty {
        Type::Text { max: Some(max), .. } if column.base != "text" => max * 4,
        _ => 12,
    };
    let inside_page = |column: &Column| if bytes(column) < 256 { bytes(column) } else { 21 };
    let mut columns = columns.to_vec();
    for (cost, limit) in [(&bytes as &dyn Fn(&Column) -> u32, 60_000), (&inside_page, 7000)] {
        while columns.iter().map(cost).sum::<u32>() > limit {
            let movable = |&n: &usize| !keys.contains(&n) && columns[n].base == "varchar";
            let Some(n) = (0..columns.len()).filter(movable).max_by_key(|&n| cost(&columns[n])) else { break };
            (columns[n].base, columns[n].native) = ("text".to_owned(), "text".to_owned());
        }
    }
    columns
}
