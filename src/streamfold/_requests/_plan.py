"""Fits a request to a model's rules, for any dialect.

What the model can't take is refused if that would change the answer, asked for in words where
words can ask for it, and left out if it is only a hint.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NoReturn, TypeAlias

import attrs

from .._errors import MisuseError
from .._reply import TextPart
from ..dialects import Dialect
from ..prompt import AssistantTurn, Options, Prompt, SystemTurn, Tool, Turn, UserTurn
from ..prompt._internal import OVERRIDE_HINT, json_text, place_of_option
from ._reasoning import Reasoning, is_turned_on_by, reasoning_at, with_effort

if TYPE_CHECKING:
    from ..schema import Rewrite

_ToolChoice: TypeAlias = Literal["auto", "none", "required"] | Tool | None

_GO_ON = "Go on from the exact character at which your last message stops. Repeat none of it."
_START_OVER = "Give your whole answer, from its start."


@attrs.define
class RequestPlan:
    """A prompt that has its model, turns and tools, and what the reader of its answer must know."""

    dialect: Dialect
    prompt: Prompt
    options: Options
    rewrite: "Rewrite | None" = None
    prefix: str = ""
    prefill: str | None = None
    _refused: Sequence[str] = ()
    """What the model refuses because it will reason."""

    def complete(self, schema: object, answer_tool: str | None) -> None:
        """Put the options and the schemas into the prompt."""
        options = self.options
        self._check_what_is_asked_for(answer_tool)
        has_schema = schema is not None or options.response_schema is not None
        if has_schema and answer_tool is None and options.schema_mode == "tool":
            answer_tool = "answer"

        declares_tools = bool(options.tools) or answer_tool is not None
        if declares_tools:
            self._check_model_takes_tools()
        self._set_reasoning(self._has_tools(answer_tool))
        self._set_sampling()
        wants_structured_output = options.schema_mode == "native" and answer_tool is None
        self.prefill = self._set_prefill(is_enforced=has_schema and wants_structured_output)
        if has_schema or declares_tools or options.response_format is not None:
            self._set_schemas(schema, answer_tool, self.prefill)
        self._set_tool_choice()
        self._set_parallel_calls()
        if answer_tool is not None:
            self.prefix = ""  # The answer is a call's arguments, which no text begins.

    def needs(self) -> dict[str, object]:
        """What must reach the model for its answer to be what the reader expects."""
        prompt = self.prompt
        needs: dict[str, object] = {
            f"what streamfold added to the system message ({text[:40]!r})": text
            for text in prompt.instructions
        }
        for tool in prompt.tools:
            if tool.name == prompt.answer_tool:
                needs[f"the tool {tool.name!r}, which gives the answer"] = tool.parameters
        if prompt.output and self.rewrite and self.rewrite.wrapper:
            needs["the schema, which wraps the answer in an object"] = prompt.output.json_schema
        if self.prefix:
            needs["the assistant's text that the answer continues"] = self.prefix
        return needs

    def tell(self, text: str) -> None:
        self.prompt = self.prompt.with_instruction(text)

    def refuse(self, option: str, reason: str, hint: str = "") -> NoReturn:
        place_of_option(self.options, option).refuse(reason, hint)

    def _check_what_is_asked_for(self, answer_tool: object) -> None:
        if answer_tool is not None and not isinstance(answer_tool, str):
            raise MisuseError(f"tool must be a tool's name, not a {type(answer_tool).__name__}")
        if self.options.response_schema is not None:
            json_text(self.options.response_schema, "response_schema")  # Refuses what is not JSON.

    def _check_model_takes_tools(self) -> None:
        if not self.prompt.rules.takes_tools:
            option = "tools" if self.options.tools else "tool"
            self.refuse(option, "is set, and this model calls no tools", OVERRIDE_HINT)

    def _has_tools(self, answer_tool: str | None) -> bool:
        """The vendor's own tools count too."""
        extra_body = self.options.extra_body or {}
        return bool(self.options.tools or answer_tool is not None or extra_body.get("tools"))

    def _set_schemas(self, schema: object, answer_tool: str | None, prefill: str | None) -> None:
        from ._schemas import fit_schemas  # Plain chat never loads the code for schemas.

        output_works = self.prompt.rules.output_beside_tools or not self._has_tools(answer_tool)
        is_native = self.options.schema_mode == "native" and output_works
        fit_schemas(self, schema, answer_tool, is_native, prefill)

    # Reasoning and sampling

    def _set_reasoning(self, has_tools: bool) -> None:
        prompt = self.prompt
        rules = prompt.rules
        prompt.max_tokens = self.options.max_tokens or rules.default_max_tokens
        must_be_off = has_tools and "tools" in rules.refused_while_reasoning
        reasoning = self._choose_reasoning(must_be_off)
        if must_be_off and reasoning.is_on:
            self.refuse(
                "tools" if self.options.reasoning is None else "reasoning",
                "is set, and this model takes no tools in Chat Completions while it reasons",
                f"For {prompt.model!r}, use openai-responses. {OVERRIDE_HINT}",
            )
        prompt.reasoning = reasoning.as_json()
        if reasoning.is_on:
            self._refused = rules.refused_while_reasoning
        elif rules.stale_reasoning == "dropped":
            # Only a request that reasons can ask for stale reasoning to be dropped.
            prompt.rules = attrs.evolve(rules, stale_reasoning="refused")

    def _choose_reasoning(self, must_be_off: bool) -> Reasoning:
        """`extra_body` has the last word, then the option, and then what the tools need."""
        rules = self.prompt.rules
        level = self.options.reasoning
        is_on_by_extra_body = is_turned_on_by(self.options.extra_body or {}, rules)
        is_left_to_us = level is None and is_on_by_extra_body is None
        if is_left_to_us and must_be_off and rules.reasons_by_default:
            level = "none"
        reasoning = reasoning_at(level, rules, self.prompt.max_tokens)
        if is_on_by_extra_body is not None and is_on_by_extra_body != reasoning.is_on:
            return Reasoning(is_on_by_extra_body)  # Our fields would contradict the caller's own.
        if self.options.effort is not None and level in (None, "none"):
            return with_effort(reasoning, self.options.effort, rules, self.prompt.max_tokens)
        return reasoning

    def _set_sampling(self) -> None:
        options = self.options
        rules = self.prompt.rules
        taken = set(rules.settings) - {"parallel_tool_calls"}
        if options.stop and "stop" not in taken:
            self.refuse("stop", "is set, and this model takes no stop", OVERRIDE_HINT)
        if "sampling" in self._refused:
            taken -= {"temperature", "top_p"}
        if options.temperature is not None and not rules.top_p_beside_temperature:
            taken -= {"top_p"}
        for name in (*taken, "store"):
            setattr(self.prompt, name, getattr(options, name))

    # A last message that is the assistant's

    def _set_prefill(self, is_enforced: bool) -> str | None:
        """Have the model go on with a last message that is its own.

        `is_enforced` says that structured output is asked for. Gives the text that the request
        then ends with, if it ends with the assistant's.
        """
        prompt = self.prompt
        rule = prompt.rules.prefill
        last = _last_spoken_turn(prompt)
        if not isinstance(last, AssistantTurn) or last.paused or rule == "ignored":
            return None
        has_text_to_continue = last is prompt.turns[-1] and last.text.strip()
        if not has_text_to_continue:
            self._add_user_turn("Go on.")
            return None
        if rule == "refused" or "prefill" in self._refused:
            self._ask_to_go_on(is_enforced)
            return None
        _strip_end(last)
        text = _open_text(prompt)
        if rule != "echoed":  # A reply that echoes the text has it already.
            self.prefix = text
        return text

    def _ask_to_go_on(self, is_enforced: bool) -> None:
        if is_enforced:  # A schema that is enforced is surer than a request to go on.
            self._add_user_turn(_START_OVER)
        else:
            self.prefix = _open_text(self.prompt)
            self._add_user_turn(_GO_ON)

    def _add_user_turn(self, text: str) -> None:
        self.prompt.turns += (UserTurn((text,)),)

    # Which tools to call

    def _set_tool_choice(self) -> None:
        """Send the nearest choice that the model takes, and ask in words for the rest."""
        if not self.prompt.tools and self.options.tool_choice is None:
            return
        self.prompt.places["tool_choice"] = place_of_option(self.options, "tool_choice")
        answer = self._tool_named(self.prompt.answer_tool)
        wanted = self._wanted_choice(answer)
        sent = self._nearest_choice(wanted)
        self.prompt.tool_choice = sent
        # Where there is one tool, to require any is to name it.
        is_as_wanted = sent == wanted or (sent == "required" and len(self.prompt.tools) == 1)
        if answer is not None:
            if wanted != answer or not is_as_wanted:
                self.tell(f"Give your answer by calling the tool {answer.name}.")
        elif not is_as_wanted and wanted != "auto":
            what = f"the tool {wanted.name}" if isinstance(wanted, Tool) else "one of the tools"
            self.tell(f"You must call {what}.")

    def _tool_named(self, name: str | None) -> Tool | None:
        return next((tool for tool in self.prompt.tools if tool.name == name), None)

    def _wanted_choice(self, answer: Tool | None) -> _ToolChoice:
        """What the option means. By default the tool that gives the answer, if any, is called."""
        asked = self.options.tool_choice
        tools = self.prompt.tools
        if asked is None:
            return answer
        if not tools and asked in ("auto", "none"):
            return None  # Vendors refuse a choice among no tools.
        choices: dict[str, _ToolChoice] = {tool.name: tool for tool in tools}
        if tools:
            choices |= {"auto": "auto", "none": "none", "required": "required"}
        if asked not in choices:
            listed = ", ".join(tool.name for tool in tools) or "none"
            self.refuse("tool_choice", f"is {asked!r}, but the tools are: {listed}")
        wanted = choices[asked]
        if answer is not None and wanted not in (answer, "auto", "required"):
            self.refuse("tool_choice", f"is {asked!r}, which rules out a call to {answer.name!r}")
        return wanted

    def _nearest_choice(self, wanted: _ToolChoice) -> _ToolChoice:
        """A named tool gives way to "required", and that to no choice at all."""
        if wanted is None or wanted == "none":
            return wanted  # A dialect with no "none" leaves the tools out.
        taken = () if "forced tool" in self._refused else self.prompt.rules.tool_choices
        kind = "named" if isinstance(wanted, Tool) else wanted
        if kind in taken:
            return wanted
        if kind == "named" and "required" in taken:
            return "required"
        return None

    def _set_parallel_calls(self) -> None:
        if not self.prompt.tools:
            return
        if "parallel_tool_calls" in self.prompt.rules.settings:
            self.prompt.parallel_tool_calls = self.options.parallel_tool_calls
        elif self.options.parallel_tool_calls is False:
            self.tell("Call at most one tool at a time.")


def _last_spoken_turn(prompt: Prompt) -> Turn | None:
    return next((turn for turn in reversed(prompt.turns) if not isinstance(turn, SystemTurn)), None)


def _strip_end(turn: AssistantTurn) -> None:
    """Claude refuses a prefill that ends in white space, and other models stumble on it."""
    parts = list(turn.parts)
    for index in reversed(range(len(parts))):
        part = parts[index]
        if isinstance(part, TextPart):
            parts[index] = attrs.evolve(part, text=part.text.rstrip())
            if part.text.strip():
                break
    turn.parts = tuple(parts)


def _open_text(prompt: Prompt) -> str:
    """The text of the assistant's last messages: a prefill, and replies that went on from it."""
    texts = []
    for turn in reversed(prompt.turns):
        if not isinstance(turn, AssistantTurn):
            break
        texts.append(turn.text)
    return "".join(reversed(texts))
