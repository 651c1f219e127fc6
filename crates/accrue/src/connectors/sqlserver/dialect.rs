//! T-SQL, as SQL Server has it from 2017 on.

use super::types::{self, BINARY, DATABASE_DEFAULT, MOST_UNITS};
use super::{clock, definitions, functions, limits, nesting};
use crate::connectors::{Creation, Dialect, Fitted, Function, NewTable, Operand, Spelling, Table, all_of, list};
use crate::names::TableName;
use crate::types::time::Moment;
use crate::types::{Batch, Column, Fill, Type, Value};

pub struct Sql {
    /// Whether the server is Babelfish for PostgreSQL, which speaks T-SQL and keeps PostgreSQL's values.
    pub is_babelfish: bool,
}

pub static MICROSOFT: Sql = Sql { is_babelfish: false };
pub static BABELFISH: Sql = Sql { is_babelfish: true };

/// `concat` takes at most 254 arguments.
const MOST_CONCATENATED: usize = 100;
/// An index refuses a key of more bytes.
const MOST_INDEXED: usize = 1700;

fn unicode(sql: &str) -> String {
    format!("cast({sql} as nvarchar(max))")
}

/// A timestamp as a `datetime2`: in UTC, if it has a zone.
fn datetime2(Operand { sql, column }: &Operand<'_>) -> String {
    match column.ty {
        Type::Timestamp { zoned: true, .. } => format!("cast(switchoffset({sql}, '+00:00') as datetime2)"),
        _ if column.base == "datetime" => format!("cast({sql} as datetime2(3))"),
        _ => format!("cast({sql} as datetime2)"),
    }
}

impl Sql {
    /// Bytes as `0x` and their digits.
    fn hex(&self, sql: &str) -> String {
        if self.is_babelfish {
            format!("concat({}, cast({sql} as varbinary(max)))", unicode("N''"))
        } else {
            format!("convert(varchar(max), cast({sql} as varbinary(max)), 1)")
        }
    }

    /// Text that no other value of the column has, and that says where it ends.
    fn spelled(&self, operand @ Operand { sql, column }: &Operand<'_>) -> String {
        let text = match column.ty {
            _ if column.base == "sql_variant" => self.hex(&format!("cast({sql} as varbinary(8000))")),
            Type::Text { .. } | Type::Other => return format!("datalength({0}), ':', {0}{BINARY}", unicode(sql)),
            Type::Bytes => self.hex(sql),
            Type::Float32 | Type::Float64 => format!("convert(varchar(30), {sql}, 3)"),
            // As text, money has two decimals.
            Type::Decimal { precision, scale } => format!("cast({sql} as decimal({precision},{scale}))"),
            Type::Timestamp { .. } => datetime2(operand),
            _ => sql.clone(),
        };
        format!("{text}, ','")
    }

    fn timestamp(&self, at: Moment, column: &Column) -> String {
        // In a zone east of UTC, the year 1 starts before any value.
        let at = at.max(clock::moment(-clock::DAYS_BEFORE_1970, 0));
        // Against a datetime2, a datetime of .007 counts as .0066667.
        let next = clock::next_datetime(at);
        match column.ty {
            Type::Timestamp { zoned: true, .. } => format!("cast('{}' as datetimeoffset)", Value::Instant(at)),
            _ if column.base == "datetime" && limits::days("datetime").contains(&next.split().0) => {
                format!("cast(cast('{}' as datetime2(3)) as datetime)", Value::Timestamp(next))
            }
            _ => format!("cast('{}' as datetime2)", Value::Timestamp(at)),
        }
    }

    /// The type in which a column is staged.
    fn staged_type<'a>(&self, column: &'a Column) -> std::borrow::Cow<'a, str> {
        match column.base.as_str() {
            "sql_variant" => format!("nvarchar({MOST_UNITS})").into(),
            "rowversion" => "binary(8)".into(),
            _ => types::plain_type(column).unwrap_or(&column.native).into(),
        }
    }
}

impl Dialect for Sql {
    fn engine(&self) -> &'static str {
        "SQL Server"
    }

    fn longest_name(&self) -> usize {
        if self.is_babelfish { 63 } else { 128 }
    }

    fn is_same_name(&self, a: &str, b: &str) -> bool {
        a.trim_end().to_lowercase() == b.trim_end().to_lowercase()
    }

    fn quote(&self, name: &str) -> String {
        format!("[{}]", name.replace(']', "]]"))
    }

    fn text(&self, text: &str) -> String {
        let literal = format!("N'{}'", text.replace('\'', "''"));
        // A backslash before a line break would continue the line, and both would be lost.
        match literal.replace("\\\n", "\\' + N'\n").replace("\\\r", "\\' + N'\r") {
            same if same == literal => literal,
            parts => format!("({} + {parts})", unicode("N''")),
        }
    }

    fn literal(&self, value: Value<'_>, column: &Column) -> String {
        match value {
            Value::Null => format!("cast(null as {}){}", self.staged_type(column), column.collation),
            Value::Bool(x) => u8::from(x).to_string(),
            Value::Int(x) if column.base == "rowversion" => format!("0x{x:016X}"),
            Value::Int(_) | Value::Decimal(..) => value.to_string(),
            Value::Float32(x) => format!("cast({x:e} as real)"),
            Value::Float64(x) => format!("cast({x:e} as float)"),
            Value::Text(text) if column.ty == Type::Uuid => format!("cast({} as uniqueidentifier)", self.text(text)),
            // Against Unicode, a varchar is converted and its index is of no use.
            Value::Text(text) if column.base.starts_with(['c', 'v']) && text.is_ascii() && !text.contains('\\') => {
                self.text(text)[1..].to_owned()
            }
            Value::Text(text) | Value::Numeric(text) => self.text(text),
            Value::Bytes(bytes) => format!("0x{}", hex::encode_upper(bytes)),
            Value::Date(_) => format!("cast('{value}' as date)"),
            Value::Time(_) => format!("cast('{value}' as time)"),
            Value::Timestamp(at) | Value::Instant(at) => self.timestamp(at, column),
        }
    }

    fn derived(&self, query: &str, alias: &str) -> String {
        nesting::derived(query, alias)
    }

    fn limit(&self, query: &str, rows: usize) -> String {
        format!("select top ({rows}){}", &query["select".len()..])
    }

    fn row_number(&self) -> &'static str {
        "row_number() over (order by (select null))"
    }

    fn count(&self, what: &str) -> String {
        format!("count_big({what})")
    }

    fn select(&self, Operand { sql, column }: &Operand<'_>) -> String {
        types::plain_type(column).map_or_else(|| sql.clone(), |plain| format!("cast({sql} as {plain})"))
    }

    /// A last character keeps padding from making two values equal.
    fn exact(&self, Operand { sql, column }: &Operand<'_>) -> String {
        match column.ty {
            Type::Text { padded: true, .. } => format!("({}{BINARY})", unicode(sql)),
            Type::Text { .. } | Type::Other => format!("(({} + N'.'){BINARY})", unicode(sql)),
            Type::Bytes if column.loose || types::plain_type(column).is_some() => {
                format!("({}{BINARY})", self.hex(sql))
            }
            _ => sql.clone(),
        }
    }

    fn collated(&self, sql: &str, like: &Column) -> String {
        format!("{sql}{}", like.collation)
    }

    fn differ(&self, a: &str, b: &str) -> String {
        format!("(case when {a} = {b} or {a} is null and {b} is null then 0 else 1 end = 1)")
    }

    fn instant(&self, operand: &Operand<'_>, zone: &str) -> String {
        match operand.column.ty {
            Type::Timestamp { zoned: true, .. } => datetime2(operand),
            _ => clock::shifted(&datetime2(operand), zone, true),
        }
    }

    fn as_cursor(&self, column: &Column) -> Option<Column> {
        (column.base == "rowversion").then(|| Column { ty: Type::INT64, ..column.clone() })
    }

    fn day(&self, operand: &Operand<'_>, zone: &str) -> String {
        match operand.column.ty {
            Type::Timestamp { zoned: true, .. } => {
                format!("cast({} as date)", clock::shifted(&datetime2(operand), zone, false))
            }
            _ => format!("cast({} as date)", operand.sql),
        }
    }

    fn date_part(&self, part: &str, day: &str) -> Option<String> {
        Some(format!("datepart({part}, {day})"))
    }

    fn spelling(&self, function: Function) -> Option<Spelling> {
        functions::spelling(function, self.is_babelfish)
    }

    /// `checksum` and `binary_checksum` give many different rows one value.
    fn row_hash(&self, operands: &[Operand<'_>]) -> String {
        format!("cast(cast({} as binary(8)) as bigint)", self.fingerprint(operands))
    }

    fn fingerprint(&self, operands: &[Operand<'_>]) -> String {
        // Without an argument of unlimited length, `concat` cuts its result short.
        let text = operands.chunks(MOST_CONCATENATED / 3).fold(unicode("N''"), |before, operands| {
            format!("concat({before}, {})", list(operands, |operand| self.spelled(operand)))
        });
        format!("hashbytes('SHA2_256', {text})")
    }

    fn sum_of_hashes(&self, hash: &str) -> String {
        format!("sum(cast({hash} as decimal(38,0)))")
    }

    /// Only the very same values match.
    fn one_of(&self, operands: &[Operand<'_>], rows: &Batch) -> String {
        let values = rows.columns();
        let row = |row: usize| {
            let literal = |(operand, values): (&Operand<'_>, &crate::types::Values<'_>)| {
                self.literal(values.get(row), operand.column)
            };
            format!("({})", list(operands.iter().zip(&values), literal))
        };
        let name = |n: usize| format!("_accrue_{n}");
        let equals = |(n, operand @ Operand { sql, column }): (usize, &Operand<'_>)| {
            let exactly = format!("{} = {}", self.exact(operand), self.exact(&Operand { sql: name(n), column }));
            match column.ty {
                // An index serves only a comparison in its own collation, which a query does not name.
                Type::Text { .. } if column.collation.is_empty() || types::plain_type(column).is_some() => exactly,
                Type::Other => exactly,
                _ if column.loose => format!("{sql} = {} and {exactly}", self.collated(&name(n), column)),
                _ => format!("{sql} = {}", name(n)),
            }
        };
        format!(
            "exists (select 1 from (values {}) as _accrue_keys ({}) where {})",
            list(0..rows.len, row),
            list(0..operands.len(), name),
            all_of(operands.iter().enumerate().map(equals))
        )
    }

    fn is_one_of_exact(&self) -> bool {
        true
    }

    /// The time to compile a list of values grows faster than its length.
    fn most_keys(&self) -> usize {
        2000
    }

    fn fitted(&self, Operand { sql, column: from }: &Operand<'_>, to: &Column) -> Option<Fitted> {
        let value = format!("cast({sql} as {})", self.staged_type(to));
        let is_exact = |ty: Type| matches!(ty, Type::Int { .. } | Type::Decimal { .. });
        let is_clock = |column: &Column| ["date", "datetime2"].contains(&column.base.as_str());
        let misfit = match (from.ty, to.ty) {
            // These could change their code page, or the type of what they hold.
            _ if ["char", "varchar", "text", "sql_variant"].contains(&to.base.as_str()) => return None,
            _ if from.base == "sql_variant" => return None,
            (Type::Text { padded: false, .. }, Type::Text { padded: false, .. }) => {
                Some(format!("datalength({value}) < datalength({})", unicode(sql)))
            }
            _ if from.native == to.native => None,
            // A comparison of decimals may itself round, so the value makes the trip back first.
            (a, b) if is_exact(a) && is_exact(b) || is_clock(from) && is_clock(to) => {
                Some(format!("cast({value} as {}) <> {sql}", from.native))
            }
            _ => return None,
        };
        Some(Fitted { value, misfit })
    }

    /// A product or sum that would pass 38 digits loses decimals instead.
    fn has_exact_arithmetic(&self) -> bool {
        false
    }

    fn column_for(&self, source: &Column, same_engine: bool, is_key: bool) -> Column {
        self.made(source, same_engine, is_key)
    }

    fn definition(&self, column: &Column) -> String {
        let collation = if column.collation == DATABASE_DEFAULT { "" } else { &column.collation };
        let identity = if column.fill == Fill::Identity { " identity" } else { "" };
        let null = if column.nullable { "null" } else { "not null" };
        format!("{} {}{collation}{identity} {null}", self.quote(&column.name), column.native)
    }

    fn create_table(&self, table: &NewTable<'_>) -> Creation {
        definitions::create_table(self, table)
    }

    fn widen(&self, table: &TableName, from: &Column, to: &Column) -> Vec<String> {
        definitions::widen(self, table, from, to)
    }

    fn constraints(&self, table: &TableName) -> Option<String> {
        Some(format!(
            "select name, 'check (' + definition + ')', null, null, null, null
            from sys.check_constraints where parent_object_id = object_id({0}) and is_disabled = 0
            union all select f.name, null, a.name, object_schema_name(p.object_id), object_name(p.object_id), p.name
            from sys.foreign_keys f join sys.foreign_key_columns k on k.constraint_object_id = f.object_id
            join sys.columns a on a.object_id = k.parent_object_id and a.column_id = k.parent_column_id
            join sys.columns p on p.object_id = k.referenced_object_id and p.column_id = k.referenced_column_id
            where f.parent_object_id = object_id({0}) and f.is_disabled = 0 order by 1",
            self.text(&self.table(table))
        ))
    }

    fn stage(&self) -> &'static str {
        "#_accrue_stage"
    }

    fn staged(&self, column: &Column) -> String {
        format!("{} {}{} null", self.quote(&column.name), self.staged_type(column), column.collation)
    }

    /// A batch is compiled as a whole, so the old table must be gone before the new one is named.
    fn create_stage(&self, columns: &[Column]) -> Vec<String> {
        let (stage, columns) = (self.stage(), list(columns, |column| self.staged(column)));
        vec![format!("drop table if exists {stage}"), format!("create table {stage} ({columns})")]
    }

    fn prepare_stage(&self, key: &[&Column], rows: u64, _indexed_rows: Option<u64>) -> Vec<String> {
        let mut room = MOST_INDEXED;
        let is_short = |column: &&Column| {
            let bytes = match column.ty {
                _ if self.staged_type(column).ends_with("(max)") => None,
                Type::Text { .. } | Type::Bytes | Type::Other => types::most_bytes(column).map(|units| 2 * units),
                _ => Some(17),
            };
            bytes.and_then(|bytes| room.checked_sub(bytes)).inspect(|left| room = *left).is_some()
        };
        let first = key.iter().copied().filter(is_short).take(if rows > 1000 { 16 } else { 0 });
        let names = list(first, |column| self.quote(&column.name));
        Vec::from_iter((!names.is_empty()).then(|| format!("create index accrue_key on {} ({names})", self.stage())))
    }

    /// The column stays text, in the spelling that the server gives back, and is converted as it is written.
    fn convert_staged(&self, column: &Column, on_misfit: &str) -> Vec<String> {
        let name = self.quote(&column.name);
        // Style 1 keeps the spaces between elements.
        let style = if column.base == "xml" { ", 1" } else { "" };
        let converted = format!("try_convert({}, {name}{style})", column.native);
        let is_refused = match column.base.as_str() {
            "xml" if self.is_babelfish => format!("cast(pg_catalog.xml_is_well_formed({name}) as int) = 0"),
            _ => format!("{converted} is null"),
        };
        vec![
            format!("{on_misfit} and {name} is not null and {is_refused}"),
            format!("update {} set {name} = {} where _accrue_fault is null", self.stage(), unicode(&converted)),
        ]
    }

    fn json_between(&self, before: &str, text: &str, after: &str) -> String {
        format!("concat({}, '\"', string_escape({text}, 'json'), '\"', {})", self.text(before), self.text(after))
    }

    fn update(&self, table: &str, values: &[(String, String)], from: Option<&str>, condition: &str) -> String {
        let values = list(values, |(column, value)| format!("{column} = {value}"));
        let from = from.map(|from| format!(", {from}")).unwrap_or_default();
        format!("update t set {values} from {table} as t{from} where {condition}")
    }

    fn delete(&self, table: &str, condition: &str) -> String {
        format!("delete t from {table} as t where {condition}")
    }

    /// The option that keeps NULLs turns defaults off. Babelfish's bulk load checks no foreign key.
    fn bulk_loads_as_it_inserts(&self, table: &Table, needs_default: bool) -> bool {
        !needs_default && (table.is_made && table.parents.is_empty() || !self.is_babelfish)
    }

    fn insert(&self, table: &str, columns: &[&Column], query: &str) -> String {
        let insert = format!("insert into {table} ({}) {query}", list(columns, |column| self.quote(&column.name)));
        if table != self.stage() && columns.iter().any(|column| column.fill == Fill::Identity) {
            format!("set identity_insert {table} on; {insert}; set identity_insert {table} off")
        } else {
            insert
        }
    }
}
