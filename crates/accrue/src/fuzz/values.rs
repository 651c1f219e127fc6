//! Dates and numbers as people spell them, and text into every type.

use super::{cases, clock, decimal, mutated, pick};
use crate::types::spelling::dates::{DateFormat, time_of_day};
use crate::types::spelling::numbers::{MARKS, Number};
use crate::types::{Type, Value, convert};

const NUMBERS: [&str; 8] =
    ["1234.5", "-1.234,50", "1 234 567,8", "(12.50)", "12.50-", "1,5e-12", "+0.000042", "1234567890123456789012.50"];
const DATES: [&str; 10] = [
    "2026-04-03",
    "2026-04-03T10:00:00.123456789-06:00",
    "9999-12-31 23:59:59.999999",
    "0044-03-15 BC",
    "3/4/2026 7:05 PM",
    "25.12.2026 23:59:59 +0530",
    "Friday, April 3rd, 2026",
    "3 de abril de 2026 1:30 p. m. UTC",
    "20260403",
    "19:05:09.25",
];

fn converted(value: Value<'_>, ty: Type, rounding: bool) -> Option<String> {
    convert(value, ty, rounding, &mut String::new()).ok().map(|value| value.to_string())
}

fn number(text: &str, way: usize) -> Option<String> {
    converted(Number::read(text, way)?.value(text, &mut String::new()), Type::Numeric, false)
}

#[test]
fn a_number_is_read_however_it_is_spelled() {
    let make = |random: &mut fastrand::Rng| {
        let (scale, way) = (random.usize(..25), random.usize(..2));
        let plain = decimal(random, 25, scale);
        let unsigned = plain.trim_start_matches('-');
        let (whole, fraction) = unsigned.split_at(unsigned.find('.').unwrap_or(unsigned.len()));
        let groups: Vec<_> = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
        let apart = pick(random, &["", " ", "'", "\u{a0}", [",", "."][way]]);
        let digits = groups.join(apart) + &fraction.replace('.', &MARKS[way].to_string());
        let form = if plain == unsigned { "#" } else { pick(random, &["-#", "(#)", "#-", "\u{2212}#"]) };
        (form.replace('#', &digits), way, plain)
    };
    cases(1, make, |(text, way, plain)| assert_eq!(number(text, *way).as_ref(), Some(plain)));
}

#[test]
fn whatever_is_read_as_a_number_keeps_its_digits() {
    let significant = |text: &str| {
        let digits: String = text.chars().take_while(|c| !"eE".contains(*c)).filter(char::is_ascii_digit).collect();
        digits.trim_matches('0').to_owned()
    };
    cases(
        1,
        |random| mutated(random, &NUMBERS),
        |text| {
            (0..2)
                .filter_map(|way| number(text, way))
                .for_each(|read| assert_eq!(significant(&read), significant(text)))
        },
    );
}

#[test]
fn a_date_is_read_however_it_is_spelled() {
    let days =
        [("%Y-%m-%d", 0), ("%d/%m/%Y", 0), ("%-m/%-d/%Y", 1), ("%d.%m.%Y", 0), ("%A, %B %-d, %Y", 0), ("%d-%b-%Y", 1)];
    let times = [" %H:%M:%S%.f", " %-I:%M:%S%.f %p"];
    let make = |random: &mut fastrand::Rng| {
        let (clock, (day, way)) = (clock(random), pick(random, &days));
        (clock.strftime(&[day, pick(random, &times)].concat()).to_string(), way, super::shown(clock))
    };
    cases(1, make, |(text, way, shown)| {
        assert_eq!(DateFormat::default().readings(text)[*way].map(|value| value.to_string()).as_ref(), Some(shown));
    });
}

#[test]
fn whatever_is_read_as_a_date_can_be_written_and_read_again() {
    let formats = ["%d/%m/%Y", "MM/DD/YY", "%Y%m%d", "%d %B %Y %H:%M:%S %z", "%F %T%.f"];
    cases(
        1,
        |random| (mutated(random, &DATES), if random.bool() { mutated(random, &formats) } else { String::new() }),
        |(text, format)| {
            let format = DateFormat::parse(format).unwrap_or_default();
            format.to_iso(text);
            for value in format.readings(text).into_iter().chain([time_of_day(text)]).flatten() {
                let ty = match value {
                    Value::Date(_) => Type::Date,
                    Value::Time(_) => Type::Time { digits: 9 },
                    _ => Type::Timestamp { digits: 9, zoned: matches!(value, Value::Instant(_)) },
                };
                assert_eq!(converted(Value::Text(&value.to_string()), ty, false), Some(value.to_string()));
            }
        },
    );
}

#[test]
fn text_that_fits_a_type_fits_it_again_unchanged() {
    let others =
        ["true", "NaN", "-Infinity", "1e308", "1e-320", "00112233-4455-6677-8899-aabbccddeeff", "9223372036854775807"];
    let samples = [&NUMBERS[..], &DATES, &others].concat();
    let types = [
        Type::Bool,
        Type::INT64,
        Type::Float32,
        Type::Float64,
        Type::Decimal { precision: 38, scale: 10 },
        Type::Decimal { precision: 60, scale: -2 },
        Type::Numeric,
        Type::Text { max: Some(12), padded: true },
        Type::Date,
        Type::Time { digits: 3 },
        Type::Timestamp { digits: 0, zoned: false },
        Type::Timestamp { digits: 9, zoned: true },
        Type::Uuid,
    ];
    cases(
        1,
        |random| (mutated(random, &samples), random.bool()),
        |(text, rounding)| {
            for ty in types {
                let Some(once) = converted(Value::Text(text), ty, *rounding) else { continue };
                // Rounding can reach a year that only PostgreSQL has, and that is not read from text.
                if !once.starts_with("10000-") {
                    assert_eq!(converted(Value::Text(&once), ty, false), Some(once), "{ty:?}");
                }
            }
        },
    );
}
