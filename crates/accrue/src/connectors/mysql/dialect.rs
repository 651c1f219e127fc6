//! The SQL of MySQL and MariaDB.

use super::digest;
use super::{encode, types, zones};
use crate::connectors::{Creation, Dialect, Fitted, Function, MADE, NewTable, Operand, Spelling, list};
use crate::names::TableName;
use crate::project::query;
use crate::types::time::YEARS_1_TO_9999;
use crate::types::{Batch, Column, Fill, Type, Value};

#[derive(PartialEq)]
pub enum Sql {
    MySql,
    MariaDb,
}

/// No literal holds a backtick, so this text in a statement is always the stage.
pub const STAGE: &str = "`_accrue_stage`";

impl Sql {
    /// The collation that tells apart any two texts. `utf8mb4_bin` ignores trailing spaces.
    pub fn exact_collation(&self) -> &'static str {
        if *self == Self::MariaDb { "utf8mb4_nopad_bin" } else { "utf8mb4_0900_bin" }
    }

    fn exact_text(&self, sql: &str) -> String {
        format!("(convert({sql} using utf8mb4) collate {})", self.exact_collation())
    }

    /// The columns of an index that is not unique. An index holds 3,072 bytes, so it takes the start of a long text.
    fn indexed<'a>(&self, columns: impl ExactSizeIterator<Item = &'a Column>) -> String {
        let share = 750 / columns.len() as u32;
        list(columns, |column| {
            let length = types::size(&column.native, 0).unwrap_or(255);
            let is_cut =
                column.base.ends_with("text") || column.base.ends_with("blob") || column.base.starts_with("var");
            let prefix = if is_cut { format!("({})", length.min(share)) } else { String::new() };
            self.quote(&column.name) + &prefix
        })
    }
}

impl Dialect for Sql {
    fn engine(&self) -> &'static str {
        if *self == Self::MariaDb { "MariaDB" } else { "MySQL" }
    }

    fn longest_name(&self) -> usize {
        64
    }

    fn is_same_name(&self, a: &str, b: &str) -> bool {
        a.to_lowercase() == b.to_lowercase()
    }

    fn has_schemas(&self) -> bool {
        false
    }

    fn quote(&self, name: &str) -> String {
        format!("`{}`", name.replace('`', "``"))
    }

    /// What a backslash means in a literal depends on `sql_mode`.
    fn text(&self, text: &str) -> String {
        if text.contains(['\\', '\0', '`']) {
            format!("_utf8mb4 x'{}'", hex::encode(text))
        } else {
            format!("'{}'", text.replace('\'', "''"))
        }
    }

    fn literal(&self, value: Value<'_>, column: &Column) -> String {
        let (kind, days) = match value {
            Value::Text(text) if column.base == "char" => return self.text(text.trim_end_matches(' ')),
            Value::Text(text) => return self.text(text),
            Value::Bytes(_) => ("x", 0),
            Value::Time(_) => ("time", 0),
            Value::Date(days) => ("date", days),
            Value::Timestamp(at) | Value::Instant(at) => ("timestamp", at.split().0),
            _ => ("", 0),
        };
        let mut text = String::new();
        encode::spell(value, &mut text);
        match kind {
            "" => text,
            // Only the bound of a comparison can be outside the calendar.
            _ if days < *YEARS_1_TO_9999.start() => "date'0001-01-01'".to_owned(),
            _ if days > *YEARS_1_TO_9999.end() => "timestamp'9999-12-31 23:59:59.999999'".to_owned(),
            _ => format!("{kind}'{text}'"),
        }
    }

    /// The order of a query inside another counts only if it has a limit.
    fn derived(&self, query: &str, alias: &str) -> String {
        let has_limit = query::pieces(query).iter().any(|piece| piece.depth == 0 && piece.is_any(&["limit", "fetch"]));
        let limit = if query::is_ordered(query) && !has_limit { " limit 9223372036854775807" } else { "" };
        format!("(\n{query}\n{limit}) as {alias}")
    }

    /// MariaDB sorts a window that has no order by its first column.
    fn row_number(&self) -> &'static str {
        if *self == Self::MariaDb { "rownum()" } else { "row_number() over ()" }
    }

    fn select(&self, Operand { sql, column }: &Operand<'_>) -> String {
        if column.base == "bit" { format!("{sql} + 0") } else { sql.clone() }
    }

    fn exact(&self, Operand { sql, column }: &Operand<'_>) -> String {
        if column.loose { self.exact_text(sql) } else { sql.clone() }
    }

    fn differ(&self, a: &str, b: &str) -> String {
        format!("not ({a} <=> {b})")
    }

    fn instant(&self, Operand { sql, column }: &Operand<'_>, zone: &str) -> String {
        if matches!(column.ty, Type::Timestamp { zoned: true, .. }) { sql.clone() } else { zones::to_utc(sql, zone) }
    }

    fn day(&self, Operand { sql, column }: &Operand<'_>, zone: &str) -> String {
        let is_zoned = matches!(column.ty, Type::Timestamp { zoned: true, .. });
        format!("cast({} as date)", if is_zoned { zones::to_clock(sql, zone) } else { sql.clone() })
    }

    /// The division fails for a date with a zero in it.
    fn date_part(&self, part: &str, day: &str) -> Option<String> {
        Some(format!("({part}({day}) div (year({day}) * month({day}) * day({day}) > 0))"))
    }

    fn spelling(&self, function: Function) -> Option<Spelling> {
        match function {
            Function::Upper => Spelling::unless("upper({0})", "{0} regexp {1}"),
            Function::Lower => Spelling::unless("lower({0})", "{0} regexp {1}"),
            Function::Length => Spelling::of("char_length({0})"),
            Function::Matches => Spelling::of("({0} regexp {1})"),
            Function::Text => Spelling::of("cast({0} as char)"),
            Function::ParseInteger => Spelling::of("cast({0} as signed)"),
            Function::Quotient | Function::DecimalQuotient => Spelling::of("({0} div {1})"),
            Function::StartOf => Spelling::of(
                "cast(date_format({0}, case {1} when 'year' then '%Y-01-01' when 'month' then '%Y-%m-01' else '%Y-%m-%d' end) as datetime)",
            ),
            _ => function.standard(),
        }
    }

    fn concat(&self, texts: &str) -> String {
        format!("concat_ws('', {texts})")
    }

    fn row_hash(&self, operands: &[Operand<'_>]) -> String {
        format!("cast(conv(left({}, 16), 16, -10) as signed)", digest::in_sql(operands))
    }

    fn foresee_hashes(&self, operands: &[Operand<'_>], rows: &Batch) -> Option<Vec<i64>> {
        digest::foresee(operands, rows)
    }

    fn fingerprint(&self, operands: &[Operand<'_>]) -> String {
        format!("unhex({})", digest::in_sql(operands))
    }

    fn one_of(&self, operands: &[Operand<'_>], rows: &Batch) -> String {
        let columns = rows.columns();
        let row = |row: usize| {
            list(operands.iter().zip(&columns), |(operand, values)| self.literal(values.get(row), operand.column))
        };
        let left = list(operands, |operand| operand.sql.clone());
        format!("({left}) in ({})", list(0..rows.len, |n| format!("({})", row(n))))
    }

    /// MariaDB stops using an index for more than 32,000 values.
    fn most_keys(&self) -> usize {
        25_000
    }

    /// What is too long or too large fails in strict mode. Digits are dropped in silence.
    fn fitted(&self, Operand { sql, column: from }: &Operand<'_>, to: &Column) -> Option<Fitted> {
        let is_plain = |column: &Column| !matches!(&*column.base, "bit" | "year" | "enum" | "set" | "json" | "binary");
        let rounded = |scale: i16| Some(format!("{sql} <> truncate({sql}, {scale})"));
        let (value, misfit) = match (from.ty, to.ty) {
            (a, b) if a.is_dated() && b.is_dated() => {
                let kind = if let Type::Timestamp { digits, .. } = b { &format!("datetime({digits})") } else { "date" };
                (
                    sql.clone(),
                    Some(format!("cast({sql} as {kind}) <> {sql} or year({sql}) * month({sql}) * day({sql}) = 0")),
                )
            }
            _ if from.native == to.native && !to.ty.is_text() => (sql.clone(), None),
            _ if !is_plain(from) || !is_plain(to) => return None,
            (Type::Text { .. }, Type::Text { padded, .. }) if !padded || from.base == "char" => {
                (self.exact_text(sql), None)
            }
            (Type::Int { .. }, Type::Int { .. } | Type::Decimal { .. }) => (format!("cast({sql} as signed)"), None),
            (Type::Decimal { .. }, Type::Int { .. }) => (sql.clone(), rounded(0)),
            (Type::Decimal { .. }, Type::Decimal { scale, .. }) => (sql.clone(), rounded(scale)),
            _ => return None,
        };
        Some(Fitted { value, misfit })
    }

    fn fitting_drops_collation(&self) -> bool {
        true
    }

    fn column_for(&self, source: &Column, same_engine: bool, is_key: bool) -> Column {
        types::column_for(self, source, same_engine, is_key)
    }

    fn definition(&self, column: &Column) -> String {
        let rest = match column.ty {
            _ if column.fill == Fill::Identity => " auto_increment".to_owned(),
            Type::Timestamp { zoned: true, .. } if column.base == "datetime" => format!(" comment '{}'", types::UTC),
            _ => String::new(),
        };
        format!("{}{}{rest}", self.staged(column), if column.nullable { "" } else { " not null" })
    }

    /// Every key is made with the table, because DDL would commit the rows.
    fn create_table(&self, table: &NewTable<'_>) -> Creation {
        let keys = [("primary key", &table.primary_key), ("unique", &table.unique_key)];
        let columns = types::within_row_limit(table.columns, &[&table.primary_key[..], &table.unique_key].concat());
        let keys = keys.into_iter().filter(|(_, key)| !key.is_empty());
        let keys = keys.map(|(kind, key)| format!("{kind} ({})", list(key, |&n| self.quote(&columns[n].name))));
        let index = |index: &Vec<usize>| format!("index ({})", self.indexed(index.iter().map(|&n| &columns[n])));
        let parts =
            columns.iter().map(|column| self.definition(column)).chain(keys).chain(table.indexes.iter().map(index));
        let statement = format!(
            "create table {} ({}) engine = InnoDB row_format = dynamic comment = '{MADE}'",
            self.table(table.name),
            list(parts, |part| part)
        );
        Creation { before_rows: vec![statement], after_rows: Vec::new() }
    }

    fn widen(&self, table: &TableName, from: &Column, to: &Column) -> Vec<String> {
        let fill = if from.fill == Fill::Identity { Fill::Identity } else { Fill::Null };
        vec![format!("alter table {} modify {}", self.table(table), self.definition(&Column { fill, ..to.clone() }))]
    }

    fn constraints(&self, table: &TableName) -> Option<String> {
        let is_it = format!("constraint_schema = database() and table_name = {}", self.text(&table.name));
        // MySQL's catalog escapes a check's strings, so that they cannot be run.
        let checks = format!(
            "union all select constraint_name, concat('check (', check_clause, ')'), null, null, null, null
            from information_schema.check_constraints where {is_it}"
        );
        Some(format!(
            "select constraint_name, null, column_name, null, referenced_table_name, referenced_column_name
            from information_schema.key_column_usage where {is_it} and referenced_table_schema = database() {} order by 1",
            if *self == Self::MariaDb { &checks } else { "" }
        ))
    }

    fn stage(&self) -> &'static str {
        STAGE
    }

    fn create_stage(&self, columns: &[Column]) -> Vec<String> {
        let columns = list(&types::within_row_limit(columns, &[]), |column| self.staged(column));
        vec![
            format!("drop temporary table if exists {STAGE}"),
            format!("create temporary table {STAGE} ({columns}, primary key (_accrue_row)) engine = InnoDB"),
        ]
    }

    /// This commits, as any `alter` does, when the transaction has written nothing but the stage.
    fn prepare_stage(&self, key: &[&Column], _rows: u64, _indexed_rows: Option<u64>) -> Vec<String> {
        let index = || format!("alter table {STAGE} add index ({})", self.indexed(key.iter().copied()));
        (!key.is_empty()).then(index).into_iter().collect()
    }

    fn update(&self, table: &str, values: &[(String, String)], from: Option<&str>, condition: &str) -> String {
        let values = list(values, |(column, value)| format!("t.{column} = {value}"));
        let from = from.map(|from| format!(", {from}")).unwrap_or_default();
        format!("update {table} as t{from} set {values} where {condition}")
    }

    fn delete(&self, table: &str, condition: &str) -> String {
        format!("delete t from {table} as t where {condition}")
    }
}
