"""What a fresh process pays to import the library."""

import subprocess
import sys

from .report import comparison_header, comparison_row, duration, target
from .timing import Contender, children_time, race


def startup(settings):
    modules = ["sys", "openai", "streamfold", "streamfold_io.sync"]
    contenders = [_importer(module) for module in modules]
    bare, *totals = race(contenders, settings, clock=children_time, patience=8)
    peer, core, adapter = (total - bare for total in totals)
    yield f"In a fresh process, less the interpreter's own start ({duration(bare)})."
    yield comparison_header("once")
    yield comparison_row("`import streamfold`", "", core, "`import openai`", peer, target(5, 5))
    yield comparison_row("`import streamfold_io.sync`", "", adapter, "`import openai`", peer, None)


def run_python(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout


def _importer(module):
    code = f"import {module}; print({module}.__name__)"
    return Contender(module, lambda: run_python("-c", code), f"{module}\n")
