"""What each vendor refuses in a request's body, written down apart from the table of rules."""

import base64
import itertools
import re

from streamfold import Model

from .support import calls_and_results, objects_in, values_at

ENVIRON = {
    **{f"{vendor}_API_KEY": "example" for vendor in ("OPENAI", "ANTHROPIC", "GEMINI", "MISTRAL")},
    "OPENROUTER_API_KEY": "example",
    "AWS_REGION": "us-east-1",
}
MODELS = {
    key: Model.from_string(name, ENVIRON)
    for key, name in {
        "chat": "openai-chat:gpt-4.1",
        "responses": "openai:gpt-6.3-astra",
        "claude": "anthropic:claude-sonnet-5",
        "old claude": "anthropic:claude-haiku-4-5",
        "routed claude": "openrouter:anthropic/claude-sonnet-5",
        "gemini": "gemini:gemini-3.6-flash",
        "old gemini": "gemini:gemini-2.5-pro",
        "interactions": "gemini-interactions:gemini-3.6-flash",
        "bedrock claude": "bedrock:global.anthropic.claude-sonnet-5",
        "nova": "bedrock:us.amazon.nova-2-lite-v1:0",
        "llama": "bedrock:us.meta.llama4-maverick-17b-instruct-v1:0",
        "mistral": "mistral:mistral-small-latest",
        "ollama": "ollama:qwen3",
    }.items()
}
NAME = "[A-Za-z0-9_-]{1,64}"
SIGNATURES = {"png": b"\x89PNG", "jpeg": b"\xff\xd8\xff"}


def check_request(model, body):
    dialect = model.dialect.name
    calls, results = calls_and_results(dialect, body)
    assert calls == results
    if dialect not in ("gemini", "ollama"):
        assert len(set(calls)) == len(calls)
    CHECKS[dialect](model, body, calls)


def check_chat(model, body, ids):
    messages = body["messages"]
    is_mistral = "mistral" in model.name
    pattern = "[A-Za-z0-9]{9}" if is_mistral else NAME if "claude" in model.name else ".{1,40}"
    assert all(re.fullmatch(pattern, each) for each in ids)
    assert all(re.fullmatch("[\\w-]{1,128}", f["name"], re.A) for f in values_at(body, "function"))
    for before, message in itertools.pairwise([{"role": "system"}, *messages]):
        role = message["role"]
        assert role != "tool" or before["role"] == "tool" or before.get("tool_calls")
        assert role == "tool" or not before.get("tool_calls")
        assert role == "user" or not values_at(message, "image_url", "file", "document_url")
        assert role == "tool" or message["content"] or message["tool_calls"]
        if is_mistral:
            assert (before["role"], role) != ("tool", "user")
            assert role != "system" or message is messages[0]
    if messages[-1]["role"] == "assistant":
        assert "claude" not in model.name
        assert not is_mistral or messages[-1]["prefix"]


def check_responses(model, body, ids):
    assert body["input"]
    assert all(len(each) <= 64 for each in ids)
    assert all(re.fullmatch(NAME, name) for name in values_at(body, "name"))
    for item in body["input"]:
        assert item.get("role") not in ("assistant", "system") or not values_at(item, "image_url")


def check_alternating(model, body):
    roles = [message["role"] for message in body["messages"]]
    assert roles
    assert roles == [("user", "assistant")[index % 2] for index in range(len(roles))]
    assert all(message["content"] for message in body["messages"])
    assert all(text.strip() for text in values_at(body, "text"))
    if roles[-1] == "assistant":
        assert "sonnet-5" not in model.name
        text = body["messages"][-1]["content"][-1].get("text", "")
        assert text == text.rstrip()
    marks = values_at(body.get("system"), "cache_control", "cachePoint")
    marks += values_at(body["messages"], "cache_control", "cachePoint")
    assert len(marks) <= 4
    long = [mark.get("ttl") == "1h" for mark in marks]
    assert long == sorted(long, reverse=True)


def check_anthropic(model, body, ids):
    check_alternating(model, body)
    assert all(re.fullmatch(NAME, each) for each in ids)
    assert all(re.fullmatch("[\\w-]{1,128}", name, re.A) for name in values_at(body, "name"))
    for message in body["messages"]:
        kinds = [block["type"] for block in message["content"]]
        assert kinds == sorted(kinds, key=lambda kind: kind != "tool_result")
        assert message["role"] == "user" or not {"image", "document"} & set(kinds)
    for block in objects_in(body["messages"]):
        if block.get("is_error"):
            assert {inner["type"] for inner in block["content"]} == {"text"}
        if block.get("type") == "image" and "data" in (source := block["source"]):
            signature = SIGNATURES[source["media_type"].removeprefix("image/")]
            assert base64.b64decode(source["data"]).startswith(signature)


def check_bedrock(model, body, ids):
    check_alternating(model, body)
    assert all(re.fullmatch("[A-Za-z0-9_.:-]{1,64}", each) for (each,) in ids)
    assert not ids or body["toolConfig"]["tools"]
    assert all(re.fullmatch(NAME, t["name"]) for t in values_at(body, "toolUse", "toolSpec"))
    assert all(result["content"] for result in values_at(body, "toolResult"))
    for message in body["messages"]:
        kinds = {next(iter(block)) for block in message["content"]}
        assert "document" not in kinds or "text" in kinds
        if "toolResult" in kinds:
            assert "llama" not in model.name or kinds == {"toolResult"}
            assert "claude" not in model.name or "document" not in kinds


def check_gemini(model, body, ids):
    contents = body["contents"]
    assert contents[0]["role"] == "user"
    assert not values_at(contents[0], "functionResponse")
    assert "2.5" in model.name or contents[-1]["role"] == "user"
    assert all(content["parts"] for content in contents)
    assert all(values_at(contents, "text"))
    assert all(re.fullmatch("[A-Za-z_][\\w.:-]{0,127}", name, re.A) for _, name in ids)
    for before, content in itertools.pairwise(contents):
        assert before["role"] == "user" or not values_at(content, "functionCall")
        assert len(values_at(before, "functionCall")) == len(values_at(content, "functionResponse"))
    if "2.5" in model.name:
        assert not any("parts" in each for each in values_at(body, "functionResponse"))


def check_interactions(model, body, ids):
    assert body["input"][0]["type"] == "user_input"
    assert body["input"][-1]["type"] in ("user_input", "function_result")


def check_ollama(model, body, names):
    assert all(isinstance(message["content"], str) for message in body["messages"])


CHECKS = {
    "openai-chat": check_chat,
    "openai-responses": check_responses,
    "anthropic": check_anthropic,
    "bedrock": check_bedrock,
    "gemini": check_gemini,
    "gemini-interactions": check_interactions,
    "ollama": check_ollama,
}
