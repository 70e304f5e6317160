"""The schema of `typing.Any`."""

from typing import Any

from .._paths import Pattern
from ._json import load_plain
from ._protocol import Adapter, Schema


class AnySchema(Adapter[Any]):
    """Accepts every JSON value, and gives what `json.loads` gives."""

    schema_text = "null"

    def at(self, pattern: Pattern) -> Schema[Any]:
        return self

    def _validate(self, text: str) -> Any:
        return load_plain(text)
