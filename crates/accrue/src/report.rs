//! What a run did, or what `plan` and `verify` found.

use serde::{Deserialize, Serialize};

use crate::{Error, Row};

/// How a pipeline ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Its rows are committed.
    #[default]
    Success,
    /// Nothing was written.
    Failed,
    /// It did not start, because one that it depends on failed or the run was cancelled.
    Skipped,
}

/// Rows, counted by what happened to them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Counts {
    /// Source rows in scope, however few were read: inserted, updated, unchanged, duplicate and rejected together.
    pub rows_extracted: u64,
    /// Inserted and updated together.
    pub rows_loaded: u64,
    /// Rows whose key was new.
    pub rows_inserted: u64,
    /// Rows that changed in place, or that opened a new version.
    pub rows_updated: u64,
    /// Rows that needed no write.
    pub rows_unchanged: u64,
    /// Rows that repeated the key of another, and gave way to it.
    pub rows_duplicate: u64,
    /// Bad rows.
    pub rows_rejected: u64,
    /// Target rows that were deleted, flagged or closed.
    pub rows_deleted: u64,
    /// From `verify`: rows whose values differ, whatever the mode would do about them.
    pub rows_different: u64,
    /// From `verify`: target rows that the source lacks, whatever the mode would do about them.
    pub rows_only_in_target: u64,
    /// Whole rows that were read out of the source.
    pub rows_transferred: u64,
}

impl Counts {
    /// Works out the counts that follow from the others.
    pub(crate) fn settle(&mut self) {
        self.rows_loaded = self.rows_inserted + self.rows_updated;
        let touched = self.rows_loaded + self.rows_duplicate + self.rows_rejected;
        self.rows_extracted = self.rows_extracted.max(touched);
        self.rows_unchanged = self.rows_extracted - touched;
    }
}

/// One row that `plan` or `verify` would have changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// From `plan`: `insert`, `update`, `delete` or `reject`. From `verify`: `missing`, `different`,
    /// `only_in_target` or `reject`.
    pub action: String,
    /// The row's key.
    pub key: Row,
    /// The row in the target.
    pub old: Option<Row>,
    /// The row as the source gives it.
    pub new: Option<Row>,
    /// Why a row is bad.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// The result of one pipeline.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Report {
    /// The pipeline's name.
    pub pipeline: String,
    /// The target table.
    pub table_destination: String,
    /// How it ended.
    pub status: Status,
    /// Why it failed or was skipped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The error itself, with its kind.
    #[serde(skip)]
    pub cause: Option<Error>,
    /// What happened to the rows.
    #[serde(flatten)]
    pub counts: Counts,
    /// The first days of the periods that were rewritten. `None` is the period of rows with no date.
    pub partitions: Vec<Option<jiff::civil::Date>>,
    /// How the changes were found.
    pub strategy: String,
    /// Whether it ignored saved state, as `--full` has it do.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub full: bool,
    /// The time taken.
    pub seconds: f64,
    /// Up to five of the rows written.
    pub sample_data: Vec<Row>,
    /// From `plan` and `verify`: up to five rows for each kind of change.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sample_changes: Vec<Change>,
    /// Whether the target table is yet to be made, so that what reads it cannot be previewed.
    #[serde(skip)]
    pub(crate) awaits_table: bool,
}

impl Report {
    /// Whether `verify` found a row that is missing or different, or that the mode would remove.
    pub fn has_differences(&self) -> bool {
        let counts = &self.counts;
        counts.rows_loaded + counts.rows_different + counts.rows_rejected + counts.rows_deleted > 0
    }
}
