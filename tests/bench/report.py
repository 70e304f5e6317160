"""Writes results as Markdown. A group yields its lines as they are measured."""

import os
import platform
import re
from pathlib import Path

from streamfold._base import machine

from .timing import race

COMPILED = machine.__file__.endswith((".so", ".pyd"))


def describe_run(settings):
    cpuinfo = Path("/proc/cpuinfo")
    found = cpuinfo.exists() and re.search(r"model name\s*: (.+)", cpuinfo.read_text())
    processor = found[1] if found else platform.machine()
    return (
        f"{processor}, {os.cpu_count()} cores, {platform.system()}; "
        f"{platform.python_implementation()} {platform.python_version()}; "
        f"{'compiled' if COMPILED else 'interpreted'} build; seed {settings.seed}"
        f"{'; quick run' if settings.quick else ''}"
    )


def row(*cells):
    return f"| {' | '.join(map(str, cells))} |"


def header(*titles):
    return f"\n{row(*titles)}\n{'|---' * len(titles)}|"


def duration(seconds):
    units = [(1, "s"), (1e-3, "ms"), (1e-6, "µs")]
    scale, unit = next((pair for pair in units if seconds >= pair[0]), units[-1])
    return f"{figure(seconds / scale)} {unit}"


def size(count):
    units = [(1e6, "MB"), (1e3, "KB"), (1, "B")]
    scale, unit = next((pair for pair in units if count >= pair[0]), units[-1])
    return f"{count / scale:.3g} {unit}"


def figure(number):
    return f"{number:.{2 if number < 10 else 1 if number < 100 else 0}f}"


def verdict(target, met):
    return f"{target}: {'met' if met else '**missed**'}"


def comparison_header(unit):
    return header("Work", "Input", f"Ours, {unit}", "Peer", "Peer's cost", "Ratio", "Target")


def comparison_row(work, given, our_cost, peer, peer_cost, target):
    ratio = peer_cost / our_cost
    shown = f"{figure(ratio)}x" + (" (peer wins)" if ratio < 1 else "")
    goal = verdict(f"{target}x", ratio >= target) if target else ""
    return row(work, given, duration(our_cost), peer, duration(peer_cost), shown, goal)


def compare(given, count, ours, rivals, settings, **timing):
    """A row for each `(peer, target ratio)` in `rivals`, with the costs divided by `count`."""
    our_time, *peer_times = race([ours, *(peer for peer, _ in rivals)], settings, **timing)
    for (peer, target), seconds in zip(rivals, peer_times, strict=True):
        yield comparison_row(ours.name, given, our_time / count, peer.name, seconds / count, target)


def target(compiled, interpreted=None):
    return compiled if COMPILED else interpreted
