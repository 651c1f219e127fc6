//! What Trino says of its tables, and what only the database behind a catalog can say.

use super::dialect::KEYED_BY;
use super::{Trino, types};
use crate::connectors::catalog::rows;
use crate::connectors::{Dialect, Listed, MADE, Table, postgres};
use crate::names::TableName;
use crate::types::{Column, find_column};
use crate::{Error, ErrorKind, Result};

pub fn tables(trino: &mut Trino) -> Result<Vec<Listed>> {
    let query = format!(
        "select table_schema, table_name, table_type from {} \
        where table_schema not in ('information_schema', 'pg_catalog', 'sys') order by 1, 2",
        trino.information("tables")
    );
    let schema = trino.client.config.schema.clone();
    // PostgreSQL's catalog calls everything a table.
    let views = "select lower(table_schema || '.' || table_name) from information_schema.views \
        where table_schema not in ('information_schema', 'pg_catalog')";
    let views =
        if trino.connector == "postgresql" { ask_database(trino, views)?.unwrap_or_default() } else { Vec::new() };
    let listed = |[own, name, kind]: [String; 3]| Listed {
        is_default: Some(&own) == schema.as_ref(),
        is_view: kind == "VIEW" || views.contains(&format!("{own}.{name}")),
        name: TableName { schema: Some(own), name },
    };
    Ok(rows(trino, &query)?.into_iter().map(listed).collect())
}

pub fn table(trino: &mut Trino, name: &TableName, is_view: bool) -> Result<Table> {
    let [schema, own] = [name.schema.as_deref().unwrap_or_default(), &name.name].map(|part| trino.sql.text(part));
    let query = format!(
        "select column_name, data_type, is_nullable from {} \
        where table_schema = {schema} and table_name = {own} order by ordinal_position",
        trino.information("columns")
    );
    let column =
        |[name, native, nullable]: [String; 3]| Column { nullable: nullable != "NO", ..types::column(&name, &native) };
    let mut table = Table::new(name.clone(), rows(trino, &query)?.into_iter().map(column).collect());
    let key = match trino.connector.as_str() {
        _ if is_view => Vec::new(),
        "iceberg" => noted_key(trino, &mut table)?,
        _ => primary_key(trino, name)?,
    };
    let key: Option<Vec<usize>> = key.iter().map(|name| find_column(&table.columns, name)).collect();
    table.primary_key = key.unwrap_or_default();
    // Nothing enforces a key in Iceberg.
    if trino.connector != "iceberg" && !table.primary_key.is_empty() {
        table.unique_keys.push(table.primary_key.clone());
    }
    Ok(table)
}

/// Reads an Iceberg table's comment and properties, and returns the key that accrue noted there.
fn noted_key(trino: &mut Trino, table: &mut Table) -> Result<Vec<String>> {
    let [definition] = rows(trino, &format!("show create table {}", trino.sql.table(&table.name)))?.remove(0);
    table.options = definition.rfind("\n)\n").map_or("", |end| &definition[end + 3..]).to_owned();
    let comment = table.options.lines().next().and_then(|line| line.strip_circumfix("COMMENT '", '\''));
    let note = comment.and_then(|comment| comment.strip_prefix(MADE));
    table.is_made = note.is_some();
    let key = note.and_then(|note| serde_json::from_str(&note.strip_prefix(KEYED_BY)?.replace("''", "'")).ok());
    Ok(key.unwrap_or_default())
}

/// Has the database behind the catalog run a query of one column. The inner error says why it would not.
fn ask_database(trino: &mut Trino, query: &str) -> Result<Result<Vec<String>, Error>> {
    let (catalog, query) = (trino.sql.quote(&trino.client.config.catalog), trino.sql.text(query));
    match rows(trino, &format!("select * from table({catalog}.system.query(query => {query}))")) {
        Ok(found) => Ok(Ok(found.into_iter().map(|[value]| value).collect())),
        Err(error) if error.kind() == ErrorKind::Failed => Ok(Err(error)),
        Err(error) => Err(error),
    }
}

/// Trino knows of no keys. An account that may not ask the database has to name them.
fn primary_key(trino: &mut Trino, name: &TableName) -> Result<Vec<String>> {
    let [schema, own] = [name.schema.as_deref().unwrap_or_default(), &name.name].map(|part| postgres::Sql.text(part));
    // An index covers neither the children of a table, nor another table whose name differs only in case.
    let query = format!(
        "with named as (select c.* from pg_class c join pg_namespace n on n.oid = c.relnamespace
            where lower(n.nspname) = {schema} and lower(c.relname) = {own})
        select lower(a.attname) from named c join pg_index i on i.indrelid = c.oid and i.indisprimary
        cross join unnest(i.indkey) with ordinality as k (number, place)
        join pg_attribute a on a.attrelid = c.oid and a.attnum = k.number
        where k.place <= i.indnkeyatts and (c.relkind = 'p' or not c.relhassubclass) and (select count(*) from named) = 1
        order by k.place"
    );
    Ok(if trino.connector == "postgresql" { ask_database(trino, &query)?.unwrap_or_default() } else { Vec::new() })
}

pub fn open_transactions(trino: &mut Trino) -> Result<Result<Vec<String>, String>> {
    if trino.connector != "postgresql" {
        return Ok(Err(format!("Trino cannot see who is writing to a catalog of {}", trino.connector)));
    }
    Ok(match ask_database(trino, postgres::OPEN_TRANSACTIONS)? {
        Ok(open) => postgres::unless_standby(open),
        Err(error) => Err(format!("{}; let the account execute the catalog's system.query", error.message())),
    })
}
