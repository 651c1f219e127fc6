//! Trino has no temporary tables. A run makes real ones, named so that a later run can tell when they are abandoned.

use jiff::{SignedDuration, Timestamp};
use xxhash_rust::xxh3::xxh3_64;

use crate::connectors::Version;
use crate::names::TableName;

const PREFIX: &str = "_accrue_stage_";
/// No run takes this long.
const OLDEST: SignedDuration = SignedDuration::from_hours(72);

/// The target for which scratch tables are made, as it was then.
#[derive(Clone, Copy, Default)]
pub struct Purpose {
    table: u32,
    head: u32,
}

impl Purpose {
    pub fn new(table: &TableName, version: &Version) -> Self {
        let hash = |text: &str| xxh3_64(text.as_bytes()) as u32;
        Self { table: hash(&table.to_string()), head: hash(version.head.as_deref().unwrap_or_default()) }
    }

    pub fn new_name(self) -> String {
        let (time, chance) = (Timestamp::now().as_second(), uuid::Uuid::new_v4().as_fields().0);
        format!("{PREFIX}{:x}_{:x}_{time:x}_{chance:x}", self.table, self.head)
    }

    /// Whether the run that made a table is dead, or doomed since it examined an earlier version of this target.
    pub fn outdates(self, name: &str) -> bool {
        let parts = name.strip_prefix(PREFIX).into_iter().flat_map(|rest| rest.split('_'));
        let [table, head, time, _] = parts.map_while(|part| i64::from_str_radix(part, 16).ok()).collect::<Vec<_>>()[..]
        else {
            return false;
        };
        table == i64::from(self.table) && head != i64::from(self.head)
            || Timestamp::now().as_second() - time > OLDEST.as_secs()
    }
}
