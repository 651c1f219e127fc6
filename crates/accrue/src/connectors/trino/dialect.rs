//! Trino's SQL, and the tables that it makes in Iceberg.

use std::sync::{Mutex, PoisonError};

use sqlparser::dialect::GenericDialect;
use sqlparser::tokenizer::Token;

use super::{fitting, types};
use crate::Every;
use crate::connectors::{Creation, Dialect, Fitted, Function, MADE, NewTable, Operand, Spelling, Table, list};
use crate::names::TableName;
use crate::project::query;
use crate::types::time::{Moment, YEARS_1_TO_9999};
use crate::types::{Batch, Column, Type, Value};

/// Stands for the stage, whose real name is each run's own. No literal holds a backtick.
pub const STAGE: &str = "`_accrue_stage`";
/// What stands between [`MADE`] and the key's names, as JSON, in a table's comment. Iceberg has no keys.
pub const KEYED_BY: &str = ", with the key ";
/// The most items of an array that one expression can list.
const MOST_ITEMS: usize = 200;

pub struct Sql {
    catalog: String,
}

impl Sql {
    /// Dialects last for ever, so each catalog has only one.
    pub fn of(catalog: &str) -> &'static Self {
        static KNOWN: Mutex<Vec<&Sql>> = Mutex::new(Vec::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = known.iter().find(|known| known.catalog == catalog) {
            return found;
        }
        known.push(Box::leak(Box::new(Self { catalog: catalog.to_owned() })));
        known[known.len() - 1]
    }

    /// The texts of a row's values, as a JSON array.
    pub fn row_text(&self, operands: &[Operand<'_>]) -> String {
        let arrays: Vec<_> =
            operands.chunks(MOST_ITEMS).map(|part| format!("array[{}]", list(part, types::text_of))).collect();
        format!("json_format(cast({} as json))", arrays.join(" || "))
    }

    fn create(&self, table: &NewTable<'_>, partitioning: Option<String>) -> Creation {
        let key = if table.unique_key.is_empty() { &table.primary_key } else { &table.unique_key };
        let key: Vec<&String> = key.iter().map(|&column| &table.columns[column].name).collect();
        let comment =
            if key.is_empty() { MADE.to_owned() } else { format!("{MADE}{KEYED_BY}{}", serde_json::json!(key)) };
        let statement = format!(
            "create table {} ({}) comment {} with (format_version = 2, partitioning = array[{}])",
            self.table(table.name),
            list(table.columns, |column| self.definition(column)),
            self.text(&comment),
            list(partitioning, |field| self.text(&field))
        );
        Creation { before_rows: vec![statement], after_rows: Vec::new() }
    }
}

/// A statement with other names for the tables that steps call `s`, `t` and `m`. Inside a subquery, Trino takes
/// `s.id` for a field of any column called `s`.
pub fn with_safe_aliases(statement: &str) -> String {
    let (pieces, mut renamed) = (query::pieces_in(&[&GenericDialect], statement), statement.to_owned());
    // A user's SQL stands in parentheses that close on a line of their own, and stays as it is.
    let mut users_depth = None;
    for piece in pieces.iter().rev() {
        match users_depth {
            Some(depth) if piece.depth > depth => {}
            None if piece.token == Token::RParen && statement[..piece.span.start].ends_with('\n') => {
                users_depth = Some(piece.depth)
            }
            None if piece.is_any(&["s", "t", "m"]) => renamed.insert_str(piece.span.start, "_accrue_"),
            _ => users_depth = None,
        }
    }
    renamed
}

impl Dialect for Sql {
    fn engine(&self) -> &'static str {
        "Trino"
    }

    fn longest_name(&self) -> usize {
        255
    }

    fn is_same_name(&self, a: &str, b: &str) -> bool {
        self.stored_name(a) == self.stored_name(b)
    }

    fn stored_name(&self, name: &str) -> String {
        name.to_lowercase()
    }

    fn table(&self, name: &TableName) -> String {
        let parts = [&self.catalog].into_iter().chain(&name.schema).chain([&name.name]);
        parts.map(|part| self.quote(part)).collect::<Vec<_>>().join(".")
    }

    fn text(&self, text: &str) -> String {
        let is_escaped = |c: char| c.is_ascii_control() || c == '`';
        let quoted = text.replace('\'', "''");
        if !text.contains(is_escaped) {
            return format!("'{quoted}'");
        }
        let spelled = |c: char| if is_escaped(c) || c == '\\' { format!("\\{:04x}", c as u32) } else { c.into() };
        format!("U&'{}'", quoted.chars().map(spelled).collect::<String>())
    }

    fn literal(&self, value: Value<'_>, column: &Column) -> String {
        // Only the bound of a comparison can be before the year 1, and it may have more digits than its column.
        let first = Moment::from_days(*YEARS_1_TO_9999.start()).expect("it is a day");
        match value {
            Value::Null => format!("cast(null as {})", column.native),
            Value::Int(_) => value.to_string(),
            Value::Bool(_) if column.ty == Type::Bool => value.to_string(),
            Value::Bool(truth) => u8::from(truth).to_string(),
            Value::Text(text) if column.ty.is_text() => self.text(text),
            Value::Decimal(..) => format!("decimal '{value}'"),
            Value::Date(days) => format!("date '{}'", Value::Date(days.max(*YEARS_1_TO_9999.start()))),
            Value::Timestamp(at) => format!("timestamp '{}'", Value::Timestamp(at.max(first))),
            Value::Instant(at) => format!("timestamp '{} UTC'", Value::Timestamp(at.max(first))),
            _ => types::value_of(&self.text(&types::encode(value).unwrap_or_default()), column),
        }
    }

    fn keeps_order(&self) -> bool {
        false
    }

    fn select(&self, operand: &Operand<'_>) -> String {
        match operand.column.ty {
            Type::Bool | Type::Int { .. } | Type::Float32 | Type::Float64 => operand.sql.clone(),
            _ => types::text_of(operand),
        }
    }

    /// NaN equals nothing, and neither does an array with a NULL in it.
    fn comparable(&self, operand: &Operand<'_>) -> String {
        match operand.column.ty {
            Type::Float32 | Type::Float64 | Type::Other => types::text_of(operand),
            _ => operand.sql.clone(),
        }
    }

    fn exact(&self, operand: &Operand<'_>) -> String {
        self.comparable(operand)
    }

    /// In a join, Trino 434 turns `is not distinct from` into a filter that loses the rows with NULL.
    fn differ(&self, a: &str, b: &str) -> String {
        format!("not coalesce({a} = {b}, {a} is null and {b} is null)")
    }

    fn instant(&self, Operand { sql, column }: &Operand<'_>, zone: &str) -> String {
        match column.ty {
            Type::Timestamp { zoned: true, .. } => sql.clone(),
            _ => format!("with_timezone(cast({sql} as timestamp(6)), {})", self.text(zone)),
        }
    }

    fn day(&self, Operand { sql, column }: &Operand<'_>, zone: &str) -> String {
        match column.ty {
            Type::Timestamp { zoned: true, .. } => format!("cast(at_timezone({sql}, {}) as date)", self.text(zone)),
            _ => format!("cast({sql} as date)"),
        }
    }

    fn date_part(&self, part: &str, day: &str) -> Option<String> {
        Some(format!("{part}({day})"))
    }

    fn spelling(&self, function: Function) -> Option<Spelling> {
        match function {
            Function::Upper => Spelling::unless("upper({0})", "regexp_like({0}, {1})"),
            Function::Lower => Spelling::unless("lower({0})", "regexp_like({0}, {1})"),
            Function::Matches => Spelling::of("regexp_like({0}, {1})"),
            Function::DecimalQuotient => Spelling::of("cast(({0} - {0} % {1}) / {1} as decimal(38,0))"),
            Function::RoundTime => Spelling::of("cast({0} as {1})"),
            _ => function.standard(),
        }
    }

    fn guarded(&self, Fitted { value, misfit }: Fitted) -> Fitted {
        let unless_in_doubt = |sql: &str| match &misfit {
            Some(doubt) => format!("try(case when {doubt} then null else {sql} end)"),
            None => format!("try({sql})"),
        };
        let misfit = format!("{} is null", unless_in_doubt(&format!("({value}) is null")));
        Fitted { value: unless_in_doubt(&value), misfit: Some(misfit) }
    }

    fn concat(&self, texts: &str) -> String {
        format!("concat_ws('', {texts})")
    }

    fn row_hash(&self, operands: &[Operand<'_>]) -> String {
        format!("from_big_endian_64(xxhash64(to_utf8({})))", self.row_text(operands))
    }

    fn fingerprint(&self, operands: &[Operand<'_>]) -> String {
        format!("md5(to_utf8({}))", self.row_text(operands))
    }

    fn sum_of_hashes(&self, hash: &str) -> String {
        format!("sum(cast({hash} as decimal(38,0)))")
    }

    fn one_of(&self, operands: &[Operand<'_>], rows: &Batch) -> String {
        let values = rows.columns();
        let row = |row: usize| {
            list(operands.iter().zip(&values), |(operand, values)| {
                self.comparable(&Operand { sql: self.literal(values.get(row), operand.column), ..*operand })
            })
        };
        let left = list(operands, |operand| self.comparable(operand));
        // A catalog can pass on a plain list to its database.
        let values = if operands.len() > 1 { "values " } else { "" };
        format!("({left}) in ({values}{})", list(0..rows.len, |n| format!("({})", row(n))))
    }

    /// A statement may have a million characters.
    fn most_keys(&self) -> usize {
        2000
    }

    fn fitted(&self, from: &Operand<'_>, to: &Column) -> Option<Fitted> {
        fitting::fitted(from, to)
    }

    fn column_for(&self, source: &Column, same_engine: bool, _is_key: bool) -> Column {
        types::column_for(source, same_engine)
    }

    fn definition(&self, column: &Column) -> String {
        self.staged(column) + if column.nullable { "" } else { " not null" }
    }

    fn create_schema(&self, schema: &str) -> String {
        format!("create schema if not exists {}.{}", self.quote(&self.catalog), self.quote(schema))
    }

    /// State tables have a partition for each pipeline, so that one's delete does not conflict with another's insert.
    fn create_table(&self, table: &NewTable<'_>) -> Creation {
        let is_state = table.name.name.starts_with("_accrue_");
        self.create(table, is_state.then(|| self.quote(&table.columns[0].name)))
    }

    fn create_partitioned(&self, table: &NewTable<'_>, column: &Column, every: Every) -> Creation {
        let transform = match every {
            Every::Day => "day",
            // Iceberg has no weeks.
            Every::Week | Every::Month => "month",
            Every::Year => "year",
        };
        self.create(table, Some(format!("{transform}({})", self.quote(&column.name))))
    }

    fn add_column(&self, table: &TableName, column: &Column) -> String {
        format!("alter table {} add column {}", self.table(table), self.definition(column))
    }

    /// Iceberg cannot add decimal places in place, and would turn a real's 9.8 into 9.800000190734863.
    fn widen(&self, table: &TableName, from: &Column, to: &Column) -> Vec<String> {
        let is_promoted = match (from.ty, to.ty) {
            (Type::Decimal { scale, .. }, Type::Decimal { scale: same, .. }) => scale == same,
            (_, to) => to == Type::INT64,
        };
        let alter = || {
            format!(
                "alter table {} alter column {} set data type {}",
                self.table(table),
                self.quote(&to.name),
                to.native
            )
        };
        is_promoted.then(alter).into_iter().collect()
    }

    fn rewrite(&self, table: &Table, columns: &[Column], to: &Column) -> Option<String> {
        let item = |column: &Column| {
            let own = Operand { sql: self.quote(&column.name), column };
            if column.name == to.name {
                format!("{} as {}", types::value_of(&types::text_of(&own), to), own.sql)
            } else {
                own.sql
            }
        };
        let name = self.table(&table.name);
        Some(format!("create or replace table {name} {} as select {} from {name}", table.options, list(columns, item)))
    }

    fn stage(&self) -> &'static str {
        STAGE
    }

    fn create_stage(&self, columns: &[Column]) -> Vec<String> {
        vec![format!(
            "create table {STAGE} ({}) with (format_version = 2)",
            list(columns, |column| self.staged(column))
        )]
    }

    fn prepare_stage(&self, _key: &[&Column], _rows: u64, _indexed_rows: Option<u64>) -> Vec<String> {
        Vec::new()
    }

    /// Trino's `update` and `delete` take no alias and no join, so rows of the stage are found by their numbers.
    fn update(&self, table: &str, values: &[(String, String)], from: Option<&str>, condition: &str) -> String {
        if table != STAGE {
            return format!(
                "update {table} set {} where {condition}",
                list(values, |(name, value)| format!("{name} = {value}"))
            );
        }
        let from = from.map(|from| format!(", {from}")).unwrap_or_default();
        format!(
            "merge into {STAGE} as old using (select t._accrue_row, {} from {STAGE} as t{from} where {condition}) as new \
            on old._accrue_row = new._accrue_row when matched then update set {}",
            list(values, |(name, value)| format!("{value} as {name}")),
            list(values, |(name, _)| format!("{name} = new.{name}"))
        )
    }

    fn delete(&self, table: &str, condition: &str) -> String {
        if table != STAGE {
            return format!("delete from {table} where {condition}");
        }
        format!("delete from {STAGE} where _accrue_row in (select t._accrue_row from {STAGE} as t where {condition})")
    }
}
