//! Reads `information_schema`, and the columns that the server says a query has.

use mysql_async::consts::{ColumnFlags, ColumnType};
use mysql_async::prelude::Queryable;

use super::{MySql, types};
use crate::connectors::catalog::rows;
use crate::connectors::{Access, Dialect, Listed, MADE, Table};
use crate::names::TableName;
use crate::types::{Column, Fill};
use crate::{Error, Result};

/// The number of the character set that stands for bytes.
const BINARY: u16 = 63;

pub fn tables(mysql: &mut MySql) -> Result<Vec<Listed>> {
    let query = "select table_name, table_type from information_schema.tables
        where table_schema = database() and table_type not in ('SEQUENCE', 'TEMPORARY') order by 1";
    let listed = |[name, kind]: [String; 2]| Listed {
        name: TableName { schema: None, name },
        is_default: true,
        is_view: kind == "VIEW",
    };
    Ok(rows(mysql, query)?.into_iter().map(listed).collect())
}

pub fn describe(mysql: &mut MySql, query: &str) -> Result<Vec<Column>> {
    let described = mysql.call(async |connection| {
        let statement = connection.prep(query).await?;
        let columns = statement.columns().to_vec();
        connection.close(statement).await.map(|()| columns)
    })?;
    if described.is_empty() {
        return Err(Error::invalid("it gives no rows"));
    }
    Ok(described.iter().map(|column| types::as_read(types::column(&column.name_str(), &native(column), ""))).collect())
}

/// The type of a result's column, as a table would declare it.
fn native(column: &mysql_async::Column) -> String {
    use ColumnType::*;
    let (length, scale, flags) = (column.column_length(), u32::from(column.decimals()), column.flags());
    let is_unsigned = flags.contains(ColumnFlags::UNSIGNED_FLAG);
    let integer = |word: &str| format!("{word}{}", if is_unsigned { " unsigned" } else { "" });
    let timed = |word: &str| format!("{word}({})", scale.min(6));
    match column.column_type() {
        MYSQL_TYPE_TINY => integer("tinyint"),
        MYSQL_TYPE_SHORT => integer("smallint"),
        MYSQL_TYPE_INT24 => integer("mediumint"),
        MYSQL_TYPE_LONG => integer("int"),
        MYSQL_TYPE_LONGLONG => integer("bigint"),
        MYSQL_TYPE_YEAR => "year".to_owned(),
        MYSQL_TYPE_BIT => format!("bit({length})"),
        MYSQL_TYPE_FLOAT => "float".to_owned(),
        MYSQL_TYPE_DOUBLE => "double".to_owned(),
        // The length counts the point and the sign.
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => {
            let precision = length.saturating_sub(u32::from(scale > 0) + u32::from(!is_unsigned));
            format!("decimal({},{scale})", precision.clamp(scale.max(1), 65))
        }
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => "date".to_owned(),
        MYSQL_TYPE_TIME => timed("time"),
        MYSQL_TYPE_DATETIME => timed("datetime"),
        MYSQL_TYPE_TIMESTAMP => timed("timestamp"),
        MYSQL_TYPE_JSON => "json".to_owned(),
        MYSQL_TYPE_GEOMETRY => "geometry".to_owned(),
        MYSQL_TYPE_NULL => "longtext".to_owned(),
        _ if column.character_set() == BINARY => "longblob".to_owned(),
        // The length is in bytes of utf8mb4.
        MYSQL_TYPE_STRING | MYSQL_TYPE_VAR_STRING if length >= 4 => format!("varchar({})", length / 4),
        _ => "longtext".to_owned(),
    }
}

pub fn table(mysql: &mut MySql, name: &TableName) -> Result<Table> {
    let is_it = format!("table_schema = database() and table_name = {}", mysql.sql.text(&name.name));
    let mut table = Table::new(name.clone(), Vec::new());

    let query = format!(
        "select column_name, column_type, collation_name, is_nullable, extra, column_default <> 'NULL', column_comment
        from information_schema.columns where {is_it} order by ordinal_position"
    );
    for [name, native, collation, nullable, extra, has_default, comment] in rows(mysql, &query)? {
        let mut column = types::column(&name, &native, &collation);
        column.nullable = nullable == "YES";
        column.fill = match () {
            () if extra.contains("auto_increment") => Fill::Identity,
            () if extra.contains(" GENERATED") => Fill::Computed,
            () if has_default == "1" => Fill::Default,
            () => Fill::Null,
        };
        let column = if comment == types::UTC { types::in_utc(column) } else { column };
        table.columns.push(if mysql.access == Access::Source { types::as_read(column) } else { column });
    }
    if table.columns.is_empty() {
        return Err(Error::failed(format!("the columns of \"{name}\" cannot be read")));
    }

    let query = format!(
        "select index_name, non_unique, column_name from information_schema.statistics where {is_it}
        order by index_name, seq_in_index"
    );
    for index in rows::<3>(mysql, &query)?.chunk_by(|a, b| a[0] == b[0]) {
        let position = |[_, _, name]: &[String; 3]| table.columns.iter().position(|column| column.name == *name);
        table.indexed.extend(position(&index[0]));
        // An index on an expression is no key of columns.
        if let Some(key) = index.iter().map(position).collect::<Option<Vec<_>>>().filter(|_| index[0][1] == "0") {
            if index[0][0] == "PRIMARY" {
                table.primary_key.clone_from(&key);
            }
            table.unique_keys.push(key);
        }
    }

    let query = "select table_name, referenced_table_name from information_schema.key_column_usage
        where table_schema = database() and referenced_table_schema = database() and ordinal_position = 1";
    for [child, parent] in rows(mysql, query)? {
        table.has_children |= parent == name.name;
        table.parents.extend((child == name.name).then_some(TableName { schema: None, name: parent }));
    }

    let query = format!(
        "select table_rows, table_comment, engine,
            (select transactions from information_schema.engines as e where e.engine = t.engine)
        from information_schema.tables as t where {is_it}"
    );
    for [estimate, comment, engine, has_transactions] in rows(mysql, &query)? {
        (table.estimate, table.is_made) = (estimate.parse().ok().filter(|&rows| rows > 0), comment == MADE);
        if has_transactions == "NO" && mysql.access != Access::Source {
            let error = Error::invalid(format!("\"{name}\" is stored by {engine}, which cannot undo a run that fails"));
            return Err(error.help(format!("alter table {} engine = InnoDB", mysql.sql.table(name))));
        }
    }
    Ok(table)
}
