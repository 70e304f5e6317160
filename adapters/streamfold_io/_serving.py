"""What the sync and async `serve` have in common."""

import logging
from typing import Any

from streamfold.pacing import Pacer

CLEAN_UP_SECONDS = 5.0
"""How long closing a body waits for the app's generator to finish its own work."""
WAKING_SECONDS = 0.25
"""How long a reader gets to notice that it is done. A wait in the app's own code may never end."""

_log = logging.getLogger("streamfold_io.serve")


def log_failures(pacer: Pacer[Any]) -> None:
    """The client was told only the kind of error. Raising it now would break a finished body."""
    if pacer.peer_error is not None:
        _log.warning("a streamed response failed: %r", pacer.peer_error)
    if pacer.app_error is not None:
        _log.error("the app raised while it streamed a response", exc_info=pacer.app_error)
