"""The commands and their options. Each imports what only it needs, so the others start fast."""

import argparse
import io
import math
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import Any

import streamfold
from streamfold import DIALECT_NAMES, MisuseError

from ._capture import fold_capture, open_capture
from ._inputs import choose_model, load_schema, require_extra, write_messages
from ._json import ExactJSON
from ._piped import print_events, print_items, print_result, print_written
from ._session import Session
from ._status import ExitStatus, note, report, status_of


def run_command(argv: Sequence[str] | None) -> ExitStatus:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Half a surrogate pair then prints as its JSON escape.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        arguments = build_parser().parse_args(argv)
        session = arguments.run(arguments)
        return status_of(session.failure)
    except MisuseError as error:
        report(error)
        return ExitStatus.WRONG_USAGE
    except BrokenPipeError:
        _discard_output()
        return ExitStatus.CLOSED_PIPE
    except OSError as error:
        note(str(error))
        _discard_output()
        return ExitStatus.SYSTEM_ERROR


def _discard_output() -> None:
    """Python flushes both streams once more as it exits, and would report the same failure."""
    for stream in (sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _read(arguments: argparse.Namespace) -> Session:
    writes_an_object = arguments.to in ("patches", "vercel-object")
    object_keywords = _object_keywords(arguments, implied=writes_an_object)
    machine_type: Any = streamfold.ObjectStream if object_keywords else streamfold.ReplyStream
    machine = machine_type(
        dialect=arguments.dialect, reasoning_tags=arguments.reasoning_tags, **object_keywords
    )
    if arguments.to is None:
        show = _choose_view(arguments, object_keywords.get("schema"))
    else:
        writer_type = streamfold.ObjectWriter if object_keywords else streamfold.ReplyWriter
        show = partial(print_written, writer=writer_type(arguments.to))
    with open_capture(arguments.file) as file:
        session = Session(fold_capture(file, machine), machine)
        show(session)
    return session


def _ask(arguments: argparse.Namespace) -> Session:
    from ..sync import stream_object, stream_reply

    object_keywords = _object_keywords(arguments)
    if arguments.schema_mode and not object_keywords:
        raise MisuseError("--schema-mode needs --schema")
    show = _choose_view(arguments, object_keywords.get("schema"))
    keywords = _call_keywords(arguments)
    stream = (
        stream_object(**keywords, **object_keywords)
        if object_keywords
        else stream_reply(**keywords)
    )
    with closing(stream):  # Entering it would send the request before there is a view.
        session = Session(stream, stream)
        show(session)
    return session


def _call_keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    keywords: dict[str, Any] = {
        "model": choose_model(arguments.model, arguments.base_url, arguments.key_variable),
        "messages": write_messages(arguments.prompt, arguments.file or []),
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
        keywords["continuations"] = arguments.continuations
    return keywords


def _demo(arguments: argparse.Namespace) -> Session:
    from ._demo import run_demo

    return run_demo(arguments.pace, _can_draw())


def _object_keywords(arguments: argparse.Namespace, implied: bool = False) -> dict[str, Any]:
    """The keywords of an `ObjectStream`, or none if no option asks for an object."""
    asks_for_json = implied or arguments.watch or arguments.tool or arguments.fail_fast
    if arguments.schema is None and not asks_for_json:
        return {}
    return {
        "schema": ExactJSON() if arguments.schema is None else load_schema(arguments.schema),
        "watch": arguments.watch or (),
        "tool": arguments.tool,
        "fail_fast": arguments.fail_fast,
    }


def _choose_view(arguments: argparse.Namespace, schema: object) -> Callable[[Session], None]:
    if arguments.events:
        return partial(print_events, schema=schema)
    if arguments.watch:
        return partial(print_items, schema=schema)
    if not _can_draw():
        return print_result
    from ._terminal import draw

    return draw


def _can_draw() -> bool:
    if not sys.stdout.isatty():
        return False
    require_extra("rich", "drawing on a terminal")
    return True


def build_parser() -> argparse.ArgumentParser:
    statuses = ", ".join(f"{status.value} {status.in_words}" for status in ExitStatus)
    parser = argparse.ArgumentParser(
        prog="streamfold",
        description="Read a streamed LLM response: live on a terminal, only the result if piped.",
        epilog=f"Exit status: {statuses}.",
        allow_abbrev=False,
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def add_command(name: str, run: object, summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(run=run)
        return command

    read = add_command("read", _read, "Read a captured response, or a pipe from curl -sN.")
    _add_read_options(read)
    ask = add_command("ask", _ask, "Call a model, with the key from the provider's variable.")
    _add_ask_options(ask)
    demo = add_command("demo", _demo, "Replay a recorded answer, with no key and no network.")
    _add_demo_options(demo)
    return parser


def _add_read_options(read: argparse.ArgumentParser) -> None:
    read.add_argument("file", metavar="FILE", nargs="?", help="by default, or as -, stdin")
    dialects = (*DIALECT_NAMES, "auto")
    read.add_argument("-d", "--dialect", required=True, choices=dialects, help="its format")
    outputs = _add_answer_options(read)
    outputs.add_argument(
        "--to",
        metavar="FORMAT",
        help="write the stream again: as openai-chat, anthropic, openai-responses, vercel-ui or "
        "ag-ui, or with a schema as patches, ag-ui or vercel-object",
    )


def _add_ask_options(ask: argparse.ArgumentParser) -> None:
    ask.add_argument("model", metavar="MODEL", help="provider:name, such as ollama:qwen3")
    ask.add_argument("prompt", metavar="PROMPT", help="the user's message; - reads stdin")
    _add_answer_options(ask)
    _add_request_options(ask)
    _add_server_options(ask)


def _add_request_options(ask: argparse.ArgumentParser) -> None:
    request = ask.add_argument_group("request")
    request.add_argument(
        "-f", "--file", action="append", help="attach a document or media; may be repeated"
    )
    request.add_argument("--system", metavar="TEXT", help="the system prompt")
    request.add_argument("--temperature", metavar="T", type=float, help="how freely to sample")
    request.add_argument("--max-tokens", metavar="N", type=int, help="the cap on output tokens")
    request.add_argument(
        "--schema-mode",
        choices=("native", "prompt", "tool"),
        help="where the schema goes: structured output (the default), the prompt or a tool",
    )


def _add_server_options(ask: argparse.ArgumentParser) -> None:
    server = ask.add_argument_group("server")
    server.add_argument(
        "--base-url", metavar="URL", help="MODEL is then dialect:name, and no vendor's key is sent"
    )
    server.add_argument("--key-variable", metavar="NAME", help="the variable with --base-url's key")
    # The library's defaults are repeated, since reading them would load all the request code.
    server.add_argument(
        "--timeout", type=_positive, default=600, help="seconds of silence to allow (default: 600)"
    )
    server.add_argument(
        "--retries", type=int, default=2, help="times to repeat a failed request (default: 2)"
    )
    server.add_argument("--continuations", type=int, help="requests for the rest of a split reply")


def _add_demo_options(demo: argparse.ArgumentParser) -> None:
    demo.add_argument(
        "--pace", metavar="N", type=_positive, default=70, help="tokens per second (default: 70)"
    )


def _add_answer_options(parser: argparse.ArgumentParser) -> argparse._MutuallyExclusiveGroup:
    """Returns the group of options that each replace the usual output."""
    group = parser.add_argument_group("answer")
    group.add_argument("-s", "--schema", help="a JSON Schema file or module:Type to validate with")
    group.add_argument("--tool", metavar="NAME", help="take the object from the call to this tool")
    group.add_argument(
        "--watch",
        metavar="PATH",
        action="append",
        help="print a line for each finished value at a path such as 'rows[*]'; may be repeated",
    )
    group.add_argument("--fail-fast", action="store_true", help="stop once the answer is invalid")
    group.add_argument(
        "--reasoning-tags", action="store_true", help="read a leading <think> block as reasoning"
    )
    output = group.add_mutually_exclusive_group()
    output.add_argument("--events", action="store_true", help="print every event, as JSON Lines")
    return output


def _positive(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
