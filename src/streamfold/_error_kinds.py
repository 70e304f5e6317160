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

# The first kind with a pattern in the error's codes or message wins, so the order matters. The
# text is in lower case, with a space for each underscore.
_WORDINGS: tuple[tuple[ErrorKind, tuple[str, ...]], ...] = (
    # Gemini lists every quota that was passed, and suggests a short wait even for a day's.
    ("quota", (r"[a-z]perday", r"quota exceeded for metric\S* [^,]{1,120}, limit: 0\b")),
    # A limit for a minute passes by itself, though it speaks of tokens, quotas or billing.
    (
        "rate-limit",
        (
            r"per[ -]?(min|sec)(ute|ond|\b)|\b([io]?tpm|rpm|rps|qp[sm])\b",
            r"(?<!free )allocated quota exceeded|error-code#token-limit",  # Qwen's, for a minute.
        ),
    ),
    (
        "quota",
        (
            r"insufficient ?(\w+ )?(quota|balance|credit|fund)|payment required",
            r"\b(balance|credits?) (is |are |has been )?(too low|insuff|not enough|deplet|exhaust)",
            r"\b(no|any|out of|more|enough|available|included|prepa\w+) (credits?|balance)\b",
            r"billing (error|hard limit|not active|disabled)|(enable|requires) billing",
            r"(spend|spending|credit|usage|budget|key) (limit|cap)|budget (has been )?exceeded",
            r"(monthly|weekly) (\w+ ){0,2}(limit|quota|allowance)|calls / month",
            r"arrear|overdue|recharge|(plan|package|subscription|trial) (has )?expired",
            r"exceeded current quota|quota exhausted|free ?(allocated quota|tier ?only)",
            r"servicequotaexceeded|usage not included|余额不足|欠费|额度(不足|已用)|使用上限",
        ),
    ),
    (
        "context-length",
        (
            r"context[ -]?(length|window|size|limit) ?(\w+ ){0,2}(exceed|overflow|too l|is only)",
            r"(exceed|(long|larg|great)er than|overflow|too l\w+ for)[^.]{0,60}"
            r"(context[ -](length|window|size|limit)|max\w* (model|input|prompt|seq\w*) len)",
            r"max(imum)? (context|prompt|input) (length|size|tokens) (is|of|exceeded)",
            r"(prompt|input|messages?|conversation) (is |was |are )?too long",
            r"(prompt|input) (tokens?|length)[^.]{0,60} exceed|prompt exceeds max",
            r"too many (total text bytes|(prompt |input )?tokens(?!,| per| proc))",
            r"reduce the length of the (messages|prompt|input)|range of input length",
            r"model token limit|tokens limit reached|total (message|number of) tokens? .{0,30}exceed",
            r"`inputs`( tokens \+ `max new tokens` must be| must have less than)",  # Hugging Face.
            r"input token count \+ max tokens|context (overflow|size has been exceeded)",
            r"(content|text|input|output)': string too long|(prompt|输入|上下文) ?(超长|过长)",
        ),
    ),
    (
        "overloaded",
        (
            r"overload|high (demand|traffic|load)|(server|service|model|system) (is )?(too )?busy",
            r"(no|at|over|insufficient|out of) ?capacity|capacity (exceeded|exhausted)",
            r"queue (is full|exceeded)|modelnotready|负载|访问量过大",
        ),
    ),
    # A limit for a day is spent, unless it is a moving window, as Groq's and OpenAI's are.
    ("rate-limit", (r"rate limit reached.{0,300}try again in \d",)),
    ("quota", (r"per[ -]day|\bdaily (\w+ ){0,3}(limit|quota|allocation)|\b[rt]pd\b",)),
    # Google says "You exceeded your current quota" of a rate limit too, with these words beside it.
    ("rate-limit", (r"rate[ -]?limit|too ?many ?requests|throttl|resource (has been )?exhausted",)),
    ("quota", (r"exceeded your (current )?quota|quota (exceeded|exhausted)|out of quota",)),
    # OpenRouter answers 403 to a prompt that it has flagged.
    ("other", (r"moderation|flagged|content (policy|filter)|usage guidelines",)),
    (
        "auth",
        (
            r"(invalid|incorrect|wrong|missing|expired) (x-)?(api[ -]?key|(access|bearer) token)",
            r"api[ -]?key (is |was )?(invalid|not valid|not found|expired|missing)|login fail",
            r"authentication ?(error|fail)|unauthenticated|unauthorized|not authorized",
            r"permission (error|denied)|access ?denied|unrecognizedclient|expiredtoken",
        ),
    ),
)
_KINDS_BY_STATUS: dict[int | None, ErrorKind] = {
    401: "auth",
    403: "auth",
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
_MAX_MESSAGE_CHARS = 4000

_WAIT = (
    r"(?:try again|retry|resets?|wait) (?:in |after |for )?((?:[\d.]{1,20} ?[a-z]{1,12} ?){1,4})"
)
_AMOUNT = r"(\d+(?:\.\d+)?) ?(ms|milli|[smhd](?![a-z])|sec|min|hour|day)"
_SECONDS_IN = {"ms": 0.001, "milli": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60}
_SECONDS_IN |= {"h": 3600, "hour": 3600, "d": 86400, "day": 86400}


def classify(message: str, status: int | None, code: str | int | None, body: Any) -> ErrorKind:
    if status == 402:
        return "quota"
    codes = [code, *(report.get(name) for report in _reports_in(body) for name in _CODE_FIELDS)]
    words = [each[:_MAX_MESSAGE_CHARS] for each in (*codes, message) if isinstance(each, str)]
    text = ". ".join(words).lower().replace("_", " ")
    for kind, patterns in _WORDINGS:
        if any(re.search(pattern, text) for pattern in patterns):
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
