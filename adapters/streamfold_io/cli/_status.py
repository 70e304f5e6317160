"""The exit statuses."""

import enum


class Status(enum.IntEnum):
    OK = 0
    SYSTEM_ERROR = 1
    WRONG_USAGE = 2
    INVALID = 3
    CUT_OFF = 4
    PROVIDER_ERROR = 5
    REFUSED = 6
    UNREADABLE_STREAM = 7
    # What a shell reports for SIGINT and SIGPIPE.
    INTERRUPTED = 130
    CLOSED_PIPE = 141

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")
