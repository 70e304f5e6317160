"""A model at an address, and the requests to it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Literal
from urllib.parse import SplitResult

import attrs

from .._errors import MisuseError
from ..dialects import DIALECT_NAMES, Dialect, as_dialect
from ..prompt import (
    Messages,
    OptionsLike,
    Prompt,
    Rules,
    UnsendableError,
    as_options,
    expect,
    expect_mapping,
    fit_turns,
    read_given,
)
from ._failures import find_secrets
from ._http import (
    as_headers,
    basic_authorization,
    check_value,
    join_url,
    merge_headers,
    show_url,
    split_base_url,
)
from ._plan import plan_request
from ._providers import (
    PROVIDERS,
    Cloud,
    Provider,
    Vertex,
    check_url_part,
    cloud_of,
    first_set,
    missing_address,
    read_model_string,
)
from ._request import Request, sent_settings, write_body
from ._table import rules_for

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


@attrs.frozen
class Model:
    """A model, the dialect that it speaks, and where it is. It does no IO.

    `base_url` is what the vendor's SDK takes. The key, the headers and any credentials in the URL
    never show in a `repr` or an error.
    """

    dialect: Dialect = attrs.field(converter=as_dialect)
    name: str
    base_url: str | None = attrs.field(default=None, kw_only=True, repr=show_url)
    api_key: str | None = attrs.field(default=None, kw_only=True, repr=False)
    headers: Mapping[str, str] = attrs.field(
        default=None, kw_only=True, converter=as_headers, repr=False, hash=False
    )
    api_version: str | None = attrs.field(default=None, kw_only=True)
    """For Gemini, such as `"v1beta"`, and for Anthropic, such as `"2023-06-01"`."""
    aws_region: str | None = attrs.field(default=None, kw_only=True)
    """Bedrock's region."""
    google_project: str | None = attrs.field(default=None, kw_only=True)
    """With this or a location, the model is on Vertex AI."""
    google_location: str | None = attrs.field(default=None, kw_only=True)
    overrides: Mapping[str, Any] = attrs.field(
        default=None, kw_only=True, converter=_as_overrides, hash=False
    )
    """Fields of `Rules` that replace what streamfold knows of the model."""

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name or not self.name.isprintable():
            raise MisuseError(f"a model's name must be printable text, not {self.name!r}")
        if self.base_url is not None:
            split_base_url(self.base_url)
        if self.api_key is not None:
            check_value(self.api_key, "api_key")
        for field in ("api_version", "aws_region", "google_project", "google_location"):
            check_url_part(getattr(self, field), field)
        self._cloud()

    @classmethod
    def from_string(cls, model: str, environ: Mapping[str, str]) -> Model:
        """Read `"provider:name"`, with the provider's key and address from `environ`.

        Raises `MisuseError` if the provider is unknown, or a variable that it needs is not set.
        """
        provider, name = read_model_string(expect(model, str, "model"), environ)
        return cls(provider.dialect, name)._configure(provider, environ)

    def with_environ(self, environ: Mapping[str, str]) -> Model:
        """Fill in the key and address of the dialect's own vendor from `environ`.

        A model that has a `base_url`, or a dialect that is not built in, is returned as it is:
        a key from the environment never goes to an address that the code chose. Raises
        `MisuseError` if a cloud's credentials would.
        """
        dialect, cloud = self.dialect.name, self._cloud()
        provider = PROVIDERS.get(cloud.providers[dialect] if cloud else dialect)
        if provider is None:
            return self
        if not self.base_url and as_dialect(provider.dialect) == self.dialect:
            return self._configure(provider, environ)
        if cloud and self.credentials:
            urls = (cloud.url_in({}), cloud.url_in(environ), provider.url_in(environ))
            allowed = [url.rstrip("/") for url in urls if url]
            if self._address().rstrip("/") not in allowed:
                raise MisuseError(
                    "a cloud's credentials are not sent to a base_url given in code: set the "
                    f"environment variable {next(iter(provider.url_variables))}, or pass an api_key"
                )
        return self

    @property
    def credentials(self) -> Literal["aws", "google"] | None:
        """Whose credentials the sender must add: a SigV4 signature, or an OAuth token."""
        cloud = self._cloud()
        has_own = self.api_key or self.headers.keys() & {"authorization", "x-goog-api-key"}
        return None if cloud is None or has_own else cloud.credentials

    @property
    def rules(self) -> Rules:
        """What this model accepts at its host. An unknown model gets its family's newest rules."""
        name, rules = self.dialect.name, self.dialect.rules
        if name in DIALECT_NAMES and rules in (None, as_dialect(name).rules):
            host, port = "", None
            if isinstance(self._cloud(), Vertex):
                host = Vertex.host
            elif self.base_url or self.dialect.base_url:
                base = self._base()
                host, port = base.hostname or "", base.port
            rules = rules_for(name, host, port, self.name)
        rules = rules or Rules()
        return attrs.evolve(rules, **self.overrides) if self.overrides else rules

    def with_rules(self, **rules: Any) -> Model:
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
        base, rules, cloud = self._base(), self.rules, self._cloud()
        extra = options.extra_body or {}
        conversation = read_given(messages)
        is_sequel = any(map(extra.get, _STORED_HISTORY))
        asked = Prompt(
            model=self.name,
            host=base.hostname or "",
            turns=fit_turns(conversation, self.dialect.name, rules, is_sequel=is_sequel),
            rules=rules,
            api_version=self.api_version or rules.api_version,
            vertex_parent=cloud.parent if isinstance(cloud, Vertex) else None,
        )
        plan = plan_request(self.dialect, asked, options, schema, tool)
        try:
            draft = encode(plan.prompt)
        except UnsendableError as error:
            error.refuse(conversation, options)
        given = {
            **self._key_headers(rules),
            **basic_authorization(base),
            **self.headers,
            **as_headers(options.extra_headers),
        }
        return Request(
            join_url(base, draft.path),
            merge_headers({"content-type": "application/json", **as_headers(draft.headers)}, given),
            write_body(draft.body, extra, plan.needs()),
            plan.rewrite,
            plan.prompt.answer_tool,
            prefix=plan.prefix,
            secrets=find_secrets(base.geturl(), given.items()),
            dialect=self.dialect,
            settings=sent_settings(plan.prompt, extra),
        )

    def _cloud(self) -> Cloud | None:
        fields = (self.aws_region, self.google_project, self.google_location)
        return cloud_of(self.dialect.name, *fields)

    def _default_url(self, environ: Mapping[str, str]) -> str | None:
        cloud = self._cloud()
        return cloud.url_in(environ) if cloud else self.dialect.base_url

    def _address(self) -> str:
        url = self.base_url or self._default_url({})
        if url is None:
            raise missing_address(self.dialect.name)
        return url

    def _base(self) -> SplitResult:
        return split_base_url(self._address())

    def _has_key(self) -> bool:
        return bool(self.api_key) or any(header in self.headers for header in _KEY_HEADERS)

    def _key_headers(self, rules: Rules) -> dict[str, str]:
        if not self.api_key:
            return {}
        names = rules.key_headers or list(filter(None, [self.dialect.key_header]))
        bare = {name.lower(): self.api_key for name in names}
        return bare or {"authorization": f"Bearer {self.api_key}"}

    def _configure(self, provider: Provider, environ: Mapping[str, str]) -> Model:
        """Take from the environment what the code left out."""
        found = provider.fields_in(environ)
        model = attrs.evolve(
            self,
            headers=provider.headers_in(environ) | dict(self.headers),
            **{field: getattr(self, field) or value for field, value in found.items()},
        )
        default = None if provider.needs_url else model._default_url(environ)
        url = provider.url_in(environ) or default
        if url is None:
            raise self._unset(provider.address_variables)
        if not model._has_key():
            model = attrs.evolve(model, api_key=first_set(environ, provider.key_variables))
        if provider.needs_key and not model._has_key():
            raise self._unset(provider.key_variables)
        if model.credentials == "google" and not model.google_project:
            raise self._unset(provider.field_variables["google_project"])
        return attrs.evolve(model, base_url=url)

    def _unset(self, variables: Iterable[str]) -> MisuseError:
        names = " or ".join(variables)
        return MisuseError(f"set the environment variable {names} to use {self.name!r}")
