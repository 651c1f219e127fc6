#!/usr/bin/env python3
"""Tries each stated limit, at it and past it. A run is killed when it passes a cap on memory or on time.

At a limit the job must succeed, and past one it must be refused with a message that names the limit.
"""

import gzip
import http.client
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import pyarrow
import pyarrow.parquet
from race import peak, postgres, psql, sign_in

ACCRUE = os.environ.get("ACCRUE", "accrue")
MB = 1 << 20
MOST_MEGABYTES, MOST_SECONDS = 256, 60
SHEET = '<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"><sheetData>'
RELATION = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

Trial = tuple[str, str | None, Callable[[], list[str]]]  # its name, the refusal that is due, and its flags


def capped(flags: list[str]) -> tuple[int, str, float]:
    """Runs a load, and returns its exit code, what it said, and its peak megabytes."""
    start, megabytes = time.perf_counter(), 0.0
    with tempfile.TemporaryFile("w+") as said:
        with subprocess.Popen([ACCRUE, "load", "-q", "--mode", "replace", *flags], stderr=said, text=True) as run:
            while run.poll() is None:
                megabytes = max(megabytes, peak(run))
                if megabytes > MOST_MEGABYTES or time.perf_counter() - start > MOST_SECONDS:
                    run.kill()
                time.sleep(0.002)
        said.seek(0)
        return run.returncode, said.read(), megabytes


def text_file(name: str, lines: Iterable[str]) -> list[str]:
    with gzip.open(name, "wt", 1) if name.endswith(".gz") else open(name, "w") as file:
        file.writelines(lines)
    return ["--from", name]


def workbook(rows: Iterable[Iterable[str]]) -> list[str]:
    def relations(kind: str, target: str) -> str:
        return f'<Relationships><Relationship Id="r" Type="{RELATION}/{kind}" Target="{target}"/></Relationships>'

    with zipfile.ZipFile("t.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("_rels/.rels", relations("officeDocument", "xl/workbook.xml"))
        book.writestr("xl/_rels/workbook.xml.rels", relations("worksheet", "worksheets/t.xml"))
        sheets = '<sheets><sheet name="t" sheetId="1" r:id="r"/></sheets>'
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{RELATION}">{sheets}</workbook>')
        with book.open("xl/worksheets/t.xml", "w") as sheet:
            sheet.write(SHEET.encode())
            for row in rows:
                cells = "".join(f'<c t="inlineStr"><is><t>{text}</t></is></c>' for text in row)
                sheet.write(f"<row>{cells}</row>".encode())
            sheet.write(b"</sheetData></worksheet>")
    return ["--from", "t.xlsx"]


def wide(kind: str, columns: int) -> list[str]:
    """No database takes so many columns, so they go into a file."""
    names = [f"c{n}" for n in range(columns)]
    rows = [[f"v{row}"] * columns for row in range(1000)]
    if kind == "csv":
        text_file("t.csv", (",".join(row) + "\n" for row in [names, *rows]))
    elif kind == "jsonl":
        text_file("t.jsonl", (json.dumps(dict(zip(names, row, strict=True))) + "\n" for row in rows))
    elif kind == "xlsx":
        workbook([names, *rows])
    else:
        pyarrow.parquet.write_table(pyarrow.table({name: [row[0] for row in rows] for name in names}), "t.parquet")
    return ["--from", f"t.{kind}", "--to", "out.parquet"]


def long_rows(kind: str, size: int, rows: int) -> list[str]:
    head, line = ("", '{"a":"%s"}\n') if kind == "jsonl" else ("a,b\n", "%s,1\n")
    return text_file(f"t.{kind}", itertools.chain([head], itertools.repeat(line % ("x" * (size - 16)), rows)))


def mapped(expression: str) -> list[str]:
    return [*text_file("t.csv", ["a\n", *(f"{n}\n" for n in range(100_000))]), "--map", f"b={expression}"]


def trials(server: str) -> Iterator[Trial]:
    def sheet(rows: int) -> list[str]:
        return workbook(itertools.chain([["a", "b"]], itertools.repeat(["x" * 1000] * 2, rows)))

    def documents(*flags: str) -> list[str]:
        text = "repeat(md5(n::text), 65536)"
        psql(server, f"create table if not exists documents as select n, {text} from generate_series(1, 1000) n")
        return ["--from", server, "--table", "documents", *flags]

    for kind in ("csv", "jsonl"):
        yield f"40 rows of 16 MB, {kind}", None, partial(long_rows, kind, 16 * MB, 40)
        yield f"a row of 17 MB, {kind}", "16 MB", partial(long_rows, kind, 17 * MB, 1)
    yield "a row of 1 GB, gzipped", "16 MB", lambda: text_file("t.csv.gz", itertools.repeat("x" * MB, 1024))
    for kind in ("csv", "jsonl", "xlsx", "parquet"):
        yield f"4,096 columns, {kind}", None, partial(wide, kind, 4096)
        yield f"4,097 columns, {kind}", "4096 columns", partial(wide, kind, 4097)
    yield "a workbook of 1,000 MB", None, lambda: sheet(500_000)
    yield "a workbook of 1,100 MB", "1024 MB", lambda: sheet(550_000)
    yield "5,000 words and symbols", None, lambda: mapped(f"coalesce({'a,' * 2498}a)")
    yield "5,002 words and symbols", "5000 words", lambda: mapped(f"coalesce({'a,' * 2499}a)")
    yield "100 operations deep", None, lambda: mapped("a" + "+1" * 99)
    yield "101 operations deep", "100 operations", lambda: mapped("a" + "+1" * 100)
    yield "1,000 rows of 2 MB", None, lambda: documents("--to", f"{server}?sslmode=disable", "--into", "copies")
    yield "the same into Parquet", None, lambda: documents("--to", "out.parquet")


def requests() -> Iterator[tuple[str, bool, float, float]]:
    Path("accrue.toml").touch()
    with subprocess.Popen([ACCRUE, "serve", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        base, token = sign_in(server)
        address = base.removeprefix("http://")
        for name, method, path, size, status in [
            ("an upload of 256 MB", "PUT", "/api/uploads/a.csv", 256 * MB, 200),
            ("an upload of 257 MB", "PUT", "/api/uploads/b.csv", 257 * MB, 413),
            ("a request of 3 MB", "POST", "/api/runs", 3 * MB, 413),
        ]:
            start, client = time.perf_counter(), http.client.HTTPConnection(address, timeout=MOST_SECONDS)
            try:
                client.request(method, path, b" " * size, {"Authorization": f"Bearer {token}"})
            except ConnectionError:
                pass  # A refusal does not wait for the rest.
            yield name, client.getresponse().status == status, time.perf_counter() - start, peak(server)
        server.terminate()


def show(name: str, is_right: bool, seconds: float, megabytes: float) -> bool:
    is_right &= megabytes <= MOST_MEGABYTES
    print(f"{name:28}{seconds:7.2f} s{megabytes:5.0f} MB  {'' if is_right else 'FAILED'}", flush=True)
    return is_right


def main() -> None:
    results = []
    with postgres() as server, tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        server += "/postgres"
        for name, refusal, prepare in trials(server):
            flags = prepare()
            psql(server, "drop table if exists t")
            start = time.perf_counter()
            code, said, megabytes = capped(flags if "--to" in flags else [*flags, "--to", server, "--into", "t"])
            is_right = code > 0 and refusal in said if refusal else code == 0
            results.append(show(name, is_right, time.perf_counter() - start, megabytes))
            print(said[:500] * (not is_right), end="")
        results += [show(*result) for result in requests()]
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
