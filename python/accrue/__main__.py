"""The `accrue` command."""

import signal
import sys

from . import _native


def main() -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would wait until the command returns
    return _native.main(["accrue", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
