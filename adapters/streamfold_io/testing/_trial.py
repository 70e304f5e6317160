"""What a scenario works with: one call to one server, and what to expect of it."""

import traceback
from typing import TypeVar

from streamfold import Model, RetryPolicy, StreamfoldError, Timeouts

from ._host import Caller, CallerError, Host, wait_for
from ._server import Script, Server

ErrorT = TypeVar("ErrorT", bound=BaseException)

KEY = "sk-check-0123456789abcdef"
_DEFAULT_TIMEOUTS = Timeouts(connect=600)  # No load makes these run out.


class UnmetError(Exception):
    """The adapter did not do what the scenario expects. The message says what it did."""


class Trial:
    """One run of a scenario. `limit` is the seconds for a time-out that is meant to be felt."""

    def __init__(self, host: Host, server: Server, limit: float) -> None:
        self.host = host
        self.server = server
        self.limit = limit
        self.caller = Caller()
        self.model = Model("openai-chat", "m", base_url=f"{server.url}/v1", api_key=KEY)

    def start_again(self) -> None:
        self.caller = Caller()
        self.server.requests.clear()

    def has_text(self) -> bool:
        return self.caller.has_text

    def call(
        self,
        *scripts: Script,
        messages: str = "Hello",
        retries: int = 0,
        timeouts: Timeouts = _DEFAULT_TIMEOUTS,
    ) -> None:
        """Play one script for each request, and return when the adapter has."""
        host = self.host
        self.server.play(*scripts)
        policy = RetryPolicy(retries, first_delay=0)
        host.start_call(
            self.caller, model=self.model, messages=messages, retries=policy, timeouts=timeouts
        )
        seconds = host.patience + 3 * self.limit  # No scenario means to wait any longer.
        if wait_for(lambda: host.is_idle, seconds):
            return
        complaint = f"The call had not ended after {seconds:.0f} s, {self._with_text()}."
        self.caller.give_up()
        self.server.hang_up()
        if not wait_for(lambda: host.is_idle, host.patience):
            complaint += " It did not end when the server hung up either, and still has its thread."
        self.caller.error = None  # Hanging up caused it.
        raise UnmetError(complaint)

    def expect(self, condition: object, otherwise: str) -> None:
        if not condition:
            raise UnmetError(otherwise)

    def expect_reply(self, text: str) -> None:
        """The call ended well, with this text."""
        self.expect(self.caller.error is None, f"Expected a reply, but {self._outcome()}.")
        self._expect_text(text)
        last_type = getattr(self.caller.events[-1], "type", None)
        self.expect(last_type == "reply-done", f"The last event was {last_type}, not reply-done.")

    def expect_error(self, kind: type[ErrorT], text: str = "", saying: str = "") -> ErrorT:
        """The call raised this, after events with this text."""
        error = self.caller.error
        wanted = "the caller's own exception" if kind is CallerError else f"a {kind.__name__}"
        if saying:
            wanted += f" that says {saying!r}"
        if not isinstance(error, kind) or saying not in f"{error} {error.__cause__}":
            raise UnmetError(f"Expected {wanted}, but {self._outcome()}.")
        self._expect_text(text)
        return error

    def expect_requests(self, count: int) -> None:
        made = len(self.server.requests)
        self.expect(made == count, f"The server got {made} requests, and should have got {count}.")

    def has_timed_out(self) -> bool:
        error = self.caller.error
        return error is not None and isinstance(error.__cause__, TimeoutError)

    def stray_error(self) -> BaseException | None:
        """An exception of the adapter's own, whose traceback shows where to look."""
        error = self.caller.error
        return None if isinstance(error, StreamfoldError | CallerError) else error

    def _expect_text(self, text: str) -> None:
        complaint = f"Expected the text {_quote(text)}, but the call ended {self._with_text()}."
        self.expect(self.caller.text == text, complaint)

    def _outcome(self) -> str:
        if self.caller.error is None:
            return f"the adapter raised nothing, and ended {self._with_text()}"
        error_line = traceback.format_exception_only(self.caller.error)[0].strip()
        return f"the adapter raised {_quote(error_line, 400)}"

    def _with_text(self) -> str:
        text = self.caller.text
        return f"with the text {_quote(text)}" if text else "with no text"


def _quote(text: str, most: int = 40) -> str:
    return repr(text) if len(text) <= most else f"{text[:most]!r}... ({len(text)} characters)"
