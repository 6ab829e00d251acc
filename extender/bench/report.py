"""The result of `bench`. The names of the fields are its JSON keys, and times are in milliseconds."""

from dataclasses import dataclass

from extender.bench.timing import PERCENTILES, Timings, percentile


@dataclass
class VerbReport:
    requests: int
    server: dict[str, float]
    floor: dict[str, float]
    phases: dict[str, float]


@dataclass
class BenchReport:
    server: str
    mode: str
    nodes: int
    pods: int | None
    names: int
    passed: float
    verbs: dict[str, VerbReport]


def verb_report(verb: str, server: Timings, floor: Timings) -> VerbReport:
    def milliseconds(samples: list[float], percent: int) -> float:
        return round(percentile(samples, percent) * 1e3, 3)

    def percentiles(timings: Timings) -> dict[str, float]:
        return {name: milliseconds(timings.round_trips[verb], at) for name, at in PERCENTILES.items()}

    phases = {name: milliseconds(samples, 50) for (of, name), samples in server.phases.items() if of == verb}
    return VerbReport(len(server.round_trips[verb]), percentiles(server), percentiles(floor), phases)
