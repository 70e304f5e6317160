"""The JSON form."""

import dataclasses
import datetime
import json
from pathlib import Path

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfold import (
    Choice,
    MisuseError,
    OtherContent,
    ProtocolError,
    ReasoningPart,
    Reply,
    ToolCall,
    ToolOutput,
    Valid,
    VendorData,
    from_json,
    to_json,
)
from streamfold._storage.json_form import _FORMS
from tests.stored.values import added_json_values, json_values
from tests.support.mutations import mutate
from tests.support.rebuilding import request_body

FIXTURE = Path(__file__).with_name("form-1.jsonl").read_text(encoding="utf-8").splitlines()
ADDED = Path(__file__).with_name("form-1-added.jsonl").read_text(encoding="utf-8").splitlines()


def test_what_version_1_stored_opens_whole():
    loaded = list(map(from_json, FIXTURE))
    assert loaded == json_values()
    assert [json.loads(to_json(value)) for value in loaded] == list(map(json.loads, FIXTURE))
    assert request_body("anthropic", loaded[-1]) == request_body("anthropic", json_values()[-1])


def test_what_0_2_0_stored_opens_whole():
    lines = Path(__file__).with_name("form-1-0.2.0.jsonl").read_text(encoding="utf-8").splitlines()
    assert list(map(from_json, lines)) == json_values()
    assert [to_json(from_json(line)) for line in lines] == lines


def test_what_0_4_0_stored_opens_whole():
    text = Path(__file__).with_name("form-1-0.4.0.jsonl").read_text(encoding="utf-8").strip()
    messages = from_json(text)
    reply = messages[0]
    assert (reply.usage.cost, reply.parts[0].is_object) == (0.25, True)
    assert "2027-01-02" in text
    assert json.loads(to_json(messages)) == json.loads(text)


def test_what_the_form_gained_opens_whole():
    assert list(map(from_json, ADDED)) == added_json_values()
    assert list(map(to_json, added_json_values())) == ADDED


@pytest.mark.slow
@pytest.mark.parametrize("as_dict", [False, True])
def test_an_mcp_result_makes_the_same_request(as_dict):
    types = pytest.importorskip("mcp.types")
    blocks = [
        {"type": "text", "text": "No."},
        {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"},
    ]
    result = types.CallToolResult.model_validate({"content": blocks, "isError": True})
    messages = [
        {"role": "user", "content": "Look."},
        {"role": "assistant", "tool_calls": [ToolCall("c", "f", "{}")]},
        {"role": "tool", "tool_call_id": "c", "content": result}
        if as_dict
        else ToolOutput("c", result),
    ]
    loaded = from_json(to_json(messages))
    assert request_body("anthropic", loaded) == request_body("anthropic", messages)


def test_the_form_has_every_field_and_the_fixture_every_type():
    for name, (cls, members) in _FORMS.items():
        fields = attrs.fields_dict(cls) if attrs.has(cls) else [*cls.__match_args__, "part_index"]
        assert set(members) - {"item_id"} == set(fields) - {"item_id"}
        assert f'"type":"{name}"' in "".join(FIXTURE + ADDED)


_keys = st.sampled_from(["$bytes", "$float", "$object", "$value", "type", "\ud800", "a"])
_data = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.binary() | _keys,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_keys, inner, max_size=2),
    max_leaves=6,
)


@given(_data)
def test_any_data_comes_back_and_the_text_is_strict_json(data):
    text = to_json([{"role": "tool", "content": data}])
    assert repr(from_json(text)[0]["content"]) == repr(data)
    json.loads(text.encode(), parse_constant=pytest.fail)
    assert from_json(to_json(OtherContent("x", data))).native == data


def test_a_result_of_the_apps_own_classes_makes_the_same_request():
    @dataclasses.dataclass
    class Forecast:
        day: datetime.date

    messages = [
        {"role": "user", "content": "Weather?"},
        {"role": "assistant", "tool_calls": [ToolCall("c", "f", "{}")]},
        {"role": "tool", "tool_call_id": "c", "content": [Forecast(datetime.date(2027, 1, 2))]},
    ]
    loaded = from_json(to_json(messages))
    assert request_body("openai-chat", loaded) == request_body("openai-chat", messages)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.encode("utf-8-sig"),
        lambda text: "\n\n" + json.dumps(json.loads(text), indent=2).replace("\n", "\r\n") + "\r\n",
        lambda text: json.dumps(json.loads(text), sort_keys=True, ensure_ascii=False),
    ],
)
def test_a_file_as_people_save_it(save):
    assert from_json(save(FIXTURE[-1])) == from_json(FIXTURE[-1])


def test_an_edit_to_the_stored_text_voids_the_signature():
    text = to_json(ReasoningPart("Snow.", vendor=VendorData("anthropic", {"signature": "s"})))
    assert from_json(text).vendor.data == {"signature": "s"}
    assert from_json(text.replace("Snow", "Rain")).vendor == VendorData("anthropic")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"version": 2, "type": "reply"}', "version 2.*upgrade"),
        (to_json(Reply())[:-5], "damaged"),
        ("", "damaged"),
        ("[]", "no version"),
        ('{"version": true, "type": "keep-alive"}', "no version"),
        ('{"version": 1, "type": "os.system"}', "should be reply or"),
        ('{"version": 1, "type": "keep-alive", "a": 1}', "has the key 'a'"),
        ('{"version": 1, "type": "reply-done"}', "lacks the key 'reply'"),
        (to_json(Reply(id="a")).replace('"a"', "5"), r"\$.id should be str or null"),
        (to_json([{"a": b"a"}]).replace("YQ==", "!"), "damaged"),
        ("[" * 100_000, "damaged"),
    ],
    ids=lambda value: value[:40],
)
def test_damaged_or_newer_data_gets_a_clear_error(text, words):
    with pytest.raises(ProtocolError, match=words):
        from_json(text)


@given(st.sampled_from(FIXTURE), st.randoms(use_true_random=False))
def test_any_damage_gives_a_value_or_a_protocol_error(line, random):
    for damaged in mutate([json.loads(line)], random):
        try:
            value = from_json(json.dumps(damaged))
        except ProtocolError:
            continue
        assert to_json(from_json(to_json(value))) == to_json(value)


@pytest.mark.parametrize(
    "value", ["Hi", {"role": "user"}, [5], [{"content": object()}], Valid(1, "1", Reply())]
)
def test_anything_else_is_refused(value):
    with pytest.raises(MisuseError, match="to_json takes"):
        to_json(value)


@pytest.mark.parametrize(
    "damage",
    [{"native": []}, {"choices": {}}, {"id": {"type": "str"}}, {"usage": {"type": []}}],
)
def test_a_member_of_the_wrong_shape_is_damage(damage):
    stored = json.loads(to_json(Reply(choices=(Choice(),))))
    assert from_json(json.dumps(stored)).finish_reason is None
    with pytest.raises(ProtocolError, match=rf"\$\.{next(iter(damage))} should be"):
        from_json(json.dumps(stored | damage))
