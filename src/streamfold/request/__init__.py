"""Writes requests as plain data. Sending them is a transport's job."""

from ._model import Model
from ._request import Request

__all__ = ["Model", "Request"]
