//! Two catalogs of the cluster that scripts/with-trino starts. Each is lent to one test at a time.

use std::sync::{Condvar, Mutex};

use serde_json::Value;

use super::{Can, Engine, POSTGRES, Session};
use crate::world::{signal, wait_until};

const VARIABLE: &str = "ACCRUE_TEST_TRINO";

/// PostgreSQL as Trino's catalog shows it. Tests write to it directly, as an application would.
pub const TRINO: Engine = Engine {
    name: "trino",
    variable: Some(VARIABLE),
    abilities: &[Can::OverlapWriters, Can::KeepTrailingSpaces, Can::BeACatalog],
    words: POSTGRES.words,
    create: |_, _| {
        borrow("postgresql");
        let nocase = "create collation nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)";
        (POSTGRES.connect)(&behind_trino())
            .run(&format!("drop schema if exists public cascade; create schema public; {nocase}"))
            .unwrap();
        url("postgresql/public")
    },
    connect: |_| (POSTGRES.connect)(&behind_trino()),
    destroy: |_| give_back("postgresql"),
};

pub const ICEBERG: Engine = Engine {
    name: "iceberg",
    variable: Some(VARIABLE),
    abilities: &[Can::HoldNul, Can::KeepTrailingSpaces, Can::IgnoreLengths, Can::BeALake],
    words: &[
        ("text", "varchar"),
        ("double", "double"),
        ("timestamp", "timestamp"),
        ("instant", "timestamp(6) with time zone"),
        ("wide", "decimal(38,10)"),
        ("nocase", "varchar"),
        ("identity", "int"),
        ("insert_unknown_member", "insert into t (sk, v) values (-1, 'unknown')"),
        ("month_of_day", "date_trunc('month', day)"),
        ("utc", "+00:00"),
    ],
    create: |_, _| {
        borrow("iceberg");
        Iceberg.run("drop schema if exists dw cascade; create schema dw").unwrap();
        url("iceberg/dw")
    },
    connect: |_| Box::new(Iceberg),
    destroy: |_| give_back("iceberg"),
};

static LENT: (Mutex<Vec<&str>>, Condvar) = (Mutex::new(Vec::new()), Condvar::new());

fn borrow(catalog: &'static str) {
    LENT.1.wait_while(LENT.0.lock().unwrap(), |lent| lent.contains(&catalog)).unwrap().push(catalog);
}

fn give_back(catalog: &str) {
    LENT.0.lock().unwrap().retain(|lent| *lent != catalog);
    LENT.1.notify_all();
}

fn url(path: &str) -> String {
    format!("{}/{path}", std::env::var(VARIABLE).unwrap())
}

/// The URL of the database that the catalog shows.
pub fn behind_trino() -> String {
    format!("{}/trino", std::env::var("ACCRUE_TEST_POSTGRES").unwrap())
}

/// The script that started it starts it again.
pub fn kill_worker() {
    let worker = std::fs::read_to_string(std::env::var("ACCRUE_TEST_TRINO_WORKER").unwrap()).unwrap();
    assert!(signal("KILL", worker.trim()));
}

pub fn wait_for_worker() {
    wait_until("the worker is back", || send("select count(*) from tpch.tiny.nation").is_ok());
}

/// The statement of a run that has died goes on, and may still commit. One that stalls is ended, as the cluster would
/// do after five minutes.
pub fn wait_for_queries() {
    let running = "select query_id, created < now() - interval '20' second from system.runtime.queries
        where source = 'accrue' and query not like 'select%' and state not in ('FINISHING', 'FINISHED', 'FAILED')";
    wait_until("the cluster is idle", || {
        let Ok(queries) = send(running) else { return false };
        for stalled in queries.iter().filter(|query| query[1].as_deref() == Some("true")) {
            let _ = send(&format!("call system.runtime.kill_query('{}', 'stalled')", stalled[0].as_ref().unwrap()));
        }
        queries.is_empty()
    });
}

struct Iceberg;

type Rows = Vec<Vec<Option<String>>>;

fn send(statement: &str) -> Result<Rows, String> {
    let address = url("v1/statement").replace("trino://test@", "http://");
    let request = ureq::post(address).header("X-Trino-User", "test").header("X-Trino-Time-Zone", "UTC");
    let request = request.header("X-Trino-Catalog", "iceberg").header("X-Trino-Schema", "dw");
    let mut reply = request.header("X-Trino-Client-Capabilities", "PARAMETRIC_DATETIME").send(statement);
    let mut rows = Vec::new();
    loop {
        let page: Value = serde_json::from_reader(reply.unwrap().body_mut().as_reader()).unwrap();
        if let Some(message) = page["error"]["message"].as_str() {
            return Err(message.to_owned());
        }
        let text = |value: &Value| match value {
            Value::Null => None,
            Value::String(text) => Some(text.replace(" UTC", "").replace(":00.000000", ":00")),
            other => Some(other.to_string()),
        };
        let data = page["data"].as_array().into_iter().flatten().filter(|_| statement.starts_with(['s', 'w']));
        rows.extend(data.map(|row| row.as_array().unwrap().iter().map(text).collect()));
        let Some(next) = page["nextUri"].as_str() else { return Ok(rows) };
        reply = ureq::get(next).header("X-Trino-User", "test").call();
    }
}

/// A statement of the tests' common SQL as Trino takes it. Iceberg has no constraints, and text is never a date.
fn respelled(statement: &str) -> String {
    let statement = statement.split(", foreign key").next().unwrap().to_owned()
        + if statement.contains(", foreign key") { ")" } else { "" };
    let piece = |(n, piece): (usize, &str)| match n % 2 {
        0 => piece.replace(" primary key", " not null").replace("numeric(", "decimal("),
        _ if piece.parse::<jiff::civil::DateTime>().is_err() || !piece.contains('-') => format!("'{piece}'"),
        _ => format!("{} '{piece}'", if piece.len() == 10 { "date" } else { "timestamp" }),
    };
    if statement.contains('"') { statement } else { statement.split('\'').enumerate().map(piece).collect() }
}

impl Session for Iceberg {
    fn run(&mut self, sql: &str) -> Result<Rows, String> {
        let (mut rows, mut quote) = (Vec::new(), None);
        let ends = |c: char| {
            quote = if quote == Some(c) { None } else { quote.or("'\"".contains(c).then_some(c)) };
            c == ';' && quote.is_none()
        };
        for statement in sql.split(ends) {
            rows.extend(send(&respelled(statement.trim()))?);
        }
        Ok(rows)
    }
}
