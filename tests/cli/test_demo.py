"""`streamfold demo`, and its picture."""

import json
import re

from streamfold_io.cli._demo import RECORDING, RecordedModel
from tests.cli import draw_demo

PAYLOADS = [json.loads(line) for line in RECORDING.read_bytes().splitlines()]


def test_piped_it_prints_the_recorded_object(run):
    result = run("demo", "--pace", "5000")
    recorded = "".join(payload["message"]["content"] for payload in PAYLOADS)
    assert (result.status, json.loads(result.out)) == (0, json.loads(recorded))
    assert re.search(f"replay.* recorded from {PAYLOADS[0]['model']}", result.err)
    assert "valid: Recipe(title=" in result.err
    assert f"{PAYLOADS[-1]['eval_count']} tokens out" in result.err


def test_chunks_ignore_the_ends_of_lines():
    body = RECORDING.read_bytes()
    chunks = list(RecordedModel(1e9).stream(None, None))
    assert b"".join(chunks) == body
    assert {chunk.count(b"\n") for chunk in chunks} >= {0, 1, 2}


def test_the_picture_is_current_and_stands_alone():
    def words_above_the_status(svg):
        return re.findall(r">([^<]*)</text>", svg.rpartition("streaming")[0])

    picture = draw_demo.PICTURE.read_text(encoding="utf-8")
    assert len(words_above_the_status(picture)) > 20
    assert words_above_the_status(picture) == words_above_the_status(draw_demo.draw(5000))
    assert re.findall(r"//[^\"')]*", picture) == ["//www.w3.org/2000/svg"]
