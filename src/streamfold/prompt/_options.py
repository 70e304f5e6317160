"""What the caller can set on a request, besides its messages."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, TypeAlias, TypedDict, get_args

import attrs

from .._errors import MisuseError
from .._reply import Stored
from ._checks import check_cache, expect, expect_mapping
from ._place import Place
from ._rules import REASONING_LEVELS, ReasoningLevel

SchemaMode: TypeAlias = Literal["native", "prompt", "tool"]
Effort: TypeAlias = Literal["low", "medium", "high", "max"]
_EFFORTS = get_args(Effort)

_MCP_SCHEMA_KEYS = ("inputSchema", "input_schema")
_SCHEMA_KEYS = ("parameters", *_MCP_SCHEMA_KEYS)
_TOOL_KEYS = ("name", "description", *_SCHEMA_KEYS, "strict", "cache", "stream_arguments", "type")
# What an MCP server says of a tool to its client, and not to the model, as `mcp` names it.
_MCP_KEYS = ("title", "annotations", "icons", "execution", "output_schema", "meta")


@attrs.frozen(getstate_setstate=False)
class Tool(Stored):
    """A function that the model may call.

    `parameters` is any schema that describes an object, or `None` for no parameters. Pass the
    same schema to `ToolCall.parse`.
    """

    name: str
    parameters: Any = attrs.field(default=None, hash=False)
    description: str | None = attrs.field(default=None, kw_only=True)
    strict: bool = attrs.field(default=False, kw_only=True)
    """Hold the model to the schema, where the provider can. `parse` checks it in any case."""
    cache: bool | str = attrs.field(default=False, kw_only=True)
    """End a prefix to cache with this tool. A time, such as `"1h"`, says how long to keep it."""
    stream_arguments: bool = attrs.field(default=False, kw_only=True)
    """Ask for the arguments as they are written, where the provider would hold them back."""

    def __attrs_post_init__(self) -> None:
        if not expect(self.name, str, "a tool's name"):
            raise MisuseError("a tool's name is empty")
        if isinstance(self.parameters, str):
            raise MisuseError(
                f"the parameters of the tool {self.name!r} are a string and not a schema; "
                "a description goes in description="
            )
        expect(self.description or "", str, "a tool's description")
        expect(self.strict, bool, "a tool's strict")
        expect(self.stream_arguments, bool, "a tool's stream_arguments")
        check_cache(self.cache, "a tool's cache")


def _as_tools(tools: Iterable[object] | None) -> tuple[Tool, ...]:
    # An MCP server's list of tools has them under `tools`, as a key or as an attribute.
    if isinstance(tools, Mapping):
        listed = tools.get("tools", tools)
    else:
        listed = getattr(tools, "tools", tools)
    if listed is None:
        return ()
    if isinstance(listed, str | Mapping) or not isinstance(listed, Iterable):
        raise MisuseError(f"tools must be a list, not {type(listed).__name__}")
    return tuple(_as_tool(tool, f"tools[{index}]") for index, tool in enumerate(listed))


def _as_tool(given: object, where: str) -> Tool:
    if isinstance(given, Tool):
        return given
    tool = _tool_as_mapping(given, where)
    if tool.get("type", "function") != "function":
        raise MisuseError(f"{where} is not a function; a vendor's own tools go in extra_body")
    function = expect_mapping(tool.get("function", tool), f"{where}.function")
    _refuse_unknown_keys(function, where)
    schemas = [function[key] for key in _SCHEMA_KEYS if function.get(key) is not None]
    return Tool(
        expect(function.get("name"), str, f"{where}.name"),
        schemas[0] if schemas else None,
        description=function.get("description"),
        strict=function.get("strict") or False,
        cache=function.get("cache") or tool.get("cache") or False,
        stream_arguments=function.get("stream_arguments") or tool.get("stream_arguments") or False,
    )


def _tool_as_mapping(tool: object, where: str) -> Mapping[str, Any]:
    """A dict as it is, or the fields of one of the `mcp` package's tools."""
    if not isinstance(tool, type) and any(hasattr(tool, key) for key in _MCP_SCHEMA_KEYS):
        return {key: getattr(tool, key, None) for key in ("name", "description", *_SCHEMA_KEYS)}
    if not isinstance(tool, Mapping):
        raise MisuseError(f"{where} must be a Tool or a dict, not {type(tool).__name__}")
    return tool


def _refuse_unknown_keys(function: Mapping[str, Any], where: str) -> None:
    if "inputSchema" in function:
        return  # MCP's JSON may have any other keys.
    for key, value in function.items():
        is_known = key in _TOOL_KEYS or key in _MCP_KEYS
        # An empty value, as SDKs dump for a field that is not set, loses nothing.
        if not is_known and value not in (None, [], {}):
            known = ", ".join(_TOOL_KEYS)
            raise MisuseError(f"{where} has the unknown key {key!r}; it takes {known}")


def _as_stop(stop: str | Iterable[str] | None) -> tuple[str, ...]:
    if stop is None:
        return ()
    is_list = isinstance(stop, Iterable) and not isinstance(stop, str)
    texts: tuple[Any, ...] = tuple(stop) if is_list else (stop,)
    if not all(isinstance(text, str) and text for text in texts):
        raise MisuseError(f"stop must be a text that is not empty, or a list of them, not {stop!r}")
    return texts


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300


_SETTINGS: dict[str, tuple[str, Callable[[Any], bool]]] = {
    "temperature": ("a finite number", _is_number),
    "top_p": ("a finite number", _is_number),
    "seed": ("an integer", lambda seed: type(seed) is int),
    "max_tokens": ("a positive integer", lambda cap: type(cap) is int and cap > 0),
    "reasoning": (f"one of {', '.join(REASONING_LEVELS)}", REASONING_LEVELS.__contains__),
    "effort": (f"one of {', '.join(_EFFORTS)}", _EFFORTS.__contains__),
    "tool_choice": ("a str", lambda choice: isinstance(choice, str)),
    "parallel_tool_calls": ("a bool", lambda flag: isinstance(flag, bool)),
    "response_format": ("'json' or a dict", lambda it: it == "json" or isinstance(it, Mapping)),
}


@attrs.frozen(kw_only=True, getstate_setstate=False)
class Options(Stored):
    """Settings for one request. What is left as `None` is not sent."""

    temperature: float | None = None
    top_p: float | None = None
    seed: int | None = None
    stop: tuple[str, ...] = attrs.field(default=(), converter=_as_stop)
    """Texts at which the model stops. A model that takes none is a `MisuseError`."""
    max_tokens: int | None = None
    reasoning: ReasoningLevel | None = None
    """How hard to think, as the nearest level that the model has. It also asks for a summary."""
    effort: Effort | None = None
    """How hard to work, without turning reasoning on. A level of `reasoning` takes its place."""
    tools: tuple[Tool, ...] = attrs.field(default=(), converter=_as_tools)
    tool_choice: str | None = None
    """`"auto"`, `"none"`, `"required"`, or the name of the tool to call."""
    parallel_tool_calls: bool | None = None
    """False asks for one call at a time."""
    response_schema: Mapping[str, Any] | None = attrs.field(default=None, hash=False)
    """A JSON Schema to send unchanged, in place of the one that validates the answer."""
    response_format: Literal["json"] | Mapping[str, Any] | None = attrs.field(
        default=None, hash=False
    )
    """Asks for text that is JSON: any object, or a value of this JSON Schema.

    It is fitted to the model, in a form that leaves a reader of the text nothing to undo.
    """
    schema_mode: SchemaMode = "native"
    """Where the schema goes: to structured output, into the system prompt, or into a tool."""
    store: bool = False
    """Whether the provider may keep the conversation."""
    extra_body: Mapping[str, Any] | None = attrs.field(default=None, repr=False, hash=False)
    """The vendor's own fields. Objects merge, `tools` are added, and `None` removes a field."""
    extra_headers: Mapping[str, str] | None = attrs.field(default=None, repr=False, hash=False)
    places: Mapping[tuple[str, str | None], Place] = attrs.field(default={}, repr=False, eq=False)
    """Where a client's request had each option, or each tool. `read_request` fills this in."""

    def __attrs_post_init__(self) -> None:
        for name, (wanted, is_valid) in _SETTINGS.items():
            value = getattr(self, name)
            if value is not None and not is_valid(value):
                raise MisuseError(f"{name} must be {wanted}, not {value!r}")
        modes = get_args(SchemaMode)
        if self.schema_mode not in modes:
            raise MisuseError(f"schema_mode must be one of {modes}, not {self.schema_mode!r}")
        expect(self.store, bool, "store")
        for name in ("response_schema", "extra_body", "extra_headers"):
            if getattr(self, name) is not None:
                expect_mapping(getattr(self, name), name)
        for name, count in Counter(tool.name for tool in self.tools).items():
            if count > 1:
                raise MisuseError(f"two tools are named {name!r}")


class OptionsDict(TypedDict, total=False):
    """The fields of `Options`, as a dict."""

    temperature: float | None
    top_p: float | None
    seed: int | None
    stop: str | Iterable[str] | None
    max_tokens: int | None
    reasoning: ReasoningLevel | None
    effort: Effort | None
    tools: Iterable[object] | None
    tool_choice: str | None
    parallel_tool_calls: bool | None
    response_schema: Mapping[str, Any] | None
    response_format: Literal["json"] | Mapping[str, Any] | None
    schema_mode: SchemaMode
    store: bool
    extra_body: Mapping[str, Any] | None
    extra_headers: Mapping[str, str] | None


OptionsLike: TypeAlias = Options | OptionsDict
"""What `options` takes."""


_DEFAULTS = Options()


def as_options(options: OptionsLike | Mapping[str, Any] | None) -> Options:
    """Accept `Options`, a mapping of its fields, or `None` for the defaults."""
    if options is None:
        return _DEFAULTS
    if isinstance(options, Options):
        return options
    given = expect_mapping(options, "options")
    known = OptionsDict.__annotations__
    for name in given:
        if name not in known:
            raise MisuseError(
                f"unknown option {name!r}; the options are {', '.join(known)}. "
                "A vendor's own fields go in extra_body"
            )
    return Options(**given)
