"""Decides which library's rules a type follows."""

from typing import Any, Literal, get_origin

import msgspec

from ..._errors import MisuseError
from ._inspect import Field, has_fields
from ._reader import TypePosition, TypeReader


def library_for(hint: Any) -> Literal["pydantic", "msgspec", "cattrs"]:
    """A type that holds a pydantic model or a Struct anywhere follows that library's rules."""
    cls = type(hint)
    if isinstance(hint, list | tuple | set):
        raise MisuseError(f"a schema is a type, such as list[Row], and not a {cls.__name__}")
    if isinstance(hint, str | int | float) or has_fields(cls) or hasattr(cls, "model_fields"):
        raise MisuseError(f"a schema is a type, and not an instance of {cls.__name__}")
    survey = _Survey()
    survey.position(hint)
    if survey.has_pydantic:
        return "pydantic"
    return "msgspec" if survey.has_struct else "cattrs"


class _Survey(TypeReader):
    has_pydantic = has_struct = False

    def read(self, hint: Any, naive: bool) -> TypePosition:
        cls = get_origin(hint) or hint
        self.has_pydantic |= any(map(_is_pydantic, (cls, *getattr(hint, "__metadata__", ()))))
        self.has_struct |= isinstance(cls, type) and issubclass(cls, msgspec.Struct)
        return super().read(Any if self.has_pydantic else hint, naive)

    def fields(self, hint: Any, cls: Any) -> tuple[list[Field], bool]:
        fields, closed = super().fields(hint, cls)
        # A dataclass may have `pydantic.Field(...)` as a field's default.
        default_modules = [type(field.default).__module__ for field in fields]
        self.has_pydantic |= "pydantic.fields" in default_modules
        return fields, closed


def _is_pydantic(thing: Any) -> bool:
    return (
        hasattr(thing, "__get_pydantic_core_schema__")
        or hasattr(thing, "__pydantic_fields__")
        or type(thing).__module__.startswith("pydantic.")
    )
