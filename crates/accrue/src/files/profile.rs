//! What the cells of a column can all be read as, and reading them so.

use serde::{Deserialize, Serialize};

use super::Options;
use super::grid::{Cell, Kind};
use super::set::Wanted;
use crate::Problem;
use crate::problem::problem;
use crate::types::spelling::dates::{self, DateFormat};
use crate::types::spelling::numbers::{MARKS, Number};
use crate::types::spelling::{Evidence, Way};
use crate::types::{BatchBuilder, Misfit, Type, Value, time};

/// A summary of every cell in a column. Those of several files add up.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Profile {
    /// The cells that are not empty, and those of them that are truth values, times of day and instants.
    pub values: u64,
    truths: u64,
    times: u64,
    instants: u64,
    pub numbers: Evidence,
    /// The most digits before the mark and after it, in each way of reading.
    sizes: [(u32, u32); 2],
    /// Whether some value would lose something as a number, or is text by the file's own word, as `""` is.
    has_codes: bool,
    pub dates: Evidence,
    has_clock: bool,
    has_nanos: bool,
    /// The first value that can only be text.
    odd: Option<String>,
}

fn truth(text: &str) -> Option<bool> {
    let is = |words: [&str; 2]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
    is(["true", "verdadero"]).then_some(true).or(is(["false", "falso"]).then_some(false))
}

impl Profile {
    #[inline]
    pub fn add(&mut self, cell: &Cell<'_>, format: &DateFormat) {
        let text = cell.trimmed();
        self.has_codes |= cell.kind == Kind::String || cell.kind == Kind::Text && cell.text.is_empty();
        if text.is_empty() || cell.kind == Kind::Error {
            return;
        }
        self.values += 1;
        let is_number = !text.as_bytes()[0].is_ascii_alphabetic() && self.add_number(cell.kind, text);
        if is_number && !format.is_given() {
            return;
        }
        let dates = format.readings(text);
        self.dates.add(text, &dates);
        match dates[0].or(dates[1]).or_else(|| dates::time_of_day(text)) {
            Some(value @ (Value::Timestamp(moment) | Value::Instant(moment))) => {
                self.instants += u64::from(matches!(value, Value::Instant(_)));
                (self.has_clock, self.has_nanos) = (true, self.has_nanos || moment.nanos > 0);
            }
            Some(Value::Time(nanos)) => {
                (self.times, self.has_nanos) = (self.times + 1, self.has_nanos || nanos % 1000 > 0)
            }
            Some(_) => {}
            None if truth(text).is_some() => self.truths += 1,
            None if self.odd.is_none() && !is_number => self.odd = Some(Value::Text(text).shown()),
            None => {}
        }
    }

    /// Says whether `text` is a number in either reading.
    #[inline]
    fn add_number(&mut self, kind: Kind, text: &str) -> bool {
        // Most are plain digits, which need not be read to be sized.
        if text.bytes().all(|byte| byte.is_ascii_digit()) {
            self.numbers.add(text, &[Some(()); 2]);
            self.sizes.iter_mut().for_each(|most| most.0 = most.0.max(text.len() as u32));
            self.has_codes |= text.len() > 1 && text.starts_with('0');
            return true;
        }
        let numbers = if kind == Kind::Exact { [Number::read(text, 0); 2] } else { Number::readings(text) };
        self.numbers.add(text, &numbers);
        for (most, number) in self.sizes.iter_mut().zip(&numbers) {
            if let Some(number) = number {
                let (whole, scale) = number.size();
                *most = (most.0.max(whole), most.1.max(scale));
                self.has_codes |= number.may_be_code;
            }
        }
        numbers.iter().any(Option::is_some)
    }

    pub fn merge(&mut self, other: &Self) {
        self.values += other.values;
        self.truths += other.truths;
        self.times += other.times;
        self.instants += other.instants;
        self.numbers.merge(&other.numbers);
        self.dates.merge(&other.dates);
        self.sizes =
            [0, 1].map(|way| (self.sizes[way].0.max(other.sizes[way].0), self.sizes[way].1.max(other.sizes[way].1)));
        self.odd = self.odd.take().or_else(|| other.odd.clone());
        self.has_codes |= other.has_codes;
        self.has_clock |= other.has_clock;
        self.has_nanos |= other.has_nanos;
    }

    /// Whether its values are all numbers, and so have a say in how other columns write theirs.
    pub fn is_numeric(&self) -> bool {
        !self.has_codes && self.numbers.count(self.numbers.likelier()) == self.values
    }

    /// Whether some value can only be text, among mostly numbers or dates.
    pub fn has_odd_value(&self) -> bool {
        let numbers = if self.has_codes { 0 } else { self.numbers.count(self.numbers.likelier()) };
        self.odd.is_some() && 2 * numbers.max(self.dates.count(self.dates.likelier())) > self.values
    }

    /// Sizes come in a few steps, so that a table seldom needs widening.
    fn number_type(&self, way: Way) -> Type {
        match self.sizes[way] {
            (..=18, 0) => Type::INT64,
            (whole, scale) => [15, 38]
                .into_iter()
                .find(|&precision| whole + scale <= precision.into())
                .map_or(Type::Numeric, |precision| Type::Decimal { precision, scale: scale as i16 }),
        }
    }

    fn digits(&self) -> u8 {
        if self.has_nanos { 9 } else { 6 }
    }

    fn date_type(&self) -> Type {
        if self.has_clock { Type::Timestamp { digits: self.digits(), zoned: self.instants > 0 } } else { Type::Date }
    }

    /// How to read the column called `name`. `usual` is how the file's other columns write dates and numbers.
    pub fn reader(&self, name: &str, wanted: Option<Wanted>, options: &Options, usual: [Option<Way>; 2]) -> Reader {
        let order = options.dates.way.or(self.dates.choose(usual[0]));
        let mark = options.decimal.or(self.numbers.choose(usual[1]));
        let (likely_order, likely_mark) =
            (order.unwrap_or(self.dates.likelier()), mark.unwrap_or(self.numbers.likelier()));
        let all = |count: u64| count == self.values && count > 0;
        let found = match () {
            () if all(self.dates.count(likely_order)) && (self.instants == 0 || all(self.instants)) => self.date_type(),
            () if all(self.numbers.count(likely_mark)) && !self.has_codes => self.number_type(likely_mark),
            () if all(self.times) => Type::Time { digits: self.digits() },
            () if all(self.truths) && !self.has_codes => Type::Bool,
            () => Type::TEXT,
        };
        let ty = match wanted {
            None => found,
            Some(Wanted { ty: ty @ (Type::Int { .. } | Type::Decimal { .. }), can_widen: true }) => {
                ty.union(self.number_type(likely_mark)).filter(|_| !self.fits(ty, likely_mark)).unwrap_or(ty)
            }
            Some(Wanted { ty: Type::Date, can_widen: true }) => self.date_type(),
            Some(Wanted { ty, .. })
                if ty.is_number() || ty.is_dated() || matches!(ty, Type::Bool | Type::Time { .. }) =>
            {
                ty
            }
            Some(_) => Type::TEXT,
        };
        let doubt = match (&self.dates.doubt, &self.numbers.doubt) {
            (Some(value), _) if ty.is_dated() && order.is_none() => Some(problem!(
                "date_format",
                "the column \"{name}\" has {value}, and its values do not settle whether the day or the month comes first; set date_format to \"%d/%m/%Y\" or \"%m/%d/%Y\"",
                name = name,
                value = value
            )),
            (_, Some(value)) if ty.is_number() && mark.is_none() => Some(problem!(
                "decimal",
                "the column \"{name}\" has {value}, and its values do not settle whether that has decimals or thousands; set decimal to \".\" or \",\"",
                name = name,
                value = value
            )),
            _ => None,
        };
        let mut dates = options.dates.clone();
        dates.way = Some(likely_order);
        // An "n/a" is easily overlooked.
        let odd = self.odd.clone().filter(|_| wanted.is_none() && self.has_odd_value());
        Reader { ty, mark: likely_mark, dates, keeps_zeros: wanted.is_some_and(|wanted| wanted.can_widen), doubt, odd }
    }

    fn fits(&self, ty: Type, way: Way) -> bool {
        let (whole, scale) = self.sizes[way];
        let needed = Type::Decimal { precision: (whole + scale).min(1000) as u16, scale: scale.min(1000) as i16 };
        ty == self.number_type(way) || ty.holds(needed)
    }
}

/// Reads the cells of one column as values of one type.
#[derive(Clone)]
pub struct Reader {
    pub ty: Type,
    mark: Way,
    dates: DateFormat,
    /// Whether the column is a number only because earlier files had no leading zeros.
    keeps_zeros: bool,
    /// Why the reading would be a guess.
    pub doubt: Option<Problem>,
    /// A value that makes text of a column of mostly numbers or dates.
    pub odd: Option<String>,
}

impl Reader {
    /// Whether both are sure of their reading, and it is the same.
    pub fn agrees(&self, other: &Self) -> bool {
        let is_alike = (self.ty, self.keeps_zeros) == (other.ty, other.keeps_zeros)
            && (self.mark == other.mark || !self.ty.is_number())
            && (self.dates == other.dates || !self.ty.is_dated());
        is_alike && self.doubt.is_none() && other.doubt.is_none()
    }

    #[inline]
    pub fn push(&self, cell: &Cell<'_>, column: usize, batch: &mut BatchBuilder, scratch: &mut String) {
        match cell.kind {
            Kind::Null => return batch.push(column, Value::Null),
            Kind::Error => {
                return batch.fault(
                    column,
                    Some(cell.text.to_string()),
                    Misfit::Failed("the cell holds an error".to_owned()),
                );
            }
            _ if self.ty.is_text() => return batch.push(column, Value::Text(&cell.text)),
            _ => {}
        }
        let text = cell.trimmed();
        let value = match self.ty {
            // The commonest cells, as the arms below would read them.
            Type::Int { min, max } if let Some(x) = plain_integer(text).filter(|x| (min..=max).contains(x)) => {
                return batch.push(column, Value::Int(x));
            }
            Type::Date if let Some(days) = time::parse_iso_date(text).filter(|_| !self.dates.is_given()) => {
                return batch.push(column, Value::Date(days));
            }
            _ if text.is_empty() => Some(Value::Null),
            Type::Date | Type::Timestamp { .. } => self.dates.read(text),
            Type::Time { .. } => dates::time_of_day(text),
            Type::Bool => truth(text).or_else(|| yes_or_no(text)).map(Value::Bool),
            _ => match Number::read(text, if cell.kind == Kind::Exact { 0 } else { self.mark }) {
                Some(number) if number.may_be_code && self.keeps_zeros && text.starts_with('0') => {
                    let reason = "the column holds numbers, which keep no leading zeros; make it text";
                    return batch.fault(column, Some(text.to_owned()), Misfit::Failed(reason.to_owned()));
                }
                Some(number) => Some(number.value(text, scratch)),
                None if Number::read(text, 1 - self.mark).is_some() => {
                    let reason = format!("the column's decimal mark is \"{}\"", MARKS[self.mark]);
                    return batch.fault(column, Some(text.to_owned()), Misfit::Failed(reason));
                }
                None => None,
            },
        };
        // What is left may yet be a database's spelling, such as NaN or t.
        batch.convert(column, value.unwrap_or(Value::Text(text)));
    }
}

#[inline]
fn plain_integer(text: &str) -> Option<i64> {
    let is_plain = matches!(text.as_bytes(), [b'0'] | [b'1'..=b'9', ..]) && text.len() <= 18;
    let next = |sum: i64, digit: u8| digit.is_ascii_digit().then(|| sum * 10 + i64::from(digit - b'0'));
    is_plain.then(|| text.bytes().try_fold(0, next))?
}

fn yes_or_no(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "yes" | "y" | "sí" | "si" => Some(true),
        "no" | "n" => Some(false),
        _ => None,
    }
}
