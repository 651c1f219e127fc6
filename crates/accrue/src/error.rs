//! The one error type, whose kind decides the exit code and whether a run is tried again.

use std::fmt;

use crate::Problem;

/// The result of anything in accrue that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a caller can do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The command, project or pipeline is wrong. No row was read.
    Invalid,
    /// A row does not fit the target.
    BadRow,
    /// A lost connection or a deadlock: trying again may succeed.
    Transient,
    /// A unique key in the target refused a row.
    Conflict,
    /// The user stopped the run.
    Cancelled,
    /// Anything else.
    Failed,
}

/// A failure, as a headline and a few labelled lines. It never holds a password.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    notes: Vec<(&'static str, String)>,
    problems: Vec<Problem>,
}

impl Error {
    /// An error of any kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details { kind, message, notes: Vec::new(), problems: Vec::new() }))
    }

    /// An error of kind [`ErrorKind::Failed`].
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    /// An error of kind [`ErrorKind::Invalid`].
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "cancelled; nothing was written")
    }

    /// Adds a labelled line under the headline.
    #[must_use]
    pub fn note(mut self, label: &'static str, text: impl Into<String>) -> Self {
        self.0.notes.push((label, text.into()));
        self
    }

    /// Adds a line that says what to do.
    #[must_use]
    pub fn help(self, text: impl Into<String>) -> Self {
        self.note("help", text)
    }

    /// Says what was being done when the error happened.
    #[must_use]
    pub fn context(mut self, doing: impl fmt::Display) -> Self {
        self.0.message = format!("{doing}: {}", self.0.message);
        self
    }

    /// What a caller can do about the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The headline alone.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The settings at fault, when the error comes from checking a project or a pipeline.
    pub fn problems(&self) -> &[Problem] {
        &self.0.problems
    }
}

impl From<Vec<Problem>> for Error {
    fn from(problems: Vec<Problem>) -> Self {
        let mut error = match problems.as_slice() {
            [only] => Self::invalid(only.to_string()),
            many => {
                let lines: String = many.iter().map(|problem| format!("\n  - {problem}")).collect();
                Self::invalid(format!("{} problems{lines}", many.len()))
            }
        };
        error.0.problems = problems;
        error
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        vec![problem].into()
    }
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::failed(error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        self.0.notes.iter().try_for_each(|(label, text)| write!(f, "\n  {label:6} {text}"))
    }
}

impl std::error::Error for Error {}
