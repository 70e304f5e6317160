"""Python's types as JSON."""
