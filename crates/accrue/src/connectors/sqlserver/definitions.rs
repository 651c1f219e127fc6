//! The statements that make and widen tables.

use super::dialect::Sql;
use crate::connectors::{Creation, Dialect, MADE, NewTable, list};
use crate::names::TableName;
use crate::types::{Column, Type};

pub fn create_table(sql: &Sql, table: &NewTable<'_>) -> Creation {
    let name = sql.table(table.name);
    let is_keyed = !table.primary_key.is_empty();
    let indexes = [("unique ", &table.unique_key)].into_iter().filter(|(_, columns)| !columns.is_empty());
    // A heap would be scanned, and its readers held up by the uncommitted rows of other pipelines.
    let kind = |n: usize| if n == 0 && !is_keyed { "clustered " } else { "" };
    let indexes = indexes.chain(table.indexes.iter().enumerate().map(|(n, columns)| (kind(n), columns)));
    let names = |columns: &[usize]| list(columns, |&column| sql.quote(&table.columns[column].name));
    let index = |(n, (kind, columns)): (usize, (&str, &Vec<usize>))| {
        format!("create {kind}index accrue_{n} on {name} ({})", names(columns))
    };
    let key = is_keyed.then(|| format!("alter table {name} add primary key ({})", names(&table.primary_key)));
    let [made, schema, own] =
        [MADE, table.name.schema.as_deref().unwrap_or("dbo"), &table.name.name].map(|text| sql.text(text));
    Creation {
        before_rows: vec![
            format!("create table {name} ({})", list(table.columns, |column| sql.definition(column))),
            format!("exec sp_addextendedproperty N'MS_Description', {made}, N'schema', {schema}, N'table', {own}"),
        ],
        after_rows: key.into_iter().chain(indexes.enumerate().map(index)).collect(),
    }
}

pub fn widen(sql: &Sql, table: &TableName, from: &Column, to: &Column) -> Vec<String> {
    let (name, column) = (sql.table(table), sql.quote(&to.name));
    // Babelfish takes only the type.
    let definition =
        |to: &Column| if sql.is_babelfish { format!("{column} {}", to.native) } else { sql.definition(to) };
    let alter = |to: &Column| format!("alter table {name} alter column {}", definition(to));
    let mut alterations = vec![alter(to)];
    if from.base == "datetime" {
        // Straight to more digits, .003 would become .0033333.
        alterations.insert(0, alter(&Column { native: "datetime2(3)".to_owned(), ..to.clone() }));
    }
    let alterations = alterations.join(";\n");
    let mut statements =
        vec![if sql.is_babelfish { alterations } else { without_indexes(sql, table, to, &alterations) }];
    if (from.ty, to.ty) == (Type::Float32, Type::Float64) {
        // By its shortest form, 9.8 stays 9.8 in a wider float.
        let shortest = (5..=8).map(|decimals| {
            let rounded = format!("cast(format({column}, 'E{decimals}', 'en-US') as float)");
            format!(" when try_cast({rounded} as real) = cast({column} as real) then {rounded}")
        });
        statements.push(format!("update {name} set {column} = case{} else {column} end", shortest.collect::<String>()));
    }
    statements
}

/// A column cannot be altered while it is in an index, so those that accrue made are dropped and made again.
fn without_indexes(sql: &Sql, table: &TableName, column: &Column, statements: &str) -> String {
    let (name, column) = (sql.text(&sql.table(table)), sql.text(&column.name));
    format!(
        "declare @table nvarchar(max) = {name}, @drop nvarchar(max), @make nvarchar(max);
select @drop = string_agg(iif(is_primary_key = 1, concat('alter table ', @table, ' drop constraint ', name),
        concat('drop index ', name, ' on ', @table)), '; '),
    @make = string_agg(iif(is_primary_key = 1,
        concat('alter table ', @table, ' add constraint ', name, ' primary key ', kind, ' (', keys, ')'),
        concat('create ', iif(is_unique = 1, 'unique ', ''), kind, ' index ', name, ' on ', @table, ' (', keys, ')')), '; ')
from (
    select quotename(i.name) as name, i.is_primary_key, i.is_unique, iif(i.type = 1, 'clustered', 'nonclustered') as kind,
        string_agg(cast(quotename(c.name) as nvarchar(max)), ', ') within group (order by k.key_ordinal) as keys
    from sys.indexes i
    join sys.index_columns k on k.object_id = i.object_id and k.index_id = i.index_id and k.key_ordinal > 0
    join sys.columns c on c.object_id = k.object_id and c.column_id = k.column_id
    where i.object_id = object_id(@table) and (i.is_primary_key = 1 or i.name like 'accrue[_]%')
    group by i.name, i.is_primary_key, i.is_unique, i.type
    having max(iif(c.name = {column}, 1, 0)) = 1
) as indexes;
exec (@drop);
{statements};
exec (@make)"
    )
}
