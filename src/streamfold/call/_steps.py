"""What a call tells its adapter to do. `Deliver` is beside `Call`, where it is compiled."""

from typing import Any

import attrs

from .._requests import Timeouts
from ..prompt import Options


@attrs.frozen(repr=False)
class Send:
    """POST `body` to `url` with `headers`, once, and follow no redirect.

    Wait `timeouts.connect` for a connection and `timeouts.read` for the response's headers. Then
    call `receive_response`, `receive_timeout` or `receive_failure`.
    """

    url: str
    headers: dict[str, str] = attrs.field(hash=False)
    body: bytes
    timeouts: Timeouts


@attrs.frozen(repr=False, eq=False)
class Ask:
    """Call a custom model's `stream(messages, options)`, and then `receive_response()`."""

    model: Any
    messages: Any
    options: Options


@attrs.frozen
class Read:
    """Wait for the body's next bytes, for at most `seconds` unless that is `None`.

    Then call `receive_data`, `receive_eof`, `receive_timeout` or `receive_failure`.
    """

    seconds: float | None


@attrs.frozen
class Sleep:
    """Wait before the next request."""

    seconds: float


@attrs.frozen
class Close:
    """Let go of the request and of any response, unread. One follows each `Send` or `Ask`."""
