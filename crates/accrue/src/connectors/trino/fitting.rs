//! Conversions in Trino's SQL. Its casts round and cut, so each comes with the test that it did not.

use super::types::text_of;
use crate::connectors::{Fitted, Operand};
use crate::types::{Column, Type};

const ISO_DATE: &str = "[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}";

pub fn fitted(operand @ Operand { sql, column: from }: &Operand<'_>, to: &Column) -> Option<Fitted> {
    let cast = |sql: &str| format!("cast({sql} as {})", to.native);
    let is_exact = |ty: Type| matches!(ty, Type::Int { .. } | Type::Decimal { .. });
    let is_float = |ty: Type| matches!(ty, Type::Float32 | Type::Float64);
    let unless_same = |value: String| (Some(format!("{value} <> {sql}")), value);
    let (misfit, value) = match (from.ty, to.ty) {
        (Type::Other, Type::Other) if from.native == to.native => (None, sql.clone()),
        (_, Type::Other) => return None,
        (Type::Bytes, Type::Bytes) => (None, sql.clone()),
        (Type::Text { .. }, Type::Bytes) => (None, format!("to_utf8({})", text_of(operand))),
        (a, Type::TEXT) if is_exact(a) || matches!(a, Type::Text { .. } | Type::Other | Type::Uuid | Type::Bool) => {
            (None, text_of(operand))
        }
        (Type::Date, Type::TEXT) => (Some(format!("year({sql}) not between 1 and 9999")), text_of(operand)),
        (Type::Text { .. }, _) => {
            let text = text_of(operand);
            (Some(format!("not regexp_like({text}, '^{}\\z')", plain_spelling(to.ty)?)), cast(&text))
        }
        (a, b) if is_exact(a) && is_float(b) => (Some(is_long(sql, a, b)), cast(&text_of(operand))),
        (a, b) if is_float(a) && is_exact(b) => {
            let value = cast(sql);
            let back = format!("cast(cast({value} as varchar) as {})", from.native);
            (Some(format!("{back} <> {sql} or {}", is_long(sql, b, a))), value)
        }
        (Type::Float32, Type::Float64) => {
            let digits = format!("regexp_extract({}, '[0-9.]+')", text_of(operand));
            (Some(format!("length({digits}) > 7")), cast(&text_of(operand)))
        }
        (Type::Timestamp { zoned: true, .. }, b) if b.is_dated() && !b.holds(from.ty) => {
            unless_same(cast(&format!("at_timezone({sql}, 'UTC')")))
        }
        (a, b) if b.holds(a) || a == Type::Bool && is_exact(b) => (None, cast(sql)),
        (a, Type::Bool) if is_exact(a) => (Some(format!("{sql} not in (0, 1)")), cast(sql)),
        (a, b) if a.union(b).is_some() || a.is_dated() && b.is_dated() => unless_same(cast(sql)),
        _ => return None,
    };
    Some(Fitted { value, misfit })
}

/// Holds for a number with more digits, at the scale of `exact`, than every `float` is sure to keep.
fn is_long(sql: &str, exact: Type, float: Type) -> String {
    let scale = if let Type::Decimal { scale, .. } = exact { scale } else { 0 };
    format!("abs({sql}) >= 1e{}", if float == Type::Float32 { 6 } else { 15 } - scale)
}

/// A pattern for the texts that Trino reads as a value of `ty` just as accrue does.
fn plain_spelling(ty: Type) -> Option<String> {
    let clock = |digits: u8| format!("[0-2][0-9]:[0-5][0-9]:[0-5][0-9]([.][0-9]{{1,{}}})?", digits.max(1));
    Some(match ty {
        Type::Bool => "(true|false|t|f|1|0)".to_owned(),
        Type::Int { .. } | Type::Decimal { scale: 0, .. } => "-?[0-9]+".to_owned(),
        Type::Decimal { scale, .. } => format!("-?[0-9]+([.][0-9]{{1,{scale}}})?"),
        Type::Float64 => "-?(?=.{1,15}$)[0-9]+([.][0-9]+)?".to_owned(),
        Type::Date => ISO_DATE.to_owned(),
        Type::Time { digits } => clock(digits),
        Type::Timestamp { digits, .. } => format!("{ISO_DATE}( {})?", clock(digits)),
        Type::Uuid => "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}".to_owned(),
        _ => return None,
    })
}
