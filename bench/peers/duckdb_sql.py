"""DuckDB with its postgres extension, scripted by hand: compares in DuckDB and sends only the difference."""

import importlib.resources
import json
import sys

import duckdb

job = json.loads(sys.argv[1])
source, target, mode, key = job["source"], job["target"], job["mode"], ", ".join(job["key"])
db = duckdb.connect(config={"autoinstall_known_extensions": False, "preserve_insertion_order": False})
folder = importlib.resources.files("duckdb_extension_postgres_scanner") / f"extensions/v{duckdb.__version__}"
db.execute(f"load '{folder}/postgres_scanner.duckdb_extension'")
is_file, is_remote = source.endswith((".csv", ".parquet")), target.startswith("postgres")
if not is_file:
    db.execute(f"attach '{source}' as src (read_only{', type postgres' * source.startswith('postgres')})")
if not target.endswith(".parquet"):
    db.execute(f"attach '{target}' as dw {'(type postgres)' * is_remote}")

names = ", ".join(job["columns"])
values = [name for name in job["columns"] if name not in job["key"]]
selected = ", ".join(f"{sql} as {name}" for name, sql in job["columns"].items())
row = f"hash({', '.join(values)})"
if is_remote:
    db.execute("begin")


def in_target(script: str) -> None:
    for statement in script.split(";"):  # postgres_execute takes one at a time
        db.execute("call postgres_execute('dw', ?)" if is_remote else f"use dw; {statement}", [statement] * is_remote)


def first(table: str, mapped: str) -> None:
    if target.endswith(".parquet"):
        db.execute(f"copy ({mapped}) to '{target}'")
    elif job["keeps_history"]:
        versions = "now() as valid_from, null::timestamptz as valid_to, true as is_current"
        db.execute(f"create table dw.{table} as select *, {versions} from ({mapped})")
        in_target(f"alter table {table} add primary key ({key}, valid_from)")
    elif job["target_table"] == "missing":
        db.execute(f"create table dw.{table} as {mapped}")
        in_target(f"alter table {table} add primary key ({key})")
    else:
        db.execute(f"insert into dw.{table} {mapped}")


def insert(table: str, relation: str, mapped: str) -> None:
    """Keys first, then only the span that holds the new rows."""
    lead = job["key"][0]
    db.execute(f"create temp table new as select {key} from {relation} anti join dw.{table} using ({key})")
    low, high = db.sql(f"select min({lead}), max({lead}) from new").fetchall()[0]
    if low is not None:
        span = f"{lead} between '{low}' and '{high}'"
        db.execute(f"insert into dw.{table} {mapped} semi join new using ({key}) where {span}")


def rewrite_months(table: str, mapped: str) -> None:
    digests = f"select date_trunc('month', o_orderdate)::date as month, sum(hash({names})) from"
    differing = f"{digests} ({mapped}) group by 1 except {digests} dw.{table} group by 1"
    for month, _ in db.sql(differing).fetchall():
        within = f"o_orderdate >= '{month}' and o_orderdate < (date '{month}' + interval '1 month')::date"
        in_target(f"delete from {table} where {within}")
        db.execute(f"insert into dw.{table} {mapped} where {within}")


def upsert(table: str, relation: str, mapped: str) -> None:
    if not is_remote:
        differs = " or ".join(f"s.{name} is distinct from t.{name}" for name in values)
        db.execute(f"""merge into dw.{table} t using ({mapped}) s using ({key})
            when matched and ({differs}) then update set {", ".join(f"{name} = s.{name}" for name in values)}
            when not matched then insert""")
        return
    if mode == "replace":
        gone = db.sql(f"select {key} from dw.{table} anti join {relation} using ({key})").fetchall()
        listed = ", ".join(f"({', '.join(map(str, parts))})" for parts in gone)
        in_target(f"delete from {table} where ({key}) in ({listed or 'null'})")
    held = f"select {key}, {row} h from dw.{table}{' where is_current' * job['keeps_history']}"
    delta = f"select s.* exclude h from (select *, {row} h from ({mapped})) s anti join ({held}) t using ({key}, h)"
    if db.execute(f"create or replace temp table delta as {mapped if job['since'] else delta}").fetchall() == [(0,)]:
        return
    db.execute("create table dw.stage as from delta")
    if job["keeps_history"]:
        staged = f"({key}) in (select {key} from stage)"
        apply = f"""update {table} set valid_to = now(), is_current = false where is_current and {staged};
            insert into {table} select *, now(), null, true from stage"""
    elif job["target_table"] == "unindexed":
        apply = f"delete from {table} where ({key}) in (select {key} from stage); insert into {table} table stage"
    else:
        assignments = ", ".join(f"{name} = excluded.{name}" for name in values)
        apply = f"insert into {table} table stage order by {key} on conflict ({key}) do update set {assignments}"
    in_target(apply)
    db.execute("drop table dw.stage")


for table, name in job["tables"].items():
    relation = f"'{source}'" if is_file else f"src.{name}"
    mapped = f"select {selected} from {relation}"
    if job["since"]:
        mapped += f" where updated_at > timestamptz '{job['since']}'"
    if mode in ("first", "append"):
        first(table, mapped)
    elif mode == "insert":
        insert(table, relation, mapped)
    elif mode == "partition":
        rewrite_months(table, mapped)
    elif mode == "verify":
        sides = f"(select {key}, {row} h from ({mapped})) s full join (select {key}, {row} h from dw.{table}) t"
        assert db.sql(f"select count(*) from {sides} using ({key}) where s.h is distinct from t.h").fetchall() == [(0,)]
    else:
        upsert(table, relation, mapped)
if is_remote:
    db.execute("commit")
db.close()
