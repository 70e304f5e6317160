"""Strict cattrs hooks, which accept exactly what `_describe` describes, unknown keys aside.

Every hook raises `SchemaValidationError`, with what is wrong below its value. A container stops
reading once it has more than `MAX_ISSUES`.
"""

import itertools
from collections.abc import Callable, Hashable, Iterable
from typing import Any, assert_never

from ..._errors import Issue, MisuseError, SchemaValidationError
from .._issues import MAX_ISSUES
from .._json import expected, identity, refuse, to_plain
from .._keywords import KeywordCheck, one_of
from .._types._constraints import read_constraints
from .._types._forms import (
    Alias,
    Anything,
    Array,
    Custom,
    Dictionary,
    FormReader,
    Labels,
    Leaf,
    Options,
    Positional,
    Record,
    Refined,
)
from .._types._hints import name_of
from .._types._inspect import branches_of
from ._describe import has_integer_keys, kinds_of
from ._failures import issues_of
from ._record_hooks import record_hook
from ._scalars import INTEGER_KEY, Hook, scalar_for
from ._unions import Branch, Profile, union_hook


class HookFactory:
    """Makes the hooks for one type and all that it contains."""

    def __init__(self, read: FormReader) -> None:
        self._read = read
        self._named: list[tuple[Any, Hook]] = []

    def hook(self, hint: Any, naive: bool = False) -> Hook:
        for named, hook in self._named:
            if named == hint:
                return hook
        match form := self._read(hint):
            case Anything():
                return lambda value, _: to_plain(value)
            case Leaf(leaf):
                return scalar_for(leaf, naive).hook
            case Labels():
                return _labels_hook(form)
            case Array(item):
                if form.unique:
                    self._require_hashable(item)
                return _array_hook(form, itertools.repeat(self.hook(item)))
            case Positional(items):
                return _array_hook(form, [self.hook(item) for item in items])
            case Dictionary(key, value):
                return _dictionary_hook(form, self._key_hook(form, key), self.hook(value))
            case Options(types):
                return union_hook([self._branch(each, naive) for each in types])
            case Refined():
                return self._refined_hook(form, naive)
            case Custom(wire, build):
                return _custom_hook(self.hook(wire), build)
            case Alias():
                return self._alias_hook(hint, form)
            case Record():
                return self._record_hook(hint, form)
            case _:
                assert_never(form)

    def _branch(self, hint: Any, naive: bool) -> Branch:
        profile = Profile.of(hint, self._read)
        leaves = [form.type for form in branches_of(hint, self._read) if isinstance(form, Leaf)]
        return Branch(self.hook(hint, naive), kinds_of(hint, self._read), profile, leaves)

    def _key_hook(self, form: Dictionary, key: Any) -> Hook:
        hook = self.hook(key)
        if has_integer_keys(form, self._read):
            return lambda value, _: hook(INTEGER_KEY.hook(value, None), None)
        return hook

    def _require_hashable(self, item: Any) -> None:
        for form in branches_of(item, self._read):
            built = getattr(form, "cls", None) or getattr(form, "build", None)
            if isinstance(built, type) and not issubclass(built, Hashable):
                raise MisuseError(f"a set cannot hold {name_of(item)}, which is not hashable")

    def _refined_hook(self, form: Refined, naive: bool) -> Hook:
        constraints = read_constraints(form.metadata, kinds_of(form.type, self._read))
        hook = self.hook(form.type, naive or constraints.naive)
        keywords, tests = KeywordCheck(constraints.keywords), constraints.tests
        if not keywords and not tests:
            return hook

        def structure(value: Any, _: Any) -> Any:
            issues = [Issue((), message) for message in keywords.failures(value)]
            try:
                result = hook(value, None)
                if tests and result is not None:
                    issues += (Issue((), message) for test, message in tests if not test(result))
            except Exception as error:
                inner = issues_of(error)
                # Bounds are beside the point if the value is of the wrong type.
                issues = issues + inner if inner[0].path else inner
            if issues:
                raise SchemaValidationError(issues)
            return result

        return structure

    def _alias_hook(self, hint: Any, form: Alias) -> Hook:
        def structure(value: Any, _: Any) -> Any:
            return target(value, None)

        self._named.append((hint, structure))
        target = self.hook(form.type)
        return structure

    def _record_hook(self, hint: Any, form: Record) -> Hook:
        hook, finish = record_hook(form)
        self._named.append((hint, hook))
        finish([self.hook(field.type) for field in form.fields])
        return hook


def _labels_hook(form: Labels) -> Hook:
    members = {identity(label): member for label, member in form.members}
    wanted = one_of(label for label, _ in form.members)

    def structure(value: Any, _: Any) -> Any:
        try:
            return members[value if type(value) is str else identity(value)]
        except KeyError:
            raise expected(wanted, value) from None

    return structure


def _array_hook(form: Array | Positional, hooks: Iterable[Hook]) -> Hook:
    size = len(form.items) if isinstance(form, Positional) else None
    unique = isinstance(form, Array) and form.unique
    build = form.build

    def structure(value: Any, _: Any) -> Any:
        if type(value) is not list:
            raise expected("an array", value)
        issues: list[Issue] = []
        if size is not None and len(value) != size:
            issues.append(Issue((), f"expected {size} items, got {len(value)}"))
        if unique and len(set(map(identity, value))) < len(value):
            issues.append(Issue((), "must not have duplicate items"))
        items = []
        for element, hook in zip(value, hooks, strict=False):
            try:
                items.append(hook(element, None))
            except SchemaValidationError as error:
                issues += issues_of(error, len(items))
                items.append(None)
                if len(issues) > MAX_ISSUES:
                    break
        if issues:
            raise SchemaValidationError(issues)
        try:
            return items if build is list else build(items)
        except TypeError as error:
            raise refuse(f"cannot be a set: {error}") from None

    return structure


def _dictionary_hook(form: Dictionary, key_hook: Hook, value_hook: Hook) -> Hook:
    def structure(value: Any, _: Any) -> Any:
        if type(value) is not dict:
            raise expected("an object", value)
        issues: list[Issue] = []
        members = form.build(())
        for key, member in value.items():
            try:
                built_key = key_hook(key, None)
            except SchemaValidationError as error:
                built_key = key
                issues += (Issue((key,), f"bad key: {each.message}") for each in error.issues)
            try:
                members[built_key] = value_hook(member, None)
            except SchemaValidationError as error:
                issues += issues_of(error, key)
            if len(issues) > MAX_ISSUES:
                break
        if issues:
            raise SchemaValidationError(issues)
        return members

    return structure


def _custom_hook(wire_hook: Hook, build: Callable[[Any], Any]) -> Hook:
    def structure(value: Any, _: Any) -> Any:
        try:
            return build(wire_hook(value, None))
        except Exception as error:
            raise SchemaValidationError(issues_of(error)) from error

    return structure
