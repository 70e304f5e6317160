"""The tests' registry of dialects: each has a module here, named as its package, with an `ENTRY`.

A test that holds for every dialect takes its names from `DIALECTS`, or from `dialects_with`.
"""

import importlib

from streamfold import DIALECT_NAMES

from ._entry import Feature

__all__ = ["DIALECTS", "Feature", "dialects_with", "dialects_without"]


def _entry_of(name):
    return importlib.import_module(f"{__name__}.{name.replace('-', '_')}").ENTRY


# The text dialect has neither payloads nor requests.
DIALECTS = {name: _entry_of(name) for name in DIALECT_NAMES if name != "text"}


def dialects_with(feature):
    return [name for name, entry in DIALECTS.items() if entry.has(feature)]


def dialects_without(feature):
    return [name for name, entry in DIALECTS.items() if not entry.has(feature)]
