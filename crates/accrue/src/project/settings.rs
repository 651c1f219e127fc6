//! A pipeline's settings, as a project file, flags, a job or a form give them.

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize};

use crate::problem::problem;
use crate::{Problem, Row};

/// What a run does to the target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Adds rows whose key is not there.
    #[default]
    Insert,
    /// Adds new keys, and updates changed rows in place.
    Upsert,
    /// Ends up equal to the source.
    Replace,
    /// Adds each row exactly once, with no key.
    Append,
    /// Rewrites the periods that differ.
    Partition,
    /// Keeps every version of each row.
    History,
}

/// What happens to a row that has gone from the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Deletes {
    /// It stays.
    #[default]
    Keep,
    /// It is deleted.
    Delete,
    /// Its `deleted_at` is set.
    Flag,
    /// It is deleted by `--full` runs only.
    OnFull,
}

/// What happens to a row that does not fit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnBadRow {
    /// The run stops, and writes nothing.
    #[default]
    Fail,
    /// The row is kept aside and tried again on later runs.
    Reject,
}

/// The length of a period. Weeks start on Monday.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Every {
    Day,
    Week,
    Month,
    Year,
}

/// How a table is cut into periods.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Partition {
    /// A target column that holds dates or timestamps.
    pub column: String,
    /// The length of a period.
    pub every: Every,
}

/// Where a column gets a surrogate key from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lookup {
    /// The pipeline that loads the dimension.
    pub pipeline: String,
    /// The columns that hold the dimension's business key, in its order.
    #[serde(deserialize_with = "one_or_many")]
    pub by: Vec<String>,
    /// The column that says which version is meant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub as_of: Option<String>,
    /// The key for a row with no match, which is otherwise a bad row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub missing: Option<i64>,
}

/// Every setting of a pipeline. The manual's page on settings says what each means.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[allow(missing_docs)]
#[non_exhaustive]
pub struct Settings {
    /// May hold a password, so it is never written out.
    #[serde(serialize_with = "hidden")]
    pub(crate) from: Option<Secret>,
    #[serde(serialize_with = "hidden")]
    pub(crate) to: Option<Secret>,
    pub table: Option<String>,
    pub query: Option<String>,
    #[serde(rename = "where")]
    pub filter: Option<String>,
    pub into: Option<String>,
    pub columns: IndexMap<String, String>,
    pub all_columns: bool,
    #[serde(deserialize_with = "one_or_many")]
    pub key: Vec<String>,
    pub mode: Mode,
    pub deletes: Deletes,
    pub cursor: Option<String>,
    pub lookback: Option<String>,
    pub partition: Option<Partition>,
    pub follows: Option<String>,
    #[serde(deserialize_with = "one_or_many")]
    pub after: Vec<String>,
    pub surrogate_key: Option<String>,
    pub lookups: IndexMap<String, Lookup>,
    #[serde(deserialize_with = "one_or_many")]
    pub track: Vec<String>,
    pub valid_from: Option<String>,
    pub valid_to: Option<String>,
    pub is_current: Option<String>,
    pub deleted_at: Option<String>,
    pub on_bad_row: OnBadRow,
    pub allow_empty: bool,
    pub allow_rounding: bool,
    pub schedule: Option<String>,
    pub full_schedule: Option<String>,
    pub delimiter: Option<String>,
    pub encoding: Option<String>,
    pub date_format: Option<String>,
    pub decimal: Option<String>,
    pub skip_rows: Option<u64>,
    /// Left out when unset, so that the state of a pipeline without it stays trusted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra_rows: Option<String>,
    pub allow_formulas: bool,
}

/// Text that cannot be printed.
#[derive(Clone, PartialEq, Deserialize)]
pub struct Secret(pub String);

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("…")
    }
}

fn hidden<S: serde::Serializer>(_: &Option<Secret>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_none()
}

fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a name or a list of names")]
    enum Names {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Names::deserialize(deserializer)? {
        Names::One(name) => vec![name],
        Names::Many(names) => names,
    })
}

impl Settings {
    /// Reads the settings that are valid, and reports each of the others.
    pub(crate) fn read(given: &Row, problems: &mut Vec<Problem>) -> Self {
        let parse = |settings: Row| serde_json::from_value::<Self>(settings.into());
        let Ok(serde_json::Value::Object(known)) = serde_json::to_value(Self::default()) else {
            unreachable!("settings are an object")
        };
        let mut valid = Row::new();
        for (name, value) in given.iter().filter(|(_, value)| !value.is_null()) {
            let alone = Row::from_iter([(name.clone(), value.clone())]);
            match parse(alone.clone()) {
                Ok(_) => valid.extend(alone),
                Err(_) if !known.contains_key(name) => {
                    let unknown = problem!(name, "unknown setting \"{name}\"", name = name);
                    problems.push(unknown.suggest(name, known.keys().map(String::as_str)));
                }
                Err(error) => {
                    let reason = error.to_string().replace("variant", "value");
                    problems.push(problem!(name, "{name} is not valid: {reason}", name = name, reason = reason));
                }
            }
        }
        parse(valid).expect("each setting was read alone")
    }

    /// Whether every source column is loaded.
    pub fn loads_all_columns(&self) -> bool {
        self.all_columns || self.columns.is_empty()
    }

    /// Whether some run would remove, flag or close rows that the source lacks.
    pub fn removes_rows(&self) -> bool {
        self.deletes != Deletes::Keep || matches!(self.mode, Mode::Replace | Mode::Partition)
    }
}

impl std::fmt::Display for Mode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
