"""Resolves the type hints of a class or an alias, and fills in their type variables.

A variable belongs to the class that declared the field. In `class Page(Envelope[str], Generic[T])`,
the `T` of an inherited field is `str`, and only that of `Page`'s own fields is `Page`'s argument.
"""

import dataclasses
import inspect
import sys
import types
from collections.abc import Iterator
from typing import Any, ForwardRef, Generic, TypeVar, Union, get_args, get_origin, get_type_hints

from ..._errors import MisuseError

_COPIES_ANNOTATIONS = sys.version_info < (3, 14)
"""A TypedDict holds the very objects that its bases do. Later Pythons evaluate them anew."""


def name_of(hint: Any) -> str:
    """A type's short name, such as `Page[Row]`."""
    name = getattr(get_origin(hint) or hint, "__name__", None) or repr(hint)
    arguments = get_args(hint)
    return f"{name}[{', '.join(map(name_of, arguments))}]" if arguments else name


def is_typed_dict(cls: type) -> bool:
    return issubclass(cls, dict) and hasattr(cls, "__required_keys__")


def member_types(hint: Any) -> dict[str, Any]:
    """The types of the members of a class, or of a generic class with its arguments."""
    cls = get_origin(hint) or hint
    members = _resolve(cls, cls)
    inherited: dict[str, Any] = {}
    for base in _generic_bases(cls):
        for name, member in member_types(base).items():
            if _inherits(cls, name, base):
                inherited.setdefault(name, member)
    if is_typed_dict(cls):
        inherited = _without_narrowed_keys(cls, members, inherited)
    return {name: _substitute(member, hint) for name, member in (members | inherited).items()}


def alias_target(hint: Any) -> Any:
    """What a `type` statement stands for."""
    alias = get_origin(hint) or hint
    holder = types.SimpleNamespace(__annotations__={"value": alias.__value__})
    target = _resolve(holder, alias, vars(sys.modules[alias.__module__]))["value"]
    return _substitute(target, hint)


def unfilled(variable: Any) -> Any:
    """What a type variable allows if it is given no argument."""
    has_default = getattr(variable, "has_default", None)
    if has_default is not None and has_default():
        return variable.__default__
    return Union[variable.__constraints__ or variable.__bound__ or Any]  # noqa: UP007


def _generic_bases(cls: Any) -> Iterator[Any]:
    """The bases that are generic or come from one that is, with their arguments."""
    for base in vars(cls).get("__orig_bases__", cls.__bases__):
        parent = get_origin(base) or base
        if isinstance(parent, type) and issubclass(parent, Generic) and parent is not Generic:
            yield base


def _inherits(cls: Any, name: str, base: Any) -> bool:
    """Whether a member of `cls` is the one in `base`, and was not declared again."""
    parent = get_origin(base) or base
    if not is_typed_dict(cls):
        return _declarer(cls, name) is _declarer(parent, name)
    # A TypedDict has its bases' annotations among its own, and no bases in its `__mro__`.
    own = cls.__annotations__[name]
    parents = parent.__annotations__[name]
    return own is parents if _COPIES_ANNOTATIONS else bool(own == parents)


def _declarer(cls: type, name: str) -> type | None:
    return next((each for each in cls.__mro__ if name in inspect.get_annotations(each)), None)


def _without_narrowed_keys(
    cls: Any, members: dict[str, Any], inherited: dict[str, Any]
) -> dict[str, Any]:
    """The `inherited` members of a TypedDict, less those that it must have declared again.

    `class Typed(Envelope[Any], Generic[T]): data: T` leaves no trace of its line, since `Envelope`
    has the very same one. But if `T` is used nowhere else, that line is the reason for it.
    """
    used = {each for member in (members | inherited).values() for each in _variables_in(member)}
    unused = set(getattr(cls, "__parameters__", ())) - used
    kept = {}
    for name, member in inherited.items():
        # Each `list[T]` and each quoted hint is a new object, so those would have left a trace.
        is_unique = isinstance(cls.__annotations__[name], types.GenericAlias | ForwardRef)
        if (is_unique and _COPIES_ANNOTATIONS) or unused.isdisjoint(_variables_in(members[name])):
            kept[name] = member
    return kept


def _resolve(holder: Any, owner: Any, module: dict[str, Any] | None = None) -> dict[str, Any]:
    # With its own name in scope, a type defined in a function can refer to itself.
    classes = (each for each in getattr(owner, "__dict__", {}).values() if isinstance(each, type))
    nested = [each for each in classes if each.__qualname__.startswith(f"{owner.__qualname__}.")]
    in_scope = (*nested, *getattr(owner, "__type_params__", ()), owner)
    names = {each.__name__: each for each in in_scope}
    try:
        return get_type_hints(holder, module, names, include_extras=True)
    except NameError as error:
        raise MisuseError(f"cannot resolve the type hints of {name_of(owner)}: {error}") from error


def _variables_in(hint: Any) -> tuple[Any, ...]:
    if isinstance(hint, TypeVar):
        return (hint,)
    # A bare generic class, such as `Page`, lists its variables too, but they are its own.
    return getattr(hint, "__parameters__", ()) if get_origin(hint) else ()


def _substitute(hint: Any, owner: Any) -> Any:
    """`hint` with the arguments of `owner`, such as `Page[Row]`, in place of its variables."""
    if isinstance(hint, dataclasses.InitVar):
        hint = hint.type
    variables = _variables_in(hint)
    if not variables:
        return hint
    arguments = _arguments_of(owner)
    if isinstance(hint, TypeVar):
        return arguments.get(hint, hint)
    if not arguments:
        return hint
    return hint[tuple(arguments.get(each, each) for each in variables)]


def _arguments_of(owner: Any) -> dict[Any, Any]:
    origin = get_origin(owner)
    if origin is not None:
        return dict(zip(getattr(origin, "__parameters__", ()), get_args(owner), strict=False))
    # A base with no arguments must not leave its variables for a subclass to fill.
    variables = getattr(owner, "__parameters__", ())
    return {each: unfilled(each) for each in variables if isinstance(each, TypeVar)}
