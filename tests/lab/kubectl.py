"""The real kubectl, with no terminal and a cache in the tests' own home."""

import os
import subprocess
from pathlib import Path

from tests.lab.binaries import binary


def kubectl(*arguments, **options):
    cache = Path(os.environ["HOME"], "kubectl-cache")
    command = [binary("kubectl"), *arguments, f"--cache-dir={cache}"]
    return subprocess.run(command, capture_output=True, text=True, **{"stdin": subprocess.DEVNULL, **options})
