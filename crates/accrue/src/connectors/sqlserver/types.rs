//! SQL Server's types, to ours and back.

use mssql_tds::datatypes::bulk_copy_metadata::{BulkCopyColumnMetadata, SqlDbType};
use mssql_tds::datatypes::sql_string::EncodingType;
use mssql_tds::query::metadata::ColumnMetadata;

use super::dialect::Sql;
use super::{clock, limits};
use crate::connectors::list;
use crate::types::{Column, Type};

/// Tells apart any two texts that differ before their trailing spaces.
pub const BINARY: &str = " collate Latin1_General_BIN2";
/// A temporary table would otherwise take the collation of tempdb.
pub const DATABASE_DEFAULT: &str = " collate database_default";
/// The most UTF-16 units in an `nvarchar` that is not `max`, and in the 900 bytes of a clustered key.
pub const MOST_UNITS: u32 = 4000;
const MOST_KEY_UNITS: u32 = 450;
/// How a result tells a `rowversion` from any other `binary(8)`.
const ROWVERSION: u32 = 0x50;

/// A column of the type `base`, with the numbers that follow it in parentheses. None means `max`.
pub fn column(name: &str, base: &str, sizes: &[u32]) -> Column {
    let size = sizes.first().copied();
    let digits = size.unwrap_or(7) as u8;
    let ty = match base {
        "bit" => Type::Bool,
        "tinyint" => Type::Int { min: 0, max: 255 },
        "smallint" => Type::INT16,
        "int" => Type::INT32,
        "bigint" => Type::INT64,
        "real" => Type::Float32,
        "float" => Type::Float64,
        "decimal" => Type::Decimal { precision: sizes[0] as u16, scale: sizes[1] as i16 },
        "money" => Type::Decimal { precision: 19, scale: 4 },
        "smallmoney" => Type::Decimal { precision: 10, scale: 4 },
        "char" | "nchar" => Type::Text { max: size, padded: true },
        "varchar" | "nvarchar" | "text" | "ntext" | "sql_variant" => Type::Text { max: size, padded: false },
        "binary" | "varbinary" | "image" | "rowversion" | "geography" | "geometry" => Type::Bytes,
        "date" => Type::Date,
        "time" => Type::Time { digits },
        "smalldatetime" => Type::Timestamp { digits: 0, zoned: false },
        "datetime" => Type::Timestamp { digits: 3, zoned: false },
        "datetime2" => Type::Timestamp { digits, zoned: false },
        "datetimeoffset" => Type::Timestamp { digits, zoned: true },
        "uniqueidentifier" => Type::Uuid,
        _ => Type::Other,
    };
    let native = match sizes {
        [] if base.contains("varchar") || base == "varbinary" => format!("{base}(max)"),
        [] => base.to_owned(),
        _ => format!("{base}({})", list(sizes, u32::to_string).replace(' ', "")),
    };
    Column {
        base: base.to_owned(),
        // A comparison pads the shorter text with spaces, and the shorter bytes with zeros.
        loose: ty.is_text() || base == "varbinary",
        check: limits::check_for(base),
        round: clock::rounding_for(base),
        ..Column::new(name, ty, &native)
    }
}

/// The length that a column of bytes was declared with.
pub fn most_bytes(column: &Column) -> Option<usize> {
    column.native.split(['(', ')']).nth(1)?.parse().ok()
}

/// The type in which a column's values are read and staged, where its own cannot be compared or sent.
pub fn plain_type(column: &Column) -> Option<&'static str> {
    match column.base.as_str() {
        "image" | "geography" | "geometry" => Some("varbinary(max)"),
        "text" | "ntext" => Some("nvarchar(max)"),
        _ => (column.ty == Type::Other).then_some("nvarchar(max)"),
    }
}

impl Sql {
    fn column_of(&self, name: &str, base: &str, sizes: &[u32]) -> Column {
        let column = match (base, sizes) {
            // Babelfish declares a seventh digit, and rounds it away.
            ("time" | "datetime2" | "datetimeoffset", [7]) if self.is_babelfish => column(name, base, &[6]),
            _ => column(name, base, sizes),
        };
        Column { refuses_nul: self.is_babelfish && (column.ty.is_text() || column.ty == Type::Other), ..column }
    }

    /// A column of a result. The server reports an alias type as its base type, which is what we want.
    pub fn described(&self, metadata: &ColumnMetadata) -> Column {
        let wire = BulkCopyColumnMetadata::from(metadata);
        let bytes = u32::try_from(wire.length).ok().filter(|_| !wire.is_plp());
        let units = || Vec::from_iter(bytes.map(|bytes| bytes / 2));
        let digits = || vec![u32::from(wire.scale)];
        let (base, sizes) = match wire.sql_type {
            SqlDbType::Binary if metadata.user_type == ROWVERSION => ("rowversion", vec![]),
            SqlDbType::Bit => ("bit", vec![]),
            SqlDbType::TinyInt => ("tinyint", vec![]),
            SqlDbType::SmallInt => ("smallint", vec![]),
            SqlDbType::Int => ("int", vec![]),
            SqlDbType::BigInt => ("bigint", vec![]),
            SqlDbType::Real => ("real", vec![]),
            SqlDbType::Float => ("float", vec![]),
            SqlDbType::Decimal | SqlDbType::Numeric => ("decimal", vec![wire.precision.into(), wire.scale.into()]),
            SqlDbType::Money => ("money", vec![]),
            SqlDbType::SmallMoney => ("smallmoney", vec![]),
            SqlDbType::Char => ("char", Vec::from_iter(bytes)),
            SqlDbType::VarChar => ("varchar", Vec::from_iter(bytes)),
            SqlDbType::Text => ("text", vec![]),
            SqlDbType::NChar => ("nchar", units()),
            SqlDbType::NVarChar => ("nvarchar", units()),
            SqlDbType::NText => ("ntext", vec![]),
            SqlDbType::Binary => ("binary", Vec::from_iter(bytes)),
            SqlDbType::VarBinary => ("varbinary", Vec::from_iter(bytes)),
            SqlDbType::Image => ("image", vec![]),
            SqlDbType::Date => ("date", vec![]),
            SqlDbType::Time => ("time", digits()),
            SqlDbType::SmallDateTime => ("smalldatetime", vec![]),
            SqlDbType::DateTime => ("datetime", vec![]),
            SqlDbType::DateTime2 => ("datetime2", digits()),
            SqlDbType::DateTimeOffset => ("datetimeoffset", digits()),
            SqlDbType::UniqueIdentifier => ("uniqueidentifier", vec![]),
            SqlDbType::Xml => ("xml", vec![]),
            SqlDbType::Json => ("json", vec![]),
            SqlDbType::Vector => ("vector", vec![]),
            SqlDbType::Variant => ("sql_variant", vec![]),
            SqlDbType::Udt => match metadata.type_info.udt_info().map(|udt| udt.type_name()) {
                Some(known @ ("hierarchyid" | "geography" | "geometry")) => (known, vec![]),
                _ => ("image", vec![]),
            },
        };
        let mut column = self.column_of(&metadata.column_name, base, &sizes);
        if let ("char" | "varchar" | "text", Some(collation)) = (base, wire.collation) {
            column.check = EncodingType::LcidBased(collation).resolved_encoding().map(limits::check_for_code_page);
        }
        column
    }

    /// The column to make for values like `source`'s.
    pub fn made(&self, source: &Column, same_engine: bool, is_key: bool) -> Column {
        const KEPT: [&str; 8] =
            ["money", "smallmoney", "datetime", "smalldatetime", "xml", "hierarchyid", "geography", "geometry"];
        let text = |units: Option<u32>| match units {
            _ if is_key => ("nvarchar", vec![units.unwrap_or(u32::MAX).clamp(1, MOST_KEY_UNITS)]),
            Some(units @ ..=MOST_UNITS) => ("nvarchar", vec![units.max(1)]),
            _ => ("nvarchar", vec![]),
        };
        let (base, sizes) = match source.ty {
            _ if same_engine && KEPT.contains(&source.base.as_str()) => (source.base.as_str(), vec![]),
            Type::Bool => ("bit", vec![]),
            Type::Int { min: 0.., max: ..=255 } => ("tinyint", vec![]),
            Type::Int { .. } if Type::INT16.holds(source.ty) => ("smallint", vec![]),
            Type::Int { .. } if Type::INT32.holds(source.ty) => ("int", vec![]),
            Type::Int { .. } => ("bigint", vec![]),
            Type::Float32 => ("real", vec![]),
            Type::Float64 => ("float", vec![]),
            Type::Decimal { precision, scale } if source.ty.is_narrow_decimal() => {
                ("decimal", vec![precision.into(), scale as u32])
            }
            Type::Text { max: Some(max @ ..=MOST_KEY_UNITS), padded: true } if same_engine => ("nchar", vec![max]),
            Type::Text { max, .. } if same_engine && !source.base.is_empty() => text(max),
            // Elsewhere a length counts characters, and one character may take two units.
            Type::Text { max, .. } => text(max.map(|max| max.saturating_mul(2))),
            Type::Numeric => ("decimal", vec![38, 18]),
            Type::Decimal { .. } | Type::Other | Type::Any => text(None),
            // Bytes are never widened, so only a key has a limit.
            Type::Bytes => ("varbinary", Vec::from_iter(is_key.then_some(2 * MOST_KEY_UNITS))),
            Type::Date => ("date", vec![]),
            Type::Time { digits } => ("time", vec![digits.min(7).into()]),
            Type::Timestamp { digits, zoned } => {
                (if zoned { "datetimeoffset" } else { "datetime2" }, vec![digits.min(7).into()])
            }
            Type::Uuid => ("uniqueidentifier", vec![]),
        };
        let mut column = self.column_of(&source.name, base, &sizes);
        if column.ty.is_text() {
            if is_key { BINARY } else { DATABASE_DEFAULT }.clone_into(&mut column.collation);
        }
        column
    }
}
