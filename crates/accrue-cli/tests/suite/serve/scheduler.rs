//! The scheduler, on schedules of a second.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use super::{Served, eventually};
use crate::world::World;

cases![
    dependants_follow_and_a_broken_file_leaves_the_old_in_force,
    the_webhook_hears_of_a_failure,
    a_slow_run_is_not_overlapped_and_sigterm_rolls_it_back,
    a_broken_file_is_refused_at_the_start
];

const LAYERS: &str = "[pipelines.detail]\ntable = 't'\nschedule = '* * * * * *'
    [pipelines.mart]\nfrom = 'dw'\nquery = 'select count(*) as n from t'\nmode = 'replace'\n";

fn dependants_follow_and_a_broken_file_leaves_the_old_in_force(w: &World) {
    w.source.run("create table t (id integer primary key); insert into t values (1), (2)");
    w.project(LAYERS);
    let mut served = Served::start(w);
    assert_eq!(served.report("mart", 1)["sample_data"], json!([{ "n": 2 }]));

    w.project(&format!("{LAYERS}shedule = 'never'"));
    served.says("stays in force");
    assert_eq!(served.report("mart", served.reports("mart").len() + 2)["status"], "success");

    w.project(&format!("{LAYERS}[pipelines.added]\ntable = 't'\ninto = 'u'\nschedule = '* * * * * *'"));
    assert_eq!(served.report("added", 1)["rows_inserted"], 2);
    served.terminate();
}

/// Takes one request, and answers it with `status`.
fn receive(listener: &TcpListener, status: u16) -> Value {
    let mut accepted = None;
    eventually("the webhook", || {
        accepted = listener.accept().ok();
        accepted.is_some()
    });
    let stream = accepted.unwrap().0;
    stream.set_nonblocking(false).unwrap();
    let mut reader = BufReader::new(&stream);
    let head: Vec<String> = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
    let body = serde_json::from_reader(reader.take(length.parse().unwrap())).unwrap();
    write!(&stream, "HTTP/1.1 {status} -\r\ncontent-length: 0\r\nconnection: close\r\n\r\n").unwrap();
    body
}

fn the_webhook_hears_of_a_failure(w: &World) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    w.source.run("create table t (id integer primary key, v text); insert into t values (1, 'private')");
    w.target.run("create table t (id integer primary key, v integer)");
    w.write(".env", format!("HOOK=http://{}/hunter2", listener.local_addr().unwrap()));
    w.project_with("webhook = '${HOOK}'", LAYERS);
    let served = Served::start(w);

    let told = receive(&listener, 200);
    assert_eq!((&told["failed"][0]["pipeline"], &told["skipped"]), (&json!("detail"), &json!(["mart"])));
    assert!(told["text"].as_str().unwrap().contains("does not fit") && !told.to_string().contains("private"), "{told}");
    eventually("the refusal to be logged", || {
        receive(&listener, 500);
        served.log().contains("the webhook was not told: it answered 500")
    });
    assert!(!served.log().contains("hunter2"));
}

fn a_slow_run_is_not_overlapped_and_sigterm_rolls_it_back(w: &World) {
    w.source.run("create table t (id integer primary key)");
    let endless = "with recursive n (i) as (select 1 union all select i + 1 from n) select max(i) as id from n";
    w.project(&format!(
        "[defaults.columns]\nid = 'id'\n[pipelines.clock]\ntable = 't'\nto = 'other.db'\nschedule = '* * * * * *'
        [pipelines.slow]\nquery = '{endless}'\nkey = 'id'\nschedule = '* * * * * *'"
    ));
    let mut served = Served::start(w);
    served.report("clock", 4);
    served.terminate();
    served.says("cancelled");
    assert_eq!(served.reports("slow").len(), 1, "{}", served.log());
    assert!(!w.accrue("history slow").objects.iter().any(|run| run["status"] == "success"));
}

fn a_broken_file_is_refused_at_the_start(w: &World) {
    w.project("[pipelines.t]\ntable = 't'\nschedule = 'nightly'");
    w.accrue("serve --port 0").fails(2, &["accrue.toml:10", "not a cron expression"]);
}
