//! Lets the target start on a large CSV before the whole of it has been surveyed.
//!
//! Where the target fixes every type, a survey settles only decimal marks and the order of day and month. These are
//! guessed from the first rows, and the survey runs beside the reading. If it disagrees, the run starts again.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use super::extras::Extras;
use super::set::Part;
use super::{Files, Format, Options, Seen, Wanted, is_glob, is_zipped, name};
use crate::control::Progress;
use crate::threads::both;
use crate::{Error, ErrorKind, Result};

/// The guess is from so many bytes, of a file that has several times as many.
const HEAD: u64 = 256 << 10;

#[derive(Default)]
pub(super) struct Guess {
    pub wanted: Vec<Option<Wanted>>,
    /// The survey of the whole file, once it has borne the guess out.
    whole: OnceLock<Seen>,
}

impl Files {
    /// The file as its first rows show it, if they leave no doubt. `wanted` gives the target's types for its columns.
    pub fn guess(
        path: &Path,
        options: &Options,
        wanted: impl Fn(&[String]) -> Vec<Option<Wanted>>,
        progress: Progress<'_>,
    ) -> Option<Self> {
        let is_plain = matches!(Format::of(path), Format::Csv | Format::Tsv) && !is_zipped(path) && !is_glob(path);
        path.metadata().ok().filter(|file| is_plain && file.is_file() && file.len() > 4 * HEAD)?;
        let mut bytes = Vec::new();
        File::open(path).ok()?.take(HEAD).read_to_end(&mut bytes).ok()?;
        let mut head = Seen { size: memchr::memrchr(b'\n', &bytes)? as u64 + 1, ..Seen::default() };
        head.survey(path, options, false, &|| Ok(())).ok()?;

        let mut files = Self::of(path, vec![Part::new(path.to_owned(), head.clone())], options.clone()).ok()?;
        let wanted = wanted(&files.names);
        files.settle(&wanted);
        let is_fixed = wanted.iter().all(|wanted| wanted.is_some_and(|wanted| !wanted.can_widen));
        let is_plain = head.extras == Extras::default() && files.readers.iter().all(|reader| reader.doubt.is_none());
        if !is_fixed || head.rows < 100 || !is_plain {
            return None;
        }
        let file = Seen::look(path, options, &[]).ok()?;
        head.tell(path, progress);
        let rows = head.rows * file.size / head.size;
        files.parts[0].seen = Seen { rows, heading: head.heading, profiles: head.profiles, ..file };
        files.guess = Some(Guess::default());
        Some(files)
    }

    pub fn is_guessed(&self) -> bool {
        self.guess.is_some()
    }

    /// What is to be remembered of a guessed file, once it has been read.
    pub fn borne_out(&self) -> Option<Seen> {
        self.guess.as_ref()?.whole.get().cloned()
    }

    /// Runs `read`. Whatever came of it, the result is a conflict if it went by a wrong guess.
    pub(super) fn checking_guess(&self, read: impl FnOnce() -> Result<()>) -> Result<()> {
        let Some(guess) = self.guess.as_ref().filter(|guess| guess.whole.get().is_none()) else { return read() };
        let (path, mut seen, is_cancelled) = (&self.parts[0].path, self.parts[0].seen.clone(), AtomicBool::new(false));
        let go_on = || if is_cancelled.load(Ordering::Relaxed) { Err(Error::cancelled()) } else { Ok(()) };
        let ((), result) = both(
            || seen.survey(path, &self.options, false, &go_on),
            || {
                Ok(read()
                    .inspect_err(|error| is_cancelled.store(error.kind() == ErrorKind::Cancelled, Ordering::Relaxed)))
            },
        )?;
        let mut whole = Self::of(path, vec![Part::new(path.clone(), seen.clone())], self.options.clone())?;
        if whole.names == self.names {
            whole.settle(&guess.wanted);
        }
        if whole.names != self.names
            || seen.extras != Extras::default()
            || !whole.readers.iter().zip(&self.readers).all(|(own, guessed)| own.agrees(guessed))
        {
            return Err(Error::new(ErrorKind::Conflict, format!("{} does not go on as it starts", name(path))));
        }
        guess.whole.get_or_init(|| seen);
        result
    }
}
