"""Lets pickle find the classes that earlier releases kept in other modules.

A pickle names a class by its module, such as `streamfold.framing._sse`. To load it, Python imports
`streamfold` and then looks for that name in `sys.modules`.
"""

import sys
from types import ModuleType

from .._reading.framing import EventStreamMessage, JSONText, ServerSentEvent
from .._reading.partial import restore_partial

_OLD_MODULES: dict[str, dict[str, object]] = {
    "streamfold.framing": {},
    "streamfold.framing._eventstream": {"EventStreamMessage": EventStreamMessage},
    "streamfold.framing._frames": {
        "EventStreamMessage": EventStreamMessage,
        "JSONText": JSONText,
        "ServerSentEvent": ServerSentEvent,
    },
    "streamfold.framing._json": {"JSONText": JSONText},
    "streamfold.framing._sse": {"ServerSentEvent": ServerSentEvent},
    "streamfold.partial": {},
    "streamfold.partial._snapshot": {"_restore": restore_partial},
}


def register_old_modules() -> None:
    for name, contents in _OLD_MODULES.items():
        module = ModuleType(name, "Only for pickles that an earlier release of streamfold made.")
        vars(module).update(contents)
        sys.modules[name] = module
