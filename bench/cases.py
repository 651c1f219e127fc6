"""The cases of the matrix. Each differs from one before it in a single way."""

from dataclasses import dataclass, field, replace

# Select lists over `tpch`, which is TPC-H orders with a time of change.
ORDERS = """o_custkey, o_orderstatus::varchar(1), o_totalprice, o_orderdate, o_orderpriority::varchar(15),
    o_clerk::varchar(15), o_shippriority, o_comment::varchar(79), updated_at"""
KINDS = ["o_custkey + {n}", "(o_totalprice + {n})::numeric(15,2)", "o_orderdate + {n}", "left(o_comment, 3 + {n} % 20)"]
WIDE = [f"{KINDS[n % 4].format(n=n)} as c{n}" for n in range(190)]
SPARSE = [
    f"(case when (o_custkey + {n}) % 20 = 0 then {KINDS[n % 4].format(n=n)} end){'::numeric(15,2)' * (n % 4 == 1)} c{n}"
    for n in range(40)
]
DOCUMENT = "(select string_agg(md5(o_orderkey || '.' || n), ' ') from generate_series(1, 3000) n) as document"
# name: accrue's expression, and the same in SQL
MAPPINGS = {
    "o_comment": ("upper(o_comment)", "upper(o_comment)"),
    "o_year": ("year(o_orderdate)", "extract(year from o_orderdate)::int"),
    "o_label": ("concat_ws(' ', o_orderpriority, o_clerk)", "concat_ws(' ', o_orderpriority, o_clerk)"),
}


@dataclass(frozen=True)
class Case:
    rows: int = 1_500_000
    tables: int = 1
    key: dict[str, str] = field(default_factory=lambda: {"o_orderkey": "o_orderkey"})
    columns: str = ORDERS
    is_mapped: bool = True
    source: str = "postgres"
    reads: str = "table"  # or a view, or a query
    target: str = "postgres"
    target_table: str = "keyed"  # or unindexed, or missing
    mode: str = "upsert"
    has_cursor: bool = False
    through: str = "cli"
    is_link_slow: bool = False
    steps: tuple[str, ...] = ("first", "idle", "changed")
    peers: tuple[str, ...] = ("duckdb",)


BASE = Case()
TOOLS = ("duckdb", "dlt", "sling")
MILLION = replace(BASE, rows=1_000_000, steps=("first", "changed"))
SMALL = replace(BASE, rows=100, peers=TOOLS)
ROUTE = replace(BASE, columns=ORDERS.removesuffix(", updated_at"), target_table="missing", steps=("first", "changed"))
FILE = replace(ROUTE, target_table="keyed", is_mapped=False, mode="insert", steps=("first", "idle"))

CASES = {
    "upsert": replace(BASE, steps=("first", "idle", "changed", "verify"), peers=TOOLS),
    "insert": replace(BASE, mode="insert", steps=("first", "idle", "appended", "scattered"), peers=TOOLS),
    "cursor": replace(BASE, has_cursor=True, steps=("changed",), peers=TOOLS),
    "replace": replace(BASE, mode="replace", steps=("thinned",), peers=TOOLS),
    "append": replace(BASE, mode="append", has_cursor=True, target_table="unindexed", steps=("first", "appended")),
    "partition": replace(BASE, mode="partition", steps=("corrected",)),
    "history": replace(BASE, mode="history", target_table="missing", steps=("first", "changed")),
    "100-rows": SMALL,
    "million": MILLION,
    "15-million": replace(MILLION, rows=15_000_000),
    "uuid-key": replace(MILLION, key={"id": "md5(o_orderkey::text)::uuid"}),
    "text-key": replace(MILLION, key={"id": "'order-' || left(md5(o_orderkey::text), 20)"}),
    "composite-key": replace(MILLION, key={"shop": "o_orderkey % 100", "ticket": "o_orderkey / 100"}),
    "200-columns": replace(MILLION, rows=100_000, columns=", ".join([ORDERS, *WIDE])),
    "large-texts": replace(MILLION, rows=2_000, columns=f"{ORDERS}, {DOCUMENT}"),
    "mostly-null": replace(MILLION, columns=", ".join([ORDERS, *SPARSE])),
    "view": replace(MILLION, reads="view"),
    "query": replace(MILLION, reads="query"),
    "no-index": replace(MILLION, target_table="unindexed"),
    "new-table": replace(MILLION, target_table="missing", steps=("first",)),
    "300-tables": replace(SMALL, tables=300, peers=("duckdb", "sling")),
    "http": replace(MILLION, through="http"),
    "python": replace(MILLION, through="python"),
    "slow-million": replace(MILLION, is_link_slow=True),
    "slow-100-rows": replace(SMALL, is_link_slow=True),
    "slow-30-tables": replace(SMALL, is_link_slow=True, tables=30, peers=("duckdb", "sling")),
    "mariadb-postgres": replace(ROUTE, source="mariadb", peers=("connectorx",)),
    "sqlite-postgres": replace(ROUTE, source="sqlite", peers=("connectorx",)),
    "duckdb-postgres": replace(ROUTE, source="duckdb"),
    "postgres-mariadb": replace(ROUTE, target="mariadb", peers=("clients",)),
    "postgres-sqlite": replace(ROUTE, target="sqlite", peers=("clients",)),
    "postgres-duckdb": replace(ROUTE, target="duckdb"),
    "sqlite-sqlite": replace(ROUTE, source="sqlite", target="sqlite", peers=("clients",)),
    "csv-postgres": replace(FILE, source="csv"),
    "parquet-postgres": replace(FILE, source="parquet"),
    "postgres-parquet": replace(ROUTE, target="parquet", mode="replace", steps=("first",)),
}
