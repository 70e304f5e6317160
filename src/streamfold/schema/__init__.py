"""Validation and JSON Schema. This package knows no bytes, provider or IO."""

from typing import TYPE_CHECKING

from .._lazy_names import lazy_names
from ._protocol import Schema
from ._subset import Subset

if TYPE_CHECKING:
    from ._adapters._cattrs import CattrsSchema
    from ._choose import as_schema, schema_at
    from ._documents._outlines import outline_of
    from ._documents._rewrite import Rewrite, rewrite_schema
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "._adapters._cattrs": "CattrsSchema",
            "._choose": "as_schema schema_at",
            "._documents._outlines": "outline_of",
            "._documents._rewrite": "Rewrite rewrite_schema",
        },
    )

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
