//! A database file as the whole process holds it.
//!
//! DuckDB lets one process write a file or several read it, and its lock does not keep one process from
//! itself. So all connections to a file share one instance, which attaches it with the least rights that
//! any of them needs, and lets go of it when the last one closes.

use std::collections::HashSet;
use std::mem::DropGuard;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use adbc_core::{Database, Driver};
use adbc_driver_manager::{ManagedConnection, ManagedDatabase};

use super::dialect::Sql;
use super::library::{self, execute};
use crate::connectors::Dialect;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hold {
    Nothing,
    /// The file is missing, and an empty database in memory stands in for it.
    StandIn,
    Read,
    Write,
}

pub struct File {
    pub path: PathBuf,
    pub sql: Sql,
    instance: ManagedDatabase,
    state: Mutex<State>,
}

struct State {
    /// The connection that attaches and detaches.
    keeper: ManagedConnection,
    hold: Hold,
    connections: usize,
    /// The statements and transactions under way. The hold changes only while there are none.
    leases: usize,
    locks: HashSet<String>,
}

/// Keeps the file attached as it is, and a named lock held, until it is dropped.
pub struct Lease {
    file: &'static File,
    lock: Option<String>,
}

impl File {
    pub fn at(path: &Path) -> Result<&'static Self> {
        static FILES: Mutex<Vec<&'static File>> = Mutex::new(Vec::new());
        let resolved = |known: &Path| Some(known.canonicalize().ok()?.join(path.strip_prefix(known).ok()?));
        let path: PathBuf = path.ancestors().find_map(resolved).unwrap_or(path.to_owned()).components().collect();
        let mut files = FILES.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(file) = files.iter().find(|file| file.path == path) {
            return Ok(file);
        }
        let instance = library::driver()?.new_database()?;
        let (mut keeper, sql) = (instance.new_connection()?, Sql::for_file(&path));
        let version = library::query(&mut keeper, "select version()")?.remove(0).remove(0).unwrap_or_default();
        let numbers: Vec<u32> = version.split(['v', '.']).filter_map(|number| number.parse().ok()).collect();
        if numbers[..] < [1, 5][..] {
            return Err(library::needs_library(&format!("the one found is {version}")));
        }
        let spill = std::env::temp_dir().join(format!("accrue-{}", uuid::Uuid::new_v4()));
        execute(&mut keeper, &format!("set temp_directory = {}", sql.text(&spill.to_string_lossy())))?;
        execute(&mut keeper, "set autoinstall_known_extensions = false")?;
        // Compressing several row groups at once would leave the source with nowhere to put its rows meanwhile.
        execute(&mut keeper, "set write_buffer_row_group_count = 1")?;
        let state = State { keeper, hold: Hold::Nothing, connections: 0, leases: 0, locks: HashSet::new() };
        files.push(Box::leak(Box::new(Self { path, sql, instance, state: state.into() })));
        Ok(files[files.len() - 1])
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn connect(&self) -> Result<ManagedConnection> {
        let connection = self.instance.new_connection()?;
        self.state().connections += 1;
        Ok(connection)
    }

    /// Notes that a connection has closed.
    pub fn leave(&self) {
        let mut state = self.state();
        state.connections -= 1;
        if state.connections == 0 {
            // What has been committed is in the log, and only its checkpoint can fail.
            let _ = self.detach(&mut state);
        }
    }

    /// A lease with at least `hold`, or `None` while this process is in the way. Another's lock is a transient error.
    pub fn lease(&'static self, hold: Hold, lock: Option<&str>) -> Result<Option<Lease>> {
        let mut state = self.state();
        if state.hold < hold && state.leases > 0 || lock.is_some_and(|lock| state.locks.contains(lock)) {
            return Ok(None);
        }
        if state.hold < hold {
            self.attach(&mut state, hold)?;
        }
        state.leases += 1;
        state.locks.extend(lock.map(str::to_owned));
        Ok(Some(Lease { file: self, lock: lock.map(str::to_owned) }))
    }

    /// An append has work for one thread. If that is one of DuckDB's, the caller spins meanwhile, on a core that the
    /// source needs. So DuckDB goes without threads of its own for as long as the result is kept.
    pub fn work_alone(&'static self) -> Result<impl Drop + use<>> {
        execute(&mut self.state().keeper, "set threads = 1")?;
        // If this fails, later statements are slower at worst.
        Ok(DropGuard::new(self, |file| drop(execute(&mut file.state().keeper, "reset threads"))))
    }

    fn detach(&self, state: &mut State) -> Result<()> {
        state.hold = Hold::Nothing;
        execute(&mut state.keeper, &format!("detach database if exists {}", self.sql.catalog)).map(drop)
    }

    fn attach(&self, state: &mut State, hold: Hold) -> Result<()> {
        self.detach(state)?;
        let mut attach = |path: &Path, rights: &str| {
            let (path, catalog) = (self.sql.text(&path.to_string_lossy()), &self.sql.catalog);
            execute(&mut state.keeper, &format!("attach {path} as {catalog} (type duckdb{rights})"))
        };
        if hold == Hold::Write && !self.path.exists() {
            // A file is made aside and moved into place, because DuckDB refuses one that it finds half made.
            let failed = |error: std::io::Error| Error::failed(format!("{}: {error}", self.path.display()));
            let folder = self.path.parent().unwrap_or(&self.path);
            let aside = std::fs::create_dir_all(folder).and_then(|()| tempfile::tempdir_in(folder)).map_err(failed)?;
            let new = aside.path().join("new.duckdb");
            attach(&new, "")?;
            self.detach(state)?;
            let moved = tempfile::TempPath::try_from_path(new).and_then(|new| Ok(new.persist_noclobber(&self.path)?));
            moved.or_else(|error| if self.path.exists() { Ok(()) } else { Err(failed(error)) })?;
            return self.attach(state, hold);
        }
        let path = if hold == Hold::StandIn { Path::new(":memory:") } else { &self.path };
        attach(path, if hold == Hold::Read { ", read_only" } else { "" })?;
        state.hold = hold;
        Ok(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut state = self.file.state();
        state.leases -= 1;
        self.lock.as_ref().map(|lock| state.locks.remove(lock));
    }
}
