"""The cursor that guides the previews of a tool call's arguments."""

import json
from collections.abc import Mapping
from typing import Any

from .._base.json.cursor import Cursor
from .._errors import MisuseError
from . import as_schema, cursor_of
from ._cursor import root_cursor
from ._json_schema._positions import root_of
from ._json_schema._required_tags import with_tags_required
from ._json_schema._rewrite import Rewrite
from ._json_schema._tools import tool_schema


def arguments_cursor(parameters: object, is_strict: bool) -> Cursor | None:
    """The cursor at the root of a tool's parameters, or `None` if they can't be read.

    A strict tool may write null for a member that it leaves out. That is all that a request's
    rewrite changes in the arguments. The cursor hides the nulls that `validate_arguments` drops.
    """
    if parameters is None:
        return None
    try:
        if isinstance(parameters, Mapping):
            return _cursor_of_dict(parameters, is_strict)
        return _cursor_of_type(parameters, is_strict)
    except MisuseError:
        return None  # A custom model may take parameters in a form of its own.


def _cursor_of_dict(parameters: Mapping[str, Any], is_strict: bool) -> Cursor:
    """As in a request, a dict's slips are mended, and it needs no validator to be installed."""
    text = json.dumps(tool_schema(parameters).json_schema)
    return root_cursor(root_of(text, as_sent=False), text, text if is_strict else None)


def _cursor_of_type(parameters: object, is_strict: bool) -> Cursor:
    schema = as_schema(parameters)
    described = schema.json_schema() if is_strict else None
    if described is None:
        return cursor_of(schema)
    source = with_tags_required(json.dumps(described))
    return cursor_of(schema, Rewrite(described, nullable_source=source))
