"""Does what a `Call` says: sends, reads, sleeps and closes."""
