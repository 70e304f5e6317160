"""Plain UTF-8 text. It has no request of its own."""

from typing import Any

from .._dialect import Dialect

__all__ = ["DIALECT"]


def _new_fold(builder: Any) -> Any:
    from ._fold import TextFold

    return TextFold(builder)


DIALECT = Dialect("text", _new_fold)
