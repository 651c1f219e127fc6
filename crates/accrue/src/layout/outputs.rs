//! The columns that a pipeline makes of its source's, and which of them are the key.

use crate::connectors::Table;
use crate::expr::{Clock, Expression};
use crate::problem::problem;
use crate::project::unmapped_key;
use crate::source::Source;
use crate::types::Column;
use crate::{Mode, Problem, Result, Settings, names};

/// One mapped column, before it meets the target.
pub struct Output {
    pub name: String,
    /// Whether `columns` lists it, or it is there because every column is loaded.
    pub is_listed: bool,
    /// Its expression and what that gives, unless the expression is not valid.
    pub value: Option<(Expression, Column)>,
}

impl Output {
    pub fn setting(&self) -> String {
        format!("columns.{}", self.name)
    }
}

fn names_of(outputs: &[Output]) -> impl Iterator<Item = &str> {
    outputs.iter().map(|output| output.name.as_str())
}

pub fn resolve(settings: &Settings, clock: &Clock, shape: &Table, problems: &mut Vec<Problem>) -> Vec<Output> {
    let mut outputs = Vec::new();
    if settings.loads_all_columns() {
        let is_looked_up = |name: &str| names::find(name, settings.lookups.keys().map(String::as_str)).is_some();
        let columns = shape.columns.iter().enumerate();
        for (n, column) in columns.filter(|(_, column)| column.name != "_accrue_cursor" && !is_looked_up(&column.name))
        {
            outputs.push(Output {
                name: column.name.clone(),
                is_listed: false,
                value: Some((Expression::Column(n), column.clone())),
            });
        }
    }
    for (name, text) in &settings.columns {
        let mut output = Output { name: name.clone(), is_listed: true, value: None };
        match Expression::parse(text, &shape.columns, clock, &output.setting()) {
            Ok(expression) => output.value = Some((expression.clone(), expression.describe(name, &shape.columns))),
            Err(found) => problems.extend(found),
        }
        match names::find(name, names_of(&outputs)).filter(|&n| !outputs[n].is_listed) {
            Some(n) => outputs[n] = output,
            None => outputs.push(output),
        }
    }
    outputs
}

/// What gives each column where there is no target table. Fails with all that is wrong, after what `problems` holds.
pub fn values(
    settings: &Settings,
    clock: &Clock,
    source: &mut dyn Source,
    mut problems: Vec<Problem>,
) -> Result<Vec<(Expression, Column)>> {
    let outputs = resolve(settings, clock, source.shape(), &mut problems);
    let values: Vec<_> = outputs.into_iter().filter_map(|output| output.value).collect();
    let reads = Expression::reads(values.iter().map(|(expression, _)| expression));
    problems.extend(source.flat().into_iter().flat_map(|flat| flat.confirm(&reads, &[])));
    if problems.is_empty() { Ok(values) } else { Err(problems.into()) }
}

/// The output that `setting` names.
pub fn find(outputs: &[Output], name: &str, setting: &str, problems: &mut Vec<Problem>) -> Option<usize> {
    let found = names::find(name, names_of(outputs));
    let unknown =
        || problem!(setting, "{setting} names \"{name}\", which is not loaded", setting = setting, name = name);
    problems.extend(found.is_none().then(|| unknown().suggest(name, names_of(outputs))));
    found
}

/// The positions of the key among `outputs`: as set, or else wherever the source's primary key goes.
pub fn key(settings: &Settings, shape: &Table, outputs: &[Output], problems: &mut Vec<Problem>) -> Vec<usize> {
    let mut key = Vec::new();
    if settings.mode == Mode::Append {
        return key;
    }
    for name in &settings.key {
        match names::find(name, names_of(outputs)) {
            Some(n) => key.extend((!key.contains(&n)).then_some(n)),
            None if settings.loads_all_columns() => problems.push(unmapped_key(name).suggest(name, names_of(outputs))),
            None => problems.push(unmapped_key(name)),
        }
    }
    if !settings.key.is_empty() {
        return key;
    }
    let destination = |&column: &usize| {
        let carries = |output: &Output| {
            output.value.as_ref().is_some_and(|(expression, _)| expression.as_column() == Some(column))
        };
        outputs.iter().position(carries).or_else(|| names::find(&shape.columns[column].name, names_of(outputs)))
    };
    key = shape.primary_key.iter().map(destination).collect::<Option<_>>().unwrap_or_default();
    if key.is_empty() && matches!(settings.mode, Mode::Insert | Mode::Upsert | Mode::History) {
        problems.push(match shape.primary_key.iter().find(|column| destination(column).is_none()) {
            Some(&column) => unmapped_key(&shape.columns[column].name),
            None => problem!(
                "key",
                "mode \"{mode}\" needs a key, and the source has no primary key; set key, or use mode \"replace\"",
                mode = settings.mode
            ),
        });
    }
    key
}
