"""Runs the Python examples in the README and the manual, against the shop that the other examples use."""

import os
import pathlib
import shutil
import subprocess
import sys

import pandas
import pytest
from conftest import sql

ROOT = pathlib.Path(__file__).parents[2]
SAMPLES = ROOT / "crates/accrue-cli/tests/suite/manual"
EXAMPLES = [
    pytest.param(block.removeprefix("python\n"), id=page.name)
    for page in sorted([ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/*.md")])
    for block in page.read_text(encoding="utf-8").split("```")[1::2]
    if block.startswith("python\n")
]


def bash_operator(bash_command, **_):
    """Does at once what Airflow would schedule."""
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    subprocess.run(bash_command, shell=True, check=True, env={**os.environ, "PATH": path})


@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_loads_rows(example):
    os.remove("shop.db")
    sql("shop.db", (SAMPLES / "shop.sql").read_text())
    shutil.copy(SAMPLES / "accrue.toml", ".")
    example = example.replace("postgres://ana@db/shop", "shop.db").replace("/srv/dw", ".")
    assert "://" not in example, "it names a server that the test does not have"

    frame = pandas.DataFrame({"region": ["north"], "month": [1], "target": [1200]})
    exec(example, {"frame": frame, "BashOperator": bash_operator})  # noqa: S102

    targets = [name for name in ("dw.db", "warehouse.db") if os.path.exists(name)]
    assert targets and all(sql(name, "select 1 from _accrue_runs") for name in targets)
