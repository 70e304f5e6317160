"""The positions of a pydantic type, read from its core schema.

The core schema has all that pydantic will do at a position: aliases, config and validators. So a
position validates with pydantic's own validator for its part. Only its branches are found here.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

import attrs
from pydantic_core.core_schema import any_schema, typed_dict_field, typed_dict_schema

from ..._base.json.paths import Path
from .._positions import (
    ANY,
    IGNORED,
    NATIVES,
    OPAQUE,
    Branch,
    Position,
    Unchecked,
    constant_branches,
)
from .._values import identity, is_scalar, json_value, kind_of

Core: TypeAlias = Mapping[str, Any]
"""A core schema, or a core config."""

CLASSES = ("model", "dataclass", "typed-dict")
_SEQUENCES = ("list", "deque", "set", "frozenset")
_MAPPINGS = ("dict", "ordered-dict", "frozendict", "counter")
_FUNCTIONS = ("function-before", "function-wrap", "function-after")
_WRAPPERS = (
    *("default", "custom-error", "nullable", "json-or-python", "lax-or-strict", "chain"),
    *("union", "tagged-union"),
)
_NO_CONFIG: Core = {}
_SOME_OBJECT = typed_dict_schema({"key": typed_dict_field(any_schema())})
_NATIVE: dict[str, type] = dict(zip(("str", "int", "float", "bool", "none"), NATIVES, strict=True))
_TEXTS = (
    *("date", "time", "datetime", "timedelta", "uuid"),
    *("bytes", "url", "multi-host-url", "json", "complex", "fraction"),
)
SCALARS = {*_NATIVE, *_TEXTS, "decimal", "literal", "enum"}
_BOUNDS = {
    *("ge", "gt", "le", "lt", "multiple_of", "max_digits", "decimal_places"),
    *("min_length", "max_length", "pattern", "now_op"),
}
_INNER = ("schema", "json_schema", "lax_schema", "strict_schema")
BELOW = (*_INNER, "choices", "steps", "items_schema", "values_schema", "keys_schema")


class CoreReader:
    """Makes the positions of one core schema."""

    def __init__(self, schema: Core, new_position: Callable[..., Position]) -> None:
        self.definitions = {each["ref"]: each for each in schema.get("definitions", ())}
        self._new_position = new_position
        self._positions: dict[tuple[int, int, str], Position] = {}
        self._classes: dict[int, tuple[Branch, ...]] = {}
        self.root = self.position(schema["schema"] if self.definitions else schema, _NO_CONFIG)

    def position(self, schema: Core | None, config: Core, field_name: str = "") -> Position:
        if schema is None:
            return ANY
        key = id(schema), id(config), field_name
        if key not in self._positions:
            self._positions[key] = self._new_position(self, schema, config, field_name)
        return self._positions[key]

    def branches(self, schema: Core, config: Core, name: str, cls: Any = None) -> Iterator[Branch]:
        """`name` is that of the field around the schema, and `cls` the class that it builds."""
        inner = functools.partial(self.branches, config=config, name=name, cls=cls)
        below = functools.partial(self.position, config=config, field_name=name)
        kind = schema["type"]
        if kind == "definition-ref":
            yield from below(self.definitions[schema["schema_ref"]]).branches
        elif kind in CLASSES:
            if id(schema) not in self._classes:
                self._classes[id(schema)] = tuple(self._class_branches(schema, config))
            yield from self._classes[id(schema)]
        elif kind in ("model-fields", "dataclass-args"):
            yield self._fields_branch(schema, config, cls)
        elif kind == "named-tuple":
            yield from self._named_tuple_branches(schema, config)
        elif kind in _FUNCTIONS:
            yield from _function_branches(schema, inner(schema["schema"]))
        elif kind in _WRAPPERS:
            yield from _wrapper_branches(schema, inner)
        elif kind in ("tuple", *_SEQUENCES, *_MAPPINGS):
            yield _container_branch(schema, below)
        else:
            yield from _scalar_branches(schema)

    def _class_branches(self, schema: Core, config: Core) -> Iterator[Branch]:
        config = schema.get("config", config)
        if schema["type"] == "typed-dict":
            yield self._fields_branch(schema, config, None)
        elif schema.get("root_model"):
            for branch in self.branches(schema["schema"], config, "root"):
                yield attrs.evolve(branch, native=None, fields={**branch.fields, "root": ((),)})
        else:
            branches = self.branches(schema["schema"], config, "", schema["cls"])
            yield from _lenient(branches) if schema.get("custom_init") else branches

    def _fields_branch(self, schema: Core, config: Core, cls: Any) -> Branch:
        fields = _init_fields(schema)
        paths = {name: _paths(name, field, config) for name, field in fields.items()}
        positions: dict[Path, Position] = {}
        required = []
        for name, field in fields.items():
            positions |= dict.fromkeys(paths[name], self.position(field["schema"], config, name))
            if _is_required(field, schema):
                required.append(tuple(str(path[0]) for path in paths[name]))
        return Branch(
            "object",
            members=_members(positions),
            rest=self._position_of_extras(schema, config),
            expects_rest="extras_schema" in schema,
            required=tuple(required),
            cls=cls,
            fields=paths,
        )

    def _position_of_extras(self, schema: Core, config: Core) -> Position | None:
        behavior = schema.get("extra_behavior") or config.get("extra_fields_behavior", "ignore")
        if behavior == "allow":
            return self.position(schema.get("extras_schema"), config)
        return IGNORED if behavior == "ignore" else None

    def _named_tuple_branches(self, schema: Core, config: Core) -> Iterator[Branch]:
        by_name = self._fields_branch(schema, config, schema["cls"])
        yield by_name
        fields = schema["fields"]
        positions = [self.position(field["schema"], config, field["name"]) for field in fields]
        yield Branch(
            "array",
            members=dict(enumerate(positions)),
            min_items=len(by_name.required),
            max_items=len(fields),
            fields={field["name"]: ((index,),) for index, field in enumerate(fields)},
        )


def _function_branches(schema: Core, inner: Iterable[Branch]) -> Iterable[Branch]:
    """The branches of a validator function, given those of the schema that it is put on."""
    if _is_users(schema):
        inner = map(_as_opaque, inner)
    if schema["type"] != "function-after":
        return _lenient(inner)
    if _is_users(schema) or _is_bound(schema):
        return inner
    # One of pydantic's own types, such as a `Path`, is made from the scalar.
    return (attrs.evolve(branch, native=None) for branch in inner)


def _as_opaque(branch: Branch) -> Branch:
    """A function that gets plain JSON may build any class from it, which pydantic can't see."""
    rest = OPAQUE if branch.rest is ANY else branch.rest
    if branch.kind == "object" and branch.cls is None and not branch.fields:
        return attrs.evolve(branch, rest=rest, is_opaque=True)
    if branch.kind == "array" and branch.rest is ANY:
        return attrs.evolve(branch, rest=rest)
    return branch


def _wrapper_branches(schema: Core, inner: Callable[[Core], Iterable[Branch]]) -> Iterable[Branch]:
    """The branches of a schema that hands its value to others. `inner` gives theirs."""
    match schema["type"]:
        case "default" if schema.get("on_error", "raise") != "raise":
            return _lenient(inner(schema["schema"]))
        case "nullable":
            return (*inner(schema["schema"]), Branch("null", native=type(None)))
        case "json-or-python":
            return inner(schema["json_schema"])
        case "lax-or-strict":
            return (*inner(schema["lax_schema"]), *inner(schema["strict_schema"]))
        case "chain":
            first, *later = schema["steps"]
            return map(_as_opaque, inner(first)) if any(map(_is_users, later)) else inner(first)
        case "union" | "tagged-union":
            branches = (branch for each in _choices(schema) for branch in inner(each))
            # A function may pick a branch by anything.
            return _lenient(branches) if callable(schema.get("discriminator")) else branches
    return inner(schema["schema"])


def _container_branch(schema: Core, below: Callable[[Core | None], Position]) -> Branch:
    if schema["type"] == "tuple":
        return _tuple_branch(schema, [below(each) for each in schema["items_schema"]])
    if schema["type"] in _SEQUENCES:
        return _sized(Branch("array", rest=below(schema.get("items_schema"))), schema)
    keys = below(schema.get("keys_schema"))
    return Branch("object", keys=keys, rest=below(schema.get("values_schema")))


def _init_fields(schema: Core) -> dict[str, Core]:
    """The fields that are read from JSON, by name."""
    fields = schema["fields"]
    if not isinstance(fields, dict):
        fields = {field["name"]: field for field in fields}
    return {name: field for name, field in fields.items() if field.get("init", True)}


def _is_required(field: Core, owner: Core) -> bool:
    has_default = field["schema"]["type"] == "default"
    return not has_default and field.get("required", owner.get("total", True))


def _members(positions: dict[Path, Position]) -> dict[Any, Position]:
    """The position at each first step of these paths."""
    members = {path[0]: position for path, position in positions.items() if len(path) == 1}
    for step in dict.fromkeys(path[0] for path in positions):
        if step in members:
            continue
        further = {path[1:]: position for path, position in positions.items() if path[0] == step}
        # An `AliasPath` passes through this container, and pydantic does not validate it.
        route = Branch("object", members=_members(further), rest=IGNORED, expects_rest=False)
        members[step] = Unchecked(*_lenient([route, attrs.evolve(route, kind="array")]))
    return members


def _paths(name: str, field: Core, config: Core) -> tuple[Path, ...]:
    """Each place where pydantic looks for a field."""
    alias = field.get("validation_alias") if config.get("validate_by_alias", True) else None
    if alias is None:
        return ((name,),)
    if isinstance(alias, str):
        choices = [[alias]]
    elif isinstance(alias[0], list):  # AliasChoices
        choices = alias
    else:  # AliasPath
        choices = [alias]
    by_name = [(name,)] if config.get("validate_by_name") else []
    return tuple(dict.fromkeys([*map(tuple, choices), *by_name]))


def _choices(union: Core) -> list[Core]:
    choices = union["choices"]
    listed = choices.values() if isinstance(choices, dict) else choices
    return [each[0] if isinstance(each, tuple) else each for each in listed]


def _lenient(branches: Iterable[Branch], **more: Any) -> Iterator[Branch]:
    return (attrs.evolve(branch, lenient=True, **more) for branch in branches)


def _tuple_branch(schema: Core, positions: list[Position]) -> Branch:
    variadic = schema.get("variadic_item_index")
    members = dict(enumerate(positions[:variadic]))
    if variadic is None:
        least = sum(each["type"] != "default" for each in schema["items_schema"])
        return Branch("array", members=members, min_items=least, max_items=len(positions))
    rest = positions[variadic] if variadic == len(positions) - 1 else ANY
    return _sized(Branch("array", members=members, rest=rest), schema)


def _sized(branch: Branch, schema: Core) -> Branch:
    # A bound counts what is left once repeats, and items that `OnErrorOmit` drops, are gone.
    items = schema.get("items_schema", {})
    omits = any("on_error" in each for each in (items if isinstance(items, list) else [items]))
    most = None if omits or schema["type"].endswith("set") else schema.get("max_length")
    return attrs.evolve(branch, min_items=schema.get("min_length", 0), max_items=most)


def _scalar_branches(schema: Core) -> Iterator[Branch]:
    kind = schema["type"]
    constants = [json_value(each) for each in schema.get("expected") or schema.get("members", ())]
    if kind in _NATIVE:
        native, bounded = _NATIVE[kind], not _BOUNDS.isdisjoint(schema)
        yield Branch(kind_of(native()), native=native, bounded=bounded, coerces=kind != "none")
    elif kind == "decimal":
        yield Branch("number", coerces=True, is_atomic=True)
    elif kind in _TEXTS:
        yield Branch("string", is_atomic=True)
    elif kind in ("literal", "enum") and all(map(is_scalar, constants)):
        # An enum's own `_missing_` may take anything.
        lenient = kind == "enum" and schema["cls"]._missing_.__module__ != "enum"
        listed = {identity(each): each for each in constants}
        yield from constant_branches(listed, coerces=True, lenient=lenient)
    elif kind == "any":
        yield from ANY.branches
    elif kind not in ("is-instance", "missing-sentinel"):
        yield from _lenient(OPAQUE.branches, native=None)


def _is_users(schema: Core) -> bool:
    """Whether this calls a user's validator, and not a function that one of pydantic's types is."""
    if not schema["type"].startswith("function-"):
        return False
    function = schema["function"]["function"]
    module = getattr(getattr(function, "func", function), "__module__", None) or ""
    if module in ("pydantic.main", "pydantic.type_adapter"):  # Such as `Name.model_validate`.
        return True
    return module.partition(".")[0] not in ("pydantic", "ipaddress")


def rebuilt(schema: Any, change: Callable[[Core], Core | None], keys: Any = BELOW) -> Any:
    """A copy of a core schema, in which `change` may replace any schema under these keys."""
    if isinstance(schema, list | tuple):
        return type(schema)(rebuilt(each, change, keys) for each in schema)
    if not isinstance(schema, dict):
        return schema
    if not isinstance(schema.get("type"), str):
        return {name: rebuilt(each, change, keys) for name, each in schema.items()}
    inside = (key for key in keys if key in schema)
    return change(schema) or schema | {key: rebuilt(schema[key], change, keys) for key in inside}


def for_scalars(schema: Core, definitions: Mapping[str, Core], *, keeps_bounds: bool) -> Core:
    """A schema that reads a scalar as this one does, but runs none of a user's validators."""

    def change(each: Core) -> Core | None:
        kind = each["type"]
        if kind == "definition-ref":
            return alone(definitions[each["schema_ref"]])
        if each.get("root_model"):
            build = {"type": "no-info", "function": each["cls"].model_construct}
            return {"type": "function-after", "function": build, "schema": alone(each["schema"])}
        if kind in (*CLASSES, *_MAPPINGS):
            return _SOME_OBJECT
        if kind in (*_SEQUENCES, "tuple", "named-tuple"):
            return {"type": "list"}
        if kind == "tagged-union":
            return {"type": "union", "choices": alone(_choices(each))}
        if kind == "chain":
            return alone(each["steps"][0])
        if kind == "default" or _is_users(each) or _is_bound(each):
            return alone(each.get("schema", {"type": "any"}))
        if not keeps_bounds and not _BOUNDS.isdisjoint(each):
            return {key: value for key, value in each.items() if key not in _BOUNDS}
        return None

    alone: Callable[[Any], Core] = functools.partial(rebuilt, change=change)
    return alone(schema)


def _is_bound(schema: Core) -> bool:
    """Whether this is a bound or a predicate that pydantic checks with a function."""
    if schema["type"] != "function-after":
        return False
    function = schema["function"]["function"]
    if isinstance(function, functools.partial):
        return True
    return getattr(function, "__module__", "") == "pydantic._internal._known_annotated_metadata"
