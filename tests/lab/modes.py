"""The modes that a story is played in.

STOCK_TOO=1 plays it on stock as well, to show that it asks nothing that stock does not give.
"""

import os

import pytest

from extender.config import MODES

STOCK = ["stock"] if os.environ.get("STOCK_TOO") else []
EVERY_MODE = pytest.mark.parametrize("mode", [*STOCK, *MODES])
WITH_PLUGINS_ON = pytest.mark.parametrize("mode", [*STOCK, "alongside"])
WITH_PLUGINS_OFF = pytest.mark.parametrize("mode", [*STOCK, "offload", "full"])
