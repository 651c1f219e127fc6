#!/usr/bin/env python3
"""Times accrue beside the fastest peer, in each case of cases.py. ACCRUE and SLING name the binaries.

Every contender has a target of its own, and they take turns at each step. After every timed run, the target is
compared with the source, value for value. A peer is a script in peers/ that takes its job as JSON.
"""

import argparse
import contextlib
import json
import os
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from cases import CASES, MAPPINGS, Case
from race import HERE, mariadb, mariadb_client, measure, peak, postgres, psql, sign_in, slow_link
from workload import Workload

ACCRUE = os.environ.get("ACCRUE", "accrue")
PEERS = {"duckdb": "duckdb_sql.py", "connectorx": "connectorx_adbc.py", "clients": "clients.py"}
PEERS |= {"dlt": "dlt_load.py", "sling": "sling_run.py"}
UNSUPPORTED = 77  # the exit code of a peer that cannot take a step
FLOOR = "server alone"

Figure = tuple[float, float]  # seconds and megabytes


class Race:
    """One case, with a target for each contender."""

    def __init__(self, case: Case, peers: list[str], server: str, stack: contextlib.ExitStack) -> None:
        self.case, self.server, self.stack = case, server, stack
        self.work = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.mariadb = stack.enter_context(mariadb()) if "mariadb" in (case.source, case.target) else ""
        self.workload = Workload(case, f"{server}/src")
        self.source = self.workload.url if case.source == "postgres" else self.new_place(case.source, "orders")
        self.targets = {name: self.new_target(name) for name in ["accrue", *peers]}
        self.links = [stack.enter_context(slow_link(server)) if case.is_link_slow else server for _ in range(2)]
        self.mirror()
        self.accrue = self.start_accrue()

    def new_place(self, engine: str, name: str) -> str:
        if engine == "postgres":
            psql(f"{self.server}/postgres", f"drop database if exists {name} (force); create database {name}")
            return f"{self.server}/{name}"
        if engine == "mariadb":
            script = f"drop database if exists {name}; create database {name} character set utf8mb4"
            subprocess.run([*mariadb_client(self.mariadb), "-e", script], check=True)
            return f"{self.mariadb}/{name}"
        (path := self.work / f"{name}.{engine}").unlink(missing_ok=True)
        return str(path)

    def new_target(self, name: str) -> str:
        shutil.rmtree(self.work / name, ignore_errors=True)
        target = self.new_place(self.case.target, f"dw_{name}")
        if self.case.target_table != "missing":
            psql(target, self.workload.target_tables())
        return target

    def mirror(self) -> None:
        """Another kind of source is kept as a copy of PostgreSQL's, against which every target is checked."""
        if self.source != self.workload.url:
            places = ["--from", self.workload.url, "--to", self.source]
            flags = ["--mode", "replace"] + ["--allow-formulas"] * (self.case.source == "csv")
            subprocess.run([ACCRUE, "load", "-q", *places, "--table", "orders", *flags], check=True)

    def reached(self, name: str) -> tuple[str, str]:
        """A contender's source and target, by way of their links."""
        return self.source.replace(self.server, self.links[0]), self.targets[name].replace(self.server, self.links[1])

    def start_accrue(self) -> Callable[[str], Figure]:
        case, project = self.case, self.work / "accrue.toml"
        settings: dict[str, object] = dict(zip(("from", "to"), self.reached("accrue"), strict=True), mode=case.mode)
        if case.mode != "append" and case.target != "parquet":
            settings["key"] = list(case.key)
        if case.has_cursor:
            settings["cursor"] = "updated_at"
        if case.mode == "partition":
            settings |= {"partition.column": "o_orderdate", "partition.every": "month"}
        if case.is_mapped:
            settings |= {"all_columns": True} | {f"columns.{name}": forms[0] for name, forms in MAPPINGS.items()}
        lines = []
        for table in self.workload.tables:
            reads = {"query": f"select * from {table}"} if case.reads == "query" else {"table": self.relation(table)}
            own = settings | reads | ({} if case.target == "parquet" else {"into": table})
            lines += [f"[pipelines.{table}]", *(f"{name} = {json.dumps(value)}" for name, value in own.items())]
        project.write_text("\n".join(lines))

        if case.through == "cli":
            return lambda action: measure([ACCRUE, action, "--quiet", "--project", str(project)])
        if case.through == "python":
            return lambda action: measure([sys.executable, "-c", f"import accrue; accrue.{action}('{project}')"])
        serve = [ACCRUE, "serve", "--port", "0", "--project", str(project)]
        server = self.stack.enter_context(subprocess.Popen(serve, stdout=subprocess.PIPE, text=True))
        self.stack.callback(server.terminate)
        base, token = sign_in(server)

        def post(action: str) -> Figure:
            body, start = json.dumps({"pipelines": [], "action": action}).encode(), time.perf_counter()
            request = urllib.request.Request(f"{base}/api/runs", body, {"Authorization": f"Bearer {token}"})
            urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).read()
            return time.perf_counter() - start, peak(server)

        return post

    def relation(self, table: str) -> str:
        return f"{table}_plain" if self.case.reads == "view" else table

    def run(self, name: str, step: str, watermark: str) -> Figure | None:
        if name == "accrue":
            return self.accrue("verify" if step == "verify" else "run")
        (source, target), case = self.reached(name), self.case
        job = {
            "source": source,
            "target": target,
            "tables": {table: self.relation(table) for table in self.workload.tables},
            "columns": self.workload.mapped,
            "types": self.workload.types,
            "key": list(case.key),
            "mode": step if step in ("first", "verify") else case.mode,
            "keeps_history": case.mode == "history",
            "target_table": case.target_table,
            "since": watermark if case.has_cursor and step != "first" else None,
            "work": str(self.work / name),
        }
        try:
            return measure([sys.executable, str(HERE / "peers" / PEERS[name]), json.dumps(job)])
        except subprocess.CalledProcessError as error:
            if error.returncode == UNSUPPORTED:
                return None
            raise

    def floor(self) -> Figure:
        """What the target takes for rows that lie ready in its own format."""
        target, rows = self.new_target("floor"), self.work / "rows"
        psql(self.workload.url, f"\\copy (table orders_mapped) to '{rows}' binary")
        psql(target, "checkpoint")
        figure = measure(["psql", "-Xq", target, "-c", f"\\copy orders from '{rows}' binary"])
        self.new_place("postgres", "dw_floor")
        return figure

    def take(self, step: str, names: list[str]) -> dict[str, Figure]:
        case, watermark, figures = self.case, self.workload.watermark(), {}
        if self.workload.change(step):
            self.mirror()
        expected = self.workload.digest(self.workload.url, "_mapped")
        for name in names:
            if step == "first":
                self.targets[name] = self.new_target(name)
            psql(self.workload.url, "checkpoint")
            os.sync()
            if figure := self.run(name, step, watermark):
                figures[name] = figure
            if self.workload.digest(self.targets[name]) != expected:
                raise SystemExit(f"{name} left a wrong target at the step '{step}'")
            if step == "first" and case.target == "postgres":
                psql(self.targets[name], "vacuum (freeze, analyze)")
        return figures


def show(label: str, step: str, case: Case, figures: dict[str, Figure]) -> None:
    own, megabytes = figures.pop("accrue")
    floor = figures.pop(FLOOR, None)
    ranked = sorted(figures.items(), key=lambda peer: peer[1])
    ratio = ranked[0][1][0] / own if ranked else float("inf")
    goal = 1.3 if step == "first" or case.has_cursor else 1 if step == "verify" else 2
    verdict = "" if ratio >= goal or floor and ratio >= 1 and own <= 1.15 * floor[0] else f"< {goal}"
    others = [f"{name} {seconds:.2f} s {size:.0f} MB" for name, (seconds, size) in ranked]
    others += [f"{FLOOR} {floor[0]:.2f} s"] if floor else []
    print(f"{label:17}{step:10}{own:8.3f} s{megabytes:5.0f} MB{ratio:7.2f}x {verdict:6}{', '.join(others)}", flush=True)


def life(label: str, race: Race, rounds: int) -> None:
    case, reloads = race.case, dict[str, Figure]()
    if "first" not in case.steps:
        race.take("first", list(race.targets))
    for step in case.steps:
        runs: dict[str, list[Figure]] = {}
        for turn in range(rounds):
            figures = race.take(step, list(race.targets)[:: -1 if turn % 2 else 1])
            is_plain = case.target_table != "missing" and case.tables == 1 and not case.is_link_slow
            figures |= {FLOOR: race.floor()} if step == "first" and is_plain else {}
            for name, figure in figures.items():
                runs.setdefault(name, []).append(figure)
        medians = {name: (statistics.median(s for s, _ in all), max(m for _, m in all)) for name, all in runs.items()}
        show(label, step, case, medians | (reloads if step != "verify" else {}))
        # A peer could also start again, which takes at least as long as its first load.
        if step == "first" and case.mode != "history":
            reloads = {f"{name} reloading": medians[name] for name in list(race.targets)[1:]}
            reloads = dict(sorted(reloads.items(), key=lambda peer: peer[1])[:1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--without", nargs="+", choices=PEERS, default=[], help="peers to leave out")
    parser.add_argument("--rounds", type=int, default=1, help="of each step; the median is shown")
    parser.add_argument("--rows", type=int, help="in place of each case's own number")
    args = parser.parse_args()
    without = args.without + ([] if "SLING" in os.environ else ["sling"])
    if "sling" not in without and [name for _, name in socket.if_nameindex()] != ["lo"]:
        # Sling asks GitHub for updates now and then, which no setting stops, so all runs with only loopback.
        inside = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, *sys.argv]
        os.execvp(inside[0], inside)
    os.environ["PGTZ"] = "UTC"
    with postgres() as server:
        psql(f"{server}/postgres", "create database src")
        for label in args.only:
            with contextlib.ExitStack() as stack:
                case = replace(CASES[label], rows=args.rows or CASES[label].rows)
                peers = [peer for peer in case.peers if peer not in without]
                life(label, Race(case, peers, server, stack), args.rounds)


if __name__ == "__main__":
    main()
