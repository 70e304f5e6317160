"""Upgrades a reply that 0.1.0 pickled, whose signatures and item ids are only in `native`.

That is read again, as a reply that was not streamed. Each stored part then takes the vendor data of
the part that says the same, so one that was edited before it was stored takes none.
"""

from collections import defaultdict, deque
from contextlib import suppress

import attrs
import msgspec

from .._base.limits import NO_LIMITS
from .._errors import MisuseError
from .._reading.replies import ReplyStream
from .._reply import Choice, OtherContent, Part, ReasoningPart, Reply, ToolCall
from ..dialects import DIALECT_NAMES


def choices_with_vendor_data(reply: Reply) -> tuple[Choice, ...]:
    if reply.dialect is None or reply.dialect not in DIALECT_NAMES or not reply.native:
        return reply.choices
    stream = ReplyStream(reply.dialect, limits=NO_LIMITS)
    with suppress(MisuseError):
        stream.receive_payload(reply.native)
    stream.receive_eof()
    read = {choice.index: choice for choice in stream.reply.choices}
    return tuple(
        attrs.evolve(choice, parts=_matched(choice, read.get(choice.index, Choice())))
        for choice in reply.choices
    )


def _matched(stored: Choice, read: Choice) -> tuple[Part, ...]:
    """The stored parts, with the vendor data of those that were read again."""
    parts = _with_vendor_data(stored.parts, read.parts)
    lacks_data = any(isinstance(part, ReasoningPart) and part.vendor is None for part in parts)
    if lacks_data and stored.reasoning == read.reasoning:
        # Chat's native message joins reasoning that came in several parts.
        joined = [part for part in read.parts if isinstance(part, ReasoningPart)]
        rest = [part for part in parts if not isinstance(part, ReasoningPart)]
        return (*joined, *rest)
    return tuple(parts)


def _with_vendor_data(stored: tuple[Part, ...], read: tuple[Part, ...]) -> list[Part]:
    """0.1.0 kept no part without text, such as encrypted reasoning. Those are put back."""
    indexes_by_content: defaultdict[object, deque[int]] = defaultdict(deque)
    for index, part in enumerate(read):
        indexes_by_content[_content_of(part)].append(index)
    textless = deque(index for index, part in enumerate(read) if getattr(part, "text", None) == "")

    parts: list[Part] = []
    for part in stored:
        twins = indexes_by_content[_content_of(part)]
        if not twins:
            parts.append(part)
            continue
        index = twins.popleft()
        while textless and textless[0] < index:
            parts.append(read[textless.popleft()])
        parts.append(_with_data_of(read[index], part))
    return parts + [read[index] for index in textless]


def _with_data_of(twin: Part, part: Part) -> Part:
    # A call's arguments may be spaced differently, so the part makes its own checksum.
    vendor = None if twin.vendor is None else attrs.evolve(twin.vendor, checksum=None)
    return attrs.evolve(part, vendor=vendor)


def _content_of(part: Part) -> object:
    if isinstance(part, OtherContent):
        return part.kind, ascii(part.native)
    if not isinstance(part, ToolCall):
        return part
    try:
        return part.id, part.name, ascii(msgspec.json.decode(part.arguments or "{}"))
    except (ValueError, RecursionError):
        return part.id, part.name, part.arguments
