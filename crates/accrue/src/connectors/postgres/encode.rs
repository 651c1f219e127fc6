//! Batches to COPY: binary, unless a column has a type whose binary form only the server knows.

use std::fmt::Write;

use bytes::Bytes;

use super::decode::{HEADER, NEGATIVE, SPECIALS};
use super::types::{EPOCH_DAYS, EPOCH_MICROS};
use crate::types::decimal::POWERS_OF_TEN;
use crate::types::{Batch, Column, Type, Value};

/// What a column's binary form needs that its values do not say.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    Int16,
    Int32,
    Uuid,
    Jsonb,
}

pub struct Encoder {
    /// `None` for the text format.
    forms: Option<Vec<Form>>,
}

impl Encoder {
    pub fn new(columns: &[Column]) -> Self {
        let form = |column: &Column| match column.base.as_str() {
            "int2" => Some(Form::Int16),
            "int4" => Some(Form::Int32),
            "uuid" => Some(Form::Uuid),
            "jsonb" => Some(Form::Jsonb),
            "json" => Some(Form::Plain),
            base => (base != "money" && column.ty != Type::Other).then_some(Form::Plain),
        };
        Self { forms: columns.iter().map(form).collect() }
    }

    pub fn format(&self) -> &'static str {
        if self.forms.is_some() { "binary" } else { "text" }
    }

    pub fn header(&self) -> Bytes {
        Bytes::from_static(if self.forms.is_some() { HEADER } else { b"" })
    }

    pub fn trailer(&self) -> Bytes {
        Bytes::from_static(if self.forms.is_some() { b"\xff\xff" } else { b"" })
    }

    pub fn encode(&self, batch: &Batch) -> Bytes {
        let columns = batch.columns();
        let mut out = Vec::with_capacity(batch.bytes() + batch.len * (2 + 4 * columns.len()));
        let mut scratch = String::new();
        for row in 0..batch.len {
            if let Some(forms) = &self.forms {
                out.extend((columns.len() as i16).to_be_bytes());
                columns.iter().zip(forms).for_each(|(column, form)| binary(column.get(row), *form, &mut out));
            } else {
                columns.iter().for_each(|column| text(column.get(row), &mut scratch, &mut out));
                out.pop();
                out.push(b'\n');
            }
        }
        out.into()
    }
}

fn text(value: Value<'_>, scratch: &mut String, out: &mut Vec<u8>) {
    if value.is_null() {
        return out.extend(b"\\N\t");
    }
    scratch.clear();
    let _ = write!(scratch, "{value}");
    for byte in scratch.bytes() {
        match byte {
            b'\\' => out.extend(b"\\\\"),
            b'\t' => out.extend(b"\\t"),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            _ => out.push(byte),
        }
    }
    out.push(b'\t');
}

#[inline(always)]
fn field(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend((bytes.len() as i32).to_be_bytes());
    out.extend_from_slice(bytes);
}

#[inline(always)]
fn binary(value: Value<'_>, form: Form, out: &mut Vec<u8>) {
    match (value, form) {
        (Value::Null, _) => out.extend((-1i32).to_be_bytes()),
        (Value::Bool(x), _) => field(&[x.into()], out),
        (Value::Int(x), Form::Int16) => field(&(x as i16).to_be_bytes(), out),
        (Value::Int(x), Form::Int32) => field(&(x as i32).to_be_bytes(), out),
        (Value::Int(x), _) => field(&x.to_be_bytes(), out),
        (Value::Float32(x), _) => field(&x.to_be_bytes(), out),
        (Value::Float64(x), _) => field(&x.to_be_bytes(), out),
        (Value::Decimal(x, scale), _) => decimal(x, scale, out),
        (Value::Numeric(text), _) => numeric(text, out),
        (Value::Text(text), Form::Uuid) => field(uuid::Uuid::try_parse(text).expect("it was fitted").as_bytes(), out),
        (Value::Text(text), Form::Jsonb) => {
            out.extend((text.len() as i32 + 1).to_be_bytes());
            out.push(1);
            out.extend_from_slice(text.as_bytes());
        }
        (Value::Text(text), _) => field(text.as_bytes(), out),
        (Value::Bytes(bytes), _) => field(bytes, out),
        (Value::Date(days), _) => field(&if value.is_finite() { days - EPOCH_DAYS } else { days }.to_be_bytes(), out),
        (Value::Time(nanos), _) => field(&(nanos / 1000).to_be_bytes(), out),
        (Value::Timestamp(at) | Value::Instant(at), _) => {
            field(&if at.is_finite() { at.micros - EPOCH_MICROS } else { at.micros }.to_be_bytes(), out);
        }
    }
}

#[inline]
fn numeric_header(groups: usize, fraction_groups: usize, sign: u16, scale: usize, out: &mut Vec<u8>) {
    out.extend((8 + 2 * groups as i32).to_be_bytes());
    let weight = (groups as i32 - fraction_groups as i32 - 1) as u16;
    [groups as u16, weight, sign, scale as u16].iter().for_each(|word| out.extend(word.to_be_bytes()));
}

#[inline]
fn decimal(x: i128, scale: u8, out: &mut Vec<u8>) {
    let fraction_groups = usize::from(scale).div_ceil(4);
    let padding = POWERS_OF_TEN[fraction_groups * 4 - usize::from(scale)] as u64;
    let Some(mut rest) = u64::try_from(x.unsigned_abs()).ok().and_then(|size| size.checked_mul(padding)) else {
        return numeric(&Value::Decimal(x, scale).to_string(), out);
    };
    let (mut groups, mut count) = ([0u16; 5], 0);
    while rest > 0 {
        groups[count] = (rest % 10_000) as u16;
        (rest, count) = (rest / 10_000, count + 1);
    }
    numeric_header(count, fraction_groups, if x < 0 { NEGATIVE } else { 0 }, scale.into(), out);
    groups[..count].iter().rev().for_each(|group| out.extend(group.to_be_bytes()));
}

fn numeric(text: &str, out: &mut Vec<u8>) {
    if let Some((sign, _)) = SPECIALS.iter().find(|(_, special)| *special == text) {
        return numeric_header(0, 0, *sign, 0, out);
    }
    let (sign, digits) = text.strip_prefix('-').map_or((0, text), |digits| (NEGATIVE, digits));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let (whole, fraction) = (whole.as_bytes().rchunks(4).rev(), fraction.as_bytes());
    let fraction_groups = fraction.len().div_ceil(4);
    numeric_header(whole.len() + fraction_groups, fraction_groups, sign, fraction.len(), out);
    let number = |digits: &[u8]| digits.iter().fold(0, |sum, digit| sum * 10 + u16::from(digit - b'0'));
    let padded = |digits: &[u8]| number(digits) * POWERS_OF_TEN[4 - digits.len()] as u16;
    whole.map(number).chain(fraction.chunks(4).map(padded)).for_each(|group| out.extend(group.to_be_bytes()));
}
