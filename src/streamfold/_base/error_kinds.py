"""Tells what kind of failure a provider reported, and how long it asks the caller to wait.

Neither the status nor the code is enough. OpenAI answers 429 to a rate limit and to an empty
account, Anthropic answers 400 to an empty account and to a long prompt, and Gemini has one code
for every quota. So the words count too. Patterns are compiled at the first error, not on import.
"""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC
from typing import Any, Literal, TypeAlias, get_args

import msgspec

ErrorKind: TypeAlias = Literal[
    "other", "context-length", "quota", "rate-limit", "auth", "overloaded"
]

# Ideas, each with the words in which vendors put it. The text is in lower case, and a code such as
# `ContextWindowExceeded` or `insufficient_quota` is split into words.
_OVER = (
    r"exce+d|overflow|too (long|large|big|many)|(long|larg|great)er than|(more|less) than|[<>]"
    r"|limit|\bmax|reached|beyond|\bfits?\b|at most|up to|reduce|shorten|range of|超|过长"
)
_SPENT = (
    r"exce+d|exhaust|deplet|insufficient|reached|expired|too low|not (enough|included|active)"
    r"|\b(used|out of|hit|ended|no|any|over|zero|negative|need|requires?|required|cap)\b"
    r"|(?<!rate )\blimit\b|不足|[用耗]尽|用完|上限|到期"
)
_CONTEXT = r"(?<!long )context(?! (deadline|cancel|manage|cach))|(model|seq\w*) len|上下文"
_INPUT = r"prompt|input(?! should)|message|conversation|history|payload|request|total|current|输入"
_SIZE = r"token|length|\blong|\blarge|\bsize|bytes|characters|长"
_MONEY = r"credit|balance|\bfunds|(?<!thinking )budget\b(?! tokens)|\bspend|wallet|余额|积分"
_ALLOWANCE = r"quota|allowance|\b(plan|package|subscription|trial|tier|points)\b|额度|配额|套餐"
_LONG_PERIOD = r"\b(da(y|ily)|week(ly)?|month(ly)?|[rt]pd)\b|[每今当本][日天周月]"
_CREDENTIAL = r"(api|access|secret) ?key|credential|\bauth(entic|oriz|\b)|bearer|login|密钥|令牌"
_REJECTED = (
    r"invalid(?! (request|argument|param))|incorrect|wrong|missing|expired|revoked|disabled|fail"
    r"|\bbad(ly)?\b(?! request)|malformed|required|\bno\b|\bnot (valid|found|provided)|无效|过期"
)

# The first rule whose ideas all occur in one sentence, or in one code, gives the kind.
_RULES: tuple[tuple[ErrorKind, *tuple[str, ...]], ...] = (
    # pydantic's words for an unknown field. The field's name stands beside them, and may be any.
    ("other", r"extra forbidden|extra (inputs are|fields) not permitted"),
    # Gemini lists every quota that was passed, and suggests a short wait even for a day's.
    ("quota", r"^[a-z ]* per day[a-z ]*$|quota exceeded for metric.*limit: 0\b"),
    # A limit for a minute passes by itself, though it speaks of tokens, quotas or billing.
    ("rate-limit", r"(per |/ ?)(min|sec)(ute|ond|\b)|\b([io]?tpm|rpm|rps|qp[sm])\b|每分钟"),
    ("rate-limit", r"requests (in|per|every) \d+ ?(s|min)|concurren|并发|频繁|频率"),
    ("rate-limit", r"^allocated quota exceeded|#token limit"),  # Qwen's, for a minute.
    ("auth", r"(invalid|incorrect) api key"),
    ("quota", _MONEY, _SPENT),
    ("quota", r"arrear|overdue|past due|unpaid|欠费|insufficient.*quota|\b(key|set) limit"),
    ("overloaded", r"overload|\bbusy|(high|heavy) (demand|traffic|load)|负载|繁忙|量过大|拥挤"),
    ("overloaded", r"(?<!your )capacity|queue|slots?\b|worker", rf"{_SPENT}|full|\bat capacity"),
    ("overloaded", r"model", r"not ready|(currently|is|still) loading|warming up"),
    # A wait of seconds or minutes: Groq's and OpenAI's limits for a day are moving windows.
    ("rate-limit", r"(again|retry|resets?) (in|after) [\d.]+ ?(m?s|sec|m(?!o))"),
    ("quota", _LONG_PERIOD, rf"{_SPENT}|limit|quota|too many"),
    ("quota", r"usage(?! rate)|使用", _SPENT),
    # Google says "You exceeded your current quota" of a rate limit too, with these words beside it.
    ("rate-limit", r"rate ?limit|too many requests|throttl|resource (has been )?exhausted|限流"),
    ("quota", _ALLOWANCE, _SPENT),
    ("quota", r"hit your limit|billing|payment|recharge|top up|充值|invalid subscription$"),
    # A prompt that was flagged, which may be a 403, and a file that the provider could not get.
    ("other", r"moderation|flagged|content (policy|filter)|guidelines|download|fetch content"),
    # An output cap that is too high by itself is no reason to shorten the conversation.
    ("context-length", r"\b(prompt|inputs?|messages)\b(?! should).*(token|length)", _OVER),
    ("context-length", r"max tokens must be at least 1, got -"),  # vLLM's: what the prompt left.
    ("context-length", r"(max\w*|model's) context (length|window)"),
    ("context-length", r"tokens (in request|of \d+ exceeded)"),
    ("other", r"max\w* (new )?tokens|(output|completion) tokens"),
    ("context-length", _CONTEXT, rf"{_OVER}|{_SIZE}|full|window"),
    (
        "other",
        r"\b(image|audio|file|pdf|tool|function|schema|name|id|key|time)s?\b(?!.*tokens)",
        _OVER,
    ),
    ("context-length", _INPUT, _SIZE, _OVER),
    ("context-length", r"(?<!budget )tokens|token ?(limit|count|数)", _OVER),
    ("auth", _CREDENTIAL, _REJECTED),
    ("auth", r"(invalid|expired) (api |access )?token$|token (is |has )?(invalid|expired)"),
    ("auth", r"(un|not )auth[oe]|authentication|permission|access denied|鉴权|认证"),
    # The name of status 403, but not "null is forbidden here" or a code such as `null_forbidden`.
    ("auth", r"(^\W*|: |403\W+|\b(access|request|key|account|user|model) (is )?)forbidden"),
    # Inside a stream there is no status, and Google and Bedrock have a word for their 503.
    ("overloaded", r"(^|service |temporarily )unavailable"),
)
# The kinds that words can give an error with this status. Without any, it has the first.
_KINDS_BY_STATUS: dict[int | None, tuple[Any, ...]] = {
    **dict.fromkeys([400, 404, 422], ("other", "context-length", "quota", "auth", "overloaded")),
    **dict.fromkeys([503, 529], ("overloaded", "context-length", "quota", "rate-limit")),
    401: ("auth", "quota"),
    402: ("quota",),
    403: ("auth", "quota", "rate-limit", "other"),
    413: ("context-length", "quota", "rate-limit"),
    429: ("rate-limit", "quota", "overloaded"),
}
# Words that say nothing of the failure: a link to /billing, and the request's own names, such as
# 'get_credit_limit' or tools.0.properties.overdue. A name that says what was too long stays.
_NAMES = (
    r"""https?://[^\s#"]+|\bproperties[.\[]\S+|(?<!\w)(['"`])"""
    r"(?!max_|\S{0,40}(content|text|inputs?|output|prompt|messages)\1)[\w.\[\]-]+\1(?![,}])"
)
# OpenRouter sets credit aside for each running request. Its 402 then passes when those end.
_HELD_BY_OTHER_REQUESTS = r"in flight (budget|requests?)"
# Vendors' codes for a passing failure of no particular kind, in lower case and without underscores.
_PASSING_CODES = (
    r"aborted|(api|modelstream|network|server)error|deadlineexceeded|insufficientsystemresource"
    r"|internal|timeout|unavailable"
)
_CODE_FIELDS = (
    "code",
    "type",
    "status",
    "reason",
    "quotaId",
    "error_code",
    "errorCode",
    "error_type",
    "provider_code",
)
_WAIT_FIELDS = (
    "retryDelay",
    "retry_after",
    "retry_after_seconds",
    "resets_in_seconds",
    "Retry-After",  # OpenRouter repeats its headers in the body.
)
_MAX_VALUES = 500
_MAX_CODE_CHARS = 200
_MAX_MESSAGE_CHARS = 4000

_WAIT = r"(?:again|retry|resets?|wait) (?:in |after |for )?((?:[\d.]{1,20} ?[a-z]{1,12} ?){1,4})"
_AMOUNT = r"(\d+(?:\.\d+)?) ?(ms|[smhd])(?:\b|(?=\d)|ec|in|r|our|ay)"
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def classify(message: str, status: int | None, code: str | int | None, body: Any) -> ErrorKind:
    text = _plain_words(message, code, body)
    if status in (402, None) and re.search(_HELD_BY_OTHER_REQUESTS, text):
        return "rate-limit"
    sentences = set(re.split(r"[.!?](?:\s+|$)|\n", text))
    possible: tuple[ErrorKind, ...] = _KINDS_BY_STATUS.get(status, get_args(ErrorKind))
    for (kind, *ideas), sentence in itertools.product(_RULES, sentences):
        if kind in possible and all(re.search(idea, sentence) for idea in ideas):
            return kind
    return possible[0]


def may_pass(kind: ErrorKind, status: int | None, codes: Iterable[object]) -> bool:
    """Whether a provider's failure may pass by itself, so that a retry is worth it."""
    if kind != "other":
        # With 413, Groq says that this one request is over the limit for a whole minute.
        return kind in ("rate-limit", "overloaded") and status != 413
    if status is not None:
        return status in (408, 409, 429) or status >= 500  # As in the vendors' SDKs.
    words = " ".join(map(str, codes)).lower().replace("_", "")
    return re.search(_PASSING_CODES, words) is not None


def _plain_words(message: str, code: str | int | None, body: Any) -> str:
    """Each code and then the message, a line each. `ContextFull` becomes "context full"."""
    codes = [code]
    for report in _reports_in(body):
        codes += [report.get(name) for name in _CODE_FIELDS]
    lines = [each[:_MAX_CODE_CHARS] for each in codes if isinstance(each, str)]
    lines.append(re.sub(_NAMES, "", message[:_MAX_MESSAGE_CHARS]))
    return re.sub(r"[_-](?=[A-Za-z])|(?<=[a-z])(?=[A-Z])", " ", "\n".join(lines)).lower()


def wait_in_body(message: str, body: Any) -> float | None:
    """The seconds in a field, as in `"retryDelay": "36s"`, or in "Please try again in 1m2.5s"."""
    for report in _reports_in(body):
        for name in _WAIT_FIELDS:
            if (seconds := _read_seconds(str(report.get(name)).removesuffix("s"))) is not None:
                return seconds
    phrase = re.search(_WAIT, message[:_MAX_MESSAGE_CHARS].lower().replace("millis", "ms"))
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
    for each in itertools.islice(found, _MAX_VALUES):
        if isinstance(each, dict):
            yield each
            # FastAPI's `input` quotes the request.
            found += [value for name, value in each.items() if name != "input"]
        elif isinstance(each, list):
            found += each
        elif isinstance(each, str) and (report := decode_report(each)):
            found.append(report)


def decode_report(text: str) -> Any:
    """The JSON, or `None`. A gateway may pass on a whole event."""
    try:
        return msgspec.json.decode(text.lstrip().removeprefix("data:"))
    except (ValueError, RecursionError):
        return None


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
