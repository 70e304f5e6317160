"""Turns Vertex's `partialArgs`, which set values at JSON paths, into growing JSON text.

Paths come in document order, so each piece only adds to the end of the text. If one goes back,
the text stops growing, and the call is sent again whole when it closes.
"""

from __future__ import annotations

import json
from typing import Any, Final, final

from ..._errors import LimitError, ProtocolError
from ..._json.paths import parse_pattern
from ...builder._blocks import CallBlock
from ...builder._builder import ChoiceBuilder, ReplyBuilder
from ...builder._native import render
from .._fields import JSONObject, arguments_at, text_at

_MAX_STEPS: Final = 200
_SCALARS: Final = ("stringValue", "numberValue", "boolValue")

_dump: Final = json.JSONEncoder(ensure_ascii=False).encode


@final
class ArgumentWriter:
    def __init__(
        self, builder: ReplyBuilder, choice: ChoiceBuilder, call: CallBlock, part: JSONObject
    ) -> None:
        self.part = part
        self._builder = builder
        self._choice = choice
        self._call = call
        call.expect_more(True)
        function = part["functionCall"]
        function["willContinue"] = True
        if not isinstance(function.get("args"), dict):
            function["args"] = {}
        self._arguments: JSONObject = function["args"]
        self._path: list[str | int] = []
        self._in_string = False
        self._continues = False
        self._in_order = True

    def write(self, piece: JSONObject) -> None:
        path = _read_path(text_at(piece, "jsonPath"))
        values = [piece[key] for key in _SCALARS if piece.get(key) is not None]
        value = values[0] if values else None
        if self._continues and path == self._path and "nullValue" not in piece:
            text = text_at(piece, "stringValue")
            self._store(path, text, True)
            self._add(_dump(text)[1:-1])
        else:
            shared = self._store(path, value, False)
            if not self._path and not self._call.is_empty():
                self._in_order = False
            self._add(self._closers(shared + 1) + self._openers(path, shared))
            self._in_string = isinstance(value, str)
            self._add(_dump(value)[:-1] if self._in_string else _dump(value))
            self._path = path
        self._continues = self._in_string and bool(piece.get("willContinue"))

    def may_close(self) -> bool:
        """Whether the arguments have begun, and no string says that it goes on."""
        return not self._call.is_empty() and not self._continues

    def close(self) -> None:
        self._call.expect_more(False)
        self.part["functionCall"].pop("willContinue", None)
        self._call.describe(self.part, "functionCall")
        if self._in_order:
            self._call.append(self._closers(0) or ("{}" if self._call.is_empty() else ""))
        else:
            self._call = self._choice.replace_tool_call(self._call)
            self._call.append(arguments_at({"args": render(self._arguments)}, "args"))
        self._call.stop()

    def _add(self, text: str) -> None:
        if self._in_order:
            self._call.append(text)

    def _closers(self, depth: int) -> str:
        brackets = ["]" if isinstance(step, int) else "}" for step in self._path[depth:]]
        return ('"' if self._in_string else "") + "".join(reversed(brackets))

    def _openers(self, path: list[str | int], shared: int) -> str:
        text = ""
        for depth in range(shared, len(path)):
            step = path[depth]
            if depth == shared and self._path:
                text += ","
            else:
                text += "[" if isinstance(step, int) else "{"
            text += "" if isinstance(step, int) else f"{_dump(step)}:"
        return text

    def _store(self, path: list[str | int], value: Any, appends: bool) -> int:
        """Set the value in the native arguments. Returns how many steps were there before."""
        node: Any = self._arguments
        shared = 0
        for depth, step in enumerate(path):
            is_last = depth == len(path) - 1
            fresh: Any = value if is_last else [] if isinstance(path[depth + 1], int) else {}
            if isinstance(node, dict) and isinstance(step, str):
                exists = step in node
                if not exists:
                    self._builder.keep(node, step, fresh)
            elif isinstance(node, list) and isinstance(step, int) and step <= len(node):
                exists = step < len(node)
                if not exists:
                    self._builder.push({"list": node}, "list", fresh)
            else:
                raise ProtocolError(f"a partialArgs path does not fit the arguments: {path!r:.200}")
            if exists:
                shared += 1
                if self._path[depth : depth + 1] != [step] or (is_last and not appends):
                    self._in_order = False
                if is_last:
                    self._replace(node, step, value, appends)
            node = node[step]
        return shared

    def _replace(self, node: Any, step: str | int, value: Any, appends: bool) -> None:
        slot = {"value": node[step]}
        if appends:
            self._builder.extend(slot, "value", value)
        else:
            self._builder.keep(slot, "value", value)
        node[step] = slot["value"]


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
