import subprocess
import sys

import pytest

import streamfold

PROGRAM = """
import sys, streamfold
streamfold.ReplyStream("openai-chat")
print(*sys.modules)
"""


def test_reading_a_reply_loads_no_schema_library_and_no_io():
    loaded = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).split()
    heavy = {"anyio", "asyncio", "cattrs", "httpx2", "jsonschema_rs", "pydantic", "socket"}
    assert heavy.isdisjoint(loaded)
    assert "streamfold.schema" not in loaded


@pytest.mark.parametrize(
    ("program", "unused"),
    [
        (
            "from streamfold_io.cli import main; assert not main(['read', '-d', 'ollama'])",
            {"httpx2", "streamfold.writers", "streamfold.schema"},
        ),
        (
            "import streamfold_io.asyncio, streamfold_io.sync;"
            "streamfold_io.sync.stream_reply(model='ollama:qwen3', messages='Hi')",
            {"streamfold.writers", "streamfold.schema"},
        ),
    ],
)
def test_a_program_loads_only_what_it_calls(program, unused):
    command = [sys.executable, "-c", f"{program}; import sys; print(*sys.modules)"]
    body = '{"message": {"content": "Hello"}, "done": true, "done_reason": "stop"}'
    loaded = subprocess.check_output(command, input=body, text=True).split()
    assert "streamfold.dialects.ollama" in loaded
    assert unused.isdisjoint(loaded)


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'Nothing'"):
        _ = streamfold.Nothing
