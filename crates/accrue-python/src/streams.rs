//! Rows to and from Python, through Arrow's capsule interface, with no copy.

use std::ffi::CStr;

use accrue::arrow::datatypes::SchemaRef;
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

const NAME: &CStr = c"arrow_array_stream";

pub type Rows = (SchemaRef, Vec<RecordBatch>);

/// Takes every batch of an object that has `__arrow_c_stream__`.
pub fn import(stream: &Bound<'_, PyAny>) -> PyResult<Rows> {
    let capsule = stream.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(NAME))?.cast().as_ptr();
    // SAFETY: a capsule of this name holds an ArrowArrayStream, and `capsule` keeps it alive until it
    // has been moved out.
    #[expect(unsafe_code)]
    let reader = unsafe { RecordBatchStreamReader::from_raw(pointer) };
    let rows =
        stream.py().detach(|| reader.and_then(|reader| Ok((reader.schema(), reader.collect::<Result<_, _>>()?))));
    rows.map_err(|error| crate::raised(stream.py(), &error.into()))
}

/// Rows that Python can take as a stream.
#[pyclass(frozen, module = "accrue._native")]
pub struct Stream(pub Rows);

#[pymethods]
impl Stream {
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The interface lets a producer keep its own schema.
        drop(requested_schema);
        let (schema, batches) = self.0.clone();
        let reader = RecordBatchIterator::new(batches.into_iter().map(Ok), schema);
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), NAME)
    }
}
