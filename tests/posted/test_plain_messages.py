"""The short way for plain messages gives exactly what the full readers give."""

import copy
import random

import pytest

from streamfold import HistoryError, read_request
from streamfold._clients import requests

from .asking import said
from .samples import ASK, JUNK, containers_in

TEXT = {"type": "text", "text": "So."}
FUNCTION = {"name": "f", "arguments": '{"a":1}'}
USE = {"type": "tool_use", "id": "c1", "name": "f", "input": {"a": 1}}
RESULT = {"type": "tool_result", "tool_use_id": "c1", "content": "1"}
CALL = {"id": "c1", "type": "function", "function": FUNCTION}
TEXTS = [ASK, said("user", TEXT), {"role": "assistant", "content": "So."}, said("assistant", TEXT)]
# Groups of plain messages, and last some that are not plain but share a reply or a turn with them.
GROUPS = {
    "anthropic": [
        [said("assistant", TEXT, USE), said("user", RESULT)],
        [said("assistant", USE, USE), said("user", RESULT, RESULT | {"content": [TEXT]})],
        [{"role": "system", "content": "Hint.", "clear_at": "next_user_message"}],
    ],
    "openai-chat": [
        [
            {"role": "assistant", "content": content, "tool_calls": [CALL]},
            {"role": "tool", "tool_call_id": "c1", "content": "1"},
        ]
        for content in (None, "So.")
    ],
    "openai-responses": [
        [
            {"type": "function_call", "call_id": "c1", **FUNCTION},
            {"type": "function_call_output", "call_id": "c1", "output": "1"},
        ],
        [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "YQ=="}],
        [{"type": "mcp_list_tools"}],
    ],
}
ODD_VALUES = [*JUNK, "c1~0123456789abcdef_1_1", "tool", "[" * 300]


def body_of(format, messages):
    return {"input" if format == "openai-responses" else "messages": messages}


def outcome(format, messages):
    try:
        asked = read_request(format, body_of(format, messages))
    except HistoryError as error:
        return str(error)
    places = [message.place for message in asked.messages]
    replies = [message for message in asked.messages if message["role"] == "assistant"]
    vendors = [getattr(part, "vendor", None) for reply in replies for part in reply["content"]]
    return asked.messages, asked.unread, places, vendors


def damage(messages, chance):
    holder = chance.choice(containers_in(messages))
    key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    if chance.random() < 0.2:
        del holder[key]
    else:
        holder[key] = chance.choice(ODD_VALUES)


@pytest.mark.parametrize("format", GROUPS)
def test_both_ways_agree_on_any_history(format, monkeypatch):
    chance = random.Random(1)
    histories = []
    for number in range(800):
        groups = chance.choices([*GROUPS[format], *[[text] for text in TEXTS]], k=3)
        histories.append(copy.deepcopy([message for group in groups for message in group]))
        if number % 4:
            damage(histories[-1], chance)
    short_way = [outcome(format, history) for history in histories]
    monkeypatch.setattr(requests, "_PLAIN_READERS", {})
    assert short_way == [outcome(format, history) for history in histories]


@pytest.mark.parametrize("format", GROUPS)
def test_plain_messages_need_no_full_reader(format, monkeypatch):
    monkeypatch.setitem(requests._READERS, format, pytest.fail)
    body = body_of(format, [*TEXTS[:3], ASK, *GROUPS[format][0]])
    assert len(read_request(format, body).messages) == 6
