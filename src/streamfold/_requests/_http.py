"""Base URLs and headers, and the secrets in them.

A header's value may be a secret, and so may a URL's user name, password and query. No `repr` or
error here repeats one.
"""

import base64
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from urllib.parse import SplitResult, quote, unquote, unquote_to_bytes, urlsplit

from .._base.secrets import SHORT_SECRET_CHARS
from .._errors import MisuseError
from ..prompt._internal import expect, expect_mapping
from ._table import VERTEX

_OLLAMA_PORT = 11434
# All that may stand in a path or a query. The rest is escaped here, before a request is signed.
_URL_CHARACTERS = "!$%&'()*+,/:;=?@[]|"
_URL_PART = re.compile(r"[A-Za-z0-9][A-Za-z0-9-]*")
# Older projects have their domain in front: "example.com:project".
_GOOGLE_PROJECT = re.compile(r"([a-z0-9][a-z0-9.-]*:)?[A-Za-z0-9][A-Za-z0-9_-]*")
_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+")
_VALUE = re.compile(r"([!-~]+([ \t]+[!-~]+)*)?")
# Any other header or query parameter may be a secret. Errors often need to name these.
_PUBLIC_NAMES = {
    "accept",
    "accept-encoding",
    "alt",
    "anthropic-beta",
    "anthropic-version",
    "api-version",
    "connection",
    "content-length",
    "content-type",
    "host",
    "user-agent",
    "x-amz-date",
}


def split_base_url(url: object, what: str = "base_url") -> SplitResult:
    """Raises `MisuseError` unless `url` is an HTTP URL that has a host."""
    if isinstance(url, str) and url.isprintable() and " " not in url and "\\" not in url:
        try:
            parts = urlsplit(url)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return parts
        except ValueError:
            pass  # Its message would repeat part of the URL, so it is not chained.
    raise MisuseError(f"{what} must be an http:// or https:// URL with a host, and no spaces")


def show_url(url: str | None) -> str:
    """The `repr` of a URL without its credentials and query."""
    if url is None:
        return "None"
    return repr(_without_credentials(urlsplit(url))._replace(query="", fragment="").geturl())


def join_url(base: SplitResult, path: str) -> str:
    """Add to the base's path and query. Its credentials travel in a header instead."""
    path, _, query = path.partition("?")
    joined = _without_credentials(base)._replace(
        path=quote(base.path.rstrip("/"), _URL_CHARACTERS) + path,
        query="&".join(filter(None, [quote(base.query, _URL_CHARACTERS), query])),
        fragment="",
    )
    return joined.geturl()


def basic_authorization(base: SplitResult) -> dict[str, str]:
    if not (base.username or base.password):
        return {}
    credentials = unquote_to_bytes(f"{base.username}:{base.password or ''}")
    return {"authorization": f"Basic {base64.b64encode(credentials).decode()}"}


def ending_in(path: str) -> Callable[[str], str]:
    """Reads a variable that holds a host, to which the vendor's SDK adds `path`."""
    return lambda url: url.rstrip("/").removesuffix(path) + path


def ollama_url(host: str) -> str:
    """Read `OLLAMA_HOST` as Ollama does: without a scheme, the host and port are optional."""
    if "://" in host:
        return host
    if host.startswith(":"):
        host = f"127.0.0.1{host}"
    parts = split_base_url(f"http://{host}", "OLLAMA_HOST")
    if parts.port is None:
        parts = parts._replace(netloc=f"{parts.netloc.rstrip(':')}:{_OLLAMA_PORT}")
    return parts.geturl()


def bedrock_url(region: str, environ: Mapping[str, str]) -> str:
    """The address that botocore would use."""
    partition = region.split("-")[0]  # China and the European Sovereign Cloud have their own.
    ending = {"cn": "com.cn", "eusc": "eu"}.get(partition)
    if _is_true(environ, "AWS_USE_DUALSTACK_ENDPOINT"):
        domain = f"api.amazonwebservices.{ending}" if ending else "api.aws"
    else:
        domain = f"amazonaws.{ending or 'com'}"
    suffix = "-fips" if _is_true(environ, "AWS_USE_FIPS_ENDPOINT") else ""
    return f"https://bedrock-runtime{suffix}.{region}.{domain}"


def _is_true(environ: Mapping[str, str], variable: str) -> bool:
    return environ.get(variable, "").lower() == "true"


def vertex_url(location: str) -> str:
    """The address that Google's SDK would use."""
    if location == "global":
        return f"https://{VERTEX}"
    if location in ("us", "eu"):
        return f"https://aiplatform.{location}.rep.googleapis.com"
    return f"https://{location}-{VERTEX}"


def check_url_part(part: object, what: str) -> None:
    """These go into a URL, whose host or path they must not be able to change."""
    pattern = _GOOGLE_PROJECT if what == "google_project" else _URL_PART
    if part is not None and not (isinstance(part, str) and pattern.fullmatch(part)):
        raise MisuseError(f"{what} takes letters, digits and hyphens, not {part!r}")


def _without_credentials(parts: SplitResult) -> SplitResult:
    return parts._replace(netloc=parts.netloc.rpartition("@")[2])


def check_value(value: object, what: str) -> None:
    if not _VALUE.fullmatch(expect(value, str, what)):
        raise MisuseError(
            f"{what} can't go in an HTTP header: it has a line break, a space at one end, "
            "or a character outside printable ASCII"
        )


def as_headers(headers: Mapping[str, str] | None) -> dict[str, str]:
    """A checked copy, with its names in lower case."""
    if headers is None:
        return {}
    for name, value in expect_mapping(headers, "headers").items():
        if not isinstance(name, str) or not _NAME.fullmatch(name):
            raise MisuseError("a header's name is not a valid HTTP field name")
        if name.lower() == "content-length":
            raise MisuseError("content-length can't be given as a header: it follows from the body")
        check_value(value, f"the value of {name}")
    return {name.lower(): value for name, value in headers.items()}


def merge_headers(ours: Mapping[str, str], callers: Mapping[str, str]) -> dict[str, str]:
    """The caller's headers win, but betas add up: the body may need one of ours."""
    merged = {**ours, **callers}
    if "anthropic-beta" in ours and "anthropic-beta" in callers:
        both = f"{callers['anthropic-beta']},{ours['anthropic-beta']}"
        betas = [beta for beta in both.replace(" ", "").split(",") if beta]
        merged["anthropic-beta"] = ",".join(dict.fromkeys(betas))
    return merged


def find_secrets(url: str, headers: Iterable[tuple[str, str]]) -> tuple[str, ...]:
    """What may be secret in a request: its login, its cookies, and its header and query values."""
    parts = urlsplit(url)
    found: list[str] = []
    for name, value in [*basic_authorization(parts).items(), *headers]:
        found += _secrets_in(name.lower(), value)
    for name, raw in _split_pairs(parts.query, "&"):
        values = _secrets_in(name.lower(), raw) + _secrets_in(name.lower(), unquote(raw))
        found += values
        # In a URL, even a short one can be told from an ordinary word.
        if raw and values and max(map(len, values)) <= SHORT_SECRET_CHARS:
            found += [f"?{name}={raw}", f"&{name}={raw}"]
    return tuple(dict.fromkeys(filter(None, found)))


def _secrets_in(name: str, value: str) -> list[str]:
    """A server may quote a value's parts on their own."""
    if name in _PUBLIC_NAMES:
        return []
    if name == "cookie":
        return [content.strip('"') for _, content in _split_pairs(value, ";")]
    if not name.endswith("authorization"):
        return [value.removeprefix("Bearer ")]
    scheme, _, credentials = value.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            login = base64.b64decode(credentials).decode()
            return [credentials, login, *login.split(":", 1)]
    if ", " in credentials:  # Named fields, as in AWS's signature.
        return [content for _, content in _split_pairs(credentials, ",")]
    return [credentials or value]


def _split_pairs(text: str, separator: str) -> Iterator[tuple[str, str]]:
    for pair in text.split(separator):
        name, equals, value = pair.strip().partition("=")
        yield (name, value) if equals else ("", name)
