"""`Usage.cost`: where servers state it, and how it adds up and is stored."""

import json
import pickle

import pytest

from streamfold import ReplyStream, Usage, from_json, to_json
from tests.support import wire
from tests.support.feeding import run

COUNTS = {"prompt_tokens": 3, "completion_tokens": 5}


def chat_usage(usage, **envelope):
    last = {"choices": [], "usage": COUNTS | usage, **envelope}
    body = wire.sse(wire.chunk({"content": "a"}, "stop"), last, "[DONE]")
    return run(ReplyStream("openai-chat"), body).last.reply.usage


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({}, None),
        ({"cost": 0.25}, 0.25),
        ({"cost": 0}, 0.0),
        ({"cost": "0.25"}, 0.25),
        ({"cost": {"request_cost": 0.2, "total_cost": 0.25}}, 0.25),
        ({"estimated_cost": 0.25}, 0.25),
        ({"cost_in_usd_ticks": 2_500_000_000}, 0.25),
        ({"cost_in_usd_ticks": 0}, None),
        *[({"cost": odd}, None) for odd in (None, True, -1, "free", "nan", "inf", [1], 10**400)],
    ],
)
def test_each_way_to_state_a_cost(usage, cost):
    assert repr(chat_usage(usage).cost) == repr(cost)


def test_a_cost_beside_the_usage():
    assert chat_usage({}, cost={"usd": 0.25, "diem": 0}).cost == 0.25
    assert chat_usage({"cost": 0}, cost={"usd": 0.25}).cost == 0


def paused_message(stop, **usage):
    payloads = wire.message(*wire.text_block(0, "a"), stop=stop)
    payloads[-2]["usage"] |= usage
    return payloads


def test_gateways_state_it_in_other_dialects_too():
    body = wire.sse(*paused_message("end_turn", cost=0.25))
    assert run(ReplyStream("anthropic"), body).last.reply.usage.cost == 0.25
    response = {"object": "response", "output": [], "usage": {"input_tokens": 1, "cost": 0.5}}
    assert run(ReplyStream("openai-responses"), wire.sse(response)).last.reply.usage.cost == 0.5


def test_a_running_cost_is_void_if_the_reply_ends_early():
    body = wire.sse(wire.chunk({"content": "a"}, usage=COUNTS | {"cost": 0.25}))
    usage = run(ReplyStream("openai-chat"), body).fault.reply.usage
    assert (usage.input_tokens, usage.cost) == (3, None)


def test_a_sum_has_a_cost_only_if_each_part_has():
    paid, unknown = Usage(1, 2, native={"cost": 0.25}, cost=0.25), Usage(1, 2)
    assert paid + paid == Usage(2, 4, cost=0.5)
    assert paid + Usage(1, 2, cost=0.0) == Usage(2, 4, cost=0.25)
    assert paid + unknown == unknown + paid == paid + unknown + Usage() == Usage(2, 4)
    assert (paid + unknown + paid).cost is None
    assert paid + None == paid + Usage() == sum([paid], Usage()) == paid


@pytest.mark.parametrize(
    ("costs", "total"), [((0.25, 0.5), 0.75), ((None, 0.5), None), ((0.25, None), None)]
)
def test_a_response_with_no_usage_leaves_the_whole_cost_unknown(costs, total):
    stream = ReplyStream("anthropic", continuations=1)
    for stop, cost in zip(("pause_turn", "end_turn"), costs, strict=True):
        payloads = paused_message(stop, cost=cost)
        if cost is None:
            del payloads[0]["message"]["usage"], payloads[-2]["usage"]
        stream.receive_data(wire.sse(*payloads))
        if stream.paused:
            stream.resume()
    assert (stream.reply.usage.cost, stream.reply.usage.native) == (total, {})


@pytest.mark.parametrize("cost", [None, 0.0, 0.25, 2])
def test_a_cost_is_stored(cost):
    usage = Usage(1, 2, cost=cost)
    assert from_json(to_json(usage)) == pickle.loads(pickle.dumps(usage)) == usage
    assert ("cost" in json.loads(to_json(usage))) == (cost is not None)
