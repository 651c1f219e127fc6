//! A run's edits as one MERGE, which commits only on the version of the table that the run examined.
//!
//! Iceberg refuses to commit a MERGE if the table has gained rows since the statement began. That leaves
//! the time before the statement, which the fence covers. An INSERT is never refused, so none is used.

use super::client::OVERLAP;
use super::dialect::Sql;
use crate::connectors::{Change, Dialect, Edit, Merge, Operand, list};
use crate::names::TableName;
use crate::types::Column;

/// One of the tables in which Iceberg shows a table's history.
fn metadata(sql: &Sql, table: &TableName, kind: &str) -> String {
    sql.table(&table.sibling(&format!("{}${kind}", table.name)))
}

/// A query for the table's latest commit.
fn head(sql: &Sql, table: &TableName) -> String {
    format!("select snapshot_id from {} where name = 'main'", metadata(sql, table, "refs"))
}

/// A query for each commit, its parent, what it did, and the latest commit.
pub fn history(sql: &Sql, table: &TableName) -> String {
    format!(
        "select snapshot_id, parent_id, operation, ({}) from {}",
        head(sql, table),
        metadata(sql, table, "snapshots")
    )
}

pub fn statement(sql: &'static Sql, merge: &Merge<'_>) -> String {
    let changes = Changes::new(sql, merge);
    let expected = merge.expected.head.as_deref().unwrap_or("null");
    let fence =
        format!("if(({}) is not distinct from {expected}, true, fail('{OVERLAP}'))", head(sql, &merge.table.name));
    format!(
        "merge into {} as t using (select * from ({}) where {fence}) as s on {}{}",
        sql.table(&merge.table.name),
        changes.of_old_rows().into_iter().chain(changes.new_rows()).collect::<Vec<_>>().join(" union all "),
        changes.is_row(),
        changes.actions()
    )
}

/// The edits as rows, known as `s`. Each has `k0`, `k1` and so on to find an old row, `goes` to delete it, and a
/// value `vN` for each column that is written.
struct Changes<'a> {
    sql: &'static Sql,
    merge: &'a Merge<'a>,
    finders: Vec<String>,
    /// Whether old rows are edited. Only then are there finders and `goes`, and is each value wrapped in a row, to
    /// tell NULL from "leave it as it is".
    has_old: bool,
}

impl<'a> Changes<'a> {
    fn new(sql: &'static Sql, merge: &'a Merge<'a>) -> Self {
        let has_old = merge.edits.iter().any(|edit| edit.change != Change::Insert);
        Self { sql, merge, finders: finders(sql, merge), has_old }
    }

    fn edits(&self, wanted: impl Fn(Change) -> bool) -> impl Iterator<Item = &'a Edit> {
        self.merge.edits.iter().filter(move |edit| wanted(edit.change))
    }

    fn given(&self, edit: &'a Edit, column: &Column) -> Option<&'a String> {
        edit.values.iter().find(|(name, _)| *name == self.sql.quote(&column.name)).map(|(_, value)| value)
    }

    /// The columns that some edits set, with their positions.
    fn set_by(&self, wanted: impl Fn(Change) -> bool) -> Vec<(usize, &'a Column)> {
        let is_set = |column| self.edits(&wanted).any(|edit| self.given(edit, column).is_some());
        self.merge.table.columns.iter().enumerate().filter(|(_, column)| is_set(column)).collect()
    }

    /// A query for an edit's rows: `first`, and then its values.
    fn select(&self, first: impl Iterator<Item = String>, edit: &'a Edit) -> String {
        let value = |(n, column): (usize, &Column)| match self.given(edit, column) {
            Some(value) if self.has_old => format!("row(cast({value} as {})) as v{n}", column.native),
            Some(value) => format!("cast({value} as {}) as v{n}", column.native),
            None => format!("null as v{n}"),
        };
        let items = first.chain(self.set_by(|_| true).into_iter().map(value));
        format!("select {} from {}", list(items, |item| item), edit.from)
    }

    /// MERGE takes one change for each row, so a row's edits are combined.
    fn of_old_rows(&self) -> Option<String> {
        let select = |edit: &'a Edit| {
            let found = self.finders.iter().enumerate().map(|(n, finder)| format!("{finder} as k{n}"));
            self.select(found.chain([format!("{} as goes", edit.change == Change::Delete)]), edit)
        };
        let each: Vec<String> = self.edits(|change| change != Change::Insert).map(select).collect();
        let keys = list(0..self.finders.len(), |n| format!("k{n}"));
        let values: String = self.set_by(|_| true).iter().map(|(n, _)| format!(", arbitrary(v{n}) as v{n}")).collect();
        let from = each.join(" union all ");
        self.has_old.then(|| format!("select {keys}, bool_or(goes) as goes{values} from ({from}) group by {keys}"))
    }

    fn new_rows(&self) -> impl Iterator<Item = String> {
        let blanks = std::iter::repeat_n("null".to_owned(), if self.has_old { self.finders.len() + 1 } else { 0 });
        self.edits(|change| change == Change::Insert).map(move |edit| self.select(blanks.clone(), edit))
    }

    /// Whether `t` is the row that `s` edits.
    fn is_row(&self) -> String {
        let (whole, keys) = self.finders.split_last().expect("there is a finder");
        match keys {
            _ if !self.has_old => "false".to_owned(),
            [] => format!("{whole} = s.k0"),
            // Not being a plain equality, the last test is made only on rows that pass the others.
            _ => {
                keys.iter().enumerate().map(|(n, key)| format!("{key} = s.k{n} and ")).collect::<String>()
                    + &format!("if({whole} = s.k{}, 1) = 1", keys.len())
            }
        }
    }

    fn actions(&self) -> String {
        let quoted = |column: &Column| self.sql.quote(&column.name);
        let (unwrap, is_new) = if self.has_old { ("[1]", " and s.goes is null") } else { ("", "") };
        let [updated, inserted] = [Change::Update, Change::Insert].map(|own| self.set_by(|change| change == own));
        let mut actions = String::new();
        if self.edits(|change| change == Change::Delete).next().is_some() {
            actions += " when matched and s.goes then delete";
        }
        if !updated.is_empty() {
            let set = |(n, column)| format!("{0} = if(s.v{n} is null, t.{0}, s.v{n}{unwrap})", quoted(column));
            actions += &format!(" when matched then update set {}", list(updated, set));
        }
        if !inserted.is_empty() {
            let names = list(&inserted, |(_, column)| quoted(column));
            let values = list(&inserted, |(n, _)| format!("s.v{n}{unwrap}"));
            actions += &format!(" when not matched{is_new} then insert ({names}) values ({values})");
        }
        actions
    }
}

/// What finds a row of the table, known as `t`, again: its key if it has one, and last all that tells it from another.
fn finders(sql: &'static Sql, merge: &Merge<'_>) -> Vec<String> {
    let operands = |columns: &[&'_ Column]| {
        let of = |column: &&Column| format!("t.{}", sql.quote(&column.name));
        sql.fingerprint(&columns.iter().map(|column| Operand { sql: of(column), column }).collect::<Vec<_>>())
    };
    // A user's table may have NULL in its key, which equals nothing.
    let is_nullable = |key: &&Column| merge.table.columns.iter().any(|own| own.name == key.name && own.nullable);
    let mut finders = match merge.key.iter().any(is_nullable) {
        true => vec![operands(&merge.key)],
        false => (sql as &dyn Dialect)
            .operands("t", merge.key.iter().copied())
            .iter()
            .map(|key| sql.comparable(key))
            .collect(),
    };
    finders.push(operands(&merge.identity));
    finders
}
