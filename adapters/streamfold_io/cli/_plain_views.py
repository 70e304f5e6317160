"""The views for a pipe. Only results go to stdout; all else goes to stderr."""

import sys

from streamfold import Issue, Item, Reply, Reset, SchemaValidationError

from ._failures import Failure, describe, note, report_failure
from ._json import dump, to_plain
from ._session import Event, Outcome, View
from ._transcript import transcribe


class ResultView(View):
    """Prints nothing until the answer is known to be whole, since a pipe can't take it back."""

    def show(self, event: Event) -> None:
        pass

    def finish(self, outcome: Outcome) -> None:
        reply = outcome.reply
        if outcome.failure is not None:
            _report_loss(reply, outcome.failure)
            return
        if outcome.valid is not None:
            print(dump(to_plain(outcome.valid.value)), flush=True)
        elif reply.tool_calls:
            calls = [
                {"id": call.id, "name": call.name, "arguments": call.parse()}
                for call in reply.tool_calls
            ]
            print(dump({"text": reply.text, "tool_calls": calls}), flush=True)
        elif text := reply.text:
            print(text, end="" if text.endswith("\n") else "\n", flush=True)
        else:
            note("the reply has no text; --events shows what it has")
        if len(reply.choices) > 1:
            note(f"printed the first of {len(reply.choices)} choices")


class WatchView(View):
    """Prints each watched value once it has closed, if it is valid."""

    def __init__(self) -> None:
        self._printed = 0
        self._withdrawn = 0

    def show(self, event: Event) -> None:
        match event:
            case Item(error=SchemaValidationError() as error):
                note(f"skipped an invalid item: {describe(error)}")
            case Item():
                print(dump(to_plain(event.value)), flush=True)
                self._printed += 1
            case Reset() if event.kind != "reasoning":
                self._withdrawn = self._printed

    def check(self) -> None:
        if self._withdrawn:
            message = f"the output up to line {self._withdrawn} is not part of the final answer"
            raise SchemaValidationError([Issue((), message)])

    def finish(self, outcome: Outcome) -> None:
        if outcome.failure is not None:
            _report_loss(outcome.reply, outcome.failure)
        elif not self._printed:
            note("the answer has no value at a watched path")


def _report_loss(reply: Reply, failure: Failure) -> None:
    if arrived := "".join([text for text, _ in transcribe(reply)]):
        note("no result; this much arrived:")
        print(arrived, end="", file=sys.stderr)
    report_failure(failure)
