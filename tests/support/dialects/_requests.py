"""What several dialects share in reading and checking the body of a request."""

from ..searching import objects_in, values_at

TOOL_NAME = "[A-Za-z0-9_-]{1,64}"


def of_type(body, kind, key):
    """The value at `key` in each object whose "type" is `kind`."""
    return [found[key] for found in objects_in(body) if found.get("type") == kind]


def listed_calls(body):
    return [call for calls in values_at(body, "tool_calls") for call in calls]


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
