"""What is kept of an answer, and how a copy of it reaches another worker. No IO, and no clock.

The worker that runs an answer fills a `Recording`. Its `Publisher` turns what is new into an
`Update`, which a store carries to the `Mirror` of each worker that has a follower. An update may
come twice, since a write that timed out is repeated. A silent answer still has one each second, so
a mirror that hears nothing knows that the answer is lost, whether the worker or the store has gone.
"""

import enum
import math
from typing import Final

import attrs

from streamfold.pacing import Head

HEARTBEAT_SECONDS: Final = 1.0
LOST_SECONDS: Final = 5.0


class BodyEnding(enum.Enum):
    WRITTEN = enum.auto()
    """The body has its format's own ending: a success, a stop or an error."""
    BROKEN = enum.auto()
    """It failed in a format that has no error, so the connection must break."""
    REFUSED = enum.auto()
    """The response is an HTTP error, and no answer began."""


@attrs.frozen
class Cut:
    """How to end the body without its writer: the format's error, and what follows that."""

    data: bytes
    ending: BodyEnding


@attrs.frozen
class Update:
    """The bytes of a recording from `offset` on, and its state."""

    offset: int = 0
    data: bytes = b""
    head: Head | None = None
    if_lost: Cut | None = None
    ending: BodyEnding | None = None
    is_settled: bool = False


@attrs.frozen
class Status:
    """An answer's state at its last sign of life, which was `age` seconds ago."""

    ending: BodyEnding | None
    is_settled: bool
    age: float

    @property
    def is_running(self) -> bool:
        return not self.is_settled and self.age < LOST_SECONDS

    def can_be_followed(self, keep: float) -> bool:
        """A page may have loaded its history just before the answer was stored.

        So an answer is still replayed for `keep` seconds after its end.
        """
        if self.ending is BodyEnding.REFUSED:
            return False
        return self.is_running or self.age < keep


class Recording:
    """The response so far. Nothing in it changes once it has an `ending`."""

    def __init__(self) -> None:
        self.head: Head | None = None
        self.if_lost: Cut | None = None
        self.body = bytearray()
        self.ending: BodyEnding | None = None
        self.settled_at: float | None = None
        """When the app's generator had finished its clean-up too."""

    def status(self, now: float) -> Status:
        if self.settled_at is None:
            return Status(self.ending, is_settled=False, age=0)
        return Status(self.ending, is_settled=True, age=now - self.settled_at)

    def end(self, ending: BodyEnding, last_bytes: bytes = b"") -> None:
        if self.ending is None:
            self.body += last_bytes
            self.ending = ending

    def refuse(self, head: Head, body: bytes) -> None:
        if self.ending is None:
            self.head = head
            self.end(BodyEnding.REFUSED, body)

    def lose(self) -> None:
        """No more will come. Without a head the format is unknown, so that is a plain 503."""
        if self.if_lost is None:
            self.refuse(*server_error(503, "the answer is not available now"))
        else:
            self.end(self.if_lost.ending, self.if_lost.data)


def server_error(status: int, words: str) -> tuple[Head, bytes]:
    body = b'{"error":{"type":"ServerError","code":"ServerError","message":"ServerError: %b"}}'
    body %= words.encode()
    headers = {"content-type": "application/json", "content-length": str(len(body))}
    return Head(status, headers), body


class Publisher:
    """Says what to write to the store next. It repeats what the store has not confirmed."""

    def __init__(self, recording: Recording, now: float) -> None:
        self._recording = recording
        self._confirmed_bytes = 0
        self._has_confirmed_head = False
        self._confirmed_ending: BodyEnding | None = None
        self.confirmed_at = now
        self.is_done = False

    def next_update(self, now: float) -> Update | None:
        recording = self._recording
        head = None if self._has_confirmed_head else recording.head
        is_settled = recording.settled_at is not None
        has_news = (
            len(recording.body) > self._confirmed_bytes
            or head is not None
            or recording.ending is not self._confirmed_ending
            or is_settled
        )
        if not has_news and now - self.confirmed_at < HEARTBEAT_SECONDS:
            return None
        data = bytes(recording.body[self._confirmed_bytes :])
        if_lost = None if head is None else recording.if_lost
        return Update(self._confirmed_bytes, data, head, if_lost, recording.ending, is_settled)

    def confirm(self, update: Update, now: float) -> None:
        self._confirmed_bytes = update.offset + len(update.data)
        if update.head is not None:
            self._has_confirmed_head = True
        self._confirmed_ending = update.ending
        self.confirmed_at = now
        self.is_done = update.is_settled


class Mirror:
    """Rebuilds a recording from its updates."""

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._heard_at = -math.inf

    def receive_update(self, update: Update) -> None:
        recording = self._recording
        if recording.ending is not None:
            return
        bytes_known = len(recording.body) - update.offset
        if bytes_known < 0:  # The store has dropped an update.
            recording.lose()
            return
        if update.head is not None:
            recording.head = update.head
            recording.if_lost = update.if_lost
        recording.body += update.data[bytes_known:]
        recording.ending = update.ending

    def receive_sign_of_life(self, time: float) -> None:
        self._heard_at = max(self._heard_at, time)

    def check(self, now: float) -> None:
        """Call this after each try to read the store, whether or not that worked."""
        if now - self._heard_at >= LOST_SECONDS:
            self._recording.lose()
