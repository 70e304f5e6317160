"""The guide's stored chat, run as it is written, on answers that end early."""

import re
from pathlib import Path

import pytest

from streamfold import Model, ReplyWriter, from_json
from streamfold_io.sync import serve
from streamfold_io.testing import ScriptedModel
from tests.adapters import server as provider
from tests.adapters.server import wait_until

GUIDE = Path(__file__).parents[2] / "docs" / "chat-page.md"
QUESTION = {"role": "user", "content": "Time?"}
HALF = {"role": "assistant", "content": "It is"}
OPENING = [provider.head(), provider.send(provider.text("It is"))]
CALL = {"index": 0, "id": "c1", "function": {"name": "clock", "arguments": '{"zo'}}


@pytest.fixture
def guide(server):
    blocks = re.findall(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    names = {"ScriptedModel": ScriptedModel}
    [block] = [block for block in blocks if "def converse" in block]
    exec(block[: block.index("web = Flask")], names)
    names["helper"] = Model("openai-chat", "m", base_url=server.url)
    return names


@pytest.mark.parametrize(
    ("script", "stored"),
    [
        ([*OPENING, provider.stall], [QUESTION, HALF]),
        ([*OPENING, provider.finish(provider.chat_event({}, "length"))], [QUESTION, HALF]),
        (
            [*OPENING, provider.send(provider.chat_event({"tool_calls": [CALL]})), provider.drop],
            [QUESTION, HALF],
        ),
        (provider.failure(400), [QUESTION]),
    ],
    ids=["the client leaves", "a token limit", "half a call", "a refused request"],
)
def test_the_stored_chat_keeps_the_question(guide, server, script, stored):
    server.play(script)
    _, _, body = serve(guide["converse"]("1", "Time?"), ReplyWriter("vercel-ui"))
    for chunk in body:
        if b"It is" in chunk and script[-1] is provider.stall:
            body.close()
    wait_until(lambda: guide["chats"])
    assert from_json(guide["chats"]["1"]) == stored
