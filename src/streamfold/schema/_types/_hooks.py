"""Strict cattrs hooks, which accept exactly what `_describe` describes, unknown keys aside.

Every hook raises `SchemaValidationError`, with what is wrong below its value. A container stops
reading once it has more than `MAX_ISSUES`. For a record, cattrs writes the code that reads the
fields and calls the class.
"""

import itertools
from collections.abc import Callable, Hashable, Iterable
from typing import Any, assert_never

import attrs
import cattrs
from cattrs.errors import AttributeValidationNote, IterableValidationNote
from cattrs.gen import make_dict_structure_fn_from_attrs

from ..._chain import drop_frames
from ..._errors import Issue, MisuseError, SchemaValidationError
from .._keywords import KeywordCheck, one_of
from .._values import (
    MAX_ISSUES,
    MISSING,
    NOT_ALLOWED,
    expected,
    identity,
    message_of,
    refuse,
    to_plain,
)
from ._constraints import read_constraints, validator_issues
from ._describe import has_integer_keys, kinds_of
from ._forms import (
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
    branches_of,
)
from ._inspect import name_of
from ._scalars import INTEGER_KEY, Hook, current_validation, scalar_for
from ._unions import Branch, Profile, union_hook

_CONVERTER = cattrs.Converter(detailed_validation=True)
_ATTRIBUTE = attrs.fields(attrs.make_class("Template", {"field": attrs.field(type=object)})).field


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
                inner = _issues_of(error)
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
        hook, finish = _fields_hook(form)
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
                issues += _issues_of(error, len(items))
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
                issues += _issues_of(error, key)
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
            raise SchemaValidationError(_issues_of(error)) from error

    return structure


def _fields_hook(form: Record) -> tuple[Hook, Callable[[list[Hook]], None]]:
    """A record's hook, and the function that gives it its fields' hooks, which may refer to it."""
    keys = {field.key for field in form.fields}
    hooks: list[Hook] = []
    generated: Hook

    def structure(value: Any, _: Any) -> Any:
        if type(value) is not dict:
            raise expected("an object", value)
        try:
            result = generated(value, None)
        except cattrs.ClassValidationError as error:
            issues = _record_issues(form, hooks, value, error)
            drop_frames(error)  # The hook's frame holds its errors, which makes a cycle.
        else:
            if keys.issuperset(value):
                return result
            if not form.closed:
                current_validation.get().losses += len(value.keys() - keys)
                return result
            issues = []
        if form.closed:
            unknown = (Issue((key,), NOT_ALLOWED) for key in value if key not in keys)
            issues += itertools.islice(unknown, MAX_ISSUES + 1)
        raise SchemaValidationError(issues)

    def finish(field_hooks: list[Hook]) -> None:
        nonlocal generated
        hooks.extend(field_hooks)
        plain = all(field.key.isidentifier() for field in form.fields)
        generated = _generate(form, hooks) if plain else _generate_for_any_keys(form, hooks)

    return structure, finish


def _generate(form: Record, hooks: list[Hook]) -> Hook:
    attributes = []
    # cattrs insists on a generic class's arguments, though the hooks already reflect them.
    variables = {each.__name__: Any for each in getattr(form.cls, "__parameters__", ())}
    options: dict[str, Any] = {"typevar_map": variables, "_cattrs_use_linecache": False}
    for index, (field, hook) in enumerate(zip(form.fields, hooks, strict=True)):
        default = attrs.NOTHING if field.required else None
        name = _attribute_name(index)
        attributes.append(_ATTRIBUTE.evolve(name=name, alias=field.parameter, default=default))
        options[name] = cattrs.override(rename=field.key, struct_hook=hook)
    generated: Hook = make_dict_structure_fn_from_attrs(attributes, form.cls, _CONVERTER, **options)
    return generated


def _generate_for_any_keys(form: Record, hooks: list[Hook]) -> Hook:
    """cattrs pastes keys into source code, so it gets stand-ins for ones such as `it's`."""
    fields = {_attribute_name(index): field for index, field in enumerate(form.fields)}

    def build(**members: Any) -> Any:
        return form.cls(**{fields[name].parameter: member for name, member in members.items()})

    stand_ins = tuple(attrs.evolve(f, key=name, parameter=name) for name, f in fields.items())
    generated = _generate(Record(build, stand_ins), hooks)  # type: ignore[arg-type]
    return lambda value, _: generated(
        {name: value[field.key] for name, field in fields.items() if field.key in value}, None
    )


def _attribute_name(index: int) -> str:
    return f"field_{index}"


def _record_issues(
    form: Record, hooks: list[Hook], value: dict[str, Any], error: cattrs.ClassValidationError
) -> list[Issue]:
    errors = {_step_of(each): each for each in error.exceptions}
    issues: list[Issue] = []
    failed = set()
    for index, field in enumerate(form.fields):
        if (cause := errors.get((_attribute_name(index),))) is not None:
            failed.add(field.name)
            present = field.key in value
            issues += _issues_of(cause, field.key) if present else [Issue((field.key,), MISSING)]
    if attrs.has(form.cls) and any(f.validator or f.converter for f in attrs.fields(form.cls)):
        keys = {field.name: field.key for field in form.fields}
        values = {
            field.name: hook(value[field.key], None)
            for field, hook in zip(form.fields, hooks, strict=True)
            if field.key in value and field.name not in failed
        }
        for name, refusal in validator_issues(form.cls, values, failed):
            issues += _issues_of(refusal, keys.get(name, name))
    # With no field at fault, the class as a whole refused the value.
    return issues or _issues_of(error.exceptions[0])


def _issues_of(error: BaseException, *prefix: str | int) -> list[Issue]:
    """What an exception says is wrong, below the path `prefix`."""
    if isinstance(error, SchemaValidationError):
        enough = error.issues[: MAX_ISSUES + 1]
        return [Issue((*prefix, *issue.path), issue.message) for issue in enough]
    if isinstance(error, cattrs.BaseValidationError):
        return [
            issue
            for each in error.exceptions
            for issue in _issues_of(each, *prefix, *_step_of(each))
        ]
    return [Issue(prefix, message_of(error))]


def _step_of(error: BaseException) -> tuple[str | int, ...]:
    """The attribute or index that cattrs noted on an exception, if any."""
    for note in reversed(getattr(error, "__notes__", ())):
        if isinstance(note, AttributeValidationNote):
            return (note.name,)
        if isinstance(note, IterableValidationNote):
            return (note.index,)
    return ()
