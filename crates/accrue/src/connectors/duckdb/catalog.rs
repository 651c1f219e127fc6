//! Reads DuckDB's catalog.

use sqlparser::tokenizer::Token;

use super::{DuckDb, types};
use crate::Result;
use crate::connectors::catalog::rows;
use crate::connectors::{Database, Dialect, Listed, MADE, Table};
use crate::names::{self, TableName};
use crate::project::query;
use crate::types::{Column, Fill};

pub const IS_OURS: &str = "database_name = current_database()";

pub fn tables(duckdb: &mut DuckDb) -> Result<Vec<Listed>> {
    let query = format!(
        "select schema_name, table_name, false from duckdb_tables() where {IS_OURS}
        union all select schema_name, view_name, true from duckdb_views() where {IS_OURS} and not internal
        order by 1, 2"
    );
    let listed = |[schema, name, view]: [String; 3]| Listed {
        is_default: schema == "main",
        name: TableName { schema: Some(schema), name },
        is_view: view == "true",
    };
    Ok(rows(duckdb, &query)?.into_iter().map(listed).collect())
}

pub fn describe(duckdb: &mut DuckDb, query: &str) -> Result<Vec<Column>> {
    // The driver runs all but the last of several statements. `query` refuses anything but one select.
    duckdb.query(&format!("describe from query({})", duckdb.file.sql.text(query)))?;
    let described = rows(duckdb, &format!("describe {query}"))?;
    Ok(described.into_iter().map(|[name, native]| types::column(&name, &native)).collect())
}

pub fn table(duckdb: &mut DuckDb, name: &TableName) -> Result<Table> {
    let sql = &duckdb.file.sql;
    let column = |[name, native, nullable, _, default]: [String; 5]| Column {
        nullable: nullable == "YES",
        fill: match default.as_str() {
            "" => Fill::Null,
            _ if default.starts_with("nextval(") => Fill::Identity,
            _ => Fill::Default,
        },
        ..types::column(&name, &native)
    };
    let columns = rows(duckdb, &format!("describe {}", sql.table(name)))?;
    let mut table = Table::new(name.clone(), columns.into_iter().map(column).collect());

    let in_schema = format!("{IS_OURS} and schema_name = {}", sql.text(name.schema.as_deref().unwrap_or("main")));
    let own = sql.text(&name.name);
    let facts = format!(
        "select 'table', estimated_size::varchar, comment, sql from duckdb_tables() where {in_schema} and table_name = {own}
        union all
        select constraint_type, array_to_string(constraint_column_indexes, ' '), table_name, referenced_table
        from duckdb_constraints() where {in_schema} and {own} in (table_name, referenced_table)"
    );
    for [kind, a, b, c] in rows(duckdb, &facts)? {
        match kind.as_str() {
            "table" => {
                (table.estimate, table.is_made) = (a.parse().ok().filter(|&rows| rows > 0), b == MADE);
                read_definition(&c, &mut table.columns);
            }
            "PRIMARY KEY" | "UNIQUE" => {
                let key: Vec<usize> = a.split(' ').filter_map(|position| position.parse().ok()).collect();
                if kind == "PRIMARY KEY" {
                    table.primary_key.clone_from(&key);
                }
                table.indexed.extend(key.first());
                table.unique_keys.push(key);
            }
            "FOREIGN KEY" => {
                table.has_children |= c == name.name;
                table.parents.extend((b == name.name).then(|| name.sibling(&c)));
            }
            _ => {}
        }
    }
    Ok(table)
}

/// Only a table's SQL says which columns are generated, and which have a collation.
fn read_definition(sql: &str, columns: &mut [Column]) {
    let pieces: Vec<_> = query::pieces(sql).into_iter().filter(|piece| piece.depth == 1).collect();
    for (definition, column) in pieces.split(|piece| piece.token == Token::Comma).zip(columns) {
        if definition.windows(2).any(|pair| pair[0].is("generated") && pair[1].is("always")) {
            column.fill = Fill::Computed;
        }
        if let Some(at) = definition.iter().position(|piece| piece.is("collate")) {
            let name = definition[at + 1..].chunks(2).scan(true, |follows, pair| {
                let word = pair[0].word().filter(|_| *follows);
                *follows = pair.get(1).is_some_and(|next| next.token == Token::Period);
                word
            });
            (column.loose, column.collation) =
                (true, format!(" collate {}", names::quote(&name.collect::<Vec<_>>().join("."))));
        }
    }
}
