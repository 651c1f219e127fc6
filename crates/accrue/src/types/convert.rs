//! Whether one value fits one type, and what it is there. The promise of exactness lives here.

use std::fmt::Write;

use super::decimal::{self, Digits, POWERS_OF_TEN};
use super::time::{self, Moment};
use super::{Type, Value};

/// Why a value cannot be had exactly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Misfit {
    Null,
    /// Text of this many characters.
    TooLong(usize),
    /// More digits than the type keeps.
    TooPrecise,
    OutOfRange,
    /// Not what the [noun](Type::noun) says.
    IsNot(&'static str),
    /// Something that the database has no way to store, such as "a NUL character".
    Unsupported(&'static str),
    /// An expression failed, or a source could not read the value.
    Failed(String),
}

/// `value` as a value of `ty`. A result that is text may be written to `scratch`.
#[inline]
pub fn convert<'a>(value: Value<'a>, ty: Type, rounding: bool, scratch: &'a mut String) -> Result<Value<'a>, Misfit> {
    match (value, ty) {
        (Value::Null, _)
        | (Value::Bool(_), Type::Bool)
        | (Value::Float32(_), Type::Float32)
        | (Value::Float64(_), Type::Float64)
        | (Value::Text(_), Type::TEXT | Type::Other | Type::Any)
        | (Value::Bytes(_), Type::Bytes)
        | (Value::Date(_), Type::Date) => Ok(value),
        (Value::Int(x), Type::Int { min, max }) if (min..=max).contains(&x) => Ok(value),
        _ => change(value, ty, rounding, scratch),
    }
}

fn change<'a>(value: Value<'a>, ty: Type, rounding: bool, scratch: &'a mut String) -> Result<Value<'a>, Misfit> {
    let is_not = || Misfit::IsNot(ty.noun());
    match (value, ty) {
        (Value::Text(text), Type::Bytes) => Ok(Value::Bytes(text.as_bytes())),
        (Value::Bytes(_), _) | (_, Type::Bytes) => Err(is_not()),
        (_, Type::Text { max, padded }) => to_text(value, max, padded, scratch),
        (_, Type::Other | Type::Any) => to_text(value, None, false, scratch),
        (Value::Text(text), Type::Uuid) => to_uuid(text, scratch).ok_or_else(is_not),
        (_, Type::Bool) => to_bool(value).map(Value::Bool).ok_or_else(is_not),
        (_, _) if ty.is_number() => to_number(value, ty, rounding, scratch),
        (Value::Text(text), Type::Time { .. }) => {
            change(Value::Time(time::parse_time(text).ok_or_else(is_not)?), ty, rounding, scratch)
        }
        (Value::Text(text), _) => change(time::parse(text).ok_or_else(is_not)?, ty, rounding, scratch),
        (Value::Time(nanos), Type::Time { digits }) => {
            Ok(Value::Time(to_digits(nanos.into(), digits, rounding)? as i64))
        }
        (Value::Date(_), Type::Date) => Ok(value),
        (Value::Date(days), Type::Timestamp { zoned, .. }) => {
            Ok(Moment::from_days(days).ok_or(Misfit::OutOfRange)?.value(zoned))
        }
        (Value::Timestamp(moment) | Value::Instant(moment), Type::Date) => match moment.split() {
            (days, 0) => Ok(Value::Date(days)),
            _ => Err(Misfit::Unsupported("a time of day")),
        },
        (Value::Timestamp(moment) | Value::Instant(moment), Type::Timestamp { digits, zoned }) => {
            let fits = digits >= 6 && moment.nanos == 0 || !moment.is_finite();
            let moment =
                if fits { moment } else { Moment::from_nanos(to_digits(moment.total_nanos(), digits, rounding)?) };
            Ok(moment.value(zoned))
        }
        _ => Err(is_not()),
    }
}

fn written(scratch: &mut String, text: impl std::fmt::Display) -> &str {
    scratch.clear();
    write!(scratch, "{text}").expect("writing to a string cannot fail");
    scratch
}

fn to_text<'a>(value: Value<'a>, max: Option<u32>, padded: bool, scratch: &'a mut String) -> Result<Value<'a>, Misfit> {
    let max = max.map_or(usize::MAX, |max| max as usize);
    // Bytes are quicker to count than characters, and never fewer.
    if let Value::Text(text) = value
        && text.len() <= max
        && !padded
    {
        return Ok(value);
    }
    written(scratch, value);
    if padded {
        scratch.truncate(scratch.trim_end_matches(' ').len());
    }
    let length = scratch.chars().count();
    if length > max {
        return Err(Misfit::TooLong(length));
    }
    if padded && max != usize::MAX {
        scratch.extend(std::iter::repeat_n(' ', max - length));
    }
    Ok(Value::Text(scratch))
}

fn to_uuid<'a>(text: &str, scratch: &'a mut String) -> Option<Value<'a>> {
    let uuid = uuid::Uuid::try_parse(text.trim()).ok()?;
    Some(Value::Text(written(scratch, uuid)))
}

fn to_bool(value: Value<'_>) -> Option<bool> {
    match value {
        Value::Int(x @ (0 | 1)) => Some(x == 1),
        _ => match decimal::trim_zeros(value.to_string().trim().to_lowercase().as_str()) {
            "true" | "t" | "1" => Some(true),
            "false" | "f" | "0" => Some(false),
            _ => None,
        },
    }
}

/// Nanoseconds cut to `digits` digits of a second.
fn to_digits(nanos: i128, digits: u8, rounding: bool) -> Result<i128, Misfit> {
    let unit = POWERS_OF_TEN[9 - usize::from(digits.min(9))];
    match nanos.rem_euclid(unit) {
        0 => Ok(nanos),
        rest if rounding => Ok(nanos - rest + if rest * 2 >= unit { unit } else { 0 }),
        _ => Err(Misfit::TooPrecise),
    }
}

fn to_number<'a>(value: Value<'a>, ty: Type, rounding: bool, scratch: &'a mut String) -> Result<Value<'a>, Misfit> {
    if let Some(quick) = to_number_quickly(value, ty) {
        return Ok(quick);
    }
    let digits = match value {
        Value::Bool(x) => Digits::scaled(x.into(), 0),
        Value::Int(x) => Digits::scaled(x.into(), 0),
        Value::Decimal(x, scale) => Digits::scaled(x, scale),
        Value::Float32(x) if x.is_finite() => Digits::of_float(x),
        Value::Float64(x) if x.is_finite() => Digits::of_float(x),
        Value::Float32(x) => return to_special(x.into(), ty),
        Value::Float64(x) => return to_special(x, ty),
        Value::Numeric("NaN") | Value::Text("NaN") => return to_special(f64::NAN, ty),
        Value::Numeric("Infinity") | Value::Text("Infinity") => return to_special(f64::INFINITY, ty),
        Value::Numeric("-Infinity") | Value::Text("-Infinity") => return to_special(f64::NEG_INFINITY, ty),
        Value::Numeric(text) | Value::Text(text) => Digits::parse(text.trim()).ok_or(Misfit::IsNot(ty.noun()))?,
        _ => return Err(Misfit::IsNot(ty.noun())),
    };
    let rescale = |digits: Digits, scale: i16| digits.rescaled(scale.into(), rounding).ok_or(Misfit::TooPrecise);
    match ty {
        Type::Int { min, max } => {
            let whole = rescale(digits, 0)?.unscaled().and_then(|x| i64::try_from(x).ok());
            whole.filter(|x| (min..=max).contains(x)).map(Value::Int).ok_or(Misfit::OutOfRange)
        }
        Type::Decimal { precision, scale } => match rescale(digits, scale)? {
            digits if digits.digits.len() > precision.into() => Err(Misfit::OutOfRange),
            digits if ty.is_narrow_decimal() => {
                Ok(Value::Decimal(digits.unscaled().ok_or(Misfit::OutOfRange)?, scale as u8))
            }
            digits => Ok(Value::Numeric(written(scratch, digits))),
        },
        Type::Float32 => to_float(&digits, rounding).map(Value::Float32),
        Type::Float64 => to_float(&digits, rounding).map(Value::Float64),
        _ => Ok(Value::Numeric(written(scratch, digits))),
    }
}

/// The common conversions that need no digits spelled out.
fn to_number_quickly(value: Value<'_>, ty: Type) -> Option<Value<'static>> {
    // Every decimal of up to 15 digits is the shortest form of exactly one double.
    const SAFE: i64 = 1_000_000_000_000_000;
    let power = |exponent: u8| POWERS_OF_TEN[usize::from(exponent)];
    match (value, ty) {
        (Value::Text(text), Type::Int { min, max }) => {
            text.parse().ok().filter(|x| (min..=max).contains(x)).map(Value::Int)
        }
        (Value::Float32(x), Type::Float64) => Some(Value::Float64(decimal::widen(x))),
        (Value::Float64(x), Type::Float32) if f64::from(x as f32) == x => Some(Value::Float32(x as f32)),
        (Value::Int(x), Type::Float64 | Type::Decimal { .. }) => to_number_quickly(Value::Decimal(x.into(), 0), ty),
        (Value::Decimal(x, scale @ ..=22), Type::Float64) if x.abs() < SAFE.into() => {
            Some(Value::Float64(x as i64 as f64 / 10f64.powi(scale.into())))
        }
        (Value::Float64(x), Type::Decimal { scale: scale @ 0..=15, .. }) => {
            let unit = power(scale as u8) as i64 as f64;
            let whole = (x * unit).round();
            let exact = whole.abs() < SAFE as f64 && whole / unit == x;
            exact.then(|| to_number_quickly(Value::Decimal((whole as i64).into(), scale as u8), ty))?
        }
        (Value::Decimal(x, from), Type::Decimal { precision, scale }) if ty.is_narrow_decimal() => {
            let scaled = x.checked_mul(power((scale as u8).checked_sub(from)?))?;
            (scaled.abs() < power(precision as u8)).then_some(Value::Decimal(scaled, scale as u8))
        }
        _ => None,
    }
}

fn to_special(float: f64, ty: Type) -> Result<Value<'static>, Misfit> {
    match ty {
        Type::Float32 => Ok(Value::Float32(float as f32)),
        Type::Float64 => Ok(Value::Float64(float)),
        Type::Numeric | Type::Decimal { .. } if float.is_nan() => Ok(Value::Numeric("NaN")),
        Type::Numeric => Ok(Value::Numeric(if float > 0.0 { "Infinity" } else { "-Infinity" })),
        _ => Err(Misfit::Unsupported(if float.is_nan() { "NaN" } else { "infinity" })),
    }
}

fn to_float<F: ryu::Float + std::str::FromStr + Into<f64>>(digits: &Digits, rounding: bool) -> Result<F, Misfit> {
    let sign = if digits.negative && digits.digits.is_empty() { "-" } else { "" };
    let float: F = format!("{sign}{digits}").parse().map_err(|_| Misfit::OutOfRange)?;
    if !float.into().is_finite() {
        Err(Misfit::OutOfRange)
    } else if rounding || Digits::of_float(float).is_same_number(digits) {
        Ok(float)
    } else {
        Err(Misfit::TooPrecise)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn converted(value: Value<'_>, ty: Type) -> Result<String, Misfit> {
        convert(value, ty, false, &mut String::new()).map(|value| value.to_string())
    }

    #[test]
    fn values_arrive_unchanged_or_not_at_all() {
        let money = Type::Decimal { precision: 10, scale: 2 };
        let seconds = Type::Timestamp { digits: 0, zoned: false };
        for (value, ty, expected) in [
            (Value::Float32(9.8), money, Ok("9.80")),
            (Value::Float32(9.8), Type::Float64, Ok("9.8")),
            (Value::Float64(0.1 + 0.2), money, Err(Misfit::TooPrecise)),
            (Value::Float64(1e8), money, Err(Misfit::OutOfRange)),
            (Value::Float64(f64::NAN), money, Ok("NaN")),
            (Value::Float64(f64::INFINITY), money, Err(Misfit::Unsupported("infinity"))),
            (Value::Float64(1e40), Type::Numeric, Ok("10000000000000000000000000000000000000000")),
            (Value::Int(9_007_199_254_740_993), Type::Float64, Err(Misfit::TooPrecise)),
            (Value::Int(32_768), Type::INT16, Err(Misfit::OutOfRange)),
            (Value::Int(2), Type::Bool, Err(Misfit::IsNot("true or false"))),
            (Value::Numeric("1.23456789"), money, Err(Misfit::TooPrecise)),
            (Value::Numeric("12.000"), Type::INT32, Ok("12")),
            (Value::Text(""), Type::INT32, Err(Misfit::IsNot("a number"))),
            (Value::Text("ñandú"), Type::Text { max: Some(5), padded: false }, Ok("ñandú")),
            (Value::Text("abc "), Type::Text { max: Some(3), padded: false }, Err(Misfit::TooLong(4))),
            (Value::Text("2024-02-29T23:00:00-05:00"), Type::INSTANT, Ok("2024-03-01 04:00:00+00:00")),
            (Value::Text("2024-01-01 00:00:00.000001"), seconds, Err(Misfit::TooPrecise)),
            (Value::Text("2024-01-01 00:00:01"), Type::Date, Err(Misfit::Unsupported("a time of day"))),
            (Value::Text("2023-02-29"), Type::Date, Err(Misfit::IsNot("a date"))),
            (Value::Date(-735_160), Type::TEXT, Ok("0044-03-15 BC")),
        ] {
            assert_eq!(converted(value, ty), expected.map(str::to_owned), "{value:?} into {ty:?}");
        }
    }

    #[test]
    fn quick_conversions_agree_with_spelled_out_digits() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let bound = POWERS_OF_TEN[random.usize(1..20)];
            let decimal = Value::Decimal(random.i128(-bound..bound), random.u8(0..24));
            let float = Value::Float64(decimal.to_string().parse().unwrap());
            let precision = random.u16(1..=38);
            let ty = Type::Decimal { precision, scale: random.i16(0..=precision as i16) };
            for (value, ty) in [(decimal, ty), (float, ty), (decimal, Type::Float64)] {
                assert_eq!(converted(value, ty), converted(Value::Text(&value.to_string()), ty), "{value:?} {ty:?}");
            }
        }
    }
}
