#!/usr/bin/env python3
"""Times loading TPC-H orders from CSV and from Parquet into PostgreSQL, beside DuckDB.

Both load an empty table that has a primary key, in turns, and must leave the same rows. accrue then runs
again with nothing changed, and once more into a table that it makes itself.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from race import postgres

TABLE = """
create table orders (o_orderkey bigint primary key, o_custkey bigint, o_orderstatus text, o_totalprice numeric(15,2),
    o_orderdate date, o_orderpriority text, o_clerk text, o_shippriority int, o_comment text)"""
DIGEST = "select count(*), sum(hashtextextended(orders::text, 0)) from orders"
DUCKDB = """
import importlib.resources, sys, duckdb
db = duckdb.connect(config={"autoinstall_known_extensions": False, "preserve_insertion_order": False})
folder = importlib.resources.files("duckdb_extension_postgres_scanner") / f"extensions/v{duckdb.__version__}"
db.execute(f"load '{folder}/postgres_scanner.duckdb_extension'; attach '{sys.argv[2]}' as dw (type postgres)")
db.execute(f"insert into dw.orders from '{sys.argv[1]}'")
"""


def sql(url: str, script: str) -> str:
    command = ["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", url]
    env = os.environ | {"PGOPTIONS": "-c client_min_messages=warning"}
    return subprocess.check_output(command, input=script, text=True, env=env).strip()


def timed(command: list[str], work: Path) -> tuple[float, float]:
    """Returns wall seconds and peak megabytes."""
    start = time.perf_counter()
    subprocess.run(["/usr/bin/time", "-o", work / "peak", "-f", "%M", *command], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start, int((work / "peak").read_text()) / 1024


def race(url: str, file: Path, rounds: int) -> dict[str, list[tuple[float, float]]]:
    accrue = [os.environ.get("ACCRUE", "accrue"), "load", "-q", "--from", str(file), "--to", url, "--key", "o_orderkey"]
    empty = "drop schema public cascade; create schema public"
    turns = [
        ("duckdb", f"{empty}; {TABLE}", [sys.executable, "-c", DUCKDB, str(file), url]),
        ("accrue", f"{empty}; {TABLE}", accrue),
        ("accrue, unchanged", "select 1", accrue),
        ("accrue, new table", empty, accrue),
    ]
    runs: dict[str, list[tuple[float, float]]] = {}
    digests = set()
    for _ in range(rounds):
        for name, before, command in turns:
            sql(url, f"{before}; checkpoint")
            runs.setdefault(name, []).append(timed(command, file.parent))
            digests.add(sql(url, DIGEST))
            if len(digests) > 1:
                raise SystemExit(f"{name} left other rows than the turns before it")
    return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=["csv", "parquet"])
    args = parser.parse_args()
    with postgres() as url, tempfile.TemporaryDirectory() as work:
        for kind in args.only:
            subprocess.run(["tpchgen-cli", kind, "-s", "1", "--tables=orders", "--output-dir", work], check=True)
            runs = race(f"{url}/postgres", Path(work) / f"orders.{kind}", args.rounds)
            seconds = {name: statistics.median(s for s, _ in found) for name, found in runs.items()}
            for name, found in runs.items():
                megabytes, ratio = max(m for _, m in found), seconds["duckdb"] / seconds[name]
                print(f"{kind:8} {name:18} {seconds[name]:7.2f} s {megabytes:5.0f} MB {ratio:6.2f}x")


if __name__ == "__main__":
    main()
