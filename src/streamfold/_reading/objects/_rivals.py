"""Searches the prose around an answer for anything that could be another answer.

The prose is not parsed, since a correction is often not JSON: `{n: 2}`, `[b, c]`, `[False]`. It is
searched for what any such value would need. Each search reads the prose once.

The prose comes with the answer and its repeats masked, so that every position is as in the text.
"""

import re
from collections.abc import Iterator
from typing import Final, TypeAlias, final

import msgspec

from ..._base.json.tags import tag_at
from ._edges import is_citation
from ._layout import Value
from ._shape import AnswerShape

Problem: TypeAlias = tuple[str, int]
"""Why the text has no answer, and where."""

MASK: Final = "\0"

_GIVES_VALUE: Final = r"[:\uff1a=](?!\s*+[}=:])"
_find_brace_signs: Final = re.compile(
    rf"""(?P<character>(?<!\w)(?P<mark>['"`])[{{}}](?P=mark)(?!\w))  # Prose about a brace: '{{'.
      | (?P<latex>\\\{{|[_^]\{{|\\(?:text|math)[a-z]{{0,9}}\{{)
      | (?P<opening>[{{\uff5b])
      | (?P<closing>\\?[}}\uff5d])
      | "(?P<double_quoted>[^"{{}}\n]*+)"\s*+{_GIVES_VALUE}
      | ['`\u2018\u201c](?P<quoted>[^"'`\u2018\u2019\u201c\u201d{{}}\n]*+)['`\u2019\u201d]
        \s*+{_GIVES_VALUE}
      | (?<![<>!=:])(?P<bare>{_GIVES_VALUE})
    """,
    re.VERBOSE,
).finditer
_find_quoted_keys: Final = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*+:)?').findall
_split_members: Final = re.compile(r"[,;\n\uff0c]").split
_is_one_word: Final = re.compile(r"[\w.-]++").fullmatch
_find_ascii_words: Final = re.compile(r"\w+", re.ASCII).findall
_drop_punctuation: Final = re.compile(r"[\W_]+").sub

_find_square_brackets: Final = re.compile(
    r"""(?P<harmless>
          \\[][]  # LaTeX.
        | \[[^][\n]*+\]\([^\s()]*+\)  # A link.
        | \[\^\w++\] | [-*][ ]\[[ xX]\]  # A footnote, or a checkbox.
        | (?<=\w)(?:\[[^][,\n]*+\])++  # A subscript, as in `rows[0]`.
        | \[[^][(),\n]++,[^][(),\n]++\)(?![^[\n]*\])  # An interval, as in `[0, 1)`.
        )
      | \[[^][\n]*+\] | [\[\uff3b]
    """,
    re.VERBOSE | re.ASCII,
).finditer
# A square bracket that is not closed, or not opened, on its line may be an array around the answer.
# LaTeX's `\[` and an interval such as `[0, 1)` are not.
_find_unpaired_bracket: Final = re.compile(
    r"(?<!\\)\[(?=[^][)\n]*+$)|^[^][({}\n]*+(?<!\\)\]", re.MULTILINE
).search
_find_quote: Final = re.compile(r"""["\u201c\u2018]|(?<!\w)'""", re.ASCII).finditer
_find_number: Final = re.compile(r"-?\d++(?:\.\d++)?+(?:[eE][+-]?\d++)?+", re.ASCII).finditer
_find_boolean: Final = re.compile(r"\b(?:true|false)\b", re.ASCII | re.IGNORECASE).finditer
_decode_elements: Final = msgspec.json.Decoder(list[msgspec.Raw]).decode


@final
class Keys:
    """The keys that an answer could have. `due_date`, `dueDate` and `Due date` count as one."""

    def __init__(self, names: set[str], takes_any: bool) -> None:
        self._names = {_plain_name(name) for name in names}
        self._takes_any = takes_any

    def has(self, name: str, is_double_quoted: bool) -> bool:
        if len(self._names) == 0 or (self._takes_any and is_double_quoted):
            return True
        if is_double_quoted:
            name = _unescaped(name)
        return _plain_name(name) in self._names

    def ends(self, words: str) -> bool:
        """Whether the words before a colon, such as "a: 1, the total", end in one of the keys."""
        member = _split_members(words)[-1]
        spellings = [member, *member.split()[-1:], *_find_ascii_words(member)[-1:]]
        return any(self.has(spelling, False) for spelling in spellings)


def find_rival(prose: str, answer: Value, json: str, shape: AnswerShape) -> Problem | None:
    """`json` is the answer's text. `answer.start` is where it is in `prose`."""
    if not answer.is_container() and answer.opener != "n":  # A null stands in for a container.
        return _find_rival_scalar(prose, answer, json)
    keys = Keys(shape.keys() | _keys_in(json), shape.takes_any_key())
    problem = find_rival_braces(prose, keys, answer.start)
    if problem is None and answer.opener != "{":
        problem = _find_rival_brackets(prose, json, shape)
    if problem is None and not answer.is_fenced:
        bracket = _find_unpaired_bracket(prose)
        if bracket is not None:
            return "a square bracket may be an array around the answer", bracket.end() - 1
    return problem


def _correction(prose: str, start: int, stop: int) -> Problem:
    return f"{prose[start:stop]!r:.40} outside the answer may be a correction", start


def _find_rival_scalar(prose: str, answer: Value, json: str) -> Problem | None:
    if answer.opener == '"':
        signs = _find_quote(prose)
    elif answer.opener in "tf":
        signs = _find_boolean(prose)
    else:
        signs = _find_number(prose)
    for sign in signs:
        if sign.group() != json:
            return _correction(prose, sign.start(), sign.end())
    return None


@final
class _Brace:
    """A brace in the prose that has not closed yet."""

    def __init__(self, start: int, is_latex: bool) -> None:
        self.start = start
        self.is_latex = is_latex
        """As in `\\sum_{n=1}` or `\\{x : x > 0\\}`, where only a key in quotes counts."""
        self.has_member = False


def find_rival_braces(prose: str, keys: Keys, answer_start: int) -> Problem | None:
    """Braces that give a value to one of the keys, or an object of which the answer is a piece."""
    braces: list[_Brace] = []
    loose_key = -1  # Where a key stood outside all braces, as in `"total": 42}`.
    previous_stop = 0
    for sign in _signs_in(prose):
        if previous_stop <= answer_start < sign.start():
            problem = _object_around(braces)
            if problem is not None:
                return problem
        words = prose[previous_stop : sign.start()]
        previous_stop = sign.end()
        kind = sign.lastgroup
        if kind == "opening" or kind == "latex":
            braces.append(_Brace(sign.start(), kind == "latex"))
        elif kind == "closing":
            if len(braces) > 0:
                braces.pop()
            elif loose_key >= 0:
                return _correction(prose, loose_key, sign.end())
            elif words.rstrip().endswith(MASK):
                return "'}' outside the answer may end an object around it", sign.start()
        elif len(braces) == 0:
            if kind != "bare" or keys.ends(words):
                loose_key = sign.start()
        elif _gives_key_a_value(braces[-1], sign, words, keys):
            return _correction(prose, braces[-1].start, sign.end())
    return _object_around(braces) if previous_stop <= answer_start else None


def _signs_in(prose: str) -> Iterator[re.Match[str]]:
    """Its braces and keys, without the braces that it only speaks of."""
    return (sign for sign in _find_brace_signs(prose) if sign.lastgroup != "character")


def _gives_key_a_value(brace: _Brace, sign: re.Match[str], words: str, keys: Keys) -> bool:
    """Take a member of `brace`. `words` led up to `sign`, and end in the key if it is bare."""
    kind = sign.lastgroup or ""
    if kind == "bare" and brace.is_latex:
        return False
    if kind == "bare":
        brace.has_member = brace.has_member or _may_be_bare_key(words, sign.group())
        return keys.ends(words)
    brace.has_member = True
    return keys.has(sign[kind], kind == "double_quoted")


def _may_be_bare_key(words: str, sign: str) -> bool:
    """Unlike `2$ so x` before the `=` in `$\\frac{1}{2$ so x = 3`, where a brace was forgotten."""
    return sign != "=" or _is_one_word(words.strip()) is not None


def _object_around(open_braces: list[_Brace]) -> Problem | None:
    for brace in open_braces:
        if brace.has_member:
            return "the answer may be only a piece of the object that opens", brace.start
    return None


def _find_rival_brackets(prose: str, json: str, shape: AnswerShape) -> Problem | None:
    """Square brackets that could hold what the list holds."""
    openers = _openers_of_elements(json)
    has_only_objects = shape.lists_only_objects() or (openers == {"{"} and shape.lists_anything())
    has_numbers = len(openers) == 0 or not openers.isdisjoint("-0123456789")
    takes_citations = shape.may_list_numbers() and (has_numbers or not shape.lists_anything())
    for sign in _find_square_brackets(prose):
        brackets = sign.group()
        if sign.lastgroup == "harmless" or tag_at(prose, sign.start(), True):  # Such as `[eos]`.
            continue
        if is_citation(brackets):
            is_rival = takes_citations
        elif has_only_objects:
            # Only `[]` is left to find, since any object was judged by its keys.
            is_rival = brackets[1:-1].strip() == "" and len(brackets) > 1
        else:
            is_rival = True
        if is_rival:
            return _correction(prose, sign.start(), sign.end())
    return None


def _openers_of_elements(json: str) -> set[str]:
    try:
        return {chr(memoryview(element)[0]) for element in _decode_elements(json)}
    except (msgspec.DecodeError, RecursionError):  # It is a null, or too deep.
        return set()


def _keys_in(json: str) -> set[str]:
    """The keys at any depth."""
    return {_unescaped(string[1:-1]) for string, colon in _find_quoted_keys(json) if colon}


def _unescaped(name: str) -> str:
    if "\\" not in name:
        return name
    try:
        return msgspec.json.decode(f'"{name}"', type=str)
    except ValueError:
        return name


def _plain_name(name: str) -> str:
    return _drop_punctuation("", name).casefold() or name
