import datetime
import pathlib
import signal
import subprocess
import sys
import threading

import accrue
import pandas
import pytest
from conftest import sql

ENDLESS = "with recursive n (i) as (select 1 union all select i + 1 from n) select id from customers, n where i < 0"


def test_load_takes_every_setting(tmp_path):
    settings = {
        "table": "customers",
        "mode": "history",
        "surrogate_key": "sk",
        "columns": {"id": "id", "name": "upper(name)"},
    }
    assert accrue.load(tmp_path / "shop.db", "dw.db", plan=True, **settings)["rows_inserted"] == 2
    assert accrue.load(from_="shop.db", to="dw.db", now=datetime.date(2026, 1, 1), **settings)["rows_inserted"] == 2
    assert sql("dw.db", "select name, valid_from from customers where id = 1") == [
        ("STRASSE", "2026-01-01 00:00:00+00:00")
    ]
    assert [result["pipeline"] for result in accrue.load(table="*", into="raw_{table}")] == ["customers"]
    with pytest.raises(accrue.InvalidError, match='did you mean "where"'):
        accrue.load(table="customers", wher="1")


def test_a_frame_is_a_source():
    frame = pandas.DataFrame({"id": [1, 2], "at": pandas.to_datetime(["2026-01-01 10:00", None])})
    assert accrue.load(frame, "dw.db", into="t", key="id", mode="replace")["rows_inserted"] == 2
    assert accrue.load(frame.head(1), "dw.db", into="t", key="id", mode="replace")["rows_deleted"] == 1
    with pytest.raises(accrue.InvalidError, match="column mixed"):
        accrue.load(pandas.DataFrame({"mixed": [1, "a"]}), "dw.db", into="t", mode="replace")


def test_a_project_runs_and_a_failure_raises_with_every_result():
    common = "[defaults]\nfrom = 'shop.db'\nto = 'dw.db'\ntable = 'customers'\n[pipelines.good]\n"
    pathlib.Path("accrue.toml").write_text(common + "[pipelines.bad]\ninto = 'bad'\nkey = 'city'")
    assert accrue.plan(names="good")[0]["rows_inserted"] == accrue.verify(names=["good"])[0]["rows_inserted"] == 2
    with pytest.raises(accrue.BadRowError, match="bad: 1 row does not fit") as raised:
        accrue.run(jobs=1)
    assert [result["status"] for result in raised.value.results] == ["success", "failed"]


def test_other_threads_run_and_ctrl_c_cancels():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    # The timer can fire only if the GIL is free, and the query never ends unless it is cancelled.
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        accrue.load(query=ENDLESS, into="t", key="id")
    assert accrue.load(table="customers", into="t")["rows_inserted"] == 2


def test_the_duckdb_package_is_a_driver(monkeypatch):
    monkeypatch.delenv("ACCRUE_LIBDUCKDB", raising=False)
    assert accrue.load("shop.db", "dw.duckdb", table="customers")["rows_inserted"] == 2
    import duckdb

    assert duckdb.connect("dw.duckdb").sql("select big from customers where id = 1").fetchall() == [(9007199254740993,)]


def test_the_command_is_installed():
    command = pathlib.Path(sys.executable).with_name("accrue")
    assert "847 inserted" in subprocess.run([command, "demo"], capture_output=True, text=True, check=True).stdout
    assert subprocess.run([command, "run"], capture_output=True, check=False).returncode == 2


def test_a_named_index_is_not_left_out_in_silence(caplog):
    totals = pandas.DataFrame({"region": ["n", "n"], "v": [1, 2]}).groupby("region").sum()
    accrue.DataTransformer().concat_transform(totals, "twice", "v", "v")
    assert not caplog.text
    accrue.load(totals, "dw.db", into="t", mode="replace")
    assert sql("dw.db", "select * from t") == [(3, "3 3")]
    assert "['region'] is left out" in caplog.text
