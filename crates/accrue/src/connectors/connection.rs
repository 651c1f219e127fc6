//! Where a source or a target is: what users write for `from` and `to`, checked.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::{Access, Database, ENGINES, Engine, Url, keywords, sqlserver};
use crate::files::{self, Frame};
use crate::names::TableName;
use crate::problem::problem;
use crate::{Error, Problem, Result};

/// A database and the account for it. It has no way to print its password.
#[derive(Clone)]
pub struct Connection {
    engine: &'static Engine,
    place: Place,
}

#[derive(Clone)]
enum Place {
    /// With the text as it was written, by which two connections are compared.
    Server(Box<Url>, String),
    File(PathBuf),
    Memory(Arc<Frame>),
}

impl Connection {
    /// Reads a URL, a connection string, or a path relative to `folder`. Problems are reported against `setting`.
    pub(crate) fn parse(text: &str, folder: &Path, setting: &str) -> Result<Self, Problem> {
        let text = text.trim();
        let server = |engine, url: Result<Url, &str>| match url {
            Ok(url) => Ok(Self { engine, place: Place::Server(Box::new(url), text.to_owned()) }),
            Err(reason) => Err(problem!(
                setting,
                "the URL in {setting} is not valid: {reason}",
                setting = setting,
                reason = reason
            )),
        };
        if let Some(url) = keywords::parse(text) {
            return server(&sqlserver::ENGINE, url);
        }
        let (scheme, rest) = text.split_once(':').unwrap_or_default();
        let scheme = scheme.split('+').next().unwrap_or_default().to_lowercase();
        let ending = Path::new(text).extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let file = |engine, path: &str| {
            let path = std::path::absolute(folder.join(path)).unwrap_or_else(|_| folder.join(path));
            Ok(Self { engine, place: Place::File(path) })
        };
        match ENGINES.iter().copied().find(|engine| engine.schemes.contains(&scheme.as_str())) {
            Some(engine) if scheme == files::ENGINE.schemes[0] => file(engine, rest.trim_prefix("//")),
            // SQLAlchemy writes sqlite:///relative.db and sqlite:////absolute.db.
            Some(engine) if !engine.endings.is_empty() => {
                file(engine, rest.strip_prefix("///").or(rest.strip_prefix("//")).unwrap_or(rest))
            }
            Some(engine) => server(engine, Url::parse(text)),
            None if rest.starts_with("//") => {
                let known = || ENGINES.iter().flat_map(|engine| engine.schemes).copied();
                let schemes = known().collect::<Vec<_>>().join(", ");
                Err(problem!(setting, "{scheme}:// is not one of {schemes}", scheme = scheme, schemes = schemes)
                    .suggest(&scheme, known()))
            }
            None => match ENGINES.iter().copied().find(|engine| engine.endings.contains(&ending.as_str())) {
                Some(engine) => file(engine, text),
                None => Err(problem!(
                    setting,
                    "{setting} is not a URL, a name in [connections], or a file that ends in one of {endings}",
                    setting = setting,
                    endings = ENGINES.iter().flat_map(|engine| engine.endings).copied().collect::<Vec<_>>().join(", "),
                )),
            },
        }
    }

    /// Record batches in memory, as a source.
    pub fn of_batches(schema: SchemaRef, batches: Vec<RecordBatch>) -> Self {
        Self { engine: &files::ENGINE, place: Place::Memory(Arc::new(Frame { schema, batches })) }
    }

    /// Whether it is a database file that is not there, and that a run would make.
    pub fn is_missing_file(&self) -> bool {
        !self.is_flat() && self.path().is_some_and(|path| !path.exists())
    }

    pub(crate) fn frame(&self) -> Option<Arc<Frame>> {
        if let Place::Memory(frame) = &self.place { Some(frame.clone()) } else { None }
    }

    /// Whether it is a file of rows, such as a CSV, or rows in memory, and not a database.
    pub fn is_flat(&self) -> bool {
        self.engine.schemes == files::ENGINE.schemes
    }

    pub(crate) fn url(&self) -> Option<&Url> {
        if let Place::Server(url, _) = &self.place { Some(url) } else { None }
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        if let Place::File(path) = &self.place { Some(path) } else { None }
    }

    /// A file's connection as text that means the same in any folder.
    pub(crate) fn anywhere(&self) -> String {
        format!("{}:{self}", self.engine.schemes[0])
    }

    /// A table's name without the catalog and schema that a URL's path of `catalog/schema` says already.
    pub(crate) fn without_catalog(&self, table: TableName) -> TableName {
        let path = self.url().map(|url| url.path.to_lowercase()).unwrap_or_default();
        let (Some((catalog, own)), Some(schema)) = (path.split_once('/'), &table.schema) else { return table };
        let schema = schema.to_lowercase();
        let schema = schema.strip_prefix(&format!("{catalog}.")).unwrap_or(&schema);
        TableName { schema: (schema != own).then(|| schema.to_owned()), name: table.name }
    }

    /// Whether two connections name one database, under any account.
    pub(crate) fn is_same_place(&self, other: &Self) -> bool {
        match (self.url(), other.url()) {
            (Some(a), Some(b)) => (&a.hosts, &a.path) == (&b.hosts, &b.path),
            _ => self == other,
        }
    }

    pub(crate) fn open(&self, access: Access) -> Result<Box<dyn Database>> {
        (self.engine.open)(self, access).map_err(|error: Error| error.context(format_args!("cannot open {self}")))
    }
}

/// Whether two connections are written alike, account and all.
impl PartialEq for Connection {
    fn eq(&self, other: &Self) -> bool {
        match (&self.place, &other.place) {
            (Place::Server(_, a), Place::Server(_, b)) => a == b,
            (Place::File(a), Place::File(b)) => a == b,
            _ => false,
        }
    }
}

impl fmt::Display for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Server(url, _) => url.fmt(f),
            Place::File(path) => path.display().fmt(f),
            Place::Memory(_) => f.write_str("the frame"),
        }
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Connections that are open and idle, so that a project of many small tables signs in once.
#[derive(Default)]
pub struct Pool(Mutex<Vec<Idle>>);

type Idle = (Connection, Access, Box<dyn Database>);

impl Pool {
    pub fn take(&self, connection: &Connection, access: Access) -> Result<Box<dyn Database>> {
        let mut idle = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match idle.iter().position(|(known, opened_for, _)| known == connection && *opened_for == access) {
            Some(position) => Ok(idle.swap_remove(position).2),
            None => {
                drop(idle);
                connection.open(access)
            }
        }
    }

    /// Takes back a connection that is outside any transaction.
    pub fn give(&self, connection: &Connection, access: Access, database: Box<dyn Database>) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push((connection.clone(), access, database));
    }
}
