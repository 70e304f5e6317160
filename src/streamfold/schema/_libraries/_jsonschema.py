"""A plain JSON Schema dict, validated by jsonschema-rs.

It decides validity in one call. It is asked for errors only about small values, because it builds
them all at once, with those of every branch of every union. The positions lead it to those values.
"""

from __future__ import annotations

import functools
import itertools
import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, cast

import jsonschema_rs
import msgspec

from ..._errors import Issue, MisuseError, SchemaValidationError
from ..._json.paths import Path, Pattern, format_path, format_pointer
from .._json_schema._bundle import InexpressibleError, bundle, map_subschemas
from .._json_schema._plain import CONSTRAINTS
from .._json_schema._positions import Parts, SchemaPosition, SchemaReader
from .._keywords import KeywordCheck
from .._match import Matcher, unknown_tag
from .._schema import BuiltinSchema, Schema
from .._values import (
    MAX_ISSUES,
    MISSING,
    NOT_ALLOWED,
    JSONSchema,
    any_kind,
    dump_exact,
    identity,
    issues_of,
    kind_of,
    load_plain,
    members_of,
    show,
)

_CHECKS = {*CONSTRAINTS, "const", "allOf", "anyOf", "oneOf", "$ref", "$dynamicRef", "$recursiveRef"}
_NOTES = {
    *("$comment", "$defs", "$id", "$schema", "default", "definitions", "deprecated"),
    *("description", "examples", "title"),
}
_SIZES = ("minItems", "maxItems", "minProperties", "maxProperties")
_UNKNOWN_IN = {"const": "draft-04", "if": "draft-0[46]", "prefixItems": "draft-0|2019"}
_URI = "urn:streamfold:schema"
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
        if "draft-03" in str(schema.get("$schema")):
            raise MisuseError("bad JSON Schema: draft 3 is not supported; use draft 4 or later")
        # JSON Schema ignores unknown keywords, so such a dict would let every value through.
        if schema.keys() - _NOTES and schema.keys().isdisjoint(_CHECKS):
            inner = [key for key in ("schema", "json_schema", "parameters") if key in schema]
            hint = f"; pass the dict under {inner[0]!r}" if inner else ', such as "type"'
            raise MisuseError(f"bad JSON Schema: it has no keyword that checks a value{hint}")
        self._reader = _Reader(_with_usable_drafts(schema), parse_float)
        super().__init__(self._reader.root)
        self._text = json.dumps(schema)

    def __reduce__(self) -> tuple[Any, ...]:
        return DictSchema, (self.json_schema(), self._reader.parse_float)

    def at(self, pattern: Pattern) -> Schema[Any]:
        if pattern and self._reader.obstacle:
            raise MisuseError(f"cannot watch {format_path(pattern)}: {self._reader.obstacle}")
        return super().at(pattern)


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


class _Reader(SchemaReader):
    def __init__(self, schema: JSONSchema, parse_float: Callable[[str], Any]) -> None:
        super().__init__(schema)
        self.parse_float = parse_float
        self.draft = str(schema.get("$schema"))
        self._patterns: dict[str, Any] = {}
        try:
            self._validators = {id(schema): jsonschema_rs.validator_for(schema, **_OPTIONS)}
        except jsonschema_rs.ValidationError as error:
            raise MisuseError(f"bad JSON Schema: {_complaint(error)}") from error

    @functools.cached_property
    def obstacle(self) -> str | None:
        """Why the parts of this schema can't be told, if they can't."""
        try:
            bundle(self.schema)
        except InexpressibleError as error:
            return str(error)
        return None

    @functools.cached_property
    def has_unions(self) -> bool:
        return re.search('"(anyOf|oneOf)"', json.dumps(self.schema)) is not None

    def validator(self, subschema: JSONSchema) -> Any:
        if id(subschema) not in self._validators:
            self._validators[id(subschema)] = jsonschema_rs.validator_at(
                _URI, self._pointers[id(subschema)], registry=self._registry, **_OPTIONS
            )
        return self._validators[id(subschema)]

    def matches(self, pattern: str, key: str) -> bool:
        if pattern not in self._patterns:
            self._patterns[pattern] = jsonschema_rs.validator_for({"pattern": pattern})
        return bool(self._patterns[pattern].is_valid(_SURROGATE.sub("\ufffd", key)))

    def in_force(self, subschema: JSONSchema) -> JSONSchema:
        if self.obstacle or subschema.get("$schema", self.draft) != self.draft:
            return {}
        if "draft-0" in self.draft and "$ref" in subschema:
            return {"$ref": subschema["$ref"]}
        subschema = super().in_force(subschema)
        ignored = [word for word, drafts in _UNKNOWN_IN.items() if re.search(drafts, self.draft)]
        return {keyword: value for keyword, value in subschema.items() if keyword not in ignored}

    def position(self, *subschemas: Any) -> _Position:
        return cast("_Position", super().position(*subschemas))

    def new_position(self, parts: Parts) -> SchemaPosition:
        return _Position(self, parts)

    @functools.cached_property
    def _registry(self) -> jsonschema_rs.Registry:
        return jsonschema_rs.Registry([(_URI, self.schema)], retriever=_fetch_nothing)

    @functools.cached_property
    def _pointers(self) -> dict[int, str]:
        places: list[tuple[Any, Path]] = [(self.schema, ())]
        for value, path in places:
            inner = ((step, each) for step, each in members_of(value) if type(each) in (dict, list))
            places += [(each, (*path, step)) for step, each in inner]
        return {id(value): format_pointer(path) for value, path in places}


def _fetch_nothing(uri: str) -> Any:
    raise LookupError(uri)


def _complaint(error: jsonschema_rs.ValidationError) -> str:
    if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Referencing):
        named = re.search("'(.*?)'", error.message)
        reference = re.sub("^/", "#/", named[1]) if named else error.message
        return f"it does not define {reference}, and streamfold fetches no schema"
    return f"{format_path(tuple(error.instance_path))}: {_message(error)}"


class _Position(SchemaPosition):
    reader: _Reader

    def check(self, scalar: Any) -> None:
        self.validate(dump_exact(scalar))

    def validate(self, text: str) -> Any:
        value = judged = load_plain(text)
        if not text.isascii() or "\\ud" in text or "\\uD" in text:
            judged = _without_surrogates(value)
        if self.accepts(judged):
            parse_float = self.reader.parse_float
            return value if parse_float is float else json.loads(text, parse_float=parse_float)
        issues: dict[Issue, None] = {}
        for issue in self.issues(judged, (), Matcher()):
            issues[issue] = None
            if len(issues) > MAX_ISSUES:
                break
        raise SchemaValidationError(issues)

    def accepts(self, value: Any) -> bool:
        return self._validators is not None and all(
            each.is_valid(value) for each in self._validators
        )

    def issues(self, value: Any, path: Path, matcher: Matcher) -> Iterator[Issue]:
        """What is wrong with a value, lazily. A value that is not accepted has at least one."""
        if self.accepts(value):
            return
        found = self._located(value, path, matcher)
        if (first := next(found, None)) is not None:
            yield first
            yield from found
        else:
            yield from self._reported(value, path)

    @functools.cached_property
    def _validators(self) -> list[Any] | None:
        allows_some = all(isinstance(part, dict) for part in self.parts)
        return [self.reader.validator(part) for part in self.parts] if allows_some else None

    def _located(self, value: Any, path: Path, matcher: Matcher) -> Iterator[Issue]:
        """The issues that the branches show."""
        if not self.branches:
            yield Issue(path, NOT_ALLOWED)
        elif all(branch.kind != kind_of(value) for branch in self.branches) and not self.constants:
            yield Issue(
                path, f"expected {any_kind(s.kind for s in self.branches)}, got {show(value)}"
            )
        elif type(value) in (dict, list) and (branches := matcher.fitting(self.branches, value)):
            if error := unknown_tag(branches, value):
                yield from issues_of(error, *path)
            else:
                yield from self._within(branches[0], value, path, matcher)

    def _within(self, branch: Any, value: Any, path: Path, matcher: Matcher) -> Iterator[Issue]:
        yield from (Issue((*path, key), MISSING) for key in branch.missing(value))
        for part in branch.parts:
            sizes = {keyword: part[keyword] for keyword in _SIZES if keyword in part}
            yield from (Issue(path, message) for message in KeywordCheck(sizes).failures(value))
            if part.get("uniqueItems") and len(set(map(identity, value))) < len(value):
                yield Issue(path, "must not have duplicate items")
        for step, member in members_of(value):
            if (position := branch.below(step)) is None:
                yield Issue((*path, step), NOT_ALLOWED)
            else:
                yield from position.issues(member, (*path, step), matcher)
        for part in branch.parts:
            if "if" in part:
                case = "then" if self.reader.position(part["if"]).accepts(value) else "else"
                yield from self.reader.position(part.get(case, True)).issues(value, path, matcher)

    def _reported(self, value: Any, path: Path) -> Iterator[Issue]:
        """The issues in jsonschema-rs's words."""
        for validator in self._validators or ():
            if _is_small(value):
                yield from (_issue(error, path) for error in validator.iter_errors(value))
            elif self.reader.has_unions:
                if not validator.is_valid(value):
                    yield Issue(path, "does not fit the schema, and is too large to say where")
            else:
                try:
                    validator.validate(value)
                except jsonschema_rs.ValidationError as error:
                    yield _issue(error, path)


def _without_surrogates(value: Any) -> Any:
    """Rust's strings can't hold half a surrogate pair, so another character stands in."""
    try:
        msgspec.json.encode(value)
    except UnicodeEncodeError:
        return json.loads(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))
    return value


def _is_small(value: Any) -> bool:
    level, count = [value], 0
    for _ in range(_SHALLOW):
        containers = (each for each in level if type(each) in (dict, list))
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
    shown = str(instance) if isinstance(instance, Decimal) else show(instance)
    return error.message.replace(_VALUE, shown)[:500]
