"""Times streamfold beside its peers, and prints Markdown. Run it from the repository's root."""

import argparse
from importlib import import_module, metadata

from .report import describe_run
from .timing import Settings

# Each group is the function of that name in its module, which is imported only if it runs.
GROUPS = {
    "replies": "replies",
    "unkind": "replies",
    "recorded": "replies",
    "partials": "partials",
    "views": "views",
    "writing": "writing",
    "relaying": "relaying",
    "serving": "serving",
    "growth": "growth",
    "framing": "framing",
    "network": "network",
    "sockets": "sockets",
    "resumable": "sockets",
    "calls": "calls",
    "startup": "startup",
    "linear": "linear",
    "memory": "memory",
    "wide": "wide",
}
PEERS = """openai anthropic orjson msgspec jiter jsonriver httpx-sse sseclient-py ijson aiohttp
    pydantic jsonschema llm-rosetta"""


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    parser.add_argument(
        "groups", nargs="*", metavar="GROUP", type=str.lower, help=", ".join(GROUPS)
    )
    parser.add_argument("--quick", action="store_true", help="fewer rounds, smaller large inputs")
    parser.add_argument("--seed", type=int, default=0, help="varies the inputs")
    parser.add_argument(
        "--chart", metavar="PATH", help="write the SVG chart; run only named groups"
    )
    arguments = parser.parse_args()
    if unknown := [group for group in arguments.groups if group not in GROUPS]:
        parser.error(f"no group {unknown[0]!r}: choose from {', '.join(GROUPS)}")
    settings = Settings(arguments.seed, arguments.quick)

    print(f"{describe_run(settings)}.\n")
    print(f"Peers: {', '.join(f'{name} {metadata.version(name)}' for name in PEERS.split())}.\n")
    print("Costs are CPU time, the best of several rounds. A ratio is the peer's cost over ours.")
    for group in arguments.groups or ([] if arguments.chart else GROUPS):
        print(f"\n## {group.capitalize()}\n")
        for line in getattr(import_module(f".{GROUPS[group]}", __package__), group)(settings):
            print(line, flush=True)
    if arguments.chart:
        import_module(".chart", __package__).draw(arguments.chart, settings)


if __name__ == "__main__":
    main()
