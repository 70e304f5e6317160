"""The providers that a model string can name, where each keeps its settings, and the two clouds."""

from collections.abc import Callable, Mapping
from typing import Any

import attrs

from .._errors import MisuseError
from ._http import check_url_part, check_value, ending_in, ollama_url, split_base_url
from ._table import FOUNDRY_CLAUDE, rules_for


@attrs.frozen
class Provider:
    """Of several variables for one setting, the first that is set wins."""

    dialect: str
    key_variables: tuple[str, ...]
    base_url: str | None = None
    """By default, the cloud's or the dialect's."""
    url_variables: Mapping[str, Callable[[str], str]] = attrs.field(factory=dict)
    """Each with the function that makes a base URL of its value."""
    needs_url: bool = False
    needs_key: bool = True
    header_variables: Mapping[str, tuple[str, ...]] = attrs.field(factory=dict)
    field_variables: Mapping[str, tuple[str, ...]] = attrs.field(factory=dict)
    """For other fields of `Model`."""
    field_defaults: Mapping[str, Any] = attrs.field(factory=dict)

    def fields_in(self, environ: Mapping[str, str]) -> dict[str, Any]:
        found = read_variables(environ, self.field_variables)
        if found.get("api_version") == "beta":  # Google's SDK has this shorthand.
            is_vertex = "google_project" in self.field_variables
            found["api_version"] = "v1beta1" if is_vertex else "v1beta"
        return {**self.field_defaults, **found}

    def url_in(self, environ: Mapping[str, str]) -> str | None:
        for variable, read in self.url_variables.items():
            if environ.get(variable):
                url = read(environ[variable])
                split_base_url(url, variable)
                return url
        return self.base_url


def read_variables(environ: Mapping[str, str], names: Mapping[str, Any]) -> dict[str, str]:
    """For each setting, the value of the first of its variables that is set."""
    found = {}
    for setting, variables in names.items():
        if variable := next(filter(environ.get, variables), None):
            check_value(environ[variable], variable)
            found[setting] = environ[variable]
    return found


def _foundry_url(resource: str) -> str:
    check_url_part(resource, "ANTHROPIC_FOUNDRY_RESOURCE")
    return f"https://{resource}.services.ai.azure.com/anthropic"


def _without_version(url: str) -> str:
    return url.rstrip("/").removesuffix("/v1")


_OPENAI = Provider(
    "openai-chat",
    ("OPENAI_API_KEY",),
    "https://api.openai.com/v1",
    {"OPENAI_BASE_URL": str},
    header_variables={
        "openai-organization": ("OPENAI_ORG_ID",),
        "openai-project": ("OPENAI_PROJECT_ID",),
    },
)
_AZURE = Provider(
    "openai-chat",
    ("AZURE_OPENAI_AD_TOKEN", "AZURE_OPENAI_API_KEY"),
    url_variables={"AZURE_OPENAI_ENDPOINT": ending_in("/openai/v1")},
    needs_url=True,
)
_GEMINI = Provider(
    "gemini",
    ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    url_variables={"GOOGLE_GEMINI_BASE_URL": str},
    field_variables={"api_version": ("GOOGLE_GENAI_API_VERSION",)},
)
_VERTEX = Provider(
    "gemini",
    (),
    url_variables={"GOOGLE_VERTEX_BASE_URL": str},
    needs_key=False,
    field_variables={
        "google_project": ("GOOGLE_CLOUD_PROJECT",),
        "google_location": ("GOOGLE_CLOUD_LOCATION",),
        "api_version": ("GOOGLE_GENAI_API_VERSION",),
    },
    field_defaults={"google_location": "global"},
)

# A built-in dialect's own vendor has the dialect's name.
PROVIDERS = {
    "openai": _OPENAI,
    "openai-chat": _OPENAI,
    "openai-responses": attrs.evolve(_OPENAI, dialect="openai-responses"),
    "anthropic": Provider(
        "anthropic",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        url_variables={"ANTHROPIC_BASE_URL": str},
    ),
    "gemini": _GEMINI,
    "gemini-interactions": attrs.evolve(_GEMINI, dialect="gemini-interactions"),
    "bedrock": Provider(
        "bedrock",
        ("AWS_BEARER_TOKEN_BEDROCK",),
        url_variables={"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": str, "AWS_ENDPOINT_URL": str},
        needs_key=False,
        field_variables={"aws_region": ("AWS_REGION", "AWS_DEFAULT_REGION")},
    ),
    "ollama": Provider(
        "ollama", ("OLLAMA_API_KEY",), url_variables={"OLLAMA_HOST": ollama_url}, needs_key=False
    ),
    "azure": _AZURE,
    "azure-chat": _AZURE,
    "azure-responses": attrs.evolve(_AZURE, dialect="openai-responses"),
    "foundry": Provider(
        "anthropic",
        ("ANTHROPIC_FOUNDRY_API_KEY",),
        url_variables={
            "ANTHROPIC_FOUNDRY_BASE_URL": str,
            "ANTHROPIC_FOUNDRY_RESOURCE": _foundry_url,
        },
        needs_url=True,
        field_defaults={"overrides": FOUNDRY_CLAUDE},  # Also behind a proxy's address.
    ),
    "vertex": _VERTEX,
    "vertex-interactions": attrs.evolve(_VERTEX, dialect="gemini-interactions"),
    "vertex-anthropic": attrs.evolve(
        _VERTEX,
        dialect="anthropic",
        url_variables={"ANTHROPIC_VERTEX_BASE_URL": _without_version},
        field_variables={
            "google_project": ("ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"),
            "google_location": ("CLOUD_ML_REGION", "GOOGLE_CLOUD_LOCATION"),
        },
    ),
    "openrouter": Provider("openai-chat", ("OPENROUTER_API_KEY",), "https://openrouter.ai/api/v1"),
    "groq": Provider(
        "openai-chat",
        ("GROQ_API_KEY",),
        "https://api.groq.com/openai/v1",
        {"GROQ_BASE_URL": ending_in("/openai/v1")},
    ),
    "mistral": Provider("openai-chat", ("MISTRAL_API_KEY",), "https://api.mistral.ai/v1"),
    "deepseek": Provider("openai-chat", ("DEEPSEEK_API_KEY",), "https://api.deepseek.com"),
    "xai": Provider("openai-chat", ("XAI_API_KEY",), "https://api.x.ai/v1"),
    "together": Provider(
        "openai-chat",
        ("TOGETHER_API_KEY",),
        "https://api.together.ai/v1",
        {"TOGETHER_BASE_URL": ending_in("/v1")},
    ),
}
# The provider that has each dialect on Vertex AI.
ON_VERTEX = {each.dialect: word for word, each in PROVIDERS.items() if word.startswith("vertex")}


def read_model_string(model: str, environ: Mapping[str, str]) -> tuple[Provider, str]:
    """The provider and the model's name in `"provider:name"`. The name may have colons too."""
    word, colon, name = model.partition(":")
    if not colon or word not in PROVIDERS:
        known = ", ".join(PROVIDERS)
        raise MisuseError(f"{model!r} is not 'provider:name' with one of the providers {known}")
    if word == "vertex" and name.rpartition("/")[2].startswith("claude"):
        word = "vertex-anthropic"
    elif word in ("openai", "azure") and _prefers_responses(PROVIDERS[word], name, environ):
        word += "-responses"
    return PROVIDERS[word], name


def _prefers_responses(provider: Provider, name: str, environ: Mapping[str, str]) -> bool:
    url = provider.url_in(environ)
    if url is None:
        return False
    base = split_base_url(url)
    return rules_for("openai-chat", base.hostname or "", base.port, name).prefers_responses
