//! The files of one source, as one table: columns are matched by name, and typed by all their values.

use std::path::{Path, PathBuf};

use arrow::array::new_null_array;
use xxhash_rust::xxh3::xxh3_128;

use super::grid::{self, Cell};
use super::guess::Guess;
use super::places::{NEW, Named, Places, place};
use super::profile::{Profile, Reader};
use super::{Format, Options, Seen, column, list, name, parquet};
use crate::changes::Bits;
use crate::connectors::Sink;
use crate::control::Progress;
use crate::problem::problem;
use crate::types::spelling::Evidence;
use crate::types::{Batch, BatchBuilder, Column, Misfit, Type, Value, fit};
use crate::{Error, ErrorKind, Problem, Result, names};

/// The type of the target column that a source column is copied to.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub ty: Type,
    pub can_widen: bool,
}

pub(super) struct Part {
    pub path: PathBuf,
    pub seen: Seen,
    /// The types that a Parquet file declares.
    declared: Option<Vec<Type>>,
    /// Where it has each of the source's columns.
    positions: Vec<Option<usize>>,
    /// How many of its first rows are left out, as loaded already.
    pub skipped: u64,
    /// Its rows are [new](NEW), but for so many of the first and those on these lines.
    pub known: u64,
    pub known_lines: Bits,
}

pub struct Files {
    pub(super) options: Options,
    pub(super) parts: Vec<Part>,
    pub names: Vec<String>,
    columns: Vec<Column>,
    pub(super) readers: Vec<Reader>,
    pub(super) guess: Option<Guess>,
}

impl Part {
    pub fn new(path: PathBuf, seen: Seen) -> Self {
        Self {
            path,
            seen,
            declared: None,
            positions: Vec::new(),
            skipped: 0,
            known: u64::MAX,
            known_lines: Bits::default(),
        }
    }

    fn open(path: PathBuf, options: &Options, known: &[Seen], progress: Progress<'_>) -> Result<Self> {
        let (mut seen, mut declared) = (Seen::look(&path, options, known)?, None);
        if Format::of(&path) == Format::Parquet {
            let (columns, rows) = parquet::describe(&path)?;
            declared = Some(columns.iter().map(|column| column.ty).collect());
            (seen.rows, seen.heading.names) = (rows, columns.into_iter().map(|column| column.name).collect());
        } else if let Some(same) = known.iter().find(|known| known.hash == seen.hash && known.read_as == seen.read_as) {
            seen = Seen { path: seen.path, stamp: seen.stamp, ..same.clone() };
        } else {
            seen.survey(&path, options, true, &|| progress.control.check())?;
            seen.tell(&path, progress);
        }
        seen.print = known.iter().find(|known| known.hash == seen.hash).and_then(|known| known.print);
        Ok(Self { declared, ..Self::new(path, seen) })
    }

    /// The place of its `row`th row, which is on `line`.
    fn place(&self, number: usize, row: u64, line: u64) -> i64 {
        place(number, line) | if row > self.known && !self.known_lines.get(line) { NEW } else { 0 }
    }

    /// Its columns by position. One with no name is numbered, or left out if it is empty too; so is a second of one name.
    fn names(&self) -> Vec<(usize, String)> {
        let (written, mut named) = (&self.seen.heading.names, Vec::<(usize, String)>::new());
        for (position, name) in written.iter().enumerate() {
            let is_free = |name: &String| !written.contains(name) && named.iter().all(|(_, taken)| taken != name);
            let name = match name.as_str() {
                "" if self.seen.profiles.get(position).is_some_and(|profile| profile.values == 0) => continue,
                "" => (position + 1..).map(|n| format!("column_{n}")).find(is_free),
                _ if written[..position].contains(name) => (2..).map(|n| format!("{name}_{n}")).find(is_free),
                _ => Some(name.clone()),
            };
            named.extend(name.map(|name| (position, name)));
        }
        named
    }
}

impl Files {
    /// Finds the files and their columns. Those that are among `known` are not read.
    pub fn open(path: &Path, options: Options, known: &[Seen], progress: Progress<'_>) -> Result<Self> {
        let parts = list(path)?.into_iter().map(|path| Part::open(path, &options, known, progress));
        Self::of(path, parts.collect::<Result<_>>()?, options)
    }

    pub(super) fn of(path: &Path, mut parts: Vec<Part>, options: Options) -> Result<Self> {
        let mut names: Vec<String> = Vec::new();
        for part in &mut parts {
            let (own, before) = (part.names(), names.len());
            part.positions = vec![None; before];
            for (position, name) in &own {
                let is_ours = |&n: &usize| names[n] == *name || own.iter().all(|(_, other)| *other != names[n]);
                let known = names::find(name, names[..before].iter().map(String::as_str)).filter(is_ours);
                match known.filter(|&n| part.positions[n].is_none()) {
                    Some(n) => part.positions[n] = Some(*position),
                    None => {
                        names.push(name.clone());
                        part.positions.push(Some(*position));
                    }
                }
            }
        }
        parts.iter_mut().for_each(|part| part.positions.resize(names.len(), None));
        if names.is_empty() {
            return Err(Error::failed(format!("{} is empty; nothing was written", name(path))));
        }
        if names.len() > super::MOST_COLUMNS {
            return Err(super::too_wide(path));
        }
        Ok(Self { options, parts, names, columns: Vec::new(), readers: Vec::new(), guess: None })
    }

    /// Gives each column its type: the one that is `wanted` of it, or else one that loses nothing.
    pub fn settle(&mut self, wanted: &[Option<Wanted>]) -> Vec<Column> {
        self.guess.iter_mut().for_each(|guess| guess.wanted = wanted.to_vec());
        let mut profiles = vec![Profile::default(); self.names.len()];
        for part in &self.parts {
            for (profile, position) in profiles.iter_mut().zip(&part.positions) {
                position.and_then(|position| part.seen.profiles.get(position)).inspect(|own| profile.merge(own));
            }
        }
        let (mut dates, mut numbers) = (Evidence::default(), Evidence::default());
        profiles.iter().for_each(|profile| dates.merge(&profile.dates));
        profiles.iter().filter(|profile| profile.is_numeric()).for_each(|profile| numbers.merge(&profile.numbers));
        let has_commas = self.parts.iter().all(|part| part.seen.heading.has_commas || part.seen.rows == 0);

        (self.readers, self.columns) = (profiles.iter().zip(&self.names).zip(wanted).enumerate())
            .map(|(n, ((profile, name), wanted))| {
                // Between commas, 1.234 is what programs write. A 1,234 in quotes could be from anywhere.
                let is_plain = has_commas && profile.numbers.doubt.as_ref().is_some_and(|value| value.contains('.'));
                let usual = [dates.settled(), numbers.settled().or(is_plain.then_some(0))];
                let reader = profile.reader(name, *wanted, &self.options, usual);
                let declared = self.parts.iter().filter_map(|part| Some(part.declared.as_ref()?[part.positions[n]?]));
                let ty = declared.reduce(|a, b| a.union(b).unwrap_or(Type::TEXT)).unwrap_or(reader.ty);
                (reader, column(name, ty))
            })
            .unzip();
        self.columns.clone()
    }

    /// What is wrong with reading these columns.
    pub fn problems(&self, columns: &[usize]) -> Vec<Problem> {
        let dropped = |n: usize| {
            let has_it = |part: &&Part| part.positions[n].is_some();
            let can_tell = |part: &&Part| part.seen.rows > 0 && Format::of(&part.path) != Format::JsonLines;
            let part =
                self.parts.iter().filter(can_tell).skip_while(|part| !has_it(part)).find(|part| !has_it(part))?;
            Some(problem!(
                "columns",
                "{file} has no column \"{name}\", which the files before it have; add it, or list what to load in columns",
                file = name(&part.path),
                name = self.names[n]
            ))
        };
        let extra = self.parts.iter().find_map(|part| {
            let (line, value) = part.seen.extras.doubt.as_ref()?;
            Some(problem!(
                "extra_rows",
                "row {line} of {file} has {value}, and looks like a total, a note or a row of units; set extra_rows to \"skip\" to leave such rows out, or to \"keep\"",
                line = line,
                file = name(&part.path),
                value = value
            ))
        });
        columns.iter().flat_map(|&n| [self.readers[n].doubt.clone(), dropped(n)]).chain([extra]).flatten().collect()
    }

    /// Whether a column's reading would be a guess.
    pub fn is_doubtful(&self, column: usize) -> bool {
        self.readers[column].doubt.is_some()
    }

    /// Says which columns are text for the sake of a few values.
    pub fn tell_of_odd_values(&self, progress: Progress<'_>) {
        for (name, value) in
            self.names.iter().zip(&self.readers).filter_map(|(name, reader)| Some((name, reader.odd.as_ref()?)))
        {
            progress.notice(&format!("the column \"{name}\" is read as text, because it has {value}"));
        }
    }

    pub fn rows(&self) -> u64 {
        self.parts.iter().map(|part| part.seen.rows - part.seen.extras.lines.len() as u64).sum()
    }

    pub fn places(&self) -> Places {
        let named = |part: &Part| {
            let (unit, cells) = match Format::of(&part.path) {
                Format::Workbook => ("row", part.positions.clone()),
                Format::Parquet => ("row", Vec::new()),
                _ => ("line", Vec::new()),
            };
            Named { name: name(&part.path), unit, cells }
        };
        Places { files: self.parts.iter().map(named).collect() }
    }

    /// Text that is the same as long as the files' contents are.
    pub fn digest(&self) -> String {
        let hashes: String = self.parts.iter().map(|part| part.seen.hash.as_str()).collect();
        format!("{:032x}", xxh3_128(hashes.as_bytes()))
    }

    /// Hands over `columns` of every row, and then the row's [place](Places). A flaw in a row is a fault there.
    pub fn read(&self, columns: &[usize], each: Sink<'_>) -> Result<()> {
        self.checking_guess(|| self.read_parts(columns, each))
    }

    fn read_parts(&self, columns: &[usize], each: Sink<'_>) -> Result<()> {
        for (number, part) in self.parts.iter().enumerate().filter(|(_, part)| part.skipped < part.seen.rows) {
            let result = match part.declared {
                Some(_) => self.read_parquet(number, columns, each),
                None => self.read_grid(number, columns, each),
            };
            if !part.seen.is_current(&part.path)? {
                return Err(Error::new(
                    ErrorKind::Transient,
                    format!("{} changed while it was read", name(&part.path)),
                ));
            }
            result?;
        }
        Ok(())
    }

    fn read_grid(&self, number: usize, columns: &[usize], each: Sink<'_>) -> Result<()> {
        let (part, empty) = (&self.parts[number], Cell::default());
        let readers: Vec<_> =
            columns.iter().map(|&n| (&self.readers[n], part.positions[n].unwrap_or(usize::MAX))).collect();
        let mut batch = BatchBuilder::new(readers.iter().map(|(reader, _)| reader.ty).chain([Type::INT64]));
        let mut finish = |batch: Batch| each(self.fitted(batch, columns)?);
        let (mut rows, mut scratch) = (0, String::new());
        grid::read(&part.path, part.seen.size, &self.options, &mut |row| {
            rows += 1;
            if rows <= part.skipped || part.seen.extras.has(row.line) {
                return Ok(());
            }
            let mut bytes = 0;
            for (column, (reader, position)) in readers.iter().enumerate() {
                let cell = row.cells.get(*position).unwrap_or(&empty);
                bytes += cell.text.len();
                reader.push(cell, column, &mut batch, &mut scratch);
            }
            batch.push(readers.len(), Value::Int(part.place(number, rows, row.line)));
            row.flaw.inspect(|flaw| batch.blame(readers.len(), None, Misfit::Failed((*flaw).to_owned())));
            if batch.end_row(bytes) { batch.flush(&mut finish) } else { Ok(()) }
        })?;
        batch.flush(&mut finish)
    }

    fn read_parquet(&self, number: usize, columns: &[usize], each: Sink<'_>) -> Result<()> {
        let (part, mut line) = (&self.parts[number], 1);
        let mut positions: Vec<usize> = columns.iter().filter_map(|&n| part.positions[n]).collect();
        positions.sort_unstable();
        parquet::read(&part.path, &positions, &mut |rows| {
            let mut batch = Batch::empty(rows.len);
            for &n in columns {
                match positions.iter().position(|&position| part.positions[n] == Some(position)) {
                    Some(found) => batch.append(rows.project(&[found])),
                    None => batch.push(self.columns[n].ty, new_null_array(&self.columns[n].ty.arrow(), rows.len)),
                }
            }
            batch.push_integers((line..line + rows.len as u64).map(|row| part.place(number, row, row)));
            line += rows.len as u64;
            each(self.fitted(batch, columns)?)
        })
    }

    /// One file's rows, in the types that hold every file's.
    fn fitted(&self, rows: Batch, columns: &[usize]) -> Result<Batch> {
        if columns.iter().zip(&rows.types).all(|(&n, ty)| self.columns[n].ty == *ty) {
            return Ok(rows);
        }
        let mut fitted = Batch::empty(rows.len);
        for (position, &n) in columns.iter().enumerate() {
            fit(&rows, position, &self.columns[n], false, &mut fitted)?;
        }
        fitted.append(rows.project(&[columns.len()]));
        Ok(fitted)
    }
}
