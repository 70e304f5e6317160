"""A schema rewritten for a provider, and how to undo that in the answer."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import attrs
import msgspec

from ..._base.json.paths import Path
from ..._base.subset import Subset
from ..._errors import MisuseError
from .._positions import branches_of, positions_below
from .._schema import given_text
from .._values import REFUSALS, JSONSchema, dump_exact, load_literal, refuse, too_deep
from ._budget import Allowance, Budget, InexpressibleError, refuse_if_vast
from ._bundle import Bundle, bundle
from ._cache import SizedCache
from ._grammar_forms import spell_out_for_grammar
from ._loosening import loosened
from ._narrow import narrow
from ._positions import root_of
from ._required_tags import require_tags
from ._stand_ins import drop_stand_ins
from ._subschemas import is_plain_object
from ._subset_limits import check_limits

_WRAPPER = "value"

_split_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@attrs.frozen
class Rewrite:
    """What to send in place of a schema. The answer is still validated against the original."""

    json_schema: JSONSchema = attrs.field(hash=False)
    """The schema to send."""

    wrapper: str | None = None
    """The key under which a root that is not an object was wrapped."""

    reason: str | None = None
    """Why the subset cannot express the schema, if it cannot."""

    nullable_source: str | None = attrs.field(default=None, repr=False)
    """The schema before narrowing, as JSON, if any of its optional fields became nullable."""

    @property
    def strict(self) -> bool:
        """Whether `json_schema` is in the subset. If not, it is the original, perhaps wrapped."""
        return self.reason is None

    def unwrap(self, text: str) -> str:
        """The text of the wrapped value in a whole answer, which must be strict JSON.

        Raises `SchemaValidationError` if the wrapper is missing.
        """
        if self.wrapper is None:
            return text
        try:
            return str(_split_object(text)[self.wrapper], "utf-8")
        except (KeyError, RecursionError, *REFUSALS):
            pass
        try:
            answer = load_literal(text)
            if type(answer) is dict and self.wrapper in answer:
                return dump_exact(answer[self.wrapper])
        except RecursionError:
            raise too_deep() from None
        raise refuse(f'expected an object with the answer under the key "{self.wrapper}"')

    def restore(self, text: str, path: Path = ()) -> str:
        """Drop the nulls that stand for absent members from the unwrapped value at `path`."""
        if self.nullable_source is None or "null" not in text:
            return text
        positions = [root_of(self.nullable_source, as_sent=True)]
        for step in path:
            positions = positions_below(branches_of(positions), step)
        return drop_stand_ins(positions, text)


def rewrite_schema(json_schema: Mapping[str, Any], subset: Subset) -> Rewrite:
    """Express a JSON Schema in a provider's subset, or say in the result why that can't be done.

    Raises `MisuseError` if the schema is not JSON, is too large, or is nested too deeply.
    """
    return kept_rewrite(_answer_schema, json_schema, subset).fresh_copy()


def _answer_schema(schema: JSONSchema, subset: Subset, allowance: Allowance) -> Rewrite:
    require_tags(schema, allowance.stage())
    budget = allowance.stage()
    if not _needs_narrowing(subset):
        rewrite = _as_it_is(schema, subset, budget)
    else:
        try:
            rewrite = in_subset(schema, subset, allowance.stage())
        except InexpressibleError as error:
            rewrite = attrs.evolve(_as_it_is(schema, subset, budget), reason=str(error))
    sent = loosened(rewrite.json_schema, subset, (), budget)
    if subset.local_grammar:
        spell_out_for_grammar(sent, budget)
    return attrs.evolve(rewrite, json_schema=sent)


def _needs_narrowing(subset: Subset) -> bool:
    """False if the subset asks only for what can be done to a schema as it is written."""
    rest = attrs.evolve(
        subset, object_root=False, anchored_patterns=False, local_grammar=False, max_list_items=None
    )
    return rest != Subset()


def in_subset(schema: JSONSchema, subset: Subset, budget: Budget) -> Rewrite:
    """A strict rewrite. Raises `InexpressibleError` if there is none."""
    if not _needs_narrowing(subset):
        return _as_it_is(schema, subset, budget)
    narrowed = narrow(bundle(schema, budget), subset, budget)
    rewrite = _with_object_root(narrowed.parts, subset)
    check_limits(rewrite.json_schema, subset)
    if narrowed.has_stand_ins:
        return attrs.evolve(rewrite, nullable_source=json.dumps(schema))
    return rewrite


def _as_it_is(schema: JSONSchema, subset: Subset, budget: Budget) -> Rewrite:
    """The schema unchanged, unless its root must be wrapped."""
    if not subset.object_root or is_plain_object(schema):
        return Rewrite(schema)
    try:
        parts = bundle(schema, budget)
    except InexpressibleError as error:
        return Rewrite(schema, reason=str(error))
    if list(parts.root) == ["$ref"]:
        parts = parts.with_root(parts.target(parts.root["$ref"]))
    return _with_object_root(parts, subset)


def _with_object_root(parts: Bundle, subset: Subset) -> Rewrite:
    if not subset.object_root or is_plain_object(parts.root):
        return Rewrite(parts.to_schema())
    wrapper = {
        "type": "object",
        "properties": {_WRAPPER: parts.root},
        "required": [_WRAPPER],
        "additionalProperties": False,
    }
    return Rewrite(parts.with_root(wrapper).to_schema(), _WRAPPER)


# The cache


@attrs.frozen
class KeptRewrite:
    """A rewrite in a form that no caller can change."""

    _text: str
    _rest: Rewrite
    """All but the schema."""

    excess_steps: int
    """What making it cost beyond what an ordinary schema of its size would."""

    bytes_held: int

    def fresh_copy(self) -> Rewrite:
        rest = self._rest
        return Rewrite(json.loads(self._text), rest.wrapper, rest.reason, rest.nullable_source)


_rewrites: SizedCache[KeptRewrite] = SizedCache(lambda kept: kept.bytes_held)


def kept_rewrite(
    make: Callable[[JSONSchema, Subset, Allowance], Rewrite],
    json_schema: Mapping[str, Any],
    subset: Subset,
    *,
    is_lean: bool = False,
) -> KeptRewrite:
    """The result of `make`, which gets a copy of the schema and may change it."""
    given = given_text(json_schema)

    def make_anew() -> KeptRewrite:
        refuse_if_vast(given)
        allowance = Allowance(len(given), is_lean)
        try:
            made = make(json.loads(given), subset, allowance)
            text = json.dumps(made.json_schema)
        except RecursionError:
            raise MisuseError("the JSON Schema is nested too deeply") from None
        held = sum(len(each or "") for each in (given, text, made.reason, made.nullable_source))
        rest = attrs.evolve(made, json_schema={})
        return KeptRewrite(text, rest, allowance.excess_steps(), held)

    return _rewrites.get((make, given, subset, is_lean), make_anew)
