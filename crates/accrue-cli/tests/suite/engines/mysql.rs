use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Opts, OptsBuilder, Row, Value};
use tokio::runtime::Runtime;

use super::{Can, Engine, Session};

const VARIABLE: &str = "ACCRUE_TEST_MYSQL";

pub const MYSQL: Engine = Engine {
    name: "mysql",
    variable: Some(VARIABLE),
    abilities: &[
        Can::OverlapWriters,
        Can::HoldNul,
        Can::KeepTrailingSpaces,
        Can::CascadeDeletes,
        Can::SeeEveryDatabase,
    ],
    words: &[
        ("text", "text"),
        ("double", "double"),
        ("timestamp", "datetime(6)"),
        ("instant", "timestamp(6)"),
        ("wide", "decimal(38,10)"),
        ("nocase", "varchar(20) collate utf8mb4_general_ci"),
        ("identity", "int auto_increment primary key"),
        ("insert_unknown_member", "insert into t (sk, v) values (-1, 'unknown')"),
        ("month_of_day", "date_sub(day, interval day(day) - 1 day)"),
        ("utc", ""),
    ],
    create: |name, _| {
        connect(&url("")).run(&format!("create database {name} character set utf8mb4")).unwrap();
        url(name)
    },
    connect,
    destroy: |name| drop(connect(&url("")).run(&format!("drop database {name}"))),
};

fn url(database: &str) -> String {
    format!("{}/{database}", std::env::var(VARIABLE).unwrap())
}

struct Client(Option<Conn>, Runtime);

fn connect(url: &str) -> Box<dyn Session> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let options = OptsBuilder::from_opts(Opts::from_url(url).unwrap()).prefer_socket(false).init(vec![
        "set names utf8mb4, time_zone = '+00:00', sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES'",
        "set session transaction isolation level read committed",
    ]);
    Box::new(Client(Some(runtime.block_on(Conn::new(options)).unwrap()), runtime))
}

fn text(value: Value) -> Option<String> {
    let Value::Bytes(bytes) = value else { return None };
    Some(String::from_utf8_lossy(&bytes).trim_end_matches(".000000").to_owned())
}

impl Session for Client {
    fn run(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>, String> {
        let spellings = [("begin transaction", "begin"), ("datetime(6)(", "datetime("), (" as int)", " as signed)")];
        let sql = spellings.iter().fold(sql.to_owned(), |sql, (standard, own)| sql.replace(standard, own));
        let rows = self.1.block_on(async {
            let (mut result, mut rows) = (self.0.as_mut().unwrap().query_iter(sql).await?, Vec::<Row>::new());
            while !result.is_empty() {
                rows.extend(result.collect::<Row>().await?);
            }
            // An error in the last of several statements comes only now.
            result.drop_result().await.map(|()| rows)
        });
        let rows = rows.map_err(|error: mysql_async::Error| error.to_string())?;
        Ok(rows.into_iter().map(|row| row.unwrap().into_iter().map(text).collect()).collect())
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.1.block_on(self.0.take().unwrap().disconnect());
    }
}
