"""What can go wrong with the API server, split by how a caller reacts."""


class KubeError(Exception):
    """The message is one line that names the cause."""

    retry_after: float = 0
    """Seconds, if the server asked for a pause."""


class Unreachable(KubeError):
    """No complete answer came, so a write may or may not have happened."""


class NotSent(Unreachable):
    """No connection was made, so a write did not happen."""


class ApiError(KubeError):
    def __init__(self, status: int, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after


class NotFound(ApiError):
    pass


class Forbidden(ApiError):
    pass


class Conflict(ApiError):
    pass


class Expired(ApiError):
    """The resource version or `continue` token is too old, or from a future that the server lost."""


def api_error(action: str, status: int, body: object, retry_after: float = 0) -> ApiError:
    message = str(body.get("message") or "") if isinstance(body, dict) else ""
    kind = {403: Forbidden, 404: NotFound, 409: Conflict, 410: Expired}.get(status, ApiError)
    if "Too large resource version" in message:
        kind = Expired
    # The server quotes a pod that it finds invalid, as JSON or as a diff, environment and all.
    message = message.partition("{")[0]
    if status == 422:
        message = message.partition("\n")[0]
    problem = "lacks permission to" if status == 403 else "could not"
    return kind(status, f"{problem} {action}: {status} {message[:500]}".rstrip(), retry_after)
