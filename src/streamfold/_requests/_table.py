"""What each host and model family accepts. docs/reference/providers.md has the sources.

Every row that matches a model applies, from top to bottom, over its dialect's rules. A family's
first row is its newest known behaviour, and later rows name what is older, so an unknown model
counts as new.
"""

import functools
import re
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from typing import Any

import attrs

from ..dialects import as_dialect
from ..dialects._internal_requests import THINKING_BUDGET
from ..prompt import Rules
from ..prompt._internal import MEDIA_KINDS

# As in "claude-3-5-haiku", "claude-opus-4-1-20250805", "gemini-2.5-pro" and "qwen/qwen3-32b".
_VERSION = r"(\d)(?!\d)(?:[-.](\d\d?)(?![\da-z]))?"
_BEFORE_VERSION = "[a-z-]*"
# Google numbers its other lines of models afresh: "gemini-nano-banana-2.1" is newer than Gemini 3.
_BEFORE_GEMINIS_VERSION = "(?:-flash|-pro|-live)?-?"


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
        if self.dialects and dialect not in self.dialects:
            return False
        if self.models and not any(_is_named(model, name) for name in self.models):
            return False
        return not self.hosts or self._has_host(host) or self._has_host(f"{host}:{port}")

    def _has_host(self, address: str) -> bool:
        return any(fnmatchcase(address, pattern) for pattern in self.hosts)


def _is_named(model: str, name: str) -> bool:
    """Whether `name`, such as "gpt-oss" or "claude<4.6", holds for a model."""
    word, _, bound = name.partition("<")
    if word not in model:
        return False
    whole_word = rf"(?<![a-z0-9]){re.escape(word)}"
    if word[-1].isalpha():
        whole_word += "(?![a-z])"  # "gpt" is not in "qwen3-gptq".
    if not bound:
        return re.search(whole_word, model) is not None
    gap = _BEFORE_GEMINIS_VERSION if word == "gemini" else _BEFORE_VERSION
    version = re.search(whole_word + gap + _VERSION, model)
    if version is None:
        return False
    major, _, minor = bound.partition(".")
    return (int(version[1]), int(version[2] or 0)) < (int(major), int(minor or 0))


def _at(dialects: str = "", hosts: str = "") -> Callable[..., Row]:
    """Makes the rows for these dialects and hosts, from the words for models and the rules."""
    where = tuple(dialects.split()), tuple(hosts.split())
    return lambda models="", **rules: Row(*where, tuple(models.split()), rules)


_CHAT = "openai-chat"
_RESPONSES = "openai-responses"
_OPENAI_APIS = f"{_CHAT} {_RESPONSES}"
_GEMINI_APIS = "gemini gemini-interactions"

_OPENAI = "api.openai.com *.api.openai.com"
_AZURE_OPENAI = (
    "*.openai.azure.com *.openai.azure.us *.openai.azure.cn *.cognitiveservices.azure.com "
    "*.cognitiveservices.azure.us *.cognitiveservices.azure.cn *.api.cognitive.microsoft.com"
)
_FOUNDRY = "*.services.ai.azure.com"
_AZURE = f"{_AZURE_OPENAI} {_FOUNDRY}"
VERTEX = "aiplatform.googleapis.com"
_GOOGLE = "generativelanguage.googleapis.com"
_ANTHROPIC = f"api.anthropic.com {VERTEX} {_FOUNDRY}"
_OLLAMA = "*:11434 ollama.com"
_DEEPSEEK = "api.deepseek.com"
_MISTRAL = "api.mistral.ai"
_OTHERS = "api.groq.com openrouter.ai api.x.ai api.together.ai"

_anywhere = _at()
_chat = _at(_CHAT)
_responses = _at(_RESPONSES)
_openai_apis = _at(_OPENAI_APIS)
_gemini = _at("gemini")
_gemini_apis = _at(_GEMINI_APIS)
_bedrock = _at("bedrock")
_ollama = _at("ollama")
_gpt = _at(f"{_OPENAI_APIS} bedrock")
_claude = _at(f"{_OPENAI_APIS} anthropic bedrock")
_claude_apis = _at("anthropic bedrock")
_openai_or_azure = _at(_OPENAI_APIS, f"{_OPENAI} {_AZURE}")
_foundry = _at("anthropic", _FOUNDRY)
_openrouter = _at(_OPENAI_APIS, "openrouter.ai")
_groq = _at(_CHAT, "api.groq.com")
_mistral = _at(_CHAT, _MISTRAL)
_xai = _at(_CHAT, "api.x.ai")

_GPT = "gpt o1 o3 o4"
# Azure's deployments often lose the version's dot.
_GPT_WITHOUT_REASONING = "gpt<5 gpt-5-chat gpt-audio gpt-35 gpt-41 gpt41"
_GPT_THAT_CAN_STOP = "gpt<6 gpt-6-sol gpt-6-luna gpt-6.1-terra"
_CLAUDE_BEFORE_5_5 = "claude<5.1 claude-opus<5.5 claude-sonnet<5.5"
_CLAUDE_THAT_CAN_STOP = "claude<5 claude-opus<5.5 claude-sonnet<5.5 claude-haiku<5.6"
_MISTRALS = "mistral ministral magistral codestral devstral pixtral voxtral"
_NEW_MISTRALS = "magistral ministral-3 mistral-large-3 voxtral"
_OLD_IMAGE_MODELS = "gemini-2.5-flash-image image-generation"
_WITHOUT_THINKING = "gemma<4 llama<5 mistral phi<4 qwen<3 qwen3-coder smollm<3"

_SAMPLING = ("temperature", "top_p")
_WITHOUT_STOP = (*_SAMPLING, "seed", "parallel_tool_calls")
_EVERY_SETTING = (*_SAMPLING, "seed", "stop", "parallel_tool_calls")
_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_PICTURES_AND_PDF = (*_PICTURES, "application/pdf")
_WORD = "[A-Za-z0-9_-]{1,%d}"
_ON_OR_OFF = ("none", "high", "high", "high", "high")
_LOW_OR_HIGH = ("low", "low", "high", "high", "high")
_NONE_LOW_OR_HIGH = ("none", "low", "high", "high", "high")
_LOW_TO_HIGH = ("low", "low", "medium", "high", "high")
_LOW_TO_XHIGH = ("low", "low", "medium", "high", "xhigh")
_LOW_TO_MAX = ("low", "low", "medium", "high", "max")
_MINIMAL_TO_HIGH = ("minimal", "low", "medium", "high", "high")
_MINIMAL_OR_HIGH = ("minimal", "minimal", "high", "high", "high")
_NONE_TO_HIGH = ("none", "low", "medium", "high", "high")
_NONE_TO_XHIGH = ("none", "low", "medium", "high", "xhigh")
_NOT_IF_TUNED = (
    *("minLength", "maxLength", "pattern", "format", "minItems", "maxItems"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
)
_DISABLED = {"thinking.type": "disabled"}
_DEEPSEEK_V4 = {
    "reasons_by_default": True,
    "refused_while_reasoning": ("forced tool",),
    "unsigned_reasoning": "needed",
}
_OPENAIS_OWN = {
    "prefers_responses": True,
    "token_cap_field": "max_completion_tokens",
    "stores_by_default": True,
    "reasoning_back": (),
}
_MISTRALS_OWN = {"short_call_ids": True, "user_first": True, "late_system": False}
_CLAUDES_OWN = {"media_types": (*_PICTURES_AND_PDF, "text/plain"), "citations": True}
FOUNDRY_CLAUDE = {"key_headers": ("x-api-key", "api-key")}

TABLE = (
    # Any other server may be llama.cpp, Ollama or vLLM, which make only a grammar of a schema.
    _at(f"{_OPENAI_APIS} anthropic ollama")(local_grammar=True, sees_descriptions=False),
    _at(hosts=f"{_OPENAI} {_AZURE} {_ANTHROPIC} {_GOOGLE} {_DEEPSEEK} {_MISTRAL} {_OTHERS}")(
        anchored_patterns=False, local_grammar=False, sees_descriptions=True
    ),
    # A gateway passes these on to their vendors, whose servers show the model its schema.
    _at(f"{_OPENAI_APIS} anthropic")(f"{_GPT} claude gemini", sees_descriptions=True),
    _at(f"{_OPENAI_APIS} anthropic")("gpt-oss", sees_descriptions=False),
    _at(_OPENAI_APIS, f"{_DEEPSEEK} {_MISTRAL}")(tool_names=_WORD % 64),
    # GPT. A deployment on Azure may have any name.
    _at(_OPENAI_APIS, _AZURE_OPENAI)(refused_while_reasoning=("sampling",)),
    _gpt(_GPT, reasons_by_default=True, refused_while_reasoning=("sampling",), efforts=_LOW_TO_MAX),
    _openai_apis(_GPT, tool_names=_WORD % 64, call_ids=_WORD % 40),
    _chat(_GPT, token_cap_field="max_completion_tokens", settings=_WITHOUT_STOP),
    _chat(f"{_GPT_WITHOUT_REASONING} gpt-oss", token_cap_field="max_tokens"),
    _chat(f"{_GPT_WITHOUT_REASONING} gpt-oss", settings=_EVERY_SETTING),
    _responses(_GPT, call_ids=_WORD % 64, cached_instructions=False),
    _responses("gpt<6.2 gpt-oss gpt-35 gpt-41 o1 o3 o4", cached_instructions=True),
    _openai_apis("ft:gpt ft:o4", refused_keywords=_NOT_IF_TUNED),
    _openai_or_azure("ft-", refused_keywords=_NOT_IF_TUNED),
    _gpt(_GPT_THAT_CAN_STOP, efforts=("none", "low", "medium", "high", "max")),
    _chat("gpt", efforts=_LOW_TO_XHIGH),
    _chat(_GPT_THAT_CAN_STOP, efforts=_NONE_TO_XHIGH),
    _gpt("gpt<5.6", efforts=_NONE_TO_XHIGH),
    _gpt("gpt<5.2", efforts=_NONE_TO_HIGH),
    _gpt("gpt<5.1", efforts=_MINIMAL_TO_HIGH),
    _gpt("o1 o3 o4 gpt-5-codex gpt-5.1-codex", efforts=_LOW_TO_HIGH),
    _gpt("gpt-5.1 gpt-5.2 gpt-5.3 gpt-5.4", reasons_by_default=False),
    _gpt("gpt-5.2-pro gpt-5.4-pro", reasons_by_default=True),
    _gpt("gpt-5.2-pro gpt-5.4-pro gpt-5.5-pro", efforts=(*["medium"] * 3, "high", "xhigh")),
    _gpt("gpt-5.1-chat gpt-5.2-chat gpt-5.3-chat", reasons_by_default=True, effort_field=None),
    _gpt("gpt-5-pro", effort_field=None),
    _chat("gpt", refused_while_reasoning=("sampling", "tools")),
    _openrouter("gpt", refused_while_reasoning=("sampling",)),  # It passes Chat on to Responses.
    _gpt(f"gpt<5.4 {_GPT_WITHOUT_REASONING}", refused_while_reasoning=("sampling",)),
    _openai_or_azure("gpt", cache_field="prompt_cache_breakpoint"),
    _gpt(f"gpt<5.6 gpt-oss {_GPT_WITHOUT_REASONING}", cache_field=None),
    # It reasons by default, but refuses tools only beside an effort that was asked for.
    _chat("gpt-5.5", reasons_by_default=False, settings=("seed", "parallel_tool_calls")),
    _gpt(_GPT_WITHOUT_REASONING, reasons_by_default=False, effort_field=None),
    _openai_or_azure("gpt<4.1 gpt-35", structured_output="none"),
    _openai_apis("gpt-4o gpt4o", structured_output="schema"),
    _openai_apis("gpt-4o-2024-05-13", structured_output="json"),
    _gpt("gpt-oss", efforts=_LOW_TO_HIGH, refused_while_reasoning=()),
    _ollama("gpt-oss", efforts=_LOW_TO_HIGH, reasoning_off={}),
    _openai_apis("gpt-oss", tool_names=None),
    # Claude
    _claude(
        "claude",
        tool_choices=("auto", "none"),
        max_strict_tools=20,
        top_p_beside_temperature=False,
        reasons_by_default=True,
        unsigned_reasoning="refused",
        stale_reasoning="dropped",
        media=("image", "document"),
        prefill="refused",
        tool_names=_WORD % 128,
        parameter_names="[A-Za-z0-9_.-]{1,64}",
        call_ids=_WORD % 64,
        user_first=True,
        blank_text=False,
        cache_ttl=True,
        settings=("stop", "parallel_tool_calls"),
    ),
    _claude_apis(
        "claude",
        default_max_tokens=64_000,
        effort_field="output_config.effort",
        efforts=_LOW_TO_MAX,
        reasoning_on={"thinking.type": "adaptive", "thinking.display": "summarized"},
        reasoning_off={},
    ),
    _claude_apis("claude-sonnet<5.6", reasoning_off={"thinking.type": "between_tools"}),
    _claude_apis(_CLAUDE_THAT_CAN_STOP, reasoning_off=_DISABLED),
    _claude(f"claude<5.1 {_CLAUDE_THAT_CAN_STOP}", tool_choices=Rules().tool_choices),
    _claude(_CLAUDE_BEFORE_5_5, stale_reasoning="taken"),
    _claude("claude<5", reasons_by_default=False),
    _claude("claude<4.7", settings=(*_SAMPLING, "stop", "parallel_tool_calls")),
    _claude("claude<4.7", refused_while_reasoning=("sampling",)),
    _claude("claude<4.6", refused_while_reasoning=("sampling", "forced tool", "prefill")),
    _claude("claude<4.6", prefill="continued"),
    _at(f"{_CHAT} anthropic bedrock")("claude<4.6", prefill_trust="full"),
    _claude_apis("claude<4.6", **THINKING_BUDGET),
    _claude_apis("claude<4.5", default_max_tokens=16_384),
    _claude("claude<4.1", structured_output="none", strict_tools=False),
    _claude_apis("claude<3.7", default_max_tokens=4_096, effort_field=None),
    _at("anthropic")("claude", **_CLAUDES_OWN),
    _openai_apis("claude", media_types=_PICTURES_AND_PDF),
    _responses("claude", settings=("parallel_tool_calls",)),
    # Gemini
    _gemini_apis(max_list_items=500),
    _openai_apis("gemini", max_list_items=500),
    _gemini_apis("gemini", signed_calls=True, prefill="refused"),
    _chat("gemini", prefill="refused"),
    _at(_CHAT, _GOOGLE)("gemini", signed_calls=True),
    _anywhere("gemini gemma", user_first=True),
    _gemini_apis("latest", api_version="v1beta"),
    _gemini_apis("gemini<3.7 gemini-helium", efforts=_MINIMAL_TO_HIGH),
    _anywhere("gemini<3.6", prefill="ignored"),
    _gemini_apis("gemini-3.1-pro", efforts=_LOW_TO_HIGH),
    _gemini_apis("gemini-3-pro gemini<3", efforts=_LOW_OR_HIGH),
    _gemini_apis("gemini-4-hydrogen gemini-4-neon", efforts=_LOW_TO_XHIGH),
    _gemini_apis("gemini-helium", efforts=("minimal", "low", "medium", "high", "xhigh")),
    _anywhere("gemini<3", signed_calls=False, output_beside_tools=False),
    _gemini_apis("gemini<3 gemma", result_media=()),
    _gemini("gemini<3", effort_field="thinkingConfig.thinkingBudget"),
    _gemini("gemini<3", efforts=(0, 2_048, 8_192, 16_384, 24_576)),
    _gemini("gemini-2.5-pro", efforts=(128, 2_048, 8_192, 16_384, 32_768)),
    _gemini_apis("gemini<2.5 gemma", effort_field=None, strict_tools=False),
    _gemini("gemma-4", effort_field="thinkingConfig.thinkingLevel", efforts=_MINIMAL_OR_HIGH),
    _at("gemini", VERTEX)("gemini", streams_arguments=True),
    _gemini("gemini<3", streams_arguments=False),
    # Gemini's models that make images
    _gemini_apis("image nano-banana", takes_tools=False, strict_tools=False),
    _gemini_apis("image", media=("image", "document", "audio")),
    _gemini_apis("flash-image flash-lite-image", efforts=_MINIMAL_OR_HIGH),
    _gemini_apis("nano-banana", efforts=("minimal", "minimal", "medium", "high", "high")),
    _gemini_apis(f"{_OLD_IMAGE_MODELS} nano-banana", structured_output="none"),
    _gemini_apis(_OLD_IMAGE_MODELS, effort_field=None),
    # Other families
    _at(f"{_OPENAI_APIS} anthropic")("deepseek", **_DEEPSEEK_V4),
    _at(hosts=_DEEPSEEK)(**_DEEPSEEK_V4),
    _anywhere("deepseek<4 deepseek-chat", reasons_by_default=False, unsigned_reasoning="taken"),
    _anywhere(_MISTRALS, **_MISTRALS_OWN),
    _openai_apis("grok", efforts=_LOW_TO_HIGH),
    _openai_apis("grok<4.5", efforts=_NONE_TO_HIGH),
    _openai_apis("grok-3-mini", efforts=_NONE_LOW_OR_HIGH),
    _openai_apis("grok-4.20 grok<3 grok-code", effort_field=None),
    # OpenAI's hosts and Azure's
    _at(_OPENAI_APIS, f"{_OPENAI} {_AZURE_OPENAI}")(**_OPENAIS_OWN),
    _at(_OPENAI_APIS, _FOUNDRY)(_GPT, **_OPENAIS_OWN),
    _openai_or_azure(tool_names=_WORD % 64, call_ids=_WORD % 40),
    _openai_or_azure(media_types=(*_PICTURES_AND_PDF, "audio/wav", "audio/mpeg")),
    _at(_RESPONSES, f"{_OPENAI} {_AZURE}")(
        media_types=(*_PICTURES, "document", "audio", "video", "text/plain", "text/csv"),
        call_ids=_WORD % 64,
    ),
    _at(_CHAT, _OPENAI)(media=("image", "document", "audio")),
    _at(_CHAT, _AZURE)(media=("image", "audio")),
    _at(_CHAT, _AZURE)(
        f"{_MISTRALS} cohere deepseek gpt-oss grok kimi llama mai- phi",
        prefers_responses=False,
        token_cap_field="max_tokens",
        stores_by_default=False,
    ),
    _chat("audio search-preview search-api", prefers_responses=False),
    # Anthropic's hosts, and others with its format
    _at("anthropic", _ANTHROPIC)(unsigned_reasoning="refused", **_CLAUDES_OWN),
    _at("anthropic", "api.kimi.com api.z.ai open.bigmodel.cn")(media=("image",)),
    _foundry(**FOUNDRY_CLAUDE),
    _foundry("claude", stale_reasoning="refused"),
    _foundry(_CLAUDE_BEFORE_5_5, stale_reasoning="taken"),
    # Other hosts
    _at(_GEMINI_APIS, VERTEX)(api_version="v1beta1"),
    _at(_CHAT, _DEEPSEEK)(structured_output="json", strict_tools=False, media=("image",)),
    _at(f"{_CHAT} anthropic", _DEEPSEEK)(
        efforts=(None, "low", "high", "high", "max"),
        reasoning_on={"thinking.type": "enabled"},
        reasoning_off=_DISABLED,
    ),
    _at("anthropic", _DEEPSEEK)(effort_field="output_config.effort"),
    _groq(
        structured_output="json", output_beside_tools=False, strict_tools=False, media=("image",)
    ),
    _groq(effort_field=None, reasoning_back=("reasoning",), unsigned_reasoning="taken"),
    _groq("gpt-oss qwen3.6 qwen3.8 muse-spark kimi llama-4", structured_output="schema"),
    _groq("gpt-oss qwen3", effort_field="reasoning_effort"),
    _groq("qwen<3.8", efforts=("none", "default", "default", "default", "default")),
    _mistral(**_MISTRALS_OWN, prefill="echoed", after_results=(), message_names=False),
    _mistral(prefill_trust="full"),
    _mistral(seed_field="random_seed", stream_options=False),
    _mistral(media=("image", "document", "audio"), document_part="document_url"),
    _mistral(effort_field=None, reasoning_back=("content",), unsigned_reasoning="taken"),
    _mistral(
        "mistral-small mistral-medium magistral-small-latest magistral-medium-latest "
        "mistral-large-4 mistral-large-latest mistral-5 devstral-latest devstral-small-latest "
        "devstral-medium-latest vibe-cli code-agent glm deepseek",
        effort_field="reasoning_effort",
        efforts=_ON_OR_OFF,
    ),
    _mistral("small-24 small-25 medium-25", effort_field=None),
    _mistral("mistral-large", efforts=_LOW_TO_HIGH),
    _mistral("glm mistral-5", efforts=_LOW_OR_HIGH),
    _mistral("deepseek", efforts=("none", "low", "high", "high", "xhigh")),
    _xai(settings=_WITHOUT_STOP),
    _xai("non-reasoning", settings=_EVERY_SETTING),
    _xai("fast-non-reasoning", settings=_WITHOUT_STOP),
    _openrouter(effort_field="reasoning.effort", document_part="file or link"),
    _at(_CHAT, "openrouter.ai")("claude", cache_field="cache_control", streams_arguments=True),
    _openrouter("claude gemini", efforts=_LOW_TO_HIGH),
    _openrouter(f"{_CLAUDE_THAT_CAN_STOP} haiku gemini<3.5", efforts=_NONE_TO_HIGH),
    _openrouter(
        "aion- gemini-2.5-pro gemini-3-pro gemini-3.1-pro lfm-2.5 muse- minimax-m2.5 minimax-m2.7 "
        "minimax-m3.1 mistral-large-4 kimi-k2.7-code thinking deepseek-r1 gpt-5.2-codex terra-pro "
        "sonar-deep-research sonar-pro-search sonar-reasoning qwen3.8-max qwen3.8-2.4t flint- "
        "beam- reka-flash-3 fugu- step-3.5 step-3.7 step-5 multi-agent grok-build grok-latest "
        "glm-5.3 glm-latest glm-flash-latest",
        efforts=_LOW_TO_HIGH,
    ),
    _at(_CHAT, f"openrouter.ai {_OLLAMA}")(token_cap_field="max_tokens"),
    _at(_CHAT, _OLLAMA)(prefill="continued"),
    # On Ollama it depends on the model's template, which only its own endpoint will show.
    _at(hosts=_OLLAMA)(prefill_trust="none"),
    _ollama(prefill_trust="ask"),
    _ollama("cloud", prefill_trust="none"),
    _at(hosts="ollama.com")(prefill_trust="none"),
    _ollama(_WITHOUT_THINKING, effort_field=None),
    _at(_OPENAI_APIS, _OLLAMA)(_WITHOUT_THINKING, effort_field=None),
    _at(hosts="ollama.com")(structured_output="none"),
    _at("anthropic", _OLLAMA)(structured_output="none"),
    _ollama("cloud", structured_output="none"),
    _at(hosts=_OLLAMA)("cloud", structured_output="none"),
    # Bedrock
    _bedrock("claude", tool_names=_WORD % 64, citations=True, settings=("stop",)),
    _bedrock("claude", cache_field="cachePoint", caches_tools=True, streams_arguments=True),
    _bedrock("claude<4.7", settings=(*_SAMPLING, "stop")),
    _bedrock("claude<4.5", cache_ttl=False),
    _bedrock(
        "amazon.nova amazon.titan ai21. cohere. deepseek. meta. mistral. openai. writer. xai. "
        "claude<4.5 claude-fable",
        structured_output="none",
        strict_tools=False,
    ),
    _bedrock(_NEW_MISTRALS, structured_output="schema", strict_tools=True),
    _bedrock("meta. mistral. writer.", after_results=()),
    _bedrock("claude ministral-3 mistral-large-3", after_results=("text", "image")),
    _bedrock("claude meta.", result_media=("image", "document")),
    _bedrock("mistral.", result_media=("document",)),
    _bedrock("qwen. kimi openai.", result_media=()),
    _bedrock("openai.gpt", media=("image",)),
    _bedrock("gpt-oss", media=MEDIA_KINDS),
    _bedrock(
        "ai21. cohere. deepseek.r1 google. gpt-oss minimax. mistral. nvidia. qwen. writer.",
        tool_choices=(),
    ),
    _bedrock("meta.", tool_choices=("auto",)),
    _bedrock("mistral-large", tool_choices=("auto", "required")),
    _bedrock("amazon.nova", cache_field="cachePoint", prefill_trust="full"),
    _bedrock(
        "amazon.nova-2",
        effort_field="reasoningConfig.maxReasoningEffort",
        reasoning_on={"reasoningConfig.type": "enabled"},
        reasoning_off={"reasoningConfig.type": "disabled"},
    ),
    _bedrock("openai.gpt xai. amazon.ergo", effort_field="reasoning.effort", settings=()),
    _bedrock("kimi-k3", effort_field="reasoning.effort"),
    _bedrock("xai. kimi-k3", efforts=_LOW_TO_HIGH),
    _bedrock("kimi-k3.1", efforts=_NONE_TO_HIGH),
    _bedrock("gpt-oss deepseek.v3 zai.", effort_field="reasoning_effort"),
    _bedrock("deepseek.v3 zai.", efforts=_ON_OR_OFF),
    _bedrock("zai.glm-5.3 amazon.ergo", efforts=_LOW_TO_MAX),
    _bedrock("qwen3 qwq", effort_field="reasoning_config", efforts=_NONE_LOW_OR_HIGH),
    _bedrock("qwen3-coder", effort_field=None),
    _bedrock(
        f"gpt-oss deepseek.v3 google. minimax. kimi nvidia. qwen. zai. devstral {_NEW_MISTRALS}",
        settings=_SAMPLING,
    ),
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
