"""The vendors' words for why a model stopped, and what each reason means for the reply."""

from typing import Final

from .._reply import FinishReason

# One table of finish words, since gateways pass each vendor's words through other formats.
_WORDS: Final = {
    FinishReason.STOP: "stop end_turn stop_sequence completed complete eos eos_token",
    FinishReason.TOOL_CALLS: "tool_calls tool_call tool_use function_call requires_action",
    FinishReason.LENGTH: """length max_tokens max_output_tokens model_length
        model_context_window_exceeded context_length_exceeded budget_exceeded""",
    FinishReason.CONTINUATION: "continuation requires_continuation",
    FinishReason.CONTENT_FILTER: """content_filter content_filtered guardrail_intervened sensitive
        safety recitation language blocklist prohibited_content spii model_armor escalation
        image_safety image_prohibited_content image_recitation""",
    FinishReason.REFUSAL: "refusal",
    FinishReason.UNFINISHED: """pause_turn compaction cancelled abort aborted in_progress queued
        max_messages steered reasoning_deadline_exceeded load unload""",
    FinishReason.ERROR: """error failed network_error insufficient_system_resource server_timeout
        schema_enforcement_failed malformed_function_call malformed_response malformed_tool_use
        malformed_model_output unexpected_tool_call too_many_tool_calls missing_thought_signature
        pup_limited_disabled""",
}
_REASONS: Final = {word: reason for reason, words in _WORDS.items() for word in words.split()}

# Looking a member up on its enum costs more than all else that the tests of a reason do.
STOP: Final = FinishReason.STOP
TOOL_CALLS: Final = FinishReason.TOOL_CALLS
ERROR: Final = FinishReason.ERROR
OTHER: Final = FinishReason.OTHER
_RESUMABLE: Final = (FinishReason.CONTINUATION, FinishReason.UNFINISHED)


def finish_reason(word: object) -> FinishReason:
    return _REASONS.get(str(word).lower(), OTHER)


def stops_short(reason: FinishReason | None) -> bool:
    """Whether the model was stopped, and did not stop of its own accord."""
    return not (reason is None or reason is STOP or reason is TOOL_CALLS or reason is OTHER)


def is_final(reason: FinishReason | None) -> bool:
    """Whether the model was stopped for good, so that no continuation can follow."""
    return stops_short(reason) and reason not in _RESUMABLE
