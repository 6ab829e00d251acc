"""Why the API server refuses a valid object."""

from typing import NamedTuple

from extender.model.shape import ObjectName


class Rejection(NamedTuple):
    by: str
    """What refuses it, such as `ResourceQuota shop/compute`."""
    problem: str = ""

    def __str__(self) -> str:
        return f"{self.by}: {self.problem}" if self.problem else self.by


class Refused(NamedTuple):
    """An object other than a pod."""

    subject: ObjectName
    rejection: Rejection

    def __str__(self) -> str:
        return f"{self.subject} is refused by {self.rejection}"
