"""Requests as plain data, and the decisions of an HTTP call. Sending them is a transport's job."""

from .._base.provider_errors import MAX_ERROR_BODY_BYTES, http_error
from ._http import find_secrets
from ._model import Model
from ._request import Request, continuation
from ._retries import RetryPolicy
from ._table import TABLE
from ._timeouts import Timeouts

__all__ = [
    "MAX_ERROR_BODY_BYTES",
    "TABLE",
    "Model",
    "Request",
    "RetryPolicy",
    "Timeouts",
    "continuation",
    "find_secrets",
    "http_error",
]
