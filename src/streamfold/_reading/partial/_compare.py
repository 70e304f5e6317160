"""The `add` and `append` operations between two plain values that are still being written.

Each value comes with the path along which it is open, or `None` if it has closed. The operations
come in the order of the JSON text: first what was innermost, and last what is now open.
"""

from typing import Any, Final, TypeAlias

import msgspec

from ..._base.json.paths import Path, format_pointer

_Operations: TypeAlias = list[dict[str, Any]]

_encode: Final = msgspec.json.Encoder().encode


def compared_changes(
    old: Any, old_path: Path | None, new: Any, new_path: Path | None, pointer: str = ""
) -> _Operations | None:
    """The operations on the value at `pointer`, or `None` if `old` must be replaced whole."""
    if old_path is None:  # What has closed can't grow.
        return [] if new_path is None and _is_same(old, new) else None
    if type(old) is not type(new):
        return None
    if isinstance(old, str):
        return _string_changes(old, new, pointer)
    return _container_changes(old, old_path, new, new_path, pointer)


def _string_changes(old: str, new: str, pointer: str) -> _Operations | None:
    if not new.startswith(old):
        return None
    if new == old:
        return []
    return [{"op": "append", "path": pointer, "value": new[len(old) :]}]


def _container_changes(
    old: Any, old_path: Path, new: Any, new_path: Path | None, pointer: str
) -> _Operations | None:
    """The growth of the member that was open, and then each member that must be added whole.

    From `{"a": "x` to `{"a": "xy", "b": 1, "c": [`: append "y" to "a", add "b", and add "c".
    """
    before = _members(old)
    after = _members(new)
    if not before.keys() <= after.keys():
        return None
    was_open = old_path[0] if old_path else None
    is_open = new_path[0] if new_path else None
    changed = _changed_steps(before, after, (was_open, is_open))

    if was_open is None or was_open != is_open:
        growth = _growth_of_member(old, old_path, new, None, pointer)
        to_add = changed if growth is not None else [was_open, *changed]
        if is_open is not None:
            to_add.append(is_open)
    else:
        # The member that stays open ends the text. So it can only grow if no other is added.
        growth = None if changed else _growth_of_member(old, old_path, new, new_path, pointer)
        to_add = [] if growth is not None else [*changed, is_open]
    if _repeats_an_element(old, to_add):
        return None
    return (growth or []) + [_addition(pointer, step, after[step]) for step in to_add]


def _repeats_an_element(old: Any, steps: list[Any]) -> bool:
    """A member of an object can be added again, as by a repeated key. An array's element can't."""
    return isinstance(old, list) and any(step < len(old) for step in steps)


def _growth_of_member(
    old: Any, old_path: Path, new: Any, new_path: Path | None, pointer: str
) -> _Operations | None:
    """The changes in the member that was open. `new_path` is `None` if it has closed since."""
    if not old_path:  # No member was open.
        return []
    step = old_path[0]
    below = None if new_path is None else new_path[1:]
    return compared_changes(
        old[step], old_path[1:], new[step], below, pointer + format_pointer((step,))
    )


def _members(container: Any) -> dict[Any, Any]:
    return container if isinstance(container, dict) else dict(enumerate(container))


def _changed_steps(
    before: dict[Any, Any], after: dict[Any, Any], skipped: tuple[object, object]
) -> list[Any]:
    """The keys or indexes whose values are new or different."""
    steps = [step for step in after if step not in skipped]
    return [step for step in steps if step not in before or not _is_same(before[step], after[step])]


def _is_same(old: Any, new: Any) -> bool:
    """Unlike `==`, this tells `1` from `true`."""
    return _encode(old) == _encode(new)


def _addition(pointer: str, step: Any, value: object) -> dict[str, Any]:
    return {"op": "add", "path": pointer + format_pointer((step,)), "value": value}
