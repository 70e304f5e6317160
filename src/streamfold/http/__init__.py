"""What an HTTP failure means, whether to try again, and how long to wait.

These are pure decisions. An adapter supplies the time and the random numbers, and does the waiting.
"""

from ._failures import MAX_ERROR_BODY_BYTES, http_error
from ._retries import RetryPolicy
from ._timeouts import Timeouts

__all__ = ["MAX_ERROR_BODY_BYTES", "RetryPolicy", "Timeouts", "http_error"]
