"""Where the text of a later response meets the text that has been shown, so that none comes twice.

A seam sits on one block, and sees its deltas until it has let the first new text through.
"""

from collections.abc import Callable
from typing import Final, final

from .._errors import TruncatedError

_OPENING_CHARS: Final = 16
_FEWEST_DISTINCT_CHARS: Final = 4


class Seam:
    """This one lets everything through."""

    def __init__(self) -> None:
        self.is_passed = False

    def take(self, delta: str) -> str:
        """What is new in this delta."""
        self.is_passed = len(delta) > 0
        return delta

    def finish(self) -> str:
        """The block is ending. Returns any text that was held back."""
        self.is_passed = True
        return ""

    def note_reasoning(self) -> None:
        """The response begins with reasoning, and not with more of this block."""


@final
class PrefillSeam(Seam):
    """The model was given `prefill`, which is the text so far less the `space` at its end.

    Shown "The sea ", it gets "The sea" and writes " is deep", of which "is deep" is new. A server
    that `echoes` writes "The sea is deep". Any other that does so has begun a new answer.
    """

    def __init__(self, prefill: str, space: str, echoes: bool) -> None:
        super().__init__()
        self.was_ignored = False
        self._echo = prefill if echoes else ""
        self._echoed = 0
        self._opening = "" if echoes else _telling_opening(prefill)
        self._held = ""
        self._space = space

    def take(self, delta: str) -> str:
        if self._echoed < len(self._echo):
            delta = self._skip_echo(delta)
        if len(self._opening) > 0:
            delta = self._hold_if_like_opening(delta)
        return self._skip_space(delta)

    def finish(self) -> str:
        held = self._skip_space(self._held)
        self.is_passed = True
        return held

    def note_reasoning(self) -> None:
        raise self.refuse_response()

    def _skip_echo(self, delta: str) -> str:
        expected = self._echo[self._echoed : self._echoed + len(delta)]
        if not delta.startswith(expected):
            raise self.refuse_response()
        self._echoed += len(expected)
        return delta[len(expected) :]

    def _hold_if_like_opening(self, delta: str) -> str:
        text = self._held + delta
        words = text.lstrip()
        if words.startswith(self._opening):
            raise self.refuse_response()
        # White space alone can't be held for ever.
        if self._opening.startswith(words) and len(text) < 4 * _OPENING_CHARS:
            self._held = text
            return ""
        self._opening = self._held = ""
        return text

    def _skip_space(self, delta: str) -> str:
        same = _shared_start(delta, self._space)
        self._space = self._space[same:]
        new = delta[same:]
        if len(self._space) > 0:
            # The model has chosen other white space. What was shown stands, and a line break too.
            new = new.lstrip(" ")
        self.is_passed = len(new) > 0
        return new

    def refuse_response(self) -> TruncatedError:
        """Note that this response does not go on from the prefill. Returns the error to raise."""
        self.was_ignored = True
        self._held = ""
        return TruncatedError("the model began a new answer, and did not go on with the last one")


@final
class TokenSeam(Seam):
    """The model goes on from a continuation token, after which `shown` had already come.

    It may write the same again, or not. Then `take_back` gets the number of characters to drop.
    """

    def __init__(self, shown: str, take_back: Callable[[int], None]) -> None:
        super().__init__()
        self._shown = shown
        self._repeated = 0
        self._take_back = take_back

    def unconfirmed(self) -> int:
        """How many characters at the end of the block this response has not reached yet."""
        return len(self._shown) - self._repeated

    def take(self, delta: str) -> str:
        same = _shared_start(delta, self._shown[self._repeated : self._repeated + len(delta)])
        self._repeated += same
        if same < len(delta):
            self.finish()
        return delta[same:]

    def finish(self) -> str:
        self.is_passed = True
        unconfirmed = self.unconfirmed()
        self._repeated = len(self._shown)
        if unconfirmed > 0:
            self._take_back(unconfirmed)
        return ""


def _telling_opening(text: str) -> str:
    """The start of the text, unless a model that goes on might well write the same, as `[[`."""
    words = text.lstrip()
    opening = words[:_OPENING_CHARS]
    is_refrain = words.find(opening, 1) >= 0
    return "" if is_refrain or len(set(opening)) < _FEWEST_DISTINCT_CHARS else opening


def _shared_start(first: str, second: str) -> int:
    """How many characters at the start of both are the same."""
    size = 0
    while size < len(first) and size < len(second) and first[size] == second[size]:
        size += 1
    return size
