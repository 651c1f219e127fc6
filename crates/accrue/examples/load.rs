//! Loads rows from memory into SQLite twice, and shows that the second load writes only what changed.
//!
//! Run it with `cargo run --example load`.

use std::sync::Arc;

use accrue::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use accrue::{Control, Event, Options, Project};
use serde_json::json;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let control = Control::new(|event| {
        if let Event::Finished(report) = event {
            println!("{} inserted, {} updated", report.counts.rows_inserted, report.counts.rows_updated);
        }
    });
    for names in [["café", "té"], ["café", "mate"]] {
        let ids: ArrayRef = Arc::new(Int64Array::from(vec![1, 2]));
        let rows =
            RecordBatch::try_from_iter([("id", ids), ("name", Arc::new(StringArray::from(names.to_vec())) as _)])?;
        let settings = serde_json::from_value(json!({
            "to": folder.path().join("warehouse.db"),
            "into": "products",
            "key": "id",
            "mode": "upsert",
            "columns": { "id": "id", "name": "upper(name)" },
        }))?;
        let project = Project::empty(folder.path())?.with_batches(settings, rows.schema(), vec![rows]);
        if let Some(error) = project.run(&[], &Options::default(), &control)?.remove(0).cause {
            return Err(error.into());
        }
    }
    Ok(())
}
