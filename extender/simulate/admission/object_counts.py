"""Quotas on the number of objects of a kind, other than pods and claims.

We do not read every kind. But a quota's status says how many there are, which bounds how many can be new.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from extender.cluster.view import View
from extender.model.kinds import QUOTAS, WHOLE_KINDS, plural_of
from extender.model.quantity import UNIT
from extender.model.quota import Quota
from extender.model.shape import ObjectName
from extender.simulate.admission.defaults import in_namespace
from extender.simulate.admission.rejection import Refused, Rejection

_SHORT_NAMES = ("configmaps", "secrets", "services", "replicationcontrollers", "resourcequotas")
_READ = {(kind.name, kind.api_versions[0].rpartition("/")[0]): kind for kind in WHOLE_KINDS}


class Counted(NamedTuple):
    """An object that applying the manifests creates, unless it exists."""

    subject: ObjectName
    """The object, or the workload that it is made for."""
    kind: str
    group: str
    is_new: bool = False
    """For certain."""
    also: Mapping[str, int] | None = None
    """What else it counts as: a Service's load balancer and node ports."""

    def amount(self, name: str) -> int:
        plural = plural_of(self.kind)
        own = name == f"count/{plural}{'.' if self.group else ''}{self.group}"
        return UNIT * (own or (name == plural and name in _SHORT_NAMES) or (self.also or {}).get(name, 0))


class Excess(NamedTuple):
    refused: Refused
    certain: bool
    """If not, there is room as long as enough of the objects exist already."""


def count_excesses(objects: Sequence[Counted], view: View) -> Iterator[Excess]:
    for quota in view.table(QUOTAS).values():
        prefix = f"{quota.key.partition('/')[0]}/"
        inside = [] if quota.scopes.requirements else [o for o in objects if o.subject.key.startswith(prefix)]
        for name in quota.hard:
            if alike := [each for each in inside if each.amount(name)]:
                yield from _excess(quota, name, alike, view)


def _excess(quota: Quota, name: str, objects: list[Counted], view: View) -> Iterator[Excess]:
    kind = None if name in (objects[0].also or ()) else _READ.get((objects[0].kind, objects[0].group))
    known = {each.key for each in in_namespace(view, kind, quota.key.partition("/")[0])} if kind else set()
    new = [each for each in objects if each.is_new or each.subject.key not in known]
    used, hard = quota.used.get(name, len(known) * UNIT), quota.hard[name]
    most, doubtful = (
        sum(each.amount(name) for each in some) for some in (new, [o for o in new if not o.is_new])
    )
    least = most - min(doubtful, max(used - len(known) * UNIT, 0))
    if new and used + most > hard:
        certain = bool(least) and used + least > hard
        needs = f"needs {least // UNIT}" if certain else f"may need {most // UNIT}"
        problem = f"{name} is at {used // UNIT} of {hard // UNIT}, and the release {needs} more"
        yield Excess(Refused(new[-1].subject, Rejection(f"ResourceQuota {quota.key}", problem)), certain)
