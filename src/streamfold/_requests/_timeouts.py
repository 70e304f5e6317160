"""How long a provider may keep a caller waiting."""

import math

import attrs

from .._errors import MisuseError


@attrs.frozen(kw_only=True)
class Timeouts:
    """Seconds, or `None` for no limit. But for `total`, only waiting for the server counts."""

    connect: float | None = 10.0
    """To open a connection, and again for its TLS handshake."""

    silence: float | None = 600.0
    """Without a single byte. Some models think for minutes before they send one."""

    progress: float | None = 1800.0
    """Without the reply growing, as when only keep-alives come."""

    first_token: float | None = None
    """From each request until its first text, reasoning or call. It is retried."""

    total: float | None = None
    """For the whole call, with its retries, resumes and reasks, and your time between events."""

    def __attrs_post_init__(self) -> None:
        for name, seconds in attrs.asdict(self).items():
            is_positive = isinstance(seconds, int | float) and 0 < seconds < math.inf
            if seconds is not None and not is_positive:
                raise MisuseError(
                    f"Timeouts.{name} must be a positive number of seconds or None, not {seconds!r}"
                )

    @property
    def read(self) -> float | None:
        """The longest wait for one read. Silence is no progress either, so both limits apply."""
        return min(filter(None, [self.silence, self.progress]), default=None)

    def read_error(self) -> TimeoutError:
        """The cause to report when a read took longer than `read`."""
        name = "silence" if self.read == self.silence else "progress"
        return TimeoutError(f"the server sent nothing for {self.read:g} s (Timeouts.{name})")

    def progress_error(self, stalled: float) -> TimeoutError | None:
        """The cause to report after `stalled` seconds without progress, or `None` to read on."""
        if self.progress is None or stalled < self.progress:
            return None
        return TimeoutError(
            f"the reply made no progress for {self.progress:g} s (Timeouts.progress)"
        )
