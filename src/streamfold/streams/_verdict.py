"""What a reply's ending says about its object, before and after the text is looked at."""

from __future__ import annotations

from .._errors import (
    InvalidJSONError,
    Issue,
    ProviderError,
    RefusalError,
    SchemaValidationError,
    TokenLimitError,
    TruncatedError,
)
from .._reply import FinishReason, Reply
from ._answer import Answer


def trusted_json(answer: Answer, reply: Reply, tool: str | None) -> str:
    """The answer's strict JSON, if the ending lets it stand. Raises the cause if not."""
    _check_ending(reply)
    word = reply.native_finish_reason
    is_cut = reply.finish_reason is FinishReason.LENGTH
    cut = f"the model reached its token limit ({word}) before it finished the object"
    try:
        _check_calls(reply, tool, answer.text.size() == 0)
        text = answer.json()
    except (SchemaValidationError, TruncatedError) as error:
        if is_cut:
            raise TokenLimitError(cut) from error
        raise
    # Only a closing bracket proves that nothing is missing.
    if not text.startswith(("{", "[")):
        if is_cut:
            raise TokenLimitError(cut)
        if reply.finish_reason is FinishReason.OTHER:
            raise TruncatedError(f"the model stopped for an unknown reason ({word})")
    return text


def _check_ending(reply: Reply) -> None:
    reason = reply.finish_reason
    word = reply.native_finish_reason
    if reply.refusal or reason is FinishReason.REFUSAL:
        raise RefusalError(f"the model refused: {reply.refusal or reply.text}".removesuffix(": "))
    if reason is FinishReason.CONTENT_FILTER:
        raise RefusalError(f"a content filter stopped the answer ({word})")
    if reason is FinishReason.ERROR:
        raise ProviderError(f"the provider says that the output is unusable ({word})", code=word)
    if reason is FinishReason.CONTINUATION:
        raise TokenLimitError(f"the answer is unfinished, and needs another request ({word})")
    if reason is FinishReason.UNFINISHED:
        raise TruncatedError(f"the model did not finish its turn ({word})")


def _check_calls(reply: Reply, tool: str | None, is_empty: bool) -> None:
    calls = reply.tool_calls
    if tool is None:
        if calls and is_empty:
            raise InvalidJSONError(f"the model called {calls[0].name!r} and wrote no answer", 1, 1)
        return
    named = [call for call in calls if call.name == tool]
    if len(named) != 1:
        times = f"{len(named)} times, and not once" if named else "not at all"
        raise SchemaValidationError([Issue((), f"the model called the tool {tool!r} {times}")])
    if not named[0].complete:
        raise TruncatedError(f"the call to {tool!r} did not complete")
