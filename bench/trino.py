"""Times accrue beside a MERGE written by hand, from PostgreSQL into Iceberg. Run it under scripts/with-trino."""

import argparse
import json
import os
import subprocess
import tempfile
import time
import urllib.request
from typing import Any

from race import psql

TRINO, SOURCE = os.environ["ACCRUE_TEST_TRINO"], os.environ["ACCRUE_TEST_POSTGRES"] + "/trino"
ROWS = """select n::bigint, n::bigint * 7919 % 1500000, substr('FOP', n % 3 + 1, 1), (n::bigint * 104729 % 50000000) / 100.0,
    date '1992-01-01' + n % 2400, (n % 5 + 1) || '-PRIORITY', 'Clerk#' || lpad((n % 10000)::text, 9, '0'), md5(n::text)
    from generate_series({first}, {last}) n"""
COLUMNS = {
    "id": "bigint",
    "customer": "bigint",
    "status": "varchar",
    "total": "decimal(15,2)",
    "day": "date",
    "priority": "varchar",
    "clerk": "varchar",
    "comment": "varchar",
}
MAPPINGS = {"comment": "upper(comment)", "year": "year(day)", "label": "concat_ws(' ', priority, clerk)"}
MAPPED = {name: name for name in COLUMNS} | MAPPINGS
MERGE = f"""merge into by_hand t
using (select {", ".join(f"{sql} as {name}" for name, sql in MAPPED.items())} from postgresql.public.orders) s on t.id = s.id
when matched and ({" or ".join(f"t.{name} is distinct from s.{name}" for name in MAPPED if name != "id")})
    then update set {", ".join(f"{name} = s.{name}" for name in MAPPED if name != "id")}
when not matched then insert ({", ".join(MAPPED)}) values ({", ".join(f"s.{name}" for name in MAPPED)})"""


def trino(statement: str) -> list[Any]:
    headers = {"X-Trino-User": "test", "X-Trino-Catalog": "iceberg", "X-Trino-Schema": "bench"}
    address = TRINO.replace("trino://test@", "http://") + "/v1/statement"
    page, rows = json.load(urllib.request.urlopen(urllib.request.Request(address, statement.encode(), headers))), []
    while "nextUri" in page:
        page = json.load(urllib.request.urlopen(urllib.request.Request(page["nextUri"], headers=headers)))
        rows += page.get("data", [])
    if "error" in page:
        raise RuntimeError(page["error"]["message"])
    return rows


def by_hand() -> float:
    start = time.perf_counter()
    trino(MERGE)
    return time.perf_counter() - start


def accrue() -> tuple[float, str]:
    """Returns the seconds that a run takes, and what else there is to say of it."""
    command = [os.environ["ACCRUE"], "load", "--from", f"{TRINO}/postgresql/public", "--to", f"{TRINO}/iceberg/bench"]
    command += ["--table", "orders", "--mode", "upsert", "--all-columns", "--json"]
    command += [f"--map={name}={sql}" for name, sql in MAPPINGS.items()]
    with tempfile.NamedTemporaryFile() as peak:
        start = time.perf_counter()
        report = json.loads(subprocess.check_output(["/usr/bin/time", "-o", peak.name, "-f", "%M", *command]))
        said = f"{int(peak.read()) / 1024:.0f} MB, {report['rows_loaded']} loaded, {report['rows_transferred']} transferred"
        return time.perf_counter() - start, said


def race(rows: int) -> None:
    columns = [f"{name} {ty}" for name, ty in COLUMNS.items()]
    psql(SOURCE, f"drop table if exists orders; create unlogged table orders ({', '.join(columns)})")
    psql(SOURCE, f"insert into orders {ROWS.format(first=1, last=rows)}; alter table orders add primary key (id)")
    trino("drop schema if exists bench cascade")
    trino("create schema bench")
    trino(f"create table by_hand ({', '.join(columns)}, year integer, label varchar)")
    changes = "update orders set total = total + 1 where id % 100 = 7; insert into orders "
    for step, change in [("first", ""), ("changed", changes + ROWS.format(first=rows + 1, last=rows + rows // 200))]:
        psql(SOURCE, f"{change}; vacuum analyze orders")
        hand, (own, said) = by_hand(), accrue()
        digest = f"select count(*), checksum(row({', '.join(MAPPED)})) from "
        if trino(digest + "orders") != trino(digest + "by_hand"):
            raise RuntimeError("the two tables differ")
        print(
            f"{rows:>10} {step:8} by hand {hand:6.1f} s   accrue {own:6.1f} s, {own / hand:.2f}x   {said}", flush=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "rows", type=int, nargs="*", default=[1_500_000, 1_500_000, 15_000_000], help="the first warms Java"
    )
    for size in parser.parse_args().rows:
        race(size)
