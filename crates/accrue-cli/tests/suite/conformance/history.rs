//! Versions, surrogate keys and lookups.

use crate::world::World;

cases![
    each_change_opens_a_version,
    a_row_that_comes_back_leaves_a_gap,
    only_tracked_columns_open_versions,
    a_cursor_gives_the_time,
    a_users_dimension_keeps_its_unknown_member,
    a_fact_keeps_the_version_of_its_time,
    a_late_member_is_resolved,
    a_fact_with_no_member_is_bad,
    a_renumbered_dimension_is_followed,
];

fn on(w: &World, day: u32, flags: &str) -> crate::world::Outcome {
    w.load(&format!("--table t --mode history --surrogate-key sk --now 2026-01-{day:02}T00:00:00Z {flags}"))
}

/// Each version's surrogate key, value, and the days on which it starts and ends.
fn versions(w: &World) -> String {
    let rows = w.target.attempt("select sk, v, valid_from, valid_to from t order by sk").unwrap();
    let day = |time: &Option<String>| time.as_ref().map_or("", |time| &time[8..10]).to_owned();
    let version = |row: &Vec<Option<String>>| {
        format!("{} {} {}-{}", row[0].as_ref().unwrap(), row[1].as_deref().unwrap_or("~"), day(&row[2]), day(&row[3]))
    };
    rows.iter().map(version).collect::<Vec<_>>().join("; ")
}

fn one_row(w: &World) {
    w.source
        .run("create table t (id int primary key, v varchar(9), note varchar(9)); insert into t values (1, null, 'n')");
}

fn each_change_opens_a_version(w: &World) {
    one_row(w);
    on(w, 1, "").gives("inserted=1");
    for (day, value) in [(2, "'x'"), (3, "null")] {
        w.source.run(&format!("update t set v = {value}"));
        on(w, day, "--plan").gives("updated=1 inserted=0");
        on(w, day, "--verify").exits(3).has("different=1");
        on(w, day, "").gives("updated=1 inserted=0");
    }
    on(w, 4, "--full").gives("loaded=0");
    on(w, 4, "--verify").gives("only_in_target=0");
    assert_eq!(versions(w), "1 ~ 01-02; 2 x 02-03; 3 ~ 03-");
    w.target.holds("select sk from t where cast(is_current as int) = 1", "3");
}

fn a_row_that_comes_back_leaves_a_gap(w: &World) {
    one_row(w);
    on(w, 1, "--deletes flag").gives("inserted=1");
    w.source.run("delete from t");
    on(w, 2, "--deletes flag --allow-empty").gives("deleted=1");
    w.source.run("insert into t values (1, null, 'n')");
    on(w, 5, "--deletes flag").gives("inserted=1");
    assert_eq!(versions(w), "1 ~ 01-02; 2 ~ 05-");
}

fn only_tracked_columns_open_versions(w: &World) {
    one_row(w);
    on(w, 1, "--track v").gives("inserted=1");
    w.source.run("update t set note = 'edited'");
    on(w, 2, "--track v").gives("updated=1");
    w.source.run("alter table t add added int default 7 not null");
    on(w, 3, "").gives("updated=1");
    w.target.holds("select sk, note, added from t", "1|edited|7");
    w.source.run("update t set added = 8");
    on(w, 4, "").gives("updated=1");
    assert_eq!(versions(w), "1 ~ 01-04; 2 ~ 04-");
}

fn a_cursor_gives_the_time(w: &World) {
    w.source.run("create table t (id int primary key, v varchar(9), at {timestamp}); insert into t values (1, 'a', '2026-01-02 00:00:00')");
    on(w, 10, "--cursor at").gives("inserted=1");
    w.source.run("update t set v = 'b', at = '2026-01-05 00:00:00'");
    on(w, 11, "--cursor at").gives("updated=1");
    w.source.run("update t set v = 'c'");
    on(w, 12, "--cursor at").gives("updated=1");
    assert_eq!(versions(w), "1 a 02-05; 2 b 05-12; 3 c 12-");
}

fn a_users_dimension_keeps_its_unknown_member(w: &World) {
    one_row(w);
    w.target.run("create table t (sk {identity}, id int, v varchar(9), note varchar(9), desde {timestamp}, hasta {timestamp}, vigente int)");
    w.target.run("{insert_unknown_member}");
    let flags = "--valid-from desde --valid-to hasta --is-current vigente --deletes delete";
    on(w, 1, flags).gives("inserted=1 deleted=0");
    w.source.run("update t set v = 'x'");
    on(w, 2, flags).gives("updated=1 deleted=0");
    on(w, 2, &format!("{flags} --verify")).gives("only_in_target=0");
    w.target.holds("select v, hasta, vigente from t order by sk", "unknown|~|~; ~|2026-01-02 00:00:00|0; x|~|1");
}

/// A project with a dimension of customers, and facts with `settings` whose lookup has `lookup`.
fn star(w: &World, dimension: &str, facts: &[(&str, &str, &str)]) {
    w.source.run("create table customers (region int, code varchar(5), city varchar(9), primary key (region, code))");
    w.source.run("create table orders (id int primary key, region int, code varchar(5), day date, amount int)");
    w.source
        .run("insert into customers values (1, 'a', 'León'); insert into orders values (1, 1, 'a', '2025-06-01', 10)");
    let fact = |(name, settings, lookup): &(&str, &str, &str)| {
        format!(
            "[pipelines.{name}]\ntable = 'orders'\ninto = '{name}'\n{settings}\nlookups.sk = {{ pipeline = 'customers', by = ['region', 'code']{lookup} }}\n"
        )
    };
    w.project(&format!(
        "{}[pipelines.customers]\ntable = 'customers'\nmode = '{dimension}'\nsurrogate_key = 'sk'",
        facts.iter().map(fact).collect::<String>()
    ));
}

const WITHOUT_BUSINESS_KEY: &str = "mode = 'upsert'\ncolumns = { id = 'id', amount = 'amount' }";

fn a_fact_keeps_the_version_of_its_time(w: &World) {
    let dated = ", as_of = 'day'";
    star(
        w,
        "history",
        &[
            ("dated", "mode = 'upsert'", dated),
            ("undated", "mode = 'upsert'", ""),
            ("slim", WITHOUT_BUSINESS_KEY, dated),
        ],
    );
    w.accrue("check").exits(0);
    w.accrue("plan").exits(0).pipeline("dated", "status=skipped");
    w.accrue("run --now 2026-01-01T00:00:00Z").exits(0);
    w.source.run("update customers set city = 'Cusco'; update orders set amount = 11");
    w.source.run(
        "insert into orders values (2, 1, 'a', '2026-02-01', 20), (3, 1, 'a', '2026-01-31', 30), (4, 1, 'a', null, 40)",
    );
    w.accrue("run --now 2026-02-01T00:00:00Z").exits(0).pipeline("dated", "inserted=3 updated=1");
    w.accrue("run --full")
        .exits(0)
        .pipeline("dated", "loaded=0")
        .pipeline("undated", "loaded=0")
        .pipeline("slim", "loaded=0");
    w.accrue("verify").exits(0);
    for (table, keys) in [("dated", "1; 2; 1; 2"), ("slim", "1; 2; 1; 2"), ("undated", "1; 2; 2; 2")] {
        w.target.holds(&format!("select sk from {table} order by id"), keys);
    }
    // A first load finds its members in another way.
    w.target.run("drop table dated; drop table slim; drop table undated");
    w.accrue("run").exits(0);
    for (table, keys) in [("dated", "1; 2; 1; 2"), ("slim", "1; 2; 1; 2"), ("undated", "2; 2; 2; 2")] {
        w.target.holds(&format!("select sk from {table} order by id"), keys);
    }
}

fn a_late_member_is_resolved(w: &World) {
    let missing = ", missing = -1";
    let slim = format!("{WITHOUT_BUSINESS_KEY}\ncursor = 'id'");
    let facts = [
        ("inserted", "", missing),
        ("behind", "mode = 'upsert'\ncursor = 'id'", missing),
        ("appended", "mode = 'append'\ncursor = 'id'", missing),
        ("slim", &slim, missing),
    ];
    star(w, "upsert", &facts);
    w.source.run("insert into orders values (0, 1, 'late', null, 5)");
    w.accrue("run").exits(0);
    w.target.holds("select sk from behind order by id", "-1; 1");
    w.source.run("insert into customers values (1, 'late', 'Quito')");
    w.accrue("run customers").gives("inserted=1");
    w.accrue("plan inserted").gives("updated=1");
    let outcome = w.accrue("run");
    for (name, ..) in facts {
        outcome.exits(0).pipeline(name, "inserted=0 updated=1");
        w.target.holds(&format!("select sk from {name} order by id"), "2; 1");
    }
}

fn a_fact_with_no_member_is_bad(w: &World) {
    star(w, "upsert", &[("strict", "", ""), ("lenient", "cursor = 'id'\non_bad_row = 'reject'", "")]);
    w.source.run("insert into orders values (0, 1, 'late', null, 5)");
    w.accrue("run")
        .fails(1, &["id = 0", "no match in \"customers\" for region = 1, code = 'late'"])
        .pipeline("lenient", "inserted=1 rejected=1");
    w.source.run("insert into customers values (1, 'late', 'Quito')");
    w.accrue("run").exits(0).pipeline("strict", "inserted=2").pipeline("lenient", "inserted=1 rejected=0");
}

fn a_renumbered_dimension_is_followed(w: &World) {
    star(
        w,
        "upsert",
        &[("wide", "mode = 'upsert'", ", missing = -1"), ("slim", WITHOUT_BUSINESS_KEY, ", missing = -1")],
    );
    w.accrue("run").exits(0);
    w.target.run("delete from customers");
    w.accrue("run").exits(0).pipeline("wide", "updated=1").pipeline("slim", "updated=1");
    w.target.holds(
        "select count(*) from wide join slim on wide.sk = slim.sk join customers on customers.sk = wide.sk",
        "1",
    );
}
