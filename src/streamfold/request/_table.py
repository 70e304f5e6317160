"""What each host and model family accepts. docs/reference/providers.md has the sources.

Every row that matches a model applies, from top to bottom, over its dialect's rules. A family's
first row is its newest known behaviour, and later rows name what is older, so an unknown model
counts as new.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

import attrs

from ..dialects import as_dialect
from ..dialects._way_back import THINKING_BUDGET
from ..prompt import Rules

# As in "claude-3-5-haiku", "claude-opus-4-1-20250805", "gemini-2.5-pro" and "qwen/qwen3-32b".
_VERSION = r"[a-z-]*(\d)(?!\d)(?:[-.](\d\d?)(?![\da-z]))?"


@attrs.frozen
class Row:
    """Some rules, and where they hold. Each condition is a list, and an empty one means all."""

    dialects: tuple[str, ...]
    hosts: tuple[str, ...]
    """Patterns for a host name, or for a name and its port."""
    models: tuple[str, ...]
    """Words in a model's name. `claude<4.6` is any Claude before that version."""
    rules: Mapping[str, Any] = attrs.field(hash=False)

    def matches(self, dialect: str, host: str, port: int | None, model: str) -> bool:
        places = (host, f"{host}:{port}")
        return (
            (not self.dialects or dialect in self.dialects)
            and (not self.models or any(_is_named(model, name) for name in self.models))
            and (not self.hosts or any(fnmatchcase(p, h) for p in places for h in self.hosts))
        )


def _is_named(model: str, name: str) -> bool:
    word, _, bound = name.partition("<")
    ending = "(?![a-z])" if word[-1].isalpha() else ""  # "gpt" is not in "qwen3-gptq".
    pattern = rf"(?<![a-z0-9]){re.escape(word)}{ending}{_VERSION if bound else ''}"
    found = re.search(pattern, model) if word in model else None
    if found is None or not bound:
        return found is not None
    major, _, minor = bound.partition(".")
    return (int(found[1]), int(found[2] or 0)) < (int(major), int(minor or 0))


def _row(dialects: str = "", hosts: str = "", models: str = "", **rules: Any) -> Row:
    return Row(tuple(dialects.split()), tuple(hosts.split()), tuple(models.split()), rules)


_CHAT = "openai-chat"
_RESPONSES = "openai-responses"
_OPENAI_APIS = f"{_CHAT} {_RESPONSES}"
_CLAUDE_APIS = "anthropic bedrock"
_GEMINI_APIS = "gemini gemini-interactions"
_WITH_GPT = f"{_OPENAI_APIS} bedrock"
_WITH_CLAUDE = f"{_OPENAI_APIS} {_CLAUDE_APIS}"

_OPENAI = "api.openai.com *.api.openai.com"
_AZURE_OPENAI = (
    "*.openai.azure.com *.openai.azure.us *.openai.azure.cn *.cognitiveservices.azure.com "
    "*.cognitiveservices.azure.us *.cognitiveservices.azure.cn *.api.cognitive.microsoft.com"
)
_FOUNDRY = "*.services.ai.azure.com"
_AZURE = f"{_AZURE_OPENAI} {_FOUNDRY}"
_VERTEX = "aiplatform.googleapis.com"
_GOOGLE = "generativelanguage.googleapis.com"
_OLLAMA = "*:11434 ollama.com"
_DEEPSEEK = "api.deepseek.com"
_GROQ = "api.groq.com"
_MISTRAL = "api.mistral.ai"
_OPENROUTER = "openrouter.ai"
_XAI = "api.x.ai"

_GPT = "gpt o1 o3 o4"
# Azure's deployments often lose the version's dot.
_GPT_WITHOUT_REASONING = "gpt<5 gpt-5-chat gpt-audio gpt-35 gpt-41 gpt41"
_OTHERS_ON_AZURE = "cohere deepseek gpt-oss grok kimi llama mai- phi"
_MISTRALS = "mistral ministral magistral codestral devstral pixtral voxtral"
_WITHOUT_THINKING = "gemma<4 llama<5 mistral phi<4 qwen<3 qwen3-coder smollm<3"
_MAY_NOT_THINK_ON_OPENROUTER = "claude<5 claude-opus<5.5 claude-sonnet<5.5 claude-haiku gemini<3.5"
_ALWAYS_THINK_ON_OPENROUTER = (
    "aion- gemini-2.5-pro gemini-3-pro gemini-3.1-pro lfm-2.5 muse- minimax-m2.5 minimax-m2.7 "
    "minimax-m3.1 mistral-large-4 kimi-k2.7-code thinking deepseek-r1 gpt-5.2-codex terra-pro "
    "sonar-deep-research sonar-pro-search sonar-reasoning qwen3.8-max qwen3.8-2.4t flint- beam- "
    "reka-flash-3 fugu- step-3.5 step-3.7 step-5 multi-agent grok-build grok-latest glm-5.3 "
    "glm-latest glm-flash-latest"
)
_UNFORCED = ("auto", "none")
_EVERY_CHOICE = ("auto", "none", "required", "named")
_SAMPLING = ("temperature", "top_p")
_EVERY_SETTING = (*_SAMPLING, "seed", "stop", "parallel_tool_calls")
_WITHOUT_STOP = (*_SAMPLING, "seed", "parallel_tool_calls")
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_PICTURES_AND_PDF = (*_PICTURES, "application/pdf")
_NAME = "[A-Za-z0-9_-]{1,64}"
_ON_OR_OFF = ("none", "high", "high", "high", "high")
_LOW_TO_HIGH = ("low", "low", "medium", "high", "high")
_LOW_TO_MAX = ("low", "low", "medium", "high", "max")
_NONE_TO_HIGH = ("none", "low", "medium", "high", "high")
_NONE_TO_MAX = ("none", "low", "medium", "high", "max")
_NONE_TO_XHIGH = ("none", "low", "medium", "high", "xhigh")
_NOT_IF_TUNED = (
    *("minLength", "maxLength", "pattern", "format", "minItems", "maxItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
)
_DISABLED = {"thinking.type": "disabled"}
_DEEPSEEK_V4: dict[str, Any] = {
    "reasons_by_default": True,
    "refused_while_reasoning": ("forced tool",),
    "unsigned_reasoning": "needed",
}
_OPENAIS_OWN: dict[str, Any] = {
    "prefers_responses": True,
    "token_cap_field": "max_completion_tokens",
    "stores_by_default": True,
    "reasoning_back": (),
    "call_ids": "[A-Za-z0-9_-]{1,40}",
}
_ANTHROPICS_OWN: dict[str, Any] = {
    "media_types": (*_PICTURES_AND_PDF, "text/plain"),
    "citations": True,
    "tool_names": "[A-Za-z0-9_-]{1,128}",
}

FOUNDRY_CLAUDE: dict[str, Any] = {"key_headers": ("x-api-key", "api-key")}

_VENDORS = (
    # By default a server may be llama.cpp, whose grammars need anchors.
    _row(
        hosts=f"{_OPENAI} {_AZURE} api.anthropic.com {_VERTEX} {_GOOGLE} {_DEEPSEEK} {_GROQ} "
        f"{_MISTRAL} {_OPENROUTER} {_XAI} api.together.ai",
        anchored_patterns=False,
    ),
    _row(_OPENAI_APIS, f"{_OPENAI} {_AZURE} {_DEEPSEEK} {_MISTRAL}", tool_names=_NAME),
)

_GPT_FAMILY = (
    # A deployment there may have any name.
    _row(_OPENAI_APIS, _AZURE_OPENAI, refused_while_reasoning=("sampling",)),
    _row(
        _WITH_GPT,
        models=_GPT,
        reasons_by_default=True,
        refused_while_reasoning=("sampling",),
        efforts=_LOW_TO_MAX,
    ),
    _row(_OPENAI_APIS, models=_GPT, tool_names=_NAME, token_cap_field="max_completion_tokens"),
    _row(_CHAT, models=_GPT, call_ids="[A-Za-z0-9_-]{1,40}"),
    _row(_RESPONSES, models=_GPT, call_ids=_NAME, cached_instructions=False),
    _row(_RESPONSES, models="gpt<6.2 gpt-oss gpt-35 gpt-41 o1 o3 o4", cached_instructions=True),
    _row(_OPENAI_APIS, models=f"{_GPT_WITHOUT_REASONING} gpt-oss", token_cap_field="max_tokens"),
    _row(_OPENAI_APIS, models="ft:gpt ft:o4", refused_keywords=_NOT_IF_TUNED),
    _row(_OPENAI_APIS, _AZURE, "ft-", refused_keywords=_NOT_IF_TUNED),
    _row(_WITH_GPT, models="gpt<6 gpt-6-sol gpt-6-luna gpt-6.1-terra", efforts=_NONE_TO_MAX),
    _row(_CHAT, models="gpt", efforts=("low", "low", "medium", "high", "xhigh")),
    _row(_CHAT, models="gpt<6 gpt-6-sol gpt-6-luna gpt-6.1-terra", efforts=_NONE_TO_XHIGH),
    _row(_WITH_GPT, models="gpt<5.6", efforts=_NONE_TO_XHIGH),
    _row(_WITH_GPT, models="gpt<5.2", efforts=_NONE_TO_HIGH),
    _row(_WITH_GPT, models="gpt<5.1", efforts=("minimal", "low", "medium", "high", "high")),
    _row(_WITH_GPT, models="o1 o3 o4 gpt-5-codex gpt-5.1-codex", efforts=_LOW_TO_HIGH),
    _row(_WITH_GPT, models="gpt-5.1 gpt-5.2 gpt-5.3 gpt-5.4", reasons_by_default=False),
    _row(
        _WITH_GPT,
        models="gpt-5.2-pro gpt-5.4-pro gpt-5.5-pro",
        reasons_by_default=True,
        efforts=("medium", "medium", "medium", "high", "xhigh"),
    ),
    _row(
        _WITH_GPT,
        models="gpt-5-pro gpt-5.1-chat gpt-5.2-chat gpt-5.3-chat",
        reasons_by_default=True,
        effort_field=None,
    ),
    _row(_CHAT, models=_GPT, settings=_WITHOUT_STOP),
    _row(_CHAT, models="gpt", refused_while_reasoning=("sampling", "tools")),
    _row(_OPENAI_APIS, f"{_OPENAI} {_AZURE}", "gpt", cache_field="prompt_cache_breakpoint"),
    _row(_WITH_GPT, models=f"gpt<5.6 gpt-oss {_GPT_WITHOUT_REASONING}", cache_field=None),
    _row(
        _WITH_GPT, models=f"gpt<5.4 {_GPT_WITHOUT_REASONING}", refused_while_reasoning=("sampling",)
    ),
    # It reasons by default, but refuses tools only beside an effort that was asked for.
    _row(
        _CHAT, models="gpt-5.5", reasons_by_default=False, settings=("seed", "parallel_tool_calls")
    ),
    _row(_WITH_GPT, models=_GPT_WITHOUT_REASONING, reasons_by_default=False, effort_field=None),
    _row(_OPENAI_APIS, f"{_OPENAI} {_AZURE}", "gpt<4.1 gpt-35", structured_output="none"),
    _row(_OPENAI_APIS, models="gpt-4o gpt4o", structured_output="schema"),
    _row(_OPENAI_APIS, models="gpt-4o-2024-05-13", structured_output="json"),
    _row(_WITH_GPT, models="gpt-oss", efforts=_LOW_TO_HIGH, refused_while_reasoning=()),
    _row("ollama", models="gpt-oss", efforts=_LOW_TO_HIGH, reasoning_off={}),
    _row(
        _CHAT,
        models=f"{_GPT_WITHOUT_REASONING} gpt-oss",
        settings=_EVERY_SETTING,
    ),
)

_CLAUDE_FAMILY = (
    _row(
        _WITH_CLAUDE,
        models="claude",
        tool_choices=_UNFORCED,
        max_strict_tools=20,
        top_p_beside_temperature=False,
        reasons_by_default=True,
        unsigned_reasoning="refused",
        stale_reasoning="dropped",
        media=("image", "document"),
        prefill="refused",
        tool_names="[A-Za-z0-9_-]{1,128}",
        parameter_names="[A-Za-z0-9_.-]{1,64}",
        call_ids=_NAME,
        user_first=True,
        blank_text=False,
        cache_ttl=True,
    ),
    _row(_OPENAI_APIS, models="claude", media_types=_PICTURES_AND_PDF),
    _row("anthropic", models="claude", **_ANTHROPICS_OWN),
    _row("bedrock", models="claude", tool_names=_NAME, citations=True),
    _row("bedrock", models="claude<4.5", cache_ttl=False),
    _row(f"{_CHAT} anthropic", models="claude", settings=("stop", "parallel_tool_calls")),
    _row(_RESPONSES, models="claude", settings=("parallel_tool_calls",)),
    _row(
        "bedrock", models="claude", settings=("stop",), cache_field="cachePoint", caches_tools=True
    ),
    _row(
        _CLAUDE_APIS,
        models="claude",
        default_max_tokens=64_000,
        effort_field="output_config.effort",
        efforts=_LOW_TO_MAX,
        reasoning_on={"thinking.type": "adaptive", "thinking.display": "summarized"},
        reasoning_off={},
    ),
    _row(
        _CLAUDE_APIS, models="claude-sonnet<5.6", reasoning_off={"thinking.type": "between_tools"}
    ),
    _row(
        _CLAUDE_APIS,
        models="claude<5 claude-opus<5.5 claude-sonnet<5.5 claude-haiku<5.6",
        reasoning_off=_DISABLED,
    ),
    _row(
        _WITH_CLAUDE,
        models="claude<5.1 claude-opus<5.5 claude-sonnet<5.5 claude-haiku<5.6",
        tool_choices=_EVERY_CHOICE,
    ),
    _row(
        _WITH_CLAUDE, models="claude<5.1 claude-opus<5.5 claude-sonnet<5.5", stale_reasoning="taken"
    ),
    _row(_WITH_CLAUDE, models="claude<5", reasons_by_default=False),
    _row(
        f"{_CHAT} anthropic",
        models="claude<4.7",
        settings=(*_SAMPLING, "stop", "parallel_tool_calls"),
    ),
    _row("bedrock", models="claude<4.7", settings=(*_SAMPLING, "stop")),
    _row(_WITH_CLAUDE, models="claude<4.7", refused_while_reasoning=("sampling",)),
    _row(
        _WITH_CLAUDE,
        models="claude<4.6",
        refused_while_reasoning=("sampling", "forced tool", "prefill"),
        prefill="continued",
    ),
    _row(_CLAUDE_APIS, models="claude<4.6", **THINKING_BUDGET),
    _row(_CLAUDE_APIS, models="claude<4.5", default_max_tokens=16_384),
    _row(_WITH_CLAUDE, models="claude<4.1", structured_output="none", strict_tools=False),
    _row(_CLAUDE_APIS, models="claude<3.7", default_max_tokens=4_096, effort_field=None),
)

_GEMINI_FAMILY = (
    _row(_GEMINI_APIS, models="gemini", signed_calls=True),
    _row(models="gemini gemma", user_first=True),
    _row(f"{_CHAT} {_GEMINI_APIS}", models="gemini", prefill="refused"),
    _row(models="gemini<3.6", prefill="ignored"),
    _row(_GEMINI_APIS, models="gemini<3 gemma", result_media=()),
    _row(_CHAT, _GOOGLE, "gemini", signed_calls=True),
    _row(_GEMINI_APIS, models="latest", api_version="v1beta"),
    _row(
        "gemini",
        models="gemini<3.7 gemini-helium",
        efforts=("MINIMAL", "LOW", "MEDIUM", "HIGH", "HIGH"),
    ),
    _row(
        "gemini-interactions",
        models="gemini<3.7 gemini-helium",
        efforts=("minimal", "low", "medium", "high", "high"),
    ),
    _row(
        "gemini",
        models="gemini-3-pro gemini-3.1-pro",
        efforts=("LOW", "LOW", "HIGH", "HIGH", "HIGH"),
    ),
    _row(
        "gemini-interactions",
        models="gemini-3-pro gemini-3.1-pro gemini<3",
        efforts=("low", "low", "high", "high", "high"),
    ),
    _row(models="gemini<3", signed_calls=False, output_beside_tools=False),
    _row(
        "gemini",
        models="gemini<3",
        effort_field="thinkingConfig.thinkingBudget",
        efforts=(0, 2_048, 8_192, 16_384, 24_576),
    ),
    _row("gemini", models="gemini-2.5-pro", efforts=(128, 2_048, 8_192, 16_384, 32_768)),
    _row(_GEMINI_APIS, models="gemini<2.5 gemma", effort_field=None, strict_tools=False),
)

_OTHER_FAMILIES = (
    _row(f"{_OPENAI_APIS} anthropic", models="deepseek", **_DEEPSEEK_V4),
    _row(hosts=_DEEPSEEK, **_DEEPSEEK_V4),
    _row(
        models="deepseek<4 deepseek-chat",
        reasons_by_default=False,
        unsigned_reasoning="taken",
    ),
    _row(models=_MISTRALS, short_call_ids=True, user_first=True, late_system=False),
    _row(_OPENAI_APIS, models="grok", efforts=_LOW_TO_HIGH),
    _row(_OPENAI_APIS, models="grok<4.5", efforts=_NONE_TO_HIGH),
    _row(_OPENAI_APIS, models="grok-3-mini", efforts=("none", "low", "high", "high", "high")),
    _row(_OPENAI_APIS, models="grok-4.20 grok<3 grok-code", effort_field=None),
)

_HOSTS = (
    _row(_OPENAI_APIS, f"{_OPENAI} {_AZURE_OPENAI}", **_OPENAIS_OWN),
    _row(_OPENAI_APIS, _FOUNDRY, _GPT, **_OPENAIS_OWN),
    _row(_CHAT, f"{_OPENAI} {_AZURE}", media_types=(*_PICTURES_AND_PDF, "audio/wav", "audio/mpeg")),
    _row(
        _RESPONSES,
        f"{_OPENAI} {_AZURE}",
        media_types=(*_PICTURES, "document", "audio", "video", "text/plain", "text/csv"),
        call_ids=_NAME,
    ),
    _row(_CHAT, _OPENAI, media=("image", "document", "audio")),
    _row(_CHAT, _AZURE, media=("image", "audio")),
    _row(
        _CHAT,
        _AZURE,
        f"{_MISTRALS} {_OTHERS_ON_AZURE}",
        prefers_responses=False,
        token_cap_field="max_tokens",
        stores_by_default=False,
    ),
    _row(_CHAT, models="audio search-preview search-api", prefers_responses=False),
    _row(
        "anthropic",
        f"api.anthropic.com {_VERTEX} {_FOUNDRY}",
        unsigned_reasoning="refused",
        **_ANTHROPICS_OWN,
    ),
    _row("anthropic", "api.kimi.com api.z.ai open.bigmodel.cn", media=("image",)),
    _row("anthropic", _FOUNDRY, **FOUNDRY_CLAUDE),
    _row("anthropic", _FOUNDRY, "claude", stale_reasoning="refused"),
    _row(
        "anthropic",
        _FOUNDRY,
        "claude<5.1 claude-opus<5.5 claude-sonnet<5.5",
        stale_reasoning="taken",
    ),
    _row(_GEMINI_APIS, _VERTEX, api_version="v1beta1"),
    _row(
        _CHAT,
        _DEEPSEEK,
        structured_output="json",
        strict_tools=False,
        media=("image",),
    ),
    _row(
        f"{_CHAT} anthropic",
        _DEEPSEEK,
        efforts=(None, "low", "high", "high", "max"),
        reasoning_on={"thinking.type": "enabled"},
        reasoning_off=_DISABLED,
    ),
    _row("anthropic", _DEEPSEEK, effort_field="output_config.effort"),
    _row(
        _CHAT,
        _GROQ,
        structured_output="json",
        output_beside_tools=False,
        strict_tools=False,
        effort_field=None,
        reasoning_back=("reasoning",),
        unsigned_reasoning="taken",
        media=("image",),
    ),
    _row(
        _CHAT,
        _GROQ,
        "gpt-oss qwen3.6 qwen3.8 muse-spark kimi llama-4",
        structured_output="schema",
    ),
    _row(_CHAT, _GROQ, "gpt-oss qwen3", effort_field="reasoning_effort"),
    _row(_CHAT, _GROQ, "qwen<3.8", efforts=("none", "default", "default", "default", "default")),
    _row(
        _CHAT,
        _MISTRAL,
        seed_field="random_seed",
        effort_field=None,
        efforts=_ON_OR_OFF,
        reasoning_back=("content",),
        unsigned_reasoning="taken",
        media=("image", "document", "audio"),
        document_part="document_url",
        prefill="echoed",
        stream_options=False,
        message_names=False,
        short_call_ids=True,
        after_results=(),
        user_first=True,
        late_system=False,
    ),
    _row(
        _CHAT,
        _MISTRAL,
        "mistral-small mistral-medium magistral-small-latest magistral-medium-latest "
        "mistral-large-4 mistral-large-latest glm deepseek",
        effort_field="reasoning_effort",
    ),
    _row(_CHAT, _MISTRAL, "small-24 small-25 medium-25", effort_field=None),
    _row(_CHAT, _MISTRAL, "mistral-large", efforts=_LOW_TO_HIGH),
    _row(_CHAT, _MISTRAL, "glm", efforts=("low", "low", "high", "high", "high")),
    _row(_CHAT, _MISTRAL, "deepseek", efforts=("none", "low", "high", "high", "xhigh")),
    _row(_CHAT, _XAI, settings=_WITHOUT_STOP),
    _row(_CHAT, _XAI, "non-reasoning", settings=_EVERY_SETTING),
    _row(_CHAT, _XAI, "fast-non-reasoning", settings=_WITHOUT_STOP),
    _row(_CHAT, _OPENROUTER, effort_field="reasoning.effort", document_part="file or link"),
    _row(_CHAT, f"{_OPENROUTER} {_OLLAMA}", token_cap_field="max_tokens"),
    # It passes a Chat request on to Responses, which takes tools beside reasoning.
    _row(_CHAT, _OPENROUTER, "gpt-5 gpt-6", refused_while_reasoning=("sampling",)),
    _row(_OPENAI_APIS, _OPENROUTER, "claude gemini", efforts=_LOW_TO_HIGH),
    _row(_OPENAI_APIS, _OPENROUTER, _MAY_NOT_THINK_ON_OPENROUTER, efforts=_NONE_TO_HIGH),
    _row(_OPENAI_APIS, _OPENROUTER, _ALWAYS_THINK_ON_OPENROUTER, efforts=_LOW_TO_HIGH),
    _row(_CHAT, _OPENROUTER, "claude", cache_field="cache_control"),
    _row(_CHAT, _OLLAMA, prefill="continued"),
    _row("ollama", models=_WITHOUT_THINKING, effort_field=None),
    _row(_OPENAI_APIS, _OLLAMA, _WITHOUT_THINKING, effort_field=None),
    _row(hosts="ollama.com", structured_output="none"),
    _row("ollama", models="cloud", structured_output="none"),
    _row(hosts=_OLLAMA, models="cloud", structured_output="none"),
)

_BEDROCK = (
    _row(
        "bedrock",
        models="amazon.nova amazon.titan ai21. cohere. deepseek. meta. mistral. openai. "
        "writer. xai. claude<4.5 claude-fable",
        structured_output="none",
        strict_tools=False,
    ),
    _row(
        "bedrock",
        models="magistral ministral-3 mistral-large-3 voxtral",
        structured_output="schema",
        strict_tools=True,
    ),
    _row("bedrock", models="meta. mistral. writer.", after_results=()),
    _row("bedrock", models="claude meta.", result_media=("image", "document")),
    _row("bedrock", models="mistral.", result_media=("document",)),
    _row("bedrock", models="qwen. kimi openai.", result_media=()),
    _row("bedrock", models="claude ministral-3 mistral-large-3", after_results=("text", "image")),
    _row(
        "bedrock",
        models="ai21. cohere. deepseek.r1 google. gpt-oss minimax. mistral. nvidia. qwen. writer.",
        tool_choices=(),
    ),
    _row("bedrock", models="meta.", tool_choices=("auto",)),
    _row("bedrock", models="mistral-large", tool_choices=("auto", "required")),
    _row("bedrock", models="amazon.nova", cache_field="cachePoint"),
    _row(
        "bedrock",
        models="amazon.nova-2",
        effort_field="reasoningConfig.maxReasoningEffort",
        reasoning_on={"reasoningConfig.type": "enabled"},
        reasoning_off={"reasoningConfig.type": "disabled"},
    ),
    _row("bedrock", models="openai.gpt xai.", effort_field="reasoning.effort", settings=()),
    _row("bedrock", models="xai.", efforts=_LOW_TO_HIGH),
    _row("bedrock", models="gpt-oss", effort_field="reasoning_effort"),
    _row("bedrock", models="deepseek.v3 zai.", effort_field="reasoning_effort", efforts=_ON_OR_OFF),
    _row("bedrock", models="zai.glm-5.3", efforts=_LOW_TO_MAX),
    _row(
        "bedrock",
        models="qwen3 qwq",
        effort_field="reasoning_config",
        efforts=("none", "low", "high", "high", "high"),
    ),
    _row("bedrock", models="qwen3-coder", effort_field=None),
    _row(
        "bedrock",
        models="gpt-oss deepseek.v3 google. minimax. kimi nvidia. qwen. zai. devstral "
        "magistral ministral-3 mistral-large-3 voxtral",
        settings=_SAMPLING,
    ),
)

TABLE = (
    *_VENDORS,
    *_GPT_FAMILY,
    *_CLAUDE_FAMILY,
    *_GEMINI_FAMILY,
    *_OTHER_FAMILIES,
    *_HOSTS,
    *_BEDROCK,
)


@functools.lru_cache(maxsize=256)
def rules_for(dialect: str, host: str, port: int | None, model: str) -> Rules:
    model = model.lower()
    if model.startswith("ft:"):  # "ft:gpt-4.1:acme:claude-style:1a2b" ends in names of its owner's.
        model = ":".join(model.split(":")[:2])
    if dialect == "anthropic":
        # A deployment has any name, such as "my-haiku-4-5". On Foundry it is always Claude.
        if named := re.search(r"(?<![a-z])(opus|sonnet|haiku|fable)[-_]?(\d(?!\d).*)", model):
            model = f"claude-{named[1]}-{named[2].replace('_', '-')}"
        elif fnmatchcase(host, _FOUNDRY) and "claude" not in model:
            model = "claude"
    fields: dict[str, Any] = {}
    for row in TABLE:
        if row.matches(dialect, host, port, model):
            fields |= row.rules
    return attrs.evolve(as_dialect(dialect).rules or Rules(), **fields)
