import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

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
    assert {"streamfold.prompt", "streamfold.schema"}.isdisjoint(loaded)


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


def test_a_scripted_model_loads_no_server():
    program = "import sys; from streamfold_io.testing import ScriptedModel; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"h11", "httpx2", "pytest", "streamfold_io.testing._server"}.isdisjoint(loaded)


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="no attribute 'Nothing'"):
        _ = streamfold.Nothing


def test_dir_lists_the_names_that_are_not_loaded_yet():
    program = "import streamfold; print(*dir(streamfold))"
    listed = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert set(streamfold.__all__) <= set(listed)


def private_package_of(module):
    """`streamfold.prompt._fit` gives `streamfold.prompt`. A package's face gives nothing."""
    steps = module.split(".")
    for depth in range(2, len(steps)):
        if steps[depth].startswith("_") and not steps[depth].startswith("_internal"):
            return ".".join(steps[:depth])
    return None


@pytest.mark.parametrize("folder", ["src", "adapters"])
def test_no_import_reaches_past_the_face_of_another_package(folder):
    root = Path(__file__).parents[1] / folder
    reaching = []
    for path in root.rglob("*.py"):
        package = ".".join(path.parent.relative_to(root).parts)
        for node in ast.walk(ast.parse(path.read_text())):
            if not isinstance(node, ast.ImportFrom):
                continue
            module = resolve_name("." * node.level + (node.module or ""), package)
            owner = private_package_of(module)
            if owner and not f"{package}.".startswith(f"{owner}."):
                reaching.append(f"{path.relative_to(root)}: {module}")
    assert reaching == []
