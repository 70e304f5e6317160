"""Adapters that drive streamfold's machines over real IO.

`streamfold_io.sync`, `streamfold_io.asyncio` and `streamfold_io.trio` offer the same functions.
`streamfold_io.transport` puts another HTTP library under them, and `streamfold_io.testing` has a
scripted model that works with all three, and a check for an adapter of your own.
"""
