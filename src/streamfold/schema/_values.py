"""JSON values whose numbers keep their digits, and the issues that they can have."""

import json
import math
from collections.abc import Callable, Hashable, Iterable
from decimal import Decimal, InvalidOperation
from enum import Enum
from typing import Any, TypeAlias

import msgspec

from .._base.json.paths import Path
from .._base.limits import DEFAULT_LIMITS
from .._errors import Issue, LimitError, SchemaValidationError

JSONSchema: TypeAlias = dict[str, Any]

MAX_ISSUES = 1000
"""A short text can have millions. Collecting stops once there are more than this."""

MISSING = "is required"
NOT_ALLOWED = "is not allowed"
FLOAT_OVERFLOW = "the number is too large for a float"


class Number(str):
    """A number's literal, such as `1.50`. Test for a string with `type(value) is str`."""

    __slots__ = ()


_KINDS = {
    type(None): "null",
    bool: "boolean",
    int: "number",
    float: "number",
    Number: "number",
    str: "string",
    list: "array",
    dict: "object",
}
ALL_KINDS = tuple(dict.fromkeys(_KINDS.values()))
CONTAINERS = (dict, list)
_EXACT_SCALARS = (str, int, bool, type(None))

_decode_plain = msgspec.json.Decoder().decode
_decode_exact = msgspec.json.Decoder(float_hook=Number).decode
_encode_exact = msgspec.json.Encoder(enc_hook=lambda number: msgspec.Raw(number.encode())).encode

# What msgspec raises for JSON that it won't read: vast numbers and half surrogate pairs.
REFUSALS = (msgspec.DecodeError, UnicodeError)


def load_exact(text: str, parse_float: Callable[[str], Any] = Number) -> Any:
    """Decode strict JSON, with a `Number` for each literal that has a fraction or an exponent."""
    try:
        if parse_float is Number:
            return _decode_exact(text)
        return msgspec.json.Decoder(float_hook=parse_float).decode(text)
    except REFUSALS:
        # Unlike int(), Decimal has no cap on digits; Limits.max_number_digits is the cap.
        return json.loads(text, parse_float=parse_float, parse_int=lambda each: int(Decimal(each)))


def load_literal(text: str) -> Any:
    """Decode strict JSON, with a `Number` for every number."""
    return json.loads(text, parse_float=Number, parse_int=Number)


def load_plain(text: str) -> Any:
    """Decode strict JSON as `json.loads` does, except that no number becomes infinity."""
    try:
        return _decode_plain(text)
    except REFUSALS:
        return with_floats(load_exact(text))


def with_floats(value: Any) -> Any:
    """Copy a value with floats for its `Number`s. Raises an issue for each that overflows."""
    overflows: list[Issue] = []

    def copy(value: Any, path: Path) -> Any:
        if type(value) is Number:
            value = float(value)
            if math.isinf(value) and len(overflows) <= MAX_ISSUES:
                overflows.append(Issue(path, FLOAT_OVERFLOW))
        elif type(value) in CONTAINERS:
            value = value.copy()
            for key in value if type(value) is dict else range(len(value)):
                value[key] = copy(value[key], (*path, key))
        return value

    plain = copy(value, ())
    if overflows:
        raise SchemaValidationError(overflows)
    return plain


def dump_exact(value: Any) -> str:
    """Encode a value, writing each `Number` as it was read."""
    try:
        return _encode_exact(value).decode()
    except ValueError:  # It holds half a surrogate pair, or an int past str()'s cap on digits.
        if type(value) not in CONTAINERS:
            return json.dumps(value) if type(value) is str else str(to_decimal(value))
    if type(value) is list:
        return f"[{','.join(map(dump_exact, value))}]"
    members = map("{}:{}".format, map(json.dumps, value), map(dump_exact, value.values()))
    return f"{{{','.join(members)}}}"


def members_of(value: Any) -> Iterable[tuple[Any, Any]]:
    """The steps and values in an object or an array."""
    return value.items() if type(value) is dict else enumerate(value)


def has_step(value: Any, step: str | int) -> bool:
    """Whether a value is an object with this key, or an array with this index."""
    if type(value) is list:
        return isinstance(step, int) and step < len(value)
    return type(value) is dict and step in value


def kind_of(value: Any) -> str:
    """The JSON type of a value. An integer is a `"number"`."""
    return _KINDS[type(value)]


def type_names(values: Iterable[Any]) -> list[str]:
    """The names that JSON Schema's `type` would give to these values."""
    names = dict.fromkeys("integer" if type(value) is int else kind_of(value) for value in values)
    return [name for name in names if name != "integer" or "number" not in names]


def to_decimal(number: int | float | str | Decimal) -> Decimal:
    """A number as it is written. An exponent past Decimal's range gives infinity or zero."""
    try:
        return Decimal(repr(number) if isinstance(number, float) else number)
    except InvalidOperation:
        return Decimal(float(number))


def identity(value: Any) -> Hashable:
    """A key that is equal when JSON Schema calls values equal: 1 is 1.0, and is not true."""
    match kind_of(value):
        case "number":
            return to_decimal(value)
        case "boolean":
            return "boolean", value
        case "array":
            return "array", tuple(map(identity, value))
        case "object":
            return frozenset((key, identity(member)) for key, member in value.items())
    key: str | None = value
    return key


def is_scalar(value: Any) -> bool:
    """Whether a Python value is one of JSON's scalars."""
    return math.isfinite(value) if type(value) is float else type(value) in _EXACT_SCALARS


def json_value(constant: Any) -> Any:
    """An enum member's value. Any other constant is returned as it is."""
    return constant.value if isinstance(constant, Enum) else constant


def show(value: Any) -> str:
    """A value in a few characters, for a message."""
    if type(value) in CONTAINERS:
        return f"an {kind_of(value)}"
    text = repr(value)[1:-1] if type(value) is str else dump_exact(value)
    if len(text) > 40:
        text = f"{text[:40]}..."
    return f'"{text}"' if type(value) is str else text


def one_of(constants: Iterable[Any]) -> str:
    shown = list(dict.fromkeys(map(show, constants)))
    if len(shown) > 20:
        return f"one of {', '.join(shown[:20])} and {len(shown) - 20} more"
    return shown[0] if len(shown) == 1 else f"one of {', '.join(shown)}"


def refuse(message: str, *path: str | int) -> SchemaValidationError:
    """The error for one issue with the value at hand, or with a part of it."""
    return SchemaValidationError([Issue(path, message)])


def distinct_issues(found: Iterable[Issue]) -> SchemaValidationError:
    """The error for these issues, each once. It stops reading when it has enough."""
    issues: dict[Issue, None] = {}
    for issue in found:
        issues[issue] = None
        if len(issues) > MAX_ISSUES:
            break
    return SchemaValidationError(issues)


def expected(wanted: str, value: Any) -> SchemaValidationError:
    return refuse(f"expected {wanted}, got {show(value)}")


def any_kind(kinds: Iterable[str]) -> str:
    """JSON types in words, such as `a string or null`."""
    given = set(kinds)
    articles = {"null": "", "array": "an ", "object": "an "}
    return " or ".join(articles.get(kind, "a ") + kind for kind in ALL_KINDS[::-1] if kind in given)


def too_deep(maximum: int = DEFAULT_LIMITS.max_depth) -> LimitError:
    error = LimitError("max_depth", maximum)
    error.args = ("the value is nested too deeply to validate; see Limits.max_depth",)
    return error


def issues_of(error: BaseException, *prefix: str | int) -> list[Issue]:
    """What an attrs validator, a cattrs hook or a constructor found wrong, below `prefix`.

    Raises the error itself if it is no validation error, such as a `ConnectionError`.
    """
    if isinstance(error, SchemaValidationError):
        enough = error.issues[: MAX_ISSUES + 1]
        return [Issue((*prefix, *issue.path), issue.message) for issue in enough]
    if isinstance(error, ExceptionGroup):
        found = (issues_of(each, *prefix, *noted_step(each)) for each in error.exceptions)
        return [issue for issues in found for issue in issues]
    if _is_missing_key(error):
        return [Issue(prefix, MISSING)]
    if type(error).__name__ == "ForbiddenExtraKeysError":
        return [Issue((*prefix, key), NOT_ALLOWED) for key in sorted(vars(error)["extra_fields"])]
    # Some errors of IO are also ValueErrors, such as ssl's for a bad certificate.
    if isinstance(error, OSError) or not isinstance(error, ValueError | TypeError | AssertionError):
        raise error
    return [Issue(prefix, _message_of(error))]


def _is_missing_key(error: BaseException) -> bool:
    """cattrs reports a missing key by the `KeyError` of its own look-up, one frame deep."""
    is_shallow = error.__traceback__ is not None and error.__traceback__.tb_next is None
    return isinstance(error, KeyError) and bool(noted_step(error)) and is_shallow


def _message_of(error: BaseException) -> str:
    # attrs validators put the attribute and the value after their message.
    message = error.args[0] if error.args else None
    return message if isinstance(message, str) and message else type(error).__name__


def noted_step(error: BaseException) -> Path:
    """The attribute or index that cattrs noted on an exception, if any."""
    for note in reversed(getattr(error, "__notes__", ())):
        if type(note).__module__ == "cattrs.errors":
            return (note.name if hasattr(note, "name") else note.index,)
    return ()
