"""Text for people. What others wrote is escaped, so that it cannot act on a terminal or forge a log line."""

from collections.abc import Sequence
from datetime import UTC, datetime


def printable(text: str) -> str:
    """The text with line breaks, escapes and other invisible characters spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def quoted(text: object, limit: int = 80) -> str:
    """A value as an error message shows it: quoted, escaped and short."""
    shown = repr(text)
    return shown if len(shown) <= limit else shown[: limit - 1] + "…"


def timestamp(seconds: float) -> str:
    """As the API server writes a time."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], limit: int, *, exact: bool = True) -> str:
    """Unless `exact`, the names are only some of a larger number."""
    shown = ", ".join(names[:limit])
    if len(names) <= limit:
        return shown
    return f"{shown} and {len(names) - limit:,} more" if exact else f"{shown} and more"
