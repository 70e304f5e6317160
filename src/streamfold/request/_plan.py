"""Fits a request to a model's rules, for any dialect.

What the model can't take is refused if that would change the answer, asked for in words where
words can ask for it, and left out if it is only a hint.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import attrs

from .._errors import MisuseError
from .._reply import TextPart
from ..dialects import Dialect
from ..prompt import (
    OVERRIDE_HINT,
    REASONING_LEVELS,
    AssistantTurn,
    CacheMark,
    Options,
    Prompt,
    Rules,
    SystemTurn,
    Tool,
    ToolTurn,
    Turn,
    UserTurn,
    json_text,
    place_of_option,
)

if TYPE_CHECKING:
    from ..schema import Rewrite

_MOST_CACHE_MARKS = 4  # At Anthropic, Bedrock and OpenAI alike.
_SMALLEST_BUDGET = 1_024
_OFF = ("none", "disabled", "between_tools", 0)
_GO_ON = "Go on from the exact character at which your last message stops. Repeat none of it."
_START_OVER = "Give your whole answer, from its start."


@attrs.frozen
class Plan:
    """The prompt to encode, and what the reader of its answer must know."""

    prompt: Prompt
    rewrite: Rewrite | None
    prefix: str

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


def plan_request(
    dialect: Dialect, prompt: Prompt, options: Options, schema: object, answer_tool: str | None
) -> Plan:
    """Complete a prompt that so far has only its model, its rules and its turns."""
    if answer_tool is not None and not isinstance(answer_tool, str):
        raise MisuseError(f"tool must be a tool's name, not a {type(answer_tool).__name__}")
    if options.response_schema is not None:
        json_text(options.response_schema, "response_schema")
    has_schema = schema is not None or options.response_schema is not None
    as_tool = answer_tool is not None or (has_schema and options.schema_mode == "tool")
    has_tools = bool(options.tools or as_tool or (options.extra_body or {}).get("tools"))
    prompt, refused = _set_reasoning_and_sampling(prompt, options, has_tools)
    enforced = has_schema and not as_tool and options.schema_mode == "native"
    prompt, prefix = _set_prefill(prompt, refused, enforced)

    rewrite = None
    if has_schema or as_tool or options.tools or options.response_format is not None:
        from ._schemas import fit_schemas

        if has_tools and not prompt.rules.output_beside_tools and not as_tool:
            options = attrs.evolve(options, schema_mode="prompt")
        prefill = _open_text(prompt.turns) if _ends_with_prefill(prompt) else None
        prompt, rewrite = fit_schemas(dialect, prompt, options, schema, answer_tool, prefill)
    if prompt.tools or options.tool_choice is not None:
        prompt = _choose_tool(prompt, options, refused)
    return Plan(_limit_cache_marks(prompt), rewrite, "" if as_tool else prefix)


# Cache marks


def _parts_of(turn: Turn) -> tuple[object, ...] | list[object]:
    if isinstance(turn, ToolTurn):
        return [part for result in turn.results for part in result.content]
    return turn.parts if isinstance(turn, AssistantTurn) else turn.content


def _limit_cache_marks(prompt: Prompt) -> Prompt:
    """Keep the last marks that fit. Each covers all that comes before it."""
    rules = prompt.rules
    # A cached prefix has the tools first, then the system's text, and then the rest.
    turns = sorted(prompt.turns, key=_is_spoken) if rules.cache_field else []
    asked = [p.ttl or True for turn in turns for p in _parts_of(turn) if type(p) is CacheMark]
    asked[:0] = [tool.cache for tool in prompt.tools if tool.cache]
    if not asked:
        return prompt
    kept = _fitted_marks(asked, rules)

    def thin(parts: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(filter(None, [next(kept) if type(p) is CacheMark else p for p in parts]))

    def thin_turn(turn: Turn) -> Turn:
        if CacheMark not in map(type, _parts_of(turn)):
            return turn
        if isinstance(turn, ToolTurn):
            return ToolTurn(tuple(attrs.evolve(r, content=thin(r.content)) for r in turn.results))
        if isinstance(turn, AssistantTurn):
            return attrs.evolve(turn, parts=thin(turn.parts))
        return attrs.evolve(turn, content=thin(turn.content))

    tools = list(prompt.tools)
    for index, tool in enumerate(tools):
        if tool.cache:
            mark = next(kept)
            cache = mark is not None and rules.caches_tools and (mark.ttl or True)
            tools[index] = attrs.evolve(tool, cache=cache)
    thinned = {id(turn): thin_turn(turn) for turn in turns}
    turns = [thinned.get(id(turn), turn) for turn in prompt.turns]
    return attrs.evolve(prompt, turns=tuple(turns), tools=tuple(tools))


def _fitted_marks(asked: list[bool | str], rules: Rules) -> Iterator[CacheMark | None]:
    """Claude keeps a prefix for five minutes or an hour, and no longer than a shorter prefix."""
    is_long = [isinstance(t, str) and (t[-1] == "h" or int(t[:-1]) > 5) for t in asked]
    last_long = max((index for index, long in enumerate(is_long) if long), default=-1)
    for index, ttl in enumerate(asked):
        if index < len(asked) - _MOST_CACHE_MARKS or not rules.cache_field:
            yield None
        elif rules.cache_ttl and (index <= last_long or ttl is not True):
            yield CacheMark("1h" if index <= last_long else "5m")
        else:
            yield CacheMark()


# A last message that is the assistant's


def _is_spoken(turn: Turn) -> bool:
    return not isinstance(turn, SystemTurn)


def _ends_with_prefill(prompt: Prompt) -> bool:
    """Structured output would start the value afresh, in the middle of the assistant's text."""
    last = prompt.turns[-1]
    is_unfinished = isinstance(last, AssistantTurn) and bool(last.text.strip()) and not last.paused
    return is_unfinished and prompt.rules.prefill != "ignored"


def _set_prefill(prompt: Prompt, refused: Sequence[str], enforced: bool) -> tuple[Prompt, str]:
    """Have the model go on with a last message that is its own, and give that message's text."""
    last = next(filter(_is_spoken, reversed(prompt.turns)), None)
    if not isinstance(last, AssistantTurn) or last.paused or prompt.rules.prefill == "ignored":
        return prompt, ""
    if not _ends_with_prefill(prompt):  # It has no text, or a system message follows it.
        return attrs.evolve(prompt, turns=(*prompt.turns, UserTurn(("Go on.",)))), ""
    if prompt.rules.prefill == "refused" or "prefill" in refused:
        # A schema that is enforced is surer than a request to go on.
        request, prefix = (_START_OVER, "") if enforced else (_GO_ON, _open_text(prompt.turns))
        return attrs.evolve(prompt, turns=(*prompt.turns, UserTurn((request,)))), prefix
    # Claude refuses a prefill that ends in white space, and other models stumble on it.
    parts = list(last.parts)
    for index in reversed(range(len(parts))):
        if isinstance(part := parts[index], TextPart):
            parts[index] = attrs.evolve(part, text=part.text.rstrip())
            if part.text.strip():
                break
    turns = (*prompt.turns[:-1], attrs.evolve(last, parts=tuple(parts)))
    prefix = "" if prompt.rules.prefill == "echoed" else _open_text(turns)
    return attrs.evolve(prompt, turns=turns), prefix


def _open_text(turns: tuple[Turn, ...]) -> str:
    """The text of the assistant's last messages: a prefill, and replies that went on from it."""
    last = itertools.takewhile(lambda turn: isinstance(turn, AssistantTurn), reversed(turns))
    return "".join(turn.text for turn in reversed([*last]) if isinstance(turn, AssistantTurn))


# Reasoning and sampling


def _set_reasoning_and_sampling(
    prompt: Prompt, options: Options, has_tools: bool
) -> tuple[Prompt, Sequence[str]]:
    """Also gives what the model refuses because it will reason."""
    rules = prompt.rules
    cap = options.max_tokens or rules.default_max_tokens
    level = options.reasoning
    told = _reasons_by_extra_body(options.extra_body or {}, rules)
    no_tools = has_tools and "tools" in rules.refused_while_reasoning
    if no_tools and level is None and told is None and rules.reasons_by_default:
        level = "none"
    fields, reasons = _reasoning_fields(rules, level, cap)
    if told is not None and told != reasons:
        fields, reasons = {}, told  # Ours would contradict the caller's own.
    if no_tools and reasons:
        place_of_option(options, "tools" if options.reasoning is None else "reasoning").refuse(
            "is set, and this model takes no tools in Chat Completions while it reasons",
            f"For {prompt.model!r}, use openai-responses. {OVERRIDE_HINT}",
        )
    if not reasons and rules.stale_reasoning == "dropped":
        # Only a request that reasons can ask for stale reasoning to be dropped.
        rules = attrs.evolve(rules, stale_reasoning="refused")
    refused = rules.refused_while_reasoning if reasons else ()
    settings = {"max_tokens": cap, "store": options.store, **_sampling(rules, options, refused)}
    return attrs.evolve(prompt, rules=rules, reasoning=_nested(fields), **settings), refused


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


def _reasons_by_extra_body(extra: Mapping[str, Any], rules: Rules) -> bool | None:
    """Whether the vendor's own fields turn reasoning on or off, if they speak of it."""
    for path in ("thinking.type", rules.effort_field or ""):
        for value in (extra, extra.get("additionalModelRequestFields")):
            for key in path.split("."):
                value = value.get(key) if isinstance(value, Mapping) else None
            if value is not None:
                return value not in _OFF
    return None


def _nested(fields: Mapping[str, Any]) -> dict[str, Any]:
    root: dict[str, Any] = {}
    for path, value in fields.items():
        *parents, last = path.split(".")
        target = root
        for key in parents:
            target = target.setdefault(key, {})
        target[last] = value
    return root


def _sampling(rules: Rules, options: Options, refused: Sequence[str]) -> dict[str, Any]:
    taken = set(rules.settings) - {"parallel_tool_calls"}
    if options.stop and "stop" not in taken:
        place_of_option(options, "stop").refuse(
            "is set, and this model takes no stop", OVERRIDE_HINT
        )
    if "sampling" in refused:
        taken -= {"temperature", "top_p"}
    if options.temperature is not None and not rules.top_p_beside_temperature:
        taken -= {"top_p"}
    return {name: getattr(options, name) for name in taken}


# The choice of a tool


def _choose_tool(prompt: Prompt, options: Options, refused: Sequence[str]) -> Prompt:
    asked = options.tool_choice
    answer = next((tool for tool in prompt.tools if tool.name == prompt.answer_tool), None)
    wanted = answer if asked is None else _read_choice(options, prompt.tools)
    if answer and wanted not in (answer, "auto", "required"):
        place = place_of_option(options, "tool_choice")
        place.refuse(f"is {asked!r}, which rules out a call to {answer.name!r}")
    taken = {"none", *(() if "forced tool" in refused else prompt.rules.tool_choices)}
    choice = wanted
    if ("named" if isinstance(wanted, Tool) else wanted) not in (None, *taken):
        choice = "required" if wanted != "auto" and "required" in taken else None
    is_forced = choice == wanted or (choice == "required" and len(prompt.tools) == 1)
    if answer and not (is_forced and wanted == answer):
        prompt = prompt.with_instruction(f"Give your answer by calling the tool {answer.name}.")
    elif not is_forced and wanted != "auto":
        what = f"the tool {wanted.name}" if isinstance(wanted, Tool) else "one of the tools"
        prompt = prompt.with_instruction(f"You must call {what}.")
    parallel = options.parallel_tool_calls if prompt.tools else None
    if "parallel_tool_calls" not in prompt.rules.settings:
        if parallel is False:
            prompt = prompt.with_instruction("Call at most one tool at a time.")
        parallel = None
    return attrs.evolve(prompt, tool_choice=choice, parallel_tool_calls=parallel)


def _read_choice(
    options: Options, tools: tuple[Tool, ...]
) -> Literal["auto", "none", "required"] | Tool | None:
    asked, names = options.tool_choice, [tool.name for tool in tools]
    match asked:
        case "auto" | "none" | "required" if tools:
            return asked
        case "auto" | "none":
            return None  # Vendors refuse a choice among no tools.
    if asked is None or asked not in names:
        listed = ", ".join(names) or "none"
        place_of_option(options, "tool_choice").refuse(f"is {asked!r}, but the tools are: {listed}")
    return tools[names.index(asked)]
