//! Random values through binary COPY, and damaged messages.

use fastrand::Rng;

use super::decode::Decoder;
use super::encode::Encoder;
use super::types::known;
use crate::fuzz::{self, cases, pick};
use crate::types::{Batch, Column, Type, Value, fit};

/// A column, and the text of a value that it holds.
fn sample(random: &mut Rng) -> (Column, String) {
    let precision = random.usize(1..50);
    let (scale, mut modifier) = (random.usize(..=precision), -1);
    let (base, text) = match random.u8(..12) {
        0 => ("int2", fuzz::integer(random, 16).to_string()),
        1 => ("int8", fuzz::integer(random, 64).to_string()),
        2 => ("float8", Value::Float64(f64::from_bits(random.u64(..))).to_string()),
        3 => ("numeric", fuzz::decimal(random, 60, scale)),
        4 | 5 => {
            modifier = ((precision << 16 | scale) + 4) as i32;
            ("numeric", fuzz::decimal(random, precision - scale, scale))
        }
        6 => ("date", fuzz::clock(random).date().to_string()),
        7 => ("timestamp", fuzz::shown(fuzz::clock(random))),
        8 => ("time", fuzz::shown(fuzz::clock(random))[11..].to_owned()),
        9 => ("text", fuzz::noise(random, 9).replace('\0', "")),
        10 => ("uuid", uuid::Uuid::from_u128(random.u128(..)).to_string()),
        _ => {
            let (base, text) = pick(random, &[("float4", "9.8"), ("bool", "true"), ("numeric", "NaN")]);
            (base, text.to_owned())
        }
    };
    (known("c", base, modifier).unwrap(), text)
}

fn encoded(column: &Column, text: &str) -> Vec<u8> {
    let (given, mut fitted) = (Batch::of_row([&Column::of("", Type::TEXT)], &[Value::Text(text)]), Batch::empty(1));
    fit(&given.unwrap(), 0, column, false, &mut fitted).unwrap();
    Encoder::new(std::slice::from_ref(column)).encode(&fitted).into()
}

fn decoded(column: &Column, message: &[u8]) -> crate::Result<Vec<String>> {
    let mut decoder = Decoder::new(std::slice::from_ref(column));
    decoder.push(message)?;
    let rows = decoder.rows.take()?;
    Ok((0..rows.len).map(|row| rows.column(0).get(row).to_string()).collect())
}

#[test]
fn a_value_comes_back_as_it_went() {
    cases(1, sample, |(column, text)| assert_eq!(decoded(column, &encoded(column, text)).unwrap(), [text.as_str()]));
}

#[test]
fn a_damaged_message_gives_a_row_or_an_error() {
    let make = |random: &mut Rng| {
        let (column, text) = sample(random);
        let mut message = encoded(&column, &text);
        for _ in 0..random.u8(1..4) {
            let (at, any) = (random.usize(..message.len()), random.u8(..));
            message[at] = pick(random, &[0, 0x7f, 0x80, 0xff, any]);
        }
        message.truncate(if random.u8(..8) == 0 { random.usize(..message.len()) } else { usize::MAX });
        // As when the column changes its type under a run.
        (if random.u8(..4) == 0 { sample(random).0 } else { column }, message)
    };
    cases(1, make, |(column, message)| assert!(decoded(column, message).unwrap_or_default().len() <= 1));
}
