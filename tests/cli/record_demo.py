"""Record the demo's response again: `python -m tests.cli.record_demo ollama:NAME`.

`OLLAMA_HOST` names the server. The body is saved as it arrived, if it holds a valid recipe.
"""

import os
import sys
from pathlib import Path

import httpx2

from streamfold import Model, ObjectStream, Options
from streamfold_io.cli._demo import QUESTION, RECORDING, Recipe
from streamfold_io.sync import collect_stream_object, drive


def record(model_string):
    model = Model.from_string(model_string, os.environ)
    if model.dialect.name != "ollama":
        sys.exit("the demo replays Ollama's format: name the model as ollama:NAME")
    request = model.request(QUESTION, Options(temperature=0, max_tokens=400), schema=Recipe)
    response = httpx2.post(request.url, headers=request.headers, content=request.body, timeout=600)
    body = response.raise_for_status().content
    machine = ObjectStream(Recipe, dialect=model.dialect, rewrite=request.rewrite)
    done = collect_stream_object(drive(machine, [body]))
    if not done.valid:
        sys.exit(f"not saved: {done.error}\n{done.text}")
    Path(str(RECORDING)).write_bytes(body)
    print(done.value, done.usage, sep="\n")


if __name__ == "__main__":
    record(sys.argv[1] if len(sys.argv) == 2 else sys.exit(__doc__))
