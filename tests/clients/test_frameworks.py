"""The recipes for other frameworks, on the real libraries and a loopback server."""

import asyncio
import contextlib
import importlib

import pytest

from streamfold import (
    Choice,
    FinishReason,
    ObjectStream,
    Reply,
    ReplyDone,
    ReplyWriter,
    TextDelta,
    ToolCall,
    ToolCallDelta,
    ToolCallStart,
    Usage,
)
from streamfold_io import asyncio as aio

from ..adapters.server import Server, drop, end, head, send, stall, wait_until
from ..writers.support import payloads
from .node import response, run_driver

pytestmark = pytest.mark.slow

CHAT, RESPONSES = "openai-chat", "openai-responses"
cities: list[str] = []


def weather(city: str) -> str:
    """The forecast for a city."""
    cities.append(city)
    return f"Snow in {city}."


@contextlib.asynccontextmanager
async def langgraph_agent(url, api):
    import httpx2
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode, tools_condition

    async with httpx2.AsyncClient(trust_env=False) as http:
        model = ChatOpenAI(
            model="m",
            base_url=url,
            api_key="none",
            max_retries=0,
            stream_usage=True,
            use_responses_api=api == RESPONSES,
            http_async_client=http,
        ).bind_tools([weather])

        async def ask(state):
            return {"messages": [await model.ainvoke(state["messages"])]}

        graph = StateGraph(MessagesState)
        graph.add_node("agent", ask).add_node("tools", ToolNode([weather]))
        graph.add_edge(START, "agent").add_edge("tools", "agent")
        yield graph.add_conditional_edges("agent", tools_condition).compile()


def openai_client(url):
    import httpx2
    from openai import AsyncOpenAI

    http = httpx2.AsyncClient(trust_env=False)
    return AsyncOpenAI(base_url=url, api_key="none", max_retries=0, http_client=http)


@contextlib.asynccontextmanager
async def pydantic_ai_agent(url, api):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model_class = OpenAIChatModel if api == CHAT else OpenAIResponsesModel
    async with openai_client(url) as client:
        yield Agent(
            model_class("m", provider=OpenAIProvider(openai_client=client)), tools=[weather]
        )


@contextlib.asynccontextmanager
async def openai_agents_agent(url, api):
    import agents

    agents.set_tracing_disabled(True)
    agents.set_trace_processors([])
    async with openai_client(url) as client:
        is_chat = api == CHAT
        model_class = agents.OpenAIChatCompletionsModel if is_chat else agents.OpenAIResponsesModel
        model = model_class("m", client)
        expert = agents.Agent("Expert", model=model)
        tools = [agents.function_tool(weather)]
        yield agents.Agent("Forecaster", model=model, tools=tools, handoffs=[expert])


AGENTS = {
    "langgraph": langgraph_agent,
    "pydantic_ai": pydantic_ai_agent,
    "openai_agents": openai_agents_agent,
}


class Bench:
    """One framework's agent, whose model is a loopback server that speaks `api`."""

    def __init__(self, framework, api, server):
        self.recipe = importlib.import_module(f"docs.examples.frameworks.with_{framework}")
        self.framework = framework
        self.server = server
        self._api = api
        self._new_agent = lambda: AGENTS[framework](f"{server.url}/v1", api)
        self._replies = 0

    def frames(self, events):
        """What the model's server sends for these events."""
        self._replies += 1
        writer = ReplyWriter(self._api, id=f"reply{self._replies}", model="m", created=1)
        return list(filter(None, map(writer.send, events)))

    def reply(self, events, reason, *calls):
        done = ReplyDone(Reply(choices=(Choice(0, calls, reason),), usage=Usage(3, 5)))
        return [head(), send(*self.frames([*events, done])), end]

    def run(self, read):
        async def main():
            async with self._new_agent() as agent:
                return await read(self.recipe.events_of(agent, "Weather?"))

        return asyncio.run(main())

    def page(self, *scripts, through=lambda events: events):
        """The status and the body that `useChat` gets."""

        async def read(events):
            status, _, body = await aio.serve(through(events), ReplyWriter("vercel-ui"))
            return status, b"".join([chunk async for chunk in body])

        self.server.play(*scripts)
        return self.run(read)


@pytest.fixture(
    params=[
        ("langgraph", CHAT),
        ("langgraph", RESPONSES),
        ("pydantic_ai", CHAT),
        ("pydantic_ai", RESPONSES),
        ("openai_agents", RESPONSES),
    ],
    ids="-".join,
)
def bench(request, monkeypatch):
    # Nothing but the loopback server may be contacted.
    for prefix in ("LANGSMITH", "LANGCHAIN"):
        monkeypatch.setenv(f"{prefix}_TRACING", "false")
        monkeypatch.setenv(f"{prefix}_TRACING_V2", "false")
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    cities.clear()
    with Server() as server:
        yield Bench(*request.param, server)


def call(index, *pieces):
    start = ToolCallStart(index, f"call_{index}", "weather")
    return [start, *[ToolCallDelta(piece, index) for piece in pieces]]


OSLO = call(0, '{"city": "Os', 'lo"}')
WORDS = [TextDelta("It will "), TextDelta("snow.")]


def of_type(body, kind, key):
    return [event[key] for event in payloads(body) if event["type"] == kind]


def ending(body):
    return of_type(body, "finish", "finishReason") or of_type(body, "error", "type")


def test_use_chat_gets_the_calls_their_results_and_the_answer(bench):
    calling = [TextDelta("Let me look."), *OSLO, *call(1, '{"city": "Oban"}')]
    _, body = bench.page(
        bench.reply(calling, FinishReason.TOOL_CALLS), bench.reply(WORDS, FinishReason.STOP)
    )
    assert '{"city": "Os' in of_type(body, "tool-input-delta", "inputTextDelta")
    assert ending(body) == ["stop"]

    [seen] = run_driver("agent_page", [{"format": "vercel-ui", "response": response([body])}])
    assert (seen["error"], seen["warnings"]) == (None, [])
    message = seen["messages"][1]
    parts = [part for part in message["parts"] if part["type"] != "reasoning"]
    assert [part.get("text") or part.get("output") or part["type"] for part in parts] == [
        *["step-start", "Let me look.", "Snow in Oslo.", "Snow in Oban."],
        *["step-start", "It will snow."],
    ]
    assert message["metadata"]["usage"]["outputTokens"] == 10


@pytest.mark.parametrize(
    ("reason", "word"),
    [(FinishReason.LENGTH, "length"), (FinishReason.CONTENT_FILTER, "content-filter")],
)
def test_the_page_learns_why_an_answer_stopped(bench, reason, word):
    _, body = bench.page(bench.reply(OSLO, FinishReason.TOOL_CALLS), bench.reply(WORDS, reason))
    assert "".join(of_type(body, "text-delta", "delta")) == "It will snow."
    assert ending(body) == [word]


def test_a_token_limit_in_a_call_is_no_success_and_no_result_follows(bench):
    cut = ToolCall("call_0", "weather", '{"city": "Os', complete=False)
    _, body = bench.page(
        bench.reply(OSLO[:2], FinishReason.LENGTH, cut), bench.reply(WORDS, FinishReason.STOP)
    )
    assert ending(body) == ["length"]
    assert of_type(body, "tool-input-error", "toolCallId") == ["call_0"]
    assert (of_type(body, "tool-output-available", "output"), cities) == ([], [])


@pytest.mark.parametrize("last_step", [end, drop], ids=["the body ends", "the connection drops"])
@pytest.mark.parametrize("events", [WORDS, OSLO[:2]], ids=["in text", "in a call"])
def test_a_cut_is_no_success(bench, events, last_step):
    cut = [head(), send(*bench.frames(events)), last_step]
    _, body = bench.page(cut, bench.reply(WORDS, FinishReason.STOP))
    assert ending(body) in (["other"], ["error"])
    assert cities == []


def test_a_call_that_the_framework_rejects_shows_its_error_and_the_run_goes_on(bench):
    wrong = bench.reply(call(0, '{"town": "Oslo"}'), FinishReason.TOOL_CALLS)
    _, body = bench.page(wrong, bench.reply(WORDS, FinishReason.STOP))
    if bench.framework == "openai_agents":  # It marks no result as an error.
        [said] = of_type(body, "tool-output-available", "output")
        assert "error" in said
    else:
        [said] = of_type(body, "tool-output-error", "errorText")
        assert "city" in said
    assert ending(body) == ["stop"]


def test_the_models_request_ends_when_the_client_leaves(bench):
    async def leave(events):
        _, _, body = await aio.serve(events, ReplyWriter("vercel-ui"))
        while b"snow" not in await anext(body):
            pass
        await body.aclose()
        await asyncio.to_thread(wait_until, bench.server.all_closed)

    bench.server.play([head(), send(*bench.frames(WORDS)), stall])
    bench.run(leave)
    assert bench.server.all_closed()


@pytest.mark.parametrize("is_whole", [True, False])
def test_the_answer_can_be_previewed_and_validated(bench, is_whole):
    async def typed(events):
        async with contextlib.aclosing(events):
            turns = aio.drive_turns(lambda: ObjectStream(dict[str, str], dialect="text"), events)
            async for event in turns:
                yield event

    pieces = [TextDelta('{"sky": "sn'), TextDelta('ow"}')]
    answer = bench.reply(pieces, FinishReason.STOP)
    if not is_whole:
        answer = bench.reply(pieces[:1], FinishReason.LENGTH)
    _, body = bench.page(bench.reply(OSLO, FinishReason.TOOL_CALLS), answer, through=typed)
    assert of_type(body, "tool-output-available", "output") == ["Snow in Oslo."]
    assert of_type(body, "data-object", "data")[-1] == {"sky": "snow" if is_whole else "sn"}
    assert ending(body) == ["stop" if is_whole else "error"]


@pytest.mark.parametrize("bench", [("openai_agents", RESPONSES)], indirect=True, ids="-".join)
def test_a_handoff_is_a_call_with_a_result(bench):
    handoff = [ToolCallStart(0, "call_0", "transfer_to_expert"), ToolCallDelta("{}", 0)]
    _, body = bench.page(
        bench.reply(handoff, FinishReason.TOOL_CALLS), bench.reply(WORDS, FinishReason.STOP)
    )
    assert of_type(body, "tool-output-available", "toolCallId") == ["call_0"]
    assert ending(body) == ["stop"]


@pytest.mark.parametrize("bench", [("openai_agents", CHAT)], indirect=True, ids="-".join)
def test_openai_agents_on_chat_is_refused_since_it_would_hide_a_token_limit(bench, monkeypatch):
    cut_short = bench.reply(WORDS, FinishReason.LENGTH)
    with pytest.raises(RuntimeError, match="reports a token limit as success"):
        bench.page(cut_short)

    # Once this fails, the SDK keeps the reason, and the recipe can drop its check.
    monkeypatch.setattr(bench.recipe, "FAKE_RESPONSES_ID", None)
    assert ending(bench.page(cut_short)[1]) == ["stop"]
