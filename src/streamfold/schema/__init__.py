"""Validation and JSON Schema. This package knows no bytes, provider or IO."""

from ._cattrs import CattrsSchema
from ._choose import as_schema, schema_at
from ._outlines import outline_of
from ._protocol import Schema
from ._rewrite import Rewrite, rewrite_schema
from ._subset import Subset

__all__ = [
    "CattrsSchema",
    "Rewrite",
    "Schema",
    "Subset",
    "as_schema",
    "outline_of",
    "rewrite_schema",
    "schema_at",
]
