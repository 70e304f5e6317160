"""Reads the many shapes in which providers report a failure, by a status or inside a stream."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .._errors import ProviderError
from .error_kinds import decode_report, find_retry_after, may_pass
from .secrets import redact, worth_hiding

MAX_ERROR_BODY_BYTES = 64 * 1024
"""How much of an error's body is worth reading. `http_error` ignores the rest."""

_REPORT_FIELDS = ("error", "errors", "base_resp")
# Where a report has its words, or another report. The first that has any counts.
_CAUSE_FIELDS = (
    "error",
    "message",
    "Message",
    "msg",
    "error_description",
    "detail",
    "errors",
    "title",
    "errorMessage",
    "error_message",
    "error_msg",
    "reason",
    "base_resp",
    "status_msg",
)
_REQUEST_ID_HEADERS = ("x-request-id", "request-id", "x-amzn-requestid", "apim-request-id")
_OLLAMAS_FULL_CONTEXT = ("input length exceeds the context length", "exceed_context_size_error")
_HOW_TO_RAISE_OLLAMAS_CONTEXT = (
    "Ollama's default context is often far smaller than the model's. Raise it with "
    'options={"extra_body": {"options": {"num_ctx": 16384}}}, or set OLLAMA_CONTEXT_LENGTH on '
    "the server"
)
_MAX_SUMMARY_CHARS = 500
_MAX_MESSAGE_CHARS = 2000
_MAX_CAUSES = 10
_MAX_NESTING = 12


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
    # Hide secrets while this is still text. Once decoded, it may nest too deeply to be searched.
    text = redact(body[:MAX_ERROR_BODY_BYTES].decode(json.detect_encoding(body), "replace"), hidden)

    if 300 <= status < 400:
        error = _redirect_error(status, headers)
    else:
        error = _reported_error(status, headers, text, now)
    error.request_id = find_request_id(headers) or error.request_id
    if error.request_id:
        error.add_note(f"HTTP {status}, request id {error.request_id}")
    else:
        error.add_note(f"HTTP {status}")
    return redact(error, hidden)


def _redirect_error(status: int, headers: Mapping[str, str]) -> ProviderError:
    # Without its login, query and fragment, which may hold secrets of the server's own.
    address = re.sub(r"(?<=//)[^/?#]*@|[?#].*", "", headers.get("location", ""))
    target = address[:_MAX_SUMMARY_CHARS] or "an unnamed address"
    message = (
        f"the server redirects to {target} (HTTP {status}). Redirects are not followed, so "
        "that the key stays with the server that it was meant for: correct the base URL"
    )
    return ProviderError(message, status=status, kind="other")


def _reported_error(
    status: int, headers: Mapping[str, str], text: str, now: float | None
) -> ProviderError:
    """The body's error, with what the headers add to it."""
    # AWS appends a namespace, as in "ThrottlingException:http://internal.amazon.com/".
    code = headers.get("x-amzn-errortype", "").partition(":")[0] or None
    report = decode_report(text)
    if report is None:  # Such as a proxy's HTML page.
        report = _summarize(text) or f"HTTP {status} with an empty body"
    error = provider_error(report, status=status, code=code)
    verdict = headers.get("x-should-retry")
    if verdict in ("true", "false"):
        error.retryable = verdict == "true" and error.kind != "quota"
    seconds = find_retry_after(headers, now)
    if seconds is not None:
        error.retry_after = seconds
    return error


def provider_error(
    body: Any, *, status: int | None = None, code: str | None = None
) -> ProviderError:
    """Build the error for a decoded error body, or for plain text.

    `status` and `code` are for what arrived outside the body, such as in a header.
    """
    outer = _first_object(body)  # Gemini wraps it in an array.
    inner = _inner_report(outer)
    codes = _codes_of(inner, code)
    if status is None:
        status = _first_status([inner.get("status_code"), *codes])
    # Google's `code` only repeats the HTTP status. Its `status` has the word.
    if code is None and _as_status(inner.get("code")) and inner.get("status") in codes:
        codes.insert(0, inner["status"])

    message = _find_cause(body, 0) or json.dumps(body, default=repr)[:_MAX_MESSAGE_CHARS]
    request_id = outer.get("request_id")
    error = ProviderError(
        # Half a surrogate pair would make the message impossible to print.
        message.encode(errors="replace").decode(),
        status=status,
        code=codes[0] if codes else None,
        request_id=request_id if isinstance(request_id, str) else None,
        native=body,
    )
    error.retryable = may_pass(error.kind, status, codes)
    if _is_ollamas_full_context(outer):
        # `message` keeps to the provider's own words.
        error.args = (f"{error.message}. {_HOW_TO_RAISE_OLLAMAS_CONTEXT}",)
    return error


def _is_ollamas_full_context(report: dict[str, Any]) -> bool:
    """Ollama's `error` is a string: its own words, or the JSON of the llama.cpp that it runs."""
    words = report.get("error")
    return isinstance(words, str) and any(sign in words for sign in _OLLAMAS_FULL_CONTEXT)


def find_request_id(headers: Mapping[str, str]) -> str | None:
    """The id under which the provider logged a request, from its response's headers."""
    lowered = {name.lower(): value for name, value in headers.items()}
    return next((lowered[name] for name in _REQUEST_ID_HEADERS if name in lowered), None)


def _summarize(text: str) -> str:
    """One line for a report that is not JSON. Of an HTML page, that is the title."""
    title = re.search(r"<title>([^<]+)</title>", text, re.IGNORECASE)
    words = title[1] if title else text
    return " ".join(words.split())[:_MAX_SUMMARY_CHARS]


def _first_object(value: Any) -> dict[str, Any]:
    first = value[0] if isinstance(value, list) and value else value
    return first if isinstance(first, dict) else {}


def _inner_report(outer: dict[str, Any]) -> dict[str, Any]:
    """The object that has the codes: the one in `{"error": {...}}`, or else the body itself."""
    for name in _REPORT_FIELDS:
        if inner := _first_object(outer.get(name)):
            return inner
    return outer


def _codes_of(report: dict[str, Any], header_code: str | None) -> list[Any]:
    """The report's codes, the most telling first."""
    stated = [header_code, report.get("code"), report.get("type"), report.get("status")]
    if "status_msg" in report:  # MiniMax's `status_code` is a code of its own, such as 1008.
        stated.append(report.get("status_code"))
    return [code for code in stated if type(code) in (str, int) and code not in ("", "error")]


def _first_status(codes: list[Any]) -> int | None:
    return next(filter(None, map(_as_status, codes)), None)


def _as_status(code: object) -> int | None:
    if isinstance(code, str) and len(code) == 3 and code.isdecimal():
        code = int(code)
    return code if isinstance(code, int) and 400 <= code <= 599 else None


def _find_cause(report: Any, depth: int) -> str:
    """The words of a report, or nothing. Gateways pass on the reports of others inside theirs."""
    if depth > _MAX_NESTING:
        return ""
    if isinstance(report, str):
        return _cause_in_text(report, depth)
    if isinstance(report, list):
        causes = [_find_cause(each, depth + 1) for each in report[:_MAX_CAUSES]]
        return "; ".join(dict.fromkeys(filter(None, causes)))
    if isinstance(report, dict):
        return _cause_in_object(report, depth)
    return ""


def _cause_in_text(text: str, depth: int) -> str:
    """The text may be an HTML page, another report as JSON, or the words themselves."""
    opening = text.lstrip()[: len("<!doctype html")].lower()
    if opening.startswith(("<html", "<!doctype html")):
        return _summarize(text)
    if not opening:
        return ""
    return _find_cause(decode_report(text), depth + 1) or text


def _cause_in_object(report: dict[str, Any], depth: int) -> str:
    """`{"loc": ["body", "n"], "msg": "too big"}` gives "body.n: too big"."""
    heading = ""
    for member in _members_with_words(report):
        heading = _find_cause(member, depth + 1)
        if heading:
            break
    cause = _join_causes(heading, _find_cause(_listed_issues(report), depth + 1))
    location = report.get("loc")  # FastAPI's path to the field at fault.
    if cause and location and isinstance(location, list):
        return f"{'.'.join(map(str, location))}: {cause}"
    return cause


def _members_with_words(report: dict[str, Any]) -> list[Any]:
    """The members that may have the cause, the most telling first."""
    members = {name: report.get(name) for name in _CAUSE_FIELDS}
    if isinstance(members["error"], str):
        # It goes last, since it says least in {"error": "Bad Request", "message": "..."}.
        members["error"] = members.pop("error")
    # OpenRouter's own message is only "Provider returned error".
    upstream_report = _first_object(report.get("metadata")).get("raw")
    return [upstream_report, *members.values()]


def _listed_issues(report: dict[str, Any]) -> list[Any]:
    listed = report.get("errors") or report.get("detail")
    if isinstance(listed, dict):  # A list for each field, as in {"n": ["too big"]}.
        return [{"loc": [key], "msg": each} for key, each in listed.items() if type(each) is list]
    return listed if isinstance(listed, list) else []


def _join_causes(heading: str, issues: str) -> str:
    """Beside a list of issues, the message is only a heading, such as "Validation failed"."""
    if issues in heading:
        return heading
    if heading in issues:
        return issues
    return f"{heading.rstrip('.:')}: {issues}"
