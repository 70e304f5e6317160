"""Keeps keys and other secrets out of errors.

A peer may quote a secret escaped for JSON, a URL or HTML, and a quote may cut it short. So text
and secrets are compared with their escapes undone, and either end of a secret counts as well as
the whole. The cost is linear in the text, for each secret.
"""

import enum
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product, repeat
from operator import is_
from typing import Any, TypeVar, cast

import attrs

from .._errors import walk_chain

T = TypeVar("T")

_REDACTED = "[redacted]"
SHORT_SECRET_CHARS = 7
"""A secret no longer than this may also be an ordinary word, such as the placeholder "ollama"."""
_INTRODUCES_SECRET = r"(?i:(?:bearer|key|token|password|secret)(?: provided| is| was)?)\W{1,5}"
# This much of a secret's start or end is hidden anywhere, and less of its start where a quote ends.
_MIN_PIECE_CHARS = 12
_MIN_CUT_CHARS = 4
_ESCAPE = re.compile(
    r"\\+(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(.)|\Z)|%(?:25)*([0-9a-fA-F]{2})|&#?\w{2,6};",
    re.DOTALL,
)
# What can follow the cut: half an escape, an ellipsis and the quote's closing characters.
_AFTER_CUT = re.compile(r"(%[0-9a-fA-F]?|u[0-9a-fA-F]{0,3})?[.…'\")]*")


def worth_hiding(secrets: str | Iterable[str | None]) -> list[str]:
    """Each secret once, but for any that is too short to be one, such as a header's "1"."""
    listed = [secrets] if isinstance(secrets, str) else secrets
    return list(dict.fromkeys(each for each in listed if each and len(each) > 2))


def redact(value: T, secrets: str | Iterable[str | None]) -> T:
    """Put `[redacted]` wherever text, a JSON value or an error quotes one of the secrets.

    An error is changed in place, with its attributes and causes. Anything else is copied.
    """
    plain = worth_hiding(map(_unescape, worth_hiding(secrets)))
    if plain and isinstance(value, BaseException):
        _redact_chain(value, plain)
    return cast(T, _redact_value(value, plain)) if plain else value


def redact_reply(reply: Any, secrets: Sequence[str]) -> Any:
    """Redact a reply only if an error would quote a secret from it, as from its finish reason.

    Any other stays whole: a header's value, such as an app's name, may rightly be in an answer.
    """
    try:
        if secrets:
            reply.check()
    except Exception as error:
        shown = [str(error), *[call.name for call in reply.tool_calls if not call.complete]]
        return reply if redact(shown, secrets) is shown else redact(reply, secrets)
    return reply


def _redact_chain(error: BaseException, secrets: Sequence[str]) -> None:
    """A traceback prints the causes too, and a transport's error may quote a bad line."""
    chain = list(walk_chain(error))
    for link in chain:
        # Some errors are frozen, and refuse the ordinary way.
        BaseException.__setattr__(link, "args", _redact_value(link.args, secrets, cut=True))
        for name, field in list(vars(link).items()):
            if name != "kind":  # The word is ours, even if a secret starts with "auth" or "quota".
                is_cut = name not in ("reply", "native")
                vars(link)[name] = _redact_value(field, secrets, cut=is_cut)
    for link, side in product(chain, ("__cause__", "__context__")):
        # A cause may print a secret from an object that we can't edit. It is then replaced by its
        # description, with the secret hidden.
        if (cause := getattr(link, side)) is not None:
            shown = f"{cause} {cause!r} {vars(cause)}"
            if _redact_text(shown, secrets, cut=False) is not shown:
                description = _redact_text(f"{type(cause).__name__}: {cause}", secrets, cut=True)
                BaseException.__setattr__(link, side, Exception(description))


def _redact_value(value: Any, secrets: Sequence[str], cut: bool = False) -> Any:
    """Returns `value` itself if it has nothing to hide. With `cut`, text may end in a secret."""
    if isinstance(value, (str, bytes, bytearray)):
        return _redact_string(value, secrets, cut)
    members = _members_of(value)
    # `map` takes no frame of its own, as a comprehension would at each level.
    redacted = list(map(_redact_value, members, repeat(secrets), repeat(cut)))
    is_unchanged = all(map(is_, redacted, members))
    return value if is_unchanged else _with_members(value, redacted)


def _redact_string(value: str | bytes | bytearray, secrets: Sequence[str], cut: bool) -> Any:
    if isinstance(value, enum.Enum):  # A constant, such as a `FinishReason`, quotes nothing.
        return value
    # A subclass of `str` may have methods of its own, so work on a plain copy.
    text = str.__str__(value) if isinstance(value, str) else value.decode("latin-1")
    hidden = _redact_text(text, secrets, cut)
    if hidden is text:
        return value
    return hidden if isinstance(value, str) else hidden.encode("latin-1")


def _members_of(value: Any) -> list[Any]:
    """What a container holds. For a mapping that is its keys, and then its values."""
    if isinstance(value, (list, tuple, set, frozenset)):
        return list(value)
    if isinstance(value, Mapping):
        return [*value.keys(), *value.values()]
    return [getattr(value, field.name) for field in _fields_to_redact(value)]


def _with_members(value: Any, members: list[Any]) -> Any:
    """A container like `value` that holds these, in the order of `_members_of`."""
    if isinstance(value, Mapping):
        half = len(members) // 2
        return dict(zip(members[:half], members[half:], strict=True))
    if isinstance(value, tuple) and hasattr(value, "_make"):  # A named tuple.
        return value._make(members)
    for kind in (list, tuple, set, frozenset):
        if isinstance(value, kind):
            return kind(members)
    names = [field.alias for field in _fields_to_redact(value)]
    return attrs.evolve(value, **dict(zip(names, members, strict=True)))


def _fields_to_redact(value: Any) -> list[Any]:
    if not attrs.has(type(value)) or isinstance(value, BaseException):
        return []
    # A dialect's name is ours, even if a header for a gateway has the same word.
    return [field for field in attrs.fields(type(value)) if field.init and field.name != "dialect"]


def _redact_text(text: str, secrets: Sequence[str], cut: bool) -> str:
    if len(text) < _MIN_CUT_CHARS:
        return text
    plain = _unescape(text)
    spans = [span for secret in secrets for span in _find_quotes(plain, secret, cut)]
    if not spans:
        return text
    # Where each escape ends: in `plain`, and in `text`.
    plain_ends, text_ends = [0], [0]
    for escape in _ESCAPE.finditer(text):
        between = escape.start() - text_ends[-1]
        plain_ends.append(plain_ends[-1] + between + len(_read_escape(escape)))
        text_ends.append(escape.end())

    def locate(offset: int) -> int:
        last = bisect_right(plain_ends, offset) - 1
        return text_ends[last] + offset - plain_ends[last]

    pieces: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if locate(start) >= done:
            pieces += (text[done : locate(start)], _REDACTED)
        done = max(done, locate(end))
    return "".join(pieces) + text[done:]


def _find_quotes(text: str, secret: str, cut: bool) -> Iterator[tuple[int, int]]:
    """Where `text` has the secret, its start or its end. If `cut`, `text` may end inside it."""
    if len(secret) <= SHORT_SECRET_CHARS:
        yield from _find_short_secret(text, secret)
        return
    yield from _find_starts(text, secret, _MIN_PIECE_CHARS)
    if secret[-_MIN_PIECE_CHARS:] in text:
        # To find pieces that end as the secret does, search again with both texts reversed.
        for start, end in _find_starts(text[::-1], secret[::-1], _MIN_PIECE_CHARS):
            yield len(text) - end, len(text) - start
    if cut:
        for start, end in _find_starts(text, secret, _MIN_CUT_CHARS, since=-2 * _MIN_PIECE_CHARS):
            if _AFTER_CUT.fullmatch(text, end):
                yield start, end


def _find_short_secret(text: str, secret: str) -> Iterator[tuple[int, int]]:
    """`sk-1234` counts wherever it stands alone, but `ollama` only as in `Bad key: ollama`."""
    if secret not in text:
        return
    is_ordinary = secret.isalpha() or not any(map(str.isalpha, secret))
    before = _INTRODUCES_SECRET if is_ordinary else r"(?<![^\W_])"
    for found in re.finditer(rf"{before}({re.escape(secret)})(?![^\W_])", text):
        yield found.span(1)


def _find_starts(text: str, secret: str, least: int, since: int = 0) -> Iterator[tuple[int, int]]:
    """Each run of `text[since:]` that has the secret's first `least` characters, or more."""
    while (start := text.find(secret[:least], since)) >= 0:
        found = text[start : start + len(secret)]
        differences = (index for index, char in enumerate(found) if char != secret[index])
        length = next(differences, len(found))
        yield start, start + length
        since = start + (1 if least == _MIN_CUT_CHARS else length)  # Cut starts may overlap.


def _unescape(text: str) -> str:
    """Every backslash goes, so that it makes no difference how often the text was escaped."""
    return _ESCAPE.sub(_read_escape, text).replace("+", " ")


def _read_escape(escape: re.Match[str]) -> str:
    digits = escape[1] or escape[2] or escape[4]  # As in \u002f, \x2f or %2f.
    if digits:
        return chr(int(digits, 16)).replace("\\", "")
    if escape[0].startswith("&"):
        import html  # Slow to import, and seldom needed.

        return html.unescape(escape[0])
    return escape[3] or ""  # The character after the backslashes, unless the text ends there.
