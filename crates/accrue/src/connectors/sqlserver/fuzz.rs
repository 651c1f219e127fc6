//! Random values of TDS: valid ones there and back, and any that the wire has room for.

use fastrand::Rng;
use mssql_tds::datatypes::column_values::{
    ColumnValues as Sent, SqlDateTime, SqlDateTime2, SqlMoney, SqlSmallDateTime, SqlTime,
};
use mssql_tds::datatypes::decoder::DecimalParts;
use mssql_tds::datatypes::row_writer::{RowWriter, write_column_value};

use super::decode::Decoder;
use super::encode::encode;
use super::types;
use crate::fuzz::{self, cases};
use crate::types::{Batch, Column, Type, Value, fit};

/// The value's text, or `None` if its row is bad.
fn decoded(sent: Sent, column: &Column) -> Option<String> {
    let mut decoder = Decoder::new(std::slice::from_ref(column));
    write_column_value(&mut decoder, 0, sent);
    decoder.end_row();
    let rows = decoder.rows.take().unwrap();
    rows.faults.is_empty().then(|| rows.column(0).get(0).to_string())
}

/// A column, and the text of a value that it holds.
fn sample(random: &mut Rng) -> (Column, String) {
    let (precision, at) = (random.usize(1..=38), fuzz::shown(fuzz::clock(random)));
    let scale = random.usize(..=precision);
    let (base, sizes, text): (_, &[u32], _) = match random.u8(..8) {
        0 => ("bigint", &[], fuzz::integer(random, 64).to_string()),
        1 => ("decimal", &[precision as u32, scale as u32], fuzz::decimal(random, precision - scale, scale)),
        2 => ("money", &[], fuzz::decimal(random, 14, 4)),
        3 => ("nvarchar", &[4000], fuzz::noise(random, 9)),
        4 => ("date", &[], at[..10].to_owned()),
        5 => ("time", &[7], at[11..].to_owned()),
        6 => ("datetime2", &[7], at),
        _ => ("datetimeoffset", &[7], at + "+00:00"),
    };
    (types::column("c", base, sizes), text)
}

#[test]
fn a_value_comes_back_as_it_went() {
    cases(1, sample, |(column, text)| {
        let (given, mut fitted) = (Batch::of_row([&Column::of("", Type::TEXT)], &[Value::Text(text)]), Batch::empty(1));
        fit(&given.unwrap(), 0, column, false, &mut fitted).unwrap();
        assert_eq!(decoded(encode(fitted.column(0).get(0), column, 7), column).as_ref(), Some(text));
    });
}

#[test]
fn what_no_column_would_send_is_a_value_or_a_bad_row() {
    let make = |random: &mut Rng| {
        let mut bits = |bits| fuzz::integer(random, bits) & (i128::MAX >> (127 - bits.min(127)));
        let time = SqlTime { time_nanoseconds: bits(40) as u64, scale: 7 };
        let sent = match bits(8) % 7 {
            0 => Sent::Time(time),
            1 => Sent::DateTime2(SqlDateTime2 { days: bits(24) as u32, time }),
            2 => Sent::DateTime(SqlDateTime { days: bits(32) as i32, time: bits(32) as u32 }),
            3 => Sent::SmallDateTime(SqlSmallDateTime { days: bits(16) as u16, time: bits(16) as u16 }),
            4 => Sent::Money(SqlMoney { lsb_part: bits(32) as i32, msb_part: bits(32) as i32 }),
            5 => Sent::Decimal(DecimalParts::new(bits(2) > 1, 38, bits(8) as u8 % 39, bits(128) as u128)),
            _ => Sent::Bytes(bits(64).to_le_bytes()[..8].to_vec()),
        };
        (sent, sample(random).0)
    };
    cases(1, make, |(sent, column)| assert_ne!(decoded(sent.clone(), column).as_deref(), Some("NULL")));
}
