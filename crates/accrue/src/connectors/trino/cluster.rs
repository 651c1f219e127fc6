//! Iceberg's snapshots in place of transactions.

use std::collections::HashMap;

use serde_json::value::RawValue;

use super::client::CONFLICT;
use super::config::Config;
use super::scratch::Purpose;
use super::{ENGINE, Trino, merge, types};
use crate::connectors::catalog::rows;
use crate::connectors::{Advance, Cluster, Connection, Merge, Operand, Table, Version};
use crate::types::{Batch, BatchBuilder, Column, Value, Values};
use crate::{Error, ErrorKind, Result};

impl Trino {
    /// The commits that led to the table as it is, the latest first, each with whether it only rearranged files.
    fn lineage(&mut self, table: &Table) -> Result<Vec<(String, bool)>> {
        let all: Vec<[String; 4]> = rows(self, &merge::history(self.sql, &table.name))?;
        let by_id: HashMap<&String, &[String; 4]> = all.iter().map(|commit| (&commit[0], commit)).collect();
        let head = all.first().and_then(|[.., head]| by_id.get(head));
        let commits = std::iter::successors(head, |[_, parent, ..]| by_id.get(parent));
        Ok(commits.map(|[id, _, operation, _]| (id.clone(), operation == "replace")).collect())
    }
}

impl Cluster for Trino {
    fn reach(&mut self, source: &Connection) -> bool {
        let own = &self.client.config;
        let url = source.url().filter(|url| url.scheme.split('+').next() == Some(ENGINE.schemes[0]));
        let other = url.and_then(|url| Config::new(url).ok()).filter(|other| other.is_same_account(own));
        let place = other.as_ref().unwrap_or(own);
        self.client.place = (place.catalog.clone(), place.schema.clone());
        other.is_some()
    }

    fn version(&mut self, table: &Table) -> Result<Version> {
        let lineage = self.lineage(table)?;
        let contents = lineage.iter().find(|(_, is_rearranged)| !is_rearranged).map(|(id, _)| id.clone());
        let version = Version { head: lineage.first().map(|(id, _)| id.clone()), contents };
        self.purpose = Purpose::new(&table.name, &version);
        Ok(version)
    }

    fn run(&mut self, statement: &str, advance: Advance<'_>) -> Result<u64> {
        let (mut read, mut written) = (0, 0);
        self.pages(statement, &mut |page| {
            written = page.update_count.unwrap_or(written);
            let more = page.stats.processed_rows.saturating_sub(read);
            read += more;
            // Once the server has counted what it wrote, it is too late to cancel.
            advance(more as usize).or_else(|error| page.update_count.map(drop).ok_or(error))
        })?;
        Ok(written)
    }

    fn keep(&mut self, query: &str, advance: Advance<'_>) -> Result<(String, u64)> {
        let table = self.new_scratch()?;
        let rows = self.run(&format!("create table {table} as {query}"), advance)?;
        Ok((table, rows))
    }

    fn unless(&self, conflict: &str) -> String {
        format!("if({conflict}, fail('{CONFLICT}'), true)")
    }

    fn merge(&mut self, merge: &Merge<'_>, advance: Advance<'_>) -> Result<(u64, Version)> {
        let rows = self.run(&merge::statement(self.sql, merge), advance).map_err(|error| match error.kind() {
            ErrorKind::Cancelled => Error::new(
                ErrorKind::Cancelled,
                "cancelled; the table has its old rows, or all the new ones if Trino was already committing",
            ),
            _ => error,
        })?;
        if rows == 0 {
            return Ok((0, merge.expected.clone()));
        }
        // From here on a run only saves its state, which is better finished than cancelled.
        self.client.is_interrupted = Default::default();
        // Others may have committed since, but the fence made this commit the next after the one expected.
        let lineage = self.lineage(merge.table)?;
        let before = |expected: &String| lineage.iter().position(|(id, _)| id == expected);
        let place = merge.expected.head.as_ref().map_or(Some(lineage.len()), before);
        let own = place.and_then(|place| place.checked_sub(1)).map(|place| lineage[place].0.clone());
        let version = Version { head: own.clone(), contents: own };
        self.purpose = Purpose::new(&merge.table.name, &version);
        Ok((rows, version))
    }

    fn compact(&mut self, table: &str) {
        for procedure in ["optimize", "expire_snapshots"] {
            let _ = self.run(&format!("alter table {table} execute {procedure}"), &|_| Ok(()));
        }
    }

    fn pack(&self, operands: &[Operand<'_>]) -> String {
        self.sql.row_text(operands)
    }

    fn unpack(&self, packed: Values<'_>, len: usize, columns: &[Column]) -> Result<Batch> {
        let mut rows = BatchBuilder::new(columns.iter().map(|column| column.ty));
        for row in 0..len {
            let texts = if let Value::Text(json) = packed.get(row) { serde_json::from_str(json).ok() } else { None };
            let texts: Vec<&RawValue> = texts.ok_or_else(|| Error::failed("a staged row cannot be read"))?;
            types::decode(&texts, columns, &mut rows);
        }
        rows.take()
    }
}
