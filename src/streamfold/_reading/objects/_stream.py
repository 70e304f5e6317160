"""Bytes to previews, finished items and a validated object."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar, final, overload

from ..._base.json.paths import Pattern
from ..._base.limits import DEFAULT_LIMITS, Limits
from ..._base.machine import Outbox
from ..._errors import MisuseError, StreamfoldError
from ..._events import ObjectEvent
from ..._reply import Reply
from ...dialects import Dialect
from ..partial import as_pattern
from ..replies import ResponseMachine
from ._preview import Previewer
from ._reader import ObjectReader

if TYPE_CHECKING:
    from ...schema import Rewrite, Schema

T = TypeVar("T")


@final
class ObjectStream(ResponseMachine[ObjectEvent[T]]):
    """Folds a response into a `T`. The last event is a `Valid`, or an `Invalid` with the cause.

    `watch` lists the paths, such as `"rows[*]"`, whose values come as `Item`s when they close.
    `tool` takes the object from the call to that tool, in place of the text. `rewrite` is
    `Request.rewrite`: what the request did to the schema, to be undone in the answer. `prefix`
    is `Request.prefix`: the start of the answer, if the request supplied it. `fail_fast` ends the
    stream as soon as the value can no longer be valid. `repair` gets the text of an answer that is
    not JSON, if the model finished, and returns JSON text to validate in its place. The rest are
    as for `ReplyStream`.
    """

    @overload
    def __init__(
        self,
        schema: type[T] | Schema[T],
        *,
        dialect: str | Dialect,
        watch: Iterable[str | Pattern] = (),
        tool: str | None = None,
        tools: Iterable[object] | None = None,
        rewrite: Rewrite | None = None,
        limits: Limits = DEFAULT_LIMITS,
        fail_fast: bool = False,
        repair: Callable[[str], str] | None = None,
        prefix: str = "",
        reasoning_tags: bool = False,
        continuations: int = 0,
    ) -> None: ...

    @overload
    def __init__(
        self: ObjectStream[Any],
        schema: object,
        *,
        dialect: str | Dialect,
        watch: Iterable[str | Pattern] = (),
        tool: str | None = None,
        tools: Iterable[object] | None = None,
        rewrite: Rewrite | None = None,
        limits: Limits = DEFAULT_LIMITS,
        fail_fast: bool = False,
        repair: Callable[[str], str] | None = None,
        prefix: str = "",
        reasoning_tags: bool = False,
        continuations: int = 0,
    ) -> None: ...

    def __init__(
        self,
        schema: object,
        *,
        dialect: str | Dialect,
        watch: Iterable[str | Pattern] = (),
        tool: str | None = None,
        tools: Iterable[object] | None = None,
        rewrite: Rewrite | None = None,
        limits: Limits = DEFAULT_LIMITS,
        fail_fast: bool = False,
        repair: Callable[[str], str] | None = None,
        prefix: str = "",
        reasoning_tags: bool = False,
        continuations: int = 0,
    ) -> None:
        from ...schema import as_schema, cursor_of  # A program with no schema never loads them.

        if repair is not None and not callable(repair):
            raise MisuseError(f"repair must be a function, not {type(repair).__name__}")
        patterns = _watched_patterns(watch)
        adapted = as_schema(schema)
        outbox = Outbox()
        cursor = cursor_of(adapted, rewrite, patterns)
        wrapper = None if rewrite is None else rewrite.wrapper
        preview = Previewer(outbox, limits, cursor, wrapper, patterns, fail_fast)
        self._reader = ObjectReader(preview, adapted, rewrite, tool, prefix, repair)
        super().__init__(
            dialect, limits, self._reader, outbox, continuations, reasoning_tags, tools
        )

    def hide(self, secrets: Iterable[str | None]) -> None:
        """Keep these, such as the request's key, out of any error that quotes the peer."""
        super().hide(secrets)
        self._reader.secrets = self._secrets

    def _is_peers(self, error: BaseException) -> bool:
        return error is not self._reader.validator_error

    def _blame_peer(self, error: StreamfoldError) -> None:
        if not self._is_peers(error):
            raise error
        super()._blame_peer(error)

    def _report(self, error: StreamfoldError, reply: Reply) -> None:
        self._reader.fail(error, reply)


def _watched_patterns(watch: Any) -> list[Pattern]:
    """Take one path, several or none. Raises `MisuseError`."""
    if isinstance(watch, str):
        return [as_pattern(watch)]
    if not watch:
        return []
    if not hasattr(watch, "__iter__"):
        raise MisuseError(f"watch takes a list of paths, not {type(watch).__name__}")
    return [as_pattern(path) for path in watch]
