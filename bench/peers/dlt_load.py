"""dlt at its fastest measured settings (ConnectorX in, Parquet and ADBC out). Transforms come from a view."""

import datetime
import json
import os
import sys

os.environ |= {
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "RUNTIME__LOG_LEVEL": "ERROR",
    "DATA_WRITER__DISABLE_COMPRESSION": "true",
    "DATA_WRITER__FILE_MAX_ITEMS": "750000",
}
import dlt
import pyarrow as pa
from dlt.sources.sql_database import sql_table

job = json.loads(sys.argv[1])
source, mode = job["source"], job["mode"]
if mode == "verify":
    raise SystemExit(77)
# Its Parquet path fails on an empty read, so the job's watermark stands in for the cursor's state.
since = job["since"] and datetime.datetime.fromisoformat(job["since"])
rows = sql_table(
    source.replace("postgresql:", "postgresql+psycopg2:"),
    table="orders_mapped",
    backend="connectorx",
    chunk_size=100_000,
    backend_kwargs={"conn": source, "return_type": "arrow_stream"},
    incremental=since and dlt.sources.incremental("updated_at", initial_value=since, range_start="open"),
)
NARROW = [name for name, ty in job["types"].items() if ty == "integer"]  # ConnectorX widens them, which COPY refuses
rows.add_map(
    lambda batch: batch.cast(pa.schema(f.with_type(pa.int32()) if f.name in NARROW else f for f in batch.schema))
)
merge = {"disposition": "merge", "strategy": "insert-only" if mode == "insert" else "upsert"}
destination = dlt.destinations.postgres(job["target"])
dlt.pipeline("race", pipelines_dir=job["work"], dataset_name="public", destination=destination).run(
    rows,
    table_name="orders",
    write_disposition={"first": "append", "replace": "replace"}.get(mode, merge),
    primary_key=job["key"],
    loader_file_format="parquet",
)
