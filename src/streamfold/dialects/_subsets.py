"""The JSON Schema that each vendor's structured output accepts."""

import attrs

from .._base.subset import Subset

_FORMATS = frozenset(
    {"date", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "time", "uuid"}
)
_BOUNDS = frozenset({"minimum", "maximum", "minItems", "maxItems"})
_LENGTHS = frozenset({"minLength", "maxLength"})

OPENAI = Subset(
    object_root=True,
    closed_objects=True,
    optional_properties=False,
    untyped_values=False,
    ref_siblings=False,
    keywords=_BOUNDS
    | _LENGTHS
    | {"const", "exclusiveMaximum", "exclusiveMinimum", "format", "multipleOf", "pattern", "title"},
    formats=_FORMATS,
    multiline_enums=False,
    quoted_enums=False,
    refused_regex=frozenset({"javascript-only", "lookaround"}),
    max_properties=5_000,
    max_nesting=10,
    max_enum_values=1_000,
    max_name_chars=120_000,
    max_large_enum_chars=15_000,
)

_ANTHROPIC_KEYWORDS = frozenset({"const", "default", "format", "minItems", "pattern", "title"})

ANTHROPIC = Subset(
    # An object is sure to be accepted at the root, and a wrapper costs only a few tokens.
    object_root=True,
    closed_objects=True,
    untyped_values=False,
    recursion="none",
    ref_siblings=False,
    keywords=_ANTHROPIC_KEYWORDS,
    formats=_FORMATS | {"uri"},
    enum_types=frozenset({"boolean", "null", "number", "string"}),
    max_min_items=1,
    refused_regex=frozenset({"backreference", "large-repeat", "lookaround", "word-boundary"}),
    max_optional_properties=24,
    max_unions=16,
)

BEDROCK = attrs.evolve(ANTHROPIC, keywords=_ANTHROPIC_KEYWORDS | _LENGTHS)

GEMINI = Subset(
    recursion="optional",
    ref_siblings=False,
    keywords=_BOUNDS | {"format", "prefixItems", "title"},
    enum_types=frozenset({"number", "string"}),
    refused_regex=frozenset({"javascript-only"}),
    property_ordering=True,
)

# Only generateContent documents `propertyOrdering`.
INTERACTIONS = attrs.evolve(GEMINI, property_ordering=False)
