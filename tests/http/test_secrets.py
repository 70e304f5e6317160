"""A secret leaves no trace in an error, however it is spelled and wherever a quote cuts it."""

import collections
import html
import json
import pickle
import traceback
import types
from urllib.parse import quote, quote_plus

import pytest

from streamfold import (
    Choice,
    Issue,
    OtherContent,
    ProtocolError,
    Reply,
    ReplyStream,
    SchemaValidationError,
    StreamfoldError,
    TextPart,
    TruncatedError,
    find_secrets,
    http_error,
)
from streamfold._base.secrets import redact

KEY = "Zq7/Kx9+Wm2&Jv5=\"Pt8'\\Hn3 Rb6Yd4Lc1Gf0"
SPELLINGS = {
    "plain": KEY,
    "json": json.dumps(KEY)[1:-1],
    "json with slashes": json.dumps(KEY)[1:-1].replace("/", r"\/"),
    "json in json": json.dumps(json.dumps(KEY)[1:-1])[1:-1],
    "unicode escapes": "".join(f"\\u{ord(char):04X}" for char in KEY),
    "repr": repr(KEY)[1:-1],
    "url": quote(KEY, safe=""),
    "url, in lower case": quote(KEY).replace("%2B", "%2b"),
    "form": quote_plus(KEY),
    "url in url": quote(quote(KEY, safe="")),
    "html": html.escape(KEY),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_spelling_is_hidden_and_its_surroundings_stay(spelling):
    text = rf"a%20b\n {SPELLINGS[spelling]} &lt;and&gt; {SPELLINGS[spelling]}\"."
    assert redact(text, KEY) == r"a%20b\n [redacted] &lt;and&gt; [redacted]\"."


def test_either_end_of_a_secret_is_hidden():
    assert redact(f"got {KEY[:14]}...{KEY[-13:]}!", KEY) == "got [redacted]...[redacted]!"


def test_a_cut_start_may_overlap_a_whole_secret():
    key = "abcd-0123456789-ab"
    assert str(redact(ValueError(f"{key}cd-01..."), key)) == "[redacted]..."


def test_ordinary_words_stay():
    error = redact(ProtocolError("Streaming with ollama is off"), ["Streaming demo app", "ollama"])
    assert str(error) == "Streaming with ollama is off"


@pytest.mark.parametrize("spelling", ["plain", "json with slashes", "url"])
@pytest.mark.parametrize("opening", ["data: ", ""])
def test_a_quote_may_cut_a_secret_anywhere(spelling, opening):
    for padding in range(140, 200):
        stream = ReplyStream("openai-chat")
        stream.hide([KEY])
        stream.receive_data(f"{opening}{'x' * padding}{SPELLINGS[spelling]}\n\n".encode())
        stream.receive_eof()
        with pytest.raises(ProtocolError) as caught:
            list(stream.events())
        assert "xxx" in str(caught.value)
        for start in ("Zq7/", r"Zq7\\/", "Zq7%2F", "Kx9", "Rb6"):
            assert start not in str(caught.value), padding


@pytest.mark.parametrize("padding", [1960, 1975, 1990])
def test_an_http_errors_summary_may_cut_a_secret(padding):
    body = json.dumps({"x": "x" * padding + KEY}).encode()
    assert b"Zq7" not in pickle.dumps(http_error(500, {"request-id": KEY}, body, secrets=[KEY]))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-32"])
def test_a_body_in_a_wide_encoding_is_covered(encoding):
    assert (
        http_error(401, {}, f"Bad {KEY}".encode(encoding), secrets=[KEY]).message
        == "Bad [redacted]"
    )


def test_a_short_secret_is_hidden_where_it_can_be_told():
    secrets = find_secrets("http://me:hunter2@a.test/v1?alt=sse&token=abc123", ())
    body = b"me:hunter2 at /v1?alt=sse&token=abc123: bad token"
    error = http_error(404, {}, body, secrets=secrets)
    assert error.message == "[redacted] at /v1?alt=sse[redacted]: bad token"


@pytest.mark.parametrize(
    ("secret", "text", "hidden"),
    [
        ("sk-1234", "sk-1234 is not sk-12345", "[redacted] is not sk-12345"),
        ("p@ss1", "no user with p%40ss1.", "no user with [redacted]."),
        ("swami", "Incorrect API key provided: swami", "Incorrect API key provided: [redacted]"),
        (
            "4711",
            '4711 tokens for {"x-api-key": "4711"}',
            '4711 tokens for {"x-api-key": "[redacted]"}',
        ),
        ("ollama", "Bearer ollama: run ollama pull", "Bearer [redacted]: run ollama pull"),
    ],
)
def test_a_short_key_is_hidden_unless_it_may_be_an_ordinary_word(secret, text, hidden):
    assert http_error(401, {}, text.encode(), secrets=[secret]).message == hidden


def test_an_errors_kind_is_no_quote():
    assert http_error(402, {}, b"no", secrets=["quota-project-1"]).kind == "quota"


def read_chat(delta, finish_reason, secrets):
    stream = ReplyStream("openai-chat")
    stream.hide(secrets)
    stream.receive_payload({"choices": [{"delta": delta, "finish_reason": finish_reason}]})
    stream.receive_eof()
    return list(stream.events())[-1].reply


@pytest.mark.parametrize(
    ("delta", "finish_reason"),
    [
        ({"content": "a"}, KEY),
        ({"content": "a"}, f"error: bad key {KEY}"),
        ({"refusal": f"Not with {KEY}"}, "stop"),
        ({"content": f"Not with {KEY}"}, "refusal"),
        ({"tool_calls": [{"index": 0, "function": {"name": KEY, "arguments": "{"}}]}, "length"),
    ],
)
def test_what_check_quotes_from_a_reply_is_hidden(delta, finish_reason):
    reply = read_chat(delta, finish_reason, [KEY])
    with pytest.raises(StreamfoldError) as caught:
        reply.check()
    assert b"Zq7" not in pickle.dumps([caught.value, reply])


@pytest.mark.parametrize("finish_reason", ["stop", "length"])
def test_an_answer_may_hold_a_headers_value(finish_reason):
    reply = read_chat({"content": "Welcome to Recipe Box"}, finish_reason, ["Recipe Box"])
    assert reply.text == "Welcome to Recipe Box"


def test_a_tool_may_be_named_like_a_headers_value():
    call = {"index": 0, "function": {"name": "recipe_box", "arguments": "{}"}}
    reply = read_chat({"tool_calls": [call]}, "tool_calls", ["recipe_box"])
    assert reply.tool_calls[0].name == "recipe_box"


def test_a_redirect_names_its_target_without_what_may_be_secret():
    error = http_error(307, {"location": "https://me:pw@b.test/v1#token=t?k=v"}, b"")
    assert "redirects to https://b.test/v1 (HTTP 307)" in error.message


def test_an_errors_attributes_and_reply_are_covered():
    parts = (TextPart(f"Use {KEY}"), OtherContent("debug", {"headers": {KEY: [KEY]}}))
    error = SchemaValidationError([Issue((KEY,), f"{KEY} is not a number")])
    error.reply = reply = Reply(choices=(Choice(parts=parts),), native={"echo": KEY})
    error.add_note(KEY)
    assert b"Zq7" not in pickle.dumps(redact(error, KEY))
    assert (error.reply.text, reply.text) == ("Use [redacted]", f"Use {KEY}")


def test_a_reply_with_no_secret_is_not_copied():
    error = TruncatedError("cut")
    error.reply = reply = Reply(choices=(Choice(parts=(TextPart(KEY[:5]),)),), dialect="anthropic")
    assert redact(error, [KEY, "anthropic"]).reply is reply


class Opaque(Exception):
    __slots__ = ("url",)

    def __str__(self):
        return f"cannot reach {self.url}"


def test_every_cause_is_covered():
    opaque = Opaque()
    opaque.url = f"http://a.test/?k={quote(KEY)}"
    wrapper = OSError(ValueError(bytearray(KEY.encode())))
    wrapper.__context__ = opaque
    error = TruncatedError("cut")
    error.__cause__ = ExceptionGroup("both", [wrapper, KeyError(KEY)])
    shown = "".join(traceback.format_exception(redact(error, KEY)))
    assert "Opaque: cannot reach http://a.test/?k=[redacted]" in shown
    assert "Zq7" not in shown + repr(error.__cause__)
    assert isinstance(error.__cause__, ExceptionGroup)


class Text(str):
    """As LangChain's `chunk.text` is."""


@pytest.mark.parametrize(
    "wrap",
    [
        Text,
        lambda text: type("Data", (bytes,), {})(text.encode()),
        lambda text: type("Rows", (list,), {})([text]),
        lambda text: collections.namedtuple("Pair", "name value")("key", Text(text)),
        lambda text: {text},
        lambda text: types.MappingProxyType({"key": text}),
        lambda text: TextPart(Text(text)),
    ],
)
def test_a_subclass_or_another_container_is_redacted_too(wrap):
    secret = "sk-0123456789abcdef"
    assert redact(wrap(f"Bad {secret}"), [Text(secret)]) == wrap("Bad [redacted]")
    harmless = wrap("Bad luck")
    assert redact(harmless, [secret]) is harmless
