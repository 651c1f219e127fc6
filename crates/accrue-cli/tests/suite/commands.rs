//! The commands around a load.

use crate::world::{Outcome, World};

cases![
    the_demo_runs_and_verifies,
    init_writes_a_project_that_runs,
    tables_and_preview_show_a_source,
    the_summary_is_one_line,
    help_and_completions_print,
    history_is_bounded
];

fn the_demo_runs_and_verifies(w: &World) {
    let demo = w.accrue("demo shop");
    demo.exits(0).pipeline("fact_orders", "inserted=847");
    assert!(demo.objects.iter().any(|report| report["pipeline"] == "fact_orders"
        && report["rows_inserted"] == 15
        && report["rows_updated"] == 1));
    w.accrue("verify --project shop/accrue.toml").exits(0);
    w.accrue("demo shop").exits(0);
    w.write("shop/accrue.toml", "# mine");
    w.accrue("demo shop").fails(2, &["has its own accrue.toml"]);
}

fn init_writes_a_project_that_runs(w: &World) {
    w.source.run("create table \"Order Details\" (a int, b int, primary key (a, b)); create table log (line text)");
    w.source.run("insert into \"Order Details\" values (1, 2); insert into log values ('x')");
    w.accrue("init --from $SOURCE --to $TARGET").exits(0);
    let text = std::fs::read_to_string(w.path("accrue.toml")).unwrap();
    assert!(text.contains("key = [\"a\", \"b\"]\nmode = \"upsert\"") && text.contains("mode = \"replace\""), "{text}");
    w.accrue("check").exits(0);
    assert!(!std::path::Path::new(&w.target.url).exists(), "check writes nothing");
    w.accrue("run").exits(0).pipeline("Order Details", "inserted=1").pipeline("log", "inserted=1");
    assert_eq!(w.accrue("history log").objects.len(), 1);
    w.accrue("init --from $SOURCE --to $TARGET").fails(2, &["exists already"]);
}

fn tables_and_preview_show_a_source(w: &World) {
    w.source.run("create table t (id integer primary key, v text); insert into t values (1, 'a' || char(27) || '[2J'), (2, null)");
    let tables = w.accrue("tables $SOURCE");
    assert_eq!(tables.objects[0]["columns"][1], serde_json::json!({ "name": "v", "type": "TEXT", "nullable": true }));
    assert_eq!(w.accrue("preview $SOURCE --query 'select id + 1 as n from t' --limit 1").stdout, "{\"n\":2}\n");
    assert_eq!(Outcome::of(&mut w.command("preview $SOURCE --table T")).stdout, "id  v\n1   a\\u{1b}[2J\n2   NULL\n");
    w.accrue("tables missing.db").fails(2, &["missing.db", "no such file"]);
    assert!(!w.path("missing.db").exists());
}

fn the_summary_is_one_line(w: &World) {
    w.source.run("create table t (id integer primary key)");
    w.source.fill("t", 1..=1200, "{n}");
    let load =
        |flags: &str| Outcome::of(&mut w.command(&format!("load --from $SOURCE --to $TARGET --table t {flags}")));
    for start in [
        "t: 1,200 extracted, 1,200 loaded (1,200 inserted) in ",
        "t: 1,200 extracted, 0 loaded (already up to date) in ",
    ] {
        let outcome = load("");
        assert!(
            outcome.stdout.starts_with(start) && outcome.stdout.lines().count() == 1 && outcome.stderr.is_empty(),
            "{outcome:?}"
        );
    }
    assert_eq!(load("--quiet").exits(0).stdout, "");
}

fn help_and_completions_print(w: &World) {
    assert!(Outcome::of(&mut w.command("load --help")).exits(0).stdout.contains("Examples:"));
    assert!(Outcome::of(&mut w.command("completions bash")).exits(0).stdout.contains("--on-bad-row"));
    let mistake = w.accrue("load postgres://ana:hunter2@127.0.0.1/db");
    assert!(!mistake.exits(2).stderr.contains("hunter2"));
}

fn history_is_bounded(w: &World) {
    w.source.run("create table t (id integer primary key)");
    w.load("--table t").exits(0);
    w.target.run(
        "with recursive n (i) as (select 2 union all select i + 1 from n where i < 1000)
        insert into _accrue_runs select pipeline_id, pipeline, target, i, i, started_at, status, result from _accrue_runs, n",
    );
    w.load("--table t").exits(0);
    w.target.holds("select count(*), min(run_number) from _accrue_runs", "1000|2");
    w.target.run("update _accrue_state set format = 2");
    w.load("--table t").fails(1, &["a newer accrue"]);
}
