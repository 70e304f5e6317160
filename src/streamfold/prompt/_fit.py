"""The one pass that makes a conversation acceptable to a model, wherever its messages came from.

It changes the form and keeps the meaning, as the model's `Rules` direct. What can't be kept is
refused at its `Place`. The cost is linear in the parts.
"""

from collections.abc import Iterator, Sequence
from typing import TypeAlias, assert_never, final

from .._errors import MisuseError
from .._reply import OtherContent, ReasoningPart, RefusalPart, TextPart, ToolCall
from ._cache_marks import fit_cache_marks
from ._files import fit_file, generated_files, is_among
from ._given import Given, GivenMessage, GivenReply, GivenResult, Pair
from ._media import MediaPart
from ._pairing import Pairing, calls_in, is_custom_call, only_result, say_the_same
from ._past_calls import CallFitter
from ._past_replies import as_portable, as_taken_by, dialects_of
from ._place import Place
from ._prompt import (
    AssistantPart,
    AssistantTurn,
    CacheMark,
    Content,
    PastCall,
    Prompt,
    SystemTurn,
    ToolResult,
    ToolTurn,
    Turn,
    UserTurn,
)

_AnsweredCall: TypeAlias = tuple[PastCall, GivenResult]


def fit_conversation(
    prompt: Prompt, given: Sequence[Given], dialect: str, *, is_sequel: bool = False
) -> None:
    """Give a prompt its turns. In a sequel, the provider has what came before, calls included."""
    rules = prompt.rules
    messages, pairs = _pair_results_with_calls(given)
    names_in_text = not rules.message_names and _has_several_speakers(given)
    fitter = _Fitter(dialect, prompt, iter(pairs), names_in_text)
    for message in messages:
        if isinstance(message, GivenReply):
            fitter.add_reply(message)
        elif isinstance(message, GivenMessage):
            fitter.add_message(message)
        elif is_sequel and message.call_id:
            fitter.add_result_of_stored_call(message)
        else:
            fitter.add_result_of_lost_call(message)

    turns = fitter.turns
    if not turns:
        raise MisuseError("messages is empty")
    if rules.user_first and not is_sequel:
        _let_a_user_speak_first(turns)
    prompt.turns = tuple(turns)
    if not rules.late_system:
        _join_system_turns(prompt)
    if fitter.has_marks or any(tool.cache for tool in prompt.tools):
        fit_cache_marks(prompt)


def _pair_results_with_calls(given: Sequence[Given]) -> tuple[list[Given], list[Pair]]:
    """The messages less the results that found their call, and every call with its results."""
    pairing = Pairing()
    messages: list[Given] = []
    pairs: list[Pair] = []
    for message in given:
        if isinstance(message, GivenReply):
            if calls := calls_in(message.parts):
                pairs += pairing.add(calls)
        elif isinstance(message, GivenResult) and pairing.answer(message) is not None:
            continue
        messages.append(message)
    return messages, pairs


def _has_several_speakers(given: Sequence[Given]) -> bool:
    names = {each.name for each in given if type(each) is GivenMessage and each.name}
    return len(names) > 1


def _let_a_user_speak_first(turns: list[Turn]) -> None:
    start = 0
    while start < len(turns) and isinstance(turns[start], SystemTurn):
        start += 1
    if start == len(turns) or not isinstance(turns[start], UserTurn):
        turns.insert(start, UserTurn(("(The conversation starts here.)",)))


def _join_system_turns(prompt: Prompt) -> None:
    """Move what later system messages say into the first, which opens the conversation."""
    if any(isinstance(turn, SystemTurn) for turn in prompt.turns[1:]):
        spoken = [turn for turn in prompt.turns if not isinstance(turn, SystemTurn)]
        prompt.turns = (SystemTurn(prompt.system_content), *spoken)


@final
class _SortedReply:
    """A reply's parts, by the turn that each goes into."""

    def __init__(self) -> None:
        self.parts: list[AssistantPart] = []  # The assistant's own turn.
        self.answered: list[_AnsweredCall] = []  # The results, which follow it.
        self.files: list[MediaPart] = []  # A user's turn after those, as only that can hold files.


@final
class _Fitter:
    """Builds the turns, one message at a time."""

    def __init__(
        self, dialect: str, prompt: Prompt, pairs: Iterator[Pair], names_in_text: bool
    ) -> None:
        self.turns: list[Turn] = []
        self.has_marks = False
        self._dialect = dialect
        self._rules = prompt.rules
        self._places = prompt.places
        self._pairs = pairs  # One for each call of the replies that are still to come.
        self._names_in_text = names_in_text
        self._takes_blank_text = prompt.rules.blank_text
        self._calls = CallFitter(dialect, prompt.rules)
        # These two hold from one turn of the assistant to its next.
        self._results_of_lost_calls: dict[str, GivenResult] = {}
        self._end_of_results: int | None = None  # An index into `turns`.

    # The system and the user

    def add_message(self, message: GivenMessage) -> None:
        content = self._fit_content(message.content, message.place)
        if message.role == "system":
            if any(isinstance(part, MediaPart) for part in message.content):
                message.place.refuse("has a file, which only user and tool messages can hold")
            if content:
                self.turns.append(SystemTurn(content, message.name))
            return
        if not content:
            has_white_space = any(isinstance(part, str) and part for part in message.content)
            if not has_white_space:
                message.place.refuse("has nothing to send: its content is empty")
            content = ("(blank message)",)
        if self._names_in_text and message.name:
            content = (f"{message.name} says:", *content)
        self._add_user(content, message.name)

    def _add_user(self, content: Content, name: str | None = None) -> None:
        if self._end_of_results is not None and not self._may_follow_results(content):
            filler = AssistantTurn((TextPart("OK."),), foreign=True)
            self.turns.insert(self._end_of_results, filler)
            self._end_of_results = None
        self.turns.append(UserTurn(content, name))

    def _may_follow_results(self, content: Content) -> bool:
        kinds = [part.kind if isinstance(part, MediaPart) else "text" for part in content]
        return all(kind in self._rules.after_results for kind in kinds)

    def _fit_content(self, given: Content, place: Place) -> Content:
        content: list[str | MediaPart | CacheMark] = []
        for part in given:
            if isinstance(part, str):
                if self._is_text(part):
                    content.append(part)
            elif isinstance(part, MediaPart):
                content += self._fit_file(part, place.of(part))
            elif content and self._rules.cache_field:  # A mark needs something before it.
                content.append(part)
                self.has_marks = True
        return tuple(content)

    def _fit_file(self, file: MediaPart, place: Place) -> list[str | MediaPart]:
        fitted = fit_file(file, self._rules, place)
        if isinstance(fitted[-1], MediaPart):
            self._places.setdefault(fitted[-1], place)  # The dialect may yet refuse it.
        return fitted

    def _is_text(self, text: str) -> bool:
        """Whether the model takes this as a text."""
        if not text:
            return False
        return self._takes_blank_text or not text.isspace()

    # The assistant

    def add_reply(self, reply: GivenReply) -> None:
        """Add the assistant's turn, then the results of its calls, then the files that it made."""
        dialects = dialects_of(reply)
        is_foreign = self._dialect not in dialects
        is_paused = reply.paused and not is_foreign
        sorted_reply = self._sort_parts(reply, has_foreign_ids=is_foreign and bool(dialects))
        parts = sorted_reply.parts
        speaks = is_paused or self._says_something(parts)
        if sorted_reply.files and not speaks:
            parts.append(TextPart("(See the file in the next message.)"))
            speaks = True
        if speaks:
            sent = as_portable(parts) if is_foreign else tuple(parts)
            self.turns.append(AssistantTurn(sent, reply.name, is_foreign, is_paused))
            self._end_of_results = None
            self._results_of_lost_calls.clear()
        if sorted_reply.answered:
            self._add_results(sorted_reply.answered)
        if sorted_reply.files:
            content: Content = ("The assistant made this:", *sorted_reply.files)
            self._add_user(self._fit_content(content, reply.place))

    def _sort_parts(self, reply: GivenReply, has_foreign_ids: bool) -> _SortedReply:
        into = _SortedReply()
        for part in reply.parts:
            if isinstance(part, ToolCall):
                self._sort_call(next(self._pairs), reply.place, has_foreign_ids, into)
            elif isinstance(part, (TextPart, RefusalPart, ReasoningPart)):
                if (taken := as_taken_by(self._dialect, part)) is not None:
                    into.parts.append(taken)
            elif isinstance(part, OtherContent):
                self._sort_other_content(part, reply.place, has_foreign_ids, into)
            elif isinstance(part, MediaPart):
                into.files.append(part)
            elif isinstance(part, CacheMark):
                if self._rules.cache_field:
                    into.parts.append(part)
                    self.has_marks = True
            else:
                assert_never(part)
        return into

    def _sort_call(self, pair: Pair, place: Place, is_foreign: bool, into: _SortedReply) -> None:
        """A call that was cut off is left out, and so is its result."""
        if pair.call.complete:
            call = self._calls.fit(pair.call, is_foreign)
            into.parts.append(call)
            into.answered.append((call, only_result(pair, place)))

    def _sort_other_content(
        self, part: OtherContent, place: Place, has_foreign_ids: bool, into: _SortedReply
    ) -> None:
        if is_custom_call(part):
            pair = next(self._pairs)
            if pair.results:  # With none, it is content like any other.
                self._sort_call(pair, place, has_foreign_ids, into)
                return
        if (taken := as_taken_by(self._dialect, part)) is not None:
            into.parts.append(taken)
        elif part.kind == "compaction":
            self._add_summary(part, place)
        else:
            into.files += generated_files(part)

    def _says_something(self, parts: list[AssistantPart]) -> bool:
        """Reasoning, blank text and cache marks make no turn by themselves."""
        for part in parts:
            if isinstance(part, (TextPart, RefusalPart)):
                if self._is_text(part.text):
                    return True
            elif isinstance(part, (PastCall, OtherContent)):
                return True
        return False

    def _add_summary(self, compaction: OtherContent, place: Place) -> None:
        """Another vendor's summary of messages that a client dropped. OpenAI's is encrypted."""
        match compaction.native:
            case {"content": str(summary)}:
                self._add_user(("A summary of the conversation so far:", summary or "(empty)"))
            case _ if place.is_posted:
                place.refuse("has compacted history, which only the model that made it can read")

    # Tool results

    def add_result_of_stored_call(self, result: GivenResult) -> None:
        """The provider has the call, in the part of the conversation that it stored."""
        stored = ToolCall(result.call_id, result.name, "")
        call = PastCall(result.call_id, "{}", {}, stored, stored.name)
        self._add_results([(call, result)])

    def add_result_of_lost_call(self, result: GivenResult) -> None:
        """A result whose call was trimmed away is still something that the model should know."""
        if not (result.call_id or result.name):
            result.place.refuse("is a tool result, but no call is waiting for one")
        if result.call_id:
            earlier = self._results_of_lost_calls.get(result.call_id)
            if earlier is not None and say_the_same(earlier, result):
                return  # It was posted twice.
            self._results_of_lost_calls[result.call_id] = result
        outcome = "failed with" if result.is_error else "returned"
        heading = f"An earlier call to {result.name or 'a tool'} {outcome}:"
        content = self._fit_content(result.content, result.place) or ("nothing",)
        self._add_user((heading, *content))

    def _add_results(self, answered: list[_AnsweredCall]) -> None:
        """Add one turn of results, and after it a user's turn with the files they can't hold."""
        moved: list[str | MediaPart] = []
        results = [self._fit_result(call, result, moved) for call, result in answered]
        self.turns.append(ToolTurn(tuple(results)))
        self._end_of_results = len(self.turns)
        if moved:
            self._add_user(tuple(moved))

    def _fit_result(
        self, call: PastCall, result: GivenResult, moved: list[str | MediaPart]
    ) -> ToolResult:
        """A file that the result can't hold is added to `moved`, and a note takes its place."""
        content: list[str | MediaPart | CacheMark] = []
        for part in self._fit_content(result.content, result.place):
            if isinstance(part, MediaPart) and not self._can_hold(result, part):
                moved.append(f"From the result of {call.name or 'the call'} ({call.id}):")
                moved.append(part)
                content.append("(The next message has this file.)")
            else:
                content.append(part)
        if result.is_error and not content:
            content.append("The tool failed, and gave no reason.")
        return ToolResult(call, tuple(content), result.is_error)

    def _can_hold(self, result: GivenResult, file: MediaPart) -> bool:
        # Claude takes only text in a result that is an error.
        return not result.is_error and is_among(file, self._rules.result_media)
