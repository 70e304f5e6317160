"""From reply events to previews, items and a validated object."""
