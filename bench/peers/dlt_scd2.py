#!/usr/bin/env python3
"""dlt's scd2 on the table `customers`, at its fastest measured settings (ConnectorX in, Parquet and ADBC out)."""

import os

os.environ |= {
    "RUNTIME__DLTHUB_TELEMETRY": "false",
    "RUNTIME__LOG_LEVEL": "ERROR",
    "DATA_WRITER__DISABLE_COMPRESSION": "true",
    "DATA_WRITER__FILE_MAX_ITEMS": "750000",
}
import dlt
from dlt.sources.sql_database import sql_table

env = os.environ
# With Arrow, dlt leaves the row hash to the user. The view computes it.
rows = sql_table(
    env["SRC_URL"].replace("postgresql:", "postgresql+psycopg2:"),
    table="customers_hashed",
    backend="connectorx",
    chunk_size=100_000,
    backend_kwargs={"conn": env["SRC_URL"], "return_type": "arrow_stream"},
)
destination = dlt.destinations.postgres(env["DW_URL"])
dlt.pipeline("scd2", pipelines_dir=env["WORK"], dataset_name="dlt", destination=destination).run(
    rows,
    table_name="customers",
    write_disposition={"disposition": "merge", "strategy": "scd2", "row_version_column_name": "row_hash"},
    loader_file_format=env.get("FORMAT", "parquet"),
)
