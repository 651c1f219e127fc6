//! What one run leaves for the next, as JSON in `_accrue_state`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// Stands for everything that decides what a source row becomes. When it changes, nothing below
    /// `version` is trusted.
    pub fingerprint: String,
    /// The target's columns that were loaded, those of them that were loaded without being listed, and the key.
    pub columns: Vec<String>,
    pub copied: Vec<String>,
    pub key: Vec<String>,
    pub rewrites: Option<Rewrites>,
    /// On a cluster, the last surrogate key that was given, and the version of the table that this state is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_surrogate: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,

    pub succeeded_at: Option<jiff::Timestamp>,
    pub rejects: u64,
    pub source: Option<Witness>,
    pub target: Option<Witness>,
    /// How many rows a target with no key had, where a window keeps a run from seeing them all.
    pub target_rows: Option<u64>,
    pub position: Option<Position>,
    pub canaries: Vec<Canary>,
    pub followed: Option<Followed>,
    /// A digest of the dimensions that lookups read.
    pub dimensions: Option<String>,
    /// The files that were loaded.
    pub files: Vec<crate::files::Seen>,
}

/// How a later run can tell what has changed in a source or a target.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Witness {
    /// The database's own [mark](crate::connectors::Mark), and how many rows there were.
    Mark {
        token: String,
        rows: u64,
    },
    /// A hash of each row, in `_accrue_hashes`. There are `entries` of them, which add up to `sum`.
    Hashes {
        entries: u64,
        sum: Option<u64>,
    },
    Digests(Digests),
}

/// The number of rows and the sum of their hashes, by the first day of their period or by "" for none.
pub type Digests = BTreeMap<String, (u64, u64)>;

/// How far a cursor has come.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Position {
    /// Every row before this value has been examined.
    pub settled: Option<String>,
    /// Later values, oldest first, each with the transactions that were open when it was read. It
    /// settles once they have ended.
    pub pending: Vec<(String, Vec<String>)>,
}

/// A row that the target must still have, and with this hash if one is given.
#[derive(Clone, Serialize, Deserialize)]
pub struct Canary {
    pub key: Vec<String>,
    pub hash: Option<String>,
}

/// When each period of a partitioned table was last rewritten, for pipelines that follow it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rewrites {
    /// The id of the run that wrote each revision, for the latest of them, oldest first.
    pub runs: Vec<String>,
    pub revision: u64,
    /// By the period's first day, or by "" for rows with no date.
    pub periods: BTreeMap<String, u64>,
}

/// What a pipeline that follows another has seen.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Followed {
    /// The run of the other that wrote the last revision seen.
    pub run: String,
    /// A digest of the other tables that the query reads.
    pub others: String,
}
