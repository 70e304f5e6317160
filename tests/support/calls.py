"""Runs a `Call` on scripted responses, with a clock that only moves when a script says so."""

from streamfold import END, Model
from streamfold.call import Call, Deliver, Read, Send, Sleep

from . import wire

KEY = "sk-test-0123456789abcdef"
OVERLOADED = wire.sse({"error": {"message": "Overloaded", "type": "overloaded_error", "code": 529}})


def model_of(dialect="openai-chat"):
    return Model(dialect, "m", base_url="http://model.invalid", api_key=KEY)


class Run:
    """Plays one script for each request: a status, then bytes, seconds of waiting or a failure.

    A script may also be a function of the `Send` that returns one. With `"stall"`, nothing
    comes until the step's time is up.
    """

    def __init__(self, *scripts, dialect="openai-chat", **keywords):
        self.call = Call(**{"model": model_of(dialect), "messages": "Hi", **keywords})
        self.scripts = iter(scripts)
        self.now, self.steps, self.events, self.error = 100.0, [], [], None
        try:
            while (step := self.call.next_step(self.now)) is not END:
                self.steps.append(step)
                self.perform(step)
        except Exception as error:
            self.error = error

    def perform(self, step):
        match step:
            case Send():
                script = next(self.scripts)
                self.script = iter(script(step) if callable(script) else script)
                self.report(step.timeouts.read)
            case Read(seconds):
                self.report(seconds)
            case Sleep(seconds):
                self.now += seconds
            case Deliver(events):
                self.events += events

    def report(self, allowed):
        match next(self.script, None):
            case int(status):
                self.call.receive_response(status)
            case (status, headers):
                self.call.receive_response(status, headers)
            case "stall":
                self.now += allowed
                self.call.receive_timeout()
            case float(seconds):
                self.now += seconds
                self.report(allowed)
            case bytes(data):
                self.call.receive_data(data)
            case Exception() as cause:
                self.call.receive_failure(cause)
            case None:
                self.call.receive_eof()

    def of(self, kind):
        return [step for step in self.steps if isinstance(step, kind)]

    @property
    def sleeps(self):
        return [step.seconds for step in self.of(Sleep)]
