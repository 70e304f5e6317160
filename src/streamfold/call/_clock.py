"""A call's time-outs: how long each wait may take, and which limit has run out."""

import math
from typing import Final, final

import attrs

from .._requests import Timeouts
from ._steps import Read

_LINGER_SECONDS: Final = 3.0
"""How long the usage and the stream's last marker may take, once the finish reason has come."""
_SHORTEST_WAIT: Final = 0.001  # To most libraries, a time-out of 0 means something else.


@final
class CallClock:
    """It has no time of its own. A wait runs from a `Send` or a `Read` until the next step."""

    def __init__(self, timeouts: Timeouts) -> None:
        self.is_waiting = False
        self.awaits_token = False
        """The current request has brought no content yet."""
        self._timeouts = timeouts
        # Copies, since compiled code is slow to read an attrs class.
        self._read: float | None = timeouts.read
        self._first_token: float | None = timeouts.first_token
        self._total: float | None = timeouts.total
        self._usual_read = Read(timeouts.read)
        self._started: float | None = None
        self._sent_at: float | None = None
        """When the request went out, until the wait for its headers has been counted."""
        self._last_step = 0.0
        self._allowed: float | None = timeouts.read
        self._limit = "read"
        """Which limit gave the current wait its `_allowed` seconds."""
        self._waited = 0.0
        """For the current request, in all."""
        self._stalled = 0.0
        """Since the reply last grew."""
        self._lingered: float | None = None
        """Since the finish reason, if that has come."""

    def seconds_since_start(self, now: float) -> float:
        return 0.0 if self._started is None else now - self._started

    def seconds_left(self, now: float) -> float:
        """Of `Timeouts.total`."""
        return math.inf if self._total is None else self._total - self.seconds_since_start(now)

    def has_time_for(self, seconds: float, now: float) -> bool:
        """Whether `Timeouts.total` leaves any time after a sleep of this length."""
        return self._total is None or seconds < self.seconds_left(now)

    def begin_request(self, now: float) -> Timeouts:
        """Returns the time-outs for a `Send`, which are shorter if another limit is nearer."""
        if self._started is None:
            self._started = now
        self._sent_at = None
        self._waited = self._stalled = 0.0
        self._lingered = None
        self.awaits_token = True
        seconds = self.begin_read(now).seconds
        self._sent_at = now
        timeouts = self._timeouts
        if seconds is None or self._limit == "read":
            return timeouts
        connect = min(timeouts.connect or seconds, seconds)
        return attrs.evolve(timeouts, connect=connect, silence=seconds)

    def note_response(self, now: float | None) -> None:
        """The headers have come. Without `now`, the next step tells when."""
        self.is_waiting = False
        if now is not None:
            self._count_headers(now)

    def begin_read(self, now: float) -> Read:
        if self._sent_at is not None:
            self._count_headers(now)
        self.is_waiting = True
        self._last_step = now
        self._allowed = self._read
        self._limit = "read"
        if self._first_token is not None and self.awaits_token:
            self._tighten("first_token", self._first_token - self._waited)
        if self._total is not None:
            self._tighten("total", self.seconds_left(now))
        if self._lingered is not None:
            self._tighten("linger", _LINGER_SECONDS - self._lingered)
        return self._usual_read if self._limit == "read" else Read(self._allowed)

    def end_wait(self, now: float, has_grown: bool, is_finished: bool) -> bool:
        """Count a wait, after which the reply may have grown, or have its finish reason.

        Returns false if, as after most reads, there can be no `overrun` but that of `first_token`.
        """
        if self._sent_at is not None:
            self._count_headers(now)
        seconds = now - self._last_step
        self.is_waiting = False
        self._last_step = now
        self._waited += seconds
        self._stalled = 0.0 if has_grown else self._stalled + seconds
        if not is_finished:
            self._lingered = None
        elif self._lingered is None:
            self._lingered = 0.0
        else:
            self._lingered += seconds
        return is_finished or not has_grown or self._total is not None

    def overrun(self, now: float) -> TimeoutError | None:
        """The error for a limit that has run out, though no single wait took too long."""
        if not self.has_time_for(0.0, now):
            return self.error_for("total")
        if self._lingered is not None and self._lingered >= _LINGER_SECONDS:
            return self.error_for("linger")
        first_token = self._first_token
        if first_token is not None and self.awaits_token and self._waited >= first_token:
            return self.error_for("first_token")
        return self._timeouts.progress_error(self._stalled) if self._stalled > 0 else None

    def timeout_if_due(self, now: float) -> TimeoutError | None:
        """The error for the current wait, if that has taken all of its time."""
        allowed = self._allowed
        is_due = self.is_waiting and allowed is not None and now - self._last_step >= allowed
        return self.timeout() if is_due else None

    def timeout(self) -> TimeoutError:
        """The error for the current wait, once its time is up."""
        return self.error_for(self._limit)

    def error_for(self, limit: str) -> TimeoutError:
        timeouts = self._timeouts
        if limit == "total":
            return TimeoutError(f"the call took more than {timeouts.total:g} s (Timeouts.total)")
        if limit == "first_token":
            seconds = timeouts.first_token
            return TimeoutError(f"no content came within {seconds:g} s (Timeouts.first_token)")
        if limit == "linger":
            return TimeoutError("the stream stayed open after its finish reason")
        return timeouts.read_error() if timeouts.read else TimeoutError()

    def _count_headers(self, now: float) -> None:
        if self._sent_at is not None:
            self._waited += now - self._sent_at
            self._sent_at = None
            self._last_step = now

    def _tighten(self, limit: str, seconds_left: float) -> None:
        if self._allowed is None or seconds_left < self._allowed:
            self._allowed = max(seconds_left, _SHORTEST_WAIT)
            self._limit = limit
