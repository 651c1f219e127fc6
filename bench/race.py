#!/usr/bin/env python3
"""Times loaders side by side, PostgreSQL to PostgreSQL, on a throw-away server.

Each peer takes one table through its life: first load, then re-runs after several kinds of change.
Peers take turns round by round, and the target is compared with the source after every timed run.
A peer is an executable that reads its job from the environment (see `Race.run`).
"""

import argparse
import contextlib
import json
import os
import shutil
import socket
import statistics
import subprocess
import tempfile
import time
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
# name, load mode, the workload's changes that come before it
SCENARIOS = [
    ("first", "load", []),
    ("idle", "insert", []),
    ("appended", "insert", ["append"]),
    ("scattered", "insert", ["scatter"]),
    ("changed", "upsert", ["update", "append_half"]),
    ("cursor", "cursor", ["update", "append_half"]),
    ("tiny", "insert", []),
    ("view", "upsert", ["update", "append_half"]),
    ("replace", "replace", ["update", "delete"]),
    ("verify", "verify", []),
]
UNSUPPORTED = 77  # the exit code of a peer that has no such mode
SETTINGS = "-c listen_addresses=127.0.0.1 -c shared_buffers=2GB -c max_wal_size=8GB -c autovacuum=off"


@contextlib.contextmanager
def postgres() -> Iterator[str]:
    """Starts a server on loopback and yields its URL, without a database name."""
    binaries = max(Path("/usr/lib/postgresql").glob("*/bin"))
    user = "postgres" if os.getuid() == 0 else None
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(program: str, *args: str) -> None:
            command = [str(binaries / program), "-D", f"{folder}/data", *args]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        call("initdb", "-U", "postgres", "-A", "trust", "--locale=C.UTF-8", "--no-sync")
        call("pg_ctl", "-l", f"{folder}/log", "-o", f"-p {port} -k {folder} {SETTINGS}", "start")
        try:
            yield f"postgresql://postgres:race@127.0.0.1:{port}"
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


def psql(url: str, script: str) -> str:
    command = ["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", url]
    env = os.environ | {"PGOPTIONS": "-c client_min_messages=warning"}
    return subprocess.check_output(command, input=script, text=True, env=env).strip()


def measure(command: list[str], env: dict[str, str] | None = None) -> tuple[float, float]:
    """Runs a command, and returns wall seconds and peak megabytes."""
    with tempfile.NamedTemporaryFile() as peak:
        start = time.perf_counter()
        subprocess.run(
            ["/usr/bin/time", "-o", peak.name, "-f", "%M", *command], env=env, check=True, stdout=subprocess.DEVNULL
        )
        return time.perf_counter() - start, int(peak.read()) / 1024


class Race:
    def __init__(self, url: str, workload: dict[str, Any], work: Path) -> None:
        self.url, self.workload, self.work = url, workload, work
        self.table: str = workload["table"]
        self.key = ", ".join(workload["key"])

    def sql(self, database: str, script: str) -> str:
        return psql(f"{self.url}/{database}", script)

    def make_templates(self) -> None:
        """The views `<table>_v` hold the right answer, and serve peers that cannot transform."""
        table, derived = self.table, self.workload["derived"]
        self.sql("postgres", "create database source_template; create database target_template")
        self.sql("source_template", self.workload["create"])
        names = self.sql(
            "source_template",
            f"select attname from pg_attribute where attrelid = '{table}'::regclass and attnum > 0 order by attnum",
        )
        columns = {name: name for name in names.split()} | {name: forms["sql"] for name, forms in derived.items()}
        self.columns = ", ".join(columns)
        mapped = ", ".join(f"{sql} as {name}" for name, sql in columns.items())
        self.sql(
            "source_template",
            f"""
            create table tiny (like {table} including all);
            insert into tiny select * from {table} order by {self.key} limit 91;
            create view {table}_v as select {mapped} from {table};
            create view {table}_plain as select * from {table};
            create view tiny_v as select {mapped} from tiny;
            create extension pg_prewarm; vacuum (freeze, analyze)""",
        )
        typed = self.sql(
            "source_template",
            f"""
            select string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' order by attnum)
            from pg_attribute where attrelid = '{table}_v'::regclass""",
        )
        self.sql(
            "target_template",
            f"""
            create table {table} ({typed}, primary key ({self.key}));
            create table tiny (like {table} including all); create extension pg_prewarm""",
        )

    def run(
        self, peer: str, scenario: str, mode: str, watermark: str, timed: bool = True
    ) -> tuple[float, float] | None:
        """Returns wall seconds and peak megabytes, if the peer has the mode."""
        table = "tiny" if scenario == "tiny" else self.table
        env = os.environ | {
            "SRC_URL": f"{self.url}/src",
            "DW_URL": f"{self.url}/dw",
            "TABLE": table,
            "SOURCE": f"{table}_plain" if scenario == "view" else table,
            "MODE": mode,
            "KEY": ",".join(self.workload["key"]),
            "DERIVED": json.dumps(self.workload["derived"]),
            "MAPPINGS": "\n".join(f"{name}={forms['accrue']}" for name, forms in self.workload["derived"].items()),
            "WATERMARK": watermark,
            "WORK": str(self.work),
            "TIMED": str(int(timed)),
            "PGTZ": "UTC",
        }
        try:
            return measure([peer], env)
        except subprocess.CalledProcessError as error:
            if error.returncode == UNSUPPORTED:
                return None
            raise

    def life(self, peer: str, wanted: list[str]) -> Iterator[tuple[str, float, float]]:
        for name, template in (("src", "source_template"), ("dw", "target_template")):
            self.sql(
                "postgres",
                f"drop database if exists {name}; create database {name} template {template} strategy file_copy",
            )
        shutil.rmtree(self.work / "state", ignore_errors=True)
        warm = f"select pg_prewarm(oid) from pg_class where relname like '{self.table}%' and relkind in ('r', 'i'); checkpoint"
        for number, (name, mode, changes) in enumerate(SCENARIOS):
            if name != "first" and name not in wanted:
                continue
            table = "tiny" if name == "tiny" else self.table
            watermark = self.sql("src", f"select max(updated_at) at time zone 'UTC' || '+00' from {table}")
            if name in ("changed", "cursor", "tiny", "view", "replace"):  # the run before this one, in the same mode
                self.run(peer, name, mode, watermark, timed=False)
            for change in changes:
                self.sql("src", f"\\set n {number}\n{self.workload[change]}; analyze {table}")
            self.sql("src", warm)
            self.sql("dw", warm)
            figures = self.run(peer, name, mode, watermark)
            digest = f"select count(*), sum(hashtextextended(row({self.columns})::text, 0)) from {table}"
            if self.sql("dw", digest) != self.sql("src", digest + "_v"):
                raise SystemExit(f"{peer} left a wrong target in scenario '{name}'")
            if name == "first":
                self.sql("dw", f"vacuum (freeze, analyze) {table}")
            if figures:
                yield name, *figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", nargs="+", help="executables; ratios are against the first")
    parser.add_argument("--workload", type=Path, default=HERE / "orders.toml")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=[name for name, _, _ in SCENARIOS])
    parser.add_argument("--json", type=Path, help="also write the medians here")
    args = parser.parse_args()
    runs: dict[str, dict[str, list[tuple[float, float]]]] = {peer: {} for peer in args.peers}
    with postgres() as url, tempfile.TemporaryDirectory() as work:
        race = Race(url, tomllib.loads(args.workload.read_text()), Path(work))
        race.make_templates()
        for _ in range(args.rounds):
            for peer in args.peers:
                for name, seconds, megabytes in race.life(peer, args.only):
                    runs[peer].setdefault(name, []).append((seconds, megabytes))
    medians = {
        Path(peer).stem: {
            name: {"seconds": statistics.median(s for s, _ in found), "megabytes": max(m for _, m in found)}
            for name, found in scenarios.items()
        }
        for peer, scenarios in runs.items()
    }
    base = next(iter(medians.values()))
    for peer, scenarios in medians.items():
        for name, figure in scenarios.items():
            ratio = figure["seconds"] / base[name]["seconds"]
            print(f"{peer:12} {name:10} {figure['seconds']:8.3f} s {figure['megabytes']:6.0f} MB {ratio:7.2f}x")
    if args.json:
        args.json.write_text(json.dumps(medians))


if __name__ == "__main__":
    main()
