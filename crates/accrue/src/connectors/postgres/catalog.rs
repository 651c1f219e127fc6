//! Reads PostgreSQL's catalog.

use futures_util::future::{join, try_join3};
use tokio_postgres::{Client, Row, Statement};

use super::{Postgres, Sql, marks, types};
use crate::Result;
use crate::connectors::catalog::rows;
use crate::connectors::{Dialect, Listed, MADE, Table};
use crate::names::TableName;
use crate::types::{Column, Fill, Type};

/// A partition is listed as a view, so that loading every table does not load its rows twice. The cast keeps the
/// planner off the index of ids, which it would scan for each name while the catalog's statistics are stale.
const TABLES: &str = "select n.nspname::text, c.relname::text, pg_table_is_visible(c.oid)::text,
        (c.relkind in ('v', 'm') or c.relispartition)::text
    from pg_class c join pg_namespace n on n.oid = c.relnamespace
    where c.oid::int8 >= 16384 and c.relkind in ('r', 'p', 'v', 'm', 'f') and c.relpersistence <> 't'
      and n.nspname not in ('pg_catalog', 'information_schema')";

/// What there is to know of the table `$1`. Each row says which kind it is, and the columns come first.
const FACTS: &str = "with own as materialized (select $1::text::regclass::oid)
    select 'column', a.attnum::text, (a.attnotnull or t.typnotnull)::text,
        case when a.attgenerated <> '' then 'computed'
            when a.attidentity <> '' then 'identity'
            when a.atthasdef or t.typdefaultbin is not null then 'default' end,
        case when a.attcollation > 100 then (select format(' collate %s.%I', collnamespace::regnamespace, collname)
            from pg_collation where oid = a.attcollation and not collisdeterministic) end,
        a.attnum::bigint as place
    from pg_attribute a, lateral (select typnotnull, typdefaultbin from pg_type where oid = a.atttypid limit 1) t
    where a.attrelid = (table own) and a.attnum > 0 and not a.attisdropped
    union all
    select 'index', indkey::text, indnkeyatts::text, indisprimary::text, indisunique::text, indexrelid::bigint
    from pg_index where indrelid = (table own) and indisvalid and indpred is null
    union all
    select 'foreign', (conrelid = (table own))::text, (confrelid = (table own))::text, object_names[1], object_names[2], 0
    from pg_constraint c, pg_identify_object_as_address('pg_class'::regclass, confrelid, 0)
    where contype = 'f' and (table own) in (conrelid, confrelid)
    union all
    select 'table', reltuples::bigint::text, (relkind = 'r' and relhassubclass)::text,
        (select description from pg_description where objoid = c.oid and classoid = c.tableoid and objsubid = 0), '', 0
    from pg_class c where oid = (table own)
    order by 1, place";

/// What is asked of every table. The server takes several times longer to plan these than to answer them.
pub struct Questions {
    named: Statement,
    facts: Statement,
    pub mark: Statement,
}

impl Questions {
    pub async fn prepare(client: &Client) -> Result<Self, tokio_postgres::Error> {
        // If the planner could see how few the names are, it would plan anew each time.
        let named = format!("{TABLES} and c.relname = any((select $1::text[])::name[]) order by n.nspname, c.relname");
        let all = try_join3(client.prepare(&named), client.prepare(FACTS), client.prepare(marks::MARK));
        all.await.map(|(named, facts, mark)| Self { named, facts, mark })
    }
}

/// The first values of an answer's row, with NULL as empty text.
pub fn fields<const N: usize>(row: &Row) -> [String; N] {
    std::array::from_fn(|n| row.get::<_, Option<String>>(n).unwrap_or_default())
}

/// Every table, or those that have one of `names`.
pub fn tables(postgres: &mut Postgres, names: Option<&[&str]>) -> Result<Vec<Listed>> {
    let found = match names {
        Some(names) => {
            let names: Vec<_> = names.iter().filter(|name| !name.contains('\0')).collect();
            let named = postgres.questions.named.clone();
            postgres.ask(async |client| client.query(&named, &[&names]).await)?.iter().map(fields).collect()
        }
        None => rows(postgres, &format!("{TABLES} order by n.nspname, c.relname"))?,
    };
    let listed = |[schema, name, visible, view]: [String; 4]| Listed {
        name: TableName { schema: Some(schema), name },
        is_default: visible == "true",
        is_view: view == "true",
    };
    Ok(found.into_iter().map(listed).collect())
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
    let (quoted, facts) = (Sql.table(name), postgres.questions.facts.clone());
    let all = afresh(&format!("select * from {quoted}"));
    let (statement, facts) = postgres.ask(async |client| {
        let (statement, facts) = join(client.prepare(&all), client.query(&facts, &[&quoted])).await;
        Ok((statement?, facts?))
    })?;
    let (mut table, mut numbers) = (Table::new(name.clone(), columns(postgres, &statement)?), Vec::new());
    for [kind, a, b, c, d] in facts.iter().map(fields) {
        match kind.as_str() {
            "column" => {
                let Some(column) = table.columns.get_mut(numbers.len()) else { continue };
                column.nullable = b != "true";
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
                if let Some(key) = columns.into_iter().collect::<Option<Vec<_>>>().filter(|_| d == "true") {
                    if c == "true" {
                        table.primary_key.clone_from(&key);
                    }
                    table.unique_keys.push(key);
                }
            }
            "foreign" => {
                table.has_children |= b == "true";
                table.parents.extend((a == "true").then_some(TableName { schema: Some(c), name: d }));
            }
            _ => {
                table.estimate = a.parse().ok().filter(|&rows| rows > 0);
                table.is_made = c == MADE;
                // A key does not reach the tables that inherit from its own.
                if b == "true" {
                    table.unique_keys.clear();
                }
            }
        }
    }
    Ok(table)
}
