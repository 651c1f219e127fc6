#!/usr/bin/env python3
"""Times `accrue serve` with 500 pipelines and 10,000 runs in PostgreSQL, idle and during a load.

It also times one first load through the API and through the command line, turn about.
"""

import json
import os
import statistics
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path
from typing import Any

from race import HERE, postgres, psql

ACCRUE = os.environ.get("ACCRUE", str(HERE.parent / "target/release/accrue"))
PIPELINES, RUNS_EACH, ROWS, ROUNDS = 500, 20, 1_000_000, 5
PATHS = ["/api/pipelines", "/api/pipelines/p7", "/api/pipelines/p7/history", "/api/project", "/metrics"]


class Api:
    def __init__(self, link: str) -> None:
        self.base, self.token = link.split("/?token=")
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(self, path: str, body: dict[str, Any] | None = None) -> bytes:
        data = json.dumps(body).encode() if body else None
        request = urllib.request.Request(self.base + path, data, {"Authorization": f"Bearer {self.token}"})
        with self.opener.open(request) as reply:
            return bytes(reply.read())

    def sample(self, times: dict[str, list[float]]) -> None:
        for path in PATHS:
            start = time.perf_counter()
            self.call(path)
            times.setdefault(path, []).append(1000 * (time.perf_counter() - start))


def prepare(url: str, project: Path) -> None:
    psql(f"{url}/postgres", "create database shop; create database dw")
    psql(
        f"{url}/shop",
        f"""create table small as select 1 as id; create table big (id int primary key, note text);
        insert into big select i, md5(i::text) from generate_series(1, {ROWS}) as i; vacuum analyze""",
    )
    text = f'[defaults]\nfrom = "{url}/shop"\nto = "{url}/dw"\nkey = "id"\n[pipelines.big]\ntable = "big"\n'
    for n in range(1, PIPELINES):
        after = f'after = "p{n - 1}"' if n % 5 != 1 else 'schedule = "0 2 29 2 *"'
        text += f'[pipelines.p{n}]\ntable = "small"\ninto = "t{n}"\n{after}\n'
    project.write_text(text)
    subprocess.run([ACCRUE, "run", "--quiet"], cwd=project.parent, check=True)
    psql(
        f"{url}/dw",
        f"""insert into _accrue_runs select pipeline_id, pipeline, target, 1 - i, gen_random_uuid(),
        started_at - i * interval '1 day', status, result from _accrue_runs, generate_series(1, {RUNS_EACH - 1}) as i;
        analyze _accrue_runs""",
    )


def compare(api: Api, url: str, folder: str) -> None:
    idle: dict[str, list[float]] = {}
    loading: dict[str, list[float]] = {}
    for _ in range(120):
        api.sample(idle)
        time.sleep(0.1)

    seconds: dict[str, list[float]] = {"API": [], "command line": []}
    for turn in range(2 * ROUNDS):
        for way, times in sorted(seconds.items(), reverse=turn % 2 == 1):
            psql(f"{url}/dw", "drop table big; checkpoint")
            start = time.perf_counter()
            if way == "API":
                report = json.loads(api.call("/api/runs", {"pipeline": "big"}))["reports"][0]
            else:
                report = json.loads(subprocess.check_output([ACCRUE, "run", "big", "--json"], cwd=folder))
            times.append(time.perf_counter() - start)
            assert report["rows_loaded"] == ROWS

    for _ in range(ROUNDS):
        psql(f"{url}/dw", "drop table big")
        run = json.loads(api.call("/api/runs", {"pipeline": "big", "wait": False}))
        while not json.loads(api.call(f"/api/runs/{run['id']}"))["ended_at"]:
            api.sample(loading)

    print(f"{'milliseconds':28}  idle: median, slowest  loading: median, slowest")
    for path in PATHS:
        figures = [measure(times[path]) for times in (idle, loading) for measure in (statistics.median, max)]
        print(f"{path:28}" + "".join(f"{figure:12.0f}" for figure in figures))
    for way, times in seconds.items():
        print(f"{ROWS:,} rows through the {way}: {statistics.median(times):.2f} s, at best {min(times):.2f} s")


def main() -> None:
    with postgres() as url, tempfile.TemporaryDirectory() as folder:
        prepare(url, Path(folder, "accrue.toml"))
        with subprocess.Popen([ACCRUE, "serve", "--port", "0", "--json"], cwd=folder, stdout=subprocess.PIPE) as server:
            try:
                assert server.stdout
                compare(Api(json.loads(server.stdout.readline())["url"]), url, folder)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
