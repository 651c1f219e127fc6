//! How SQL Server counts days and ticks, and time zones as arithmetic that it can do.

use std::fmt::Write;

use jiff::tz::TimeZone;

use crate::types::time::{Moment, NANOS_A_DAY};
use crate::types::{Round, Value};

/// Days from 0001-01-01, where `date` starts, and from 1900-01-01, where `datetime` counts from, to 1970.
pub const DAYS_BEFORE_1970: i32 = 719_162;
pub const DAYS_FROM_1900: i32 = 25_567;
const NANOS_A_MINUTE: i128 = 60_000_000_000;
/// Changes of offset are followed up to the start of 2100.
const LAST_TRANSITION: jiff::Timestamp = jiff::Timestamp::constant(4_102_444_800, 0);

pub fn moment(days: i32, nanos: i64) -> Moment {
    Moment::from_nanos(i128::from(days) * i128::from(NANOS_A_DAY) + i128::from(nanos))
}

/// A `datetime` counts 300ths of a second, and stands for the milliseconds that it displays.
pub fn displayed(ticks: i128) -> i128 {
    (ticks * 10 + 1).div_euclid(3) * 1_000_000
}

pub fn nearest_ticks(nanos: i128) -> i128 {
    (nanos * 3 + 5_000_000).div_euclid(10_000_000)
}

/// The first `datetime` that is not before `moment`.
pub fn next_datetime(moment: Moment) -> Moment {
    let (nanos, ticks) = (moment.total_nanos(), nearest_ticks(moment.total_nanos()));
    Moment::from_nanos(displayed(ticks + i128::from(displayed(ticks) < nanos)))
}

/// How the types whose steps are not powers of ten round.
pub fn rounding_for(base: &str) -> Option<Round> {
    fn rounded(value: Value<'_>, nearest: fn(i128) -> i128) -> Value<'_> {
        match value {
            Value::Timestamp(at) if at.is_finite() => Value::Timestamp(Moment::from_nanos(nearest(at.total_nanos()))),
            other => other,
        }
    }
    match base {
        "datetime" => Some(|value| rounded(value, |nanos| displayed(nearest_ticks(nanos)))),
        "smalldatetime" => Some(|value| {
            rounded(value, |nanos| (nanos + NANOS_A_MINUTE / 2).div_euclid(NANOS_A_MINUTE) * NANOS_A_MINUTE)
        }),
        _ => None,
    }
}

/// A `datetime2` moved from UTC to `zone`'s clock, or back. `at time zone` knows only Windows' names and
/// rules, so the zone's offsets are spelled out.
pub fn shifted(clock: &str, zone: &str, to_utc: bool) -> String {
    let zone = TimeZone::get(zone).unwrap_or(TimeZone::UTC);
    let signed = |offset: i32| if to_utc { -offset } else { offset };
    let (mut offset, mut arms) = (zone.to_offset(jiff::Timestamp::MIN).seconds(), String::new());
    for change in zone.following(jiff::Timestamp::MIN).take_while(|change| change.timestamp() < LAST_TRANSITION) {
        // A reading that is skipped or repeated takes the earlier offset.
        let next = change.offset().seconds();
        let end = change.timestamp().as_second() + if to_utc { offset.max(next).into() } else { 0 };
        let end = Value::Timestamp(Moment::from_micros(end * 1_000_000));
        let _ = write!(arms, " when {clock} < '{end}' then {}", signed(std::mem::replace(&mut offset, next)));
    }
    if arms.is_empty() && offset == 0 {
        return clock.to_owned();
    }
    // The first and the last day stand for "always", and moving them would overflow.
    let ends = format!("when {clock} < '0001-01-02' or {clock} >= '9999-12-31' then 0");
    format!("dateadd(second, case {ends}{arms} else {} end, {clock})", signed(offset))
}
