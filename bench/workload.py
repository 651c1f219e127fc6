"""A case's source tables in PostgreSQL, the changes that they go through, and what a target must then hold."""

import subprocess
import sys
import tomllib
from pathlib import Path

from cases import MAPPINGS, Case
from race import HERE, mariadb_client, psql

TPCH_ROWS, TPCH_KEYS = 1_500_000, 6_000_000
PRINT_DUCKDB = """import duckdb, sys
duckdb.connect(sys.argv[1]).execute(f"copy ({sys.argv[2]}) to '/dev/stdout' (header false, delimiter '\\t', quote '')")"""


class Workload:
    """Beside each table are the views `_plain`, which only hides it, and `_mapped`, which holds the right answer."""

    def __init__(self, case: Case, url: str) -> None:
        self.case, self.url, self.changes = case, url, 0
        self.tables = ["orders", *(f"orders_{n}" for n in range(1, case.tables))]
        self.key = ", ".join(case.key)
        if not psql(url, "select to_regclass('base.orders')"):
            create = tomllib.loads((HERE / "orders.toml").read_text())["create"]
            psql(url, f"create schema base; set search_path = base; {create}")
        psql(url, "drop schema public cascade; create schema public")
        copies = [
            self.new_rows(f"{n * TPCH_KEYS}", min(case.rows, TPCH_ROWS)) for n in range(-(-case.rows // TPCH_ROWS))
        ]
        self.each(f"create table @ as {' union all '.join(copies)}; alter table @ add primary key ({self.key})")
        names = list(self.describe("orders"))
        self.mapped = {name: name for name in names} | {n: forms[1] for n, forms in MAPPINGS.items() if case.is_mapped}
        self.is_timed = "updated_at" in names
        selected = ", ".join(f"{sql} as {name}" for name, sql in self.mapped.items())
        self.each(f"create view @_plain as table @; create view @_mapped as select {selected} from @")
        self.each("create index on @ (updated_at); " * case.has_cursor + "vacuum (freeze, analyze) @")
        self.types = self.describe("orders_mapped")

    def each(self, script: str) -> None:
        psql(self.url, "".join(script.replace("@", table) + ";\n" for table in self.tables))

    def describe(self, relation: str) -> dict[str, str]:
        columns = f"pg_attribute where attrelid = '{relation}'::regclass and attnum > 0 order by attnum"
        rows = psql(self.url, f"select attname, format_type(atttypid, atttypmod) from {columns}")
        return {name: ty for name, ty in (row.split("|") for row in rows.splitlines())}

    def new_rows(self, offset: str, rows: int, order: str = "o_orderkey", time: str = "updated_at") -> str:
        """A query for some of TPC-H's rows in the case's shape, with `offset` added to their keys."""
        key = ", ".join(f"{sql} as {name}" for name, sql in self.case.key.items())
        others = (
            "o_custkey, o_orderstatus, o_totalprice, o_orderdate, o_orderpriority, o_clerk, o_shippriority, o_comment"
        )
        tpch = f"select o.o_orderkey + {offset} as o_orderkey, {others}, {time} as updated_at from base.orders o"
        return f"(select {key}, {self.case.columns} from ({tpch} order by o.{order} limit {rows}) tpch)"

    def target_tables(self) -> str:
        columns = [f"{name} {ty}" for name, ty in self.types.items()]
        columns += [f"primary key ({self.key})"] * (self.case.target_table == "keyed")
        dated = "create index on orders (o_orderdate);" * (self.case.mode == "partition")
        return "".join(f"create table {table} ({', '.join(columns)});" for table in self.tables) + dated

    def watermark(self) -> str:
        return psql(self.url, "select max(updated_at) from orders") if self.case.has_cursor else ""

    def change(self, step: str) -> bool:
        """Changes the source as a step asks, and says whether it does."""
        self.changes += 1
        number, hundredth = self.changes, self.case.rows // 100

        def some(rows: int, seed: int) -> str:
            return f"ctid in (select ctid from @ order by hashtextextended(concat({self.key}), {seed}) limit {rows})"

        def append(rows: int) -> str:
            return f"insert into @ {self.new_rows(f'{(10 + number) * TPCH_KEYS}', rows, time='clock_timestamp()')}"

        edit = "update @ set o_totalprice = o_totalprice + 1, o_orderstatus = 'X'"
        edit += ", updated_at = clock_timestamp()" * self.is_timed
        scattered = self.new_rows(
            str(8 * min(number, 3)), hundredth, f"o_custkey * {number} % 1009", "clock_timestamp()"
        )
        script = {
            "appended": append(hundredth),
            # TPC-H uses only the first 8 of every 32 keys.
            "scattered": f"insert into @ {scattered} on conflict do nothing",
            "changed": f"{edit} where {some(hundredth, number)}; {append(hundredth // 2)}",
            "thinned": f"{edit} where {some(hundredth, number)}; delete from @ where {some(hundredth // 2, -number)}",
            "corrected": f"{edit} where o_orderdate between '1998-07-01' and '1998-07-31'",
        }.get(step)
        if script:
            self.each(f"{script}; analyze @")
        return bool(script)

    def digest(self, place: str, suffix: str = "") -> object:
        """What is equal for two places exactly when they hold the same rows."""
        names = ", ".join(self.mapped)
        if self.case.target == "postgres":
            current = " where is_current" if self.case.mode == "history" and not suffix else ""
            # A peer that makes its own table may pick wider types.
            typed = ", ".join(f"{name}::{ty}" for name, ty in self.types.items())
            digest = f"select count(*), sum(hash_array_extended(array[record_send(row({typed}))], 0))"
            return psql(place, "".join(f"{digest} from {table}{suffix}{current};" for table in self.tables))
        query = f"select {names} from orders{suffix}"
        if place.startswith("postgres"):
            command = ["psql", "-Xq", place, "-c", f"copy ({query}) to stdout"]
        elif place.startswith("mysql"):
            command = [*mariadb_client(place), "-e", query]
        elif Path(place).suffix == ".sqlite":
            command = ["sqlite3", "-tabs", place, query.replace("o_totalprice", "printf('%.2f', o_totalprice)")]
        elif Path(place).suffix == ".duckdb":
            command = [sys.executable, "-c", PRINT_DUCKDB, place, query]
        else:
            command = [sys.executable, "-c", PRINT_DUCKDB, ":memory:", f"select {names} from '{place}'"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as client:
            return sum(map(hash, client.stdout or ()))
