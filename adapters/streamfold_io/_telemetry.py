"""Makes a call one OpenTelemetry span by the GenAI conventions.

The span holds no prompt, no answer and no error's message, which may quote either.
"""

import re
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any
from urllib.parse import urlsplit

import attrs

from streamfold import Model, ProviderError, Usage
from streamfold.call import Call

# The conventions' names for providers, by the host.
_PROVIDERS_BY_HOST = {
    r"(.+-)?aiplatform(\..+\.rep)?\.googleapis\.com": "gcp.vertex_ai",
    r"generativelanguage\.googleapis\.com": "gcp.gemini",
    r".+\.(openai|cognitiveservices)\.azure\.(com|us|cn)": "azure.ai.openai",
    r".+\.api\.cognitive\.microsoft\.com": "azure.ai.openai",
    r".+\.(services|models|inference)\.ai\.azure\.com": "azure.ai.inference",
    r"bedrock-.+\.(amazonaws\.com|api\.aws)": "aws.bedrock",
    r"api\.cohere\.(ai|com)": "cohere",
    r"api\.deepseek\.com": "deepseek",
    r"api\.groq\.com": "groq",
    r"api\.mistral\.ai": "mistral_ai",
    r"api\.perplexity\.ai": "perplexity",
    r"(.+\.)?api\.x\.ai": "x_ai",
}
_SETTINGS = ("max_tokens", "temperature", "top_p", "seed")
# By the first word of the dialect's name. For others, that name is right as it is.
_PROVIDERS_BY_DIALECT = {"bedrock": "aws.bedrock", "gemini": "gcp.gemini", "openai": "openai"}


def start_span(call: Call) -> Any:
    """`None` in a program that has not imported OpenTelemetry, and so has set up no tracing."""
    if (trace := sys.modules.get("opentelemetry.trace")) is None:
        return None
    model = call.model
    name = model.name if isinstance(model, Model) else None
    family = model.dialect.name if isinstance(model, Model) else type(model).__name__
    url = urlsplit(call.request.url if call.request else "")
    operation = "generate_content" if family == "gemini" else "chat"
    wants_json = call.wants_object or call.options.response_schema is not None
    settings = _settings_of(call)
    attributes = {
        "gen_ai.operation.name": operation,
        "gen_ai.provider.name": _provider_name(url.hostname or "", family),
        "gen_ai.request.model": name,
        "gen_ai.request.stream": True,
        **{f"gen_ai.request.{setting}": settings.get(setting) for setting in _SETTINGS},
        "gen_ai.output.type": "json" if wants_json else None,
        "server.address": url.hostname,
        "server.port": url.port or {"http": 80, "https": 443}.get(url.scheme),
    }
    return trace.get_tracer("streamfold").start_span(
        f"{operation} {name or ''}".rstrip(),
        kind=trace.SpanKind.CLIENT if call.request else trace.SpanKind.INTERNAL,
        attributes=_known(attributes),
    )


def _provider_name(host: str, family: str) -> str:
    for hosts, provider in _PROVIDERS_BY_HOST.items():
        if re.fullmatch(hosts, host):
            return provider
    return _PROVIDERS_BY_DIALECT.get(family.partition("-")[0], family)


def _settings_of(call: Call) -> Mapping[str, Any]:
    """A request has those that were sent, after they were fitted to the model."""
    if call.request is not None:
        return call.request.settings
    return attrs.asdict(call.options, recurse=False)


def as_parent(span: Any) -> Any:
    """Inside this context, other spans become children of the call's."""
    if span is None:
        return nullcontext()
    trace = sys.modules["opentelemetry.trace"]
    return trace.use_span(span, record_exception=False, set_status_on_exception=False)


def end_span(span: Any, call: Call, error: Exception | None) -> None:
    if span.is_recording():
        span.set_attributes(_known(_outcome(call, error)))
        if error is not None:
            span.set_status(sys.modules["opentelemetry.trace"].StatusCode.ERROR)
    span.end()


def _outcome(call: Call, error: Exception | None) -> dict[str, Any]:
    reply = call.reply
    usage = call.usage or Usage()
    # The conventions want "error" for a reason that never came, whatever the cause.
    missing = "stop" if call.is_whole else "error"
    reasons = [str(choice.finish_reason or missing) for choice in reply.choices]
    return {
        "gen_ai.response.id": reply.id,
        "gen_ai.response.model": reply.model,
        "gen_ai.response.finish_reasons": reasons or [missing],
        "gen_ai.response.time_to_first_chunk": call.seconds_to_first_chunk,
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens or None,
        "gen_ai.usage.cache_write.input_tokens": usage.cache_write_tokens or None,
        "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens or None,
        "error.type": None if error is None else _error_type(error),
    }


def _error_type(error: Exception) -> str:
    if isinstance(error, ProviderError) and (error.code or error.status):
        return str(error.code or error.status)
    return type(error).__name__


def _known(facts: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in facts.items() if value is not None}
