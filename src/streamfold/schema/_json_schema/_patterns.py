"""A schema's regular expressions: which features one uses, and running one safely.

A pattern may come from a stranger. Python's `re` has no time limit, warns about some patterns
that JSON Schema allows, and takes milliseconds to compile a range such as `[\\u0100-\\uffff]`.
"""

import re
from collections.abc import Collection

import attrs

from ..._base.subset import RegexFeature

MAX_PATTERN_CHARS = 10_000

TOKEN = re.compile(
    r"""
      \\.                                    # an escape
    | \[\^?\]?(?:\\.|[^\]\\])*+\]?           # a class, to the end if it is never closed
    | \(\?(?::|P?<\w+>)                      # the start of a plain or a named group
    | (?:[*+?]|\{(?:\d+(?:,\d*)?|,\d*)\})[?+]?   # a repeat
    | .
    """,
    re.DOTALL | re.VERBOSE,
)

_FEATURES: dict[RegexFeature, str] = {
    "lookaround": r"\(\?<?[=!]",
    "backreference": r"\\[1-9]|\\k<|\(\?P=",
    "word-boundary": r"\\[bB]",
    "large-repeat": r"\{(\d{3,},?|\d*,\d{3,})\}",
}
_CLASS_MEMBER = re.compile(r"(\\.|.)(?:-(\\.|.))?", re.DOTALL)
_WIDE_CHARACTER = r"\\u(?!00)[0-9a-fA-F]{4}|\\U[0-9a-fA-F]{8}|\\N\{[\w -]+\}|[^\x00-\xff]"
# A wide range, a flag or a condition, and a backreference.
_HARD_TO_BOUND = re.compile(
    rf"-(?:{_WIDE_CHARACTER})|\(\?[aiLmsux(#-]|{_FEATURES['backreference']}"
)
_MAX_RUN_CHARS = 500
_MAX_TRIES = 1_000_000
_TRIES_IN_A_STEP = 100


def uses(pattern: str, features: Collection[RegexFeature]) -> bool:
    # OpenAI's own check of a pattern is Python's.
    if "javascript-only" in features and compiled_narrowly(pattern) is None:
        return True
    unescaped = pattern.replace("\\\\", "").replace("\\(", "")
    return any(re.search(_FEATURES[each], unescaped) for each in features if each in _FEATURES)


def compiled_narrowly(pattern: str) -> re.Pattern[str] | None:
    """A pattern with `ÿ` for each character above it, which is enough to check its syntax."""
    return _compiled(re.sub(_WIDE_CHARACTER, "ÿ", pattern))


def _compiled(pattern: str) -> re.Pattern[str] | None:
    if len(pattern) > MAX_PATTERN_CHARS:
        return None
    try:
        return re.compile("".join(map(_without_set_operators, TOKEN.findall(pattern))))
    except (re.error, ValueError, OverflowError, RecursionError):
        return None


def _without_set_operators(token: str) -> str:
    """`[[a&&b]` as `[\\[a\\&\\&b]`. It means the same, and `re` gives no `FutureWarning`."""
    if not (token.startswith("[") and token.endswith("]")):
        return token
    members = []
    for ends in _CLASS_MEMBER.findall(token[1:-1].removeprefix("^")):
        escaped = [f"\\{end}" if end in "[&~|-" else end for end in ends if end]
        members.append("-".join(escaped))
    opening = "[^" if token.startswith("[^") else "["
    return f"{opening}{''.join(members)}]"


@attrs.frozen
class SafePattern:
    """A pattern that is run only on a text where it is sure to end quickly."""

    _regex: re.Pattern[str] | None
    """`None` if it is never run."""

    _repeats: int = 0
    """The places where a search can try as many ways as the text has characters."""

    _other_ways: int = 1
    """What the pattern's alternatives and length multiply that by."""

    def matches(self, text: str) -> bool | None:
        """`None` if that can't be told quickly."""
        if self._regex is None or self._tries(text) > _MAX_TRIES:
            return None
        return self._regex.search(text) is not None

    def steps(self, text: str) -> int:
        """The most that `matches` can cost."""
        tries = self._tries(text)
        return 2 + (tries // _TRIES_IN_A_STEP if tries <= _MAX_TRIES else 0)

    def _tries(self, text: str) -> int:
        tries: int = (len(text) + 1) ** min(self._repeats, 20) * self._other_ways
        return tries


def safe_pattern(pattern: str) -> SafePattern:
    """Counts the choices that a search may have to try: `^[a-z]+-(x|y)` has one repeat, twice."""
    if len(pattern) > _MAX_RUN_CHARS or _HARD_TO_BOUND.search(pattern):
        return SafePattern(None)
    tokens = TOKEN.findall(pattern)
    is_anchored = pattern.startswith("^") and "|" not in tokens
    repeats = 0 if is_anchored else 1
    alternatives = [1]  # For each open group, how many it has had so far.
    ways = len(tokens) + 1
    for before, token in zip(["", *tokens], tokens, strict=False):
        if token.startswith("("):
            alternatives.append(1)
        elif token == "|":
            alternatives[-1] += 1
        elif token == ")" and len(alternatives) > 1:
            ways *= alternatives.pop()
        elif token.startswith("?"):
            ways *= 2
        elif token[0] in "*+{":
            if before == ")":
                return SafePattern(None)  # As in ^(a+)+$, the tries may double with each character.
            repeats += 0 if re.fullmatch(r"\{\d+\}", token) else 1
    return SafePattern(_compiled(pattern), repeats, ways * alternatives[0])
