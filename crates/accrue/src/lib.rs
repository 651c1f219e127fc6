//! An incremental ETL loader: it moves rows from operational databases into a warehouse, and can be
//! run again and again with no row duplicated or lost and no value changed in silence.
//!
//! A [`Project`] comes from a project file, or from the settings of one pipeline. Running it gives a
//! [`Report`] for each pipeline. A [`Control`] follows a run, and can cancel it from another thread.
//!
//! ```
//! use accrue::{Control, Options, Project, Status};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("accrue.toml");
//! # let shop = rusqlite::Connection::open(folder.path().join("shop.db"))?;
//! # shop.execute_batch("create table orders (id integer primary key); insert into orders values (1), (2)")?;
//! let text = r#"
//!     [pipelines.orders]
//!     from = "shop.db"
//!     to = "warehouse.db"
//!     table = "orders"
//!     mode = "upsert"
//! "#;
//! let project = Project::parse(text, &path)?;
//! assert_eq!(project.check(&[])?, []);
//!
//! for inserted in [2, 0] {
//!     let report = project.run(&[], &Options::default(), &Control::default())?.remove(0);
//!     assert_eq!((report.status, report.counts.rows_inserted), (Status::Success, inserted));
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! One pipeline needs no file. Its settings are a JSON object, with the names that the project file uses:
//!
//! ```
//! use accrue::{Control, ErrorKind, Options, Project, Row};
//! use serde_json::json;
//!
//! # let folder = tempfile::tempdir()?;
//! # let (csv, warehouse) = (folder.path().join("orders.csv"), folder.path().join("warehouse.db"));
//! std::fs::write(&csv, "id,total\n1,9.80\n,0.50\n")?;
//! let settings: Row = serde_json::from_value(json!({ "from": csv, "to": warehouse, "key": "id" }))?;
//! let project = Project::empty(folder.path())?.with_only(settings);
//!
//! // A pipeline that fails says so in its report. Here a key is NULL, and nothing is written.
//! let report = project.run(&[], &Options::default(), &Control::default())?.remove(0);
//! assert_eq!(report.cause.map(|error| error.kind()), Some(ErrorKind::BadRow));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Get a project | [`Project::open`], [`Project::parse`], [`Project::with_only`], and [`job_settings`] for a job |
//! | Check, run, plan or verify it | [`Project::check`], [`Project::run`] with [`Options`] |
//! | Follow or cancel a run | [`Control`], [`Event`] |
//! | Load or read Arrow record batches | [`Project::with_batches`], [`Connection::extract`] |
//! | Look into a database | [`tables`], [`preview`], [`Connection::history`], [`Connection::rejects`] |
//! | Build an editor, as the dashboard does | [`Document`], [`Project::rehearse`] |
//!
//! Calls block, and must not be made on a thread of an asynchronous runtime.

mod calendar;
mod changes;
mod connectors;
mod control;
mod error;
mod expr;
mod extract;
mod files;
#[cfg(test)]
mod fuzz;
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
mod threads;
mod types;

/// The version of Arrow in which [`Project::with_batches`] takes rows.
pub use arrow;
pub use connectors::Connection;
pub use control::{Control, Event, Phase};
pub use error::{Error, ErrorKind, Result};
pub use inspect::{ColumnInfo, Preview, TableInfo, preview, tables};
pub use layout::{Rehearsal, TargetInfo};
pub use problem::Problem;
pub use project::{Deletes, Every, Lookup, Mode, OnBadRow, Partition, Pipeline, Project, Settings, job_settings};
pub use project::{Document, Environment, Mapping, Schedule, Transform};
pub use report::{Change, Counts, Report, Status};
pub use runner::{Action, Options};
pub use state::{Reject, Run};

// What only the command, the server and the Python package need.
#[doc(hidden)]
pub use connectors::{offer_duckdb_library, without_password};
#[doc(hidden)]
pub use project::{draft_project, read_text};

/// A row, or a set of settings, as a JSON object.
pub type Row = serde_json::Map<String, serde_json::Value>;
