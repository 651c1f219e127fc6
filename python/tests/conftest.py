import contextlib
import sqlite3

import pytest


def sql(path, script):
    """Runs statements, and returns the rows of the last."""
    *first, last = script.split(";")
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(";".join(first))
        return database.execute(last).fetchall()


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    """A folder with a source, and a `.env` that names it and a target."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text("OLTP_URL=shop.db\nOLAP_URL=dw.db\n")
    sql(
        "shop.db",
        """create table customers (id integer primary key, name text, city text, since date, big int, owed numeric);
        insert into customers values (1, 'Straße', 'León', '2024-02-29', 9007199254740993, 0.1), (2, 'b', null, null, null, null)""",
    )
