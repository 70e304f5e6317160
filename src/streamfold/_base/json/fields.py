"""Builds the JSON objects that go on the wire."""

from typing import Any


def present(**fields: Any) -> dict[str, Any]:
    """The fields that are not `None`. Servers and clients refuse null for an optional field."""
    return {name: value for name, value in fields.items() if value is not None}
