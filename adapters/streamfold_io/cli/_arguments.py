"""The commands and their options."""

import argparse
import math

from streamfold import DIALECT_NAMES

from ._session import Status


def build_parser() -> argparse.ArgumentParser:
    statuses = ", ".join(f"{status.value} {status.in_words}" for status in Status)
    parser = argparse.ArgumentParser(
        prog="streamfold",
        description="Read a streamed LLM response: live on a terminal, only the result if piped.",
        epilog=f"Exit status: {statuses}.",
        allow_abbrev=False,
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary, add_arguments in [
        ("read", "read a captured response, or a pipe from curl -sN", _add_read),
        ("ask", "call a model, with the key from the provider's usual variable", _add_ask),
        ("demo", "replay a recorded answer, with no key and no network", _add_demo),
    ]:
        description = f"{summary[0].upper()}{summary[1:]}."
        add_arguments(
            commands.add_parser(name, help=summary, description=description, allow_abbrev=False)
        )
    return parser


def _add_read(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", nargs="?", help="by default, or as -, stdin")
    parser.add_argument(
        "-d",
        "--dialect",
        required=True,
        choices=DIALECT_NAMES,
        metavar="D",
        help=f"the wire format: {', '.join(DIALECT_NAMES)}",
    )
    _add_answer(parser).add_argument(
        "--to",
        metavar="FORMAT",
        help="write the stream again: as openai-chat, anthropic, openai-responses, vercel-ui or "
        "ag-ui, or with a schema as patches, ag-ui or vercel-object",
    )


def _add_ask(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="provider:name, such as ollama:qwen3")
    parser.add_argument("prompt", metavar="PROMPT", help="the user's message; - reads stdin")
    _add_answer(parser)

    request = parser.add_argument_group("request")
    request.add_argument(
        "-f",
        "--file",
        metavar="FILE",
        action="append",
        default=[],
        help="attach a document, an image, audio or video; may be repeated",
    )
    request.add_argument("--system", metavar="TEXT", help="the system prompt")
    request.add_argument("--temperature", metavar="T", type=float, help="how freely to sample")
    request.add_argument("--max-tokens", metavar="N", type=int, help="the cap on output tokens")
    request.add_argument(
        "--schema-mode",
        choices=("native", "prompt", "tool"),
        help="where the schema goes: structured output (the default), the prompt or a tool",
    )

    server = parser.add_argument_group("server")
    server.add_argument(
        "--base-url",
        metavar="URL",
        help="another server; MODEL is then dialect:name, and no vendor's key is sent",
    )
    server.add_argument(
        "--key-variable", metavar="NAME", help="the environment variable with --base-url's key"
    )
    # The library's defaults are repeated, since reading them would load all the request code.
    server.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=_positive,
        default=600,
        help="give up after this much silence (default: %(default)g)",
    )
    server.add_argument(
        "--retries",
        metavar="N",
        type=int,
        default=2,
        help="how often to repeat a request that fails before it streams (default: %(default)s)",
    )
    server.add_argument(
        "--continuations",
        metavar="N",
        type=int,
        help="the most requests for the rest of a reply that the provider splits",
    )


def _add_demo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--pace",
        metavar="N",
        type=_positive,
        default=70,
        help="tokens per second (default: %(default)s)",
    )


def _add_answer(parser: argparse.ArgumentParser) -> argparse._MutuallyExclusiveGroup:
    """Returns the group of options that each replace the usual output."""
    group = parser.add_argument_group("answer")
    group.add_argument(
        "-s",
        "--schema",
        metavar="S",
        help="validate the answer against a JSON Schema file or module:Type",
    )
    group.add_argument("--tool", metavar="NAME", help="take the object from the call to this tool")
    group.add_argument(
        "--watch",
        metavar="PATH",
        action="append",
        default=[],
        help="print a line for each finished value at a path such as 'rows[*]'; may be repeated",
    )
    group.add_argument(
        "--fail-fast", action="store_true", help="stop as soon as the object can't be valid"
    )
    group.add_argument(
        "--reasoning-tags",
        action="store_true",
        help="read a leading block such as <think> in the text as reasoning",
    )
    output = group.add_mutually_exclusive_group()
    output.add_argument("--events", action="store_true", help="print every event, as JSON Lines")
    return output


def _positive(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return number
