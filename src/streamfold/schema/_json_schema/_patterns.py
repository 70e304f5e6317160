"""Regular expressions: which features one uses, and respelling one for a llama.cpp grammar.

llama.cpp, and Ollama with it, turns a pattern into a grammar for the string's JSON text. It needs
both anchors, and knows few escapes: `\\d` stops Ollama's runner, and `(?:` its whole server. A dot
or a negated class there also takes the closing quote, after which the model writes what it likes.
"""

import itertools
import re
from collections.abc import Collection, Iterator

from ..._base.subset import RegexFeature

_FEATURES: dict[RegexFeature, str] = {
    "lookaround": r"\(\?<?[=!]",
    "backreference": r"\\[1-9]|\\k<|\(\?P=",
    "word-boundary": r"\\[bB]",
    "large-repeat": r"\{(\d{3,},?|\d*,\d{3,})\}",
}
_TOKEN = re.compile(
    r"\\.|\[\^?(?:\\.|[^\]\\])*\]|\(\?(?::|P?<\w+>)|(?:[*+?]|\{\d+(?:,\d*)?\})[?+]?|.", re.DOTALL
)
_REPEAT = re.compile(r"([*+?]|\{\d{1,3}(,\d{0,3})?\})\??")
_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r" \t\n\r"}
_ANCHORS = {"^": "^", "$": "$", r"\A": "^", r"\Z": "$", r"\z": "$"}
_ANYTHING = r'([^"\\]|\\.)*'


class _UnspellableError(Exception):
    pass


def uses(pattern: str, features: Collection[RegexFeature]) -> bool:
    unescaped = pattern.replace("\\\\", "").replace("\\(", "")
    try:
        if "javascript-only" in features:
            re.compile(pattern)  # OpenAI's own check is Python's.
    except (re.error, OverflowError, Warning):
        return True
    return any(re.search(_FEATURES[each], unescaped) for each in features if each in _FEATURES)


def anchored(pattern: str) -> str | None:
    """The same pattern as a grammar reads it, with `^` first and `$` last, if there is one."""
    try:
        options = list(_whole_matches([_respelled(token) for token in _TOKEN.findall(pattern)]))
    except (_UnspellableError, re.error):
        return None
    has_anchors = any(token in ("^", "$") for option in options for token in option)
    if has_anchors or re.search(r"(?<!\\)\(\?(?!:|P?<\w)", pattern):
        return None
    texts = ["".join(option) for option in options]
    return f"^{texts[0]}$" if len(texts) == 1 else f"^({'|'.join(texts)})$"


def _respelled(token: str) -> str:
    if token in _ANCHORS:
        return _ANCHORS[token]
    if repeat := _REPEAT.fullmatch(token):
        return repeat[1]  # A lazy repeat matches the same strings.
    match token[0], token[1:]:
        case "(", _:
            return "("
        case ".", "":
            return _class(r"^\n")
        case "[", rest if rest:
            return _class(rest[:-1])
        case "\\", letter if letter.lower() in _CLASSES:
            return _class(("^" if letter.isupper() else "") + token.lower())
        case "\\", symbol if symbol in ".[]()|{}*+?":
            return token
        case ("\\", _) | (_, "") if token not in "[]{}" and token >= " ":
            return token if " " <= token < "\x7f" and token[0] not in '"\\' else _class(token)
    raise _UnspellableError


def _class(members: str) -> str:
    spelled = re.sub(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|.)|\[|&&", _class_escape, members)
    if spelled.startswith("^"):
        excluded = re.sub("^-", r"\\x2d", spelled[1:])
        return rf'([^"\\{excluded}]|\\.)'
    if re.search(f"[{spelled}]", '"\\'):
        raise _UnspellableError  # In JSON text these come escaped.
    return f"[{spelled}]"


def _class_escape(found: re.Match[str]) -> str:
    escaped = found[1] or ""
    if escaped in _CLASSES:
        return _CLASSES[escaped]
    if len(escaped) > 1 or escaped in ("t", "n", "r"):
        return found[0]
    if not escaped or escaped.isalnum() or not escaped.isascii():
        raise _UnspellableError
    return rf"\x{ord(escaped):02x}"


def _whole_matches(tokens: list[str]) -> Iterator[list[str]]:
    """For each alternative, the tokens that match a whole string if it matches anywhere."""
    for option in _alternatives(tokens):
        depths = _depths(option)
        if len(option) > 1 and option[0] == "(" and 0 not in depths[:-1]:
            yield from _whole_matches(option[1:-1])
            continue
        start = option[1:] if option[:1] == ["^"] else [_ANYTHING, *option]
        yield start[:-1] if option[-1:] == ["$"] else [*start, _ANYTHING]


def _alternatives(tokens: list[str]) -> list[list[str]]:
    options: list[list[str]] = [[]]
    for token, depth in zip(tokens, _depths(tokens), strict=True):
        if token == "|" and depth == 0:
            options.append([])
        else:
            options[-1].append(token)
    return options


def _depths(tokens: list[str]) -> list[int]:
    """How many groups are open after each token."""
    return list(itertools.accumulate((token == "(") - (token == ")") for token in tokens))
