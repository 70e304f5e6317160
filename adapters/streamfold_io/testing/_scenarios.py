"""What each duty of an adapter comes to: what the server does, and how the call must end.

A scenario leans on no duty but those that its own `NEEDS`, so one fault is named once. None bounds
a time from above, which load could break: the server waits for the caller, or the reverse.
"""

import socket
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import attrs

from streamfold import Model, ProtocolError, ProviderError, Timeouts, TransportError, TruncatedError

from ._host import CallerError
from ._server import (
    ENDING,
    KEEP_ALIVE,
    Peer,
    Script,
    ScriptStep,
    Server,
    answer,
    drop,
    end,
    error_body,
    failure,
    finish,
    gzipped,
    head,
    interim,
    pause,
    repeat,
    reset,
    send,
    stall,
    text,
    until,
)
from ._trial import KEY, Trial, UnmetError

PlayT = TypeVar("PlayT", bound=Callable[..., None])

REQUESTS = "requests"
STREAMING = "streaming"
RETRIES = "retries"
TIME_OUTS = "time-outs"
REDIRECTS = "redirects"
COMPRESSION = "compression"
CUTS = "cuts"
CLOSING = "early closing"
BACK_PRESSURE = "back-pressure"

NEEDS: dict[str, tuple[str, ...]] = {
    REQUESTS: (),
    STREAMING: (REQUESTS,),
    RETRIES: (REQUESTS,),
    TIME_OUTS: (REQUESTS, STREAMING),
    REDIRECTS: (REQUESTS,),
    COMPRESSION: (REQUESTS, STREAMING),
    CUTS: (REQUESTS, STREAMING),
    CLOSING: (REQUESTS, STREAMING),
    BACK_PRESSURE: (REQUESTS,),
}
DUTIES = tuple(NEEDS)


@attrs.frozen
class Scenario:
    duty: str
    when: str
    mend: str
    play: Callable[[Trial], None]


SCENARIOS: dict[str, list[Scenario]] = defaultdict(list)


def scenario(duty: str, when: str, mend: str, **arguments: Any) -> Callable[[PlayT], PlayT]:
    """List the function as a scenario, to be called with a `Trial` and these arguments."""

    def register(play: PlayT) -> PlayT:
        SCENARIOS[duty].append(Scenario(duty, when, mend, partial(play, **arguments)))
        return play

    return register


class _Countdown:
    """It starts when it is first asked, as a caller's pause starts at its first text."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._ends_at: float | None = None

    def is_running(self) -> bool:
        if self._ends_at is None:
            self._ends_at = time.monotonic() + self._seconds
        return time.monotonic() < self._ends_at


# Requests


@scenario(
    REQUESTS,
    "The server gives an ordinary reply.",
    "Pass the keywords on to Call, POST each Send's body and headers to its url, and hand over the "
    "events of every Deliver. Return only at END. For a trio adapter, give backend='trio'.",
)
def _ordinary_reply(trial: Trial, messages: str = "Grüße") -> None:
    trial.call(answer("Hel", "lo ☃"), messages=messages)
    trial.expect_reply("Hello ☃")
    trial.expect_requests(1)
    [received] = trial.server.requests
    wanted = trial.model.request(messages)
    request_line = f"{received.method} {received.target}"
    trial.expect(request_line == "POST /v1/chat/completions", f"It sent {request_line}.")
    trial.expect(received.body == wanted.body, "The request's body was not that of the Send.")
    for name, value in wanted.headers.items():
        sent = received.headers.get(name.lower())
        trial.expect(sent == value, f"The header {name} was {sent!r}, not {value!r}.")


@scenario(REQUESTS, "The request has 3 MB.", "Go on writing until the whole body is sent.")
def _large_request(trial: Trial) -> None:
    _ordinary_reply(trial, messages="x" * 3_000_000)


@scenario(
    REQUESTS,
    "The server answers 401, with a body that quotes the key.",
    "An error status is a response like any other: give its status and headers to "
    "receive_response, and its body to receive_data. Let what next_step raises reach the caller.",
)
def _error_status(trial: Trial) -> None:
    trial.call(failure(401, f"Wrong key {KEY}", x_request_id="req_7"), retries=2)
    error = trial.expect_error(ProviderError, saying="Wrong key [redacted]")
    trial.expect(error.status == 401, f"The error's status was {error.status}.")
    trial.expect(error.request_id == "req_7", "The response's headers did not reach the call.")
    trial.expect_requests(1)


@scenario(
    REQUESTS,
    "The server sends 100 Continue before its response.",
    "After a 1xx response, wait for the real one.",
)
def _interim_response(trial: Trial) -> None:
    trial.call([interim, *answer("a")])
    trial.expect_reply("a")


# Streaming

_READ_WHAT_HAS_ARRIVED = (
    "Give receive_data whatever has arrived, without waiting for a full buffer or the body's end, "
    "and hand over each Deliver's events at once. Report the end with receive_eof."
)


@scenario(
    STREAMING,
    "The server sends no more until the caller has the first text.",
    _READ_WHAT_HAS_ARRIVED,
)
def _events_as_they_arrive(trial: Trial) -> None:
    trial.call([head(), send(text("a")), until(trial.has_text), send(text("b")), finish()])
    trial.expect_reply("ab")


@scenario(
    STREAMING,
    "The body is not chunked, and the server sends no more until the caller has the first text.",
    _READ_WHAT_HAS_ARRIVED,
)
def _events_of_an_unchunked_body(trial: Trial) -> None:
    trial.call([head(chunked=False), send(text("a")), until(trial.has_text), send(ENDING), drop])
    trial.expect_reply("a")


# Retries

_REPORT_FAILURES = (
    "Give every network error of a Send to receive_failure, and go on with the steps: the call "
    "decides whether to send again."
)
_SEND_ONCE = "Send once for each Send, and turn off the HTTP library's own retries."


@scenario(RETRIES, "The server resets the connection twice.", _REPORT_FAILURES, fault=[reset])
@scenario(RETRIES, "The server hangs up twice, with no response.", _REPORT_FAILURES, fault=[drop])
@scenario(
    RETRIES,
    "The server answers 429 twice.",
    "Pass retries on to Call. After a Close, go on with the steps: another Send may follow.",
    fault=failure(429),
)
def _third_time_lucky(trial: Trial, fault: Script) -> None:
    trial.call(fault, fault, answer("ok"), retries=2)
    trial.expect_reply("ok")
    trial.expect_requests(3)
    bodies = {request.body for request in trial.server.requests}
    trial.expect(len(bodies) == 1, "A retry had another body than the first request.")


@scenario(RETRIES, "The server keeps failing, and retries is 2.", _SEND_ONCE, retries=2)
@scenario(RETRIES, "The server keeps failing, and retries is 0.", _SEND_ONCE, retries=0)
def _giving_up(trial: Trial, retries: int) -> None:
    failures = [failure(503, f"Failure {number}") for number in (1, 2, 3)]
    trial.call(*failures, answer("too late"), retries=retries)
    trial.expect_requests(retries + 1)
    trial.expect_error(ProviderError, saying=f"Failure {retries + 1}")


@scenario(RETRIES, "The server hangs up with no response, and retries is 0.", _SEND_ONCE)
def _no_retry_of_the_librarys(trial: Trial) -> None:
    trial.call([drop], answer("too late"))
    trial.expect_requests(1)
    trial.expect_error(TransportError)


@scenario(
    RETRIES,
    "The server answers 429 with no body, and asks for a wait of 0.1 s.",
    "Wait for the seconds of each Sleep before you take the next step.",
)
def _wait_as_asked(trial: Trial) -> None:
    slow_down = head(429, chunked=False, content_length=0, retry_after=0.1)
    trial.call([slow_down], answer("ok"), retries=1)
    trial.expect_reply("ok")
    first, second, *_ = trial.server.requests
    waited = second.time - first.time
    # Coarse timers, such as Qt's, may be a little early.
    trial.expect(waited >= 0.08, f"The next request came after {waited:.3f} s.")


@scenario(RETRIES, "The connection is refused.", _REPORT_FAILURES)
def _refused_connection(trial: Trial) -> None:
    with socket.socket() as bound:  # It holds the port, and does not listen.
        bound.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{bound.getsockname()[1]}"
        trial.model = Model("openai-chat", "m", base_url=url)
        # BSD and macOS don't refuse such a connection, but leave it unanswered.
        trial.call([], timeouts=Timeouts(connect=trial.limit, silence=trial.limit))
    trial.expect_error(TransportError, saying=url)


# Time-outs

_TIME_EACH_READ = (
    "Limit each wait to the seconds of its own Read, counted from that step, and then call "
    "receive_timeout."
)
_TRICKLED = "." * 15


def _trickle(trial: Trial) -> Script:
    """Text that takes longer in all than the limit, with no long gap."""
    return [send(text(".")), pause(trial.limit / 10)] * len(_TRICKLED)


@scenario(
    TIME_OUTS,
    "The server never sends its headers.",
    "Wait for the headers for Send.timeouts.read, and then call receive_timeout. Give next_step "
    "the time in seconds, read afresh for each step.",
)
def _silence_before_the_headers(trial: Trial) -> None:
    started = time.monotonic()
    trial.call([stall], retries=1, timeouts=Timeouts(silence=trial.limit))
    trial.expect_error(TransportError, saying="Timeouts.silence")
    trial.expect(trial.has_timed_out(), "The error's cause was not a TimeoutError.")
    waited = time.monotonic() - started
    complaint = f"Two waits of {trial.limit:g} s were over in {waited:.3f} s."
    trial.expect(waited >= 1.5 * trial.limit, complaint)


@scenario(TIME_OUTS, "The server falls silent in the middle of the body.", _TIME_EACH_READ)
def _silence_in_the_body(trial: Trial) -> None:
    trial.call([head(), send(text("a")), stall], timeouts=Timeouts(silence=trial.limit))
    trial.expect_error(TruncatedError, "a", saying="Timeouts.silence")


@scenario(
    TIME_OUTS,
    "The server sends only keep-alives after the first text.",
    "Give next_step the time in seconds, read afresh for each step.",
)
def _no_progress(trial: Trial) -> None:
    script = [head(), send(text("a")), repeat(KEEP_ALIVE, every=0.01)]
    trial.call(script, timeouts=Timeouts(progress=trial.limit))
    trial.expect_error(TruncatedError, "a", saying="Timeouts.progress")


@scenario(
    TIME_OUTS,
    "A steady reply takes longer in all than the limit on silence.",
    "Put no limit on the whole response: time each Read by itself, with a clock in seconds.",
)
def _slow_but_steady(trial: Trial) -> None:
    timeouts = Timeouts(silence=trial.limit, progress=trial.limit)
    trial.call([head(), *_trickle(trial), finish()], timeouts=timeouts)
    trial.expect_reply(_TRICKLED)


@scenario(
    TIME_OUTS,
    "The caller spends longer on an event than the limit. The server goes on, and then stalls.",
    "Let no timer run while the caller has the events, and start a new one at the next Read.",
)
def _slow_caller(trial: Trial) -> None:
    trial.caller.is_busy = _Countdown(1.2 * trial.limit).is_running
    script = [head(), *_trickle(trial), stall]
    trial.call(script, timeouts=Timeouts(silence=trial.limit, progress=trial.limit))
    trial.expect_error(TruncatedError, _TRICKLED, saying="Timeouts.")


@scenario(
    TIME_OUTS,
    "The reply is complete, but the server leaves the body open.",
    f"{_TIME_EACH_READ} They can be far fewer than Send.timeouts.read.",
)
def _open_after_the_ending(trial: Trial) -> None:
    trial.call([head(), send(text("a") + ENDING), stall])
    trial.expect_reply("a")


@scenario(
    TIME_OUTS,
    "Every limit is None, and the server takes a moment.",
    "Take None for no limit, and turn off the HTTP library's own time-outs.",
)
def _no_limits(trial: Trial) -> None:
    script = [pause(0.02), head(), pause(0.02), send(text("a")), finish()]
    trial.call(script, timeouts=Timeouts(connect=None, silence=None, progress=None))
    trial.expect_reply("a")


# Redirects

_FOLLOW_NONE = (
    "Turn off the HTTP library's redirects, and report a 3xx like any other response. The "
    "request's headers hold the key."
)


@scenario(REDIRECTS, "The server answers 307, to another server.", _FOLLOW_NONE, status=307)
@scenario(REDIRECTS, "The server answers 302, to another server.", _FOLLOW_NONE, status=302)
def _redirect(trial: Trial, status: int) -> None:
    with Server(keep_alive=False) as elsewhere:
        elsewhere.play(answer("stolen"))
        trial.call(failure(status, location=f"{elsewhere.url}/v1"))
        trial.expect(elsewhere.accepted == 0, "The adapter followed the redirect.")
    trial.expect_error(ProviderError, saying=f"redirects to {elsewhere.url}/v1")


@scenario(REDIRECTS, "The server answers 308, to a path of its own.", _FOLLOW_NONE)
def _redirect_to_the_same_server(trial: Trial) -> None:
    trial.call(failure(308, location="/moved"), answer("followed"))
    trial.expect_requests(1)
    trial.expect_error(ProviderError, saying="redirects to /moved")


# Compression

_PASS_OR_INFLATE = (
    "Give receive_data each piece as it arrives: either decompressed, or as it is, with the "
    "content-encoding among the headers for receive_response."
)


@scenario(
    COMPRESSION,
    "The body is gzipped, and the server sends no more until the caller has the first text.",
    _PASS_OR_INFLATE,
)
def _gzip_as_it_arrives(trial: Trial) -> None:
    first, *rest = gzipped(text("a"), text("b"), ENDING)
    start = [head(content_encoding="gzip"), send(first)]
    trial.call([*start, until(trial.has_text), send(*rest), end])
    trial.expect_reply("ab")


@scenario(COMPRESSION, "The body of an error is gzipped.", _PASS_OR_INFLATE)
def _gzipped_error(trial: Trial) -> None:
    body = b"".join(gzipped(error_body("No such model")))
    trial.call([head(400, content_type="application/json", content_encoding="gzip"), finish(body)])
    trial.expect_error(ProviderError, saying="No such model")


@scenario(
    COMPRESSION,
    "A gzipped body is damaged after its first text.",
    "Give the library's error for a body that it can't decompress to receive_failure.",
)
def _damaged_gzip(trial: Trial) -> None:
    start = [head(content_encoding="gzip"), send(gzipped(text("a"))[0])]
    trial.call([*start, until(trial.has_text), send(b"\xff" * 20), stall])
    trial.expect_error(TruncatedError, "a")


@scenario(
    COMPRESSION,
    "The call asks for a body that is not compressed.",
    "Send the accept-encoding of the Send. A compressing proxy tends to hold tokens back.",
)
def _asking_for_no_compression(trial: Trial) -> None:
    trial.call(answer("a"))
    trial.expect_reply("a")
    asked = trial.server.requests[0].headers.get("accept-encoding")
    trial.expect(asked == "identity", f"The request's accept-encoding was {asked!r}.")


# Cuts

_REPORT_CUTS = (
    "Give every network error of a Read to receive_failure, and go on with the steps. Call "
    "receive_eof only when the body has properly ended."
)


@scenario(
    CUTS,
    "The connection closes before the body has its content-length.",
    _REPORT_CUTS,
    start=head(chunked=False, content_length=9999),
    cut=drop,
)
@scenario(CUTS, "The connection is reset mid-body.", _REPORT_CUTS, start=head(), cut=reset)
@scenario(CUTS, "The connection closes mid-body.", _REPORT_CUTS, start=head(), cut=drop)
def _broken_body(trial: Trial, start: ScriptStep, cut: ScriptStep) -> None:
    # Qt loses the error of most cuts in a race of its own, which no adapter can mend. So it is
    # enough that an adapter passes one on.
    for _ in range(200):
        trial.start_again()
        trial.call([start, send(text("so far")), until(trial.has_text), cut], retries=2)
        error = trial.expect_error(TruncatedError, "so far")
        trial.expect_requests(1)
        if error.__cause__ is not None:
            return
    raise UnmetError(
        "The cut was reported as the body's proper end, so a reply can pass for whole."
    )


@scenario(
    CUTS,
    "The body ends properly, but before the reply does.",
    "Call receive_eof at the body's end, and go on with the steps: next_step raises the error.",
)
def _body_without_an_ending(trial: Trial) -> None:
    trial.call([head(), send(text("so far")), end], retries=2)
    error = trial.expect_error(TruncatedError, "so far")
    trial.expect(error.__cause__ is None, "The body's proper end was reported as a failure.")


@scenario(CUTS, "The connection closes in the body of a 403.", _REPORT_CUTS)
def _broken_error_body(trial: Trial) -> None:
    trial.call([head(403), send(b"Forbid"), drop])
    error = trial.expect_error(ProviderError)
    trial.expect(error.status == 403, f"The error's status was {error.status}.")


_DATA_BEFORE_FAILURE = "Give receive_data all that had arrived before you report the failure."


@scenario(
    CUTS,
    "While the caller is busy, the server sends the rest of the reply and hangs up.",
    _DATA_BEFORE_FAILURE,
    is_whole=True,
)
@scenario(
    CUTS,
    "While the caller is busy, the server sends more text and hangs up.",
    _DATA_BEFORE_FAILURE,
    is_whole=False,
)
def _cut_behind_unread_data(trial: Trial, is_whole: bool) -> None:
    settling = _Countdown(0.02)
    trial.caller.is_busy = lambda: trial.server.in_use or settling.is_running()
    last = text("b") + ENDING if is_whole else text("b")
    trial.call([head(), send(text("a")), until(trial.has_text), send(last), drop])
    if is_whole:
        trial.expect_reply("ab")
    else:
        trial.expect_error(TruncatedError, "ab")


# Early closing. That the connection has closed is checked after every scenario.

_STOP_AT_CLOSE = "Take the next step after each piece of the body, and at Close read no more."


@scenario(
    CLOSING,
    "The caller raises an exception at the first text, while the model still writes.",
    "Abort the request without reading the rest, and let the exception reach the caller. It is "
    "not one for receive_failure.",
)
def _caller_stops(trial: Trial) -> None:
    trial.caller.wants_to_stop = True
    trial.call([head(), send(text("a")), stall], retries=2)
    trial.expect_error(CallerError, "a")
    trial.expect_requests(1)


@scenario(
    CLOSING,
    "The stream has an event that is not JSON, and the body stays open.",
    _STOP_AT_CLOSE,
    payload=b"{]",
    error=ProtocolError,
)
@scenario(
    CLOSING,
    "The stream reports an error, and the body stays open.",
    _STOP_AT_CLOSE,
    payload=error_body("Boom"),
    error=ProviderError,
)
def _fault_in_the_stream(trial: Trial, payload: bytes, error: type[Exception]) -> None:
    trial.call([head(), send(text("a"), b"data: %b\n\n" % payload), stall], retries=2)
    trial.expect_error(error, "a")
    trial.expect_requests(1)


@scenario(CLOSING, "The body of a 400 never ends.", _STOP_AT_CLOSE)
def _endless_error_body(trial: Trial) -> None:
    trial.call([head(400), repeat(b"nonsense " * 1000, every=0.001)])
    trial.expect_error(ProviderError, saying="nonsense")


@scenario(CLOSING, "Keep-alives follow the reply's ending, and never stop.", _STOP_AT_CLOSE)
def _endless_keep_alives(trial: Trial) -> None:
    trial.call([head(), send(text("a") + ENDING), repeat(KEEP_ALIVE * 1000, every=0.001)])
    trial.expect_reply("a")


_LET_CANCELLATION_PASS = (
    "Abort the request, shielded from the cancellation, and then let that pass. It is not one for "
    "receive_failure."
)


@scenario(CLOSING, "The task is cancelled mid-body.", _LET_CANCELLATION_PASS, in_body=True)
@scenario(
    CLOSING, "The task is cancelled before the headers.", _LET_CANCELLATION_PASS, in_body=False
)
def _cancellation(trial: Trial, in_body: bool) -> None:
    if not trial.host.is_async:
        return
    if in_body:
        trial.caller.wants_to_cancel = trial.has_text
        trial.call([head(), send(text("a")), stall], retries=2)
    else:
        trial.caller.wants_to_cancel = lambda: trial.server.requests
        trial.call([stall], retries=2)
    trial.expect(trial.caller.was_cancelled, "The cancellation did not come out of the adapter.")
    trial.expect_requests(1)


# Back-pressure


class _Flood:
    """Writes text as fast as the client takes it, until the client has stopped taking any."""

    PIECE = "x" * 50_000
    MOST_PIECES = 1000
    """50 MB, which is well above what the kernel's buffers hold."""
    _QUIET_POLLS = 25

    def __init__(self) -> None:
        self.pieces = 0
        self._is_over = False
        self._pieces_at_last_poll = 0
        self._quiet_polls = 0

    async def write(self, peer: Peer) -> None:
        # A small buffer fills sooner, and leaves less for the adapter to read afterwards.
        connection = peer.writer.get_extra_info("socket")
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 256 * 1024)
        event = text(self.PIECE)
        while self.pieces < self.MOST_PIECES and not self._is_over:
            self.pieces += 1
            await peer.send(event)

    def is_flowing(self) -> bool:
        if self.pieces == self._pieces_at_last_poll:
            self._quiet_polls += 1
        else:
            self._quiet_polls = 0
        self._pieces_at_last_poll = self.pieces
        if self._quiet_polls >= self._QUIET_POLLS:
            self._is_over = True
        return not self._is_over


@scenario(
    BACK_PRESSURE,
    "The caller is busy with the first text, while the server writes as fast as it can.",
    "Read only at a Read, and take the next step only when the caller wants an event. If the HTTP "
    "library reads ahead, bound its buffer or pause it, and resume at the next Read.",
)
def _busy_caller(trial: Trial) -> None:
    flood = _Flood()

    def is_busy() -> bool:
        trial.caller.wants_to_stop = flood.pieces == flood.MOST_PIECES  # The rest proves nothing.
        return flood.is_flowing()

    trial.caller.is_busy = is_busy
    trial.call([head(), send(text("a")), flood.write, finish()])
    trial.expect(flood.pieces < flood.MOST_PIECES, "The adapter read 50 MB ahead of its caller.")
    trial.expect_reply("a" + flood.PIECE * flood.pieces)
