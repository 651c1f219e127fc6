use rusqlite::fallible_iterator::FallibleIterator;
use rusqlite::types::ValueRef;
use rusqlite::{Batch, Connection};

use super::{Can, Engine, Session};

pub const SQLITE: Engine = Engine {
    name: "sqlite",
    variable: None,
    abilities: &[Can::HoldNul, Can::KeepTrailingSpaces, Can::CascadeDeletes],
    words: &[
        ("text", "text"),
        ("double", "real"),
        ("timestamp", "timestamp"),
        ("instant", "timestamptz"),
        ("wide", "decimal_blob(38,10)"),
        ("nocase", "text collate nocase"),
        ("identity", "integer primary key"),
        ("insert_unknown_member", "insert into t (sk, v) values (-1, 'unknown')"),
        ("month_of_day", "date(day, 'start of month')"),
        ("utc", "+00:00"),
    ],
    create: |name, folder| folder.join(format!("{name}.db")).display().to_string(),
    connect: |path| {
        let connection = Connection::open(path).unwrap();
        connection.execute_batch("pragma synchronous = off").unwrap();
        Box::new(connection)
    },
    destroy: |_| {},
};

fn text(value: ValueRef<'_>) -> Option<String> {
    match value {
        ValueRef::Null => None,
        ValueRef::Integer(x) => Some(x.to_string()),
        ValueRef::Real(x) => Some(x.to_string()),
        ValueRef::Text(text) => Some(String::from_utf8_lossy(text).into_owned()),
        ValueRef::Blob(bytes) => Some(bytes.iter().fold("\\x".to_owned(), |text, byte| format!("{text}{byte:02x}"))),
    }
}

impl Session for Connection {
    fn run(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>, String> {
        let (mut statements, mut rows) = (Batch::new(self, sql), Vec::new());
        while let Some(mut statement) = statements.next().map_err(|error| error.to_string())? {
            let found = statement.query_map([], |row| {
                Ok((0..row.as_ref().column_count()).map(|n| text(row.get_ref_unwrap(n))).collect())
            });
            rows.extend(found.and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(|error| error.to_string())?);
        }
        Ok(rows)
    }
}
