"""Every error says whether the same request is worth sending again."""

import pickle

import pytest

import streamfold
from streamfold import Choice, FinishReason, ProviderError, Reply, StreamfoldError

EXPORTS = [getattr(streamfold, name) for name in streamfold.__all__]
ERRORS = [each for each in EXPORTS if isinstance(each, type) and issubclass(each, StreamfoldError)]


@pytest.mark.parametrize("cls", [cls for cls in ERRORS if cls is not ProviderError])
def test_only_a_cut_and_a_failed_connection_are_retryable(cls):
    bare = cls.__new__(cls)  # As from a pickle that has no such attribute.
    assert bare.retryable is (cls.__name__ in ("TruncatedError", "TransportError"))


@pytest.mark.parametrize(
    ("facts", "retryable"),
    [
        ({}, False),
        ({"status": 429}, True),
        ({"status": 408}, True),
        ({"status": 500}, True),
        ({"status": 400}, False),
        ({"status": 429, "kind": "quota"}, False),
        ({"status": 429, "code": "insufficient_quota"}, False),
        ({"kind": "overloaded"}, True),
        ({"code": "server_error"}, True),
        ({"status": 429, "retryable": False}, False),
        ({"status": 400, "retryable": True}, True),
    ],
)
def test_an_error_made_by_hand(facts, retryable):
    error = ProviderError("No.", **facts)
    assert pickle.loads(pickle.dumps(error)).retryable is retryable
    assert error.retryable is retryable


@pytest.mark.parametrize(
    ("word", "retryable"),
    [
        ("network_error", True),
        ("server_timeout", True),
        ("insufficient_system_resource", True),
        ("missing_thought_signature", False),
    ],
)
def test_a_finish_reason_that_reports_a_failure(word, retryable):
    with pytest.raises(ProviderError) as caught:
        Reply(choices=(Choice(0, (), FinishReason.ERROR, word),)).check()
    assert caught.value.retryable is retryable
