"""The options and tools of a client's request, and the rules that hold for them in every format."""

from __future__ import annotations

import json
import re
import zlib
from typing import Any

import attrs

from ..._errors import MisuseError
from ..._reply import ToolCall, VendorData
from ...prompt import Options, Tool
from ...prompt._fields import Fields
from ...prompt._messages import read_cache_mark
from ...prompt._place import Place
from .._values import DeclaredTool
from ._client import Client

_EFFORTS = {"minimal": "low", "xhigh": "max"} | {
    level: level for level in ("none", "low", "medium", "high", "max")
}
_MAX_NAME_CHARS = 64
_NOT_IN_NAME = re.compile(r"[^A-Za-z0-9_-]")
_CUSTOM_TYPES = ("custom", "custom_tool_call")
_BARRED = "Do not call this tool: it is not available now."


class Settings:
    def __init__(self, client: Client, *, is_request: bool) -> None:
        self.is_request = is_request
        """The tools are the client's, and not the app's, so its calls change as its tools do."""
        self.declared: dict[str, DeclaredTool] = {}
        """The tools that the model sees in another form, by the name that it sees."""
        self.barred: set[str] = set()
        """Tools that stay declared, for the sake of the cache, but may not be called now."""
        self.include_usage = False
        self._client = client
        self._values: dict[str, Any] = {}
        self._places: dict[tuple[str, str | None], Place] = {}
        self._tools: dict[str, Tool] = {}
        self._allowed: set[str] | None = None
        self._lacks_tools = False

    def put(self, option: str, value: object, holder: Fields, key: str) -> None:
        if value is None:
            return
        try:
            alone: dict[str, Any] = {option: value}
            Options(**alone)
        except MisuseError as error:
            holder.refuse(str(error).removeprefix(f"{option} ")[:100], key)
        self._values[option] = value
        self._places[option, None] = self._client.place((*holder.path, key))

    def copy(self, body: Fields, *same: str, **renamed: str) -> None:
        """Take the options that need no translation, by their own keys or by others."""
        for key, option in (*zip(same, same, strict=True), *renamed.items()):
            value = body.take(key)
            if option == "stop" and isinstance(value, list):
                value = [text for text in value if text != ""]
            self.put(option, None if value in ("", []) else value, body, key)

    def read_effort(self, holder: Fields, key: str) -> None:
        if level := _EFFORTS.get(holder.text(key)):
            self.put("reasoning", level, holder, key)
        else:
            holder.leave(key)

    def read_thinking(self, holder: Fields, key: str) -> None:
        """Anthropic's `thinking` or OpenRouter's `reasoning`. Chat servers take either."""
        thinking = holder.object(key)
        kind, enabled = thinking.text("type"), thinking.optional("enabled", bool)
        budget = thinking.optional("budget_tokens", int) or thinking.optional("max_tokens", int)
        if kind == "disabled" or enabled is False:
            self.put("reasoning", "none", holder, key)
        elif budget:
            level = "low" if budget < 4096 else "medium" if budget < 16384 else "high"
            self.put("reasoning", level, holder, key)
        elif (kind or enabled) and "reasoning" not in self._values:
            self.put("reasoning", "high" if kind else "medium", holder, key)
        self.read_effort(thinking, "effort")

    def read_format(self, holder: Fields, key: str) -> None:
        """Chat has the schema in an object of its own, and the others have it beside the type."""
        format = holder.object(key)
        kind = format.text("type")
        if kind == "json_object":
            self.put("response_format", "json", holder, key)
        elif kind == "json_schema":
            named = format.object(kind) if kind in format.value else format
            named.ignore("name", "strict")
            schema = _schema_at(named, "schema")
            if schema and "description" not in schema and named.text("description"):
                schema["description"] = named.text("description")
            self.put("response_format", schema or "json", holder, key)
        elif kind not in ("", "text"):
            format.unknown("type", "a format that can be passed on")

    # Tools

    def add_function(
        self, tool: Fields, schema_key: str = "parameters", namespace: str = "", preface: str = ""
    ) -> str:
        strict = tool.optional("strict", bool) or False
        function = Tool(tool.required("name"), _schema_at(tool, schema_key), strict=strict)
        return self._add(function, tool, namespace, preface + tool.text("description"), False)

    def add_custom(self, tool: Fields, namespace: str = "", preface: str = "") -> str:
        """A tool that takes free text becomes a function with that text as its one parameter."""
        format = tool.object("format")
        format.ignore("type")
        grammar = format.object("grammar") if "grammar" in format.value else format
        about = "The tool's input, as plain text."
        if definition := grammar.text("definition"):
            about += f" It must match this {grammar.text('syntax')} grammar:\n{definition}"
        properties = {"input": {"type": "string", "description": about}}
        schema = {"type": "object", "properties": properties, "required": ["input"]}
        function = Tool(tool.required("name"), schema)
        return self._add(function, tool, namespace, preface + tool.text("description"), True)

    def cache_tool(self, name: str, holder: Fields) -> None:
        for mark in read_cache_mark(holder):
            self._tools[name] = attrs.evolve(self._tools[name], cache=mark.ttl or True)

    def leave_out_tool(self, tool: Fields) -> None:
        """A hosted tool would run at the server's cost, and others exist at one vendor only."""
        self._client.leave_out(tool)
        self._lacks_tools = True

    def allow_only(self, allowed: Fields) -> None:
        """OpenAI's `allowed_tools`, which no other vendor has. The model is told in words."""
        self._allowed = set()
        for tool in allowed.objects("tools"):
            kind = tool.text("type")
            self._allowed.add(self.name_at(tool.object(kind) if kind in tool.value else tool))
        self.put("tool_choice", allowed.text("mode") or None, allowed, "mode")
        self._client.leave_out(allowed)

    def name_at(self, holder: Fields) -> str:
        """The model's name for the tool that a call or a choice names."""
        name, namespace = holder.text("name"), holder.text("namespace")
        flat = _flat_name(namespace, name)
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
        choice = self._values.get("tool_choice")
        is_declared = bool(self._tools) if choice == "required" else choice in self._tools
        if choice not in (None, "auto", "none") and not is_declared:
            path = self._places["tool_choice", None].path
            if not self._lacks_tools:
                self._client.refuse(path, "asks for a tool that is not declared")
            self._client.left_out.append(path)
            del self._values["tool_choice"]
        if not self._tools:
            self._values |= {"tool_choice": None, "parallel_tool_calls": None}
        if self._allowed is not None:
            self.barred |= self._tools.keys() - self._allowed
        tools = [
            attrs.evolve(tool, description=f"{_BARRED} {tool.description or ''}".strip())
            if name in self.barred
            else tool
            for name, tool in self._tools.items()
        ]
        return Options(**self._values, tools=tools, places=self._places)

    def _add(self, tool: Tool, holder: Fields, namespace: str, about: str, is_custom: bool) -> str:
        name = _flat_name(namespace, tool.name)
        if name in self._tools:
            # A tool search in the history gives again what `tools` has declared.
            is_same = self.declared.get(name, DeclaredTool(name)).name == tool.name
            if holder.path[0] == "tools" or not is_same:
                holder.refuse("is the name of an earlier tool", "name")
        if namespace or is_custom:
            self.declared[name] = DeclaredTool(tool.name, namespace or None, is_custom)
        self._tools[name] = attrs.evolve(tool, name=name, description=about or None)
        self._places["tools", name] = self._client.place(holder.path)
        self._places.setdefault(("tools", None), self._client.place(("tools",)))
        return name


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
