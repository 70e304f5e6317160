"""Questions about a schema in plain form: what can stand here, and what can stand below."""

import functools
import json
from collections.abc import Iterable, Iterator

from .._protocol import JSONSchema
from ._bundle import Bundle, bundle
from ._simplify import allows_nothing, simplify

_ANYTHING: JSONSchema = {}


class Document:
    """Nodes are never changed or copied, so their `id` is their key."""

    def __init__(self, plain: Bundle) -> None:
        self.plain = plain
        self._shapes: dict[int, list[JSONSchema]] = {}
        self._absent: dict[int, frozenset[str]] = {}

    def shapes(self, node: JSONSchema) -> list[JSONSchema]:
        """The shapes that a node allows, with references followed and unions opened."""
        if id(node) not in self._shapes:
            self._shapes[id(node)] = list(self._open(node, set()))
        return self._shapes[id(node)]

    def _open(self, node: JSONSchema, seen: set[int]) -> Iterator[JSONSchema]:
        if id(node) in seen:
            return
        seen.add(id(node))
        if "$ref" in node:
            yield from self._open(self.plain.target(node), seen)
        elif "anyOf" in node:
            for branch in node["anyOf"]:
                yield from self._open(branch, seen)
        else:
            yield node

    def shapes_below(self, shapes: Iterable[JSONSchema], step: str | int) -> list[JSONSchema]:
        """The shapes of a member or element of any of these shapes."""
        nodes = [node for shape in shapes for node in _nodes_below(shape, step)]
        return list({id(shape): shape for node in nodes for shape in self.shapes(node)}.values())

    def shapes_within(self, nodes: Iterable[JSONSchema]) -> Iterator[JSONSchema]:
        """The shapes of these nodes and of everything below them, once each."""
        pending, seen = list(nodes), set()
        while pending:
            for shape in self.shapes(pending.pop()):
                if id(shape) not in seen:
                    seen.add(id(shape))
                    yield shape
                    pending += (
                        *shape.get("properties", {}).values(),
                        *shape.get("patternProperties", {}).values(),
                        *shape.get("prefixItems", ()),
                    )
                    pending += (shape[k] for k in ("items", "additionalProperties") if k in shape)

    def absent_keys(self, shape: JSONSchema) -> frozenset[str]:
        """The optional properties that can't be null, in which null is free to mean "left out"."""
        if id(shape) not in self._absent:
            self._absent[id(shape)] = frozenset(
                key
                for key, node in properties_of(shape).items()
                if key not in shape.get("required", ())
                and not any(each.get("type", "null") == "null" for each in self.shapes(node))
                and not self._is_constant(node)
            )
        return self._absent[id(shape)]

    def _is_constant(self, node: JSONSchema) -> bool:
        """A constant is often a union's tag, without which the branch can't be told."""
        shapes = self.shapes(node)
        return len(shapes) == 1 and len(shapes[0].get("enum", ())) == 1


@functools.lru_cache(maxsize=256)
def document_of(schema_text: str) -> Document:
    """Raises `InexpressibleError` if the schema has no plain form."""
    return Document(simplify(bundle(json.loads(schema_text))))


def properties_of(shape: JSONSchema) -> dict[str, JSONSchema]:
    """A shape's properties, without those that it forbids."""
    return {k: node for k, node in shape.get("properties", {}).items() if not allows_nothing(node)}


def _nodes_below(shape: JSONSchema, step: str | int) -> list[JSONSchema]:
    """The schemas that one member or element may have: none if the shape is of another type."""
    if "type" not in shape:
        return [_ANYTHING]
    if isinstance(step, str) and shape["type"] == "object":
        if step in shape.get("properties", ()):
            return [shape["properties"][step]]
        # Any pattern may apply: outlines treat all unlisted keys alike.
        patterns = shape.get("patternProperties", {})
        return [*patterns.values(), shape.get("additionalProperties", _ANYTHING)]
    if isinstance(step, int) and shape["type"] == "array":
        places = shape.get("prefixItems", ())
        return [places[step] if step < len(places) else shape.get("items", _ANYTHING)]
    return []
