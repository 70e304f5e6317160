"""From a schema in plain form to one in a provider's subset."""

import json
import re
from typing import Any

from .._json import kind_of
from .._protocol import JSONSchema
from .._subset import RegexFeature, Subset
from ._bundle import Bundle, InexpressibleError
from ._document import Document, properties_of
from ._simplify import allows_nothing, any_of, notes_of

_STRUCTURE = {
    *("type", "properties", "required", "additionalProperties", "items", "anyOf", "$ref"),
    *("description", "propertyOrdering"),
}
_REGEX_FEATURES: dict[RegexFeature, str] = {
    "lookaround": r"\(\?<?[=!]",
    "backreference": r"\\[1-9]|\\k<|\(\?P=",
    "word-boundary": r"\\[bB]",
    "large-repeat": r"\{(\d{3,},?|\d*,\d{3,})\}",
}


def narrow(document: Document, subset: Subset) -> Bundle:
    """Raises `InexpressibleError` if that would change what kind of value the schema asks for."""
    narrower = _Narrower(document, subset)
    root = document.plain.root
    if "$ref" in root:
        root = document.plain.target(root)
    used = Bundle(root, document.plain.definitions).to_schema().get("$defs", {})
    definitions = {name: narrower.narrow(node, name) for name, node in used.items()}
    narrowed = narrower.narrow(root, "the root")
    if "description" in document.plain.root and root is not document.plain.root:
        narrowed = _with_note(narrowed, document.plain.root["description"])
    return Bundle(narrowed, definitions)


class _Narrower:
    def __init__(self, document: Document, subset: Subset) -> None:
        self._document = document
        self._subset = subset

    def narrow(self, node: JSONSchema, place: str) -> JSONSchema:
        """`place` names the node, for a reader of the error."""
        if allows_nothing(node):
            raise InexpressibleError(f"{place} allows no value")
        if "anyOf" in node:
            node = node | {"anyOf": [self.narrow(each, place) for each in node["anyOf"]]}
        elif node.get("type") == "object":
            node = self._object(node, place)
        elif node.get("type") == "array":
            node = self._array(node, place)
        elif "type" not in node and "$ref" not in node and not self._subset.untyped_values:
            raise InexpressibleError(f"{place} allows any value")
        node = self._move_refused_keywords(node)
        if "$ref" in node and len(node) > 1 and not self._subset.ref_siblings:
            return {"anyOf": [{"$ref": node["$ref"]}], **notes_of(node)}
        return node

    def _object(self, shape: JSONSchema, place: str) -> JSONSchema:
        subset = self._subset
        properties = {
            key: self.narrow(node, f'"{key}"') for key, node in properties_of(shape).items()
        }
        narrowed = shape | {"properties": properties} if "properties" in shape else dict(shape)
        rest = shape.get("additionalProperties")
        if subset.closed_objects:
            closed = rest is not None and allows_nothing(rest)
            # Listing properties and saying nothing of others is how most schemas mean a record.
            record = closed or (rest is None and properties)
            if not record or "patternProperties" in shape:
                raise InexpressibleError(f"{place} is an object with free-form keys")
            narrowed |= {"properties": properties, "additionalProperties": False}
        elif rest is not None:
            narrowed["additionalProperties"] = self._unlisted(rest, place)
        if patterns := shape.get("patternProperties"):
            narrowed["patternProperties"] = {
                pattern: self._unlisted(node, place) for pattern, node in patterns.items()
            }
        if not subset.optional_properties:
            for key in self._document.absent_keys(shape):
                properties[key] = _or_null(properties[key])
            narrowed["required"] = list(properties)
        if subset.property_ordering and properties:
            narrowed["propertyOrdering"] = list(properties)
        return narrowed

    def _unlisted(self, node: JSONSchema, place: str) -> JSONSchema | bool:
        return not allows_nothing(node) and (not node or self.narrow(node, place))

    def _array(self, shape: JSONSchema, place: str) -> JSONSchema:
        narrowed = dict(shape)
        inside = f"an item of {place}"
        places = [self.narrow(node, inside) for node in narrowed.pop("prefixItems", ())]
        rest = narrowed.pop("items", {})
        if allows_nothing(rest):
            narrowed["maxItems"] = min(len(places), shape.get("maxItems", len(places)))
        has_rest = narrowed.get("maxItems", len(places) + 1) > len(places)
        items = [self.narrow(rest, inside)] if has_rest else []
        if places and self._accepts("prefixItems", places):
            narrowed["prefixItems"] = places
        elif places:
            items = places + items
            order = ", ".join(map(_summary, places))
            narrowed = _with_note(narrowed, f"Items in order: {order}")
        elif not items:
            items = [{"type": "null"}]  # An empty tuple, too, must say what its items are.
        return narrowed | {"items": any_of(items)} if items else narrowed

    def _move_refused_keywords(self, node: JSONSchema) -> JSONSchema:
        kept = {keyword: value for keyword, value in node.items() if self._accepts(keyword, value)}
        refused = {k: value for k, value in node.items() if k not in kept and k != "title"}
        if "minItems" in refused and self._accepts("minItems", 0):
            kept["minItems"] = self._subset.max_min_items
        if len(kept.get("enum", ())) == 1 and self._accepts("const", None):
            kept["const"] = kept.pop("enum")[0]
        if refused.get("default", ...) is None:
            del refused["default"]
        notes = (f"{k}: {json.dumps(value, ensure_ascii=False)}" for k, value in refused.items())
        return _with_note(kept, ", ".join(notes)) if refused else kept

    def _accepts(self, keyword: str, value: Any) -> bool:
        subset = self._subset
        if keyword == "enum":
            return subset.enum_types is None or set(map(kind_of, value)) <= subset.enum_types
        if subset.keywords is not None and keyword not in subset.keywords:
            return keyword in _STRUCTURE
        match keyword:
            case "format":
                return subset.formats is None or value in subset.formats
            case "minItems":
                return subset.max_min_items is None or value <= subset.max_min_items
            case "pattern":
                escaped = value.replace("\\\\", "").replace("\\(", "")
                return not any(re.search(_REGEX_FEATURES[f], escaped) for f in subset.refused_regex)
        return True


def _or_null(node: JSONSchema) -> JSONSchema:
    notes = notes_of(node)
    bare = {keyword: value for keyword, value in node.items() if keyword not in notes}
    return any_of([bare, {"type": "null"}]) | notes


def _with_note(node: JSONSchema, note: str) -> JSONSchema:
    description = node.get("description")
    return node | {"description": f"{description}\n\n{note}" if description else note}


def _summary(node: JSONSchema) -> str:
    if "anyOf" in node:
        return " or ".join(map(_summary, node["anyOf"]))
    name: str = node.get("$ref") or node.get("type", "any")
    return name.rpartition("/")[2]
