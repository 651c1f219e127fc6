//! What is particular to SQLite: columns that hold anything.

use crate::world::World;

cases![
    a_stray_value_is_a_bad_row,
    a_declared_type_cannot_change_a_value,
    other_spellings_of_a_key_match,
    a_conflict_clause_cannot_drop_a_row,
    a_text_column_is_a_cursor,
    names_that_differ_in_case_clash
];

fn a_stray_value_is_a_bad_row(w: &World) {
    w.source.run("create table t (id int primary key, r real, s text); insert into t values (1, 1.5, 'a'), (2, 'n/a', 'b'), (3, 1, cast(x'ff' as text))");
    w.load("--table t").fails(1, &["2 rows do not fit", "id = 2", "'n/a'"]);
    w.load("--table t --map id --map 'r=try_cast(r as double)' --into tried").gives("inserted=3");
    w.target.run("create table as_text (id int, r text)");
    w.load("--table t --map id --map r --into as_text").gives("inserted=3");
    w.target.holds("select r from as_text order by id", "1.5; n/a; 1");
}

fn a_declared_type_cannot_change_a_value(w: &World) {
    w.source.run(
        "create table t (id int primary key, v text); insert into t values (1, '00501'), (2, '1234567890.1234567890')",
    );
    w.target.run("create table strings (id int, v string); create table numbers (id int, v numeric); create table anything (id, v)");
    w.load("--table t --into strings").fails(1, &["text that looks like a number"]);
    w.load("--table t --into numbers").fails(1, &["id = 2", "more than 15 digits"]);
    w.load("--table t --into anything").gives("inserted=2");
    w.load("--table t --into anything").gives("inserted=0");
    w.target.holds("select v from anything order by id", "00501; 1234567890.1234567890");
}

fn other_spellings_of_a_key_match(w: &World) {
    w.source.run("create table t (at timestamp primary key, v int); insert into t values ('2024-01-01 10:00', 2)");
    w.target.run("create table t (at timestamp primary key, v int); insert into t values ('2024-01-01T10:00:00.000000', 1), ('2024-01-02T00:00', 1)");
    w.load("--table t --mode replace").gives("updated=1 inserted=0 deleted=1");
    w.target.holds("select * from t", "2024-01-01T10:00:00.000000|2");
}

fn a_conflict_clause_cannot_drop_a_row(w: &World) {
    w.source.run("create table t (id int primary key, v int); insert into t values (1, 1), (2, 2)");
    w.target.run("create table t (id int primary key, v int unique on conflict replace)");
    w.load("--table t --mode upsert").gives("inserted=2");
    for change in ["update t set v = 1", "update t set v = id; insert into t values (3, 1)"] {
        w.source.run(change);
        w.load("--table t --mode upsert").fails(1, &["UNIQUE constraint failed"]);
    }
    w.target.holds("select * from t order by 1", "1|1; 2|2");
}

fn a_text_column_is_a_cursor(w: &World) {
    w.source.run("create table t (id int primary key, at text); insert into t values (1, '2024-01-01'), (2, '2024-01-02T10:00:00.1234567'), (3, '2204-01-01')");
    w.load("--table t --cursor at").gives("inserted=3");
    w.source.run("insert into t values (4, '2024-01-02 11:00:00'), (5, '2024-01-02 09:00:00-05:00'), (6, 'soon')");
    w.load("--table t --cursor at").gives("inserted=3 extracted=5 strategy=cursor");
}

fn names_that_differ_in_case_clash(w: &World) {
    w.source.run("create table t (id int primary key)");
    w.load("--table t --map id --map a=id --map A=id").fails(2, &["cannot tell the columns \"A\" and \"a\" apart"]);
}
