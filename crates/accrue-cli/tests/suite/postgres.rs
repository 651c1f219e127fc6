//! What is particular to PostgreSQL: signing in, its own types, and the guards around xmin.

use std::time::Duration;

use crate::world::{Outcome, World, signal, wait_until};

cases![
    sslmode_means_what_it_does_in_libpq,
    passwords_come_from_the_usual_places,
    own_types_stay_the_same,
    text_is_vetted_by_the_targets_type,
    changes_that_leave_xmin_alone_are_found,
    xmin_survives_vacuum_and_sees_subtransactions,
    an_account_that_can_only_read_is_enough,
    ranges_of_keys_hide_nothing,
    an_append_finds_its_last_rows_wherever_they_lie,
    a_few_changes_are_exact_without_a_temporary_table,
    a_run_says_goodbye,
    a_query_that_leans_on_the_order_of_a_scan_gets_no_workers,
    schemas_are_kept_apart,
    a_long_name_is_refused,
    ctrl_c_cancels_the_running_statement,
    a_cut_connection_is_tried_again,
    a_function_cannot_write_to_the_source,
];

fn a_few_changes_are_exact_without_a_temporary_table(w: &World) {
    let values = [
        ("int2", "-32768"),
        ("int8", "-9223372036854775808"),
        ("bool", "false"),
        ("float4", "1.17549435e-38"),
        ("float8", "-0"),
        ("float8", "NaN"),
        ("numeric", "1.500"),
        ("numeric(4,-2)", "-1200"),
        ("char(3)", "a"),
        ("bpchar", "a  "),
        ("text", "it''s \\N, $1; -- null"),
        ("bytea", "\\x005c27"),
        ("date", "0044-03-15 BC"),
        ("date", "-infinity"),
        ("time", "24:00"),
        ("timestamptz", "12026-01-01 00:00:00.000001+05:45"),
        ("interval", "1 mon -1 day"),
        ("bit(3)", "101"),
        ("json", "{\"a\":  1.0}"),
        ("text[]", "{a,NULL,\"\"}"),
    ];
    let columns: String = values.iter().enumerate().map(|(n, (ty, _))| format!(", c{n} {ty}")).collect();
    let row: String = values.iter().map(|(_, value)| format!(", '{value}'")).collect();
    w.source.run(&format!("create table t (id int primary key{columns}); insert into t values (1{row}), (2{row})"));
    w.source.run("insert into t values (3)");
    w.load("--table t --mode upsert").gives("inserted=3");
    w.source
        .run(&format!("delete from t where id > 1; insert into t values (3{row}), (4{row}); insert into t values (2)"));
    w.load("--table t --mode upsert").gives("inserted=1 updated=2");
    w.target.holds("select t::text from t order by id", &w.source.rows("select t::text from t order by id"));
    w.target.holds("select count(*) from pg_namespace where nspname like 'pg_temp%'", "0");
}

/// The source's URL for the account that needs TLS and the password `p@ss/word`, and the server's certificate.
fn guarded(w: &World) -> Option<(String, String)> {
    let Ok(certificate) = std::env::var("ACCRUE_TEST_POSTGRES_CERT") else {
        w.skip("ACCRUE_TEST_POSTGRES_CERT is not set");
        return None;
    };
    // Another test may have made the role.
    let _ = w.source.attempt("create role guarded login password 'p@ss/word'");
    Some((w.source.url.replace("postgres@", "guarded@"), certificate))
}

fn sslmode_means_what_it_does_in_libpq(w: &World) {
    let Some((url, certificate)) = guarded(w) else { return };
    let by_address = url.replace('@', ":p@ss/word@");
    let by_name = by_address.replace("127.0.0.1", "localhost") + "?hostaddr=127.0.0.1&";
    for (url, code) in [
        (by_address.clone(), 0),
        (format!("{by_address}?sslmode=allow"), 0),
        (format!("{by_address}?sslmode=require&channel_binding=require"), 0),
        (format!("{by_address}?sslmode=disable"), 1),
        (format!("{by_address}?sslmode=verify-ca"), 2),
        (format!("{by_address}?sslmode=verify-ca&sslrootcert={certificate}"), 0),
        (format!("{by_address}?sslmode=verify-full&sslrootcert={certificate}"), 1),
        (format!("{by_name}sslmode=verify-full&sslrootcert={certificate}"), 0),
        (format!("{by_name}sslmode=verify-full"), 1),
        (format!("{by_name}sslrootcert=system"), 1),
    ] {
        let outcome = w.accrue(&format!("tables '{url}'"));
        assert_eq!(outcome.code, Some(code), "{url}: {outcome:?}");
        assert!(!format!("{outcome:?}").contains("word@"), "{outcome:?}");
    }
}

fn passwords_come_from_the_usual_places(w: &World) {
    let Some((url, _)) = guarded(w) else { return };
    w.source.run("create table t (id int primary key); grant select on t to guarded");
    let tables = format!("tables {}", url.replace("postgres:", "postgresql+psycopg2:"));
    Outcome::of(w.command(&tables).env("PGPASSWORD", "wrong")).fails(1, &["password authentication failed"]);
    Outcome::of(w.command(&tables).env("PGPASSWORD", "p@ss/word")).exits(0);

    w.accrue(&format!("init --from {} --to $TARGET", url.replace('@', ":p@ss/word@"))).exits(0);
    assert!(!std::fs::read_to_string(w.path("accrue.toml")).unwrap().contains("p@ss"));
    w.accrue("run").fails(2, &["SOURCE_PASSWORD is not set"]);
    w.write(".env", "SOURCE_PASSWORD=p@ss/word");
    w.accrue("run").exits(0);

    let mut file = tempfile::NamedTempFile::new().unwrap();
    std::io::Write::write_all(&mut file, b"127.0.0.1:*:*:guarded:p@ss/word\n").unwrap();
    let (port, database) = url.rsplit(':').next().unwrap().split_once('/').unwrap();
    let variables = [("PGHOST", "127.0.0.1"), ("PGPORT", port), ("PGDATABASE", database), ("PGUSER", "guarded")];
    Outcome::of(w.command("tables postgres://").envs(variables).env("PGPASSFILE", file.path())).exits(0);
}

fn own_types_stay_the_same(w: &World) {
    w.source.run(
        r#"create type mood as enum ('sad', 'ok'); create domain price as numeric(8,2) check (value > 0);
        create table t (id uuid primary key, j jsonb, js json, a text[], i interval, m mood, ms mood[], p price, cash money,
            n numeric, r tstzrange, bits bit(3), at timestamp(3), old date, pt point);
        insert into t values (gen_random_uuid(), '"bare"', '{"a":  1e400}', '{"a\tb",NULL,"\\"}', '-1 mon 25:00:00', 'ok', '{sad}', 9.5, 12.34,
            1e40, '[2024-01-01Z,)', '101', '200000-01-01', '0044-03-15 BC', '(0.1,2)')"#,
    );
    w.load("--table t --mode upsert").gives("inserted=1");
    w.source.run("update t set i = '-1 mon 1 day 01:00:00', n = 1e-12");
    w.load("--table t --mode upsert").gives("updated=1");
    let values = "select id, j, js, a, i, m, ms, p, cash::numeric, n, r, bits, at, old, pt from t";
    w.target.holds(values, &w.source.rows(values));
    let types = "select string_agg(format_type(atttypid, atttypmod), ', ' order by attnum) from pg_attribute where attrelid = 't'::regclass and attnum > 0";
    let expected = "uuid, jsonb, json, text[], interval, text, text[], numeric(8,2), numeric(19,2), numeric, tstzrange, bit(3), timestamp(3) without time zone, date, point";
    w.target.holds(types, expected);
    w.load("--table t --mode upsert --full").gives("loaded=0");
}

fn text_is_vetted_by_the_targets_type(w: &World) {
    w.source.run("create table t (id int primary key, m text, j text, a numeric[])");
    w.source.run("insert into t values (1, 'ok', '{}', '{1.5}'), (2, 'glad', '{}', null), (3, 'ok', '{', null), (4, 'ok', null, '{1.55}')");
    w.target.run("create type mood as enum ('sad', 'ok'); create table t (id int, m mood, j jsonb, a numeric(5,1)[])");
    w.load("--table t").fails(1, &["3 rows do not fit", "id = 2", "'glad'"]);
    w.load("--table t --on-bad-row reject").gives("inserted=1 rejected=3");
    w.target.holds("select * from t", "1|ok|{}|{1.5}");
}

fn changes_that_leave_xmin_alone_are_found(w: &World) {
    w.source.run(
        "create type mood as enum ('sad'); create table t (id int primary key, m mood, v int default 1) partition by list (id);
        create table one partition of t for values in (1); create table other (like t including all); create table two (like t including all);
        insert into t values (1, 'sad', 1); insert into other values (1, 'sad', 2); insert into two values (2, 'sad', 1)",
    );
    w.load("--table t --mode upsert").gives("inserted=1");
    for change in [
        "alter type mood rename value 'sad' to 'blue'",
        "alter table t detach partition one; alter table t attach partition other for values in (1)",
        "alter table t attach partition two for values in (2)",
        "alter table t drop v; alter table t add v int default 9",
    ] {
        w.source.run(change);
        w.load("--table t --mode upsert").gives("strategy=compare");
        w.target.holds("select * from t order by 1", &w.source.rows("select * from t order by 1"));
        w.load("--table t --mode upsert").gives("strategy=xmin transferred=0");
    }
}

fn xmin_survives_vacuum_and_sees_subtransactions(w: &World) {
    w.source
        .run("create table t (id int primary key, v int); insert into t select n, 0 from generate_series(1, 100) n");
    let mut slow = w.source.session();
    slow.run("begin; savepoint a; update t set v = 1 where id = 1; release a").unwrap();
    w.source.run("update t set v = 1 where id = 2");
    w.load("--table t --mode upsert").gives("inserted=100");
    slow.run("commit").unwrap();
    w.source.run("vacuum (full, freeze) t");
    w.load("--table t --mode upsert").gives("updated=1 transferred=1 strategy=xmin");
}

fn an_account_that_can_only_read_is_enough(w: &World) {
    let _ = w.source.attempt("create role reader login");
    w.source.run("create table t (id int primary key, v int, secret int); insert into t values (1, 1, 1), (2, 2, 2); grant select (id, v) on t to reader");
    w.source.run("create table visible (id int); grant select on visible to reader; insert into visible values (1)");
    w.source.run("alter table t enable row level security; create policy p on t using (id in (table visible))");
    let [source, target] = [&w.source.url, &w.target.url].map(|url| url.replace("postgres@", "reader@"));
    let load = |to: &str, flags: &str| {
        w.accrue(&format!("load --from {source} --to {to} --table t --map id --map v --mode upsert {flags}"))
    };
    load("$TARGET", "").gives("inserted=1");
    w.source.run("update visible set id = 2");
    w.target.run("grant select on t to reader");
    load(&target, "--plan").gives("inserted=1");
    load(&target, "--verify").exits(3).has("inserted=1 only_in_target=1");
    load("$TARGET", "").gives("inserted=1 strategy=hashes");
}

fn ranges_of_keys_hide_nothing(w: &World) {
    w.source
        .run("create table t (id bigint primary key); insert into t select generate_series(0, 600000, 2); analyze t");
    w.load("--table t").gives("inserted=300001");
    w.load("--table t").gives("extracted=300001 loaded=0 strategy=keys");
    // Swaps that keep a range's count and sum, and keys beyond both ends.
    w.target.run("update t set id = id + 1 where id = 1000; update t set id = id - 1 where id = 1004");
    w.source.run("insert into t values (-9223372036854775808), (9223372036854775807)");
    w.load("--table t --deletes delete").gives("extracted=300003 inserted=4 deleted=2 transferred=4");
    w.source.run("insert into t select generate_series(1, 600000, 1000)");
    w.load("--table t").gives("extracted=300603 inserted=600 transferred=600");
    w.load("--table t --verify").gives("only_in_target=0");
}

fn an_append_finds_its_last_rows_wherever_they_lie(w: &World) {
    w.source.run("create table t as select n, n / 2 as at from generate_series(1, 3001) n");
    let load = |into: &str| w.load(&format!("--table t --mode append --cursor at --into {into}"));
    w.target.run("create table own (n int, at int); create view seen as table own");
    load("made").gives("inserted=3001");
    w.source.run("insert into t values (3002, 1500)");
    load("made").gives("extracted=3 inserted=1 strategy=cursor");
    // The last rows are now on the first page.
    w.target.run("create index by_n on made (n desc); cluster made using by_n");
    load("made").gives("extracted=3 inserted=0 strategy=cursor");
    w.target.run("delete from made where n = 7");
    load("made").gives("inserted=1");
    w.target.run("insert into own table made");
    load("seen").gives("inserted=0");
    load("seen").gives("extracted=3 inserted=0 strategy=cursor");
}

fn a_query_that_leans_on_the_order_of_a_scan_gets_no_workers(w: &World) {
    w.source.run("create table t as select n from generate_series(1, 3) n");
    let cost = "current_setting('parallel_tuple_cost') as cost";
    // The second run sees another cost, and so another value, only if it asks for workers.
    for (into, query, expected) in [
        ("plain", format!("select n, {cost} from t"), "updated=3"),
        ("listed", format!("select 1 as n, string_agg(n::text, ',') as list, {cost} from t"), "updated=0"),
        ("limited", format!("select n, {cost} from t limit 2"), "updated=0"),
    ] {
        let flags = format!("--query \"{query}\" --into {into} --key n --mode upsert");
        w.load(&flags).exits(0);
        w.load(&flags).gives(expected);
    }
}

fn a_run_says_goodbye(w: &World) {
    let of_source = |what: &str| {
        w.source.attempt(&format!("select {what} from pg_stat_database where datname = current_database()"))
    };
    if std::env::var_os("ACCRUE_TEST_POSTGRES_CERT").is_none() || of_source("sessions").is_err() {
        return w.skip("it needs a server of the tests' own, behind no pooler, from version 14 on");
    }
    w.source.run("create table t as select 1 as id");
    w.load("--table t --key id").gives("inserted=1");
    wait_until("the run's session has ended", || of_source("numbackends") == Ok(vec![vec![Some("1".to_owned())]]));
    assert_eq!(of_source("sessions_abandoned"), Ok(vec![vec![Some("0".to_owned())]]));
}

fn schemas_are_kept_apart(w: &World) {
    w.source.run("create schema sales; create table sales.t (id int primary key); create table t (id int primary key); insert into sales.t values (1)");
    w.load("--table '*'").fails(2, &["also writes \"t\"", "{schema}_{table}"]);
    w.load("--table '*' --into '{schema}.{table}'")
        .exits(0)
        .pipeline("sales.t", "inserted=1 table_destination=sales.t")
        .pipeline("t", "inserted=0");
    assert_eq!(w.load("--table 'sales.*' --into 'raw.{table}'").exits(0).objects.len(), 1);
    assert_eq!(w.accrue("history --to $TARGET").objects.len(), 3);
}

fn a_long_name_is_refused(w: &World) {
    w.source.run("create table t (id int primary key)");
    w.load(&format!("--table t --map id --map {0}=id --into {0}", "ñ".repeat(32)))
        .fails(2, &["2 problems", "63 bytes"]);
}

fn wait_for_sleeper(w: &World) -> String {
    let sleeper = "select pid from pg_stat_activity where wait_event = 'PgSleep' and datname = current_database()";
    let pids = (0..1000).map(|_| {
        std::thread::sleep(Duration::from_millis(20));
        w.source.rows(sleeper)
    });
    pids.into_iter().find(|pid| !pid.is_empty()).expect("the query started")
}

fn ctrl_c_cancels_the_running_statement(w: &World) {
    if !cfg!(unix) {
        return w.skip("it sends a signal");
    }
    let run = w.load_command("--query 'select 1 as id from pg_sleep(3000)' --into t --key id").spawn().unwrap();
    let pid = wait_for_sleeper(w);
    signal("INT", run.id());
    Outcome::from(run.wait_with_output().unwrap()).fails(1, &["cancelled; nothing was written"]);
    w.source.holds(&format!("select count(*) from pg_stat_activity where pid = {pid} and wait_event = 'PgSleep'"), "0");
    assert!(!w.target.has_table("t"));
}

fn a_cut_connection_is_tried_again(w: &World) {
    w.source.run("create table pause (seconds int); insert into pause values (3000)");
    let run =
        w.load_command("--query 'select 1 as id from pause, pg_sleep(seconds)' --into t --key id").spawn().unwrap();
    let pid = wait_for_sleeper(w);
    w.source.run("update pause set seconds = 0");
    w.source.run(&format!("select pg_terminate_backend({pid})"));
    Outcome::from(run.wait_with_output().unwrap()).gives("inserted=1").fails(0, &["trying again"]);
}

fn a_function_cannot_write_to_the_source(w: &World) {
    w.source.run("create table t (id int); insert into t values (1); create function wipe() returns int language sql as 'delete from t returning id'");
    for to in ["$TARGET", "$SOURCE"] {
        w.accrue(&format!("load --from $SOURCE --to {to} --query 'select wipe() as id' --into u --key id"))
            .fails(1, &["read-only"]);
    }
    w.source.holds("select * from t", "1");
}
