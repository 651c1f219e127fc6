//! A cursor saves time, and loses nothing.

use crate::engines::Can;
use crate::world::World;

cases![
    a_late_commit_is_loaded,
    ties_and_nulls_are_loaded,
    a_far_future_row_hides_nothing,
    microseconds_are_kept,
    lookback_catches_up_after_failed_days,
    an_emptied_or_restored_target_is_refilled,
    a_changed_pipeline_distrusts_the_position,
    deletes_look_past_the_window,
    a_reject_behind_the_position_is_retried,
    a_backfill_moves_nothing,
    an_expression_is_a_cursor,
];

const FLAGS: &str = "--table t --mode upsert --cursor at";

fn loaded(w: &World) {
    w.source.run("create table t (id int primary key, v varchar(9), at {timestamp})");
    w.source.fill("t", 1..=9, "{n}, 'old', '2024-01-0{n} 09:00:00'");
    w.load(FLAGS).gives("inserted=9");
}

fn a_late_commit_is_loaded(w: &World) {
    if !w.source.can(Can::OverlapWriters) {
        return w.skip("the source has one writer at a time");
    }
    loaded(w);
    w.source.run("create view v as select * from t");
    let loads = [
        FLAGS,
        "--table t --cursor id --into by_id",
        "--table v --key id --cursor at",
        "--table v --mode append --cursor at --into appended",
    ];
    let load_all = |expected: &str| {
        for flags in loads {
            w.load(flags).gives(expected);
        }
    };
    load_all("");
    let mut slow = w.source.session();
    slow.run("begin transaction; insert into t values (10, 'slow', '2024-02-01 10:00:00')").unwrap();
    w.source.run("insert into t values (11, 'quick', '2024-02-01 10:00:05')");
    load_all("inserted=1");
    load_all("inserted=0");
    slow.run("commit").unwrap();
    load_all("inserted=1");
    load_all("inserted=0 extracted=1");
}

fn ties_and_nulls_are_loaded(w: &World) {
    loaded(w);
    w.source.run("insert into t values (10, 'tie', '2024-01-09 09:00:00'), (11, 'null', null); update t set v = 'tie' where id = 9");
    w.load(FLAGS).gives("extracted=3 inserted=2 updated=1 strategy=cursor");
    w.load(FLAGS).gives("loaded=0 strategy=cursor");
}

fn a_far_future_row_hides_nothing(w: &World) {
    loaded(w);
    w.source.run("insert into t values (10, 'typo', '2204-01-01 00:00:00')");
    w.load(FLAGS).gives("inserted=1");
    w.source.run("insert into t values (11, 'plain', '2024-03-01 00:00:00')");
    w.load(FLAGS).gives("inserted=1 strategy=cursor");
}

fn microseconds_are_kept(w: &World) {
    loaded(w);
    for (id, fraction, extracted) in [(10, "999997", 2), (11, "999998", 2), (12, "999999", 2)] {
        w.source.run(&format!("insert into t values ({id}, 'x', '2024-03-01T00:00:00.{fraction}')"));
        w.load(FLAGS).gives(&format!("inserted=1 extracted={extracted}"));
    }
}

fn lookback_catches_up_after_failed_days(w: &World) {
    w.source.run("create table t (id int primary key, v int, day date)");
    w.source.fill("t", 1..=9, "{n}, 0, '2024-01-0{n}'");
    let load =
        |now: &str| w.load(&format!("--table t --mode upsert --cursor day --lookback '3 days' --now {now}T02:00:00Z"));
    load("2024-01-09").gives("inserted=9");
    w.source.run("update t set v = 1 where id in (5, 6)");
    w.source.fill("t", 10..=19, "{n}, 0, '2024-01-{n}'");
    load("2024-01-19").gives("extracted=14 inserted=10 updated=1");
    load("2024-01-20").gives("extracted=4 loaded=0");
}

fn an_emptied_or_restored_target_is_refilled(w: &World) {
    loaded(w);
    for damage in ["delete from t", "drop table t", "delete from t where id < 4"] {
        w.target.run(damage);
        w.load(FLAGS).exits(0);
        w.target.holds("select count(*) from t", "9");
    }
    for (id, day) in [(1, 1), (2, 2)] {
        w.source.run(&format!("update t set v = 'new', at = '2024-02-0{day} 00:00:00' where id = {id}"));
        w.load(FLAGS).gives("updated=1");
    }
    w.load(FLAGS).gives("loaded=0");
    w.target.run("update t set v = 'old', at = '2024-01-01 09:00:00' where id < 3");
    w.load(FLAGS).gives("updated=2");
}

fn a_changed_pipeline_distrusts_the_position(w: &World) {
    loaded(w);
    w.load(&format!("{FLAGS} --into f --where 'id > 5'")).gives("inserted=4");
    w.load(&format!("{FLAGS} --into f --where 'id > 2'")).gives("inserted=3");
    w.load(&format!("{FLAGS} --all-columns --map 'v=upper(v)'")).gives("updated=9");
    w.source.run("delete from t; insert into t values (20, 'reset', '2020-01-01 00:00:00')");
    w.load(&format!("{FLAGS} --all-columns --map 'v=upper(v)'")).gives("inserted=1");
}

fn deletes_look_past_the_window(w: &World) {
    loaded(w);
    let flags = format!("{FLAGS} --deletes delete");
    w.load(&flags).gives("loaded=0 deleted=0");
    w.source.run("delete from t where id = 2");
    w.load(&flags).gives("extracted=1 deleted=1 strategy=cursor");
    w.target.holds("select count(*) from t", "8");
}

fn a_reject_behind_the_position_is_retried(w: &World) {
    loaded(w);
    let flags = format!("{FLAGS} --on-bad-row reject --all-columns --map \"n=cast(replace(v, 'old', '0') as int)\"");
    w.load(&flags).gives("updated=9");
    w.source.run("update t set v = 'bad', at = '2024-02-01 00:00:00' where id = 1; insert into t values (10, '1', '2024-03-01 00:00:00')");
    w.load(&flags).gives("inserted=1 rejected=1");
    w.load(&flags).gives("loaded=0 rejected=1");
    w.source.run("update t set v = '5' where id = 1");
    let strategy = if w.target.can(Can::BeALake) { "compare" } else { "cursor" };
    w.load(&flags).gives(&format!("updated=1 rejected=0 strategy={strategy}"));
}

fn a_backfill_moves_nothing(w: &World) {
    loaded(w);
    w.source.run("update t set v = 'fixed' where id < 9; insert into t values (10, 'new', '2024-02-01 00:00:00')");
    w.load(&format!("{FLAGS} --since 2024-01-02 --until 2024-01-04")).gives("extracted=3 updated=3");
    w.source.run("insert into t values (11, 'newer', '2024-03-01 00:00:00')");
    w.load(&format!("{FLAGS} --since 2024-02-15")).gives("inserted=1");
    w.load(FLAGS).gives("inserted=1 updated=0");
    w.load(&format!("{FLAGS} --full")).gives("updated=5");
}

fn an_expression_is_a_cursor(w: &World) {
    w.source.run("create table t (id int primary key, made int, edited int); insert into t values (1, 1, null), (2, 2, null), (3, 3, null)");
    let flags = "--table t --mode upsert --cursor 'coalesce(edited, made)'";
    w.load(flags).gives("inserted=3");
    w.source.run("update t set edited = 4 where id = 1");
    w.load(flags).gives("extracted=2 updated=1");
    w.target.holds("select * from t where id = 1", "1|1|4");
}
