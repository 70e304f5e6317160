"""A model at an address, and the requests to it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import SplitResult

import attrs

from .._errors import MisuseError
from ..dialects import Dialect, as_dialect
from ..prompt import Messages, Options, as_options
from ._body import write_body
from ._headers import as_headers, check_value
from ._plan import plan_request
from ._providers import PROVIDERS, Provider, bedrock_url, split_model_string
from ._request import Request
from ._urls import basic_authorization, join_url, show_url, split_base_url

_URL_LABEL = re.compile(r"[A-Za-z0-9][A-Za-z0-9-]*")
_KEY_HEADERS = ("authorization", "api-key", "x-api-key", "x-goog-api-key")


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
    """Bedrock's region. With a region and no `api_key`, the sender must sign the request."""

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name or not self.name.isprintable():
            raise MisuseError(f"a model's name must be printable text, not {self.name!r}")
        if self.base_url is not None:
            split_base_url(self.base_url)
        if self.api_key is not None:
            check_value(self.api_key, "api_key")
        for field, label in [("api_version", self.api_version), ("aws_region", self.aws_region)]:
            if label is not None and not (isinstance(label, str) and _URL_LABEL.fullmatch(label)):
                raise MisuseError(f"{field} takes letters, digits and hyphens, not {label!r}")
        if self.aws_region and self.dialect.name != "bedrock":
            raise MisuseError(f"aws_region is for bedrock, not for {self.dialect.name}")

    @classmethod
    def from_string(cls, model: str, environ: Mapping[str, str]) -> Model:
        """Read `"provider:name"`, with the provider's key and address from `environ`.

        Raises `MisuseError` if the provider is unknown, or a variable that it needs is not set.
        """
        provider, name = split_model_string(model)
        return cls(provider.dialect, name)._configure(provider, environ)

    def with_environ(self, environ: Mapping[str, str]) -> Model:
        """Fill in the key and address of the dialect's own vendor from `environ`.

        A model that has a `base_url`, or a dialect that is not built in, is returned as it is:
        a key from the environment never goes to an address that the code chose.
        """
        provider = PROVIDERS.get(self.dialect.name)
        if self.base_url and self.aws_region and not self.api_key:
            self._check_signing(self.aws_region, environ)
        if self.base_url or provider is None or as_dialect(provider.dialect) != self.dialect:
            return self
        return self._configure(provider, environ)

    def request(
        self,
        messages: Messages,
        options: Options | Mapping[str, Any] | None = None,
        *,
        schema: object = None,
        tool: str | None = None,
    ) -> Request:
        """Write the request for one streamed reply. Raises `MisuseError` for bad input.

        With `schema`, it asks for an object: as the text, or as the arguments of the tool that
        `tool` names.
        """
        if self.dialect.encode is None:
            raise MisuseError(f"the dialect {self.dialect.name!r} reads, but writes no requests")
        options = as_options(options)
        base = self._base()
        prompt, rewrite = plan_request(
            self.dialect, self.name, base.hostname or "", messages, options, schema, tool
        )
        draft = self.dialect.encode(attrs.evolve(prompt, api_version=self.api_version))
        headers = {
            "content-type": "application/json",
            **as_headers(draft.headers),
            **self._key_header(),
            **basic_authorization(base),
            **self.headers,
            **as_headers(options.extra_headers),
        }
        body = write_body(draft.body, options.extra_body or {})
        return Request(join_url(base, draft.path), headers, body, rewrite, prompt.answer_tool)

    def _check_signing(self, region: str, environ: Mapping[str, str]) -> None:
        """A signature carries the environment's session token, so it follows the rule for keys."""
        allowed = (bedrock_url(region), self._find_url(PROVIDERS["bedrock"], environ))
        if "authorization" not in self.headers and self.base_url not in allowed:
            raise MisuseError(
                "AWS credentials are not sent to a base_url given in code: set the environment "
                "variable AWS_ENDPOINT_URL_BEDROCK_RUNTIME, or pass an api_key"
            )

    def _base(self) -> SplitResult:
        url = self.base_url or self._default_url(self.aws_region)
        if url is None:
            needs = (
                "an aws_region or a base_url" if self.dialect.name == "bedrock" else "a base_url"
            )
            raise MisuseError(f"a model of the dialect {self.dialect.name!r} needs {needs}")
        return split_base_url(url)

    def _default_url(self, region: str | None) -> str | None:
        return bedrock_url(region) if region else self.dialect.base_url

    def _key_header(self) -> dict[str, str]:
        if not self.api_key:
            return {}
        if self.dialect.key_header:
            return {self.dialect.key_header.lower(): self.api_key}
        return {"authorization": f"Bearer {self.api_key}"}

    def _configure(self, provider: Provider, environ: Mapping[str, str]) -> Model:
        region = self.aws_region or _first_set(environ, provider.region_variables)
        version = _first_set(environ, provider.version_variables)
        headers = {
            header: value
            for header, variable in provider.header_variables.items()
            if (value := _first_set(environ, [variable]))
        }
        located = attrs.evolve(
            self,
            aws_region=region,
            # Google's SDK has this shorthand.
            api_version=self.api_version or ("v1beta" if version == "beta" else version),
            headers=headers | dict(self.headers),
        )
        return attrs.evolve(
            located,
            base_url=located._find_url(provider, environ),
            api_key=self.api_key or self._find_key(provider, environ),
        )

    def _find_url(self, provider: Provider, environ: Mapping[str, str]) -> str:
        for variable in provider.url_variables:
            if environ.get(variable):
                url = provider.read_url(environ[variable])
                split_base_url(url, variable)
                return url
        default = provider.base_url or self._default_url(self.aws_region)
        if default is None or provider.needs_url:
            raise _unset(provider.region_variables or provider.url_variables, self.name)
        return default

    def _find_key(self, provider: Provider, environ: Mapping[str, str]) -> str | None:
        if any(header in self.headers for header in _KEY_HEADERS):
            return None
        key = _first_set(environ, provider.key_variables)
        if key is None and provider.needs_key:
            raise _unset(provider.key_variables, self.name)
        return key


def _first_set(environ: Mapping[str, str], variables: Iterable[str]) -> str | None:
    for variable in variables:
        if value := environ.get(variable):
            check_value(value, variable)
            return value
    return None


def _unset(variables: Iterable[str], model: str) -> MisuseError:
    return MisuseError(f"set the environment variable {' or '.join(variables)} to use {model!r}")
