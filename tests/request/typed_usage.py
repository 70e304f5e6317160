"""Both type checkers read this file. An ignore that is not needed is an error too."""

# pyright: reportUnnecessaryTypeIgnoreComment=true

from anthropic.types import MessageParam
from openai.types.chat import ChatCompletionMessageParam

from streamfold import Invalid, Message, Model, Reply, Rules, Tool, ToolOutput


def what_passes(model: Model, done: Invalid, reply: Reply) -> None:
    messages: list[Message] = [{"role": "user", "content": "Hi", "cache": "1h"}]
    messages += done.feedback()
    messages += [reply, ToolOutput("c1", 7), {"role": "tool", "tool_call_id": "c2", "content": 7}]
    model.request(messages, {"max_tokens": 1, "stop": "x", "tools": [Tool("t")]})
    inferred = [{"role": "user", "content": "Hi"}]
    inferred += done.feedback()
    Rules(reasoning_on={"thinking.type": "enabled"}, settings=["stop"])


def the_vendors_types(
    model: Model, chat: list[ChatCompletionMessageParam], claude: list[MessageParam]
) -> None:
    model.request(chat)
    model.request(claude)


def what_fails(model: Model) -> None:
    model.request([{"rol": "usr"}])  # type: ignore
    model.request([{"role": "usr", "content": "Hi"}])  # type: ignore
    model.request([{"role": "user", "contnet": "Hi"}])  # type: ignore
    model.request("Hi", options={"max_tokenz": 1})  # type: ignore
    model.request("Hi", options={"reasoning": "some"})  # type: ignore
