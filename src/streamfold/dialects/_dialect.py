"""A wire format: how its response folds and, optionally, how its request is written."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs

from .._base.subset import Subset

if TYPE_CHECKING:
    from .._reply import Reply
    from ..builder import ReplyBuilder
    from ..prompt import Prompt, Rules
    from ._fold import Fold

JSONObject: TypeAlias = dict[str, Any]


@attrs.frozen
class Draft:
    """A dialect's share of a request. `Model` adds the base URL, the key and the extras."""

    path: str
    """What follows the base URL, percent-encoded, with a query if it needs one."""
    body: JSONObject = attrs.field(hash=False)
    headers: Mapping[str, str] = attrs.field(factory=dict, hash=False)


@attrs.frozen(repr=False)
class Dialect:
    """A wire format. `Dialect("mine", MyFold)` reads; with `encode` it also writes requests."""

    name: str
    fold: Callable[[ReplyBuilder], Fold]
    recognizes: Callable[[JSONObject, str], bool] | None = attrs.field(default=None, kw_only=True)
    """Whether a payload, with its type or event name, is of this format.

    A built-in dialect is named in the error when another one is given such a payload.
    """
    encode: Callable[[Prompt], Draft] | None = attrs.field(default=None, kw_only=True)
    base_url: str | None = attrs.field(default=None, kw_only=True)
    key_header: str | None = attrs.field(default=None, kw_only=True)
    """The header that holds the bare key. By default it is sent as a bearer token."""
    subset: Subset | None = attrs.field(default=None, kw_only=True, hash=False)
    """The JSON Schema that structured output accepts. Without one, schemas go in the prompt."""
    strict_only: bool = attrs.field(default=False, kw_only=True)
    """A schema that can't be made strict goes in the prompt."""
    rules: Rules | None = attrs.field(default=None, kw_only=True, hash=False)
    """What its models accept, where that is more or less than the default `Rules`."""
    resume: Callable[[JSONObject, Reply], JSONObject] | None = attrs.field(
        default=None, kw_only=True
    )
    """From a request's body and its paused reply, the body that asks for the rest."""

    def __repr__(self) -> str:
        return f"<Dialect {self.name!r}>"
