"""A model at an address, and the requests to it."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Literal, Self
from urllib.parse import SplitResult

import attrs

from .._errors import MisuseError
from ..dialects import DIALECT_NAMES, Dialect, as_dialect
from ..prompt import Messages, OptionsLike, Prompt, Rules, as_options
from ..prompt._internal import expect, expect_mapping, fit_conversation, read_given
from . import _http
from ._plan import RequestPlan
from ._providers import ON_VERTEX, PROVIDERS, Provider, read_variables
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
        word, colon, name = expect(model, str, "model").partition(":")  # A name may have colons.
        if not colon or word not in PROVIDERS:
            known = ", ".join(PROVIDERS)
            raise MisuseError(f"{model!r} is not 'provider:name' with one of the providers {known}")
        if word == "vertex" and name.rpartition("/")[2].startswith("claude"):
            word = "vertex-anthropic"
        elif word in ("openai", "azure") and (url := PROVIDERS[word].url_in(environ)):
            base = _http.split_base_url(url)
            if rules_for("openai-chat", base.hostname or "", base.port, name).prefers_responses:
                word += "-responses"
        return cls(PROVIDERS[word].dialect, name)._configure(PROVIDERS[word], environ)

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
            urls = (self._default_url({}), self._default_url(environ), provider.url_in(environ))
            allowed = [url.rstrip("/") for url in urls if url]
            if self.base_url.rstrip("/") not in allowed:
                raise MisuseError(
                    "a cloud's credentials are not sent to a base_url given in code: set the "
                    f"environment variable {next(iter(provider.url_variables))}, or pass an api_key"
                )
        return self

    @property
    def credentials(self) -> Literal["aws", "google"] | None:
        """Whose credentials the sender must add: a SigV4 signature, or an OAuth token."""
        has_own = self.api_key or self.headers.keys() & {"authorization", "x-goog-api-key"}
        return None if has_own else self._cloud

    @cached_property
    def rules(self) -> Rules:
        """What this model accepts at its host. An unknown model gets its family's newest rules."""
        name, rules = self.dialect.name, self.dialect.rules
        if name in DIALECT_NAMES and rules in (None, as_dialect(name).rules):
            host, port = "", None
            if self._cloud == "google":
                host = VERTEX
            elif self.base_url or self.dialect.base_url:
                host, port = self._base.hostname or "", self._base.port
            rules = rules_for(name, host, port, self.name)
        rules = rules or Rules()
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
        if (encode := self.dialect.encode) is None:
            raise MisuseError(f"the dialect {self.dialect.name!r} reads, but writes no requests")
        options = as_options(options)
        base, rules, extra = self._base, self.rules, options.extra_body or {}
        prompt = Prompt(model=self.name, host=base.hostname or "", rules=rules, tools=options.tools)
        prompt.api_version = self.api_version or rules.api_version
        if self._cloud == "google":  # An API key stands for its project, and so needs no path.
            path = f"/projects/{self.google_project}/locations/{self.google_location or 'global'}"
            prompt.vertex_parent = path if self.google_project else ""
        is_sequel = any(map(extra.get, _STORED_HISTORY))
        fit_conversation(prompt, read_given(messages), self.dialect.name, is_sequel=is_sequel)
        plan = RequestPlan(self.dialect, prompt, options)
        plan.complete(schema, tool)
        draft = encode(plan.prompt)
        ours = {"content-type": "application/json", **_http.as_headers(draft.headers)}
        given = {**self._own_headers, **_http.as_headers(options.extra_headers)}
        headers = ours | given
        if "anthropic-beta" in ours and "anthropic-beta" in given:  # The body may need one of ours.
            betas = f"{given['anthropic-beta']},{ours['anthropic-beta']}".replace(" ", "")
            headers["anthropic-beta"] = ",".join(dict.fromkeys(filter(None, betas.split(","))))
        return Request(
            _http.join_url(base, draft.path),
            headers,
            write_body(draft.body, extra, plan.needs()),
            plan.rewrite,
            plan.prompt.answer_tool,
            prefix=plan.prefix,
            secrets=_http.find_secrets(base.geturl(), given.items()),
            dialect=self.dialect,
            settings=sent_settings(plan.prompt, extra),
        )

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
        names = self.rules.key_headers or filter(None, [self.dialect.key_header])
        key = self.api_key or ""
        keys = {name.lower(): key for name in names} or {"authorization": f"Bearer {key}"}
        return {**(keys if key else {}), **_http.basic_authorization(self._base), **self.headers}

    def _default_url(self, environ: Mapping[str, str]) -> str | None:
        if self._cloud == "google":
            location = self.google_location or "global"
            if location in ("us", "eu"):
                return f"https://aiplatform.{location}.rep.googleapis.com"
            return f"https://{VERTEX}" if location == "global" else f"https://{location}-{VERTEX}"
        if self.aws_region:
            return _http.bedrock_url(self.aws_region, environ)
        return self.dialect.base_url

    def _configure(self, provider: Provider, environ: Mapping[str, str]) -> Self:
        """Take from the environment what the code left out."""
        fields = {name: getattr(self, name) or v for name, v in provider.fields_in(environ).items()}
        headers = read_variables(environ, provider.header_variables) | dict(self.headers)
        model = attrs.evolve(self, headers=headers, **fields)
        default = None if provider.needs_url else model._default_url(environ)
        if not (url := provider.url_in(environ) or default):
            raise self._unset(provider.field_variables.get("aws_region", provider.url_variables))
        key = self.api_key
        if not key and headers.keys().isdisjoint(_KEY_HEADERS):
            key = read_variables(environ, {"key": provider.key_variables}).get("key")
            if provider.needs_key and not key:
                raise self._unset(provider.key_variables)
        if model.credentials == "google" and not model.google_project:
            raise self._unset(provider.field_variables["google_project"])
        return attrs.evolve(model, base_url=url, api_key=key)

    def _unset(self, variables: Iterable[str]) -> MisuseError:
        names = " or ".join(variables)
        return MisuseError(f"set the environment variable {names} to use {self.name!r}")
