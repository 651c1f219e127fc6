//! Numbers in text, with a decimal point or a decimal comma, and thousands set apart or not.

use std::fmt::NumBuffer;

use super::Way;
use crate::types::Value;

/// The decimal mark of each [`Way`].
pub const MARKS: [char; 2] = ['.', ','];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Number {
    /// Its digits as an integer, if there are at most 18.
    unscaled: i64,
    /// How many digits it has before the mark, leading zeros aside, and after it.
    pub whole: u32,
    pub scale: u32,
    exponent: i32,
    is_negative: bool,
    /// Whether it is written as codes and telephone numbers are: `00501`, `+504`, `(504)`, `555 123`, `12E3`.
    pub may_be_code: bool,
}

impl Number {
    #[inline]
    pub fn read(text: &str, way: Way) -> Option<Self> {
        let mut number = Self::default();
        let mut rest = match text.as_bytes() {
            [b'0'..=b'9', .., b'0'..=b'9'] => text.as_bytes(),
            [b'-', rest @ ..] | [0xE2, 0x88, 0x92, rest @ ..] | [b'(', rest @ .., b')'] | [rest @ .., b'-'] => {
                number.is_negative = true;
                rest
            }
            [b'+', rest @ ..] => {
                number.may_be_code = true;
                rest
            }
            other => other,
        };
        let has_zero = rest.first() == Some(&b'0');
        let first = number.take_digits(&mut rest);
        number.whole = first;
        let (mut groups, mut is_spaced) = (0, false);
        while let Some(after) = after_separator(rest, way) {
            is_spaced |= rest[0] == b' ';
            rest = after;
            if has_zero || !(1..=3).contains(&first) || number.take_digits(&mut rest) != 3 {
                return None;
            }
            groups += 1;
        }
        number.whole += 3 * groups;
        if rest.first() == Some(&(MARKS[way] as u8)) {
            rest = &rest[1..];
            number.scale = Some(number.take_digits(&mut rest)).filter(|digits| *digits > 0)?;
        }
        let is_bracketed = text.ends_with([')', '-']) && groups == 0;
        number.may_be_code |= has_zero && first > 1 || (is_spaced || is_bracketed) && number.scale == 0;
        match rest {
            _ if number.whole + number.scale == 0 => return None,
            [] => {}
            [b'e' | b'E', exponent @ ..] => {
                number.exponent =
                    str::from_utf8(exponent).ok()?.parse::<i16>().ok().filter(|x| (-400..400).contains(x))?.into();
                number.may_be_code |= number.scale == 0 && exponent[0].is_ascii_digit();
            }
            _ => return None,
        }
        Some(number)
    }

    #[inline]
    fn take_digits(&mut self, rest: &mut &[u8]) -> u32 {
        let mut count = 0;
        while let [digit @ b'0'..=b'9', after @ ..] = *rest {
            self.unscaled = self.unscaled.wrapping_mul(10).wrapping_add((digit - b'0').into());
            (*rest, count) = (after, count + 1);
        }
        count
    }

    /// What `text` is with a decimal point, and with a decimal comma.
    #[inline]
    pub fn readings(text: &str) -> [Option<Self>; 2] {
        [Self::read(text, 0), Self::read(text, 1)]
    }

    /// The digits that a column needs for it, before the mark and after.
    pub fn size(&self) -> (u32, u32) {
        (self.whole.saturating_add_signed(self.exponent), self.scale.saturating_add_signed(-self.exponent))
    }

    /// Its value. A long one is spelled out in `scratch`, from the `text` that it was read from.
    #[inline]
    pub fn value<'a>(&self, text: &str, scratch: &'a mut String) -> Value<'a> {
        if self.whole + self.scale <= 18 && self.exponent == 0 {
            let signed = if self.is_negative { -self.unscaled } else { self.unscaled };
            return if self.scale == 0 { Value::Int(signed) } else { Value::Decimal(signed.into(), self.scale as u8) };
        }
        scratch.clear();
        scratch.extend(self.is_negative.then_some('-'));
        scratch.extend(text.chars().filter(char::is_ascii_digit).take((self.whole + self.scale) as usize));
        scratch.extend(["e", (self.exponent - self.scale as i32).format_into(&mut NumBuffer::new())]);
        Value::Text(scratch)
    }
}

/// What follows a thousands separator: the other mark, an apostrophe, or a space of any width.
#[inline]
fn after_separator(bytes: &[u8], way: Way) -> Option<&[u8]> {
    match bytes {
        [mark, rest @ ..] if *mark == MARKS[1 - way] as u8 => Some(rest),
        [b' ' | b'\'', rest @ ..] | [0xC2, 0xA0, rest @ ..] | [0xE2, 0x80, 0x89 | 0x99 | 0xAF, rest @ ..] => Some(rest),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::{Type, convert};

    #[test]
    fn each_mark_gives_its_own_reading() {
        for (text, expected) in [
            ("1234", "1234 1234"),
            ("1.234", "1.234 1234"),
            ("0.234", "0.234 ?"),
            ("-1.234,50", "? -1234.50"),
            ("1,234,567.8", "1234567.8 ?"),
            ("1\u{a0}234,5", "? 1234.5"),
            ("(12.5)", "-12.5 ?"),
            ("12,5-", "? -12.5"),
            (",5", "? 0.5"),
            ("1,5E-3", "? 0.0015"),
            ("12345678901234567890.5", "12345678901234567890.5 ?"),
            ("12,34,5", "? ?"),
            ("1.", "? ?"),
            ("1e", "? ?"),
            ("-", "? ?"),
        ] {
            let shown = |number: Option<Number>| match number {
                Some(number) => {
                    let [mut one, mut other] = [String::new(), String::new()];
                    convert(number.value(text, &mut one), Type::Numeric, false, &mut other).unwrap().to_string()
                }
                None => "?".to_owned(),
            };
            assert_eq!(Number::readings(text).map(shown).join(" "), expected, "{text}");
        }
    }
}
