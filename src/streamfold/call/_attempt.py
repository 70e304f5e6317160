"""What came of one request, and the error if that was no reply."""

from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

import attrs

from .._chain import walk_chain
from .._errors import StreamfoldError, TransportError
from ..request import http_error


class Headers(Mapping[str, str]):
    """A response's headers, by names in any case."""

    def __init__(self, fields: Mapping[str, str]) -> None:
        # aiohttp keeps bytes that are not UTF-8 as half surrogates, which can't be printed.
        self._values = {
            name.lower(): value.encode(errors="replace").decode() for name, value in fields.items()
        }

    def __getitem__(self, name: str) -> str:
        return self._values[name.lower()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"Headers({self._values})"


@attrs.define(repr=False)
class Attempt:
    """One request's outcome, filled in as the adapter reports it."""

    status: int | None = None
    headers: Mapping[str, str] = attrs.Factory(dict)
    unix_time: float | None = None
    is_answered: bool = False
    """A response has begun, or a custom model's stream."""
    has_data: bool = False
    has_ended: bool = False
    error_body: bytearray = attrs.Factory(bytearray)
    failure: Exception | None = None
    hung_up: bool = False

    @property
    def is_success(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    def build_error(self, url: str, secrets: list[str]) -> StreamfoldError:
        """Why no body came: an error status, or else the transport's failure."""
        parts = urlsplit(url)
        origin = f"{parts.scheme}://{parts.netloc}"
        if self.status is not None and not self.is_success:
            body = bytes(self.error_body)
            refusal = http_error(
                self.status, self.headers, body, secrets=secrets, now=self.unix_time
            )
            if self.status in (404, 405):
                # The usual cause is a wrong base URL or dialect, which the server can't know.
                refusal.args = (f"{refusal} (from POST {origin}{parts.path})",)
            return refusal
        assert self.failure is not None
        if isinstance(self.failure, StreamfoldError):
            return self.failure
        error = TransportError(f"no response from {origin}: {_describe(self.failure)}")
        error.__cause__ = self.failure
        return error


def _describe(cause: Exception) -> str:
    """The first message down the chain. Under trio, the layers above an SSLError have none."""
    message = next(filter(None, map(str, walk_chain(cause))), type(cause).__name__)
    return "; ".join([message, *getattr(cause, "__notes__", ())])
