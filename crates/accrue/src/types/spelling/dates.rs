//! Dates and times in text: ISO, day first, month first, and with months named in English or Spanish.

use std::borrow::Cow;

use jiff::civil::{Date, Time};
use jiff::fmt::strtime;

use super::Way;
use crate::types::Value;
use crate::types::time::{self, Moment};

const MONTHS: [&[&str]; 12] = [
    &["january", "enero"],
    &["february", "febrero"],
    &["march", "marzo"],
    &["april", "abril"],
    &["may", "mayo"],
    &["june", "junio"],
    &["july", "julio"],
    &["august", "agosto"],
    &["september", "septiembre", "setiembre"],
    &["october", "octubre"],
    &["november", "noviembre"],
    &["december", "diciembre"],
];
const WEEKDAYS: &[&str] = &[
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
    "sunday",
    "lunes",
    "martes",
    "miércoles",
    "jueves",
    "viernes",
    "sábado",
    "domingo",
];
const SEPARATORS: [char; 5] = [' ', ',', '.', '/', '-'];
const FILLERS: &[&str] = &["de", "del", "of", "st", "nd", "rd", "th", "º"];

/// What is known of how a column writes its dates.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DateFormat {
    /// Day first is 0, and month first is 1.
    pub way: Option<Way>,
    /// The `date_format` setting, in strftime's terms.
    pattern: Option<String>,
}

impl DateFormat {
    /// Reads a pattern such as `%d/%m/%Y` or `DD/MM/YYYY`. It must have a day, a month and a year.
    pub fn parse(written: &str) -> Option<Self> {
        let mut pattern = written.to_owned();
        if !written.contains('%') {
            pattern = written.split([' ', 'T']).next()?.to_uppercase().replace('A', "Y");
            for (long, short) in [("YYYY", "Y"), ("YY", "y"), ("MMMM", "B"), ("MMM", "b"), ("MM", "M"), ("DD", "D")] {
                pattern = pattern.replace(long, short);
            }
            let directive = |c: char| match c {
                'D' | 'M' => format!("%{}", c.to_ascii_lowercase()),
                'Y' | 'y' | 'B' | 'b' => format!("%{c}"),
                _ => c.to_string(),
            };
            pattern = pattern.chars().map(directive).collect();
        }
        let pattern = pattern.replace("%F", "%Y-%m-%d").replace("%-", "%");
        let at = |directives: &[&str]| directives.iter().find_map(|directive| pattern.find(directive));
        let (day, month, year) = (at(&["%d", "%e"])?, at(&["%m", "%b", "%B"])?, at(&["%Y", "%y"])?);
        Some(Self { way: (year > day).then_some(usize::from(month < day)), pattern: Some(pattern) })
    }

    /// Whether the user gave it. Only then can plain digits be a date.
    pub fn is_given(&self) -> bool {
        self.pattern.is_some()
    }

    /// The date, timestamp or instant that `text` is with the day first, and with the month first.
    #[inline]
    pub fn readings(&self, text: &str) -> [Option<Value<'static>>; 2] {
        if let Some(value) = self.pattern.as_deref().and_then(|pattern| by_pattern(pattern, text)).or_else(|| iso(text))
        {
            return [Some(value); 2];
        }
        let is_likely = (6..60).contains(&text.len()) && text.bytes().filter(u8::is_ascii_digit).count() >= 3;
        let has_short_years = self.pattern.as_ref().is_some_and(|pattern| pattern.contains("%y") && self.way.is_some());
        is_likely.then(|| spelled(text, has_short_years)).flatten().unwrap_or_default()
    }

    /// What `text` is, if that is beyond doubt.
    pub fn read(&self, text: &str) -> Option<Value<'static>> {
        match (self.readings(text), self.way) {
            (readings, Some(way)) => readings[way],
            ([Some(first), Some(second)], None) if first != second => None,
            ([first, second], None) => first.or(second),
        }
    }

    /// `text` in ISO's spelling, or as it is if it cannot be [read](Self::read).
    pub fn to_iso<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let is_iso = text.len() >= 10 && text.get(4..5) == Some("-") && text.get(7..8) == Some("-") && !self.is_given();
        (!is_iso).then(|| self.read(text.trim())).flatten().map_or(text.into(), |value| value.to_string().into())
    }
}

fn by_pattern(pattern: &str, text: &str) -> Option<Value<'static>> {
    let parts = strtime::parse(pattern, text).ok()?;
    // %Y would take the 26 of 03/04/26 for the first century, and %m%d would split a short number anywhere.
    let date = parts.to_date().ok().filter(|date| date.year() >= 1000)?;
    if text.bytes().all(|byte| byte.is_ascii_digit())
        && strtime::format(pattern, parts.to_datetime().ok()?).ok()? != text
    {
        return None;
    }
    let clock = parts.hour().map(|_| parts.to_time()).transpose().ok()?;
    Some(at(date, clock.map(|clock| (clock, parts.offset().map(|offset| offset.seconds())))))
}

#[inline]
fn iso(text: &str) -> Option<Value<'static>> {
    if text.len() <= 10 {
        return time::parse_iso_date(text).map(Value::Date);
    }
    let is_shaped = matches!(text.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, _, _, _, b':', ..]);
    (is_shaped && !text.ends_with(']')).then(|| time::parse(text))?
}

/// A number of one to four digits.
fn digits(bytes: &[u8]) -> Option<i16> {
    let is_number = (1..=4).contains(&bytes.len()) && bytes.iter().all(u8::is_ascii_digit);
    is_number.then(|| bytes.iter().fold(0, |sum, digit| sum * 10 + i16::from(digit - b'0')))
}

fn at(date: Date, clock: Option<(Time, Option<i32>)>) -> Value<'static> {
    let Some((clock, offset)) = clock else { return Value::Date(time::days_of(date)) };
    let mut moment = Moment::from_civil(date.to_datetime(clock));
    moment.micros -= i64::from(offset.unwrap_or(0)) * 1_000_000;
    moment.value(offset.is_some())
}

fn spelled(text: &str, has_short_years: bool) -> Option<[Option<Value<'static>>; 2]> {
    let (mut numbers, mut named) = (Vec::with_capacity(3), None);
    let mut rest = text;
    while numbers.len() + usize::from(named.is_some()) < 3 {
        let is_digit = rest.chars().next()?.is_ascii_digit();
        let end = rest.find(|c: char| if is_digit { !c.is_ascii_digit() } else { !c.is_alphabetic() });
        let (word, after) = rest.split_at(end.unwrap_or(rest.len()));
        if is_digit {
            numbers.push(word);
        } else {
            after.chars().next().filter(|c| c.is_ascii_digit() || SEPARATORS.contains(c))?;
            let word = word.to_lowercase();
            let names = |names: &[&str]| word.len() >= 3 && names.iter().any(|name| name.starts_with(&word));
            match MONTHS.iter().position(|month| names(month)) {
                Some(month) if named.is_none() => named = Some(month as i16 + 1),
                None if names(WEEKDAYS) || FILLERS.contains(&word.as_str()) => {}
                _ => return None,
            }
        }
        rest = after.trim_start_matches(SEPARATORS);
    }
    // Three bare numbers are a date only with the marks of one.
    let between = text[..text.len() - rest.len()].trim_end_matches([' ', ',']);
    if named.is_none() && !['/', '-', '.'].iter().any(|&mark| between.matches(mark).count() == 2)
        || between.ends_with(['.', '/', '-'])
    {
        return None;
    }
    let clock = if rest.is_empty() { None } else { Some(zoned_clock(rest.trim_start_matches('T'))?) };
    let small = |text: &str| digits(text.as_bytes()).filter(|_| text.len() <= 2);
    let year = |text: &str| match (text.len(), digits(text.as_bytes())?) {
        (4, year) => Some(year),
        (2, year) if has_short_years => Some(year + if year < 69 { 2000 } else { 1900 }),
        _ => None,
    };
    let date = |y: &str, month: Option<i16>, day: &str| {
        Some(at(Date::new(year(y)?, month? as i8, small(day)? as i8).ok()?, clock))
    };
    Some(match numbers[..] {
        [y, day] if y.len() == 4 => [date(y, named, day); 2],
        [day, y] => [date(y, named, day); 2],
        [y, month, day] if y.len() == 4 => [date(y, small(month), day); 2],
        [first, second, y] => [date(y, small(second), first), date(y, small(first), second)],
        _ => return None,
    })
}

/// A time of day, and its offset in seconds if it has one.
fn zoned_clock(text: &str) -> Option<(Time, Option<i32>)> {
    if let Some(local) = ["Z", "UTC", "GMT"].iter().find_map(|zone| text.strip_suffix(zone)) {
        return Some((clock(local)?, Some(0)));
    }
    let Some(sign) = text.rfind(['+', '-']) else { return Some((clock(text)?, None)) };
    let offset =
        ["%:::z", "%:z", "%z"].iter().find_map(|pattern| strtime::parse(pattern, &text[sign..]).ok()?.offset())?;
    Some((clock(&text[..sign])?, Some(offset.seconds())))
}

/// Reads `7:05`, `07:05:09.25` or `7:05 p. m.`.
fn clock(text: &str) -> Option<Time> {
    let (hour, rest) = text.split_once(':').filter(|(hour, _)| hour.len() <= 2)?;
    let (mut hour, end) = (digits(hour.as_bytes())?, rest.find(|c: char| !matches!(c, '0'..='9' | ':' | '.')));
    let (rest, half) = rest.split_at(end.unwrap_or(rest.len()));
    match half.to_lowercase().replace(|c: char| c == '.' || c.is_whitespace(), "").as_str() {
        "" => {}
        half @ ("am" | "pm") if (1..=12).contains(&hour) => hour = hour % 12 + if half == "pm" { 12 } else { 0 },
        _ => return None,
    }
    format!("{hour:02}:{rest}").parse().ok().filter(|_| !rest.contains(":60"))
}

/// A time of day.
pub fn time_of_day(text: &str) -> Option<Value<'static>> {
    text.as_bytes().get(1..3).filter(|bytes| bytes.contains(&b':'))?;
    Some(Value::Time(clock(text)?.duration_since(Time::midnight()).as_nanos() as i64))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(format: &DateFormat, text: &str) -> String {
        format.read(text).map_or("?".to_owned(), |value| value.to_string())
    }

    #[test]
    fn what_has_one_reading_needs_no_format() {
        for (text, expected) in [
            ("2026-04-03", "2026-04-03"),
            ("2026/4/3 7:05", "2026-04-03 07:05:00"),
            ("25.12.2026", "2026-12-25"),
            ("12/25/2026 12:30:15 AM", "2026-12-25 00:30:15"),
            ("25/12/2026 1:30 p. m.", "2026-12-25 13:30:00"),
            ("2026-04-03 10:00:00 -0600", "2026-04-03 16:00:00+00:00"),
            ("2026-04-03 10:00:00 UTC", "2026-04-03 10:00:00+00:00"),
            ("Friday, April 3rd, 2026", "2026-04-03"),
            ("viernes, 3 de abril de 2026", "2026-04-03"),
            ("03-Dic-2026", "2026-12-03"),
            ("04/04/2026", "2026-04-04"),
            ("03/04/2026", "?"),
            ("25/12/26", "?"),
            ("31/02/2026", "?"),
            ("1 2 2026", "?"),
            ("2026-04-03-01", "?"),
            ("3 April 2026 or later", "?"),
        ] {
            assert_eq!(read(&DateFormat::default(), text), expected, "{text}");
        }
    }

    #[test]
    fn a_format_settles_the_rest() {
        for (format, text, expected) in [
            ("%d/%m/%Y", "03/04/2026", "2026-04-03"),
            ("MM/DD/YYYY", "3-4-2026 18:00", "2026-03-04 18:00:00"),
            ("dd/mm/aa", "03/04/26", "2026-04-03"),
            ("%d/%m/%Y", "03/04/26", "?"),
            ("%d/%m/%Y", "12/25/2026", "?"),
            ("%Y%m%d", "20260403", "2026-04-03"),
            ("%Y%m%d", "202643", "?"),
            ("dmy", "03/04/2026", "2026-04-03"),
        ] {
            assert_eq!(read(&DateFormat::parse(format).unwrap(), text), expected, "{text} as {format}");
        }
        assert_eq!(DateFormat::parse("%d/%m"), None);
    }
}
