//! The HTTP API, and what guards it.

use std::io::{Read, Write};

use serde_json::{Value, json};

use super::{Served, eventually};
use crate::world::{Outcome, World};

cases![
    only_the_token_from_this_site_gets_in,
    a_given_token_stays_out_of_the_log,
    a_job_runs_as_it_does_on_the_command_line,
    every_route_in_the_description_is_served,
    runs_of_one_pipeline_take_turns,
    a_preview_is_limited_and_only_reads,
    an_upload_is_limited_and_stays_in_its_folder,
    a_written_password_is_kept_and_never_sent,
    metrics_and_the_overview_agree
];

const ENDLESS: &str = "with recursive n (i) as (select 1 union all select i + 1 from n) select max(i) as id from n";

fn shop(w: &World, pipelines: &str) -> Served {
    w.source.run("create table t (id integer primary key, name text)");
    w.source.fill("t", 1..=50, "{n}, 'año'");
    w.project(pipelines);
    Served::start(w)
}

/// The head of the answer to a request that is written out by hand.
fn raw(served: &Served, request: &str) -> String {
    let mut stream = std::net::TcpStream::connect(&served.address).unwrap();
    write!(stream, "{request}\r\nConnection: close\r\n\r\n").unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer.split("\r\n\r\n").next().unwrap().to_owned()
}

fn only_the_token_from_this_site_gets_in(w: &World) {
    let served = Served::start(w);
    let (host, token) = (&served.address, &served.token);
    assert!(host.starts_with("127.0.0.1:"));
    let bearer = format!("Authorization: Bearer {token}");
    for (path, headers, status) in [
        ("/api/pipelines", format!("Host: {host}\r\n{bearer}"), 200),
        ("/api/pipelines", format!("Host: localhost:1\r\nOrigin: http://localhost:1\r\n{bearer}"), 200),
        ("/api/pipelines", format!("Host: {host}"), 401),
        ("/api/nothing", format!("Host: {host}"), 401),
        ("/metrics", format!("Host: {host}\r\n{bearer}0"), 401),
        (&format!("/api/runs?token={token}"), format!("Host: {host}\r\nCookie: token={token}"), 401),
        ("/api/pipelines", format!("Host: other.example\r\n{bearer}"), 403),
        ("/", "Host: localhost.other.example".to_owned(), 403),
        ("/api/pipelines", format!("Host: {host}\r\nOrigin: http://127.0.0.1:1\r\n{bearer}"), 403),
        ("/api/pipelines", format!("Host: {host}\r\nOrigin: null\r\n{bearer}"), 403),
        ("/../accrue.toml", format!("Host: {host}"), 404),
        ("/", format!("Host: {host}"), 200),
        ("/health", "Host: balancer.example".to_owned(), 200),
    ] {
        let head = raw(&served, &format!("GET {path} HTTP/1.1\r\n{headers}"));
        assert!(head.starts_with(&format!("HTTP/1.1 {status}")), "{path} {headers}\n{head}");
        assert!(head.contains("default-src 'none'") && !head.contains("cookie") && !head.contains("access-control"));
    }
}

fn a_given_token_stays_out_of_the_log(w: &World) {
    let mut served =
        Served::of(w.command("serve --port 0 --json --allow-host etl.example").env("ACCRUE_TOKEN", "0123456789abcdef"));
    served.token = "0123456789abcdef".to_owned();
    assert!(served.get("/api/pipelines") == json!([]) && !served.log().contains(&served.token));
    assert!(raw(&served, "GET / HTTP/1.1\r\nHost: etl.example").contains("200 OK"));
    Outcome::of(w.command("serve --port 0").env("ACCRUE_TOKEN", "")).fails(2, &["ACCRUE_TOKEN must be"]);
}

fn a_job_runs_as_it_does_on_the_command_line(w: &World) {
    w.write(".env", format!("OLTP_URL={}\nOLAP_URL={}", w.source.url, w.target.url));
    let served = shop(w, "");
    let mut job = json!({
        "source_table": "t", "sql_query": null, "target_table": "Dim", "business_key": "id",
        "column_mappings": [
            { "source_column": "id", "transform_type": "none", "target_column": "id" },
            { "source_column": "name", "transform_type": "upper", "target_column": "Name" }
        ]
    });
    let (status, run) = served.send("POST", "/api/runs", &job);
    assert_eq!((status, &run["status"], &run["reports"][0]["rows_loaded"]), (200, &json!("success"), &json!(50)));
    w.target.holds("select distinct \"Name\" from \"Dim\"", "AÑO");
    w.write("job.json", job.to_string());
    w.accrue("load --job job.json").gives("extracted=50 loaded=0");

    job["business_key"] = json!("code");
    let (status, refusal) = served.send("POST", "/api/runs", &json!({ "job": job }));
    assert_eq!((status, &refusal["problems"][0]["setting"]), (422, &json!("key")), "{refusal}");
    for (body, status) in [(json!({}), 422), (json!({ "pipeline": "none" }), 422), (json!({ "pipelnie": "t" }), 400)] {
        assert_eq!(served.send("POST", "/api/runs", &body).0, status, "{body}");
    }
}

fn every_route_in_the_description_is_served(w: &World) {
    let served = shop(w, "[pipelines.t]\ntable = 't'\n[pipelines.spare]\ntable = 'u'");
    served.send("POST", "/api/connections", &json!({ "name": "spare", "url": "spare.db" }));
    let id = served.send("POST", "/api/runs", &json!({ "pipeline": "t" })).1["id"].as_str().unwrap().to_owned();
    let description = served.get("/api/openapi.json");
    assert_eq!(description["info"]["version"], env!("CARGO_PKG_VERSION"));
    for (path, methods) in description["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let path = path.replace("{name}", if method == "delete" { "spare" } else { "t" }).replace("{id}", &id);
            let (status, reply) = served.send(&method.to_uppercase(), &path, &Value::Null);
            let expected: &[u16] = if operation.get("requestBody").is_some() { &[400, 422] } else { &[200] };
            assert!(expected.contains(&status), "{method} {path}: {status} {reply}");
        }
    }
    let fields = |object: &Value| object.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    let preview =
        served.send("POST", "/api/previews", &json!({ "name": "u", "settings": { "from": "oltp", "to": "dw" } })).1;
    for (schema, reply) in
        [("Pipeline", &served.get("/api/pipelines")[0]), ("Run", &served.get("/api/runs")[0]), ("Preview", &preview)]
    {
        assert_eq!(fields(&description["components"]["schemas"][schema]["properties"]), fields(reply));
    }
}

fn runs_of_one_pipeline_take_turns(w: &World) {
    let served = shop(w, &format!("[pipelines.slow]\nquery = '{ENDLESS}'\nkey = 'id'"));
    let start = || {
        let (status, run) = served.send("POST", "/api/runs", &json!({ "pipelines": [], "wait": false }));
        assert_eq!(status, 202);
        format!("/api/runs/{}", run["id"].as_str().unwrap())
    };
    let (first, second) = (start(), start());
    let becomes = |run: &str, status: &str| eventually(status, || served.get(run)["status"] == status);
    becomes(&first, "running");
    assert_eq!(served.get(&second)["status"], "waiting");
    assert_eq!(served.send("DELETE", "/api/pipelines/slow", &Value::Null).1["code"], "running");
    for run in [first, second] {
        becomes(&run, "running");
        served.send("POST", &format!("{run}/cancel"), &Value::Null);
        becomes(&run, "cancelled");
    }
}

fn a_preview_is_limited_and_only_reads(w: &World) {
    let served = shop(w, "");
    let preview = |query: &str| {
        let settings = json!({ "from": "oltp", "to": "dw", "query": query, "key": "id" });
        served.send("POST", "/api/previews", &json!({ "name": "q", "settings": settings }))
    };
    let (_, wide) = preview("select id, printf('%.1000c', 'x') as v from t");
    assert_eq!(
        (wide["rows"].as_array().unwrap().len(), wide["rows"][0]["v"].as_str().unwrap().chars().count()),
        (20, 201)
    );
    assert_eq!(preview("delete from t returning id").1["problems"][0]["setting"], "query");
    w.source.holds("select count(*) from t", "50");
    assert_eq!(preview(ENDLESS).1["code"], "timeout");
    assert!(!std::path::Path::new(&w.target.url).exists());
}

fn an_upload_is_limited_and_stays_in_its_folder(w: &World) {
    let served = Served::start(w);
    let upload = |name: &str| served.send("PUT", &format!("/api/uploads/{name}"), &json!(1));
    assert_eq!(upload("..%2F$%7BA%7D*.csv").1["from"], "uploads/___A__.csv");
    assert_eq!(["a.csv", "a.csv", "a.csv?replace=true", ".env"].map(|name| upload(name).0), [200, 409, 200, 422]);
    assert_eq!(w.path("uploads").read_dir().unwrap().count(), 2);
    let headers = format!("Host: localhost\r\nAuthorization: Bearer {}\r\nContent-Length: 300000000", served.token);
    assert!(raw(&served, &format!("PUT /api/uploads/b.csv HTTP/1.1\r\n{headers}")).contains(" 413 "));
}

fn a_written_password_is_kept_and_never_sent(w: &World) {
    // Nothing here reads the source, so it needs no server.
    let url = "postgres://ana:hunter2@source.invalid/shop";
    w.write(
        "accrue.toml",
        format!("[connections]\nshop = '{url}'\n[pipelines.t]\nfrom = '{url}'\nto = 'dw.db'\ntable = 't'\n"),
    );
    let served = Served::start(w);
    let replies = ["/api/project", "/api/pipelines", "/api/pipelines/t"].map(|path| served.get(path));
    let mut draft = json!({ "settings": replies[2]["settings"], "version": replies[2]["version"] });
    draft["settings"]["mode"] = json!("upsert");
    let (status, saved) = served.send("PUT", "/api/pipelines/t", &draft);
    assert!(status == 200 && !json!([replies, saved]).to_string().contains("hunter2"), "{saved}");
    assert_eq!(std::fs::read_to_string(w.path("accrue.toml")).unwrap().matches(url).count(), 2);
    assert_eq!(served.send("PUT", "/api/pipelines/t", &draft).1["code"], "changed");
}

fn metrics_and_the_overview_agree(w: &World) {
    let served = shop(w, "[pipelines.'a\"b']\ntable = 't'\nschedule = '0 0 29 2 *'\n[pipelines.gone]\ntable = 'u'");
    served.send("POST", "/api/runs", &json!({ "pipelines": [] }));
    let pipelines = served.get("/api/pipelines");
    assert_eq!([&pipelines[0]["state"], &pipelines[1]["state"]], ["success", "failed"]);
    assert!(pipelines[0]["next_run"].as_str().unwrap().ends_with("-02-29T00:00:00Z"));
    assert_eq!(pipelines[0]["recent"], json!([["success", 50]]));
    let metrics = served.get("/metrics");
    for line in [
        r#"accrue_pipeline_last_run_rows_loaded{pipeline="a\"b"} 50"#,
        r#"accrue_pipeline_last_run_failed{pipeline="gone"} 1"#,
    ] {
        assert!(metrics.as_str().unwrap().lines().any(|own| own == line), "{metrics}");
    }
}
