"""What a schema's descriptions say, as a list for a model that is never shown the schema."""

import json
from typing import Any

from .._schema import given_text
from .._values import JSONSchema
from ._bundle import References
from ._cache import SizedCache
from ._drafts import as_list
from ._subschemas import COMBINERS

_SAME_FIELD = (*COMBINERS, "prefixItems", "items", "additionalProperties", "then", "else")
_MAX_INDENT = 10
_MAX_DEPTH = 40
_MAX_REPEATED_KEY_CHARS = 100

# Each holds a schema's text, which counts towards the cache's size, and the schema's outline.
_outlines: SizedCache[tuple[str, str]] = SizedCache(lambda texts: sum(map(len, texts)))


def outline(schema: JSONSchema) -> str | None:
    """The described fields, each below the field that holds it. `None` if nothing is described.

        A booking.
        - "legs": the flights, in order
          - "code": three capitals that name the airport
        - "back": Like "legs".

    A definition is described only where it is first used, so the text stays in proportion.
    """
    text = given_text(schema)
    _, fields = _outlines.get(text, lambda: (text, _outline_anew(schema)))
    return fields or None


def _outline_anew(schema: JSONSchema) -> str:
    texts, lines = _Outliner(schema).root()
    return "\n".join([*texts, *lines])


class _Outliner:
    def __init__(self, whole: JSONSchema) -> None:
        self._whole = whole
        self._references = References(whole)
        self._seen: set[int] = set()
        self._first_keys: dict[int, str] = {}
        """For each subschema that has been described, by its `id`, the key that it was under."""

    def root(self) -> tuple[list[str], list[str]]:
        parts, _ = self._parts(self._whole)
        self._seen.update(map(id, _copies_of_root(self._whole)))
        return _descriptions(parts), self._member_lines(parts, depth=0)

    def _member_lines(self, parts: list[JSONSchema], depth: int) -> list[str]:
        lines = []
        for part in parts:
            if isinstance(part.get("properties"), dict) and depth < _MAX_DEPTH:
                for key, member in part["properties"].items():
                    lines += self._field_lines(key, member, depth)
        return lines

    def _field_lines(self, key: str, schema: Any, depth: int) -> list[str]:
        """The line for one field and those for the fields inside it, if any is described."""
        name = json.dumps(key, ensure_ascii=False)
        parts, earlier_keys = self._parts(schema)
        inner = self._member_lines(parts, depth + 1)
        for part in parts:
            has_words = _descriptions([part]) or (inner and "properties" in part)
            if has_words and len(name) <= _MAX_REPEATED_KEY_CHARS:
                self._first_keys[id(part)] = name
        texts = _descriptions(parts) + [f"Like {each}." for each in earlier_keys]
        if not texts and not inner:
            return []
        indent = "  " * min(depth, _MAX_INDENT)
        return [f"{indent}- {name}: {' '.join(texts)}".rstrip(), *inner]

    def _parts(self, schema: Any) -> tuple[list[JSONSchema], list[str]]:
        """The new subschemas that speak of a field or its items, and the keys of the old ones."""
        parts = []
        earlier_keys: dict[str, None] = {}
        pending = [schema]
        for part in pending:
            if id(part) in self._first_keys:
                earlier_keys[self._first_keys[id(part)]] = None
            if not isinstance(part, dict) or id(part) in self._seen:
                continue
            self._seen.add(id(part))
            parts.append(part)
            if "$ref" in part:
                pending.append(self._references.find(part["$ref"]))
            for keyword in _SAME_FIELD:
                pending += as_list(part.get(keyword, []))
        return parts, list(earlier_keys)


def _copies_of_root(whole: JSONSchema) -> list[Any]:
    """A root that contains itself is sent twice: written out, and as a definition."""
    root = dict(whole)
    definitions = root.pop("$defs", None)
    if not isinstance(definitions, dict):
        return []
    return [each for each in definitions.values() if each == root]


def _descriptions(parts: list[JSONSchema]) -> list[str]:
    """Each on one line, and none twice."""
    texts = [part["description"] for part in parts if isinstance(part.get("description"), str)]
    on_one_line = (" ".join(text.split()) for text in texts)
    return [text for text in dict.fromkeys(on_one_line) if text]
