//! The databases under test, reached through drivers of their own and not through accrue.

mod duckdb;
mod mysql;
mod postgres;
mod sqlite;
mod sqlserver;
pub mod trino;

use std::cell::RefCell;
use std::path::Path;

pub use self::duckdb::DUCKDB;
pub use self::mysql::MYSQL;
pub use self::postgres::POSTGRES;
pub use self::sqlite::SQLITE;
pub use self::sqlserver::SQLSERVER;
pub use self::trino::{ICEBERG, TRINO, behind_trino};

pub const ENGINES: &[&Engine] = &[&POSTGRES, &SQLITE, &MYSQL, &DUCKDB, &SQLSERVER];

/// What an engine can do that some cannot.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Can {
    /// Keep one writer's transaction open while another commits.
    OverlapWriters,
    /// Store NaN, and infinite dates.
    HoldInfinity,
    HoldNul,
    /// Tell apart keys that differ only in trailing spaces.
    KeepTrailingSpaces,
    CascadeDeletes,
    /// Store NaN and infinity in floats and dates, though not in decimals.
    HoldInfiniteFloats,
    /// Take any length of text in a `varchar(n)`.
    IgnoreLengths,
    /// See the open transactions of the whole server, which holds a cursor back while other tests write.
    SeeEveryDatabase,
    /// Be only a view of another database, with names in lower case and no snapshot that spans statements.
    BeACatalog,
    /// Do without transactions, constraints, defaults and collations, as Iceberg does.
    BeALake,
}

pub struct Engine {
    pub name: &'static str,
    /// The variable that names its server, if it needs one.
    pub variable: Option<&'static str>,
    pub abilities: &'static [Can],
    /// What the `{words}` in tests' SQL stand for. PostgreSQL's list shows what each means.
    pub words: &'static [(&'static str, &'static str)],
    /// Makes an empty database called `name`, in `folder` if it is a file, and returns its URL.
    pub create: fn(name: &str, folder: &Path) -> String,
    pub connect: fn(url: &str) -> Box<dyn Session>,
    pub destroy: fn(name: &str),
}

impl Engine {
    pub fn is_available(&self) -> bool {
        self.variable.is_none_or(|variable| std::env::var(variable).is_ok_and(|value| !value.is_empty()))
    }
}

pub trait Session {
    /// Runs statements, and returns the rows of those that have any, as text.
    fn run(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>, String>;
}

/// An empty database that lasts as long as a test.
pub struct Database {
    pub engine: &'static Engine,
    pub url: String,
    name: String,
    session: RefCell<Option<Box<dyn Session>>>,
}

impl Database {
    pub fn new(engine: &'static Engine, folder: &Path) -> Self {
        let name = format!("accrue_{:016x}", fastrand::u64(..));
        Self { engine, url: (engine.create)(&name, folder), name, session: RefCell::default() }
    }

    pub fn can(&self, ability: Can) -> bool {
        self.engine.abilities.contains(&ability)
    }

    /// A further connection, for a transaction that stays open.
    pub fn session(&self) -> Box<dyn Session> {
        (self.engine.connect)(&self.url)
    }

    /// Has the next statement sign in again, as it must after a restart of the server.
    pub fn hang_up(&self) {
        self.session.take();
    }

    pub fn fill_words(&self, sql: &str) -> String {
        let fill = |sql: String, (word, meaning): &(&str, &str)| sql.replace(&format!("{{{word}}}"), meaning);
        self.engine.words.iter().fold(sql.to_owned(), fill)
    }

    pub fn attempt(&self, sql: &str) -> Result<Vec<Vec<Option<String>>>, String> {
        self.session.borrow_mut().get_or_insert_with(|| self.session()).run(&self.fill_words(sql))
    }

    #[track_caller]
    pub fn run(&self, sql: &str) {
        self.rows(sql);
    }

    /// The result as `a|b; c|d`, with `~` for NULL.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> String {
        let rows = self.attempt(sql).unwrap_or_else(|error| panic!("{error}\nin {sql}"));
        let row = |row: Vec<Option<String>>| {
            row.into_iter().map(|value| value.unwrap_or("~".to_owned())).collect::<Vec<_>>().join("|")
        };
        rows.into_iter().map(row).collect::<Vec<_>>().join("; ")
    }

    #[track_caller]
    pub fn holds(&self, sql: &str, expected: &str) {
        assert_eq!(self.rows(sql), expected, "{sql}");
    }

    pub fn has_table(&self, name: &str) -> bool {
        self.attempt(&format!("select count(*) from {name}")).is_ok()
    }

    /// Inserts a row for each number, with `{n}` in `values` standing for it.
    #[track_caller]
    pub fn fill(&self, table: &str, numbers: std::ops::RangeInclusive<u32>, values: &str) {
        let rows: Vec<String> = numbers.map(|n| format!("({})", values.replace("{n}", &n.to_string()))).collect();
        rows.chunks(1000).for_each(|rows| self.run(&format!("insert into {table} values {}", rows.join(", "))));
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.hang_up();
        (self.engine.destroy)(&self.name);
    }
}
