//! Rows of cells with no declared types, and the header that names them.

use std::borrow::Cow;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Format, MOST_COLUMNS, Options, csv, jsonl, too_wide, workbook};
use crate::Result;
use crate::types::spelling::dates::DateFormat;
use crate::types::spelling::numbers::Number;

/// The header is looked for in so many rows or bytes.
const FIRST_ROWS: usize = 100;
const FIRST_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Null,
    /// Text that may stand for anything.
    Text,
    /// Text by the file's own word. It may hold a date, for which JSON has no other way.
    String,
    /// A number, truth value or time that the file declares, in our own spelling.
    Exact,
    /// A formula's error, such as `#DIV/0!`.
    Error,
}

#[derive(Clone, Debug, Default)]
pub struct Cell<'a> {
    pub kind: Kind,
    pub text: Cow<'a, str>,
}

impl<'a> Cell<'a> {
    #[inline]
    pub fn new(kind: Kind, text: impl Into<Cow<'a, str>>) -> Self {
        Self { kind, text: text.into() }
    }

    /// Its text with no space around it.
    #[inline]
    pub fn trimmed(&self) -> &str {
        let is_tight = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
        let bytes = self.text.as_bytes();
        if is_tight(bytes.first()) && is_tight(bytes.last()) { &self.text } else { self.text.trim() }
    }
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub line: u64,
    pub cells: &'a [Cell<'a>],
    /// Why its cells cannot be trusted.
    pub flaw: Option<&'a str>,
}

impl Row<'_> {
    /// Whether it has the header's names again, as where files were joined or a report starts a page.
    pub fn repeats(&self, names: &[String]) -> bool {
        self.cells.len().min(names.len()) > 1 && self.cells.iter().zip(names).all(|(cell, name)| name_in(cell) == *name)
    }
}

pub fn name_in(cell: &Cell<'_>) -> String {
    cell.trimmed().trim_start_matches('\u{feff}').replace("\r\n", " ").replace('\n', " ")
}

/// Whether text is a number or a date.
pub fn is_value(text: &str) -> bool {
    Number::readings(text) != [None; 2] || DateFormat::default().readings(text) != [None; 2]
}

pub type EachRow<'a> = &'a mut dyn FnMut(Row<'_>) -> Result<()>;

/// What a file says of its columns.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Heading {
    /// A column that has no name has an empty one.
    pub names: Vec<String>,
    /// Whether commas part the fields, so that a point is a decimal point.
    pub has_commas: bool,
    /// Whether a row may [repeat](Row::repeats) the header.
    #[serde(skip)]
    pub may_recur: bool,
    /// What was passed over, for the user to be told.
    #[serde(skip)]
    pub notices: Vec<String>,
}

/// Hands over the rows in the first `size` bytes of a file, past its header and without blank ones.
pub fn read(path: &Path, size: u64, options: &Options, each: EachRow<'_>) -> Result<Heading> {
    if Format::of(path) == Format::JsonLines {
        return jsonl::read(path, size, options, each);
    }
    let is_strict = Format::of(path) != Format::Workbook;
    let mut body = Body {
        path,
        each,
        is_strict,
        may_have_title: options.skip_rows.is_none(),
        first: Vec::new(),
        bytes: 0,
        heading: None,
    };
    let add = &mut |row: Row<'_>| body.add(row);
    let more = if is_strict { csv::read(path, size, options, add) } else { workbook::read(path, options, add) }?;
    body.start()?;
    let mut heading = Heading { has_commas: more.has_commas, ..body.heading.unwrap_or_default() };
    heading.notices.extend(more.notices);
    Ok(heading)
}

/// A row that is held back.
struct Kept {
    line: u64,
    cells: Vec<Cell<'static>>,
    flaw: Option<String>,
}

impl Kept {
    fn of(row: Row<'_>) -> Self {
        let cells = row.cells.iter().map(|cell| Cell::new(cell.kind, cell.text.to_string())).collect();
        Self { line: row.line, cells, flaw: row.flaw.map(str::to_owned) }
    }

    fn row(&self) -> Row<'_> {
        Row { line: self.line, cells: &self.cells, flaw: self.flaw.as_deref() }
    }

    fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(Cell::trimmed).filter(|text| !text.is_empty())
    }

    fn has_only_words(&self) -> bool {
        !self.filled().any(is_value)
    }
}

/// Holds back the first rows until it is plain which of them is the header.
struct Body<'a> {
    path: &'a Path,
    each: EachRow<'a>,
    /// Whether every row must be as long as the header.
    is_strict: bool,
    may_have_title: bool,
    first: Vec<Kept>,
    bytes: usize,
    heading: Option<Heading>,
}

impl Body<'_> {
    #[inline]
    fn add(&mut self, row: Row<'_>) -> Result<()> {
        if row.cells.iter().all(|cell| cell.trimmed().is_empty()) {
            return Ok(());
        }
        if row.cells.len() > MOST_COLUMNS {
            return Err(too_wide(self.path));
        }
        let Some(Heading { names, may_recur, .. }) = &mut self.heading else {
            self.first.push(Kept::of(row));
            self.bytes += row.cells.iter().map(|cell| cell.text.len()).sum::<usize>();
            return if self.first.len() < FIRST_ROWS && self.bytes < FIRST_BYTES { Ok(()) } else { self.start() };
        };
        *may_recur |= row.cells.get(1).zip(names.get(1)).is_some_and(|(cell, name)| cell.trimmed() == name);
        // The header may end in a delimiter that the rows lack.
        let is_short = names.iter().skip(row.cells.len()).any(|name| !name.is_empty());
        if self.is_strict && row.flaw.is_none() && (is_short || row.cells.len() > names.len()) {
            let flaw = format!("the header has {} fields, and the line has {}", names.len(), row.cells.len());
            return (self.each)(Row { flaw: Some(&flaw), ..row });
        }
        (self.each)(row)
    }

    fn start(&mut self) -> Result<()> {
        let first = std::mem::take(&mut self.first);
        let at = if self.may_have_title { find_header(&first) } else { 0 };
        let Some((header, rows)) = first[at..].split_first() else { return Ok(()) };
        let mut names: Vec<String> = header.cells.iter().map(name_in).collect();
        let ends_in_delimiter =
            |row: &Kept| row.cells.len() == names.len() + 1 && row.cells[names.len()].text.is_empty();
        if rows.len() > 1 && rows.iter().all(ends_in_delimiter) {
            names.push(String::new());
        }
        let notice = || format!("the header is taken to be row {}; set skip_rows if it is not", header.line);
        self.heading =
            Some(Heading { names, notices: (at > 0).then(notice).into_iter().collect(), ..Heading::default() });
        rows.iter().try_for_each(|row| self.add(row.row()))
    }
}

/// The first row, unless it is a title: a narrow row above one that is as wide as the table and reads as names.
fn find_header(rows: &[Kept]) -> usize {
    let mut widths: Vec<usize> = rows.iter().map(|row| row.filled().count()).collect();
    widths.sort_unstable();
    let Some(&width) = widths.get(widths.len() * 3 / 4) else { return 0 };
    let is_header = |at: usize| {
        let own = rows[at].filled().count();
        let is_apart = at > 0 && rows[at].line > rows[at - 1].line + 1;
        let is_title = |row: &Kept| {
            let filled = row.filled().count();
            filled == 1
                || row.cells[0].text.starts_with('#') && filled < own
                || filled * 2 < own
                || is_apart && filled < own
        };
        let reads_as_names =
            rows[at].has_only_words() || is_apart || own > 2 && rows[..at].iter().all(|row| row.filled().count() == 1);
        // One row with too many fields is not a table of its own.
        let is_followed = rows.get(at + 1).is_some_and(|next| next.filled().count() > 1 || next.cells.len() >= own);
        own >= 2 && own + 1 >= width && rows[..at].iter().all(is_title) && reads_as_names && is_followed
    };
    (1..rows.len()).find(|&at| is_header(at)).unwrap_or(0)
}
