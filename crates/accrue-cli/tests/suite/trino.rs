//! What holds on a cluster, which has no transactions and no locks.

use std::process::Child;

use crate::engines::trino::{kill_worker, wait_for_queries, wait_for_worker};
use crate::engines::{Database, POSTGRES, SQLITE};
use crate::world::{Outcome, World, signal, wait_until};

cases![
    no_row_passes_through,
    a_mapping_that_cannot_be_translated_is_refused,
    tables_are_partitioned_as_their_pipelines_are,
    a_crash_after_the_merge_is_harmless,
    compaction_keeps_the_position,
    the_state_tables_do_not_keep_a_file_for_each_run,
    of_two_merges_that_overlap_one_starts_again,
    ctrl_c_cancels_the_query,
    killing_accrue_or_the_worker_leaves_old_or_new,
    a_password_or_a_token_signs_in_over_tls,
    no_column_of_the_source_is_hidden,
    other_sources_and_targets_work_too,
];

fn orders(w: &World) {
    w.source.run("create table t (id int primary key, v varchar(9), day date)");
    w.source.fill("t", 1..=9, "{n}, 'old', '2024-0{n}-01'");
}

fn snapshots(w: &World) -> String {
    w.target.rows("select count(*) from \"t$snapshots\"")
}

fn no_row_passes_through(w: &World) {
    orders(w);
    let flags = "--table t --mode upsert --deletes delete --all-columns --map 'v=upper(v)'";
    w.load(flags).gives("inserted=9 transferred=0");
    w.source
        .run("update t set v = 'new' where id = 1; delete from t where id = 2; insert into t values (10, 'x', null)");
    w.load(flags).gives("extracted=9 inserted=1 updated=1 deleted=1 transferred=0");
    w.load(flags).gives("loaded=0");
    assert_eq!(snapshots(w), "3", "one made the table, and one is each change's");
    w.target.holds("select id, v from t where v <> 'OLD' order by 1", "1|NEW; 10|X");
}

fn a_mapping_that_cannot_be_translated_is_refused(w: &World) {
    orders(w);
    w.project("[pipelines.t]\ntable = 't'\ncolumns = { id = 'id', a = 'initcap(v)', b = 'random()' }");
    w.accrue("check").fails(2, &["compute \"a\" exactly", "compute \"b\" exactly"]);
    w.accrue("run").exits(2);
    assert!(!w.target.has_table("t"));
    w.accrue("load --from $TARGET --to $SOURCE --query 'select 1 as id' --into u --key id")
        .fails(2, &["only one of Iceberg"]);
}

fn tables_are_partitioned_as_their_pipelines_are(w: &World) {
    orders(w);
    w.load("--table t --mode partition --partition day:month").gives("inserted=9");
    w.source.run("alter table t alter id type numeric(12,2)");
    w.load("--table t --mode partition --partition day:month").gives("loaded=0");
    w.target.holds("select count(*), min(partition.day_month) from \"t$partitions\"", "9|648");
}

fn scratch_tables(w: &World) -> String {
    w.target.rows("select count(*) from information_schema.tables where table_name like '_accrue_stage%'")
}

fn a_crash_after_the_merge_is_harmless(w: &World) {
    orders(w);
    let flags = "--table t --mode append --cursor id";
    w.load(flags).gives("inserted=9");
    w.source.fill("t", 10..=12, "{n}, 'new', null");
    Outcome::of(w.load_command(flags).env("ACCRUE_FAILPOINT", "merged")).exits(137);
    assert_eq!(scratch_tables(w), "1");
    w.load(flags).gives("inserted=0 extracted=12");
    w.target.holds("select count(*) from t", "12");
    assert_eq!(scratch_tables(w), "0");
}

fn compaction_keeps_the_position(w: &World) {
    orders(w);
    let flags = "--table t --mode upsert --cursor id";
    w.load(flags).gives("inserted=9");
    w.source.fill("t", 10..=12, "{n}, 'new', null");
    w.load(flags).gives("inserted=3");
    w.target.run("alter table t execute optimize");
    assert_eq!(snapshots(w), "4");
    w.load(flags).gives("strategy=cursor extracted=1");
    w.target.run("update t set v = 'edited' where id = 5");
    w.load(flags).gives("updated=1");
}

fn the_state_tables_do_not_keep_a_file_for_each_run(w: &World) {
    w.source.run("create table t (id int primary key); insert into t values (1)");
    w.load("--table t").gives("inserted=1");
    (0..20).for_each(|_| _ = w.load("--table t").gives("inserted=0"));
    for table in ["_accrue_runs", "_accrue_state"] {
        w.target.holds(&format!("select count(*) from \"{table}$snapshots\" where operation = 'replace'"), "1");
    }
    w.target.holds("select count(*), max(run_number) from _accrue_runs", "21|21");
    w.target.holds("select count(*) from _accrue_state", "1");
}

/// Starts a first load, and returns once its MERGE is reading the source, which then waits for `gate`'s lock.
fn held_up(w: &World, gate: &mut dyn crate::engines::Session) -> Child {
    w.source.run(
        "create or replace function gate(id int) returns int stable language plpgsql as
            'begin perform pg_advisory_xact_lock_shared(1); return id; end';
        create or replace view slow as select gate(id) as id, v from t",
    );
    gate.run("select pg_advisory_lock(1)").unwrap();
    let run = w.load_command("--table slow --into t --mode append").spawn().unwrap();
    wait_until("the query is held up", || {
        w.source.rows("select count(*) from pg_locks where locktype = 'advisory' and not granted") != "0"
    });
    run
}

fn merges(w: &World, state: &str) -> String {
    w.target.rows(&format!(
        "select count(*) from system.runtime.queries where query like 'merge%slow%' and state = '{state}'"
    ))
}

fn of_two_merges_that_overlap_one_starts_again(w: &World) {
    orders(w);
    let mut gate = w.source.session();
    let run = held_up(w, &mut *gate);
    w.load("--table t --map id --map v --mode append").gives("inserted=9");
    drop(gate);
    Outcome::from(run.wait_with_output().unwrap()).gives("inserted=0").fails(0, &["trying again"]);
    w.target.holds("select count(*) from t", "9");
}

fn ctrl_c_cancels_the_query(w: &World) {
    orders(w);
    let mut gate = w.source.session();
    let run = held_up(w, &mut *gate);
    assert_eq!(merges(w, "RUNNING"), "1");
    signal("INT", run.id());
    Outcome::from(run.wait_with_output().unwrap()).fails(1, &["cancelled"]);
    assert_eq!(merges(w, "RUNNING"), "0");
    drop(gate);
    w.target.holds("select count(*) from t", "0");
}

fn killing_accrue_or_the_worker_leaves_old_or_new(w: &World) {
    orders(w);
    let mut gate = w.source.session();
    let mut run = held_up(w, &mut *gate);
    run.kill().unwrap();
    run.wait().unwrap();
    w.target.holds("select count(*) from t", "0");
    // The dead run's query goes on, and races the next run.
    drop(gate);
    w.load("--table slow --into t --mode append").exits(0);
    wait_for_queries();
    w.target.holds("select count(*) from t", "9");

    w.target.run("drop table t");
    let mut gate = w.source.session();
    let run = held_up(w, &mut *gate);
    kill_worker();
    drop(gate);
    let outcome = Outcome::from(run.wait_with_output().unwrap());
    assert!(outcome.stderr.contains("trying again"), "{outcome:?}");
    wait_for_worker();
    w.target.holds("select count(*) from t", if outcome.code == Some(0) { "9" } else { "0" });
    w.load("--table slow --into t --mode append").exits(0);
    w.target.holds("select count(*), count(distinct id) from t", "9|9");
}

fn a_password_or_a_token_signs_in_over_tls(w: &World) {
    let [place, root, token] =
        ["TLS", "CERT", "TOKEN"].map(|name| std::env::var(format!("ACCRUE_TEST_TRINO_{name}")).unwrap());
    let preview = |account: &str, parameters: &str| {
        w.accrue(&format!("preview 'trino://{account}{place}/tpch/tiny?{parameters}' --table region"))
    };
    let trusting = format!("sslrootcert={root}");
    assert!(preview("ana:secret@", &trusting).exits(0).stdout.contains("AFRICA"));
    preview("", &format!("{trusting}&access_token={token}")).exits(0);
    for (account, parameters, code, cause) in [
        ("ana:hunter2@", trusting.clone(), 1, "did not accept the sign-in"),
        ("", format!("{trusting}&access_token=hunter2"), 1, "did not accept the sign-in"),
        ("ana:hunter2@", String::new(), 1, "certificate"),
        ("ana:hunter2@", "ssl=false".to_owned(), 2, "only over TLS"),
    ] {
        assert!(!preview(account, &parameters).fails(code, &[cause]).stderr.contains("hunter2"));
    }
}

fn no_column_of_the_source_is_hidden(w: &World) {
    w.source.run("create table t (id int primary key, n numeric, a int[], i interval, j jsonb, c char(3))");
    w.source.run("insert into t values (1, 1.5e40, '{1,NULL}', '1 day', '[1]', 'a')");
    w.load("--table t").gives("inserted=1 transferred=0");
    w.target.holds("select * from t", "1|15000000000000000000000000000000000000000|{1,NULL}|1 day|[1]|a  ");
}

fn other_sources_and_targets_work_too(w: &World) {
    let (file, server) = (Database::new(&SQLITE, w.folder.path()), Database::new(&POSTGRES, w.folder.path()));
    for (source, name) in [(&file, "a"), (&server, "b")] {
        source.run(
            "create table t (id int primary key, v varchar(9)); insert into t values (1, 'a'), (2, 'b'), (3, 'c')",
        );
        let load =
            || w.accrue(&format!("load --from {} --to $TARGET --table t --into {name} --mode replace", source.url));
        load().gives("inserted=3");
        source.run("update t set v = '`z''\\' where id = 1; delete from t where id = 2");
        load().gives("updated=1 deleted=1 transferred=1");
        w.accrue(&format!("load --from $TARGET --to {} --table {name}", source.url)).gives("inserted=2");
        source.holds(&format!("select * from {name} order by 1"), "1|`z'\\; 3|c");
    }
    w.write("rows.csv", "id,v\n1,a\n");
    for inserted in [1, 0] {
        w.accrue("load --from rows.csv --to $TARGET --mode append").gives(&format!("inserted={inserted}"));
    }
}
