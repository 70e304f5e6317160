"""One conversation in each format, and values to damage it with."""

PNG = "data:image/png;base64,AAAA"
ASK = {"role": "user", "content": "Hi"}
FUNCTION = {"id": "c1", "type": "function", "function": {"name": "f", "arguments": '{"a":1}'}}
HISTORIES = {
    "openai-chat": [
        {
            "role": "user",
            "content": [
                {"type": "text", "text": "Hi"},
                {"type": "image_url", "image_url": {"url": PNG}},
            ],
        },
        {"role": "assistant", "content": "So", "refusal": None, "tool_calls": [FUNCTION]},
        {"role": "tool", "tool_call_id": "c1", "content": "1"},
    ],
    "anthropic": [
        {
            "role": "user",
            "content": [
                {"type": "text", "text": "Hi"},
                {
                    "type": "image",
                    "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"},
                },
            ],
        },
        {
            "role": "assistant",
            "content": [
                {"type": "text", "text": "So", "citations": None},
                {"type": "tool_use", "id": "c1", "name": "f", "input": {"a": 1}},
            ],
        },
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": "1"}]},
    ],
    "openai-responses": [
        {
            "role": "user",
            "content": [
                {"type": "input_text", "text": "Hi"},
                {"type": "input_image", "image_url": PNG},
            ],
        },
        {
            "type": "reasoning",
            "summary": [],
            "encrypted_content": "streamfold1.eyJlbnRyaWVzIjpbXX0=",
        },
        {"role": "assistant", "content": [{"type": "output_text", "text": "So"}]},
        {"type": "function_call", "call_id": "c1", "name": "f", "arguments": '{"a":1}'},
        {"type": "function_call_output", "call_id": "c1", "output": "1"},
    ],
    "vercel-ui": [
        {
            "role": "user",
            "parts": [
                {"type": "text", "text": "Hi"},
                {"type": "file", "mediaType": "image/png", "url": PNG},
            ],
        },
        {
            "role": "assistant",
            "parts": [
                {"type": "step-start"},
                {"type": "text", "text": "So"},
                {"type": "data-weather", "data": {}},
                {
                    "type": "tool-f",
                    "toolCallId": "c1",
                    "state": "output-available",
                    "input": {"a": 1},
                    "output": 1,
                },
            ],
        },
    ],
    "ag-ui": [
        {
            "role": "user",
            "content": [
                {"type": "text", "text": "Hi"},
                {
                    "type": "image",
                    "source": {"type": "data", "value": "AAAA", "mimeType": "image/png"},
                },
            ],
        },
        {"id": "1", "role": "assistant", "content": "So"},
        {"id": "2", "role": "assistant", "toolCalls": [FUNCTION]},
        {"id": "3", "role": "activity", "content": {}},
        {"id": "4", "role": "tool", "toolCallId": "c1", "content": "1"},
    ],
}

JUNK = [None, "", " ", "x", "\ud83d", "user", "assistant", "text", 0, float("nan"), True, {}]
JUNK += [[], [None], ["x"], [{}], {"type": "text"}, {"signature": "\ud83d"}]


def containers_in(value):
    """The value itself, and each list or dict in it that is not empty."""
    containers = [value]
    for container in containers:
        members = container.values() if isinstance(container, dict) else container
        containers += [member for member in members if isinstance(member, dict | list) and member]
    return containers
