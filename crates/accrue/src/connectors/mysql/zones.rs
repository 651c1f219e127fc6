//! A zone's offsets as SQL. `convert_tz` needs tables that most servers never load, and gives NULL without them.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::connectors::list;

/// What `to_seconds` gives at the start of 1970.
const EPOCH: i64 = 62_167_219_200;
/// A zone's rules go on for ever. Its offset at the start of 2200 stands for all later times.
const END: i64 = 7_258_118_400;

/// What a clock in `zone` reads at the UTC time `time`.
pub fn to_clock(time: &str, zone: &str) -> String {
    shifted(time, '+', zone, |_, _| 0)
}

/// The UTC time at which a clock in `zone` reads `time`. A reading that is skipped or repeated takes
/// the earlier offset.
pub fn to_utc(time: &str, zone: &str) -> String {
    shifted(time, '-', zone, i32::max)
}

/// `lead` gives how far ahead of UTC `time` is at a change from one offset to another.
fn shifted(time: &str, sign: char, zone: &str, lead: fn(i32, i32) -> i32) -> String {
    let zone = TimeZone::get(zone).unwrap_or(TimeZone::UTC);
    let mut offset = zone.to_offset(Timestamp::MIN).seconds();
    let (mut changes, mut offsets) = (Vec::new(), vec![offset]);
    for change in zone.following(Timestamp::MIN).take_while(|change| change.timestamp().as_second() < END) {
        let before = std::mem::replace(&mut offset, change.offset().seconds());
        changes.push(EPOCH + change.timestamp().as_second() + i64::from(lead(before, offset)));
        offsets.push(offset);
    }
    let [changes, offsets] = [list(changes, |at| at.to_string()), list(offsets, |offset| offset.to_string())];
    match offset {
        0 if changes.is_empty() => time.to_owned(),
        _ if changes.is_empty() => format!("({time} {sign} interval {offset} second)"),
        _ => format!(
            "({time} {sign} interval cast(elt(1 + interval(to_seconds({time}), {changes}), {offsets}) as signed) second)"
        ),
    }
}
