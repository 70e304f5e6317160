"""Whether a reply that stopped early is taken up again, and in which of three ways.

The model goes on from a continuation token, or from a prefill: a request that ends with the text
so far as the assistant's message. Where it can do neither, it starts again. A prefill is used only
if the model is known to continue one, since any other would say its opening twice.
"""

import enum
import json
from typing import Any

import attrs

from .._base.json.scan import is_closed
from .._errors import MisuseError
from .._reading.replies import Breaks
from .._reply import Choice, FinishReason, OtherContent, ReasoningPart, Reply, TextPart
from .._requests import Model, Request, continuation
from ..prompt._internal import body_bytes
from ._plan import CallPlan, as_list

# Finish words for a limit that another request would meet too, such as a full context.
_NO_ROOM_LEFT = (
    "model_length",
    "model_context_window_exceeded",
    "context_length_exceeded",
    "budget_exceeded",
)
# Finish words by which a server reports a drop or an overload of its own.
_SERVER_BROKE = ("network_error", "insufficient_system_resource", "server_timeout")
_MOST_PROBE_BYTES = 16 * 1024 * 1024


class Way(enum.Enum):
    TOKEN = enum.auto()
    PREFILL = enum.auto()
    RESTART = enum.auto()


@attrs.define(repr=False)
class Resumption:
    """A request that takes a reply up again. The reply stays as it was until that brings data."""

    way: Way
    request: Request | None
    """A custom model has none."""
    prefill: str = ""
    probe: bytearray | None = None
    """The response so far, if the request asks Ollama only for the prompt that it would use."""


class Resumer:
    """The resumes of one answer."""

    def __init__(self, plan: CallPlan) -> None:
        self.pending: Resumption | None = None
        self.spent = 0
        self._plan = plan
        self._ways = set(Way)
        """Those that have not been seen to fail."""
        self._has_seen_open_prompt = False

    def has_resume_left(self) -> bool:
        return self.spent < self._plan.resumes

    def rule_out(self, way: Way) -> None:
        self._ways.discard(way)

    def choose(self, reply: Reply, breaks: Breaks, may_restart: bool) -> Resumption | None:
        """The cheapest way that gives the caller nothing twice, or `None` if there is none."""
        going_on = self.going_on(reply, breaks)
        if going_on is not None or not may_restart:
            return going_on
        return self.starting_again(reply, breaks)

    def going_on(self, reply: Reply, breaks: Breaks) -> Resumption | None:
        if self._plan.choices != 1 or len(reply.choices) != 1:
            return None
        return self._from_token(reply, breaks) or self._from_prefill(reply, breaks)

    def starting_again(self, reply: Reply, breaks: Breaks) -> Resumption | None:
        if self._has_given_call(reply, breaks):
            return None
        return Resumption(Way.RESTART, self._plan.request)

    def take_if_probe(self, data: bytes) -> bool:
        """Keep a response's bytes if they answer a probe, and are no part of the reply."""
        held = None if self.pending is None else self.pending.probe
        if held is None:
            return False
        if len(held) < _MOST_PROBE_BYTES:
            held += data
        return True

    def judge_probe(self) -> bool:
        """Learn whether the model's template leaves a prefill open. False if no probe told."""
        pending = self.pending
        if pending is None or pending.probe is None:
            return False
        # A server that does not know the question streams a reply, in lines.
        first_line, line_end, _ = bytes(pending.probe).partition(b"\n")
        pending.probe.clear()  # For a retry.
        if not line_end and not is_closed(first_line.decode(errors="replace")):
            return False
        # A closed template gives such as "...The sea<|im_end|>\n<|im_start|>assistant\n".
        if _rendered_prompt(first_line).endswith(pending.prefill):
            self._has_seen_open_prompt = True
        else:
            self.rule_out(Way.PREFILL)
        return True

    def _from_token(self, reply: Reply, breaks: Breaks) -> Resumption | None:
        first = self._plan.request
        token = breaks.usable_token()
        if Way.TOKEN not in self._ways or token is None:
            return None
        if first is None or first.dialect is None or first.dialect.resume is None:
            return None
        split = attrs.evolve(
            reply.choices[0], finish_reason=FinishReason.CONTINUATION, continuation_token=token
        )
        return Resumption(Way.TOKEN, continuation(first, attrs.evolve(reply, choices=(split,))))

    def _from_prefill(self, reply: Reply, breaks: Breaks) -> Resumption | None:
        first = self._plan.request
        if first is None or first.tool is not None:
            return None
        trust = _trust_in_prefill(self._plan.model)
        if Way.PREFILL not in self._ways or trust == "none":
            return None
        if not _ends_in_plain_text(reply) or not breaks.has_shown_all_text():
            return None
        request = self._prefilled_request(first, reply)
        if request is None:
            return None
        prefill = request.prefill or ""
        if trust == "full" or self._has_seen_open_prompt:
            return Resumption(Way.PREFILL, request, prefill)
        return Resumption(Way.PREFILL, _as_probe(request), prefill, bytearray())

    def _prefilled_request(self, first: Request, reply: Reply) -> Request | None:
        plan = self._plan
        reasoning = [part for part in reply.parts if isinstance(part, ReasoningPart)]
        said = Choice(parts=(*reasoning, TextPart(first.prefix + reply.text)))
        try:
            messages = self._messages_before_answer(first)
            request = plan.request_for([*messages, Reply(choices=(said,), dialect=reply.dialect)])
        except MisuseError:  # The options rule a prefill out, as `extra_body` can.
            return None
        # A server that echoes the caller's prefill may have broken off in the middle of it.
        if request.prefill is None or not request.prefill.startswith(first.prefill or ""):
            return None
        # Cut inside the key of `{"items": [`, the prompt would ask for an answer with no wrapper.
        return request if _wrapper_of(request) == _wrapper_of(first) else None

    def _messages_before_answer(self, first: Request) -> list[Any]:
        """Less any prefill of the caller's, which ours includes. Servers don't join two."""
        messages = as_list(self._plan.messages)
        request = first
        while request.prefill is not None:
            messages.pop()
            request = self._plan.request_for(messages)
        return messages

    def _has_given_call(self, reply: Reply, breaks: Breaks) -> bool:
        """Whether a tool may have run, which it would do again if the reply started again."""
        if any(name != self._plan.answer_tool for name in breaks.whole_calls()):
            return True
        parts = [part for choice in reply.choices for part in choice.parts]
        return any(isinstance(part, OtherContent) and _is_vendors_call(part) for part in parts)


def was_declined(reply: Reply) -> bool:
    """The model refused, or a filter stopped it. Another request must not go around that."""
    declining = (FinishReason.REFUSAL, FinishReason.CONTENT_FILTER)
    return any(choice.refusal or choice.finish_reason in declining for choice in reply.choices)


def is_at_token_limit(reply: Reply) -> bool:
    """The reply has met the limit on one response's tokens, and another has room for more."""
    is_cut = reply.finish_reason is FinishReason.LENGTH
    return is_cut and reply.native_finish_reason not in _NO_ROOM_LEFT


def is_disguised_drop(reply: Reply, wants_object: bool) -> bool:
    """The stream ended in good form, but only because something behind the server broke."""
    if reply.native_finish_reason in _SERVER_BROKE:
        return True
    has_no_reason = reply.finish_reason is FinishReason.OTHER and reply.native_finish_reason is None
    # Some servers never give a reason. An object's last bracket then shows that it is whole.
    return has_no_reason and not (wants_object and is_closed(reply.text))


def _trust_in_prefill(model: Model) -> str:
    """Whoever has set the rule `prefill` for a model knows its server."""
    if model.dialect.name == "openai-responses":
        return "none"  # Its last events restate the text, and would restate only the rest.
    if "prefill" in model.overrides and "prefill_trust" not in model.overrides:
        return "full"
    return model.rules.prefill_trust


def _as_probe(request: Request) -> Request:
    """Ask Ollama for the prompt alone. A server that ignores that may write only one token."""
    body = json.loads(request.body)
    body["_debug_render_only"] = True
    body["options"] = {**body.get("options", {}), "num_predict": 1}
    return attrs.evolve(request, body=body_bytes(body))


def _rendered_prompt(answer: bytes) -> str:
    """The prompt in Ollama's answer to a probe. Any other answer has none."""
    try:
        response = json.loads(answer)
    except (ValueError, RecursionError):
        return ""
    match response:
        case {"_debug_info": {"rendered_template": str(prompt)}}:
            return prompt
    return ""


def _ends_in_plain_text(reply: Reply) -> bool:
    """Only text can be prefilled: no call, and no reasoning that is still under way."""
    has_text = False
    for part in reply.parts:
        if isinstance(part, TextPart) and not part.commentary:
            has_text = has_text or part.text.strip() != ""
        elif has_text or not isinstance(part, ReasoningPart):
            return False
    return has_text


def _wrapper_of(request: Request) -> str | None:
    return None if request.rewrite is None else request.rewrite.wrapper


def _is_vendors_call(part: OtherContent) -> bool:
    """A call in a vendor's own shape, such as `computer_call` or `mcp_tool_use`.

    The caller or the vendor runs it. Only a search is harmless to run twice.
    """
    kind = part.kind.lower()
    name = part.native.get("name") if isinstance(part.native, dict) else None
    is_search = "search" in kind or name == "web_search"
    return ("call" in kind or "tool" in kind) and not is_search
