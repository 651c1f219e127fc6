//! Updates, deletes, bad rows that are set aside, `plan` and `verify`.

use crate::engines::Can;
use crate::world::World;

cases![
    only_changed_rows_are_moved,
    edits_to_the_target_are_undone,
    deletes_keep_delete_or_flag,
    replace_with_a_key_writes_the_difference,
    replace_without_a_key_rewrites_on_change,
    replace_mends_a_table_with_no_index,
    replace_spares_the_facts_of_members_that_remain,
    append_adds_each_row_once,
    rejects_are_kept_retried_and_cleared,
    a_loaded_key_excuses_a_bad_value_in_insert,
    the_time_of_loading_is_no_change,
    plan_shows_what_run_does,
    verify_finds_every_kind_of_difference,
    one_database_is_source_and_target,
    a_query_reads_the_target_that_it_widens,
];

fn three_rows(w: &World) {
    w.source
        .run("create table t (id int primary key, v varchar(20)); insert into t values (1, 'a'), (2, 'b'), (3, 'c')");
}

fn only_changed_rows_are_moved(w: &World) {
    w.source.run("create table t (id int primary key, v int, unused int); create view v as select id, v from t");
    w.source.fill("t", 1..=1000, "{n}, 0, 0");
    let loads = ["--table t --map id --map v", "--table v --key id", "--query 'select id, v from t' --into q --key id"];
    for expected in [
        "inserted=1000",
        "loaded=0 transferred=0",
        &format!("updated=10 inserted=1 {}", w.transferred(11)),
        "loaded=0 transferred=0",
    ] {
        if expected.starts_with("updated") {
            w.source.run("update t set v = 1 where id % 100 = 0; insert into t values (1001, 0, 0)");
        }
        for flags in loads {
            w.load(&format!("{flags} --mode upsert")).gives(expected);
        }
    }
    w.source.run("update t set unused = 1");
    w.load(&format!("{} --mode upsert", loads[0])).gives("loaded=0");
}

fn edits_to_the_target_are_undone(w: &World) {
    three_rows(w);
    w.load("--table t --mode upsert").gives("inserted=3");
    w.target.run("update t set v = 'edited' where id = 1; delete from t where id = 2; insert into t values (9, 'own')");
    w.load("--table t --mode upsert").gives("updated=1 inserted=1").has(&w.transferred(2));
    w.load("--table t --mode upsert").gives("loaded=0 transferred=0");
    w.target.holds("select * from t order by 1", "1|a; 2|b; 3|c; 9|own");
}

fn deletes_keep_delete_or_flag(w: &World) {
    three_rows(w);
    let load = |deletes: &str, more: &str| {
        w.load(&format!("--table t --mode upsert --deletes {deletes} --into t_{deletes} {more}"))
    };
    for deletes in ["keep", "delete", "flag", "on_full"] {
        load(deletes, "").gives("inserted=3");
    }
    w.source.run("delete from t where id = 2; insert into t values (4, 'd')");
    for (deletes, deleted) in [("keep", 0), ("delete", 1), ("flag", 1), ("on_full", 0)] {
        load(deletes, "").gives(&format!("inserted=1 deleted={deleted}"));
        load(deletes, "").gives("loaded=0 deleted=0");
    }
    load("on_full", "--full").gives("deleted=1");
    w.target.holds("select id from t_flag where deleted_at is not null", "2");
    w.source.run("insert into t values (2, 'b')");
    load("flag", "").gives("updated=1 inserted=0");
    w.target.holds("select count(*), count(deleted_at) from t_flag", "4|0");
}

fn replace_with_a_key_writes_the_difference(w: &World) {
    three_rows(w);
    w.load("--table t --mode replace").gives("inserted=3");
    w.target.run("create view on_top as select count(*) as n from t");
    w.source
        .run("delete from t where id = 1; update t set v = 'B' where id = 2; insert into t values (4, 'd'), (5, 'e')");
    w.load("--table t --mode replace").gives("inserted=2 updated=1 unchanged=1 deleted=1");
    w.target.holds("select n from on_top", "4");
}

fn replace_without_a_key_rewrites_on_change(w: &World) {
    w.source.run("create table t (a int, b varchar(5)); insert into t values (1, 'x'), (1, 'x'), (null, null)");
    let load = |more: &str| w.load(&format!("--table t --mode replace {more}"));
    load("").gives("inserted=3");
    // Trino has no snapshot for a digest to stand for, so its rows are compared.
    let read = w.transferred(if w.source.can(Can::BeACatalog) { 3 } else { 0 });
    load("").gives("extracted=3 loaded=0 deleted=0").has(&read);
    load("--full").gives("loaded=0 deleted=0");
    w.source.run("insert into t values (1, 'x')");
    load("--verify").exits(3).has("inserted=1 only_in_target=0");
    load("").gives("inserted=4 deleted=3");
    w.target.run("update t set a = 5 where a is null");
    load("--verify").exits(3).has("inserted=1 only_in_target=1");
    load("").gives("inserted=4 deleted=4");
    w.target.holds("select count(*), sum(a) from t", "4|3");
}

fn replace_mends_a_table_with_no_index(w: &World) {
    three_rows(w);
    w.target
        .run("create table t (id int, v varchar(20)); insert into t values (1, 'a'), (1, 'a'), (null, 'z'), (2, 'b')");
    w.load("--table t --mode replace --verify").exits(3).has("only_in_target=2");
    w.load("--table t --mode replace").exits(0);
    w.target.holds("select * from t order by 1", "1|a; 2|b; 3|c");
}

fn replace_spares_the_facts_of_members_that_remain(w: &World) {
    if !w.target.can(Can::CascadeDeletes) {
        return w.skip("the target has no ON DELETE CASCADE");
    }
    three_rows(w);
    w.target.run("create table t (id int primary key, v varchar(20))");
    w.target.run("create table facts (member int, foreign key (member) references t (id) on delete cascade)");
    w.load("--table t --mode replace").gives("inserted=3");
    w.target.run("insert into facts values (1), (2), (3)");
    w.source.run("delete from t where id = 3; update t set v = 'z'");
    w.load("--table t --mode replace").gives("updated=2 deleted=1");
    w.target.holds("select * from facts order by 1", "1; 2");
    w.load("--query 'select * from t' --into t --mode replace").fails(2, &["foreign keys point at"]);
}

fn append_adds_each_row_once(w: &World) {
    w.source
        .run("create table t (at int, v varchar(5)); insert into t values (1, 'x'), (2, 'x'), (2, 'x'), (null, 'n')");
    let loads = ["--cursor at --into by_cursor", "--into by_comparison", "--cursor at --map v --into without_cursor"];
    for (change, inserted) in [
        ("", 4),
        ("", 0),
        ("insert into t values (2, 'x'), (3, 'x'), (null, 'n')", 3),
        ("delete from t where at = 1", 0),
    ] {
        change.split_terminator(';').for_each(|change| w.source.run(change));
        for flags in loads {
            w.load(&format!("--table t --mode append {flags}")).gives(&format!("inserted={inserted} deleted=0"));
        }
    }
    w.target.run("delete from by_cursor where at = 2");
    w.load(&format!("--table t --mode append --full {}", loads[0])).gives("inserted=3");
    w.target.holds("select count(*) from by_cursor", "7");
}

fn rejects_are_kept_retried_and_cleared(w: &World) {
    if w.target.can(Can::IgnoreLengths) {
        return w.skip("the target has no limit on the length of text");
    }
    three_rows(w);
    w.target.run("create table t (id int primary key, v varchar(3))");
    let flags = "--table t --mode upsert --deletes delete --on-bad-row reject";
    w.load(flags).gives("inserted=3");
    w.source.run("update t set v = 'too long' where id = 1; insert into t values (4, 'also long'), (5, 'e')");
    w.load(flags).gives("inserted=1 rejected=2 deleted=0");
    w.load(flags).gives("loaded=0 rejected=2");
    w.target.holds("select v from t where id = 1", "a");
    let listed = w.accrue("rejects t --to $TARGET").objects;
    assert_eq!((listed.len(), &listed[0]["key"], &listed[0]["row"]["v"]), (2, &"id = 1".into(), &"too long".into()));
    w.target.run("delete from _accrue_rejects");
    w.load(flags).gives("rejected=2");
    w.source.run("update t set v = 'ok' where id = 1; delete from t where id = 4");
    w.load(flags).gives("updated=1 rejected=0");
    w.target.holds("select count(*) from _accrue_rejects", "0");
}

fn a_loaded_key_excuses_a_bad_value_in_insert(w: &World) {
    if w.target.can(Can::IgnoreLengths) {
        return w.skip("the target has no limit on the length of text");
    }
    three_rows(w);
    w.target.run("create table t (id int primary key, v varchar(3))");
    w.load("--table t --cursor id").gives("inserted=3");
    w.source.run("update t set v = 'too long'; insert into t values (4, 'd')");
    w.load("--table t --cursor id").gives("inserted=1 rejected=0");
}

fn the_time_of_loading_is_no_change(w: &World) {
    three_rows(w);
    let load = |now: &str| {
        w.load(&format!("--table t --mode upsert --all-columns --map 'loaded=current_date' --full --now {now}"))
    };
    load("2026-01-01T00:00:00Z").gives("inserted=3");
    w.source.run("update t set v = 'z' where id = 2");
    load("2026-01-02T00:00:00Z").gives("updated=1");
    w.target.holds("select loaded from t order by id", "2026-01-01; 2026-01-02; 2026-01-01");
}

fn plan_shows_what_run_does(w: &World) {
    three_rows(w);
    let flags = "--table t --mode upsert --deletes delete";
    w.load(&format!("{flags} --plan")).gives("inserted=3");
    assert!(!w.target.has_table("t") && !w.target.has_table("_accrue_runs"));
    w.load(flags).gives("inserted=3");
    w.source.run("delete from t where id = 1; update t set v = 'B' where id = 2; insert into t values (4, 'd')");
    let expected = "extracted=3 inserted=1 updated=1 deleted=1";
    let plan = w.load(&format!("{flags} --plan"));
    let changes = plan.gives(expected).objects[0]["sample_changes"].as_array().unwrap().clone();
    let update = changes.iter().find(|change| change["action"] == "update").unwrap();
    assert_eq!((changes.len(), &update["old"]["v"], &update["new"]["v"]), (3, &"b".into(), &"B".into()));
    w.target.holds("select count(*) from _accrue_runs", "1");
    w.load(&format!("{flags} --all-columns --map 'twice=id * 2' --plan")).gives("inserted=1 updated=2");
    w.load(flags).gives(expected);
}

fn verify_finds_every_kind_of_difference(w: &World) {
    three_rows(w);
    w.load("--table t --verify").exits(3).has("inserted=3");
    w.load("--table t").gives("inserted=3");
    w.target.run("insert into t values (9, 'own')");
    w.load("--table t --verify").gives("only_in_target=1 deleted=0");
    w.load("--table t --verify --mode replace").exits(3).has("only_in_target=1 deleted=1");
    w.target.run("update t set v = 'edited' where id = 1; delete from t where id = 2");
    w.load("--table t --verify").exits(3).has("inserted=1 different=1 updated=0");
    w.load("--table t --verify --mode upsert --cursor id").exits(3).has("inserted=1 different=1 updated=1");
    w.target.holds("select * from t order by 1", "1|edited; 3|c; 9|own");
}

fn a_query_reads_the_target_that_it_widens(w: &World) {
    w.target.run("create table t (id int primary key, v varchar(9)); insert into t values (1, 'a')");
    let load = |query: &str| {
        w.accrue(&format!("load --from $TARGET --to $TARGET --query '{query}' --into u --key id --mode upsert"))
    };
    load("select id from t").gives("inserted=1");
    w.target.run("insert into t values (2, 'b')");
    load("select id, v from t where id > (select max(id) from u)").gives("inserted=1");
    w.target.holds("select * from u order by 1", "1|~; 2|b");
}

fn one_database_is_source_and_target(w: &World) {
    w.target.run("create table t (id int primary key, v varchar(9), d date); insert into t values (1, 'a', '2024-05-06'), (2, 'b', null)");
    let load =
        |flags: &str| w.accrue(&format!("load --from $TARGET --to $TARGET --table t --key id --mode replace {flags}"));
    let mapped = "--into copied --map id --map \"label=concat_ws('-', v, 'x')\" --map 'y=year(d) + id'";
    load(mapped).gives("inserted=2 transferred=0");
    w.target
        .run("update t set v = 'long' where id = 1; delete from t where id = 2; insert into t values (3, null, null)");
    load(mapped).gives("inserted=1 updated=1 deleted=1 transferred=0");
    w.target.holds("select * from copied order by 1", "1|long-x|2025; 3|x|~");
    load("--into shouted --map id --map 'v=upper(v)'").gives("inserted=2 transferred=0");
    w.target.run("create table narrow (id int, v varchar(3), n numeric(3,1))");
    load("--into narrow --map id --map 'n=id * 0.25'").fails(1, &["id = 1", "0.25"]);
    if !w.target.can(Can::IgnoreLengths) {
        load("--into narrow --map id --map v").fails(1, &["id = 1", "4 characters"]);
    }
}
