"""Takes an adapter through the scenarios, duty by duty, and puts each failure into words."""

from collections.abc import Iterable

import attrs

from streamfold import MisuseError

from ._host import Host, wait_for
from ._scenarios import CLOSING, DUTIES, NEEDS, SCENARIOS, Scenario
from ._server import Server
from ._trial import Trial, UnmetError

_LIMITS = (0.1, 0.5, 2.5)
"""A busy machine can run into a short time-out. The scenario then runs again with the next."""
_HOW_TO_CLOSE = (
    "On Close, and when an exception or a cancellation passes through, abort the request without "
    "reading the rest. The model writes, and bills, for as long as the connection is open."
)


@attrs.frozen
class Failure:
    explanation: str
    stray_error: BaseException | None = None


def choose_duties(duties: Iterable[str] | None) -> list[str]:
    if duties is None:
        return list(DUTIES)
    named = [duties] if isinstance(duties, str) else list(duties)
    if not named or not set(named) <= set(DUTIES):
        raise MisuseError(f"duties must be some of {list(DUTIES)}, not {named!r}")
    return [duty for duty in DUTIES if duty in named]


def check_duties(host: Host, duties: list[str]) -> tuple[dict[str, Failure], list[str]]:
    """The first failure of each duty, and the duties that could not be checked."""
    failures: dict[str, Failure] = {}
    unchecked: list[str] = []
    for duty in duties:
        lacks_basics = any(basic in failures for basic in NEEDS[duty])
        if lacks_basics or not host.is_idle:
            unchecked.append(duty)
            continue
        for scenario in SCENARIOS[duty]:
            if duty not in failures:
                checks_closing = CLOSING in duties and CLOSING not in failures
                failures |= _run(scenario, host, checks_closing)
    return failures, [duty for duty in unchecked if duty not in failures]


def _run(scenario: Scenario, host: Host, checks_closing: bool) -> dict[str, Failure]:
    """A connection that is left open counts against early closing, whatever the scenario."""
    for limit in _LIMITS:
        # With keep-alive, the adapter's pool would be left with connections to a server long gone.
        with Server(keep_alive=False) as server:
            trial = Trial(host, server, limit)
            try:
                scenario.play(trial)
            except UnmetError as unmet:
                if trial.has_timed_out() and limit != _LIMITS[-1]:
                    continue
                explanation = _explain(scenario, str(unmet), scenario.mend)
                return {scenario.duty: Failure(explanation, trial.stray_error())}
            if checks_closing and not wait_for(lambda: not server.in_use, host.patience):
                complaint = f"The connection was still open {host.patience:g} s after the call."
                return {CLOSING: Failure(_explain(scenario, complaint, _HOW_TO_CLOSE))}
            break
    return {}


def _explain(scenario: Scenario, complaint: str, mend: str) -> str:
    return f"When: {scenario.when}\nSeen: {complaint}\nMend: {mend}"
