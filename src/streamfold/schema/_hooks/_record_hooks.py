"""The hook of a class or TypedDict. cattrs writes the code that reads its fields and calls it."""

import itertools
from collections.abc import Callable
from typing import Any

import attrs
import cattrs
from cattrs.gen import make_dict_structure_fn_from_attrs

from ..._errors import Issue, SchemaValidationError
from .._issues import MAX_ISSUES
from .._json import MISSING, NOT_ALLOWED, expected
from .._types._forms import Record
from .._types._validators import validator_issues
from ._failures import issues_of, step_of
from ._scalars import Hook
from ._tally import current_tally

_CONVERTER = cattrs.Converter(detailed_validation=True)
_ATTRIBUTE = attrs.fields(attrs.make_class("Template", {"field": attrs.field(type=object)})).field


def record_hook(form: Record) -> tuple[Hook, Callable[[list[Hook]], None]]:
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
            issues = _issues(form, hooks, value, error)
        else:
            if keys.issuperset(value):
                return result
            if not form.closed:
                current_tally.get().losses += len(value.keys() - keys)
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


def _issues(
    form: Record, hooks: list[Hook], value: dict[str, Any], error: cattrs.ClassValidationError
) -> list[Issue]:
    errors = {step_of(each): each for each in error.exceptions}
    issues: list[Issue] = []
    failed = set()
    for index, field in enumerate(form.fields):
        if (cause := errors.get((_attribute_name(index),))) is not None:
            failed.add(field.name)
            present = field.key in value
            issues += issues_of(cause, field.key) if present else [Issue((field.key,), MISSING)]
    if attrs.has(form.cls) and any(f.validator or f.converter for f in attrs.fields(form.cls)):
        keys = {field.name: field.key for field in form.fields}
        values = {
            field.name: hook(value[field.key], None)
            for field, hook in zip(form.fields, hooks, strict=True)
            if field.key in value and field.name not in failed
        }
        for name, refusal in validator_issues(form.cls, values, failed):
            issues += issues_of(refusal, keys.get(name, name))
    # With no field at fault, the class as a whole refused the value.
    return issues or issues_of(error.exceptions[0])
