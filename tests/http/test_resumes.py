"""A reply that breaks goes on, or starts again, and the caller gets what an unbroken one gives."""

import json
from typing import Any

import attrs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamfold import (
    END,
    Invalid,
    InvalidJSONError,
    LimitError,
    Limits,
    MisuseError,
    Model,
    ProtocolError,
    ProviderError,
    RefusalError,
    ReplyStream,
    ReplyWriter,
    SchemaValidationError,
    Timeouts,
    TokenLimitError,
    TruncatedError,
)
from streamfold.call import Call, Deliver, Send
from tests.support import wire
from tests.support.calls import KEY, OVERLOADED, Run
from tests.support.dialects import DIALECTS
from tests.support.payloads import body_of
from tests.support.scripts import Said, payloads, scripts

HOST = "http://model.invalid"
HAIKU = Model("anthropic", "claude-haiku-4-5", base_url=HOST, api_key=KEY)
OLLAMA = Model("ollama", "m", base_url=HOST)
MISTRAL = Model("openai-chat", "mistral-small", base_url="https://api.mistral.ai/v1", api_key=KEY)
CHAT = Model("openai-chat", "m", base_url=HOST)
LLAMA_CPP = CHAT.with_rules(prefill="continued")
GEMINI = Model("gemini", "m", base_url=HOST, api_key=KEY)
PREFILLING = {
    "anthropic": HAIKU,
    "bedrock": Model("bedrock", "amazon.nova-2-lite-v1:0", base_url=HOST, api_key=KEY),
    "chat": LLAMA_CPP,
    "mistral": MISTRAL,
    "ollama": OLLAMA,
}


def body(model, *script):
    dialect = model.dialect.name
    return body_of(dialect, payloads(dialect, script)) + DIALECTS[dialect].last_line


def says(*pieces):
    return Said("text", pieces)


def whole(model, *pieces):
    return [200, body(model, says(*pieces))]


def dropped(model, *script):
    """A response that breaks right after the last piece of its script."""
    dialect = model.dialect.name
    written = payloads(dialect, script)
    last = json.dumps(script[-1].pieces[-1])
    end = min(index for index, payload in enumerate(written) if last in json.dumps(payload))
    return [200, body_of(dialect, written[: end + 1]), OSError("reset")]


def at_limit(model, *pieces):
    data = body(model, says(*pieces))
    data = data.replace(b'"end_turn"', b'"max_tokens"').replace(b'"stop"', b'"length"')
    data = data.replace(b'"STOP"', b'"MAX_TOKENS"')
    return [200, data.replace(b'"done": true', b'"done": true, "done_reason": "length"')]


def rendered(prompt):
    return [200, json.dumps({"done": False, "_debug_info": {"rendered_template": prompt}}).encode()]


def prefill_of(send):
    last = json.loads(send.body)["messages"][-1]
    if last["role"] != "assistant":
        return ""
    content = last["content"]
    return content if isinstance(content, str) else "".join(each["text"] for each in content)


def prefills(run):
    return [prefill_of(send) for send in run.of(Send)]


def kinds(run):
    return [event.type for event in run.events]


def shown_text(run):
    text = ""
    for event in run.events:
        if event.type == "text-delta":
            text += event.delta
        elif event.type == "reset" and event.kind == "text":
            text = event.kept
    return text


def replayed(events):
    """The reply that a writer rebuilds from the events."""
    machine = ReplyStream("text")
    for event in events:
        machine.receive_event(event)
    return machine.reply


class Writer:
    """A model that always writes the same text, on a network that cuts its responses."""

    def __init__(self, model, text, size, cuts):
        self.model, self.text, self.size, self.cuts = model, text, size, iter(cuts)

    def __call__(self, send):
        prefill = prefill_of(send)
        assert self.text.startswith(prefill)
        assert prefill == prefill.rstrip()
        if b"_debug_render_only" in send.body:
            return rendered(f"<user>Hi<assistant>{prefill}")
        rest = self.text if self.model is MISTRAL else self.text[len(prefill) :]
        pieces = [rest[start : start + self.size] for start in range(0, len(rest), self.size)]
        return cut_short(body(self.model, says(*pieces)), next(self.cuts, None))


def cut_short(data, cut):
    if cut is None:
        return [200, data]
    share, is_clean = cut
    kept = data[: int(share * len(data))]
    return [200, kept] if is_clean else [200, kept, OSError()]


CUTS = st.lists(st.tuples(st.floats(0, 1), st.booleans()), max_size=6)
TEXTS = st.text('ab \n"\\\u2744\U0001f600', max_size=30)


def run_cut(model, text, size, cuts, **keywords):
    writer = Writer(model, text, size, cuts)
    return Run(*[writer] * 20, model=model, resumes=len(cuts), retries=0, **keywords)


@pytest.mark.parametrize("model", PREFILLING.values(), ids=PREFILLING)
@settings(max_examples=60)
@given(text=TEXTS, size=st.integers(1, 5), cuts=CUTS)
def test_a_text_that_is_cut_anywhere_equals_the_uncut_one(model, text, size, cuts):
    run = run_cut(model, text, size, cuts)
    uncut = run_cut(model, text, size, []).call.result()
    reply = run.call.result()
    assert (reply.parts, reply.finish_reason) == (uncut.parts, uncut.finish_reason)
    assert shown_text(run) == text
    assert replayed(run.events).parts == uncut.parts
    assert (kinds(run).count("reply-start"), kinds(run).count("reply-done")) == (1, 1)
    # White space alone is no prefill, so only that is ever taken back.
    assert all(not event.voided.strip() for event in run.events if event.type == "reset")


@pytest.mark.parametrize("model", [*PREFILLING.values(), CHAT], ids=[*PREFILLING, "no-prefill"])
@settings(max_examples=30)
@given(rows=st.lists(TEXTS, max_size=4), size=st.integers(1, 9), cuts=CUTS, escapes=st.booleans())
def test_an_object_that_is_cut_anywhere_equals_the_uncut_one(model, rows, size, cuts, escapes):
    text = json.dumps({"rows": rows}, indent=1, ensure_ascii=escapes)
    run = run_cut(model, text, size, cuts, schema=Any, watch="rows[*]")
    assert run.call.result() == {"rows": rows}
    assert shown_text(run) == text
    resets = [index for index, kind in enumerate(kinds(run)) if kind == "reset"]
    assert model is CHAT or not resets
    standing = run.events[max(resets, default=0) :]
    assert [event.value for event in standing if event.type == "item"] == rows


@pytest.mark.parametrize("dialect", DIALECTS)
@settings(max_examples=40)
@given(script=scripts, cuts=CUTS)
def test_any_reply_starts_again_unless_a_call_was_whole(dialect, script, cuts):
    model = Model(dialect, "m", base_url=HOST, api_key=KEY).with_rules(prefill="ignored")
    data = body(model, *script)
    responses = [cut_short(data, cut) for cut in [*cuts, None]]
    run = Run(*responses, model=model, resumes=len(cuts), retries=0)
    uncut = Run([200, data], model=model)
    ends = [event for event in run.events if event.type == "tool-call-end"]
    uncut_ends = [event for event in uncut.events if event.type == "tool-call-end"]
    assert ends == uncut_ends[: len(ends)]
    if run.error is None:
        assert run.call.reply.choices == uncut.call.reply.choices
        assert replayed(run.events).parts == uncut.call.reply.parts
        assert kinds(run).count("reply-start") == 1
    else:
        assert isinstance(run.error, TruncatedError)
        assert ends


# Going on from a prefill


@pytest.mark.parametrize("model", [HAIKU, LLAMA_CPP])
def test_the_token_limit_is_passed_by_a_prefill(model):
    scripts = [at_limit(model, "One, "), at_limit(model, " two,"), whole(model, " three.")]
    run = Run(*scripts, model=model, resumes=2)
    reply = run.call.result()
    assert prefills(run) == ["", "One,", "One, two,"]
    assert ([part.text for part in reply.parts], shown_text(run)) == (
        ["One, two, three."],
        "One, two, three.",
    )
    assert (reply.usage.input_tokens, reply.usage.output_tokens, reply.usage.native) == (9, 15, {})
    assert (run.call.attempts, run.sleeps) == (3, [])


@pytest.mark.parametrize(
    ("shown", "written", "joined"),
    [
        ("a ", " b", "a b"),
        ("a ", "b", "a b"),
        ("a", " b", "a b"),
        ("a\n\n", " b", "a\n\nb"),
        ("a\n", "\n\nb", "a\n\nb"),
        ("a ", "\n- b", "a \n- b"),
        ("a\n ", "\n   b", "a\n   b"),
    ],
)
def test_white_space_at_the_join(shown, written, joined):
    run = Run(at_limit(HAIKU, shown), whole(HAIKU, *written), model=HAIKU, resumes=1)
    assert (run.call.result().text, shown_text(run)) == (joined, joined)


def test_half_a_character_is_written_again_whole():
    first = dropped(LLAMA_CPP, says("Hi ", "\ud83d"))
    run = Run(first, whole(LLAMA_CPP, " \ud83d", "\ude00"), model=LLAMA_CPP, resumes=1)
    assert run.call.result().text == "Hi \U0001f600"


@pytest.mark.parametrize("model", [LLAMA_CPP, MISTRAL])
def test_the_callers_prefill_and_ours_are_one_message(model):
    messages = [{"role": "user", "content": "Count."}, {"role": "assistant", "content": "[1,"}]
    echoes = model is MISTRAL
    first = dropped(model, says("[1, 2," if echoes else " 2,"))
    second = whole(model, "[1, 2, 3]" if echoes else " 3]")
    run = Run(first, second, model=model, messages=messages, schema=Any, resumes=1)
    sent = json.loads(run.of(Send)[1].body)["messages"]
    assert [each["content"] for each in sent if each["role"] == "assistant"] == ["[1, 2,"]
    assert (run.call.result(), shown_text(run)) == ([1, 2, 3], "[1, 2, 3]")


def test_a_wrapped_answer_goes_on_in_its_wrapper():
    wrapper = LLAMA_CPP.request("Hi", schema=list[int]).rewrite.wrapper
    first = dropped(LLAMA_CPP, says(f'{{"{wrapper}": [1,'))
    run = Run(first, whole(LLAMA_CPP, "2]}"), model=LLAMA_CPP, schema=list[int], resumes=1)
    assert (run.call.result(), "reset" in kinds(run)) == ([1, 2], False)
    assert ["response_format" in json.loads(send.body) for send in run.of(Send)] == [True, False]


def test_a_cut_inside_the_wrappers_key_starts_again():
    wrapper = LLAMA_CPP.request("Hi", schema=list[int]).rewrite.wrapper
    first = dropped(LLAMA_CPP, says(f'{{"{wrapper[:2]}'))
    second = whole(LLAMA_CPP, f'{{"{wrapper}": [1]}}')
    run = Run(first, second, model=LLAMA_CPP, schema=list[int], resumes=1)
    assert (run.call.result(), prefills(run)) == ([1], ["", ""])


def test_a_reask_follows_a_prefill_that_left_the_schema():
    @attrs.frozen
    class Count:
        n: int

    answers = [at_limit(LLAMA_CPP, '{"n":'), whole(LLAMA_CPP, '"x"}')]
    answers += [dropped(LLAMA_CPP, says('{"n":')), whole(LLAMA_CPP, "1}")]
    run = Run(*answers, model=LLAMA_CPP, schema=Count, resumes=1, reasks=1)
    assert (run.call.result(), run.call.answers, run.call.attempts) == (Count(1), 2, 4)
    assert "response_format" in json.loads(run.of(Send)[2].body)


def test_text_goes_on_after_whole_reasoning():
    first = dropped(LLAMA_CPP, Said("reasoning", ("Hm.",)), says("It is"))
    run = Run(first, whole(LLAMA_CPP, " noon."), model=LLAMA_CPP, resumes=1)
    assert [part.text for part in run.call.result().parts] == ["Hm.", "It is noon."]


@pytest.mark.parametrize(
    "model",
    [
        CHAT,
        Model("openai-chat", "qwen3", base_url="http://model.invalid:11434/v1"),
        Model("anthropic", "m", base_url=HOST, api_key=KEY),
        Model("anthropic", "claude-sonnet-5", base_url=HOST, api_key=KEY),
        Model("ollama", "gpt-oss:120b-cloud", base_url=HOST),
        Model("bedrock", "meta.llama3", base_url=HOST, api_key=KEY),
        Model("openai-responses", "claude-haiku-4-5", base_url=HOST),
    ],
    ids=lambda model: f"{model.dialect.name}:{model.name}",
)
def test_no_prefill_is_assumed(model):
    run = Run(dropped(model, says("It is")), whole(model, "It is noon."), model=model, resumes=1)
    assert run.of(Send)[0].body == run.of(Send)[1].body
    assert (run.call.result().text, shown_text(run)) == ("It is noon.", "It is noon.")


def test_claude_takes_no_prefill_while_it_reasons():
    first = dropped(HAIKU, Said("reasoning", ("Hm.",), "sig"), says("It is"))
    run = Run(first, whole(HAIKU, "Noon."), model=HAIKU, resumes=1, options={"reasoning": "low"})
    assert (prefills(run), run.call.result().text) == (["", ""], "Noon.")
    resets = [(event.kind, event.voided) for event in run.events if event.type == "reset"]
    assert resets == [("text", "It is"), ("reasoning", "Hm.")]


@pytest.mark.parametrize(
    "afresh",
    [[says("The", " sea is a vast and", " wide")], [Said("reasoning", ("So",)), says("Well")]],
    ids=["same-opening", "reasoning"],
)
def test_a_model_that_begins_a_new_answer_is_not_doubled(afresh):
    ignored = [200, body(LLAMA_CPP, *afresh)]
    first = "The sea is a vast and deep"
    scripts = [dropped(LLAMA_CPP, says(first)), ignored, whole(LLAMA_CPP, "The sea.")]
    run = Run(*scripts, model=LLAMA_CPP, resumes=1)
    assert (run.call.result().text, prefills(run)) == ("The sea.", ["", first, ""])

    run = Run(at_limit(LLAMA_CPP, first), ignored, model=LLAMA_CPP, resumes=3)
    reply = run.call.result(check=False)
    assert (reply.text, reply.finish_reason, run.call.attempts) == (first, "length", 2)


def test_text_that_only_looks_like_the_opening_is_kept():
    for rest in (" The sun.", " The"):
        run = Run(at_limit(HAIKU, "The sea."), whole(HAIKU, *rest), model=HAIKU, resumes=1)
        assert run.call.result().text == f"The sea.{rest}"


def test_a_server_that_refuses_the_prefill():
    first = dropped(HAIKU, says("It is"))
    run = Run(first, [400, b"No prefill"], whole(HAIKU, "Noon."), model=HAIKU, resumes=1)
    assert run.call.result().text == "Noon."
    run = Run(at_limit(HAIKU, "It is"), [400, b"No prefill"], model=HAIKU, resumes=1)
    assert (run.error, run.call.result(check=False).finish_reason) == (None, "length")


def test_ollama_is_asked_once_whether_its_template_stays_open():
    scripts = [at_limit(OLLAMA, "a"), rendered("<assistant>a"), at_limit(OLLAMA, "b")]
    run = Run(*scripts, whole(OLLAMA, "c"), model=OLLAMA, resumes=2)
    probes = ["_debug_render_only" in json.loads(send.body) for send in run.of(Send)]
    assert (run.call.result().text, probes) == ("abc", [False, True, False, False])


def test_an_ollama_template_that_closes_the_turn():
    closed = rendered("<assistant>It is<end><assistant>")
    scripts = [dropped(OLLAMA, says("It is")), closed, whole(OLLAMA, "It is noon.")]
    run = Run(*scripts, model=OLLAMA, resumes=1)
    assert (run.call.result().text, prefills(run)[-1]) == ("It is noon.", "")

    run = Run(at_limit(OLLAMA, "It is"), closed, model=OLLAMA, resumes=1)
    assert run.events == Run(at_limit(OLLAMA, "It is"), model=OLLAMA).events


def test_a_probe_that_is_cut_is_retried():
    _, answer = rendered("a")
    scripts = [at_limit(OLLAMA, "a"), [200, answer[:9], OSError()], [200, answer[:9], answer[9:]]]
    assert Run(*scripts, whole(OLLAMA, "b"), model=OLLAMA, resumes=1).call.result().text == "ab"


def test_a_server_that_shows_no_prompt_is_not_trusted_with_a_prefill():
    scripts = [dropped(OLLAMA, says("It is")), whole(OLLAMA, "Sure"), whole(OLLAMA, "It is noon.")]
    run = Run(*scripts, model=OLLAMA, resumes=1)
    assert (run.call.result().text, shown_text(run)) == ("It is noon.", "It is noon.")
    assert prefills(run) == ["", "It is", ""]
    assert json.loads(run.of(Send)[1].body)["options"] == {"num_predict": 1}


def test_a_break_inside_the_echo_keeps_the_callers_prefill():
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Once upon a"}]
    scripts = [dropped(MISTRAL, says("Once up")), whole(MISTRAL, "Once upon a time")]
    run = Run(*scripts, model=MISTRAL, messages=messages, resumes=1)
    assert (prefills(run), shown_text(run)) == (["Once upon a"] * 2, "Once upon a time")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_declared_prefill_loses_no_text_in_any_dialect(dialect):
    model = Model(dialect, "m", base_url=HOST, api_key=KEY).with_rules(prefill="continued")

    def the_rest(send):
        return whole(model, " noon." if b"It is" in send.body else "It is noon.")

    run = Run(dropped(model, says("It is ")), the_rest, model=model, resumes=1)
    assert (run.call.result().text, shown_text(run)) == ("It is noon.", "It is noon.")


def test_the_rest_may_come_unstreamed():
    choice = {"message": {"role": "assistant", "content": " noon."}, "finish_reason": "stop"}
    rest = json.dumps({"object": "chat.completion", "choices": [choice]}).encode()
    run = Run(dropped(LLAMA_CPP, says("It is ")), [200, rest], model=LLAMA_CPP, resumes=1)
    assert run.call.result().text == "It is noon."


def test_a_response_that_withdraws_its_text_does_not_take_the_prefill_with_it():
    _, begun, _ = dropped(HAIKU, says(" late"))
    withdrawal = wire.sse({"type": "content_block_stop", "index": 0, "incomplete": True})
    scripts = [dropped(HAIKU, says("It is")), [200, begun, withdrawal], whole(HAIKU, "It is noon.")]
    run = Run(*scripts, model=HAIKU, resumes=1)
    assert (prefills(run), shown_text(run)) == (["", "It is", ""], "It is noon.")
    assert run.call.result().text == "It is noon."


# An object that more text can't help


@pytest.mark.parametrize(
    ("wrong", "error"), [('[1, "x", 3', SchemaValidationError), ("[1, 2,, 3", InvalidJSONError)]
)
def test_an_object_that_is_wrong_already_does_not_go_on(wrong, error):
    model = HAIKU.with_rules(structured_output="none")
    keywords = {"model": model, "schema": list[int], "resumes": 1}
    run = Run(at_limit(model, wrong), **keywords)
    assert (type(run.call.error), run.call.attempts, run.events[-1].text) == (error, 1, wrong)

    run = Run(dropped(model, says(wrong)), whole(model, "[1]"), **keywords)
    assert (run.call.result(), prefills(run)) == ([1], ["", ""])

    scripts = [at_limit(model, wrong[:2]), at_limit(model, wrong[2:]), whole(model, "[1]")]
    run = Run(*scripts, reasks=1, **keywords)
    assert (run.call.result(), run.call.answers, run.call.usage.output_tokens) == ([1], 2, 15)


def test_broken_json_goes_on_if_it_may_be_repaired():
    def repair(text):
        return text.replace(",,", ",")

    scripts = [at_limit(HAIKU, '{"a": [1,, 2'), whole(HAIKU, "]}")]
    run = Run(*scripts, model=HAIKU, schema=Any, resumes=1, repair=repair)
    assert run.call.result() == {"a": [1, 2]}


def test_a_wrong_object_meets_its_token_limit_on_a_model_that_cannot_go_on():
    run = Run(at_limit(CHAT, '{"a": [1,, 2'), model=CHAT, schema=Any, resumes=1, reasks=1)
    assert (type(run.call.error), run.call.attempts) == (TokenLimitError, 1)


def test_an_object_that_closes_at_the_token_limit_is_whole():
    run = Run(at_limit(HAIKU, '{"a":'), at_limit(HAIKU, "1}"), model=HAIKU, schema=Any, resumes=5)
    assert (run.call.result(), run.call.attempts) == ({"a": 1}, 2)


# Going on from a token


def gemini(*texts, **fields):
    return wire.sse(*[wire.candidate({"text": text}, **fields) for text in texts])


@pytest.mark.parametrize(
    ("stale", "again", "resets"),
    [([], "two three", 0), (["tw", "o "], "two three", 0), (["ten "], "two", 1), (["two"], "t", 1)],
    ids=["nothing-since", "the-same-again", "other-words", "fewer-words"],
)
def test_a_drop_goes_on_from_the_newest_token(stale, again, resets):
    first = [200, gemini("o", continuationToken="old"), gemini("ne ", continuationToken="new")]
    second = [200, gemini(*again), gemini("", finishReason="STOP")]
    run = Run([*first, gemini(*stale), OSError()], second, model=GEMINI, resumes=1)
    assert json.loads(run.of(Send)[1].body)["continuationToken"] == "new"
    assert (run.call.result().text, shown_text(run)) == (f"one {again}", f"one {again}")
    assert kinds(run).count("reset") == resets


def test_a_continuation_that_drops_goes_back_to_its_token():
    split = [200, gemini("a", finishReason="CONTINUATION", continuationToken="t")]
    scripts = [split, [200, gemini("b")], [200, gemini("bc", finishReason="STOP")]]
    run = Run(*scripts, model=GEMINI, resumes=1)
    assert (run.call.result().text, "reset" in kinds(run)) == ("abc", False)


def test_an_interaction_goes_on_from_a_status_updates_token():
    model = Model("gemini-interactions", "m", base_url=HOST, api_key=KEY)
    _, first, _ = dropped(model, says("one "))
    update = wire.sse({"event_type": "interaction.status_update", "continuation_token": "t"})
    run = Run([200, first, update], whole(model, "two"), model=model, resumes=1)
    assert json.loads(run.of(Send)[1].body)["continuation_token"] == "t"
    assert [part.text for part in run.call.result().parts] == ["one two"]


def test_a_token_that_comes_again_still_names_its_first_place():
    scripts = [[200, gemini(text, continuationToken="t")] for text in "ab"]
    run = Run(*scripts, [200, gemini("bc", finishReason="STOP")], model=GEMINI, resumes=2)
    assert (run.call.result().text, shown_text(run)) == ("abc", "abc")


def test_a_token_from_inside_a_call_does_not_repeat_the_call():
    model = Model("gemini-interactions", "m", base_url=HOST, api_key=KEY)
    *opening, rest, stop, _ = payloads("gemini-interactions", [Said("call", ('{"a"', ":1}"))])
    update = {"event_type": "interaction.status_update", "continuation_token": "t"}
    run = Run([200, wire.sse(*opening, update, rest, stop)], model=model, resumes=1)
    assert (type(run.error), run.call.attempts) == (TruncatedError, 1)
    assert kinds(run).count("tool-call-end") == 1


def test_a_token_from_after_a_whole_call_is_used():
    call = wire.candidate({"functionCall": {"name": "pay", "args": {}}}, continuationToken="t")
    rest = [200, gemini("Paid.", finishReason="STOP")]
    run = Run([200, wire.sse(call), OSError()], rest, model=GEMINI, resumes=1)
    assert (run.call.result().text, kinds(run).count("tool-call-end")) == ("Paid.", 1)


def test_a_token_from_before_a_whole_call_is_not_used():
    call = wire.sse(wire.candidate({"functionCall": {"name": "pay", "args": {}}}))
    run = Run([200, gemini("a", continuationToken="t"), call], model=GEMINI, resumes=1)
    assert (type(run.error), run.call.attempts) == (TruncatedError, 1)


# Starting again


def test_a_break_in_a_calls_arguments_voids_the_call():
    script = [says("Let me look."), Said("call", ('{"q":', '"a"}'))]
    first = dropped(HAIKU, script[0], Said("call", ('{"q":',)))
    for keywords in ({}, {"schema": Any}):
        run = Run(first, [200, body(HAIKU, *script)], model=HAIKU, resumes=1, **keywords)
        resets = [(event.kind, event.index) for event in run.events if event.type == "reset"]
        assert resets == [("tool-call", 0), ("text", None)]
        assert (kinds(run).count("tool-call-end"), prefills(run)) == (1, ["", ""])


def test_the_answers_own_call_may_start_again():
    answer = body(HAIKU, Said("call", ('{"a":', "1}")))
    cut = answer[: answer.index(b'data: {"type": "message_delta"')]
    run = Run([200, cut], [200, answer], model=HAIKU, schema=Any, tool="f", resumes=1)
    assert [event.kind for event in run.events if event.type == "reset"] == ["text"]
    assert run.call.attempts == 2


def test_a_restart_that_never_begins_keeps_what_had_come():
    run = Run(dropped(CHAT, says("It is")), [401, b"No"], model=CHAT, resumes=2)
    assert (run.error.status, run.error.reply.text, shown_text(run)) == (401, "It is", "It is")


def test_a_cost_that_misses_a_request_is_unknown():
    usage = {"prompt_tokens": 3, "completion_tokens": 5, "cost": 0.25}
    ending = {"choices": [], "usage": usage}
    paid = [200, wire.sse(wire.chunk({"content": "b"}, "stop"), ending, "[DONE]")]
    cut = [200, wire.sse(wire.chunk({"content": "a"}, "length"), ending, "[DONE]")]
    assert Run(cut, paid, model=LLAMA_CPP, resumes=1).call.usage.cost == 0.5
    for model in (CHAT, LLAMA_CPP):
        total = Run(dropped(model, says("a")), paid, model=model, resumes=1).call.usage
        assert (total.cost, total.native, total.output_tokens) == (None, {}, 5)


# What is resumed, and what is not

TEXT = wire.sse(wire.chunk({"content": "It is"}))


def ends_with(reason):
    return wire.sse(wire.chunk(finish=reason), "[DONE]")


@pytest.mark.parametrize(
    ("rest", "sleeps"),
    [
        ([], []),
        (["stall"], []),
        ([OVERLOADED], [0.5]),
        ([wire.sse("[DONE]")], []),
        ([ends_with("insufficient_system_resource")], []),
    ],
    ids=["eof", "stall", "overload", "gateway", "finish-word"],
)
def test_each_kind_of_break_is_resumed(rest, sleeps):
    run = Run([200, TEXT, *rest], whole(LLAMA_CPP, " noon."), model=LLAMA_CPP, resumes=1)
    assert (run.call.result().text, run.sleeps) == ("It is noon.", sleeps)


@pytest.mark.parametrize(
    ("rest", "error"),
    [
        ([wire.sse(wire.chunk({"refusal": "No."}))], TruncatedError),
        ([ends_with("content_filter")], RefusalError),
        ([wire.sse(wire.chunk(finish="content_filter")), OSError()], RefusalError),
        ([ends_with("model_length")], TokenLimitError),
        ([ends_with("malformed_function_call")], ProviderError),
        ([wire.sse({"error": {"message": "Bad request", "code": 400}})], ProviderError),
        ([b"data: {nonsense}\n\n"], ProtocolError),
        ([wire.sse(wire.chunk({"content": "x" * 99}))], LimitError),
        (
            [wire.sse(wire.call_chunk("{}", "pay", index=0), wire.call_chunk("{", "f", index=1))],
            TruncatedError,
        ),
    ],
)
def test_what_is_never_resumed(rest, error):
    run = Run([200, TEXT, *rest], model=LLAMA_CPP, resumes=3, limits=Limits(max_reply_bytes=50))
    with pytest.raises(error):
        run.call.result()
    assert run.call.attempts == 1


@pytest.mark.parametrize(("name", "attempts"), [("delete_file", 1), ("web_search", 2)])
def test_a_tool_that_the_vendor_ran_is_not_run_again_unless_it_is_a_search(name, attempts):
    used = wire.block(0, {"type": "server_tool_use", "id": "s1", "name": name, "input": {}})
    first = wire.sse(*wire.message(*used)[:-2])
    assert Run([200, first], whole(HAIKU, "a"), model=HAIKU, resumes=1).call.attempts == attempts


def test_the_token_limit_ends_a_model_that_cannot_go_on():
    run = Run(at_limit(CHAT, "It is"), model=CHAT, resumes=3)
    assert run.events == Run(at_limit(CHAT, "It is"), model=CHAT).events


def test_a_resume_that_adds_nothing_at_the_token_limit_is_the_last():
    run = Run(at_limit(HAIKU, "It is"), at_limit(HAIKU), model=HAIKU, resumes=9)
    assert (run.call.result(check=False).text, run.call.attempts) == ("It is", 2)


def test_an_object_with_no_finish_reason_is_not_asked_for_again_if_it_is_closed():
    run = Run([200, wire.sse(wire.chunk({"content": "[1]"}), "[DONE]")], schema=Any, resumes=1)
    assert (run.call.result(), run.call.attempts) == ([1], 1)


def test_several_choices_start_again():
    options = {"extra_body": {"n": 2}}
    run = Run([200, TEXT], whole(LLAMA_CPP, "a"), model=LLAMA_CPP, resumes=1, options=options)
    assert prefills(run) == ["", ""]


def test_a_validators_own_provider_error_is_no_break():
    def ask_another_model(*_):
        raise ProviderError("Overloaded", status=529)

    schema = attrs.make_class("Row", {"n": attrs.field(type=int, validator=ask_another_model)})
    for watch in ([], ["$"]):
        run = Run(whole(CHAT, '{"n": 1}'), model=CHAT, schema=schema, watch=watch, resumes=1)
        assert (type(run.error), run.call.attempts) == (ProviderError, 1)


def test_the_callers_close_is_not_resumed():
    for has_broken in (False, True):
        call = Call(model=LLAMA_CPP, messages="Hi", schema=Any, resumes=1)
        call.next_step(0)
        call.receive_response(200)
        call.receive_data(TEXT)
        if has_broken:
            call.receive_failure(OSError())
        call.close()
        steps = list(iter(lambda call=call: call.next_step(1), END))
        *_, done = [event for step in steps if isinstance(step, Deliver) for event in step.events]
        assert (type(done), done.error.retryable, call.attempts) == (Invalid, False, 1)


@pytest.mark.parametrize("keywords", [{}, {"schema": Any}], ids=["reply", "object"])
@pytest.mark.parametrize(("stops", "error"), [(at_limit, TokenLimitError), (None, TruncatedError)])
def test_the_last_error_says_how_often_it_tried(keywords, stops, error):
    scripts = [stops(HAIKU, "[") if stops else dropped(HAIKU, says("[")) for _ in range(3)]
    run = Run(*scripts, model=HAIKU, resumes=2, **keywords)
    for _ in range(2):
        with pytest.raises(error) as caught:
            run.call.result()
        assert str(caught.value).count("(the reply was resumed 2 times, in 3 attempts)") == 1
    assert caught.value.reply.text == "[[["
    assert run.error is None or "resumed 2 times" in str(run.error)


def test_a_resumed_request_has_its_own_retries_and_then_the_other_resumes():
    scripts = [dropped(HAIKU, says("a")), [503], [503], [503], whole(HAIKU, "b")]
    run = Run(*scripts, model=HAIKU, resumes=2, retries=1)
    assert (run.call.result().text, run.sleeps) == ("ab", [0.5, 1, 0.5])


@pytest.mark.parametrize("model", [CHAT, LLAMA_CPP], ids=["starts-again", "goes-on"])
@pytest.mark.parametrize("rest", ["stall", OVERLOADED, OSError()], ids=["stall", "529", "drop"])
def test_a_resume_that_fails_after_its_opening_event_is_retried(model, rest):
    empty = [200, wire.sse(wire.chunk({"role": "assistant"})), rest]
    last = whole(model, "ab" if model is CHAT else "b")
    keywords = {"model": model, "resumes": 1, "timeouts": Timeouts(first_token=5)}
    run = Run(dropped(model, says("a")), empty, empty, last, **keywords)
    assert (run.call.result().text, shown_text(run), run.sleeps) == ("ab", "ab", [0.5, 1])

    run = Run(dropped(model, says("a")), empty, empty, empty, **keywords)
    assert "(the reply was resumed once, in 4 attempts)" in str(run.error)


def test_a_first_request_that_is_turned_away_is_not_resumed():
    assert Run([503], resumes=2, retries=0).call.attempts == 1


def test_no_resume_follows_the_total_time():
    run = Run([200, TEXT, "stall"], model=LLAMA_CPP, resumes=2, timeouts=Timeouts(total=9))
    assert ("Timeouts.total" in str(run.error), run.call.attempts) == (True, 1)


@pytest.mark.parametrize("resumes", [-1, 1.5, True, "2"])
def test_resumes_must_be_a_count(resumes):
    with pytest.raises(MisuseError, match="resumes must be an integer"):
        Call(model=CHAT, messages="Hi", resumes=resumes)


def test_a_token_that_the_server_refuses_is_not_sent_again():
    first = [200, gemini("a", continuationToken="t")]
    scripts = [first, [400, b"Expired"], [200, gemini("ab", finishReason="STOP")]]
    run = Run(*scripts, model=GEMINI, resumes=1)
    assert (run.call.result().text, run.of(Send)[2].body) == ("ab", run.of(Send)[0].body)


def test_a_break_in_reasoning_after_text_starts_again():
    first = dropped(LLAMA_CPP, says("It is"), Said("reasoning", ("Hm",)))
    run = Run(first, whole(LLAMA_CPP, "Noon."), model=LLAMA_CPP, resumes=1)
    assert (prefills(run), run.call.result().text) == (["", ""], "Noon.")


@pytest.mark.parametrize(("kind", "attempts"), [("computer_call", 1), ("file_search_call", 2)])
def test_a_call_in_the_vendors_own_shape_is_not_repeated(kind, attempts):
    model = Model("openai-responses", "m", base_url=HOST)
    item = {"type": kind, "id": "i1", "status": "completed"}
    done = wire.response_event("output_item.done", output_index=0, item=item)
    run = Run([200, wire.sse(done)], whole(model, "a"), model=model, resumes=1)
    assert run.call.attempts == attempts


def test_an_object_that_fails_after_a_resume_ends_in_invalid_and_raises_nothing():
    run = Run([200, TEXT], [200, TEXT], model=CHAT, schema=Any, resumes=1)
    assert (run.error, type(run.events[-1])) == (None, Invalid)


def test_closing_while_a_resume_is_on_its_way_reports_the_close():
    call = Call(model=CHAT, messages="Hi", resumes=1)
    call.next_step(0)
    call.receive_response(200)
    call.receive_data(TEXT)
    call.receive_eof()
    while not isinstance(call.next_step(0), Send):
        pass
    call.close()
    with pytest.raises(TruncatedError, match="closed") as caught:
        list(iter(lambda: call.next_step(0), END))
    assert (caught.value.retryable, caught.value.reply.text) == (False, "It is")


# To a client


def written(run, format):
    writer = ReplyWriter(format)
    body = b"".join(map(writer.send, run.events))
    return writer, body


@pytest.mark.parametrize("format", ["openai-chat", "openai-responses", "anthropic"])
def test_a_client_gets_one_text_where_the_model_goes_on(format):
    scripts = [at_limit(HAIKU, "One, "), dropped(HAIKU, says(" two,")), whole(HAIKU, " three.")]
    _, body = written(Run(*scripts, model=HAIKU, resumes=2), format)
    client = ReplyStream(format)
    client.receive_data(body)
    client.receive_eof()
    *_, done = client.events()
    assert (done.reply.text, done.reply.finish_reason) == ("One, two, three.", "stop")


def test_use_chat_starts_the_step_again_each_time():
    thought = Said("reasoning", ("Hm.",))
    breaks = [dropped(CHAT, thought, says(text)) for text in ("It", "It is")]
    run = Run(*breaks, [200, body(CHAT, thought, says("Noon."))], model=CHAT, resumes=2)
    writer, sent = written(run, "vercel-ui")
    assert [part.text for part in writer.reply.parts] == ["Hm.", "Noon."]
    assert b'"error"' not in sent
    last_step = sent.rpartition(b"reset-step")[2]
    assert (b"Hm." in last_step, b"Noon." in last_step, b"It" in last_step) == (True, True, False)
