"""How a recording reaches another worker. The time is an argument, so nothing here waits."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfold.pacing import Head
from streamfold_io.resumable._recording import (
    BodyEnding,
    Cut,
    Mirror,
    Publisher,
    Recording,
    Status,
    Update,
)

HEAD = Head(200, {})
IF_LOST = Cut(b"<error>", BodyEnding.WRITTEN)
FATES = st.sampled_from(["confirmed", "written but not confirmed", "dropped"])


def begun():
    recording = Recording()
    recording.head, recording.if_lost = HEAD, IF_LOST
    return recording


@given(st.lists(st.tuples(st.binary(max_size=5), FATES)))
def test_a_mirror_gets_each_byte_once_whichever_writes_fail(steps):
    original, copy = begun(), Recording()
    publisher, mirror = Publisher(original, now=0), Mirror(copy)

    def publish(fate):
        update = publisher.next_update(now=0)
        if update is not None and fate != "dropped":
            mirror.receive_update(update)
        if update is not None and fate == "confirmed":
            publisher.confirm(update, now=0)

    for data, fate in steps:
        original.body += data
        publish(fate)
        assert original.body.startswith(copy.body)
    original.end(BodyEnding.WRITTEN)
    publish("confirmed")
    assert vars(copy) == vars(original)
    assert not publisher.is_done
    original.settled_at = 0
    publish("confirmed")
    assert publisher.is_done


def test_a_silent_answer_has_an_empty_update_each_second():
    publisher = Publisher(begun(), now=0)
    publisher.confirm(publisher.next_update(0), 0)
    assert publisher.next_update(0.9) is None
    assert publisher.next_update(1) == Update()


def test_a_mirror_that_hears_nothing_ends_in_the_formats_error_and_stays_so():
    copy = Recording()
    mirror = Mirror(copy)
    mirror.receive_update(Update(0, b"Hi", HEAD, IF_LOST))
    mirror.receive_sign_of_life(10)
    mirror.check(14.9)
    assert copy.ending is None
    mirror.check(15)
    mirror.receive_update(Update(2, b" there, and much more"))
    mirror.check(16)
    assert (copy.body, copy.ending) == (b"Hi<error>", BodyEnding.WRITTEN)


def test_a_gap_is_never_passed_on():
    copy = begun()
    Mirror(copy).receive_update(Update(3, b"late"))
    assert copy.body == b"<error>"


def test_an_answer_that_is_lost_before_its_head_is_a_503():
    copy = Recording()
    Mirror(copy).check(0)
    assert (copy.head.status, copy.head.headers["content-length"]) == (503, str(len(copy.body)))


@pytest.mark.parametrize(
    ("status", "keep", "runs", "is_followed"),
    [
        (Status(None, False, 1), 0, True, True),
        (Status(None, False, 6), 60, False, True),
        (Status(BodyEnding.WRITTEN, True, 1), 60, False, True),
        (Status(BodyEnding.WRITTEN, True, 60), 60, False, False),
        (Status(BodyEnding.REFUSED, True, 0), 60, False, False),
    ],
    ids=["running", "its worker died", "ended", "expired", "refused"],
)
def test_what_can_be_stopped_and_followed(status, keep, runs, is_followed):
    assert (status.is_running, status.can_be_followed(keep)) == (runs, is_followed)
