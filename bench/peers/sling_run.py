"""Sling, writing straight into the target where it can. Transforms come from a view."""

import json
import os
import sys
from pathlib import Path

job = json.loads(sys.argv[1])
if job["mode"] == "verify":
    raise SystemExit(77)
is_whole = job["mode"] in ("first", "replace")
defaults = {"mode": "truncate"} if is_whole else {"mode": "incremental", "primary_key": job["key"]}
replication = {
    "source": "SRC",
    "target": "DW",
    "defaults": defaults | ({"update_key": "updated_at"} if job["since"] else {}),
    "streams": {f"public.{table}_mapped": {"object": f"public.{table}"} for table in job["tables"]},
}
work = Path(job["work"])
work.mkdir(exist_ok=True)
(work / "replication.yaml").write_text(json.dumps(replication))
os.environ |= {
    "SRC": job["source"] + "?sslmode=disable",
    "DW": job["target"] + "?sslmode=disable",
    "SLING_DISABLE_TELEMETRY": "true",
    "AWS_EC2_METADATA_DISABLED": "true",
    "SLING_HOME_DIR": str(work),
    "SLING_DIRECT_INSERT": str(is_whole).lower(),
}
os.dup2(os.open(work / "log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 2)
os.execvp(os.environ["SLING"], ["sling", "run", "--replication", str(work / "replication.yaml")])
