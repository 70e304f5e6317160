"""Type hints with their forward references resolved and their type variables filled in."""

import sys
import types
from typing import Any, Generic, TypeVar, get_args, get_origin, get_type_hints

from ..._errors import MisuseError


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
    arguments = _arguments(hint)
    return {name: _substitute(member, arguments) for name, member in members.items()}


def alias_target(hint: Any) -> Any:
    """What a `type` statement stands for."""
    alias = get_origin(hint) or hint
    holder = types.SimpleNamespace(__annotations__={"value": alias.__value__})
    target = _resolve(holder, alias, vars(sys.modules[alias.__module__]))["value"]
    return _substitute(target, _arguments(hint))


def _resolve(holder: Any, owner: Any, module: dict[str, Any] | None = None) -> dict[str, Any]:
    # With its own name in scope, a type defined in a function can refer to itself.
    nested = [
        value for value in getattr(owner, "__dict__", {}).values() if _is_nested(value, owner)
    ]
    known = (*nested, *getattr(owner, "__type_params__", ()), owner)
    try:
        return get_type_hints(
            holder, module, {each.__name__: each for each in known}, include_extras=True
        )
    except NameError as error:
        raise MisuseError(f"cannot resolve the type hints of {name_of(owner)}: {error}") from error


def _is_nested(value: Any, owner: Any) -> bool:
    return isinstance(value, type) and value.__qualname__.startswith(f"{owner.__qualname__}.")


def _arguments(hint: Any) -> dict[Any, Any]:
    parameters = getattr(get_origin(hint), "__parameters__", ())
    return dict(zip(parameters, get_args(hint), strict=False))


def _substitute(hint: Any, arguments: dict[Any, Any]) -> Any:
    if isinstance(hint, TypeVar):
        return arguments.get(hint, hint)
    if arguments and get_origin(hint) and getattr(hint, "__parameters__", ()):
        return hint[tuple(arguments.get(each, each) for each in hint.__parameters__)]
    return hint
