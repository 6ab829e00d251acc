"""`bench` as a table."""

from collections.abc import Iterator

from extender.bench.report import BenchReport
from extender.bench.timing import PERCENTILES
from extender.render.text.lines import Line
from extender.util.text import counted


def title(report: BenchReport) -> str:
    pods = "" if report.pods is None else f"{counted(report.pods, 'pod')}, "
    return f"{counted(report.nodes, 'node')}, {pods}{counted(report.names, 'name')} a request"


def bench_text(report: BenchReport) -> Iterator[Line]:
    yield Line(f"{report.server}: {title(report)}; filter passed {report.passed:.1%} of them")
    yield Line()
    yield Line(f"{'ms':<12}{''.join(f'{name:>9}' for name in PERCENTILES)}   at the median", bold=True)
    for verb, times in report.verbs.items():
        server, floor = ("".join(f"{ms:9.3f}" for ms in row.values()) for row in (times.server, times.floor))
        notes = [f"{times.server['p50'] / times.floor['p50']:.2f}x the floor"]
        notes += [f"{phase} {ms:.3f}" for phase, ms in times.phases.items()]
        yield Line(f"{verb:<12}{server}   {', '.join(notes)}")
        yield Line(f"{'  floor':<12}{floor}")
