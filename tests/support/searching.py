"""Finds things at any depth of a JSON value."""


def objects_in(value):
    """Every JSON object in a value, at any depth, in document order."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for member in value:
            yield from objects_in(member)


def values_at(value, *keys):
    """The value of each member with one of these keys, at any depth."""
    return [found[key] for found in objects_in(value) for key in keys if key in found]
