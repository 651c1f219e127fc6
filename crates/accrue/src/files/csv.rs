//! Delimited text.
//!
//! Fields are split here because the CSV crates lose two things: whether an empty field had quotes, which
//! tells empty text from NULL, and that a quote was never closed, which would swallow the rest of the file.

use std::borrow::Cow;
use std::path::Path;

use csv_nose::{Quote, Sniffer};
use memchr::memchr;

use super::grid::{Cell, EachRow, Heading, Kind, Row};
use super::text::{Text, break_length, line_breaks};
use super::{Format, MOST_COLUMNS, Options, unreadable};
use crate::Result;

const DELIMITERS: [u8; 4] = *b"\t;|,";
/// The dialect is found in so many lines.
const SAMPLE: usize = 40;

pub fn read(path: &Path, size: u64, options: &Options, each: EachRow<'_>) -> Result<Heading> {
    let mut text = Text::open(path, size, options)?;
    // Excel's way to declare a delimiter.
    let declared = text.piece.lines().next().and_then(|line| line.trim_matches('"').strip_prefix("sep="));
    let declared = declared.filter(|mark| mark.len() == 1).map(|mark| mark.as_bytes()[0]);
    let skipped = options.skip_rows.unwrap_or(0).max(declared.is_some().into());
    while text.line <= skipped && text.skip_line()? {}
    let delimiter = options.delimiter.or(declared).or((Format::of(path) == Format::Tsv).then_some(b'\t'));
    let dialect = Dialect::find(&text.piece, delimiter);
    loop {
        let (mut used, mut cells) = (0, Vec::new());
        while used < text.piece.len()
            && let Some(record) = dialect.split(&text.piece[used..], text.is_last, &mut cells)
        {
            each(Row { line: text.line, cells: &cells, flaw: record.flaw })?;
            (used, text.line) = (used + record.length, text.line + record.lines);
        }
        if !text.is_last {
            text.advance(used)?;
        } else if used < text.piece.len() {
            return Err(unreadable(path, format_args!("a quote in the row at line {} is never closed", text.line)));
        } else {
            return Ok(Heading { has_commas: dialect.delimiter == b',', ..Heading::default() });
        }
    }
}

struct Dialect {
    delimiter: u8,
    /// Whether a space follows every delimiter, and is no part of the value.
    is_spaced: bool,
    /// Whether every field has quotes, so that `""` is the file's only way to write NULL.
    quotes_all: bool,
}

struct Record {
    length: usize,
    lines: u64,
    flaw: Option<&'static str>,
}

impl Dialect {
    fn find(text: &str, delimiter: Option<u8>) -> Self {
        let text = &text[..text.floor_char_boundary(32 << 10)];
        // With a mark for what is in quotes, each line is one row and each delimiter is real.
        let bare = text.split('"').step_by(2).collect::<Vec<_>>().join("\"");
        let lines: Vec<&str> = bare.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).take(SAMPLE).collect();
        let delimiter = delimiter.unwrap_or_else(|| sniff(&lines));
        let rows = || lines.iter().filter(|line| line.contains(char::from(delimiter)));
        let fields = || rows().flat_map(|line| line.split(char::from(delimiter)).enumerate());
        let is_spaced = |(n, field): (usize, &str)| n == 0 || field.is_empty() || field.starts_with([' ', '"']);
        let has_spaces = fields().any(|(n, field)| n > 0 && field.starts_with(' '));
        Self {
            delimiter,
            is_spaced: has_spaces && rows().count() > 1 && fields().all(is_spaced),
            quotes_all: rows().count() > 1 && fields().all(|(_, field)| field.starts_with('"')),
        }
    }

    /// Looks at eight bytes at a time. Most fields are too short to repay a call to `memchr`.
    #[inline(always)]
    fn end_of_field(&self, bytes: &[u8], mut at: usize) -> usize {
        const ONES: u64 = u64::from_le_bytes([1; 8]);
        let ends = [self.delimiter, b'\n', b'\r'];
        while let Some(word) = bytes[at..].first_chunk().copied().map(u64::from_le_bytes) {
            // The lowest byte of a word that is zero is the lowest to borrow.
            let zeros = |word: u64| word.wrapping_sub(ONES) & !word & ONES << 7;
            match ends.iter().fold(0, |found, &end| found | zeros(word ^ (ONES * u64::from(end)))) {
                0 => at += 8,
                found => return at + found.trailing_zeros() as usize / 8,
            }
        }
        at + bytes[at..].iter().take_while(|byte| !ends.contains(byte)).count()
    }

    /// Splits the first record of `text` into `cells`, if the whole of it is there.
    #[inline]
    fn split<'a>(&self, text: &'a str, is_last: bool, cells: &mut Vec<Cell<'a>>) -> Option<Record> {
        let (bytes, mut at, mut record) = (text.as_bytes(), 0, Record { length: 0, lines: 1, flaw: None });
        let end_of = |from: usize| self.end_of_field(bytes, from);
        cells.clear();
        loop {
            while self.is_spaced && at > 0 && bytes.get(at) == Some(&b' ') {
                at += 1;
            }
            let (cell, end) = if bytes.get(at) == Some(&b'"') {
                let (inside, after) = quoted(text, at)?;
                let (end, lines) = (end_of(after), line_breaks(&inside));
                record.lines += lines;
                if text[after..end].trim_ascii().is_empty() {
                    (Cell::new(if self.quotes_all && inside.is_empty() { Kind::Null } else { Kind::Text }, inside), end)
                } else {
                    // Most programs that write tabs give quotes no meaning.
                    if self.delimiter != b'\t' || lines > 0 || inside.contains('\t') {
                        record.flaw = Some("a field goes on after its closing quote");
                    }
                    (Cell::new(Kind::Text, &text[at..end]), end)
                }
            } else {
                let end = end_of(at);
                (Cell::new(if end == at { Kind::Null } else { Kind::Text }, &text[at..end]), end)
            };
            if cells.len() <= MOST_COLUMNS {
                cells.push(cell);
            }
            if bytes.get(end) != Some(&self.delimiter) {
                record.length = end + break_length(&bytes[end..], is_last)?;
                return Some(record);
            }
            at = end + 1;
        }
    }
}

/// What is inside the quotes that open at `start`, and where they have closed.
fn quoted(text: &str, start: usize) -> Option<(Cow<'_, str>, usize)> {
    let (bytes, mut at, mut has_doubles) = (text.as_bytes(), start + 1, false);
    loop {
        at += memchr(b'"', &bytes[at..])? + 1;
        if bytes.get(at) != Some(&b'"') {
            let inside = &text[start + 1..at - 1];
            return Some((if has_doubles { inside.replace("\"\"", "\"").into() } else { inside.into() }, at));
        }
        (at, has_doubles) = (at + 1, true);
    }
}

/// Chooses among the usual delimiters. The library also knows spaces and slashes, which would split a single column.
fn sniff(lines: &[&str]) -> u8 {
    let is_common = |delimiter: &u8| {
        let count = lines.iter().filter(|line| line.contains(char::from(*delimiter))).count();
        count >= lines.len().min(2) && count * 3 >= lines.len()
    };
    match DELIMITERS.into_iter().filter(is_common).collect::<Vec<_>>()[..] {
        [] => b',',
        _ if lines.is_empty() => b',',
        [only] => only,
        ref several => {
            let found = Sniffer::new().quote(Quote::None).sniff_bytes(lines.join("\n").replace('"', "x").as_bytes());
            found
                .ok()
                .map(|found| found.dialect.delimiter)
                .filter(|found| several.contains(found))
                .unwrap_or(several[0])
        }
    }
}
