//! Project files and jobs: what is refused, and in which order pipelines run.

use crate::world::World;

cases![
    a_target_has_no_third_part,
    every_problem_is_reported_at_once,
    a_job_is_refused_before_anything_is_read,
    files_open_as_windows_saves_them,
    a_failure_skips_only_its_dependants,
    a_cycle_is_shown,
    a_shared_table_that_one_would_empty_is_refused,
    passwords_stay_out_of_errors,
];

fn every_problem_is_reported_at_once(w: &World) {
    w.source.run("create table t (id int primary key, name text)");
    w.project("[pipelines.a]\ntable = 't'\nwher = 'x'\nmode = 'merge'\n[pipelines.a.columns]\nid = 'id'\nx = 'upper(nme)'\ny = 'uper(name)'\n[pipelines.b]\ntable = 'tt'");
    let phrases = [
        "5 problems",
        "accrue.toml:10: a: unknown setting \"wher\"; did you mean \"where\"?",
        "accrue.toml:11: a: mode is not valid",
        "accrue.toml:14: a: the source has no column \"nme\"; did you mean \"name\"?",
        "accrue.toml:15: a: the expression uper(name) is not valid",
        "accrue.toml:17: b: the source has no table \"tt\"",
    ];
    w.accrue("check").fails(2, &phrases);
    w.accrue("run").fails(2, &phrases);
    assert!(!std::path::Path::new(&w.target.url).exists());
}

fn a_job_is_refused_before_anything_is_read(w: &World) {
    w.source.run("create table t (id int, v int); insert into t values (1, 2)");
    let job = |key: &str, transform: &str| {
        let mappings = format!(r#"[{{"source_column": "v", "transform_type": "{transform}", "target_column": "v"}}]"#);
        w.write("job.json", format!(r#"{{"source_table": "absent", "sql_query": "select v from t", "target_table": "u", "business_key": {key}, "column_mappings": {mappings}}}"#));
        w.load("--job job.json")
    };
    job("\"id\"", "none").fails(2, &["the business key 'id' must be mapped from a source column"]);
    job("\"v\"", "shout").fails(2, &["\"shout\" is not one of none, upper"]);
    assert!(!std::path::Path::new(&w.target.url).exists());
    job("[\"v\"]", "none").gives("inserted=1");
}

fn files_open_as_windows_saves_them(w: &World) {
    w.source.run("create table año (id int primary key); insert into año values (1)");
    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    w.write(".env", utf16(&format!("Origen\r\nORIGEN = {}\r\n", w.source.url)));
    let text = "[pipelines.a]\r\nfrom = '${ORIGEN}'\r\nto = 'dw.db'\r\ntable = 'año'\r\n";
    w.write("accrue.toml", format!("\u{feff}{text}"));
    w.accrue("run").gives("inserted=1");
    w.write("accrue.toml", text.chars().map(|c| c as u8).collect::<Vec<u8>>());
    w.accrue("run").fails(2, &["accrue.toml:4", "not UTF-8"]);
    w.write("accrue.toml", "[connections]\ndw = \"C:\\data\\dw.db\"");
    w.accrue("run").fails(2, &["accrue.toml:2", "single quotes"]);
}

fn a_failure_skips_only_its_dependants(w: &World) {
    w.source.run("create table t (id int primary key, v text); insert into t values (1, 'x')");
    w.project(
        "[pipelines.mart]\nfrom = 'dw'\nquery = 'select count(*) as n from broken'\nmode = 'replace'
        [pipelines.broken]\ntable = 't'\ninto = 'broken'\ncolumns = { id = 'id', n = 'cast(v as int)' }
        [pipelines.later]\ntable = 't'\ninto = 'later'\nafter = 'mart'
        [pipelines.other]\ntable = 't'",
    );
    w.accrue("check").exits(0);
    let outcome = w.accrue("run");
    outcome.exits(1).pipeline("broken", "status=failed").pipeline("other", "inserted=1");
    outcome.pipeline("mart", "status=skipped").pipeline("later", "status=skipped");
    w.source.run("update t set v = '5'");
    let order: Vec<_> =
        w.accrue("run broken+").exits(0).objects.iter().map(|report| report["pipeline"].clone()).collect();
    assert_eq!(order, ["broken", "mart", "later"]);
    w.accrue("run marts").fails(2, &["did you mean \"mart\"?"]);
}

fn a_cycle_is_shown(w: &World) {
    w.project("[pipelines.a]\nfrom = 'dw'\nquery = 'select * from b'\nmode = 'replace'\n[pipelines.b]\nfrom = 'dw'\ntable = 'a'\ninto = 'b'");
    w.accrue("run").fails(2, &["a → b → a"]);
}

fn a_shared_table_that_one_would_empty_is_refused(w: &World) {
    w.source.run("create table a (id int primary key); create table b (id int primary key); insert into a values (1); insert into b values (2)");
    let both = |mode: &str| {
        w.project(&format!(
            "[pipelines.a]\ntable = 'a'\ninto = 't'\n[pipelines.b]\ntable = 'b'\ninto = 'T'\nmode = '{mode}'"
        ))
    };
    both("replace");
    w.accrue("run a").fails(2, &["one would delete the other's rows"]);
    both("upsert");
    w.accrue("run").exits(0);
    w.target.holds("select * from t order by 1", "1; 2");
}

fn passwords_stay_out_of_errors(w: &World) {
    for text in [
        "x = \"postgres://a:hunter2@h\" oops",
        "[pipelines.a]\nfrom = 'postgre://a:hunter2@h'\nto = 'postgres://a:hunter2@h:x/d'",
        "connections = 'p://a:hunter2@h'",
    ] {
        w.write("accrue.toml", text);
        let outcome = w.accrue("check");
        assert!(!format!("{:?}", outcome.exits(2)).contains("hunter2"), "{outcome:?}");
    }
}

fn a_target_has_no_third_part(w: &World) {
    w.source.run("create table t (id int primary key)");
    w.load("--table t --into [dw].dbo.t").fails(2, &["schema.table", "name the database in the connection"]);
    w.load("--table t --into '\"a.b.c\"'").gives("table_destination=a.b.c");
}
