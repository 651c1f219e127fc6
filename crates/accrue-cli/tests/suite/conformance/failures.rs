//! All or nothing, whatever goes wrong.

use crate::engines::Can;
use crate::world::{Outcome, World};

cases![
    a_crash_leaves_old_or_new,
    a_lost_connection_is_tried_again,
    two_runs_at_once_take_turns,
    an_empty_source_empties_nothing,
    a_source_that_fails_midway_changes_nothing,
    a_long_value_fails_until_it_is_fixed,
    other_tables_are_untouched,
    a_table_is_not_its_own_source,
    a_query_cannot_write,
];

pub const FAILPOINTS: [&str; 7] = ["defined", "transferred", "cleaned", "updated", "applied", "recorded", "committed"];
const FLAGS: &str = "--table t --mode replace";

fn loaded(w: &World) {
    w.source.run("create table t (id int primary key, v varchar(40)); insert into t values (1, 'a'), (2, 'b')");
    w.load(FLAGS).gives("inserted=2");
}

fn change(w: &World, round: usize) {
    w.source.run(&format!(
        "delete from t where id > 1; update t set v = 'v{round}'; insert into t values ({}, 'new')",
        round + 10
    ));
}

fn contents(database: &crate::engines::Database) -> String {
    database.rows("select * from t order by 1")
}

fn a_crash_leaves_old_or_new(w: &World) {
    loaded(w);
    for (round, failpoint) in FAILPOINTS.into_iter().enumerate() {
        let old = contents(&w.target);
        change(w, round);
        Outcome::of(w.load_command(FLAGS).env("ACCRUE_FAILPOINT", failpoint)).exits(137);
        let is_committed = w.has_written_by(failpoint);
        w.load(&format!("{FLAGS} --verify")).exits(if is_committed { 0 } else { 3 });
        assert_eq!(contents(&w.target), if is_committed { contents(&w.source) } else { old }, "{failpoint}");
        w.load(FLAGS).exits(0);
        assert_eq!(contents(&w.target), contents(&w.source), "{failpoint}");
    }
    assert_eq!(w.accrue("tables $TARGET").objects.len(), 1, "nothing is left behind");
}

fn a_lost_connection_is_tried_again(w: &World) {
    loaded(w);
    for (round, failpoint) in ["transferred:lost", "committed:lost"].into_iter().enumerate() {
        change(w, round);
        let outcome = Outcome::of(w.load_command(FLAGS).env("ACCRUE_FAILPOINT", failpoint));
        outcome.gives("inserted=1 updated=1 deleted=1").fails(0, &["trying again"]);
    }
    w.target.holds("select count(*) from _accrue_runs", "3");
}

fn two_runs_at_once_take_turns(w: &World) {
    w.source.run("create table t (id int primary key)");
    w.source.fill("t", 1..=5000, "{n}");
    for flags in ["--table t", "--table t --mode append --into appended"] {
        let runs = [(); 3].map(|()| w.load_command(flags).spawn().unwrap());
        let mut inserted = runs.map(|run| Outcome::from(run.wait_with_output().unwrap()).exits(0).count("inserted"));
        inserted.sort_unstable();
        assert_eq!(inserted, [0, 0, 5000]);
    }
}

fn an_empty_source_empties_nothing(w: &World) {
    loaded(w);
    w.source.run("delete from t");
    for flags in [FLAGS, "--table t --mode upsert --deletes flag", "--query 'select * from t' --into t --mode replace"]
    {
        w.load(flags).fails(1, &["no rows", "allow_empty"]);
    }
    w.target.holds("select count(*) from t", "2");
    w.load(&format!("{FLAGS} --allow-empty")).gives("deleted=2");
}

fn a_source_that_fails_midway_changes_nothing(w: &World) {
    w.source.run("create table t (id bigint, base bigint)");
    w.source.fill("t", 1..=9000, "{n}, -9223372036854766807");
    let flags = "--query 'select abs(base - id) as n from t' --into t --mode replace";
    w.load(flags).gives("inserted=9000");
    w.source.run("insert into t values (9001, -9223372036854766807)");
    w.load(flags).exits(1);
    w.target.holds("select count(*) from t", "9000");
}

fn a_long_value_fails_until_it_is_fixed(w: &World) {
    if w.target.can(Can::IgnoreLengths) {
        return w.skip("the target has no limit on the length of text");
    }
    w.source.run("create table t (id varchar(5) primary key, name varchar(40))");
    w.source.run("insert into t values ('ALFKI', 'Alfreds'), ('FISSA', 'FISSA Fabrica Inter. Salchichas S.A.')");
    w.target.run("create table t (id varchar(5) primary key, name varchar(30))");
    let phrases = [
        "t: 1 row does not fit \"t\"; nothing was written",
        "id = 'FISSA'",
        "varchar(30)",
        "has 36 characters",
        "left(name, 30)",
    ];
    w.load("--table t").fails(1, &phrases).has("status=failed");
    w.target.holds("select count(*) from t", "0");
    w.source.run("update t set name = 'FISSA' where id = 'FISSA'");
    w.load("--table t").gives("inserted=2");
    let statuses: Vec<_> = w.accrue("history t --to $TARGET").objects.iter().map(|run| run["status"].clone()).collect();
    assert_eq!(statuses, ["success", "failed"]);
}

fn other_tables_are_untouched(w: &World) {
    w.target.run("create table t_tmp (id int); create table stage (id int); insert into t_tmp values (5)");
    loaded(w);
    change(w, 0);
    w.load(FLAGS).gives("loaded=2");
    w.target.holds("select * from t_tmp", "5");
    assert_eq!(w.accrue("tables $TARGET").objects.len(), 3);
}

fn a_table_is_not_its_own_source(w: &World) {
    w.target.run("create table t (id int primary key)");
    for read in ["--table t", "--query 'select * from t' --into T --key id"] {
        w.accrue(&format!("load --from $TARGET --to $TARGET {read}")).fails(2, &["one table"]);
    }
    assert!(!w.target.has_table("_accrue_runs"));
}

fn a_query_cannot_write(w: &World) {
    loaded(w);
    for read in [
        "--query 'delete from t returning *'",
        "--query 'select 1 as id; delete from t'",
        "--table t --where '1 = 1); delete from t; select (1'",
    ] {
        w.load(&format!("{read} --into u --key id")).exits(2);
        w.accrue(&format!("preview $SOURCE {read}")).exits(2);
    }
    w.source.holds("select count(*) from t", "2");
}
