"""Preemptors that each have a free node among a hundred full ones. None may evict."""

import argparse
import tempfile
from pathlib import Path

from extender.config import MODES
from tests.benchmarks.scorecard import Scorecard
from tests.lab.control_plane import ControlPlane
from tests.lab.lab import Lab
from tests.lab.preemptors import BURST, evictions_beside_free_nodes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=2000)
    parser.add_argument("--preemptors", type=int, default=3000)
    parser.add_argument("--mode", choices=MODES, default="offload")
    options, card = parser.parse_args(), Scorecard()
    bursts = -(-options.preemptors // BURST)
    with (
        tempfile.TemporaryDirectory() as folder,
        ControlPlane(Path(folder, "plane")) as plane,
        Lab(plane, Path(folder, "lab")) as lab,
    ):
        evicted = evictions_beside_free_nodes(lab, nodes=options.nodes, bursts=bursts, mode=options.mode)
    card.at_most(f"evictions for {bursts * BURST:,} preemptors", evicted, 0, "")
    card.exit()


if __name__ == "__main__":
    main()
