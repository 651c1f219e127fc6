//! PostgreSQL's SQL.

use std::fmt::Write;

use super::types;
use crate::connectors::{Creation, Dialect, Fitted, Function, MADE, NewTable, Operand, Spelling, list};
use crate::names::TableName;
use crate::types::{Batch, Column, Type, Value, Values};

pub struct Sql;

/// The bytes of a row. Hashing these is safe, where `hash_record_extended` gives 12.5 and -12.5 one hash.
fn row_bytes(operands: &[Operand<'_>]) -> String {
    let sendable = |operand: &Operand<'_>| match operand.column.ty {
        Type::Other => format!("{}::text", operand.sql),
        // The bytes name each type, and a domain must not differ from its base.
        _ => format!("({})::{}", operand.sql, operand.column.native),
    };
    format!("record_send(row({}))", list(operands, sendable))
}

/// A hash of every bit of a value, for the usual types. The server's own for `bigint`, `numeric` and timestamps
/// are not that, but it does mix in the whole of a seed.
fn column_hash(Operand { sql, column }: &Operand<'_>, seed: u32) -> Option<String> {
    let base = column.base.as_str();
    let value = format!("({sql})::{}", column.native);
    Some(match base {
        "int2" | "int4" | "int8" => format!("hashint4extended({seed}, {value})"),
        "bool" => format!("hashint4extended({seed}, {value}::int)"),
        "text" | "varchar" | "numeric" => format!("hashtextextended({value}::text collate \"C\", {seed})"),
        "uuid" => format!("uuid_hash_extended({value}, {seed})"),
        "date" => format!("hash_array_extended(array[{value}], {seed})"),
        "timestamp" | "timestamptz" => format!("hash_array_extended(array[{base}_send({value})], {seed})"),
        _ => return None,
    })
}

/// An array literal's text.
fn array(values: &Values<'_>, len: usize) -> String {
    let mut text = String::from("{");
    for row in 0..len {
        let _ = match values.get(row) {
            Value::Int(number) => write!(text, "{number},"),
            value => write!(text, "\"{}\",", value.to_string().replace('\\', "\\\\").replace('"', "\\\"")),
        };
    }
    text.pop();
    text + "}"
}

impl Dialect for Sql {
    fn engine(&self) -> &'static str {
        "PostgreSQL"
    }

    fn longest_name(&self) -> usize {
        63
    }

    /// The escaped form means the same whatever `standard_conforming_strings` is.
    fn text(&self, text: &str) -> String {
        format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''").replace('\0', "\u{fffd}"))
    }

    fn literal(&self, value: Value<'_>, column: &Column) -> String {
        match value {
            Value::Null => format!("null::{}", column.native),
            Value::Int(_) | Value::Bool(_) => value.to_string(),
            _ => format!("{}::{}", self.text(&value.to_string()), column.base),
        }
    }

    /// Under a limit the planner picks nested loops, which take quadratic time when no row matches.
    fn limit_join(&self, query: &str, rows: usize) -> String {
        format!("with joined as materialized ({query}) select * from joined limit {rows}")
    }

    fn select(&self, operand: &Operand<'_>) -> String {
        match (operand.column.ty, operand.column.base.as_str()) {
            // The driver would look up a type that is not built in, and wait behind the rows for the answer.
            (Type::Other, _) | (_, "citext") => format!("({})::text", operand.sql),
            (_, "money") => format!("({})::numeric", operand.sql),
            _ => operand.sql.clone(),
        }
    }

    fn exact(&self, Operand { sql, column }: &Operand<'_>) -> String {
        match column.ty {
            Type::Float32 | Type::Float64 => format!("float8send({sql})"),
            _ if column.base == "bpchar" && column.loose => format!("bpcharsend({sql})"),
            _ if column.ty == Type::Other || column.loose => format!("({sql}::text collate \"C\")"),
            _ => sql.clone(),
        }
    }

    fn instant(&self, Operand { sql, column }: &Operand<'_>, zone: &str) -> String {
        match column.ty {
            Type::Timestamp { zoned: true, .. } => sql.clone(),
            _ => format!("({sql}::timestamp at time zone {})", self.text(zone)),
        }
    }

    fn day(&self, Operand { sql, column }: &Operand<'_>, zone: &str) -> String {
        match column.ty {
            Type::Timestamp { zoned: true, .. } => format!("({sql} at time zone {})::date", self.text(zone)),
            _ => format!("{sql}::date"),
        }
    }

    fn date_part(&self, part: &str, day: &str) -> Option<String> {
        // The division fails for the dates in which the two disagree: infinity, and those before the year 1.
        Some(format!("(date_part('{part}', {day})::int / ({day} >= '0001-01-01' and isfinite({day}))::int)"))
    }

    fn spelling(&self, function: Function) -> Option<Spelling> {
        match function {
            // The database's own locale may be Turkish, or know no letter past ASCII.
            Function::Upper => Spelling::unless("(upper({0} collate \"und-x-icu\") collate \"default\")", "{0} ~ {1}"),
            Function::Lower => Spelling::unless("(lower({0} collate \"und-x-icu\") collate \"default\")", "{0} ~ {1}"),
            Function::Matches => Spelling::of("({0} ~ {1})"),
            Function::Finite => Spelling::unless("{0}", "not ({0} > '-infinity' and {0} < 'infinity')"),
            Function::DecimalQuotient => Spelling::of("div({0}, {1})"),
            _ => function.standard(),
        }
    }

    /// Hashing columns one by one takes half as long as gathering their bytes.
    fn row_hash(&self, operands: &[Operand<'_>]) -> String {
        let (mut hashes, mut others) = (Vec::new(), Vec::new());
        for (seed, operand) in (1..).zip(operands) {
            match column_hash(operand, seed) {
                Some(hash) => hashes.push(format!("coalesce({hash}, 0)")),
                None => others.push(operand.clone()),
            }
        }
        if !others.is_empty() || hashes.is_empty() {
            hashes.push(format!("hash_array_extended(array[{}], 0)", row_bytes(&others)));
        }
        format!("hashint4extended(0, {})", hashes.join(" # "))
    }

    fn fingerprint(&self, operands: &[Operand<'_>]) -> String {
        format!("sha256({})", row_bytes(operands))
    }

    /// The hash folds an integer's halves together, and the plain sum tells apart what that confuses.
    fn integer_digest(&self, column: &str) -> Option<String> {
        Some(format!("sum({column}) || ' ' || sum(hashint8extended({column}, 0))"))
    }

    fn packed_integers(&self, column: &str) -> Option<String> {
        Some(format!("string_agg(int8send({column}), '')"))
    }

    fn one_of(&self, operands: &[Operand<'_>], rows: &Batch) -> String {
        let as_text = |operand: &Operand<'_>| operand.column.ty == Type::Other;
        let columns =
            list(operands, |operand| format!("{}{}", operand.sql, if as_text(operand) { "::text" } else { "" }));
        let arrays = list(operands.iter().zip(rows.columns()), |(operand, values)| {
            let element = if as_text(operand) { "text" } else { &operand.column.base };
            format!("{}::{element}[]", self.text(&array(&values, rows.len)))
        });
        match operands {
            [_] => format!("{columns} = any({arrays})"),
            _ => format!("({columns}) in (select * from unnest({arrays}))"),
        }
    }

    fn fitted(&self, Operand { sql, column: from }: &Operand<'_>, to: &Column) -> Option<Fitted> {
        let value = format!("({sql})::{}", to.native);
        let is_exact = |ty: Type| matches!(ty, Type::Int { .. } | Type::Decimal { .. } | Type::Numeric);
        let is_clock = |ty: Type| matches!(ty, Type::Date | Type::Timestamp { zoned: false, .. });
        let misfit = match (from.ty, to.ty) {
            _ if from.native == to.native => None,
            _ if from.base == "money" || to.base == "money" => return None,
            (Type::Text { padded: false, .. }, Type::Text { padded: false, .. }) => {
                Some(format!("length({value}) < length({sql})"))
            }
            (a, b)
                if is_exact(a) && is_exact(b) || is_clock(a) && is_clock(b) || from.base == to.base && a.is_dated() =>
            {
                Some(format!("{value} <> {sql}"))
            }
            _ => return None,
        };
        Some(Fitted { value, misfit })
    }

    fn column_for(&self, source: &Column, same_engine: bool, _is_key: bool) -> Column {
        types::column_for(source, same_engine)
    }

    fn create_table(&self, table: &NewTable<'_>) -> Creation {
        let name = self.table(table.name);
        let names = |columns: &[usize]| list(columns, |&column| self.quote(&table.columns[column].name));
        let keys = [("primary key", &table.primary_key), ("unique", &table.unique_key)];
        let keys = keys.into_iter().filter(|(_, columns)| !columns.is_empty());
        let keys = keys.map(|(kind, columns)| format!("alter table {name} add {kind} ({})", names(columns)));
        let indexes = table.indexes.iter().map(|columns| format!("create index on {name} ({})", names(columns)));
        Creation {
            before_rows: vec![
                format!("create table {name} ({})", list(table.columns, |column| self.definition(column))),
                format!("comment on table {name} is {}", self.text(MADE)),
            ],
            after_rows: keys.chain(indexes).collect(),
        }
    }

    fn widen(&self, table: &TableName, _from: &Column, to: &Column) -> Vec<String> {
        let name = self.quote(&to.name);
        // Through text, 9.8 stays 9.8 in a wider float.
        let using = if to.ty == Type::Float64 { format!(" using {name}::text::float8") } else { String::new() };
        vec![format!("alter table {} alter {name} type {}{using}", self.table(table), to.native)]
    }

    fn constraints(&self, table: &TableName) -> Option<String> {
        Some(format!(
            "select conname, case when contype = 'c' then pg_get_constraintdef(c.oid) end, a.attname, nspname, relname, p.attname
            from pg_constraint c left join unnest(conkey, confkey) as k(own, theirs) on contype = 'f'
            left join pg_attribute a on (a.attrelid, a.attnum) = (conrelid, own)
            left join pg_attribute p on (p.attrelid, p.attnum) = (confrelid, theirs)
            left join pg_class r on r.oid = confrelid left join pg_namespace n on n.oid = relnamespace
            where conrelid = {}::regclass and contype in ('c', 'f') and conparentid = 0 order by 1",
            self.text(&self.table(table))
        ))
    }

    fn stage(&self) -> &'static str {
        "pg_temp._accrue_stage"
    }

    fn create_stage(&self, columns: &[Column]) -> Vec<String> {
        let columns = list(columns, |column| self.staged(column));
        vec![format!(
            "drop table if exists {}; create temp table _accrue_stage ({columns}) on commit drop",
            self.stage()
        )]
    }

    /// A temporary table takes as long as the rest of a small run, and leaves dead rows in the catalog.
    fn inline_rows(&self, columns: &[Column], rows: &Batch) -> Option<String> {
        let (values, names) = (rows.columns(), list(columns, |column| self.quote(&column.name)));
        let literal = |value: Value<'_>, column: &Column| {
            let text = if value.is_null() { "null".to_owned() } else { self.text(&value.to_string()) };
            format!("{text}::{}{}", column.native, column.collation)
        };
        let row = |row| list(values.iter().zip(columns), |(values, column)| literal(values.get(row), column));
        Some(format!("(select * from (values {}) as v ({names}))", list(0..rows.len, |n| format!("({})", row(n)))))
    }

    fn prepare_stage(&self, key: &[&Column], rows: u64, indexed_rows: Option<u64>) -> Vec<String> {
        let mut statements = Vec::new();
        // The planner takes an index probe for a read from disk, and would scan the whole target.
        let is_small = indexed_rows.is_some_and(|target| rows < target / 10);
        if is_small {
            statements.push("set local random_page_cost = 0.1".to_owned());
        }
        if rows > 1000 {
            let columns = key.iter().map(|column| self.quote(&column.name)).chain(["_accrue_fault".to_owned()]);
            statements.push(format!(
                "set local work_mem = '64MB'; set local default_statistics_target = 10; analyze {} ({})",
                self.stage(),
                list(columns, |name| name)
            ));
        }
        statements
    }

    fn convert_staged(&self, column: &Column, on_misfit: &str) -> Vec<String> {
        let (name, native, base) = (self.quote(&column.name), &column.native, &column.base);
        // These two cut text short with no modifier to say so.
        let base = if ["name", "\"char\""].contains(&base.as_str()) { "text" } else { base };
        let body =
            format!("begin return $1::{native}::text = $1::{base}::text; exception when others then return false; end");
        vec![
            format!(
                "create or replace function pg_temp.accrue_fits(text) returns boolean strict language plpgsql as {}",
                self.text(&body)
            ),
            format!("{on_misfit} and not pg_temp.accrue_fits({name})"),
            format!(
                "alter table {} alter {name} type {native} using case when _accrue_fault is null or pg_temp.accrue_fits({name}) then {name}::{native} end",
                self.stage()
            ),
        ]
    }

    fn insert(&self, table: &str, columns: &[&Column], query: &str) -> String {
        format!(
            "insert into {table} ({}) overriding system value {query}",
            list(columns, |column| self.quote(&column.name))
        )
    }
}
