"""From arguments to a command. Each imports what only it needs, so that the others start fast."""

import io
import sys
from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from streamfold import MisuseError, ObjectStream, ReplyStream

from ._arguments import build_parser
from ._capture import fold_capture, open_capture
from ._event_view import EventView
from ._extra import require_extra
from ._failures import report_failure, status_of
from ._plain_views import ResultView, WatchView
from ._schemas import load_schema
from ._session import View, follow
from ._status import Status


def run_command(argv: Sequence[str] | None) -> Status:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Half a surrogate pair then prints as its JSON escape.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    arguments = build_parser().parse_args(argv)
    command = {"read": _read, "ask": _ask, "demo": _demo}[arguments.command]
    try:
        return command(arguments)
    except MisuseError as error:
        report_failure(error)
        return status_of(error)


def _read(arguments: Namespace) -> Status:
    schema = _choose_schema(arguments)
    machine: ReplyStream | ObjectStream[Any] = (
        ReplyStream(arguments.dialect)
        if schema is None
        else ObjectStream(
            schema, dialect=arguments.dialect, watch=arguments.watch, tool=arguments.tool
        )
    )
    view = _choose_view(arguments)
    with open_capture(arguments.file) as file:
        return follow(fold_capture(file, machine), lambda: machine.reply, view)


def _ask(arguments: Namespace) -> Status:
    from ._ask import plan_stream

    schema = _choose_schema(arguments)
    view = _choose_view(arguments)
    stream = plan_stream(arguments, schema)
    try:
        return follow(stream, lambda: stream.reply, view)
    finally:
        stream.close()


def _demo(arguments: Namespace) -> Status:
    from ._demo import run_demo

    return run_demo(arguments.pace)


def _choose_schema(arguments: Namespace) -> object | None:
    """`None` asks for the reply, and not for an object."""
    if arguments.schema is not None:
        return load_schema(arguments.schema)
    return Any if arguments.watch or arguments.tool else None


def _choose_view(arguments: Namespace) -> View:
    if arguments.events:
        return EventView()
    if arguments.watch:
        return WatchView()
    if not sys.stdout.isatty():
        return ResultView()
    require_extra("rich", "drawing on a terminal")
    from ._terminal_view import TerminalView

    return TerminalView()
