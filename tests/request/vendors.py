"""What each vendor refuses in a request's body, written down apart from the table of rules."""

from streamfold import Model
from tests.support.dialects import DIALECTS, Feature

MODELS = {
    label: Model.from_string(name, entry.environ)
    for entry in DIALECTS.values()
    for label, name in entry.models.items()
}


def check_request(model, body):
    entry = DIALECTS[model.dialect.name]
    calls, results = entry.calls_and_results(body)
    assert calls == results
    if entry.has(Feature.CALL_IDS):
        assert len(set(calls)) == len(calls)
    entry.check_request(model, body, calls)
