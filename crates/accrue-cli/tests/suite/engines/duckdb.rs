use std::error::Error;
use std::sync::LazyLock;

use adbc_core::options::AdbcVersion;
use adbc_core::{Connection, Database, Driver, Statement};
use adbc_driver_manager::{ManagedConnection, ManagedDatabase, ManagedDriver};
use arrow::array::AsArray;

use super::{Can, Engine, Session};
use crate::world::wait_until;

const VARIABLE: &str = "ACCRUE_LIBDUCKDB";

pub const DUCKDB: Engine = Engine {
    name: "duckdb",
    variable: Some(VARIABLE),
    abilities: &[Can::HoldNul, Can::KeepTrailingSpaces, Can::HoldInfiniteFloats, Can::IgnoreLengths],
    words: &[
        ("text", "varchar"),
        ("double", "double"),
        ("timestamp", "timestamp"),
        ("instant", "timestamptz"),
        ("wide", "decimal(38,10)"),
        ("nocase", "varchar collate nocase"),
        ("identity", "int default nextval('numbers') primary key"),
        ("insert_unknown_member", "insert into t (sk, v) values (-1, 'unknown')"),
        ("month_of_day", "cast(date_trunc('month', day) as date)"),
        ("utc", "+00:00"),
    ],
    create: |name, folder| folder.join(format!("{name}.duckdb")).display().to_string(),
    connect: |path| Box::new(File(path.to_owned(), INSTANCE.new_connection().unwrap())),
    destroy: |_| {},
};

static INSTANCE: LazyLock<ManagedDatabase> = LazyLock::new(|| {
    let library = std::env::var(VARIABLE).unwrap();
    let driver = ManagedDriver::load_dynamic_from_filename(library, Some(b"duckdb_adbc_init"), AdbcVersion::V110);
    driver.unwrap().new_database().unwrap()
});

/// Has its file open only while it runs something, because one process at a time may.
struct File(String, ManagedConnection);

type Rows = Vec<Vec<Option<String>>>;

impl File {
    fn send(&mut self, sql: &str) -> Result<Rows, Box<dyn Error>> {
        let is_query = sql.starts_with("select");
        let mut statement = self.1.new_statement()?;
        statement.set_sql_query(if is_query {
            format!("select columns(*)::varchar from ({sql})")
        } else {
            sql.into()
        })?;
        let mut rows = Vec::new();
        for batch in statement.execute()?.filter(|_| is_query) {
            let batch = batch?;
            let cell = |row, column: usize| Some(batch.column(column).as_string::<i32>().iter().nth(row)??.to_owned());
            rows.extend((0..batch.num_rows()).map(|row| (0..batch.num_columns()).map(|n| cell(row, n)).collect()));
        }
        Ok(rows)
    }
}

impl Session for File {
    fn run(&mut self, sql: &str) -> Result<Rows, String> {
        let is_part = |c: char| c.is_alphanumeric() || "_\"".contains(c);
        let quote_keyword = |word: &str| match word.trim_end_matches(|c| !is_part(c)) {
            "at" => word.replacen("at", "\"at\"", 1),
            _ => word.to_owned(),
        };
        let mut sql: String = sql.split_inclusive(|c| !is_part(c)).map(quote_keyword).collect();
        if sql.contains("nextval('numbers')") {
            sql.insert_str(0, "create sequence if not exists numbers; ");
        }
        // DuckDB cannot add a column and its constraint at once.
        if sql.starts_with("alter table") {
            sql = sql.replace(" not null", "");
        }
        let name = format!("file_{}", fastrand::u64(..));
        let attach = format!("attach '{}' as {name}; use {name}; set timezone = 'UTC'", self.0);
        // Another test's statement may keep a file that was detached open for a moment.
        wait_until("the file is free", || match self.send(&attach) {
            Err(error) if error.to_string().contains("already attached") => false,
            attached => attached.map(|_| true).unwrap(),
        });
        let rows = self.send(&sql).map_err(|error| error.to_string());
        self.send(&format!("use memory; detach {name}")).unwrap();
        rows
    }
}
