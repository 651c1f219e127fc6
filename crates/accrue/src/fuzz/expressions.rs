//! Mappings, on rows of extreme values.

use fastrand::Rng;

use super::{cases, integer, mutated, pick};
use crate::expr::{Clock, Expression};
use crate::types::{Batch, BatchBuilder, Column, Type, Value};

const COLUMNS: [(&str, Type, [&str; 3]); 7] = [
    ("i", Type::INT64, ["7", "9223372036854775807", "-9223372036854775808"]),
    ("d", Type::Decimal { precision: 38, scale: 2 }, ["1.25", "-999999999999999999999999999999999999.99", "0"]),
    ("n", Type::Numeric, ["0.000042", "1e40", "NaN"]),
    ("f", Type::Float64, ["9.8", "1e308", "NaN"]),
    ("s", Type::TEXT, ["Straße 東京", "", "25/12/2026"]),
    ("day", Type::Date, ["2026-04-03", "0001-01-01", "infinity"]),
    ("ts", Type::INSTANT, ["2026-04-03 10:00:00Z", "9999-12-31 23:59:59Z", "-infinity"]),
];

/// Each `#` is an expression.
const FORMS: &str = "# + #|# - #|# * #|# / #|# % #|-(#)|(#)|# = #|# < #|# is null|# like #|# in (#, #)|abs(#)|round(#)|round(#, #)|\
    floor(#)|ceil(#)|trunc(#, #)|power(#, #)|upper(#)|trim(#)|left(#, #)|right(#, #)|substr(#, #, #)|split_part(#, #, #)|length(#)|\
    concat(#, #)|concat_ws(#, #)|coalesce(#, #)|nullif(#, #)|greatest(#, #)|year(#)|month(#)|day(#)|date_trunc('month', #)|\
    to_char(#, '%Y')|make_date(#, #, #)|to_timestamp(#)|# + interval '1 month'|case when # > # then # else # end|cast(# as int)|\
    cast(# as decimal(12,2))|cast(# as date)|cast(# as timestamp)|cast(# as text)|try_cast(# as bigint)|try_cast(# as date)";

fn expression(random: &mut Rng, depth: u8) -> String {
    if depth == 0 || random.u8(..4) == 0 {
        let constants = ["0", "2", "-1", "1.21", "null", "'x'", "'2026-01-31'", "9223372036854775807", "now()"];
        return if random.u8(..3) == 0 { pick(random, &constants) } else { pick(random, &COLUMNS).0 }.to_owned();
    }
    let form = pick(random, &FORMS.split('|').collect::<Vec<_>>());
    form.chars().map(|c| if c == '#' { expression(random, depth - 1) } else { c.to_string() }).collect()
}

fn evaluate(text: &str, columns: &[Column], rows: &Batch) -> Option<Batch> {
    let clock = Clock { now: jiff::Timestamp::UNIX_EPOCH, zone: jiff::tz::TimeZone::get("America/New_York").unwrap() };
    let expression = Expression::parse(text, columns, &clock, "columns").ok()?;
    Some(expression.evaluate(rows, &(0..columns.len()).collect::<Vec<_>>()).unwrap())
}

#[test]
fn any_expression_is_refused_or_gives_each_row_a_value_or_a_fault() {
    let columns = COLUMNS.map(|(name, ty, _)| Column::of(name, ty));
    let mut rows = BatchBuilder::new(columns.iter().map(|column| column.ty));
    for row in 0..4 {
        for (n, (_, _, values)) in COLUMNS.iter().enumerate() {
            rows.convert(n, values.get(row).map_or(Value::Null, |text| Value::Text(text)));
        }
        rows.end_row(0);
    }
    let rows = rows.take().unwrap();
    let make = |random: &mut Rng| {
        let text = expression(random, 2);
        if random.u8(..4) == 0 { mutated(random, &[&text]) } else { text }
    };
    cases(5, make, |text| {
        let Some(results) = evaluate(text, &columns, &rows) else { return };
        assert_eq!(results.to_json([&Column::of("", results.types[0])], usize::MAX).len(), rows.len);
    });
}

/// Arithmetic on `a`, with its result if every step fits 64 bits.
fn sum(random: &mut Rng, a: i64, depth: u8) -> (String, Option<i64>) {
    if depth == 0 {
        let constant = integer(random, 64).unsigned_abs().min(i64::MAX as u128) as i64;
        return if random.bool() { ("a".to_owned(), Some(a)) } else { (constant.to_string(), Some(constant)) };
    }
    let [(left, x), (right, y)] = [depth - 1, random.u8(..depth)].map(|depth| sum(random, a, depth));
    type Step = fn(i64, i64) -> Option<i64>;
    let steps: [(&str, Step); 6] = [
        ("(L + R)", i64::checked_add),
        ("(L - R)", i64::checked_sub),
        ("(L * R)", i64::checked_mul),
        ("(L / R)", i64::checked_div),
        ("(-(L) + R)", |x, y| x.checked_neg()?.checked_add(y)),
        ("(abs(L) - R)", |x, y| x.checked_abs()?.checked_sub(y)),
    ];
    let (form, step) = pick(random, &steps);
    (form.replace('L', &left).replace('R', &right), x.zip(y).and_then(|(x, y)| step(x, y)))
}

#[test]
fn integers_are_exact_or_their_row_is_bad() {
    let columns = [Column::of("a", Type::INT64)];
    let make = |random: &mut Rng| {
        let a = integer(random, 64) as i64;
        (a, sum(random, a, 2))
    };
    cases(5, make, |(a, (text, expected))| {
        let results = evaluate(text, &columns, &Batch::of_row(&columns, &[Value::Int(*a)]).unwrap()).unwrap();
        assert_eq!(results.column(0).get(0), expected.map_or(Value::Null, Value::Int));
        assert_eq!(results.faults.len(), usize::from(expected.is_none()));
    });
}
