//! Exact decimal arithmetic: just enough to move digits between scales without losing one.

use std::fmt::{self, NumBuffer};

/// What stands for NaN in an array of 128-bit decimals. It has 39 digits, so no value can be it.
pub const NAN: i128 = i128::MAX;

/// PostgreSQL's limit on the digits before a point, and so ours on an exponent.
const MOST_DIGITS: i32 = 131_072;

pub const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut i = 1;
    while i < powers.len() {
        powers[i] = powers[i - 1] * 10;
        i += 1;
    }
    powers
};

/// A decimal of any size: `digits` as a whole number, of which the last `scale` follow the point.
#[derive(Clone, Debug)]
pub struct Digits {
    pub negative: bool,
    /// ASCII digits with no leading zero. Zero has none.
    pub digits: Vec<u8>,
    pub scale: i32,
}

impl Digits {
    pub fn scaled(value: i128, scale: u8) -> Self {
        let digits =
            if value == 0 { Vec::new() } else { value.unsigned_abs().format_into(&mut NumBuffer::new()).into() };
        Self { negative: value < 0, digits, scale: scale.into() }
    }

    /// Reads a number with an optional sign, point and exponent.
    pub fn parse(text: &str) -> Option<Self> {
        let (number, exponent) = match text.split_once(['e', 'E']) {
            Some((number, exponent)) => (number, exponent.parse::<i32>().ok()?),
            None => (text, 0),
        };
        let unsigned = number.trim_prefix(['-', '+']);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let all = whole.bytes().chain(fraction.bytes());
        let valid = whole.len() + fraction.len() > 0 && all.clone().all(|byte| byte.is_ascii_digit());
        (valid && (-MOST_DIGITS..=MOST_DIGITS).contains(&exponent)).then(|| Self {
            negative: number.starts_with('-'),
            digits: all.skip_while(|&digit| digit == b'0').collect(),
            scale: fraction.len() as i32 - exponent,
        })
    }

    /// The shortest decimal that reads back as `float`, which must be finite.
    pub fn of_float(float: impl ryu::Float) -> Self {
        Self::parse(ryu::Buffer::new().format_finite(float)).expect("ryu writes a number").trimmed()
    }

    /// The same number with no zeros at its end.
    #[must_use]
    pub fn trimmed(mut self) -> Self {
        while self.digits.pop_if(|digit| *digit == b'0').is_some() {
            self.scale -= 1;
        }
        if self.digits.is_empty() {
            (self.negative, self.scale) = (false, 0);
        }
        self
    }

    /// The same number with `scale` digits after the point. Fails if that loses a digit, unless
    /// `rounding`, which takes halves away from zero.
    pub fn rescaled(mut self, scale: i32, rounding: bool) -> Option<Self> {
        let length = self.digits.len() as i32 + scale - self.scale;
        let dropped = self.digits.split_off((length.max(0) as usize).min(self.digits.len()));
        if !rounding && dropped.iter().any(|&digit| digit != b'0') {
            return None;
        }
        if length >= 0 && dropped.first().is_some_and(|&digit| digit >= b'5') {
            let nines = self.digits.iter().rev().take_while(|&&digit| digit == b'9').count();
            let carried = self.digits.len() - nines;
            self.digits[carried..].fill(b'0');
            if carried == 0 { self.digits.insert(0, b'1') } else { self.digits[carried - 1] += 1 }
        } else if !self.digits.is_empty() {
            self.digits.resize(length as usize, b'0');
        }
        Some(Self { scale, ..self })
    }

    /// The digits as an integer, ignoring the scale.
    pub fn unscaled(&self) -> Option<i128> {
        let add = |sum: i128, digit: &u8| sum.checked_mul(10)?.checked_add((digit - b'0').into());
        self.digits.iter().try_fold(0, add).map(|sum| if self.negative { -sum } else { sum })
    }

    pub fn is_same_number(&self, other: &Self) -> bool {
        let (a, b) = (self.clone().trimmed(), other.clone().trimmed());
        (a.negative, a.digits, a.scale) == (b.negative, b.digits, b.scale)
    }
}

impl fmt::Display for Digits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = str::from_utf8(&self.digits).expect("digits are ASCII");
        let sign = if self.negative && !digits.is_empty() { "-" } else { "" };
        let zeros = |count: usize| "0".repeat(count);
        match usize::try_from(self.scale) {
            Ok(scale @ 1..) if scale >= digits.len() => write!(f, "{sign}0.{}{digits}", zeros(scale - digits.len())),
            Ok(scale @ 1..) => {
                let (whole, fraction) = digits.split_at(digits.len() - scale);
                write!(f, "{sign}{whole}.{fraction}")
            }
            _ if digits.is_empty() => f.write_str("0"),
            _ => write!(f, "{sign}{digits}{}", zeros(self.scale.unsigned_abs() as usize)),
        }
    }
}

/// Plain digits without the zeros that end their fraction.
pub fn trim_zeros(text: &str) -> &str {
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }
}

/// The double with the same shortest decimal form, so that 9.8 stays 9.8.
pub fn widen(float: f32) -> f64 {
    ryu::Buffer::new().format(float).parse().expect("ryu writes a number")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rescaling_is_exact_or_rounds_halves_away_from_zero() {
        for (text, scale, exact, rounded) in [
            ("1.5", 3, Some("1.500"), "1.500"),
            ("-9.995", 2, None, "-10.00"),
            ("0.005", 2, None, "0.01"),
            ("-0.0005", 2, None, "0.00"),
            ("1e3", 0, Some("1000"), "1000"),
            ("1250", -2, None, "1300"),
            ("0.000", 1, Some("0.0"), "0.0"),
            ("1.2349", 3, None, "1.235"),
        ] {
            let rescale = |rounding| Digits::parse(text).unwrap().rescaled(scale, rounding).map(|d| d.to_string());
            assert_eq!(rescale(false).as_deref(), exact, "{text}");
            assert_eq!(rescale(true).as_deref(), Some(rounded), "{text}");
        }
    }

    #[test]
    fn only_numbers_parse() {
        for text in ["", ".", "-", "1.2.3", "1e", "0x1", "1 2", "--1", "1e999999999"] {
            assert!(Digits::parse(text).is_none(), "{text}");
        }
    }
}
