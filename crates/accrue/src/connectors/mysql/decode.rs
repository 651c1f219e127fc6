//! Rows of the binary protocol to batches. Its text would cut a `float` to six digits.

use jiff::civil::Date;
use mysql_async::{Row, Value as Sent};

use crate::types::decimal::POWERS_OF_TEN;
use crate::types::time::{self, MICROS_A_DAY, Moment};
use crate::types::{BatchBuilder, Column, Misfit, Type, Value};

/// Adds a row, and says whether the batch is full.
#[inline]
pub fn push(row: &Row, columns: &[Column], rows: &mut BatchBuilder) -> bool {
    let mut size = 0;
    for (n, Column { ty, .. }) in columns.iter().enumerate() {
        match *row.as_ref(n).unwrap_or(&Sent::NULL) {
            Sent::NULL => rows.push(n, Value::Null),
            Sent::Int(x) => rows.convert(n, Value::Int(x)),
            Sent::UInt(x) => rows.convert(n, Value::Decimal(x.into(), 0)),
            Sent::Float(x) => rows.convert(n, Value::Float32(x)),
            Sent::Double(x) => rows.convert(n, Value::Float64(x)),
            Sent::Bytes(ref bytes) => {
                size += bytes.len();
                match *ty {
                    Type::Bytes => rows.push(n, Value::Bytes(bytes)),
                    Type::Decimal { .. } if let Some(value) = decimal(bytes, *ty) => rows.push(n, value),
                    _ if let Ok(text) = str::from_utf8(bytes) => rows.convert(n, Value::Text(text)),
                    _ => rows.fault(n, None, Misfit::Failed("the source's text is not UTF-8".to_owned())),
                }
            }
            Sent::Date(year, month, day, hours, minutes, seconds, micros) => {
                let clock = since_midnight(hours.into(), minutes, seconds, micros);
                match Date::new(year as i16, month as i8, day as i8).map(time::days_of) {
                    Ok(days) if *ty == Type::Date && clock == 0 => rows.push(n, Value::Date(days)),
                    Ok(days) => {
                        rows.convert(n, Value::Timestamp(Moment::from_micros(i64::from(days) * MICROS_A_DAY + clock)));
                    }
                    // A zero date, or another that no calendar has. Its text can still be mapped.
                    Err(_) => {
                        let clock =
                            if *ty == Type::Date { String::new() } else { format!(" {}", Value::Time(clock * 1000)) };
                        rows.fault(n, Some(format!("{year:04}-{month:02}-{day:02}{clock}")), Misfit::IsNot(ty.noun()));
                    }
                }
            }
            Sent::Time(is_negative, days, hours, minutes, seconds, micros) => {
                let micros =
                    since_midnight(i64::from(days.min(1 << 20)) * 24 + i64::from(hours), minutes, seconds, micros);
                let Some(nanos) = micros.checked_mul(1000) else {
                    rows.fault(n, None, Misfit::OutOfRange);
                    continue;
                };
                rows.convert(n, Value::Time(if is_negative { -nanos } else { nanos }));
            }
        }
    }
    rows.end_row(size)
}

fn since_midnight(hours: i64, minutes: u8, seconds: u8, micros: u32) -> i64 {
    ((hours * 60 + i64::from(minutes)) * 60 + i64::from(seconds)) * 1_000_000 + i64::from(micros)
}

/// A short decimal that has exactly the scale of `ty`, as a column's values do.
#[inline]
fn decimal(text: &[u8], ty: Type) -> Option<Value<'static>> {
    let Type::Decimal { precision, scale } = ty else { return None };
    let digits = text.trim_prefix(b"-");
    let point = digits.len().checked_sub(scale as usize + 1).filter(|_| scale > 0);
    if digits.len() > 18 || !ty.is_narrow_decimal() || point.map(|at| digits[at]) != (scale > 0).then_some(b'.') {
        return None;
    }
    let mut others = digits.iter().enumerate().filter(|(at, _)| Some(*at) != point);
    let size =
        others.try_fold(0i64, |sum, (_, digit)| digit.is_ascii_digit().then(|| sum * 10 + i64::from(digit - b'0')))?;
    let signed = if digits.len() < text.len() { -size } else { size };
    (i128::from(size) < POWERS_OF_TEN[usize::from(precision)]).then_some(Value::Decimal(signed.into(), scale as u8))
}
