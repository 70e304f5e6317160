"""What one model accepts at one host, as data."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypeAlias, get_args

import attrs
from msgspec import Meta, convert

from .._reply import Stored
from ._media import MEDIA_KINDS, MediaKind

ReasoningLevel: TypeAlias = Literal["none", "low", "medium", "high", "max"]
REASONING_LEVELS: tuple[ReasoningLevel, ...] = get_args(ReasoningLevel)
OVERRIDE_HINT = "If the model does take it, say so with Model.with_rules"
_Choice: TypeAlias = Literal["auto", "none", "required", "named"]
_Setting: TypeAlias = Literal["temperature", "top_p", "seed", "stop", "parallel_tool_calls"]
_Efforts: TypeAlias = Annotated[tuple[str | int | None, ...], Meta(min_length=5, max_length=5)]


@attrs.frozen(kw_only=True, getstate_setstate=False)
class Rules(Stored):
    """What a model accepts at its host. `Model.rules` has them, and `with_rules` changes them.

    A field of the request is named by its path, with dots between the keys.
    """

    structured_output: Literal["schema", "json", "none"] = "schema"
    """Whether it takes a schema, only a JSON mode, or neither."""
    output_beside_tools: bool = True
    """Whether structured output works in a request that has tools."""
    takes_tools: bool = True
    """Whether it can call the caller's tools at all."""
    streams_arguments: bool = False
    """Whether it can be asked to send a call's arguments in pieces. If not, that is left out."""
    tool_choices: Sequence[_Choice] = ("auto", "none", "required", "named")
    """The tool choices that it takes, of `auto`, `none`, `required` and `named`."""
    strict_tools: bool = False
    """Whether it can hold a tool's arguments to their schema."""
    max_strict_tools: int | None = None
    """The most strict tools in one request."""
    anchored_patterns: bool = False
    """Whether a `pattern` must start with `^` and end with `$`."""
    local_grammar: bool = False
    """Whether a schema must do without what llama.cpp, Ollama or vLLM can't compile."""
    sees_descriptions: bool = True
    """Whether structured output shows the model its schema. If not, the prompt describes it."""
    max_list_items: int | None = None
    """The most values that the bounded lists in a request's schemas may hold together."""
    refused_keywords: Sequence[str] = ()
    """The keywords that it refuses in a strict schema, though its dialect takes them."""
    tool_names: str | None = None
    """The pattern that a tool's name must match, if there is one."""
    parameter_names: str | None = None
    """The same for the names of a tool's parameters."""
    call_ids: str | None = None
    """The same for a call's id."""

    settings: Sequence[_Setting] = ("temperature", "top_p")
    """Which of `temperature`, `top_p`, `seed`, `stop` and `parallel_tool_calls` it takes."""
    top_p_beside_temperature: bool = True
    """Whether it takes both at once. If not, the temperature is sent."""
    default_max_tokens: int | None = None
    """The token cap to send when the options have none."""
    token_cap_field: str = "max_tokens"
    """Chat's name for the token cap."""
    seed_field: str = "seed"
    """Chat's name for the seed."""

    effort_field: str | None = None
    """Where the reasoning effort goes. Without one, the option is left out."""
    efforts: _Efforts = ("none", "low", "medium", "high", "high")
    """Its values for `none`, `low`, `medium`, `high` and `max`. Numbers are token budgets."""
    reasoning_on: Mapping[str, Any] = attrs.field(factory=dict, hash=False)
    """The fields that go beside an effort, such as the one that asks for a summary."""
    reasoning_off: Mapping[str, Any] = attrs.field(factory=dict, hash=False)
    """The fields that turn reasoning off, where no effort does."""
    reasons_by_default: bool = False
    """Whether it reasons when the request doesn't say."""
    refused_while_reasoning: Sequence[Literal["sampling", "forced tool", "tools", "prefill"]] = ()
    """What it refuses while it reasons, of `sampling`, `forced tool`, `tools` and `prefill`."""
    reasoning_back: Sequence[str] = ()
    """The fields in which Chat takes earlier reasoning back. `content` means thinking parts."""
    unsigned_reasoning: Literal["taken", "refused", "needed"] = "taken"
    """Whether reasoning with no signature goes back. If `needed`, every call must have some."""
    stale_reasoning: Literal["taken", "dropped", "refused"] = "taken"
    """What becomes of reasoning once the prompt before it has changed.

    If `dropped`, the server is asked to drop it. If `refused`, no reasoning goes back.
    """
    signed_calls: bool = False
    """Whether Gemini refuses a turn whose first call has no signature."""

    media: Sequence[MediaKind] = ("image",)
    """The kinds of file that it takes."""
    media_types: Sequence[str] = (*MEDIA_KINDS, "text/plain")
    """The media types that it takes. A kind stands for all of its types but text."""
    result_media: Sequence[str] = MEDIA_KINDS
    """The kinds and media types that a tool's result can hold. Other files follow the results."""
    citations: bool = False
    """Whether a document has fields for `citations` and `context`."""
    document_part: Literal["file", "file or link", "document_url"] = "file"
    """Chat's part for a document."""
    cache_field: Literal["cache_control", "cachePoint", "prompt_cache_breakpoint"] | None = None
    """How the end of a prefix to cache is marked. Without one, marks are left out."""
    caches_tools: bool = False
    """Whether a tool can have that mark."""
    cache_ttl: bool = False
    """Whether that mark can ask for five minutes or an hour."""
    cached_instructions: bool = True
    """Whether Responses caches `instructions`. If not, the system prompt leads the input."""
    user_first: bool = False
    """Whether the conversation must open with a user's message."""
    late_system: bool = True
    """Whether a system message may come later. If not, it joins the first."""
    blank_text: bool = True
    """Whether it takes a text that is only white space."""
    prefill: Literal["ignored", "continued", "echoed", "refused"] = "ignored"
    """What it makes of a last message that is the assistant's. `echoed` repeats it first."""
    prefill_trust: Literal["none", "full", "ask"] = "none"
    """Whether `resumes` may rely on `prefill`. With `ask`, Ollama is asked to show its prompt.

    Setting `prefill` with `Model.with_rules` counts as `full`.
    """
    after_results: Sequence[Literal["text", MediaKind]] = ("text", *MEDIA_KINDS)
    """What a user's message may hold right after tool results, of `text` and the kinds of file."""

    prefers_responses: bool = False
    """Whether `openai:` and `azure:` mean Responses, and not Chat."""
    api_version: str | None = None
    """The version to use when the model names none."""
    key_headers: Sequence[str] = ()
    """The headers that hold the bare key, in place of the dialect's."""
    stores_by_default: bool = False
    """Whether Chat must be told not to keep the conversation."""
    stream_options: bool = True
    """Whether Chat takes `stream_options`, which asks for usage."""
    message_names: bool = True
    """Whether a message has a `name`. If not, several speakers are named in their texts."""
    short_call_ids: bool = False
    """Whether a call's id must be nine letters and digits."""

    def __attrs_post_init__(self) -> None:
        """Check each rule against its annotation. A lone string stands for a list of one."""
        for rule in attrs.fields(Rules):
            if (value := getattr(self, rule.name)) is not rule.default:
                if isinstance(rule.default, tuple):
                    value = (value,) if isinstance(value, str) else tuple(value)
                checked = convert(value, rule.type)
                object.__setattr__(self, rule.name, value if type(value) is tuple else checked)
