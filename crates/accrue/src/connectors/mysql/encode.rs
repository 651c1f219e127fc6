//! Batches to the two bulk writes: the lines of `load data`, and the values of a long `insert`.

use std::fmt::{NumBuffer, Write};

use super::Sql;
use crate::connectors::{Dialect, list};
use crate::types::{Batch, Column, Type, Value};

/// A value as the server reads it from text.
pub fn spell(value: Value<'_>, out: &mut String) {
    let _ = match value {
        Value::Bool(x) => write!(out, "{}", u8::from(x)),
        Value::Int(x) => out.write_str(x.format_into(&mut NumBuffer::new())),
        // The server reads a double first, and rounding twice could give the next float.
        Value::Float32(x) => write!(out, "{:e}", f64::from(x)),
        Value::Float64(x) => write!(out, "{x:e}"),
        Value::Bytes(bytes) => out.write_str(&hex::encode(bytes)),
        Value::Instant(moment) => write!(out, "{}", Value::Timestamp(moment)),
        _ => write!(out, "{value}"),
    };
}

/// The statement that reads [`lines`]. Its separators are in hex, which no `sql_mode` reads otherwise. The lines are
/// taken as bytes, which the server splits faster than text.
pub fn load_data(sql: &Sql, table: &str, columns: &[Column]) -> String {
    let (mut fields, mut conversions) = (Vec::new(), Vec::new());
    for (n, column) in columns.iter().enumerate() {
        let name = sql.quote(&column.name);
        let conversion = match column.ty {
            _ if column.base == "bit" => Some(format!("{name} = cast(@c{n} as unsigned)")),
            Type::Text { .. } if column.collation.contains(" utf8mb4_") => None,
            Type::Text { .. } | Type::Uuid | Type::Other => Some(format!("{name} = convert(@c{n} using utf8mb4)")),
            _ => None,
        };
        fields.push(if conversion.is_some() { format!("@c{n}") } else { name });
        conversions.extend(conversion);
    }
    format!(
        "load data local infile 'rows' into table {table} character set binary \
        fields terminated by x'09' escaped by x'5c' lines terminated by x'0a' ({}){}{}",
        fields.join(", "),
        if conversions.is_empty() { "" } else { " set " },
        conversions.join(", ")
    )
}

pub fn lines(batch: &Batch) -> Vec<u8> {
    let (columns, mut out, mut spelled) = (batch.columns(), Vec::with_capacity(2 * batch.bytes()), String::new());
    for row in 0..batch.len {
        for column in &columns {
            match column.get(row) {
                Value::Null => out.extend(b"\\N"),
                Value::Text(text) => escape(text.as_bytes(), &mut out),
                Value::Bytes(bytes) => escape(bytes, &mut out),
                value => {
                    spelled.clear();
                    spell(value, &mut spelled);
                    out.extend(spelled.as_bytes());
                }
            }
            out.push(b'\t');
        }
        out.pop();
        out.push(b'\n');
    }
    out
}

fn escape(bytes: &[u8], out: &mut Vec<u8>) {
    let mut start = 0;
    for at in memchr::memchr3_iter(b'\\', b'\t', b'\n', bytes) {
        out.extend(&bytes[start..at]);
        out.push(b'\\');
        start = at;
    }
    out.extend(&bytes[start..]);
}

pub fn insert(sql: &Sql, table: &str, columns: &[Column], batch: &Batch) -> String {
    let values = batch.columns();
    let row = |row: usize| list(values.iter().zip(columns), |(values, column)| sql.literal(values.get(row), column));
    let rows = list(0..batch.len, |n| format!("({})", row(n)));
    sql.insert(table, &columns.iter().collect::<Vec<_>>(), &format!("values {rows}"))
}
