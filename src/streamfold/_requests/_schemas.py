"""Fits a request's schemas to a model, and asks for the answer. `_tool_schemas` does the tools.

Plain chat never imports this module, and so never loads the code for schemas.
"""

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any

import attrs
from msgspec import structs

from .._base.subset import Subset
from .._errors import MisuseError
from ..prompt import AssistantTurn, OutputSchema
from ..schema import Rewrite, as_schema, rewrite_schema
from ..schema._internal import outline
from ._plan import RequestPlan
from ._tool_schemas import add_answer_tool, declare_tools

_OBJECT_ROOT = Subset(object_root=True)

# A subset is part of each rewrite's key, and one that is kept is hashed and compared for free.
_kept_subset: Callable[..., Subset] = functools.lru_cache(maxsize=64)(Subset)


def fit_schemas(
    plan: RequestPlan, schema: object, tool: str | None, is_native: bool, prefill: str | None
) -> None:
    """`is_native` allows structured output. `prefill` is the text that the answer continues."""
    # Read even if overridden, so that an unsupported type is refused before the request.
    answer = None if schema is None else as_schema(schema).json_schema()
    lenient = _lenient_subset(plan, has_answer=answer is not None)
    subset = _strict_subset(plan.dialect.subset, lenient, tuple(plan.prompt.rules.refused_keywords))
    if tool is None:
        is_enforced = is_native and plan.prompt.rules.structured_output != "none"
        _ask(plan, subset if is_enforced else None, lenient, answer, prefill)
    declare_tools(plan, subset or lenient, tool)
    if tool is not None and plan.prompt.answer_tool is None:
        add_answer_tool(plan, tool, answer, lenient)


def _lenient_subset(plan: RequestPlan, *, has_answer: bool) -> Subset:
    """What the model's server asks of every schema, strict or not."""
    rules = plan.prompt.rules
    max_list_items = rules.max_list_items
    if max_list_items is not None:
        # The limit is the whole request's, so each schema gets an equal share.
        has_answer = has_answer or plan.options.response_format is not None
        max_list_items //= max(1, len(plan.prompt.tools) + has_answer)
    return _kept_subset(
        anchored_patterns=rules.anchored_patterns,
        local_grammar=rules.local_grammar,
        max_list_items=max_list_items,
    )


@functools.lru_cache(maxsize=64)
def _strict_subset(
    subset: Subset | None, lenient: Subset, refused_keywords: tuple[str, ...]
) -> Subset | None:
    """The dialect's subset, if it has structured output, narrowed by the model's rules."""
    if subset is None:
        return None
    keywords = subset.keywords
    if keywords is not None:
        keywords -= set(refused_keywords)
    has_own_limit = lenient.max_list_items is None
    return attrs.evolve(
        subset,
        keywords=keywords,
        anchored_patterns=subset.anchored_patterns or lenient.anchored_patterns,
        local_grammar=subset.local_grammar or lenient.local_grammar,
        max_list_items=subset.max_list_items if has_own_limit else lenient.max_list_items,
    )


def _ask(
    plan: RequestPlan,
    subset: Subset | None,
    lenient: Subset,
    answer: dict[str, Any] | None,
    prefill: str | None,
) -> None:
    """Ask for the answer as text. Here and below, with no subset it can only be asked in words."""
    options = plan.options
    # Structured output would start the value afresh, in the middle of the assistant's text.
    unless_continued = subset if prefill is None else None
    if options.response_schema is not None:
        _ask_verbatim(plan, unless_continued, dict(options.response_schema))
    elif answer is not None:
        _ask_for_answer(plan, subset, answer, prefill)
    elif options.response_format is not None:
        _ask_for_format(plan, unless_continued, lenient, options.response_format)


def _ask_for_answer(
    plan: RequestPlan, subset: Subset | None, answer: dict[str, Any], prefill: str | None
) -> None:
    rewrite = _for_output(plan, subset, answer)
    if rewrite is None:
        _ask_in_words(plan, answer)
    elif prefill is None:
        _set_output(plan, answer, rewrite.json_schema, rewrite.strict)
        plan.rewrite = rewrite
    else:
        if _began_with_wrapper(plan, rewrite.wrapper, prefill):
            plan.rewrite = rewrite
        _ask_in_words(plan, answer)


def _began_with_wrapper(plan: RequestPlan, wrapper: str | None, prefill: str) -> bool:
    """A reply that was cut off under structured output has begun with that output's wrapper."""
    last = plan.prompt.turns[-1]
    is_own_reply = isinstance(last, AssistantTurn) and not last.foreign
    if wrapper is None or not is_own_reply:
        return False
    return re.match(rf'\s*{{\s*"{re.escape(wrapper)}"', prefill) is not None


def _ask_verbatim(plan: RequestPlan, subset: Subset | None, answer: dict[str, Any]) -> None:
    if subset is None:
        plan.prompt = plan.prompt.with_schema_instruction(answer)
    else:
        rewrite = rewrite_schema(answer, subset)
        _set_output(plan, answer, answer, rewrite.strict and rewrite.json_schema == answer)


def _ask_for_format(
    plan: RequestPlan, subset: Subset | None, lenient: Subset, asked: str | Mapping[str, Any]
) -> None:
    """The text goes to a client as it is, so no rewrite may wrap it or add nulls to it."""
    if isinstance(asked, str):
        plan.tell("Answer with one JSON object and nothing else.")
        plan.prompt.json_mode = subset is not None
        return
    answer = dict(asked)
    try:
        rewrite = _for_output(plan, subset, answer)
        if rewrite is None or rewrite.wrapper:
            _ask_in_words(plan, answer)
        elif rewrite.nullable_source:
            _set_output(plan, answer, rewrite_schema(answer, lenient).json_schema, strict=False)
        else:
            _set_output(plan, answer, rewrite.json_schema, rewrite.strict)
    except MisuseError as error:
        plan.refuse("response_format", f"has a mistake: {error}")


def _for_output(plan: RequestPlan, subset: Subset | None, answer: dict[str, Any]) -> Rewrite | None:
    """The schema as structured output takes it, if it does. JSON mode writes only objects."""
    if subset is None:
        return None
    if plan.prompt.rules.structured_output == "json":
        return rewrite_schema(answer, _OBJECT_ROOT)
    rewrite = rewrite_schema(answer, subset)
    return rewrite if rewrite.strict or not plan.dialect.strict_only else None


def _set_output(
    plan: RequestPlan, answer: dict[str, Any], sent: dict[str, Any], strict: bool
) -> None:
    if plan.prompt.rules.structured_output == "json":
        plan.prompt = plan.prompt.with_schema_instruction(sent)
        plan.prompt.json_mode = True
        return
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", str(answer.get("title", "")))[:64].strip("_")
    plan.prompt.output = OutputSchema(name or "response", sent, strict)
    if not plan.prompt.rules.sees_descriptions:
        _describe_fields(plan, sent)


def _describe_fields(plan: RequestPlan, sent: dict[str, Any]) -> None:
    """A local server makes only a grammar of the schema, so the model never reads it."""
    if fields := outline(sent):
        prompt = plan.prompt.with_instruction(f"Answer in JSON. What its fields mean:\n{fields}")
        # It is only a hint, so an edit that replaces the system message is not refused for it.
        plan.prompt = structs.replace(prompt, instructions=plan.prompt.instructions)


def _ask_in_words(plan: RequestPlan, answer: dict[str, Any]) -> None:
    """Even here a union's tags are made required, or an answer could leave its branch open."""
    rewrite = plan.rewrite or rewrite_schema(answer, Subset())
    plan.prompt = plan.prompt.with_schema_instruction(rewrite.json_schema)
