"""How long to wait before trying a failed write again."""

from extender.kube.errors import ApiError, KubeError

FIRST_DELAY, MAX_DELAY = 0.1, 30.0


def retry_delay(failures: int, error: KubeError) -> float:
    """Doubles with each failure in a row, unless the server asks for longer."""
    asked = error.retry_after if isinstance(error, ApiError) else 0
    return min(max(FIRST_DELAY * 2.0 ** min(failures - 1, 16), asked), MAX_DELAY)
