"""Keeps other people's text from acting on a terminal or forging a log line."""


def printable(text: str) -> str:
    """The text with line breaks, escapes and other invisible characters spelled out."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def quoted(text: object, limit: int = 80) -> str:
    """A value as an error message shows it: quoted, escaped and short."""
    shown = repr(text)
    return shown if len(shown) <= limit else shown[: limit - 1] + "…"
