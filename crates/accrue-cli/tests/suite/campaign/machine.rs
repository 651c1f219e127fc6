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

    /// Crashes a database's server, and returns once it has recovered.
    pub fn restart(&self, database: &Database) {
        let output = Command::new("bash").arg(self.script(database)).output().unwrap();
        assert!(output.status.success(), "{output:?}");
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
