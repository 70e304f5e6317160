"""The options and tools of a client's request. The formats differ in little but their keys."""

import json
import re
import zlib
from collections.abc import Mapping
from typing import Any

from .._errors import MisuseError
from .._reply import ToolCall, VendorData
from ..prompt import Options, Place, Tool
from ..prompt._internal import Author, Fields, read_cache_mark
from ..writers import DeclaredTool

STORED = "names what the provider has stored: send the content itself"

# The option for each key that needs no translation. Of two keys for one option, the later wins.
_OPTIONS = {
    **{key: key for key in ("temperature", "top_p", "seed", "stop", "max_tokens")},
    "parallel_tool_calls": "parallel_tool_calls",
    "random_seed": "seed",
    "stop_sequences": "stop",
    "max_completion_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
}
_EFFORTS = {"minimal": "low", "xhigh": "max"} | {
    level: level for level in ("none", "low", "medium", "high", "max")
}
_CHOICES = {"auto": "auto", "none": "none", "required": "required", "any": "required"}
_MAX_NAME_CHARS = 64
_NOT_IN_NAME = re.compile(r"[^A-Za-z0-9_-]")
_CUSTOM_TYPES = ("custom", "custom_tool_call")


class Settings:
    def __init__(self, client: Author) -> None:
        self.is_request = not client.root
        """The tools are the client's, and not the app's, so its calls change as its tools do."""
        self.declared: dict[str, DeclaredTool] = {}
        """The tools that the model sees in another form, by the name that it sees."""
        self._client = client
        self._values: dict[str, Any] = {}
        self._places: dict[Any, Place] = {("tools", None): client.place(("tools",))}
        self._tools: dict[str, Tool] = {}
        self._lacks_tools = False

    def read(self, body: Fields) -> None:
        """Read a body in any of the vendors' formats. Their servers take each other's keys."""
        for key in ("previous_response_id", "conversation", "prompt"):
            body.forbid(key, STORED)
        body.forbid("functions", "is not supported: send tools")
        if body.object("thread").value.get("previous_message_id"):
            body.refuse(STORED, "thread")
        if body.optional("n", int) not in (None, 1):
            body.refuse("must be 1, since a reply is passed on with one choice", "n")
        for key, option in _OPTIONS.items():
            value = body.take(key)
            if option == "stop" and isinstance(value, list):
                value = [text for text in value if text != ""]
            is_unlimited = option == "max_tokens" and value == -1  # As llama.cpp's clients say.
            self._put(option, None if value in ("", []) or is_unlimited else value, body, key)
        output = body.object("output_config")
        self.read_effort(output, "effort")
        for key in ("thinking", "reasoning"):
            if isinstance(body.value.get(key), Mapping):
                self._read_thinking(body, key)
        self.read_effort(body, "reasoning_effort")
        self._read_format(body, "response_format")
        self._read_format(body, "output_format")
        self._read_format(output, "format")
        self._read_format(body.object("text"), "format")
        for key, usual in [("store", False), ("include", ["reasoning.encrypted_content"])]:
            if body.value.get(key) == usual:
                body.ignore(key)
        self.read_tools(body)

    def _put(self, option: str, value: Any, holder: Fields, key: str) -> None:
        if value is None:
            return
        try:
            Options(**{option: value})
        except MisuseError as error:
            holder.refuse(str(error).removeprefix(f"{option} ")[:100], key)
        self._values[option] = value
        self._places[option, None] = self._client.place((*holder.path, key))

    def read_effort(self, holder: Fields, key: str) -> None:
        if level := _EFFORTS.get(str(holder.value.get(key))):
            self._put("reasoning", level, holder, key)
            holder.ignore(key, "summary")  # Asking for an effort asks for the summary too.

    def _read_thinking(self, holder: Fields, key: str) -> None:
        """Anthropic's `thinking`, or OpenAI's and OpenRouter's `reasoning`."""
        thinking = holder.object(key)
        kind, enabled = thinking.text("type"), thinking.optional("enabled", bool)
        budget = thinking.optional("budget_tokens", int) or thinking.optional("max_tokens", int)
        if kind == "disabled" or enabled is False:
            self._put("reasoning", "none", holder, key)
        elif budget:
            level = "low" if budget < 4096 else "medium" if budget < 16384 else "high"
            self._put("reasoning", level, holder, key)
        elif (kind or enabled) and "reasoning" not in self._values:
            self._put("reasoning", "high" if kind else "medium", holder, key)
        self.read_effort(thinking, "effort")

    def _read_format(self, holder: Fields, key: str) -> None:
        format = holder.object(key)
        if format.text("type") in ("json_schema", "json_object", "json"):
            named = format.inner()
            named.ignore("name", "strict")
            # Hugging Face's servers call it `value`.
            schema = _schema_at(named, "value" if "value" in named.value else "schema")
            if schema and "description" not in schema and named.text("description"):
                schema["description"] = named.text("description")
            self._put("response_format", schema or "json", holder, key)
        elif format.text("type") not in ("", "text"):
            format.unknown("type", "a format that can be passed on")

    # Tools

    def read_tools(self, holder: Fields, namespace: str = "") -> list[str]:
        """Declare the holder's `tools`, and give the names that the model sees."""
        names: list[str] = []
        # A namespace's description goes with its first tool.
        preface = f"{about}\n\n" if namespace and (about := holder.text("description")) else ""
        for tool in holder.objects("tools"):
            if tool.text("type") == "namespace" and not namespace:
                names += self.read_tools(tool, tool.required("name"))
            else:
                names += self.read_tool(tool, namespace, "" if names else preface)
        return names

    def read_tool(self, outer: Fields, namespace: str = "", preface: str = "") -> list[str]:
        if outer.text("type") not in ("", "function", "custom"):
            # A hosted tool would run at the server's cost, and others exist at one vendor only.
            outer.leave_out()
            self._lacks_tools = True
            return []
        tool = outer.object("function") if "function" in outer.value else outer.inner()
        own_name = tool.required("name")
        name = _flat_name(namespace, own_name)
        # A tool search in the history gives again what `tools` has declared.
        is_same = self.declared.get(name, DeclaredTool(name)).name == own_name
        if name in self._tools and (tool.path[0] == "tools" or not is_same):
            tool.refuse("is the name of an earlier tool", "name")
        # For Anthropic, a custom tool is a function.
        key = "input_schema" if "input_schema" in tool.value else "parameters"
        is_custom = outer.text("type") == "custom" and key not in tool.value
        if namespace or is_custom:
            self.declared[name] = DeclaredTool(own_name, namespace or None, is_custom)
        marks = read_cache_mark(tool) + read_cache_mark(outer)
        self._tools[name] = Tool(
            name,
            _free_text_schema(tool.object("format")) if is_custom else _schema_at(tool, key),
            description=preface + tool.text("description") or None,
            strict=tool.optional("strict", bool) or False,
            cache=(marks[-1].ttl or True) if marks else False,
        )
        self._places["tools", name] = self._client.place(tool.path)
        return [name]

    def read_choice(self, body: Fields) -> None:
        """Call this after the history, which may declare more tools."""
        if isinstance(word := body.take("tool_choice"), str):
            return self._choose(_CHOICES.get(word, word), body)
        choice = body.object("tool_choice")
        kind, inner = choice.text("type"), choice.inner()
        if choice.optional("disable_parallel_tool_use", bool):
            self._put("parallel_tool_calls", False, choice, "disable_parallel_tool_use")
        if kind == "allowed_tools":  # Only its mode can be passed on.
            kind = inner.text("mode")
            inner.leave_out()
        elif kind not in ("", *_CHOICES, "function", "custom", "tool"):
            return choice.leave_out()
        return self._choose(_CHOICES.get(kind) or self.name_at(inner), body)

    def _choose(self, choice: str, body: Fields) -> None:
        if self._tools and (choice in ("auto", "none", "required") or choice in self._tools):
            self._put("tool_choice", choice, body, "tool_choice")
        elif choice not in ("", "auto", "none"):
            if not self._lacks_tools:
                body.refuse("asks for a tool that is not declared", "tool_choice")
            self._client.left_out.append(("tool_choice",))

    def name_at(self, holder: Fields) -> str:
        """The model's name for the tool that a call or a choice names."""
        name = holder.text("name")
        flat = _flat_name(holder.text("namespace"), name)
        # OpenAI gives a deferred function a namespace that nobody declared.
        is_plain = name in self._tools and flat not in self._tools
        return flat if self.is_request and not is_plain else name

    def as_function(self, call: ToolCall) -> ToolCall:
        """A custom tool's call as the model made it."""
        if not (self.is_request and call.vendor and call.vendor.data.get("type") in _CUSTOM_TYPES):
            return call
        data = {key: value for key, value in call.vendor.data.items() if key not in ("type", "id")}
        arguments = self._client.dump({"input": call.arguments}, ())
        return ToolCall(call.id, call.name, arguments, vendor=VendorData(call.vendor.dialect, data))

    def options(self) -> Options:
        if not self._tools:
            self._values.pop("parallel_tool_calls", None)
        return Options(**self._values, tools=self._tools.values(), places=self._places)


def _free_text_schema(format: Fields) -> dict[str, Any]:
    """A tool that takes free text becomes a function with that text as its one parameter."""
    grammar, about = format.inner(), "The tool's input, as plain text."
    if definition := grammar.text("definition"):
        about += f" It must match this {grammar.text('syntax')} grammar:\n{definition}"
    properties = {"input": {"type": "string", "description": about}}
    return {"type": "object", "properties": properties, "required": ["input"]}


def _flat_name(namespace: str, name: str) -> str:
    """`mcp__docs` and `search` give `mcp__docs__search`, within what every vendor takes."""
    if namespace in ("", "functions"):  # OpenAI's name for no namespace
        return name
    whole = f"{namespace[: 4 * _MAX_NAME_CHARS]}__{name}"
    flat = _NOT_IN_NAME.sub("_", whole)
    if flat == whole and len(flat) <= _MAX_NAME_CHARS:
        return flat
    return f"t{zlib.crc32(whole.encode()):08x}_{flat[10 - _MAX_NAME_CHARS :]}"


def _schema_at(holder: Fields, key: str) -> dict[str, Any] | None:
    schema = json.loads(holder.json(key))
    if not isinstance(schema, dict | None):
        holder.refuse("must be an object", key)
    return schema or None
