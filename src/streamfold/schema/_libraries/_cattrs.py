"""attrs classes, dataclasses, TypedDicts and the standard types, read strictly with cattrs.

For a class, cattrs writes the code that reads the fields and calls it. The fields' hooks are ours.
"""

import functools
import inspect
import itertools
from collections.abc import Iterator
from typing import Annotated, Any, Final, NamedTuple, get_args, get_origin

import attrs
import cattrs
from cattrs.fns import raise_error
from cattrs.gen import make_dict_structure_fn_from_attrs

from ..._errors import Issue, MisuseError, SchemaValidationError, drop_frames
from .._match import Hook
from .._types._attrs_drafts import all_issues
from .._types._generics import name_of
from .._types._hooks import SCALARS
from .._types._inspect import Field, fields_of
from .._types._reader import TypePosition, TypeReader, converted
from .._values import MAX_ISSUES, MISSING, NOT_ALLOWED, expected, issues_of, noted_step

_CONVERTER = cattrs.Converter(detailed_validation=True)
_ATTRIBUTE = attrs.fields(attrs.make_class("Template", {"field": attrs.field(type=object)})).field
_Override = type(cattrs.override())


class _Hooked(NamedTuple):
    """Stands in for the type of a field that has a hook of its own."""

    type: Any
    hook: Hook


class CattrsReader(TypeReader):
    """Reads types as a user's converter and `Annotated[..., override(...)]` have them."""

    runs_converters = True

    def __init__(self, converter: cattrs.BaseConverter | None) -> None:
        super().__init__()
        self._converter = converter

    def cannot_read(self, reason: str) -> None:
        raise MisuseError(reason)

    def read(self, hint: Any, naive: bool) -> TypePosition:
        if isinstance(hint, _Hooked):
            return self._custom(hint.type, hint.hook)
        hook = None if get_origin(hint) in (Annotated, Final) else self._hook_of(hint)
        if hook and _is_users(hook, hint):
            return self._custom(hint, hook)
        return super().read(hint, naive)

    def leaf(self, hint: Any, naive: bool) -> TypePosition:
        hook = None if isinstance(hint, type) and hint in SCALARS else self._hook_of(hint)
        return self._custom(hint, hook) if hook else super().leaf(hint, naive)

    def fields(self, hint: Any, cls: Any) -> tuple[list[Field], bool]:
        hook: Any = self._hook_of(hint)
        closed = getattr(self._converter, "forbid_extra_keys", False)
        if hasattr(hook, "overrides"):
            # cattrs keeps no note of a class's own setting, but the code that it wrote shows it.
            closed = cattrs.ForbiddenExtraKeysError in hook.__globals__.values()
        overrides = getattr(hook, "overrides", {})
        fields = []
        for field in fields_of(hint, cls):
            inline = (each for each in get_args(field.type) if isinstance(each, _Override))
            override = overrides.get(field.name) or next(inline, cattrs.override())
            if not override.omit:
                build = override.struct_hook
                own = _Hooked(field.type, build) if build else field.type
                fields.append(field._replace(key=override.rename or field.key, type=own))
        return fields, closed

    def class_hook(self, cls: Any, fields: list[Field], hooks: list[Hook], closed: bool) -> Hook:
        allowed_keys = {field.key for field in fields} if closed else None
        return _ClassHook(cls, fields, hooks, allowed_keys).structure

    def _custom(self, hint: Any, build: Hook) -> TypePosition:
        """A type that a user's hook builds. The hook's first parameter says what JSON it takes."""
        try:
            first = next(iter(inspect.signature(build, eval_str=True).parameters.values()))
        except NameError as error:
            raise MisuseError(f"cannot resolve the type hints of {build!r}: {error}") from error
        given = self.position(Any if first.annotation in (first.empty, hint) else first.annotation)

        def structure(value: Any, _: Any) -> Any:
            try:
                return build(given.hook(value, None), hint)
            except Exception as error:
                raise SchemaValidationError(issues_of(error)) from error

        return self.new(hint, given.schema, converted(given), structure, given.check)

    def _hook_of(self, hint: Any) -> Hook | None:
        try:
            hook = self._converter.get_structure_hook(hint) if self._converter else None
        except Exception:
            return None  # cattrs can't read much that we can, such as most unions.
        return None if hook is raise_error else hook


def _is_users(hook: Hook, hint: Any) -> bool:
    """Whether a hook is a user's choice, and not one of the defaults, which coerce."""
    module = getattr(hook, "__module__", None) or "builtins"  # Generated code has no module.
    if not module.startswith("cattrs.strategies"):
        return module.partition(".")[0] not in ("cattrs", "builtins")
    if "configure_union_passthrough" in hook.__qualname__:
        return False  # The ready-made converters all bring it, and it does less than our unions do.
    if module.endswith(("_unions", "_subclasses")):
        raise MisuseError(
            f"the cattrs strategy for {name_of(hint)} would coerce its fields and tell the model "
            "nothing of them; use a plain union of classes, each with a Literal field as its tag"
        )
    return True


@attrs.define(slots=False)
class _ClassHook:
    cls: Any
    fields: list[Field]
    hooks: list[Hook]
    only_keys: set[str] | None

    def structure(self, value: Any, _: Any = None) -> Any:
        if type(value) is not dict:
            raise expected("an object", value)
        try:
            result = self._generated(value, None)
        except cattrs.ClassValidationError as error:
            issues = self._issues(value, error)
            drop_frames(error)  # The hook's frame holds its errors, which makes a cycle.
        else:
            if self.only_keys is None or value.keys() <= self.only_keys:
                return result
            issues = []
        if self.only_keys is not None:
            unknown = (Issue((key,), NOT_ALLOWED) for key in value if key not in self.only_keys)
            issues += itertools.islice(unknown, MAX_ISSUES + 1)
        raise SchemaValidationError(issues)

    @functools.cached_property
    def _generated(self) -> Any:
        if all(field.key.isidentifier() for field in self.fields):
            return self._generate(self.cls, self.fields)
        # cattrs pastes keys into source code, so it gets stand-ins for ones such as `it's`.
        fields = {f"field_{index}": field for index, field in enumerate(self.fields)}

        def build(**members: Any) -> Any:
            return self.cls(**{fields[name].parameter: member for name, member in members.items()})

        stand_ins = [field._replace(key=name, parameter=name) for name, field in fields.items()]
        generated = self._generate(build, stand_ins)
        return lambda value, _: generated(
            {name: value[field.key] for name, field in fields.items() if field.key in value}, None
        )

    def _generate(self, build: Any, fields: list[Field]) -> Any:
        attributes = []
        # cattrs insists on a generic class's arguments, though the hooks already reflect them.
        variables = {each.__name__: Any for each in getattr(build, "__parameters__", ())}
        options: dict[str, Any] = {"typevar_map": variables, "_cattrs_use_linecache": False}
        for index, (field, hook) in enumerate(zip(fields, self.hooks, strict=True)):
            name = f"field_{index}"
            default = attrs.NOTHING if field.required else None
            attributes.append(_ATTRIBUTE.evolve(name=name, alias=field.parameter, default=default))
            options[name] = cattrs.override(rename=field.key, struct_hook=hook)
        return make_dict_structure_fn_from_attrs(attributes, build, _CONVERTER, **options)

    def _issues(self, value: dict[str, Any], error: cattrs.ClassValidationError) -> list[Issue]:
        causes = {noted_step(each): each for each in error.exceptions}
        issues: list[Issue] = []
        failed: set[str] = set()
        for index, field in enumerate(self.fields):
            cause = causes.pop((f"field_{index}",), None)
            if cause is None:
                continue
            failed.add(field.name)
            if field.key in value:
                issues += issues_of(cause, field.key)
            else:
                issues.append(Issue((field.key,), MISSING))
        # What is left came from the constructor, and counts only if no field is at fault.
        whole = [issue for cause in causes.values() for issue in issues_of(cause)]
        if _has_attrs_checks(self.cls):
            issues += self._attrs_issues(value, failed)
        return issues or whole

    def _attrs_issues(self, value: dict[str, Any], failed: set[str]) -> Iterator[Issue]:
        """What converters and validators say of the fields that were read, under their keys."""
        values = {}
        for field, hook in zip(self.fields, self.hooks, strict=True):
            if field.key in value and field.name not in failed:
                values[field.name] = hook(value[field.key], None)
        keys: dict[Any, str] = {field.name: field.key for field in self.fields}
        for issue in all_issues(self.cls, values, failed):
            name, *inner = issue.path
            yield Issue((keys.get(name, name), *inner), issue.message)


def _has_attrs_checks(cls: type) -> bool:
    return attrs.has(cls) and any(field.validator or field.converter for field in attrs.fields(cls))
