import json
import subprocess
import sys

CRASH = """
import logging
from extender.util.logs import configure_logs
configure_logs("debug", as_json=True)
logging.getLogger("aiohttp").debug("a library's request dump")
hung_up = RuntimeError("unable to perform operation on <TCPTransport>; the handler is closed")
logging.getLogger("asyncio").error("Fatal error on SSL protocol", exc_info=hung_up)
logging.getLogger("extender.test").debug("two\\nlines")
raise RuntimeError("out of order")
"""


def test_every_line_is_a_record_even_in_a_crash():
    done = subprocess.run([sys.executable, "-c", CRASH], capture_output=True, text=True)
    said, crashed = map(json.loads, done.stderr.splitlines())
    assert said["message"] == "two\\nlines"
    assert (done.returncode, crashed["level"]) == (1, "critical")
    assert "RuntimeError: out of order" in crashed["message"]
