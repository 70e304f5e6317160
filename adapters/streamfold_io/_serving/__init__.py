"""Does what a `Pacer` says: turns a stream of events into an HTTP response."""
