"""Keeps the benchmark working. Nothing here depends on speed."""

import pytest

from tests.bench import documents, replies, sockets
from tests.bench.timing import Contender, Settings, WrongResultError, race

QUICK = Settings(quick=True)


def test_a_small_case_gives_a_row_for_each_peer():
    rows = list(replies.compare_text(documents.string(100, seed=0), QUICK))
    peers = [row.split(" | ")[3] for row in rows]
    assert peers[:4] == [
        "loop on `json`",
        "loop on orjson",
        "loop on msgspec Structs",
        "openai `stream()`",
    ]


@pytest.mark.slow
def test_each_python_server_gives_its_pages_the_models_text():
    names = [*sockets.OURS, "resumable", "hand_written", "pydantic_ai"]
    costs = sockets.costs_of_a_token(names, pace=1000, tokens=10, settings=QUICK, pages=2)
    assert list(costs) == names


def test_a_wrong_result_stops_the_race():
    with pytest.raises(WrongResultError, match="hasty gave 'ab', not 'abc'"):
        race([Contender("hasty", lambda: "ab", "abc")], QUICK)
