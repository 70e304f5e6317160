"""Draws the cost of a delta against the size of the document."""

import attrs
import matplotlib
from matplotlib.figure import Figure

from . import documents, partials
from .report import describe_run, size
from .timing import race

_SIZES = (500, 2_000, 8_000, 32_000, 128_000, 512_000)
# A contender that takes longer than this over one document sits out the larger ones.
_LONGEST_SECONDS = 0.4
_STYLES = {
    "streamfold, reading every value": {"color": "#1f5fbf", "marker": "o"},
    "streamfold, reading the last value": {"color": "#1f5fbf", "marker": "o", "linestyle": "--"},
    "jiter, parsing again at each delta": {"color": "#c2571a", "marker": "s"},
    "jsonriver, one value changed in place": {"color": "#5f6b7a", "marker": "^"},
}


def draw(path, settings):
    sizes = _SIZES[:4] if settings.quick else _SIZES
    figure = Figure(figsize=(9, 4.4), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    subjects = {"A list of small records": documents.records, "One long string": documents.string}
    for panel, (title, make) in zip(panels, subjects.items(), strict=True):
        for name, costs in _measure(make, sizes, settings).items():
            panel.loglog(sizes[: len(costs)], costs, label=name, markersize=4, **_STYLES[name])
        panel.set(title=title, xlabel="Document size")
        panel.set_xticks(sizes, map(size, sizes))
        panel.yaxis.set_major_formatter("{x:g}")
        panel.minorticks_off()
        panel.grid(color="#e6e8eb")
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("CPU time per delta (µs)")
    entries = panels[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", ncols=2, frameon=False)
    figure.suptitle(describe_run(settings), fontsize=8, color="#5f6b7a")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "streamfold"}):
        figure.savefig(path, format="svg", metadata={"Date": None})


def _measure(make, sizes, settings):
    costs = {name: [] for name in _STYLES}
    retired = set()
    for length in sizes:
        document = make(length, settings.seed)
        everyone = [
            partials.reading(document),
            partials.unread(document),
            *partials.peers(document),
        ]
        contenders = [
            attrs.evolve(contender, name=name)
            for name, contender in zip(_STYLES, everyone, strict=True)
            if name not in retired
        ]
        times = race(contenders, settings, patience=1, fewest_rounds=2)
        for contender, seconds in zip(contenders, times, strict=True):
            costs[contender.name].append(seconds / len(document.deltas) * 1e6)
            if seconds > _LONGEST_SECONDS:
                retired.add(contender.name)
    return costs
