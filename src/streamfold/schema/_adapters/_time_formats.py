"""Adding the formats of times to a JSON Schema from msgspec.

msgspec describes a datetime as any string, since it also takes one with no offset. A model needs
the format to write one, and a preview needs it to hold one back until it is whole.
"""

import datetime as dt
from typing import Any

from .._documents._bundle import Bundle
from .._documents._document import Document
from .._protocol import JSONSchema
from .._types._constraints import read_constraints
from .._types._forms import Array, Dictionary, Leaf, Options, Positional, Record, Refined
from .._types._inspect import branches_of, form_of, parts_of

_TIME_FORMATS = {dt.datetime: "date-time", dt.time: "time"}


def add_time_formats(hint: Any, schema: JSONSchema) -> None:
    _visit(hint, schema, Document(Bundle(schema, schema.get("$defs", {}))), set())


def _visit(hint: Any, node: JSONSchema, whole: Document, seen: set[int]) -> None:
    for shape in whole.shapes(node):
        if id(shape) in seen:
            continue
        for form in branches_of(hint):
            match form, shape:
                case Leaf(leaf), {"type": "string"} if leaf in _TIME_FORMATS and not _naive(hint):
                    shape.setdefault("format", _TIME_FORMATS[leaf])
                case (Array(part), {"items": dict(below)}) | (
                    Dictionary(_, part),
                    {"additionalProperties": dict(below)},
                ):
                    _visit(part, below, whole, seen)
                case Positional(parts), {"prefixItems": places}:
                    seen.add(id(shape))
                    for part, below in zip(parts, places, strict=False):
                        _visit(part, below, whole, seen)
                case Record(cls, fields), {"title": title, "properties": members} if (
                    title.partition("[")[0] == cls.__name__
                ):
                    seen.add(id(shape))
                    for field in fields:
                        if field.key in members:
                            _visit(field.type, members[field.key], whole, seen)


def _naive(hint: Any) -> bool:
    form = form_of(hint)
    if isinstance(form, Refined) and read_constraints(form.metadata, ()).naive:
        return True
    return isinstance(form, Refined | Options) and any(map(_naive, parts_of(form)))
