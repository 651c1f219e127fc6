//! What is remembered of a file, so that it is not read again while it stays the same.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::extras::{Choice, Extras, Search};
use super::grid::{self, Heading};
use super::profile::Profile;
use super::{Format, Options, name, totals, unreadable};
use crate::Result;
use crate::control::Progress;
use crate::threads::both;

/// Some file systems keep times no finer than this, so a file so new may change again unnoticed.
const TICK: Duration = Duration::from_secs(2);
const LARGE: u64 = 1 << 20;

/// Fails once the work is no longer wanted.
type GoOn<'a> = &'a (dyn Fn() -> Result<()> + Sync);

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Seen {
    pub(super) path: String,
    /// Changes whenever the file is written.
    pub(super) stamp: Option<String>,
    pub(super) size: u64,
    pub(super) hash: String,
    /// Its extras count too, so that a row keeps its number whatever becomes of those.
    pub rows: u64,
    /// A hash of the settings with which the rest was found.
    pub(super) read_as: u64,
    pub(super) heading: Heading,
    pub(super) profiles: Vec<Profile>,
    pub(super) extras: Extras,
    /// For a file that is gone: whether the target may have lost rows of it since.
    pub(super) is_doubted: bool,
    pub print: Option<Print>,
}

/// The hashes of a file's rows that `append` has saved, to tell what the file gains when it is rewritten.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Print {
    /// What they are saved under.
    pub id: u64,
    pub rows: u64,
    pub first: u64,
    pub last: u64,
}

impl Seen {
    /// A file's size and hash. It is read for them only if it is not one of `known`.
    pub(super) fn look(path: &Path, options: &Options, known: &[Self]) -> Result<Self> {
        let metadata = path.metadata().map_err(|error| unreadable(path, error))?;
        let mut seen =
            Self { path: path.display().to_string(), stamp: stamp(&metadata), size: metadata.len(), ..Self::default() };
        seen.read_as = xxh3_64(format!("{} {:?} {options:?}", env!("CARGO_PKG_VERSION"), Format::of(path)).as_bytes());
        seen.hash = match known
            .iter()
            .find(|known| known.path == seen.path && known.stamp.is_some() && known.stamp == seen.stamp)
        {
            Some(known) => known.hash.clone(),
            None => hash_file(path, seen.size)?,
        };
        Ok(seen)
    }

    /// Reads the file for its heading, its number of rows, its extras and the profiles of its columns.
    pub(super) fn survey(&mut self, path: &Path, options: &Options, is_awaited: bool, go_on: GoOn<'_>) -> Result<()> {
        let has_labels = self.profile(path, options, is_awaited, go_on)?;
        let is_suspect = has_labels || self.heading.may_recur || self.profiles.iter().any(Profile::has_odd_value);
        if !is_suspect || options.extra_rows == Some(Choice::Keep) || Format::of(path) == Format::JsonLines {
            return Ok(());
        }
        let mut search = Search::new(self.heading.names.clone(), &self.profiles, has_labels);
        grid::read(path, self.size, options, &mut |row| {
            search.add(row);
            go_on()
        })?;
        self.extras = search.verdict(options);
        let names = search.names;
        if let Some(notice) = self.extras.notice() {
            self.profile(path, options, is_awaited, go_on)?;
            self.heading.names = names;
            self.heading.notices.push(notice);
        }
        Ok(())
    }

    /// Says whether a row has the label of a total.
    fn profile(&mut self, path: &Path, options: &Options, is_awaited: bool, go_on: GoOn<'_>) -> Result<bool> {
        // Cells cost more to judge than to find. So while nothing can be loaded, two threads both read a large CSV,
        // and each judges every other row.
        let is_shared = is_awaited && self.size > LARGE && matches!(Format::of(path), Format::Csv | Format::Tsv);
        let share = |own: u64| {
            let (mut rows, mut profiles, mut flaw, mut has_labels) = (0u64, Vec::new(), None, false);
            let heading = grid::read(path, self.size, options, &mut |row| {
                rows += 1;
                let is_own = (!is_shared || rows % 2 == own) && !self.extras.has(row.line);
                has_labels |= is_own && totals::label(row.cells).is_some();
                if let Some(reason) = row.flaw {
                    flaw.get_or_insert_with(|| format!("at line {}, {reason}", row.line));
                } else if is_own {
                    profiles.resize_with(profiles.len().max(row.cells.len()), Profile::default);
                    profiles.iter_mut().zip(row.cells).for_each(|(profile, cell)| profile.add(cell, &options.dates));
                }
                if rows % 8192 == 0 { go_on() } else { Ok(()) }
            })?;
            match flaw.filter(|_| heading.names.is_empty()) {
                Some(flaw) => Err(unreadable(path, flaw)),
                None => Ok((heading, rows, profiles, has_labels)),
            }
        };
        let (other, own) = both(|| is_shared.then(|| share(0)).transpose(), || share(1))?;
        let has_labels;
        (self.heading, self.rows, self.profiles, has_labels) = own;
        let (.., others, others_have_labels) = other.unwrap_or_default();
        let width = self.profiles.len().max(others.len()).max(self.heading.names.len());
        self.heading.names.resize(width, String::new());
        self.profiles.resize_with(width, Profile::default);
        self.profiles.iter_mut().zip(&others).for_each(|(profile, other)| profile.merge(other));
        Ok(has_labels || others_have_labels)
    }

    /// Says what the survey passed over.
    pub(super) fn tell(&self, path: &Path, progress: Progress<'_>) {
        self.heading.notices.iter().for_each(|notice| progress.notice(&format!("{}: {notice}", name(path))));
    }

    /// Whether the file still starts with the bytes that were seen.
    pub(super) fn is_current(&self, path: &Path) -> Result<bool> {
        let is_untouched = self.stamp.is_some() && path.metadata().is_ok_and(|now| stamp(&now) == self.stamp);
        Ok(is_untouched || hash_file(path, self.size)? == self.hash)
    }

    /// Whether a row that was left out of `earlier`, which is this file's start, has turned out to be data.
    pub(super) fn takes_back(&self, earlier: &Self) -> bool {
        !earlier.extras.lines.iter().all(|&line| self.extras.has(line))
    }

    /// Whether the file at `path` is this one with whole lines added.
    pub(super) fn has_grown_into(&self, path: &Path) -> Result<bool> {
        let at_a_break = || -> io::Result<bool> {
            let (mut file, mut pair) = (File::open(path)?, [0; 2]);
            io::Seek::seek(&mut file, io::SeekFrom::Start(self.size.saturating_sub(1)))?;
            file.read_exact(&mut pair)?;
            // UTF-16 ends a line with a zero, and gzip starts a further member with 0x1f.
            Ok(matches!(pair, [b'\n' | b'\r' | 0, _] | [_, b'\n' | b'\r' | 0x1f]))
        };
        Ok(at_a_break().unwrap_or(false) && hash_file(path, self.size)? == self.hash)
    }

    /// Only what tells that a file was loaded, for one that is gone.
    pub(super) fn trace(&self, is_doubted: bool) -> Self {
        let is_doubted = is_doubted || self.is_doubted;
        Self { stamp: None, read_as: 0, heading: Heading::default(), profiles: Vec::new(), is_doubted, ..self.clone() }
    }
}

fn stamp(metadata: &Metadata) -> Option<String> {
    let modified = metadata.modified().ok().filter(|time| time.elapsed().is_ok_and(|age| age > TICK))?;
    // Programs can set the time of modification, and not that of the last change.
    #[cfg(unix)]
    let identity = {
        use std::os::unix::fs::MetadataExt;
        (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
    };
    #[cfg(not(unix))]
    let identity = metadata.created().ok();
    Some(format!("{:x}", xxh3_64(format!("{} {modified:?} {identity:?}", metadata.len()).as_bytes())))
}

fn hash_file(path: &Path, size: u64) -> Result<String> {
    File::open(path).and_then(|file| hash(file.take(size))).map_err(|error| unreadable(path, error))
}

pub(super) fn hash(mut reader: impl Read) -> io::Result<String> {
    let (mut hasher, mut buffer) = (Xxh3::new(), vec![0; 128 << 10]);
    loop {
        match reader.read(&mut buffer)? {
            0 => return Ok(format!("{:032x}", hasher.digest128())),
            read => hasher.update(&buffer[..read]),
        }
    }
}
