"""One HTTP request as plain data, the writing of its body, and the request that continues it."""

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import attrs

from .._errors import MisuseError
from .._reply import FinishReason, Reply
from ..dialects import Dialect, as_dialect
from ..dialects._internal_requests import settings_of
from ..prompt import Prompt
from ..prompt._internal import body_bytes, expect, json_text
from ._http import show_url

if TYPE_CHECKING:
    from ..schema import Rewrite

# A schema is one value: mixed with another, it would mean neither.
_REPLACED_WHOLE = ("format", "response_format", "responseJsonSchema", "tool_choice", "toolChoice")
_ADDED_TO = ("tools", "anthropic_beta")
_SETTINGS = {
    "temperature": "temperature",
    **dict.fromkeys(("top_p", "topP"), "top_p"),
    **dict.fromkeys(("seed", "random_seed"), "seed"),
    **dict.fromkeys(("stop", "stop_sequences", "stopSequences"), "stop"),
    **dict.fromkeys(("max_tokens", "max_completion_tokens", "max_output_tokens"), "max_tokens"),
    **dict.fromkeys(("maxTokens", "maxOutputTokens", "num_predict"), "max_tokens"),
}
_SETTING_GROUPS = ("generationConfig", "generation_config", "inferenceConfig", "options")


@attrs.frozen
class Request:
    """POST `body` to `url` with `headers`. Give `rewrite`, `tool` and `prefix` to the stream."""

    url: str = attrs.field(repr=show_url)
    headers: dict[str, str] = attrs.field(repr=False, hash=False)
    """Their names are in lower case."""
    body: bytes = attrs.field(repr=lambda body: f"<{len(body):,} bytes>")
    rewrite: "Rewrite | None" = attrs.field(default=None, repr=False, hash=False)
    """How the schema was changed for the provider, which reading the answer must undo."""
    tool: str | None = None
    """The name of the tool whose arguments are the answer."""
    prefix: str = attrs.field(default="", kw_only=True, repr=False)
    """The assistant's text that the reply continues. The answer is this plus the reply's text."""
    prefill: str | None = attrs.field(default=None, kw_only=True, repr=False, eq=False)
    """The assistant's text that the request ends with, if the model is to continue it."""
    secrets: tuple[str, ...] = attrs.field(default=(), kw_only=True, repr=False, eq=False)
    """The values in the URL and the headers that no error or log may show."""
    dialect: Dialect | None = attrs.field(default=None, kw_only=True, repr=False, eq=False)
    """The format of the body, and of the response."""
    settings: Mapping[str, Any] = attrs.field(factory=dict, kw_only=True, repr=False, eq=False)
    """Those of `temperature`, `top_p`, `seed`, `stop` and `max_tokens` that the body has."""


def continuation(request: Request, reply: Reply) -> Request:
    """The request for the rest of a reply that the provider paused. It does no IO.

    `request` is the first request, and `reply` is all that has come since. Raises `MisuseError`
    unless the reply is paused.
    """
    expect(request, Request, "request")
    expect(reply, Reply, "reply")
    dialect = request.dialect or as_dialect(reply.dialect or "text")
    paused = reply.finish_reason in (FinishReason.CONTINUATION, FinishReason.UNFINISHED)
    if dialect.resume is None or not paused:
        raise MisuseError(
            f"a reply of the dialect {dialect.name!r} that ended with "
            f"{reply.native_finish_reason!r} has no continuation"
        )
    body = dialect.resume(json.loads(request.body), reply)
    return attrs.evolve(request, body=body_bytes(body))


def sent_settings(prompt: Prompt, extra: Mapping[str, Any]) -> dict[str, Any]:
    """The settings as they were fitted, or as `extra_body` then set them in a vendor's words."""
    settings = settings_of(prompt)
    groups = [extra, *(extra.get(name) for name in _SETTING_GROUPS)]
    for group in groups:
        if isinstance(group, Mapping):
            settings |= {_SETTINGS[key]: group[key] for key in group if key in _SETTINGS}
    return {name: value for name, value in settings.items() if value is not None}


def write_body(
    body: Mapping[str, Any], extra: Mapping[str, Any], needs: Mapping[str, object]
) -> bytes:
    """Lay the caller's fields over a dialect's body, and encode it.

    `needs` names the texts and values in the body on which reading the answer depends.
    """
    if not extra:
        return body_bytes(body)
    extra = json.loads(json_text(extra, "extra_body"))
    merged = _merge(body, extra)
    for what, needed in needs.items():
        for given in extra:
            field = _as_spelled_in(body, given)
            if _holds(body.get(field), needed) and not _holds(merged.get(field), needed):
                raise MisuseError(
                    f"extra_body[{given!r}] would overwrite {what}. Pass text in messages, "
                    "and a schema of your own as response_schema"
                )
    return body_bytes(merged)


def _merge(base: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for given, value in extra.items():
        field = _as_spelled_in(base, given)
        old = base.get(field)
        if value is None:
            merged.pop(field, None)
        elif isinstance(old, Mapping) and isinstance(value, Mapping):
            merged[field] = value if field in _REPLACED_WHOLE else _merge(old, value)
        elif field in _ADDED_TO and isinstance(old, list) and isinstance(value, list | tuple):
            merged[field] = [*old, *value]
        else:
            merged[field] = value
    return merged


def _as_spelled_in(base: Mapping[str, Any], field: str) -> str:
    """Gemini reads `system_instruction` and `systemInstruction` as one field."""
    camel = re.sub("_([a-z])", lambda found: found[1].upper(), str(field))
    return camel if camel in base else field


def _holds(value: object, needed: object) -> bool:
    if isinstance(value, str):
        # Bedrock takes a schema as JSON text.
        return needed in value if isinstance(needed, str) else value == json.dumps(needed)
    if isinstance(value, Mapping):
        return value == needed or _holds(list(value.values()), needed)
    return isinstance(value, list | tuple) and any(_holds(each, needed) for each in value)
