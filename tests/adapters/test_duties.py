"""Each adapter of ours and of the docs passes `check_adapter`."""

from contextlib import asynccontextmanager
from functools import partial

import pytest
import urllib3

from streamfold_io import sync
from streamfold_io.testing import check_adapter

from .harness import ADAPTERS, example
from .server import PATIENCE


@asynccontextmanager
async def on_own_client(adapter):
    """Its own time-out, redirects and `raise_for_status` must not apply."""
    client = adapter.new_client(impatient=True)
    yield partial(adapter.module.stream_reply, client=client)
    await adapter.close(client)


@pytest.mark.parametrize("name", ["sync", "asyncio", "trio"])
def test_the_default_client(name):
    adapter = ADAPTERS[name]
    check_adapter(adapter.module.stream_reply, backend=adapter.backend, patience=PATIENCE)


@pytest.mark.parametrize(
    "name",
    [
        "aiohttp",
        *[pytest.param(name, marks=pytest.mark.slow) for name in ("sync", "asyncio", "trio")],
    ],
)
def test_a_client_of_the_callers(name):
    adapter = ADAPTERS[name]
    check_adapter(on_own_client(adapter), backend=adapter.backend, patience=PATIENCE)


@pytest.mark.slow
def test_the_urllib3_example():
    with urllib3.PoolManager() as pool:
        transport = example("own_transport", "Urllib3Transport")(pool)
        check_adapter(partial(sync.stream_reply, client=transport), patience=PATIENCE)
