//! Finds the staged rows that a check constraint or a foreign key of the target would refuse.
//!
//! A run looks only once the target has refused something. A trigger may yet put right a row that seems bad.

use sqlparser::tokenizer::Token;

use super::bad_rows::Found;
use super::steps::{FAULT, Steps};
use crate::Result;
use crate::connectors::{Database, Table, all_of};
use crate::layout::Role;
use crate::names::{self, TableName};
use crate::project::query;

pub enum Constraint {
    /// A condition, in its parentheses.
    Check(String),
    /// The table that it points at, and each of our columns with that table's.
    Foreign(TableName, Vec<(String, String)>),
}

pub fn read(database: &mut dyn Database, table: &TableName) -> Result<Vec<Constraint>> {
    let Some(query) = database.dialect().constraints(table) else { return Ok(Vec::new()) };
    let (rows, mut constraints) = (database.query(&query)?, Vec::new());
    for rows in rows.chunk_by(|a, b| a[..2] == b[..2]) {
        match &rows[0][..] {
            [_, Some(definition), ..] => constraints.extend(checks_in(definition).into_iter().map(Constraint::Check)),
            [_, None, _, schema, Some(name), _] => {
                let columns = rows.iter().map(|row| row[2].clone().zip(row[5].clone())).collect::<Option<_>>();
                let parent = TableName { schema: schema.clone(), name: name.clone() };
                constraints.extend(columns.map(|columns| Constraint::Foreign(parent, columns)));
            }
            _ => {}
        }
    }
    Ok(constraints)
}

fn checks_in(definition: &str) -> Vec<String> {
    let pieces = query::pieces(definition);
    let condition = |at: usize| {
        let open = pieces.get(at + 1).filter(|next| pieces[at].is("check") && next.token == Token::LParen)?;
        let close = pieces[at + 2..].iter().find(|piece| piece.depth == open.depth)?;
        Some(definition[open.span.start..close.span.end].to_owned())
    };
    (0..pieces.len()).filter_map(condition).collect()
}

/// Blames the rows, and says whether there were any. A constraint on a column that is not staged is left to the target.
pub fn blame(database: &mut dyn Database, steps: &Steps<'_>) -> Result<bool> {
    let statement = |constraint: &Constraint| match constraint {
        Constraint::Check(condition) => blame_check(steps, condition),
        Constraint::Foreign(parent, columns) => blame_orphans(steps, parent, columns),
    };
    let statements: Vec<_> = read(database, &steps.layout.table.name)?.iter().filter_map(statement).collect();
    let mut has_blamed = false;
    // A row that is set aside may be the parent of another.
    loop {
        let blamed = statements.iter().map(|statement| database.execute(statement)).sum::<Result<u64>>()?;
        if blamed == 0 {
            return Ok(has_blamed);
        }
        has_blamed = true;
    }
}

/// The field that fills a column of the target.
fn field(steps: &Steps<'_>, name: &str) -> Option<usize> {
    let fields = steps.layout.fields.iter();
    names::find(name, fields.map(|field| if field.role == Role::Helper { "" } else { field.column.name.as_str() }))
}

fn blame_check(steps: &Steps<'_>, condition: &str) -> Option<String> {
    let (pieces, Table { columns, .. }) = (query::pieces(condition), &steps.layout.table);
    let is_column = |word: &&str| crate::types::find_column(columns, word).is_some();
    let named = pieces.iter().filter_map(query::Piece::word).filter(is_column);
    let mut fields: Vec<usize> = named.map(|name| field(steps, name)).collect::<Option<_>>()?;
    fields.sort_unstable();
    fields.dedup();
    let found = Found::Broken(fields, format!("breaks the check {condition}"));
    Some(steps.blame(&steps.found(&found), &format!("not {condition}")))
}

fn blame_orphans(steps: &Steps<'_>, parent: &TableName, columns: &[(String, String)]) -> Option<String> {
    let dialect = steps.dialect;
    let fields = columns.iter().map(|(own, _)| field(steps, own)).collect::<Option<_>>()?;
    let each = |test: fn(String, String) -> String| {
        all_of(columns.iter().map(|(own, theirs)| test(dialect.quote(own), dialect.quote(theirs))))
    };
    let is_parent = each(|own, theirs| format!("p.{theirs} = t.{own}"));
    let mut conditions = vec![
        each(|own, _| format!("t.{own} is not null")),
        format!("not exists (select 1 from {} as p where {is_parent})", dialect.table(parent)),
    ];
    if parent.schema == steps.layout.table.name.schema
        && parent.name.eq_ignore_ascii_case(&steps.layout.table.name.name)
    {
        columns.iter().try_for_each(|(_, theirs)| field(steps, theirs).map(drop))?;
        conditions.push(format!(
            "not exists (select 1 from {} as p where {is_parent} and p.{FAULT} is null)",
            dialect.stage()
        ));
    }
    let found = Found::Broken(fields, format!("has no match in \"{}\"", parent.name));
    Some(steps.blame(&steps.found(&found), &all_of(conditions)))
}
