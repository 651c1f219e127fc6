//! A digest of a row's bytes, in which no two rows are alike: `concat_ws` skips NULLs, so each value follows its
//! length or a flag.

use std::fmt::{NumBuffer, Write};

use sha2::{Digest, Sha256};

use super::encode::spell;
use crate::connectors::{Operand, list};
use crate::types::{Batch, Type, Value};

/// Past `max_allowed_packet` the whole row would become NULL, so a value of so many bytes gives way to its digest.
const LONG: usize = 1000;

pub fn in_sql(operands: &[Operand<'_>]) -> String {
    let part = |Operand { sql, column }: &Operand<'_>| match column.ty {
        Type::Text { max: Some(_), .. } => format!("ifnull(length({sql}), '-'), {sql}"),
        Type::Text { .. } | Type::Bytes => {
            let bytes = format!("cast({sql} as binary)");
            format!("ifnull(length({sql}), '-'), if(length({sql}) < {LONG}, {bytes}, sha2({sql}, 256))")
        }
        ty => {
            // A float's text has only six digits, and a bit's is its bytes.
            let exact = match ty {
                Type::Float32 | Type::Float64 => " + 0e0",
                _ if column.base == "bit" => " + 0",
                _ => "",
            };
            if column.nullable { format!("isnull({sql}), {sql}{exact}") } else { format!("{sql}{exact}") }
        }
    };
    format!("sha2(concat_ws(cast(',' as binary), {}), 256)", list(operands, part))
}

/// The first 64 bits of each row's digest, if the server's text is known for all its types.
pub fn foresee(operands: &[Operand<'_>], rows: &Batch) -> Option<Vec<i64>> {
    let is_known = |Operand { column, .. }: &Operand<'_>| match column.ty {
        Type::Text { .. } => ["varchar", "text", "longtext"].contains(&&*column.base),
        Type::Decimal { .. } => column.ty.is_narrow_decimal(),
        Type::Timestamp { .. } => column.base == "datetime",
        ty => matches!(ty, Type::Bool | Type::Int { .. } | Type::Date) && !column.native.contains("zerofill"),
    };
    let (columns, mut text) = (rows.columns(), String::new());
    let hash = |row: usize| {
        text.clear();
        for (values, Operand { column, .. }) in columns.iter().zip(operands) {
            push(values.get(row), column.ty, column.nullable, &mut text);
        }
        text.pop();
        Sha256::digest(&text).first_chunk().map_or(0, |start| i64::from_be_bytes(*start))
    };
    operands.iter().all(is_known).then(|| (0..rows.len).map(hash).collect())
}

fn push(value: Value<'_>, ty: Type, is_nullable: bool, text: &mut String) {
    match (value, ty) {
        (Value::Null, _) => text.push(if ty.is_text() { '-' } else { '1' }),
        (Value::Text(own), Type::Text { max, .. }) => {
            text.extend([own.len().format_into(&mut NumBuffer::new()), ","]);
            if max.is_some() || own.len() < LONG {
                text.push_str(own);
            } else {
                text.push_str(&hex::encode(Sha256::digest(own)));
            }
        }
        _ => {
            text.push_str(if is_nullable { "0," } else { "" });
            let start = text.len();
            spell(value, text);
            // The server gives exactly the column's digits of a second.
            if let (Value::Timestamp(at) | Value::Instant(at), Type::Timestamp { digits, .. }) = (value, ty) {
                text.truncate(start + "0000-00-00 00:00:00".len());
                let _ = write!(text, ".{:06}", at.micros.rem_euclid(1_000_000));
                text.truncate(text.len() - if digits == 0 { 7 } else { 6 - usize::from(digits.min(6)) });
            }
        }
    }
    text.push(',');
}
