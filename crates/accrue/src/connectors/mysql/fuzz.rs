//! Random values of the binary protocol, into columns of their own type and of others.

use fastrand::Rng;
use mysql_async::Value as Sent;
use mysql_async::consts::ColumnType;

use super::decode;
use crate::fuzz::{self, cases, pick};
use crate::types::{BatchBuilder, Column, Type};

/// The value's text, or `None` if its row is bad.
fn decoded(sent: &Sent, ty: Type) -> Option<String> {
    let described = [mysql_async::Column::new(ColumnType::MYSQL_TYPE_NULL)];
    let (row, mut rows) = (mysql_common::row::new_row(vec![sent.clone()], described.into()), BatchBuilder::new([ty]));
    decode::push(&row, &[Column::of("c", ty)], &mut rows);
    let rows = rows.take().unwrap();
    rows.faults.is_empty().then(|| rows.column(0).get(0).to_string())
}

/// A value, its type and its text.
fn sample(random: &mut Rng) -> (Sent, Type, String) {
    let (precision, at) = (random.usize(1..=65), fuzz::clock(random));
    let scale = random.usize(..=precision.min(30));
    let [month, day, hours, minutes, seconds] =
        [at.month(), at.day(), at.hour(), at.minute(), at.second()].map(|x| x as u8);
    let micros = at.subsec_nanosecond() as u32 / 1000;
    let (number, digits) = (fuzz::integer(random, 64), fuzz::decimal(random, precision - scale, scale));
    match random.u8(..5) {
        0 => (Sent::Int(number as i64), Type::INT64, number.to_string()),
        1 => (Sent::UInt(number as u64), Type::Decimal { precision: 20, scale: 0 }, (number as u64).to_string()),
        2 => (
            Sent::Date(at.year() as u16, month, day, hours, minutes, seconds, micros),
            Type::Timestamp { digits: 6, zoned: false },
            fuzz::shown(at),
        ),
        3 => (
            Sent::Time(false, 0, hours, minutes, seconds, micros),
            Type::Time { digits: 6 },
            fuzz::shown(at)[11..].to_owned(),
        ),
        _ => (
            Sent::Bytes(digits.clone().into()),
            Type::Decimal { precision: precision as u16, scale: scale as i16 },
            digits,
        ),
    }
}

#[test]
fn a_value_is_what_was_sent() {
    cases(1, sample, |(sent, ty, text)| assert_eq!(decoded(sent, *ty).as_ref(), Some(text)));
}

#[test]
fn what_no_column_would_send_is_a_value_or_a_bad_row() {
    let make = |random: &mut Rng| {
        let (sent, ty, text) = sample(random);
        let [a, b, c, d, e] = [(); 5].map(|()| random.u8(..) >> random.u8(..8));
        let sent = match random.u8(..6) {
            0 => Sent::Date(random.u16(..) >> random.u8(..16), a, b, c, d, e, random.u32(..)),
            1 => Sent::Time(random.bool(), random.u32(..) >> random.u8(5..32), a, b, c, random.u32(..)),
            2 => Sent::Bytes(vec![a, b, c]),
            3 => Sent::Bytes(fuzz::mutated(random, &[&text]).into()),
            4 => Sent::Double(f64::from_bits(random.u64(..))),
            _ => sent,
        };
        (sent, pick(random, &[ty, ty, Type::Date, Type::TEXT, Type::Bytes, Type::Bool, Type::Float32]))
    };
    cases(1, make, |(sent, ty)| assert!(*ty == Type::TEXT || decoded(sent, *ty).as_deref() != Some("NULL")));
}
