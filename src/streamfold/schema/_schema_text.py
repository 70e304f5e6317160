"""A JSON Schema as JSON text."""

import json
from collections.abc import Mapping
from typing import Any

from .._errors import MisuseError
from ._protocol import JSONSchema

_BY_NAME = ("properties", "patternProperties", "$defs")


def given_text(schema: Mapping[str, Any]) -> str:
    """The text of a user's schema. Raises `MisuseError` if it is not JSON."""
    try:
        return json.dumps(dict(schema), allow_nan=False)
    except (TypeError, ValueError) as error:
        raise MisuseError(f"the JSON Schema is not JSON: {error}") from error


def generated_text(schema: JSONSchema) -> str:
    """The text of a library's schema, without the defaults and examples that hold inf or nan."""
    return json.dumps(_finite(schema))


def _finite(node: Any, by_name: bool = False) -> Any:
    if isinstance(node, list):
        return [_finite(each) for each in node]
    if not isinstance(node, dict):
        return node
    return {
        key: _finite(value, not by_name and key in _BY_NAME)
        for key, value in node.items()
        if by_name or key not in ("default", "examples") or _is_json(value)
    }


def _is_json(value: Any) -> bool:
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:
        return False
    return True
