"""The `accrue` command."""

import signal
import sys
from typing import NoReturn

from . import _native


def main() -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would wait until the command returns
    _native.main(["accrue", *sys.argv[1:]])


if __name__ == "__main__":
    main()
