"""Runs one pipeline from its settings, or those of a project."""

import datetime
import json
import os
from collections.abc import Iterable
from typing import Any

from . import _native, frames
from .errors import InvalidError, of_kind

# The object that `--json` prints, with `rows_loaded`, `strategy`, `sample_data` and the rest.
Result = dict[str, Any]
Path = str | os.PathLike[str]
Moment = str | int | datetime.date


def _choices(
    action: str,
    full: bool = False,
    since: Moment | None = None,
    until: Moment | None = None,
    now: Moment | None = None,
    jobs: int | None = None,
) -> str:
    moments = {
        name: None if value is None else str(value)
        for name, value in (("since", since), ("until", until), ("now", now))
    }
    return json.dumps({"action": action, "full": full, "jobs": jobs, **moments})


def _results(reports: str) -> list[Result]:
    """Raises the first failure, once every pipeline has ended."""
    pairs = json.loads(reports)
    results = [result for result, _ in pairs]
    for result, kind in pairs:
        if kind:
            error = of_kind(kind, f"{result['pipeline']}: {result['error']}")
            error.results = results
            raise error
    return results


def load_in(
    folder: Path, source: Path | frames.Frame | None, settings: dict[str, Any], choices: str = _choices("run")
) -> list[Result]:
    """Runs what `settings` describe, with the `.env` of `folder`."""
    is_connection = source is None or isinstance(source, str | os.PathLike)
    try:
        text = json.dumps({"from": source, **settings} if is_connection else settings, default=os.fspath)
    except TypeError as error:
        raise InvalidError(f"a setting must be text, a number, true or false, a list or a dict: {error}") from error
    return _results(_native.load(folder, text, None if is_connection else frames.stream_of(source), choices))


def load(
    source: Path | frames.Frame | None = None,
    to: Path | None = None,
    *,
    plan: bool = False,
    verify: bool = False,
    full: bool = False,
    since: Moment | None = None,
    until: Moment | None = None,
    now: Moment | None = None,
    jobs: int | None = None,
    **settings: Any,
) -> Any:
    """Runs one pipeline, and returns its result. A `table` with `*` in it gives a list of results.

    `source`, or `from_`, is a URL, a path or a frame. The other keywords are the settings of the project file.
    """
    for alias in ("from_", "from"):
        source = settings.pop(alias, source)
    action = "verify" if verify else "plan" if plan else "run"
    results = load_in(".", source, {"to": to, **settings}, _choices(action, full, since, until, now, jobs))
    return results if "*" in str(settings.get("table")) else results[0]


def _in_project(action: str, project: Path, names: str | Iterable[str], choices: dict[str, Any]) -> list[Result]:
    return _results(
        _native.run(project, [names] if isinstance(names, str) else list(names), _choices(action, **choices))
    )


def run(project: Path = "accrue.toml", names: str | Iterable[str] = (), **choices: Any) -> list[Result]:
    """Runs the pipelines called `names`, or all. It also takes `full`, `since`, `until`, `now` and `jobs`."""
    return _in_project("run", project, names, choices)


def plan(project: Path = "accrue.toml", names: str | Iterable[str] = (), **choices: Any) -> list[Result]:
    """Says what `run` would do, and writes nothing."""
    return _in_project("plan", project, names, choices)


def verify(project: Path = "accrue.toml", names: str | Iterable[str] = (), **choices: Any) -> list[Result]:
    """Compares every row, and writes nothing. A difference is in the counts, and raises nothing."""
    return _in_project("verify", project, names, choices)
