//! The small ways in which databases' SQL differs. The defaults are standard SQL.

use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::{Function, Spelling, Table};
use crate::Every;
use crate::names::{self, TableName};
use crate::types::{Batch, Column, Fill, Type, Value, time};

/// What the comment on a table that accrue made says. Without it the table is the user's.
pub const MADE: &str = "Made by accrue";

/// Joins what `each` makes of `items` with commas.
pub fn list<T>(items: impl IntoIterator<Item = T>, each: impl FnMut(T) -> String) -> String {
    items.into_iter().map(each).collect::<Vec<_>>().join(", ")
}

/// Whether any of the conditions holds.
pub fn any_of(conditions: impl IntoIterator<Item = String>) -> String {
    join(&conditions.into_iter().collect::<Vec<_>>(), "or", "1 = 0")
}

/// Whether all of the conditions hold.
pub fn all_of(conditions: impl IntoIterator<Item = String>) -> String {
    join(&conditions.into_iter().collect::<Vec<_>>(), "and", "1 = 1")
}

/// Joins by halves, because engines limit how deep an expression may nest.
fn join(conditions: &[String], operator: &str, none: &str) -> String {
    match conditions {
        [] => none.to_owned(),
        [only] => format!("({only})"),
        _ => {
            let (left, right) = conditions.split_at(conditions.len() / 2);
            format!("({} {operator} {})", join(left, operator, none), join(right, operator, none))
        }
    }
}

/// What [`Dialect::update`] gives by default.
pub fn standard_update(table: &str, values: &[(String, String)], from: Option<&str>, condition: &str) -> String {
    let values = list(values, |(column, value)| format!("{column} = {value}"));
    let from = from.map(|from| format!(" from {from}")).unwrap_or_default();
    format!("update {table} as t set {values}{from} where {condition}")
}

/// A conversion or a computation done in SQL.
pub struct Fitted {
    pub value: String,
    /// Holds where it may give another value than accrue would, without failing.
    pub misfit: Option<String>,
}

/// A piece of SQL, with the column whose values it gives.
#[derive(Clone)]
pub struct Operand<'a> {
    pub sql: String,
    pub column: &'a Column,
}

/// A table to make. Keys and indexes are lists of positions in `columns`.
pub struct NewTable<'a> {
    pub name: &'a TableName,
    /// One with [`Fill::Identity`] is the only column of the primary key.
    pub columns: &'a [Column],
    pub primary_key: Vec<usize>,
    pub unique_key: Vec<usize>,
    pub indexes: Vec<Vec<usize>>,
}

/// The statements that make a table.
#[derive(Default)]
pub struct Creation {
    pub before_rows: Vec<String>,
    /// Keys and indexes that are quicker to build once the rows are in.
    pub after_rows: Vec<String>,
}

/// One engine's SQL.
pub trait Dialect: Sync {
    fn engine(&self) -> &'static str;

    /// The most bytes in the name of a table or a column.
    fn longest_name(&self) -> usize;

    /// Whether one table can have only one of two columns with these names.
    fn is_same_name(&self, a: &str, b: &str) -> bool {
        a == b
    }

    /// The name that a new table or column gets when it is asked to have this one.
    fn stored_name(&self, name: &str) -> String {
        name.to_owned()
    }

    fn has_schemas(&self) -> bool {
        true
    }

    fn quote(&self, name: &str) -> String {
        names::quote(name)
    }

    fn table(&self, name: &TableName) -> String {
        name.schema.iter().chain([&name.name]).map(|part| self.quote(part)).collect::<Vec<_>>().join(".")
    }

    /// A string literal.
    fn text(&self, text: &str) -> String {
        format!("'{}'", text.replace('\'', "''"))
    }

    /// A literal that equals `value` when it is stored in `column`.
    fn literal(&self, value: Value<'_>, column: &Column) -> String;

    /// A user's query, as something that may follow `from`.
    fn derived(&self, query: &str, alias: &str) -> String {
        format!("(\n{query}\n) as {alias}")
    }

    /// Whether the rows of a [derived](Self::derived) query come in its order.
    fn keeps_order(&self) -> bool {
        true
    }

    /// `query`, which starts with `select`, cut to its first rows.
    fn limit(&self, query: &str, rows: usize) -> String {
        format!("{query} limit {rows}")
    }

    /// As [`limit`](Self::limit), without leading the planner to count on finding those rows early.
    fn limit_join(&self, query: &str, rows: usize) -> String {
        self.limit(query, rows)
    }

    /// The number of a row in the order in which it comes.
    fn row_number(&self) -> &'static str {
        "row_number() over ()"
    }

    /// The 64-bit count of `what`.
    fn count(&self, what: &str) -> String {
        format!("count({what})")
    }

    /// An item of a select list, in the form in which [`Database::read`](super::Database::read) takes its column.
    fn select(&self, operand: &Operand<'_>) -> String {
        operand.sql.clone()
    }

    /// A key's value in a form that equals itself.
    fn comparable(&self, operand: &Operand<'_>) -> String {
        operand.sql.clone()
    }

    /// An expression for comparing and grouping, under which only the very same values are equal.
    fn exact(&self, operand: &Operand<'_>) -> String;

    /// A value in a form that can be compared with a column of another table, under that column's collation.
    fn collated(&self, sql: &str, _like: &Column) -> String {
        sql.to_owned()
    }

    /// Whether two values differ, with NULL as a value like any other.
    fn differ(&self, a: &str, b: &str) -> String {
        format!("{a} is distinct from {b}")
    }

    /// A date or timestamp as something that compares with instants. One with no zone is read in `zone`.
    fn instant(&self, operand: &Operand<'_>, zone: &str) -> String;

    /// An expression that orders a column's values, in every spelling that the engine may store.
    fn ordered(&self, operand: &Operand<'_>) -> String {
        operand.sql.clone()
    }

    /// The column as the number that it is, if it is of a type that only counts changes.
    fn as_cursor(&self, _column: &Column) -> Option<Column> {
        None
    }

    /// Whether a number, date or timestamp is at least `bound`, in a form that an index can serve.
    fn at_least(&self, operand: &Operand<'_>, bound: Value<'_>) -> String {
        format!("{} >= {}", operand.sql, self.literal(bound, operand.column))
    }

    /// Whether a number, date or timestamp is less than `bound`, in a form that an index can serve.
    fn below(&self, operand: &Operand<'_>, bound: Value<'_>) -> String {
        format!("{} < {}", operand.sql, self.literal(bound, operand.column))
    }

    /// Whether [`at_least`](Self::at_least) and [`below`](Self::below) read text as the date in it.
    fn keeps_dates_as_text(&self) -> bool {
        false
    }

    /// The day of a date or timestamp in `zone`, as `YYYY-MM-DD`.
    fn day(&self, operand: &Operand<'_>, zone: &str) -> String;

    /// Whether the day of a date or timestamp in `zone` is `>=` or `<` `day`, in a form that an index can serve.
    fn compare_day(&self, operand: &Operand<'_>, operator: &str, day: Date, zone: &TimeZone) -> String {
        let start = time::value_at(day.into(), operand.column.ty, zone);
        format!("{} {operator} {}", operand.sql, self.literal(start, operand.column))
    }

    /// The `year`, `month` or `day` of what [`day`](Self::day) gives, as a 32-bit integer. It must fail
    /// for a date that has none.
    fn date_part(&self, _part: &str, _day: &str) -> Option<String> {
        None
    }

    /// How the engine computes a function of mappings, if it does so exactly.
    fn spelling(&self, _function: Function) -> Option<Spelling> {
        None
    }

    /// A computation that, where the engine has the means, is NULL and a misfit rather than failing its statement.
    fn guarded(&self, fitted: Fitted) -> Fitted {
        fitted
    }

    /// Joins a list of texts, leaving out those that are NULL.
    fn concat(&self, texts: &str) -> String {
        format!("concat({texts})")
    }

    /// A well-mixed 64-bit integer that changes when any of the values does.
    fn row_hash(&self, operands: &[Operand<'_>]) -> String;

    /// Whether reading whole rows and hashing them here is quicker than [`row_hash`](Self::row_hash).
    fn is_read_to_hash(&self) -> bool {
        false
    }

    /// What `row_hash` will give for rows once they are in a table that accrue made, if that can be told here.
    fn foresee_hashes(&self, _operands: &[Operand<'_>], _rows: &Batch) -> Option<Vec<i64>> {
        None
    }

    /// A value that stands for the whole row: at least 128 bits, so that two rows never share one.
    fn fingerprint(&self, operands: &[Operand<'_>]) -> String;

    /// The sum of row hashes, without overflow.
    fn sum_of_hashes(&self, hash: &str) -> String {
        format!("sum({hash})")
    }

    /// An aggregate that two tables of this engine share only if they have the same integers in `column`.
    fn integer_digest(&self, _column: &str) -> Option<String> {
        None
    }

    /// An aggregate of bytes that holds each integer in `column` as eight, the highest first.
    fn packed_integers(&self, _column: &str) -> Option<String> {
        None
    }

    /// Whether the operands equal those of any row of `rows`, which has a row and no NULLs.
    fn one_of(&self, operands: &[Operand<'_>], rows: &Batch) -> String;

    /// Whether [`one_of`](Self::one_of) tells apart the values that a loose column takes as equal.
    fn is_one_of_exact(&self) -> bool {
        false
    }

    /// The most rows to give [`one_of`](Self::one_of) at once.
    fn most_keys(&self) -> usize {
        100_000
    }

    /// Converts to a column's type inside the database, if that gives what [`convert`](crate::types::convert) would.
    fn fitted(&self, _from: &Operand<'_>, _to: &Column) -> Option<Fitted> {
        None
    }

    /// Whether text that [`fitted`](Self::fitted) gives compares exactly, whatever its column's collation.
    fn fitting_drops_collation(&self) -> bool {
        false
    }

    /// Whether adding and multiplying decimals fails rather than rounds.
    fn has_exact_arithmetic(&self) -> bool {
        true
    }

    /// The column that this engine would make for values like `source`'s, exactly as it would then describe it.
    fn column_for(&self, source: &Column, same_engine: bool, is_key: bool) -> Column;

    /// A column's name and type, as `create table` takes them.
    fn definition(&self, column: &Column) -> String {
        let generated = if column.fill == Fill::Identity { " generated by default as identity" } else { "" };
        let required = if column.nullable { "" } else { " not null" };
        format!("{} {}{generated}{required}", self.quote(&column.name), column.native)
    }

    fn create_schema(&self, schema: &str) -> String {
        format!("create schema {}", self.quote(schema))
    }

    /// Makes a table and marks it as [`MADE`].
    fn create_table(&self, table: &NewTable<'_>) -> Creation;

    /// Makes a table whose rows are loaded by the periods of `column`.
    fn create_partitioned(&self, table: &NewTable<'_>, _column: &Column, _every: Every) -> Creation {
        self.create_table(table)
    }

    /// A query for a table's checks and foreign keys, in order of its first column, which is a name. Then comes SQL
    /// that holds `check (…)`; or else NULL, a column, and the schema, table and column that it points at.
    fn constraints(&self, _table: &TableName) -> Option<String> {
        None
    }

    fn add_column(&self, table: &TableName, column: &Column) -> String {
        format!("alter table {} add {}", self.table(table), self.definition(column))
    }

    /// Gives a column of a table that accrue made a wider type.
    fn widen(&self, table: &TableName, from: &Column, to: &Column) -> Vec<String>;

    /// Where [`widen`](Self::widen) has no way: writes a table of `columns` anew, with one of them as `to`.
    fn rewrite(&self, _table: &Table, _columns: &[Column], _to: &Column) -> Option<String> {
        None
    }

    /// The name in SQL of the stage: a temporary table that only this connection sees.
    fn stage(&self) -> &'static str;

    /// A column of the stage, as `create table` takes it.
    fn staged(&self, column: &Column) -> String {
        format!("{} {}{}", self.quote(&column.name), column.native, column.collation)
    }

    /// Makes the stage, in place of any earlier one.
    fn create_stage(&self, columns: &[Column]) -> Vec<String>;

    /// A few rows as a query in brackets, where reading that is cheaper than making a stage for them.
    fn inline_rows(&self, _columns: &[Column], _rows: &Batch) -> Option<String> {
        None
    }

    /// Readies a stage of `rows` rows for joins on `key`, with a target of about `indexed_rows` rows
    /// if that has an index on the key.
    fn prepare_stage(&self, key: &[&Column], rows: u64, indexed_rows: Option<u64>) -> Vec<String>;

    /// Turns a column that was staged as text into its own [`Type::Other`], after running
    /// `on_misfit`, an update of the stage that lacks its last condition, for values that do not fit.
    fn convert_staged(&self, _column: &Column, _on_misfit: &str) -> Vec<String> {
        Vec::new()
    }

    /// The value of `text` as a string in JSON, between two pieces of plain text.
    fn json_between(&self, before: &str, text: &str, after: &str) -> String {
        format!("{} || to_json({text}) || {}", self.text(before), self.text(after))
    }

    /// Updates `table`, known as `t`, joined to `from` if that is given. Values name their columns in full.
    fn update(&self, table: &str, values: &[(String, String)], from: Option<&str>, condition: &str) -> String {
        standard_update(table, values, from, condition)
    }

    /// Deletes from `table`, known as `t`.
    fn delete(&self, table: &str, condition: &str) -> String {
        format!("delete from {table} as t where {condition}")
    }

    /// Whether a bulk load into `table` does all that an insert would, if it leaves out a column with a default or not.
    fn bulk_loads_as_it_inserts(&self, _table: &Table, _needs_default: bool) -> bool {
        true
    }

    /// Inserts the rows of `query`, also into identity columns.
    fn insert(&self, table: &str, columns: &[&Column], query: &str) -> String {
        format!("insert into {table} ({}) {query}", list(columns, |column| self.quote(&column.name)))
    }
}

impl dyn Dialect {
    /// A column of the table known as `alias`, or with no table named if that is empty.
    pub fn operand<'a>(&self, alias: &str, column: &'a Column) -> Operand<'a> {
        let dot = if alias.is_empty() { "" } else { "." };
        Operand { sql: format!("{alias}{dot}{}", self.quote(&column.name)), column }
    }

    pub fn operands<'a>(&self, alias: &str, columns: impl IntoIterator<Item = &'a Column>) -> Vec<Operand<'a>> {
        columns.into_iter().map(|column| self.operand(alias, column)).collect()
    }

    /// A column of this engine for accrue's own use.
    pub fn column(&self, name: &str, ty: Type) -> Column {
        self.column_for(&Column::of(name, ty), false, false)
    }

    /// 1 where `condition` holds, and else 0.
    pub fn flag(&self, condition: &str) -> String {
        format!("case when {condition} then 1 else 0 end")
    }

    /// The number of rows for which `condition` holds.
    pub fn count_where(&self, condition: &str) -> String {
        self.count(&format!("case when {condition} then 1 end"))
    }
}
