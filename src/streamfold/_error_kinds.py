"""Tells what kind of failure a provider reported, and how long it asks the caller to wait.

Neither the status nor the code is enough. OpenAI answers 429 to a rate limit and to an empty
account, Anthropic answers 400 to an empty account and to a long prompt, and Gemini has one code
for every quota. So the words count too. Patterns are compiled at the first error, not on import.
"""

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC
from typing import Any, Literal, TypeAlias

ErrorKind: TypeAlias = Literal[
    "context-length", "quota", "rate-limit", "auth", "overloaded", "other"
]

_CONTEXT = r"context[ -]?(length|window|size|limit)"
_INPUT = r"(prompt|input|messages?|conversation)"
_EXCEEDS = r"(exceed|overflow|too (long|large|big)|(long|larg|great)er than)"

# The first kind with a pattern in the error's codes or message wins, so the order matters. The
# text is in lower case, with a space for each underscore.
_WORDINGS: tuple[tuple[ErrorKind, tuple[str, ...]], ...] = (
    # Gemini lists every quota that was passed, and suggests a short wait even for a day's.
    ("quota", (r"[a-z]perday", r"quota exceeded for metric\S* [^,]{1,120}, limit: 0\b")),
    # A limit for a minute passes by itself, though it speaks of tokens, quotas or billing.
    (
        "rate-limit",
        (
            r"(per[ -]?|/ ?)(min|sec)(ute|ond|\b)|\b([io]?tpm|rpm|rps|qp[sm])\b",
            r"requests (in|per|every) \d+ ?(s|min)|concurren|并发|频繁",
            r"(?<!free )allocated quota exceeded|error-code#token-limit",  # Qwen's, for a minute.
        ),
    ),
    (
        "quota",
        (
            r"insufficient ?(\w+ ){0,3}(quota|balance|credit|fund)|payment (required|instrument)",
            r"\b(balance|credits?|funds) (\w+ ){0,2}(too low|insuff|not enough|deplet|exhaust|exp)",
            r"\b(no|any|out of|requires|enough|available|included) (\w+ )?(credits?|balance)\b",
            r"billing (error|hard limit|not active|disabled)|(enable|requires) billing|extra usage",
            r"(spend|spending|credit|usage|budget|billing|\bkey) (limit|cap)|no payment method",
            r"budget (has been )?exceeded|(exceeded|over) ?budget|out of (funds|quota)",
            r"(monthly|weekly) (\w+ ){0,2}(limit|quota|allowance)|(calls /|per) month",
            r"arrear|overdue|recharge|top[ -]up|(plan|package|subscription) (has )?expired",
            r"exceeded current quota|(quota|usage)[ -](is |has been )?(exhausted|used up|reached)",
            r"exhausted (your|their) (\w+ )?quota|free ?(allocated quota|tier ?only)",
            r"(servicequota|setlimit)exceeded|usage not included",
            r"余额不足|欠费|额度(不足|已用)|使用上限",
        ),
    ),
    (
        "context-length",
        (
            rf"{_CONTEXT} ?(\w+ ){{0,2}}({_EXCEEDS}|(is|of) (only )?\d|of only)",
            rf"({_EXCEEDS}|reached|fit in)[^.]{{0,60}}({_CONTEXT}|max\w* (model|seq\w*) len)",
            rf"max(imum)? (allowed )?(context|{_INPUT}) (length|size|tokens) (is|of|exceeded)",
            rf"{_INPUT} (is |was |are )?too (long|large)|prompt exceeds max|context overflow",
            rf"({_INPUT}( text)?|total( number of)?) (tokens?|length)[^.]{{0,60}} {_EXCEEDS}",
            r"too many (total text bytes|(prompt|input) tokens)|tokens limit reached",
            rf"reduce the length of (the |your )?{_INPUT}|range of input length|model token limit",
            r"current length is \d+ while limit|prompt: expected maxlength|less than max seq len",
            r"validation error: +(tokens \+ +must be|must have less than \d+ tokens)",  # TGI's.
            r"max tokens must be at least 1, got -",  # vLLM's, of what the prompt has left.
            r"input token count (is \d+ but|\+ max tokens)|messages resulted in \d",
            r"(content|text|input|output)': string too long|request payload size exceeds",
            r"(prompt|token数|输入|上下文).{0,8}(超长|过长|超过|超出)",
        ),
    ),
    (
        "overloaded",
        (
            r"overload|high (demand|traffic|load)|(server|service|model|system) (is )?(too )?busy",
            r"\b(no|at|over|insufficient|out of) ?capacity|capacity (\w+ )?(exceeded|exhausted)",
            r"queue (is full|exceeded)|modelnotready|负载|繁忙|访问量过大",
        ),
    ),
    # A limit for a day is spent, unless it is a moving window, as Groq's and OpenAI's are.
    ("rate-limit", (r"rate limit reached.{0,300}try again in \d",)),
    ("quota", (r"per[ -]day|\bdaily (\w+ ){0,3}(limit|quota|allocation)|\b[rt]pd\b",)),
    # Google says "You exceeded your current quota" of a rate limit too, with these words beside it.
    ("rate-limit", (r"rate[ -]?limit|too ?many ?requests|throttl|resource (has been )?exhausted",)),
    ("quota", (r"exceeded your (\w+ )?quota|quota (has been )?exceeded|free (tier|plan) limit",)),
    # OpenRouter answers 403 to a prompt that it has flagged.
    ("other", (r"moderation|flagged|content (policy|filter)|usage guidelines",)),
    # A file that the provider could not get, and a cap on the output that is too high.
    ("other", (r"downloading|fetch content", r"max(imum)? tokens|(output|completion) tokens")),
    ("context-length", (_CONTEXT, rf"too many tokens|token limit|{_EXCEEDS}[^.]{{0,60}} tokens")),
    (
        "auth",
        (
            r"(invalid|incorrect|wrong|missing|expired|\bno) ?(x-)?(api|access|bearer|auth\w*)"
            r"[ -]?(key|token)|invalid token$|missing (bearer|auth)|login fail|unauthenticated",
            r"api[ -]?key (\w+ ){0,2}(invalid|not valid|not found|expired|missing|revoked)",
            r"authentication ?(error|fail|token)|authorization header|(un|not )authorized",
            r"permission (error|denied)|access ?denied|unrecognizedclient|expiredtoken",
        ),
    ),
)
# The kinds that words can give an error with this status. With any other status, all.
_BAD_REQUEST_KINDS: tuple[ErrorKind, ...] = ("context-length", "quota", "auth", "other")
_POSSIBLE_KINDS: dict[int | None, tuple[ErrorKind, ...]] = {
    400: _BAD_REQUEST_KINDS,
    401: ("quota",),
    402: (),
    403: ("quota", "rate-limit", "other"),
    404: _BAD_REQUEST_KINDS,
    422: _BAD_REQUEST_KINDS,
    429: ("quota", "rate-limit", "overloaded"),
}
# A refusal quotes the request's own names: 'get_credit_limit', or tools.0.properties.overdue.
_QUOTED_NAME = r"""(?<!\w)(['"`])[\w.\[\]-]+\1(?![,}]|: string too)|\bproperties[.\[]\S+"""
_KINDS_BY_STATUS: dict[int | None, ErrorKind] = {
    401: "auth",
    402: "quota",
    403: "auth",
    413: "context-length",
    429: "rate-limit",
    503: "overloaded",
    529: "overloaded",
}
_CODE_FIELDS = ("code", "type", "status", "reason", "quotaId", "error_type", "provider_code")
_WAIT_FIELDS = ("retryDelay", "retry_after", "retry_after_seconds", "resets_in_seconds")
# Where a report has another report. FastAPI's `input` is not here: it quotes the request.
_NESTED_FIELDS = (
    "error",
    "errors",
    "message",
    "metadata",
    "raw",
    "detail",
    "details",
    "violations",
)
_MAX_REPORTS = 100
_MAX_CODE_CHARS = 200
_MAX_MESSAGE_CHARS = 4000

_WAIT = (
    r"(?:try again|retry|resets?|wait) (?:in |after |for )?((?:[\d.]{1,20} ?[a-z]{1,12} ?){1,4})"
)
_AMOUNT = r"(\d+(?:\.\d+)?) ?(ms|milli|[smhd](?![a-z])|sec|min|hr|hour|day)"
_SECONDS_IN = {"ms": 0.001, "milli": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60}
_SECONDS_IN |= {"h": 3600, "hr": 3600, "hour": 3600, "d": 86400, "day": 86400}


def classify(message: str, status: int | None, code: str | int | None, body: Any) -> ErrorKind:
    codes = [code, *(report.get(name) for report in _reports_in(body) for name in _CODE_FIELDS)]
    words = [each[:_MAX_CODE_CHARS] for each in codes if isinstance(each, str)]
    words.append(re.sub(_QUOTED_NAME, "", message[:_MAX_MESSAGE_CHARS]))
    text = ". ".join(words).lower().replace("_", " ")
    possible = _POSSIBLE_KINDS.get(status)
    for kind, patterns in _WORDINGS:
        if (possible is None or kind in possible) and re.search("|".join(patterns), text):
            return kind
    # Inside a stream there is no status, and Google and Bedrock have a word for their 503.
    is_unavailable = status is None and re.search(r"(^|\. |service ?)unavailable", text)
    return "overloaded" if is_unavailable else _KINDS_BY_STATUS.get(status, "other")


def wait_in_body(message: str, body: Any) -> float | None:
    """The seconds in a field, as in `"retryDelay": "36s"`, or in "Please try again in 1m2.5s"."""
    for report in _reports_in(body):
        for name in _WAIT_FIELDS:
            if (seconds := _read_seconds(str(report.get(name)).removesuffix("s"))) is not None:
                return seconds
    phrase = re.search(_WAIT, message[:_MAX_MESSAGE_CHARS].lower())
    amounts = re.findall(_AMOUNT, phrase[1]) if phrase else []
    return sum(float(count) * _SECONDS_IN[unit] for count, unit in amounts) if amounts else None


def find_retry_after(headers: Mapping[str, str], now: float | None = None) -> float | None:
    """The seconds that a response's headers ask for, by the most precise one that can be read.

    A date is counted from `now`, a Unix time, or else from the response's own `Date`.
    """
    headers = {name.lower(): value for name, value in headers.items()}
    for name in ("retry-after-ms", "x-amz-retry-after"):
        if milliseconds := _read_seconds(headers.get(name, "")):
            return milliseconds / 1000
    if "retry-after" not in headers:
        return None
    if (seconds := _read_seconds(headers["retry-after"])) is not None:
        return seconds
    then = _read_date(headers["retry-after"])
    now = _read_date(headers.get("date", "")) if now is None else now
    return None if then is None or now is None else max(then - now, 0.0)


def _reports_in(body: Any) -> Iterator[dict[str, Any]]:
    """The body's objects, outermost first. A gateway nests another's report, even as JSON text."""
    found = [body]
    for count, each in enumerate(found):
        if count == _MAX_REPORTS:
            break
        if isinstance(each, dict):
            yield each
            found += [each[name] for name in _NESTED_FIELDS if name in each]
        elif isinstance(each, list):
            found += each[:_MAX_REPORTS]
        elif isinstance(each, str) and each.lstrip().startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                found.append(json.loads(each))


def _read_seconds(text: str) -> float | None:
    try:
        seconds = float(text)
    except ValueError:
        return None
    return seconds if 0 <= seconds < math.inf else None


def _read_date(text: str) -> float | None:
    from email.utils import parsedate_to_datetime  # Slow to import, and seldom needed.

    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    # HTTP dates are in GMT, even in the old form that names no zone (RFC 9110, 5.6.7).
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
