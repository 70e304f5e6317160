"""Validation and JSON Schema. This package knows no bytes, provider or IO.

A program that uses no schema never imports it, and each library loads with its first type.
"""

from .._subset import Subset
from ._choose import as_schema, schema_at, validate_arguments
from ._choose import cursor_of as cursor_of  # For `ObjectStream` alone.
from ._json_schema._rewrite import Rewrite, rewrite_schema, tool_schema
from ._schema import CattrsSchema, PydanticSchema, Schema

__all__ = [
    "CattrsSchema",
    "PydanticSchema",
    "Rewrite",
    "Schema",
    "Subset",
    "as_schema",
    "rewrite_schema",
    "schema_at",
    "tool_schema",
    "validate_arguments",
]
