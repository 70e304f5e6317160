"""The one place where pieces become a reply."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Final, Literal, TypeAlias, final

import attrs

from .._base.json.tags import ReasoningScanner, Section
from .._base.json.text import TextBuffer
from .._base.limits import DEFAULT_LIMITS, Limits
from .._base.machine import Sink, refuse_subclasses
from .._errors import MisuseError
from .._events import Reset
from .._reply import Choice, FinishReason, OtherContent, PartKind, Reply, Usage, VendorData
from ._blocks import REASONING, TEXT, Block, CallBlock, OtherBlock, Shared, TextBlock
from ._budget import weigh
from ._matching import CallMatcher, is_placeholder
from ._native import Parsed, render, snapshot

TextKind: TypeAlias = PartKind | Literal["text", "commentary", "reasoning", "refusal"]
"""One of the four kinds of part that hold text."""

_TEXT_KINDS: Final[dict[str, PartKind]] = {
    name: PartKind(name) for name in ("text", "commentary", "reasoning", "refusal")
}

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


@final
class ReplyBuilder:
    """Takes primitive pieces at sparse indexes, within the limits.

    Inside a stream, each piece also emits its event. `native` is the vendor's own message. Fill
    it through `keep`, `push` and `extend`, which count what it holds; a block may stand in it for
    its text.
    """

    def __init__(self, *, limits: Limits = DEFAULT_LIMITS) -> None:
        self.id: str | None = None
        self.model: str | None = None
        self.usage: Usage | None = None
        self.is_usage_final = True
        """Set it to false while the usage is a running count, which an early ending would void."""
        self.native: dict[str, Any] = {}
        self.shared = Shared(limits, Sink())
        self._budget = self.shared.budget
        self._choices: dict[int, ChoiceBuilder] = {}
        self._changes = self.shared.changes

    def choice(self, index: int = 0) -> ChoiceBuilder:
        """The choice at this index, made on first use."""
        choice = self._choices.get(index)
        if choice is None:
            self._budget.count("max_choices")
            choice = self._choices[index] = ChoiceBuilder(self.shared, index)
        return choice

    def choices(self) -> list[ChoiceBuilder]:
        return [self._choices[index] for index in sorted(self._choices)]

    def first_choice(self) -> ChoiceBuilder:
        return self.choice(next(iter(self._choices), 0))

    def has_choices(self) -> bool:
        return len(self._choices) > 0

    def all_finished(self) -> bool:
        """Whether there is a choice, and each has a finish reason."""
        choices = self._choices.values()
        return self.has_choices() and all(choice.finish_reason is not None for choice in choices)

    def keep(self, target: dict[str, Any], key: str, value: Any) -> None:
        """Set a member somewhere in `native`."""
        if key not in target:
            self._budget.count_native(len(key) + weigh(value))
        elif target[key] != value:
            self._budget.count_native(weigh(value) - weigh(target[key]))
        target[key] = value

    def push(self, target: dict[str, Any], key: str, value: Any) -> None:
        """Append to a list somewhere in `native`, made on first use."""
        if not isinstance(target.get(key), list):
            self.keep(target, key, [])
        self._budget.count_native(weigh(value))
        target[key].append(value)

    def log(self, target: dict[str, Any], key: str, value: Any) -> None:
        """`push`, for a list that grows with the tokens and whose older entries never change."""
        self.push(target, key, value)
        log: list[Any] = target[key]
        self.shared.logs[id(log)] = log
        self._changes.log = log
        self._changes.logged += 1

    def extend(self, target: dict[str, Any], key: str, text: str) -> None:
        """Add to a string somewhere in `native`, made on first use."""
        held = target.get(key)
        if isinstance(held, TextBuffer):
            buffer = held
        else:
            buffer = TextBuffer()
            text = held + text if isinstance(held, str) else text
            self.keep(target, key, buffer)
        self._extend(buffer, text)

    def extend_parsed(self, target: dict[str, Any], key: str, text: str) -> None:
        """Add to JSON text whose value stands somewhere in `native`."""
        if text:
            held = target.get(key)
            parsed = held if isinstance(held, Parsed) else Parsed(TextBuffer(), self._budget.limits)
            target[key] = parsed
            self._extend(parsed.source, text)

    def _extend(self, buffer: TextBuffer, text: str) -> None:
        self._budget.count_native(len(text))
        buffer.append(text)
        self._changes.buffer = buffer
        self._changes.extension = text

    def end(self) -> None:
        """The format's terminal event has come. The reply ends after this payload."""
        self.shared.has_ended = True

    def close(self) -> None:
        """The reply is over: end its parts, and the calls that are whole."""
        for choice in self._choices.values():
            choice.close()

    def build(self) -> Reply:
        """The reply as it stands. Later pieces don't change it."""
        if self.shared.has_ended:
            self.close()
        kept = snapshot(self.native, self.shared.logs)
        return build_reply(self, plain_usage(self.usage), partial(render, kept))


@final
class ChoiceBuilder:
    """`add_*` is for formats that send loose pieces, and `open_*` for those that send blocks."""

    def __init__(self, shared: Shared, index: int) -> None:
        self.index = index
        self.blocks: list[Block] = []
        self.finish_reason: FinishReason | None = None
        self.native_finish_reason: str | int | None = None
        self.continuation_token: str | None = None
        self._shared = shared
        self._budget = shared.budget
        self._calls: list[CallBlock] = []
        self._call_count = 0
        self._matcher: CallMatcher | None = None  # Most replies need none.
        self._scanner: ReasoningScanner | None = None
        self._tagged: TextBlock | None = None
        if shared.has_reasoning_tags:
            self._scanner = ReasoningScanner()
            shared.tag_scanners += 1

    def add_text(self, delta: str, kind: TextKind = TEXT) -> TextBlock:
        """Continue the last block if it is of this kind, or else open one."""
        known = TEXT if kind is TEXT else _text_kind(kind)
        scanner = self._scanner
        if scanner is None or known is not TEXT:
            return self._add_text(delta, known)
        self._add_scanned(scanner.feed(delta))
        if scanner.is_past:
            self._stop_scanning()
        last = self.blocks[-1] if self.blocks else None
        return last if isinstance(last, TextBlock) else self._add_text("", TEXT)

    def _add_text(self, delta: str, kind: PartKind) -> TextBlock:
        last = self.blocks[-1] if self.blocks else None
        if isinstance(last, TextBlock) and last.kind is kind and not last.has_ended():
            block = last
        else:
            block = self.open_text(kind)
            block.ends_at_next_block = True
        block.append(delta)
        return block

    def open_text(self, kind: TextKind = TEXT, *, part_index: int | None = None) -> TextBlock:
        """Begin a block of text. By default, parts are numbered in the order that they open."""
        known = _text_kind(kind)
        self._move_on()
        block = TextBlock(self._shared, self.index, known, part_index)
        self.blocks.append(block)
        return block

    def add_tool_call(
        self,
        arguments: str = "",
        *,
        index: int | None = None,
        id: str | None = None,
        name: str | None = None,
    ) -> CallBlock:
        """Add a fragment to the call that its index, id and name point to, or begin a call."""
        matcher = self._matcher = self._matcher or CallMatcher()
        call = matcher.resent(index, id, arguments)
        if call is not None and name in (None, "", call.name):
            return call
        call = matcher.find(index, id or "", name or "", arguments)
        if call is None:
            call = self.open_tool_call(id, name or matcher.announced_name())
        elif name and call.name and name != call.name:
            call.rename(name if name.startswith(call.name) else call.name + name)
        elif arguments.lstrip().startswith("{") and is_placeholder(call):
            call = self.replace_tool_call(call)
        call.identify(id, name)
        call.append(arguments)
        matcher.remember(call, index, name or "", arguments)
        return call

    def find_tool_call(self, index: int | None) -> CallBlock | None:
        """The call that `add_tool_call` last placed at this index."""
        return None if self._matcher is None else self._matcher.at(index)

    def open_tool_call(
        self, id: str | None, name: str | None, default: str = "", *, part_index: int | None = None
    ) -> CallBlock:
        """Begin a call. `default` is its arguments if no text for them arrives."""
        self._stop_scanning()
        if self._calls:
            self._calls[-1].end_if_closed()
        self._move_on()
        call = CallBlock(self._shared, self.index, self._call_count, default, part_index)
        self._call_count += 1
        self.blocks.append(call)
        self._calls.append(call)
        call.identify(id, name)
        return call

    def replace_tool_call(self, call: CallBlock) -> CallBlock:
        """Withdraw a call, and begin it again with no arguments."""
        self.withdraw(call)
        fresh = self.open_tool_call(call.id, call.name)
        fresh._data = call._data
        return fresh

    def add_other(
        self,
        kind: str,
        native: Any,
        vendor: VendorData | None = None,
        *,
        part_index: int | None = None,
    ) -> OtherBlock:
        """Add content that has no type of its own, and that arrived whole."""
        self._budget.count_native(len(kind) + weigh(native))
        block = self.open_other(kind, native, part_index=part_index)
        block.sign(vendor)
        block.stop()
        return block

    def open_other(self, kind: str, native: Any, *, part_index: int | None = None) -> OtherBlock:
        """Give a place among the parts to a piece of `ReplyBuilder.native`."""
        self._move_on()
        block = OtherBlock(self._shared, self.index, kind, native, part_index)
        block.describe({})
        self.blocks.append(block)
        return block

    def announce(self, kind: str, native: Any) -> None:
        """Emit a transient `OtherContent`, for something that `ReplyBuilder.native` keeps."""
        self._shared.sink.put(OtherContent(kind, render(native), self.index, transient=True))

    def withdraw(self, block: Block) -> None:
        """Drop a block from the reply, and emit `Reset`."""
        self._budget.count("max_resets")
        self.blocks = [other for other in self.blocks if other is not block]
        if isinstance(block, CallBlock):
            self._calls = [call for call in self._calls if call is not block]
            block.void(is_withdrawn=True)
        elif not isinstance(block, TextBlock):
            self._shared.sink.put(Reset("other", choice=self.index, part_index=block.part_index))
        elif block.was_shown:
            self._reset_text(block, block.render(), None)

    def correct(self, block: TextBlock, whole: str) -> None:
        """Make a block's text `whole`. Unless that only adds to it, a `Reset` comes first."""
        streamed = block.render()
        if whole.startswith(streamed):
            block.append(whole[len(streamed) :])
            return
        # Whoever joins the deltas to `Reset.kept` needs them in order, so later text comes again.
        blocks = self._in_order()
        later = [each for each in blocks[blocks.index(block) + 1 :] if each.kind is block.kind]
        texts = [(block, whole)] + [
            (each, each.render()) for each in later if isinstance(each, TextBlock) and each.size()
        ]
        self._budget.count("max_resets")
        for each, _ in reversed(texts):
            self.clear(each)
        for each, text in texts:
            each.append(text)

    def clear(self, block: TextBlock) -> None:
        """Drop a block's text but not its place, and emit `Reset`."""
        self._budget.count_work(len(self.blocks))
        voided = block.render()
        block.clear()
        self._reset_text(block, voided, "")

    def finish(self, native: str | int | None, reason: FinishReason | None = None) -> None:
        """Keep the vendor's finish word. Give `reason` if the word is not a common one.

        With neither, nothing says that the model finished, so the reason is `OTHER`.
        """
        reason = reason or finish_reason(native)
        self.native_finish_reason = native
        # A later `stop` does not undo a token limit or a filter.
        if reason is self.finish_reason or (is_final(self.finish_reason) and not is_final(reason)):
            return
        self._budget.count_work(len(self._calls))
        self.finish_reason = reason
        for call in self._calls:
            if reason is ERROR:
                call.void()
            elif call.has_stopped() and not self.may_be_cut():
                call.end()
            else:
                call.end_if_closed()

    def stop_last(self) -> None:
        if self.blocks:
            self.blocks[-1].stop()

    def finish_whole(self, native: str | None, reason: FinishReason | None = None) -> None:
        """`finish`, for a reply that was not streamed and whose last block is yet to stop."""
        last = self.blocks[-1] if self.blocks else None
        if isinstance(last, CallBlock) and stops_short(reason or finish_reason(native)):
            # Arguments that were cut come as a smaller object, which looks whole.
            last.expect_more(True)
        self.stop_last()
        self.finish(native, reason)

    def may_be_cut(self) -> bool:
        """Whether the finish reason leaves it open that the last block was cut short."""
        is_unsaid = self.finish_reason is OTHER and self.native_finish_reason is None
        return is_unsaid or stops_short(self.finish_reason)

    def text(self, kind: PartKind) -> str:
        return "".join([block.render() for block in self._in_order() if block.kind is kind])

    def text_as_sent(self, kind: PartKind) -> str:
        """`text`, with reasoning that came inside the text back in its place."""
        pieces: list[str] = []
        for block in self.blocks:
            if not isinstance(block, TextBlock) or block.tags is None:
                pieces.append(block.render() if block.kind is kind else "")
            elif kind is TEXT:
                pieces += [block.tags[0].text(), block.render(), block.tags[1].text()]
        return "".join(pieces)

    def close(self) -> None:
        """The reply has reached its ending."""
        self._stop_scanning()
        for block in self.blocks:
            if not isinstance(block, CallBlock):
                block.stop()
                continue
            block.flush()
            if self.finish_reason is ERROR:
                block.void()  # It began after the finish reason, which voided the others.
            elif block.is_closed() or not self.may_be_cut():
                block.end()

    def abandon(self) -> None:
        """The stream has failed. Emit the content that no event has carried yet."""
        self._stop_scanning()
        for block in self.blocks:
            if isinstance(block, OtherBlock):
                block.stop()
            elif isinstance(block, CallBlock):
                block.flush()

    def build(self) -> Choice:
        parts = [block.part() for block in self._in_order()]
        reason = self.finish_reason
        if reason is STOP and self._calls:
            reason = TOOL_CALLS
        return Choice(
            self.index,
            tuple([part for part in parts if part is not None]),
            reason,
            self.native_finish_reason,
            continuation_token=self.continuation_token,
        )

    def _add_scanned(self, pieces: list[tuple[Section, str]]) -> None:
        for section, text in pieces:
            block = self._tagged
            tags = None if block is None else block.tags
            if section is Section.BEFORE and (tags is None or tags[1].size() > 0):
                block = self._tagged = self.open_text(REASONING)
                block.ends_at_next_block = True
                tags = block.tags = TextBuffer(), TextBuffer()
            if block is not None and section is Section.THOUGHT:
                block.append(text)
            elif block is not None and tags and section in (Section.BEFORE, Section.AFTER):
                self._budget.count_text(len(text))
                (tags[0] if section is Section.BEFORE else tags[1]).append(text)
                block.describe({"before": tags[0], "after": tags[1]}, field="text")
            else:
                self._add_text(text, TEXT)

    def _stop_scanning(self) -> None:
        scanner = self._scanner
        if scanner is not None:
            self._scanner = None
            self._shared.tag_scanners -= 1
            self._add_scanned(scanner.feed("", is_last=True))

    def _in_order(self) -> list[Block]:
        # A replay may meet the parts in another order than that in which they were opened.
        return sorted(self.blocks, key=_number) if len(self.blocks) > 1 else self.blocks

    def _reset_text(self, block: TextBlock, voided: str, remains: str | None) -> None:
        kind: Any = block.kind.value
        kept = self.text(block.kind)
        self._budget.count_native(len(kept))  # The event holds a copy.
        number = block.part_index
        reset = Reset(kind, voided, kept, choice=self.index, part_index=number, remains=remains)
        self._shared.sink.put(reset)

    def _move_on(self) -> None:
        last = self.blocks[-1] if self.blocks else None
        if isinstance(last, TextBlock) and last.ends_at_next_block:
            last.stop()
        elif isinstance(last, CallBlock) and last.has_stopped():
            # A call that stopped with no arguments was not cut off if the model went on.
            last.end()


refuse_subclasses(ReplyBuilder, ChoiceBuilder, Block)


def build_reply(
    builder: ReplyBuilder, usage: Usage | None, render_native: Callable[[], dict[str, Any]]
) -> Reply:
    choices = tuple([choice.build() for choice in builder.choices()])
    dialect = builder.shared.dialect
    reply = Reply(id=builder.id, model=builder.model, choices=choices, usage=usage, dialect=dialect)
    reply._defer_native(render_native)
    return reply


def _text_kind(kind: TextKind) -> PartKind:
    known = _TEXT_KINDS.get(kind)
    if known is None:
        raise MisuseError(f"a kind of text is one of {', '.join(_TEXT_KINDS)}, not {kind!r}")
    return known


def plain_usage(usage: Usage | None) -> Usage | None:
    """A copy that shares nothing with the native message."""
    return None if usage is None else attrs.evolve(usage, native=render(usage.native))


def finish_reason(word: object) -> FinishReason:
    return _REASONS.get(str(word).lower(), OTHER)


def stops_short(reason: FinishReason | None) -> bool:
    """Whether the model was stopped, and did not stop of its own accord."""
    return not (reason is None or reason is STOP or reason is TOOL_CALLS or reason is OTHER)


def is_final(reason: FinishReason | None) -> bool:
    """Whether the model was stopped for good, so that no continuation can follow."""
    return stops_short(reason) and reason not in _RESUMABLE


def _number(block: Block) -> int:
    return block.part_index or 0
