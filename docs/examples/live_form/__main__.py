"""Serve the live form. Set LIVE_FORM_MODEL, such as `ollama:qwen3`, to call a real model."""

import argparse
import os

import uvicorn

from .app import app_from_environ

parser = argparse.ArgumentParser(prog="python -m docs.examples.live_form", description=__doc__)
parser.add_argument("--port", type=int, default=8000)

if __name__ == "__main__":
    # Loopback only: whoever can reach this app can spend the model's tokens.
    uvicorn.run(app_from_environ(os.environ), host="127.0.0.1", port=parser.parse_args().port)
