//! When `from` and `to` are one database, its SQL gives just what accrue would have.

use crate::engines::{Can, Database, SQLITE};
use crate::world::{Outcome, World};

cases![mappings_give_the_same_values, every_common_letter_changes_case_alike, a_value_in_doubt_is_left_to_accrue];

/// Mappings, each with the engines that cannot compute it.
const MAPPINGS: &[(&str, &str)] = &[
    ("upper(s)", ""),
    ("lower(trim(s))", ""),
    ("concat(ltrim(s), '|', rtrim(s), n)", ""),
    ("concat_ws('{0}', s, fixed, 'x')", ""),
    ("s || '-' || n", ""),
    ("left(s, 3)", ""),
    ("right(s, 3)", ""),
    ("substr(s, 2)", ""),
    ("substring(s from 2 for 3)", ""),
    ("length(s) + 1", ""),
    ("replace(s, 'a', '\\''')", ""),
    ("coalesce(nullif(s, ''), 'none')", "sqlserver"),
    ("case when s like 'St_a%' then 1 when s not like '%A%' then 2 end", "sqlite sqlserver"),
    ("case s when 'ABC' then 'x' when 'abc' then 'y' else 'z' end", "sqlserver"),
    ("case when n > 0 then 'a' else 'b' end = 'A'", "sqlserver"),
    ("n in (7, 0) or n not between -3 and 3", ""),
    ("not (s is null) and price is not null", ""),
    ("-n * 2 + abs(n)", ""),
    ("n / 2 * 10 + n % 3", ""),
    ("n / 10000000000 * 10000000000", ""),
    ("price * 1.21 - n", "sqlite sqlserver"),
    ("round(price * n * 1.15, 1)", "sqlite sqlserver"),
    ("price / 3", "sqlite sqlserver duckdb"),
    ("coalesce(price, 0)", "sqlite sqlserver"),
    ("cast(price as decimal(9,1))", "sqlite sqlserver"),
    ("cast(price as varchar)", "sqlite"),
    ("f * 1.5 / 7 + n", "sqlite"),
    ("cast(digits as int)", "sqlite sqlserver"),
    ("try_cast(concat(digits, nullif(left(s, 0), '')) as decimal(9,2))", "sqlite sqlserver"),
    ("year(day) * 100 + month(at)", ""),
    ("cast(at as date)", ""),
    ("cast(day as varchar)", "sqlite"),
    ("date_trunc('month', at)", "sqlite sqlserver"),
    ("day >= '2024-02-29' and at < '2024-03-01'", "sqlite"),
    ("day(iso)", "sqlite sqlserver"),
    ("current_date", ""),
    ("concat(s, chr(8364), 1 + 1)", ""),
];

/// A copy of the source's table `t` in the target, and a database that can read the target only through accrue.
fn beside(w: &World) -> Database {
    w.load("--table t").exits(0);
    Database::new(&SQLITE, w.folder.path())
}

fn load(w: &World, to: &str, flags: &str, mappings: &[&str]) -> Outcome {
    let line =
        format!("load --from $TARGET --to {to} --table t --key id --map id --now 2026-05-01T02:00:00Z --json {flags}");
    let mut command = w.command(&line);
    for (n, mapping) in mappings.iter().enumerate() {
        command.arg("--map").arg(format!("c{n}={mapping}"));
    }
    Outcome::of(&mut command)
}

/// Maps inside the target, and asserts that the result is what accrue computes. Returns how many rows it had to read.
#[track_caller]
fn mapped_alike(w: &World, outside: &Database, mappings: &[&str]) -> u64 {
    let inside = load(w, "$TARGET", "--into mapped", mappings);
    inside.exits(0);
    load(w, &outside.url, "--into mapped", mappings).exits(0);
    w.accrue(&format!("load --from $TARGET --to {} --table mapped --key id --verify", outside.url))
        .gives("different=0");
    inside.count("transferred")
}

fn mappings_give_the_same_values(w: &World) {
    w.source.run(
        "create table t (id int primary key, s varchar(30), fixed varchar(4), n int, price numeric(9,2), f {double},
            digits varchar(9), iso varchar(10), day date, at {timestamp});
        insert into t values (1, 'Straße 5µg añÿ', 'ab', 7, 19.95, 0.1, '-42', '2024-02-29', '2024-02-29', '2024-02-29 23:59:59.5'),
            (2, '  Łódź\t東京 Ёж ', '', -7, -0.05, -1e20, '007', '1999-12-31', '1999-12-31', '1969-12-31 23:00:00'),
            (3, 'abc', 'x', 0, 0, 0, '0', null, '9999-12-31', '2024-03-01 00:00:00'), (4, '', 'y', 1, 2.5, 3, '1', null, null, null),
            (5, null, null, null, null, null, null, null, null, null)",
    );
    let is_computed = |(_, others): &&(&str, &str)| !others.contains(w.target.engine.name);
    let mappings: Vec<&str> = MAPPINGS.iter().filter(is_computed).map(|(mapping, _)| *mapping).collect();
    if mapped_alike(w, &beside(w), &mappings) > 0 {
        let leaves = |mapping: &&&str| load(w, "$TARGET", "--into each --plan", &[mapping]).count("transferred") > 0;
        panic!("rows left the database for {:?}", mappings.iter().filter(leaves).collect::<Vec<_>>());
    }
}

fn every_common_letter_changes_case_alike(w: &World) {
    let ranges = [
        '\u{20}'..='\u{12f}',
        '\u{132}'..='\u{148}',
        '\u{14a}'..='\u{17e}',
        '\u{1a0}'..='\u{1a1}',
        '\u{1af}'..='\u{1b0}',
        '\u{218}'..='\u{21b}',
        '\u{300}'..='\u{344}',
        '\u{400}'..='\u{45f}',
        '\u{490}'..='\u{491}',
        '\u{590}'..='\u{fff}',
        '\u{1ea0}'..='\u{1ef9}',
        '\u{2000}'..='\u{2125}',
        '\u{2190}'..='\u{24b5}',
        '\u{2500}'..='\u{2bff}',
        '\u{2e00}'..='\u{4eff}',
        '\u{fe00}'..='\u{ff20}',
        '\u{ff5b}'..='\u{fffd}',
    ];
    let letters: Vec<char> = ranges.into_iter().flatten().filter(|c| !"'\\{".contains(*c)).collect();
    let rows = letters.chunks(100).enumerate().map(|(id, part)| format!("({id}, '{}')", String::from_iter(part)));
    w.source.run(&format!(
        "create table t (id int primary key, s {{text}}); insert into t values {}",
        rows.collect::<Vec<_>>().join(", ")
    ));
    assert_eq!(mapped_alike(w, &beside(w), &["upper(s)", "lower(s)"]), 0);
}

fn a_value_in_doubt_is_left_to_accrue(w: &World) {
    w.source.run("create table t (id int primary key, s {text}, digits varchar(9), n int)");
    w.source.run("insert into t values (1, 'plain', '1', 1), (2, 'ΟΔΟΣ İ ǆ ﬁ 𐐨', '2', 0), (3, 'x', '+3', 1)");
    let read = mapped_alike(w, &beside(w), &["upper(s)", "lower(s)", "cast(digits as int)"]);
    assert_eq!(read, if w.target.can(Can::BeALake) { 2 } else { 3 });
    load(w, "$TARGET", "--into failed", &["10 / n"]).fails(1, &["id = 2", "c0 has no value"]);
}
