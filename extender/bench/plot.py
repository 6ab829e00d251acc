"""Latency by percentile, with the tail stretched out."""

import math
from importlib.util import find_spec
from pathlib import Path

from extender.bench.timing import Timings
from extender.files.documents import naming
from extender.util.errors import BadInput

FORMATS = (".png", ".svg", ".pdf")


def check_plot(path: Path) -> None:
    """Fails before the run, rather than after it."""
    if not find_spec("matplotlib"):
        raise BadInput("--plot needs matplotlib: install it with `pip install 'kube-extender[plot]'`")
    if path.suffix.lower() not in FORMATS:
        raise BadInput(f"{path}: a plot's name must end in one of {', '.join(FORMATS)}")
    if not path.parent.is_dir():
        raise BadInput(f"{path}: there is no directory {path.parent}")


def save_plot(path: Path, title: str, server: Timings, floor: Timings) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

    verbs = list(server.round_trips)
    figure = Figure(figsize=(1 + 3 * len(verbs), 4), dpi=120, layout="constrained")
    figure.suptitle(title)
    panels = figure.subplots(1, len(verbs), sharey=True, squeeze=False)[0]
    for verb, panel in zip(verbs, panels, strict=True):
        for label, timings, colour in (("kube-extender", server, "tab:blue"), ("floor", floor, "tab:gray")):
            samples = sorted(timings.round_trips[verb])
            one_in = [len(samples) / (len(samples) - rank) for rank in range(len(samples))]
            panel.loglog(one_in, [seconds * 1e3 for seconds in samples], label=label, color=colour)
        decades = range(1, int(math.log10(len(floor.round_trips[verb]))) + 1)
        ticks = [2, *(10**decade for decade in decades)]
        panel.set_xticks(ticks, [f"p{100 - 100 / tick:g}" for tick in ticks])
        panel.set_xticks([], minor=True)
        panel.set(title=verb, xlabel="percentile")
        panel.grid(alpha=0.3)
    panels[0].yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    panels[0].yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    panels[0].yaxis.set_minor_formatter(NullFormatter())
    panels[0].set_ylabel("round trip (ms)")
    panels[0].legend()
    with naming(path):
        figure.savefig(path)
