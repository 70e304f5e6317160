"""What an `ObjectStream` is looking for: the schema, the watched paths, and what to undo."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, final

from .. import schema
from .._errors import Issue, MisuseError, SchemaValidationError
from .._events import Item
from .._limits import Limits
from .._outline import Outline
from .._paths import Path, Pattern
from ..partial._watch import as_pattern, matches

if TYPE_CHECKING:
    from ..schema import Rewrite, Schema


@final
class Target:
    """Raises `MisuseError` for an unsupported schema, or a path that it does not have."""

    def __init__(self, spec: Any, watch: Any, rewrite: Rewrite | None, limits: Limits) -> None:
        paths = [watch] if isinstance(watch, str) else watch or ()
        if not isinstance(paths, Iterable):
            raise MisuseError(f"watch takes a list of paths, not {type(watch).__name__}")
        self._schema: Schema[Any] = schema.as_schema(spec)
        self._rewrite = rewrite
        self.limits = limits
        self.wrapper: str | None = None if rewrite is None else rewrite.wrapper
        self.outline: Outline | None = schema.outline_of(self._schema, rewrite)
        self.patterns: list[Pattern] = [as_pattern(path) for path in paths]
        # The most exact path decides the type, where several match one value.
        self.patterns.sort(key=_wildcards)
        self._item_schemas = [schema.schema_at(self._schema, pattern) for pattern in self.patterns]

    def validate(self, text: str) -> Any:
        if self._rewrite is not None:
            text = self._rewrite.restore(self._rewrite.unwrap(text))
        return self._schema.validate(text)

    def item(self, path: Path, text: str) -> Item:
        index = 0
        while not matches(self.patterns[index], path):
            index += 1
        try:
            if self._rewrite is not None:
                text = self._rewrite.restore(text, path)
            return Item(path, self._item_schemas[index].validate(text))
        except SchemaValidationError as error:
            issues = [Issue(path + issue.path, issue.message) for issue in error.issues]
            return Item(path, None, SchemaValidationError(issues))


def _wildcards(pattern: Pattern) -> int:
    return pattern.count(...)
