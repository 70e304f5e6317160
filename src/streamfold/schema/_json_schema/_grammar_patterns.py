"""Respells a pattern for a llama.cpp grammar.

llama.cpp, and Ollama with it, turns a pattern into a grammar for the string's JSON text. It needs
both anchors, and knows few escapes: `\\d` stops Ollama's runner, and `(?:` its whole server. A dot
or a negated class there also takes the closing quote, after which the model writes what it likes.
"""

import itertools
import re
from collections.abc import Iterator

from ._patterns import MAX_PATTERN_CHARS, TOKEN, compiled_narrowly

MAX_GRAMMAR_REPEAT = 1000
"""llama.cpp writes a rule for each repeat, and refuses a grammar that comes to 2,000 of them."""

_MAX_DEPTH = 20
_REPEAT = re.compile(r"([*+?]|\{\d{1,3}(,\d{0,3})?\})\??")
_SPECIAL_GROUP = re.compile(r"(?<!\\)\(\?(?!:|P?<\w)")
_IN_CLASS = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|.)|\[|&&")
_CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r" \t\n\r"}
_ANCHORS = {"^": "^", "$": "$", r"\A": "^", r"\Z": "$", r"\z": "$"}
_ANYTHING = r'([^"\\]|\\.)*'


class _UnspellableError(Exception):
    pass


def anchored(pattern: str) -> str | None:
    """The same pattern as a grammar reads it, with `^` first and `$` last, if there is one.

    `^\\d+$|^none$` becomes `^([0-9]+|none)$`.
    """
    if len(pattern) > MAX_PATTERN_CHARS or _SPECIAL_GROUP.search(pattern):
        return None
    try:
        tokens = [_respelled(token) for token in TOKEN.findall(pattern)]
    except _UnspellableError:
        return None
    if not _is_balanced_and_shallow(tokens) or _repeats_too_often(tokens):
        return None
    options = list(_whole_matches(tokens))
    if any("^" in option or "$" in option for option in options):
        return None  # An anchor inside a group, as in (^a|b)c.
    texts = ["".join(option) for option in options]
    return f"^{texts[0]}$" if len(texts) == 1 else f"^({'|'.join(texts)})$"


def _respelled(token: str) -> str:
    if token in _ANCHORS:
        return _ANCHORS[token]
    if repeat := _REPEAT.fullmatch(token):
        return repeat[1]  # A lazy repeat matches the same strings.
    if token.startswith("("):
        return "("
    if token == ".":
        return _class(r"^\n")
    if token.startswith("[") and token.endswith("]"):
        return _class(token[1:-1])
    if token.startswith("\\") and len(token) == 2:
        return _escape(token)
    return _literal(token)


def _escape(token: str) -> str:
    symbol = token[1]
    if symbol in _CLASSES:
        return _class(token)
    if symbol.lower() in _CLASSES:
        return _class("^" + token.lower())
    return token if symbol in ".[]()|{}*+?" else _class(token)


def _literal(token: str) -> str:
    if len(token) > 1 or token in "[]{}\\" or token < " ":
        raise _UnspellableError
    is_plain = token < "\x7f" and token != '"'
    return token if is_plain else _class(token)


def _class(members: str) -> str:
    """The class with these members, where a negated one may also hold any of JSON's escapes."""
    if members.removeprefix("^")[:1] in ("", "]"):
        raise _UnspellableError  # JavaScript and Python read [] and []a] differently.
    spelled = _IN_CLASS.sub(_class_escape, members)
    if spelled.startswith("^"):
        excluded = re.sub("^-", r"\\x2d", spelled[1:])
        return rf'([^"\\{excluded}]|\\.)'
    regex = compiled_narrowly(f"[{spelled}]")
    if regex is None or regex.search('"\\'):
        raise _UnspellableError  # In JSON text these two come escaped.
    return f"[{spelled}]"


def _class_escape(found: re.Match[str]) -> str:
    escaped = found[1]
    if escaped is None:
        raise _UnspellableError  # A class inside a class, or an intersection.
    if escaped in _CLASSES:
        return _CLASSES[escaped]
    if len(escaped) > 1 or escaped in ("t", "n", "r"):
        return found[0]
    if escaped.isalnum() or not escaped.isascii():
        raise _UnspellableError
    return rf"\x{ord(escaped):02x}"


def _is_balanced_and_shallow(tokens: list[str]) -> bool:
    depths = [0, *_depths(tokens)]
    return depths[-1] == 0 and min(depths) == 0 and max(depths) <= _MAX_DEPTH


def _repeats_too_often(tokens: list[str]) -> bool:
    """Repeats inside one another multiply: `(a{50}){50}` comes to 2,500."""
    in_groups = [0]  # For each open group, the repeats in it so far.
    in_last = 0  # The repeats in what a repeat at this place would apply to.
    for token in tokens:
        if token == "(":
            in_groups.append(0)
        elif token == ")":
            in_last = in_groups.pop()
            in_groups[-1] += in_last
        elif token.startswith("{"):
            times = max(map(int, re.findall(r"\d+", token)))
            repeats = times * (in_last + 1)
            if repeats > MAX_GRAMMAR_REPEAT:
                return True
            in_groups[-1] += repeats
        else:
            in_last = 0
    return False


def _whole_matches(tokens: list[str]) -> Iterator[list[str]]:
    """For each alternative, the tokens that match a whole string if it matches anywhere."""
    for option in _alternatives(tokens):
        is_one_group = len(option) > 1 and option[0] == "(" and 0 not in _depths(option)[:-1]
        if is_one_group:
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
