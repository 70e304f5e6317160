"""Picks the one broken answer out of a text, for the caller's `repair` function.

The rules for a strict answer decide here too. A stand-in that is JSON takes the broken value's
place, and the text is read again. If the stand-in is then the answer, so is the broken value.
"""

import json
import re
from collections.abc import Callable
from typing import Final, TypeAlias

from ..._base.json.scan import is_json
from ..._errors import InvalidJSONError
from ._extent import Extent
from ._finder import Finder
from ._layout import Value
from ._preview import Previewer
from ._rivals import Keys, find_rival_braces
from ._shape import AnswerShape

_first_key: Final = re.compile(
    r"""\{\s*+(?://[^\n]{0,200}+\s*+)?["'\u201c]?([^"'\u201d{}:\n]{1,200}+)["'\u201d]?\s*+:"""
).match
_starts_with_json: Final = re.compile(r"""\[\s*+["'{[]""").match


Repair: TypeAlias = Callable[[str], object]
"""It should return text. The reader checks that, so that both builds give the same error."""


def find_broken_answer(finder: Finder, preview: Previewer, may_be_unclosed: bool) -> str | None:
    """The text of the answer that `finder` could not read, or `None` if there is any doubt.

    With `may_be_unclosed`, the model is known to have finished, so closing brackets may be missing.
    """
    text = preview.text.text()[: finder.text_end()]
    value = _likeliest(finder.found.in_prose, text, preview.shape)
    if value is None:
        return None
    extent = Extent(text, value.start)
    if extent.stop < 0 or not (extent.is_closed or may_be_unclosed):
        return None
    broken = text[value.start : extent.stop]
    if is_json(broken) or _hides_an_answer(extent, preview.shape):
        return None

    stand_in = _stand_in_for(broken, extent.keys)
    before = text[finder.found.origin : value.start]
    if value.is_first:  # A new text part counts as a new line.
        before += "\n"
    after = text[extent.stop :].replace(broken, stand_in)  # It may be repeated.
    rereader = Finder(preview.silent_copy(), has_reasoning=False)
    rereader.feed(before + stand_in + after)
    try:
        return broken if rereader.finish() == stand_in else None
    except InvalidJSONError:
        return None


def was_split(broken: str, repaired: str) -> bool:
    """Whether an object came back as a list. json_repair does that if it sees several values."""
    return _first_key(broken) is not None and repaired.startswith("[")


def _likeliest(values: list[Value], text: str, shape: AnswerShape) -> Value | None:
    """The first that looks like an answer. One that begins its line goes before the others."""
    keys = Keys(shape.keys(), shape.takes_any_key())
    takes_arrays = not shape.takes_only_objects()
    likely = [value for value in values if _looks_like_answer(value, text, keys, takes_arrays)]
    if len(likely) == 0:
        return None
    return min(likely, key=_unlikeliness)


def _unlikeliness(value: Value) -> tuple[bool, bool, bool, bool]:
    return not value.is_first, value.is_code_sample(), not value.is_meant, not value.is_broken()


def _looks_like_answer(value: Value, text: str, keys: Keys, takes_arrays: bool) -> bool:
    if value.is_in_reasoning or value.is_in_code or not value.is_container():
        return False
    if value.opener == "[":
        return takes_arrays and _looks_like_list(value, text)
    if value.is_first and value.is_meant and value.is_in_json_fence():
        return True
    key = _first_key(text, value.start)
    if key is None:
        return False
    return (value.is_first and '"' in key.group()) or keys.has(key[1], False)


def _looks_like_list(value: Value, text: str) -> bool:
    """Unlike `[Note]` or `[the docs](...)`."""
    if value.is_meant or _starts_with_json(text, value.start):
        return True
    return value.opens_text and text.rstrip().endswith("]")


def _hides_an_answer(extent: Extent, shape: AnswerShape) -> bool:
    """A string that lacks its closing quote runs on, and may swallow a correction."""
    if extent.repeats_a_key or any(_closes_and_reopens(each) for each in extent.unparsed):
        return True
    if len(extent.keys) == 0:
        return False
    keys = Keys(extent.keys | shape.keys(), takes_any=False)
    return any(find_rival_braces(_from_first_brace(each), keys, -1) for each in extent.unparsed)


def _closes_and_reopens(text: str) -> bool:
    """As `1} Or: {"b": "2` does, which is the string in `{"a": "1} Or: {"b": "2"}`."""
    before, brace, after = text.partition("{")
    return "}" in before and _first_key(brace + after) is not None


def _from_first_brace(text: str) -> str:
    """Keys before any opening brace are the value's own."""
    start = text.find("{")
    return "" if start < 0 else text[start:].removesuffix("}")


def _stand_in_for(broken: str, keys: set[str]) -> str:
    """JSON of the same kind with the same keys. It holds `broken`, so nothing else repeats it."""
    members = {**dict.fromkeys(keys), broken: None}
    indent = 0 if "\n" in broken else None  # Whether it takes up several lines can matter.
    if broken.startswith("{"):
        return json.dumps(members, indent=indent)
    # A list that has no keys may be one of strings or of numbers.
    return json.dumps([members] if keys else [broken, 0], indent=indent)
