"""Places in a JSON value, as tuples, as text such as `rows[0].name`, and as JSON pointers."""

import json
import re
from types import EllipsisType
from typing import TypeAlias

Path: TypeAlias = tuple[str | int, ...]
"""The keys and indexes that lead from the root to one value."""

Pattern: TypeAlias = tuple[str | int | EllipsisType, ...]
"""A path in which `...` stands for every element of an array or member of an object."""

_STEP = re.compile(
    r"""\.(?P<name>[^.\[\]]+)
      | \[(?P<json>0|[1-9][0-9]{0,17}|"(?:[^"\\]|\\.)*")\]
      | \['(?P<quoted>(?:[^'\\]|\\.)*)'\]
      | \[\*\]
    """,
    re.VERBOSE,
)


def parse_pattern(text: str) -> Pattern:
    """Read a path such as `rows[*].name`, `$.a[0]` or `["odd.key"]`. Raises `ValueError`."""
    rest = _from_first_step(text)
    steps: list[str | int | EllipsisType] = []
    position = 0
    while position < len(rest):
        match = _STEP.match(rest, position)
        if match is None:
            raise ValueError(f"{text!r} is not a path such as 'rows[*].name'")
        steps.append(_parse_step(match))
        position = match.end()
    return tuple(steps)


def _from_first_step(text: str) -> str:
    """Make the first step look like any other: `$.rows` and `rows` both give `.rows`."""
    if text == "$" or text.startswith(("$.", "$[")):
        return text.removeprefix("$")
    return text if text.startswith("[") else f".{text}"


def _parse_step(match: re.Match[str]) -> str | int | EllipsisType:
    if match["json"] is not None:
        index_or_key: str | int = json.loads(match["json"])
        return index_or_key
    if match["quoted"] is not None:
        return re.sub(r"\\(.)", r"\1", match["quoted"])
    return ... if match["name"] in (None, "*") else match["name"]


def format_path(path: Pattern) -> str:
    """Spell a path as `watch` takes it. The root is `$`."""
    return "".join(map(_format_step, path)).removeprefix(".") or "$"


def _format_step(step: str | int | EllipsisType) -> str:
    if isinstance(step, EllipsisType):
        return "[*]"
    if isinstance(step, str) and step.isidentifier():
        return f".{step}"
    return f"[{json.dumps(step)}]"


def format_pointer(path: Path) -> str:
    """Spell a path as a JSON pointer (RFC 6901), such as `/rows/0`. The root is empty."""
    pointer = ""
    for step in path:
        token = step.replace("~", "~0").replace("/", "~1") if isinstance(step, str) else str(step)
        pointer += "/" + token
    return pointer


def parse_pointer(pointer: str) -> list[str]:
    """The steps of a JSON pointer, with indexes as text. Raises `ValueError`."""
    if pointer[:1] not in ("", "/"):
        raise ValueError(f"{pointer!r:.200} is not a JSON pointer")
    return [token.replace("~1", "/").replace("~0", "~") for token in pointer.split("/")[1:]]
