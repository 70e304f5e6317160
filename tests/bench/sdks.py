"""The vendors' SDKs on a mock transport. Each client is built once, outside the timing."""

import anthropic
import httpx2
import openai

from streamfold import Model

MESSAGES = [{"role": "user", "content": "Go."}]
_BASE_URL = "http://mock.invalid/v1"
MOCK_MODEL = Model("openai-chat", "bench", base_url=_BASE_URL, api_key="unused")
_HEADERS = {"content-type": "text/event-stream"}


def mock_client(reads):
    def respond(request):
        return httpx2.Response(200, headers=_HEADERS, content=iter(reads))

    return httpx2.Client(transport=httpx2.MockTransport(respond), trust_env=False)


def mock_async_client(reads):
    def respond(request):
        return httpx2.Response(200, headers=_HEADERS, content=one_by_one(reads))

    return httpx2.AsyncClient(transport=httpx2.MockTransport(respond), trust_env=False)


async def one_by_one(items):
    for item in items:
        yield item


def openai_client(reads):
    return openai.OpenAI(api_key="unused", base_url=_BASE_URL, http_client=mock_client(reads))


def anthropic_client(reads):
    return anthropic.Anthropic(api_key="unused", base_url=_BASE_URL, http_client=mock_client(reads))


def openai_chunks(client):
    chunks = client.chat.completions.create(model="bench", messages=MESSAGES, stream=True)
    return "".join([choice.delta.content or "" for chunk in chunks for choice in chunk.choices])


def openai_text(client):
    with client.chat.completions.stream(model="bench", messages=MESSAGES) as stream:
        return "".join([event.delta for event in stream if event.type == "content.delta"])


async def openai_text_async(client):
    async with client.chat.completions.stream(model="bench", messages=MESSAGES) as stream:
        return "".join([event.delta async for event in stream if event.type == "content.delta"])


def openai_object(client, schema):
    preview = value = None
    completions = client.chat.completions
    with completions.stream(model="bench", messages=MESSAGES, response_format=schema) as stream:
        for event in stream:
            if event.type == "content.delta":
                preview = event.parsed
            elif event.type == "content.done":
                value = event.parsed
    return preview, value


def anthropic_arguments(client):
    with client.messages.stream(model="bench", messages=MESSAGES, max_tokens=8192) as stream:
        return "".join([event.partial_json for event in stream if event.type == "input_json"])


def anthropic_previews(client):
    preview = None
    with client.messages.stream(model="bench", messages=MESSAGES, max_tokens=8192) as stream:
        for event in stream:
            if event.type == "input_json":
                preview = event.snapshot
    return preview
