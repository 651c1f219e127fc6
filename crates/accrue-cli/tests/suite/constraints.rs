//! Rows that the checks and foreign keys of a user's table refuse.

use crate::engines::{DUCKDB, MYSQL};
use crate::world::World;

cases![a_row_that_breaks_one_is_set_aside, so_are_the_rows_that_point_at_it];

fn a_row_that_breaks_one_is_set_aside(w: &World) {
    if w.target.engine.name == MYSQL.name && !w.target.rows("select version()").contains("MariaDB") {
        return w.skip("MySQL's catalog does not give a check as it can be run");
    }
    w.target.run("create table p (a int, b int, primary key (a, b)); insert into p values (1, 2)");
    w.target.run("create table t (id int primary key, v int check (v > 0), a int, b int, foreign key (a, b) references p (a, b))");
    w.source.run("create table t (id int primary key, v int, a int, b int)");
    w.source.run("insert into t values (1, 1, 1, 2), (2, -1, 1, 2), (3, 1, 2, 1), (4, null, 9, null)");
    w.load("--table t --mode upsert").exits(1);

    let flags = "--table t --mode upsert --on-bad-row reject";
    w.load(&format!("{flags} --plan")).gives("inserted=2 rejected=2");
    w.load(flags).gives("inserted=2 rejected=2");
    let reasons = w.target.rows("select reason from _accrue_rejects");
    assert!(
        reasons.contains("v breaks the check") && reasons.contains("has no match in \"p\" for a = 2, b = 1"),
        "{reasons}"
    );

    w.target.run("insert into p values (2, 1)");
    w.source.run("update t set v = -v");
    w.load(flags).gives("inserted=1 rejected=2");
    w.target.holds("select id, v from t order by 1", "1|1; 2|1; 4|~");
    w.source.run("update t set v = 1 where id = 3");
    w.load(flags).gives("inserted=1 rejected=1");
}

fn so_are_the_rows_that_point_at_it(w: &World) {
    if w.target.engine.name == DUCKDB.name {
        return w.skip("the target cannot take a row and its parent in one statement");
    }
    w.target.run("create table t (id int primary key, boss int, foreign key (boss) references t (id))");
    w.source
        .run("create table t (id int primary key, boss int); insert into t values (1, null), (2, 1), (3, 9), (4, 3)");
    w.load("--table t --on-bad-row reject").gives("inserted=2 rejected=2");
    w.target.holds("select id from t order by 1", "1; 2");
}
