"""The one pass that makes a conversation acceptable to a model, wherever its messages came from.

It changes the form and keeps the meaning, as the model's `Rules` direct. What can't be kept is
refused at its `Place`. The cost is linear in the parts.
"""

import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import attrs
import msgspec

from .._errors import MisuseError
from .._reply import OtherContent, Part, ReasoningPart, RefusalPart, TextPart, ToolCall, VendorData
from ._checks import as_object, expect, expect_mapping, json_text
from ._given import Given, GivenMessage, GivenReply, GivenResult
from ._media import MediaPart, ending_of, essence_of, generated_url, text_in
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
    join_words,
)
from ._rules import OVERRIDE_HINT, Rules

_MOST_CACHE_MARKS = 4  # At Anthropic, Bedrock and OpenAI alike.
_PORTABLE_ID = "[A-Za-z0-9_-]{1,40}"  # Anthropic's alphabet, and OpenAI's length.
_NOT_IN_NAME = re.compile(r"[^A-Za-z0-9_-]+")
_CUSTOM_ITEM = "custom_tool_call"


def fit_conversation(
    prompt: Prompt, given: Sequence[Given], dialect: str, *, is_sequel: bool = False
) -> None:
    """Give a prompt its turns. In a sequel, the provider has what came before, calls included."""
    rules, pairing = prompt.rules, Pairing()
    steps: list[tuple[Given, list[Pair]]] = []
    for message in given:
        if isinstance(message, GivenReply):
            calls = list(filter(None, map(_call_in, message.parts)))
            steps.append((message, pairing.add(calls) if calls else []))
        elif isinstance(message, GivenMessage) or pairing.answer(message) is None:
            steps.append((message, []))

    speakers = {each.name for each in given if type(each) is GivenMessage and each.name}
    fitter = _Fitter(dialect, prompt, names_in_text=len(speakers) > 1 and not rules.message_names)
    for message, pairs in steps:
        if isinstance(message, GivenReply):
            fitter.add_reply(message, pairs)
        elif isinstance(message, GivenMessage):
            fitter.add_message(message)
        elif is_sequel and message.call_id:
            stored = ToolCall(message.call_id, message.name, "")
            call = PastCall(message.call_id, "{}", {}, stored, stored.name)
            fitter.add_results([(call, message)])
        else:
            fitter.add_orphan(message)

    turns = fitter.turns
    if not turns:
        raise MisuseError("messages is empty")
    first = next((n for n, turn in enumerate(turns) if type(turn) is not SystemTurn), len(turns))
    if rules.user_first and not is_sequel and UserTurn not in map(type, turns[first : first + 1]):
        turns.insert(first, UserTurn(("(The conversation starts here.)",)))
    prompt.turns = tuple(turns)
    if not rules.late_system and SystemTurn in map(type, turns[1:]):
        spoken = [turn for turn in turns if type(turn) is not SystemTurn]
        prompt.turns = (SystemTurn(prompt.system_content), *spoken)
    if fitter.has_marks or any(tool.cache for tool in prompt.tools):
        _fit_marks(prompt)


def _fit_marks(prompt: Prompt) -> None:
    """Keep the last cache marks that fit. Each covers the tools, the system's text and all before.

    Claude keeps a prefix for five minutes or an hour, and no longer than a shorter prefix.
    """
    rules, left, is_long = prompt.rules, _MOST_CACHE_MARKS, False

    def fit(ttl: str | None) -> CacheMark | None:
        nonlocal left, is_long
        left -= 1
        is_long = is_long or (ttl is not None and (ttl[-1] == "h" or int(ttl[:-1]) > 5))
        ttl = "1h" if is_long else ttl and "5m"
        return CacheMark(ttl if rules.cache_ttl else None) if left >= 0 else None

    def thin(parts: tuple[Any, ...]) -> tuple[Any, ...]:
        backwards = [fit(p.ttl) if type(p) is CacheMark else p for p in parts[::-1]]
        return tuple(filter(None, backwards[::-1]))

    system_first = sorted(prompt.turns, key=lambda turn: type(turn) is not SystemTurn)
    for turn in reversed(system_first):
        if isinstance(turn, AssistantTurn):
            turn.parts = thin(turn.parts)
        else:
            for holder in reversed(turn.results) if isinstance(turn, ToolTurn) else [turn]:
                holder.content = thin(holder.content)
    tools = list(prompt.tools)
    for index, tool in reversed(list(enumerate(tools))):
        if tool.cache:
            mark = fit(None if tool.cache is True else tool.cache)
            is_taken = rules.caches_tools and rules.cache_field
            cache = (mark.ttl or True) if mark and is_taken else False
            tools[index] = attrs.evolve(tool, cache=cache)
    prompt.tools = tuple(tools)


class Pair(msgspec.Struct):
    """A call and its results. A client may post none, or the same one twice."""

    call: ToolCall
    results: list[GivenResult]


class Pairing:
    """Go through a conversation in order: `add` each turn's calls, and `answer` each result."""

    def __init__(self) -> None:
        # The next call to answer is last in its list. Some servers number their calls afresh in
        # each turn, so the latest turn that has an id or a name keeps it.
        self._by_id: dict[str | None, list[Pair]] = {}
        self._by_name: dict[str, list[Pair]] = {}

    def add(self, calls: Iterable[ToolCall]) -> list[Pair]:
        """Wait for the results of one turn's calls."""
        pairs = [Pair(call, []) for call in calls]
        by_id: dict[str | None, list[Pair]] = {}
        for pair in reversed(pairs):
            by_id.setdefault(pair.call.id, []).append(pair)
        by_name: dict[str, list[Pair]] = {}
        # Calls with no id are answered first, as only a name can answer them.
        for pair in sorted(pairs, key=lambda pair: bool(pair.call.id))[::-1]:
            for name in {pair.call.name, ""}:
                by_name.setdefault(name, []).append(pair)
        self._by_id |= by_id
        self._by_name |= by_name
        return pairs

    def answer(self, result: GivenResult) -> Pair | None:
        """Give a result to its call, which may have one already. `None` if there is no such call.

        A result with no id answers the first waiting call of its name, or of any.
        """
        id = result.call_id
        waiting = self._by_id.get(id) if id else self._by_name.get(result.name)
        # The last call with an id stays, to take a result that is posted again.
        while waiting and waiting[-1].results and (len(waiting) > 1 or not id):
            waiting.pop()
        if not waiting:
            return None
        waiting[-1].results.append(result)
        return waiting[-1]


class _Fitter:
    def __init__(self, dialect: str, prompt: Prompt, *, names_in_text: bool) -> None:
        rules = self._rules = prompt.rules
        self._places = prompt.places
        self.turns: list[Turn] = []
        self.has_marks = False
        self._dialect = dialect
        self._names_in_text = names_in_text
        self._is_text: Callable[[str], object] = len if rules.blank_text else str.strip
        self._is_name = re.compile(rules.tool_names or "(?s).*").fullmatch
        short_ids = "[A-Za-z0-9]{9}" if rules.short_call_ids else None
        self._is_id = re.compile(short_ids or rules.call_ids or "(?s).*").fullmatch
        self._is_foreign_id = re.compile(short_ids or _PORTABLE_ID).fullmatch
        self._ids: set[str] = set()
        self._orphans: dict[str, list[object]] = {}
        self._spare_ids = 0
        self._results_end: int | None = None
        """Where the last results end in `turns`, until the assistant speaks again."""

    def add_message(self, message: GivenMessage) -> None:
        content = self._content(message.content, message.place)
        if message.role == "system":
            if any(isinstance(part, MediaPart) for part in message.content):
                message.place.refuse("has a file, which only user and tool messages can hold")
            if content:
                self.turns.append(SystemTurn(content, message.name))
            return
        if not content:
            if not any(isinstance(part, str) and part for part in message.content):
                message.place.refuse("has nothing to send: its content is empty")
            content = ("(blank message)",)
        if self._names_in_text and message.name:
            content = (f"{message.name} says:", *content)
        self._add_user(content, message.name)

    def add_orphan(self, result: GivenResult) -> None:
        """A result whose call was trimmed away is still something that the model should know."""
        if not (result.call_id or result.name):
            result.place.refuse("is a tool result, but no call is waiting for one")
        if result.call_id and self._orphans.get(result.call_id) == _outcome(result):
            return  # It was posted twice.
        self._orphans[result.call_id] = _outcome(result)
        outcome = "failed with" if result.is_error else "returned"
        heading = f"An earlier call to {result.name or 'a tool'} {outcome}:"
        self._add_user((heading, *(self._content(result.content, result.place) or ["nothing"])))

    def add_reply(self, reply: GivenReply, pairs: list[Pair]) -> None:
        origins = [] if reply.dialect is None else [reply.dialect]
        for part in reply.parts:
            if vendor := getattr(part, "vendor", None):
                origins.append(vendor.dialect)
        foreign = self._dialect not in origins
        paused = reply.paused and not foreign
        speaks: object = paused
        parts: list[AssistantPart] = []
        files: list[MediaPart] = []
        answered: list[tuple[PastCall, GivenResult]] = []
        waiting = iter(pairs)
        for part in reply.parts:
            if type(part) is TextPart and part.vendor is None:
                parts.append(part)
                speaks = speaks or self._is_text(part.text)
            elif _call_in(part) and ((pair := next(waiting)).results or type(part) is ToolCall):
                if pair.call.complete:
                    call = self._past_call(pair.call, foreign and bool(origins))
                    answered.append((call, _only_result(pair, reply.place)))
                    parts.append(call)
                    speaks = True
            elif isinstance(part, CacheMark):
                if self._rules.cache_field:
                    parts.append(part)
                    self.has_marks = True
            elif isinstance(part, MediaPart):
                files.append(part)
            elif (own := self._own(part)) is not None:
                parts.append(own)
                if not isinstance(own, ReasoningPart):
                    speaks = speaks or isinstance(own, OtherContent) or self._is_text(own.text)
            elif isinstance(part, OtherContent) and part.kind == "compaction":
                self._add_summary(part, reply.place)
            elif isinstance(part, OtherContent):
                # Chat lists a message's `images` in one part.
                for native in part.native if isinstance(part.native, list) else [part.native]:
                    with suppress(MisuseError):  # It is no file, or it was cut off.
                        files.append(MediaPart(url=generated_url(part.kind, native)))
        if files and not speaks:
            parts.append(TextPart("(See the file in the next message.)"))
        if speaks or files:
            kept = _portable(parts) if foreign else tuple(parts)
            self.turns.append(AssistantTurn(kept, reply.name, foreign, paused))
            self._results_end = None
            self._orphans.clear()
        if answered:
            self.add_results(answered)
        if files:
            self._add_user(self._content(("The assistant made this:", *files), reply.place))

    def add_results(self, answered: list[tuple[PastCall, GivenResult]]) -> None:
        results = []
        moved: list[str | MediaPart | CacheMark] = []
        for call, result in answered:
            content = list(self._content(result.content, result.place))
            # Claude takes only text in a result that is an error.
            taken = () if result.is_error else self._rules.result_media
            for index, part in enumerate(content):
                if type(part) is not MediaPart or part.kind in taken:
                    continue
                if not (part.data and essence_of(part.media_type) in taken):
                    moved += (f"From the result of {call.name or 'the call'} ({call.id}):", part)
                    content[index] = "(The next message has this file.)"
            if result.is_error and not content:
                content = ["The tool failed, and gave no reason."]
            results.append(ToolResult(call, tuple(content), result.is_error))
        self.turns.append(ToolTurn(tuple(results)))
        self._results_end = len(self.turns)
        if moved:
            self._add_user(tuple(moved))

    def _add_summary(self, compaction: OtherContent, place: Place) -> None:
        """It stands for messages that a client has dropped. OpenAI's is encrypted."""
        match compaction.native:
            case {"content": str(summary)}:
                self._add_user(("A summary of the conversation so far:", summary or "(empty)"))
            case _ if place.is_posted:
                place.refuse("has compacted history, which only the model that made it can read")

    def _add_user(self, content: Content, name: str | None = None) -> None:
        if self._results_end is not None:
            kinds = {part.kind if isinstance(part, MediaPart) else "text" for part in content}
            if not kinds.issubset(self._rules.after_results):
                filler = AssistantTurn((TextPart("OK."),), foreign=True)
                self.turns.insert(self._results_end, filler)
                self._results_end = None
        self.turns.append(UserTurn(content, name))

    def _content(self, given: Content, place: Place) -> Content:
        content: list[str | MediaPart | CacheMark] = []
        for part in given:
            if isinstance(part, str):
                if self._is_text(part):
                    content.append(part)
            elif isinstance(part, MediaPart):
                content += _fit_file(part, self._rules, place.of(part))
                if isinstance(content[-1], MediaPart):
                    self._places.setdefault(content[-1], place.of(part))
            elif content and self._rules.cache_field:
                content.append(part)
                self.has_marks = True
        return tuple(content)

    def _own(self, part: Part) -> TextPart | RefusalPart | ReasoningPart | OtherContent | None:
        """What this dialect can take of a part. Only its own vendor data means anything to it."""
        assert not isinstance(part, ToolCall)
        vendor = part.vendor
        if vendor is None:  # Other content with none is an event that was never in the message.
            return None if isinstance(part, OtherContent) else part
        if vendor.dialect != self._dialect:
            is_said = isinstance(part, TextPart | RefusalPart)
            return attrs.evolve(part, vendor=None) if is_said else None
        if isinstance(part, ReasoningPart) and vendor.field == "text":
            # It came inside the text, as in "<think>...</think>". An edit loses the tags.
            before, after = (vendor.data.get(side) or "" for side in ("before", "after"))
            text = "".join(expect(each, str, "vendor data") for each in (before, part.text, after))
            return TextPart(text) if vendor.data else None
        return part

    def _past_call(self, call: ToolCall, foreign: bool) -> PastCall:
        name, vendor, arguments = call.name, call.vendor, call.arguments
        if not self._is_name(name):
            # A model can make one up, such as "files.read<|channel|>commentary".
            name = _NOT_IN_NAME.sub("_", name if name[:1].isalpha() else f"_{name}")[:64]
        if vendor and vendor.data.get("type") in ("custom", _CUSTOM_ITEM):
            # A custom tool's input is free text. Where there is no such tool, it is one argument.
            arguments = json_text({"input": arguments}, "a call")
        own = vendor if vendor and vendor.dialect == self._dialect else None
        text, fields = as_object(arguments)
        return PastCall(self._call_id(call.id, foreign), text, fields, call, name, own)

    def _call_id(self, given: str | None, foreign: bool) -> str:
        is_valid: Callable[[str], object] = self._is_foreign_id if foreign else self._is_id
        while not given or given in self._ids or not is_valid(given):
            self._spare_ids += 1
            # Nine letters and digits, which every vendor accepts.
            given, is_valid = f"call{self._spare_ids:05}", bool
        self._ids.add(given)
        return given


def _fit_file(file: MediaPart, rules: Rules, place: Place) -> list[str | MediaPart]:
    """The file, or the text that stands for it, after any context that has no field of its own."""
    essence, types = essence_of(file.media_type), rules.media_types
    takes_kind = file.kind in rules.media
    notes = [file.context] if file.context else []
    if file.data and (text := text_in(file, place.refuse)) is not None:
        if not (text and takes_kind and "text/plain" in types):
            return [*notes, f"{file.name}:\n{text}" if file.name else text or "(empty file)"]
        media_type = essence if essence in types else "text/plain"
        file = attrs.evolve(file, data=text.encode(errors="replace"), media_type=media_type)
    elif not takes_kind:
        place.refuse(f"has a file, and this model takes no {file.kind}", OVERRIDE_HINT)
    # The provider finds out what a linked document is.
    elif (file.data or file.kind == "image") and essence and not {file.kind, essence} & set(types):
        taken = ", ".join(ending_of(each) or each for each in types)
        place.refuse(f"has a file, and this model takes no {essence}: only {taken}", OVERRIDE_HINT)
    if (rules.citations and file.kind == "document") or not (notes or file.citations):
        return [file]
    return [*notes, attrs.evolve(file, context=None, citations=False)]


def _call_in(part: object) -> ToolCall | None:
    """A call that the caller can answer. On Responses, a custom tool's call is other content."""
    if isinstance(part, OtherContent) and part.kind == _CUSTOM_ITEM and part.vendor:
        item = dict(expect_mapping(part.native, "a custom tool's call"))
        call_id, name, text = (str(item.pop(key, "")) for key in ("call_id", "name", "input"))
        complete = item.get("status") not in ("in_progress", "incomplete")
        return ToolCall(call_id, name, text, complete, vendor=VendorData(part.vendor.dialect, item))
    return part if isinstance(part, ToolCall) else None


def _only_result(pair: Pair, place: Place) -> GivenResult:
    """A result that was posted twice counts once."""
    if not pair.results:
        place.refuse(
            f"is unanswered: the call to {pair.call.name!r} (id {pair.call.id!r}) has no result",
            "If the tool was never run, say so in a message with the role 'tool' and is_error",
        )
    first = pair.results[0]
    for repeat in pair.results[1:]:
        if _outcome(repeat) != _outcome(first):
            repeat.place.refuse(f"is a tool result that differs from {first.place}, for one call")
    return first


def _outcome(result: GivenResult) -> list[object]:
    return [result.is_error, *(p for p in result.content if not isinstance(p, CacheMark))]


def _portable(parts: list[AssistantPart]) -> tuple[AssistantPart, ...]:
    """What every vendor takes: one text, and then the calls. A cache mark stays where it is."""
    for index, part in enumerate(parts):
        is_opening = index == 0 and type(part) is TextPart and part.text and not part.commentary
        if not is_opening and type(part) is not PastCall:
            break
    else:
        return tuple(parts)
    said: list[AssistantPart] = []
    calls: list[AssistantPart] = []
    for part in parts:
        if isinstance(part, PastCall) or (calls and isinstance(part, CacheMark)):
            calls.append(part)
        else:
            said.append(part)
    joined: list[AssistantPart] = []
    for is_mark, run in itertools.groupby(said, lambda part: isinstance(part, CacheMark)):
        if is_mark:
            joined.append(next(run))
        elif text := join_words(run):
            joined.append(TextPart(text))
    return (*joined, *calls)
