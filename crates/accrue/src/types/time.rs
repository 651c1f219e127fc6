//! Dates and times over the whole range that databases allow, which is wider than any calendar library's.

use std::fmt::{self, NumBuffer};

use jiff::civil;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;

use super::{Type, Value};

pub const MICROS_A_DAY: i64 = 86_400_000_000;
pub const NANOS_A_DAY: i64 = MICROS_A_DAY * 1000;
/// The days that most databases' calendars have.
pub const YEARS_1_TO_9999: std::ops::RangeInclusive<i32> = -719_162..=2_932_896;
const EPOCH: civil::DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);
/// The calendar repeats itself every 400 years.
const DAYS_AN_ERA: i64 = 146_097;
/// From the first of March in the year 0 to the start of 1970.
const DAYS_FROM_MARCH_0: i64 = 719_468;

/// A time since the start of 1970. The extremes stand for infinity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub micros: i64,
    /// What follows the last whole microsecond, below 1000.
    pub nanos: u16,
}

impl Moment {
    pub fn from_micros(micros: i64) -> Self {
        Self { micros, nanos: 0 }
    }

    pub fn from_nanos(nanos: i128) -> Self {
        Self { micros: nanos.div_euclid(1000) as i64, nanos: nanos.rem_euclid(1000) as u16 }
    }

    /// The start of a day, if it is in range.
    pub fn from_days(days: i32) -> Option<Self> {
        let micros = match days {
            i32::MAX => i64::MAX,
            i32::MIN => i64::MIN,
            _ => i64::from(days).checked_mul(MICROS_A_DAY)?,
        };
        Some(Self::from_micros(micros))
    }

    pub fn from_civil(clock: civil::DateTime) -> Self {
        Self::from_nanos(clock.duration_since(EPOCH).as_nanos())
    }

    pub fn from_instant(instant: jiff::Timestamp) -> Self {
        Self::from_nanos(instant.as_nanosecond())
    }

    pub fn total_nanos(self) -> i128 {
        i128::from(self.micros) * 1000 + i128::from(self.nanos)
    }

    pub fn is_finite(self) -> bool {
        self.micros != i64::MAX && self.micros != i64::MIN
    }

    pub fn value(self, zoned: bool) -> Value<'static> {
        if zoned { Value::Instant(self) } else { Value::Timestamp(self) }
    }

    /// The day, and the nanoseconds since its start.
    pub fn split(self) -> (i32, i64) {
        match self.micros {
            i64::MAX => (i32::MAX, 0),
            i64::MIN => (i32::MIN, 0),
            micros => {
                (micros.div_euclid(MICROS_A_DAY) as i32, micros.rem_euclid(MICROS_A_DAY) * 1000 + i64::from(self.nanos))
            }
        }
    }

    pub(super) fn write(self, f: &mut fmt::Formatter<'_>, offset: &str) -> fmt::Result {
        let (days, nanos) = self.split();
        write_day(f, days, |f| {
            f.write_str(" ")?;
            write_time(f, nanos)?;
            f.write_str(offset)
        })
    }
}

/// The year, month and day of a finite date. The year before 1 is 0.
pub fn civil_of(days: i32) -> (i64, u8, u8) {
    // Years are counted from March, so that the leap day comes last.
    let days = i64::from(days) + DAYS_FROM_MARCH_0;
    let (era, day) = (days.div_euclid(DAYS_AN_ERA), days.rem_euclid(DAYS_AN_ERA) as u32);
    let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
    let day = day - (365 * year + year / 4 - year / 100);
    let month = (5 * day + 2) / 153;
    let day = (day - (153 * month + 2) / 5 + 1) as u8;
    (era * 400 + i64::from(year + u32::from(month >= 10)), ((month + 2) % 12 + 1) as u8, day)
}

#[inline]
pub fn days_of(date: civil::Date) -> i32 {
    let (year, month) = (i32::from(date.year()) - i32::from(date.month() < 3), (i32::from(date.month()) + 9) % 12);
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    365 * year + leap_days + (153 * month + 2) / 5 + i32::from(date.day()) - 1 - DAYS_FROM_MARCH_0 as i32
}

/// Writes a day of the [usual years](YEARS_1_TO_9999) as `Display` does, several times faster.
#[inline]
pub fn write_iso_date(days: i32, text: &mut String) -> &str {
    let (year, month, day) = civil_of(days);
    let pair = |number: u8| [b'0' + number / 10, b'0' + number % 10];
    let [[a, b], [c, d], [e, f], [g, h]] = [(year / 100) as u8, (year % 100) as u8, month, day].map(pair);
    text.clear();
    text.extend([a, b, c, d, b'-', e, f, b'-', g, h].map(|byte| char::from(byte & 0x7f)));
    text
}

/// The days of a text that is no more than `YYYY-MM-DD`.
#[inline]
pub fn parse_iso_date(text: &str) -> Option<i32> {
    let &[a, b, c, d, b'-', e, f, b'-', g, h] = text.as_bytes() else { return None };
    let digits = [a, b, c, d, e, f, g, h].map(|byte| byte.wrapping_sub(b'0'));
    let pair = |at: usize| i16::from(digits[at]) * 10 + i16::from(digits[at + 1]);
    let is_digits = digits.iter().all(|digit| *digit < 10);
    is_digits.then(|| civil::Date::new(pair(0) * 100 + pair(2), pair(4) as i8, pair(6) as i8).ok())?.map(days_of)
}

/// What a clock in `zone` reads at a date, timestamp or instant, or at text that holds one.
pub fn clock_of(value: Value<'_>, zone: &TimeZone) -> Option<civil::DateTime> {
    let since_epoch = |moment: Moment| jiff::SignedDuration::from_nanos_i128(moment.total_nanos());
    match value {
        Value::Date(days) => clock_of(Value::Timestamp(Moment::from_days(days)?), zone),
        Value::Timestamp(moment) => EPOCH.checked_add(since_epoch(moment)).ok(),
        Value::Instant(moment) => Some(zone.to_datetime(jiff::Timestamp::from_duration(since_epoch(moment)).ok()?)),
        Value::Text(text) => clock_of(parse(text)?, zone),
        _ => None,
    }
}

/// The instant of a value, reading one that has no zone in `zone`.
pub fn instant_of(value: Value<'_>, zone: &TimeZone) -> Option<jiff::Timestamp> {
    match value {
        Value::Text(text) => instant_of(parse(text)?, zone),
        Value::Instant(_) => TimeZone::UTC.to_timestamp(clock_of(value, &TimeZone::UTC)?).ok(),
        _ => zone.to_timestamp(clock_of(value, zone)?).ok(),
    }
}

/// What a column of `ty` holds when a clock in `zone` reads `clock`.
pub fn value_at(clock: civil::DateTime, ty: Type, zone: &TimeZone) -> Value<'static> {
    match (ty, zone.to_timestamp(clock)) {
        (Type::Date, _) => Value::Date(days_of(clock.date())),
        (Type::Timestamp { zoned: true, .. }, Ok(instant)) => Value::Instant(Moment::from_instant(instant)),
        _ => Value::Timestamp(Moment::from_civil(clock)),
    }
}

pub(super) fn write_date(f: &mut fmt::Formatter<'_>, days: i32) -> fmt::Result {
    write_day(f, days, |_| Ok(()))
}

fn write_day(
    f: &mut fmt::Formatter<'_>,
    days: i32,
    time: impl FnOnce(&mut fmt::Formatter<'_>) -> fmt::Result,
) -> fmt::Result {
    match days {
        i32::MAX => f.write_str("infinity"),
        i32::MIN => f.write_str("-infinity"),
        _ => {
            let (year, month, day) = civil_of(days);
            write_digits(f, "", if year > 0 { year } else { 1 - year }, 4)?;
            write_digits(f, "-", month.into(), 2)?;
            write_digits(f, "-", day.into(), 2)?;
            time(f)?;
            if year > 0 { Ok(()) } else { f.write_str(" BC") }
        }
    }
}

pub(super) fn write_time(f: &mut fmt::Formatter<'_>, nanos: i64) -> fmt::Result {
    let (seconds, fraction) = ((nanos / 1_000_000_000).abs(), (nanos % 1_000_000_000).abs());
    write_digits(f, if nanos < 0 { "-" } else { "" }, seconds / 3600, 2)?;
    write_digits(f, ":", seconds / 60 % 60, 2)?;
    write_digits(f, ":", seconds % 60, 2)?;
    match fraction {
        0 => Ok(()),
        _ if fraction % 1000 == 0 => write_digits(f, ".", fraction / 1000, 6),
        _ => write_digits(f, ".", fraction, 9),
    }
}

/// Several times faster than `{:02}`, which matters where every date is stored as text.
fn write_digits(f: &mut fmt::Formatter<'_>, prefix: &str, number: i64, width: usize) -> fmt::Result {
    let mut buffer = NumBuffer::new();
    let digits = number.format_into(&mut buffer);
    f.write_str(prefix)?;
    f.write_str(&"000000000"[..width.saturating_sub(digits.len())])?;
    f.write_str(digits)
}

/// Reads an ISO 8601 date, with a time and an offset if it has them.
pub fn parse(text: &str) -> Option<Value<'static>> {
    if let Some(days) = parse_iso_date(text) {
        return Some(Value::Date(days));
    }
    let text = text.trim();
    match text {
        "infinity" => return Some(Value::Date(i32::MAX)),
        "-infinity" => return Some(Value::Date(i32::MIN)),
        _ if text.get(16..19) == Some(":60") => return None, // a leap second would become :59
        _ => {}
    }
    let pieces = Pieces::parse(text).ok()?;
    let Some(time) = pieces.time() else { return Some(Value::Date(days_of(pieces.date()))) };
    let mut moment = Moment::from_civil(pieces.date().to_datetime(time));
    let offset = pieces.to_numeric_offset();
    moment.micros -= offset.map_or(0, |offset| i64::from(offset.seconds()) * 1_000_000);
    Some(moment.value(offset.is_some()))
}

/// Reads `HH:MM[:SS[.fraction]]` as nanoseconds, up to the 24:00:00 that PostgreSQL allows.
pub fn parse_time(text: &str) -> Option<i64> {
    match text.trim() {
        "24:00:00" => Some(NANOS_A_DAY),
        text if text.get(2..3) == Some(":") && !text.contains(":60") && !text.contains(['+', '-', '[']) => {
            Some(text.parse::<civil::Time>().ok()?.duration_since(civil::Time::midnight()).as_nanos() as i64)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_agree_with_the_calendar_library() {
        let (mut text, first) = (String::new(), civil::date(-400, 1, 1));
        for date in first.series(jiff::Span::new().days(13)) {
            let days = (date.duration_since(EPOCH.date()).as_hours() / 24) as i32;
            assert_eq!(days_of(date), days);
            assert_eq!(civil_of(days), (date.year().into(), date.month() as u8, date.day() as u8));
            if YEARS_1_TO_9999.contains(&days) {
                assert_eq!(write_iso_date(days, &mut text), date.to_string());
                assert_eq!(parse_iso_date(&text), Some(days));
            }
        }
        assert_eq!(["2023-02-29", "2023-13-01", "2023-0x-01", "2023-01-1"].map(parse_iso_date), [None; 4]);
    }
}
