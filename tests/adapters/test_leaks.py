"""What must not get out or stay behind: prompts, secrets and memory."""

import base64
import gc
import json
import logging
import os
import socket
import traceback
import tracemalloc
import weakref
import zlib
from contextlib import suppress
from urllib.parse import quote, urlsplit

import httpx2
import pytest

from streamfold import Limits, MisuseError, Model, StreamfoldError, TransportError
from streamfold_io._http import routes

from .harness import eventually, on_its_loop, read_all, text_of, without_aiohttp
from .server import Server, answer, drop, end, failure, finish, head, send, stall, text

SECRETS = {
    "query": "Qy7/Lm2+Vb9=Xc4",
    "password": "Pw3!Hs8:Dn5%Gt1",
    "header": "Hd6Rj0Kf3Zs9Wq",
    "extra": "Ex2Nc5Tb8Ya1Ue",
    "cookie": "Ck9Mv4Ip7Oz2Lr",
    "client": "Cl1Bg6Fw3Ah8Sj",
}


def secretive_model(server):
    login = f"me:{quote(SECRETS['password'], safe='')}"
    url = server.url.replace("//", f"//{login}@") + f"/v1?sig={quote(SECRETS['query'], safe='')}"
    return Model("openai-chat", "m", base_url=url, headers={"x-tenant": SECRETS["header"]})


def echo(request):
    """All that the server saw, as it came and decoded."""
    login = base64.b64decode(request.headers["authorization"].split()[1]).decode()
    return f"{request.target} {SECRETS['query']} {login} {request.headers}"


def in_json(peer):
    return json.dumps({"error": {"message": echo(peer.request)}}).encode()


ECHOES = {
    "status": [head(400), lambda peer: peer.send(in_json(peer)), end],
    "event": [head(), lambda peer: peer.send(b"data: %b\n\n" % in_json(peer)), end],
    "reply": [head(), lambda peer: peer.send(text(echo(peer.request))), end],
    "not json": [head(), lambda peer: peer.send(b"data: %b\n\n" % in_json(peer)[1:]), end],
    "not http": [lambda peer: peer.write(in_json(peer) + b"\r\n\r\n")],
    "location": [lambda peer: head(308, location=peer.request.target)(peer), end],
    "drop": [drop],
}


def everything_in(error):
    """What printing, logging or pickling it could show."""
    shown = "".join(traceback.format_exception(error))
    chain = [error]
    for link in chain:
        shown += repr([link, vars(link)])
        with suppress(AttributeError, RuntimeError):
            shown += repr(link.reply.native)
        with suppress(AttributeError, RuntimeError):
            shown += repr(link.request.headers.raw)
        chain += filter(None, [link.__cause__, link.__context__])
    return shown


# Python 3.15 warns on printing a frame of a compiled module.
@pytest.mark.filterwarnings("ignore:Module globals:DeprecationWarning")
@pytest.mark.parametrize("place", ECHOES)
@on_its_loop
async def test_no_secret_of_a_request_reaches_an_error_or_a_log(adapter, server, caplog, place):
    caplog.set_level(logging.DEBUG)
    server.play(ECHOES[place])
    client = adapter.new_client(
        headers={"x-team": SECRETS["client"]}, cookies={"session": SECRETS["cookie"]}
    )
    options = {"extra_headers": {"x-user": SECRETS["extra"]}}
    stream = adapter.stream_reply(
        secretive_model(server), client=client, options=options, retries=0
    )
    with pytest.raises(StreamfoldError) as caught:
        await read_all(stream)
    await adapter.close(client)
    sent, shown = echo(server.requests[0]), everything_in(caught.value) + caplog.text + repr(stream)
    for name, secret in SECRETS.items():
        assert secret in sent, name
        assert secret[:3] not in shown, name


@without_aiohttp
@on_its_loop
async def test_a_clients_own_login_and_parameters_are_hidden(adapter, server, model):
    server.play(failure(401, f"{SECRETS['password']} and {SECRETS['query']} are wrong"))
    login, params = ("me", SECRETS["password"]), {"code": SECRETS["query"]}
    client = adapter.client_type(auth=login, params=params, verify=False)
    with pytest.raises(StreamfoldError, match=r"^\[redacted\] and \[redacted\] are wrong"):
        await read_all(adapter.stream_reply(model, client=client))
    await adapter.close(client)


@on_its_loop
async def test_an_error_may_name_what_is_no_secret(adapter, server):
    words = "new-feature-2026 needs application/json, and not 2025-01-01-preview"
    server.play(failure(400, words))
    url, headers = f"{server.url}?api-version=2025-01-01-preview", {"anthropic-beta": words[:16]}
    with pytest.raises(StreamfoldError, match=words):
        await read_all(adapter.stream_reply(Model("anthropic", "m", base_url=url, headers=headers)))


def test_the_log_of_other_requests_is_left_alone(caplog):
    caplog.set_level(logging.INFO)
    with httpx2.Client(transport=httpx2.MockTransport(lambda _: httpx2.Response(200))) as client:
        client.get("http://mock.test/?page=2")
    assert "?page=2" in caplog.text


@without_aiohttp
@pytest.mark.parametrize("variable", ["HTTP_PROXY", "all_proxy"])
@on_its_loop
async def test_a_prompt_for_this_machine_never_goes_to_a_proxy(
    adapter, server, model, monkeypatch, variable
):
    with Server() as proxy:
        proxy.play(answer("proxied"))
        server.play(answer("direct"))
        monkeypatch.setenv(variable, proxy.url)
        assert text_of(await read_all(adapter.stream_reply(model))) == "direct"
        assert proxy.accepted == 0
        # Only the proxy sees this name, so nothing looks it up.
        remote = Model("openai-chat", "m", base_url=f"http://model.invalid:{port_of(proxy)}")
        assert text_of(await read_all(adapter.stream_reply(remote))) == "proxied"


def port_of(server):
    return urlsplit(server.url).port


@pytest.mark.parametrize(
    ("hosts", "is_local"),
    [
        ("localhost localhost. a.localhost 127.0.0.1 127.8.9.1 127.1 0.0.0.0", True),
        ("localhost.localdomain localhost6.localdomain6 ip6-localhost ip6-loopback", True),
        (socket.gethostname().lower(), True),
        (":: ::1 ::ffff:127.0.0.1", True),
        ("localhost.a.test mylocalhost 127.0.0.1.a.test 10.0.0.1 2001:db8::1", False),
    ],
)
def test_every_name_for_this_machine_counts(hosts, is_local):
    assert {routes._is_this_machine(host) for host in hosts.split()} == {is_local}


@without_aiohttp
@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("ALL_PROXY", "socks://me:hunter2@127.0.0.1:{port}"),
        ("https_proxy", "http://me:hunter2@127.0.0.1:port"),
        ("SSL_CERT_FILE", "/no/such/file.pem"),
        ("SSL_CERT_FILE", __file__),
        ("SSL_CERT_DIR", "/no/such/folder"),
    ],
)
@on_its_loop
async def test_an_unusable_variable_is_named(adapter, server, model, monkeypatch, variable, value):
    monkeypatch.setenv("ALL_PROXY", server.url)  # Whatever happens, nothing leaves the machine.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv(variable, value.format(port=port_of(server)))
    remote = Model("openai-chat", "m", base_url=f"https://model.invalid:{port_of(server)}")
    with pytest.raises(MisuseError, match=f"(in|of) {variable}[: ]") as caught:
        await read_all(adapter.stream_reply(remote))
    assert "hunter2" not in everything_in(caught.value)
    server.play(answer("ok"))
    assert text_of(await read_all(adapter.stream_reply(model))) == "ok"


@without_aiohttp
@on_its_loop
async def test_a_proxy_is_named_in_a_failure_and_its_login_is_not(adapter, server, monkeypatch):
    def refuse(peer):
        token = peer.request.headers["proxy-authorization"]
        return peer.send(f"{token} is {base64.b64decode(token[6:]).decode()}".encode())

    remote = Model("openai-chat", "m", base_url="http://model.invalid")
    server.play([head(407), refuse, end])
    monkeypatch.setenv("HTTP_PROXY", server.url.replace("//", "//me:hunter2@"))
    with pytest.raises(StreamfoldError, match=r"^Basic \[redacted\] is \[redacted\]"):
        await read_all(adapter.stream_reply(remote))
    with Server() as other:  # The first proxy's connection is still kept, and must not be used.
        other.play([drop])
        monkeypatch.setenv("HTTP_PROXY", other.url)
        with pytest.raises(TransportError, match="; a proxy is set in HTTP_PROXY"):
            await read_all(adapter.stream_reply(remote, retries=0))


@without_aiohttp
@on_its_loop
async def test_default_clients_keep_a_silent_connection_alive(adapter, server, model):
    def probes_of(descriptor):
        with socket.socket(fileno=os.dup(descriptor)) as copy:
            if copy.family == socket.AF_INET and copy.getpeername()[1] == port_of(server):
                return copy.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        return None

    server.play([head(), stall])
    async with adapter.stream_reply(model):
        found = []
        for each in gc.get_objects():
            if type(each) is socket.socket:
                with suppress(OSError):
                    found.append(probes_of(each.fileno()))
    assert [bool(value) for value in found if value is not None] == [True]


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


async def run_to_its_failure(adapter, model, kind, **keywords):
    """In a frame of its own, which the traceback holds. Returns a weak reference to the stream."""
    module, call = adapter.module, adapter.defaults | keywords | {"model": model, "messages": "Hi"}
    stream = module.stream_object(schema=list, **call) if kind else module.stream_reply(**call)
    try:
        events = list(stream) if hasattr(stream, "close") else await read_all(stream)
        assert events[-1].valid is False
    except StreamfoldError:
        pass
    return weakref.ref(stream)


@pytest.mark.usefixtures("no_collector")
@pytest.mark.parametrize("kind", [None, "object"])
@pytest.mark.parametrize(
    "script",
    [[drop], failure(500), [head(), send(text("[1")), drop], [head(), finish(b"data: {]\n\n")]],
    ids=["no response", "status", "cut", "fault"],
)
@on_its_loop
async def test_a_failed_stream_is_freed_at_once(adapter, server, model, script, kind):
    server.play(script)
    assert (await run_to_its_failure(adapter, model, kind, retries=0))() is None


@pytest.mark.usefixtures("no_collector")
@pytest.mark.parametrize("kind", [None, "object"])
@on_its_loop
async def test_compressed_bodies_past_a_limit_do_not_pile_up(adapter, server, model, kind):
    body = zlib.compress(b"data: " + b"x" * 3_500_000, wbits=31)
    server.play([head(content_encoding="gzip"), send(body), stall])
    limits = Limits(max_event_bytes=2_500_000)
    await run_to_its_failure(adapter, model, kind, limits=limits)
    tracemalloc.start()
    try:
        for _ in range(3):
            await run_to_its_failure(adapter, model, kind, limits=limits)
        await eventually(server.all_closed)
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak > 2_500_000
    assert held < 1_000_000
