"""The check for the packages of the `cli` extra."""

import importlib.util

from streamfold import MisuseError


def require_extra(package: str, purpose: str) -> None:
    if importlib.util.find_spec(package) is None:
        raise MisuseError(f"{purpose} needs {package}: pip install 'streamfold[cli]'")
