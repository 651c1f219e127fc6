//! Binary COPY and binary results to batches.

use std::fmt::Write;

use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, Type as Native};

use super::types::{EPOCH_DAYS, EPOCH_MICROS};
use crate::types::decimal::POWERS_OF_TEN;
use crate::types::time::Moment;
use crate::types::{BatchBuilder, Column, Misfit, Type, Value};
use crate::{Error, Result};

/// The signature, flags and extension length that start the stream.
pub const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";

/// How one column's bytes are read.
#[derive(Clone, Copy)]
enum Field {
    Bool,
    Int,
    Float,
    Decimal(u8),
    Numeric,
    Bytes,
    Date,
    Time,
    Timestamp,
    Uuid,
}

pub struct Decoder {
    pub rows: BatchBuilder,
    fields: Vec<Field>,
    text: String,
}

impl Decoder {
    pub fn new(columns: &[Column]) -> Self {
        let field = |column: &Column| match column.ty {
            Type::Bool => Field::Bool,
            Type::Int { .. } => Field::Int,
            Type::Float32 | Type::Float64 => Field::Float,
            Type::Decimal { scale, .. } if column.ty.is_narrow_decimal() => Field::Decimal(scale as u8),
            Type::Decimal { .. } | Type::Numeric => Field::Numeric,
            Type::Text { .. } | Type::Bytes | Type::Other | Type::Any => Field::Bytes,
            Type::Date => Field::Date,
            Type::Time { .. } => Field::Time,
            Type::Timestamp { .. } => Field::Timestamp,
            Type::Uuid => Field::Uuid,
        };
        let rows = BatchBuilder::new(columns.iter().map(|column| column.ty));
        Self { rows, fields: columns.iter().map(field).collect(), text: String::new() }
    }

    /// Reads one message, which the protocol makes one row, and says whether the batch is full.
    #[inline]
    pub fn push(&mut self, message: &[u8]) -> Result<bool> {
        let row = if message.first() == Some(&b'P') { message.get(HEADER.len()..) } else { Some(message) };
        row.and_then(|row| self.row(row)).ok_or_else(changed_type)
    }

    /// As [`push`](Self::push), for a row of a result.
    pub fn push_row(&mut self, row: &Row) -> Result<bool> {
        for column in 0..self.fields.len() {
            match row.try_get(column)? {
                Some(Raw(bytes)) => self.value(column, bytes).ok_or_else(changed_type)?,
                None => self.rows.push(column, Value::Null),
            }
        }
        Ok(self.rows.end_row(row.raw_size_bytes()))
    }

    #[inline]
    fn row(&mut self, row: &[u8]) -> Option<bool> {
        let (count, mut rest) = row.split_first_chunk()?;
        match i16::from_be_bytes(*count) {
            -1 => return Some(false),
            count if count as usize == self.fields.len() => {}
            _ => return None,
        }
        for column in 0..self.fields.len() {
            let length;
            (length, rest) = rest.split_first_chunk()?;
            match usize::try_from(i32::from_be_bytes(*length)) {
                Ok(length) => {
                    let bytes;
                    (bytes, rest) = rest.split_at_checked(length)?;
                    self.value(column, bytes)?;
                }
                Err(_) => self.rows.push(column, Value::Null),
            }
        }
        Some(self.rows.end_row(row.len()))
    }

    #[inline(always)]
    fn value(&mut self, column: usize, bytes: &[u8]) -> Option<()> {
        let rows = &mut self.rows;
        match self.fields[column] {
            Field::Bytes => rows.push(column, Value::Bytes(bytes)),
            Field::Bool => rows.push(column, Value::Bool(bytes == [1])),
            Field::Int => rows.push(column, Value::Int(integer(bytes)?)),
            Field::Time => rows.push(column, Value::Time(integer(bytes)?.checked_mul(1000)?)),
            Field::Float => match bytes.try_into() {
                Ok(single) => rows.convert(column, Value::Float32(f32::from_be_bytes(single))),
                Err(_) => rows.convert(column, Value::Float64(f64::from_be_bytes(bytes.try_into().ok()?))),
            },
            Field::Date => match i32::from_be_bytes(bytes.try_into().ok()?) {
                infinite @ (i32::MAX | i32::MIN) => rows.push(column, Value::Date(infinite)),
                days => rows.push(column, Value::Date(days.checked_add(EPOCH_DAYS)?)),
            },
            Field::Timestamp => match integer(bytes)? {
                infinite @ (i64::MAX | i64::MIN) => rows.push(column, Moment::from_micros(infinite).value(false)),
                micros if micros < i64::MAX - EPOCH_MICROS => {
                    rows.push(column, Moment::from_micros(micros + EPOCH_MICROS).value(false));
                }
                _ => rows.fault(column, None, Misfit::Failed("the year is past 294246".to_owned())),
            },
            Field::Uuid => {
                let uuid = uuid::Uuid::from_slice(bytes).ok()?;
                rows.push(column, Value::Text(uuid.hyphenated().encode_lower(&mut [0; 36])));
            }
            field @ (Field::Decimal(_) | Field::Numeric) => {
                let number = Numeric::new(bytes)?;
                match field {
                    Field::Decimal(scale) if let Some(x) = number.scaled(scale) => {
                        rows.push(column, Value::Decimal(x, scale))
                    }
                    Field::Decimal(_) => rows.convert(column, Value::Numeric(number.write(&mut self.text))),
                    _ => rows.push(column, Value::Numeric(number.write(&mut self.text))),
                }
            }
        }
        Some(())
    }
}

fn changed_type() -> Error {
    Error::failed("a column changed its type while it was being read")
}

/// A value's bytes, whatever its type.
struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Native, bytes: &'a [u8]) -> Result<Self, Box<dyn std::error::Error + Sync + Send>> {
        Ok(Self(bytes))
    }

    fn accepts(_: &Native) -> bool {
        true
    }
}

#[inline(always)]
fn integer(bytes: &[u8]) -> Option<i64> {
    match bytes.len() {
        8 => bytes.try_into().ok().map(i64::from_be_bytes),
        4 => bytes.try_into().ok().map(|bytes| i32::from_be_bytes(bytes).into()),
        _ => bytes.try_into().ok().map(|bytes| i16::from_be_bytes(bytes).into()),
    }
}

pub const NEGATIVE: u16 = 0x4000;
pub const SPECIALS: [(u16, &str); 3] = [(0xC000, "NaN"), (0xD000, "Infinity"), (0xF000, "-Infinity")];

/// A `numeric` as it is sent: groups of four digits, the first of which counts 10000 to the `weight`.
struct Numeric<'a> {
    groups: &'a [[u8; 2]],
    weight: i32,
    sign: u16,
    scale: usize,
}

impl<'a> Numeric<'a> {
    #[inline]
    fn new(bytes: &'a [u8]) -> Option<Self> {
        let ([_, weight, sign, scale], groups) = bytes.as_chunks().0.split_first_chunk()?;
        let (weight, scale) = (i16::from_be_bytes(*weight).into(), u16::from_be_bytes(*scale).into());
        Some(Self { groups, weight, sign: u16::from_be_bytes(*sign), scale })
    }

    #[inline]
    fn group(&self, position: i32) -> u16 {
        usize::try_from(position).ok().and_then(|n| self.groups.get(n)).map_or(0, |group| u16::from_be_bytes(*group))
    }

    /// The number times ten to the `scale`, if it is short enough for plain arithmetic.
    #[inline]
    fn scaled(&self, scale: u8) -> Option<i128> {
        if self.sign > NEGATIVE || self.groups.len() > 4 {
            return None;
        }
        let digits = self.groups.iter().fold(0, |sum, group| sum * 10_000 + u64::from(u16::from_be_bytes(*group)));
        let shift = (self.weight + 1 - self.groups.len() as i32) * 4 + i32::from(scale);
        let power = *POWERS_OF_TEN[..20].get(shift.unsigned_abs() as usize)? as u64;
        let size = match shift {
            0.. => i128::from(digits) * i128::from(power),
            _ if digits % power == 0 => (digits / power).into(),
            _ => return None,
        };
        Some(if self.sign == NEGATIVE { -size } else { size })
    }

    fn write<'t>(&self, text: &'t mut String) -> &'t str {
        if let Some((_, special)) = SPECIALS.iter().find(|(sign, _)| *sign == self.sign) {
            return special;
        }
        text.clear();
        let sign = if self.sign == NEGATIVE { "-" } else { "" };
        let _ = write!(text, "{sign}{}", if self.weight < 0 { 0 } else { self.group(0) });
        let push = |text: &mut String, group: u16| {
            text.extend([1000, 100, 10, 1].map(|unit| char::from(b'0' + (group / unit % 10) as u8)));
        };
        (1..=self.weight).for_each(|position| push(text, self.group(position)));
        if self.scale > 0 {
            text.push('.');
            let end = text.len() + self.scale;
            (1..=self.scale.div_ceil(4)).for_each(|position| push(text, self.group(self.weight + position as i32)));
            text.truncate(end);
        }
        text
    }
}
