//! What accrue keeps in the target, beside the table that it loads: `_accrue_*` tables that commit
//! with the rows. They only save time. A run that finds none, or distrusts them, compares everything.

mod rejects;
mod rename;
mod runs;
mod saved;

use std::sync::OnceLock;

pub use rejects::Reject;
pub use runs::Run;
pub use saved::{Canary, Digests, Followed, Position, Rewrites, State, Witness};

use crate::connectors::{Database, Dialect, NewTable, Sink, list};
use crate::layout::Found;
use crate::names::TableName;
use crate::types::{Batch, Column, Type, Value};
use crate::{Error, Pipeline, Result};

/// The version of everything in this module. Raise it, with a migration, when old state would be misread.
const FORMAT: u64 = 1;

const ID: Type = Type::Text { max: Some(36), padded: false };

/// One of the state tables.
struct Definition {
    name: &'static str,
    columns: &'static [(&'static str, Type)],
}

const STATE: Definition = Definition {
    name: "_accrue_state",
    columns: &[
        ("pipeline_id", ID),
        ("pipeline", Type::TEXT),
        ("target", Type::TEXT),
        ("format", Type::INT32),
        ("state", Type::TEXT),
    ],
};
const HASHES: Definition =
    Definition { name: "_accrue_hashes", columns: &[("pipeline_id", ID), ("side", ID), ("entries", Type::Bytes)] };
const TABLES: [&Definition; 4] = [&STATE, &HASHES, &rejects::TABLE, &runs::TABLE];

/// What marks the rows that one pipeline keeps for one target table.
fn id_of(pipeline: &str, table: &str) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(format!("{pipeline}\0{table}").as_bytes()))
}

pub fn table_names() -> [&'static str; 4] {
    TABLES.map(|table| table.name)
}

/// One pipeline's part of the state tables.
pub struct Store {
    dialect: &'static dyn Dialect,
    target: TableName,
    id: String,
    pipeline: String,
    /// The state tables that do not exist yet.
    missing: Vec<&'static Definition>,
    /// The number of the last run, once it has been read with the state.
    last_run: OnceLock<u64>,
}

impl Store {
    pub fn new(dialect: &'static dyn Dialect, pipeline: &Pipeline, found: &Found) -> Self {
        // Flags have no name of their own, so their source tells apart the loads that feed one table.
        let source = format!("{} {}", pipeline.origin(), pipeline.settings.table.as_deref().unwrap_or_default());
        let own = if pipeline.written_as.is_some() { &pipeline.name } else { &source };
        let id = id_of(own, &found.name.name);
        let exists =
            |table: &Definition| found.tables.iter().any(|listed| listed.name == found.name.sibling(table.name));
        let missing = TABLES.into_iter().filter(|table| !exists(table)).collect();
        let (target, pipeline) = (found.name.clone(), pipeline.name.clone());
        Self { dialect, target, id, pipeline, missing, last_run: OnceLock::new() }
    }

    pub fn exists(&self) -> bool {
        self.missing.is_empty()
    }

    /// Makes the state tables in a transaction of their own, so that no other pipeline waits for this one's rows.
    pub fn create(database: &mut dyn Database, pipeline: &Pipeline, typed: &str) -> Result<()> {
        database.begin_writing("_accrue_state")?;
        let (dialect, found) = (database.dialect(), crate::layout::find_target(database, typed)?);
        if let Some(schema) = found.name.schema.as_ref().filter(|_| !found.schema_exists) {
            database.define(&dialect.create_schema(schema))?;
        }
        let store = Self::new(dialect, pipeline, &found);
        for table in &store.missing {
            let (name, columns) = (&found.name.sibling(table.name), &store.columns(table));
            let table =
                NewTable { name, columns, primary_key: Vec::new(), unique_key: Vec::new(), indexes: vec![vec![0]] };
            let creation = dialect.create_table(&table);
            for statement in creation.before_rows.iter().chain(&creation.after_rows) {
                database
                    .define(statement)
                    .map_err(|error| error.context(format_args!("cannot make the state table {name}")))?;
            }
        }
        database.commit().map_err(|error| error.context(format_args!("cannot make the state tables")))
    }

    fn name(&self, table: &Definition) -> String {
        self.dialect.table(&self.target.sibling(table.name))
    }

    fn columns(&self, table: &Definition) -> Vec<Column> {
        table.columns.iter().map(|(name, ty)| self.dialect.column(name, *ty)).collect()
    }

    /// Holds for this pipeline's rows.
    fn own(&self) -> String {
        format!("pipeline_id = {}", self.dialect.text(&self.id))
    }

    /// Inserts a row whose first values name the pipeline.
    fn insert(&self, database: &mut dyn Database, table: &Definition, values: &[Value<'_>]) -> Result<()> {
        let columns = self.columns(table);
        let names = [Value::Text(&self.id), Value::Text(&self.pipeline), Value::Text(&self.target.name)];
        let values =
            list(names.iter().chain(values).zip(&columns), |(value, column)| self.dialect.literal(*value, column));
        let statement =
            self.dialect.insert(&self.name(table), &columns.iter().collect::<Vec<_>>(), &format!("values ({values})"));
        database.defer(&statement)
    }

    fn clear(&self, database: &mut dyn Database, table: &Definition, condition: &str) -> Result<()> {
        database.defer(&self.dialect.delete(&self.name(table), &format!("{} and {condition}", self.own())))
    }

    pub fn load(&self, database: &mut dyn Database) -> Result<Option<State>> {
        if !self.exists() {
            return Ok(None);
        }
        let (format, last_run) = (self.dialect.quote("format"), self.last_run());
        let query = format!("select {format}, state, ({last_run}) from {} where {}", self.name(&STATE), self.own());
        let Some([Some(format), Some(state), last_run]) =
            database.query(&query)?.pop().and_then(|row| <[_; 3]>::try_from(row).ok())
        else {
            return Ok(None);
        };
        self.last_run.get_or_init(|| last_run.and_then(|number| number.parse().ok()).unwrap_or(0));
        if format.parse().is_ok_and(|format: u64| format > FORMAT) {
            return Err(Error::failed(format!(
                "a newer accrue wrote the state of \"{}\", in format {format}",
                self.target
            ))
            .help("upgrade accrue"));
        }
        Ok(serde_json::from_str(&state).ok())
    }

    pub fn save(&self, database: &mut dyn Database, state: &State) -> Result<()> {
        self.clear(database, &STATE, "1 = 1")?;
        let state = serde_json::to_string(state).expect("state is plain data");
        self.insert(database, &STATE, &[Value::Int(FORMAT as i64), Value::Text(&state)])
    }

    /// Streams the blocks of row hashes that are saved for one side, as a column of bytes.
    pub fn read_hashes(&self, database: &mut dyn Database, side: &str, each: Sink<'_>) -> Result<()> {
        let from = format!("{} where {} and side = {}", self.name(&HASHES), self.own(), self.dialect.text(side));
        database.select(&self.dialect.operands("", &self.columns(&HASHES)[2..]), &from, None, each)
    }

    pub fn clear_hashes(&self, database: &mut dyn Database, side: &str) -> Result<()> {
        self.clear(database, &HASHES, &format!("side = {}", self.dialect.text(side)))
    }

    pub fn add_hashes(
        &self,
        database: &mut dyn Database,
        side: &str,
        blocks: &mut dyn Iterator<Item = Result<Vec<u8>>>,
    ) -> Result<()> {
        let columns = self.columns(&HASHES);
        // On a cluster a block must fit in a statement.
        let most = if database.cluster().is_some() { 1 << 17 } else { usize::MAX };
        let row =
            |part: &[u8]| Batch::of_row(&columns, &[Value::Text(&self.id), Value::Text(side), Value::Bytes(part)]);
        let mut batches = blocks.flat_map(|block| {
            block.map_or_else(|error| vec![Err(error)], |block| block.chunks(most).map(row).collect())
        });
        database.write(&self.name(&HASHES), &columns, false, &mut batches)
    }
}

/// Holds for the rows of one pipeline, or of all.
fn of_pipeline(dialect: &dyn Dialect, pipeline: Option<&str>) -> String {
    pipeline.map_or("1 = 1".to_owned(), |name| format!("lower(pipeline) = lower({})", dialect.text(name)))
}

/// Reads up to `most` rows of a state table from each schema that has one. `condition` is given the table's name.
fn read_all(
    database: &mut dyn Database,
    table: &Definition,
    condition: &dyn Fn(&str) -> String,
    order: &str,
    most: usize,
    each: &mut dyn FnMut(&[Value<'_>]),
) -> Result<()> {
    let dialect = database.dialect();
    let columns: Vec<Column> = table.columns.iter().map(|(name, ty)| dialect.column(name, *ty)).collect();
    for listed in database.tables()?.iter().filter(|listed| listed.name.name == table.name) {
        let name = dialect.table(&listed.name);
        let from = format!("{name} where {} order by {order}", condition(&name));
        database.select(&dialect.operands("", &columns), &from, Some(most), &mut |batch| {
            let columns = batch.columns();
            (0..batch.len).for_each(|row| each(&columns.iter().map(|column| column.get(row)).collect::<Vec<_>>()));
            Ok(())
        })?;
    }
    Ok(())
}
