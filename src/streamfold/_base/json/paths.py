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
    rest = text[1:] if text[:2] in ("$", "$.", "$[") else text if text[:1] == "[" else f".{text}"
    steps: list[str | int | EllipsisType] = []
    at = 0
    while at < len(rest):
        step = _STEP.match(rest, at)
        if step is None:
            raise ValueError(f"{text!r} is not a path such as 'rows[*].name'")
        if step["json"] is not None:
            steps.append(json.loads(step["json"]))
        elif step["quoted"] is not None:
            steps.append(re.sub(r"\\(.)", r"\1", step["quoted"]))
        else:
            steps.append(... if step["name"] in (None, "*") else step["name"])
        at = step.end()
    return tuple(steps)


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
