"""Validation and JSON Schema. This package knows no bytes, provider or IO."""

from ._cattrs import CattrsSchema
from ._choose import as_schema, schema_at
from ._protocol import Schema
from ._subset import Subset

__all__ = ["CattrsSchema", "Schema", "Subset", "as_schema", "schema_at"]
