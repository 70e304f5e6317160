"""Which Claude models can be made to call a tool, for the two dialects that serve them."""

import re

_CLAUDE = re.compile(r"claude-([a-z]+)-(\d+)(?:[-.](\d)(?!\d))?")
_FIRST_UNFORCEABLE = {"opus": (5, 5), "sonnet": (5, 5), "fable": (5, 1), "mythos": (5, 1)}


def can_force_claude(model: str) -> bool:
    """Recent Claude models answer 400 to a forced tool choice, wherever they are hosted."""
    claude = _CLAUDE.search(model)
    if claude is None or claude[1] not in _FIRST_UNFORCEABLE:
        return True
    return (int(claude[2]), int(claude[3] or 0)) < _FIRST_UNFORCEABLE[claude[1]]
