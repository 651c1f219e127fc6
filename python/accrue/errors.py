"""What accrue raises. No message holds a password."""

from collections.abc import Sequence
from typing import Any


class AccrueError(Exception):
    """Any failure. `results` has the result of each pipeline that was part of the call, failed or not."""

    results: Sequence[dict[str, Any]] = ()


class InvalidError(AccrueError, ValueError):
    """The call, the project or a pipeline is wrong."""


class RunError(AccrueError):
    """A run failed, and wrote nothing."""


class BadRowError(RunError):
    """A row does not fit."""


class ConnectionLostError(RunError):
    """A database could not be reached, even after several tries."""


def of_kind(kind: str, message: str) -> AccrueError:
    """The exception for one of the library's kinds of error."""
    classes = {"Invalid": InvalidError, "BadRow": BadRowError, "Transient": ConnectionLostError}
    return classes.get(kind, RunError)(message)
