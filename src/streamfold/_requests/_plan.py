"""Fits a request to a model's rules, for any dialect.

What the model can't take is refused if that would change the answer, asked for in words where
words can ask for it, and left out if it is only a hint.
"""

import copy
import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import attrs

from .._errors import MisuseError
from .._reply import TextPart
from ..dialects import Dialect
from ..prompt import AssistantTurn, Options, Prompt, Rules, SystemTurn, Tool, UserTurn
from ..prompt._internal import OVERRIDE_HINT, REASONING_LEVELS, json_text, place_of_option

if TYPE_CHECKING:
    from ..schema import Rewrite

_SMALLEST_BUDGET = 1_024
_OFF = ("none", "disabled", "between_tools", 0)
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
    _refused: Sequence[str] = ()
    """What the model refuses because it will reason."""

    def complete(self, schema: object, answer_tool: str | None) -> None:
        """Put the options and the schemas into the prompt."""
        options = self.options
        if answer_tool is not None and not isinstance(answer_tool, str):
            raise MisuseError(f"tool must be a tool's name, not a {type(answer_tool).__name__}")
        if options.response_schema is not None:
            json_text(options.response_schema, "response_schema")
        has_schema = schema is not None or options.response_schema is not None
        if has_schema and answer_tool is None and options.schema_mode == "tool":
            answer_tool = "answer"
        as_tool, is_native = answer_tool is not None, options.schema_mode == "native"
        has_tools = bool(options.tools or as_tool or (options.extra_body or {}).get("tools"))
        if (options.tools or as_tool) and not self.prompt.rules.takes_tools:
            option = "tools" if options.tools else "tool"
            self.refuse(option, "is set, and this model calls no tools", OVERRIDE_HINT)
        self._set_reasoning(has_tools)
        self._set_sampling()
        prefill = self._set_prefill(enforced=has_schema and is_native and not as_tool)
        if has_schema or as_tool or options.tools or options.response_format is not None:
            from ._schemas import fit_schemas

            is_native = is_native and (self.prompt.rules.output_beside_tools or not has_tools)
            fit_schemas(self, schema, answer_tool, is_native, prefill)
        if self.prompt.tools or options.tool_choice is not None:
            self._choose_tool()
        self.prefix = "" if as_tool else self.prefix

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

    def _set_reasoning(self, has_tools: bool) -> None:
        prompt, rules, level = self.prompt, self.prompt.rules, self.options.reasoning
        prompt.max_tokens = self.options.max_tokens or rules.default_max_tokens
        extra = self.options.extra_body
        told = _reasons_by_extra_body(extra, rules) if extra else None
        no_tools = has_tools and "tools" in rules.refused_while_reasoning
        if no_tools and level is None and told is None and rules.reasons_by_default:
            level = "none"
        fields, reasons = _reasoning_fields(rules, level, prompt.max_tokens)
        if told is not None and told != reasons:
            fields, reasons = {}, told  # Ours would contradict the caller's own.
        if no_tools and reasons:
            self.refuse(
                "tools" if self.options.reasoning is None else "reasoning",
                "is set, and this model takes no tools in Chat Completions while it reasons",
                f"For {prompt.model!r}, use openai-responses. {OVERRIDE_HINT}",
            )
        if not reasons and rules.stale_reasoning == "dropped":
            # Only a request that reasons can ask for stale reasoning to be dropped.
            prompt.rules = attrs.evolve(rules, stale_reasoning="refused")
        prompt.reasoning = _nested(fields)
        self._refused = rules.refused_while_reasoning if reasons else ()

    def _set_sampling(self) -> None:
        options, rules = self.options, self.prompt.rules
        taken = set(rules.settings) - {"parallel_tool_calls"}
        if options.stop and "stop" not in taken:
            self.refuse("stop", "is set, and this model takes no stop", OVERRIDE_HINT)
        if "sampling" in self._refused:
            taken -= {"temperature", "top_p"}
        if options.temperature is not None and not rules.top_p_beside_temperature:
            taken -= {"top_p"}
        for name in (*taken, "store"):
            setattr(self.prompt, name, getattr(options, name))

    def _set_prefill(self, enforced: bool) -> str | None:
        """Have the model go on with a last message that is its own.

        Gives the text that the request then ends with, if it ends with the assistant's.
        """
        prompt, rule = self.prompt, self.prompt.rules.prefill
        last = next((t for t in reversed(prompt.turns) if not isinstance(t, SystemTurn)), None)
        if not isinstance(last, AssistantTurn) or last.paused or rule == "ignored":
            return None
        if last is not prompt.turns[-1] or not last.text.strip():
            request = "Go on."
        elif rule == "refused" or "prefill" in self._refused:
            # A schema that is enforced is surer than a request to go on.
            request, self.prefix = (_START_OVER, "") if enforced else (_GO_ON, _open_text(prompt))
        else:
            _strip_end(last)
            self.prefix = "" if rule == "echoed" else _open_text(prompt)
            return _open_text(prompt)
        prompt.turns += (UserTurn((request,)),)
        return None

    def _choose_tool(self) -> None:
        tools, rules, asked = self.prompt.tools, self.prompt.rules, self.options.tool_choice
        answer = next((tool for tool in tools if tool.name == self.prompt.answer_tool), None)
        place = self.prompt.places["tool_choice"] = place_of_option(self.options, "tool_choice")
        choices: dict[str | None, Any] = {None: answer, **{tool.name: tool for tool in tools}}
        if tools:
            choices |= {"auto": "auto", "none": "none", "required": "required"}
        else:  # Vendors refuse a choice among no tools.
            choices |= {"auto": None, "none": None}
        if asked not in choices:
            listed = ", ".join(tool.name for tool in tools) or "none"
            place.refuse(f"is {asked!r}, but the tools are: {listed}")
        wanted = choices[asked]
        if answer and wanted not in (answer, "auto", "required"):
            place.refuse(f"is {asked!r}, which rules out a call to {answer.name!r}")
        taken = {"none", *(() if "forced tool" in self._refused else rules.tool_choices)}
        choice = wanted
        if ("named" if isinstance(wanted, Tool) else wanted) not in (None, *taken):
            choice = "required" if wanted != "auto" and "required" in taken else None
        self.prompt.tool_choice = choice
        is_forced = choice == wanted or (choice == "required" and len(tools) == 1)
        if answer and not (is_forced and wanted == answer):
            self.tell(f"Give your answer by calling the tool {answer.name}.")
        elif not is_forced and wanted != "auto":
            what = f"the tool {wanted.name}" if isinstance(wanted, Tool) else "one of the tools"
            self.tell(f"You must call {what}.")
        if tools and "parallel_tool_calls" in rules.settings:
            self.prompt.parallel_tool_calls = self.options.parallel_tool_calls
        elif tools and self.options.parallel_tool_calls is False:
            self.tell("Call at most one tool at a time.")


def _strip_end(turn: AssistantTurn) -> None:
    """Claude refuses a prefill that ends in white space, and other models stumble on it."""
    parts = list(turn.parts)
    for index in reversed(range(len(parts))):
        if isinstance(part := parts[index], TextPart):
            parts[index] = attrs.evolve(part, text=part.text.rstrip())
            if part.text.strip():
                break
    turn.parts = tuple(parts)


def _open_text(prompt: Prompt) -> str:
    """The text of the assistant's last messages: a prefill, and replies that went on from it."""
    last = itertools.takewhile(lambda turn: isinstance(turn, AssistantTurn), reversed(prompt.turns))
    return "".join(turn.text for turn in reversed([*last]) if isinstance(turn, AssistantTurn))


def _reasoning_fields(
    rules: Rules, level: str | None, cap: int | None
) -> tuple[Mapping[str, Any], bool]:
    """The fields for a level, by their paths, and whether the model will then reason."""
    if level is None or rules.effort_field is None:
        return {}, rules.reasons_by_default
    if level == "none" and rules.reasoning_off:
        return rules.reasoning_off, False
    effort = rules.efforts[REASONING_LEVELS.index(level)]
    if isinstance(effort, int) and cap is not None and effort > max(cap // 2, _SMALLEST_BUDGET):
        effort = max(cap // 2, _SMALLEST_BUDGET)  # The answer needs room too.
    if "budget_tokens" in rules.effort_field and cap is not None and cap <= _SMALLEST_BUDGET:
        return {}, rules.reasons_by_default
    fields = {rules.effort_field: effort}
    return fields if level == "none" else {**rules.reasoning_on, **fields}, effort not in _OFF


def _nested(fields: Mapping[str, Any]) -> dict[str, Any]:
    """`{"a.b": 1, "a": {"c": 2}}` gives `{"a": {"b": 1, "c": 2}}`.

    It shares nothing with `fields`, whose values are the model's rules for every request.
    """
    root: dict[str, Any] = {}
    for path, value in fields.items():
        _put(root, path.split("."), value)
    return root


def _put(target: dict[str, Any], path: Sequence[str], value: object) -> None:
    """Set a copy of `value` at `path`. An object is merged with one that is already there."""
    key, *rest = path
    if not rest and not isinstance(value, Mapping):
        target[key] = copy.deepcopy(value)
        return
    if not isinstance(target.get(key), dict):
        target[key] = {}
    if rest:
        _put(target[key], rest, value)
    elif isinstance(value, Mapping):
        for inner_key, inner_value in value.items():
            _put(target[key], [inner_key], inner_value)


def _reasons_by_extra_body(extra: Mapping[str, Any], rules: Rules) -> bool | None:
    """Whether the vendor's own fields turn reasoning on or off, if they speak of it."""
    for path in ("thinking.type", rules.effort_field or ""):
        for value in (extra, extra.get("additionalModelRequestFields")):
            for key in path.split("."):
                value = value.get(key) if isinstance(value, Mapping) else None
            if value is not None:
                return value not in _OFF
    return None
