"""Fits a request to a model's rules, for any dialect.

What the model can't take is refused if that would change the answer, asked for in words where
words can ask for it, and left out if it is only a hint.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import attrs

from .. import schema as schemas  # Its functions load on first use. Plain chat needs none.
from .._errors import MisuseError
from .._reply import TextPart
from .._subset import Subset
from ..dialects import Dialect
from ..prompt import (
    REASONING_LEVELS,
    AssistantTurn,
    CacheMark,
    MediaPart,
    Options,
    OutputSchema,
    Prompt,
    Rules,
    Tool,
    ToolTurn,
    Turn,
    UserTurn,
    check_json,
)

if TYPE_CHECKING:
    from ..schema import Rewrite

T = TypeVar("T")

_DEFAULT_ANSWER_TOOL = "answer"
_MOST_CACHE_MARKS = 4  # At Anthropic, Bedrock and OpenAI alike.
_OBJECT_ROOT = Subset(object_root=True)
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
    # Read even if overridden, so that an unsupported type is refused before the request.
    json_schema = None if schema is None else schemas.as_schema(schema).json_schema()
    verbatim = options.response_schema is not None
    if options.response_schema is not None:
        json_schema = dict(options.response_schema)
        check_json(json_schema, "response_schema")
    if answer_tool is None and options.schema_mode == "tool" and (verbatim or schema is not None):
        answer_tool = _DEFAULT_ANSWER_TOOL

    _check_media(prompt, dialect)
    prompt = _set_apart_from_results(prompt)
    has_tools = bool(options.tools or answer_tool or (options.extra_body or {}).get("tools"))
    prompt, refused = _set_reasoning(prompt, options, has_tools)
    prompt = _set_sampling(prompt, dialect, options, refused)
    native = answer_tool is None and json_schema is not None and options.schema_mode == "native"
    prompt, prefix = _set_prefill(prompt, refused, native)

    rewrite = None
    if json_schema is not None and answer_tool is None:
        if not native or (has_tools and not prompt.rules.output_beside_tools):
            prompt = _ask_in_words(prompt, json_schema, verbatim)
        elif _ends_with_prefill(prompt):
            prompt, rewrite = _ask_for_rest(prompt, dialect, json_schema, verbatim)
        else:
            prompt, rewrite = _ask_for_output(prompt, dialect, json_schema, verbatim)
    prompt, rewrites = _declare_tools(prompt, options.tools, dialect)
    if answer_tool in rewrites:
        prompt, rewrite = attrs.evolve(prompt, answer_tool=answer_tool), rewrites[answer_tool]
    elif answer_tool is not None:
        prompt, rewrite = _add_answer_tool(prompt, answer_tool, json_schema, verbatim)
    prompt = _choose_tool(prompt, options, refused)
    return Plan(_limit_cache_marks(prompt), rewrite, "" if answer_tool else prefix)


def _refusal(prompt: Prompt, what: str) -> MisuseError:
    return MisuseError(
        f"{prompt.model!r} at {prompt.host} takes no {what}. If it does by now, "
        "tell streamfold with Model.with_rules"
    )


# Content


def _parts_of(turn: Turn) -> Iterator[object]:
    if isinstance(turn, ToolTurn):
        return (part for result in turn.results for part in result.content)
    return iter(turn.parts if isinstance(turn, AssistantTurn) else turn.content)


def _check_media(prompt: Prompt, dialect: Dialect) -> None:
    for part in (part for turn in prompt.turns for part in _parts_of(turn)):
        if isinstance(part, MediaPart) and part.kind not in prompt.rules.media:
            raise _refusal(prompt, f"{part.kind} in {dialect.name}")


def _set_apart_from_results(prompt: Prompt) -> Prompt:
    """Put a word of the assistant's between tool results and a message that may not follow them."""
    turns = [prompt.turns[0]]
    for before, turn in itertools.pairwise(prompt.turns):
        if isinstance(before, ToolTurn) and isinstance(turn, UserTurn):
            kinds = {part.kind if isinstance(part, MediaPart) else "text" for part in turn.content}
            if not kinds.issubset(prompt.rules.after_results):
                turns.append(AssistantTurn((TextPart("OK."),), foreign=True))
        turns.append(turn)
    return attrs.evolve(prompt, turns=tuple(turns))


def _limit_cache_marks(prompt: Prompt) -> Prompt:
    """Keep the last marks that fit. Each covers all that comes before it."""
    rules = prompt.rules
    marks = [p for turn in prompt.turns for p in _parts_of(turn) if isinstance(p, CacheMark)]
    if not marks and not any(tool.cache for tool in prompt.tools):
        return prompt
    marked: list[object] = [tool for tool in prompt.tools if tool.cache and rules.caches_tools]
    kept = {id(each) for each in (marked + marks)[-_MOST_CACHE_MARKS:] if rules.cache_field}

    def thin(parts: tuple[T, ...]) -> tuple[T, ...]:
        return tuple(p for p in parts if not isinstance(p, CacheMark) or id(p) in kept)

    def thin_turn(turn: Turn) -> Turn:
        if isinstance(turn, ToolTurn):
            return ToolTurn(tuple(attrs.evolve(r, content=thin(r.content)) for r in turn.results))
        if isinstance(turn, AssistantTurn):
            return attrs.evolve(turn, parts=thin(turn.parts))
        return attrs.evolve(turn, content=thin(turn.content))

    tools = tuple(attrs.evolve(tool, cache=id(tool) in kept) for tool in prompt.tools)
    return attrs.evolve(prompt, turns=tuple(map(thin_turn, prompt.turns)), tools=tools)


def _ends_with_prefill(prompt: Prompt) -> bool:
    """Structured output would start the value afresh, in the middle of the assistant's text."""
    last = prompt.turns[-1]
    is_unfinished = isinstance(last, AssistantTurn) and bool(last.text.strip()) and not last.paused
    return is_unfinished and prompt.rules.prefill != "ignored"


def _set_prefill(prompt: Prompt, refused: tuple[str, ...], native: bool) -> tuple[Prompt, str]:
    """Have the model go on with a last message that is its own, and give that message's text."""
    if not _ends_with_prefill(prompt):
        return prompt, ""
    *earlier, last = prompt.turns
    assert isinstance(last, AssistantTurn)
    if prompt.rules.prefill == "refused" or "prefill" in refused:
        # A schema that is enforced is surer than a request to go on.
        request, prefix = (_START_OVER, "") if native else (_GO_ON, _open_text(prompt.turns))
        return attrs.evolve(prompt, turns=(*prompt.turns, UserTurn((request,)))), prefix
    # Claude refuses a prefill that ends in white space, and other models stumble on it.
    parts = list(last.parts)
    for index in reversed(range(len(parts))):
        if isinstance(part := parts[index], TextPart):
            parts[index] = attrs.evolve(part, text=part.text.rstrip())
            if part.text.strip():
                break
    prompt = attrs.evolve(prompt, turns=(*earlier, attrs.evolve(last, parts=tuple(parts))))
    return prompt, "" if prompt.rules.prefill == "echoed" else _open_text(prompt.turns)


def _open_text(turns: tuple[Turn, ...]) -> str:
    """The text of the assistant's last messages: a prefill, and replies that went on from it."""
    texts = []
    for turn in reversed(turns):
        if not isinstance(turn, AssistantTurn):
            break
        texts.append(turn.text)
    return "".join(reversed(texts))


# Reasoning and sampling


def _set_reasoning(
    prompt: Prompt, options: Options, has_tools: bool
) -> tuple[Prompt, tuple[str, ...]]:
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
        raise _refusal(prompt, "tools in Chat Completions while it reasons; use openai-responses")
    if not reasons and rules.stale_reasoning == "dropped":
        # Only a request that reasons can ask for stale reasoning to be dropped.
        rules = attrs.evolve(rules, stale_reasoning="refused")
    prompt = attrs.evolve(prompt, rules=rules, reasoning=_nested(fields), max_tokens=cap)
    return prompt, rules.refused_while_reasoning if reasons else ()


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


def _set_sampling(
    prompt: Prompt, dialect: Dialect, options: Options, refused: tuple[str, ...]
) -> Prompt:
    taken = set(prompt.rules.settings)
    if options.stop and "stop" not in taken:
        raise _refusal(prompt, f"stop in {dialect.name}")
    if "sampling" in refused:
        taken -= {"temperature", "top_p"}
    if options.temperature is not None and not prompt.rules.top_p_beside_temperature:
        taken -= {"top_p"}
    settings = {name: getattr(options, name) for name in taken - {"parallel_tool_calls"}}
    return attrs.evolve(prompt, store=options.store, **settings)


# Tools


def _declare_tools(
    prompt: Prompt, tools: tuple[Tool, ...], dialect: Dialect
) -> tuple[Prompt, dict[str, Rewrite | None]]:
    """Also gives, for each tool's name, what a reader of its arguments must undo.

    A tool stays strict while the request's strict schemas are together within the limits.
    """
    rules = prompt.rules
    subset = _subset(dialect, rules) or Subset()
    limits = (rules.max_strict_tools, subset.max_optional_properties, subset.max_unions)
    spent: list[int] = []
    declared, rewrites = [], {}
    for tool in tools:
        sent, rewrite = _declare(tool, subset, strict=tool.strict and rules.strict_tools)
        if sent.strict and limits != (None, None, None):
            spent = spent or [0, *_complexity(prompt.output.json_schema if prompt.output else {})]
            total = [a + b for a, b in zip(spent, (1, *_complexity(sent.parameters)), strict=True)]
            if all(most is None or used <= most for used, most in zip(total, limits, strict=True)):
                spent = total
            else:
                sent, rewrite = _declare(tool, subset, strict=False)
        declared.append(sent)
        rewrites[tool.name] = rewrite if sent.strict else None
    return attrs.evolve(prompt, tools=tuple(declared)), rewrites


def _declare(tool: Tool, subset: Subset, *, strict: bool) -> tuple[Tool, Rewrite]:
    given = tool.parameters
    if given is None:
        given = {"type": "object", "properties": {}}
        given |= {"additionalProperties": False} if strict else {}
    # A JSON Schema is only sent here, so it needs no validator to be installed.
    json_schema = given if isinstance(given, dict) else schemas.as_schema(given).json_schema()
    check_json(json_schema, f"the schema of the tool {tool.name!r}")
    # Where objects need not be closed, strictness is a mode of the request and takes any schema.
    narrowed = strict and subset.closed_objects
    try:
        rewrite = schemas.tool_schema(json_schema or {"type": "object"}, subset, strict=narrowed)
    except MisuseError as error:
        raise MisuseError(
            f"the parameters of the tool {tool.name!r} must describe one object: {error}"
        ) from None
    strict = rewrite.strict if narrowed else strict
    return attrs.evolve(tool, parameters=rewrite.json_schema, strict=strict), rewrite


def _complexity(json_schema: Any) -> tuple[int, int]:
    """The optional properties and the unions in a schema."""
    optional = unions = 0
    pending = [json_schema]
    while pending:
        node = pending.pop()
        properties = node.get("properties", {})
        optional += len(properties.keys() - set(node.get("required", ())))
        unions += "anyOf" in node or isinstance(node.get("type"), list)
        below = [*properties.values(), *node.get("$defs", {}).values(), *node.get("anyOf", ())]
        pending += [each for each in (*below, node.get("items")) if isinstance(each, dict)]
    return optional, unions


def _choose_tool(prompt: Prompt, options: Options, refused: tuple[str, ...]) -> Prompt:
    asked = options.tool_choice
    answer = next((tool for tool in prompt.tools if tool.name == prompt.answer_tool), None)
    wanted = answer if asked is None else _read_choice(asked, prompt.tools)
    if answer and wanted not in (answer, "auto", "required"):
        raise MisuseError(f"tool_choice={asked!r} rules out a call to {answer.name!r}")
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
    asked: str, tools: tuple[Tool, ...]
) -> Literal["auto", "none", "required"] | Tool | None:
    match asked:
        case "auto" | "none" | "required" if tools:
            return asked
        case "auto" | "none":
            return None  # Vendors refuse a choice among no tools.
    for tool in tools:
        if tool.name == asked:
            return tool
    names = ", ".join(tool.name for tool in tools) or "none"
    raise MisuseError(f"tool_choice is {asked!r}, but the tools are: {names}")


# The answer's schema


def _subset(dialect: Dialect, rules: Rules) -> Subset | None:
    if dialect.subset is None or not rules.anchored_patterns:
        return dialect.subset
    return attrs.evolve(dialect.subset, anchored_patterns=True)


def _add_answer_tool(
    prompt: Prompt, name: str, json_schema: dict[str, Any] | None, verbatim: bool
) -> tuple[Prompt, Rewrite | None]:
    tool = Tool(name, json_schema, description="Give the final answer.")
    rewrite = None
    if not verbatim:
        rewrite = schemas.rewrite_schema(json_schema or {"type": "object"}, _OBJECT_ROOT)
        subset = Subset(anchored_patterns=prompt.rules.anchored_patterns)
        wrapped = attrs.evolve(tool, parameters=rewrite.json_schema)
        tool, _ = _declare(wrapped, subset, strict=False)
        rewrite = attrs.evolve(rewrite, json_schema=tool.parameters)
    return attrs.evolve(prompt, tools=(*prompt.tools, tool), answer_tool=name), rewrite


def _ask_for_output(
    prompt: Prompt, dialect: Dialect, json_schema: dict[str, Any], verbatim: bool
) -> tuple[Prompt, Rewrite | None]:
    rules = prompt.rules
    subset = _subset(dialect, rules)
    if subset is None or rules.structured_output == "none":
        return _ask_in_words(prompt, json_schema, verbatim), None
    if rules.structured_output == "json":
        # JSON mode writes only objects.
        wrapped = None if verbatim else schemas.rewrite_schema(json_schema, _OBJECT_ROOT)
        prompt = prompt.with_schema_instruction(wrapped.json_schema if wrapped else json_schema)
        return attrs.evolve(prompt, json_mode=True), wrapped
    rewrite = schemas.rewrite_schema(json_schema, subset)
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", str(json_schema.get("title", "")))[:64].strip("_")
    name = name or "response"
    if verbatim:
        strict = rewrite.strict and rewrite.json_schema == json_schema
        return attrs.evolve(prompt, output=OutputSchema(name, json_schema, strict)), None
    if dialect.strict_only and not rewrite.strict:
        return _ask_in_words(prompt, json_schema, verbatim), None
    output = OutputSchema(name, rewrite.json_schema, rewrite.strict)
    return attrs.evolve(prompt, output=output), rewrite


def _ask_for_rest(
    prompt: Prompt, dialect: Dialect, json_schema: dict[str, Any], verbatim: bool
) -> tuple[Prompt, Rewrite | None]:
    """A reply that was cut off under structured output has begun with that output's wrapper."""
    _, rewrite = _ask_for_output(prompt, dialect, json_schema, verbatim)
    last = prompt.turns[-1]
    if rewrite and rewrite.wrapper and isinstance(last, AssistantTurn) and not last.foreign:
        opening = rf'\s*{{\s*"{re.escape(rewrite.wrapper)}"'
        if re.match(opening, _open_text(prompt.turns)):
            return prompt.with_schema_instruction(rewrite.json_schema), rewrite
    return _ask_in_words(prompt, json_schema, verbatim), None


def _ask_in_words(prompt: Prompt, json_schema: dict[str, Any], verbatim: bool) -> Prompt:
    """Even here a union's tags are made required, or an answer could leave its branch open."""
    shown = json_schema if verbatim else schemas.rewrite_schema(json_schema, Subset()).json_schema
    return prompt.with_schema_instruction(shown)
