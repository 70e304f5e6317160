"""Keeps the digits of a `Decimal` under pydantic.

pydantic reads a JSON number through a float, but a string digit for digit. So a number in a place
where only a `Decimal` can stand is handed over in quotes.
"""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from .._documents._bundle import InexpressibleError
from .._documents._document import Document, document_of
from .._json import Number, dump_exact, load_exact
from .._protocol import JSONSchema

_MARK = "streamfold-decimal"


class MarkDecimals(GenerateJsonSchema):
    def decimal_schema(self, schema: Any) -> JSONSchema:
        return {"type": "string", "format": _MARK}


def decimal_places(marked_schema: str) -> Document | None:
    """Where the `Decimal`s are, in a schema from `MarkDecimals`. `None` if there are none."""
    try:
        return document_of(marked_schema) if _MARK in marked_schema else None
    except InexpressibleError:
        return None


def quote_decimals(text: str, places: Document) -> str:
    return dump_exact(_quote(load_exact(text), places.shapes(places.plain.root), places))


def _quote(value: Any, shapes: list[JSONSchema], places: Document) -> Any:
    if type(value) is Number:
        rivals = [shape for shape in shapes if shape.get("type") not in ("null", "object", "array")]
        is_decimal = rivals and all(shape.get("format") == _MARK for shape in rivals)
        return str(value) if is_decimal else value
    if type(value) in (dict, list):
        for step, member in value.items() if type(value) is dict else enumerate(value):
            if type(member) in (Number, dict, list):
                value[step] = _quote(member, places.shapes_below(shapes, step), places)
    return value
