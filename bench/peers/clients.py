"""The databases' own clients: `sqlite3` with ATTACH, or `psql` piped into `sqlite3` or `mariadb`."""

import json
import os
import shlex
import sys
from urllib.parse import urlsplit

job = json.loads(sys.argv[1])
source, target, (key,), columns = job["source"], job["target"], job["key"], job["columns"]
is_first = job["mode"] == "first"
definitions = ", ".join(f"{name} {'integer primary key' if name == key else ty}" for name, ty in job["types"].items())
create = f"create table orders ({definitions});" * is_first

if source.endswith(".sqlite"):
    columns |= {"o_year": "strftime('%Y', o_orderdate)", "o_label": "o_orderpriority || ' ' || o_clerk"}
    own, new = (", ".join(prefix + name for name in columns if name != key) for prefix in ("", "excluded."))
    merge = f"where true on conflict do update set ({own}) = ({new}) where ({own}) is not ({new})" * (not is_first)
    rows = f"insert into orders select {', '.join(columns.values())} from src.orders {merge}"
    os.execvp("sqlite3", ["sqlite3", target, f"attach '{source}' as src; begin; {create} {rows}; commit"])

# These cannot compare, so every run loads every row.
ready = create or "delete from orders;"
if target.endswith(".sqlite"):
    writer = ["sqlite3", "-tabs", target, f"begin; {ready}", ".import /dev/stdin orders", "commit"]
else:
    place, ready = urlsplit(target), create or "truncate orders;"
    writer = ["mariadb", "--no-defaults", "-uroot", "-h127.0.0.1", f"-P{place.port}", "--local-infile", place.path[1:]]
    writer += ["-e", f"{ready} load data local infile '/dev/stdin' into table orders"]
reader = ["psql", "-Xq", source, "-c", "copy (table orders_mapped) to stdout"]
os.execvp("sh", ["sh", "-c", f"{shlex.join(reader)} | {shlex.join(writer)}"])
