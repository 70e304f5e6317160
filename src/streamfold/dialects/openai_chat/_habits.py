"""Where servers that speak Chat Completions differ in the requests that they accept."""

import attrs


@attrs.frozen(kw_only=True)
class Habits:
    """The defaults suit most compatible servers."""

    token_cap_field: str = "max_tokens"
    """Ollama, for one, ignores `max_completion_tokens`, so the cap would silently be lost."""
    stores_by_default: bool = False
    takes_stream_options: bool = True
    takes_json_schema: bool = True
    takes_thinking_parts: bool = False
    short_call_ids: bool = False
    echoed_fields: tuple[str, ...] = (
        "reasoning_content",
        "reasoning",
        "reasoning_details",
        "reasoning_text",
        "reasoning_opaque",
        "extra_content",
    )
    """The fields of an earlier reply that go back with it."""


_OPENAI = Habits(token_cap_field="max_completion_tokens", stores_by_default=True, echoed_fields=())

_BY_DOMAIN = {
    "api.openai.com": _OPENAI,
    "openai.azure.com": _OPENAI,
    "cognitiveservices.azure.com": _OPENAI,
    "api.deepseek.com": Habits(takes_json_schema=False),
    # These two answer 400 or 422 to a field that they don't know.
    "api.groq.com": Habits(echoed_fields=("reasoning",)),
    "api.mistral.ai": Habits(
        takes_stream_options=False, takes_thinking_parts=True, short_call_ids=True, echoed_fields=()
    ),
}


def habits_of(host: str) -> Habits:
    matches = (habits for domain, habits in _BY_DOMAIN.items() if f".{host}".endswith(f".{domain}"))
    return next(matches, Habits())
