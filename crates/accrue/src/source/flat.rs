//! Rows with no database behind them. What SQL would do for them is done here: the filter, the cursor, the order.

use std::sync::Arc;

use super::{Read, Source};
use crate::connectors::{Sink, Table};
use crate::control::Progress;
use crate::expr::{Clock, Expression};
use crate::files::{self, Files, Frame, Options, Places, Seen, Wanted};
use crate::names::{self, TableName};
use crate::problem::problem;
use crate::types::{Batch, Column, Misfit, Type, Value, find_column};
use crate::{Connection, Error, Mode, Problem, Result, Settings};

pub struct FlatSource {
    from: Connection,
    settings: Settings,
    content: Content,
    shape: Table,
    filter: Option<Expression>,
    cursor: Option<usize>,
    /// What gives each column of the shape.
    columns: Vec<Expression>,
    /// The columns that keep their values in a row that is flawed, so that it is still known by its key.
    spared: Vec<usize>,
    /// Whether a read may fail with a conflict, for the run to start again without [guessing](Files::guess).
    pub may_guess: bool,
}

enum Content {
    Unread,
    Files(Box<Files>),
    Frame(Arc<Frame>),
}

/// What a source's columns depend on, beside its rows.
pub struct Setting<'a> {
    /// The files as an earlier run saw them.
    pub known: &'a [Seen],
    pub target: Option<&'a Table>,
    pub clock: &'a Clock,
    pub progress: Progress<'a>,
}

impl FlatSource {
    /// The source has no columns until it is [settled](Self::settle).
    pub fn new(from: &Connection, name: TableName, settings: &Settings) -> Self {
        Self {
            from: from.clone(),
            settings: settings.clone(),
            content: from.frame().map_or(Content::Unread, Content::Frame),
            shape: Table::new(name, Vec::new()),
            filter: None,
            cursor: None,
            columns: Vec::new(),
            spared: Vec::new(),
            may_guess: false,
        }
    }

    /// Finds the columns and their types, and returns what is wrong with the filter and the cursor.
    pub fn settle(&mut self, setting: &Setting<'_>) -> Result<Vec<Problem>> {
        let (mut problems, is_first) = (Vec::new(), matches!(self.content, Content::Unread));
        if let (Content::Unread, Some(path)) = (&self.content, self.from.path()) {
            let options = Options::read(&self.settings, &mut problems);
            if !problems.is_empty() {
                return Err(problems.into());
            }
            let is_named = |table: &String| table.eq_ignore_ascii_case(&files::stem(path));
            if files::Format::of(path) != files::Format::Workbook && !self.settings.table.iter().all(is_named) {
                return Err(problem!("table", "only a workbook has tables; set into, to name the target table").into());
            }
            let may_guess = self.may_guess && setting.known.is_empty() && self.settings.mode != Mode::Append;
            let wanted = |names: &[String]| wanted(names, &self.settings, setting);
            let mut files = match may_guess.then(|| Files::guess(path, &options, wanted, setting.progress)).flatten() {
                Some(guessed) => guessed,
                None => Files::open(path, options, setting.known, setting.progress)?,
            };
            if self.settings.mode == Mode::Append {
                files.drop_copies();
            }
            self.content = Content::Files(Box::new(files));
        }
        let (columns, rows) = match &mut self.content {
            Content::Files(files) => (files.settle(&wanted(&files.names, &self.settings, setting)), files.rows()),
            Content::Frame(frame) => (frame.columns()?, frame.len()),
            Content::Unread => unreachable!("what is not in memory has a path"),
        };
        if columns.is_empty() {
            return Err(Error::invalid("the source has no columns"));
        }
        self.columns = (0..columns.len()).map(Expression::Column).collect();
        (self.shape.columns, self.shape.estimate) = (columns, Some(rows));
        if let Some(files) = self.files().filter(|_| is_first && setting.target.is_none()) {
            files.tell_of_odd_values(setting.progress);
        }
        self.compile(setting.clock, &mut problems);
        Ok(problems)
    }

    fn compile(&mut self, clock: &Clock, problems: &mut Vec<Problem>) {
        let (columns, settings) = (&mut self.shape.columns, &self.settings);
        let mut parse = |text: &Option<String>, setting, fits: fn(Type) -> bool, misfit: Problem| {
            let parsed = Expression::parse(text.as_ref()?, columns, clock, setting).and_then(|expression| {
                // With no rows, a column has no type to speak of.
                let is_empty = self.shape.estimate == Some(0);
                if is_empty || fits(expression.describe("", columns).ty) { Ok(expression) } else { Err(vec![misfit]) }
            });
            parsed.map_err(|found| problems.extend(found)).ok()
        };
        let misfit = problem!("where", "where must be a condition, such as amount > 0");
        self.filter = parse(&settings.filter, "where", |ty| ty == Type::Bool, misfit);
        let misfit = problem!("cursor", "the cursor has no safe order; cast it to a number or a time");
        let cursor = parse(&settings.cursor, "cursor", |ty| ty.is_dated() || ty.is_number(), misfit);
        self.cursor = cursor.map(|cursor| {
            cursor.as_column().unwrap_or_else(|| {
                columns.push(cursor.describe("_accrue_cursor", columns));
                self.columns.push(cursor);
                columns.len() - 1
            })
        });
    }

    /// What is wrong with the columns that will be read, of which `key` tell rows apart.
    pub fn confirm(&mut self, columns: &[usize], key: &[usize]) -> Vec<Problem> {
        let has_more = columns.iter().any(|column| !key.contains(column));
        self.spared = if has_more { key.to_vec() } else { Vec::new() };
        let reads = self.reads(columns, true);
        self.files().map(|files| files.problems(&reads)).unwrap_or_default()
    }

    /// Has the columns whose reading would be a guess read as they are written.
    pub fn keep_doubts_as_text(&mut self) {
        if let Content::Files(files) = &mut self.content {
            let wanted = (0..files.names.len())
                .map(|n| files.is_doubtful(n).then_some(Wanted { ty: Type::TEXT, can_widen: false }));
            let columns = files.settle(&wanted.collect::<Vec<_>>());
            self.shape.columns.splice(..columns.len(), columns);
        }
    }

    pub fn files(&mut self) -> Option<&mut Files> {
        if let Content::Files(files) = &mut self.content { Some(files) } else { None }
    }

    /// Whether the same files always give the same rows.
    pub fn is_repeatable(&self) -> bool {
        !self.filter.iter().chain(&self.columns).any(Expression::is_volatile)
    }

    pub fn places(&mut self) -> Places {
        self.files().map(|files| files.places()).unwrap_or_default()
    }

    /// The stored columns that the filter needs, with those behind `columns`.
    fn reads(&self, columns: &[usize], with_cursor: bool) -> Vec<usize> {
        let wanted = columns.iter().chain(self.cursor.iter().filter(|_| with_cursor)).map(|&n| &self.columns[n]);
        let mut reads: Vec<usize> = wanted.chain(&self.filter).flat_map(Expression::columns).collect();
        reads.sort_unstable();
        reads.dedup();
        reads
    }

    /// The rows that pass the filter. Those that it cannot judge stay, as flawed.
    fn filtered(&self, mut rows: Batch, reads: &[usize]) -> Result<Batch> {
        let Some(filter) = &self.filter else { return Ok(rows) };
        let (passes, mut is_flawed) = (filter.evaluate(&rows, reads)?, vec![false; rows.len]);
        rows.faults.iter().filter(|fault| fault.column == reads.len()).for_each(|fault| is_flawed[fault.row] = true);
        for mut fault in passes.faults.iter().cloned() {
            if !std::mem::replace(&mut is_flawed[fault.row], true) {
                let reason = if let Misfit::Failed(reason) = &fault.misfit { reason } else { "a value cannot be read" };
                (fault.misfit, fault.column) = (Misfit::Failed(format!("where fails: {reason}")), reads.len());
                rows.faults.push(fault);
            }
        }
        let values = passes.column(0);
        rows.filter(|row| is_flawed[row] || values.get(row) == Value::Bool(true))
    }
}

/// For each of a file's columns, the target column that it is copied to as it is. Text wins over any other.
fn wanted(names: &[String], settings: &Settings, setting: &Setting<'_>) -> Vec<Option<Wanted>> {
    let mut wanted: Vec<Option<Wanted>> = vec![None; names.len()];
    let Some(target) = setting.target else { return wanted };
    let columns: Vec<Column> = names.iter().map(|name| Column::of(name, Type::TEXT)).collect();
    let is_mapped = |name: &str| names::find(name, settings.columns.keys().map(String::as_str)).is_some();
    let copied = names.iter().enumerate().filter(|(_, name)| settings.loads_all_columns() && !is_mapped(name));
    let mapped = settings.columns.iter().filter_map(|(name, text)| {
        Some((Expression::parse(text, &columns, setting.clock, "").ok()?.as_column()?, name))
    });
    for (source, name) in copied.chain(mapped) {
        let ty = find_column(&target.columns, name).map(|found| target.columns[found].ty).filter(|ty| *ty != Type::Any);
        if let Some(ty) = ty.filter(|ty| ty.is_text() || wanted[source].is_none()) {
            wanted[source] = Some(Wanted { ty, can_widen: target.is_made });
        }
    }
    wanted
}

/// An integer that is greater for a greater value of one column.
fn rank(value: Value<'_>, ty: Type) -> i64 {
    let is_short = matches!(ty, Type::Decimal { precision: ..=18, .. } | Type::Decimal { scale: 0, .. });
    match value {
        Value::Null => i64::MIN,
        Value::Int(x) => x,
        Value::Date(days) => days.into(),
        Value::Timestamp(moment) | Value::Instant(moment) => moment.micros,
        Value::Decimal(x, _) if is_short => x.clamp(i64::MIN.into(), i64::MAX.into()) as i64,
        _ => {
            let bits = value.to_string().parse().unwrap_or(f64::MIN).to_bits() as i64;
            if bits < 0 { bits ^ i64::MAX } else { bits }
        }
    }
}

impl Source for FlatSource {
    fn shape(&self) -> &Table {
        &self.shape
    }

    fn cursor(&self) -> Option<usize> {
        self.cursor
    }

    fn is_ordered(&self) -> bool {
        true
    }

    fn read(&mut self, read: Read<'_>, each: Sink<'_>) -> Result<()> {
        let reads = self.reads(read.columns, read.ranked);
        let mut shape = |rows: Batch| {
            let rows = self.filtered(rows, &reads)?;
            let (mut batch, mut places) = (Batch::empty(rows.len), rows.project(&[reads.len()]));
            let flaws = std::mem::take(&mut places.faults);
            for column in read.columns {
                let values = self.columns[*column].evaluate(&rows, &reads)?;
                batch.append(if self.spared.contains(column) { values } else { values.spoiled(&flaws)? });
            }
            match self.cursor.filter(|_| read.ranked) {
                Some(cursor) => {
                    let cursor = self.columns[cursor].evaluate(&rows, &reads)?;
                    batch.push_integers((0..rows.len).map(|row| rank(cursor.column(0).get(row), cursor.types[0])));
                }
                None if read.ranked => batch.append(places.clone()),
                None => {}
            }
            if read.placed {
                batch.append(places);
            }
            if batch.len == 0 { Ok(()) } else { each(batch) }
        };
        match &self.content {
            Content::Files(files) => files.read(&reads, &mut shape),
            Content::Frame(frame) => frame.read(&reads, &mut shape),
            Content::Unread => unreachable!("a source is settled before it is read"),
        }
    }

    fn flat(&mut self) -> Option<&mut FlatSource> {
        Some(self)
    }
}

/// What the rows of a connection are called: the sheet that `table` names, or else after the file.
pub fn flat_name(from: &Connection, table: Option<&str>) -> TableName {
    let name = table.map(str::to_owned).or(from.path().map(files::stem));
    TableName { schema: None, name: name.unwrap_or_else(|| "frame".to_owned()) }
}
