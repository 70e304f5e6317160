"""A call's checked arguments, and the request and the reading machine that follow from them."""

from collections.abc import Iterable, Iterator, Mapping
from types import NoneType
from typing import Any

import attrs

from .._base.limits import Limits
from .._errors import MisuseError
from .._reading.objects import ObjectStream
from .._reading.replies import ReplyStream, ResponseMachine
from .._requests import Model, Request, RetryPolicy, Timeouts
from ..prompt import Options, as_options
from ._custom import check_custom_model, describe_answer
from ._keywords import ObjectKeywords, ReplyKeywords

_DEFAULT_TIMEOUTS = Timeouts()
_NO_TIMEOUTS = Timeouts(connect=None, silence=None, progress=None)
_KINDS: dict[str, tuple[type, ...]] = {
    "system": (str, NoneType),
    "tool": (str, NoneType),
    "limits": (Limits,),
    "timeouts": (Timeouts,),
}


@attrs.define(repr=False, kw_only=True)
class CallPlan:
    """The checked arguments of a call, and its conversation. Those of `drive` are the defaults."""

    model: Any = None
    messages: Any = ()
    options: Options = attrs.field(default=Options())
    timeouts: Timeouts = _NO_TIMEOUTS
    retries: RetryPolicy = attrs.field(default=RetryPolicy())
    reasks: int = 0
    resumes: int = 0
    machine_keywords: dict[str, Any] = attrs.Factory(dict)
    request: Request | None = None
    """The first request for the current answer. A custom model has none."""

    @property
    def answer_tool(self) -> str | None:
        """The tool whose call holds the answer, and is not for the caller to run."""
        return self.request.tool if self.request else self.machine_keywords.get("tool")

    @property
    def reads_plain_text(self) -> bool:
        """Whether a `str` is the answer's own text, and not a body that was decoded."""
        dialect = getattr(self.model, "dialect", "text")
        return bool(getattr(dialect, "name", dialect) == "text")

    @property
    def choices(self) -> object:
        """How many choices the reply is to have, which only `extra_body` can ask for."""
        extra = self.options.extra_body or {}
        config = extra.get("generationConfig") or extra.get("generation_config")
        if isinstance(config, Mapping):
            return config.get("candidateCount") or config.get("candidate_count") or 1
        return extra.get("n") or 1

    def ask(self, messages: Any) -> None:
        """Plan the next answer. The last list stays as it is, since a custom model may keep it."""
        self.messages = messages
        if isinstance(self.model, Model):
            self.request = self.request_for(messages)

    def request_for(self, messages: Any) -> Request:
        model: Model = self.model
        schema = self.machine_keywords.get("schema")
        tool = self.machine_keywords.get("tool")
        return model.request(messages, self.options, schema=schema, tool=tool)

    def build_machine(self) -> ResponseMachine[Any]:
        keywords = {**self.machine_keywords, "dialect": getattr(self.model, "dialect", "text")}
        keywords["tools"] = self.options.tools
        if "schema" not in keywords:
            return ReplyStream(**keywords)
        request = self.request
        if request is not None:
            keywords |= {"tool": request.tool, "rewrite": request.rewrite, "prefix": request.prefix}
        return ObjectStream(**keywords)


def make_plan(
    model: Any, messages: Any, environ: Mapping[str, str] = {}, **keywords: Any
) -> CallPlan:
    """Raises `MisuseError` for a bad argument, and `TypeError` for an unknown one."""
    _check_keywords(keywords)
    if isinstance(keywords.get("watch"), Iterator):  # It would be empty for the second answer.
        keywords["watch"] = list(keywords["watch"])
    system = keywords.pop("system", None)
    continuations = keywords.pop("continuations", 8)
    plan = CallPlan(
        options=as_options(keywords.pop("options", None)),
        timeouts=keywords.pop("timeouts", _DEFAULT_TIMEOUTS),
        retries=_as_policy(keywords.pop("retries", 2)),
        reasks=_as_count(keywords.pop("reasks", 0), "reasks"),
        resumes=_as_count(keywords.pop("resumes", 0), "resumes"),
        machine_keywords=keywords,  # All that are left.
    )
    if system:
        messages = [{"role": "system", "content": system}, *as_list(messages)]
    elif (plan.reasks or plan.resumes) and not isinstance(messages, str):
        messages = as_list(messages)  # The caller may go on to change its own list.

    if isinstance(model, str):
        model = Model.from_string(model, environ)
    if isinstance(model, Model):
        plan.model = model.with_environ(environ)
        plan.machine_keywords["continuations"] = continuations
    else:
        _use_custom_model(plan, model)
    plan.ask(messages)
    return plan


def as_list(messages: Any) -> list[Any]:
    if isinstance(messages, str):
        return [{"role": "user", "content": messages}]
    if isinstance(messages, Mapping) or not isinstance(messages, Iterable):
        raise MisuseError(f"messages must be a str or a list, not {type(messages).__name__}")
    return list(messages)


def _check_keywords(keywords: Mapping[str, object]) -> None:
    known = ObjectKeywords if "schema" in keywords else ReplyKeywords
    for name, given in keywords.items():
        if name != "schema" and name not in known.__optional_keys__:
            names = ", ".join(known.__annotations__)
            raise TypeError(f"unexpected keyword argument {name!r}; this call takes {names}")
        kinds = _KINDS.get(name)
        if kinds is not None and not isinstance(given, kinds):
            raise MisuseError(f"{name} must be a {kinds[0].__name__}, not {type(given).__name__}")


def _as_policy(retries: Any) -> RetryPolicy:
    return retries if isinstance(retries, RetryPolicy) else RetryPolicy(retries)


def _as_count(given: object, name: str) -> int:
    if type(given) is not int or given < 0:
        raise MisuseError(f"{name} must be an integer, 0 or more, not {given!r}")
    return given


def _use_custom_model(plan: CallPlan, model: Any) -> None:
    check_custom_model(model)
    plan.model = model
    schema = plan.machine_keywords.get("schema", Any)
    plan.options = describe_answer(plan.options, schema, plan.answer_tool)
    if getattr(model, "takes_timeouts", False) is not True:
        # These three have defaults that are meant for HTTP. A custom model may take any time.
        plan.timeouts = attrs.evolve(plan.timeouts, connect=None, silence=None, progress=None)
