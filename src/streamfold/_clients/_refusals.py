"""The fields of a request that can be neither passed on nor ignored."""

from collections.abc import Mapping

from ..prompt._internal import Fields

STORED = "names what the provider has stored: send the content itself"

_NO_ANSWER = "asks for no answer, and this server can only answer"
_UNCHECKED = "asks to block content, and this server runs no such check"
_GRAMMAR = "can't be enforced here: send a JSON Schema in the response format"

_REASON_OF_KEY = {
    "previous_response_id": STORED,
    "conversation": STORED,
    "prompt": STORED,
    "cached_content": STORED,
    "functions": "is not supported: send tools",
    # Mistral's and LiteLLM's
    "guardrails": _UNCHECKED,
    "safe_prompt": _UNCHECKED,
    # vLLM's and llama.cpp's
    "structured_outputs": _GRAMMAR,
    "guided_choice": _GRAMMAR,
    "guided_grammar": _GRAMMAR,
    "guided_json": _GRAMMAR,
    "guided_regex": _GRAMMAR,
    "grammar": _GRAMMAR,
    "json_schema": _GRAMMAR,
}


def refuse_what_cannot_be_passed_on(body: Fields) -> None:
    """Without one of these fields, the client would get another answer than it asked for."""
    for key, reason in _REASON_OF_KEY.items():
        body.forbid(key, reason)
    if _peek(body, "thread", "previous_message_id"):
        body.refuse(STORED, "thread")
    if _peek(body, "resumption", "token"):
        body.refuse(STORED, "resumption", "token")
    if body.optional("n", int) not in (None, 1):
        body.refuse("must be 1, since a reply is passed on with one choice", "n")
    if _peek(body, "compaction") is not None:
        body.refuse("asks for a summary, and this server can only answer", "compaction")
    if _peek(body, "prompt_cache_options", "prewarm"):
        body.refuse(_NO_ANSWER, "prompt_cache_options", "prewarm")
    if _peek(body, "generate") is False:
        body.refuse(_NO_ANSWER, "generate")
    for side in ("input", "output"):
        if _peek(body, "moderation", "policy", side, "mode") not in (None, "score"):
            body.refuse(_UNCHECKED, "moderation", "policy", side, "mode")


def _peek(body: Fields, *keys: str) -> object:
    """The value that the keys lead to, or `None`. It does not count as read."""
    value: object = body.value
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value
