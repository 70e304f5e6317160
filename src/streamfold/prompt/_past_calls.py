"""Gives each earlier tool call an id, a name and arguments that the request's vendor takes."""

import re
from typing import Final, final

from .._reply import ToolCall
from ._checks import as_object, json_text
from ._pairing import CUSTOM_CALL_ITEM
from ._prompt import PastCall
from ._rules import Rules

_PORTABLE_ID: Final = "[A-Za-z0-9_-]{1,40}"  # Anthropic's alphabet, and OpenAI's length.
_SHORT_ID: Final = "[A-Za-z0-9]{9}"
_ANYTHING: Final = "(?s).*"
_NOT_IN_NAME: Final = re.compile(r"[^A-Za-z0-9_-]+")
_LONGEST_NAME: Final = 64


@final
class CallFitter:
    """Fits the calls of one conversation, in which no id may come twice."""

    def __init__(self, dialect: str, rules: Rules) -> None:
        self._dialect = dialect
        self._name_pattern = re.compile(rules.tool_names or _ANYTHING)
        own_ids = rules.call_ids or _ANYTHING
        self._own_id_pattern = re.compile(_SHORT_ID if rules.short_call_ids else own_ids)
        self._foreign_id_pattern = re.compile(_SHORT_ID if rules.short_call_ids else _PORTABLE_ID)
        self._used_ids: set[str] = set()
        self._new_ids = 0

    def fit(self, call: ToolCall, is_foreign: bool) -> PastCall:
        """`is_foreign` says that the call is known to come from another dialect."""
        vendor = call.vendor
        arguments = call.arguments
        if vendor is not None and vendor.data.get("type") in ("custom", CUSTOM_CALL_ITEM):
            # A custom tool's input is free text. Where there is no such tool, it is one argument.
            arguments = json_text({"input": arguments}, "a call")
        if vendor is not None and vendor.dialect != self._dialect:
            vendor = None
        text, fields = as_object(arguments)
        call_id = self._fit_id(call.id, is_foreign)
        return PastCall(call_id, text, fields, call, self._fit_name(call.name), vendor)

    def _fit_name(self, name: str) -> str:
        """A model can make a name up, such as "files.read<|channel|>commentary"."""
        if self._name_pattern.fullmatch(name):
            return name
        if not name[:1].isalpha():
            name = f"_{name}"
        return _NOT_IN_NAME.sub("_", name)[:_LONGEST_NAME]

    def _fit_id(self, call_id: str | None, is_foreign: bool) -> str:
        pattern = self._foreign_id_pattern if is_foreign else self._own_id_pattern
        if not call_id or call_id in self._used_ids or not pattern.fullmatch(call_id):
            call_id = self._new_id()
        self._used_ids.add(call_id)
        return call_id

    def _new_id(self) -> str:
        """Nine letters and digits, which every vendor takes."""
        while True:
            self._new_ids += 1
            call_id = f"call{self._new_ids:05}"
            if call_id not in self._used_ids:
                return call_id
