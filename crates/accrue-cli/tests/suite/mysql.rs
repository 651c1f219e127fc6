//! What is particular to MySQL and MariaDB: signing in, their own types, and values that they change in silence.

use std::time::Duration;

use crate::world::{Outcome, World, signal};

cases![
    bytes_and_other_character_sets_are_loaded_as_they_are,
    tls_is_checked_as_the_url_says,
    a_cursor_needs_the_process_grant,
    a_cursor_waits_for_a_statement_that_has_not_written,
    own_types_stay_the_same,
    what_the_server_would_change_is_a_bad_row,
    a_warning_that_was_not_foreseen_fails_the_run,
    a_change_that_text_would_hide_is_found,
    a_table_without_transactions_is_only_a_source,
    a_wide_table_is_made,
    days_follow_daylight_saving,
    ctrl_c_cancels_the_running_statement,
    a_cut_connection_is_tried_again,
    a_function_cannot_write_to_the_source,
];

pub mod to_postgres {
    use crate::world::{Outcome, World};

    cases![odd_values_are_exact, a_zero_date_is_bad_unless_mapped, the_servers_zone_changes_nothing];

    fn odd_values_are_exact(w: &World) {
        w.source.run("create table t (id int primary key, u bigint unsigned, b tinyint(1), t time, d date, f float, c char(4), bits bit(9))");
        w.source.run("insert into t values (1, 18446744073709551615, 2, '25:00:00', '0007-01-02', 1.2345678, 'ab', 300), (2, 0, 0, '-838:59:59', null, null, '', null)");
        for (read, into) in [("--table t", "t"), ("--query 'select * from t' --key id", "q")] {
            w.load(&format!("{read} --into {into}")).gives("inserted=2");
            w.load(&format!("{read} --into {into} --verify")).gives("different=0");
            w.target.holds(
                &format!("select * from {into} order by id"),
                "1|18446744073709551615|2|25:00:00|0007-01-02|1.2345678|ab|300; 2|0|0|-838:59:59|~|~||~",
            );
        }
        w.target.run("create table clock (id int, t time)");
        w.load("--table t --map id --map t --into clock").fails(1, &["id = 1", "25:00:00"]);
    }

    fn a_zero_date_is_bad_unless_mapped(w: &World) {
        w.source.run("create table t (id int primary key, d date not null, at datetime)");
        w.source.run("insert into t values (1, '0000-00-00', null), (2, '2024-01-01', '2024-02-00 10:00:00'), (3, '2024-01-01', null)");
        w.load("--table t").fails(1, &["2 rows do not fit", "id = 1", "0000-00-00", "try_cast"]);
        w.load("--table t --into tried --map id --map 'd=try_cast(d as date)'").gives("inserted=3");
        w.target.holds("select id from tried where d is null", "1");
        w.accrue("load --from $SOURCE --to $SOURCE --table t --into copied").fails(1, &["2 rows do not fit"]);
    }

    fn the_servers_zone_changes_nothing(w: &World) {
        w.source.run(
            "set time_zone = '-05:00'; create table t (id int primary key, clock datetime, instant timestamp null)",
        );
        w.source.run("insert into t values (1, '2024-06-01 12:00:00', '2024-06-01 12:00:00')");
        w.load("--table t --mode upsert").gives("inserted=1");
        Outcome::of(w.load_command("--table t --mode upsert --full").env("TZ", "Asia/Tokyo")).gives("loaded=0");
        w.target.holds("select clock, instant from t", "2024-06-01 12:00:00|2024-06-01 17:00:00+00");
    }
}

fn bytes_and_other_character_sets_are_loaded_as_they_are(w: &World) {
    let every_byte: String = (0..=255).map(|byte| format!("{byte:02X}")).collect();
    w.source.run("create table t (id int primary key, b blob, l text, u text, e text) character set utf8mb4");
    w.source
        .run(&format!("insert into t values (1, x'{every_byte}', 'año€', '東京', 'sí'), (2, x'5C4E', '', null, null)"));
    w.target.run(
        "create table t (id int primary key, b blob, l text character set latin1, u text character set utf16,
        e enum('sí') character set utf8mb4)",
    );
    // Straight into the table, and then by way of the stage.
    for flags in ["", "--full"] {
        w.load(&format!("--table t --mode upsert {flags}")).gives("loaded=2");
        w.target.holds("select hex(b), l, u, e from t order by id", &format!("{every_byte}|año€|東京|sí; 5C4E||~|~"));
        w.target.run("update t set b = null, l = null, u = null, e = null");
    }
}

/// Makes an account that can only read the source, and returns its name and its URL without the password `p@ss`.
fn reader(w: &World, demands: &str) -> (String, String) {
    let name = w.source.rows("select database()");
    w.source.run(&format!("create user {name} identified by 'p@ss' {demands}; grant select on {name}.* to {name}"));
    let place = w.source.url.rsplit_once('@').unwrap().1;
    (name.clone(), format!("mariadb+pymysql://{name}@{place}"))
}

fn tls_is_checked_as_the_url_says(w: &World) {
    let Ok(certificate) = std::env::var("ACCRUE_TEST_MYSQL_CERT") else {
        return w.skip("ACCRUE_TEST_MYSQL_CERT is not set");
    };
    let (name, bare) = reader(w, "require ssl");
    let by_address = bare.replace('@', ":p@ss@");
    let by_name = by_address.replace("127.0.0.1", "localhost");
    for (url, code) in [
        (by_address.clone(), 0),
        (bare.replace('@', ":p@ss-not@"), 1),
        (format!("{by_address}?ssl-mode=REQUIRED&charset=utf8"), 0),
        (format!("{by_address}?ssl-mode=disabled"), 1),
        (format!("{by_address}?ssl-mode=verify_ca"), 2),
        (format!("{by_name}?ssl_ca={certificate}"), 0),
        (format!("{by_address}?ssl_ca={certificate}"), 1),
        (format!("{by_address}?ssl-mode=verify_identity&ssl-ca={certificate}"), 1),
        (format!("{by_name}?ssl-mode=verify_identity&ssl-ca={certificate}"), 0),
        (format!("{by_name}?ssl-mode=verify_identity"), 1),
        (format!("{by_name}?sslmode=required"), 2),
    ] {
        let outcome = w.accrue(&format!("tables '{url}'"));
        assert_eq!(outcome.code, Some(code), "{url}: {outcome:?}");
        assert!(!format!("{outcome:?}").contains("p@ss"), "{outcome:?}");
    }
    Outcome::of(w.command(&format!("tables {bare}")).env("MYSQL_PWD", "p@ss")).exits(0);
    w.source.run(&format!("drop user {name}"));
}

fn a_cursor_needs_the_process_grant(w: &World) {
    w.source.run("create table t (id int primary key); insert into t values (1), (5)");
    let (name, url) = reader(w, "");
    let load = || w.accrue(&format!("load --from {url}?password=p@ss --to $TARGET --table t --cursor id"));
    load().gives("inserted=2");
    w.source.run("insert into t values (3)");
    load()
        .gives("inserted=1 strategy=keys")
        .fails(0, &["comparing rows", &format!("GRANT PROCESS ON *.* TO '{name}'@'%'")]);
    w.source.run(&format!("grant process on *.* to {name}"));
    load().gives("loaded=0");
    assert_eq!(load().gives("extracted=1 strategy=cursor").stderr, "");
    w.source.run(&format!("drop user {name}"));
}

/// Waits until another connection is in a state, and returns its id.
fn wait_for(w: &World, state: &str) -> String {
    let query = format!("select id from information_schema.processlist where db = database() and state = '{state}'");
    let found = (0..3000).map(|_| w.source.rows(&query)).find(|id| {
        std::thread::sleep(Duration::from_millis(10));
        !id.is_empty()
    });
    found.expect("a connection waits")
}

fn a_cursor_waits_for_a_statement_that_has_not_written(w: &World) {
    w.source.run("create table t (id int primary key, at datetime(6)); insert into t values (1, now(6))");
    let load = || w.load("--table t --cursor at");
    load().gives("inserted=1");
    w.source.run("do get_lock(database(), 0)");
    let (engine, url) = (w.source.engine, w.source.url.clone());
    let slow = std::thread::spawn(move || {
        (engine.connect)(&url).run("insert into t values (1 + get_lock(database(), 60), now(6))").unwrap();
    });
    wait_for(w, "User lock");
    w.source.run("insert into t values (3, now(6))");
    load().gives("inserted=1");
    w.source.run("do release_lock(database())");
    slow.join().unwrap();
    load().gives("inserted=1");
}

fn own_types_stay_the_same(w: &World) {
    let columns = "id int unsigned primary key, u bigint unsigned, t time(3), at timestamp(3) null, j json, b bit(1), w bit(64), \
        x binary(2), c char(3), g point, v varbinary(9)";
    w.source.run(&format!("create table t ({columns})"));
    w.source.run(r#"insert into t values (4294967295, 18446744073709551615, '-100:00:00.5', '2038-01-01', '{"a": "é\n"}', 1, 18446744073709551615, x'005c', 'é', point(1, 2), x'ff0a09')"#);
    w.load("--table t --mode upsert").gives("inserted=1");
    w.source.run("update t set g = point(3, 4)");
    w.load("--table t --mode upsert").gives("updated=1");
    w.load("--table t --verify").gives("different=0");
    let types = "select data_type from information_schema.columns where table_schema = database() and table_name = 't' order by ordinal_position";
    for query in [types, "select id, u, t, at, j, b + 0, w + 0, hex(x), c, st_astext(g), hex(v) from t"] {
        w.target.holds(query, &w.source.rows(query));
    }
}

fn what_the_server_would_change_is_a_bad_row(w: &World) {
    let cases = [
        ("enum('a', 'b')", "'b'", "'B'"),
        ("set('a', 'b')", "'a,b'", "'b,a'"),
        ("varchar(3)", "'ab '", "'abc '"),
        ("varchar(9) character set latin1", "'año€'", "'Łódź'"),
        ("varchar(9) character set utf8mb3", "'東京'", "'🙂'"),
        ("tinytext", "repeat('é', 127)", "repeat('é', 128)"),
        ("binary(2)", "'ab'", "'a'"),
        ("year", "'1901'", "'24'"),
        ("float(5,2)", "'1.25'", "'1.255'"),
        ("decimal(5,2) unsigned", "'1.25'", "'-1'"),
        ("bigint unsigned", "'18446744073709551615'", "'18446744073709551616'"),
        ("timestamp null", "'2038-01-19 03:14:07'", "'1969-12-31 23:59:59'"),
    ];
    w.source.run("create table t (id int primary key, v text)");
    for (n, (ty, good, bad)) in cases.into_iter().enumerate() {
        w.source.run(&format!("delete from t; insert into t values (1, {good}), (2, {bad})"));
        w.target.run(&format!("create table t{n} (id int primary key, v {ty})"));
        w.load(&format!("--table t --into t{n} --on-bad-row reject")).gives("inserted=1 rejected=1");
        w.target.holds(&format!("select * from t{n}"), &w.source.rows("select * from t where id = 1"));
    }
}

fn a_warning_that_was_not_foreseen_fails_the_run(w: &World) {
    w.source.run("create table t (id int primary key, v text); insert into t values (1, 'a'), (2, '東京')");
    for (n, ty) in ["varchar(9) character set greek", "varchar(9) check (v = 'a')"].into_iter().enumerate() {
        w.target.run(&format!("create table t{n} (id int primary key, v {ty})"));
        w.load(&format!("--table t --into t{n}")).exits(1);
        w.target.holds(&format!("select count(*) from t{n}"), "0");
    }
}

fn a_change_that_text_would_hide_is_found(w: &World) {
    w.source.run("create table t (id int primary key, f float, a varchar(9) character set latin1, b varchar(9), c int, d int, l longtext)");
    w.source.run("insert into t values (1, 1.2345678, 'é,', '', 1, null, repeat('x', 5000))");
    w.load("--table t --mode upsert").gives("inserted=1");
    for change in
        ["f = 1.2345679", "a = 'é', b = ','", "c = null, d = 1", "b = ', '", "l = concat(repeat('x', 4999), 'y')"]
    {
        w.source.run(&format!("update t set {change}"));
        w.load("--table t --mode upsert").gives("updated=1 strategy=hashes");
    }
}

fn a_table_without_transactions_is_only_a_source(w: &World) {
    w.source.run("create table t (id int primary key) engine = MyISAM; insert into t values (1)");
    w.load("--table t").gives("inserted=1");
    w.target.run("alter table t engine = MyISAM");
    w.load("--table t").fails(2, &["MyISAM", "engine = InnoDB"]);
}

fn a_wide_table_is_made(w: &World) {
    let columns: String = (0..150).map(|n| format!(", cast(v as char({})) as c{n}", [60, 255][n % 2])).collect();
    w.source.run("create table t (id int, v text); insert into t values (1, 'a')");
    let flags = format!("--query 'select id{columns} from t' --into t --key id --mode upsert");
    w.load(&flags).gives("inserted=1");
    w.source.run("update t set v = 'b'");
    w.load(&flags).gives("updated=1");
}

fn days_follow_daylight_saving(w: &World) {
    w.source.run(
        "create table t (at timestamp null); insert into t values ('2026-01-02 04:30:00'), ('2026-07-02 04:30:00')",
    );
    let flags = "--table t --mode partition --partition at:day --timezone America/New_York";
    w.load(flags).gives("partitions=[2026-01-01,2026-07-02]");
    w.source.run("insert into t values ('2026-07-02 03:59:59')");
    w.load(flags).gives("inserted=1 transferred=1 partitions=[2026-07-01]");
}

fn ctrl_c_cancels_the_running_statement(w: &World) {
    if !cfg!(unix) {
        return w.skip("it sends a signal");
    }
    let run = w.load_command("--query 'select sleep(3000) as id' --into t --key id").spawn().unwrap();
    wait_for(w, "User sleep");
    signal("INT", run.id());
    Outcome::from(run.wait_with_output().unwrap()).fails(1, &["cancelled; nothing was written"]);
    w.target.holds("select count(*) from t", "0");
}

fn a_cut_connection_is_tried_again(w: &World) {
    w.source.run("create table pause (seconds int); insert into pause values (3000)");
    let run = w.load_command("--query 'select sleep(seconds) as id from pause' --into t --key id").spawn().unwrap();
    let id = wait_for(w, "User sleep");
    w.source.run(&format!("update pause set seconds = 0; kill {id}"));
    Outcome::from(run.wait_with_output().unwrap()).gives("inserted=1").fails(0, &["trying again"]);
}

fn a_function_cannot_write_to_the_source(w: &World) {
    w.source.run("create table t (id int); insert into t values (1)");
    w.source.run("create function wipe() returns int deterministic begin delete from t; return 1; end");
    for to in ["$TARGET", "$SOURCE"] {
        let outcome =
            w.accrue(&format!("load --from $SOURCE --to {to} --query 'select wipe() as id' --into u --key id"));
        assert!(outcome.code != Some(0) && outcome.stderr.contains("READ ONLY"), "{outcome:?}");
    }
    w.source.holds("select count(*) from t", "1");
}
