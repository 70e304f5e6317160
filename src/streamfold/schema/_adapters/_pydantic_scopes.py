"""Types read as pydantic reads them: each under the config of the nearest class that has one."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, get_origin

import attrs
from pydantic.fields import FieldInfo

from .._types._forms import (
    Alias,
    Anything,
    Array,
    Dictionary,
    Field,
    Form,
    Options,
    Positional,
    Record,
    Refined,
)
from .._types._inspect import form_of

# These speak of the class itself, and not of the values in it.
_NOT_INHERITED = ("title", "json_schema_extra", "defer_build")


@attrs.frozen
class Scoped:
    """A type, and the config in force where it stands."""

    type: Any
    config: Mapping[str, Any] = attrs.Factory(dict)


def scoped_form(scoped: Any) -> Form:
    """The form of a `Scoped`, with `Scoped` parts. A list of them stands for a union."""
    if scoped is Any:
        return Anything()
    if isinstance(scoped, list):
        return Options(tuple(scoped))
    config = _config_within(scoped)
    match form := form_of(scoped.type):
        case Array(item):
            return attrs.evolve(form, item=Scoped(item, config))
        case Positional(items):
            return attrs.evolve(form, items=tuple(Scoped(each, config) for each in items))
        case Dictionary(key, value):
            return attrs.evolve(form, key=Scoped(key, config), value=Scoped(value, config))
        case Options(types):
            return Options(tuple(Scoped(each, config) for each in types))
        case Refined(inner) | Alias(inner):
            return attrs.evolve(form, type=Scoped(inner, config))
        case Record():
            return attrs.evolve(form, fields=tuple(_fields(form, config)))
    return form


def _config_within(scoped: Scoped) -> Mapping[str, Any]:
    cls = get_origin(scoped.type) or scoped.type
    own = getattr(cls, "__pydantic_config__", None)
    if own is None and hasattr(cls, "__pydantic_fields__"):
        own = getattr(cls, "model_config", None)
    if own is None:
        return scoped.config
    return {name: value for name, value in own.items() if name not in _NOT_INHERITED}


def _fields(form: Record, config: Mapping[str, Any]) -> Iterator[Field]:
    declared = getattr(form.cls, "__pydantic_fields__", {})
    for name, field in {field.name: field for field in form.fields}.items():
        if name in declared:
            info = declared[name]
        elif isinstance(field.default, FieldInfo):
            info = FieldInfo.from_annotated_attribute(field.type, field.default)
        else:
            info = FieldInfo.from_annotation(field.type)
        member = Annotated[info.annotation, *info.metadata] if info.metadata else info.annotation
        for key in _keys(name, info, config):
            yield attrs.evolve(field, key=key, type=Scoped(member, config))


def _keys(name: str, info: FieldInfo, config: Mapping[str, Any]) -> list[str]:
    """Each key under which pydantic looks for a field."""
    alias = info.validation_alias or info.alias
    if alias is None and (generator := config.get("alias_generator")):
        if callable(generator):
            alias = generator(name)
        else:
            general, for_validation, _ = generator.generate_aliases(name)
            alias = for_validation or general
    if config.get("validate_by_alias") is False:
        return [name]
    keys = [each for each in getattr(alias, "choices", [alias]) if isinstance(each, str)]
    by_name = config.get("validate_by_name") or config.get("populate_by_name")
    return [*keys, name] if by_name or not keys else keys
