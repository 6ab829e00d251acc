"""Log lines as text or JSON. Either way one record is one line, whatever a message holds."""

import logging
import sys
from datetime import UTC, datetime

from extender.util.codec import dumps
from extender.util.text import printable


class _OneLine(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message = printable(super().format(record))
        if self._as_json:
            fields = {
                "time": time,
                "level": record.levelname.lower(),
                "logger": record.name,
                "message": message,
            }
            return dumps(fields).decode()
        return f"{time} {record.levelname:<7} {message}"


def _is_news(record: logging.LogRecord) -> bool:
    """uvloop reports a TLS goodbye to a peer that has hung up as fatal. The request has its own error."""
    error = record.exc_info[1] if record.exc_info else None
    return not (isinstance(error, RuntimeError) and str(error).endswith("the handler is closed"))


def configure_logs(level: str, *, as_json: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine(as_json=as_json))
    # Libraries stay at WARNING: their debug output can hold request bodies and tokens.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("extender").setLevel(level.upper())
    logging.getLogger("asyncio").addFilter(_is_news)
    logging.captureWarnings(True)
    sys.excepthook = lambda _type, error, _traceback: logging.critical("crashed", exc_info=error)
