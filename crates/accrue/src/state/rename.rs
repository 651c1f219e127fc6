//! Hands a pipeline's state, rejects and history to its new name.

use super::{TABLES, id_of, runs};
use crate::connectors::{Access, Database};
use crate::names::TableName;
use crate::{Project, Result};

/// The rows that one pipeline has kept for one target table.
struct Records {
    target: TableName,
    pipeline: String,
}

impl Project {
    /// Files what the pipeline called `name` has recorded in its target under the name `new`, for a project in which
    /// it is about to be renamed. Without this, it starts a new history and its next run compares everything.
    pub fn rename_records(&self, name: &str, new: &str) -> Result<()> {
        let Some(own) = self.owner_of(name).filter(|_| name != new) else { return Ok(()) };
        let to = &self.pipelines()[own].to;
        if to.is_flat() || to.is_missing_file() {
            return Ok(());
        }
        let mut database = to.open(Access::Target)?;
        for records in recorded(&mut *database)? {
            // A pattern keeps each of its tables under a name that starts with its own.
            if let Some(rest) = records.pipeline.strip_prefix(name)
                && self.owner_of(&records.pipeline) == Some(own)
            {
                records.rename(&mut *database, &format!("{new}{rest}"))?;
            }
        }
        Ok(())
    }
}

fn recorded(database: &mut dyn Database) -> Result<Vec<Records>> {
    let mut found = Vec::new();
    for runs in database.tables()?.into_iter().filter(|listed| listed.name.name == runs::TABLE.name) {
        let query =
            format!("select distinct pipeline_id, pipeline, target from {}", database.dialect().table(&runs.name));
        for row in database.query(&query)? {
            // A load from flags may go by the same name, and has another id.
            if let [Some(id), Some(pipeline), Some(target)] = &row[..]
                && *id == id_of(pipeline, target)
            {
                found.push(Records { target: runs.name.sibling(target), pipeline: pipeline.clone() });
            }
        }
    }
    Ok(found)
}

impl Records {
    fn rename(&self, database: &mut dyn Database, new: &str) -> Result<()> {
        let dialect = database.dialect();
        let [old_id, new_id] = [&self.pipeline, new].map(|name| dialect.text(&id_of(name, &self.target.name)));
        database.begin_writing(&self.target.to_string().to_lowercase())?;
        for definition in TABLES {
            let table = dialect.table(&self.target.sibling(definition.name));
            let values = [("pipeline_id", new_id.clone()), ("pipeline", dialect.text(new))].into_iter();
            let values = values.filter(|(column, _)| definition.columns.iter().any(|(own, _)| own == column));
            let values: Vec<_> = values.map(|(column, value)| (dialect.quote(column), value)).collect();
            // A pipeline that was removed may have had the name.
            database.execute(&dialect.delete(&table, &format!("pipeline_id = {new_id}")))?;
            database.execute(&dialect.update(&table, &values, None, &format!("pipeline_id = {old_id}")))?;
        }
        database.commit()
    }
}
