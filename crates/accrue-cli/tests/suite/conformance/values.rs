//! A value arrives unchanged, or its row is a bad row.

use crate::engines::{Can, Database, POSTGRES};
use crate::world::World;

cases![
    large_numbers_are_exact,
    lost_digits_make_a_bad_row,
    a_float_converts_by_its_shortest_form,
    odd_text_stays_itself,
    odd_names_are_kept,
    special_values_are_kept_or_bad,
    random_values_go_there_and_back,
];

fn large_numbers_are_exact(w: &World) {
    w.source.run("create table t (id int primary key, b bigint, d {wide})");
    w.source.run("insert into t values (1, 9007199254740993, '1234567890123456789012345678.0123456789'), (2, null, null), (3, -9223372036854775807, '-0.0000000001')");
    w.load("--table t").gives("inserted=3");
    w.target.holds(
        "select b, d from t where id < 3 order by id",
        "9007199254740993|1234567890123456789012345678.0123456789; ~|~",
    );
    w.target.holds("select b from t where d = -0.0000000001", "-9223372036854775807");
    w.load("--table t --verify").gives("different=0");
}

fn lost_digits_make_a_bad_row(w: &World) {
    w.source.run("create table t (id int primary key, n numeric(12,8), at {timestamp})");
    w.source.run("insert into t values (1, 1.23556789, '2024-01-01 10:00:00.500001')");
    w.target.run("create table n (id int, n numeric(10,2)); create table at (id int, at {timestamp}(0))");
    w.load("--table t --map id --map n --into n").fails(1, &["id = 1", "1.23556789", "round(n, 2)"]);
    w.load("--table t --map id --map n --into n --allow-rounding").gives("inserted=1");
    w.target.holds("select n from n", "1.24");
    w.load("--table t --map id --map 'n=round(n, 2)' --into n --verify").gives("different=0");
    // Every timestamp in a lake has six digits.
    if !w.target.can(Can::BeALake) {
        w.load("--table t --map id --map at --into at").fails(1, &["id = 1", "10:00:00.500001", "allow_rounding"]);
        w.load("--table t --map id --map at --into at --allow-rounding").gives("inserted=1");
        w.target.holds("select at from at", "2024-01-01 10:00:01");
    }
}

fn a_float_converts_by_its_shortest_form(w: &World) {
    w.source.run("create table t (id int primary key, r real, d {double}); insert into t values (1, 9.81, 0.17)");
    w.target.run("create table t (id int, r numeric(10,2), d numeric(10,2))");
    w.load("--table t").gives("inserted=1");
    w.target.holds("select r, d from t", "9.81|0.17");
}

fn odd_text_stays_itself(w: &World) {
    w.source.run("create table t (id int primary key, s {text})");
    w.source.run("insert into t values (1, ''), (2, null), (3, 'NULL'), (4, '\\N'), (5, 'a\r\n\tb'), (6, '🙂 Łódź 東京'), (7, ' 007 ')");
    w.load("--table t").gives("inserted=7");
    w.target.holds("select s from t order by id", "; ~; NULL; \\N; a\r\n\tb; 🙂 Łódź 東京;  007 ");
    let with_nul = w.load("--table t --into z --map id --map \"s=concat('a', chr(0))\"");
    if w.target.can(Can::HoldNul) {
        w.target.holds("select s from z where id = 1", "a\0");
    } else {
        with_nul.fails(1, &["a NUL character"]);
    }
}

fn odd_names_are_kept(w: &World) {
    let names = r#""Order Id", "año", "aço", "a.b", "say ""hi""", "東京", "select", "x'; --""#;
    let table = r#""Order Details""#;
    w.source.run(&format!("create table {table} ({} int, primary key (\"Order Id\"))", names.replace(", ", " int, ")));
    w.source.run(&format!("insert into {table} values (1, 2, 3, 4, 5, 6, 7, 8)"));
    w.load("--table '[order details]' --mode upsert").gives("inserted=1");
    w.source.run(&format!("update {table} set \"a.b\" = 9"));
    w.load("--table 'Order Details' --mode upsert --all-columns --map 'sum=[Order Id] + \"AÑO\"'").gives("updated=1");
    let query = format!("select {names}, \"sum\" from {table}");
    // Trino shows every name in lower case.
    w.target.holds(&if w.source.can(Can::BeACatalog) { query.to_lowercase() } else { query }, "1|2|3|9|5|6|7|8|3");
}

fn special_values_are_kept_or_bad(w: &World) {
    if !w.source.can(Can::HoldInfinity) {
        return w.skip("the source has no NaN or infinite dates");
    }
    w.source.run("create table t (id int primary key, f {double}, n numeric(9,2), u numeric, at {instant}, d date)");
    w.source.run("insert into t (id, f) values (1, 'NaN'); insert into t (id, n) values (2, 'NaN'); insert into t (id, u) values (3, '-Infinity')");
    w.source.run("insert into t (id, at) values (4, 'infinity'); insert into t (id, d) values (5, '-infinity')");
    let outcome = w.load("--table t --on-bad-row reject");
    if w.target.can(Can::HoldInfinity) {
        w.target.holds("select * from t order by id", &w.source.rows("select * from t order by id"));
    } else if w.target.can(Can::HoldInfiniteFloats) {
        outcome.gives("inserted=3 rejected=2");
        w.target.holds("select id from t where f = 'NaN' or at = 'infinity' or d = '-infinity' order by 1", "1; 4; 5");
    } else {
        outcome.gives("inserted=0 rejected=5");
    }
    w.load("--table t --into y --map id --map 'y=year(at)'").fails(1, &["id = 4", "infinity"]);
    w.load("--table t --into y --map id --map 'y=year(try_cast(at as date))'").gives("inserted=5");
}

fn digits(random: &mut fastrand::Rng, most: usize) -> String {
    (0..random.usize(1..=most)).map(|_| random.digit(10)).collect()
}

fn decimal(random: &mut fastrand::Rng, whole: usize, fraction: usize) -> String {
    format!("{}{}.{}", if random.bool() { "-" } else { "" }, digits(random, whole), digits(random, fraction))
}

fn date(random: &mut fastrand::Rng) -> String {
    format!("{:04}-{:02}-{:02}", random.u32(2..9999), random.u32(1..=12), random.u32(1..=28))
}

fn time(random: &mut fastrand::Rng) -> String {
    format!("{:02}:{:02}:{:02}.{}", random.u32(..24), random.u32(..60), random.u32(..60), digits(random, 6))
}

fn text(random: &mut fastrand::Rng) -> String {
    (0..random.usize(..12))
        .map(|_| if random.bool() { random.char('\u{1}'..='~') } else { random.char('\u{a0}'..) })
        .collect()
}

type Generator = fn(&mut fastrand::Rng) -> String;

/// PostgreSQL's types, and how to make a value of each.
const TYPES: &[(&str, Generator)] = &[
    ("boolean", |random| random.bool().to_string()),
    ("smallint", |random| random.i16(..).to_string()),
    ("integer", |random| random.i32(..).to_string()),
    ("bigint", |random| random.i64(..).to_string()),
    ("real", |random| format!("{:e}", f32::from_bits(random.u32(0x0080_0000..0x7f00_0000)))),
    ("double precision", |random| format!("{:e}", -f64::from_bits(random.u64(1 << 52..0x7fe << 52)))),
    ("numeric(10,2)", |random| decimal(random, 8, 2)),
    ("numeric(18,5)", |random| decimal(random, 13, 5)),
    ("numeric(38,10)", |random| decimal(random, 28, 10)),
    ("numeric(60,30)", |random| decimal(random, 30, 30)),
    ("numeric", |random| {
        if random.bool() { decimal(random, 20, 15) } else { format!("{}e{}", digits(random, 3), random.i32(-15..18)) }
    }),
    ("text", text),
    ("varchar(12)", text),
    ("char(12)", text),
    ("bytea", |random| (0..random.usize(..9)).fold("\\x".to_owned(), |text, _| format!("{text}{:02x}", random.u8(..)))),
    ("date", date),
    ("time", time),
    ("timestamp", |random| format!("{} {}", date(random), time(random))),
    ("timestamptz", |random| format!("{} {}-05", date(random), time(random))),
    ("uuid", |random| format!("{:032x}", random.u128(..))),
    ("jsonb", |random| format!("[{}, 1{}]", serde_json::json!(text(random)), digits(random, 30))),
    ("int[]", |random| format!("{{{},NULL}}", random.i32(..))),
    ("interval", |random| format!("{} mons {} days {}", random.i8(..), random.i16(..), time(random))),
    ("inet", |random| format!("10.0.{}.{}", random.u8(..), random.u8(..))),
];

/// From PostgreSQL into the source, from there into the target, and back.
fn random_values_go_there_and_back(w: &World) {
    if !POSTGRES.is_available() {
        return w.skip("the values start and end in PostgreSQL");
    }
    let (home, mut random) = (Database::new(&POSTGRES, w.folder.path()), fastrand::Rng::with_seed(7));
    let columns: String = TYPES.iter().enumerate().map(|(n, (ty, _))| format!(", c{n} {ty}")).collect();
    home.run(&format!("create table t (id int primary key{columns}); create table back (like t including all)"));
    for id in 0..300 {
        let mut value = |make: Generator| {
            if random.u8(..10) == 0 {
                ", null".to_owned()
            } else {
                format!(", '{}'", make(&mut random).replace('\'', "''"))
            }
        };
        home.run(&format!(
            "insert into t values ({id}{})",
            TYPES.iter().map(|(_, make)| value(*make)).collect::<String>()
        ));
    }
    let behind = if w.source.can(Can::BeACatalog) { &crate::engines::behind_trino() } else { &w.source.url };
    w.accrue(&format!("load --from {} --to {behind} --table t", home.url)).gives("inserted=300");
    w.load("--table t").gives("inserted=300");
    w.load("--table t --verify").gives("different=0");
    w.accrue(&format!("load --from $TARGET --to {} --table t --into back", home.url)).gives("inserted=300");
    for (n, (ty, _)) in TYPES.iter().enumerate() {
        let differing = format!(
            "select t.c{n}, back.c{n} from t full join back using (id) where t.c{n} is distinct from back.c{n} limit 3"
        );
        assert_eq!(home.rows(&differing), "", "{ty}");
    }
}
