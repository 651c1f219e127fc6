//! Reads SQLite's schema.

use rusqlite::Connection;

use super::{Sql, Sqlite, types};
use crate::connectors::{Database, Dialect, Listed, MADE, Table, list};
use crate::names::TableName;
use crate::types::{Column, Fill, Type, find_column};
use crate::{Error, Result};

fn rows<T>(
    connection: &Connection,
    query: &str,
    name: &str,
    each: fn(&rusqlite::Row<'_>) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    Ok(connection.prepare_cached(query)?.query_map([name], each)?.collect::<Result<_, _>>()?)
}

pub fn tables(connection: &Connection) -> Result<Vec<Listed>> {
    let query = r"select name, type = 'view' from pragma_table_list
        where schema = ? and type <> 'shadow' and name not like 'sqlite\_%' escape '\' order by name";
    rows(connection, query, "main", |row| {
        Ok(Listed { name: TableName { schema: None, name: row.get(0)? }, is_default: true, is_view: row.get(1)? })
    })
}

pub fn describe(connection: &Connection, query: &str) -> Result<Vec<Column>> {
    let statement = connection.prepare(query)?;
    if !statement.readonly() {
        return Err(Error::invalid("the statement would change the database"));
    }
    Ok(statement.columns().map(|column| types::column(column.name(), column.decl_type().unwrap_or(""))).collect())
}

pub fn table(connection: &Connection, name: &TableName) -> Result<Table> {
    let own = name.name.as_str();
    let query = "select name, type, \"notnull\", dflt_value is not null, pk, hidden > 1
        from pragma_table_xinfo(?, 'main') where hidden <> 1 order by cid";
    let described = rows(connection, query, own, |row| {
        let mut column = types::column(&row.get::<_, String>(0)?, &row.get::<_, String>(1)?);
        column.nullable = !row.get::<_, bool>(2)?;
        column.fill = match (row.get(5)?, row.get(3)?) {
            (true, _) => Fill::Computed,
            (_, true) => Fill::Default,
            _ => Fill::Null,
        };
        Ok((column, row.get::<_, u32>(4)?))
    })?;
    let (columns, key_order): (Vec<_>, Vec<_>) = described.into_iter().unzip();
    let mut table = Table::new(name.clone(), columns);
    table.primary_key = (0..key_order.len()).filter(|&column| key_order[column] > 0).collect();
    table.primary_key.sort_by_key(|&column| key_order[column]);

    let query = "select s.sql, l.type = 'table' and not l.wr from sqlite_schema s
        join pragma_table_list(s.name) l on l.schema = 'main' where s.name = ? and s.type in ('table', 'view')";
    let (definition, has_rowid): (String, bool) =
        rows(connection, query, own, |row| row.try_into())?.pop().unwrap_or_default();
    table.is_made = definition.contains(&format!("/* {MADE} */"));
    let collates = definition.to_uppercase().contains("COLLATE");
    for column in
        table.columns.iter_mut().filter(|column| collates && matches!(column.ty, Type::Text { .. } | Type::Any))
    {
        let collation =
            connection.column_metadata(Some("main"), own, column.name.as_str()).ok().and_then(|about| about.1);
        let collation = collation.map_or("binary".into(), |name| name.to_string_lossy().into_owned());
        column.loose = !collation.eq_ignore_ascii_case("binary");
        column.collation = format!(" collate {}", Sql.quote(&collation));
    }
    if has_rowid {
        let is_free = |alias: &&str| find_column(&table.columns, alias).is_none();
        table.row_order = ["rowid", "_rowid_", "oid"].into_iter().find(is_free).map(str::to_owned);
    }
    read_indexes(connection, &mut table)?;

    let parents = "select distinct \"table\" from pragma_foreign_key_list(?, 'main')";
    table.parents = rows(connection, parents, own, |row| Ok(TableName { schema: None, name: row.get(0)? }))?;
    let children = "select 1 from sqlite_schema s, pragma_foreign_key_list(s.name, 'main') f
        where s.type = 'table' and s.sql like '%references%' and f.\"table\" = ? collate nocase limit 1";
    table.has_children = !rows(connection, children, own, |_| Ok(()))?.is_empty();
    if let Some(rowid) = &table.row_order {
        let span =
            format!("select (select max({rowid}) from {0}) - (select min({rowid}) from {0}) + 1", Sql.table(name));
        table.estimate = connection.query_row(&span, [], |row| row.get::<_, u32>(0)).ok().map(u64::from);
    }
    Ok(table)
}

fn read_indexes(connection: &Connection, table: &mut Table) -> Result<()> {
    let query = "select l.seq, l.\"unique\", l.origin = 'pk', x.name from pragma_index_list(?, 'main') l,
        pragma_index_xinfo(l.name, 'main') x where x.key and not l.partial order by l.seq, x.seqno";
    let parts: Vec<(u32, bool, bool, Option<String>)> =
        rows(connection, query, &table.name.name, |row| row.try_into())?;
    for index in parts.chunk_by(|a, b| a.0 == b.0) {
        let columns: Vec<_> = index.iter().map(|part| find_column(&table.columns, part.3.as_ref()?)).collect();
        table.indexed.extend(columns[0]);
        table.unique_keys.extend(columns.into_iter().collect::<Option<Vec<_>>>().filter(|_| index[0].1));
    }
    // A primary key with no index of its own is the rowid, which numbers itself.
    if let [column] = table.primary_key[..]
        && !parts.iter().any(|part| part.2)
    {
        (table.columns[column].fill, table.columns[column].nullable) = (Fill::Identity, false);
        table.indexed.push(column);
        table.unique_keys.push(vec![column]);
    }
    Ok(())
}

/// A declared length is not enforced, so it says nothing of a source's values. A column with no
/// declared type gets the one that holds everything that is in it.
pub fn settle_types(sqlite: &mut Sqlite, relation: &str, columns: &mut [Column]) -> Result<()> {
    columns.iter_mut().filter(|column| column.ty.is_text()).for_each(|column| column.ty = Type::TEXT);
    let untyped: Vec<_> = columns.iter_mut().filter(|column| column.ty == Type::Any).collect();
    if untyped.is_empty() {
        return Ok(());
    }
    let classes = list(&untyped, |column| format!("group_concat(distinct typeof({}))", Sql.quote(&column.name)));
    let found = sqlite.query(&format!("select {classes} from {relation}"))?;
    for (column, classes) in untyped.into_iter().zip(found.into_iter().flatten()) {
        let kinds = [("text", Type::TEXT), ("blob", Type::Bytes), ("real", Type::Float64), ("integer", Type::INT64)];
        let kind = kinds.into_iter().find(|(class, _)| classes.as_ref().is_some_and(|classes| classes.contains(class)));
        column.ty = kind.map_or(Type::TEXT, |(_, ty)| ty);
    }
    Ok(())
}
