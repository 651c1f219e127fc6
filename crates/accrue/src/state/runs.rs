//! The history of runs, in `_accrue_runs`.

use serde::Serialize;

use super::{Definition, ID, Store};
use crate::connectors::{Access, Database};
use crate::types::time::{self, Moment};
use crate::types::{Type, Value};
use crate::{Connection, Report, Result};

/// How many runs of each pipeline are kept.
const KEPT: u64 = 1000;
/// On a cluster each run adds files to the state tables, which every later run would open. One in so many gathers them.
const COMPACTS_EVERY: u64 = 20;

pub const TABLE: Definition = Definition {
    name: "_accrue_runs",
    columns: &[
        ("pipeline_id", ID),
        ("pipeline", Type::TEXT),
        ("target", Type::TEXT),
        ("run_number", Type::INT64),
        ("run_id", ID),
        ("started_at", Type::INSTANT),
        ("status", ID),
        ("result", Type::TEXT),
    ],
};

/// A past run.
#[derive(Clone, Debug, Serialize)]
pub struct Run {
    /// When it started.
    pub started_at: jiff::Timestamp,
    /// What it did. Rows of data are not kept.
    #[serde(flatten)]
    pub report: Report,
}

impl Store {
    /// A query for the number of the last run.
    pub(super) fn last_run(&self) -> String {
        format!("select max(run_number) from {} where {}", self.name(&TABLE), self.own())
    }

    pub fn record(
        &self,
        database: &mut dyn Database,
        id: &str,
        started_at: jiff::Timestamp,
        report: &Report,
    ) -> Result<()> {
        let [last] = self.last_run.get().map_or_else(|| database.counts(&self.last_run()), |&last| Ok([last]))?;
        if last >= KEPT {
            self.clear(database, &TABLE, &format!("run_number <= {}", last + 1 - KEPT))?;
        }
        let result = serde_json::json!(Report { sample_data: Vec::new(), ..report.clone() });
        let started_at = Value::Instant(Moment::from_micros(started_at.as_microsecond()));
        let status = Value::Text(result["status"].as_str().unwrap_or_default());
        self.insert(
            database,
            &TABLE,
            &[Value::Int(last as i64 + 1), Value::Text(id), started_at, status, Value::Text(&result.to_string())],
        )?;
        // Pipelines that run together take turns.
        let turn = xxhash_rust::xxh3::xxh3_64(self.id.as_bytes()) % COMPACTS_EVERY;
        if let Some(cluster) = database.cluster().filter(|_| last > 0 && last % COMPACTS_EVERY == turn) {
            super::TABLES.iter().for_each(|table| cluster.compact(&self.name(table)));
        }
        Ok(())
    }

    /// The result of a run, if it committed.
    pub fn recorded(&self, database: &mut dyn Database, id: &str) -> Result<Option<Report>> {
        let query = format!(
            "select result from {} where {} and run_id = {}",
            self.name(&TABLE),
            self.own(),
            self.dialect.text(id)
        );
        Ok(database.value(&query)?.and_then(|result| serde_json::from_str(&result).ok()))
    }
}

impl Connection {
    /// Up to `most` past runs into this target, newest first: of one pipeline, or of all.
    pub fn history(&self, pipeline: Option<&str>, most: usize) -> Result<Vec<Run>> {
        if self.is_flat() {
            return Ok(Vec::new());
        }
        let mut database = self.open(Access::Preview)?;
        let condition = super::of_pipeline(database.dialect(), pipeline);
        read(&mut *database, &|_| condition.clone(), most)
    }

    /// The runs that say how each pipeline into this target stands, newest first: its oldest, and its latest `each`
    /// of every kind, failed or not and full or not.
    pub fn latest_runs(&self, each: usize) -> Result<Vec<Run>> {
        if self.is_flat() {
            return Ok(Vec::new());
        }
        let is_telling = |table: &str| {
            let kind = "status, case when result like '%\"full\":true%' then 1 else 0 end";
            format!(
                "run_id in (select run_id from (select run_id, \
                    row_number() over (partition by pipeline_id, {kind} order by run_number desc) as from_last, \
                    row_number() over (partition by pipeline_id order by run_number) as from_first \
                from {table}) as q where from_last <= {each} or from_first = 1)"
            )
        };
        read(&mut *self.open(Access::Preview)?, &is_telling, i32::MAX as usize)
    }
}

fn read(database: &mut dyn Database, condition: &dyn Fn(&str) -> String, most: usize) -> Result<Vec<Run>> {
    let mut runs = Vec::new();
    super::read_all(database, &TABLE, condition, "started_at desc, run_number desc", most, &mut |row| {
        let started_at = time::instant_of(row[5], &jiff::tz::TimeZone::UTC).unwrap_or_default();
        // The pipeline may have been renamed since.
        let named = |report| Run { started_at, report: Report { pipeline: row[1].to_string(), ..report } };
        runs.extend(serde_json::from_str(&row[7].to_string()).ok().map(named));
    })?;
    runs.sort_by_key(|run| std::cmp::Reverse(run.started_at));
    runs.truncate(most);
    Ok(runs)
}
