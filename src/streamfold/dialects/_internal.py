"""What streamfold's readers use of `dialects`, beside its public names."""

from ._dialect import JSONObject
from ._fields import details_at
from ._fold import Fold, Repeat

__all__ = ["Fold", "JSONObject", "Repeat", "details_at"]
