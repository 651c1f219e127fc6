//! The servers and the disk, where a campaign has them to itself. `scripts/campaign` sees to that.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::process::Command;

use crate::engines::Database;

/// What is free between two fillings of the disk.
const ROOM: u64 = 96 << 20;

pub struct Machine {
    scratch: PathBuf,
    ballast: File,
}

impl Machine {
    pub fn own() -> Option<Self> {
        let ballast = tempfile::tempfile_in(std::env::var_os("ACCRUE_TEST_DISK")?).unwrap();
        Some(Self { scratch: std::env::var_os("ACCRUE_TEST_SCRATCH")?.into(), ballast })
    }

    fn script(&self, database: &Database) -> PathBuf {
        self.scratch.join(format!("restart-{}", database.engine.name.replace("mysql", "mariadb")))
    }

    pub fn has_server(&self, database: &Database) -> bool {
        self.script(database).exists()
    }

    /// Stops a database's server with `signal`, and returns once it has recovered.
    pub fn restart(&self, database: &Database, signal: &str) {
        let output = Command::new("bash").arg(self.script(database)).env("SIGNAL", signal).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }

    /// A crash on a full disk can leave MariaDB the file of a table that was never made, which keeps its name taken.
    /// No run may be under way, since a table that is being made looks the same.
    pub fn remove_strays(&self) {
        let entries = |folder: PathBuf| folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
        let is_stray =
            |file: &PathBuf| file.extension() == Some("ibd".as_ref()) && !file.with_extension("frm").exists();
        let files = entries(self.scratch.join("mariadb/data")).flat_map(entries);
        files.filter(is_stray).for_each(|file| std::fs::remove_file(file).unwrap());
    }

    /// Leaves `free` bytes on the disk.
    pub fn fill_disk(&self, free: u64) {
        let mut ballast = &self.ballast;
        ballast.seek(SeekFrom::End(0)).unwrap();
        let megabyte = vec![0; 1 << 20];
        while ballast.write_all(&megabyte).is_ok() {}
        self.free(free);
    }

    pub fn clear_disk(&self) {
        self.free(ROOM);
    }

    fn free(&self, bytes: u64) {
        self.ballast.set_len(self.ballast.metadata().unwrap().len().saturating_sub(bytes)).unwrap();
    }
}
