"""Folds the tool calls of one chat choice."""

from typing import Final, final

from ...builder import CallBlock, ChoiceBuilder, ReplyBuilder
from .._dialect import JSONObject
from .._fields import arguments_at, index_at, object_at, objects_at, text_at
from .._merging import accumulate

_USUAL_KEYS: Final = frozenset(["function", "id", "index", "type"])


@final
class ChatCalls:
    def __init__(self, builder: ReplyBuilder, choice: ChoiceBuilder) -> None:
        self._builder = builder
        self._choice = choice
        self._fields: dict[int, JSONObject] = {}
        """For each call's index, what its fragments held beside the name and the arguments."""
        self._legacy_call: CallBlock | None = None
        """The call that came in the older form, as `function_call`."""

    def read(self, delta: JSONObject, is_whole: bool) -> None:
        for fragment in objects_at(delta, "tool_calls"):
            self._read_fragment(fragment, object_at(fragment, "function"), is_whole)
        # A whole message may give its first call in the older form too.
        if delta.get("function_call") and not (is_whole and delta.get("tool_calls")):
            call = self._read_fragment({}, object_at(delta, "function_call"), is_whole)
            if call is not None:
                self._legacy_call = call

    def native_members(self) -> JSONObject:
        """The calls as the message of an unstreamed reply would have them."""
        calls = [call for call in self._choice.blocks if isinstance(call, CallBlock)]
        if len(calls) == 1 and calls[0] is self._legacy_call and not calls[0].id:
            return {"function_call": self._entry(calls[0])["function"]}
        return {"tool_calls": [self._entry(call) for call in calls]} if calls else {}

    def _read_fragment(
        self, fragment: JSONObject, function: JSONObject, is_whole: bool
    ) -> CallBlock | None:
        # A custom tool takes free text: {"custom": {"name": "run", "input": "print(1)"}}.
        is_custom = not function and bool(fragment.get("custom"))
        source = object_at(fragment, "custom") if is_custom else function
        arguments_key = "input" if is_custom else "arguments"
        call = self._add_to_call(fragment, source, arguments_key, is_whole)
        if call is None:
            return None
        if is_custom or fragment.get("type") == "custom":
            call.is_json = False
        self._keep_fields(call, fragment, source, arguments_key)
        return call

    def _add_to_call(
        self, fragment: JSONObject, source: JSONObject, arguments_key: str, is_whole: bool
    ) -> CallBlock | None:
        id = str(fragment.get("id") or "")
        name = text_at(source, "name")
        arguments = arguments_at(source, arguments_key)
        index = index_at(fragment, "index")
        if not (id or name or arguments):
            return self._choice.find_tool_call(index)  # It may still bring a signature.
        if not is_whole:
            return self._choice.add_tool_call(arguments, index=index, id=id, name=name)
        call = self._choice.open_tool_call(id, name)
        call.append(arguments)
        return call

    def _keep_fields(
        self, call: CallBlock, fragment: JSONObject, source: JSONObject, arguments_key: str
    ) -> None:
        """Keep the rest for `native`. What is unusual, such as a signature, is vendor data too."""
        fields = self._fields.setdefault(call.index, {})
        for key, value in fragment.items():
            if key != "function":
                accumulate(self._builder, fields, key, value)
        for key, value in source.items():
            if key != "name" and key != arguments_key:
                accumulate(self._builder, fields, "function", {key: value})
        if not call.is_json or not _USUAL_KEYS.issuperset(fragment):
            left_out = ["custom", "function", "id", "index"]
            if fields.get("type") != "custom":
                left_out.append("type")
            call.describe(fields, *left_out)

    def _entry(self, call: CallBlock) -> JSONObject:
        fields = self._fields.get(call.index, {})
        function = {**fields.get("function", {}), "name": call.name, "arguments": call}
        id = call.id or fields.get("id")
        return {"type": "function", **fields, "id": id, "function": function}
