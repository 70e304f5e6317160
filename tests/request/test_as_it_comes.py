"""Results, files and tool lists in the forms that real servers and uploads have."""

import base64
import json
import pickle

import pytest

from streamfold import MediaPart, MisuseError, Options, Rules, ToolCall, ToolOutput
from tests.support.searching import values_at

from .support import QUESTION, body_of, model_of

PNG = b"\x89PNG\r\n\x1a\n" + bytes(41)
DATA = base64.b64encode(PNG).decode()
IMAGE = {"type": "image", "data": DATA, "mimeType": "image/png"}
CALL = {"role": "assistant", "tool_calls": [ToolCall("c1", "look", "{}")]}


def result_for(output):
    body = body_of(model_of("anthropic"), [QUESTION, CALL, ToolOutput("c1", output)])
    return body["messages"][2]["content"][0]


@pytest.mark.parametrize(
    ("output", "text"),
    [
        ({"content": [IMAGE], "isError": False, "took": 3}, ['{"took":3}']),
        ({"content": [IMAGE, {"type": "widget"}]}, ['{"type":"widget"}']),
        ({"jsonrpc": "2.0", "id": 1, "result": {"content": [IMAGE]}}, []),
        ([IMAGE | {"data": f"data:image/png;base64,{DATA}"}], []),
        ([IMAGE | {"data": DATA.rstrip("=")}], []),
        ([IMAGE | {"data": f" {DATA}\n"}], []),
        ([{"type": "image", "data": DATA, "mediaType": "image/png"}], []),
        ([{"type": "file", "file": {"file_data": DATA}}], []),
    ],
)
def test_an_image_in_a_result_never_goes_as_text(output, text):
    result = result_for(output)
    assert (values_at(result, "data"), values_at(result, "text")) == ([DATA], text)


@pytest.mark.parametrize(
    "output",
    [
        {"content": [{"type": "paragraph", "text": "Hi"}], "title": "Notes"},
        {"jsonrpc": "2.0", "id": 1, "result": 7},
        [{"type": "file", "file": {"file_data": "https://files.test/a.pdf"}}],
    ],
)
def test_data_that_only_resembles_a_result_goes_whole(output):
    assert [json.loads(text) for text in values_at(result_for(output), "text")] == [output]


def test_anthropics_cache_mark_in_a_result_is_kept():
    block = {"type": "text", "text": "7"}
    mark = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    sent = {"type": "tool_result", "tool_use_id": "c1", "content": [block], **mark}
    assert result_for([block | mark]) == sent


def test_a_result_keeps_its_cache_mark_when_its_only_file_moves():
    failed = {"role": "tool", "content": [IMAGE], "is_error": True, "cache": True}
    body = body_of(model_of("anthropic"), [QUESTION, CALL, failed])
    assert "cache_control" in body["messages"][2]["content"][0]


def test_a_result_that_lost_its_call_and_came_twice_is_quoted_once():
    seven = ToolOutput("gone", "seven")
    assert model_of("anthropic").request([seven, seven, QUESTION]).body.count(b"seven") == 1


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("port\ttide", {"name": "export.xls"}),
        ("From: Ann", {"media_type": "message/rfc822"}),
        ("puts 1", {"media_type": "application/x-ruby"}),
        ('<?xml version="1.0"?><svg/>', {"name": "logo.png"}),
        ("<!DOCTYPE html>Not found", {"media_type": "image/jpeg"}),
    ],
)
def test_text_under_another_label_is_read_as_text(text, fields):
    message = {"role": "user", "content": [MediaPart(data=text.encode(), **fields)]}
    assert body_of(model_of("ollama"), [message])["messages"][0]["content"].endswith(text)


@pytest.mark.parametrize(
    ("fields", "media_type"),
    [
        ({"url": f"data:;base64,{DATA}"}, "image/png"),
        ({"data": b"OggS\0\2"}, "audio/ogg"),
        ({"data": b"\xff\xfb\x90d"}, "audio/mpeg"),
        ({"data": "hi".encode("utf-16"), "name": "a.txt"}, "text/plain"),
        ({"data": b"PK\3\4", "media_type": "application/vnd.ms-excel"}, "application/vnd.ms-excel"),
    ],
)
def test_a_file_is_known_by_its_bytes(fields, media_type):
    assert MediaPart(**fields).media_type == media_type


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-32"])
def test_wide_text_that_would_go_as_nonsense_is_refused(encoding):
    file = MediaPart(data="hello".encode(encoding), name="a.txt")
    with pytest.raises(MisuseError, match=r"messages\[0\].*save it as UTF-8"):
        model_of("ollama").request([{"role": "user", "content": [file]}])


def test_an_mcp_tool_may_have_keys_of_the_servers_own():
    tool = {"name": "look", "inputSchema": {"type": "object"}, "securitySchemes": ["oauth2"]}
    assert Options(tools={"tools": [tool], "nextCursor": "2"}).tools[0].name == "look"


@pytest.mark.parametrize(("value", "added"), [(Options(seed=1), "places"), (Rules(), "citations")])
def test_a_pickle_that_lacks_a_newer_field_opens(value, added, monkeypatch):
    state = {name: each for name, each in value.__getstate__().items() if name != added}
    monkeypatch.setattr(type(value), "__getstate__", lambda _: state)
    opened = pickle.loads(pickle.dumps(value))
    assert (opened, getattr(opened, added)) == (value, getattr(value, added))


@pytest.mark.parametrize("enabled", [True, False])
def test_a_results_document_asks_for_citations_in_claudes_form(enabled):
    document = {"type": "document", "data": b"%PDF-1.7", "citations": {"enabled": enabled}}
    messages = [{"role": "tool", "name": "fetch", "content": [document]}]
    body = model_of("anthropic", "claude-opus-5").request(messages).body
    assert (b'"citations":{"enabled":true}' in body) is enabled
