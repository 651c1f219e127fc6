//! One value, borrowed from an array, with its canonical text and bytes.

use std::fmt::{self, NumBuffer};

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, BooleanArray, StringArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes as at;

use super::Type;
use super::decimal::{self, Digits};
use super::time::{self, Moment};

/// One value of any [`Type`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float32(f32),
    Float64(f64),
    /// Digits as an integer, and how many of them follow the point.
    Decimal(i128, u8),
    /// A decimal of any size in plain digits, or `NaN`, `Infinity` or `-Infinity`.
    Numeric(&'a str),
    Text(&'a str),
    Bytes(&'a [u8]),
    /// Days since 1970. The extremes stand for infinity.
    Date(i32),
    /// Nanoseconds since midnight.
    Time(i64),
    /// A clock reading, with no zone.
    Timestamp(Moment),
    Instant(Moment),
}

impl Value<'_> {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether the value is neither an infinity nor NaN.
    pub fn is_finite(&self) -> bool {
        match *self {
            Self::Float32(x) => x.is_finite(),
            Self::Float64(x) => x.is_finite(),
            Self::Numeric(text) => text.ends_with(|c: char| c.is_ascii_digit()),
            Self::Date(days) => days != i32::MAX && days != i32::MIN,
            Self::Timestamp(moment) | Self::Instant(moment) => moment.is_finite(),
            _ => true,
        }
    }

    /// Appends bytes that are equal for two values of one type exactly when the values are.
    #[inline]
    pub fn encode(self, out: &mut Vec<u8>) {
        let mut sized = |bytes: &[u8]| {
            out.extend((bytes.len() as u32).to_le_bytes());
            out.extend_from_slice(bytes);
        };
        match self {
            Self::Null => out.extend(u32::MAX.to_le_bytes()),
            Self::Bool(x) => sized(&[u8::from(x)]),
            Self::Int(x) | Self::Time(x) => sized(&x.to_le_bytes()),
            Self::Float32(x) => Self::Float64(x.into()).encode(out),
            Self::Float64(x) => sized(&if x.is_nan() { f64::NAN } else { x }.to_le_bytes()),
            Self::Decimal(x, _) => sized(&x.to_le_bytes()),
            Self::Numeric(text) => sized(decimal::trim_zeros(text).as_bytes()),
            Self::Text(text) => sized(text.as_bytes()),
            Self::Bytes(bytes) => sized(bytes),
            Self::Date(days) => sized(&days.to_le_bytes()),
            Self::Timestamp(moment) | Self::Instant(moment) => sized(&moment.total_nanos().to_le_bytes()),
        }
    }

    /// The value in JSON. Decimals are strings, since readers of JSON round long numbers.
    pub fn to_json(self) -> serde_json::Value {
        match self {
            Self::Null => serde_json::Value::Null,
            Self::Bool(x) => x.into(),
            Self::Int(x) => x.into(),
            Self::Float32(x) if x.is_finite() => decimal::widen(x).into(),
            Self::Float64(x) if x.is_finite() => x.into(),
            _ => self.to_string().into(),
        }
    }

    /// The value as a message shows it: in quotes unless it is a number, and cut when it is long.
    pub fn shown(self) -> String {
        const MOST: usize = 80;
        let text = self.to_string();
        let mut short = String::new();
        for c in text.chars().take(MOST) {
            if c.is_control() { short.extend(c.escape_debug()) } else { short.push(c) }
        }
        short.extend(text.chars().nth(MOST).map(|_| '…'));
        match self {
            Self::Text(_) | Self::Date(_) | Self::Time(_) | Self::Timestamp(_) | Self::Instant(_) => {
                format!("'{short}'")
            }
            _ => short,
        }
    }
}

/// Text from which [`convert`](super::convert) gives the same value back.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Null => f.write_str("NULL"),
            Self::Bool(x) => x.fmt(f),
            Self::Int(x) => x.fmt(f),
            Self::Float32(x) => Self::Float64(decimal::widen(x)).fmt(f),
            Self::Float64(x) if x.is_infinite() => f.write_str(if x > 0.0 { "Infinity" } else { "-Infinity" }),
            Self::Float64(x) => f.write_str(ryu::Buffer::new().format(x).trim_end_matches(".0")),
            // The common size is spelled with no allocation.
            Self::Decimal(x, scale @ 1..=18) if let Ok(size) = u64::try_from(x.unsigned_abs()) => {
                let (unit, mut buffer) = (decimal::POWERS_OF_TEN[usize::from(scale)] as u64, NumBuffer::new());
                f.write_str(if x < 0 { "-" } else { "" })?;
                f.write_str((size / unit).format_into(&mut buffer))?;
                f.write_str(".")?;
                f.write_str(&(unit + size % unit).format_into(&mut buffer)[1..])
            }
            Self::Decimal(x, scale) => Digits::scaled(x, scale).fmt(f),
            Self::Numeric(text) | Self::Text(text) => f.write_str(text),
            Self::Bytes(bytes) => write!(f, "\\x{}", hex::encode(bytes)),
            Self::Date(days) => time::write_date(f, days),
            Self::Time(nanos) => time::write_time(f, nanos),
            Self::Timestamp(moment) => moment.write(f, ""),
            Self::Instant(moment) => moment.write(f, "+00:00"),
        }
    }
}

/// Reads the values of one array.
pub struct Values<'a> {
    nulls: Option<&'a NullBuffer>,
    data: Data<'a>,
}

enum Data<'a> {
    Bool(&'a BooleanArray),
    Int(&'a [i64]),
    Float32(&'a [f32]),
    Float64(&'a [f64]),
    Decimal(&'a [i128], u8),
    Numeric(&'a StringArray),
    Text(&'a StringArray),
    Bytes(&'a BinaryArray),
    Date(&'a [i32]),
    Time(&'a [i64]),
    Micros(&'a [i64], bool),
    Nanos(&'a [i128], bool),
}

impl<'a> Values<'a> {
    /// `array` must be of `ty`'s [Arrow type](Type::arrow).
    pub fn new(array: &'a ArrayRef, ty: Type) -> Self {
        let wide = || array.as_primitive::<at::Decimal128Type>().values();
        let data = match ty {
            Type::Bool => Data::Bool(array.as_boolean()),
            Type::Int { .. } => Data::Int(array.as_primitive::<at::Int64Type>().values()),
            Type::Float32 => Data::Float32(array.as_primitive::<at::Float32Type>().values()),
            Type::Float64 => Data::Float64(array.as_primitive::<at::Float64Type>().values()),
            Type::Decimal { scale, .. } if ty.is_narrow_decimal() => Data::Decimal(wide(), scale as u8),
            Type::Decimal { .. } | Type::Numeric => Data::Numeric(array.as_string()),
            Type::Text { .. } | Type::Uuid | Type::Other | Type::Any => Data::Text(array.as_string()),
            Type::Bytes => Data::Bytes(array.as_binary()),
            Type::Date => Data::Date(array.as_primitive::<at::Date32Type>().values()),
            Type::Time { .. } => Data::Time(array.as_primitive::<at::Time64NanosecondType>().values()),
            Type::Timestamp { digits: 7.., zoned } => Data::Nanos(wide(), zoned),
            Type::Timestamp { zoned, .. } => {
                Data::Micros(array.as_primitive::<at::TimestampMicrosecondType>().values(), zoned)
            }
        };
        Self { nulls: array.nulls(), data }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Value<'a> {
        if self.nulls.is_some_and(|nulls| nulls.is_null(row)) {
            return Value::Null;
        }
        match self.data {
            Data::Bool(array) => Value::Bool(array.value(row)),
            Data::Int(values) => Value::Int(values[row]),
            Data::Float32(values) => Value::Float32(values[row]),
            Data::Float64(values) => Value::Float64(values[row]),
            Data::Decimal(values, _) if values[row] == decimal::NAN => Value::Numeric("NaN"),
            Data::Decimal(values, scale) => Value::Decimal(values[row], scale),
            Data::Numeric(array) => Value::Numeric(array.value(row)),
            Data::Text(array) => Value::Text(array.value(row)),
            Data::Bytes(array) => Value::Bytes(array.value(row)),
            Data::Date(values) => Value::Date(values[row]),
            Data::Time(values) => Value::Time(values[row]),
            Data::Micros(values, zoned) => Moment::from_micros(values[row]).value(zoned),
            Data::Nanos(values, zoned) => Moment::from_nanos(values[row]).value(zoned),
        }
    }
}
