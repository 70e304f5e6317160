"""`streamfold demo`: a recorded response, served over loopback and read by the real adapter."""

import json
import random
import socketserver
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from importlib import resources
from typing import Literal

import attrs
from attrs.validators import ge, le, max_len, min_len

from streamfold import Model
from streamfold_io.sync import stream_object

from ._inputs import require_extra
from ._pipe import ResultView
from ._session import Outcome, Status, View, follow, note

# The question that the recording answers. `Recipe` is the type that its answer must fit.
QUESTION = "Give me a short recipe for pancakes, as JSON."

RECORDING = resources.files(__package__) / "recipe.ndjson"


@attrs.frozen
class Ingredient:
    name: str
    amount: str


@attrs.frozen
class Recipe:
    title: str
    course: Literal["breakfast", "lunch", "dinner", "dessert"]
    minutes: int = attrs.field(validator=[ge(1), le(120)])
    ingredients: list[Ingredient] = attrs.field(validator=[min_len(3), max_len(5)])
    steps: list[str] = attrs.field(validator=[min_len(3), max_len(5)])


def run_demo(tokens_per_second: float) -> Status:
    return replay(tokens_per_second, _introduce())


def write_introduction() -> str:
    return (
        f"This is a replay, over loopback, of an answer recorded from {_recorded_model()}.\n"
        f"> {QUESTION}"
    )


def replay(tokens_per_second: float, view: View) -> Status:
    body = RECORDING.read_bytes()
    with serve(body, tokens_per_second) as url:
        model = Model("ollama", _recorded_model(), base_url=url)
        return follow(stream_object(model=model, messages=QUESTION, schema=Recipe), view)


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


@contextmanager
def serve(body: bytes, lines_per_second: float) -> Iterator[str]:
    """Gives the base URL of a server that answers every POST with `body`."""
    seconds_per_byte = body.count(b"\n") / lines_per_second / len(body)
    stopping = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def handle(self) -> None:
            with suppress(ConnectionError):  # Ctrl-C hangs up.
                super().handle()

        def do_POST(self) -> None:
            self.rfile.read(int(self.headers["content-length"]))
            self.send_response(200)
            self.send_header("content-type", "application/x-ndjson")
            self.send_header("transfer-encoding", "chunked")
            self.send_header("connection", "close")
            self.end_headers()
            for chunk in ragged_chunks(body):
                if stopping.wait(len(chunk) * seconds_per_byte):
                    return
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")

        def log_message(self, format: str, *args: object) -> None:
            pass

    # Not HTTPServer, which looks up the host's name and can wait for DNS when offline.
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            stopping.set()
            server.shutdown()


def ragged_chunks(body: bytes) -> Iterator[bytes]:
    """Cut anywhere, as a network may: from one byte up to about two lines."""
    sizes = random.Random(0)
    longest = 2 * len(body) // body.count(b"\n")
    start = 0
    while start < len(body):
        stop = start + sizes.randint(1, longest)
        yield body[start:stop]
        start = stop
