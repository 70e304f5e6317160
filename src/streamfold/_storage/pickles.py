"""Upgrades a reply that 0.1.0 pickled, whose signatures and item ids are only in `native`.

That is read again, as a reply that was not streamed. Each stored part then takes the vendor data of
the part that says the same, so one that was edited before it was stored takes none.
"""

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
    """Each stored part in turn, with the empty parts that stood before it."""
    keys = [_content_of(part) for part in read.parts]
    places: dict[object, list[int]] = {}
    for place in reversed(range(len(keys))):
        places.setdefault(keys[place], []).append(place)
    empty = [place for place, part in enumerate(read.parts) if getattr(part, "text", None) == ""]
    empty.reverse()
    parts: list[Part] = []
    for part in stored.parts:
        found = places.get(_content_of(part))
        if not found:
            parts.append(part)
            continue
        place = found.pop()
        while empty and empty[-1] < place:
            parts.append(read.parts[empty.pop()])
        vendor = read.parts[place].vendor
        parts.append(attrs.evolve(part, vendor=vendor and attrs.evolve(vendor, checksum=None)))
    parts += [read.parts[place] for place in reversed(empty)]
    if stored.reasoning == read.reasoning and any(
        isinstance(part, ReasoningPart) and part.vendor is None for part in parts
    ):
        # Chat's native message joins reasoning that came in several parts.
        joined = [part for part in read.parts if isinstance(part, ReasoningPart)]
        return (*joined, *[part for part in parts if not isinstance(part, ReasoningPart)])
    return tuple(parts)


def _content_of(part: Part) -> object:
    if isinstance(part, OtherContent):
        return part.kind, ascii(part.native)
    if not isinstance(part, ToolCall):
        return part
    try:
        return part.id, part.name, ascii(msgspec.json.decode(part.arguments or "{}"))
    except (ValueError, RecursionError):
        return part.id, part.name, part.arguments
