"""Any conversation gives a request that the vendor accepts, or an error that names the place."""

import base64
import contextlib
import itertools
import json
import random
import re
import runpy

import pytest

from streamfold import (
    Choice,
    HistoryError,
    MediaPart,
    MisuseError,
    ReasoningPart,
    Reply,
    TextPart,
    ToolCall,
    read_request,
)
from tests.support.shared import SHARED, cases

from .vendors import MODELS, check_request

IDS = [None, "c1", "c1", "functions.look:0", "x" * 99, "call00001", "é 1", "abcDEF123"]
NAMES = ["look", "look", "files.read<|channel|>commentary", "9 lives", "n" * 200, "é"]


class Conversation:
    """Random messages. `needles` has the words and pictures in them, which must all be sent."""

    def __init__(self, seed):
        self.random, self.needles, self.numbers = random.Random(seed), [], itertools.count(100)
        self.messages = []
        for _ in range(self.random.randint(1, 6)):
            self.random.choice(
                [self.user, self.user, self.system, *[self.assistant] * 3, self.orphan]
            )()

    def words(self):
        self.needles.append(f"word{next(self.numbers)}")
        return self.needles[-1] + self.random.choice(["", "", " \n", " \ud83d"])

    def text(self):
        return self.words() if self.random.random() < 0.8 else self.random.choice([" ", "\n", ""])

    def file(self):
        if self.random.random() < 0.3:
            self.needles.append(f"word{next(self.numbers)}")
            name = self.random.choice(["a.csv", "a.svg", "a.py"])
            return MediaPart(data=self.needles[-1].encode(), name=name)
        start = self.random.choice([b"\x89PNG", b"\xff\xd8\xff"])
        file = MediaPart(data=start + b"%d" % next(self.numbers), name="a.png")
        self.needles.append(file.data)
        return file

    def content(self, files=0.3):
        if self.random.random() < 0.5:
            return self.text()
        count = self.random.randint(1, 3)
        return [self.file() if self.random.random() < files else self.text() for _ in range(count)]

    def add(self, role, content, **fields):
        cache = self.random.choice([False, False, True, "1h"])
        self.messages.append({"role": role, "content": content, "cache": cache, **fields})

    def user(self):
        self.add("user", self.content())

    def system(self):
        self.add("system", self.content(files=0))

    def orphan(self):
        self.add("tool", [TextPart(self.words())], tool_call_id="trimmed")

    def assistant(self):
        pick = self.random.choice
        calls = [
            ToolCall(pick(IDS), pick(NAMES), pick(["{}", "", '{"a":', '{"a":"\\ud83d"}']))
            for _ in range(pick([0, 0, 1, 2]))
        ]
        if self.random.random() < 0.5:
            self.add("assistant", self.content(files=0.2), tool_calls=calls)
        else:
            parts = (ReasoningPart("Hm."), TextPart(self.text()), *calls)
            dialect = pick(["anthropic", "openai-chat", "gemini", "bedrock", None])
            self.messages.append(Reply(choices=(Choice(parts=parts),), dialect=dialect))
        if calls and self.random.random() < 0.1:
            self.user()  # The results come late.
        for call in calls:
            content = self.content()
            if isinstance(content, list):
                content = [TextPart(each) if isinstance(each, str) else each for each in content]
            self.add("tool", content, tool_call_id=call.id, is_error=self.random.random() < 0.3)
        if calls and calls[-1].id and self.random.random() < 0.2:
            self.messages.append(self.messages[-1])


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_any_conversation_is_accepted_whole_or_refused_by_place(model):
    refusals = []
    for seed in range(150):
        conversation = Conversation(seed)
        try:
            sent = model.request(conversation.messages).body.decode()
        except MisuseError as error:
            refusals.append(str(error))
            continue
        check_request(model, json.loads(sent))
        for needle in conversation.needles:
            assert sent.count(needle) + sent.count(base64.b64encode(needle.encode()).decode()) == 1
    assert len(refusals) < 15
    assert all(re.match(r"messages(\[\d+\]| is empty)", refusal) for refusal in refusals)


def reported():
    path = SHARED / "cases" / "reported.py"
    if not path.exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason="../shared is missing"))]
    found = runpy.run_path(str(path))
    return [pytest.param(found[name], id=name) for name in found if name.startswith("test_")]


@pytest.mark.parametrize("case", reported())
def test_what_users_of_other_libraries_reported(case):
    case()


@pytest.mark.parametrize("case", cases("requests"))
def test_what_real_clients_posted_is_accepted_or_their_mistake(case):
    for model in MODELS.values():
        with contextlib.suppress(HistoryError):
            asked = read_request(case["format"], case["body"])
            check_request(model, json.loads(model.request(asked.messages, asked.options).body))
