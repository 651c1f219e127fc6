//! Says what is wrong with a bad row, and what to do about it.

use serde::{Deserialize, Serialize};

use crate::changes::RowHasher;
use crate::layout::{Field, Layout, Role};
use crate::types::{Batch, Fault, Misfit, Type, Value, Values, row_to_json};
use crate::{Error, ErrorKind, Reject, Result};

/// What is wrong with one row.
#[derive(Clone, Serialize, Deserialize)]
pub struct BadRow {
    pub reject: Reject,
    pub key_hash: Option<u64>,
    value: Option<String>,
    help: String,
}

/// A fault that SQL finds in the stage, written there as its JSON.
#[derive(Serialize, Deserialize)]
pub enum Found {
    /// Another row has the same key and other values.
    Repeat,
    /// The target takes the key for another.
    Clash,
    /// The target refuses the text of this field.
    Refused(usize, String),
    /// This lookup has no match.
    Unmatched(usize),
    /// A constraint of the target refuses these fields, for this reason.
    Broken(Vec<usize>, String),
}

/// One row of a batch of mapped rows.
struct At<'a> {
    layout: &'a Layout,
    values: &'a [Values<'a>],
    row: usize,
    faults: &'a [&'a Fault],
    /// Its place in the source, if the source has places.
    place: Value<'a>,
}

impl At<'_> {
    fn shown(&self, field: usize) -> String {
        match self.faults.iter().find(|fault| fault.column == field) {
            Some(Fault { value: Some(text), .. })
                if self.layout.fields[field].given.ty.is_number() && text.parse::<f64>().is_ok() =>
            {
                Value::Numeric(text).shown()
            }
            Some(Fault { value: Some(text), .. }) => Value::Text(text).shown(),
            _ => self.values[field].get(self.row).shown(),
        }
    }

    fn listed(&self, fields: &[usize]) -> String {
        let name = |field: usize| {
            let Field { column, given, role, .. } = &self.layout.fields[field];
            if *role == Role::Helper { &given.name } else { &column.name }
        };
        crate::connectors::list(fields, |&field| format!("{} = {}", name(field), self.shown(field)))
    }

    fn bad(&self, key_hash: Option<u128>, column: &str, reason: String, value: Option<String>, help: &str) -> BadRow {
        let layout = self.layout;
        // With no key, a row's first values are the best there is to find it by.
        let key =
            if layout.key.is_empty() { layout.compared().into_iter().take(3).collect() } else { layout.key.clone() };
        let mut row = row_to_json(layout.fields.iter().map(|field| &field.column), self.values, self.row, self.faults);
        row.retain(|name, _| !name.starts_with("_accrue_"));
        let mut key = self.listed(&key);
        if let (Some(places), Value::Int(place)) = (&layout.places, self.place) {
            let copied = self.faults.first().and_then(|fault| layout.fields[fault.column].expression.as_column());
            key = format!("{key}, at {}", places.describe(place, copied));
        }
        let reject = Reject { pipeline: String::new(), key, column: column.to_owned(), reason, row };
        BadRow {
            reject,
            key_hash: key_hash.map(|hash| hash as u64),
            value,
            help: format!("{help}, or set on_bad_row = \"reject\""),
        }
    }
}

impl BadRow {
    /// Each bad row of a batch of mapped rows, with its position.
    pub fn all_in<'a>(layout: &'a Layout, rows: &'a Batch) -> impl Iterator<Item = (usize, Self)> + 'a {
        let faults = if rows.faults.is_empty() { Vec::new() } else { rows.faults_by_row() };
        let (values, mut keys) = (rows.columns(), RowHasher::new(rows, layout.key.iter().copied()));
        faults.into_iter().enumerate().filter_map(move |(row, faults)| {
            let fault = faults.first()?;
            let place = values.last()?.get(row);
            let (at, field) =
                (At { layout, values: &values, row, faults: &faults, place }, &layout.fields[fault.column]);
            let (reason, help) = explain(field, &fault.misfit);
            let name = if field.role == Role::Helper { &field.given.name } else { &field.column.name };
            Some((
                row,
                at.bad(keys.key(row), name, reason, fault.value.as_ref().map(|_| at.shown(fault.column)), &help),
            ))
        })
    }

    /// The bad rows of a batch read back from the stage, whose last columns hold their numbers and faults.
    pub fn staged(layout: &Layout, rows: &Batch) -> Vec<Self> {
        let (values, mut keys) = (rows.columns(), RowHasher::new(rows, layout.key.iter().copied()));
        let key_names = crate::connectors::list(layout.columns(&layout.key), |column| column.name.clone());
        let read = |row: usize| {
            let names;
            let [.., place, fault] = &values[..] else { return None };
            let (fault, at) =
                (fault.get(row).to_string(), At { layout, values: &values, row, faults: &[], place: place.get(row) });
            let Ok(found) = serde_json::from_str(&fault) else { return serde_json::from_str(&fault).ok() };
            let (column, reason, value, help) = match found {
                Found::Repeat if layout.mode == crate::Mode::Upsert => (
                    &key_names,
                    "is the key, and another row has it too with other values, in no known order".to_owned(),
                    None,
                    "set a cursor, give the query an ORDER BY, add a column to the key",
                ),
                Found::Repeat => (
                    &key_names,
                    "is the key, and another row has it too with other values".to_owned(),
                    None,
                    "add a column to the key, use mode \"upsert\"",
                ),
                Found::Clash => (
                    &key_names,
                    "is the key, and the target cannot tell it from a different one".to_owned(),
                    None,
                    "give the column an exact collation, map the key through upper or trim",
                ),
                Found::Refused(field, text) => {
                    let column = &layout.fields[field].column;
                    (
                        &column.name,
                        format!("is {}, and the value is not one that it holds exactly", column.native),
                        Some(Value::Text(&text).shown()),
                        "fix the value in the source",
                    )
                }
                Found::Broken(fields, reason) => {
                    names = crate::connectors::list(layout.columns(&fields), |column| column.name.clone());
                    (&names, format!("{reason} for {}", at.listed(&fields)), None, "fix the value in the source")
                }
                Found::Unmatched(lookup) => {
                    let lookup = &layout.lookups[lookup];
                    let wanted: Vec<usize> = lookup.by.iter().chain(&lookup.as_of).copied().collect();
                    (
                        &lookup.column.name,
                        format!("has no match in \"{}\" for {}", lookup.dimension.table.name.name, at.listed(&wanted)),
                        None,
                        "load the member, give the lookup a missing key",
                    )
                }
            };
            Some(at.bad(keys.key(row), column, reason, value, help))
        };
        (0..rows.len).filter_map(read).collect()
    }

    pub fn reason(&self) -> String {
        format!("{} {}", self.reject.column, self.reject.reason)
    }
}

/// The rest of a sentence that starts with the column's name, and a remedy.
pub fn explain(field: &Field, misfit: &Misfit) -> (String, String) {
    let (native, ty) = (&field.column.native, field.column.ty);
    let is_bare = field.given.name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let name = if is_bare { field.given.name.clone() } else { crate::names::quote(&field.given.name) };
    let is = |rest: &str| format!("is {native}, and the value {rest}");
    match (misfit, ty) {
        (Misfit::Null, _) if field.role == Role::Key => (
            "is part of the key, and the value is NULL".to_owned(),
            format!("leave such rows out with where, map coalesce({name}, …)"),
        ),
        (Misfit::Null, _) => (
            "does not allow NULL, and the value is NULL".to_owned(),
            format!("allow NULL in the column, map coalesce({name}, …)"),
        ),
        (Misfit::TooLong(length), Type::Text { max, .. }) => (
            is(&format!("has {length} characters")),
            format!("widen the column, map left({name}, {})", max.unwrap_or_default()),
        ),
        (Misfit::TooPrecise, _) if field.role == Role::Key => (is("has more digits"), "widen the column".to_owned()),
        (Misfit::TooPrecise, Type::Decimal { scale, .. }) => (
            is("has more decimal places"),
            format!("widen the column, map round({name}, {scale}), set allow_rounding = true"),
        ),
        (Misfit::TooPrecise, _) => (is("has more digits"), "widen the column, set allow_rounding = true".to_owned()),
        (Misfit::OutOfRange | Misfit::TooLong(_), _) => (is("is out of its range"), "widen the column".to_owned()),
        (Misfit::IsNot(noun), _) => (
            is(&format!("is not {noun}")),
            format!("fix the value in the source, map try_cast({name} as …) to get NULL"),
        ),
        (Misfit::Unsupported(what), _) => (
            format!("is {native}, which cannot hold {what}"),
            "change the column's type, map the value to one that fits".to_owned(),
        ),
        (Misfit::Failed(reason), _) => {
            (format!("has no value: {reason}"), "fix the value in the source, change the mapping".to_owned())
        }
    }
}

/// Stops a transfer at its first bad rows, where they are sure to fail the run.
pub struct Fatal<'a> {
    layout: &'a Layout,
    is_armed: bool,
    rows: Vec<BadRow>,
}

impl<'a> Fatal<'a> {
    pub fn new(layout: &'a Layout, is_armed: bool) -> Self {
        Self { layout, is_armed, rows: Vec::new() }
    }

    /// Whether mapped rows go no further. It fails at the batch after, once it knows that there are more.
    pub fn takes(&mut self, rows: &Batch) -> Result<bool> {
        if !self.rows.is_empty() {
            return Err(error(self.layout, &self.rows, self.rows.len() as u64, false));
        }
        if self.is_armed && !rows.faults.is_empty() {
            self.rows = BadRow::all_in(self.layout, rows).map(|(_, bad)| bad).collect();
        }
        Ok(!self.rows.is_empty())
    }

    pub fn finish(self) -> Result<()> {
        if self.rows.is_empty() { Ok(()) } else { Err(error(self.layout, &self.rows, self.rows.len() as u64, true)) }
    }
}

/// The error that `count` bad rows fail a run with. There may be more unless `is_all`.
pub fn error(layout: &Layout, first: &[BadRow], count: u64, is_all: bool) -> Error {
    let rows = if count == 1 { "1 row does".to_owned() } else { format!("{count} rows do") };
    let at_least = if is_all { "" } else { "at least " };
    let mut error = Error::new(
        ErrorKind::BadRow,
        format!("{at_least}{rows} not fit \"{}\"; nothing was written", layout.table.name.name),
    );
    if let Some(bad) = first.first() {
        error = error.note("row", &bad.reject.key).note("column", bad.reason());
        error = bad.value.iter().fold(error, |error, value| error.note("value", value)).help(&bad.help);
    }
    error
}
