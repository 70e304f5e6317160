"""What classes declare: their fields, and their constraints as JSON Schema keywords.

Constraints come from `msgspec.Meta`, annotated-types and attrs validators. The validators can also
be run one by one, on a draft of the instance.
"""

import contextlib
import dataclasses
import inspect
import re
import sys
import types
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from enum import Enum, EnumType
from typing import Annotated, Any, Generic, Literal, TypeVar, get_args, get_origin, get_type_hints

import attrs
import msgspec

from ..._errors import Issue, MisuseError, SchemaValidationError
from .._keywords import BOUNDS, SIZES
from .._positions import NeedsContextError
from .._values import is_scalar, issues_of

_BOUND_KEYWORDS = {compare.__name__: keyword for keyword, (compare, _) in BOUNDS.items()}
"""The keyword for each of `ge`, `gt`, `le` and `lt`."""

_PLAIN = {
    "multiple_of": "multipleOf",
    "min_length": "minLength",
    "max_length": "maxLength",
    "pattern": "pattern",
    "title": "title",
    "description": "description",
    "documentation": "description",
    "examples": "examples",
}
_LENGTHS = {kind: suffix for suffix, (kind, _) in SIZES.items()}


class Field(typing.NamedTuple):
    """A member of a class: `key` in JSON, and `parameter` in the call that builds an instance."""

    name: str
    key: str
    parameter: str
    type: Any
    required: bool
    default: Any = ...
    """`...` if there is none."""


def has_fields(cls: type) -> bool:
    is_typed_dict = issubclass(cls, dict) and hasattr(cls, "__required_keys__")
    is_struct = issubclass(cls, msgspec.Struct)
    return is_typed_dict or is_struct or attrs.has(cls) or dataclasses.is_dataclass(cls)


def fields_of(hint: Any, cls: Any) -> Iterator[Field]:
    if issubclass(cls, msgspec.Struct):
        if (key := cls.__struct_config__.tag_field) is not None:
            yield Field(key, key, key, Literal[cls.__struct_config__.tag], required=False)
        for field in msgspec.structs.fields(hint):
            yield Field(field.name, field.encode_name, field.name, field.type, field.required)
    elif attrs.has(cls):
        yield from _attrs_fields(hint, cls)
    elif dataclasses.is_dataclass(cls):
        yield from _dataclass_fields(hint, cls)
    else:
        for key, member in member_types(hint).items():
            yield Field(key, key, key, member, _is_required(member, key in cls.__required_keys__))


def json_value(member: Any) -> Any:
    return member.value if isinstance(member, Enum) else member


def description_of(cls: type) -> str | None:
    """A class's own docstring. One that Python made up says nothing to a model."""
    text = vars(cls).get("__doc__")
    is_own = isinstance(text, str) and not text.startswith((f"{cls.__name__}(", "An enumeration."))
    return inspect.cleandoc(str(text)) or None if is_own else None


def _attrs_fields(hint: Any, cls: Any) -> Iterator[Field]:
    members = member_types(hint)
    for field in attrs.fields(cls):
        if field.init:
            # After a converter, a validator no longer speaks of the value in the JSON.
            keywords = {} if field.converter else _validator_keywords(field.validator)
            member = _refine(members.get(field.name, field.type or Any), field.metadata, keywords)
            required = field.default is attrs.NOTHING
            default = ... if required else field.default
            yield Field(field.name, field.name, field.alias, member, required, default)


def _dataclass_fields(hint: Any, cls: Any) -> Iterator[Field]:
    members = member_types(hint)
    for name, field in cls.__dataclass_fields__.items():
        member = members[name]
        if field.init and (get_origin(member) or member) is not typing.ClassVar:
            member = member.type if isinstance(member, dataclasses.InitVar) else member
            required = field.default is field.default_factory is dataclasses.MISSING
            member = _refine(member, field.metadata, {})
            default = ... if field.default is dataclasses.MISSING else field.default
            yield Field(name, name, name, member, required, default)


def _is_required(member: Any, by_default: bool) -> bool:
    # __required_keys__ misses the qualifiers of postponed annotations.
    qualifier = getattr(get_origin(member), "__name__", None)
    if qualifier in ("Annotated", "ReadOnly"):
        return _is_required(get_args(member)[0], by_default)
    return qualifier == "Required" or (by_default and qualifier != "NotRequired")


def _refine(member: Any, metadata: Mapping[Any, Any], keywords: dict[str, Any]) -> Any:
    notes = {key: metadata[key] for key in ("title", "description", "examples") if key in metadata}
    return Annotated[member, Constraints(notes | keywords)] if notes or keywords else member


def name_of(hint: Any) -> str:
    """A type's short name, such as `Page[Row]`."""
    name = getattr(get_origin(hint) or hint, "__name__", None) or repr(hint)
    arguments = get_args(hint)
    return f"{name}[{', '.join(map(name_of, arguments))}]" if arguments else name


def member_types(hint: Any) -> dict[str, Any]:
    """The types of the members of a class, or of a generic class with its arguments."""
    cls = get_origin(hint) or hint
    members = _resolve(cls, cls)
    for base in vars(cls).get("__orig_bases__", cls.__bases__):
        parent = get_origin(base) or base
        if isinstance(parent, type) and issubclass(parent, Generic) and parent is not Generic:
            declared = _resolve(parent, parent)
            for name, inherited in member_types(base).items():
                if members[name] == declared[name]:
                    members[name] = inherited
    return {name: _substitute(member, hint) for name, member in members.items()}


def alias_target(hint: Any) -> Any:
    """What a `type` statement stands for."""
    alias = get_origin(hint) or hint
    holder = types.SimpleNamespace(__annotations__={"value": alias.__value__})
    target = _resolve(holder, alias, vars(sys.modules[alias.__module__]))["value"]
    return _substitute(target, hint)


def _resolve(holder: Any, owner: Any, module: dict[str, Any] | None = None) -> dict[str, Any]:
    # With its own name in scope, a type defined in a function can refer to itself.
    classes = (each for each in getattr(owner, "__dict__", {}).values() if isinstance(each, type))
    nested = [each for each in classes if each.__qualname__.startswith(f"{owner.__qualname__}.")]
    known = (*nested, *getattr(owner, "__type_params__", ()), owner)
    try:
        return get_type_hints(holder, module, {k.__name__: k for k in known}, include_extras=True)
    except NameError as error:
        raise MisuseError(f"cannot resolve the type hints of {name_of(owner)}: {error}") from error


def _substitute(hint: Any, owner: Any) -> Any:
    parameters = getattr(get_origin(owner), "__parameters__", ())
    arguments = dict(zip(parameters, get_args(owner), strict=False))
    if isinstance(hint, TypeVar):
        return arguments.get(hint, hint)
    if arguments and get_origin(hint) and getattr(hint, "__parameters__", ()):
        return hint[tuple(arguments.get(each, each) for each in hint.__parameters__)]
    return hint


@attrs.define(eq=False)
class Constraints:
    """What the metadata of one `Annotated` asks for. As metadata, `minLength` is any size."""

    keywords: dict[str, Any] = attrs.Factory(dict)
    tests: list[tuple[Callable[[Any], Any], str]] = attrs.Factory(list)
    """What JSON Schema cannot say: a test of the built value, and the message if it fails."""
    naive: bool = False
    """Times have no offset."""


def read_constraints(metadata: Iterable[Any], kinds: Iterable[str]) -> Constraints:
    """Read the metadata of a type whose values have these JSON types."""
    found = Constraints()
    for item in _ungrouped(metadata):
        # Doc belongs to typing_extensions, and annotated-types hands it on.
        is_doc = type(item).__name__ in ("Doc", "DocInfo")
        if isinstance(item, Constraints):
            _tighten(found.keywords, item.keywords)
        elif isinstance(item, str):
            found.keywords["description"] = item
        elif isinstance(item, msgspec.Meta) or type(item).__module__ == "annotated_types" or is_doc:
            _read_attributes(item, found)
    for bound in ("min", "max"):
        if (size := found.keywords.pop(f"{bound}Length", None)) is not None:
            found.keywords |= {bound + _LENGTHS[kind]: size for kind in kinds if kind in _LENGTHS}
    return found


def _ungrouped(metadata: Iterable[Any]) -> Iterator[Any]:
    for item in metadata:
        if getattr(item, "__is_annotated_types_grouped_metadata__", False):
            yield from _ungrouped(item)
        else:
            yield item


def _read_attributes(item: Any, found: Constraints) -> None:
    """msgspec and annotated-types give their constraints the same names."""
    for name, keyword in _BOUND_KEYWORDS.items():
        compare, words = BOUNDS[keyword]
        if _is_number(bound := getattr(item, name, None)):
            _tighten(found.keywords, {keyword: bound})
        elif bound is not None:
            found.tests.append((_comparison(compare, bound), f"must be {words} {bound}"))
    for name, keyword in _PLAIN.items():
        if (value := getattr(item, name, None)) is not None:
            _tighten(found.keywords, {keyword: value})
    found.keywords |= getattr(item, "extra_json_schema", None) or {}
    if test := getattr(item, "func", None):
        found.tests.append((test, f"must satisfy {getattr(test, '__name__', test)}"))
    if hasattr(item, "tz"):
        found.naive |= item.tz is (False if isinstance(item, msgspec.Meta) else None)


def _comparison(compare: Callable[[Any, Any], Any], bound: Any) -> Callable[[Any], Any]:
    return lambda value: compare(value, bound)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and Decimal(value).is_finite()


def _tighten(keywords: dict[str, Any], more: dict[str, Any]) -> None:
    """Add keywords so that those already there still hold."""
    for keyword, value in more.items():
        if keywords.get(keyword, value) == value or keyword in ("title", "description", "examples"):
            keywords[keyword] = value
        elif "min" in keyword.lower():
            keywords[keyword] = max(keywords[keyword], value)
        elif "max" in keyword.lower():
            keywords[keyword] = min(keywords[keyword], value)
        else:
            keywords["allOf"] = [*keywords.get("allOf", ()), {keyword: value}]


def _validator_keywords(validator: Any) -> dict[str, Any]:
    """What JSON Schema can say of an attrs validator. attrs still runs the validator itself."""
    keywords: dict[str, Any] = {}
    for each in _split_validator(validator):
        _tighten(keywords, _single_validator_keywords(each))
    return keywords


def _split_validator(validator: Any) -> list[Any]:
    """The validators that `and_`, or a list, joined."""
    if type(validator).__name__ == "_AndValidator":
        return [each for part in validator._validators for each in _split_validator(part)]
    return [] if validator is None else [validator]


def _single_validator_keywords(validator: Any) -> dict[str, Any]:
    # attrs has no public way to look inside its validators. The tests pin these names.
    match type(validator).__name__:
        case "_NumberValidator" if _is_number(validator.bound):
            return {_BOUND_KEYWORDS[validator.compare_func.__name__]: validator.bound}
        case "_MinLengthValidator":
            return {"minLength": validator.min_length}
        case "_MaxLengthValidator":
            return {"maxLength": validator.max_length}
        case "_MatchesReValidator" if validator.pattern.flags == re.UNICODE:
            template = {"fullmatch": "^(?:{})$", "match": "^(?:{})", "search": "{}"}
            pattern = template[validator.match_func.__name__].format(validator.pattern.pattern)
            return {"pattern": pattern}
        case "_InValidator" if isinstance(validator.options, range) and validator.options.step == 1:
            return {"minimum": validator.options.start, "maximum": validator.options.stop - 1}
        case "_InValidator" if isinstance(validator.options, list | tuple | frozenset | EnumType):
            constants = list(map(json_value, validator.options))
            return {"enum": constants} if all(map(is_scalar, constants)) else {}
        case "_OptionalValidator":
            keywords = _validator_keywords(validator.validator)
            with_null = {"enum": [*keywords["enum"], None]} if "enum" in keywords else {}
            return keywords | with_null
    return {}


def validated_field(cls: type, field: Any, converts: bool, value: Any) -> Any:
    """Run one field's validators. If it `converts`, its converter comes first."""
    draft: object = object.__new__(cls)
    try:
        value = _initial_value(draft, field, {field.name: value}) if converts else value
        object.__setattr__(draft, field.name, value)
        if field.validator is not None and not attrs.validators.get_disabled():
            field.validator(draft, field, value)
    except AttributeError:
        raise NeedsContextError from None
    except Exception as error:
        raise SchemaValidationError(issues_of(error)) from error
    return value


def all_issues(cls: Any, values: Mapping[str, Any], failed: set[str]) -> Iterator[Issue]:
    """What every converter and validator of a class says, by field. `__init__` stops at the first.

    The draft lacks the `failed` fields, and may hold values that `__init__` would never have got
    to. So a validator that crashes on it is passed over: the object is invalid anyway.
    """
    draft = object.__new__(cls)
    known = (f for f in attrs.fields(cls) if f.name in values or f.default is not attrs.NOTHING)
    steps = [(field, None) for field in known if field.name not in failed]
    steps += [(field, each) for field, _ in steps for each in _split_validator(field.validator)]
    for field, validator in steps:
        with contextlib.suppress(Exception):
            try:
                if validator is None:
                    object.__setattr__(draft, field.name, _initial_value(draft, field, values))
                else:
                    validator(draft, field, getattr(draft, field.name))
            except Exception as error:
                yield from issues_of(error, field.name)


def _initial_value(draft: Any, field: Any, values: Mapping[str, Any]) -> Any:
    value = values.get(field.name, field.default)
    if field.name not in values and hasattr(value, "factory"):
        value = value.factory(draft) if value.takes_self else value.factory()
    converter = field.converter
    if hasattr(converter, "takes_field"):
        context = [draft] * converter.takes_self + [field] * converter.takes_field
        return converter.converter(value, *context)
    return converter(value) if converter else value
