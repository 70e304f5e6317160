"""The tools that a client declares. The model sees each as a plain function."""

import json
import re
import zlib
from typing import Any

from .._reply import ToolCall, VendorData
from ..prompt import Place, Tool
from ..prompt._internal import Fields, read_cache_mark
from ..writers import DeclaredTool
from ._client import Client

_MAX_NAME_CHARS = 64
_NOT_IN_NAME = re.compile(r"[^A-Za-z0-9_-]")
_PLAIN_TYPES = ("", "function", "custom")
_CUSTOM_TYPES = ("custom", "custom_tool_call")


class PostedTools:
    def __init__(self, client: Client) -> None:
        self.declared: dict[str, DeclaredTool] = {}
        """The tools that the model sees in another form, by the name that it sees."""
        self.places: dict[tuple[str, str | None], Place] = {}
        self.some_were_left_out = False
        self._client = client
        self._tools: dict[str, Tool] = {}
        self._withdrawn: set[str] = set()
        self._namespaces: dict[str, list[str]] = {}
        """The names that the model sees, by the namespace that holds them."""
        self.places["tools", None] = client.place(("tools",))

    def offered(self) -> list[Tool]:
        """The tools that the model may call now."""
        return [tool for name, tool in self._tools.items() if name not in self._withdrawn]

    def withdraw(self, name: str) -> None:
        self._withdrawn.add(name)

    def offer_again(self, name: str) -> None:
        self._withdrawn.discard(name)

    def was_withdrawn(self, name: str) -> bool:
        return name in self._withdrawn

    def keep_only(self, allowed: list[Fields]) -> None:
        """Withdraw all but the tools that `allowed_tools` lists. Few vendors have such a list."""
        names = {name for entry in allowed for name in self._names_allowed_by(entry)}
        self._withdrawn |= self._tools.keys() - names

    def _names_allowed_by(self, entry: Fields) -> list[str]:
        """`entry` is such as `{"type": "function", "name": "pay"}`."""
        kind = entry.text("type")
        if kind == "namespace":
            return self._namespaces.get(entry.required("name"), [])
        if kind not in _PLAIN_TYPES:
            entry.leave_out()
            self.some_were_left_out = True
            return []
        named = entry.inner()
        name = self.name_at(named)
        if name not in self._tools and not self.some_were_left_out:
            named.refuse("is not the name of a declared tool", "name")
        return [name]

    def read_list(self, holder: Fields, namespace: str = "") -> list[str]:
        """Declare the holder's `tools`, and give the names that the model sees."""
        names: list[str] = []
        about_namespace = holder.text("description") if namespace else ""
        for tool in holder.objects("tools"):
            if tool.text("type") == "namespace" and not namespace:
                names += self.read_list(tool, tool.required("name"))
            elif about_namespace and not names:  # The description goes with the first tool.
                names += self.read_one(tool, namespace, f"{about_namespace}\n\n")
            else:
                names += self.read_one(tool, namespace)
        return names

    def read_one(self, outer: Fields, namespace: str = "", preface: str = "") -> list[str]:
        """Declare a tool. The list has the name that the model sees, unless it is left out."""
        kind = outer.text("type")
        if kind not in _PLAIN_TYPES or _is_only_for_hosted_code(outer):
            # A hosted tool would run at the server's cost, and others exist at one vendor only.
            outer.leave_out()
            self.some_were_left_out = True
            return []
        tool = outer.object("function") if "function" in outer.value else outer.inner()
        own_name = tool.required("name")
        name = _flat_name(namespace, own_name)
        self._refuse_if_taken(name, own_name, tool)
        schema_key = "input_schema" if "input_schema" in tool.value else "parameters"
        # For Anthropic, a custom tool is a function. For OpenAI it has no schema, and takes text.
        takes_text = kind == "custom" and schema_key not in tool.value
        if namespace or takes_text:
            self.declared[name] = DeclaredTool(own_name, namespace or None, takes_text)
        cache = _read_cache(tool, outer)
        self._tools[name] = Tool(
            name,
            _free_text_schema(tool.object("format")) if takes_text else schema_at(tool, schema_key),
            description=(preface + tool.text("description")) or None,
            strict=bool(tool.optional("strict", bool)),
            cache=cache,
            stream_arguments=_asks_for_pieces(tool) or _asks_for_pieces(outer),
        )
        self.offer_again(name)
        if namespace:
            self._namespaces.setdefault(namespace, []).append(name)
        self.places["tools", name] = self._client.place(tool.path)
        return [name]

    def _refuse_if_taken(self, name: str, own_name: str, tool: Fields) -> None:
        if name not in self._tools:
            return
        # A tool search in the history gives again what `tools` has declared.
        is_in_history = tool.path[0] != "tools"
        earlier_own_name = self.declared[name].name if name in self.declared else name
        if not (is_in_history and own_name == earlier_own_name):
            tool.refuse("is the name of an earlier tool", "name")

    def name_at(self, holder: Fields) -> str:
        """The model's name for the tool that a call or a choice names."""
        name = holder.text("name")
        flat = _flat_name(holder.text("namespace"), name)
        # OpenAI gives a deferred function a namespace that nobody declared.
        is_plain = name in self._tools and flat not in self._tools
        return flat if self._client.gives_whole_request and not is_plain else name

    def as_function(self, call: ToolCall) -> ToolCall:
        """A custom tool's call as the model made it: `SELECT` becomes `{"input": "SELECT"}`."""
        vendor = call.vendor
        if vendor is None or vendor.data.get("type") not in _CUSTOM_TYPES:
            return call
        if not self._client.gives_whole_request:
            return call
        data = {key: value for key, value in vendor.data.items() if key not in ("type", "id")}
        arguments = self._client.dump({"input": call.arguments}, ())
        return ToolCall(call.id, call.name, arguments, vendor=VendorData(vendor.dialect, data))


def schema_at(holder: Fields, key: str) -> dict[str, Any] | None:
    """A copy of the JSON Schema at `key`, or `None` if that is missing or empty."""
    schema = json.loads(holder.json(key))
    if not isinstance(schema, dict | None):
        holder.refuse("must be an object", key)
    return schema or None


def _is_only_for_hosted_code(tool: Fields) -> bool:
    """With `"allowed_callers": ["programmatic"]`, the model itself may not call the tool."""
    callers = tool.elements("allowed_callers")
    if any(caller != "direct" for caller in callers):
        tool.unread["allowed_callers"] = callers
    return len(callers) > 0 and "direct" not in callers


def _asks_for_pieces(tool: Fields) -> bool:
    return bool(tool.optional("eager_input_streaming", bool))


def _read_cache(tool: Fields, outer: Fields) -> bool | str:
    """A tool's `cache`. In Chat, the mark may be on the function or on the object around it."""
    marks = read_cache_mark(tool) + read_cache_mark(outer)
    if not marks:
        return False
    return marks[-1].ttl or True


def _free_text_schema(format: Fields) -> dict[str, Any]:
    """A tool that takes free text becomes a function with that text as its one parameter."""
    grammar = format.inner()
    about = "The tool's input, as plain text."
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
    checksum = f"t{zlib.crc32(whole.encode()):08x}_"
    return checksum + flat[len(checksum) - _MAX_NAME_CHARS :]
