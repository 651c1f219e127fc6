"""ConnectorX to read and ADBC to write, scripted by hand. A later run compares in DuckDB and sends the difference."""

import json
import sys
from typing import Any

import adbc_driver_postgresql.dbapi
import connectorx

job = json.loads(sys.argv[1])
source, target, (key,), columns = job["source"], job["target"], job["key"], job["columns"]
if source.endswith(".sqlite"):
    source = f"sqlite://{source}"
    columns |= {"o_year": "cast(strftime('%Y', o_orderdate) as int)", "o_label": "o_orderpriority || ' ' || o_clerk"}
else:
    columns["o_year"] = "year(o_orderdate)"


def read(url: str, selected: str) -> Any:
    query = f"select {selected} from orders"
    return connectorx.read_sql(url, query, return_type="arrow", partition_on=key, partition_num=2)


rows = read(source, ", ".join(f"{sql} as {name}" for name, sql in columns.items()))
with adbc_driver_postgresql.dbapi.connect(target) as connection, connection.cursor() as cursor:
    if job["mode"] == "first":
        cursor.adbc_ingest("orders", rows)
        cursor.execute(f"alter table orders add primary key ({key})")
    else:
        import duckdb

        database = duckdb.connect()
        database.register("ours", rows)
        database.register("theirs", read(target, "*"))
        cursor.adbc_ingest("stage", database.sql("from ours except from theirs").to_arrow_table(), temporary=True)
        assignments = ", ".join(f"{name} = excluded.{name}" for name in columns if name != key)
        cursor.execute(f"insert into orders table stage on conflict ({key}) do update set {assignments}")
    connection.commit()
