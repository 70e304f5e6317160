"""Whether to send a request again, and when."""

import math
from collections.abc import Mapping

import attrs

from .._base.error_kinds import find_retry_after
from .._errors import MisuseError, ProviderError, StreamfoldError, TransportError


@attrs.frozen
class RetryPolicy:
    """Back-off for failures before any content. The defaults are those of OpenAI's SDK."""

    retries: int = 2
    """Attempts after the first."""

    first_delay: float = attrs.field(default=0.5, kw_only=True)
    """Seconds before the first retry. Each later one waits twice as long."""

    max_delay: float = attrs.field(default=8.0, kw_only=True)
    """Where the doubling stops."""

    max_server_delay: float = attrs.field(default=120.0, kw_only=True)
    """If the server asks for a longer wait than this, give up instead."""

    def __attrs_post_init__(self) -> None:
        if type(self.retries) is not int or self.retries < 0:
            raise MisuseError(f"retries must be an integer, 0 or more, not {self.retries!r}")
        for name in ("first_delay", "max_delay", "max_server_delay"):
            seconds = getattr(self, name)
            if not isinstance(seconds, int | float) or not 0 <= seconds < math.inf:
                raise MisuseError(f"RetryPolicy.{name} must be 0 or more seconds, not {seconds!r}")

    def delay(
        self,
        error: StreamfoldError,
        *,
        attempts: int,
        jitter: float,
        headers: Mapping[str, str] | None = None,
        now: float | None = None,
    ) -> float | None:
        """Seconds to wait before the next attempt, or `None` to give up and raise `error`.

        `attempts` counts those made so far, and `jitter` is a random number from 0 to 1. A wait
        that `headers` ask for at the Unix time `now` takes the place of `error.retry_after`.
        """
        if attempts > self.retries or not error.retryable:
            return None
        if isinstance(error, ProviderError):
            asked = find_retry_after(headers or {}, now) or error.retry_after
            if asked:
                return asked if asked <= self.max_server_delay else None
        elif not isinstance(error, TransportError):
            return None  # A stream that broke may have shown content, which would come twice.
        doublings = min(attempts - 1, 64)
        back_off = min(self.first_delay * 2.0**doublings, self.max_delay)
        return back_off * (1 - jitter / 4)
