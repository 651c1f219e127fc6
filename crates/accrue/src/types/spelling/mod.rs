//! Dates and numbers as people write them.
//!
//! `03/04/2026` and `1.234` each have two readings. A value is read both ways, and the [`Evidence`] of
//! a whole column decides which of them holds for all its values.

pub mod dates;
pub mod numbers;

use serde::{Deserialize, Serialize};

/// Which of two readings holds: day first or month first, a decimal point or a decimal comma.
pub type Way = usize;

/// How the values of a column can be read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    /// How many can be read both ways, and how many in only one.
    both: u64,
    only: [u64; 2],
    /// A value whose two readings differ.
    pub doubt: Option<String>,
}

impl Evidence {
    #[inline]
    pub fn add<T: PartialEq>(&mut self, text: &str, readings: &[Option<T>; 2]) {
        match readings {
            [Some(first), Some(second)] => {
                self.both += 1;
                if self.doubt.is_none() && first != second {
                    self.doubt = Some(text.to_owned());
                }
            }
            [Some(_), None] => self.only[0] += 1,
            [None, Some(_)] => self.only[1] += 1,
            [None, None] => {}
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.both += other.both;
        self.only = [0, 1].map(|way| self.only[way] + other.only[way]);
        self.doubt = self.doubt.take().or_else(|| other.doubt.clone());
    }

    /// How many values have this reading.
    pub fn count(&self, way: Way) -> u64 {
        self.both + self.only[way]
    }

    /// The way that some value needs, if none needs the other.
    pub fn settled(&self) -> Option<Way> {
        (0..2).find(|&way| self.only[way] > 0 && self.only[1 - way] == 0)
    }

    /// The way to read the column, unless that would be a guess. Where its values are silent, `otherwise` decides.
    pub fn choose(&self, otherwise: Option<Way>) -> Option<Way> {
        match self.doubt {
            None => Some(self.likelier()),
            Some(_) => self.settled().or(otherwise.filter(|_| self.only == [0, 0])),
        }
    }

    pub fn likelier(&self) -> Way {
        usize::from(self.only[1] > self.only[0])
    }
}
