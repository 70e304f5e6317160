"""A field that changes the answer keeps its meaning, or is refused."""

import pytest

from streamfold import HistoryError, Model, TextPart, read_messages

from .asking import CITY, MODELS, ask, said, sent
from .samples import ASK

ANSWER = {"role": "assistant", "content": "So."}
LOW = {"output_config": {"effort": "low"}}


def claude(name):
    return Model("anthropic", name, api_key="example")


def tool_names(asked):
    return [tool.name for tool in asked.options.tools]


class TestThinking:
    @pytest.mark.parametrize(
        ("format", "fields", "reasoning", "effort"),
        [
            ("anthropic", {"thinking": {"type": "between_tools"}}, "none", None),
            ("anthropic", {"thinking": {"type": "between_tools"}, **LOW}, "none", "low"),
            ("anthropic", LOW, None, "low"),
            ("anthropic", {"thinking": {"budget_tokens": 30_000}, **LOW}, "low", None),
            ("openai-chat", {"reasoning": {"max_tokens": 30_000, "effort": "low"}}, "low", None),
            ("openai-chat", {"reasoning": {"enabled": False, "effort": "high"}}, "none", None),
            (
                "openai-chat",
                {"thinking": {"type": "disabled"}, "reasoning_effort": "high"},
                "none",
                None,
            ),
        ],
    )
    def test_the_options(self, format, fields, reasoning, effort):
        options = ask(format, **fields).options
        assert (options.reasoning, options.effort) == (reasoning, effort)

    @pytest.mark.parametrize(
        ("name", "fields"),
        [
            ("claude-sonnet-5-5", {"thinking": {"type": "between_tools"}, **LOW}),
            ("claude-opus-4-7", {"thinking": {"type": "disabled"}, **LOW}),
            ("claude-opus-4-7", LOW),
            ("claude-opus-5-5", LOW),
        ],
    )
    def test_claude_gets_what_its_own_client_said(self, name, fields):
        body = sent(ask("anthropic", **fields), claude(name))
        assert body["output_config"] == fields["output_config"]
        assert body.get("thinking") == fields.get("thinking")

    def test_an_effort_turns_on_no_other_models_thinking(self):
        asked = ask("anthropic", **LOW)
        assert "thinking" not in sent(asked, MODELS["claude-sonnet-4-5"])
        assert "reasoning" not in sent(asked, MODELS["gpt-5.2"])

    @pytest.mark.parametrize(("kind", "reasoning"), [("disabled", "none"), ("adaptive", "low")])
    def test_a_system_messages_effort_follows_the_same_rule(self, kind, reasoning):
        asked = ask("anthropic", ASK, {"role": "system", **LOW}, thinking={"type": kind})
        assert asked.options.reasoning == reasoning

    def test_an_effort_that_lost_is_listed(self):
        asked = ask("openai-chat", thinking={"type": "disabled"}, reasoning_effort="high")
        assert asked.unread == ("reasoning_effort",)


class TestClearAt:
    HINT = {"role": "system", "content": "Hint."}  # noqa: RUF012
    PASSING = HINT | {"clear_at": "next_user_message"}

    def test_it_is_shown_for_its_own_turn_only(self):
        asked = ask("anthropic", ASK, self.PASSING, ANSWER, ASK, self.PASSING)
        answer = {"role": "assistant", "content": [TextPart("So.")]}
        assert (asked.messages, asked.unread) == ([ASK, answer, ASK, self.HINT], ())

    def test_a_tools_result_is_a_user_message(self):
        call = said("assistant", {"type": "tool_use", "id": "c", "name": "f"})
        result = said("user", {"type": "tool_result", "tool_use_id": "c"})
        assert self.HINT not in read_messages("anthropic", [ASK, self.PASSING, call, result])

    def test_never_is_the_default(self):
        assert self.HINT in ask("anthropic", ASK, self.HINT | {"clear_at": "never"}, ASK).messages

    def test_its_effort_and_its_tools_last(self):
        definition = {"type": "tool_definition", "definition": {"name": "b"}}
        message = self.PASSING | LOW | said("system", {"type": "tool_addition", "tool": definition})
        asked = ask("anthropic", ASK, message, ANSWER, ASK)
        assert (asked.options.effort, tool_names(asked), len(asked.messages)) == ("low", ["b"], 3)


CLAUDES_SEARCH = {"type": "web_search_20250305", "name": "web_search"}


class TestRestrictedTools:
    A, B = ({"type": "function", "name": name} for name in "ab")

    def allow(self, *allowed, mode="required", more=()):
        choice = {"type": "allowed_tools", "mode": mode, "tools": list(allowed)}
        return ask("openai-responses", tools=[self.A, self.B, *more], tool_choice=choice)

    @pytest.mark.parametrize("mode", ["auto", "required"])
    def test_only_an_allowed_tool_can_be_called(self, mode):
        asked = self.allow(self.B, mode=mode)
        assert (tool_names(asked), asked.options.tool_choice, asked.unread) == (["b"], mode, ())

    def test_in_chats_form(self):
        tools = [{"type": "function", "function": {"name": name}} for name in "ab"]
        choice = {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": tools[:1]}}
        asked = ask("openai-chat", tools=tools, tool_choice=choice)
        assert (tool_names(asked), asked.unread) == (["a"], ())

    def test_a_namespace_allows_its_tools(self):
        docs = {"type": "namespace", "name": "docs"}
        assert tool_names(self.allow(docs, more=[docs | {"tools": [self.A]}])) == ["docs__a"]

    def test_a_hosted_tool_alone_forces_no_function(self):
        search = {"type": "web_search"}
        asked = self.allow(search, mode="auto", more=[search])
        assert (asked.options.tools, asked.options.tool_choice) == ((), None)
        with pytest.raises(HistoryError, match="tool_choice: forces a hosted or built-in tool"):
            self.allow(search, more=[search])

    @pytest.mark.parametrize(
        ("format", "tool", "choice"),
        [
            ("anthropic", CLAUDES_SEARCH, {"type": "tool", "name": "web_search"}),
            ("anthropic", CLAUDES_SEARCH, {"type": "any"}),
            ("openai-responses", {"type": "image_generation"}, {"type": "image_generation"}),
            ("openai-responses", {"type": "mcp"}, {"type": "mcp", "server_label": "wiki"}),
            ("openai-responses", {"type": "web_search"}, "required"),
        ],
    )
    def test_a_forced_hosted_tool_is_refused(self, format, tool, choice):
        with pytest.raises(HistoryError, match="tool_choice: forces a hosted or built-in tool"):
            ask(format, tools=[tool], tool_choice=choice)

    def test_an_undeclared_tool_or_an_unknown_mode_is_refused(self):
        with pytest.raises(HistoryError, match=r"tool_choice.tools\[0\].name: is not the name"):
            self.allow({"type": "function", "name": "c"})
        with pytest.raises(HistoryError, match=r"tool_choice\.mode: 'often' is not a mode"):
            self.allow(self.A, mode="often")

    @staticmethod
    def change(kind, name):
        return {"type": kind, "tool": {"type": "tool_reference", "name": name}}

    def changed(self, *changes, **fields):
        tools = [{"name": "a"}, {"name": "b"}]
        return ask("anthropic", ASK, said("system", *changes), tools=tools, **fields)

    def test_a_removed_tool_is_gone_until_it_is_added_again(self):
        removal = self.change("tool_removal", "a")
        assert (tool_names(self.changed(removal)), self.changed(removal).unread) == (["b"], ())
        assert tool_names(self.changed(removal, self.change("tool_addition", "a"))) == ["a", "b"]
        definition = {"type": "tool_definition", "definition": {"name": "a", "input_schema": CITY}}
        again = self.changed(removal, {"type": "tool_addition", "tool": definition})
        assert again.options.tools[0].parameters == CITY

    def test_a_removed_tool_cannot_be_forced(self):
        with pytest.raises(HistoryError, match="tool_choice: asks for a tool that was removed"):
            self.changed(
                self.change("tool_removal", "a"), tool_choice={"type": "tool", "name": "a"}
            )

    def test_a_summary_keeps_the_changes_of_what_it_stands_for(self):
        summary = {"type": "compaction", "content": "So far."}
        summary["tool_changes"] = [self.change("tool_removal", "a")]
        asked = ask("anthropic", said("assistant", summary), ASK, tools=[{"name": "a"}])
        assert tool_names(asked) == []

    @pytest.mark.parametrize(
        ("callers", "names", "unread"),
        [
            (["direct"], ["a"], ()),
            (["direct", "programmatic"], ["a"], ("tools[0].allowed_callers",)),
            (["programmatic"], [], ("tools[0]",)),
        ],
    )
    def test_a_tool_for_hosted_code_is_not_offered_to_the_model(self, callers, names, unread):
        asked = ask("openai-responses", tools=[self.A | {"allowed_callers": callers}])
        assert (tool_names(asked), asked.unread) == (names, unread)


def moderation(side, mode):
    return {"moderation": {"model": "m", "policy": {side: {"mode": mode}}}}


@pytest.mark.parametrize(
    ("format", "fields", "path"),
    [
        ("anthropic", {"compaction": {"type": "summarize"}}, "compaction"),
        ("anthropic", {"compaction": {}}, "compaction"),
        ("anthropic", {"resumption": {"type": "enabled", "token": "t"}}, "resumption.token"),
        ("anthropic", {"thinking": {"type": "deep"}}, "thinking.type"),
        ("anthropic", {"messages": [said("system") | {"clear_at": "x"}]}, "messages[0].clear_at"),
        ("openai-chat", moderation("input", "block"), "moderation.policy.input.mode"),
        ("openai-responses", moderation("output", "block"), "moderation.policy.output.mode"),
        (
            "openai-responses",
            {"prompt_cache_options": {"prewarm": True}},
            "prompt_cache_options.prewarm",
        ),
        ("openai-responses", {"generate": False}, "generate"),
        ("openai-responses", {"input": [ASK, {"type": "compaction_trigger"}]}, "input[1].type"),
        ("openai-chat", {"guided_choice": ["yes", "no"]}, "guided_choice"),
        ("openai-chat", {"grammar": 'root ::= "yes"'}, "grammar"),
        ("openai-chat", {"safe_prompt": True}, "safe_prompt"),
    ],
)
def test_what_cannot_be_kept_is_refused(format, fields, path):
    with pytest.raises(HistoryError) as caught:
        ask(format, **fields)
    assert str(caught.value).startswith(f"{path}: ")


@pytest.mark.parametrize(
    "fields",
    [
        moderation("input", "score"),
        {"prompt_cache_options": {"prewarm": False}},
        {"resumption": {"type": "enabled"}},
        {"safe_prompt": False},
    ],
)
def test_their_harmless_forms_are_only_listed(fields):
    assert ask("openai-responses", **fields).unread == tuple(fields)


def test_a_reference_to_a_stored_answer_says_how_to_send_it_whole():
    with pytest.raises(HistoryError, match=r"input\[1\]: .*openai: \{ store: false \}"):
        ask("openai-responses", ASK, {"type": "item_reference", "id": "msg_1"}, ASK)


@pytest.mark.parametrize(
    ("format", "tool"),
    [
        ("anthropic", {"name": "f", "eager_input_streaming": True}),
        ("openai-chat", {"function": {"name": "f"}, "eager_input_streaming": True}),
        ("openai-chat", {"function": {"name": "f", "eager_input_streaming": True}}),
    ],
)
def test_a_wish_for_arguments_in_pieces_reaches_claude(format, tool):
    asked = ask(format, tools=[tool])
    assert (sent(asked)["tools"][0]["eager_input_streaming"], asked.unread) == (True, ())


def test_a_steering_message_is_the_users_between_two_steps():
    def text(words):
        return {"type": "text", "text": words}

    steering = {"type": "steering-message", "id": "s1", "parts": [text("In French.")]}
    parts = [text("So."), steering, {"type": "step-start"}, text("Donc.")]
    asked = ask("vercel-ui", {"role": "assistant", "parts": parts})
    assert asked.unread == ()
    assert asked.messages == [
        {"role": "assistant", "content": [TextPart("So.")]},
        {"role": "user", "content": "In French."},
        {"role": "assistant", "content": [TextPart("Donc.")]},
    ]


def test_input_that_the_server_could_not_use_may_be_raw():
    call = {"type": "tool-f", "toolCallId": "c", "state": "output-error", "rawInput": '{"cut'}
    asked = ask("vercel-ui", {"role": "assistant", "parts": [call]})
    assert asked.messages[0]["content"][0].arguments == '{"cut'
