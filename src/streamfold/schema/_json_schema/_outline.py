"""What a schema's descriptions say, as a list for a model that is never shown the schema."""

import json
from typing import Any

from .._values import JSONSchema
from ._bundle import References
from ._drafts import as_list
from ._subschemas import COMBINERS

_SAME_FIELD = (*COMBINERS, "prefixItems", "items", "additionalProperties", "then", "else")
_MAX_INDENT = 10
_MAX_DEPTH = 40


def outline(schema: JSONSchema) -> str | None:
    """The described fields, each below the field that holds it. `None` if nothing is described.

        A booking.
        - "legs": the flights, in order
          - "code": three capitals that name the airport

    A definition is described where it is first used, so the text is about as long as the schema
    at most.
    """
    texts, lines = _Outliner(schema).field(schema, depth=0)
    return "\n".join([*texts, *lines]) or None


class _Outliner:
    def __init__(self, whole: JSONSchema) -> None:
        self._references = References(whole)
        self._seen: set[int] = set()

    def field(self, schema: Any, depth: int) -> tuple[list[str], list[str]]:
        """The descriptions of one field, and the lines for the fields inside it."""
        texts: dict[str, None] = {}
        lines = []
        for part in self._unseen_parts(schema):
            description = part.get("description")
            if isinstance(description, str) and description.strip():
                texts[" ".join(description.split())] = None
            properties = part.get("properties")
            if isinstance(properties, dict) and depth < _MAX_DEPTH:
                for key, member in properties.items():
                    lines += self._lines(key, member, depth)
        return list(texts), lines

    def _lines(self, key: str, schema: Any, depth: int) -> list[str]:
        texts, inner = self.field(schema, depth + 1)
        if not texts and not inner:
            return []
        indent = "  " * min(depth, _MAX_INDENT)
        line = f"{indent}- {json.dumps(key, ensure_ascii=False)}: {' '.join(texts)}"
        return [line.rstrip(), *inner]

    def _unseen_parts(self, schema: Any) -> list[JSONSchema]:
        """The subschemas that speak of one field or of its items."""
        parts = []
        pending = [schema]
        for part in pending:
            if not isinstance(part, dict) or id(part) in self._seen:
                continue
            self._seen.add(id(part))
            parts.append(part)
            if "$ref" in part:
                pending.append(self._references.find(part["$ref"]))
            for keyword in _SAME_FIELD:
                pending += as_list(part.get(keyword))
        return parts
