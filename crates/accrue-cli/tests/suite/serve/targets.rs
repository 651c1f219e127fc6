//! What the server reads back from each kind of target.

use serde_json::{Value, json};

use super::Served;
use crate::world::World;

cases![
    missed_runs_are_made_up_once,
    a_draft_is_previewed_and_its_partitions_counted,
    a_new_name_keeps_the_table_and_its_past
];

fn missed_runs_are_made_up_once(w: &World) {
    w.source.run("create table t (id integer primary key); insert into t values (1)");
    w.project(
        "[pipelines.plain]\ntable = 't'\ninto = 'plain'\nschedule = '0 0 1 1 *'
        [pipelines.whole]\ntable = 't'\ninto = 'whole'\nschedule = '0 0 1 1 *'\nfull_schedule = '0 0 1 7 *'",
    );
    w.accrue("run --now 2020-06-01T00:00:00Z").exits(0);
    w.source.run("insert into t values (2)");

    let mut served = Served::start(w);
    let (plain, whole) = (served.report("plain", 1), served.report("whole", 1));
    assert!(plain["rows_inserted"] == 1 && plain["full"].is_null() && whole["full"] == true, "{plain} {whole}");
    served.terminate();

    let project = std::fs::read_to_string(w.path("accrue.toml")).unwrap();
    w.write("accrue.toml", project + "\n[pipelines.clock]\ntable = 't'\nschedule = '* * * * * *'");
    let mut served = Served::start(w);
    served.report("clock", 2);
    served.terminate();
    assert_eq!(["plain", "whole"].map(|name| w.accrue(&format!("history {name}")).objects.len()), [2, 2]);
}

fn a_draft_is_previewed_and_its_partitions_counted(w: &World) {
    w.source.run("create table t (id integer primary key, day date, name text)");
    w.source.run(
        "insert into t values (1, '2026-01-31', 'a'), (2, '2026-01-01', 'b'), (3, '2026-03-01', 'c'), (4, null, 'd')",
    );
    w.project("");
    let served = Served::start(w);
    let draft = json!({
        "name": "detail",
        "settings": { "from": "oltp", "to": "dw", "table": "t", "mode": "partition", "partition": { "column": "day", "every": "month" } },
        "mappings": [
            { "target": "id", "sources": ["id"] },
            { "target": "day", "sources": ["day"] },
            { "target": "label", "transform": "concat", "sources": ["name", "id"] }
        ]
    });
    let (_, preview) = served.send("POST", "/api/previews", &draft);
    assert_eq!(preview["rows"][0], json!({ "id": 1, "day": "2026-01-31", "label": "a 1" }), "{preview}");
    assert_eq!(preview["mappings"][2]["sources"], json!(["name", "id"]));
    assert_eq!([&preview["problems"], &preview["warnings"]], [&json!([]); 2]);

    assert_eq!(served.send("PUT", "/api/pipelines/detail", &draft).0, 200);
    assert_eq!(served.send("POST", "/api/runs", &json!({ "pipeline": "detail" })).1["status"], "success");
    let periods = json!([{ "period": null, "rows": 1 }, { "period": "2026-01-01", "rows": 2 }, { "period": "2026-03-01", "rows": 1 }]);
    assert_eq!(served.get("/api/pipelines/detail/partitions"), periods);
}

fn a_new_name_keeps_the_table_and_its_past(w: &World) {
    w.source.run("create table t (id integer, v integer); insert into t values (1, 1), (null, 2)");
    w.source.run("create table u (id integer primary key); insert into u values (1)");
    w.project(
        "[pipelines.old]\nquery = 'select * from t'\nkey = 'id'\nmode = 'upsert'\non_bad_row = 'reject'
        [pipelines.all]\ntable = 'u*'\nmode = 'upsert'\nafter = 'old'",
    );
    w.accrue("run").exits(0);
    let strategy = w.accrue("run").objects[1]["strategy"].as_str().unwrap().replace(' ', "_");
    let served = Served::start(w);
    let rename =
        |name: &str, new: &str| served.send("POST", &format!("/api/pipelines/{name}/rename"), &json!({ "name": new }));
    assert_eq!(rename("old", "all").0, 422);
    for (name, new) in [("old", "it's new"), ("all", "each")] {
        assert_eq!(rename(name, new), (200, json!({ "name": new })));
    }
    let count = |path: &str| served.get(&format!("/api/pipelines/{path}")).as_array().unwrap().len();
    assert_eq!(["it's%20new/history", "it's%20new/rejects", "each/history"].map(count), [2, 1, 2]);
    w.accrue("run").pipeline("it's new", "table_destination=old loaded=0").has(&format!("strategy={strategy}"));
    w.target.holds("select count(*) from _accrue_state", "2");

    let remove = |name: &str| served.send("DELETE", &format!("/api/pipelines/{name}"), &Value::Null).0;
    assert_eq!(["it's%20new", "each", "it's%20new", "each"].map(remove), [422, 200, 200, 404]);
    w.target.holds("select count(*) from u", "1");
}
