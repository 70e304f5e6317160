"""`check_adapter` names each planted fault and nothing else, and cleans up after any adapter."""

import gc
import os
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import streamfold_io.asyncio
from streamfold import MisuseError
from streamfold_io.sync import stream_reply
from streamfold_io.testing import AdapterCheckError, check_adapter

from . import faulty
from .server import PATIENCE, wait_until

# The duties that each adapter fails, and words of what it is told about the first.
PLANTED = {
    "Sound": ([], None),
    "Starved": ([], None),
    "never_returns": (["requests"], "with no text.\nMend"),  # So cancelling it worked.
    "DropsTheKey": (["requests"], "The header authorization was ''"),
    "DropsTheResponsesHeaders": (["requests"], "headers did not reach the call"),
    "WaitsForAFullBuffer": (["streaming"], "without waiting for a full buffer"),
    "NeverSleeps": (["retries"], "each Sleep"),
    "RetriesByItself": (["retries"], "library's own retries"),
    "LetsARefusalEscape": (["retries"], "ConnectionRefusedError"),
    "WaitsForeverForHeaders": (["time-outs"], "Send.timeouts.read"),
    "WaitsForeverForData": (["time-outs"], "its own Read"),
    "KeepsTheSendsTimeOut": (["time-outs"], "far fewer"),
    "LimitsTheWholeResponse": (["time-outs"], "no limit on the whole response"),
    "HasAStoppedClock": (["time-outs"], "read afresh"),
    "FollowsRedirects": (["redirects"], "followed the redirect"),
    "HidesTheEncoding": (["compression"], "content-encoding"),
    "LetsDamageEscape": (["compression"], "zlib.error"),
    "AsksForGzip": (["compression"], "accept-encoding was 'gzip'"),
    "LetsACutEscape": (["cuts"], "IncompleteRead"),
    "TakesACutForTheEnd": (["cuts"], "reported as the body's proper end"),
    "IgnoresClose": (["early closing"], "still open"),
    "LeaksOnTheCallersException": (["early closing"], "still open"),
    "SwallowsTheCallersException": (["early closing"], "let the exception reach the caller"),
    "swallows_cancellation": (["early closing"], "cancellation did not come out"),
    "reads_ahead_without_bound": (["back-pressure"], "50 MB ahead"),
}


def failure_of(adapter, **keywords):
    with pytest.raises(AdapterCheckError) as caught:
        check_adapter(adapter, **keywords)
    return caught.value


@pytest.fixture(scope="module")
def verdicts():
    """Many faults show only when the patience runs out, so all are checked at once."""

    def failures_of(name):
        planted = getattr(faulty, name)
        try:
            check_adapter(getattr(planted, "run", planted), patience=4)
        except AdapterCheckError as error:
            return error.failures
        return {}

    with ThreadPoolExecutor(len(PLANTED)) as threads:
        found = dict(zip(PLANTED, threads.map(failures_of, PLANTED), strict=True))
    while faulty.LEAKED:
        faulty.Sound.close(faulty.LEAKED.pop())
    return found


@pytest.mark.slow
@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_fault_is_named_and_nothing_else(verdicts, name):
    duties, words = PLANTED[name]
    assert list(verdicts[name]) == duties, verdicts[name]
    assert not duties or words in verdicts[name][duties[0]]


def test_the_error_says_what_to_mend():
    error = failure_of(faulty.FollowsRedirects.run, duties=["redirects"])
    assert str(error).splitlines()[:5] == [
        "the adapter fails at: redirects",
        "",
        "redirects",
        "  When: The server answers 302, to another server.",
        "  Seen: The adapter followed the redirect.",
    ]
    assert str(error).splitlines()[5].startswith("  Mend: Turn off the HTTP library's redirects")
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


@pytest.mark.parametrize("crash", [KeyError("oops"), SystemExit("oops")])
def test_an_adapter_that_crashes_is_checked_no_further(crash):
    def adapter(show, **keywords):
        raise crash

    error = failure_of(adapter)
    assert (list(error.failures), len(error.unchecked)) == (["requests"], 8)
    assert "oops" in str(error)
    assert "Not checked until that is mended: streaming, retries" in str(error)
    assert error.__cause__ is crash


def test_an_adapter_of_neither_shape_is_told_the_shapes():
    assert "run(show, **keywords)" in str(failure_of(lambda **keywords: None))


def test_an_adapter_whose_events_never_end_is_stopped():
    def adapter(**keywords):
        while True:
            time.sleep(0.001)
            yield "no event"

    before = set(threading.enumerate())
    assert "had not ended" in failure_of(adapter, patience=0.2).failures["requests"]
    wait_until(lambda: set(threading.enumerate()) <= before)


def test_an_adapter_that_never_returns_is_left_behind():
    released = threading.Event()
    before = set(threading.enumerate())
    error = failure_of(lambda show, **keywords: released.wait(), patience=0.2)
    assert "still has its thread" in error.failures["requests"]
    [left] = set(threading.enumerate()) - before
    assert left.daemon
    released.set()
    wait_until(lambda: not left.is_alive())


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="it lists the open files in /proc")
@pytest.mark.parametrize("adapter", [stream_reply, streamfold_io.asyncio.stream_reply])
def test_no_thread_or_socket_is_left(adapter):
    gc.collect()
    threads, files = set(threading.enumerate()), len(os.listdir("/proc/self/fd"))
    check_adapter(adapter, duties=["redirects", "early closing"], patience=PATIENCE)
    assert set(threading.enumerate()) <= threads
    assert len(os.listdir("/proc/self/fd")) <= files


def test_set_up_calls_and_clean_up_share_a_thread():
    threads = []

    def adapter(**keywords):
        threads.append(threading.current_thread())
        return stream_reply(**keywords)

    @contextmanager
    def set_up():
        threads.append(threading.current_thread())
        yield adapter
        threads.append(threading.current_thread())

    check_adapter(set_up(), duties=["redirects"])
    assert (len(threads), len(set(threads))) == (5, 1)


@pytest.mark.parametrize(
    ("keywords", "complaint"),
    [
        ({"adapter": object()}, "client=transport"),
        ({"backend": "qt"}, "'trio'"),
        ({"duties": ["timeouts"]}, "'time-outs'"),
        ({"duties": []}, "'time-outs'"),
        ({"patience": 0}, "positive"),
    ],
)
def test_a_mistake_in_the_arguments(keywords, complaint):
    with pytest.raises(MisuseError, match=complaint):
        check_adapter(**{"adapter": stream_reply, **keywords})
