"""Strict cattrs hooks, which accept what a type's JSON Schema does, unknown keys aside.

Every hook raises `SchemaValidationError`, with what is wrong below its value. A container stops
reading once it has more than `MAX_ISSUES`.
"""

import functools
import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

from ..._errors import Issue, SchemaValidationError
from .._keywords import KeywordCheck
from .._match import Hook, Matcher, Union
from .._positions import Position
from .._values import MAX_ISSUES, expected, identity, issues_of, kind_of, one_of, refuse

current_matcher: ContextVar[Matcher | None] = ContextVar("current_matcher", default=None)
"""That of the value which is being validated. cattrs passes a hook nothing but its value."""


def constants_hook(members: Mapping[Hashable, Any], constants: list[Any]) -> Hook:
    wanted = one_of(constants)

    def structure(value: Any, _: Any) -> Any:
        try:
            return members[value if type(value) is str else identity(value)]
        except KeyError:
            raise expected(wanted, value) from None

    return structure


def array_hook(item: Hook | Sequence[Hook], build: Callable[[list[Any]], Any]) -> Hook:
    """`item` is the hook of every element, or one for each place of a tuple."""
    hooks, size = (itertools.repeat(item), None) if callable(item) else (item, len(item))
    is_set = build in (set, frozenset)

    def structure(value: Any, _: Any) -> Any:
        if type(value) is not list:
            raise expected("an array", value)
        issues: list[Issue] = []
        if size is not None and len(value) != size:
            issues.append(Issue((), f"expected {size} items, got {len(value)}"))
        if is_set and len(set(map(identity, value))) < len(value):
            issues.append(Issue((), "must not have duplicate items"))
        items: list[Any] = []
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


def dictionary_hook(key_hook: Hook, value_hook: Hook, build: Callable[[], Any]) -> Hook:
    def structure(value: Any, _: Any) -> Any:
        if type(value) is not dict:
            raise expected("an object", value)
        issues: list[Issue] = []
        members = build()
        for key, member in value.items():
            try:
                slot = key_hook(key, None)
            except SchemaValidationError as error:
                slot = key
                issues += (Issue((key,), f"bad key: {each.message}") for each in error.issues)
            try:
                members[slot] = value_hook(member, None)
            except SchemaValidationError as error:
                issues += issues_of(error, key)
            if len(issues) > MAX_ISSUES:
                break
        if issues:
            raise SchemaValidationError(issues)
        return members

    return structure


def union_hook(union: Union, hooks: Mapping[Position, Hook]) -> Hook:
    @functools.cache  # Not at once, since an option may be a type that is still being read.
    def only_hook(kind: str) -> Hook | None:
        return hooks[union.by_kind[kind][0]] if len(union.by_kind[kind]) == 1 else None

    def structure(value: Any, _: Any) -> Any:
        if (hook := only_hook(kind_of(value))) is not None:
            return hook(value, None)
        return union.read(value, hooks, current_matcher.get() or Matcher())

    return structure


def refined_hook(hook: Hook, keywords: KeywordCheck, tests: Sequence[tuple[Any, str]]) -> Hook:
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

    return structure if keywords or tests else hook
