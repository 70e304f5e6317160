import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfold import JSONSplitter, LimitError, Limits, ProtocolError, TruncatedError
from tests.support.feeding import cuts_of, json_texts, run, run_every_way


def split(data, **options):
    result = run_every_way(lambda: JSONSplitter(**options), data)
    return [event.text for event in result.events], result.fault and type(result.fault)


@pytest.mark.parametrize(
    ("data", "texts", "fault"),
    [
        (b'{"a":1}{"b":[1,2]}', ['{"a":1}', '{"b":[1,2]}'], None),
        (b"42", ["42"], None),
        (b'\xef\xbb\xbf1\r\n\r\n"a\\\\"true[]', ["1", '"a\\\\"', "true", "[]"], None),
        (b'{"}":"\\"]"}', ['{"}":"\\"]"}'], None),
        (b"{,}", ["{,}"], None),
        (b'"\xff"', ['"\ufffd"'], None),
        (b"", [], None),
        (b"\xef\xbb\xbf", [], None),
        (b'1 {"a":', ["1"], TruncatedError),
        (b'"open', [], TruncatedError),
        (b"{}}", ["{}"], ProtocolError),
    ],
)
def test_top_level_values(data, texts, fault):
    assert split(data) == (texts, fault)


@pytest.mark.parametrize(
    ("data", "texts", "fault"),
    [
        (b' [1, {"a":[]}\r\n,"x",null] ', ["1", '{"a":[]}', '"x"', "null"], None),
        (b"[]", [], None),
        (b"[1, 2", ["1"], TruncatedError),
        (b"[{}", ["{}"], TruncatedError),
        (b"", [], TruncatedError),
        (b"{}", [], ProtocolError),
        (b"[1] 2", ["1"], ProtocolError),
    ],
)
def test_elements_of_an_array(data, texts, fault):
    assert split(data, array=True) == (texts, fault)


@pytest.mark.parametrize("rest", [b"1234567", b'"12345"', b"[[[[", b"[1,2,3,4"])
def test_limits(rest):
    limits = Limits(max_event_bytes=6, max_depth=3)
    assert split(b'123456 "1234"[[[]]]' + rest, limits=limits) == (
        ["123456", '"1234"', "[[[]]]"],
        LimitError,
    )


@given(st.lists(json_texts(), max_size=4), st.booleans(), st.data())
def test_values_come_back_as_written(texts, array, data):
    body = (f"[{','.join(texts)}]" if array else "\n".join(texts)).encode()
    result = run(JSONSplitter(array=array), data.draw(cuts_of(body)))
    assert ([event.text for event in result.events], result.fault) == (texts, None)
