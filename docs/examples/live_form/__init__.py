"""A form and a table that fill in while a model writes. See docs/live-form.md."""
