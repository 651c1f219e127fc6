//! Reads PostgreSQL's catalog.

use futures_util::future::join;
use tokio_postgres::Statement;

use super::{Postgres, Sql, texts, types};
use crate::Result;
pub use crate::connectors::catalog::rows;
use crate::connectors::{Dialect, Listed, MADE, Table};
use crate::names::TableName;
use crate::types::{Column, Fill, Type};

/// A table's oid, in SQL.
pub fn oid(name: &TableName) -> String {
    format!("{}::regclass", Sql.text(&Sql.table(name)))
}

/// The tables for which `condition` holds.
pub fn tables(postgres: &mut Postgres, condition: &str) -> Result<Vec<Listed>> {
    // A partition is listed as a view, so that loading every table does not load its rows twice.
    let query = format!(
        "select n.nspname, c.relname, pg_table_is_visible(c.oid), c.relkind in ('v', 'm') or c.relispartition
        from pg_class c join pg_namespace n on n.oid = c.relnamespace
        where c.oid >= 16384 and c.relkind in ('r', 'p', 'v', 'm', 'f') and c.relpersistence <> 't'
          and n.nspname not in ('pg_catalog', 'information_schema') and {condition}
        order by 1, 2"
    );
    let listed = |[schema, name, visible, view]: [String; 4]| Listed {
        name: TableName { schema: Some(schema), name },
        is_default: visible == "t",
        is_view: view == "t",
    };
    Ok(rows(postgres, &query)?.into_iter().map(listed).collect())
}

/// A pooler reuses a statement that has the same text, with the columns that it had then.
fn afresh(query: &str) -> String {
    format!("/* {} */ {query}", uuid::Uuid::new_v4())
}

pub fn describe(postgres: &mut Postgres, query: &str) -> Result<Vec<Column>> {
    let statement = postgres.ask(async |client| client.prepare(&afresh(query)).await)?;
    columns(postgres, &statement)
}

/// The server reports a domain as its base type, which is what we want.
fn columns(postgres: &mut Postgres, statement: &Statement) -> Result<Vec<Column>> {
    let mut columns = Vec::new();
    for column in statement.columns() {
        let (name, ty, modifier) = (column.name(), column.type_(), column.type_modifier());
        let is_built_in = ty.schema() == "pg_catalog";
        if let Some(known) = types::known(name, ty.name(), modifier).filter(|_| is_built_in) {
            columns.push(known);
            continue;
        }
        let names = format!("select format_type({0}, {modifier}), format_type({0}, -1)", ty.oid());
        let [native, base] = rows(postgres, &names)?.remove(0);
        columns.push(match ty.name() {
            "citext" => Column { loose: true, ..types::column(name, Type::TEXT, &native, "citext", false) },
            // The values of these mean nothing in another database, or cannot be stored at all.
            other => {
                let is_local = other.trim_start_matches('_').starts_with("reg") || other.ends_with("record");
                types::column(name, Type::Other, &native, &base, is_built_in && !is_local)
            }
        });
    }
    Ok(columns)
}

pub fn table(postgres: &mut Postgres, name: &TableName) -> Result<Table> {
    let oid = oid(name);
    // One round trip: each row says which kind it is.
    let facts = format!(
        "select 'column', a.attnum, a.attnotnull or t.typnotnull,
            case when a.attgenerated <> '' then 'computed'
                when a.attidentity <> '' then 'identity'
                when a.atthasdef or t.typdefaultbin is not null then 'default' end,
            case when a.attcollation > 100 then (select format(' collate %s.%I', collnamespace::regnamespace, collname)
                from pg_collation where oid = a.attcollation and not collisdeterministic) end
        from pg_attribute a join pg_type t on t.oid = a.atttypid
        where a.attrelid = {oid} and a.attnum > 0 and not a.attisdropped order by a.attnum;
        select 'index', indkey, indnkeyatts, indisprimary, indisunique
        from pg_index where indrelid = {oid} and indisvalid and indpred is null;
        select 'foreign', conrelid = {oid}, confrelid = {oid}, pg_identify_object_as_address.object_names[1], object_names[2]
        from pg_constraint, pg_identify_object_as_address('pg_class'::regclass, confrelid, 0)
        where contype = 'f' and {oid} in (conrelid, confrelid);
        select 'table', reltuples::bigint, relkind = 'r' and relhassubclass,
            (select description from pg_description where objoid = c.oid and classoid = c.tableoid and objsubid = 0)
        from pg_class c where oid = {oid}"
    );
    let all = afresh(&format!("select * from {}", Sql.table(name)));
    let (statement, facts) = postgres.ask(async |client| {
        let (statement, facts) = join(client.prepare(&all), client.simple_query(&facts)).await;
        Ok((statement?, facts?))
    })?;
    let (mut table, mut numbers) = (Table::new(name.clone(), columns(postgres, &statement)?), Vec::new());
    for row in texts(facts) {
        let mut values = row.into_iter().map(Option::unwrap_or_default);
        let [kind, a, b, c, d] = std::array::from_fn(|_| values.next().unwrap_or_default());
        match kind.as_str() {
            "column" => {
                let Some(column) = table.columns.get_mut(numbers.len()) else { continue };
                column.nullable = b != "t";
                column.loose |= !d.is_empty();
                column.collation = d;
                column.fill = match c.as_str() {
                    "computed" => Fill::Computed,
                    "identity" => Fill::Identity,
                    "default" => Fill::Default,
                    _ => Fill::Null,
                };
                numbers.push(a);
            }
            "index" => {
                let position = |number: &str| numbers.iter().position(|known| known == number);
                let columns: Vec<_> = a.split(' ').take(b.parse().unwrap_or(0)).map(position).collect();
                table.indexed.extend(columns.first().copied().flatten());
                // An index on an expression is no key of columns.
                if let Some(key) = columns.into_iter().collect::<Option<Vec<_>>>().filter(|_| d == "t") {
                    if c == "t" {
                        table.primary_key.clone_from(&key);
                    }
                    table.unique_keys.push(key);
                }
            }
            "foreign" => {
                table.has_children |= b == "t";
                table.parents.extend((a == "t").then_some(TableName { schema: Some(c), name: d }));
            }
            _ => {
                table.estimate = a.parse().ok().filter(|&rows| rows > 0);
                table.is_made = c == MADE;
                // A key does not reach the tables that inherit from its own.
                if b == "t" {
                    table.unique_keys.clear();
                }
            }
        }
    }
    Ok(table)
}
