//! A pipeline tried on its first rows, for a form that shows what it will do while it is still being written.

use serde::Serialize;

use super::outputs::{self, Output};
use super::target::Target;
use super::{Binding, Found, find_target};
use crate::connectors::{Access, Database, Pool, Table};
use crate::control::Progress;
use crate::expr::{Clock, Expression};
use crate::inspect::first_rows;
use crate::load::Load;
use crate::names::TableName;
use crate::problem::problem;
use crate::source::Setting;
use crate::types::{Batch, Column, Fill, Misfit, Type, fit};
use crate::{ColumnInfo, Control, Mapping, Options, Pipeline, Preview, Problem, Project, Result, Row};

/// What [`Project::rehearse`] finds. Each part is there as far as the problems allow.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Rehearsal {
    /// The source's columns and first rows.
    pub source: Option<Preview>,
    /// The target table, as it is now.
    pub target: Option<TargetInfo>,
    /// Each mapping, with the type of its target column.
    pub mappings: Vec<(Mapping, Option<String>)>,
    /// A mapping for each source column whose name is like that of a column in the target.
    pub matches: Vec<Mapping>,
    /// The key in effect, which is the source's where none is set.
    pub key: Vec<String>,
    /// The first rows, mapped. A value that does not fit appears as its text.
    pub rows: Vec<Row>,
    /// The values in `rows` that do not fit, each with the position of its row.
    pub misfits: Vec<(usize, Problem)>,
    /// Columns whose type cannot hold every value that may come.
    pub warnings: Vec<Problem>,
    /// What would keep the pipeline from running.
    pub problems: Vec<Problem>,
}

/// A target table.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TargetInfo {
    /// The shortest name that finds it.
    pub table: String,
    /// Whether it is there already.
    pub exists: bool,
    /// Whether accrue adds the columns that it lacks.
    pub grows: bool,
    /// The columns that it has, and that can be written.
    pub columns: Vec<ColumnInfo>,
}

impl Project {
    /// Checks the pipeline called `name` and maps up to `most` of its rows. Writes nothing.
    pub fn rehearse(&self, name: &str, most: usize, control: &Control) -> Rehearsal {
        let mut rehearsal = Rehearsal { problems: self.problems(), ..Rehearsal::default() };
        let pool = Pool::default();
        let project = self.expanded(&pool).unwrap_or_else(|_| self.clone());
        let is_meant = |pipeline: &&Pipeline| pipeline.written_as.as_deref().unwrap_or(&pipeline.name) == name;
        let Some(pipeline) = project.pipelines().iter().find(is_meant) else { return rehearsal };

        let (options, clock) = (Options::default(), Clock { now: jiff::Timestamp::now(), zone: pipeline.zone.clone() });
        let load = Load::new(&project, pipeline, &options, &pool, control);
        let binding = Binding { pipeline, project: project.pipelines(), clock: &clock, state: None };
        let checked = rehearsal.try_rows(&load, &binding, most, &pool, control).and_then(|()| load.check());
        if let Err(error) = checked {
            let setting = if rehearsal.source.is_some() && rehearsal.target.is_none() { "to" } else { "from" };
            let whole = [problem!(setting, "{reason}", reason = error)];
            for problem in if error.problems().is_empty() { &whole } else { error.problems() } {
                let is_known = |known: &Problem| (known.template, &known.values) == (problem.template, &problem.values);
                if !rehearsal.problems.iter().any(is_known) {
                    rehearsal.problems.push(problem.clone());
                }
            }
        }
        rehearsal
    }
}

/// A target in a database, and its table if that exists.
struct Opened {
    database: Box<dyn Database>,
    found: Found,
    table: Option<Table>,
}

fn open_target(pipeline: &Pipeline, source: &TableName, pool: &Pool) -> Result<Opened> {
    let mut database = pool.take(&pipeline.to, Access::Preview)?;
    let typed = if pipeline.settings.query.is_some() { pipeline.target() } else { pipeline.target_for(source) };
    let found = find_target(&mut *database, &typed)?;
    let table = found.exists.then(|| database.table(&found.name)).transpose()?;
    Ok(Opened { database, found, table })
}

impl Rehearsal {
    /// Passes over the problems that leave something to show, since the check that follows reports them.
    fn try_rows(
        &mut self,
        load: &Load<'_>,
        binding: &Binding<'_>,
        most: usize,
        pool: &Pool,
        control: &Control,
    ) -> Result<()> {
        let pipeline = binding.pipeline;
        let (mut source, _watch) = load.open_source(&mut Vec::new())?;
        // A target that cannot be opened does not keep the source from being shown.
        let opened = (!pipeline.to.is_flat()).then(|| open_target(pipeline, &source.shape().name, pool)).transpose();
        if let Some(flat) = source.flat() {
            let target = opened.iter().flatten().find_map(|opened| opened.table.as_ref());
            let progress = Progress { control, pipeline: &pipeline.name };
            flat.settle(&Setting { known: &[], target, clock: binding.clock, progress })?;
            flat.keep_doubts_as_text();
        }
        let (shape, batches) = (source.shape().clone(), first_rows(&mut *source, most)?);
        let engine = source.sql().map(|sql| sql.dialect().engine());
        source.into_database().into_iter().for_each(|database| pool.give(&pipeline.from, Access::Source, database));
        let own = || shape.columns.iter().filter(|column| !column.name.starts_with("_accrue_"));
        let rows = batches.iter().flat_map(|batch| batch.to_json(&shape.columns, most)).collect();
        self.source = Some(Preview { columns: own().map(ColumnInfo::from).collect(), rows });
        self.rows = vec![Row::new(); batches.iter().map(|batch| batch.len).sum()];

        let outputs = outputs::resolve(&pipeline.settings, binding.clock, &shape, &mut Vec::new());
        let key = outputs::key(&pipeline.settings, &shape, &outputs, &mut Vec::new());
        self.key = key.iter().map(|&n| outputs[n].name.clone()).collect();
        self.mappings = outputs.iter().map(|output| (mapping(pipeline, output, &shape), None)).collect();

        let table = TableName::parse(&pipeline.target()).to_string();
        let mut info = TargetInfo { table, exists: false, grows: true, columns: Vec::new() };
        let mut target = None;
        if let Some(Opened { mut database, found, table }) = opened? {
            let columns = table.iter().flat_map(|table| &table.columns);
            let writable: Vec<&Column> = columns.filter(|column| column.fill != Fill::Computed).collect();
            self.matches = matches(own(), &writable);
            (info.table, info.exists) = (found.short_name(), found.exists);
            info.grows = table.as_ref().is_none_or(|table| table.is_made);
            info.columns = writable.into_iter().map(ColumnInfo::from).collect();
            let same_engine = engine == Some(database.dialect().engine());
            target = Some(Target::open(&mut *database, &found, same_engine, &outputs)?);
            pool.give(&pipeline.to, Access::Preview, database);
        }
        self.target = Some(info);

        for (n, output) in outputs.iter().enumerate() {
            let Some((expression, given)) = &output.value else { continue };
            let is_key = key.contains(&n);
            let column = match &mut target {
                Some(target) => target.column_for(output, given, is_key, &mut Vec::new()),
                None => Some(given.clone()),
            };
            let Some(column) = column else { continue };
            let rounding = pipeline.settings.allow_rounding && !is_key;
            self.mappings[n].1 = Some(column.native.clone());
            self.warnings.extend(warning(output, given, &column, rounding, is_key || expression.as_column().is_none()));
            self.fill(output, expression, &column, rounding, &batches)?;
        }
        Ok(())
    }

    /// Adds one column to `rows`.
    fn fill(
        &mut self,
        output: &Output,
        expression: &Expression,
        column: &Column,
        rounding: bool,
        batches: &[Batch],
    ) -> Result<()> {
        let mut first = 0;
        for batch in batches {
            let (mut fitted, all) = (Batch::empty(batch.len), Vec::from_iter(0..batch.arrays.len()));
            fit(&expression.evaluate(batch, &all)?, 0, column, rounding, &mut fitted)?;
            let values = fitted.to_json([&column.named(&output.name)], batch.len);
            self.rows[first..].iter_mut().zip(values).for_each(|(row, value)| row.extend(value));
            let faults = fitted.faults.iter();
            self.misfits.extend(faults.map(|fault| (first + fault.row, misfit(output, column, &fault.misfit))));
            first += batch.len;
        }
        Ok(())
    }
}

fn mapping(pipeline: &Pipeline, output: &Output, shape: &Table) -> Mapping {
    let read = output.value.iter().flat_map(|(expression, _)| expression.columns());
    let mut sources: Vec<String> = read.map(|column| shape.columns[column].name.clone()).collect();
    sources.dedup();
    match pipeline.settings.columns.get(&output.name).filter(|_| output.is_listed) {
        Some(sql) => Mapping::recognise(&output.name, sql, sources),
        None => Mapping { target: output.name.clone(), sources, ..Mapping::default() },
    }
}

/// Pairs names that are equal, and then those that differ only in case and punctuation.
fn matches<'a>(sources: impl Iterator<Item = &'a Column>, targets: &[&Column]) -> Vec<Mapping> {
    let loose = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let sources: Vec<(&String, String)> = sources.map(|column| (&column.name, loose(&column.name))).collect();
    let matched = targets.iter().filter_map(|target| {
        let alike = loose(&target.name);
        let exact = sources.iter().find(|(name, _)| **name == target.name);
        let (name, _) = exact.or_else(|| sources.iter().find(|(_, own)| *own == alike && !alike.is_empty()))?;
        Some(Mapping { target: target.name.clone(), sources: vec![(*name).clone()], ..Mapping::default() })
    });
    matched.collect()
}

/// Nothing is said of NULL in a key or from an expression, where any value might be one.
fn warning(output: &Output, given: &Column, column: &Column, rounding: bool, overlooks_null: bool) -> Option<Problem> {
    let (setting, native) = (output.setting(), &column.native);
    let fits = match (given.ty, column.ty) {
        (from, to) if to.holds(from) || !from.can_become(to) => true,
        (_, Type::TEXT) | (Type::Bool | Type::Date, Type::Int { .. } | Type::Timestamp { .. }) => true,
        (from @ Type::Int { .. }, Type::Float64) => Type::INT32.holds(from),
        (Type::Timestamp { digits, .. }, Type::Timestamp { digits: kept, .. })
        | (Type::Time { digits }, Type::Time { digits: kept }) => {
            if kept < digits && !rounding && !given.respelled {
                let lossy = problem!(
                    setting,
                    "{native} keeps fewer digits of a second; allow rounding to load them",
                    native = native
                );
                return Some(lossy);
            }
            true
        }
        _ => false,
    };
    if !fits {
        return Some(problem!(setting, "some values may not fit {native}", native = native));
    }
    let may_be_null = given.nullable && !column.nullable && !overlooks_null;
    may_be_null.then(|| problem!(setting, "the source allows NULL, and the target does not"))
}

fn misfit(output: &Output, column: &Column, misfit: &Misfit) -> Problem {
    let (setting, native) = (output.setting(), &column.native);
    match misfit {
        Misfit::Null => problem!(setting, "the value is NULL, which is not allowed here"),
        Misfit::TooLong(length) => {
            problem!(
                setting,
                "the value has {length} characters, too many for {native}",
                length = length,
                native = native
            )
        }
        Misfit::TooPrecise => problem!(setting, "the value has more digits than {native} keeps", native = native),
        Misfit::Failed(reason) => problem!(setting, "the value cannot be computed: {reason}", reason = reason),
        _ => problem!(setting, "the value does not fit {native}", native = native),
    }
}
