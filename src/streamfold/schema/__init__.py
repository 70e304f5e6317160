"""Validation and JSON Schema. This package knows no bytes, provider or IO."""

from typing import TYPE_CHECKING

from .._lazy_names import lazy_names
from .._subset import Subset

if TYPE_CHECKING:
    from ._choose import as_schema, cursor_of, schema_at, validate_arguments
    from ._json_schema._rewrite import Rewrite, rewrite_schema, tool_schema
    from ._libraries._cattrs import CattrsSchema
    from ._libraries._pydantic import PydanticSchema as PydanticSchema
    from ._schema import Schema
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "._choose": "as_schema cursor_of schema_at validate_arguments",
            "._json_schema._rewrite": "Rewrite rewrite_schema tool_schema",
            "._libraries._cattrs": "CattrsSchema",
            "._libraries._pydantic": "PydanticSchema",
            "._schema": "Schema",
        },
    )

# PydanticSchema is left out, so that `import *` needs no extra.
__all__ = [
    "CattrsSchema",
    "Rewrite",
    "Schema",
    "Subset",
    "as_schema",
    "cursor_of",
    "rewrite_schema",
    "schema_at",
    "tool_schema",
    "validate_arguments",
]
