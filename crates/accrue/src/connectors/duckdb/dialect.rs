//! DuckDB's SQL.

use std::path::Path;

use super::types;
use crate::connectors::{Creation, Dialect, Fitted, Function, MADE, NewTable, Operand, Spelling, list};
use crate::names::{self, TableName};
use crate::types::{Batch, Column, Fill, Type, Value};

pub struct Sql {
    /// The name that DuckDB itself gives the file, quoted. Views may use it, and without it a schema of
    /// the same name is ambiguous.
    pub catalog: String,
}

impl Sql {
    pub fn for_file(path: &Path) -> Self {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        let stem = file.split('.').find(|part| !part.is_empty()).unwrap_or("main");
        let is_taken = ["main", "temp", "system", "memory"].contains(&stem.to_lowercase().as_str());
        Self { catalog: names::quote(&format!("{stem}{}", if is_taken { "_db" } else { "" })) }
    }
}

/// Text that no two rows share. `concat` skips NULLs, so they alone have no length.
fn row_text<'a>(operands: impl IntoIterator<Item = &'a Operand<'a>>) -> String {
    let part = |Operand { sql, column }: &Operand<'_>| match column.ty {
        Type::Text { .. } | Type::Other | Type::Bytes => format!("strlen({sql}::varchar), ':', {sql}::varchar, ','"),
        _ => format!("{sql}, ','"),
    };
    format!("concat({})", list(operands, part))
}

impl Dialect for Sql {
    fn engine(&self) -> &'static str {
        "DuckDB"
    }

    fn longest_name(&self) -> usize {
        usize::MAX
    }

    fn is_same_name(&self, a: &str, b: &str) -> bool {
        a.eq_ignore_ascii_case(b)
    }

    fn table(&self, name: &TableName) -> String {
        let schema = name.schema.as_deref().unwrap_or("main");
        format!("{}.{}.{}", self.catalog, self.quote(schema), self.quote(&name.name))
    }

    fn text(&self, text: &str) -> String {
        let quoted = format!("'{}'", text.replace('\'', "''"));
        if text.contains('\0') { format!("({})", quoted.replace('\0', "' || chr(0) || '")) } else { quoted }
    }

    fn literal(&self, value: Value<'_>, column: &Column) -> String {
        // A bound may have more digits than its column.
        let native =
            if matches!(column.ty, Type::Timestamp { digits: ..6, .. }) { "TIMESTAMP" } else { &column.native };
        let text = value.to_string();
        match value {
            Value::Null => format!("null::{}", column.native),
            Value::Int(_) => text,
            Value::Bytes(bytes) => format!("from_hex('{}')", hex::encode(bytes)),
            Value::Date(_) | Value::Timestamp(_) | Value::Instant(_) if let Some(text) = text.strip_suffix(" BC") => {
                let (day, clock) = text.split_once(' ').unwrap_or((text, ""));
                format!("'{day} (BC) {clock}'::{native}")
            }
            _ => format!("{}::{native}", self.text(&text)),
        }
    }

    fn select(&self, Operand { sql, column }: &Operand<'_>) -> String {
        match column.ty {
            _ if types::crosses_as_text(column) => format!("({sql})::varchar"),
            Type::Timestamp { digits: ..6, .. } => format!("({sql})::timestamp"),
            _ => sql.clone(),
        }
    }

    fn exact(&self, Operand { sql, column }: &Operand<'_>) -> String {
        match column.ty {
            Type::Other | Type::Float32 | Type::Float64 => format!("{sql}::varchar"),
            _ if column.loose => format!("({sql} collate \"binary\")"),
            _ => sql.clone(),
        }
    }

    fn instant(&self, Operand { sql, column }: &Operand<'_>, zone: &str) -> String {
        match column.ty {
            Type::Timestamp { zoned: true, .. } => sql.clone(),
            _ => format!("timezone({}, {sql}::timestamp)", self.text(zone)),
        }
    }

    fn day(&self, Operand { sql, column }: &Operand<'_>, zone: &str) -> String {
        let day = match column.ty {
            Type::Timestamp { zoned: true, .. } => format!("timezone({}, {sql})", self.text(zone)),
            _ => sql.clone(),
        };
        format!("{day}::date::varchar")
    }

    fn date_part(&self, part: &str, day: &str) -> Option<String> {
        let day = format!("{day}::date");
        Some(format!(
            "case when {day} < '0001-01-01' or isinf({day}) then error('a date has no {part}') else {part}({day}) end"
        ))
    }

    fn spelling(&self, function: Function) -> Option<Spelling> {
        match function {
            Function::Upper => Spelling::unless("upper({0})", "regexp_matches({0}, {1})"),
            Function::Lower => Spelling::unless("lower({0})", "regexp_matches({0}, {1})"),
            Function::Matches => Spelling::of("regexp_matches({0}, {1})"),
            Function::Finite => Spelling::unless("{0}", "isinf({0})"),
            Function::Quotient => Spelling::of("({0} // {1})"),
            _ => function.standard(),
        }
    }

    /// `hash` is safe for one integer of up to 64 bits and no more: it gives 0 and -1 one hash as 128-bit
    /// integers, and 256 hashes to all texts that differ only in their 8th and 16th bytes.
    fn row_hash(&self, operands: &[Operand<'_>]) -> String {
        let is_word = |operand: &&Operand<'_>| match operand.column.ty {
            Type::Decimal { precision, .. } => precision <= 18,
            ty => matches!(ty, Type::Bool | Type::Int { .. } | Type::Time { .. }) || ty.is_dated(),
        };
        let (words, others): (Vec<_>, Vec<_>) = operands.iter().partition(is_word);
        let digest = (!others.is_empty()).then(|| format!("md5_number({})", row_text(others)));
        let parts = words.iter().map(|operand| operand.sql.clone()).chain(digest);
        format!("(hash(hash({})) >> 1)::bigint", list(parts, |part| part))
    }

    fn is_read_to_hash(&self) -> bool {
        true
    }

    fn fingerprint(&self, operands: &[Operand<'_>]) -> String {
        format!("md5_number({})", row_text(operands))
    }

    fn one_of(&self, operands: &[Operand<'_>], rows: &Batch) -> String {
        let as_text = |operand: &Operand<'_>| if operand.column.ty == Type::Other { "::varchar" } else { "" };
        let lists = list(operands.iter().zip(rows.columns()), |(operand, values)| match operand.column.ty {
            // One text is much quicker to parse than its numbers are.
            Type::Int { .. } => {
                format!("unnest('[{}]'::bigint[])", list(0..rows.len, |row| values.get(row).to_string()))
            }
            Type::Other => format!("unnest([{}])", list(0..rows.len, |row| self.text(&values.get(row).to_string()))),
            _ => format!("unnest([{}])", list(0..rows.len, |row| self.literal(values.get(row), operand.column))),
        });
        format!("({}) in (select {lists})", list(operands, |operand| format!("{}{}", operand.sql, as_text(operand))))
    }

    fn fitted(&self, Operand { sql, column: from }: &Operand<'_>, to: &Column) -> Option<Fitted> {
        let value = format!("({sql})::{}", to.native);
        let is_exact = |ty: Type| matches!(ty, Type::Int { .. } | Type::Decimal { .. });
        let is_clock = |ty: Type| matches!(ty, Type::Date | Type::Timestamp { zoned: false, .. });
        let may_change = is_exact(from.ty) && is_exact(to.ty) || is_clock(from.ty) && is_clock(to.ty);
        let misfit = may_change.then(|| format!("{value} <> {sql}"));
        (may_change || from.native == to.native && !types::hides_an_alias(to)).then_some(Fitted { value, misfit })
    }

    fn column_for(&self, source: &Column, same_engine: bool, is_key: bool) -> Column {
        types::column_for(source, same_engine, is_key)
    }

    fn create_schema(&self, schema: &str) -> String {
        format!("create schema {}.{}", self.catalog, self.quote(schema))
    }

    /// There are no indexes but the keys: DuckDB skips row groups by their least and greatest values,
    /// and cannot alter a table that has an index.
    fn create_table(&self, table: &NewTable<'_>) -> Creation {
        let name = self.table(table.name);
        let sequence = format!("_accrue_{:x}", xxhash_rust::xxh3::xxh3_64(table.name.to_string().as_bytes()));
        let definition = |column: &Column| match column.fill {
            Fill::Identity => format!("{} default nextval('{sequence}')", self.staged(column)),
            _ => self.definition(column),
        };
        let keys = [("primary key", &table.primary_key), ("unique", &table.unique_key)];
        let keys = keys.into_iter().filter(|(_, key)| !key.is_empty());
        let keys = keys.map(|(kind, key)| format!("{kind} ({})", list(key, |&n| self.quote(&table.columns[n].name))));
        let mut before_rows = vec![
            format!("create table {name} ({})", list(table.columns.iter().map(definition).chain(keys), |part| part)),
            format!("comment on table {name} is '{MADE}'"),
        ];
        if table.columns.iter().any(|column| column.fill == Fill::Identity) {
            before_rows.insert(0, format!("create sequence if not exists {sequence}"));
        }
        Creation { before_rows, after_rows: Vec::new() }
    }

    fn widen(&self, table: &TableName, _from: &Column, to: &Column) -> Vec<String> {
        let name = self.quote(&to.name);
        // Through text, 9.8 stays 9.8 in a wider float.
        let using = if to.ty == Type::Float64 { format!(" using {name}::varchar::double") } else { String::new() };
        vec![format!("alter table {} alter {name} type {}{using}", self.table(table), to.native)]
    }

    fn constraints(&self, table: &TableName) -> Option<String> {
        let schema = self.text(table.schema.as_deref().unwrap_or("main"));
        let from = format!(
            "from duckdb_constraints() where database_name = current_database() and schema_name = {schema} and table_name = {}",
            self.text(&table.name)
        );
        Some(format!(
            "select constraint_index::varchar, constraint_text, null, null, null, null {from} and constraint_type = 'CHECK'
            union all select constraint_index::varchar, null, unnest(constraint_column_names), schema_name, referenced_table,
                unnest(referenced_column_names) {from} and constraint_type = 'FOREIGN KEY' order by 1"
        ))
    }

    fn stage(&self) -> &'static str {
        "temp.main._accrue_stage"
    }

    fn create_stage(&self, columns: &[Column]) -> Vec<String> {
        vec![format!("create or replace temp table _accrue_stage ({})", list(columns, |column| self.staged(column)))]
    }

    fn prepare_stage(&self, _key: &[&Column], _rows: u64, _indexed_rows: Option<u64>) -> Vec<String> {
        Vec::new()
    }

    /// A cast rounds the numbers inside a list or a struct, so such a value must also read back as it came.
    fn convert_staged(&self, column: &Column, on_misfit: &str) -> Vec<String> {
        let name = self.quote(&column.name);
        let cast = format!("try_cast({name} as {})", column.native);
        let bare = |text: &str| format!("regexp_replace({text}, '[ \"'']', '', 'g')");
        let is_nested = column.native.ends_with(']') || matches!(&*column.base, "STRUCT" | "MAP" | "UNION");
        let is_misfit = match is_nested {
            true => self.differ(&bare(&format!("{cast}::varchar")), &bare(&name)),
            false => format!("{name} is not null and {cast} is null"),
        };
        vec![
            format!("{on_misfit} and {is_misfit}"),
            format!(
                "create or replace temp table _accrue_stage as select * replace ({cast} as {name}) from {}",
                self.stage()
            ),
        ]
    }
}
