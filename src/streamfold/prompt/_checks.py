"""Checks on the caller's input and its writing as JSON. The errors say where the mistake is."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import msgspec

from .._errors import MisuseError

T = TypeVar("T")

_TTL = re.compile(r"[1-9][0-9]{0,3}[mh]")
_dumps = partial(json.dumps, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


class Place(str):
    """Where a message or an option was given, such as `messages[3]`.

    A subclass stands for what a client posted, and so makes its errors the client's.
    """

    __slots__ = ()

    def error(self, reason: str, advice: str = "") -> MisuseError:
        """`reason` follows the place's name. `advice` is for the app, and may name its host."""
        return MisuseError(f"{self} {reason}{'. ' * bool(advice)}{advice}")


def expect(value: object, kind: type[T], where: str) -> T:
    if not isinstance(value, kind):
        raise MisuseError(f"{where} must be a {kind.__name__}, not {type(value).__name__}")
    return value


def expect_mapping(value: object, where: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise MisuseError(f"{where} must be a dict, not {type(value).__name__}")
    return value


def check_keys(given: Mapping[str, Any], known: Collection[str], where: str) -> None:
    """Refuse a key that would be lost. An empty one, as SDKs dump them, loses nothing."""
    for key, value in given.items():
        if key not in known and value not in (None, [], {}):
            raise MisuseError(f"{where} has the unknown key {key!r}; it takes {', '.join(known)}")


def check_cache(cache: object, where: str) -> None:
    if not (isinstance(cache, bool) or (isinstance(cache, str) and _TTL.fullmatch(cache))):
        raise MisuseError(f'{where} must be a bool, or a time such as "5m" or "1h"')


def text_field(given: Mapping[str, Any], key: str, where: str) -> str:
    """The string at `key`. Null or no key at all reads as empty."""
    text = given.get(key) or ""
    return text if isinstance(text, str) else expect(text, str, f"{where}.{key}")


def json_text(value: object, where: str) -> str:
    """The JSON text of data, which may hold models, attrs classes, dataclasses and dates."""
    with _writing(where):
        try:
            return _dumps(value, default=_as_plain)
        except TypeError:
            return _dumps(_with_plain_keys(value), default=_as_plain)


dump_json = json_text


def check_json(value: object, where: str) -> None:
    """Refuse what is not JSON. `encode_json` is faster, but writes NaN as null."""
    with _writing(where):
        _dumps(value, default=_as_dict)


def encode_json(value: object, where: str) -> bytes:
    """The bytes of a value that is JSON throughout."""
    with _writing(where):
        return msgspec.json.encode(value, enc_hook=_as_builtin)


@contextmanager
def _writing(where: str) -> Iterator[None]:
    try:
        yield
    except UnicodeEncodeError:
        raise MisuseError(f"{where} has text with half a surrogate pair") from None
    except (TypeError, ValueError, RecursionError) as error:
        raise MisuseError(f"{where} can't be written as JSON: {error}") from None


def _as_dict(value: object) -> dict[Any, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(f"it holds a {type(value).__name__}")


def _as_builtin(value: object) -> object:
    """msgspec takes no subclass of a scalar, such as numpy's float or a template's markup."""
    if isinstance(value, str | int | float):
        return json.loads(_dumps(value))
    return _as_dict(value)


def _as_plain(value: object) -> Any:
    if isinstance(value, bytes | bytearray | memoryview):
        # As base64 text, a file would cost many tokens and show the model nothing.
        raise TypeError("it holds bytes; a file goes in a part")
    return msgspec.to_builtins(value, str_keys=True, enc_hook=_dump_model)


def _dump_model(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else _as_dict(value)


def _with_plain_keys(value: object) -> object:
    """`json` asks what to do with an unknown value, but not with an unknown key such as a date."""
    if isinstance(value, list | tuple):
        return [_with_plain_keys(member) for member in value]
    if not isinstance(value, Mapping):
        return value
    return {
        key if isinstance(key, str | int | float | None) else _as_plain(key): _with_plain_keys(item)
        for key, item in value.items()
    }
