"""Checks headers. No error here repeats a value, since any of them may be a secret."""

import re
from collections.abc import Mapping

from .._errors import MisuseError

_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_VALUE = re.compile(r"([!-~]+([ \t]+[!-~]+)*)?")


def check_value(value: object, what: str) -> None:
    if not isinstance(value, str):
        raise MisuseError(f"{what} must be a str, not {type(value).__name__}")
    if not _VALUE.fullmatch(value):
        raise MisuseError(
            f"{what} can't go in an HTTP header: it has a line break, a space at one end, "
            "or a character outside printable ASCII"
        )


def as_headers(headers: Mapping[str, str] | None) -> dict[str, str]:
    """A checked copy, with its names in lower case."""
    if headers is None:
        return {}
    if not isinstance(headers, Mapping):
        raise MisuseError(f"headers must be a dict, not {type(headers).__name__}")
    for name, value in headers.items():
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise MisuseError("a header's name is not a valid HTTP field name")
        check_value(value, f"the value of {name}")
    return {name.lower(): value for name, value in headers.items()}
