//! Small dimensions held in memory, so that a first load of facts can go straight into its table.
//!
//! This is a shortcut for the joins in [`lookups`](super::lookups), which serve every other case.

use jiff::tz::TimeZone;

use crate::Result;
use crate::changes::{ByHash, RowHasher};
use crate::connectors::Database;
use crate::layout::{Layout, Lookup};
use crate::types::{Batch, BatchBuilder, Column, Type, Value, time};

/// The most rows of all dimensions together, which take about 40 MB.
const MOST_ROWS: usize = 500_000;

/// One row of a dimension. Times are microseconds, and the extremes stand for no bound.
struct Version {
    key: u128,
    since: i64,
    surrogate: i64,
    until: i64,
}

/// The rows of one lookup's dimension.
pub struct Members<'a> {
    lookup: &'a Lookup,
    zone: &'a TimeZone,
    /// In order of key and time.
    versions: Vec<Version>,
    first: ByHash<u128, usize>,
}

fn micros(value: Value<'_>, zone: &TimeZone) -> Option<i64> {
    time::instant_of(value, zone).map(|instant| instant.as_microsecond())
}

impl<'a> Members<'a> {
    /// The members for each lookup, if they are few and their keys compare here as in their database.
    pub fn read_all(database: &mut dyn Database, layout: &'a Layout) -> Result<Option<Vec<Self>>> {
        let is_exact = |column: &Column| {
            matches!(column.ty, Type::Int { .. } | Type::Text { padded: false, .. } | Type::Uuid) && !column.loose
        };
        let (mut all, mut room) = (Vec::new(), MOST_ROWS);
        for lookup in &layout.lookups {
            let (dimension, by) = (&lookup.dimension, layout.columns(&lookup.by));
            let is_plain = dimension.key.iter().chain(by).chain([&dimension.surrogate]).all(is_exact);
            if !is_plain || dimension.table.estimate > Some(room as u64) {
                return Ok(None);
            }
            let Some(members) = Self::read(database, layout, lookup, room)? else { return Ok(None) };
            room -= members.versions.len();
            all.push(members);
        }
        Ok(Some(all))
    }

    fn read(database: &mut dyn Database, layout: &'a Layout, lookup: &'a Lookup, most: usize) -> Result<Option<Self>> {
        let (dimension, zone) = (&lookup.dimension, &layout.clock.zone);
        let (width, mut versions, mut rows_read) = (dimension.key.len(), Vec::new(), 0);
        let columns = dimension.key.iter().chain([&dimension.surrogate]).chain(dimension.versions.iter().flatten());
        let mut is_readable = true;
        database.select(
            &layout.dialect.operands("", columns),
            &layout.dialect.table(&dimension.table.name),
            Some(most + 1),
            &mut |rows| {
                let (mut keys, values) = (RowHasher::new(&rows, 0..width), rows.columns());
                for row in 0..rows.len {
                    let (Some(key), Value::Int(surrogate)) = (keys.key(row), values[width].get(row)) else { continue };
                    let mut time = |column: usize| {
                        let value = values.get(column)?.get(row);
                        let time = micros(value, zone);
                        is_readable &= value.is_null() || time.is_some();
                        time
                    };
                    versions.push(Version {
                        key,
                        surrogate,
                        since: time(width + 1).unwrap_or(i64::MIN),
                        until: time(width + 2).unwrap_or(i64::MAX),
                    });
                }
                (is_readable, rows_read) = (is_readable && rows.faults.is_empty(), rows_read + rows.len);
                Ok(())
            },
        )?;
        versions.sort_unstable_by_key(|version| (version.key, version.since, version.surrogate));
        let first = versions.iter().enumerate().rev().map(|(position, version)| (version.key, position)).collect();
        Ok((is_readable && rows_read <= most).then_some(Self { lookup, zone, versions, first }))
    }

    fn find(&self, key: u128, as_of: Value<'_>) -> Option<i64> {
        let mut versions =
            self.versions[*self.first.get(&key)?..].iter().take_while(|version| version.key == key).peekable();
        if let Some(only) = versions.next_if(|first| first.until == i64::MAX) {
            return Some(only.surrogate);
        }
        // With no time, the current version is meant. The first also stands for all the time before it.
        let at = micros(as_of, self.zone).unwrap_or(i64::MAX - 1);
        let (_, version) =
            versions.enumerate().find(|(n, version)| (*n == 0 || version.since <= at) && at < version.until)?;
        Some(version.surrogate)
    }

    /// Adds the lookup's column for mapped `rows` to `into`. Returns false if some row needs the stage.
    pub fn look_up(&self, rows: &Batch, into: &mut Batch) -> Result<bool> {
        let (mut keys, mut found) =
            (RowHasher::new(rows, self.lookup.by.iter().copied()), BatchBuilder::new([self.lookup.column.ty]));
        let times = self.lookup.as_of.map(|field| rows.column(field));
        for row in 0..rows.len {
            let as_of = times.as_ref().map_or(Value::Null, |times| times.get(row));
            match keys.key(row).and_then(|key| self.find(key, as_of)).or(self.lookup.missing) {
                Some(surrogate) if as_of.is_finite() => found.convert(0, Value::Int(surrogate)),
                _ => return Ok(false),
            }
        }
        let mut found = found.take()?;
        into.push(self.lookup.column.ty, found.arrays.remove(0));
        Ok(found.faults.is_empty())
    }
}
