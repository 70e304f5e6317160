"""Whole servers: uvicorn between a mock model and many `useChat` pages, on real sockets."""

import asyncio
import contextlib
import math
import statistics
import uuid

from . import bodies, documents, sites
from .pages import Page, usage_of
from .report import comparison_header, comparison_row, duration, figure, header, row, size, target
from .server import TIME_STAMP, paced_server
from .timing import WrongResultError

PAGES = 80
OURS = {"stream_response": "`StreamResponse`", "plain_serve": "async `serve`"}
PEERS = {
    "hand_written": ("a loop on `AsyncOpenAI`", target(2)),
    "pydantic_ai": ("pydantic-ai's `VercelAIAdapter`", target(6)),
    "ai_sdk": ("the AI SDK, on Node", target(5)),
}

STREAMS = 500
FOLLOWERS = 50
STREAMS_PACE = 10  # More would fill two cores, and the delay would then be the machine's.


def sockets(settings):
    peers = {name: peer for name, peer in PEERS.items() if name != "ai_sdk" or sites.HAS_AI_SDK}
    yield f"{PAGES} pages at once. The cost is the server's CPU time, with the requests."
    if not sites.HAS_AI_SDK:
        yield "For the AI SDK's row, run `npm ci --prefix tests/bench`."
    yield comparison_header("a token")
    for pace, tokens in ((25, 100), (200, 300)) if settings.quick else ((25, 250), (200, 600)):
        costs = costs_of_a_token([*OURS, *peers], pace, tokens, settings)
        given = f"{tokens} tokens, {pace} a second"
        for ours, work in OURS.items():
            for name, (peer, goal) in peers.items():
                has_target = pace == 25 and ours == "stream_response"
                goal = goal if has_target else None
                yield comparison_row(work, given, costs[ours], peer, costs[name], goal)


def costs_of_a_token(names, pace, tokens, settings, pages=PAGES):
    """Each site's best. They take turns, so that a slow spell of the machine falls on all alike."""
    deltas = documents.string(6 * tokens, settings.seed).deltas[:tokens]
    reads = {"answer": bodies.chat(deltas, settings.seed)}
    best = dict.fromkeys(names, math.inf)
    with paced_server(reads, pace) as url, contextlib.ExitStack() as stack:
        ports = {name: stack.enter_context(sites.running(name, f"{url}/answer")) for name in names}
        for port in ports.values():
            usage_of(port)  # It answers once the site has started.
        asyncio.run(_ask_all(list(ports.values()), len(ports)))  # The first request imports a lot.
        for _ in range(1 if settings.quick else 3):
            for name, port in ports.items():
                before = usage_of(port)
                answered = asyncio.run(_ask_all([port], pages))
                seconds = usage_of(port).seconds - before.seconds
                if any(page.text() != "".join(deltas) for page in answered):
                    raise WrongResultError(f"{name} gave a page the wrong text")
                best[name] = min(best[name], seconds / (pages * tokens))
    return best


async def _ask_all(ports, count):
    pages = [Page() for _ in range(count)]
    async with asyncio.TaskGroup() as tasks:
        for number, page in enumerate(pages):
            tasks.create_task(page.post(ports[number % len(ports)], f"/chat/{number}"))
    return pages


def resumable(settings):
    import redis

    from tests.support.redis_server import redis_server

    tokens = 50 if settings.quick else 150
    yield (
        f"{STREAMS} streams on two workers, each of {tokens} tokens at {STREAMS_PACE} a second. "
        "The cost is the workers' CPU time, with the requests. The delay is from the model's "
        "socket to the page's. Every round has new keys, and the memory is both workers', on Linux."
    )
    yield header(
        "Server", "A token", "Times `serve`", "Redis's own", "Median delay", "99th percentile",
        "Memory after each round",
    )  # fmt: skip
    reads = {"answer": bodies.chat([TIME_STAMP.decode()] * tokens, settings.seed)}
    with (
        paced_server(reads, STREAMS_PACE) as url,
        redis_server() as server,
        redis.Redis.from_url(server.url) as client,
    ):
        model = f"{url}/answer"
        cases = [
            ("plain `serve`", ["plain_serve", model], 0),
            ("`Streams` in memory", ["resumable", model], 0),
            ("`Streams` on Redis", ["resumable", model, server.url], 0),
            (f"{FOLLOWERS} followers besides", ["resumable", model, server.url], FOLLOWERS),
        ]
        plain_cost = None
        for name, site, followers in cases:
            rounds = 2 if settings.quick else 4
            redis_before = _seconds_of(client)
            cost, delays, memory = _run_two_workers(site, followers, tokens, rounds)
            redis_cost = (_seconds_of(client) - redis_before) / (rounds * STREAMS * tokens)
            plain_cost = plain_cost or cost
            percentiles = statistics.quantiles(delays, n=100)
            yield row(
                name,
                duration(cost),
                f"{figure(cost / plain_cost)}x",
                duration(redis_cost) if server.url in site else "",
                duration(percentiles[49]),
                duration(percentiles[98]),
                ", ".join(map(size, memory)),
            )


def _seconds_of(redis_client):
    cpu = redis_client.info("cpu")
    return cpu["used_cpu_user"] + cpu["used_cpu_sys"]


def _run_two_workers(site, followers, tokens, rounds):
    """The best round's cost of a token, the last round's delays, and the memory after each."""
    costs, memory = [], []
    with sites.running(*site) as first, sites.running(*site) as second:
        ports = [first, second]
        for _ in range(rounds):
            before = sum(usage_of(port).seconds for port in ports)
            starters, following = asyncio.run(_start_and_follow(ports, followers))
            after = [usage_of(port) for port in ports]
            costs.append((sum(usage.seconds for usage in after) - before) / (STREAMS * tokens))
            memory.append(sum(usage.bytes for usage in after))
            starters_delays = _delays(starters, tokens)
            delays = _delays(following, tokens) or starters_delays
    return min(costs), delays, memory


async def _start_and_follow(ports, followers):
    """The pages come over two seconds. A follower asks the worker that did not start its answer."""

    async def follow(page, starter, port, path):
        await starter.has_begun.wait()
        await page.get(port, f"{path}/stream")

    starters = [Page() for _ in range(STREAMS)]
    following = [Page() for _ in range(followers)]
    async with asyncio.TaskGroup() as tasks:
        for number, starter in enumerate(starters):
            path = f"/chat/{uuid.uuid4().hex}"
            tasks.create_task(starter.post(ports[number % 2], path))
            if number < followers:
                tasks.create_task(follow(following[number], starter, ports[1 - number % 2], path))
            await asyncio.sleep(2 / STREAMS)
    return starters, following


def _delays(pages, tokens):
    """Each delta is the time at which the model sent it."""
    delays = [arrived - float(sent) for page in pages for arrived, sent in page.deltas()]
    if len(delays) != len(pages) * tokens:
        raise WrongResultError(f"the pages got {len(delays)} tokens, not {len(pages) * tokens}")
    return delays
