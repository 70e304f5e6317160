"""From arguments to a command. Each imports what only it needs, so that the others start fast."""

import io
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import streamfold
from streamfold import MisuseError, ObjectStream, ReplyStream

from ._arguments import build_parser
from ._capture import fold_capture, open_capture
from ._inputs import choose_model, load_schema, require_extra, write_messages
from ._pipe import EventView, ResultView, WatchView, WriterView
from ._session import Status, View, follow, note, report_failure
from ._text import ExactJSON


def run_command(argv: Sequence[str] | None) -> Status:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Half a surrogate pair then prints as its JSON escape.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        arguments = build_parser().parse_args(argv)
        return {"read": _read, "ask": _ask, "demo": _demo}[arguments.command](arguments)
    except MisuseError as error:
        report_failure(error)
        return Status.WRONG_USAGE
    except BrokenPipeError:
        _discard_output()
        return Status.CLOSED_PIPE
    except OSError as error:
        note(str(error))
        _discard_output()
        return Status.SYSTEM_ERROR


def _read(arguments: Namespace) -> Status:
    wanted = _object_keywords(arguments, implied=arguments.to in ("patches", "vercel-object"))
    shared = {"dialect": arguments.dialect, "reasoning_tags": arguments.reasoning_tags}
    machine: ReplyStream | ObjectStream[Any] = (
        ObjectStream(**shared, **wanted) if wanted else ReplyStream(**shared)
    )
    if arguments.to is not None:
        writer_type = streamfold.ObjectWriter if wanted else streamfold.ReplyWriter
        view: View = WriterView(writer_type(arguments.to))
    else:
        view = _choose_view(arguments, wanted.get("schema"))
    with open_capture(arguments.file) as file:
        return follow(fold_capture(file, machine), lambda: machine.reply, view)


def _ask(arguments: Namespace) -> Status:
    from streamfold_io.sync import stream_object, stream_reply

    wanted = _object_keywords(arguments)
    if arguments.schema_mode and not wanted:
        raise MisuseError("--schema-mode needs --schema")
    view = _choose_view(arguments, wanted.get("schema"))
    shared: dict[str, Any] = {
        "model": choose_model(arguments.model, arguments.base_url, arguments.key_variable),
        "messages": write_messages(arguments.prompt, arguments.file),
        "system": arguments.system or None,
        "options": streamfold.Options(
            temperature=arguments.temperature,
            max_tokens=arguments.max_tokens,
            schema_mode=arguments.schema_mode or "native",
        ),
        "reasoning_tags": arguments.reasoning_tags,
        "timeouts": streamfold.Timeouts(silence=arguments.timeout),
        "retries": arguments.retries,
    }
    if arguments.continuations is not None:
        shared["continuations"] = arguments.continuations
    stream = stream_object(**shared, **wanted) if wanted else stream_reply(**shared)
    with closing(stream):  # Entering it would send the request before there is a view.
        return follow(stream, lambda: stream.reply, view)


def _demo(arguments: Namespace) -> Status:
    from ._demo import run_demo

    return run_demo(arguments.pace)


def _object_keywords(arguments: Namespace, implied: bool = False) -> dict[str, Any]:
    """The keywords of an `ObjectStream`, or none if no option asks for an object."""
    asks_for_json = implied or arguments.watch or arguments.tool or arguments.fail_fast
    if arguments.schema is None and not asks_for_json:
        return {}
    return {
        "schema": ExactJSON() if arguments.schema is None else load_schema(arguments.schema),
        "watch": arguments.watch,
        "tool": arguments.tool,
        "fail_fast": arguments.fail_fast,
    }


def _choose_view(arguments: Namespace, schema: object) -> View:
    if arguments.events:
        return EventView(schema)
    if arguments.watch:
        return WatchView(schema)
    if not sys.stdout.isatty():
        return ResultView()
    require_extra("rich", "drawing on a terminal")
    from ._terminal import TerminalView

    return TerminalView()


def _discard_output() -> None:
    """Python flushes both streams once more as it exits, and would report the same failure."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(nowhere, stream.fileno())
