#!/usr/bin/env python3
"""The usual scripts for the routes of routes.py. Takes the name of a script, a source, a target and a select list."""

import importlib.resources
import sys
from typing import Any

script, source, target, selected = sys.argv[1:]
KEY = "o_orderkey"


def read(url: str, selected: str) -> Any:
    import connectorx

    return connectorx.read_sql(
        url, f"select {selected} from orders", return_type="arrow", partition_on=KEY, partition_num=2
    )


def upsert(names: list[str], rows: str) -> str:
    assignments = ", ".join(f"{name} = excluded.{name}" for name in names if name != KEY)
    return f"insert into orders {rows} on conflict ({KEY}) do update set {assignments}"


def connectorx_adbc(compares: bool) -> None:
    import adbc_driver_postgresql.dbapi

    rows = read(source, selected)
    with adbc_driver_postgresql.dbapi.connect(target) as connection, connection.cursor() as cursor:
        if compares:
            import duckdb

            database = duckdb.connect()
            database.register("ours", rows)
            database.register("theirs", read(target, "*"))
            delta = database.sql("from ours except from theirs").to_arrow_table()
            cursor.adbc_ingest("stage", delta, temporary=True)
            cursor.execute(upsert(rows.column_names, "select * from stage"))
        else:
            cursor.adbc_ingest("orders", rows, mode="replace")
            cursor.execute(f"alter table orders add primary key ({KEY})")
        connection.commit()


def duckdb_extension(compares: bool) -> None:
    import duckdb

    database = duckdb.connect(target, config={"autoinstall_known_extensions": False})
    folder = importlib.resources.files("duckdb_extension_postgres_scanner") / f"extensions/v{duckdb.__version__}"
    database.execute(f"""load '{folder}/postgres_scanner.duckdb_extension';
        attach '{source}' as src (type postgres, read_only)""")
    if compares:
        names = database.sql("from orders limit 0").columns
        differs = " or ".join(f"s.{name} is distinct from t.{name}" for name in names)
        database.execute(f"""merge into orders t using (select {selected} from src.orders) s on s.{KEY} = t.{KEY}
            when matched and ({differs}) then update set {", ".join(f"{name} = s.{name}" for name in names[1:])}
            when not matched then insert""")
    else:
        database.execute(
            f"create or replace table orders as select {selected} from src.orders; alter table orders add primary key ({KEY})"
        )
    database.close()


tool, _, way = script.partition("-")
{"connectorx": connectorx_adbc, "extension": duckdb_extension}[tool](way == "compare")
