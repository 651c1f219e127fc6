//! Seeded random tests of all that accrue parses or decodes. A connector's are in its own `fuzz.rs`.
//!
//! `ACCRUE_TEST_CASES` says how many inputs each test tries, and `ACCRUE_TEST_SEED` gives others.

mod connections;
mod expressions;
mod projects;
mod state;
mod values;

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// Checks inputs from `make`, one for every `cost` cases. A failure shows the shortest that panicked.
pub fn cases<T: Debug>(cost: u64, mut make: impl FnMut(&mut Rng) -> T, check: impl Fn(&T)) {
    let number = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let (mut random, mut failures) = (Rng::with_seed(number("ACCRUE_TEST_SEED", 1)), Vec::new());
    for _ in 0..number("ACCRUE_TEST_CASES", 5000) / cost {
        let input = make(&mut random);
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| check(&input))) {
            failures.push(format!("input {input:?}\n{}", panic.downcast_ref::<String>().map_or("", String::as_str)));
        }
    }
    failures.sort_by_key(String::len);
    assert!(failures.is_empty(), "{} inputs fail\n{}", failures.len(), failures[..failures.len().min(5)].join("\n"));
}

/// What parsers trip over.
const AWKWARD: &str = "0|1|9|00|-|+|.|,|:|;|/|\\|'|\"|`|(|)|[|]|{|}|${|=|@|?|#|&|%|%4|*| |\t|\n|\r\n|\0|e|T|Z|é|İ|ß|東|🙂|\u{a0}|\
    \u{2212}|\u{feff}|--|/*|$$|://|2147483648|9223372036854775807|18446744073709551616|99999999999999999999999999999999999999";

/// Up to `most` awkward pieces.
pub fn noise(random: &mut Rng, most: usize) -> String {
    let pieces: Vec<&str> = AWKWARD.split('|').collect();
    (0..random.usize(1..=most)).map(|_| pick(random, &pieces)).collect()
}

pub fn pick<T: Clone>(random: &mut Rng, among: &[T]) -> T {
    among[random.usize(..among.len())].clone()
}

/// One of `samples`, with a few stretches cut out, or replaced by noise or by a stretch of another.
pub fn mutated(random: &mut Rng, samples: &[&str]) -> String {
    let stretch = |random: &mut Rng, text: &str, most: usize| {
        let start = random.usize(..=text.len());
        text.floor_char_boundary(start)..text.floor_char_boundary(start + random.usize(..=most))
    };
    let mut text = pick(random, samples).to_owned();
    for _ in 0..random.u8(1..4) {
        let other = pick(random, samples);
        let new = match random.u8(..4) {
            0 => String::new(),
            1 => other[stretch(random, other, 30)].to_owned(),
            _ => noise(random, 2),
        };
        text.replace_range(stretch(random, &text, 3), &new);
    }
    text
}

/// An integer of `bits` bits with a sign, which is as likely to be short as long, and often an extreme.
pub fn integer(random: &mut Rng, bits: u32) -> i128 {
    let (least, most) = (i128::MIN >> (128 - bits), i128::MAX >> (128 - bits));
    match random.u8(..10) {
        0 => least + random.i128(0..2),
        1 => most - random.i128(0..2),
        _ => random.i128(least..=most) >> random.u32(..bits),
    }
}

/// A decimal in plain digits, with up to `whole` before the point and just `scale` after it.
pub fn decimal(random: &mut Rng, whole: usize, scale: usize) -> String {
    let (whole, zeros) = (random.usize(..=whole), random.u8(..10));
    let mut digits = |count| (0..count).map(|_| if random.u8(..10) < zeros { '0' } else { random.digit(10) }).collect();
    let [whole, fraction]: [String; 2] = [digits(whole), digits(scale)];
    let plain = format!("{:0>1}.{fraction}", whole.trim_start_matches('0')).trim_end_matches('.').to_owned();
    if plain.contains(|c| ('1'..='9').contains(&c)) && random.bool() { format!("-{plain}") } else { plain }
}

/// A clock reading to the microsecond, in the years 1 to 9999.
pub fn clock(random: &mut Rng) -> jiff::civil::DateTime {
    let first = jiff::civil::date(1, 1, 1).at(0, 0, 0, 0);
    first + jiff::SignedDuration::from_micros(random.i64(0..3_652_059 * 86_400_000_000))
}

/// A clock reading as a [`Value`](crate::types::Value) is shown, worked out without our own calendar.
pub fn shown(clock: jiff::civil::DateTime) -> String {
    format!("{clock:.6}").replace('T', " ").trim_end_matches(".000000").to_owned()
}
