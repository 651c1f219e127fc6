//! Reads SQL Server's catalog. `nolock` keeps it from waiting for another run that is making a table.

use mssql_tds::connection::tds_client::ResultSet;
use mssql_tds::query::metadata::ColumnMetadata;

use super::{SqlServer, nesting, types};
pub use crate::connectors::catalog::rows;
use crate::connectors::{Dialect, Listed, MADE, Table};
use crate::names::{self, TableName};
use crate::types::{Column, Fill, column_names};
use crate::{Error, Result};

/// A table's id, in SQL.
pub fn object_id(server: &SqlServer, name: &TableName) -> String {
    format!("object_id({})", server.sql.text(&server.sql.table(name)))
}

pub fn tables(server: &mut SqlServer) -> Result<Vec<Listed>> {
    // A name with no schema is looked for in the user's own, and then in dbo. Diagrams are Management Studio's.
    let query = "select s.name, o.name, rtrim(o.type)
        from sys.objects o with (nolock) join sys.schemas s with (nolock) on s.schema_id = o.schema_id
        where o.type in ('U', 'V') and o.is_ms_shipped = 0 and o.name not in ('sysdiagrams', 'sysdatabases')
          and o.name not like '#%' and s.name not in ('sys', 'information_schema')
        order by 1, 2";
    // Only this view of Babelfish's keeps the capitals of a table's name.
    let spelled = "select table_schema, table_name, left(table_type, 1) from information_schema.tables order by 1, 2";
    let all: Vec<[String; 3]> = rows(server, if server.sql.is_babelfish { spelled } else { query })?;
    let own: Vec<&String> =
        all.iter().filter(|[schema, ..]| *schema == server.schema).map(|[_, name, _]| name).collect();
    let listed = |[schema, name, kind]: &[String; 3]| Listed {
        name: TableName { schema: Some(schema.clone()), name: name.clone() },
        is_default: *schema == server.schema || schema == "dbo" && !own.contains(&name),
        is_view: kind == "V",
    };
    Ok(all.iter().map(listed).collect())
}

/// The columns of a statement's result.
pub fn metadata(server: &mut SqlServer, statement: &str) -> Result<Vec<ColumnMetadata>> {
    if !server.start(statement)? {
        return Err(Error::failed("it gives no rows"));
    }
    let metadata = server.client.get_metadata().clone();
    server.runtime.block_on(server.client.close_query())?;
    Ok(metadata)
}

pub fn describe(server: &mut SqlServer, query: &str) -> Result<Vec<Column>> {
    nesting::confine(query)?;
    let metadata = metadata(server, &format!("select top 0 * from {}", nesting::derived(query, "described")))?;
    Ok(metadata.iter().map(|column| server.sql.described(column)).collect())
}

pub fn table(server: &mut SqlServer, name: &TableName) -> Result<Table> {
    let id = object_id(server, name);
    let columns = metadata(server, &format!("select top 0 * from {}", server.sql.table(name)))?;
    let mut table = Table::new(name.clone(), columns.iter().map(|column| server.sql.described(column)).collect());
    // One round trip: each row says which kind it is.
    let facts = format!(
        "select 'column', name, is_nullable, collation_name,
            case when type_name(system_type_id) in ('timestamp', 'rowversion') then 'rowversion'
                when is_computed = 1 or generated_always_type <> 0 or is_column_set = 1 then 'computed'
                when is_identity = 1 then 'identity' when default_object_id <> 0 then 'default' end
        from sys.columns with (nolock) where object_id = {id};
        select 'index', c.name, k.key_ordinal, i.is_primary_key, i.is_unique
        from sys.indexes i with (nolock)
        join sys.index_columns k with (nolock) on k.object_id = i.object_id and k.index_id = i.index_id
        join sys.columns c with (nolock) on c.object_id = k.object_id and c.column_id = k.column_id
        where i.object_id = {id} and k.key_ordinal > 0 and i.has_filter = 0 and i.is_disabled = 0 and i.is_hypothetical = 0
        order by i.index_id, k.key_ordinal;
        select 'foreign', iif(parent_object_id = {id}, 1, 0), iif(referenced_object_id = {id}, 1, 0),
            object_schema_name(referenced_object_id), object_name(referenced_object_id)
        from sys.foreign_keys with (nolock) where {id} in (parent_object_id, referenced_object_id);
        select 'comment', cast(value as nvarchar(100)) from sys.extended_properties with (nolock)
        where class = 1 and major_id = {id} and minor_id = 0 and name = 'MS_Description';
        {}",
        if server.sql.is_babelfish {
            String::new()
        } else {
            format!("select 'rows', sum(rows) from sys.partitions with (nolock) where object_id = {id} and index_id < 2")
        }
    );
    // Each index's columns, and whether it is the primary key and unique.
    let mut indexes: Vec<(Vec<Option<usize>>, bool, bool)> = Vec::new();
    for [kind, a, b, c, d] in rows(server, &facts)? {
        let position = names::find(&a, column_names(&table.columns));
        match (kind.as_str(), position) {
            ("column", Some(position)) => {
                let column = &mut table.columns[position];
                if d == "rowversion" {
                    *column = types::column(&column.name, "rowversion", &[]);
                }
                column.nullable = b == "true";
                if column.ty.is_text() && !c.is_empty() {
                    column.collation = format!(" collate {c}");
                }
                column.fill = match d.as_str() {
                    "computed" | "rowversion" => Fill::Computed,
                    "identity" => Fill::Identity,
                    "default" => Fill::Default,
                    _ => Fill::Null,
                };
            }
            ("index", _) => match indexes.last_mut() {
                Some((columns, ..)) if b != "1" => columns.push(position),
                _ => indexes.push((vec![position], c == "true", d == "true")),
            },
            ("foreign", _) => {
                table.has_children |= b == "1";
                table.parents.extend((a == "1").then_some(TableName { schema: Some(c), name: d }));
            }
            ("comment", _) => table.is_made = a == MADE,
            ("rows", _) => table.estimate = a.parse().ok().filter(|&rows| rows > 0),
            _ => {}
        }
    }
    for (columns, is_primary, is_unique) in indexes {
        table.indexed.extend(columns[0]);
        // A hidden column is no part of the table as it is read.
        if let Some(key) = columns.into_iter().collect::<Option<Vec<_>>>().filter(|_| is_unique) {
            if is_primary {
                table.primary_key.clone_from(&key);
            }
            table.unique_keys.push(key);
        }
    }
    Ok(table)
}
