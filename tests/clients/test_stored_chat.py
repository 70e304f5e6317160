"""docs/examples/serving/use_chat.py in uvicorn processes, with the real `useChat` client."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
import uuid
from pathlib import Path

import attrs
import httpx2
import pytest

from ..adapters import server as provider
from ..adapters.server import PATIENCE, wait_until
from ..support.redis_server import redis_server
from .node import start_driver

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


@attrs.frozen
class Worker:
    url: str
    process: subprocess.Popen


@contextlib.contextmanager
def worker(environment):
    """Each has a port of its own, so that a test can choose who gets a request."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        command = [sys.executable, "-m", "uvicorn", "docs.examples.serving.use_chat:app"]
        command += ["--fd", str(listener.fileno()), "--log-level", "warning"]
        process = subprocess.Popen(command, cwd=ROOT, env=environment, pass_fds=[listener.fileno()])
    with process:
        try:
            yield Worker(url, process)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def upstream():
    with provider.Server() as server:
        yield server


@pytest.fixture
def model(upstream):
    upstream.requests.clear()
    return upstream


@pytest.fixture(scope="module", params=["redis", "memory"])
def environment(request, upstream, tmp_path_factory):
    variables = {
        "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
        "MODEL": "openai-chat:m",
        "OPENAI_BASE_URL": upstream.url,
        "OPENAI_API_KEY": "test-key",
        "CHAT_DB": str(tmp_path_factory.mktemp("chats") / "chats.db"),
    }
    if request.param == "memory":
        yield variables
        return
    with redis_server() as redis:
        yield variables | {"REDIS_URL": redis.url}


@pytest.fixture(scope="module")
def workers(environment):
    """Two with Redis. Without it, the same one twice."""
    with contextlib.ExitStack() as stack:
        first = stack.enter_context(worker(environment))
        has_redis = "REDIS_URL" in environment
        yield first, stack.enter_context(worker(environment)) if has_redis else first


@pytest.fixture(scope="module")
def node():
    with start_driver("stored_chat") as ask:
        yield ask


class Page:
    def __init__(self, node):
        self._node = node
        self._name = uuid.uuid4().hex

    def do(self, action, *values):
        return self._node([self._name, action, *values])

    def shown(self):
        return [outline(message) for message in self.do("look")["messages"]]

    def wait_for(self, *expected):
        """The page may still be getting an answer."""
        with contextlib.suppress(AssertionError):
            wait_until(lambda: self.shown() == list(expected))
        assert self.shown() == list(expected)

    def ends_with(self, *expected, error=None):
        self.wait_for(*expected)
        wait_until(lambda: not self.do("look")["isBusy"])
        assert self.shown() == list(expected)
        said = self.do("look")["error"]
        assert said is None if error is None else error in said


def outline(message):
    """Its texts and calls, such as "weather Oslo: Snow in Oslo. | Bring boots."."""
    pieces = []
    for part in message["parts"]:
        if part["type"] == "text":
            pieces.append(part["text"])
        elif part["type"].startswith("tool-"):
            call = f"{part['type'].removeprefix('tool-')} {part.get('input', {}).get('city')}"
            pieces.append(f"{call}: {part.get('output', part['state'])}")
    return " | ".join(pieces)


@pytest.fixture
def open_page(node, workers):
    """Opens a page of one new chat, through the given worker."""
    created = httpx2.post(f"{workers[0].url}/api/chats", trust_env=False, timeout=PATIENCE)

    def open_page(through, *, resume=True):
        page = Page(node)
        page.do("load", through.url, created.json()["id"], f"visitor={created.cookies['visitor']}")
        if resume:
            page.do("resume")
        return page

    return open_page


def new_page(open_page, through):
    page = open_page(through)
    page.ends_with()
    return page


def calling(name, *cities):
    """Like some servers, it numbers its calls afresh in each reply."""
    calls = []
    for index, city in enumerate(cities):
        function = {"name": name, "arguments": json.dumps({"city": city})}
        calls.append({"index": index, "id": f"call_{index}", "function": function})
    ending = provider.chat_event({}, "tool_calls") + b"data: [DONE]\n\n"
    return [provider.head(), provider.finish(provider.chat_event({"tool_calls": calls}) + ending)]


def stalling(*texts, closed):
    async def stall(peer):
        await peer.reader.read()
        closed.set()
        raise ConnectionError

    return [provider.head(), provider.send(*map(provider.text, texts)), stall]


def pausing(before, gate, after):
    rest = [provider.until(gate.is_set), provider.finish(provider.text(after) + provider.ENDING)]
    return [provider.head(), provider.send(provider.text(before)), *rest]


def last_prompt(model):
    _system, *messages = json.loads(model.requests[-1].body)["messages"]
    return [message["content"] for message in messages if message.get("content")]


WEATHER = "weather Oslo: Snow in Oslo."


def test_a_page_that_loads_at_any_moment_shows_the_answer_whole_and_once(open_page, workers, model):
    first_event, rest = threading.Event(), threading.Event()
    model.play(
        [provider.until(first_event.is_set), *calling("weather", "Oslo")],
        pausing("Bring ", rest, "boots."),
    )
    sender = new_page(open_page, workers[0])
    sender.do("send", "Oslo?")
    wait_until(lambda: model.requests)
    before_any_event = open_page(workers[1])
    first_event.set()
    sender.wait_for("Oslo?", f"{WEATHER} | Bring ")
    sender.do("close")

    midway = [open_page(each) for each in workers]
    for page in midway:
        page.wait_for("Oslo?", f"{WEATHER} | Bring ")
    at_the_end = open_page(workers[1], resume=False)
    rest.set()
    whole = ["Oslo?", f"{WEATHER} | Bring boots."]
    for page in [before_any_event, *midway]:
        page.ends_with(*whole)
    at_the_end.do("resume")
    at_the_end.ends_with(*whole)
    open_page(workers[1]).ends_with(*whole)
    open_page(workers[1], resume=False).ends_with(*whole)
    assert len(model.requests) == 2


@pytest.mark.parametrize("texts", [["Bring "], []], ids=["in a reply", "before its first event"])
def test_stop_from_another_page_keeps_what_was_shown(open_page, workers, model, texts):
    closed = threading.Event()
    model.play(calling("weather", "Oslo"), stalling(*texts, closed=closed), provider.answer("Yes."))
    shown = ["Oslo?", " | ".join([WEATHER, *texts])]
    sender = new_page(open_page, workers[0])
    sender.do("send", "Oslo?")
    sender.wait_for(*shown)
    wait_until(lambda: len(model.requests) == 2)
    other = open_page(workers[1])
    other.wait_for(*shown)
    other.do("stop")
    assert closed.wait(PATIENCE)
    for page in (sender, other, open_page(workers[1]), open_page(workers[0], resume=False)):
        page.ends_with(*shown)

    page.do("send", "Boots?")
    page.ends_with(*shown, "Boots?", "Yes.")
    assert last_prompt(model) == ["Oslo?", "Snow in Oslo.", *texts, "Boots?"]


def test_regenerate_stops_the_running_answer_and_replaces_it(open_page, workers, model):
    closed = threading.Event()
    model.play(stalling("Sand", closed=closed), provider.answer("Boots."))
    sender = new_page(open_page, workers[0])
    sender.do("send", "Oslo?")
    sender.wait_for("Oslo?", "Sand")
    other = open_page(workers[1], resume=False)
    other.do("regenerate")
    other.ends_with("Oslo?", "Boots.")
    sender.ends_with("Oslo?", "Sand")
    assert closed.wait(PATIENCE)
    assert last_prompt(model) == ["Oslo?"]
    open_page(workers[0], resume=False).ends_with("Oslo?", "Boots.")
    sender.do("resume")
    sender.ends_with("Oslo?", "Boots.")


def test_an_edit_drops_all_that_followed(open_page, workers, model):
    model.play(*map(provider.answer, ["Boots.", "Sandals.", "A hat.", "A coat."]))
    page = new_page(open_page, workers[0])
    shown = []
    for question, answer in [("Oslo?", "Boots."), ("Rome?", "Sandals."), ("Cairo?", "A hat.")]:
        page.do("send", question)
        shown += [question, answer]
        page.ends_with(*shown)

    page = open_page(workers[1], resume=False)
    page.do("send", "Paris?", page.do("look")["messages"][2]["id"])
    page.ends_with("Oslo?", "Boots.", "Paris?", "A coat.")
    open_page(workers[0]).ends_with("Oslo?", "Boots.", "Paris?", "A coat.")
    assert last_prompt(model) == ["Oslo?", "Boots.", "Paris?"]


def test_approvals_survive_reloads_and_run_once(open_page, workers, model):
    rest = threading.Event()
    model.play(
        calling("weather", "Oslo"),
        calling("order_boots", "Oslo", "Rome"),
        pausing("One pair ", rest, "ordered."),
    )
    waiting = "order_boots Oslo: approval-requested | order_boots Rome: approval-requested"
    stale = new_page(open_page, workers[0])
    stale.do("send", "Boots?")
    stale.ends_with("Boots?", f"{WEATHER} | {waiting}")

    page = open_page(workers[1])
    page.ends_with("Boots?", f"{WEATHER} | {waiting}")
    page.do("decide", True, False)
    ordered = "order_boots Oslo: Boots are on their way to Oslo."
    decided = f"{WEATHER} | {ordered} | order_boots Rome: output-denied"
    page.wait_for("Boots?", f"{decided} | One pair ")
    midway = open_page(workers[0])
    midway.wait_for("Boots?", f"{decided} | One pair ")

    stale.do("decide", True, False)
    refused = waiting.replace("requested", "responded")
    stale.ends_with("Boots?", f"{WEATHER} | {refused}", error="not waiting for your approval")
    rest.set()
    whole = ["Boots?", f"{decided} | One pair ordered."]
    page.ends_with(*whole)
    midway.ends_with(*whole)
    open_page(workers[1]).ends_with(*whole)
    assert len(model.requests) == 3


def test_a_message_asks_for_a_second_approval(open_page, workers, model):
    orders = [calling("order_boots", city) for city in ("Oslo", "Rome")]
    model.play(*orders, provider.answer("One pair."))
    page = new_page(open_page, workers[0])
    page.do("send", "Boots?")
    page.ends_with("Boots?", "order_boots Oslo: approval-requested")
    stale = open_page(workers[1], resume=False)
    page.do("decide", True)
    ordered = "order_boots Oslo: Boots are on their way to Oslo."
    page.ends_with("Boots?", f"{ordered} | order_boots Rome: approval-requested")

    stale.do("decide", False)
    stale.ends_with("Boots?", "order_boots Oslo: approval-responded", error="not waiting")
    page.do("decide", False)
    whole = ["Boots?", f"{ordered} | order_boots Rome: output-denied | One pair."]
    page.ends_with(*whole)
    open_page(workers[1]).ends_with(*whole)
    open_page(workers[1], resume=False).ends_with(*whole)


def test_a_call_is_approved_after_the_user_wrote_on(open_page, workers, model):
    model.play(calling("order_boots", "Oslo"), provider.answer("$90."), provider.answer("Done."))
    page = new_page(open_page, workers[0])
    page.do("send", "Boots?")
    page.ends_with("Boots?", "order_boots Oslo: approval-requested")
    page.do("send", "How much?")
    page.ends_with("Boots?", "order_boots Oslo: approval-requested", "How much?", "$90.")

    page = open_page(workers[1], resume=False)
    page.do("decide", True)
    page.do("postDecision")
    ordered = "order_boots Oslo: Boots are on their way to Oslo. | Done."
    whole = ["Boots?", ordered, "How much?", "$90."]
    page.ends_with(*whole)
    open_page(workers[0]).ends_with(*whole)
    open_page(workers[0], resume=False).ends_with(*whole)


@pytest.mark.parametrize("environment", ["redis"], indirect=True)
def test_a_worker_is_killed_mid_answer(open_page, workers, environment, model):
    closed = threading.Event()
    model.play(
        calling("weather", "Oslo"), stalling("Bring ", closed=closed), provider.answer("Boots.")
    )
    shown = ["Oslo?", f"{WEATHER} | Bring "]
    with worker(environment) as doomed:
        sender = new_page(open_page, doomed)
        sender.do("send", "Oslo?")
        sender.wait_for(*shown)
        follower = open_page(workers[1])
        follower.wait_for(*shown)
        doomed.process.kill()
    sender.ends_with(*shown, error="terminated")
    follower.ends_with(*shown, error="cut off before its end")
    open_page(workers[0]).ends_with(*shown, error="cut off before its end")
    open_page(workers[0], resume=False).ends_with("Oslo?", WEATHER)

    follower.do("regenerate")
    follower.ends_with("Oslo?", "Boots.")
    open_page(workers[0]).ends_with("Oslo?", "Boots.")
