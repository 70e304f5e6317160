"""The options of a client's request. The formats differ in little but their keys."""

from collections.abc import Mapping
from typing import Any

from .._errors import MisuseError
from ..prompt import Options, Place
from ..prompt._internal import Fields
from ._client import Client
from ._posted_tools import PostedTools, schema_at
from ._refusals import refuse_what_cannot_be_passed_on

# The option for each key that needs no translation. Of two keys for one option, the later wins.
_OPTIONS = {
    "temperature": "temperature",
    "top_p": "top_p",
    "seed": "seed",
    "stop": "stop",
    "max_tokens": "max_tokens",
    "parallel_tool_calls": "parallel_tool_calls",
    "random_seed": "seed",
    "stop_sequences": "stop",
    "max_completion_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
}
# These ask for what happens anyway, so they are not listed as unread.
_USUAL_VALUES = {"store": False, "include": ["reasoning.encrypted_content"]}
_EFFORTS = {
    "none": "none",
    "minimal": "low",
    "low": "low",
    "medium": "medium",
    "high": "high",
    "xhigh": "max",
    "max": "max",
}
_THINKING_ON = ("enabled", "adaptive", "auto")
# `between_tools` is the least that some of Claude's models can think. "none" sends it to those.
_THINKING_OFF = ("disabled", "between_tools")
_CHOICES = {"auto": "auto", "none": "none", "required": "required", "any": "required"}
_NOT_PASSED_ON = "forces a hosted or built-in tool, and this server passes on only functions"
_MAX_REASON_CHARS = 100


class PostedOptions:
    """Collects the values for an `Options`, and where the client posted each."""

    def __init__(self, client: Client) -> None:
        self.tools = PostedTools(client)
        self._client = client
        self._values: dict[str, Any] = {}
        self._places: dict[tuple[str, str | None], Place] = {}
        self._is_thinking_off = False

    def read(self, body: Fields) -> None:
        """Read a body in any of the vendors' formats. Their servers take each other's keys."""
        refuse_what_cannot_be_passed_on(body)
        for key, option in _OPTIONS.items():
            self._put(option, _value_if_set(option, body.take(key)), body, key)
        output_config = body.object("output_config")
        self._read_reasoning(body, output_config)
        self._read_format(body, "response_format")
        self._read_format(body, "output_format")
        self._read_format(output_config, "format")
        self._read_format(body.object("text"), "format")
        for key, usual in _USUAL_VALUES.items():
            if body.value.get(key) == usual:
                body.ignore(key)
        self.tools.read_list(body)

    def finish(self) -> Options:
        tools = self.tools.offered()
        if not tools:
            self._values.pop("parallel_tool_calls", None)
        return Options(**self._values, tools=tools, places=self.tools.places | self._places)

    def _put(self, option: str, value: Any, holder: Fields, key: str) -> None:
        """Set an option from the field at `key`, unless the value is `None`."""
        if value is None:
            return
        try:
            Options(**{option: value})
        except MisuseError as error:
            holder.refuse(str(error).removeprefix(f"{option} ")[:_MAX_REASON_CHARS], key)
        self._values[option] = value
        self._places[option, None] = self._client.place((*holder.path, key))

    # Reasoning

    def _read_reasoning(self, body: Fields, output_config: Fields) -> None:
        """Thinking that is turned off stays off. Otherwise an effort wins over a budget."""
        for key in ("thinking", "reasoning"):
            if isinstance(body.value.get(key), Mapping):
                self._read_thinking(body, key)
        self.read_output_effort(output_config)
        self.read_reasoning_effort(body, "reasoning_effort")

    def _read_thinking(self, body: Fields, key: str) -> None:
        """Anthropic's `thinking`, or OpenAI's and OpenRouter's `reasoning`."""
        thinking = body.object(key)
        kind = thinking.text("type")
        if kind and kind not in _THINKING_ON + _THINKING_OFF:
            thinking.unknown("type", "a type of thinking")
        enabled = thinking.optional("enabled", bool)
        budget = thinking.optional("budget_tokens", int) or thinking.optional("max_tokens", int)
        if kind in _THINKING_OFF or enabled is False:
            self._put_level("none", body, key)
            self._is_thinking_off = True
        elif budget:
            self._put_level(_level_of_budget(budget), body, key)
        elif (kind or enabled) and "reasoning" not in self._values:
            self._put_level("high" if kind else "medium", body, key)
        self.read_reasoning_effort(thinking, "effort")

    def _put_level(self, level: str, holder: Fields, key: str) -> None:
        if not self._is_thinking_off:
            self._put("reasoning", level, holder, key)

    def read_reasoning_effort(self, holder: Fields, key: str) -> None:
        """OpenAI's effort, which also asks the model to reason."""
        level = _EFFORTS.get(str(holder.value.get(key)))
        if level:
            self._put_level(level, holder, key)
        if level and level == self._values["reasoning"]:
            holder.ignore(key, "summary")  # Asking for an effort asks for the summary too.

    def read_output_effort(self, output_config: Fields) -> None:
        """Anthropic's effort, which says how hard to work, and not whether to think."""
        level = _EFFORTS.get(str(output_config.value.get("effort")))
        if level and level != "none":
            is_thinking_on = self._values.get("reasoning", "none") != "none"
            self._put("reasoning" if is_thinking_on else "effort", level, output_config, "effort")
            output_config.ignore("effort")

    # The form of the answer

    def _read_format(self, holder: Fields, key: str) -> None:
        format = holder.object(key)
        kind = format.text("type")
        if kind in ("", "text"):
            return
        if kind not in ("json_schema", "json_object", "json"):
            format.unknown("type", "a format that can be passed on")
        named = format.inner()
        named.ignore("name", "strict")
        # Hugging Face's servers call it `value`.
        schema = schema_at(named, "value" if "value" in named.value else "schema")
        if schema and "description" not in schema and named.text("description"):
            schema["description"] = named.text("description")
        self._put("response_format", schema or "json", holder, key)

    # The choice of a tool

    def read_choice(self, body: Fields) -> None:
        """Call this after the history, which may declare more tools."""
        word = body.take("tool_choice")
        if isinstance(word, str):
            self._choose(_CHOICES.get(word, word), body)
            return
        choice = body.object("tool_choice")
        kind = choice.text("type")
        details = choice.inner()
        if choice.optional("disable_parallel_tool_use", bool):
            self._put("parallel_tool_calls", False, choice, "disable_parallel_tool_use")
        if kind == "allowed_tools":
            self.tools.keep_only(details.objects("tools"))
            self._choose(_read_mode(details), body)
        elif kind in ("", "function", "custom", "tool"):
            self._choose(self.tools.name_at(details), body)
        elif kind in _CHOICES:
            self._choose(_CHOICES[kind], body)
        else:
            body.refuse(_NOT_PASSED_ON, "tool_choice")

    def _choose(self, choice: str, body: Fields) -> None:
        """`choice` is "auto", "none", "required", a tool's name, or "" if the client made none."""
        names = [tool.name for tool in self.tools.offered()]
        if choice in names or (names and choice in ("auto", "none", "required")):
            self._put("tool_choice", choice, body, "tool_choice")
        elif choice not in ("", "auto", "none"):
            if self.tools.was_withdrawn(choice):
                body.refuse("asks for a tool that was removed", "tool_choice")
            if self.tools.some_were_left_out:
                # An answer made without the tool would pass for its result, such as a search's.
                body.refuse(_NOT_PASSED_ON, "tool_choice")
            body.refuse("asks for a tool that is not declared", "tool_choice")


def _read_mode(allowed_tools: Fields) -> str:
    mode = allowed_tools.text("mode") or "auto"
    if mode not in _CHOICES:
        allowed_tools.unknown("mode", "a mode")
    return _CHOICES[mode]


def _value_if_set(option: str, value: Any) -> Any:
    """`None` for each way in which clients say that they don't set an option."""
    if option == "stop" and isinstance(value, list):
        value = [text for text in value if text != ""]
    is_unlimited = option == "max_tokens" and value == -1  # As llama.cpp's clients say.
    return None if is_unlimited or value in ("", []) else value


def _level_of_budget(tokens: int) -> str:
    if tokens < 4096:
        return "low"
    return "medium" if tokens < 16384 else "high"
