"""A plain JSON Schema dict, validated by jsonschema-rs.

It decides validity in one call. It is asked for errors only about small values, because it builds
them all at once, with those of every branch of every union. The positions lead it to those values.
"""

import functools
import itertools
import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import jsonschema_rs
import msgspec

from ..._base.json.paths import Path, Pattern, format_path
from ..._errors import Issue, MisuseError
from .. import _values
from .._json_schema._budget import Budget, InexpressibleError, reading_budget
from .._json_schema._bundle import Bundle, bundle
from .._json_schema._positions import SchemaPosition, SchemaReader
from .._json_schema._subschemas import CHECKS, map_subschemas
from .._match import Matcher, unknown_tag
from .._schema import BuiltinSchema, Schema
from .._values import CONTAINERS, MISSING, NOT_ALLOWED, JSONSchema, issues_of, members_of

_NOTES = {
    *("$comment", "$defs", "$id", "$schema", "default", "definitions", "deprecated"),
    *("description", "examples", "title"),
}
_UNION = re.compile('"(anyOf|oneOf)"')
_VALUE = "\N{OBJECT REPLACEMENT CHARACTER}"  # Stands for the value in a message, however long.
_SURROGATE = re.compile("[\ud800-\udfff]")
_SMALL = 1000  # Values in a container that jsonschema-rs may list every error of.
_SHALLOW = 8


class _Annotation:
    """A keyword that checks nothing. Drafts 6 and 7 leave that choice to the validator."""

    def __init__(self, *_: Any) -> None:
        pass

    def validate(self, instance: Any) -> None:
        pass


_OPTIONS: dict[str, Any] = {
    "offline": True,
    "validate_formats": False,
    "mask": _VALUE,
    "keywords": {"contentEncoding": _Annotation, "contentMediaType": _Annotation},
}


class DictSchema(BuiltinSchema[Any]):
    """Gives plain JSON values. As the specification says, `format` is not checked."""

    def __init__(self, schema: JSONSchema, parse_float: Callable[[str], Any]) -> None:
        _refuse_if_unusable(schema)
        usable = _with_usable_drafts(schema)
        try:
            validator = jsonschema_rs.validator_for(usable, **_OPTIONS)
        except jsonschema_rs.ValidationError as error:
            raise MisuseError(f"bad JSON Schema: {_complaint(error)}") from error
        self._obstacle: str | None = None
        """Why the parts of this schema can't be told, if they can't."""
        self._text = json.dumps(schema)
        budget = reading_budget(len(self._text))
        try:
            source = bundle(usable, budget)
        except InexpressibleError as error:
            source = Bundle({}, {})
            self._obstacle = str(error)
        has_unions = bool(_UNION.search(self._text))
        self._reader = _DictReader(source, budget, parse_float, has_unions)
        vars(self._reader.root)["validator"] = validator  # In place of the cached property.
        super().__init__(self._reader.root)

    def __reduce__(self) -> tuple[Any, ...]:
        return DictSchema, (self.json_schema(), self._reader.parse_float)

    def at(self, pattern: Pattern) -> Schema[Any]:
        if pattern and self._obstacle:
            raise MisuseError(f"cannot watch {format_path(pattern)}: {self._obstacle}")
        return super().at(pattern)


def _refuse_if_unusable(schema: JSONSchema) -> None:
    if "draft-03" in str(schema.get("$schema")):
        raise MisuseError("bad JSON Schema: draft 3 is not supported; use draft 4 or later")
    # JSON Schema ignores unknown keywords, so such a dict would let every value through.
    if schema.keys() - _NOTES and schema.keys().isdisjoint(CHECKS):
        inner = [key for key in ("schema", "json_schema", "parameters") if key in schema]
        hint = f"; pass the dict under {inner[0]!r}" if inner else ', such as "type"'
        raise MisuseError(f"bad JSON Schema: it has no keyword that checks a value{hint}")


def _with_usable_drafts(schema: Any, is_root: bool = True) -> Any:
    """A schema without any `$schema` that is unknown, or is nested and does not fit its part."""
    if not isinstance(schema, dict):
        return schema
    schema = map_subschemas(schema, functools.partial(_with_usable_drafts, is_root=False))
    if isinstance(schema.get("$schema"), str):
        try:
            jsonschema_rs.validator_cls_for(schema)
            usable = is_root or jsonschema_rs.meta.is_valid(schema)
        except jsonschema_rs.ReferencingError:
            usable = False
        if not usable:
            del schema["$schema"]
    return schema


class _DictReader(SchemaReader):
    def __init__(
        self, source: Bundle, budget: Budget, parse_float: Callable[[str], Any], has_unions: bool
    ) -> None:
        super().__init__(source, budget, _DictPosition)
        self.parse_float = parse_float
        self.has_unions = has_unions
        self._pattern_validators: dict[str, Any] = {}

    def matches(self, pattern: str, key: str) -> bool:
        if pattern not in self._pattern_validators:
            self._pattern_validators[pattern] = jsonschema_rs.validator_for({"pattern": pattern})
        return bool(self._pattern_validators[pattern].is_valid(_SURROGATE.sub("\ufffd", key)))


def _complaint(error: jsonschema_rs.ValidationError) -> str:
    if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Referencing):
        named = re.search("'(.*?)'", error.message)
        reference = re.sub("^/", "#/", named[1]) if named else error.message
        return f"it does not define {reference}, and streamfold fetches no schema"
    return f"{format_path(tuple(error.instance_path))}: {_message(error)}"


class _DictPosition(SchemaPosition):
    reader: _DictReader

    @functools.cached_property
    def validator(self) -> Any:
        return jsonschema_rs.validator_for(self.json_schema(), **_OPTIONS)

    def check(self, scalar: Any) -> None:
        self.validate(_values.dump_exact(scalar))

    def validate(self, text: str) -> Any:
        value = _values.load_plain(text)
        may_have_surrogates = not text.isascii() or "\\" in text
        judged = _without_surrogates(value) if may_have_surrogates else value
        if self.validator.is_valid(judged):
            parse_float = self.reader.parse_float
            return value if parse_float is float else json.loads(text, parse_float=parse_float)
        raise _values.distinct_issues(self.issues(judged, (), Matcher()))

    def issues(self, value: Any, path: Path, matcher: Matcher) -> Iterator[Issue]:
        """What is wrong with a value, lazily. A value that is not valid has at least one."""
        if self.validator.is_valid(value):
            return
        found = self._located(value, path, matcher)
        if (first := next(found, None)) is not None:
            yield from itertools.chain([first], found)
        elif _is_small(value):
            yield from (_issue(error, path) for error in self.validator.iter_errors(value))
        elif self.reader.has_unions:
            yield Issue(path, "does not fit the schema, and is too large to say where")
        else:
            try:
                self.validator.validate(value)
            except jsonschema_rs.ValidationError as error:
                yield _issue(error, path)

    def _located(self, value: Any, path: Path, matcher: Matcher) -> Iterator[Issue]:
        """The issues that the branches show."""
        kinds = [branch.kind for branch in self.branches]
        if not kinds:
            yield Issue(path, NOT_ALLOWED)
        elif _values.kind_of(value) not in kinds and not self.constants:
            yield from issues_of(_values.expected(_values.any_kind(kinds), value), *path)
        elif type(value) in CONTAINERS and (branches := matcher.fitting(self.branches, value)):
            if error := unknown_tag(branches, value):
                yield from issues_of(error, *path)
            else:
                yield from self._within(branches[0], value, path, matcher)

    def _within(self, branch: Any, value: Any, path: Path, matcher: Matcher) -> Iterator[Issue]:
        """The issues of an object or an array, and of its members, under the closest branch."""
        yield from (Issue((*path, key), MISSING) for key in branch.missing(value))
        yield from (Issue(path, message) for message in branch.bounds.failures(value))
        for step, member in members_of(value):
            if (position := branch.below(step)) is None:
                yield Issue((*path, step), NOT_ALLOWED)
            else:
                yield from position.issues(member, (*path, step), matcher)
        position_of: Any = self.reader.position
        for part in branch.parts:
            if "if" in part:
                case = "then" if position_of(part["if"]).validator.is_valid(value) else "else"
                yield from position_of(part.get(case, True)).issues(value, path, matcher)


def _without_surrogates(value: Any) -> Any:
    """Rust's strings can't hold half a surrogate pair, so another character stands in."""
    try:
        msgspec.json.encode(value)
    except UnicodeEncodeError:
        return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    return value


def _is_small(value: Any) -> bool:
    """Whether a value is both shallow and short. Only so much of it is looked at."""
    level = [value]
    count = 0
    for _ in range(_SHALLOW):
        containers = (each for each in level if type(each) in CONTAINERS)
        members = (member for each in containers for _, member in members_of(each))
        level = list(itertools.islice(members, _SMALL + 1))
        count += len(level)
    return not level and count <= _SMALL


def _issue(error: jsonschema_rs.ValidationError, path: Path) -> Issue:
    place = (*path, *error.instance_path)
    if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Required):
        return Issue((*place, error.kind.property), MISSING)
    if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.PropertyNames):
        return Issue(place, f"bad key: {_message(error.kind.error)}")
    return Issue(place, _message(error))


def _message(error: jsonschema_rs.ValidationError) -> str:
    instance = error.instance
    shown = str(instance) if isinstance(instance, Decimal) else _values.show(instance)
    return error.message.replace(_VALUE, shown)[:500]
