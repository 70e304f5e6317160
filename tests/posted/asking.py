"""Posts a request, and shows what a model is then sent."""

import json

from streamfold import Model, read_request

from .samples import ASK

CITY = {"type": "object", "properties": {"city": {"type": "string"}}}
WEATHER = {"name": "weather", "description": "The sky.", "parameters": CITY}
MODELS = {
    name: Model(dialect, name, api_key="example")
    for dialect, name in [
        ("openai-chat", "gpt-4.1"),
        ("openai-responses", "gpt-5.2"),
        ("anthropic", "claude-sonnet-4-5"),
        ("gemini", "gemini-3-flash"),
    ]
}
CLAUDE = MODELS["claude-sonnet-4-5"]


def ask(format, *messages, **fields):
    key = "input" if format == "openai-responses" else "messages"
    return read_request(format, {key: list(messages) or [ASK], **fields})


def sent(asked, model=CLAUDE):
    return json.loads(model.request(asked.messages, asked.options).body)


def said(role, *blocks):
    return {"role": role, "content": list(blocks)}
