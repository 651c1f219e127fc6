//! Which rows are one row.

use crate::engines::Can;
use crate::world::World;

cases![
    a_null_key_is_a_bad_row,
    rival_rows_fail_an_insert,
    the_last_rival_wins_an_upsert,
    rivals_in_no_order_are_bad,
    identical_repeats_collapse,
    parts_of_a_key_stay_apart,
    case_and_spaces_tell_keys_apart,
    keys_that_the_target_confuses_are_bad,
    keys_match_after_mapping,
    keys_of_every_type_match,
    the_order_of_text_does_not_matter,
    a_change_of_case_or_sign_is_a_change,
];

fn a_null_key_is_a_bad_row(w: &World) {
    w.source.run("create table t (a int, b int, v int); insert into t values (1, 1, 1), (2, null, 2)");
    w.load("--table t --key a,b").fails(1, &["a = 2, b = NULL", "b is part of the key"]);
    assert!(!w.target.has_table("t") || w.target.rows("select * from t").is_empty());
    for inserted in [1, 0] {
        w.load("--table t --key a,b --on-bad-row reject").gives(&format!("inserted={inserted} rejected=1"));
    }
    w.target.holds("select * from t", "1|1|1");
}

fn rival_rows_fail_an_insert(w: &World) {
    w.source.run("create table t (id int, v varchar(1)); insert into t values (1, 'a'), (7, 'p'), (7, 'q')");
    w.load("--table t --key id").fails(1, &["2 rows do not fit", "id = 7"]);
    w.target.run("create table bare (id int, v varchar(1))");
    w.load("--table t --key id --into bare").fails(1, &["id = 7"]);
    w.target.holds("select count(*) from bare", "0");
    w.target.run("insert into bare values (7, 'x')");
    w.load("--table t --key id --into bare").gives("inserted=1 unchanged=1 duplicate=1");
}

fn the_last_rival_wins_an_upsert(w: &World) {
    w.source.run("create table t (n int primary key, id int, v varchar(1), at int)");
    w.source.run("insert into t values (2, 7, 'q', 1); insert into t values (1, 7, 'p', 2), (3, 8, 'r', null)");
    let flags = "--table t --key id --map id --map v --mode upsert";
    w.load(flags).gives("inserted=2 duplicate=1");
    w.load(flags).gives("loaded=0 duplicate=1");
    w.target.holds("select * from t order by 1", "7|q; 8|r");
    w.source.run("delete from t where n = 2");
    w.load(flags).gives("updated=1 duplicate=0");
    w.source.run("insert into t values (4, 7, 's', 1), (5, 7, 't', null)");
    for _ in 0..2 {
        w.load(&format!("{flags} --cursor at")).gives("loaded=0");
    }
    w.load("--query 'select id, v from t order by v' --into t --key id --mode upsert").gives("updated=1 duplicate=2");
    w.target.holds("select * from t order by 1", "7|t; 8|r");
}

fn rivals_in_no_order_are_bad(w: &World) {
    w.source.run("create table t (id int, v varchar(1)); insert into t values (7, 'p'), (7, 'q')");
    w.load("--query 'select * from t' --into t --key id --mode upsert").fails(1, &["id = 7", "no known order"]);
}

fn identical_repeats_collapse(w: &World) {
    w.source
        .run("create table t (id int, v varchar(1)); insert into t values (7, 'p'), (7, 'p'), (8, null), (8, null)");
    w.load("--table t --key id").gives("extracted=4 inserted=2 duplicate=2");
    w.load("--table t --key id").gives("extracted=4 unchanged=2 duplicate=2");
}

fn parts_of_a_key_stay_apart(w: &World) {
    w.source.run("create table t (a varchar(5), b varchar(5), primary key (a, b)); insert into t values ('4', '56')");
    w.load("--table t").gives("inserted=1");
    w.source.run("insert into t values ('45', '6'), ('', '456')");
    w.load("--table t --full").gives("inserted=2");
}

fn case_and_spaces_tell_keys_apart(w: &World) {
    w.source.run("create table t (k varchar(5), n int); insert into t values ('abc', 1), ('x', 2)");
    w.load("--table t --key k").gives("inserted=2");
    w.source.run("insert into t values ('ABC', 3), ('x ', 4)");
    let outcome = w.load("--table t --key k --on-bad-row reject");
    outcome.gives(if w.target.can(Can::KeepTrailingSpaces) { "inserted=2" } else { "inserted=1 rejected=1" });
    w.load("--table t --key k --on-bad-row reject").gives("loaded=0");
}

fn keys_that_the_target_confuses_are_bad(w: &World) {
    if w.target.can(Can::BeALake) {
        return w.skip("the target has no collations");
    }
    w.source.run("create table t (k varchar(5), n int); insert into t values ('abc', 1), ('ABC', 1), ('x', 2)");
    w.target.run("create table t (k {nocase} primary key, n int)");
    w.load("--table t --key k").fails(1, &["2 rows do not fit", "cannot tell it from a different one"]);
    w.target.run("insert into t values ('abc', 0)");
    w.load("--table t --key k --mode upsert --on-bad-row reject").gives("inserted=1 updated=1 rejected=1");
    w.source.run("delete from t; insert into t values ('ABC', 3)");
    w.load("--table t --key k --mode replace").gives("inserted=1 deleted=2");
    w.target.holds("select * from t", "ABC|3");
}

fn keys_match_after_mapping(w: &World) {
    w.source.run("create table t (id int primary key, code varchar(5)); insert into t values (1, 'añ'), (20, null)");
    w.target.run(
        "create table as_text (id varchar(9) primary key); create table as_decimal (id numeric(10,2) primary key)",
    );
    let loads = [
        "--map id --into as_text",
        "--map id --into as_decimal",
        "--map \"k=upper(coalesce(code, 'none'))\" --key k --into up",
    ];
    for inserted in [2, 0, 1] {
        if inserted == 1 {
            w.source.run("insert into t values (3, 'b')");
        }
        for flags in loads {
            w.load(&format!("--table t {flags}")).gives(&format!("inserted={inserted}"));
        }
    }
    w.target.run("delete from up where k <> 'B'");
    w.load(&format!("--table t {}", loads[2])).gives("inserted=2");
    w.target.holds("select k from up where k <> 'B' order by 1", "AÑ; NONE");
}

fn keys_of_every_type_match(w: &World) {
    w.source.run("create table t (d date, at {timestamp}, n numeric(9,3), f {double}, s varchar(20), v int)");
    w.source.run(r#"insert into t values ('2024-01-01', '2024-01-01T10:00:00.25', 1.5, 0.1, 'it''s "a" \ {,}', 1)"#);
    let flags = "--table t --key d,at,n,f,s --mode upsert --deletes delete";
    w.load(flags).gives("inserted=1");
    w.source
        .run("update t set v = 2; insert into t values ('2024-01-01', '2024-01-01 10:00:00', -0.001, 1e-300, '', 1)");
    w.load(flags).gives("inserted=1 updated=1");
    w.load(flags).gives("loaded=0 deleted=0");
    w.source.run("delete from t where v = 2");
    w.load(flags).gives("loaded=0 deleted=1");
}

fn the_order_of_text_does_not_matter(w: &World) {
    w.source.run("create table t (k {nocase} primary key); insert into t values ('a'), ('B'), ('_'), ('é'), ('Z'), ('10'), ('9')");
    w.load("--table t --mode replace").gives("inserted=7");
    w.load("--table t --mode replace --full").gives("loaded=0 deleted=0");
    w.load("--table t --verify").gives("only_in_target=0");
}

fn a_change_of_case_or_sign_is_a_change(w: &World) {
    w.source.run(
        "create table t (id int primary key, s {nocase}, n numeric(9,2), b bigint); create view v as select * from t",
    );
    w.target.run("create table t (id int primary key, s {nocase}, n numeric(9,2), b bigint)");
    w.source.run("insert into t values (1, 'abc', 12.5, 1)");
    let loads = ["--table t --mode upsert", "--table v --key id --mode upsert"];
    for flags in loads {
        w.load(flags).gives("inserted=1");
    }
    for change in ["s = 'ABC'", "n = -12.5", "b = 4294967296", "s = null"] {
        w.source.run(&format!("update t set {change}"));
        for flags in loads {
            w.load(flags).gives("updated=1");
        }
    }
}
