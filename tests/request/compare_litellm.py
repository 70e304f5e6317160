"""Lists where the table of rules disagrees with LiteLLM's model list.

    python -m tests.request.compare_litellm [--all] [FILE]

FILE is LiteLLM's `model_prices_and_context_window.json`. By default it is the copy in the installed
`litellm` package, which is not imported. Nothing is fetched. Either side may be wrong, so check the
vendor's docs. Then add a row to the table, or to `KNOWN` here with the reason; `--all` lists those
too. The exit status is 1 if there is a new disagreement, and 2 for a bad file.
"""

import argparse
import importlib.util
import json
import re
import sys
from collections import defaultdict
from pathlib import Path

from streamfold import MisuseError, Model

# LiteLLM's name for a provider, and ours.
PROVIDERS = {
    "anthropic": "anthropic",
    "azure": "azure",
    "bedrock_converse": "bedrock",
    "deepseek": "deepseek",
    "gemini": "gemini",
    "groq": "groq",
    "mistral": "mistral",
    "openai": "openai",
    "openrouter": "openrouter",
    "together_ai": "together",
    "vertex_ai-anthropic_models": "vertex-anthropic",
    "vertex_ai-language-models": "vertex",
    "xai": "xai",
}
ENVIRON = {
    **{
        f"{vendor}_API_KEY": "example"
        for vendor in ("ANTHROPIC", "AZURE_OPENAI", "DEEPSEEK", "GEMINI", "GROQ", "MISTRAL")
    },
    **{f"{vendor}_API_KEY": "example" for vendor in ("OPENAI", "OPENROUTER", "TOGETHER", "XAI")},
    "AZURE_OPENAI_ENDPOINT": "https://example.openai.azure.com",
    "AWS_REGION": "us-east-1",
    "GOOGLE_CLOUD_PROJECT": "example",
}
REGION = re.compile(r"^(bedrock/[\w-]+/|(global|apac|us-gov|[a-z]{2})[./])")


def can_stop_reasoning(rules):
    return bool(rules.reasoning_off) or rules.efforts[0] in ("none", 0)


# Each of LiteLLM's flags, and what our rules say to the same question.
QUESTIONS = {
    "supports_assistant_prefill": lambda rules: rules.prefill in ("continued", "echoed"),
    "supports_forced_tool_use": lambda rules: "required" in rules.tool_choices,
    "supports_native_structured_output": lambda rules: rules.structured_output == "schema",
    "supports_none_reasoning_effort": lambda rules: (
        bool(rules.effort_field) and can_stop_reasoning(rules)
    ),
    "supports_prompt_cache_breakpoint": lambda rules: rules.cache_field is not None,
    "supports_reasoning": lambda rules: bool(rules.effort_field) or rules.reasons_by_default,
    "supports_sampling_params": lambda rules: (
        "temperature" in rules.settings
        and not (rules.reasons_by_default and "sampling" in rules.refused_while_reasoning)
    ),
    "thinking_always_on": lambda rules: not can_stop_reasoning(rules),
    "thinking_on_by_default": lambda rules: rules.reasons_by_default,
}


# Differences that were looked into: the provider, the flag, a pattern for the models, and why.
# Name versions, so that a new model of the same family is listed again.
KNOWN = [
    ("", "thinking_always_on", "sonnet-5-5", "`between_tools` is its nearest to no thinking"),
    ("azure", "supports_none_reasoning_effort", r"gpt-6\.1-terra", "LiteLLM's own rows differ"),
    (
        "bedrock",
        "supports_native_structured_output",
        r"claude-\w+-(4-[78]|5|5-5)$|deepseek\.v3(-v1:0|\.2)",
        "pydantic-ai says the opposite",
    ),
    ("deepseek", "supports_assistant_prefill", "", "only at its /beta address, with `prefix`"),
    (
        "gemini|vertex",
        "supports_sampling_params",
        r"gemini-3\.[5-8]-flash",
        "Google ignores them, and does not refuse them",
    ),
    (
        "",
        "supports_reasoning",
        r"deepseek\.r1|kimi-k2-thinking|magistral-small-2509|nemotron-super-3|minimax-m2\.7"
        r"|muse-spark-open|grok-(4\.20|build-0\.1|code-fast)",
        "it reasons, but we know of no field that sets the effort",
    ),
    ("bedrock", "supports_reasoning", "qwen3-coder", "pydantic-ai saw no reasoning at any level"),
    (
        "",
        "supports_reasoning",
        r"gpt-5-chat|genie-4|gemini-(omni-1|robotics-er-[12])|leanstral-1-5",
        "LiteLLM does not say which efforts it takes",
    ),
]


def is_known(provider, flag, name):
    return any(
        re.match(providers, provider) and flag == known and re.search(models, name)
        for providers, known, models, _ in KNOWN
    )


def disagreements(listed, with_known=False):
    """The models for each provider, flag and value of LiteLLM's that our rules contradict."""
    found = defaultdict(set)
    for key, entry in listed.items():
        theirs = entry.get("litellm_provider") if isinstance(entry, dict) else None
        if not isinstance(theirs, str) or theirs not in PROVIDERS:
            continue
        if entry.get("mode") not in ("chat", "responses"):
            continue
        name = key.removeprefix(f"{theirs.partition('-')[0]}/")
        try:
            rules = Model.from_string(f"{PROVIDERS[theirs]}:{name}", ENVIRON).rules
        except MisuseError:
            continue  # It is no model's name.
        for flag, ours in QUESTIONS.items():
            if isinstance(entry.get(flag), bool) and entry[flag] != ours(rules):
                # Each model is listed once, and not for each of its regions.
                model = REGION.sub("", name)
                if with_known or not is_known(PROVIDERS[theirs], flag, model):
                    found[PROVIDERS[theirs], flag, entry[flag]].add(model)
    return found


def installed_list():
    package = importlib.util.find_spec("litellm")
    if package is None:
        raise ValueError("install litellm, or name a copy of its model list")
    return Path(package.origin).with_name("model_prices_and_context_window_backup.json")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("file", nargs="?", type=Path, help="by default, the installed package's")
    parser.add_argument("--all", action="store_true", help="also list the known differences")
    asked = parser.parse_args(arguments)
    given = asked.file
    try:
        listed = json.loads((given or installed_list()).read_bytes())
        if not isinstance(listed, dict) or "litellm_provider" not in str(listed):
            raise ValueError("it is not LiteLLM's model list")
    except (OSError, ValueError) as error:
        parser.error(f"can't read {given or 'the model list'}: {error}")
    found = disagreements(listed, asked.all)
    for (provider, flag, value), names in sorted(found.items()):
        print(f"{provider}: LiteLLM has {flag}={value}, and the table does not agree")
        print(*(f"  {name}" for name in sorted(names)), sep="\n")
    print(f"{sum(map(len, found.values()))} disagreements")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
