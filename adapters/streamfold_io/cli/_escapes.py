"""Keeps a model's or a server's text from acting on a terminal."""

import re

# C0 but for tab and newline, DEL, C1, the bidi controls, line separators and lone surrogates.
_ACTIVE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)


def visible(text: str) -> str:
    """Spell out each control character as Python would, such as `\\x1b`."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def visible_line(text: str) -> str:
    """As `visible`, for a name or label that must not start a line of its own."""
    return visible(text).replace("\n", "\\n")


def visible_json(json_text: str) -> str:
    """Escape the control characters that JSON allows raw. The value stays the same."""
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", json_text)
