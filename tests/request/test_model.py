"""The provider table, and the rules for keys and URLs. URLs are checked as data only."""

import base64
import pickle
import traceback
from contextlib import closing
from urllib.parse import unquote, urlsplit

import boto3
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamfold import MisuseError, Model
from streamfold.dialects import DIALECT_NAMES, Dialect, Draft, as_dialect
from tests.support.dialects import DIALECTS, Feature, dialects_with

from .support import body_of, model_of

SECRET = "hunter2"
GOOGLE = "https://generativelanguage.googleapis.com"
PROVIDERS = [
    ("openai", "OPENAI_API_KEY", "https://api.openai.com/v1/responses"),
    ("openai-chat", "OPENAI_API_KEY", "https://api.openai.com/v1/chat/completions"),
    ("openai-responses", "OPENAI_API_KEY", "https://api.openai.com/v1/responses"),
    ("anthropic", "ANTHROPIC_API_KEY", "https://api.anthropic.com/v1/messages"),
    ("anthropic", "ANTHROPIC_AUTH_TOKEN", "https://api.anthropic.com/v1/messages"),
    ("gemini", "GEMINI_API_KEY", f"{GOOGLE}/v1/models/m:streamGenerateContent?alt=sse"),
    ("gemini-interactions", "GOOGLE_API_KEY", f"{GOOGLE}/v1/interactions"),
    ("azure", "AZURE_OPENAI_API_KEY", "https://r.openai.azure.com/openai/v1/responses"),
    ("azure-chat", "AZURE_OPENAI_API_KEY", "https://r.openai.azure.com/openai/v1/chat/completions"),
    ("azure-responses", "AZURE_OPENAI_AD_TOKEN", "https://r.openai.azure.com/openai/v1/responses"),
    ("openrouter", "OPENROUTER_API_KEY", "https://openrouter.ai/api/v1/chat/completions"),
    ("groq", "GROQ_API_KEY", "https://api.groq.com/openai/v1/chat/completions"),
    ("mistral", "MISTRAL_API_KEY", "https://api.mistral.ai/v1/chat/completions"),
    ("deepseek", "DEEPSEEK_API_KEY", "https://api.deepseek.com/chat/completions"),
    ("xai", "XAI_API_KEY", "https://api.x.ai/v1/chat/completions"),
    ("together", "TOGETHER_API_KEY", "https://api.together.ai/v1/chat/completions"),
]
KEYLESS = [
    ("ollama", "OLLAMA_API_KEY", "http://127.0.0.1:11434/api/chat"),
    (
        "bedrock",
        "AWS_BEARER_TOKEN_BEDROCK",
        "https://bedrock-runtime.eu-west-1.amazonaws.com/model/m/converse-stream",
    ),
]
PLACES = {"AZURE_OPENAI_ENDPOINT": "https://r.openai.azure.com/", "AWS_REGION": "eu-west-1"}
ALL_KEYS = {variable: SECRET for _, variable, _ in PROVIDERS + KEYLESS}


def key_of(request):
    return request.headers.get("x-goog-api-key") or request.headers.get("authorization")


@pytest.mark.parametrize(("provider", "variable", "url"), PROVIDERS + KEYLESS)
def test_a_provider_sends_its_key_to_its_own_host(provider, variable, url):
    request = Model.from_string(f"{provider}:m", PLACES | {variable: SECRET}).request("Hi")
    assert request.url == url
    assert key_of(request) == (SECRET if "gemini" in provider else f"Bearer {SECRET}")


@pytest.mark.parametrize(("provider", "variable", "url"), PROVIDERS)
def test_a_missing_key_names_its_variable(provider, variable, url):
    vendor = url.rsplit("/v1", 1)[0]
    others = {other: SECRET for _, other, its in PROVIDERS if not its.startswith(vendor)}
    with pytest.raises(MisuseError, match=variable):
        Model.from_string(f"{provider}:m", PLACES | others | {variable: ""})


@pytest.mark.parametrize(
    ("provider", "variable"), [("azure", "AZURE_OPENAI_ENDPOINT"), ("bedrock", "AWS_REGION")]
)
def test_a_missing_address_names_its_variable(provider, variable):
    with pytest.raises(MisuseError, match=variable):
        Model.from_string(f"{provider}:m", ALL_KEYS)


@pytest.mark.parametrize(
    ("provider", "variable", "path"),
    [
        ("openai", "OPENAI_BASE_URL", "/chat/completions"),
        ("anthropic", "ANTHROPIC_BASE_URL", "/v1/messages"),
        ("gemini-interactions", "GOOGLE_GEMINI_BASE_URL", "/v1/interactions"),
        ("bedrock", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "/model/m/converse-stream"),
        ("ollama", "OLLAMA_HOST", "/api/chat"),
        ("groq", "GROQ_BASE_URL", "/openai/v1/chat/completions"),
        ("together", "TOGETHER_BASE_URL", "/v1/chat/completions"),
    ],
)
def test_the_key_follows_a_base_url_from_the_same_environment(provider, variable, path):
    environ = ALL_KEYS | {variable: "https://proxy.test/a/"}
    request = Model.from_string(f"{provider}:m", environ).request("Hi")
    assert request.url == f"https://proxy.test/a{path}"
    assert SECRET in key_of(request)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_no_key_from_the_environment_goes_to_a_base_url_from_the_code(dialect):
    model = Model(dialect, "m", base_url="https://mine.test").with_environ(ALL_KEYS | PLACES)
    assert key_of(model.request("Hi")) is None
    assert model.aws_region is None


@pytest.mark.parametrize("dialect", dialects_with(Feature.PROVIDER))
def test_with_environ_fills_in_only_what_the_code_left_out(dialect):
    environ = DIALECTS[dialect].environ | ALL_KEYS | PLACES
    filled = Model(dialect, "m").with_environ(environ)
    assert filled == Model.from_string(f"{dialect}:m", environ) == filled.with_environ(environ)
    assert Model(dialect, "m", api_key="mine").with_environ(environ).api_key == "mine"


def test_a_key_in_the_headers_needs_no_variable():
    model = Model("anthropic", "m", headers={"X-Api-Key": "mine"}).with_environ({})
    assert model.request("Hi").headers["x-api-key"] == "mine"


def test_a_dialect_that_borrows_a_name_gets_no_key():
    real = as_dialect("anthropic")
    mine = Dialect("anthropic", real.fold, encode=real.encode, base_url="https://mine.test")
    assert Model(mine, "m").with_environ(ALL_KEYS).api_key is None


def test_the_other_variables():
    environ = {"OPENAI_API_KEY": "k", "OPENAI_ORG_ID": "o", "OPENAI_PROJECT_ID": "p"}
    headers = Model.from_string("openai:m", environ).request("Hi").headers
    assert (headers["openai-organization"], headers["openai-project"]) == ("o", "p")

    environ = {"GOOGLE_API_KEY": "a", "GEMINI_API_KEY": "b", "GOOGLE_GENAI_API_VERSION": "beta"}
    gemini = Model.from_string("gemini:m", environ)
    assert (gemini.api_key, gemini.api_version) == ("a", "v1beta")


def test_bedrock_without_a_key_is_left_to_be_signed():
    model = Model.from_string("bedrock:us.vendor.m-v1:0", {"AWS_DEFAULT_REGION": "us-east-2"})
    assert (model.name, model.aws_region, model.api_key) == ("us.vendor.m-v1:0", "us-east-2", None)
    assert key_of(model.request("Hi")) is None


@pytest.mark.parametrize("string", ["gpt-5", "nobody:m", ":m"])
def test_a_bad_model_string_lists_the_providers(string):
    with pytest.raises(MisuseError, match=r"openai, .*together"):
        Model.from_string(string, ALL_KEYS)


def test_secrets_stay_out_of_reprs():
    model = Model(
        "openai-chat",
        "m",
        base_url=f"https://me:{SECRET}@mine.test/v1?token={SECRET}",
        api_key=SECRET,
        headers={"x-token": SECRET},
    )
    shown = f"{model!r} {model.request('Hi', {'extra_headers': {'x-more': SECRET}})!r}"
    assert SECRET not in shown
    assert "https://mine.test/v1/chat/completions" in shown


BAD_SECRETS = {
    "newline": lambda: Model("ollama", "m", api_key=f"{SECRET}\n"),
    "forged header": lambda: Model("ollama", "m", api_key=f"{SECRET}\r\nx: y"),
    "not ASCII": lambda: Model("ollama", "m", api_key=f"{SECRET}é"),
    "bytes": lambda: Model("ollama", "m", api_key=SECRET.encode()),
    "header value": lambda: Model("ollama", "m", headers={"x": f"{SECRET}\0"}),
    "header name": lambda: Model("ollama", "m", headers={f"x: {SECRET}": ""}),
    "extra header": lambda: body_of("ollama", options={"extra_headers": {"x": f"{SECRET}\n"}}),
    "variable": lambda: Model.from_string("xai:m", {"XAI_API_KEY": f"{SECRET} "}),
    "scheme": lambda: Model("ollama", "m", base_url=f"ftp://me:{SECRET}@mine.test"),
    "port": lambda: Model("ollama", "m", base_url=f"http://me:{SECRET}"),
    "host variable": lambda: Model.from_string("ollama:m", {"OLLAMA_HOST": f"me:{SECRET}"}),
}


@pytest.mark.parametrize("mistake", BAD_SECRETS.values(), ids=BAD_SECRETS)
def test_a_bad_secret_is_refused_and_not_repeated(mistake):
    with pytest.raises(MisuseError) as caught:
        mistake()
    assert SECRET not in "".join(traceback.format_exception(caught.value))


def test_a_base_url_keeps_its_query_and_its_credentials_move_to_a_header():
    request = Model("gemini", "m", base_url="https://me:p%40ss@mine.test/a?b=c").request("Hi")
    assert request.url == "https://mine.test/a/v1/models/m:streamGenerateContent?b=c&alt=sse"
    assert request.headers["authorization"] == f"Basic {base64.b64encode(b'me:p@ss').decode()}"


@given(st.lists(st.sampled_from([*"/.?#%@:\\ aé", "..", "%2e"]), min_size=1).map("".join))
def test_a_name_stays_one_segment_of_the_url(name):
    for dialect, position in [("gemini", 3), ("bedrock", 2)]:
        if not name.strip("."):
            with pytest.raises(MisuseError, match="not a model's name"):
                model_of(dialect, name).request("Hi")
            continue
        plain = urlsplit(model_of(dialect).request("Hi").url)
        url = urlsplit(model_of(dialect, name).request("Hi").url)
        assert url._replace(path="") == plain._replace(path="")
        assert url.path.count("/") == plain.path.count("/")
        assert unquote(url.path.split("/")[position].partition(":")[0]) == name


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Model("chat", "m"), "one of openai-chat, .*text"),
        (lambda: Model("ollama", ""), "name"),
        (lambda: Model("ollama", "m", base_url="localhost:11434"), "http://"),
        (lambda: Model("bedrock", "m", aws_region="x.test/"), "aws_region"),
        (lambda: Model("ollama", "m", aws_region="eu-west-1"), "for bedrock"),
        (lambda: Model("gemini", "m", api_version="../v1"), "api_version"),
        (lambda: Model("bedrock", "m").request("Hi"), "aws_region or a base_url"),
        (lambda: Model("text", "m").request("Hi"), "writes no requests"),
    ],
)
def test_mistakes(mistake, message):
    with pytest.raises(MisuseError, match=message):
        mistake()


@pytest.mark.parametrize("dialect", DIALECT_NAMES)
def test_a_model_is_a_value(dialect):
    model = model_of(dialect, api_key="k", headers={"x": "y"})
    assert model.dialect.name == dialect
    assert {pickle.loads(pickle.dumps(model))} == {model}


def test_a_users_dialect_writes_requests():
    def encode(prompt):
        return Draft("/go", {"engine": prompt.model, "rules": prompt.system})

    mine = Dialect("mine", object, encode=encode, base_url="https://mine.test", key_header="X-Key")
    model = Model(mine, "m", api_key="k")
    assert model.request("Hi").url == "https://mine.test/go"
    assert model.request("Hi").headers["x-key"] == "k"
    assert '"type":"integer"' in body_of(model, schema=int)["rules"]


def test_aws_credentials_go_only_where_a_key_may():
    private = Model("bedrock", "m", base_url="https://private.example", aws_region="eu-west-1")
    with pytest.raises(MisuseError, match="AWS_ENDPOINT_URL_BEDROCK_RUNTIME"):
        private.with_environ({})
    assert private.with_environ({"AWS_ENDPOINT_URL": private.base_url}) == private


@pytest.mark.parametrize("region", ["us-east-1", "us-gov-west-1", "cn-north-1", "eusc-de-east-1"])
def test_bedrocks_host_is_botocores(region):
    session = boto3.Session("fake-id", "fake-secret", region_name=region)
    with closing(session.client("bedrock-runtime")) as client:
        assert (
            Model.from_string("bedrock:m", {"AWS_REGION": region}).base_url
            == client.meta.endpoint_url
        )


VERTEX = {"GOOGLE_CLOUD_PROJECT": "p-1"}


@pytest.mark.parametrize("name", ["gemini-3-flash", "claude-opus-5"])
def test_vertex_gets_a_token_and_no_other_providers_key(name):
    model = Model.from_string(f"vertex:{name}", ALL_KEYS | VERTEX)
    assert (model.credentials, model.google_location) == ("google", "global")
    assert model.with_environ(ALL_KEYS | VERTEX) == model
    assert key_of(model.request("Hi")) is None
    assert Model(model.dialect, name, google_project="p-1").with_environ(ALL_KEYS) == model
    with pytest.raises(MisuseError, match="GOOGLE_CLOUD_PROJECT"):
        Model.from_string(f"vertex:{name}", ALL_KEYS)


def test_google_credentials_go_only_where_a_key_may():
    private = Model("gemini", "m", base_url="https://private.test", google_project="p-1")
    with pytest.raises(MisuseError, match="GOOGLE_VERTEX_BASE_URL"):
        private.with_environ({})
    assert private.with_environ({"GOOGLE_VERTEX_BASE_URL": "https://private.test/"}) == private


@pytest.mark.parametrize("name", ["google/gemini-3", "publishers/google/models/gemini-3"])
def test_vertex_takes_a_name_with_its_publisher(name):
    """google-genai 3.12, `t_model`."""
    url = Model.from_string(f"vertex:{name}", VERTEX).request("Hi").url
    assert url == Model.from_string("vertex:gemini-3", VERTEX).request("Hi").url


def test_a_key_for_vertex_needs_no_project():
    model = Model("gemini", "m", api_key="k", google_location="global").with_environ({})
    path = "/v1beta1/publishers/google/models/m:streamGenerateContent?alt=sse"
    assert (model.credentials, model.request("Hi").url) == (
        None,
        f"https://aiplatform.googleapis.com{path}",
    )


@pytest.mark.parametrize(
    ("provider", "variable"),
    [
        ("vertex", "GOOGLE_CLOUD_PROJECT"),
        ("vertex", "GOOGLE_CLOUD_LOCATION"),
        ("foundry", "ANTHROPIC_FOUNDRY_RESOURCE"),
    ],
)
def test_a_label_cannot_change_a_clouds_address(provider, variable):
    with pytest.raises(MisuseError, match="letters, digits and hyphens"):
        Model.from_string(f"{provider}:m", VERTEX | {variable: "other.test/"})


def test_foundry_gets_only_its_own_key_also_behind_a_proxy():
    environ = ALL_KEYS | {"ANTHROPIC_FOUNDRY_BASE_URL": "https://proxy.test/anthropic"}
    with pytest.raises(MisuseError, match="ANTHROPIC_FOUNDRY_API_KEY"):
        Model.from_string("foundry:m", environ)
    model = Model.from_string("foundry:m", environ | {"ANTHROPIC_FOUNDRY_API_KEY": "k"})
    headers = model.request("Hi").headers
    assert (headers["x-api-key"], headers.get("authorization")) == ("k", None)


def test_a_request_lists_its_secrets():
    url = "https://me:p%40ss@mine.test/?token=a%2Fb&api-version=1"
    model = Model("anthropic", "m", base_url=url, headers={"anthropic-beta": "b", "cookie": "c=d"})
    secrets = model.request("Hi", {"extra_headers": {"x-more": "more"}}).secrets
    basic = base64.b64encode(b"me:p@ss").decode()
    assert set(secrets) == {
        "me:p@ss",
        "?token=a%2Fb",
        "&token=a%2Fb",
        basic,
        "me",
        "p@ss",
        "a%2Fb",
        "a/b",
        "d",
        "more",
    }


def test_an_argument_of_the_wrong_type_is_named():
    with pytest.raises(MisuseError, match="model must be a str"):
        Model.from_string(None, {})
    with pytest.raises(MisuseError, match="overrides must be a dict"):
        Model("ollama", "m", overrides=5)
    with pytest.raises(MisuseError, match="tool must be a tool's name"):
        model_of("ollama").request("Hi", schema=int, tool={"name": "t"})
