"""An incremental ETL loader: no row duplicated or lost, no value changed in silence.

`load`, `run`, `plan` and `verify` do what the commands of those names do. The classes are those of ETL Dinámico.
"""

import importlib.util

from . import _native
from .classes import DatabaseClient, DataExtractor, DataLoader, DataTransformer, ETLPipeline
from .errors import AccrueError, BadRowError, ConnectionLostError, InvalidError, RunError
from .runs import Result, load, plan, run, verify

__all__ = [
    "AccrueError",
    "BadRowError",
    "ConnectionLostError",
    "DataExtractor",
    "DataLoader",
    "DataTransformer",
    "DatabaseClient",
    "ETLPipeline",
    "InvalidError",
    "Result",
    "RunError",
    "load",
    "plan",
    "run",
    "verify",
]
__version__ = _native.VERSION

# The duckdb package's extension module is also a driver, though only inside Python.
if (_duckdb := importlib.util.find_spec("_duckdb")) and _duckdb.origin:
    _native.offer_duckdb(_duckdb.origin)
