//! What only SQL Server has.

use crate::engines::{Database, POSTGRES};
use crate::world::World;

cases![
    every_type_goes_there_and_back,
    types_that_the_server_parses_are_kept,
    values_that_the_server_would_change_are_bad,
    datetime_is_the_milliseconds_that_it_displays,
    a_users_table_fills_and_checks_its_own_columns,
    queries_keep_their_ctes_and_their_order,
    a_query_may_read_its_own_target_without_snapshots,
    a_second_statement_needs_no_semicolon_to_be_refused,
    a_rowversion_finds_changes_and_late_commits,
    a_key_of_a_made_table_is_widened,
    connection_strings_sign_in_and_keep_their_secrets,
];

/// Each type, a value, and that value as PostgreSQL shows it.
const VALUES: &[(&str, &str, &str)] = &[
    ("bit", "1", "t"),
    ("tinyint", "255", "255"),
    ("smallint", "-32768", "-32768"),
    ("bigint", "9007199254740993", "9007199254740993"),
    ("real", "0.15", "0.15"),
    ("float", "1e-300", "1e-300"),
    ("float", "0", "0"),
    ("numeric(38,10)", "-1234567890123456789012345678.0123456789", "-1234567890123456789012345678.0123456789"),
    ("money", "1234567890123.4567", "1234567890123.4567"),
    ("money", "-922337203685477.5807", "-922337203685477.5807"),
    ("smallmoney", "-214748.3647", "-214748.3647"),
    ("char(4)", "'año'", "año "),
    ("varchar(9)", "'€ ñ'", "€ ñ"),
    ("text", "'Peñón'", "Peñón"),
    ("nchar(5)", "'東京'", "東京   "),
    ("nvarchar(9)", "'Łódź 東京'", "Łódź 東京"),
    ("ntext", "'🙂 Łódź'", "🙂 Łódź"),
    ("dbo.Name", "'Alias'", "Alias"),
    ("binary(2)", "0x0100", "\\x0100"),
    ("varbinary(max)", "0x00FF00", "\\x00ff00"),
    ("image", "0x89504E47", "\\x89504e47"),
    ("date", "'0001-01-01'", "0001-01-01"),
    ("time(3)", "'23:59:59.999'", "23:59:59.999"),
    ("smalldatetime", "'2079-06-06 23:59:00'", "2079-06-06 23:59:00"),
    ("datetime", "'1753-01-01'", "1753-01-01 00:00:00"),
    ("datetime", "'2024-02-29 23:59:59.997'", "2024-02-29 23:59:59.997"),
    ("datetime2", "'9999-12-31 23:59:59.999999'", "9999-12-31 23:59:59.999999"),
    ("datetimeoffset(3)", "'2024-01-01 20:00:00.125 -06:00'", "2024-01-02 02:00:00.125+00"),
    ("uniqueidentifier", "'00112233-4455-6677-8899-AABBCCDDEEFF'", "00112233-4455-6677-8899-aabbccddeeff"),
    ("xml", "'<a b=\"1\">ñ</a>'", "<a b=\"1\">ñ</a>"),
];

fn every_type_goes_there_and_back(w: &World) {
    if !POSTGRES.is_available() {
        return w.skip("the values are shown by PostgreSQL");
    }
    let columns: String = VALUES.iter().enumerate().map(|(n, (ty, ..))| format!(", c{n} {ty} null")).collect();
    let values: String = VALUES.iter().map(|(_, value, _)| format!(", {value}")).collect();
    let table = format!("create type dbo.Name from nvarchar(50); create table t (id int primary key{columns})");
    w.source.run(&format!("{table}; insert into t values (1{values}); insert into t (id) values (2)"));
    w.target.run(&table);
    let home = Database::new(&POSTGRES, w.folder.path());
    let shown = VALUES.iter().map(|(.., shown)| *shown).collect::<Vec<_>>().join("|");
    let expected = format!("1|{shown}; 2{}", "|~".repeat(VALUES.len()));

    w.accrue(&format!("load --from $SOURCE --to {} --table dbo.t --into t", home.url)).gives("inserted=2");
    home.holds("select * from t order by id", &expected);
    // Into a user's table of the same types, and into one that accrue makes.
    w.accrue(&format!("load --from {} --to $TARGET --table t", home.url)).gives("inserted=2");
    w.load("--table t --into made --mode upsert").gives("inserted=2");
    for table in ["t", "made"] {
        w.load(&format!("--table t --into {table} --verify")).gives("different=0");
        w.load(&format!("--table t --into {table} --mode upsert")).gives("loaded=0");
        w.accrue(&format!("load --from $TARGET --to {} --table {table} --into back_{table}", home.url)).exits(0);
        home.holds(&format!("select * from back_{table} order by id"), &expected);
    }
    // A change in any one column is seen by its hash.
    for n in 0..VALUES.len() {
        w.source.run(&format!("update t set c{n} = null where id = 1"));
        w.load("--table t --into made --mode upsert").gives("updated=1 transferred=1 strategy=hashes");
    }
}

fn types_that_the_server_parses_are_kept(w: &World) {
    if w.source.attempt("select cast('/1/' as hierarchyid), cast('POINT(1 2)' as geography)").is_err() {
        return w.skip("the server has no hierarchyid or geography");
    }
    w.source.run("create table t (node hierarchyid primary key, place geography)");
    w.source.run("insert into t values ('/1/2.5/', geography::STGeomFromText('POINT(-87.2 14.1 990 5)', 4326))");
    w.load("--table t --mode upsert").gives("inserted=1");
    w.load("--table t --mode upsert --full").gives("loaded=0");
    let values = "select node.ToString(), place.AsTextZM(), place.STSrid from t";
    w.target.holds(values, &w.source.rows(values));
}

fn values_that_the_server_would_change_are_bad(w: &World) {
    w.source
        .run("create table t (id int primary key, s nvarchar(50), b varbinary(9), n decimal(20,4), at datetime2(6))");
    w.source.run("insert into t values (1, 'Łódź 🙂', 0x01, 214748.3648, '1752-12-31 10:00:00.001')");
    for (n, (column, ty, phrase)) in [
        ("s", "varchar(50) collate SQL_Latin1_General_CP1_CI_AS", "code page"),
        ("s", "nvarchar(6)", "more than one place"),
        ("b", "binary(2)", "so few bytes"),
        ("n", "smallmoney", "out of its range"),
        ("at", "datetime", "more digits"),
        ("at", "smalldatetime", "more digits"),
    ]
    .into_iter()
    .enumerate()
    {
        w.target.run(&format!("create table t{n} (id int, {column} {ty})"));
        w.load(&format!("--table t --map id --map {column} --into t{n}")).fails(1, &["id = 1", phrase]);
    }
    w.load("--table t --map id --map at --into t4 --allow-rounding").fails(1, &["out of its range"]);
    w.target.run("create table x (id int, s xml)");
    w.load("--table t --map id --map \"s=concat('<', s)\" --into x").fails(1, &["id = 1", "xml"]);
}

fn datetime_is_the_milliseconds_that_it_displays(w: &World) {
    w.source.run("create table t (id int primary key, at datetime, fine datetime2(6))");
    w.source.run("insert into t values (1, '2024-01-01 10:00:00.003', '2024-01-01 23:59:59.999')");
    w.source.run("insert into t values (2, '2024-01-01 10:00:00.007', '2024-01-01 10:00:00.005')");
    w.target.run("create table t (id int, at datetime2(3), fine datetime)");
    let flags = "--table t --mode upsert --cursor at --allow-rounding";
    w.load(flags).gives("inserted=2");
    w.source.run("insert into t values (3, '2024-01-01 10:00:00.007', null)");
    w.load(flags).gives("extracted=2 inserted=1 strategy=cursor");
    w.target.holds(
        "select at, cast(fine as datetime2(3)) from t where id < 3 order by id",
        "2024-01-01 10:00:00.003|2024-01-02 00:00:00; 2024-01-01 10:00:00.007|2024-01-01 10:00:00.007",
    );
    w.target.run("create table h (id int, valid_from datetime, valid_to datetime, is_current bit)");
    w.load("--table t --map id --into h --mode history --now 2026-01-01T00:00:00.001Z").gives("inserted=3");
}

fn a_users_table_fills_and_checks_its_own_columns(w: &World) {
    w.source.run("create table [Order Details] (id int primary key, v int, note varchar(9))");
    w.source.run("insert into [Order Details] values (10, 1, null)");
    w.target.run("create schema sales");
    w.target.run(
        "create table sales.details (id int identity primary key, v int check (v > 0), \
         note varchar(9) default 'none', twice as v * 2 persisted)",
    );
    let flags = "--table 'dbo.[Order Details]' --into 'sales.details' --mode upsert";
    w.load(flags).gives("inserted=1");
    w.source.run("insert into [Order Details] values (20, 2, 'x')");
    w.load(flags).gives("inserted=1");
    w.target.holds("select * from sales.details order by id", "10|1|~|2; 20|2|x|4");
    w.source.run("update [Order Details] set v = -1");
    w.target.run("delete from sales.details");
    w.load(flags).fails(1, &["constraint"]);
    w.target.holds("select count(*) from sales.details", "0");
}

fn queries_keep_their_ctes_and_their_order(w: &World) {
    w.source.run("create table t (id int, v int); insert into t values (1, 5), (1, 9), (1, 7), (2, 1)");
    for (n, (query, expected)) in [
        ("with a as (select * from t), b (id, v) as (select id, v from a) select * from b order by v", "1|9; 2|1"),
        ("select top 100 percent id, v from t order by 2 desc -- least last", "1|5; 2|1"),
        ("select top 2 id, v from t order by v desc", "1|7"),
        ("with n (id) as (select 1 union all select id + 1 from n where id < 2) select id, 0 as v from n option (maxrecursion 5)", "1|0; 2|0"),
    ]
    .into_iter()
    .enumerate()
    {
        let flags = format!("--query '{query}' --into q{n} --key id --mode upsert");
        w.load(&flags).exits(0);
        w.load(&flags).gives("loaded=0");
        w.target.holds(&format!("select * from q{n} order by 1"), expected);
        w.accrue(&format!("load --from $SOURCE --to $SOURCE {flags}")).gives("transferred=0");
        w.source.holds(&format!("select * from q{n} order by 1"), expected);
    }
}

/// A load that waited for its own locks would never end. Babelfish has no such locks, and refuses the setting.
fn a_query_may_read_its_own_target_without_snapshots(w: &World) {
    let _ = w.source.attempt("alter database current set allow_snapshot_isolation off");
    w.source.run("create table t (id int primary key); create table copy (id int primary key)");
    w.source.fill("t", 1..=20_000, "{n}");
    // Two spellings of one connection keep the rows from staying inside the server.
    let query = "select id from t where not exists (select 1 from copy where copy.id = t.id)";
    w.accrue(&format!("load --from $SOURCE --to '$SOURCE&Encrypt=yes' --query '{query}' --into copy --key id"))
        .gives("inserted=20000");
}

fn a_second_statement_needs_no_semicolon_to_be_refused(w: &World) {
    w.source.run("create table t (id int primary key); insert into t values (1)");
    for read in [
        "--query 'select id from t delete from t'",
        "--query 'select id from t) as q delete from t select * from (select 1 as id'",
        "--query 'select id into u from t'",
        "--table t --cursor '1) as x from t delete from t select (1'",
    ] {
        w.load(&format!("{read} --into u --key id")).exits(2);
    }
    w.source.holds("select count(*) from t", "1");
    assert!(!w.source.has_table("u"));
}

fn a_rowversion_finds_changes_and_late_commits(w: &World) {
    // Babelfish wants to be asked for the type.
    let _ = w.source.attempt("exec sp_babelfish_configure 'escape_hatch_rowversion', 'ignore'");
    w.source.run("create table t (id int primary key, v int, rv rowversion)");
    w.source.run("insert into t (id, v) values (1, 0), (2, 0); insert into t (id, v) values (3, 0)");
    let load = |expected: &str| {
        w.load("--table t --mode upsert --into marked").gives(&format!("{expected} strategy=rowversion"));
        w.load("--table t --mode upsert --cursor rv").gives(&format!("{expected} strategy=cursor"));
    };
    w.load("--table t --mode upsert --into marked").gives("inserted=3");
    w.load("--table t --mode upsert --cursor rv").gives("inserted=3");
    let mut slow = w.source.session();
    slow.run("begin transaction; update t set v = 1 where id = 1").unwrap();
    w.source.run("update t set v = 2 where id = 2");
    load("updated=1");
    slow.run("commit").unwrap();
    load("updated=1");
    load("loaded=0");
    w.target.holds("select v from marked union all select v from t order by 1", "0; 0; 1; 1; 2; 2");
}

fn a_key_of_a_made_table_is_widened(w: &World) {
    w.source.run("create table t (id int, code nvarchar(2), r real, primary key (id, code))");
    w.source.run("insert into t values (1, 'a', 9.8)");
    w.load("--table t").gives("inserted=1");
    w.source.run("drop table t; create table t (id bigint, code nvarchar(9), r float, primary key (id, code))");
    w.source.run("insert into t values (5000000000, 'abcdefghi', 0.1)");
    w.load("--table t").gives("inserted=1");
    w.target.holds("select * from t order by id", "1|a|9.8; 5000000000|abcdefghi|0.1");
    assert!(w.target.attempt("insert into t values (1, 'a', 0)").is_err(), "the key is still there");
}

fn connection_strings_sign_in_and_keep_their_secrets(w: &World) {
    w.source.run("create table t (id int primary key); insert into t values (1)");
    let (account, place) = w.source.url.trim_start_matches("sqlserver://").rsplit_once('@').unwrap();
    let ((user, password), (host, database)) = (account.split_once(':').unwrap(), place.split_once('/').unwrap());
    let (host, database) = (host.replace(':', ","), database.split('?').next().unwrap());
    let string = format!("Data Source={host};Initial Catalog={database};User ID={user};Password={password}");
    let trusting = format!("{string};TrustServerCertificate=True");

    w.accrue(&format!("init --from '{trusting}' --to dw.db")).exits(0);
    assert!(!std::fs::read_to_string(w.path("accrue.toml")).unwrap().contains(password));
    w.write(".env", format!("SOURCE_PASSWORD={password}"));
    w.accrue("run").gives("inserted=1");
    for (string, phrase) in [(string, "TrustServerCertificate"), (trusting.replace(database, "missing"), "missing")] {
        let outcome = w.accrue(&format!("tables '{string}'"));
        assert!(!outcome.fails(1, &[phrase]).stderr.contains(password));
    }
}
