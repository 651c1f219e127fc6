//! SQLite's SQL.

use jiff::tz::TimeZone;
use rusqlite::types::ValueRef;

use super::functions::{hash_rows, spell};
use super::types;
use crate::connectors::{
    Creation, Dialect, Fitted, Function, MADE, NewTable, Operand, Spelling, list, standard_update,
};
use crate::names::TableName;
use crate::types::{Batch, Column, Fill, Type, Value, time};

const MOST_ARGUMENTS: usize = 1000;

pub struct Sql;

impl Sql {
    fn respelled(&self, Operand { sql, column }: &Operand<'_>) -> String {
        format!("accrue_spelling({sql}, {})", self.text(&types::column_for(column).native))
    }

    /// A call with any number of arguments, where SQLite allows a thousand.
    fn call(function: &str, operands: &[Operand<'_>]) -> String {
        let call = |operands: &[Operand<'_>]| format!("{function}({})", list(operands, |operand| operand.sql.clone()));
        if operands.len() <= MOST_ARGUMENTS {
            call(operands)
        } else {
            format!("{function}({})", list(operands.chunks(MOST_ARGUMENTS), call))
        }
    }

    /// Compares dates by their instants, after a looser test on the text that an index can serve.
    fn compare(&self, operand: &Operand<'_>, operator: &str, bound: Value<'_>, slack: jiff::Span) -> String {
        let Some(instant) = time::instant_of(bound, &TimeZone::UTC) else {
            return format!("{} {operator} {}", self.ordered(operand), self.literal(bound, operand.column));
        };
        let day = TimeZone::UTC.to_datetime(instant).date().saturating_add(slack);
        format!(
            "({} {operator} '{day}' and {} {operator} {})",
            operand.sql,
            self.ordered(operand),
            instant.as_microsecond()
        )
    }
}

impl Dialect for Sql {
    fn engine(&self) -> &'static str {
        "SQLite"
    }

    fn longest_name(&self) -> usize {
        usize::MAX
    }

    fn is_same_name(&self, a: &str, b: &str) -> bool {
        a.eq_ignore_ascii_case(b)
    }

    fn has_schemas(&self) -> bool {
        false
    }

    fn table(&self, name: &TableName) -> String {
        format!("main.{}", self.quote(&name.name))
    }

    fn text(&self, text: &str) -> String {
        format!("'{}'", text.replace('\'', "''").replace('\0', "'||char(0)||'"))
    }

    fn literal(&self, value: Value<'_>, _column: &Column) -> String {
        match types::stored(value, &mut String::new()) {
            ValueRef::Null => "null".to_owned(),
            ValueRef::Integer(x) => x.to_string(),
            ValueRef::Real(x) if x.is_infinite() => format!("{}9e999", if x < 0.0 { "-" } else { "" }),
            ValueRef::Real(x) => format!("{x:e}"),
            ValueRef::Text(text) => self.text(&String::from_utf8_lossy(text)),
            ValueRef::Blob(bytes) => format!("x'{}'", hex::encode(bytes)),
        }
    }

    fn exact(&self, operand: &Operand<'_>) -> String {
        match operand.column.ty {
            Type::Timestamp { .. } | Type::Time { .. } => self.respelled(operand),
            _ if operand.column.loose => format!("{} collate binary", operand.sql),
            _ => operand.sql.clone(),
        }
    }

    fn instant(&self, operand: &Operand<'_>, zone: &str) -> String {
        format!("accrue_instant({}, {})", operand.sql, self.text(zone))
    }

    fn ordered(&self, operand: &Operand<'_>) -> String {
        match operand.column.ty {
            ty if ty.is_dated() || ty.is_text() => self.instant(operand, "UTC"),
            // Wide decimals are text, which sorts after every number.
            Type::Decimal { .. } | Type::Numeric => format!("cast({} as numeric)", operand.sql),
            _ => operand.sql.clone(),
        }
    }

    fn at_least(&self, operand: &Operand<'_>, bound: Value<'_>) -> String {
        self.compare(operand, ">=", bound, jiff::Span::new().days(-1))
    }

    fn below(&self, operand: &Operand<'_>, bound: Value<'_>) -> String {
        self.compare(operand, "<", bound, jiff::Span::new().days(2))
    }

    fn keeps_dates_as_text(&self) -> bool {
        true
    }

    fn day(&self, operand: &Operand<'_>, zone: &str) -> String {
        format!("accrue_day({}, {})", operand.sql, self.text(zone))
    }

    fn compare_day(&self, operand: &Operand<'_>, operator: &str, day: jiff::civil::Date, zone: &TimeZone) -> String {
        let near = day.saturating_add(jiff::Span::new().days(if operator == "<" { 3 } else { -2 }));
        let own = self.day(operand, zone.iana_name().unwrap_or("UTC"));
        format!("({} {operator} '{near}' and {own} {operator} '{day}')", operand.sql)
    }

    fn date_part(&self, part: &str, day: &str) -> Option<String> {
        Some(format!("cast(strftime('%{}', {day}) as integer)", if part == "year" { "Y" } else { &part[..1] }))
    }

    fn spelling(&self, function: Function) -> Option<Spelling> {
        match function {
            Function::Upper => Spelling::of("accrue_upper({0})"),
            Function::Lower => Spelling::of("accrue_lower({0})"),
            Function::Trim => Spelling::of("trim({0}, ' ')"),
            Function::TrimStart => Spelling::of("ltrim({0}, ' ')"),
            Function::TrimEnd => Spelling::of("rtrim({0}, ' ')"),
            // These two end a text at a NUL character.
            Function::Length => Spelling::unless("length({0})", "instr({0}, char(0)) > 0"),
            Function::Substring => Spelling::unless("substr({0}, {1}, {2})", "instr({0}, char(0)) > 0"),
            // An integer that overflows becomes a float, and a float that is NaN becomes NULL.
            Function::Integer => Spelling::unless("{0}", "typeof({0}) = 'real'"),
            Function::Date => Spelling::of("{0}"),
            Function::Float | Function::Like | Function::Pad | Function::Round | Function::StartOf => None,
            _ => function.standard(),
        }
    }

    fn row_hash(&self, operands: &[Operand<'_>]) -> String {
        Self::call("accrue_hash", operands)
    }

    fn foresee_hashes(&self, operands: &[Operand<'_>], rows: &Batch) -> Option<Vec<i64>> {
        (operands.len() <= MOST_ARGUMENTS).then(|| hash_rows(rows))
    }

    fn fingerprint(&self, operands: &[Operand<'_>]) -> String {
        let exact = |operand: &Operand<'_>| self.exact(operand);
        let operands: Vec<_> =
            operands.iter().map(|operand| Operand { sql: exact(operand), column: operand.column }).collect();
        Self::call("accrue_fingerprint", &operands)
    }

    fn sum_of_hashes(&self, hash: &str) -> String {
        format!("accrue_sum({hash})")
    }

    fn one_of(&self, operands: &[Operand<'_>], rows: &Batch) -> String {
        let columns = rows.columns();
        let left = list(
            operands,
            |operand| if operand.column.respelled { self.respelled(operand) } else { operand.sql.clone() },
        );
        let row = |row: usize| {
            list(operands.iter().zip(&columns), |(operand, values)| match values.get(row) {
                value if operand.column.respelled => self.text(&spell(value)),
                value => self.literal(value, operand.column),
            })
        };
        match operands {
            [_] => format!("{left} in ({})", list(0..rows.len, row)),
            // Only the form with a select lets an index serve.
            _ => format!("({left}) in (select * from (values {}))", list(0..rows.len, |n| format!("({})", row(n)))),
        }
    }

    fn most_keys(&self) -> usize {
        50_000
    }

    fn fitted(&self, from: &Operand<'_>, to: &Column) -> Option<Fitted> {
        let declared = if types::column("", &to.native).ty == to.ty { &to.native } else { return None };
        Some(Fitted { value: format!("accrue_fit({}, {})", from.sql, self.text(declared)), misfit: None })
    }

    fn column_for(&self, source: &Column, _same_engine: bool, _is_key: bool) -> Column {
        types::column_for(source)
    }

    fn definition(&self, column: &Column) -> String {
        let constraint = match column.fill {
            Fill::Identity => " primary key autoincrement",
            _ if column.nullable => "",
            _ => " not null",
        };
        format!("{} {}{constraint}", self.quote(&column.name), column.native)
    }

    fn create_table(&self, table: &NewTable<'_>) -> Creation {
        let own = &table.name.name;
        let names = |columns: &[usize]| list(columns, |&column| self.quote(&table.columns[column].name));
        let mut parts: Vec<String> = table.columns.iter().map(|column| self.definition(column)).collect();
        if table.primary_key.first().is_some_and(|&column| table.columns[column].fill != Fill::Identity) {
            parts.push(format!("primary key ({})", names(&table.primary_key)));
        }
        if !table.unique_key.is_empty() {
            parts.push(format!("unique ({})", names(&table.unique_key)));
        }
        // An index keeps its name when its table is renamed, so the name must not come from the table alone.
        let index = |columns: &Vec<usize>| {
            let name = format!("{own}_{}_{:x}", table.columns[columns[0]].name, uuid::Uuid::new_v4().as_fields().0);
            format!("create index {} on {} ({})", self.quote(&name), self.quote(own), names(columns))
        };
        Creation {
            before_rows: vec![format!("create table {} ( /* {MADE} */\n  {}\n)", self.quote(own), parts.join(",\n  "))],
            after_rows: table.indexes.iter().map(index).collect(),
        }
    }

    /// SQLite cannot alter a type, but allows editing a declaration that does not change what is stored.
    /// Renaming the column to itself then has every connection read the schema again.
    fn widen(&self, table: &TableName, from: &Column, to: &Column) -> Vec<String> {
        let name = self.quote(&from.name);
        let [old, new] = [from, to].map(|column| self.text(&format!(" {name} {}", column.native)));
        let own = self.text(&table.name);
        vec![format!(
            "pragma writable_schema = on;
            update sqlite_schema set sql = replace(sql, {old}, {new}) where type = 'table' and name = {own};
            pragma writable_schema = reset;
            alter table {} rename {name} to {name}",
            self.table(table)
        )]
    }

    fn constraints(&self, table: &TableName) -> Option<String> {
        Some(format!(
            "select -1, sql, null, null, null, null from sqlite_schema where type = 'table' and name = {0}
            union all select id, null, \"from\", null, \"table\",
                coalesce(\"to\", (select name from pragma_table_info(f.\"table\", 'main') where pk = f.seq + 1))
            from pragma_foreign_key_list({0}, 'main') as f order by 1",
            self.text(&table.name)
        ))
    }

    fn stage(&self) -> &'static str {
        "temp._accrue_stage"
    }

    fn create_stage(&self, columns: &[Column]) -> Vec<String> {
        let columns = list(columns, |column| self.staged(column));
        vec![format!("drop table if exists {0}; create table {0} ({columns})", self.stage())]
    }

    fn prepare_stage(&self, key: &[&Column], _rows: u64, _indexed_rows: Option<u64>) -> Vec<String> {
        let columns = list(key, |column| self.quote(&column.name));
        let index =
            (!key.is_empty()).then(|| format!("create index temp._accrue_stage_key on _accrue_stage ({columns})"));
        // Without statistics the planner takes every table for one of a million rows.
        index.into_iter().chain(["pragma analysis_limit = 100; analyze temp".to_owned()]).collect()
    }

    fn update(&self, table: &str, values: &[(String, String)], from: Option<&str>, condition: &str) -> String {
        standard_update(&format!("or abort {table}"), values, from, condition)
    }

    /// `or abort`, here and in updates, overrides a table's own `on conflict replace`, which would lose a row in silence.
    fn insert(&self, table: &str, columns: &[&Column], query: &str) -> String {
        format!("insert or abort into {table} ({}) {query}", list(columns, |column| self.quote(&column.name)))
    }
}
