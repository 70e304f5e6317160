"""The `streamfold` command."""

import os
import sys
from collections.abc import Sequence

from ._status import Status

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    try:
        # Imported here, so that Ctrl-C during start-up leaves no traceback either.
        from ._commands import run_command

        return run_command(argv)
    except KeyboardInterrupt:
        return Status.INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return Status.CLOSED_PIPE
    except OSError as error:
        print(f"streamfold: {error}", file=sys.stderr, flush=True)
        _discard_output()
        return Status.SYSTEM_ERROR


def _discard_output() -> None:
    """Python flushes both streams once more as it exits, and would report the same failure."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(nowhere, stream.fileno())
