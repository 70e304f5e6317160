"""For your own tests: a model that replays a script, and a check for an adapter that you wrote."""

from ._check import AdapterCheckError, check_adapter
from ._scripted import RecordedCall, ScriptedModel

__all__ = ["AdapterCheckError", "RecordedCall", "ScriptedModel", "check_adapter"]
