//! The values that SQL Server would refuse, round, pad or turn into `?`, past what their types say.

use std::ops::RangeInclusive;

use mssql_tds::datatypes::sql_string::ResolvedEncoding;

use super::clock::DAYS_FROM_1900;
use super::types::{MOST_UNITS, most_bytes};
use crate::types::time::{NANOS_A_DAY, YEARS_1_TO_9999};
use crate::types::{Check, Column, Misfit, Type, Value};

/// The check for a type. One that keeps text in a code page gets [its own](check_for_code_page).
pub fn check_for(base: &str) -> Option<Check> {
    match base {
        "bit" | "tinyint" | "smallint" | "int" | "bigint" | "uniqueidentifier" => None,
        _ => Some(fits),
    }
}

fn fits(column: &Column, value: Value<'_>) -> Result<(), Misfit> {
    let within = |is_within: bool| if is_within { Ok(()) } else { Err(Misfit::OutOfRange) };
    match (value, column.base.as_str()) {
        (Value::Float32(_) | Value::Float64(_) | Value::Numeric(_), _) if !value.is_finite() => {
            Err(Misfit::Unsupported(if value.to_string() == "NaN" { "NaN" } else { "infinity" }))
        }
        _ if !value.is_finite() => Err(Misfit::Unsupported("infinity")),
        (Value::Float32(x), _) => within(!x.is_subnormal()),
        (Value::Float64(x), _) => within(!x.is_subnormal()),
        (Value::Decimal(x, _), "money") => within(i64::try_from(x).is_ok()),
        (Value::Decimal(x, _), "smallmoney") => within(i32::try_from(x).is_ok()),
        (Value::Time(nanos), _) => within((0..NANOS_A_DAY).contains(&nanos)),
        (Value::Date(day), base) => within(days(base).contains(&day)),
        (Value::Timestamp(_), _) if column.round.is_some_and(|round| round(value) != value) => Err(Misfit::TooPrecise),
        (Value::Timestamp(at) | Value::Instant(at), base) => within(days(base).contains(&at.split().0)),
        (Value::Text(text), "sql_variant") => no_longer(text, Some(MOST_UNITS), units),
        (Value::Text(text), _) => no_longer(unpadded(column, text), most_text(column), units),
        (Value::Bytes(bytes), base) => match most_bytes(column) {
            Some(most) if bytes.len() > most => Err(Misfit::Unsupported("so many bytes")),
            Some(most) if bytes.len() < most && base == "binary" => Err(Misfit::Unsupported("so few bytes")),
            _ => Ok(()),
        },
        _ => Ok(()),
    }
}

/// The days since 1970 that a type holds.
pub fn days(base: &str) -> RangeInclusive<i32> {
    match base {
        // From the start of 1753.
        "datetime" => -79_257..=*YEARS_1_TO_9999.end(),
        "smalldatetime" => -DAYS_FROM_1900..=i32::from(u16::MAX) - DAYS_FROM_1900,
        _ => YEARS_1_TO_9999,
    }
}

/// Text without its padding, which the server counts in units or bytes and adds again.
pub fn unpadded<'a>(column: &Column, text: &'a str) -> &'a str {
    if matches!(column.ty, Type::Text { padded: true, .. }) { text.trim_end_matches(' ') } else { text }
}

fn most_text(column: &Column) -> Option<u32> {
    if let Type::Text { max, .. } = column.ty { max } else { None }
}

fn units(text: &str) -> usize {
    text.encode_utf16().count()
}

/// No measure is greater than the length in UTF-8, which is known without counting.
fn no_longer(text: &str, most: Option<u32>, measure: impl Fn(&str) -> usize) -> Result<(), Misfit> {
    match most.map(|most| most as usize) {
        Some(most) if text.len() > most && measure(text) > most => {
            Err(Misfit::Unsupported("the value, some of whose characters take more than one place"))
        }
        _ => Ok(()),
    }
}

/// A check is a plain function, so each code page has one.
pub fn check_for_code_page(encoding: ResolvedEncoding) -> Check {
    macro_rules! among {
        ($($known:expr),*) => {
            $(if encoding == ResolvedEncoding::from($known) {
                return |column, value| fits_code_page(ResolvedEncoding::from($known), column, value);
            })*
        };
    }
    use mssql_tds::encoding_rs::*;
    among!(WINDOWS_1250, WINDOWS_1251, WINDOWS_1252, WINDOWS_1253, WINDOWS_1254, WINDOWS_1255, WINDOWS_1256);
    among!(WINDOWS_1257, WINDOWS_1258, WINDOWS_874, SHIFT_JIS, GBK, EUC_KR, BIG5, UTF_8);
    among!(ResolvedEncoding::Oem437, ResolvedEncoding::Oem850);
    |_, value| if value.to_string().is_ascii() { Ok(()) } else { Err(OUTSIDE_CODE_PAGE) }
}

const OUTSIDE_CODE_PAGE: Misfit = Misfit::Unsupported("a character that its code page lacks");

fn fits_code_page(encoding: ResolvedEncoding, column: &Column, value: Value<'_>) -> Result<(), Misfit> {
    let Value::Text(text) = value else { return Ok(()) };
    let text = unpadded(column, text);
    let (bytes, _, _) = encoding.encode(text);
    // Some characters are encoded as a look-alike without complaint.
    if encoding.decode_without_bom_handling(&bytes).0 != text {
        return Err(OUTSIDE_CODE_PAGE);
    }
    no_longer(text, most_text(column), |_| bytes.len())
}
