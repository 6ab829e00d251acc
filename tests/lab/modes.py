"""The modes that a story is played in.

STOCK_TOO=1 plays it on stock as well, to show that it asks nothing that stock does not give.
OFFLOAD_TOO=1 adds the mode between the two others to the stories about batches, which CI has no time for.
"""

import os

import pytest

from extender.config import MODES

STOCK = ["stock"] if os.environ.get("STOCK_TOO") else []
EVERY_MODE = pytest.mark.parametrize("mode", [*STOCK, *MODES])
_BETWEEN = ["offload"] if os.environ.get("OFFLOAD_TOO") else []
WITH_BATCHES = pytest.mark.parametrize("mode", [*STOCK, "alongside", *_BETWEEN, "full"])
WITH_PLUGINS_ON = pytest.mark.parametrize("mode", [*STOCK, "alongside"])
WITH_PLUGINS_OFF = pytest.mark.parametrize("mode", [*STOCK, "offload", "full"])
