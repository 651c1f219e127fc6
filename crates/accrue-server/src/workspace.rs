//! The project in force. A changed file takes its place, unless the file is broken.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use accrue::{Error, Project, Result};
use jiff::Timestamp;

use crate::lock;

/// One reading of the project file.
pub struct Edition {
    pub project: Project,
    /// For each pipeline, the positions of those that must succeed before it.
    pub needs: Vec<Vec<usize>>,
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
        let written_at = stamp(path).and_then(|(time, _)| time.try_into().ok()).unwrap_or_else(Timestamp::now);
        Ok(Self { needs: project.needs(), project, written_at })
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.project.pipelines().iter().position(|pipeline| pipeline.name == name)
    }

    /// The name of a pipeline, and of all that depend on it.
    pub fn with_dependants(&self, name: &str) -> Vec<&String> {
        let (mut found, mut next) = (Vec::from_iter(self.position(name)), 0);
        while let Some(&own) = found.get(next) {
            let is_new = |other: &usize| self.needs[*other].contains(&own) && !found.contains(other);
            found.extend((0..self.needs.len()).filter(is_new).collect::<Vec<_>>());
            next += 1;
        }
        found.into_iter().map(|own| &self.project.pipelines()[own].name).collect()
    }
}

/// When a file was written, and its size.
type Stamp = Option<(SystemTime, u64)>;

fn stamp(path: &Path) -> Stamp {
    let file = path.metadata().ok()?;
    Some((file.modified().ok()?, file.len()))
}

pub struct Workspace {
    path: PathBuf,
    /// The project file and `.env` as they were when last read. It is held while they are read.
    seen: Mutex<[Stamp; 2]>,
    edition: Mutex<Arc<Edition>>,
}

impl Workspace {
    /// Fails if the file is broken, since there is no older one to fall back on.
    pub fn open(path: &Path) -> Result<Self> {
        let seen = Mutex::new(stamps(path));
        let text = if path.exists() { accrue::read_text(path)? } else { String::new() };
        Ok(Self { path: path.to_owned(), seen, edition: Mutex::new(Arc::new(Edition::parse(&text, path)?)) })
    }

    pub fn edition(&self) -> Arc<Edition> {
        Arc::clone(&lock(&self.edition))
    }

    /// Reads the file again if it has changed, and then says how that went.
    pub fn refresh(&self) -> Option<Result<(), Error>> {
        let (mut seen, stamps) = (lock(&self.seen), stamps(&self.path));
        if std::mem::replace(&mut *seen, stamps) == stamps {
            return None;
        }
        let read = accrue::read_text(&self.path).and_then(|text| Edition::parse(&text, &self.path));
        Some(read.map(|edition| *lock(&self.edition) = Arc::new(edition)))
    }
}

fn stamps(path: &Path) -> [Stamp; 2] {
    [stamp(path), stamp(&path.with_file_name(".env"))]
}
