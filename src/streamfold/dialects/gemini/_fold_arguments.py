"""Turns Vertex's `partialArgs`, which set values at JSON paths, into growing JSON text.

Paths come in document order, so each piece only adds to the end of the text. If one goes back,
the text stops growing, and the call is sent again whole when it closes.
"""

import json
from typing import Any, Final, final

from ..._base.json.paths import parse_pattern
from ..._base.json.text import TextBuffer
from ..._errors import LimitError, ProtocolError
from ...builder import CallBlock, ReplyBuilder
from ...builder._internal import render, weigh
from .._dialect import JSONObject
from .._fields import arguments_at, text_at

_MAX_STEPS: Final = 200
_SCALARS: Final = ("stringValue", "numberValue", "boolValue")

_dump: Final = json.JSONEncoder(ensure_ascii=False).encode


@final
class ArgumentWriter:
    def __init__(self, builder: ReplyBuilder, call: CallBlock, part: JSONObject) -> None:
        self.part = part
        self._budget = builder.shared.budget
        self._choice = builder.choice(call.choice)
        self._call = call
        function = part["functionCall"]
        call.append(arguments_at(function, "args") if function.get("args") else "")
        call.expect_more(True)
        function["willContinue"] = True
        if not isinstance(function.get("args"), dict):
            function["args"] = {}
        self._arguments: JSONObject = function["args"]
        self._path: list[str | int] = []
        self._string: TextBuffer | None = None
        """The value at `_path`, if it is a string. The text still lacks its closing quote."""
        self._continues = False
        self._in_order = True

    def write(self, piece: JSONObject) -> None:
        path = _read_path(text_at(piece, "jsonPath"))
        if self._continues and path == self._path and "nullValue" not in piece:
            self._add(self._extend(text_at(piece, "stringValue")))
        else:
            self._begin_value(path, _scalar_of(piece))
        self._continues = self._string is not None and bool(piece.get("willContinue"))

    def _begin_value(self, path: list[str | int], value: object) -> None:
        """After `{"a":{"b":1`, the value "x" at `$.c` adds `},"c":"x`."""
        string = TextBuffer() if isinstance(value, str) else None
        shared_steps = self._store(path, value if string is None else string)
        if not self._path and not self._call.is_empty():
            self._in_order = False  # Whole `args` came first, and their text is closed.
        self._add(self._closers(shared_steps + 1) + self._openers(path, shared_steps))
        self._path = path
        self._string = string
        self._add('"' + self._extend(value) if isinstance(value, str) else _dump(value))

    def may_close(self) -> bool:
        """Whether the arguments have begun, and no string says that it goes on."""
        return not self._call.is_empty() and not self._continues

    def close(self) -> None:
        self._call.expect_more(False)
        self.part["functionCall"].pop("willContinue", None)
        self._call.describe(self.part, "functionCall")
        if self._in_order:
            has_no_arguments = self._call.is_empty() and not self._path
            self._call.append("{}" if has_no_arguments else self._closers(0))
        else:
            self._call = self._choice.replace_tool_call(self._call)
            self._call.append(arguments_at({"args": render(self._arguments)}, "args"))
        self._call.stop()

    def _add(self, text: str) -> None:
        if self._in_order:
            self._call.append(text)

    def _closers(self, depth: int) -> str:
        brackets = ["]" if isinstance(step, int) else "}" for step in self._path[depth:]]
        return ("" if self._string is None else '"') + "".join(reversed(brackets))

    def _openers(self, path: list[str | int], shared: int) -> str:
        text = ""
        for depth in range(shared, len(path)):
            step = path[depth]
            if depth == shared and self._path:
                text += ","  # This container is open already.
            else:
                text += "[" if isinstance(step, int) else "{"
            if isinstance(step, str):
                text += f"{_dump(step)}:"
        return text

    def _extend(self, text: str) -> str:
        """Add to the open string. Returns the text as JSON spells it."""
        assert self._string is not None
        self._budget.count_native(len(text))
        self._string.append(text)
        return _dump(text)[1:-1]

    def _store(self, path: list[str | int], value: Any) -> int:
        """Set the value in the native arguments. Returns how many steps were there before."""
        node: Any = self._arguments
        shared = 0
        for depth, step in enumerate(path):
            is_last = depth == len(path) - 1
            if not _can_hold(node, step):
                raise ProtocolError(f"a partialArgs path does not fit the arguments: {path!r:.200}")
            is_new = step == len(node) if isinstance(step, int) else step not in node
            if not is_new:
                shared += 1
                if is_last or self._path[depth : depth + 1] != [step]:
                    self._in_order = False
            elif isinstance(step, int):
                node.append(None)
            if is_new or is_last:
                node[step] = value if is_last else _empty_holder_of(path[depth + 1])
                self._budget.count_native(weigh(step) + weigh(node[step]))
            node = node[step]
        return shared


def _scalar_of(piece: JSONObject) -> object:
    for key in _SCALARS:
        if piece.get(key) is not None:
            return piece[key]
    return None


def _can_hold(node: object, step: str | int) -> bool:
    if isinstance(step, int):
        return isinstance(node, list) and step <= len(node)
    return isinstance(node, dict)


def _empty_holder_of(step: str | int) -> object:
    return [] if isinstance(step, int) else {}


def _read_path(text: str) -> list[str | int]:
    try:
        pattern = parse_pattern(text)
    except ValueError:
        pattern = ()
    steps = [step for step in pattern if isinstance(step, (str, int))]
    if not steps or len(steps) < len(pattern):
        raise ProtocolError(f"a partialArgs piece has the jsonPath {text!r:.200}")
    if len(steps) > _MAX_STEPS:
        raise LimitError("max_depth", _MAX_STEPS)
    return steps
