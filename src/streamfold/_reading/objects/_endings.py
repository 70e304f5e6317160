"""Whether the way a reply ended lets its text, or its call to a tool, stand as the answer."""

from typing import Final

from ..._base.json.scan import BracketScanner
from ..._errors import (
    Issue,
    PendingCallsError,
    SchemaValidationError,
    TokenLimitError,
    TruncatedError,
)
from ..._reply import FinishReason, ReasoningPart, Reply, TextPart

_STOP: Final = FinishReason.STOP
# After these the model says that more is to come, so not even a closed object is the answer.
_TO_BE_CONTINUED: Final = (FinishReason.CONTINUATION, FinishReason.UNFINISHED)


def check_ending(reply: Reply, tool: str | None) -> TruncatedError | None:
    """Raise if the ending rules out any answer. `tool` is the one whose call is to hold it.

    Returns the doubt: why the model may not have finished, such as a token limit. A complete object
    can still be the answer then.
    """
    if tool is None and _is_plain_stop(reply):
        return None
    doubt = _doubt_about(reply)
    if doubt is not None and _lost_a_call(reply, tool):
        raise doubt
    _check_calls(reply, tool, doubt)
    return doubt


def has_said_stop(reply: Reply) -> bool:
    """Whether the provider says that the model finished. Plain text ends with no such word."""
    return reply.finish_reason in (FinishReason.STOP, FinishReason.TOOL_CALLS)


def has_only_a_broken_call(reply: Reply, tool: str | None) -> bool:
    """Whether the model finished, but its one call, to `tool`, does not seem to close.

    A quote that is not escaped has that effect, as in `{"size": "5" long"}`.
    """
    calls = reply.tool_calls
    if len(calls) != 1 or not has_said_stop(reply) or reply.refusal:
        return False
    call = calls[0]
    if call.name != tool or call.complete:
        return False
    arguments = call.arguments.lstrip()
    return arguments.startswith("{") and BracketScanner().scan(arguments, 0, len(arguments)) < 0


def _is_plain_stop(reply: Reply) -> bool:
    """Most replies have no ending, refusal or call to look into."""
    if len(reply.choices) == 0:
        return False
    choice = reply.choices[0]
    has_stopped = choice.finish_reason is _STOP or choice.finish_reason is None
    return has_stopped and all(isinstance(part, (TextPart, ReasoningPart)) for part in choice.parts)


def _doubt_about(reply: Reply) -> TruncatedError | None:
    try:
        reply.check()
    except TruncatedError as error:
        if reply.finish_reason in _TO_BE_CONTINUED:
            raise
        return error
    return None


def _lost_a_call(reply: Reply, tool: str | None) -> bool:
    """Whether a reply that was cut off ended inside a call that matters, or before `tool`'s."""
    calls = reply.tool_calls
    if not calls:
        return tool is not None
    answers = [call for call in calls if call.name == tool]
    if answers:  # Once the answer is whole, a later call to another tool does not matter.
        return not all(call.complete for call in answers)
    return not all(call.complete for call in calls)


def _check_calls(reply: Reply, tool: str | None, doubt: TruncatedError | None) -> None:
    """With a `tool`, the model must call it once. Without one, it must call none."""
    names = [call.name for call in reply.tool_calls]
    if names and tool not in names:
        if isinstance(doubt, TokenLimitError):
            raise doubt
        # Any text came before the calls' results, so it is at most a guess.
        listed = ", ".join([repr(name) for name in dict.fromkeys(names)])
        raise PendingCallsError(f"the model called {listed:.200} in place of answering")
    if tool is None:
        return
    count = names.count(tool)
    if count != 1:
        times = "not at all" if count == 0 else f"{count} times, and not once"
        raise SchemaValidationError([Issue((), f"the model called the tool {tool!r} {times}")])
