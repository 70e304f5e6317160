"""When pydantic-ai, as the client of a Responses endpoint, posts a token back."""

import asyncio

import pytest

from streamfold import Choice, ReasoningPart, Reply, TextPart, VendorData, read_request

pytestmark = pytest.mark.slow

THOUGHT = ReasoningPart("Hm.", vendor=VendorData("anthropic", {"signature": "c2ln"}))
REPLY = Reply(dialect="anthropic", choices=(Choice(0, (THOUGHT, TextPart("So."))),))


@pytest.mark.parametrize(
    ("name", "profile", "keeps_it"),
    [
        ("gpt-6.1-sol", None, True),
        ("claude", None, False),
        ("claude", {"openai_supports_encrypted_reasoning_content": True}, True),
    ],
)
def test_it_keeps_the_token_if_the_profile_has_encrypted_reasoning(name, profile, keeps_it):
    pydantic_ai = pytest.importorskip("pydantic_ai")
    import httpx2
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    requests = []

    def endpoint(request):
        requests.append(read_request("openai-responses", request.content))
        return httpx2.Response(200, json=requests[-1].writer(created=1).whole(REPLY))

    async def two_turns():
        http = httpx2.AsyncClient(transport=httpx2.MockTransport(endpoint))
        async with AsyncOpenAI(
            base_url="http://127.0.0.1/v1", api_key="x", http_client=http
        ) as sdk:
            provider = OpenAIProvider(openai_client=sdk)
            agent = pydantic_ai.Agent(
                OpenAIResponsesModel(name, provider=provider, profile=profile)
            )
            first = await agent.run("Hi")
            await agent.run("And then?", message_history=first.all_messages())

    asyncio.run(two_turns())
    answers = [message for message in requests[1].messages if message["role"] == "assistant"]
    vendors = [part.vendor for answer in answers for part in answer["content"]]
    assert (THOUGHT.vendor in vendors) == keeps_it
