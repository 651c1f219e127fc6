#!/usr/bin/env python3
"""Times the Python package on a throw-away PostgreSQL, with TPC-H orders: a job beside the command and beside pandas,
and a frame beside ADBC's ingest. Imports are not timed. ACCRUE names the binary."""

import argparse
import json
import os
import statistics
import tempfile
import time
import tomllib
from collections.abc import Callable
from pathlib import Path

import accrue
import adbc_driver_postgresql.dbapi as adbc
import pandas
import pyarrow
import sqlalchemy
from race import HERE, measure, postgres, psql

COPIED = ["o_orderkey", "o_custkey", "o_orderstatus", "o_totalprice", "o_orderdate", "o_shippriority", "updated_at"]
MAPPINGS = [{"source_column": name, "transform_type": "none", "target_column": name} for name in COPIED] + [
    {"source_column": "o_comment", "transform_type": "upper", "target_column": "o_comment"},
    {"source_column": "o_orderdate", "transform_type": "year", "target_column": "o_year"},
    {"type": "concat", "column1": "o_orderpriority", "column2": "o_clerk", "target_column": "o_label"},
]
JOB = {"source_table": "orders", "target_table": "orders", "business_key": "o_orderkey", "column_mappings": MAPPINGS}


def with_pandas(source: str, target: str) -> None:
    engines = [sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg2:")) for url in (source, target)]
    frame = pandas.read_sql("select * from orders", engines[0])
    mapped = frame[COPIED].assign(
        o_comment=frame["o_comment"].str.upper(),
        o_year=pandas.to_datetime(frame["o_orderdate"]).dt.year,
        o_label=frame["o_orderpriority"] + " " + frame["o_clerk"],
    )
    loaded = pandas.read_sql("select o_orderkey from orders", engines[1])["o_orderkey"]
    mapped[~mapped["o_orderkey"].isin(loaded)].to_sql("orders", engines[1], if_exists="append", index=False)


def with_adbc(frame: pandas.DataFrame, target: str) -> None:
    with adbc.connect(target) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("orders", pyarrow.Table.from_pandas(frame, preserve_index=False), mode="append")
        connection.commit()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="pandas always has one")
    parser.add_argument("--only", nargs="+", help="the names of the peers to time")
    args = parser.parse_args()
    with postgres() as url, tempfile.TemporaryDirectory() as work:
        source, target, job = f"{url}/src", f"{url}/dw", Path(work) / "job.json"
        psql(f"{url}/postgres", "create database src; create database dw")
        psql(source, tomllib.loads((HERE / "orders.toml").read_text())["create"] + "vacuum (freeze, analyze)")
        job.write_text(json.dumps(JOB))
        pipeline = accrue.ETLPipeline(accrue.DatabaseClient(source, target))
        pipeline.run_dynamic_etl("orders", "orders", "o_orderkey", MAPPINGS)
        digest = "select count(*), sum(hashtextextended(t::text, 0)) from orders t"
        expected = psql(target, digest)
        frame = accrue.DataExtractor(accrue.DatabaseClient(target, target)).extract_by_table("orders")
        frame = frame.astype({"o_shippriority": "int32", "o_year": "int32"})  # ADBC needs the very types

        command = [os.environ.get("ACCRUE", "accrue"), "load", "--from", source, "--to", target, "--job", str(job)]
        peers: dict[str, Callable[[], object]] = {
            "command": lambda: measure(command),
            "run_dynamic_etl": lambda: pipeline.run_dynamic_etl("orders", "orders", "o_orderkey", MAPPINGS),
            "load_incremental": lambda: pipeline.loader.load_incremental(frame, "orders", "o_orderkey"),
            "adbc_ingest": lambda: with_adbc(frame, target),
            "pandas": lambda: with_pandas(source, target),
        }
        seconds: dict[str, dict[str, list[float]]] = {name: {} for name in args.only or peers}
        for turn in range(args.rounds):
            for name in [name for name in seconds if name != "pandas" or turn == 0]:
                psql(target, "truncate orders; checkpoint")
                for case in ["first"] if name == "adbc_ingest" else ["first", "idle"]:
                    start = time.perf_counter()
                    peers[name]()
                    seconds[name].setdefault(case, []).append(time.perf_counter() - start)
                    psql(target, "vacuum analyze orders")
                if turn == 0 and psql(target, digest) != expected:
                    raise SystemExit(f"{name} left a wrong target")
        for name, cases in seconds.items():
            print(f"{name:18}", *(f"{case} {statistics.median(found):7.3f} s" for case, found in cases.items()))


if __name__ == "__main__":
    main()
