"""The example servers, in front of a real model."""

import pytest

from docs.examples.live_form.app import app_from_environ
from docs.examples.serving.endpoints import create_app
from streamfold import Model
from tests.asgi.servers import serve
from tests.asgi.support import anthropic_client
from tests.browser.harness import chromium

pytestmark = pytest.mark.live

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {"name": "weather", "description": "The weather in a city.", "input_schema": SCHEMA}


def question(city):
    return {"role": "user", "content": f"What is the weather in {city}?"}


def result(call_id, weather):
    block = {"type": "tool_result", "tool_use_id": call_id, "content": weather}
    return {"role": "user", "content": [block]}


def example(city, weather):
    """So small a model calls a tool only after it has seen that done."""
    call = {"type": "tool_use", "id": f"call_{city}", "name": "weather", "input": {"city": city}}
    return [
        question(city),
        {"role": "assistant", "content": [call]},
        result(call["id"], weather),
        {"role": "assistant", "content": f"It is {weather} in {city}."},
    ]


def test_anthropics_sdk_holds_a_tool_conversation_with_ollamas_chat_endpoint(ollama_url):
    shown = [*example("Paris", "sunny"), *example("Rome", "windy"), *example("Tokyo", "rainy")]
    messages = [*shown, question("Oslo")]
    app = create_app(Model("openai-chat", "smol", base_url=f"{ollama_url}/v1"))
    with serve(app) as url, anthropic_client(url) as client:

        def ask():
            settings = {"max_tokens": 60, "tools": [WEATHER], "extra_body": {"temperature": 0}}
            with client.messages.stream(model="smol", messages=messages, **settings) as stream:
                return stream.get_final_message()

        first = ask()
        (call,) = first.content
        assert (first.stop_reason, call.name) == ("tool_use", "weather")
        assert call.input == {"city": "Oslo"}
        assert first.usage.output_tokens > 0

        messages += [{"role": "assistant", "content": first.content}, result(call.id, "foggy")]
        second = ask()
    assert second.stop_reason == "end_turn"
    assert "foggy" in second.content[0].text


def test_the_live_form_fills_in_from_ollama(ollama_url):
    app = app_from_environ({"LIVE_FORM_MODEL": "ollama:smol", "OLLAMA_HOST": ollama_url})
    with chromium() as browser, serve(app) as url:
        page = browser.new_page()
        page.set_default_timeout(180_000)
        page.goto(url)
        page.get_by_role("button", name="Write").click()
        page.locator("#status[data-state$=valid]").wait_for()
        status = page.locator("#status").text_content()
        # The server holds the model to the schema's shape, but not to every bound.
        assert status == "Valid" or status.startswith("SchemaValidationError"), status
        assert page.locator("output[name=title]").text_content()
        assert page.locator("tbody tr").count() > 0
        assert page.locator("#source").text_content() == "ollama:smol"
