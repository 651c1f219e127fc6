//! Sources change shape. A table that accrue made follows; a user's stays as it is.

use crate::engines::Can;
use crate::world::World;

cases![an_added_column_is_filled, a_made_table_is_widened, a_users_table_is_not_altered, a_dropped_column_is_an_error];

const FLAGS: &str = "--table t --mode upsert";

/// Not every engine can alter a column, but each can make the table again.
fn remake(w: &World, columns: &str, values: &str) {
    w.source.run(&format!(
        "drop table if exists t; create table t (id int primary key, {columns}); insert into t values (1, {values})"
    ));
}

fn an_added_column_is_filled(w: &World) {
    remake(w, "a int", "1");
    w.load(FLAGS).gives("inserted=1");
    w.source.run("alter table t add b varchar(5) default 'new' not null");
    w.load(FLAGS).gives("updated=1");
    w.load(FLAGS).gives("loaded=0 transferred=0");
    w.target.holds("select * from t", "1|1|new");
}

fn a_made_table_is_widened(w: &World) {
    remake(w, "a int, s varchar(2), n numeric(5,1)", "1, 'ab', 1.5");
    w.load(FLAGS).gives("inserted=1");
    remake(w, "a bigint, s varchar(9), n numeric(25,4)", "5000000000, 'abcdefghi', 123456.1234");
    w.load(FLAGS).gives("updated=1");
    w.target.holds("select * from t", "1|5000000000|abcdefghi|123456.1234");
    remake(w, "a int, s varchar(2), n numeric(5,1)", "2, 'cd', 2.5");
    w.load(FLAGS).gives("updated=1");
    w.load(&format!("{FLAGS} --verify")).gives("different=0");
}

fn a_users_table_is_not_altered(w: &World) {
    w.target.run("create table t (id int primary key, s varchar(2), n numeric(2,1))");
    remake(w, "n numeric(5,2)", "1.25");
    w.load(FLAGS).fails(1, &["(2,1)"]);
    if !w.target.can(Can::IgnoreLengths) {
        remake(w, "s varchar(9)", "'abcdefghi'");
        w.load(FLAGS).fails(1, &["varchar(2)"]);
    }
    remake(w, "s varchar(2), extra int", "'ab', 1");
    w.load(FLAGS).fails(2, &["has no column \"extra\""]);
    assert!(w.target.attempt("select extra from t").is_err());
}

fn a_dropped_column_is_an_error(w: &World) {
    remake(w, "a int, b int", "1, 2");
    w.load(FLAGS).gives("inserted=1");
    for (columns, values) in [("a int", "5"), ("a int, renamed int", "5, 2")] {
        remake(w, columns, values);
        w.load(FLAGS).fails(2, &["no longer has \"b\""]);
        w.load(&format!("{FLAGS} --map id --map b")).fails(2, &["no column \"b\""]);
    }
    w.target.holds("select * from t", "1|1|2");
    w.load(&format!("{FLAGS} --map id --map a")).gives("updated=1");
    w.target.holds("select * from t", "1|5|2");
}
