"""Requests agree with the sources of their rules. Each test names its source."""

import json

import botocore.session
import pytest

from streamfold import MisuseError, Model, Tool
from tests.support.searching import values_at

from . import compare_litellm
from .support import QUESTION, body_of

ENVIRON = compare_litellm.ENVIRON | {
    "ANTHROPIC_FOUNDRY_API_KEY": "example",
    "ANTHROPIC_FOUNDRY_RESOURCE": "r",
}


def named(name, **environ):
    return Model.from_string(name, ENVIRON | environ)


@pytest.mark.parametrize(
    ("name", "is_item"),
    [("gpt-6.2-sol", True), ("gpt-6.3-astra", True), ("gpt-6.1-sol", False), ("o3", False)],
)
def test_instructions_that_are_never_cached_lead_the_input(name, is_item):
    """pydantic-ai 2.85, profiles/openai.py."""
    system = {"role": "system", "content": "Be brief."}
    body = body_of(named(f"openai:{name}"), [system, QUESTION])
    assert (body["input"][0] == system, "instructions" not in body) == (is_item, is_item)


@pytest.mark.parametrize(
    "model",
    [
        named("openai:gpt-5.6", OPENAI_BASE_URL="https://proxy.test/v1"),
        named("azure-chat:gpt-5.6", AZURE_OPENAI_ENDPOINT="https://acme.azure-api.net"),
    ],
)
def test_gpts_rules_follow_it_to_any_host(model):
    """BerriAI/litellm#34569."""
    body = body_of(model, options={"max_tokens": 9, "tools": [Tool("t")]})
    assert (body["max_completion_tokens"], body["reasoning_effort"]) == (9, "none")
    with pytest.raises(MisuseError, match="while it reasons"):
        model.request("Hi", {"tools": [Tool("t")], "reasoning": "high"})


@pytest.mark.parametrize("name", ["openrouter:openai/gpt-5.6", "groq:openai/gpt-oss-20b"])
def test_a_host_that_translates_keeps_its_own_fields(name):
    """pydantic-ai, providers/openrouter.py."""
    body = body_of(named(name), options={"max_tokens": 9, "tools": [Tool("t")], "reasoning": "low"})
    assert body["max_tokens"] == 9


@pytest.mark.parametrize(
    ("name", "level", "sent"),
    [
        ("openrouter:anthropic/claude-sonnet-5.5", "none", "low"),
        ("openrouter:anthropic/claude-sonnet-5", "none", "none"),
        ("openrouter:google/gemini-3.6-flash", "none", "low"),
        ("openrouter:google/gemini-2.5-flash", "none", "none"),
        ("openrouter:~z-ai/glm-latest", "none", "low"),
        ("openrouter:moonshotai/kimi-k2-thinking", "none", "low"),
        ("openrouter:openai/gpt-5.2-codex", "none", "low"),
        ("openrouter:qwen/qwen3-32b", "none", "none"),
        ("bedrock:qwen.qwen3-32b-v1:0", "medium", "high"),
        ("bedrock:qwen.qwen3-coder-30b-a3b-v1:0", "high", None),
        ("bedrock:deepseek.v3.2", "low", "high"),
        ("bedrock:zai.glm-4.7", "none", "none"),
        ("bedrock:zai.glm-5.3", "none", "low"),
        ("mistral:magistral-medium-latest", "low", "high"),
        ("mistral:mistral-large-latest", "none", "low"),
        ("mistral:zai-glm-latest", "medium", "high"),
        ("mistral:mistral-small-2506", "high", None),
    ],
)
def test_reasoning_is_sent_as_the_route_takes_it(name, level, sent):
    """pydantic-ai, providers/openrouter.py, bedrock.py and mistral.py."""
    body = body_of(named(name), options={"reasoning": level})
    efforts = values_at(body, "effort", "reasoning_effort", "reasoning_config")
    assert efforts == ([sent] if sent else [])


@pytest.mark.parametrize("name", ["my-haiku-4-5", "prod_haiku_4_5_eu", "claude-eu-haiku-4.5"])
def test_a_deployments_name_may_have_the_family_anywhere(name):
    assert named(f"foundry:{name}").rules == named("foundry:claude-haiku-4-5").rules


def test_a_fine_tuned_model_gets_its_constraints_in_words():
    """OpenAI's guide to structured outputs."""
    day = {"type": "string", "format": "date"}
    fields = {
        "days": {"type": "array", "items": day, "maxItems": 3},
        "n": {"type": "integer", "minimum": 1},
    }
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    options = {"tools": [Tool("t", schema, strict=True)]}
    for name, count in [("ft:gpt-4.1-mini:acme:claude-style:1a", 0), ("gpt-4.1-mini", 6)]:
        body = body_of(named(f"openai:{name}"), options=options, schema=schema)
        sent = [body["tools"], body["text"]["format"]]
        assert len(values_at(sent, "format", "minimum", "maxItems")) == count
        assert values_at(sent, "strict") == [True, True]
        assert "maxItems" in json.dumps(sent)


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("projects/1/locations/us/endpoints/123", "projects/1/locations/us/endpoints/123"),
        ("endpoints/123", "projects/example/locations/global/endpoints/123"),
        ("meta/llama4", "projects/example/locations/global/publishers/meta/models/llama4"),
        ("projects/a?b/x#y", "projects/a%3Fb/x%23y"),
    ],
)
def test_a_vertex_resource_keeps_its_path(name, path):
    """google-genai 3.12, `t_model`."""
    url = named(f"vertex:{name}").request("Hi").url
    assert url == f"https://aiplatform.googleapis.com/v1beta1/{path}:streamGenerateContent?alt=sse"


def test_a_vertex_resource_cannot_climb_out_of_its_path():
    with pytest.raises(MisuseError, match="not a model's name"):
        named("vertex:projects/../../other").request("Hi")


@pytest.mark.slow
@pytest.mark.parametrize("region", ["us-gov-west-1", "cn-north-1"])
@pytest.mark.parametrize("kinds", [["FIPS"], ["DUALSTACK"], ["FIPS", "DUALSTACK"]])
def test_bedrocks_address_is_botocores(monkeypatch, region, kinds):
    variables = {f"AWS_USE_{kind}_ENDPOINT": "True" for kind in kinds} | {"AWS_REGION": region}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    client = botocore.session.get_session().create_client(
        "bedrock-runtime", region, aws_access_key_id="id", aws_secret_access_key="secret"
    )
    model = named("bedrock:m", **variables)
    assert model.base_url == client.meta.endpoint_url
    assert model.with_environ(variables) == model
    assert Model("bedrock", "m", aws_region=region).with_environ(variables) == model


def test_a_request_says_which_settings_it_really_has():
    asked = {"temperature": 0.5, "seed": 1, "stop": "x"}
    sent = named("anthropic:claude-sonnet-5").request("Hi", asked).settings
    assert sent == {"stop": ("x",), "max_tokens": 64_000}
    extra = {"generationConfig": {"topP": 0.1, "temperature": None}}
    sent = named("gemini:gemini-2.5-pro").request("Hi", asked | {"extra_body": extra}).settings
    assert sent == {"top_p": 0.1, "seed": 1, "stop": ("x",)}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_comparison_with_litellm_lists_only_disagreements(tmp_path, capsys, encoding):
    entry = {"litellm_provider": "anthropic", "mode": "chat", "supports_assistant_prefill": True}
    listed = {"sample_spec": {}, "claude-haiku-4-5": entry, "anthropic/claude-opus-9": entry}
    file = tmp_path / "models.json"
    file.write_text(json.dumps(listed), encoding)
    assert compare_litellm.main([str(file)]) == 1
    assert capsys.readouterr().out.splitlines()[1:] == ["  claude-opus-9", "1 disagreements"]
    file.write_text("[]")
    with pytest.raises(SystemExit, match="2"):
        compare_litellm.main([str(file)])


def test_the_comparison_is_quiet_about_known_differences_but_not_a_new_model(tmp_path, capsys):
    entry = {"litellm_provider": "bedrock_converse", "mode": "chat"}
    entry["supports_native_structured_output"] = False
    names = [f"{region}anthropic.claude-opus-{n}" for region in ("", "eu.") for n in (5, 9)]
    file = tmp_path / "models.json"
    file.write_text(json.dumps(dict.fromkeys(names, entry)))
    assert compare_litellm.main([str(file)]) == 1
    assert capsys.readouterr().out.splitlines()[1:-1] == ["  anthropic.claude-opus-9"]
    compare_litellm.main(["--all", str(file)])
    assert capsys.readouterr().out.endswith("2 disagreements\n")


@pytest.mark.parametrize(
    ("name", "level", "sent"),
    [
        ("gemini:gemma-4-31b-it", "low", "MINIMAL"),
        ("mistral:mistral-5-flash", "none", "low"),
        ("mistral:devstral-latest", "medium", "high"),
        ("bedrock:us.moonshotai.kimi-k3.1", "none", "none"),
        ("bedrock:global.amazon.ergo-1.0", "max", "max"),
    ],
)
def test_reasoning_that_litellm_lists_is_sent(name, level, sent):
    """LiteLLM 1.116's model list, and for Gemma pydantic-ai 2.85, profiles/google.py."""
    body = body_of(named(name), options={"reasoning": level})
    assert values_at(body, "thinkingLevel", "reasoning_effort", "effort") == [sent]
