//! Record batches in memory as a source, through the library.

use std::sync::Arc;

use accrue::arrow::array::{ArrayRef, DictionaryArray, RecordBatch, UInt64Array};
use accrue::arrow::datatypes::Int8Type;
use accrue::{Control, Options, Project, Report};
use serde_json::json;

use crate::world::World;

cases![batches_load_like_any_source];

fn batches_load_like_any_source(world: &World) {
    let load = |ids: Vec<u64>, names: Vec<&str>| -> Report {
        let names: ArrayRef = Arc::new(DictionaryArray::<Int8Type>::from_iter(names));
        let batch =
            RecordBatch::try_from_iter([("id", Arc::new(UInt64Array::from(ids)) as _), ("name", names)]).unwrap();
        let settings = json!({ "to": world.target.url, "into": "t", "key": "id", "mode": "upsert", "where": "id > 1" });
        let project = Project::empty(world.path("")).unwrap();
        let project = project.with_batches(settings.as_object().unwrap().clone(), batch.schema(), vec![batch]);
        project.run(&[], &Options::default(), &Control::default()).unwrap().remove(0)
    };
    let counts = load(vec![1, 2, 2, u64::MAX], vec!["a", "b", "c", "d"]).counts;
    assert_eq!((counts.rows_inserted, counts.rows_duplicate), (2, 1));
    let counts = load(vec![2, u64::MAX], vec!["c", "e"]).counts;
    assert_eq!((counts.rows_updated, counts.rows_unchanged), (1, 1));
}
