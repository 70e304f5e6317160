"""`check_adapter`, and the error that it raises."""

import math
import textwrap
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Literal

from streamfold import MisuseError


class AdapterCheckError(AssertionError):
    """An adapter failed `check_adapter`.

    `failures` maps each duty that it failed to what happened and what to mend. `unchecked` has
    the duties that those failures kept from being checked.
    """

    def __init__(self, failures: Mapping[str, str], unchecked: Iterable[str] = ()) -> None:
        self.failures = dict(failures)
        self.unchecked = tuple(unchecked)
        super().__init__(self.failures, self.unchecked)

    def __str__(self) -> str:
        paragraphs = [f"the adapter fails at: {', '.join(self.failures)}"]
        for duty, explanation in self.failures.items():
            paragraphs.append(f"{duty}\n{textwrap.indent(explanation, '  ')}")
        if self.unchecked:
            paragraphs.append(f"Not checked until that is mended: {', '.join(self.unchecked)}")
        return "\n\n".join(paragraphs)


def check_adapter(
    adapter: Callable[..., object]
    | AbstractContextManager[Callable[..., object]]
    | AbstractAsyncContextManager[Callable[..., object]],
    *,
    backend: Literal["asyncio", "trio"] = "asyncio",
    duties: Iterable[str] | None = None,
    patience: float = 10,
) -> None:
    """Run an adapter against a loopback server. An `AdapterCheckError` names each duty it fails.

    `adapter` makes one call with the keywords of `stream_reply`. If it has a parameter `show`, it
    gives each event to that, and returns or raises when the call is over. Otherwise it returns an
    iterable of the events, as `stream_reply` does. It may be sync or async, and may come from a
    context manager that sets up its client.

    The calls are made one at a time, on a thread of the check's own, or on an event loop of the
    kind `backend`. `duties` picks some of the duties. `patience` is the seconds to wait for what
    must happen, so only a failure takes that long.
    """
    # These bring a server and event loops, which a test that only wants ScriptedModel can spare.
    from ._duties import check_duties, choose_duties
    from ._host import Host

    if backend not in ("asyncio", "trio"):
        raise MisuseError(f"backend must be 'asyncio' or 'trio', not {backend!r}")
    if not (isinstance(patience, int | float) and 0 < patience < math.inf):
        raise MisuseError(f"patience must be a positive number of seconds, not {patience!r}")
    chosen = choose_duties(duties)
    with Host(adapter, backend, patience) as host:
        failures, unchecked = check_duties(host, chosen)
    if failures:
        explanations = {duty: failure.explanation for duty, failure in failures.items()}
        first_failure = next(iter(failures.values()))
        raise AdapterCheckError(explanations, unchecked) from first_failure.stray_error
