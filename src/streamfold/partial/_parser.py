"""Previews of JSON text that arrives in pieces."""

from __future__ import annotations

from typing import Any, final

from .._errors import MisuseError
from .._limits import DEFAULT_LIMITS, Limits
from ._grammar import Grammar
from ._snapshot import Partial


@final
class PartialParser:
    """Text in, snapshots out. Bad JSON only stops the previews; a limit raises `LimitError`."""

    def __init__(self, *, limits: Limits = DEFAULT_LIMITS) -> None:
        self._grammar = Grammar(limits)
        self._refusal: BaseException | None = None

    @property
    def partial(self) -> Partial | None:
        """A snapshot of this moment, or `None` if nothing shows yet."""
        return self._grammar.document.snapshot()

    def feed(self, text: str) -> Partial | None:
        """Read the next piece, and return a snapshot if the value changed."""
        if self._refusal is not None:
            raise self._refusal
        try:
            self._grammar.feed(text)
        except BaseException as error:
            self._refusal = error
            raise
        return self._grammar.document.take_change()

    def finish(self) -> Partial | None:
        """End the text. That completes a number at the root, which nothing else can."""
        if self._refusal is None:
            self._refusal = MisuseError("text was fed after finish()")
            self._grammar.finish()
        elif not isinstance(self._refusal, MisuseError):
            raise self._refusal
        return self._grammar.document.take_change()


def parse_partial_json(text: str, default: Any = None, *, limits: Limits = DEFAULT_LIMITS) -> Any:
    """The preview of JSON text that may be cut short, or `default` if nothing shows."""
    parser = PartialParser(limits=limits)
    parser.feed(text)
    parser.finish()
    partial = parser.partial
    return default if partial is None else partial.value
