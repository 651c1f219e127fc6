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
//! [`Project::with_batches`] loads Arrow record batches, and [`Connection::extract`] reads into them.
//! Calls block, and must not be made on a thread of an asynchronous runtime.

mod calendar;
mod changes;
mod connectors;
mod control;
mod error;
mod expr;
mod extract;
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
pub use connectors::{Connection, offer_duckdb_library, without_password};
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
