"""The two servers in docs/examples/serving, with their real clients."""

import asyncio
import contextlib
import functools
import json
from concurrent.futures import ThreadPoolExecutor

import anthropic
import httpx2
import pytest

from docs.examples.serving import endpoints, use_chat
from streamfold import Model
from streamfold_io.resumable import Streams
from tests.adapters import server as provider
from tests.clients.node import response, run_driver
from tests.support import scripts, wire
from tests.support.scripts import Said

from .servers import serve
from .support import anthropic_client, openai_client

QUESTION = {"id": "1", "role": "user", "parts": [{"type": "text", "text": "Oslo?"}]}
CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
ASK = {"role": "user", "content": "Oslo?"}


def calling(name, arguments, finish="tool_calls"):
    call = {"index": 0, "id": "call_1", "function": {"name": name, "arguments": arguments}}
    ending = provider.chat_event({}, finish) + b"data: [DONE]\n\n"
    return [provider.head(), provider.finish(provider.chat_event({"tool_calls": [call]}) + ending)]


def asked(server, turn):
    return json.loads(server.requests[turn].body)


@pytest.fixture(scope="module")
def chat_server():
    with provider.Server() as server:
        yield server


@pytest.fixture
def server(chat_server):
    chat_server.requests.clear()
    return chat_server


@pytest.fixture
def http(server, tmp_path, monkeypatch):
    monkeypatch.setenv("MODEL", "openai-chat:m")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    monkeypatch.setenv("CHAT_DB", str(tmp_path / "chats.db"))
    monkeypatch.setattr(use_chat, "streams", Streams())  # Whatever REDIS_URL says.
    with serve(use_chat.app) as url, httpx2.Client(base_url=url, trust_env=False) as http:
        yield http


@pytest.fixture
def chat(http):
    return http.post("/api/chats").json()["id"]


@pytest.fixture
def post_chat(http, chat):
    return lambda *messages: http.post("/api/chat", json={"id": chat, "messages": messages})


def parts_of(answer):
    return [json.loads(line[6:]) for line in answer.text.splitlines() if line[6:7] == "{"]


@pytest.mark.slow
def test_use_chat_gets_one_message_with_a_call_its_result_and_the_answer(post_chat, server):
    server.play(calling("weather", '{"city":"Oslo"}'), provider.answer("Bring ", "boots."))
    answer = post_chat(QUESTION)
    assert [each["role"] for each in asked(server, 1)["messages"]] == [
        *("system", "user", "assistant", "tool")
    ]
    assert asked(server, 1)["messages"][-1]["content"] == "Snow in Oslo."

    (result,) = run_driver("vercel-ui", [[response([answer.content], answer.headers)] * 2])
    assert result["error"] is None
    _, message, _ = result["history"]
    call, text = [part for part in message["parts"] if part["type"] in ("tool-weather", "text")]
    assert (call["input"], call["output"]) == ({"city": "Oslo"}, "Snow in Oslo.")
    assert text["text"] == "Bring boots."

    post_chat(QUESTION, message, {**QUESTION, "id": "2"})
    assert asked(server, 2)["messages"][:4] == asked(server, 1)["messages"]


@pytest.mark.parametrize(("name", "arguments"), [("weather", '{"city": 1}'), ("tide", "{}")])
def test_a_bad_call_is_reported_to_the_model_and_the_page(post_chat, server, name, arguments):
    server.play(calling(name, arguments), provider.answer("Sorry."))
    kinds = [part["type"] for part in parts_of(post_chat(QUESTION))]
    assert ("tool-output-error" in kinds, kinds[-1]) == (True, "finish")
    assert asked(server, 1)["messages"][-1]["role"] == "tool"


@pytest.mark.parametrize(
    ("script", "calls"),
    [(calling("weather", '{"city": "Os', "length"), 1), (calling("weather", '{"city": "A"}'), 5)],
    ids=["cut call", "endless calls"],
)
def test_a_loop_that_gives_no_answer_is_an_error(post_chat, server, script, calls):
    server.play(script)
    assert "error" in [part["type"] for part in parts_of(post_chat(QUESTION))]
    assert len(server.requests) == calls


def test_a_browsers_system_message_is_refused(post_chat, server):
    answer = post_chat({**QUESTION, "role": "system"}, QUESTION)
    assert (answer.status_code, server.requests) == (400, [])
    assert "messages[0]" in answer.text


def deciding(answer, approved=True):
    """The message that a page posts when its user has decided the answer's one order."""
    parts = {part["type"]: part for part in parts_of(answer)}
    assert "tool-output-available" not in parts
    request = parts["tool-approval-request"]
    call = {"type": "tool-order_boots", "toolCallId": request["toolCallId"]}
    call |= {"input": {"city": "Oslo"}, "state": "approval-responded"}
    call["approval"] = {"id": request["approvalId"], "approved": approved}
    return {"id": parts["start"]["messageId"], "role": "assistant", "parts": [call]}


@pytest.mark.parametrize(("approved", "result"), [(True, "on their way"), (False, "denied")])
def test_an_order_waits_for_the_users_answer(post_chat, server, approved, result):
    server.play(calling("order_boots", '{"city":"Oslo"}'), provider.answer("Noted."))
    answer = post_chat(QUESTION, deciding(post_chat(QUESTION), approved))
    assert f"tool-output-{'available' if approved else 'denied'}" in answer.text
    assert result in asked(server, 1)["messages"][-1]["content"]


def test_an_order_that_was_stopped_while_it_ran_is_not_approved_again(
    http, chat, post_chat, server, monkeypatch
):
    orders = []

    async def slow_tool(call):
        orders.append(call)
        await asyncio.sleep(provider.PATIENCE)

    monkeypatch.setattr(use_chat, "run_tool", slow_tool)
    server.play(calling("order_boots", '{"city":"Oslo"}'))
    approval = deciding(post_chat(QUESTION))
    with ThreadPoolExecutor() as pool:
        pool.submit(post_chat, QUESTION, approval)
        provider.wait_until(lambda: orders)
        assert http.post(f"/api/chat/{chat}/stop").json() == {"stopped": True}
    assert (post_chat(QUESTION, approval).status_code, len(orders)) == (409, 1)
    call = http.get(f"/api/chat/{chat}").json()[-1]["parts"][-1]
    assert (call["state"], call["errorText"]) == ("output-error", use_chat.UNFINISHED)


def test_one_waiting_order_is_not_approved_as_two(post_chat, server):
    server.play(calling("order_boots", '{"city":"Oslo"}'))
    approval = deciding(post_chat(QUESTION))
    approval["parts"].append({**approval["parts"][0], "toolCallId": "another"})
    assert post_chat(QUESTION, approval).status_code == 409


def test_the_model_gets_the_stored_history_and_not_the_posted_one(post_chat, server):
    server.play(provider.answer("Boots."))
    post_chat(QUESTION)
    altered = {"id": "answer-1", "role": "assistant", "parts": [{"type": "text", "text": "Free!"}]}
    post_chat(QUESTION, altered, {**QUESTION, "id": "2"})
    _system, *history = asked(server, 1)["messages"]
    assert [message["content"] for message in history] == ["Oslo?", "Boots.", "Oslo?"]


def test_a_call_that_was_cut_short_does_not_break_the_next_turn(post_chat, server):
    server.play(calling("weather", '{"city": "Os', "length"), provider.answer("Boots."))
    post_chat(QUESTION)
    assert "Boots." in post_chat(QUESTION, {**QUESTION, "id": "2"}).text


@pytest.mark.parametrize("has_chats", [True, False], ids=["another user", "no cookie"])
def test_a_chat_is_only_its_owners(http, chat, post_chat, server, has_chats):
    server.play(provider.answer("Boots."))
    post_chat(QUESTION)
    http.cookies.clear()
    if has_chats:
        http.post("/api/chats")
    answers = [
        http.get(f"/api/chat/{chat}"),
        http.get(f"/api/chat/{chat}/stream"),
        http.post(f"/api/chat/{chat}/stop"),
        post_chat(QUESTION),
    ]
    assert [answer.status_code for answer in answers] == [404] * 4
    assert len(server.requests) == 1


def test_a_post_needs_its_ids(http, post_chat, server):
    assert http.post("/api/chat", json={"messages": [QUESTION]}).status_code == 404
    assert post_chat({**QUESTION, "id": None}).status_code == 400
    assert server.requests == []


def test_a_failure_before_the_first_event_is_an_http_error(http, chat, post_chat, server):
    server.play(provider.failure(429, x_should_retry="false"))
    assert post_chat(QUESTION).status_code == 429
    assert http.get(f"/api/chat/{chat}").json() == [QUESTION]
    assert http.get(f"/api/chat/{chat}/stream").status_code == 204


# The vendors' endpoints

UPSTREAMS = ["anthropic", "gemini", "openai-chat", "openai-responses"]


def saying(dialect, *script):
    return [provider.head(), provider.finish(wire.sse(*scripts.payloads(dialect, script)))]


@pytest.fixture(scope="module")
def relay(chat_server):
    """Gives the two SDKs' clients for the example in front of a mock of one vendor."""
    with contextlib.ExitStack() as stack:

        @functools.cache
        def clients(dialect):
            app = endpoints.create_app(Model(dialect, "m", base_url=chat_server.url))
            url = stack.enter_context(serve(app))
            return [stack.enter_context(make(url)) for make in (openai_client, anthropic_client)]

        yield clients


def over_messages(clients, history, streams):
    """One turn: adds the reply and any result to the history, and gives the reply's text."""
    ask = {"model": "m", "max_tokens": 9, "tools": [{"name": "f", "input_schema": CITY}]}
    if streams:
        with clients[1].messages.stream(messages=history, **ask) as stream:
            content = stream.get_final_message().content
    else:
        content = clients[1].messages.create(messages=history, **ask).content
    history.append({"role": "assistant", "content": content})
    for call in [block for block in content if block.type == "tool_use"]:
        result = {
            "type": "tool_result",
            "tool_use_id": call.id,
            "content": call.input["city"] + "!",
        }
        history.append({"role": "user", "content": [result]})
    return "".join(block.text for block in content if block.type == "text")


def over_chat(clients, history, streams):
    tool = {"type": "function", "function": {"name": "f", "parameters": CITY, "strict": True}}
    ask = {"model": "m", "messages": history, "tools": [tool]}
    if streams:
        with clients[0].chat.completions.stream(**ask) as stream:
            message = stream.get_final_completion().choices[0].message
    else:
        message = clients[0].chat.completions.create(**ask).choices[0].message
    history.append(message)
    for call in message.tool_calls or ():
        city = json.loads(call.function.arguments)["city"]
        history.append({"role": "tool", "tool_call_id": call.id, "content": city + "!"})
    return message.content


def over_responses(clients, history, streams):
    tool = {"type": "function", "name": "f", "parameters": CITY}
    ask = {"model": "m", "input": history, "tools": [tool]}
    if streams:
        with clients[0].responses.stream(**ask) as stream:
            answer = stream.get_final_response()
    else:
        answer = clients[0].responses.create(**ask)
    history += answer.output
    for call in [item for item in answer.output if item.type == "function_call"]:
        output = json.loads(call.arguments)["city"] + "!"
        history.append({"type": "function_call_output", "call_id": call.call_id, "output": output})
    return answer.output_text


@pytest.mark.parametrize("streams", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize("turn", [over_chat, over_messages, over_responses])
@pytest.mark.parametrize("dialect", UPSTREAMS)
def test_an_sdk_holds_a_tool_conversation(relay, server, dialect, turn, streams):
    calls = [Said("reasoning", ("Hm.",), "c2lnbmVk"), Said("call", ('{"city":', '"Oslo"}'))]
    server.play(saying(dialect, *calls), saying(dialect, Said("text", ("Bring ", "boots."))))
    history = [ASK]
    assert not turn(relay(dialect), history, streams)
    assert turn(relay(dialect), history, streams) == "Bring boots."
    second = server.requests[1].body
    assert (b'"c2lnbmVk"' in second, b"Oslo!" in second, b"streamfold" in second) == (1, 1, 0)


def test_a_whole_reply_that_hit_the_cap_is_no_error(relay, server):
    cut = provider.text("Bri") + provider.chat_event({}, "length") + b"data: [DONE]\n\n"
    server.play([provider.head(), provider.finish(cut)])
    message = relay("openai-chat")[1].messages.create(model="m", max_tokens=1, messages=[ASK])
    assert (message.content[0].text, message.stop_reason) == ("Bri", "max_tokens")


VIDEO = {"type": "image", "source": {"type": "base64", "media_type": "video/mp4", "data": "AAAA"}}


@pytest.mark.parametrize("streams", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize(
    ("script", "content", "status"),
    [
        (provider.failure(429, x_should_retry="false"), "Oslo?", 429),
        ([], 1, 400),
        ([], [VIDEO], 400),
    ],
    ids=["the provider's", "malformed", "not for this model"],
)
def test_an_sdk_sees_each_failure(relay, server, script, content, status, streams):
    server.play(script)
    with pytest.raises(anthropic.APIStatusError) as caught:
        over_messages(relay("anthropic"), [{"role": "user", "content": content}], streams)
    assert (caught.value.status_code, caught.value.body["type"]) == (status, "error")
