"""Turns a response that is not a success into a `ProviderError` that quotes no secret."""

import base64
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from .._error_kinds import decode_report, find_retry_after
from .._errors import ProviderError
from .._provider_errors import MAX_SUMMARY_CHARS, find_request_id, provider_error, summarize
from .._secrets import SHORT_SECRET_CHARS, redact, worth_hiding
from ._http import basic_authorization

MAX_ERROR_BODY_BYTES = 64 * 1024
"""How much of an error's body is worth reading. `http_error` ignores the rest."""

# Any other header or query parameter may be a secret. Errors often need to name these.
_PUBLIC_NAMES = {
    "accept",
    "accept-encoding",
    "alt",
    "anthropic-beta",
    "anthropic-version",
    "api-version",
    "connection",
    "content-length",
    "content-type",
    "host",
    "user-agent",
    "x-amz-date",
}


def http_error(
    status: int,
    headers: Mapping[str, str] | Any,
    body: bytes,
    *,
    secrets: Iterable[str | None] = (),
    now: float | None = None,
) -> ProviderError:
    """Build the error for a status other than 2xx. The body may be cut short, or not be JSON.

    Some servers quote the request's key back. Wherever one of `secrets` appears, it is hidden.
    A `Retry-After` that is a date counts from the Unix time `now`, or the response's `Date`.
    """
    hidden = worth_hiding(secrets)
    headers = {name.lower(): value for name, value in headers.items()}
    # Before the report is decoded, which may nest too deeply for a walk through it.
    text = redact(body[:MAX_ERROR_BODY_BYTES].decode(json.detect_encoding(body), "replace"), hidden)

    if 300 <= status < 400:
        # Without its login, query and fragment, which may hold secrets of the server's own.
        address = re.sub(r"(?<=//)[^/?#]*@|[?#].*", "", headers.get("location", ""))
        target = address[:MAX_SUMMARY_CHARS] or "an unnamed address"
        message = (
            f"the server redirects to {target} (HTTP {status}). Redirects are not followed, so "
            "that the key stays with the server that it was meant for: correct the base URL"
        )
        error = ProviderError(message, status=status, kind="other")
    else:
        # AWS appends a namespace, as in "ThrottlingException:http://internal.amazon.com/".
        code = headers.get("x-amzn-errortype", "").partition(":")[0] or None
        if (report := decode_report(text)) is None:  # Such as a proxy's HTML page.
            report = summarize(text) or f"HTTP {status} with an empty body"
        error = provider_error(report, status=status, code=code)
        verdict = headers.get("x-should-retry")
        if verdict in ("true", "false"):
            error.retryable = verdict == "true" and error.kind != "quota"
        if (seconds := find_retry_after(headers, now)) is not None:
            error.retry_after = seconds

    error.request_id = find_request_id(headers) or error.request_id
    error.add_note(
        f"HTTP {status}" + (f", request id {error.request_id}" if error.request_id else "")
    )
    return redact(error, hidden)


def find_secrets(url: str, headers: Iterable[tuple[str, str]]) -> tuple[str, ...]:
    """What may be secret in a request: its login, its cookies, and its header and query values."""
    parts = urlsplit(url)
    found: list[str] = []
    for name, value in [*basic_authorization(parts).items(), *headers]:
        found += _secrets_in(name.lower(), value)
    for name, raw in _split_pairs(parts.query, "&"):
        values = _secrets_in(name.lower(), raw) + _secrets_in(name.lower(), unquote(raw))
        found += values
        # In a URL, even a short one can be told from an ordinary word.
        if raw and values and max(map(len, values)) <= SHORT_SECRET_CHARS:
            found += [f"?{name}={raw}", f"&{name}={raw}"]
    return tuple(dict.fromkeys(filter(None, found)))


def _secrets_in(name: str, value: str) -> list[str]:
    """A server may quote a value's parts on their own."""
    if name in _PUBLIC_NAMES:
        return []
    if name == "cookie":
        return [content.strip('"') for _, content in _split_pairs(value, ";")]
    if not name.endswith("authorization"):
        return [value.removeprefix("Bearer ")]
    scheme, _, credentials = value.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            login = base64.b64decode(credentials).decode()
            return [credentials, login, *login.split(":", 1)]
    if ", " in credentials:  # Named fields, as in AWS's signature.
        return [content for _, content in _split_pairs(credentials, ",")]
    return [credentials or value]


def _split_pairs(text: str, separator: str) -> Iterator[tuple[str, str]]:
    for pair in text.split(separator):
        name, equals, value = pair.strip().partition("=")
        yield (name, value) if equals else ("", name)
