"""`python -m tests.fuzz TARGET SECONDS` fuzzes one target with atheris, on an editable install.

The corpus and any failing input are kept under `.cache/fuzz`.
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["streamfold"]):
    import streamfold

    for name in streamfold.DIALECT_NAMES:
        streamfold.ReplyStream(name)

from .targets import TARGETS

name, seconds = sys.argv[1:]
target, seeds = TARGETS[name]
corpus = Path(".cache/fuzz", name)
corpus.mkdir(parents=True, exist_ok=True)
for number, seed in enumerate(seeds):
    (corpus / f"seed-{number}").write_bytes(seed)
flags = [f"-max_total_time={seconds}", f"-artifact_prefix={corpus}-", "-timeout=20"]
atheris.Setup([sys.argv[0], str(corpus), *flags], target)
atheris.Fuzz()
