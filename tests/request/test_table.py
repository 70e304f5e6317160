"""The table of rules: how it matches, how a user overrides it, and its copy in the docs.

`python -m tests.request.test_table` writes the docs' copy anew.
"""

import json
import re
from pathlib import Path

import attrs
import pytest

from streamfold import MisuseError, Model, Rules, Tool
from streamfold._requests import TABLE
from streamfold.dialects import Dialect, Draft, as_dialect
from streamfold.prompt._rules import REASONING_LEVELS
from tests.support.dialects import DIALECTS, Feature
from tests.support.searching import values_at

from .support import Place, body_of, model_of

PAGE = Path(__file__).parents[2] / "docs/reference/providers.md"
IN_PAGE = re.compile(r"\| Dialects \| Hosts \| Models \| Rules \|\n(\|.*\n)*")
AZURE_OPENAI = re.compile(r"`\*\.openai\.azure\.com`.*microsoft\.com`")


def own_row(dialect):
    rules, default = (attrs.asdict(each) for each in (as_dialect(dialect).rules, Rules()))
    changed = {name: value for name, value in rules.items() if value != default[name]}
    return attrs.evolve(TABLE[0], dialects=(dialect,), hosts=(), models=(), rules=changed)


def as_markdown():
    def shown(value):
        if isinstance(value, dict):
            return " and ".join(f"{path} = {shown(each)}" for path, each in value.items()) or "none"
        if isinstance(value, tuple | list):
            return ", ".join(map(shown, value)) or "none"
        return value if isinstance(value, str) else json.dumps(value)

    lines = ["| Dialects | Hosts | Models | Rules |", "|---|---|---|---|"]
    for row in [*map(own_row, DIALECTS), *TABLE]:
        conditions = [" ".join(f"`{word}`" for word in words) for words in attrs.astuple(row)[:3]]
        conditions[1] = AZURE_OPENAI.sub("Azure OpenAI", conditions[1])
        rules = "; ".join(f"`{name}`: {shown(value)}" for name, value in row.rules.items())
        lines.append(f"| {' | '.join(conditions)} | {rules} |")
    return "\n".join(lines) + "\n"


def test_the_docs_show_the_table_and_explain_every_rule():
    page = PAGE.read_text(encoding="utf-8")
    assert IN_PAGE.search(page)[0] == as_markdown(), "run python -m tests.request.test_table"
    prose = IN_PAGE.sub("", page)
    assert [name for name in attrs.fields_dict(Rules) if f"`{name}`" not in prose] == []


@pytest.mark.parametrize(
    ("unknown", "newest"),
    [
        ("claude-opus-9", "claude-opus-5-6"),
        ("claude-sonnet-12-20300101", "claude-opus-5-6"),
        ("claude-haiku-next", "claude-opus-5-6"),
        ("gpt-8-nano", "gpt-6.3-astra"),
        ("gemini-7-ultra", "gemini-4-argon"),
        ("deepseek-v6", "deepseek-v4-pro"),
    ],
)
def test_an_unknown_model_is_its_familys_newest(unknown, newest):
    for dialect in DIALECTS:
        assert model_of(dialect, unknown).rules == model_of(dialect, newest).rules


@pytest.mark.parametrize(
    "names",
    [
        ["claude-sonnet-4-5", "anthropic/claude-sonnet-4.5", "claude-sonnet-4-5@20250929"],
        ["claude-sonnet-4-0", "claude-sonnet-4-20250514", "Claude-4-Sonnet"],
        ["claude-sonnet-5", "claude-sonnet-5-20260601", "us.anthropic.claude-sonnet-5-v1:0"],
        ["gpt-5", "gpt-5-2025-08-07", "openai/gpt-5-mini"],
    ],
)
def test_a_version_is_read_in_every_hosts_spelling(names):
    for dialect in ("anthropic", "openai-chat"):
        first, *others = (model_of(dialect, name).rules for name in names)
        assert all(rules == first for rules in others)


@pytest.mark.parametrize(
    ("host", "prefixed", "bare"),
    [
        ("api.groq.com", "qwen/qwen3-32b", "qwen3-32b"),
        ("openrouter.ai", "deepseek/deepseek-v3.2", "deepseek-v3.2"),
        ("gateway.test", "gemini/gemini-2.5-pro", "gemini-2.5-pro"),
        ("gateway.test", "claude/claude-haiku-4-5", "claude-haiku-4-5"),
    ],
)
def test_a_prefix_that_repeats_the_family_does_not_hide_the_version(host, prefixed, bare):
    def rules(name):
        return Model("openai-chat", name, base_url=f"https://{host}").rules

    assert rules(prefixed) == rules(bare) != rules(prefixed.partition("/")[0])


@pytest.mark.parametrize(
    ("dialect", "host", "deployment", "name"),
    [
        ("anthropic", "r.services.ai.azure.com", "prod-2", "claude-opus-9"),
        ("anthropic", "r.services.ai.azure.com", "Haiku-4-5", "claude-haiku-4-5"),
        ("openai-responses", "r.openai.azure.com", "gpt-41-mini", "gpt-4.1-mini"),
    ],
)
def test_a_deployment_is_its_models_equal(dialect, host, deployment, name):
    options = {"temperature": 0.5, "reasoning": "low"}
    first, second = (
        body_of(Model(dialect, each, base_url=f"https://{host}"), options=options, schema=Place)
        for each in (deployment, name)
    )
    assert first | {"model": name} == second


def test_an_unknown_deployment_gets_no_sampling_while_it_reasons():
    model = Model("openai-responses", "prod", base_url="https://r.openai.azure.com")
    assert "temperature" in body_of(model, options={"temperature": 0})
    assert "temperature" not in body_of(model, options={"temperature": 0, "reasoning": "low"})


def test_a_stop_that_an_override_allows_is_sent():
    model = model_of("openai-responses").with_rules(settings=["stop"])
    assert body_of(model, options={"stop": "x"})["stop"] == ["x"]


NAMES = sorted(
    {name.partition("<")[0] + end for row in TABLE for name in row.models for end in ("", "-3")}
)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_familys_rules_put_a_foreign_value_into_a_dialect(dialect):
    for name in NAMES:
        model = model_of(dialect, name)
        assert DIALECTS[dialect].has(Feature.DOCUMENTS) or model.rules.media == ("image",)
        assert (
            DIALECTS[dialect].has(Feature.FORCED_CALLS)
            or "required" not in model.rules.tool_choices
        )
        for level in REASONING_LEVELS:
            body = body_of(model, options={"reasoning": level})
            budgets = values_at(body, "budget_tokens", "thinkingBudget")
            efforts = values_at(
                body, "effort", "reasoning_effort", "thinkingLevel", "thinking_level"
            )
            assert all(type(budget) is int for budget in budgets)
            assert all(type(effort) is str for effort in efforts)
            assert b"null" not in json.dumps(body).encode()


@pytest.mark.parametrize(
    ("dialect", "name", "level", "sent"),
    [
        ("anthropic", "claude-opus-5", "none", {"thinking": {"type": "disabled"}}),
        ("anthropic", "claude-sonnet-5-5", "none", {"thinking": {"type": "between_tools"}}),
        ("anthropic", "claude-opus-5-5", "none", {"output_config": {"effort": "low"}}),
        ("openai-responses", "gpt-5", "none", {"reasoning": {"effort": "minimal"}}),
        (
            "openai-responses",
            "gpt-5.2",
            "max",
            {"reasoning": {"effort": "xhigh", "summary": "auto"}},
        ),
        ("openai-responses", "gpt-4.1", "high", {}),
        ("gemini", "gemini-2.5-flash", "none", {"thinkingConfig": {"thinkingBudget": 0}}),
        ("gemini", "gemini-4-argon", "none", {"thinkingConfig": {"thinkingLevel": "LOW"}}),
        ("ollama", "llama3.2", "high", {}),
        ("ollama", "qwen3-coder:30b", "high", {}),
    ],
)
def test_reasoning_is_the_nearest_level_that_the_model_has(dialect, name, level, sent):
    model = model_of(dialect, name)
    body, plain = body_of(model, options={"reasoning": level}), body_of(model)
    added = {field: value for field, value in body.items() if field not in plain}
    assert added.get("generationConfig", added) == sent


def test_a_user_overrides_a_rule():
    model = model_of("anthropic", "claude-opus-9")
    assert "named" not in model.rules.tool_choices
    changed = model.with_rules(tool_choices=["auto", "named"]).with_rules(default_max_tokens=9)
    body = body_of(changed.with_environ({"ANTHROPIC_API_KEY": "k"}), schema=Place, tool="t")
    assert (body["tool_choice"], body["max_tokens"]) == ({"type": "tool", "name": "t"}, 9)
    assert model.rules.default_max_tokens == 64_000


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"forced_tools": True}, "unknown rule 'forced_tools'.*tool_choices"),
        ({"structured_output": True}, "structured_output can't be True"),
        ({"media": ["pdf"]}, "media can't be"),
        ({"efforts": ["low"]}, "efforts can't be"),
    ],
)
def test_a_bad_override_is_refused(rules, message):
    with pytest.raises(MisuseError, match=message):
        model_of("ollama").with_rules(**rules)


def test_a_users_dialect_gets_only_what_it_says_that_it_takes():
    def encode(prompt):
        return Draft("/go", {"stop": prompt.stop, "choice": prompt.tool_choice})

    mine = Dialect("mine", object, encode=encode, base_url="https://mine.test")
    with pytest.raises(MisuseError, match="takes no stop"):
        body_of(Model(mine, "m"), options={"stop": "x"})
    with pytest.raises(MisuseError, match="takes no document"):
        body_of(
            Model(mine, "m"), [{"role": "user", "content": [{"type": "image", "data": b"%PDF-"}]}]
        )
    mine = attrs.evolve(mine, rules=Rules(settings=["stop"], tool_choices=("auto", "none")))
    options = {"stop": "x", "tools": [Tool("t")], "tool_choice": "required"}
    assert body_of(Model(mine, "m"), options=options) == {"stop": ["x"], "choice": None}


ON_GEMINI = pytest.mark.parametrize("dialect", ["gemini", "gemini-interactions"])
IMAGE_MODELS = [
    "gemini-2.0-flash-preview-image-generation",
    "gemini-2.5-flash-image",
    "gemini-3-pro-image-preview",
    "gemini-3.1-flash-image",
    "gemini-3.1-flash-lite-image",
    "gemini-nano-banana-2.1",
    "gemini-nano-banana-3",
]


@pytest.mark.parametrize(
    ("name", "is_old"),
    [
        ("gemini-2.5-flash", True),
        ("gemini-flash-1.5", True),
        ("gemini-live-2.5-flash", True),
        ("gemini-nano-banana-2.1", False),
        ("gemini-omni-1.1-flash", False),
    ],
)
def test_only_geminis_own_version_makes_a_model_old(name, is_old):
    assert model_of("gemini", name).rules.output_beside_tools is not is_old


@ON_GEMINI
@pytest.mark.parametrize("name", IMAGE_MODELS)
def test_an_image_model_is_refused_tools(dialect, name):
    model = model_of(dialect, name)
    with pytest.raises(MisuseError, match="tools is set, and this model calls no tools"):
        body_of(model, options={"tools": [Tool("look")]})
    with pytest.raises(MisuseError, match="tool is set, and this model calls no tools"):
        body_of(model, schema=Place, tool="answer")
    assert body_of(model, options={"extra_body": {"tools": [{"googleSearch": {}}]}})["tools"]
    assert body_of(model.with_rules(takes_tools=True), options={"tools": [Tool("look")]})["tools"]


@pytest.mark.slow
@ON_GEMINI
@pytest.mark.parametrize(
    "name",
    [
        *IMAGE_MODELS,
        *("gemini-2.5-flash", "gemini-3-flash-preview", "gemini-3.1-pro-preview"),
        *("gemini-3.8-flash", "gemini-4-argon", "gemini-4-neon", "gemini-helium"),
    ],
)
def test_geminis_rules_agree_with_pydantic_ais_profiles(dialect, name):
    google = pytest.importorskip("pydantic_ai.profiles.google")
    profile, rules = google.google_model_profile(name), model_of(dialect, name).rules
    assert rules.takes_tools == profile["supports_tools"]
    assert (rules.structured_output == "schema") == profile["supports_json_schema_output"]
    assert ("video" in rules.media) == profile["supports_video_input"]
    assert (rules.effort_field is not None) == profile["supports_thinking"]
    if levels := profile.get("google_thinking_levels"):
        assert {effort.upper() for effort in rules.efforts} == levels


@ON_GEMINI
@pytest.mark.parametrize("name", ["gemini-3.1-flash-image", "gemini-nano-banana-2.1"])
def test_an_image_model_that_refuses_low_thinking_gets_minimal(dialect, name):
    body = body_of(model_of(dialect, name), options={"reasoning": "low"})
    assert values_at(body, "thinkingLevel", "thinking_level") in (["MINIMAL"], ["minimal"])


def test_gpt_on_bedrock_takes_no_document_but_reads_a_text_file():
    def asking(**file):
        return [{"role": "user", "content": ["Sum up.", {"type": "document", **file}]}]

    model = model_of("bedrock", "us.openai.gpt-6-sol")
    with pytest.raises(MisuseError, match="takes no document"):
        body_of(model, asking(data=b"%PDF-1.7"))
    body = body_of(model, asking(data=b"a,b", name="rows.csv"))
    assert body["messages"][0]["content"] == [{"text": "Sum up."}, {"text": "rows.csv:\na,b"}]


if __name__ == "__main__":
    text = IN_PAGE.sub(lambda found: as_markdown(), PAGE.read_text(encoding="utf-8"))
    PAGE.write_text(text, encoding="utf-8")
