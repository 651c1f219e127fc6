//! The project in force, and its files. A changed file takes its place, unless the file is broken.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use accrue::{Document, Environment, Error, Project, Result, Schedule};
use jiff::Timestamp;

use crate::lock;

/// One reading of the project file.
pub struct Edition {
    pub project: Project,
    pub document: Document,
    /// For each pipeline, the positions of those that must succeed before it.
    pub needs: Vec<Vec<usize>>,
    /// For each pipeline, its full schedule and its ordinary one.
    pub schedules: Vec<[Option<Schedule>; 2]>,
    /// When the file was written.
    pub written_at: Timestamp,
}

impl Edition {
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let project = Project::parse(text, path)?;
        let mut problems = project.problems();
        problems.extend(project.webhook().err().iter().flat_map(|error| error.problems().to_vec()));
        if !problems.is_empty() {
            return Err(problems.into());
        }
        let document = Document::parse(text, &path.display().to_string())?;
        let written_at = stamp(path).and_then(|(time, _)| time.try_into().ok()).unwrap_or_else(Timestamp::now);
        let schedules = project.pipelines().iter().map(|own| [true, false].map(|full| own.schedule(full))).collect();
        Ok(Self { needs: project.needs(), schedules, project, document, written_at })
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.project.pipelines().iter().position(|pipeline| pipeline.name == name)
    }

    /// When a pipeline runs next: on its own schedules, or after one that it depends on.
    pub fn next_run(&self, own: usize, now: Timestamp) -> Option<Timestamp> {
        let upstream = reach(own, |own| self.needs[own].clone());
        let schedules = upstream.iter().flat_map(|&own| &self.schedules[own]).flatten();
        schedules.filter_map(|schedule| schedule.next_after(now)).min()
    }

    /// The name of a pipeline, and of all that depend on it.
    pub fn with_dependants(&self, name: &str) -> Vec<&String> {
        let needing = |own: usize| (0..self.needs.len()).filter(|&other| self.needs[other].contains(&own)).collect();
        let found = self.position(name).map(|own| reach(own, needing)).unwrap_or_default();
        found.into_iter().map(|own| &self.project.pipelines()[own].name).collect()
    }
}

/// `start`, and all that any number of steps lead to.
fn reach(start: usize, step: impl Fn(usize) -> Vec<usize>) -> BTreeSet<usize> {
    let (mut found, mut waiting) = (BTreeSet::new(), vec![start]);
    while let Some(own) = waiting.pop() {
        if found.insert(own) {
            waiting.extend(step(own));
        }
    }
    found
}

/// When a file was written, and its size.
type Stamp = Option<(SystemTime, u64)>;

fn stamp(path: &Path) -> Stamp {
    let file = path.metadata().ok()?;
    Some((file.modified().ok()?, file.len()))
}

fn stamps(path: &Path) -> [Stamp; 2] {
    [stamp(path), stamp(&path.with_file_name(".env"))]
}

fn read_if_any(path: &Path) -> Result<String> {
    if path.exists() { accrue::read_text(path) } else { Ok(String::new()) }
}

pub struct Workspace {
    path: PathBuf,
    /// The project file and `.env` as they were when last read. It is held while they are read or edited.
    seen: Mutex<[Stamp; 2]>,
    edition: Mutex<Arc<Edition>>,
    breakage: Mutex<Option<Error>>,
}

impl Workspace {
    /// Fails if the file is broken, since there is no older one to fall back on.
    pub fn open(path: &Path) -> Result<Self> {
        let seen = Mutex::new(stamps(path));
        let edition = Mutex::new(Arc::new(Edition::parse(&read_if_any(path)?, path)?));
        Ok(Self { path: path.to_owned(), seen, edition, breakage: Mutex::default() })
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    pub fn edition(&self) -> Arc<Edition> {
        Arc::clone(&lock(&self.edition))
    }

    /// Why the file is not the edition in force.
    pub fn breakage(&self) -> Option<Error> {
        lock(&self.breakage).clone()
    }

    /// Reads the file again if it has changed, and then says how that went.
    pub fn refresh(&self) -> Option<Result<()>> {
        let (mut seen, stamps) = (lock(&self.seen), stamps(&self.path));
        let before = std::mem::replace(&mut *seen, stamps);
        if before == stamps || before[0].is_none() && stamps[0].is_none() {
            return None;
        }
        let read = accrue::read_text(&self.path).and_then(|text| Edition::parse(&text, &self.path));
        *lock(&self.breakage) = read.as_ref().err().cloned();
        Some(read.map(|edition| *lock(&self.edition) = Arc::new(edition)))
    }

    /// The file as it is at this moment.
    pub fn document(&self) -> Result<Document> {
        Document::parse(&read_if_any(&self.path)?, &self.path.display().to_string())
    }

    /// Applies a change to the file as it is at this moment, and writes the result unless that is broken.
    pub fn edit<E: From<Error>>(&self, change: impl FnOnce(&mut Document) -> Result<(), E>) -> Result<Edition, E> {
        let (_editing, before) = (lock(&self.seen), stamp(&self.path));
        let mut document = self.document()?;
        change(&mut document)?;
        let text = document.to_string();
        let edition = Edition::parse(&text, &self.path)?;
        if stamp(&self.path) != before {
            return Err(Error::failed("the project file changed while it was being saved; save again").into());
        }
        replace(&self.path, &text, false)?;
        Ok(edition)
    }

    /// Sets a variable in `.env`.
    pub fn set_variable(&self, name: &str, value: &str) -> Result<()> {
        let path = self.path.with_file_name(".env");
        replace(&path, &Environment::assign(&read_if_any(&path)?, name, value)?, true)
    }
}

/// Writes a file so that a reader finds the old text or the new. One that `is_secret` only its owner may read.
fn replace(path: &Path, text: &str, is_secret: bool) -> Result<()> {
    let write = || {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        // Temporary files are private, unless they are opened as any other file would be.
        let mut file = if is_secret {
            tempfile::NamedTempFile::new_in(folder)?
        } else {
            tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?
        };
        if let Some(old) = path.metadata().ok().filter(|_| !is_secret) {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(&path).map(drop).map_err(|refusal| refusal.error)
    };
    write().map_err(|error: std::io::Error| Error::failed(format!("cannot write {}: {error}", path.display())))
}
