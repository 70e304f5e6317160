"""What the terminal view draws, without a terminal."""

import io
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.cells import cell_len
from rich.console import Console

from streamfold import (
    KeepAlive,
    ObjectStream,
    OtherContent,
    PartialParser,
    ReasoningDelta,
    ReasoningPart,
    ReplyStream,
    Reset,
    StreamfoldError,
    TextDelta,
    TextPart,
    ToolCallDelta,
    ToolCallStart,
)
from streamfold_io.cli._json import ExactJSON, dump
from streamfold_io.cli._session import Session
from streamfold_io.cli._terminal import Screen, draw
from streamfold_io.cli._text import outline, visible
from streamfold_io.sync import drive
from tests.cli.support import HOSTILE, HOSTILE_SHOWN, unfinished
from tests.support import shared, wire

TEXTS = st.text('ab/~"\\\n\x1b\u202eé😀', max_size=4)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=12,
)


def new_console(width=200, height=24):
    return Console(file=io.StringIO(), width=width, height=height)


def frame(events, **size):
    """The rows above the status line."""
    screen = Screen(new_console(**size))
    for event in events:
        screen.take(event)
    return screen.draw_frame().plain.split("\n")[:-1]


def partials(text, step=1):
    parser = PartialParser()
    fed = [parser.feed(text[start : start + step]) for start in range(0, len(text), step)]
    return [partial for partial in fed if partial is not None]


def text_of(screen, width=80, height=999):
    return "\n".join(reversed([line.plain for line in screen.lines_upward(width, height)]))


def final(machine, body):
    console = new_console()
    draw(Session(drive(machine, [body]), machine), console)
    return console.file.getvalue().splitlines()


def test_an_object_fills_in():
    events = partials('{"none": [], "rows": [{"a": 2}, "y')
    assert frame(events) == [
        *["{", '  "none": [],', '  "rows": ['],
        *["    {", '      "a": 2', "    },", '    "y"'],
        *["  ]", "}"],
    ]


@given(VALUES, st.integers(1, 9), st.integers(1, 12))
@settings(max_examples=30)
def test_a_window_shows_the_end_of_the_whole_layout(value, step, height):
    screen = Screen(new_console())
    for partial in partials(json.dumps([value]), step):
        screen.take(partial)
        whole = text_of(screen)
        assert json.loads(whole) == partial.value
        assert text_of(screen, height=height).split("\n")[-height:] == whole.split("\n")[-height:]


@pytest.mark.parametrize(
    "build",
    [
        lambda size: [{"n": 1}] * size,
        lambda size: {f"{number:06}": [] for number in range(size)},
        lambda size: ["x" * 10 * size],
        lambda size: {"k" * 10 * size: 1},
    ],
    ids=["elements", "members", "string", "key"],
)
def test_only_the_end_of_a_large_object_is_laid_out(build):
    def laid_out(size):
        screen = Screen(new_console())
        screen.take(partials(json.dumps(build(size)), step=10**9)[0])
        return len(text_of(screen, height=24))

    assert laid_out(1000) == laid_out(10_000) < 5000


@pytest.mark.parametrize("step", range(1, 30, 4))
def test_a_duplicate_key_does_not_derail_the_layout(step):
    text = '{"a": [1], "b": "x", "a": ["some words", 2], "c": 3}'
    assert json.loads("".join(frame(partials(text, step)))) == json.loads(text)


def test_parts_have_headings_and_calls_may_interleave():
    events = [
        ReasoningDelta("Hm."),
        TextDelta("Look"),
        TextDelta("another choice", 1),
        TextDelta("ing."),
        ToolCallStart(0, "a", "f"),
        ToolCallStart(1, "b", "g"),
        ToolCallDelta("[0]", 0),
        ToolCallDelta("[1]", 1),
    ]
    assert frame(events) == [
        *["[reasoning]", "Hm.", "[text]", "Looking."],
        *["[tool call f]", "[0]", "[tool call g]", "[1]"],
    ]


@pytest.mark.parametrize(
    ("events", "rows"),
    [
        ([TextDelta("ab"), Reset("text", "b", "a"), TextDelta("c")], ["ac"]),
        ([TextDelta("a"), ReasoningDelta("b"), Reset("reasoning", "b")], ["a"]),
        ([TextDelta("a"), ToolCallStart(0, "a", "f"), Reset("tool-call", index=0)], ["a"]),
        ([TextDelta("[1]"), *partials("[1]"), Reset("preview")], ["[1]"]),
        ([*partials("[1]"), Reset("text"), *partials('"b')], ['"b"']),
        ([*partials('"b'), Reset("reasoning")], ['"b"']),
    ],
)
def test_a_reset_takes_back_what_it_voids(events, rows):
    assert frame(events) == rows


@pytest.mark.parametrize(("width", "height"), [(80, 24), (20, 5), (7, 3), (2, 2), (1, 1)])
@pytest.mark.parametrize("text", ["word " * 999, "漢字😀\t" * 999, "        line\n" * 999])
def test_a_frame_fits_its_window_and_shows_the_end(width, height, text):
    rows = frame([TextDelta(text), TextDelta("!")], width=width, height=height)
    assert len(rows) == max(0, height - 2)
    assert all(cell_len(row) <= width for row in rows)
    assert height <= 2 or rows[-1].endswith("!")


def test_the_preview_does_not_grow_with_the_reply():
    def size(deltas):
        screen = Screen(new_console())
        for _ in range(deltas):
            screen.take(TextDelta("x" * 10_000))
        return len(text_of(screen))

    assert size(20) == size(100)


@pytest.mark.parametrize("recording", shared.recordings())
def test_the_live_view_ends_with_the_text_of_a_recording(recording):
    machine, screen = ReplyStream(recording.dialect), Screen(new_console())
    with suppress(StreamfoldError):
        for event in drive(machine, [recording.body]):
            screen.take(event)
    drawn = text_of(screen, width=999)
    texts = [part.text for part in machine.reply.parts if part.type == "text"]
    assert [text for text in texts if visible(text).strip() not in drawn] == []


def test_a_frame_shows_escapes_and_markup_as_text():
    events = [TextDelta(HOSTILE), ToolCallStart(0, "a", HOSTILE), ToolCallDelta(HOSTILE)]
    assert frame(events) == [HOSTILE_SHOWN, f"[tool call {HOSTILE_SHOWN}]", HOSTILE_SHOWN]
    drawn = "".join(frame(partials(json.dumps({HOSTILE: HOSTILE}))))
    assert drawn.isprintable()
    assert json.loads(drawn) == {HOSTILE: HOSTILE}


def test_the_result_is_printed_whole_and_then_the_usage():
    *text, summary = final(ReplyStream("openai-chat"), wire.chat("x" * 300, "\nline" * 99))
    assert text == ["x" * 300, *["line"] * 99]
    assert summary.startswith("✓ done · 3 tokens in · 5 tokens out · first token ")


def test_a_valid_object_follows_its_reasoning():
    body = wire.sse(wire.chunk({"reasoning_content": "Hm."})) + wire.chat("```\n[1]\n```")
    *text, summary = final(ObjectStream(list[int], dialect="openai-chat"), body)
    assert text == ["[reasoning]", "Hm.", "[object]", "[", "  1", "]"]
    assert summary.startswith("✓ valid")


def test_a_valid_object_is_printed_as_text_with_all_its_digits():
    answer = f'{{"[red]": {json.dumps(HOSTILE)}, "n": [1.10]}}'
    machine = ObjectStream(ExactJSON(), dialect="openai-chat")
    *text, _ = final(machine, wire.chat(answer))
    assert "".join(text).isprintable()
    assert (json.loads("".join(text)), text[3]) == (json.loads(answer), "    1.10")


def test_a_failure_shows_the_text_as_it_arrived(capsys):
    text, summary = final(ObjectStream(list[int], dialect="openai-chat"), unfinished("[1, 2"))
    assert text == "[1, 2"
    assert summary.startswith("✗ no result")
    assert "cut off" in capsys.readouterr().err


def test_indented_json_is_laid_out_as_pythons():
    value = {"a": {}, "b": [], "c": [1.5, {"d": None}]}
    assert dump(value, indent="\n") == json.dumps(value, indent=2)


def test_an_outline_has_no_empty_lines_and_leaves_out_a_bare_signature():
    parts = [ReasoningPart(""), TextPart("So.", commentary=True), OtherContent("image", {})]
    assert [text for text, _ in outline(parts)] == ["[commentary]\n", "So.\n", "[other image]\n"]


def test_a_keep_alive_is_still_waiting():
    screen = Screen(new_console())
    screen.take(KeepAlive())
    assert "waiting" in screen.draw_frame().plain
