"""Keeps keys out of errors. Some servers quote the request's key back."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

from ._errors import ProviderError, StreamfoldError

# Local servers take placeholders such as "x" or "ollama" for a key. Hiding those garbles messages.
_MIN_SECRET_CHARS = 8


def worth_hiding(secrets: str | Iterable[str | None]) -> list[str]:
    listed = [secrets] if isinstance(secrets, str) else secrets
    return [secret for secret in listed if secret and len(secret) >= _MIN_SECRET_CHARS]


def redact(value: Any, secrets: Sequence[str]) -> Any:
    """A copy of a JSON value, with each secret hidden."""
    # `map` takes no frame of its own, as a comprehension would at each level.
    if isinstance(value, dict):
        keys = map(redact, value, repeat(secrets))
        return dict(zip(keys, map(redact, value.values(), repeat(secrets)), strict=True))
    if isinstance(value, list):
        return list(map(redact, value, repeat(secrets)))
    if isinstance(value, str):
        for secret in secrets:
            # Some JSON encoders escape the slash, which base64 keys contain.
            for spelling in (secret, secret.replace("/", r"\/")):
                value = value.replace(spelling, "[redacted]")
    return value


def redact_error(error: StreamfoldError, secrets: Sequence[str]) -> None:
    # A traceback prints the causes too, and a transport's error may quote a bad line.
    pending: list[BaseException] = [error]
    for link in pending:
        link.args = tuple(redact(argument, secrets) for argument in link.args)
        pending += [
            cause for cause in (link.__cause__, link.__context__) if cause and cause not in pending
        ]
    if isinstance(error, ProviderError):
        error.message = redact(error.message, secrets)
        error.code = redact(error.code, secrets)
        error.native = redact(error.native, secrets)
