//! The rows of a report that are not data: totals, notes, units, and more of the header.
//!
//! Those that the file proves to be so are left out. One that only looks so stops the run, until `extra_rows` says.

use serde::{Deserialize, Serialize};

use super::Options;
use super::grid::{Cell, Row, is_value};
use super::profile::Profile;
use super::totals::{self, Sums};
use crate::types::Value;

/// What stands for a missing value, in a row that is data.
const BLANKS: [&str; 12] = ["n/a", "#n/a", "na", "n.a.", "nan", "null", "none", "\\n", "-", "?", "n/d", "s/d"];
/// A file with more rows like these is no report, and they are its data.
const MOST_SUSPECTS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Choice {
    Skip,
    Keep,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Extras {
    /// The lines that are left out, in order.
    pub lines: Vec<u64>,
    /// A line that may or may not be data, and the words in it that say so.
    pub doubt: Option<(u64, String)>,
}

impl Extras {
    #[inline]
    pub fn has(&self, line: u64) -> bool {
        self.lines.binary_search(&line).is_ok()
    }

    pub fn notice(&self) -> Option<String> {
        Some(match self.lines[..] {
            [] => return None,
            [line] => format!("row {line} is left out, as a total, a note or part of the header"),
            [first, ..] => {
                format!("{} rows are left out as totals, notes or headers, from row {first} on", self.lines.len())
            }
        })
    }
}

enum Sign {
    /// It repeats the header, or names the columns that the header leaves without a name.
    Header,
    /// It has only words, and one where other rows have numbers or dates.
    Words,
    /// It has a total's label, and adds up so many rows. A plain one starts with that and has no other words.
    Label { rows: u64, is_plain: bool },
}

struct Suspect {
    line: u64,
    sign: Sign,
    /// The cell that shows it.
    column: usize,
    text: String,
}

/// Goes through the rows of a file that has been profiled.
pub struct Search<'a> {
    /// The columns' names, which the second row of a header may complete.
    pub names: Vec<String>,
    profiles: &'a [Profile],
    /// Adding up takes time, so it is done only for a file with a label.
    sums: Option<Sums>,
    suspects: Vec<Suspect>,
    /// For each column, the words in rows that are under no suspicion.
    has_words: Vec<bool>,
    last_line: u64,
    last_data_line: u64,
}

fn has_letters(cell: &Cell<'_>) -> bool {
    cell.text.contains(char::is_alphabetic)
}

fn filled<'a>(row: Row<'a>) -> impl Iterator<Item = (usize, &'a str)> {
    row.cells.iter().map(Cell::trimmed).enumerate().filter(|(_, text)| !text.is_empty())
}

impl<'a> Search<'a> {
    pub fn new(names: Vec<String>, profiles: &'a [Profile], has_labels: bool) -> Self {
        let (sums, has_words) = (has_labels.then(Sums::default), vec![false; profiles.len()]);
        Self { names, profiles, sums, suspects: Vec::new(), has_words, last_line: 0, last_data_line: 0 }
    }

    pub fn add(&mut self, row: Row<'_>) {
        if self.suspects.len() > MOST_SUSPECTS {
            return;
        }
        match self.examine(row) {
            Some((sign, column)) => {
                let text = row.cells[column].trimmed().chars().take(100).collect();
                self.suspects.push(Suspect { line: row.line, sign, column, text });
            }
            None => {
                self.sums.iter_mut().for_each(|sums| sums.add(row));
                self.has_words.iter_mut().zip(row.cells).for_each(|(has, cell)| *has = *has || has_letters(cell));
                self.last_data_line = if filled(row).nth(1).is_some() { row.line } else { self.last_data_line };
            }
        }
        self.last_line = row.line;
    }

    fn examine(&mut self, row: Row<'_>) -> Option<(Sign, usize)> {
        if row.repeats(&self.names) {
            return Some((Sign::Header, 0));
        }
        // Words alone are suspect under the header, or with nothing beside them.
        let is_first = self.last_line == 0;
        let is_stray = |&(column, text): &(usize, &str)| {
            self.profiles.get(column).is_some_and(Profile::has_odd_value)
                && !BLANKS.iter().any(|blank| text.eq_ignore_ascii_case(blank))
        };
        let may_be_words = self.names.len() > 1 && (is_first || filled(row).nth(1).is_none());
        let stray = filled(row).find(is_stray).filter(|_| may_be_words && !filled(row).any(|(_, text)| is_value(text)));
        match (stray, self.sums.as_mut().zip(totals::label(row.cells))) {
            (Some((column, _)), _) if is_first => {
                Some((if self.complete_names(row) { Sign::Header } else { Sign::Words }, column))
            }
            (_, Some((sums, column))) => {
                let is_alone = row.cells.iter().filter(|cell| has_letters(cell)).count() == 1;
                let is_plain = is_alone && filled(row).all(|(other, _)| other >= column);
                Some((Sign::Label { rows: sums.close(row), is_plain }, column))
            }
            (stray, None) => stray.map(|(column, _)| (Sign::Words, column)),
        }
    }

    /// Takes `row` for the names, if the header is of merged cells that group them. Says whether it did.
    fn complete_names(&mut self, row: Row<'_>) -> bool {
        let groups = self.names.clone();
        if !filled(row).any(|(column, _)| column > 0 && groups.get(column).is_some_and(String::is_empty)) {
            return false;
        }
        for (column, text) in filled(row).filter(|(column, _)| *column < groups.len()) {
            let is_repeated = filled(row).any(|(other, same)| other != column && same == text);
            let group = groups[..=column].iter().rfind(|group| !group.is_empty()).filter(|_| is_repeated);
            let own = super::grid::name_in(&row.cells[column]);
            self.names[column] = group.map_or(own.clone(), |group| format!("{group} {own}"));
        }
        true
    }

    pub fn verdict(&self, options: &Options) -> Extras {
        // A filter that names such a row is there to deal with them.
        let is_named = |suspect: &Suspect| {
            options.filtered.iter().any(|text| totals::is_label(text) || text.eq_ignore_ascii_case(&suspect.text))
        };
        let is_left_alone = self.suspects.len() > MOST_SUSPECTS || self.suspects.iter().any(is_named);

        // Among other companies, one called Total may match the rows above it by chance, but seldom.
        let sizes = self.suspects.iter().filter_map(|suspect| match suspect.sign {
            Sign::Label { rows, .. } => Some(rows),
            _ => None,
        });
        let is_grouped = sizes.clone().any(|rows| rows > 1)
            && 2 * sizes.clone().filter(|rows| *rows > 0).count() > sizes.clone().count();
        let is_closed = self.suspects.last().is_some_and(|last| last.line > self.last_data_line);
        // Whether a row is sure not to be data, or only looks so. `None` is data.
        let is_sure = |suspect: &Suspect| match suspect.sign {
            Sign::Header => Some(true),
            _ if is_left_alone && options.extra_rows.is_none() => None,
            Sign::Words => Some(false),
            Sign::Label { rows, is_plain } if self.is_out_of_place(suspect) => Some(is_plain && rows > 0),
            Sign::Label { rows: 2.., is_plain } if suspect.line == self.last_line => Some(is_plain),
            Sign::Label { rows, is_plain } if is_grouped && (is_plain || rows > 0) => {
                Some(is_plain && rows > 0 && is_closed)
            }
            Sign::Label { .. } => None,
        };
        let mut extras = Extras::default();
        for (suspect, is_sure) in self.suspects.iter().filter_map(|suspect| Some((suspect, is_sure(suspect)?))) {
            if is_sure || options.extra_rows == Some(Choice::Skip) {
                extras.lines.push(suspect.line);
            } else {
                extras.doubt.get_or_insert_with(|| (suspect.line, Value::Text(&suspect.text).shown()));
            }
        }
        extras
    }

    /// Whether its words stand in a column of numbers or dates.
    fn is_out_of_place(&self, Suspect { column, .. }: &Suspect) -> bool {
        self.profiles.get(*column).is_some_and(|profile| profile.has_odd_value() && !self.has_words[*column])
    }
}
