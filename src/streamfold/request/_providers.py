"""The providers that a model string can name, and where each keeps its settings."""

from collections.abc import Callable, Mapping

import attrs

from .._errors import MisuseError
from ._urls import ending_in, ollama_url


@attrs.frozen
class Provider:
    """Of several variables for one setting, the first that is set wins."""

    dialect: str
    key_variables: tuple[str, ...]
    base_url: str | None = None
    """By default, the dialect's."""
    url_variables: tuple[str, ...] = ()
    read_url: Callable[[str], str] = str
    needs_url: bool = False
    needs_key: bool = True
    header_variables: Mapping[str, str] = attrs.field(factory=dict)
    version_variables: tuple[str, ...] = ()
    region_variables: tuple[str, ...] = ()


_OPENAI = Provider(
    "openai-chat",
    ("OPENAI_API_KEY",),
    url_variables=("OPENAI_BASE_URL",),
    header_variables={
        "openai-organization": "OPENAI_ORG_ID",
        "openai-project": "OPENAI_PROJECT_ID",
    },
)
_GEMINI = Provider(
    "gemini",
    ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    url_variables=("GOOGLE_GEMINI_BASE_URL",),
    version_variables=("GOOGLE_GENAI_API_VERSION",),
)
_AZURE = Provider(
    "openai-chat",
    ("AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_API_KEY"),
    url_variables=("AZURE_OPENAI_ENDPOINT",),
    read_url=ending_in("/openai/v1"),
    needs_url=True,
)

# A built-in dialect's own vendor has the dialect's name.
PROVIDERS = {
    "openai": _OPENAI,
    "openai-chat": _OPENAI,
    "openai-responses": attrs.evolve(_OPENAI, dialect="openai-responses"),
    "anthropic": Provider(
        "anthropic",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        url_variables=("ANTHROPIC_BASE_URL",),
    ),
    "gemini": _GEMINI,
    "gemini-interactions": attrs.evolve(_GEMINI, dialect="gemini-interactions"),
    "bedrock": Provider(
        "bedrock",
        ("AWS_BEARER_TOKEN_BEDROCK",),
        url_variables=("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "AWS_ENDPOINT_URL"),
        needs_key=False,
        region_variables=("AWS_REGION", "AWS_DEFAULT_REGION"),
    ),
    "ollama": Provider(
        "ollama",
        ("OLLAMA_API_KEY",),
        url_variables=("OLLAMA_HOST",),
        read_url=ollama_url,
        needs_key=False,
    ),
    "azure": _AZURE,
    "azure-responses": attrs.evolve(_AZURE, dialect="openai-responses"),
    "openrouter": Provider("openai-chat", ("OPENROUTER_API_KEY",), "https://openrouter.ai/api/v1"),
    "groq": Provider(
        "openai-chat",
        ("GROQ_API_KEY",),
        "https://api.groq.com/openai/v1",
        url_variables=("GROQ_BASE_URL",),
        read_url=ending_in("/openai/v1"),
    ),
    "mistral": Provider("openai-chat", ("MISTRAL_API_KEY",), "https://api.mistral.ai/v1"),
    "deepseek": Provider("openai-chat", ("DEEPSEEK_API_KEY",), "https://api.deepseek.com"),
    "xai": Provider("openai-chat", ("XAI_API_KEY",), "https://api.x.ai/v1"),
    "together": Provider(
        "openai-chat",
        ("TOGETHER_API_KEY",),
        "https://api.together.ai/v1",
        url_variables=("TOGETHER_BASE_URL",),
        read_url=ending_in("/v1"),
    ),
}


def split_model_string(model: str) -> tuple[Provider, str]:
    """Split at the first colon: a model's name may have more."""
    provider, colon, name = model.partition(":")
    if not colon or provider not in PROVIDERS:
        raise MisuseError(
            f"{model!r} is not 'provider:name' with one of the providers {', '.join(PROVIDERS)}"
        )
    return PROVIDERS[provider], name


def bedrock_url(region: str) -> str:
    domains = {"cn": "amazonaws.com.cn", "eusc": "amazonaws.eu"}
    return f"https://bedrock-runtime.{region}.{domains.get(region.split('-')[0], 'amazonaws.com')}"
