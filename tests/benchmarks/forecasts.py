"""How often `simulate` is right about random changes, which the real controllers then make."""

import argparse
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.benchmarks.scorecard import Scorecard
from tests.lab.change_player import play
from tests.lab.control_plane import ControlPlane
from tests.lab.lab import Lab
from tests.lab.random_change import Change
from tests.lab.wipe import wipe


def play_all(seeds):
    outcomes = {}
    with tempfile.TemporaryDirectory() as folder, ControlPlane(Path(folder, "plane")) as plane:
        for seed in seeds:
            with Lab(plane, Path(folder, str(seed))) as lab:
                outcomes[seed] = play(Change(seed), lab)
            wipe(plane)
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--workers", type=int, default=4)
    options, card, outcomes = parser.parse_args(), Scorecard(), {}
    seeds = range(options.first, options.first + options.seeds)
    with ProcessPoolExecutor(options.workers) as pool:
        for share in pool.map(play_all, [seeds[at :: options.workers] for at in range(options.workers)]):
            outcomes |= share

    def at_most(what, limit, is_counted):
        found = sorted(seed for seed, outcome in outcomes.items() if is_counted(outcome))
        card.at_most(what, len(found), limit, "", f"seeds {found}" if found else "")

    by_trait = {}
    for seed, outcome in outcomes.items():
        for trait in ("all", *Change(seed).traits):
            by_trait.setdefault(trait, Counter())[outcome.verdict] += 1
    for trait, verdicts in sorted(by_trait.items()):
        card.note(trait, ", ".join(f"{count} {verdict}" for verdict, count in sorted(verdicts.items())))
    card.heading(f"Of {len(outcomes)} changes")
    at_most("false yes", 0, lambda each: each.verdict == "false yes")
    at_most("false no", 0, lambda each: each.verdict == "false no")
    at_most("cannot tell", len(outcomes) / 10, lambda each: each.verdict == "unknown")
    at_most("other workloads were hit", 0, lambda each: each.foreseen_setbacks not in (None, each.setbacks))
    at_most("another answer from a snapshot", 0, lambda each: each.from_snapshot != each.foreseen)
    card.exit()


if __name__ == "__main__":
    main()
