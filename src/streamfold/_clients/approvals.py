"""The id of a request for approval, which says what call the server asked about.

JavaScript has one kind of number. Asked about `{"id": 1234567890123456789}`, an honest page posts
back `{"id": 1234567890123456800}`. So the id is a token that holds the arguments as they were, and
the tool gets those. Only a sealed one also proves that the server asked.
"""

import hashlib
import json
from decimal import Decimal

import attrs

from .._reply import ToolCall
from .tokens import Entry, Seal, Token, as_seen, pack

_LARGEST_EXACT_INTEGER = 2**53 - 1


def approval_id(call: ToolCall, seal: Seal | None) -> str:
    if seal is None and survives_a_page(call.arguments):
        return f"approval-{call.id}"
    data = {"arguments": call.arguments}
    entry = Entry("tool-call", name=call.id or "", data=data, content=_digest(call))
    return pack(Token([entry]), seal)


def call_asked_about(token: Token, posted: ToolCall) -> ToolCall | None:
    """The call with its exact arguments, or `None` if the token is not about the posted one."""
    if len(token.entries) != 1:
        return None
    [entry] = token.entries
    if (entry.kind, entry.name, entry.content) != ("tool-call", posted.id, _digest(posted)):
        return None
    arguments = entry.data.get("arguments")
    if not isinstance(arguments, str):
        # Version 0.3.0 kept only the digest, which can't tell what a large number was.
        return posted if survives_a_page(posted.arguments) else None
    asked = attrs.evolve(posted, arguments=arguments)
    # Anyone can write a plain token, so it may not change more than the page's rounding did.
    return asked if as_seen(asked) == as_seen(posted) else None


def survives_a_page(arguments: str) -> bool:
    """Whether JavaScript would keep the value of each number in this JSON text."""
    integers: list[str] = []
    fractions: list[str] = []
    try:
        json.loads(arguments, parse_int=integers.append, parse_float=fractions.append)
        are_integers_exact = all(abs(int(text)) <= _LARGEST_EXACT_INTEGER for text in integers)
        return are_integers_exact and all(map(_is_exact_as_double, fractions))
    except (ValueError, ArithmeticError, RecursionError):
        return False


def _is_exact_as_double(number: str) -> bool:
    """True of "0.1" and "2.50", but not of "0.12345678901234567891"."""
    return Decimal(number) == Decimal(repr(float(number)))


def _digest(call: ToolCall) -> str:
    """A checksum, as other tokens have, could be matched by other arguments."""
    return hashlib.sha256(as_seen(call).encode(errors="replace")).hexdigest()
