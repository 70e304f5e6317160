"""What every response does for the app's generator when its events are no longer wanted.

A generator at a `yield` is closed. One that waits is interrupted once, unless it may be cleaning
up already. Its `finally` then runs like any other code, for up to `CLEAN_UP_SECONDS`.
"""

import logging
import math
import sys
import weakref
from collections.abc import Callable
from typing import Any

from streamfold.pacing import Pacer

CLEAN_UP_SECONDS = 30.0  # Long enough for a model call, such as one that gives the chat a title.
CLOSING_SECONDS = 5.0  # How long a caller that closes or stops a response waits for the clean-up.
WAKING_SECONDS = 0.25  # For a reader to notice that it is done. A wait in the app may never end.

log = logging.getLogger("streamfold_io.serve")


class Activity:
    """What the app's generator is doing, as far as its events and its model calls show."""

    def __init__(self, pacer: Pacer[Any]) -> None:
        self._pacer = pacer
        # Weak, so that a stream which the generator drops is still closed by being collected.
        self._latest_stream: Callable[[], Any] = lambda: None
        self.is_stopped = False
        """The user has asked for the model to stop, and has not merely left."""
        self.is_cleaning_up = False
        """It began a call in an `except` or a `finally`, and has yielded nothing since."""

    def note_stream(self, stream: Any) -> None:
        """The generator is about to wait for this stream. It runs in the generator's own stack."""
        if stream is not self._latest_stream():
            self._latest_stream = weakref.ref(stream)
            self.is_cleaning_up = sys.exception() is not None

    def open_stream(self) -> Any:
        """The model's stream that the generator last waited for, unless that has ended."""
        stream = self._latest_stream()
        if stream is not None and stream._is_open:
            return stream
        return None

    def grace_seconds(self) -> float:
        """As the pacer's, which knows only the events, and so not that a call has failed."""
        open_stream = self.open_stream()
        if self.is_stopped and open_stream is not None and open_stream._is_iterated:
            return 0  # It is more of the answer, such as a second draft or a fallback's.
        latest_stream = self._latest_stream()
        call_has_failed = latest_stream is not None and latest_stream._has_failed
        grace = self._pacer.grace_seconds
        if call_has_failed or self.is_cleaning_up or grace == math.inf:
            return math.inf
        return grace if open_stream is None else 0


def log_failures(pacer: Pacer[Any]) -> None:
    """The client was told only the kind of error. Raising it now would break a finished body."""
    if pacer.peer_error is not None:
        log.warning("a streamed response failed: %r", pacer.peer_error)
    if pacer.app_error is not None:
        log.error("the app raised while it streamed a response", exc_info=pacer.app_error)


def log_overrun() -> None:
    log.error(
        "the app's generator was still cleaning up %g seconds after its response had ended early, "
        "and is being interrupted",
        CLEAN_UP_SECONDS,
    )
