"""One call's request and its retries in httpx2's terms, for sync and async code alike."""

import random
import time
from collections.abc import Callable, Mapping

import httpx2

from streamfold import (
    MisuseError,
    Model,
    Request,
    RetryPolicy,
    StreamfoldError,
    Timeouts,
    TransportError,
    http_error,
)

from ._aws import Signer

NETWORK_FAILURES = (httpx2.RequestError, OSError)
"""What sending and reading can raise. OSError takes in TimeoutError and ssl.SSLError."""

DRAIN_SECONDS = 0.25
"""The wait for the end of the body after the reply's own ending, to keep the connection."""

DRAIN_BYTES = 64 * 1024

ERROR_BODY_SECONDS = 5.0

_SECRET_WORDS = ("auth", "key", "secret", "token")


class Exchange:
    """Builds each attempt, and decides what follows one that failed."""

    def __init__(
        self,
        model: Model,
        request: Request,
        timeouts: Timeouts,
        policy: RetryPolicy,
        hide: Callable[[list[str]], None],
    ) -> None:
        try:
            self._url = httpx2.URL(request.url)
        except httpx2.InvalidURL as error:
            raise MisuseError(f"the model's base URL is not valid: {error}") from None
        self.origin = f"{self._url.scheme}://{self._url.netloc.decode()}"
        self.timeouts = timeouts
        region = None if "authorization" in request.headers else model.aws_region
        self.signer = None if region is None else Signer(region)
        self._request = request
        self._policy = policy
        self._hide = hide
        self._attempts = 0

    def build_attempt(
        self,
        client: httpx2.Client | httpx2.AsyncClient,
        signature: Mapping[str, str],
        *,
        read_timeout: float | None,
    ) -> httpx2.Request:
        self._attempts += 1
        # A compressing proxy tends to hold tokens back until it has filled a block.
        headers = httpx2.Headers({"accept-encoding": "identity"})
        headers.update(self._request.headers)
        headers.update(signature)
        attempt = client.build_request(
            "POST",
            self._url,
            # Named again, since a client's own parameters would otherwise replace the query.
            params=self._url.params if client.params else None,
            headers=headers,
            content=self._request.body,
            timeout=httpx2.Timeout(read_timeout, connect=self.timeouts.connect),
        )
        self._hide(_secrets(attempt))
        return attempt

    def sign(self) -> Mapping[str, str]:
        """The headers that sign an attempt, if it needs any. This can block on the network."""
        return {} if self.signer is None else self.signer.sign(self._request)

    def delay_after_failure(self, cause: Exception) -> float:
        """Seconds to wait after an attempt that got no response. Raises instead to give up."""
        if isinstance(cause, httpx2.LocalProtocolError):
            # Not chained: the cause quotes the header, which may be the key.
            raise MisuseError("a header, perhaps the key, has characters that HTTP forbids")
        if isinstance(cause, httpx2.ReadTimeout):
            cause = self.timeouts.read_error()
        error = TransportError(f"no response from {self.origin}: {_describe(cause)}")
        error.__cause__ = cause
        return self._delay(error, {})

    def delay_after_status(self, response: httpx2.Response, body: bytes) -> float:
        """Seconds to wait after a response that is not a success. Raises instead to give up."""
        secrets = _secrets(response.request)
        error = http_error(response.status_code, response.headers, body, secrets=secrets)
        if response.status_code in (404, 405):
            # The usual cause is a wrong base URL or dialect, which the server can't know.
            error.args = (f"{error} (from POST {self.origin}{self._url.path})",)
        return self._delay(error, response.headers)

    def _delay(self, error: StreamfoldError, headers: Mapping[str, str]) -> float:
        seconds = self._policy.delay(
            error, attempts=self._attempts, headers=headers, now=time.time(), jitter=random.random()
        )
        if seconds is None:
            raise error
        return seconds


def check_client(client: object, kind: type) -> None:
    if client is not None and not isinstance(client, kind):
        given = type(client)
        raise MisuseError(
            f"client must be an httpx2.{kind.__name__}, not {given.__module__}.{given.__name__}"
        )


def _describe(cause: Exception) -> str:
    """The first message down the chain. Under trio, the layers above an SSLError have none."""
    link: BaseException | None = cause
    while link is not None and not str(link):
        link = link.__cause__ or link.__context__
    return str(link or type(cause).__name__)


def _secrets(request: httpx2.Request) -> list[str]:
    return [
        value.removeprefix("Bearer ").removeprefix("Basic ")
        for name, value in [*request.headers.items(), *request.url.params.items()]
        if any(word in name.lower() for word in _SECRET_WORDS)
    ]
