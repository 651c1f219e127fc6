//! An incremental ETL loader: it moves rows from operational databases into a warehouse, and can be
//! run again and again with no row duplicated or lost and no value changed in silence.

mod calendar;
mod changes;
mod connectors;
mod control;
mod error;
mod expr;
mod files;
mod inspect;
mod layout;
mod load;
mod names;
mod problem;
mod project;
mod report;
mod runner;
mod source;
mod state;
mod types;

/// The version of Arrow in which [`Project::with_batches`] takes rows.
pub use arrow;
pub use connectors::{Connection, without_password};
pub use control::{Control, Event, Phase};
pub use error::{Error, ErrorKind, Result};
pub use inspect::{ColumnInfo, Preview, TableInfo, preview, tables};
pub use layout::{Rehearsal, TargetInfo};
pub use problem::Problem;
pub use project::{
    Deletes, Environment, Every, Lookup, Mode, OnBadRow, Partition, Pipeline, Project, Settings, draft_project,
    job_settings, read_text,
};
pub use project::{Document, Mapping, Schedule, Transform};
pub use report::{Change, Counts, Report, Status};
pub use runner::{Action, Options};
pub use state::{Reject, Run};

/// A row, or a set of settings, as a JSON object.
pub type Row = serde_json::Map<String, serde_json::Value>;
