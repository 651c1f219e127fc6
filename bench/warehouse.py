#!/usr/bin/env python3
"""Times what a warehouse is made of, on a throw-away PostgreSQL: layers of periods, a dimension with history, and
facts with lookups. ACCRUE names the binary. Every result is checked against the source."""

import argparse
import os
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from race import HERE, measure, postgres, psql

ROWS_A_DAY = 1370  # 36 months make 1.5 million rows
SALE = "n, n * 7919 % 150000 + 1, n * 31 % 1000 + 1, (n * 13 % 100000 / 100.0)::numeric(12,2), 'note ' || md5(n::text)"
SALES = (
    "create table sales (id bigint primary key, customer int, product int, amount numeric(12,2), note text, day date)"
)

LAYERS = """
[pipelines.detail]
table = "sales"
into = "detail"
mode = "partition"
partition = { column = "day", every = "month" }
lookback = "2 days"

[pipelines.mart]
from = "dw"
query = "select date_trunc('month', day)::date as month, product, sum(amount) as total from detail group by 1, 2"
mode = "partition"
partition = { column = "month", every = "month" }
follows = "detail"
"""

STAR = """
[pipelines.customers]
table = "customers"
mode = "history"
surrogate_key = "customer_key"

[pipelines.products]
table = "products"
mode = "upsert"
surrogate_key = "product_key"

[pipelines.plain]
table = "sales"
into = "plain"

[pipelines.facts]
table = "sales"
into = "facts"
lookups.customer_key = { pipeline = "customers", by = "customer", as_of = "day", missing = -1 }
lookups.product_key = { pipeline = "products", by = "product", missing = -1 }
"""


class Warehouse:
    """A new source and target, and a project between them."""

    def __init__(self, url: str, work: Path, pipelines: str, rounds: int) -> None:
        psql(
            f"{url}/postgres",
            "".join(f"drop database if exists {name}; create database {name};" for name in ("src", "dw")),
        )
        self.source, self.target, self.work, self.rounds = f"{url}/src", f"{url}/dw", work, rounds
        connections = f"[connections]\nsrc = '{self.source}'\ndw = '{self.target}'\n[defaults]\nfrom = 'src'\nto = 'dw'"
        (work / "accrue.toml").write_text(connections + pipelines)

    def accrue(self, *words: str) -> tuple[float, float]:
        return measure([os.environ.get("ACCRUE", "accrue"), *words, "--project", str(self.work / "accrue.toml")])

    def time(self, label: str, prepare: Callable[[int], object], run: Callable[[int], tuple[float, float]]) -> float:
        figures = []
        for number in range(self.rounds):
            prepare(number)
            psql(self.target, "checkpoint")
            figures.append(run(number))
        seconds = statistics.median(seconds for seconds, _ in figures)
        print(f"{label:44} {seconds:8.3f} s {max(megabytes for _, megabytes in figures):6.0f} MB", flush=True)
        return seconds

    def agree(self, in_source: str, in_target: str) -> None:
        if psql(self.source, in_source) != psql(self.target, in_target):
            raise SystemExit(f"the target is wrong: {in_target}")


def fill_sales(warehouse: Warehouse, months: int) -> None:
    rows = round(months * 30.44) * ROWS_A_DAY
    day = f"date '2026-06-24' - (({rows} - n) / {ROWS_A_DAY})::int"
    fill = f"insert into sales select {SALE}, {day} from generate_series(1::bigint, {rows}) n"
    psql(warehouse.source, f"{SALES}; {fill}; create index on sales (day); vacuum (freeze, analyze)")


def layers(warehouse: Warehouse, months: int) -> None:
    fill_sales(warehouse, months)

    def drop(_: int) -> None:
        psql(warehouse.target, "drop table if exists detail, mart")

    def trade(number: int) -> None:
        """A day of new rows, and corrections to a twentieth of the open month."""
        new = f"select {SALE}, date '2026-06-25' + {number} from generate_series(1, {ROWS_A_DAY}) i, (select max(id) from sales) last, lateral (select max + i as n) numbered"
        psql(
            warehouse.source,
            f"insert into sales {new}; update sales set amount = amount + 1 where day >= '2026-06-01' and id % 20 = {number}",
        )

    rebuild = warehouse.time(
        f"layers, {months} months: rebuild", drop, lambda _: warehouse.accrue("run", "--now", "2026-06-25")
    )
    psql(warehouse.target, "vacuum analyze")
    night = warehouse.time(
        f"layers, {months} months: one month changed",
        trade,
        lambda n: warehouse.accrue("run", "--now", f"2026-06-{26 + n}"),
    )
    warehouse.agree("select sum(amount) from sales", "select sum(total) from mart")
    print(f"{'':44} {rebuild / night:8.1f} x faster than a rebuild")


def fill_customers(warehouse: Warehouse, rows: int) -> None:
    psql(
        warehouse.source,
        f"""create table customers (id bigint primary key, name text, city text, segment text, balance numeric(12,2));
        insert into customers select n, 'Customer ' || n, 'City ' || n % 500, md5((n % 7)::text), n % 9000 from generate_series(1, {rows}) n;
        create view customers_hashed as select *, md5(c::text) as row_hash from customers c;
        create table products (id int primary key, name text);
        insert into products select n, 'Product ' || n from generate_series(1, 1000) n; vacuum (freeze, analyze)""",
    )


def history(warehouse: Warehouse) -> None:
    fill_customers(warehouse, 1_000_000)
    env = os.environ | {"SRC_URL": warehouse.source, "DW_URL": warehouse.target, "WORK": str(warehouse.work / "dlt")}
    peers: dict[str, Callable[[int], tuple[float, float]]] = {
        "accrue": lambda _: warehouse.accrue("run", "customers"),
        "dlt": lambda _: measure([str(HERE / "peers/dlt_scd2.py")], env),
    }
    current = {"accrue": "customers where valid_to is null", "dlt": "dlt.customers where _dlt_valid_to is null"}

    def move(number: int) -> None:
        psql(warehouse.source, f"update customers set balance = balance + 1 where hashint8(id) % 50 = {number + 1}")

    seconds = {}
    for name, run in peers.items():
        run(0)
        psql(warehouse.target, "vacuum analyze")
        seconds[name] = warehouse.time(f"history, 1% of a million changed: {name}", move, run)
        warehouse.agree(
            "select count(*), sum(balance)::bigint from customers",
            f"select count(*), sum(balance)::bigint from {current[name]}",
        )
    print(f"{'':44} {seconds['dlt'] / seconds['accrue']:8.1f} x faster than dlt")


def lookups(warehouse: Warehouse) -> None:
    fill_customers(warehouse, 150_000)
    fill_sales(warehouse, 36)
    warehouse.accrue("run", "customers", "products")

    def time(table: str) -> tuple[float, float]:
        def trade(_: int) -> None:
            psql(
                warehouse.source,
                f"insert into sales select {SALE}, '2026-06-25' from generate_series((select max(id) + 1 from sales), (select max(id) + 15000 from sales)) n",
            )

        def run(_: int) -> tuple[float, float]:
            return warehouse.accrue("run", table)

        first = warehouse.time(
            f"{table}: first load", lambda _: psql(warehouse.target, f"drop table if exists {table}"), run
        )
        psql(warehouse.target, "vacuum analyze")
        return first, warehouse.time(f"{table}: 1% more", trade, run)

    plain, facts = time("plain"), time("facts")
    joined = "facts join customers c using (customer_key) join products p using (product_key)"
    warehouse.agree(
        "select count(*) from sales", f"select count(*) from {joined} where c.id = customer and p.id = product"
    )
    print(f"{'':44} {facts[0] / plain[0]:8.2f} x and {facts[1] / plain[1]:.2f} x the time without lookups")


BENCHMARKS: dict[str, tuple[str, Callable[[Warehouse], None]]] = {
    "layers": (LAYERS, lambda warehouse: layers(warehouse, 36)),
    "long-layers": (LAYERS, lambda warehouse: layers(warehouse, 360)),
    "history": (STAR, history),
    "lookups": (STAR, lookups),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    parser.add_argument("--rounds", type=int, choices=range(1, 6), default=3)
    args = parser.parse_args()
    with postgres() as url, tempfile.TemporaryDirectory() as work:
        for name in args.only:
            pipelines, benchmark = BENCHMARKS[name]
            benchmark(Warehouse(url, Path(work), pipelines, args.rounds))


if __name__ == "__main__":
    main()
