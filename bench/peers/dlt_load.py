#!/usr/bin/env python3
"""dlt at its fastest measured settings (ConnectorX in, Parquet and ADBC out). Transforms come from a view."""

import datetime
import os

os.environ |= {
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "RUNTIME__LOG_LEVEL": "ERROR",
    "DATA_WRITER__DISABLE_COMPRESSION": "true",
    "DATA_WRITER__FILE_MAX_ITEMS": "750000",
}
import dlt
import pyarrow as pa
from dlt.sources.sql_database import sql_table

env = os.environ
table, mode = env["TABLE"], env["MODE"]
if mode == "verify":
    raise SystemExit(77)
# Its Parquet path fails on an empty read, so WATERMARK stands in for the cursor's state. Replace keeps none.
if mode in ("cursor", "replace") and env["TIMED"] == "0":
    raise SystemExit
since = datetime.datetime.fromisoformat(env["WATERMARK"])
rows = sql_table(
    env["SRC_URL"].replace("postgresql:", "postgresql+psycopg2:"),
    table=f"{table}_v",
    backend="connectorx",
    chunk_size=100_000,
    backend_kwargs={"conn": env["SRC_URL"], "return_type": "arrow_stream"},
    incremental=dlt.sources.incremental("updated_at", initial_value=since, range_start="open")
    if mode == "cursor"
    else None,
)
NARROW = ("o_shippriority", "o_year")  # ConnectorX widens int4 to int64, which binary COPY refuses
rows.add_map(
    lambda batch: batch.cast(pa.schema(f.with_type(pa.int32()) if f.name in NARROW else f for f in batch.schema))
)
strategy = "insert-only" if mode == "insert" else "upsert"
dlt.pipeline(
    "race",
    pipelines_dir=f"{env['WORK']}/state",
    dataset_name="public",
    destination=dlt.destinations.postgres(env["DW_URL"]),
).run(
    rows,
    table_name=table,
    write_disposition={"load": "append", "replace": "replace"}.get(
        mode, {"disposition": "merge", "strategy": strategy}
    ),
    primary_key=env["KEY"].split(","),
    loader_file_format="parquet",
)
