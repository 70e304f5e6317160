"""What a user's cattrs converter changes: hooks for types, renamed fields, forbidden keys."""

import inspect
from collections.abc import Iterator
from typing import Any, get_args, get_origin

import attrs
import cattrs
from cattrs.fns import raise_error

from ..._errors import MisuseError
from .._types._forms import Custom, Field, Form, Leaf, Record, Refined
from .._types._inspect import form_of
from ._scalars import Hook, is_scalar_type

_Override = type(cattrs.override())


@attrs.frozen(eq=False)
class _Hooked:
    """Stands in for the type of a field that has a hook of its own."""

    type: Any
    hook: Hook


def customized_form(converter: cattrs.BaseConverter | None, hint: Any) -> Form:
    """A type's form, as a converter and `Annotated[..., override(...)]` have it."""
    if isinstance(hint, _Hooked):
        return _custom(hint.type, hint.hook)
    form = form_of(hint)
    if isinstance(form, Refined) and get_origin(hint):
        return form
    hook = _hook_of(converter, hint)
    unknown = isinstance(form, Leaf) and not is_scalar_type(form.type)
    if hook is not None and (unknown or _is_users(hook)):
        return _custom(hint, hook)
    if isinstance(form, Record):
        fields = tuple(_overridden(form, getattr(hook, "overrides", {})))
        closed = getattr(converter, "forbid_extra_keys", False)
        return attrs.evolve(form, fields=fields, closed=closed)
    return form


def _hook_of(converter: cattrs.BaseConverter | None, hint: Any) -> Hook | None:
    if converter is None:
        return None
    try:
        hook = converter.get_structure_hook(hint)
    except Exception:
        # cattrs can't read much that streamfold can, such as most unions, and says so in many ways.
        return None
    return None if hook is raise_error else hook


def _is_users(hook: Hook) -> bool:
    """Whether a hook is a user's choice, and not one of the defaults, which coerce."""
    module = getattr(hook, "__module__", None) or "builtins"  # Generated code has no module.
    if module.startswith("cattrs.strategies"):
        # The ready-made converters all bring this strategy, which does less than our unions do.
        return "configure_union_passthrough" not in hook.__qualname__
    return module.partition(".")[0] not in ("cattrs", "builtins")


def _custom(hint: Any, hook: Hook) -> Custom:
    """The annotation of a hook's first parameter says what JSON it takes."""
    try:
        first = next(iter(inspect.signature(hook, eval_str=True).parameters.values()))
    except NameError as error:
        raise MisuseError(f"cannot resolve the type hints of {hook!r}: {error}") from error
    wire = Any if first.annotation in (first.empty, hint) else first.annotation
    return Custom(wire, lambda value: hook(value, hint))


def _overridden(form: Record, overrides: dict[str, Any]) -> Iterator[Field]:
    for field in form.fields:
        inline = (each for each in get_args(field.type) if isinstance(each, _Override))
        override = overrides.get(field.name) or next(inline, None)
        if override is None:
            yield field
        elif not override.omit:
            hint = _Hooked(field.type, override.struct_hook) if override.struct_hook else field.type
            yield attrs.evolve(field, key=override.rename or field.key, type=hint)
