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
    let quoted = |column: &Column| sql.quote(&column.name);
    let sets = |edit: &Edit, column: &Column| edit.values.iter().any(|(name, _)| *name == quoted(column));
    let set_by = |change: Change| {
        let is_set = move |(_, column): &(usize, &Column)| {
            merge.edits.iter().any(|edit| edit.change == change && sets(edit, column))
        };
        merge.table.columns.iter().enumerate().filter(is_set)
    };
    let written: Vec<(usize, &Column)> = merge
        .table
        .columns
        .iter()
        .enumerate()
        .filter(|(_, column)| merge.edits.iter().any(|edit| sets(edit, column)))
        .collect();
    let (inserts, others): (Vec<&Edit>, Vec<&Edit>) =
        merge.edits.iter().partition(|edit| edit.change == Change::Insert);
    let names = || written.iter().map(|(n, _)| format!("v{n}"));
    // A value is wrapped in a row where it must be told from "leave it as it is".
    let is_wrapped = !others.is_empty();
    let values = |edit: &Edit| {
        let value = |(n, column): &(usize, &Column)| {
            let given = edit.values.iter().find(|(name, _)| *name == quoted(column));
            match (given, is_wrapped) {
                (Some((_, value)), true) => format!("row(cast({value} as {})) as v{n}", column.native),
                (Some((_, value)), false) => format!("cast({value} as {}) as v{n}", column.native),
                (None, _) => format!("null as v{n}"),
            }
        };
        written.iter().map(value).collect::<Vec<_>>()
    };
    let value = |n: usize| format!("s.v{n}{}", if is_wrapped { "[1]" } else { "" });

    let finders = finders(sql, merge);
    let found_by = || (0..finders.len()).map(|n| format!("k{n}"));
    let select = |items: Vec<String>, from: &str| format!("select {} from {from}", items.join(", "));
    let mut parts = Vec::new();
    if is_wrapped {
        let of_old_rows = others.iter().map(|edit| {
            let found = finders.iter().zip(found_by()).map(|(finder, name)| format!("{finder} as {name}"));
            select(
                found.chain([format!("{} as goes", edit.change == Change::Delete)]).chain(values(edit)).collect(),
                &edit.from,
            )
        });
        // MERGE takes one change for each row.
        let combined = names().map(|name| format!("arbitrary({name}) as {name}"));
        let from = format!(
            "({}) group by {}",
            of_old_rows.collect::<Vec<_>>().join(" union all "),
            list(found_by(), |name| name)
        );
        parts.push(select(found_by().chain(["bool_or(goes) as goes".to_owned()]).chain(combined).collect(), &from));
    }
    let blanks = || (0..if is_wrapped { finders.len() + 1 } else { 0 }).map(|_| "null".to_owned());
    parts.extend(inserts.iter().map(|edit| select(blanks().chain(values(edit)).collect(), &edit.from)));

    let (whole, keys) = finders.split_last().expect("there is a finder");
    let is_row = match keys {
        _ if !is_wrapped => "false".to_owned(),
        [] => format!("{whole} = s.k0"),
        // Not being a plain equality, the last test is made only on rows that pass the others.
        _ => {
            keys.iter().enumerate().map(|(n, key)| format!("{key} = s.k{n} and ")).collect::<String>()
                + &format!("if({whole} = s.k{}, 1) = 1", keys.len())
        }
    };
    let expected = merge.expected.head.as_deref().unwrap_or("null");
    let fence =
        format!("if(({}) is not distinct from {expected}, true, fail('{OVERLAP}'))", head(sql, &merge.table.name));
    let mut statement = format!(
        "merge into {} as t using (select * from ({}) where {fence}) as s on {is_row}",
        sql.table(&merge.table.name),
        parts.join(" union all ")
    );
    if others.iter().any(|edit| edit.change == Change::Delete) {
        statement += " when matched and s.goes then delete";
    }
    let updates = list(set_by(Change::Update), |(n, column)| {
        format!("{0} = if(s.v{n} is null, t.{0}, {1})", quoted(column), value(n))
    });
    if !updates.is_empty() {
        statement += &format!(" when matched then update set {updates}");
    }
    if !inserts.is_empty() {
        statement += &format!(
            " when not matched{} then insert ({}) values ({})",
            if is_wrapped { " and s.goes is null" } else { "" },
            list(set_by(Change::Insert), |(_, column)| quoted(column)),
            list(set_by(Change::Insert), |(n, _)| value(n))
        );
    }
    statement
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
