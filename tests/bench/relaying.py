"""Requests going through: a client's body read, and built for another vendor.

LiteLLM is timed if it is installed. It is too large to be one of the pinned peers.
"""

import json
import os
import random
from functools import partial
from importlib.util import find_spec

from llm_rosetta.pipeline import ConversionPipeline

from streamfold import Model, read_request

from .report import compare, comparison_header
from .timing import Contender

_MODELS = {"anthropic": "claude-sonnet-4-5", "openai-chat": "gpt-4.1"}
_DIRECTIONS = [
    ("Chat to Messages", "openai-chat", "anthropic"),
    ("Messages to Chat", "anthropic", "openai-chat"),
    ("Responses to Chat", "openai-responses", "openai-chat"),
]
_WORDS = ["tide", "harbour", "the", "of", "north", "wind", "ferry", "at", "naïve", "seven\n"]
_SCHEMA = {
    "type": "object",
    "properties": {name: {"type": "string", "description": name} for name in _WORDS[:5]},
    "required": _WORDS[:1],
}


def relaying(settings):
    yield "Bytes to bytes. Every second turn has a call and its result, and there are ten tools."
    yield comparison_header("a request")
    for name, source, goal in _DIRECTIONS:
        model = Model(goal, _MODELS[goal], api_key="example")
        for turns in (200, 2000):
            body = json.dumps(_body(source, turns, settings.seed)).encode()
            runs = {name: partial(_ours, source, model, body)}
            runs["llm-rosetta"] = partial(_with_rosetta, source, goal, body)
            if find_spec("litellm"):
                runs["LiteLLM"] = partial(_with_litellm(source), _MODELS[goal], body)
            # Each question, answer and result has one such ending.
            count = body.count(b"#end")
            ours, *peers = (Contender(each, run, count, _endings) for each, run in runs.items())
            yield from compare(f"{turns} turns", 1, ours, [(peer, 2) for peer in peers], settings)


def _endings(body):
    return body.count(b"#end")


def _ours(source, model, body):
    asked = read_request(source, body)
    return model.request(asked.messages, asked.options).body


def _with_rosetta(source, goal, body):
    pipeline = ConversionPipeline(source.replace("-", "_"), goal.replace("-", "_"))
    return json.dumps(pipeline.convert_request(json.loads(body))).encode()


def _with_litellm(source):
    # Without these, it fetches a price list and a list of headers from the web.
    os.environ.update(
        LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True"
    )
    from litellm import AnthropicConfig
    from litellm.llms.anthropic.messages.adapters import transformation as messages
    from litellm.responses.litellm_completion_transformation import transformation as responses

    def from_chat(model, asked):
        config, given = AnthropicConfig(), {key: asked[key] for key in ("tools", "max_tokens")}
        options = config.map_openai_params(given, {}, model, drop_params=False)
        return config.transform_request(model, asked["messages"], options, {}, {})

    def from_messages(model, asked):
        adapter = messages.LiteLLMAnthropicMessagesAdapter()
        return adapter.translate_anthropic_to_openai(asked | {"model": model})[0]

    def from_responses(model, asked):
        config = responses.LiteLLMCompletionResponsesConfig
        translate = config.transform_responses_api_request_to_chat_completion_request
        return translate(model, asked.pop("input"), asked)

    translate = {"openai-chat": from_chat, "anthropic": from_messages}.get(source, from_responses)
    return lambda model, body: json.dumps(translate(model, json.loads(body)), default=dict).encode()


def _body(format, turns, seed):
    chance = random.Random(seed)

    def text(words):
        return " ".join(chance.choices(_WORDS, k=words)) + " #end"

    history = []
    for turn in range(turns):
        if turn % 2:
            history.append({"role": "assistant", "content": text(60)})
        else:
            history.append({"role": "user", "content": text(25)})
            history += _call_and_result(format, f"call_{turn}", text(120))
    history.append({"role": "user", "content": text(25)})
    tools = [{"name": f"tool_{n}", "description": "Looks it up."} for n in range(10)]
    if format == "anthropic":
        tools = [tool | {"input_schema": _SCHEMA} for tool in tools]
    elif format == "openai-chat":
        tools = [{"type": "function", "function": tool | {"parameters": _SCHEMA}} for tool in tools]
    else:
        tools = [{"type": "function", **tool, "parameters": _SCHEMA} for tool in tools]
        return {"model": "bench", "input": history, "tools": tools, "max_output_tokens": 1000}
    return {"model": "bench", "messages": history, "tools": tools, "max_tokens": 1000}


def _call_and_result(format, id, output):
    arguments = {"tide": id, "harbour": "Oban"}
    function = {"name": "tool_1", "arguments": json.dumps(arguments)}
    if format == "anthropic":
        call = {"type": "tool_use", "id": id, "name": "tool_1", "input": arguments}
        result = {"type": "tool_result", "tool_use_id": id, "content": output}
        return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    if format == "openai-chat":
        call = {"id": id, "type": "function", "function": function}
        result = {"role": "tool", "tool_call_id": id, "content": output}
        return [{"role": "assistant", "content": None, "tool_calls": [call]}, result]
    result = {"type": "function_call_output", "call_id": id, "output": output}
    return [{"type": "function_call", "call_id": id, **function}, result]
