import math

import pytest

from streamfold import MisuseError, Timeouts


@pytest.mark.parametrize(
    ("silence", "progress", "read", "blamed"),
    [
        (5, 9, 5, "silence"),
        (9, 5, 5, "progress"),
        (None, 5, 5, "progress"),
        (5, None, 5, "silence"),
    ],
)
def test_a_read_is_bound_by_the_shorter_limit(silence, progress, read, blamed):
    timeouts = Timeouts(silence=silence, progress=progress)
    assert timeouts.read == read
    assert str(timeouts.read_error()) == f"the server sent nothing for 5 s (Timeouts.{blamed})"


def test_none_means_no_limit():
    timeouts = Timeouts(silence=None, progress=None)
    assert timeouts.read is None
    assert timeouts.progress_error(1e9) is None


def test_a_stall_fails_once_it_reaches_the_limit():
    timeouts = Timeouts(progress=5)
    assert timeouts.progress_error(4.9) is None
    assert "Timeouts.progress" in str(timeouts.progress_error(5))


@pytest.mark.parametrize("seconds", [0, -1, math.nan, math.inf, "5"])
def test_rejects_bad_settings(seconds):
    with pytest.raises(MisuseError, match=r"Timeouts\.silence"):
        Timeouts(silence=seconds)
