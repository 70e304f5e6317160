"""What a `Call` asks of an object stream before it pays for the rest of an answer.

This is no part of a stream's public face, so it works on the stream's own fields.
"""

from ..._errors import SchemaValidationError
from ._stream import ObjectStream


def certain_fault(machine: object) -> SchemaValidationError | None:
    """Why the answer so far can't become valid. `None` if it can, or if no object is read."""
    return machine._reader.certain_fault() if isinstance(machine, ObjectStream) else None
