"""What streamfold's other packages use of `dialects`, beside its public names."""

from ._dialect import JSONObject
from ._encoding import settings_of
from ._fields import details_at
from ._fold import Fold, Repeat
from ._way_back import THINKING_BUDGET, is_thought

__all__ = [
    "THINKING_BUDGET",
    "Fold",
    "JSONObject",
    "Repeat",
    "details_at",
    "is_thought",
    "settings_of",
]
