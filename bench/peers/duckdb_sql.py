#!/usr/bin/env python3
"""DuckDB with its postgres extension, scripted by hand: compares in DuckDB and sends only the difference."""

import importlib.resources
import json
import os

import duckdb

env = os.environ
table, mode, key = env["TABLE"], env["MODE"], env["KEY"]
db = duckdb.connect(config={"autoinstall_known_extensions": False, "preserve_insertion_order": False})
folder = importlib.resources.files("duckdb_extension_postgres_scanner") / f"extensions/v{duckdb.__version__}"
db.execute(f"""load '{folder}/postgres_scanner.duckdb_extension';
    attach '{env["SRC_URL"]}' as src (type postgres, read_only);
    attach '{env["DW_URL"]}' as dw (type postgres)""")
derived = json.loads(env["DERIVED"])
names = db.sql(f"from dw.{table} limit 0").columns
selected = ", ".join(f"{derived[name]['sql']} as {name}" if name in derived else name for name in names)
mapped = f"select {selected} from src.{env['SOURCE']}"
values = [name for name in names if name not in key.split(",")]

if mode == "load":
    db.execute(f"insert into dw.{table} {mapped}")
elif mode == "insert":  # keys first, then only the span that holds the new rows
    lead = key.split(",")[0]
    db.execute(f"create table new as select {key} from src.{table} anti join dw.{table} using ({key})")
    low, high = db.sql(f"select min({lead}), max({lead}) from new").fetchall()[0]
    if low is not None:
        db.execute(
            f"insert into dw.{table} {mapped} semi join new using ({key}) where {lead} between '{low}' and '{high}'"
        )
elif mode == "verify":
    row = f"hash({', '.join(values)})"
    sides = (
        f"(select {key}, {row} h from ({mapped})) s full join (select {key}, {row} h from dw.{table}) t using ({key})"
    )
    assert db.sql(f"select count(*) from {sides} where s.h is distinct from t.h").fetchall() == [(0,)]
else:
    if mode == "cursor":
        delta = f"{mapped} where updated_at > timestamptz '{env['WATERMARK']}'"
    else:
        row = f"hash({', '.join(values)})"
        delta = f"""select s.* exclude h from (select *, {row} h from ({mapped})) s
            anti join (select {key}, {row} h from dw.{table}) t using ({key}, h)"""
    assignments = ", ".join(f"{name} = excluded.{name}" for name in values)
    removal = ""
    if mode == "replace":
        gone = db.sql(f"select {key} from dw.{table} anti join src.{table} using ({key})").fetchall()
        listed = ", ".join(f"({', '.join(map(str, parts))})" for parts in gone)
        removal = f"call postgres_execute('dw', 'delete from {table} where ({key}) in ({listed})');" if gone else ""
    db.execute(f"""create table delta as {delta}; begin; {removal}
        call postgres_execute('dw', 'create unlogged table stage (like {table})'); call pg_clear_cache();
        insert into dw.stage from delta;
        call postgres_execute('dw', 'insert into {table} select * from stage order by {key}
            on conflict ({key}) do update set {assignments}; drop table stage'); commit""")
