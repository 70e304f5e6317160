"""A real MCP server's tools and results, as objects and as dicts, go to every dialect."""

import asyncio
import base64
import json
import sys
from pathlib import Path

import pytest

from streamfold import Choice, MisuseError, Options, Reply, ToolCall, ToolOutput
from tests.support.searching import values_at

from .support import QUESTION, body_of
from .vendors import MODELS, check_request

pytestmark = pytest.mark.slow

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(16)).decode()
CALLS = {"screenshot": {}, "tide": {"port": "Oban"}, "files": {}, "fail": {}}
FORMS = {
    "objects": lambda value: value,
    "dumped": lambda value: value.model_dump(),
    "wire": lambda value: value.model_dump(mode="json", by_alias=True, exclude_none=True),
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)


@pytest.fixture(scope="module")
def served():
    import mcp

    async def ask():
        script = str(Path(__file__).with_name("mcp_server.py"))
        server = mcp.StdioServerParameters(command=sys.executable, args=[script])
        async with mcp.stdio_client(server) as streams, mcp.ClientSession(*streams) as session:
            await session.initialize()
            results = {name: await session.call_tool(name, given) for name, given in CALLS.items()}
            return await session.list_tools(), results

    return asyncio.run(ask())


def conversation(outputs):
    calls = [ToolCall(f"c{n}", name, json.dumps(CALLS[name])) for n, name in enumerate(outputs)]
    results = [ToolOutput(call, outputs[call.name]) for call in calls]
    return [QUESTION, Reply(choices=(Choice(parts=tuple(calls)),)), *results]


@every_form
@every_model
def test_a_servers_tools_are_declared(served, model, form):
    listed, _ = served
    body = body_of(model, options={"tools": form(listed)})
    assert body == body_of(model, options={"tools": [form(tool) for tool in listed.tools]})
    assert values_at(body, "name") == list(CALLS)
    assert "Show the screen." in values_at(body, "description")
    check_request(model, body)


@every_form
@every_model
def test_a_servers_results_reach_the_model(served, model, form):
    listed, results = served
    outputs = {name: form(result) for name, result in results.items()}
    body = body_of(model, conversation(outputs), {"tools": listed})
    check_request(model, body)
    files = values_at(body, "data", "bytes", "url", "image_url", "images")
    assert any(file in (PNG, [PNG], f"data:image/png;base64,{PNG}") for file in files)
    sent = json.dumps(body)
    assert sent.count(PNG) == 1
    assert all(text in sent for text in ("The login page.", "Oban", "Buy milk.", "files.test"))
    assert "a,b" in sent or "YSxi" in files or "data:text/csv;base64,YSxi" in sent
    assert "https://files.test/a.png" not in files  # It is for the model to read, not to fetch.


@every_form
def test_a_result_says_itself_that_it_failed(served, form):
    outputs = {name: form(result) for name, result in served[1].items()}
    blocks = body_of("anthropic", conversation(outputs))["messages"][2]["content"]
    assert [block.get("is_error") for block in blocks] == [None, None, None, True]


@every_form
@pytest.mark.parametrize("name", ["screenshot", "files"])
def test_a_results_content_alone_is_read_as_the_result_is(served, form, name):
    result = served[1][name]
    blocks = [form(block) for block in result.content]
    expected = body_of("anthropic", conversation({name: form(result)}))
    assert body_of("anthropic", conversation({name: blocks})) == expected


def test_a_name_that_the_vendor_refuses_is_named(served):
    tool = served[0].tools[0].model_copy(update={"name": "screen.shot"})
    assert values_at(body_of(MODELS["gemini"], options=Options(tools=[tool])), "name") == [
        tool.name
    ]
    with pytest.raises(MisuseError, match=r"'screen\.shot'"):
        body_of(MODELS["claude"], options=Options(tools=[tool]))
