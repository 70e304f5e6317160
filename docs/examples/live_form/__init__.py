"""A form and a table that fill in while a model writes. See docs/serving.md."""
