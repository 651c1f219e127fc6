use ::postgres::{Client, NoTls, SimpleQueryMessage};

use super::{Can, Engine, Session};

const VARIABLE: &str = "ACCRUE_TEST_POSTGRES";

pub const POSTGRES: Engine = Engine {
    name: "postgres",
    variable: Some(VARIABLE),
    abilities: &[Can::OverlapWriters, Can::HoldInfinity, Can::KeepTrailingSpaces, Can::CascadeDeletes],
    words: &[
        ("text", "text"),
        ("double", "double precision"),
        ("timestamp", "timestamp"),
        ("instant", "timestamptz"),
        ("wide", "numeric(38,10)"),
        ("nocase", "text collate nocase"),
        ("identity", "int generated always as identity primary key"),
        ("insert_unknown_member", "insert into t (sk, v) overriding system value values (-1, 'unknown')"),
        ("month_of_day", "cast(date_trunc('month', day) as date)"),
        ("utc", "+00:00"),
    ],
    create: |name, _| {
        connect(&url("postgres")).run(&format!("create database {name}")).unwrap();
        let nocase = "create collation nocase (provider = icu, locale = 'und-u-ks-level2', deterministic = false)";
        connect(&url(name)).run(nocase).unwrap();
        url(name)
    },
    connect,
    destroy: |name| drop(connect(&url("postgres")).run(&format!("drop database {name} with (force)"))),
};

fn url(database: &str) -> String {
    format!("{}/{database}", std::env::var(VARIABLE).unwrap())
}

fn connect(url: &str) -> Box<dyn Session> {
    Box::new(Client::connect(&format!("{url}?options=-c%20timezone%3DUTC"), NoTls).unwrap())
}

impl Session for Client {
    fn run(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>, String> {
        let rows =
            self.simple_query(sql).map_err(|error| format!("{error:?}"))?.into_iter().filter_map(
                |message| match message {
                    SimpleQueryMessage::Row(row) => {
                        Some((0..row.len()).map(|n| row.get(n).map(str::to_owned)).collect())
                    }
                    _ => None,
                },
            );
        Ok(rows.collect())
    }
}
