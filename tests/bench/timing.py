"""Times contenders against each other, and checks what each one returns."""

import gc
import math
import resource
import time
from collections.abc import Callable

import attrs

# A run shorter than this is repeated, so that the clock's grain does not show.
SAMPLE_SECONDS = 0.01


@attrs.frozen
class Settings:
    seed: int = 0
    quick: bool = False


@attrs.frozen
class Contender:
    name: str
    run: Callable[[], object]
    expected: object = attrs.field(repr=False)
    digest: Callable[[object], object] = lambda result: result
    """Puts a result in the shape of `expected`, outside the timing."""


class WrongResultError(Exception):
    pass


def check(contender, result):
    actual = contender.digest(result)
    if actual != contender.expected:
        raise WrongResultError(
            f"{contender.name} gave {actual!r:.200}, not {contender.expected!r:.200}"
        )


def children_time():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def race(contenders, settings, *, clock=time.process_time, patience=2.0, fewest_rounds=3):
    """Each contender's best CPU seconds for one run.

    They take turns, so that a slow spell of the machine falls on all alike. Rounds go on for
    `patience` seconds. The garbage collector stays on, as it is in a real program.
    """
    fewest, most = (min(2, fewest_rounds), 3) if settings.quick else (fewest_rounds, 12)
    best = [math.inf] * len(contenders)
    deadline = time.monotonic() + patience
    # Otherwise a full collection would charge one contender for walking every peer's modules.
    gc.freeze()
    try:
        for round_number in range(most):
            if round_number >= fewest and time.monotonic() > deadline:
                break
            for index, contender in enumerate(contenders):
                repeats = max(1, round(SAMPLE_SECONDS / max(best[index], 1e-6)))
                best[index] = min(best[index], _sample(contender, repeats, clock))
    finally:
        gc.unfreeze()
    return best


def _sample(contender, repeats, clock):
    gc.collect()
    start = clock()
    for _ in range(repeats):
        result = contender.run()
    elapsed = clock() - start
    check(contender, result)
    return elapsed / repeats
