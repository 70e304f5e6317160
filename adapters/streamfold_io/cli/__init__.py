"""The `streamfold` command."""

from collections.abc import Sequence


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    try:
        # Imported here, so that Ctrl-C during start-up leaves no traceback either.
        from ._commands import run_command

        return run_command(argv)
    except KeyboardInterrupt:
        return 130  # ExitStatus.INTERRUPTED, which may not have been imported yet.
