#!/usr/bin/env python3
"""Times accrue beside the usual tool for each of three routes, on throw-away servers.

Each contender makes a table with a primary key and fills it. Then 1% of the source's rows change, and
each brings its own copy up to date. The target is checked after every timed run.
"""

import argparse
import contextlib
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator
from pathlib import Path

from race import HERE, postgres

Command = list[str]

ACCRUE = os.environ.get("ACCRUE", "accrue")
ROUTES = ["mariadb-postgres", "postgres-duckdb", "sqlite-sqlite"]
COLUMNS = """o_orderkey integer primary key, o_custkey bigint, o_orderstatus varchar(1), o_totalprice decimal(15,2),
    o_orderdate date, o_orderpriority varchar(15), o_clerk varchar(15), o_shippriority int, o_comment varchar(79),
    updated_at datetime"""
NAMES = [definition.split()[0] for definition in COLUMNS.replace("15,2", "").split(",")]
MAPPINGS = {
    "o_comment": "upper(o_comment)",
    "o_year": "year(o_orderdate)",
    "o_label": "concat_ws(' ', o_orderpriority, o_clerk)",
}
SQLITE_MAPPINGS = {"o_year": "strftime('%Y', o_orderdate)", "o_label": "o_orderpriority || ' ' || o_clerk"}
CHANGE = "update orders set o_totalprice = o_totalprice + 1, o_orderstatus = 'X' where o_orderkey * 7919.0 % 101 = {}"
DIGEST = """select count(*), sum(o_orderkey), sum(o_custkey), sum(round(o_totalprice * 100)), sum(length(o_comment)),
    count(case when o_orderstatus = 'X' then 1 end), count(distinct o_orderdate), count(distinct o_clerk) from orders"""


@contextlib.contextmanager
def mariadb() -> Iterator[str]:
    """Starts a server on loopback and yields the URL of an empty database."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        common = ["--no-defaults", f"--datadir={folder}/data", *(["--user=root"] if os.getuid() == 0 else [])]
        install = ["mariadb-install-db", *common, "--auth-root-authentication-method=normal"]
        subprocess.run(install, check=True, stdout=subprocess.DEVNULL)
        settings = f"--bind-address=127.0.0.1 --port={port} --socket={folder}/socket --innodb-buffer-pool-size=2G"
        program = shutil.which("mariadbd") or "/usr/sbin/mariadbd"
        with subprocess.Popen([program, *common, *settings.split()], stderr=subprocess.DEVNULL) as server:
            try:
                while not Path(folder, "socket").exists() and server.poll() is None:
                    time.sleep(0.1)
                sql(f"mysql://root@127.0.0.1:{port}/mysql", "create database src character set utf8mb4")
                yield f"mysql://root@127.0.0.1:{port}/src"
            finally:
                server.kill()


def sql(place: str, script: str) -> list[int]:
    """Runs a script with the database's own client, and returns the numbers that it prints."""
    if place.startswith("postgres"):
        command = ["psql", "-XqAt", "-F", " ", "-v", "ON_ERROR_STOP=1", place]
    elif place.startswith("mysql"):
        port, database = place.rsplit(":", 1)[1].split("/")
        command = ["mariadb", "--no-defaults", "-uroot", "-h127.0.0.1", f"-P{port}", "-N", database]
    elif place.endswith(".duckdb"):
        run = "import duckdb, sys; print(*duckdb.connect(sys.argv[1], read_only=True).sql(sys.stdin.read()).fetchone())"
        command = [sys.executable, "-c", run, place]
    else:
        command = ["sqlite3", "-bail", "-separator", " ", place]
    env = os.environ | {"PGOPTIONS": "-c client_min_messages=warning"}
    return [round(float(word)) for word in subprocess.check_output(command, input=script, text=True, env=env).split()]


def accrue(source: str, target: str, mode: str) -> list[str]:
    return [ACCRUE, "load", "--from", source, "--to", target, "--table", "orders", "--mode", mode, "--quiet"]


def contenders(route: str, source: str, target: str, mapped: bool) -> Iterator[tuple[str, Command, dict[str, Command]]]:
    """Each contender's name, its first load, and its ways to run again."""
    mappings = MAPPINGS if mapped else {}
    flags = [f"--map={name}={expression}" for name, expression in mappings.items()] + ["--all-columns"] * mapped
    insert, upsert = (accrue(source, target, mode) + flags for mode in ("insert", "upsert"))
    yield "accrue, insert", insert, {}
    yield "accrue, upsert", upsert, {"accrue, upsert": upsert}

    columns = {name: name for name in NAMES} | mappings
    if route == "sqlite-sqlite":
        columns |= SQLITE_MAPPINGS if mapped else {}
        rows = f"insert into orders select {', '.join(columns.values()) if mapped else '*'} from src.orders"
        create = f"create table orders ({COLUMNS}{', o_year int, o_label text' * mapped})"
        own, new = (", ".join(prefix + name for name in list(columns)[1:]) for prefix in ("", "excluded."))
        merge = f"{rows} where true on conflict do update set ({own}) = ({new}) where ({own}) is not ({new})"
        attach = ["sqlite3", target, f"attach '{source}' as src"]
        reload = [*attach, f"begin; delete from orders; {rows}; commit"]
        ways = {"sqlite3, compare": [*attach, merge], "sqlite3, reload": reload}
        yield "sqlite3", [*attach, f"begin; {create}; {rows}; commit"], ways
    else:
        tool = "connectorx" if route == "mariadb-postgres" else "extension"
        script = [sys.executable, str(HERE / "peers/routes_by_hand.py")]
        places = [source, target, ", ".join(f"{expression} as {name}" for name, expression in columns.items())]
        ways = {f"{tool}, {way}": [*script, f"{tool}-{way}", *places] for way in ("compare", "reload")}
        yield tool, ways[f"{tool}, reload"], ways


def measure(command: list[str], source: str, target: str, work: Path) -> tuple[float, float]:
    """Returns wall seconds and peak megabytes."""
    if target.startswith("postgres"):
        sql(target, "vacuum (freeze, analyze); checkpoint")
    os.sync()
    start = time.perf_counter()
    subprocess.run(["/usr/bin/time", "-o", work / "peak", "-f", "%M", *command], check=True)
    seconds = time.perf_counter() - start
    if sql(target, DIGEST) != sql(source, DIGEST):
        raise SystemExit(f"{command} left a wrong target")
    return seconds, int((work / "peak").read_text()) / 1024


def race(route: str, source: str, target: str, rounds: int, mapped: bool, work: Path) -> None:
    runs: dict[tuple[str, str], list[tuple[float, float]]] = {}
    changes = iter(range(101))
    for _ in range(rounds):
        for name, load, reruns in contenders(route, source, target, mapped):
            if target.startswith("postgres"):
                sql(target, "drop schema public cascade; create schema public")
            else:
                Path(target).unlink(missing_ok=True)
            runs.setdefault(("first", name), []).append(measure(load, source, target, work))
            for way, command in reruns.items():
                sql(source, CHANGE.format(next(changes)))
                runs.setdefault(("changed", way), []).append(measure(command, source, target, work))
    for (scenario, name), found in sorted(runs.items(), key=lambda run: run[0][0] != "first"):
        seconds, megabytes = statistics.median(s for s, _ in found), max(m for _, m in found)
        print(f"{route:17} {scenario:8} {name:20} {seconds:6.2f} s {megabytes:5.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=ROUTES, default=ROUTES)
    parser.add_argument("--mapped", action="store_true", help="compute three columns on the way")
    args = parser.parse_args()
    with postgres() as server, tempfile.TemporaryDirectory() as folder:
        work, orders = Path(folder), f"{server}/src"
        sql(f"{server}/postgres", "create database src; create database dw")
        sql(orders, tomllib.loads((HERE / "orders.toml").read_text())["create"] + "vacuum (freeze, analyze)")
        for route in args.only:
            with contextlib.ExitStack() as stack:
                if route == "postgres-duckdb":
                    source, target = orders, str(work / "dw.duckdb")
                elif route == "mariadb-postgres":
                    source, target = stack.enter_context(mariadb()), f"{server}/dw"
                else:
                    source, target = str(work / "src.db"), str(work / "dw.db")
                if source != orders:
                    sql(source, f"create table orders ({COLUMNS})")
                    subprocess.run(accrue(orders, source, "insert"), check=True)
                race(route, source, target, args.rounds, args.mapped, work)


if __name__ == "__main__":
    main()
