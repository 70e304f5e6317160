"""The ways into the grammar: previews of text in pieces or cut short, and a check of a whole."""

import copy
import sys
from collections.abc import Iterator
from typing import Any, Final, NoReturn, final

import msgspec

from ..._base.json.cursor import Cursor
from ..._base.json.scan import COMMA, is_json
from ..._base.limits import DEFAULT_LIMITS, Limits
from ..._errors import InvalidJSONError, LimitError, MisuseError
from ._grammar import Grammar
from ._sketch import Sketch
from ._snapshot import Partial
from ._tree import Tree

_SHORT_TAIL_BYTES: Final = 200
_decode: Final = msgspec.json.Decoder().decode


@final
class PartialParser:
    """Text in, snapshots out. Bad JSON only stops the previews; a limit raises `LimitError`."""

    def __init__(self, *, limits: Limits = DEFAULT_LIMITS) -> None:
        if type(self) is not PartialParser:
            # Compiled classes refuse it, so both builds do.
            raise TypeError("a parser can't be subclassed; keep one in an attribute instead")
        self._grammar = Grammar(limits)
        self._refusal: BaseException | None = None
        self._is_finished = False

    def __reduce__(self) -> NoReturn:
        raise TypeError("a parser can't be copied or pickled; its snapshots can")

    @property
    def partial(self) -> Partial[Any] | None:
        """A snapshot of this moment, or `None` if nothing shows yet."""
        return self._grammar.tree.snapshot()

    def feed(self, text: str) -> Partial[Any] | None:
        """Read the next piece, and return a snapshot if the value changed."""
        self._raise_if_failed()
        if self._is_finished:
            raise MisuseError("text was fed after finish()")
        try:
            self._grammar.feed(text)
        except BaseException as error:
            # The error itself holds this frame, and would keep the parser alive in a cycle.
            self._refusal = copy.copy(error)
            raise
        return self._grammar.tree.take_change()

    def finish(self) -> Partial[Any] | None:
        """End the text. That completes a number at the root, which nothing else can."""
        self._raise_if_failed()
        self._is_finished = True
        self._grammar.finish()
        return self._grammar.tree.take_change()

    def _raise_if_failed(self) -> None:
        if self._refusal is not None:
            raise copy.copy(self._refusal)


def guided_parser(limits: Limits, cursor: Cursor | None) -> PartialParser:
    """A parser whose previews go by a schema, as those of an answer do."""
    parser = PartialParser(limits=limits)
    parser._grammar = Grammar(limits, Tree(limits, cursor))
    return parser


def parse_partial_json(text: str, default: Any = None, *, limits: Limits = DEFAULT_LIMITS) -> Any:
    """The preview of JSON text that may be cut short, or `default` if nothing shows."""
    sketch = Sketch(text)
    if sketch.is_surely_within(limits):
        for closed in _ways_to_close(sketch, limits):
            try:
                return _decode(closed)
            except (ValueError, RecursionError):
                pass
    return _preview_of(text, limits, default)


def read_whole(text: str, limits: Limits) -> Grammar:
    grammar = Grammar(limits)
    grammar.feed(text)
    grammar.finish()
    return grammar


def _preview_of(text: str, limits: Limits, default: Any = None) -> Any:
    partial = read_whole(text, limits).tree.snapshot()
    return default if partial is None else partial.value


def _ways_to_close(sketch: Sketch, limits: Limits) -> Iterator[bytes]:
    """Texts that, if they are JSON, have the preview as their value. The cheapest comes first."""
    data = sketch.data
    closers = sketch.closers
    last_sign = sketch.last_sign()
    if len(data) - last_sign > _SHORT_TAIL_BYTES:  # A long string is too slow for the grammar.
        if sketch.ends_in_string:
            yield data + b'"' + closers
        elif data.endswith(b'"'):
            yield data + closers
    if last_sign < 0 or len(closers) == 0:
        yield data
    elif data[last_sign] in b"]}":
        yield data[: last_sign + 1] + closers
    else:
        yield _with_last_member_previewed(sketch, last_sign, limits) + closers


def _with_last_member_previewed(sketch: Sketch, last_sign: int, limits: Limits) -> bytes:
    """The text, with only as much of its last member or element as the grammar would show.

    `[1, "ab` gives `[1,"ab"`, and `[1, tr` gives `[1`.
    """
    data = sketch.data
    opener = "{" if sketch.closers.startswith(b"}") else "["
    last_text = data[last_sign + 1 :].decode(errors="surrogatepass")
    last_alone = _preview_of(opener + last_text, limits)
    if last_alone:
        return data[: last_sign + 1] + msgspec.json.encode(last_alone)[1:-1]
    if data[last_sign] == COMMA:
        return data[:last_sign]
    return data[: last_sign + 1]


def check_json(text: str, limits: Limits = DEFAULT_LIMITS) -> None:
    """Raise `InvalidJSONError` or `LimitError` unless the text may go to a schema."""
    is_valid = is_json(text)
    is_short = len(text) <= min(limits.max_depth, limits.max_values, limits.max_number_digits)
    if is_valid and (is_short or Sketch(text).is_surely_within(limits)):
        return
    grammar = read_whole(text, limits)
    if not is_valid and grammar.problem:
        raise invalid_json(grammar.problem, text, grammar.problem_at)
    if not is_valid:  # Good JSON, but deeper than the interpreter can recurse.
        raise LimitError("max_depth", sys.getrecursionlimit())


def invalid_json(reason: str, text: str, position: int) -> InvalidJSONError:
    line = text.count("\n", 0, position) + 1
    column = position - text.rfind("\n", 0, position)
    return InvalidJSONError(reason, line, column)
