"""Our adapters pass `check_adapter`, on every kind of client."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager
from functools import partial

import urllib3

from streamfold_io.sync import stream_reply
from streamfold_io.testing import AdapterCheckError, check_adapter

from .harness import ADAPTERS, example
from .server import PATIENCE


@asynccontextmanager
async def on_own_client(adapter):
    """Its own time-out, redirects and `raise_for_status` must not apply."""
    client = adapter.new_client(impatient=True)
    yield partial(adapter.module.stream_reply, client=client)
    await adapter.close(client)


@contextmanager
def on_urllib3():
    with urllib3.PoolManager() as pool:
        yield partial(stream_reply, client=example("own_transport", "Urllib3Transport")(pool))


def complaint_about(name, adapter, backend):
    try:
        check_adapter(adapter, backend=backend, patience=PATIENCE)
    except AdapterCheckError as error:
        return f"{name}: {error}\n\n"
    return ""


def test_every_adapter_does_its_duties():
    checks = [("the urllib3 example", on_urllib3(), "asyncio")]
    for name, adapter in ADAPTERS.items():
        checks.append((f"{name}, own client", on_own_client(adapter), adapter.backend))
        if name != "aiohttp":
            checks.append((name, adapter.module.stream_reply, adapter.backend))
    # A check mostly waits, so they run side by side.
    with ThreadPoolExecutor(len(checks)) as threads:
        complaints = "".join(threads.map(lambda check: complaint_about(*check), checks))
    assert not complaints, complaints
