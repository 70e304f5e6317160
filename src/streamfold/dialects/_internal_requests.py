"""What the request code uses of `dialects`. It stands apart so that a reader need not load it."""

from ._encoding import settings_of
from ._way_back import THINKING_BUDGET, is_thought

__all__ = ["THINKING_BUDGET", "is_thought", "settings_of"]
