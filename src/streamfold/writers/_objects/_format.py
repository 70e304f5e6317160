"""What the writers ask of an object's formats, and what those share."""

from collections.abc import Callable
from typing import Any, Final

from ..._base.plain import to_plain
from ..._events import Valid
from ..._reading.partial import Partial
from .._faults import Fault
from .._values import CustomEvent
from .._writer import raw_json

# Each operation of a patch spells its whole path. So previews pause below a longer one than this,
# or a long key over a long array would cost the product of their sizes.
_MAX_PATH_CHARS: Final = 1024


class ObjectFormat:
    """The whole body of an `ObjectWriter`. Each method returns the bytes to send."""

    def preview(self, partial: Partial) -> bytes:
        raise NotImplementedError

    def reset(self) -> bytes:
        """The previews so far were not the answer."""
        raise NotImplementedError

    def custom(self, event: CustomEvent) -> bytes:
        return b""

    def finish(self, done: Valid[Any], dump: Callable[[Any], Any] | None) -> bytes:
        raise NotImplementedError

    def stop(self) -> bytes:
        raise NotImplementedError

    def fail(self, fault: Fault) -> bytes:
        raise NotImplementedError

    def error_frame(self, fault: Fault) -> bytes:
        """An error that may follow any bytes of the body. It changes no state."""
        raise NotImplementedError

    def keep_alive(self) -> bytes:
        raise NotImplementedError


class ObjectView:
    """Where a chat page keeps an object. Each method returns the bytes to send."""

    def preview(self, partial: Partial) -> bytes:
        """It may send less than the preview, to keep the bytes in proportion."""
        raise NotImplementedError

    def catch_up(self) -> bytes:
        """Send what the client lacks of the last preview."""
        raise NotImplementedError

    def reset(self) -> bytes:
        """The previews so far were not the answer."""
        raise NotImplementedError

    def finish(self, value: object) -> bytes:
        raise NotImplementedError


def is_too_deep(partial: Partial) -> bool:
    chars = 0
    for step in partial.path or ():
        chars += len(step) if isinstance(step, str) else 1
    return chars > _MAX_PATH_CHARS


def value_to_send(done: Valid[Any], dump: Callable[[Any], Any] | None) -> object:
    if dump is not None:
        return to_plain(dump(done.value))
    try:
        return to_plain(done.value, done.schema or Any)
    except (TypeError, ValueError):
        if done.json is None:
            raise
        # It holds a class that only the schema knows. The JSON that it was made from stands in.
        return raw_json(done.json)
