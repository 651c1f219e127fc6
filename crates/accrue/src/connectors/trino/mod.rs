//! Trino: any of its catalogs as a source, and Iceberg as a target.

mod catalog;
mod client;
mod cluster;
mod config;
mod dialect;
mod fitting;
mod merge;
mod scratch;
#[cfg(test)]
mod tests;
mod types;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use self::client::{Client, Page};
use self::config::Config;
use self::dialect::{STAGE, Sql, with_safe_aliases};
use self::scratch::Purpose;
use super::catalog::rows;
use super::{Access, Batches, Cluster, Connection, Database, Dialect, Engine, Listed, Mark, Sink, Table, list};
use crate::control::Interrupt;
use crate::names::TableName;
use crate::types::{BatchBuilder, Column};
use crate::{Error, Result};

pub const ENGINE: Engine = Engine { schemes: &["trino"], endings: &[], open };

/// Connectors that hide the columns of types that they do not know, unless they are told to give their text.
const OVER_JDBC: [&str; 8] =
    ["postgresql", "mysql", "mariadb", "sqlserver", "oracle", "redshift", "singlestore", "clickhouse"];
/// The most bytes of rows in one statement. Trino takes a million characters, and escapes may double them.
const MOST_BYTES: usize = 400_000;

struct Trino {
    client: Client,
    sql: &'static Sql,
    access: Access,
    identity: String,
    /// The kind of the URL's catalog, such as `iceberg`.
    connector: String,
    /// The tables as they were last listed, until this run ends or changes them.
    listing: Option<Vec<Listed>>,
    purpose: Purpose,
    stage: Option<String>,
    /// The tables to drop when the run ends, the stage among them.
    scratch: Vec<String>,
}

fn open(connection: &Connection, access: Access) -> Result<Box<dyn Database>> {
    let config = Config::new(connection.url().expect("Trino is a server"))?;
    let (catalog, has_schema) = (config.catalog.clone(), config.schema.is_some());
    let mut trino = Trino {
        sql: Sql::of(&catalog),
        access,
        identity: format!("{}/{catalog}", config.origin),
        client: Client::new(config)?,
        connector: String::new(),
        listing: None,
        purpose: Purpose::default(),
        stage: None,
        scratch: Vec::new(),
    };
    for [name, connector] in rows(&mut trino, "select catalog_name, connector_name from system.metadata.catalogs")? {
        if OVER_JDBC.contains(&connector.as_str()) {
            trino.client.properties.push(format!("{name}.unsupported_type_handling=CONVERT_TO_VARCHAR"));
        }
        if name == catalog {
            trino.connector = connector;
        }
    }
    match trino.connector.as_str() {
        "" => Err(Error::invalid(format!("Trino has no catalog \"{catalog}\" that this user may see"))),
        _ if access == Access::Source => Ok(Box::new(trino)),
        "iceberg" if has_schema => Ok(Box::new(trino)),
        "iceberg" => Err(Error::invalid("a target's URL must name a schema").help("end it with /catalog/schema")),
        other => Err(Error::invalid(format!(
            "the catalog \"{catalog}\" is of {other}, and only one of Iceberg can be a target"
        ))
        .help("connect to that database itself")),
    }
}

impl Trino {
    fn information(&self, table: &str) -> String {
        self.sql.table(&TableName { schema: Some("information_schema".to_owned()), name: table.to_owned() })
    }

    /// Names a table that is to be dropped when the run ends.
    fn new_scratch(&mut self) -> Result<String> {
        let schema = self.client.config.schema.clone().expect("a target has a schema");
        if !self.tables()?.iter().any(|table| table.is_default) && !self.schemas()?.contains(&schema) {
            self.execute(&self.sql.create_schema(&schema))?;
        }
        let name = self.sql.table(&TableName { schema: Some(schema), name: self.purpose.new_name() });
        self.scratch.push(name.clone());
        Ok(name)
    }

    fn pages(&mut self, statement: &str, each: &mut dyn FnMut(Page<'_>) -> Result<()>) -> Result<()> {
        if self.access != Access::Source && self.stage.is_none() && statement.contains(STAGE) {
            self.stage = Some(self.new_scratch()?);
        }
        let staged = self.stage.as_ref().map(|stage| statement.replace(STAGE, stage));
        self.client.run(&with_safe_aliases(staged.as_deref().unwrap_or(statement)), each)
    }

    /// What is left if the cluster cannot be reached goes with a later run.
    fn drop_scratch(&mut self) {
        // A cancelled run has this left to do.
        let is_interrupted = std::mem::take(&mut self.client.is_interrupted);
        let mut all = std::mem::take(&mut self.scratch).into_iter();
        let _ = all.try_for_each(|table| self.client.run(&format!("drop table if exists {table}"), &mut |_| Ok(())));
        (self.client.is_interrupted, self.stage, self.listing) = (is_interrupted, None, None);
    }

    /// Inserts rows that are given as JSON arrays of text. Trino plans one literal much sooner than many.
    fn insert(&mut self, table: &str, columns: &[Column], rows: &mut Vec<String>) -> Result<()> {
        let json = self.sql.text(&format!("[{}]", std::mem::take(rows).join(",")));
        let values = list(columns.iter().enumerate(), |(n, column)| types::value_of(&format!("v[{}]", n + 1), column));
        let query = format!("select {values} from unnest(cast(json_parse({json}) as array(array(varchar)))) as r (v)");
        self.execute(&self.sql.insert(table, &columns.iter().collect::<Vec<_>>(), &query)).map(drop)
    }
}

impl Drop for Trino {
    fn drop(&mut self) {
        self.drop_scratch();
    }
}

impl Database for Trino {
    fn dialect(&self) -> &'static dyn Dialect {
        self.sql
    }

    fn identity(&self) -> &str {
        &self.identity
    }

    fn default_schema(&self) -> Option<&str> {
        self.client.config.schema.as_deref()
    }

    fn schemas(&mut self) -> Result<Vec<String>> {
        let query = format!("select schema_name from {}", self.information("schemata"));
        Ok(rows(self, &query)?.into_iter().map(|[name]| name).collect())
    }

    fn tables(&mut self) -> Result<Vec<Listed>> {
        let listing = self.listing.take().map_or_else(|| catalog::tables(self), Ok)?;
        Ok(self.listing.insert(listing).clone())
    }

    fn table(&mut self, name: &TableName) -> Result<Table> {
        let is_view = self.tables()?.iter().any(|table| table.name == *name && table.is_view);
        catalog::table(self, name, is_view)
    }

    /// Only a query can stand inside another.
    fn describe(&mut self, query: &str) -> Result<Vec<Column>> {
        let mut columns = Vec::new();
        self.pages(&format!("select * from {} limit 0", self.sql.derived(query, "q")), &mut |page| {
            if !page.columns.is_empty() {
                columns = page.columns.iter().map(|heading| types::column(&heading.name, &heading.native)).collect();
            }
            Ok(())
        })?;
        Ok(columns)
    }

    fn read(&mut self, query: &str, columns: &[Column], each: Sink<'_>) -> Result<()> {
        let mut rows = BatchBuilder::new(columns.iter().map(|column| column.ty));
        self.pages(query, &mut |page| {
            page.data
                .iter()
                .try_for_each(|row| if types::decode(row, columns, &mut rows) { rows.flush(each) } else { Ok(()) })
        })?;
        rows.flush(each)
    }

    fn query(&mut self, query: &str) -> Result<Vec<Vec<Option<String>>>> {
        let mut rows = Vec::new();
        self.pages(query, &mut |page| {
            rows.extend(
                page.data.iter().map(|row| row.iter().map(|value| types::cell(value).map(String::from)).collect()),
            );
            Ok(())
        })?;
        Ok(rows)
    }

    fn execute(&mut self, statement: &str) -> Result<u64> {
        self.run(statement, &|_| Ok(()))
    }

    fn define(&mut self, statement: &str) -> Result<()> {
        self.listing = None;
        self.execute(statement).map(drop)
    }

    fn write(&mut self, table: &str, columns: &[Column], _is_new: bool, batches: Batches<'_>) -> Result<()> {
        let (mut rows, mut bytes) = (Vec::new(), 0);
        for batch in batches {
            let batch = batch?;
            let values = batch.columns();
            for row in 0..batch.len {
                let texts: Vec<_> = values.iter().map(|values| types::encode(values.get(row))).collect();
                let row = serde_json::json!(texts).to_string();
                if bytes + row.len() > MOST_BYTES && !rows.is_empty() {
                    self.insert(table, columns, &mut rows)?;
                    bytes = 0;
                }
                bytes += row.len();
                rows.push(row);
            }
        }
        if rows.is_empty() { Ok(()) } else { self.insert(table, columns, &mut rows) }
    }

    fn begin_reading(&mut self) -> Result<()> {
        Ok(())
    }

    /// Each statement sees a moment of its own.
    fn has_snapshot(&self) -> bool {
        false
    }

    /// There is no lock: of two runs that overlap, the later to merge starts again.
    fn begin_writing(&mut self, _lock: &str) -> Result<()> {
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        let outdated =
            self.listing.iter().flatten().filter(|table| table.is_default && self.purpose.outdates(&table.name.name));
        self.scratch.extend(outdated.map(|table| self.sql.table(&table.name)));
        self.rollback()
    }

    fn rollback(&mut self) -> Result<()> {
        self.drop_scratch();
        self.purpose = Purpose::default();
        Ok(())
    }

    fn interrupt(&self) -> Arc<Interrupt> {
        let is_interrupted = self.client.is_interrupted.clone();
        Arc::new(move || is_interrupted.store(true, Ordering::SeqCst))
    }

    /// A target's state is trusted only while the table is the version that it was saved for.
    fn mark(&mut self, _table: &Table, previous: Option<&str>) -> Result<Option<Mark>> {
        let mark = Mark { name: "snapshot", token: String::new(), written: previous.map(|_| "1 = 0".to_owned()) };
        Ok((self.access != Access::Source).then_some(mark))
    }

    fn open_transactions(&mut self) -> Result<Result<Vec<String>, String>> {
        catalog::open_transactions(self)
    }

    fn cluster(&mut self) -> Option<&mut dyn Cluster> {
        Some(self)
    }
}
