"""Incremental JSON: the parser, its snapshots and their patches. It knows no provider."""
