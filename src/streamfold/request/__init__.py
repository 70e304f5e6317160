"""Requests as plain data, and the decisions of an HTTP call. Sending them is a transport's job."""

from .._provider_errors import MAX_ERROR_BODY_BYTES as MAX_ERROR_BODY_BYTES
from .._provider_errors import http_error as http_error
from ._http import find_secrets as find_secrets
from ._model import Model as Model
from ._request import Request as Request
from ._request import continuation as continuation
from ._retries import RetryPolicy as RetryPolicy
from ._table import TABLE as TABLE
from ._timeouts import Timeouts as Timeouts
