"""An invoice service with reasks and a live page, in FastAPI and in Flask. See docs/serving.md."""
