"""The ways into the grammar: previews of text in pieces or cut short, and a check of a whole."""

import copy
import sys
from collections.abc import Iterator
from typing import Any, Final, NoReturn, final

import msgspec

from ..._base.json.scan import COMMA, is_json
from ..._base.json.text import TextBuffer
from ..._base.limits import DEFAULT_LIMITS, Limits
from ..._errors import InvalidJSONError, LimitError, MisuseError
from ._grammar import Grammar
from ._snapshot import Partial
from ._tree import Sketch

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
    """Texts that, if they are JSON, have the preview as their value."""
    data = sketch.data
    closers = sketch.closers
    cut = sketch.last_sign()
    if len(data) - cut > _SHORT_TAIL_BYTES and sketch.ends_in_string:
        yield data + b'"' + closers
    elif len(data) - cut > _SHORT_TAIL_BYTES and data.endswith(b'"'):
        yield data + closers
    if cut < 0 or len(closers) == 0:
        yield data
    elif data[cut] in b"]}":
        yield data[: cut + 1] + closers
    else:
        # The grammar says what shows of the last member or element.
        opener = "{" if closers.startswith(b"}") else "["
        last = _preview_of(opener + data[cut + 1 :].decode(errors="surrogatepass"), limits)
        if last:
            yield data[: cut + 1] + msgspec.json.encode(last)[1:-1] + closers
        elif data[cut] != COMMA:
            yield data[: cut + 1] + closers
        else:
            yield data[:cut] + closers


@final
class LazyPreview:
    """Previews of a growing text that cost nothing until one is asked for.

    Read in order, they need one parse. The first step backwards starts a second, which keeps the
    snapshot of every delta that it passes.
    """

    def __init__(self, text: TextBuffer, limits: Limits) -> None:
        self._text = text
        self._limits = limits
        self._ends: list[int] = []
        self._parser: PartialParser | None = None
        self._passed = 0
        self._kept: list[Partial[Any] | None] | None = None

    def end_delta(self) -> int:
        """Note that a delta ends here, and return the number by which `at` knows it."""
        self._ends.append(self._text.size())
        return len(self._ends) - 1

    def at(self, delta: int) -> Partial[Any] | None:
        """The preview of the text up to the end of a delta. Raises `LimitError`."""
        kept = self._kept
        if kept is not None and delta < self._passed:
            return kept[delta]
        if self._parser is None or delta < self._passed:
            kept = self._kept = None if self._parser is None else []
            self._parser = PartialParser(limits=self._limits)
            self._passed = 0
        partial = None
        while self._passed <= delta:
            start = self._ends[self._passed - 1] if self._passed > 0 else 0
            piece = self._text.slice(start, self._ends[self._passed])
            partial = self._parser.feed(piece) or self._parser.partial
            self._passed += 1
            if kept is not None:
                kept.append(partial)
        return partial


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


def invalid_json(reason: str, text: str, at: int) -> InvalidJSONError:
    return InvalidJSONError(reason, text.count("\n", 0, at) + 1, at - text.rfind("\n", 0, at))
