"""The scanner that splits leading reasoning from a text."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfold._base.json.tags import CLOSING_TAGS, ReasoningScanner, Section
from tests.support.feeding import cuts_of

BEFORE, THOUGHT, AFTER, TEXT = Section


def split(deltas):
    scanner = ReasoningScanner()
    pieces = [piece for delta in deltas for piece in scanner.feed(delta)] + scanner.feed("", True)
    runs = itertools.groupby(pieces, key=lambda piece: piece[0])
    return [(kind, "".join(text for _, text in run)) for kind, run in runs]


@pytest.mark.parametrize(("opening", "closing"), CLOSING_TAGS.items())
@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_each_pair_of_tags_makes_a_block(opening, closing, case):
    before, after = f" {case(opening)}\n", f"{case(closing)}\n\n"
    text = f"{before}a < b [c]{after}Hi <think>"
    expected = [(BEFORE, before), (THOUGHT, "a < b [c]"), (AFTER, after), (TEXT, "Hi <think>")]
    assert split([text]) == split(text) == expected


@pytest.mark.parametrize("text", ["  Hi", "<thi", "[1]", "</think>a", " ", " " * 300 + "<think>"])
def test_other_text_is_left_as_it_is(text):
    assert split(text) == [(TEXT, text)]


def test_a_thought_is_given_as_it_arrives():
    scanner = ReasoningScanner()
    assert scanner.feed("<think>a</") == [(BEFORE, "<think>"), (THOUGHT, "a")]
    assert scanner.feed("b>") == [(THOUGHT, "</b>")]


@pytest.mark.parametrize("spoken", ["`</think>`", '"</think>"', "用“</think>”", "('</THINK>')"])
def test_a_quoted_tag_closes_nothing(spoken):
    text = f"<think>{spoken}</think>Hi"
    assert split(text) == split([text])
    assert split(text)[1:] == [(THOUGHT, spoken), (AFTER, "</think>"), (TEXT, "Hi")]


@pytest.mark.parametrize(("thought", "text"), [("```", "```json"), ('say "hi"', "Hi"), ("`a`", "")])
def test_a_quote_on_one_side_is_no_quotation(thought, text):
    assert split(f"<think>{thought}</think>{text}")[1:3] == [
        (THOUGHT, thought),
        (AFTER, "</think>"),
    ]


scraps = st.sampled_from(["<think>", "</think>", "[THINK]", "[/THINK]", "</th", *'< aİ`"'])


@given(st.lists(scraps, max_size=10).map("".join), st.data())
def test_nothing_is_lost_and_cuts_do_not_matter(text, data):
    pieces = split(data.draw(cuts_of(text)))
    assert pieces == split([text])
    assert "".join(piece for _, piece in pieces) == text
