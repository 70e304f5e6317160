"""`streamfold demo`: a recorded response, served over loopback and read by the real adapter."""

import json
import sys
from importlib import resources

import httpx2

from streamfold import Model
from streamfold_io.sync import stream_object

from .._extra import require_extra
from .._failures import note
from .._plain_views import ResultView
from .._session import Outcome, View, follow
from .._status import Status
from ._recipe import MESSAGES, Recipe
from ._server import serve

RECORDING = resources.files(__name__) / "recipe.ndjson"


def run_demo(tokens_per_second: float) -> Status:
    return replay(tokens_per_second, _introduce())


def write_introduction() -> str:
    return (
        f"This is a replay, over loopback, of an answer recorded from {_recorded_model()}.\n"
        f"> {MESSAGES[0]['content']}"
    )


def replay(tokens_per_second: float, view: View) -> Status:
    body = RECORDING.read_bytes()
    # Without trust_env, no proxy from the environment comes between the two ends.
    with serve(body, tokens_per_second) as url, httpx2.Client(trust_env=False) as client:
        model = Model("ollama", _recorded_model(), base_url=url)
        with stream_object(model=model, messages=MESSAGES, schema=Recipe, client=client) as stream:
            return follow(stream, lambda: stream.reply, view)


def _recorded_model() -> str:
    return str(json.loads(RECORDING.read_bytes().splitlines()[0])["model"])


def _introduce() -> View:
    introduction = write_introduction()
    if not sys.stdout.isatty():
        note(introduction)
        return _DemoResultView()
    require_extra("rich", "drawing on a terminal")
    from ._terminal import DemoTerminalView

    view = DemoTerminalView()
    view.introduce(introduction)
    return view


class _DemoResultView(ResultView):
    def finish(self, outcome: Outcome) -> None:
        super().finish(outcome)
        if outcome.valid is not None:
            note(f"valid: {outcome.valid.value!r}")
            note(", ".join(outcome.summarize()))
