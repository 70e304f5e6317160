"""Ends a blocking wait that its library would let go on for longer."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic


class Alarm:
    """Calls `ring` from a thread of its own if a wait takes too long. It rings at most once.

    One thread serves all the waits of a request, since a timer for each read would cost more than
    parsing what the read brings.
    """

    def __init__(self, ring: Callable[[], object]) -> None:
        self.has_rung = False
        self._ring = ring
        self._changed = threading.Condition()
        self._deadline = math.inf
        self._wakes_at = math.inf
        self._is_stopped = False
        threading.Thread(target=self._watch, name="streamfold-alarm", daemon=True).start()

    @contextmanager
    def after(self, seconds: float) -> Iterator[None]:
        with self._changed:
            self._deadline = monotonic() + seconds
            if self._deadline < self._wakes_at:
                self._changed.notify()
        try:
            yield
        finally:
            with self._changed:
                self._deadline = math.inf

    def stop(self) -> None:
        with self._changed:
            self._is_stopped = True
            self._changed.notify()

    def _watch(self) -> None:
        with self._changed:
            while not self._is_stopped:
                self._wakes_at = self._deadline
                seconds = self._deadline - monotonic()
                if seconds <= 0:
                    self.has_rung = True
                    self._ring()
                    return
                self._changed.wait(min(seconds, threading.TIMEOUT_MAX))
