"""What one model accepts at one host, as data."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, get_args

import attrs
from attrs.validators import in_, instance_of, optional

from ._media import MEDIA_KINDS

ReasoningLevel: TypeAlias = Literal["none", "low", "medium", "high", "max"]
REASONING_LEVELS: tuple[ReasoningLevel, ...] = get_args(ReasoningLevel)


def _flag(default: bool) -> Any:
    return attrs.field(default=default, validator=instance_of(bool))


def _one_of(default: str | None, *others: str | None) -> Any:
    return attrs.field(default=default, validator=in_((default, *others)))


def _optional(kind: type) -> Any:
    return attrs.field(default=None, validator=optional(instance_of(kind)))


def _as_dict(fields: Mapping[str, Any]) -> dict[str, Any]:
    return dict(fields)


def _as_tuple(given: Iterable[Any]) -> tuple[Any, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _several(*default: str, among: tuple[str, ...] | None = None) -> Any:
    each = instance_of(str) if among is None else in_(among)
    return attrs.field(
        default=default, converter=_as_tuple, validator=attrs.validators.deep_iterable(each)
    )


_SETTINGS = ("temperature", "top_p", "seed", "stop", "parallel_tool_calls")
_CONTENT = ("text", *MEDIA_KINDS)
_CHOICES = ("auto", "none", "required", "named")


@attrs.frozen(kw_only=True)
class Rules:
    """What a model accepts at its host. `Model.rules` has them, and `with_rules` changes them.

    A field of the request is named by its path, with dots between the keys.
    """

    structured_output: Literal["schema", "json", "none"] = _one_of("schema", "json", "none")
    """Whether it takes a schema, only a JSON mode, or neither."""
    output_beside_tools: bool = _flag(True)
    """Whether structured output works in a request that has tools."""
    tool_choices: Sequence[str] = _several(*_CHOICES, among=_CHOICES)
    """The tool choices that it takes, of `auto`, `none`, `required` and `named`."""
    strict_tools: bool = _flag(False)
    """Whether it can hold a tool's arguments to their schema."""
    max_strict_tools: int | None = _optional(int)
    """The most strict tools in one request."""
    anchored_patterns: bool = _flag(False)
    """Whether a `pattern` must start with `^` and end with `$`."""
    refused_keywords: Sequence[str] = _several()
    """The keywords that it refuses in a strict schema, though its dialect takes them."""
    tool_names: str | None = _optional(str)
    """The pattern that a tool's name must match, if there is one."""
    parameter_names: str | None = _optional(str)
    """The same for the names of a tool's parameters."""
    call_ids: str | None = _optional(str)
    """The same for a call's id."""

    settings: Sequence[str] = _several("temperature", "top_p", among=_SETTINGS)
    """Which of `temperature`, `top_p`, `seed`, `stop` and `parallel_tool_calls` it takes."""
    top_p_beside_temperature: bool = _flag(True)
    """Whether it takes both at once. If not, the temperature is sent."""
    default_max_tokens: int | None = _optional(int)
    """The token cap to send when the options have none."""
    token_cap_field: str = attrs.field(default="max_tokens", validator=instance_of(str))
    """Chat's name for the token cap."""
    seed_field: str = attrs.field(default="seed", validator=instance_of(str))
    """Chat's name for the seed."""

    effort_field: str | None = _optional(str)
    """Where the reasoning effort goes. Without one, the option is left out."""
    efforts: tuple[str | int | None, ...] = attrs.field(
        default=("none", "low", "medium", "high", "high"),
        converter=_as_tuple,
        validator=[attrs.validators.min_len(5), attrs.validators.max_len(5)],
    )
    """Its values for `none`, `low`, `medium`, `high` and `max`. Numbers are token budgets."""
    reasoning_on: Mapping[str, Any] = attrs.field(factory=dict, converter=_as_dict, hash=False)
    """The fields that go beside an effort, such as the one that asks for a summary."""
    reasoning_off: Mapping[str, Any] = attrs.field(factory=dict, converter=_as_dict, hash=False)
    """The fields that turn reasoning off, where no effort does."""
    reasons_by_default: bool = _flag(False)
    """Whether it reasons when the request doesn't say."""
    refused_while_reasoning: Sequence[str] = _several(
        among=("sampling", "forced tool", "tools", "prefill")
    )
    """What it refuses while it reasons, of `sampling`, `forced tool`, `tools` and `prefill`."""
    reasoning_back: Sequence[str] = _several()
    """The fields in which Chat takes earlier reasoning back. `content` means thinking parts."""
    unsigned_reasoning: Literal["taken", "refused", "needed"] = _one_of(
        "taken", "refused", "needed"
    )
    """Whether reasoning with no signature goes back. If `needed`, every call must have some."""
    stale_reasoning: Literal["taken", "dropped", "refused"] = _one_of("taken", "dropped", "refused")
    """What becomes of reasoning once the prompt before it has changed.

    If `dropped`, the server is asked to drop it. If `refused`, no reasoning goes back.
    """
    signed_calls: bool = _flag(False)
    """Whether Gemini refuses a turn whose first call has no signature."""

    media: Sequence[str] = _several("image", among=MEDIA_KINDS)
    """The kinds of file that it takes."""
    media_types: Sequence[str] = _several(*MEDIA_KINDS, "text/plain")
    """The media types that it takes. A kind stands for all of its types but text."""
    result_media: Sequence[str] = _several(*MEDIA_KINDS)
    """The kinds and media types that a tool's result can hold. Other files follow the results."""
    citations: bool = _flag(False)
    """Whether a document has fields for `citations` and `context`."""
    document_part: Literal["file", "file or link", "document_url"] = _one_of(
        "file", "file or link", "document_url"
    )
    """Chat's part for a document."""
    cache_field: str | None = _one_of(
        None, "cache_control", "cachePoint", "prompt_cache_breakpoint"
    )
    """How the end of a prefix to cache is marked. Without one, marks are left out."""
    caches_tools: bool = _flag(False)
    """Whether a tool can have that mark."""
    cache_ttl: bool = _flag(False)
    """Whether that mark can ask for five minutes or an hour."""
    cached_instructions: bool = _flag(True)
    """Whether Responses caches `instructions`. If not, the system prompt leads the input."""
    user_first: bool = _flag(False)
    """Whether the conversation must open with a user's message."""
    late_system: bool = _flag(True)
    """Whether a system message may come later. If not, it joins the first."""
    blank_text: bool = _flag(True)
    """Whether it takes a text that is only white space."""
    prefill: Literal["ignored", "continued", "echoed", "refused"] = _one_of(
        "ignored", "continued", "echoed", "refused"
    )
    """What it makes of a last message that is the assistant's. `echoed` repeats it first."""
    after_results: Sequence[str] = _several(*_CONTENT, among=_CONTENT)
    """What a user's message may hold right after tool results, of `text` and the kinds of file."""

    prefers_responses: bool = _flag(False)
    """Whether `openai:` and `azure:` mean Responses, and not Chat."""
    api_version: str | None = _optional(str)
    """The version to use when the model names none."""
    key_headers: Sequence[str] = _several()
    """The headers that hold the bare key, in place of the dialect's."""
    stores_by_default: bool = _flag(False)
    """Whether Chat must be told not to keep the conversation."""
    stream_options: bool = _flag(True)
    """Whether Chat takes `stream_options`, which asks for usage."""
    message_names: bool = _flag(True)
    """Whether a message has a `name`. If not, several speakers are named in their texts."""
    short_call_ids: bool = _flag(False)
    """Whether a call's id must be nine letters and digits."""
