//! What is particular to DuckDB: its library, its lock on the file, and its own types.

use crate::world::{Outcome, World, signal, wait_until};

cases![
    a_missing_library_says_how_to_get_it,
    only_a_target_is_made_or_written,
    a_schema_may_have_the_files_name,
    own_types_stay_the_same,
    a_struct_cannot_pass_for_a_table,
    text_is_vetted_by_the_targets_type,
    rejects_keep_the_last_good_copy,
    changes_that_its_hash_would_miss_are_found,
    a_late_error_in_a_long_result_fails_the_run,
    a_growing_key_needs_no_change_of_type,
    a_constraint_fails_the_run,
    leaving_in_haste_does_not_crash,
];

fn a_missing_library_says_how_to_get_it(w: &World) {
    w.source.run("create table t (id int primary key)");
    w.write("other.so", "not a library");
    for (library, reason) in [(w.path(""), "it was not found"), (w.path("other.so"), "other.so cannot be loaded")] {
        let outcome = Outcome::of(w.load_command("--table t").env("ACCRUE_LIBDUCKDB", library));
        outcome.fails(2, &[reason, "conda install -c conda-forge libduckdb", "releases", "ACCRUE_LIBDUCKDB"]);
    }
}

fn only_a_target_is_made_or_written(w: &World) {
    w.load("--table t").fails(2, &["no such file"]);
    w.source.run("create table t (id int primary key); insert into t values (1)");
    let before = std::fs::read(&w.source.url).unwrap();
    let load = |flags: &str| w.accrue(&format!("load --from $SOURCE --to duckdb:new/main.dw --table t {flags}"));
    load("--plan").gives("inserted=1");
    assert!(!w.path("new").exists());
    load("").gives("inserted=1");
    assert_eq!(std::fs::read_dir(w.path("new")).unwrap().count(), 1);
    assert!(std::fs::read(&w.source.url).unwrap() == before);
}

fn a_schema_may_have_the_files_name(w: &World) {
    w.source.run("create table t (id int primary key); insert into t values (1)");
    for inserted in [1, 0] {
        w.accrue("load --from $SOURCE --to raw.duckdb --table t --into raw.t --surrogate-key sk")
            .gives(&format!("inserted={inserted} table_destination=raw.t"));
    }
    w.accrue("load --from raw.duckdb --to $TARGET --query 'select id from raw.raw.t' --into t --key id")
        .gives("inserted=1");
}

fn own_types_stay_the_same(w: &World) {
    w.source.run(
        "create table t (id bigint primary key, u ubigint, h hugeint, l varchar[], st struct(a int, b text), mp map(text, int), \
        e enum('a', 'b'), j json, i interval, ns timestamp_ns, sec timestamp_s, tn time_ns, d date, ts timestamp, tz timetz)",
    );
    w.source.run(
        r#"insert into t values (1, 18446744073709551615, -99999999999999999999999999999999999999, ['a,b', 'NULL', null, ' it''s '],
        {a: 1, b: '}'}, map {'k=': 1}, 'b', '{"n": 1.00000000000000000001}', '1 year 3 days 25 hours', '2024-01-01 10:00:00.123456789',
        '2024-01-01 10:00:01', '10:00:00.123456789', '0044-03-15 (BC)', '-infinity', '10:00:00+05')"#,
    );
    w.load("--table t --mode upsert").gives("inserted=1");
    w.source.run("update t set l = ['c'], d = '-infinity'");
    w.load("--table t --mode upsert").gives("updated=1");
    w.load("--table t --verify").gives("different=0");
    for query in ["select * from t", "select column_type from (describe t)"] {
        w.target.holds(query, &w.source.rows(query));
    }
}

fn a_struct_cannot_pass_for_a_table(w: &World) {
    w.source.run("create table t (id int primary key, s struct(id int)); insert into t values (1, {id: 2})");
    w.load("--table t").fails(2, &["\"s\" is STRUCT", "a longer name"]);
    w.load("--table t --map id --map inside=s").gives("inserted=1");
}

fn text_is_vetted_by_the_targets_type(w: &World) {
    w.source.run("create table t (id int primary key, l text, e text)");
    w.source.run("insert into t values (1, '[1,2]', 'a'), (2, '[1.5]', 'a'), (3, null, 'c'), (4, null, null)");
    w.target.run("create table t (id int primary key, l int[], e enum('a', 'b'), twice int as (id * 2))");
    w.load("--table t").fails(1, &["2 rows do not fit", "id = 2", "[1.5]"]);
    w.load("--table t --on-bad-row reject").gives("inserted=2 rejected=2");
    w.target.holds("select * from t order by 1", "1|[1, 2]|a|2; 4|~|~|8");
    w.load("--table t --all-columns --map twice=id").fails(2, &["computed by the table"]);
}

fn rejects_keep_the_last_good_copy(w: &World) {
    w.source.run("create table t (id int primary key, v int); insert into t values (1, 1), (2, 2)");
    w.target.run("create table t (id int primary key, v tinyint)");
    let flags = "--table t --mode upsert --deletes delete --on-bad-row reject";
    w.load(flags).gives("inserted=2");
    w.source.run("update t set v = 1000 where id = 1");
    w.load(flags).gives("loaded=0 rejected=1 deleted=0");
    w.target.holds("select v from t where id = 1", "1");
    assert_eq!(w.accrue("rejects t --to $TARGET").objects[0]["row"]["v"], "1000");
    w.source.run("update t set v = 100 where id = 1");
    w.load(flags).gives("updated=1 rejected=0");
}

fn changes_that_its_hash_would_miss_are_found(w: &World) {
    let texts =
        "select 'abcdefg' || chr(a::int) || 'abcdefg' || chr(b::int) as s from range(65, 91) x(a), range(65, 91) y(b)";
    let pair =
        w.source.rows(&format!("select min(s), max(s) from ({texts}) group by hash(s) order by count(*) desc limit 1"));
    let (before, after) = pair.split_once('|').unwrap();
    w.source.run(&format!(
        "create table t (id int primary key, s text, n {{wide}}); insert into t values (1, '{before}', 0)"
    ));
    w.load("--table t --mode upsert").gives("inserted=1");
    for change in [&format!("s = '{after}'"), "n = -0.0000000001"].into_iter().skip(usize::from(before == after)) {
        w.source.run(&format!("update t set {change}"));
        w.load("--table t --mode upsert").gives("updated=1 strategy=hashes");
    }
}

fn a_late_error_in_a_long_result_fails_the_run(w: &World) {
    w.source.run("create view v as select if(i < 400000, i, error('late')) as id from range(400001) as r(i)");
    w.load("--table v --mode replace").fails(1, &["late"]);
    assert!(!w.target.has_table("v"));
}

fn a_growing_key_needs_no_change_of_type(w: &World) {
    for (ty, id) in [("int", 1), ("bigint", 5_000_000_000_i64)] {
        w.source.run(&format!("create or replace table t (id {ty} primary key); insert into t values ({id})"));
        w.load("--table t").gives("inserted=1");
    }
}

fn a_constraint_fails_the_run(w: &World) {
    w.source.run("create table t (id int primary key, v int); insert into t values (1, 5), (2, 5)");
    for (n, constraint) in ["unique", "check (v < 5)"].into_iter().enumerate() {
        w.target.run(&format!("create table t{n} (id int primary key, v int {constraint})"));
        w.load(&format!("--table t --into t{n}")).fails(1, &["Constraint Error"]);
        w.target.holds(&format!("select count(*) from t{n}"), "0");
    }
}

/// A second signal ends the process while other threads are inside DuckDB.
fn leaving_in_haste_does_not_crash(w: &World) {
    w.source.run("create table t (id int primary key); insert into t values (1)");
    for round in 0..30 {
        let pipeline = |n| format!("[pipelines.p{n}]\ntable = 't'\nto = '{round}-{n}.db'\n");
        w.project(&(0..60).map(pipeline).collect::<String>());
        let run = w.command("run").spawn().unwrap();
        wait_until("some pipelines have run", || w.path(&format!("{round}-5.db")).exists());
        signal("TERM HUP", run.id());
        let status = run.wait_with_output().unwrap().status;
        assert!(matches!(status.code(), Some(0 | 1)), "{status}");
    }
}
