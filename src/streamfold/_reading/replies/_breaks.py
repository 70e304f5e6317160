"""A `Call`'s hold on its stream, by which a reply can outlive the response that it came in.

A stream that is held pauses at a break: a drop, a provider's error or, for resumes, an ending that
is short of the whole reply. The call then lets the break stand, or has the stream go on with
another response. This is no part of a stream's public face, so it works on the stream's own fields.
"""

from functools import partial
from typing import Any, Final, final

from ..._errors import StreamfoldError
from ..._events import Reset
from ..._reply import FinishReason, PartKind
from ...builder import CallBlock, ChoiceBuilder, TextBlock
from ...builder._internal import TEXT, PrefillSeam, TokenSeam
from ._hold import Checkpoint, Hold
from ._stream import ResponseMachine

_TEXT_KINDS: Final = (PartKind.TEXT, PartKind.COMMENTARY, PartKind.REFUSAL, PartKind.REASONING)


@final
class Breaks:
    def __init__(
        self, machine: ResponseMachine[Any], choices: object, is_for_resumes: bool
    ) -> None:
        """`choices` is how many the request asked for."""
        self._machine = machine
        self._payloads = machine._payloads
        self._payloads.expected_choices = choices
        self._builder = self._payloads.builder
        self._budget = self._builder.shared.budget
        self._hold = Hold(takes_endings=is_for_resumes)
        self._checkpoint = Checkpoint()
        self._finish_before_prefill: tuple[str | int | None, FinishReason | None] = (None, None)
        machine._hold = self._hold
        if is_for_resumes:
            self._payloads.checkpoint = self._checkpoint

    # What has happened

    def progress(self) -> int:
        return self._budget.progress

    def fault(self) -> StreamfoldError | None:
        return self._hold.fault

    def is_holding(self) -> bool:
        return self._hold.fault is not None or self._hold.has_ending

    def is_finished(self) -> bool:
        return self._payloads.is_finished()

    def whole_calls(self) -> list[str]:
        """The name of each call that has had a `ToolCallEnd`, even if it was withdrawn later."""
        return self._builder.shared.whole_calls

    def calls_to(self, tool: str | None) -> list[int]:
        """The indexes of the first choice's calls to this tool."""
        choices = self._builder.choices()
        blocks = choices[0].blocks if choices else []
        return [each.index for each in blocks if isinstance(each, CallBlock) and each.name == tool]

    def usable_token(self) -> str | None:
        """The newest continuation token, if nothing but more of one text has come since."""
        choice = self._builder.first_choice()
        since = self._checkpoint.text_since(choice)
        if since is None or any(not call.complete for call in choice.build().tool_calls):
            return None
        if len(self.whole_calls()) != self._checkpoint.whole_calls:
            return None  # The token came in the middle of a call.
        if since and choice.finish_reason is FinishReason.LENGTH:
            return None  # From that token, the model would only meet the same limit again.
        return self._checkpoint.token

    def has_shown_all_text(self) -> bool:
        """False while text may be held back as the start of a tag, such as `<thi`."""
        return self._builder.shared.tag_scanners == 0

    def was_prefill_ignored(self) -> bool:
        prefills = [choice.prefill for choice in self._builder.choices()]
        return any(prefill is not None and prefill.was_ignored for prefill in prefills)

    # Letting a break stand

    def let_go(self) -> None:
        """From now on, the stream fails and ends as any other does."""
        self._hold.clear()
        self._machine._hold = None

    def release(self) -> None:
        """The stream fails or ends as it would have, had it not been held."""
        fault = self._hold.fault
        has_ending = self._hold.has_ending
        self.let_go()
        if fault is not None:
            self._machine.receive_failure(fault)
        elif has_ending:
            self._machine._conclude()

    def end_reply(self) -> None:
        """Forget the fault, and go on as if the format's last marker had come."""
        self._hold.clear()
        self._machine._conclude()

    # Going on

    def go_on_from_token(self) -> None:
        choice = self._builder.first_choice()
        since = self._checkpoint.text_since(choice) or ""
        self._leave_response()
        self._machine.resume()
        block = choice.last_text_block()
        if block is not None:
            block.seam = TokenSeam(since, partial(_take_back, choice, block))

    def go_on_from_prefill(self, prefill: str, is_echoed: bool) -> None:
        choice = self._builder.first_choice()
        self._finish_before_prefill = (choice.native_finish_reason, choice.finish_reason)
        self._leave_response()
        self._machine.resume()
        self._payloads.use_new_fold()
        text = choice.text(TEXT)
        choice.prefill = PrefillSeam(prefill, text[len(text.rstrip()) :], is_echoed)
        block = choice.last_text_block()
        if block is None or block.kind is not TEXT:
            block = choice.open_text(TEXT)
        block.drop_half_character()  # The prefill lacks it, so the model writes the whole one.
        block.seam = choice.prefill

    def undo_prefill(self) -> None:
        """A new answer has added nothing, so a reply that had met its token limit still has."""
        choice = self._builder.first_choice()
        choice.prefill = None
        word, reason = self._finish_before_prefill
        if reason is FinishReason.LENGTH:
            choice.finish(word, reason)
            self._hold.clear()
            self._hold.has_ending = True

    def _leave_response(self) -> None:
        self._hold.clear()
        self._builder.first_choice().prefill = None

    # Starting again

    def withdrawals(self) -> list[Reset]:
        """The events that void all that the reply has shown."""
        resets: list[Reset] = []
        for choice in self._builder.choices():
            resets += _other_withdrawals(choice)
            resets += _text_withdrawals(choice)
        return resets

    def pass_usage_to(self, machine: ResponseMachine[Any], counts_last_response: bool) -> None:
        """Have the stream of the next answer count the requests of this one."""
        old = self._machine
        machine.add_usage(old.usage if counts_last_response else old._earlier_usage)
        is_uncounted = counts_last_response and self._payloads.usage() is None
        if is_uncounted or old._has_uncounted_request:
            machine.note_uncounted_request()


def _take_back(choice: ChoiceBuilder, block: TextBlock, characters: int) -> None:
    block.seam = None
    choice.correct(block, block.render()[:-characters])


def _text_withdrawals(choice: ChoiceBuilder) -> list[Reset]:
    """One `Reset` for each kind of text, however many parts that has."""
    shown = {each.kind for each in choice.blocks if isinstance(each, TextBlock) and each.was_shown}
    resets: list[Reset] = []
    for kind in _TEXT_KINDS:
        if kind in shown:
            name: Any = kind.value
            resets.append(Reset(name, choice.text(kind), choice=choice.index))
    return resets


def _other_withdrawals(choice: ChoiceBuilder) -> list[Reset]:
    resets: list[Reset] = []
    for block in choice.blocks:
        number = block.part_index
        if isinstance(block, CallBlock):
            if block.name:  # A call with no name has had no event.
                text = block.render()
                reset = Reset("tool-call", text, "", block.index, choice.index, part_index=number)
                resets.append(reset)
        elif not isinstance(block, TextBlock) and block.has_part():
            resets.append(Reset("other", choice=choice.index, part_index=number))
    return resets
