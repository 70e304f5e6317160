"""The command as a process: terminals, pipes and signals."""

import os
import signal
import sys

import pytest

from tests.cli.support import (
    HOSTILE,
    HOSTILE_SHOWN,
    PATIENCE,
    Output,
    on_terminal,
    spawn,
    unfinished,
    without_styles,
)
from tests.support import wire

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX terminals and signals")

READ = ("read", "--dialect", "openai-chat")


def test_the_last_delta_before_a_stall_is_drawn():
    with on_terminal(*READ, "--schema", "typing:Any") as (process, screen):
        process.stdin.write(unfinished('{"a":"one', " two"))
        screen.wait_for('"a": "one two"')
        process.stdin.write(wire.chat('"}'))
        screen.wait_for("✓ valid · 3 tokens in")
        assert process.wait(PATIENCE) == 0  # Though its input is still open.


def test_ctrl_c_on_a_terminal_keeps_the_text_and_the_cursor():
    with on_terminal(*READ) as (process, screen):
        process.stdin.write(unfinished("so far"))
        screen.wait_for("so far")
        process.send_signal(signal.SIGINT)
        output = screen.read_to_end()
        assert process.wait(PATIENCE) == 130
    assert "so far\r\nstreamfold: interrupted\r\n✗ no result" in without_styles(output)
    assert "Traceback" not in output
    assert output.rfind("\x1b[?25h") > output.rfind("\x1b[?25l")


def test_nothing_from_the_peer_acts_on_the_terminal():
    with on_terminal(*READ) as (process, screen):
        process.stdin.write(
            wire.sse(
                wire.chunk({"reasoning_content": HOSTILE, "content": HOSTILE}, model=HOSTILE),
                wire.call_chunk(HOSTILE, HOSTILE, index=0),
            )
        )
        screen.wait_for(f"[tool call {HOSTILE_SHOWN}]")
        process.stdin.write(wire.sse({"error": {"message": HOSTILE, "code": HOSTILE}}))
        output = without_styles(screen.read_to_end())
        assert process.wait(PATIENCE) == 5
    assert f"provider error: {HOSTILE_SHOWN}" in output
    assert f"✗ no result · {HOSTILE_SHOWN}" in output
    assert output.replace("\r", "").replace("\n", "").isprintable()


def test_a_terminal_needs_the_extra():
    script = "import sys, streamfold_io.cli as cli; sys.modules['rich'] = None; exit(cli.main())"
    with on_terminal(*READ, python=("-c", script)) as (process, screen):
        assert "pip install 'streamfold[cli]'" in screen.read_to_end()
        assert process.wait(PATIENCE) == 2


def test_a_piped_read_imports_neither_rich_nor_http():
    with spawn(*READ, "-", python=("-X", "importtime", "-m", "streamfold_io.cli")) as process:
        out, err = process.communicate(wire.chat("Hi"), PATIENCE)
    imported = {line.rpartition("|")[2].strip() for line in err.decode().splitlines()}
    assert out == b"Hi\n"
    assert "streamfold" in imported
    assert not imported & {"rich", "httpx2", "jsonschema_rs"}


def test_output_is_utf8_whatever_the_locale():
    with spawn(*READ, env={"PYTHONIOENCODING": "ascii"}) as process:
        assert process.communicate(wire.chat("é😀"), PATIENCE) == ("é😀\n".encode(), b"")


def test_items_come_as_they_close_and_ctrl_c_loses_nothing():
    with spawn(*READ, "--watch", "[*]") as process:
        process.stdin.write(unfinished('["one", "tw'))
        Output(process.stdout.fileno()).wait_for('"one"\n')
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 130
        assert process.stderr.read().decode().splitlines() == [
            "streamfold: no result; this much arrived:",
            '["one", "tw',
            "streamfold: interrupted",
        ]


@pytest.mark.parametrize("options", [[], ["--events"]])
def test_a_closed_pipe_is_quiet(options):
    with spawn(*READ, *options) as process:
        process.stdout.close()
        process.stdin.write(wire.chat("Hi"))
        assert (process.wait(PATIENCE), process.stderr.read()) == (141, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_is_reported():
    with open("/dev/full", "wb") as full, spawn(*READ, stdout=full) as process:
        _, err = process.communicate(wire.chat("Hi"), PATIENCE)
    assert (process.returncode, err) == (1, b"streamfold: [Errno 28] No space left on device\n")


def test_read_does_not_wait_for_a_keyboard_unasked():
    ours, theirs = os.openpty()
    with open(ours), open(theirs) as keyboard, spawn(*READ, stdin=keyboard) as process:
        assert process.wait(PATIENCE) == 2
        assert b"name a FILE" in process.stderr.read()


@pytest.mark.slow
def test_the_demo_on_a_terminal():
    with on_terminal("demo", "--pace", "2000") as (process, screen):
        output = without_styles(screen.read_to_end())
        assert process.wait(PATIENCE) == 0
    assert output.startswith("This is a replay")
    assert "Recipe(\r\n  title='" in output
    assert "✓ valid" in output
