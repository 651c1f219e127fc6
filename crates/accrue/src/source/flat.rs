//! Rows with no database behind them. What SQL would do for them is done here: the filter, the cursor, the order.

use std::sync::Arc;

use super::{Read, Source};
use crate::connectors::{Sink, Table};
use crate::expr::{Clock, Expression};
use crate::files::Frame;
use crate::names::TableName;
use crate::problem::problem;
use crate::types::{Batch, Type, Value};
use crate::{Error, Problem, Result, Settings};

pub struct FlatSource {
    frame: Arc<Frame>,
    shape: Table,
    filter: Option<Expression>,
    cursor: Option<usize>,
    /// What gives each column of the shape.
    columns: Vec<Expression>,
}

impl FlatSource {
    pub fn open(frame: Arc<Frame>, settings: &Settings, clock: &Clock, problems: &mut Vec<Problem>) -> Result<Self> {
        let shape = Table::new(TableName { schema: None, name: "frame".to_owned() }, frame.columns()?);
        if shape.columns.is_empty() {
            return Err(Error::invalid("the source has no columns"));
        }
        let columns = (0..shape.columns.len()).map(Expression::Column).collect();
        let mut source =
            Self { shape: Table { estimate: Some(frame.len()), ..shape }, frame, filter: None, cursor: None, columns };
        source.compile(settings, clock, problems);
        Ok(source)
    }

    fn compile(&mut self, settings: &Settings, clock: &Clock, problems: &mut Vec<Problem>) {
        let columns = &mut self.shape.columns;
        let mut parse = |text: &Option<String>, setting, fits: fn(Type) -> bool, misfit: Problem| {
            let parsed = Expression::parse(text.as_ref()?, columns, clock, setting).and_then(|expression| {
                if fits(expression.describe("", columns).ty) { Ok(expression) } else { Err(vec![misfit]) }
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
}

/// An integer that is greater for a greater value of one column.
fn rank(value: Value<'_>, ty: Type) -> i64 {
    let clamped = |wide: i128| wide.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    match value {
        Value::Null => i64::MIN,
        Value::Int(x) => x,
        Value::Date(days) => days.into(),
        Value::Timestamp(moment) | Value::Instant(moment) => moment.micros,
        Value::Decimal(x, _)
            if matches!(ty, Type::Decimal { precision: ..=18, .. } | Type::Decimal { scale: 0, .. }) =>
        {
            clamped(x)
        }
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
        let cursor = self.cursor.filter(|_| read.ranked).map(|cursor| &self.columns[cursor]);
        let wanted = || read.columns.iter().map(|&column| &self.columns[column]);
        let mut reads: Vec<usize> = wanted().chain(cursor).chain(&self.filter).flat_map(Expression::columns).collect();
        reads.sort_unstable();
        reads.dedup();
        self.frame.read(&reads, &mut |mut rows| {
            let mut undecided = Vec::new();
            if let Some(filter) = &self.filter {
                let passes = filter.evaluate(&rows, &reads)?;
                let (values, faults) = (passes.column(0), passes.faults_by_row());
                let is_kept = |row: usize| values.get(row) == Value::Bool(true) || !faults[row].is_empty();
                undecided = passes.filter(is_kept)?.faults;
                rows = rows.filter(is_kept)?;
            }
            let mut batch = Batch::empty(rows.len);
            wanted().try_for_each(|column| column.evaluate(&rows, &reads).map(|values| batch.append(values)))?;
            if let Some(fault) = undecided.first() {
                return Err(Error::failed(format!("where fails on a row: {:?}", fault.misfit)));
            }
            match cursor.map(|cursor| cursor.evaluate(&rows, &reads)).transpose()? {
                Some(cursor) => {
                    batch.push_integers((0..rows.len).map(|row| rank(cursor.column(0).get(row), cursor.types[0])))
                }
                None if read.ranked => batch.append(rows.project(&[reads.len()])),
                None => {}
            }
            if batch.len == 0 { Ok(()) } else { each(batch) }
        })
    }
}
