"""A model at an address, and the requests to it."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Literal, Self
from urllib.parse import SplitResult

import attrs

from .._errors import MisuseError
from ..dialects import DIALECT_NAMES, Dialect, as_dialect
from ..prompt import Messages, Options, OptionsLike, Prompt, Rules, as_options
from ..prompt._internal import expect, expect_mapping, fit_conversation, read_given
from . import _http
from ._plan import RequestPlan
from ._providers import ON_VERTEX, PROVIDERS, Provider, read_model_string, read_variables
from ._request import Request, sent_settings, write_body
from ._table import VERTEX, rules_for

_KEY_HEADERS = ("authorization", "api-key", "x-api-key", "x-goog-api-key")
# With one of these in `extra_body`, the provider has the start of the conversation.
_STORED_HISTORY = (
    *("previous_response_id", "previous_interaction_id", "conversation"),
    *("cachedContent", "cached_content"),
)


def _as_overrides(given: Mapping[str, Any] | None) -> dict[str, Any]:
    known = attrs.fields_dict(Rules)
    overrides = dict(expect_mapping(given or {}, "overrides"))
    for name, value in overrides.items():
        if name not in known:
            raise MisuseError(f"unknown rule {name!r}; the rules are {', '.join(known)}")
        try:
            Rules(**{name: value})
        except (TypeError, ValueError) as error:
            raise MisuseError(f"the rule {name} can't be {value!r}: {error.args[0]}") from None
    return overrides


@attrs.frozen(kw_only=True)
class Model:
    """A model, the dialect that it speaks, and where it is. It does no IO.

    `base_url` is what the vendor's SDK takes. The key, the headers and any credentials in the URL
    never show in a `repr` or an error.
    """

    dialect: Dialect = attrs.field(converter=as_dialect, kw_only=False)
    name: str = attrs.field(kw_only=False)
    base_url: str | None = attrs.field(default=None, repr=_http.show_url)
    api_key: str | None = attrs.field(default=None, repr=False)
    headers: Mapping[str, str] = attrs.field(
        default=None, converter=_http.as_headers, repr=False, hash=False
    )
    api_version: str | None = None
    """For Gemini, such as `"v1beta"`, and for Anthropic, such as `"2023-06-01"`."""
    aws_region: str | None = None
    """Bedrock's region."""
    google_project: str | None = None
    """With this or a location, the model is on Vertex AI."""
    google_location: str | None = None
    overrides: Mapping[str, Any] = attrs.field(default=None, converter=_as_overrides, hash=False)
    """Fields of `Rules` that replace what streamfold knows of the model."""

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name or not self.name.isprintable():
            raise MisuseError(f"a model's name must be printable text, not {self.name!r}")
        if self.base_url is not None:
            _http.split_base_url(self.base_url)
        if self.api_key is not None:
            _http.check_value(self.api_key, "api_key")
        for field in ("api_version", "aws_region", "google_project", "google_location"):
            _http.check_url_part(getattr(self, field), field)
        if self.aws_region and self.dialect.name != "bedrock":
            raise MisuseError(f"aws_region is for bedrock, not for {self.dialect.name}")
        if self._cloud == "google" and self.dialect.name not in ON_VERTEX:
            dialects = ", ".join(ON_VERTEX)
            raise MisuseError(f"Vertex AI is for {dialects}, not for {self.dialect.name}")

    @classmethod
    def from_string(cls, model: str, environ: Mapping[str, str]) -> Self:
        """Read `"provider:name"`, with the provider's key and address from `environ`.

        Raises `MisuseError` if the provider is unknown, or a variable that it needs is not set.
        """
        provider, name = read_model_string(expect(model, str, "model"), environ)
        return cls(provider.dialect, name)._configure(provider, environ)

    def with_environ(self, environ: Mapping[str, str]) -> Self:
        """Fill in the key and address of the dialect's own vendor from `environ`.

        A model that has a `base_url`, or a dialect that is not built in, is returned as it is:
        a key from the environment never goes to an address that the code chose. Raises
        `MisuseError` if a cloud's credentials would.
        """
        dialect = self.dialect.name
        provider = PROVIDERS.get(ON_VERTEX[dialect] if self._cloud == "google" else dialect)
        if provider is None:
            return self
        if not self.base_url and as_dialect(provider.dialect) == self.dialect:
            return self._configure(provider, environ)
        if self.credentials and self.base_url:
            self._check_address_for_credentials(self.base_url, provider, environ)
        return self

    @property
    def credentials(self) -> Literal["aws", "google"] | None:
        """Whose credentials the sender must add: a SigV4 signature, or an OAuth token."""
        has_own = self.api_key or self.headers.keys() & {"authorization", "x-goog-api-key"}
        return None if has_own else self._cloud

    @cached_property
    def rules(self) -> Rules:
        """What this model accepts at its host. An unknown model gets its family's newest rules."""
        rules = self._known_rules()
        return attrs.evolve(rules, **self.overrides) if self.overrides else rules

    def with_rules(self, **rules: Any) -> Self:
        """The same model with some fields of its `Rules` replaced."""
        return attrs.evolve(self, overrides={**self.overrides, **rules})

    def request(
        self,
        messages: Messages,
        options: OptionsLike | None = None,
        *,
        schema: object = None,
        tool: str | None = None,
    ) -> Request:
        """Write the request for one streamed reply. Raises `MisuseError` for bad input.

        With `schema`, it asks for an object: as the text, or as the arguments of the tool that
        `tool` names.
        """
        encode = self.dialect.encode
        if encode is None:
            raise MisuseError(f"the dialect {self.dialect.name!r} reads, but writes no requests")
        options = as_options(options)
        extra_body = options.extra_body or {}
        prompt = self._start_prompt(options)
        is_sequel = any(extra_body.get(field) for field in _STORED_HISTORY)
        fit_conversation(prompt, read_given(messages), self.dialect.name, is_sequel=is_sequel)
        plan = RequestPlan(self.dialect, prompt, options)
        plan.complete(schema, tool)
        draft = encode(plan.prompt)
        our_headers = {"content-type": "application/json", **_http.as_headers(draft.headers)}
        callers_headers = {**self._own_headers, **_http.as_headers(options.extra_headers)}
        return Request(
            _http.join_url(self._base, draft.path),
            _http.merge_headers(our_headers, callers_headers),
            write_body(draft.body, extra_body, plan.needs()),
            plan.rewrite,
            plan.prompt.answer_tool,
            prefix=plan.prefix,
            prefill=plan.prefill,
            secrets=_http.find_secrets(self._base.geturl(), callers_headers.items()),
            dialect=self.dialect,
            settings=sent_settings(plan.prompt, extra_body),
        )

    def _start_prompt(self, options: Options) -> Prompt:
        return Prompt(
            model=self.name,
            host=self._base.hostname or "",
            rules=self.rules,
            tools=options.tools,
            api_version=self.api_version or self.rules.api_version,
            vertex_parent=self._vertex_parent(),
        )

    def _vertex_parent(self) -> str | None:
        if self._cloud != "google":
            return None
        if not self.google_project:
            return ""  # An API key stands for its project, and so needs no path.
        return f"/projects/{self.google_project}/locations/{self.google_location or 'global'}"

    def _known_rules(self) -> Rules:
        """The table holds for a built-in dialect, unless the app gave that rules of its own."""
        name = self.dialect.name
        own_rules = self.dialect.rules
        if name not in DIALECT_NAMES or own_rules not in (None, as_dialect(name).rules):
            return own_rules or Rules()
        if self._cloud == "google":
            return rules_for(name, VERTEX, None, self.name)
        if self.base_url or self.dialect.base_url:
            return rules_for(name, self._base.hostname or "", self._base.port, self.name)
        return rules_for(name, "", None, self.name)

    @property
    def _cloud(self) -> Literal["aws", "google"] | None:
        if self.google_project or self.google_location:
            return "google"
        return "aws" if self.aws_region else None

    @cached_property
    def _base(self) -> SplitResult:
        if url := self.base_url or self._default_url({}):
            return _http.split_base_url(url)
        needs = "an aws_region or a base_url" if self.dialect.name == "bedrock" else "a base_url"
        raise MisuseError(f"a model of the dialect {self.dialect.name!r} needs {needs}")

    @cached_property
    def _own_headers(self) -> dict[str, str]:
        return {**self._key_headers(), **_http.basic_authorization(self._base), **self.headers}

    def _key_headers(self) -> dict[str, str]:
        if not self.api_key:
            return {}
        if self.rules.key_headers:
            return {name.lower(): self.api_key for name in self.rules.key_headers}
        if self.dialect.key_header:
            return {self.dialect.key_header.lower(): self.api_key}
        return {"authorization": f"Bearer {self.api_key}"}

    def _default_url(self, environ: Mapping[str, str]) -> str | None:
        if self._cloud == "google":
            return _http.vertex_url(self.google_location or "global")
        if self.aws_region:
            return _http.bedrock_url(self.aws_region, environ)
        return self.dialect.base_url

    def _configure(self, provider: Provider, environ: Mapping[str, str]) -> Self:
        """Take from the environment what the code left out."""
        found = provider.fields_in(environ)
        fields = {name: getattr(self, name) or value for name, value in found.items()}
        headers = read_variables(environ, provider.header_variables) | dict(self.headers)
        model = attrs.evolve(self, headers=headers, **fields)
        url = model._find_url(provider, environ)
        key = model._find_key(provider, environ)
        if model.credentials == "google" and not model.google_project:
            raise self._unset(provider.field_variables["google_project"])
        return attrs.evolve(model, base_url=url, api_key=key)

    def _find_url(self, provider: Provider, environ: Mapping[str, str]) -> str:
        url = provider.url_in(environ)
        if not url and not provider.needs_url:
            url = self._default_url(environ)
        if not url:
            # Bedrock's address follows from its region, so that is the variable to name.
            raise self._unset(provider.field_variables.get("aws_region", provider.url_variables))
        return url

    def _find_key(self, provider: Provider, environ: Mapping[str, str]) -> str | None:
        has_key_header = not self.headers.keys().isdisjoint(_KEY_HEADERS)
        if self.api_key or has_key_header:
            return self.api_key
        key = read_variables(environ, {"key": provider.key_variables}).get("key")
        if provider.needs_key and not key:
            raise self._unset(provider.key_variables)
        return key

    def _check_address_for_credentials(
        self, base_url: str, provider: Provider, environ: Mapping[str, str]
    ) -> None:
        """A cloud's credentials go only to its own address, or to one that `environ` names."""
        urls = (self._default_url({}), self._default_url(environ), provider.url_in(environ))
        allowed = [url.rstrip("/") for url in urls if url]
        if base_url.rstrip("/") not in allowed:
            raise MisuseError(
                "a cloud's credentials are not sent to a base_url given in code: set the "
                f"environment variable {next(iter(provider.url_variables))}, or pass an api_key"
            )

    def _unset(self, variables: Iterable[str]) -> MisuseError:
        names = " or ".join(variables)
        return MisuseError(f"set the environment variable {names} to use {self.name!r}")
