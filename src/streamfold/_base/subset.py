"""The part of JSON Schema that a provider accepts, as data."""

from typing import Literal, TypeAlias

import attrs

RegexFeature: TypeAlias = Literal[
    "lookaround", "backreference", "word-boundary", "large-repeat", "javascript-only"
]


@attrs.frozen(kw_only=True, cache_hash=True)
class Subset:
    """What a provider accepts. `Subset()` accepts anything; each field narrows it.

    Every subset gets a union's tags as required properties. `object_root`, `anchored_patterns`,
    `local_grammar` and `max_list_items` change only what they must. With any other field, schemas
    are put in a plain form: `oneOf` becomes `anyOf`, `allOf` is merged, `anyOf` stands beside no
    `type` or `properties`, and every `$ref` names a top-level definition.
    """

    object_root: bool = False
    """The root must be one object. Any other root is wrapped in one."""

    closed_objects: bool = False
    """Objects need `additionalProperties: false`, so a free-form dict cannot be expressed."""

    optional_properties: bool = True
    """If not, every property is required, and null stands for one that is left out."""

    untyped_values: bool = True
    """A schema such as `{}` may allow any value. If not, `Any` cannot be expressed."""

    recursion: Literal["any", "optional", "none"] = "any"
    """With `"optional"`, each cycle must pass through a property that is not required."""

    ref_siblings: bool = True
    """A `$ref` may have a description beside it. If not, it moves into an `anyOf` of one."""

    keywords: frozenset[str] | None = None
    """The keywords accepted, such as `minimum`, `pattern`, `format`, `const` and `default`.

    `None` is all of them. Always accepted are `type`, `properties`, `required`,
    `additionalProperties`, `items`, `enum`, `anyOf`, `$ref`, `$defs` and `description`. Without
    `const` an `enum` of one is sent, and without `prefixItems` a tuple is sent as an array. Other
    constraints move into `description`.
    """

    formats: frozenset[str] | None = None
    """The values of `format` accepted. `None` is all of them."""

    enum_types: frozenset[str] | None = None
    """The JSON types of `enum` members accepted; `"number"` covers integers. `None` is all."""

    multiline_enums: bool = True
    """If not, an `enum` with a line break in a member moves into `description`.

    A schema with a line break in a key is then not strict.
    """

    quoted_enums: bool = True
    """The same for a double quote."""

    max_min_items: int | None = None
    """The largest `minItems` accepted."""

    refused_regex: frozenset[RegexFeature] = frozenset()
    """A `pattern` that uses one of these moves into `description`.

    `"javascript-only"` is what Python's `re` can't compile, such as a Unicode property. That and
    `"lookaround"` are also taken out of a tool that is not strict.
    """

    anchored_patterns: bool = False
    """Each `pattern` is spelled for a llama.cpp grammar, between `^` and `$`.

    One that can't be, such as one with a lookahead, moves into `description`.
    """

    local_grammar: bool = False
    """What llama.cpp, Ollama or vLLM can't compile moves into `description`, strict or not.

    That is a bound above 1,000 on a string's or an array's length, `propertyNames`, `uniqueItems`,
    `contains`, and a `format` that they don't know. An answer's schema also gets the types and the
    `properties` that it leaves unsaid, since their grammars need them.
    """

    max_list_items: int | None = None
    """Scalars in all bounded arrays together, if each is as long as its bound.

    Past this, the larger `minItems` and `maxItems` move into `description`, strict or not.
    """

    property_ordering: bool = False
    """Objects state the order of their keys in `propertyOrdering`."""

    max_properties: int | None = None
    """Properties in the whole schema. Past this or a limit below, a schema is not strict."""

    max_optional_properties: int | None = None
    """Properties that are not required, in the whole schema."""

    max_unions: int | None = None
    """Places that allow several types, in the whole schema."""

    max_nesting: int | None = None
    """Objects inside one another, recursion aside."""

    max_enum_values: int | None = None
    """Members of all enums together."""

    max_name_chars: int | None = None
    """Characters in all property names, definition names and enum members together."""

    max_large_enum_chars: int | None = None
    """Characters in one enum of more than 250 members."""
