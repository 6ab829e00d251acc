"""Runs every check for which the objects could be read."""

from collections.abc import Iterator
from itertools import chain

from extender.cluster.view import View
from extender.config import PreemptionSettings, RuntimeClassSettings, Settings
from extender.doctor import promises, stranded
from extender.doctor.failed_calls import check_calls
from extender.doctor.installation import (
    Installation,
    check_lease,
    check_version,
    is_held,
    scheduler_release,
)
from extender.doctor.permissions import RBAC, check_permissions
from extender.doctor.report import Problem, Report
from extender.doctor.scheduler_file import RawConfiguration
from extender.doctor.stopped_batches import check_batches
from extender.doctor.survey import DEPLOYMENTS, EVENTS, LEASES, ROUTES, Survey
from extender.doctor.wiring import check_wiring
from extender.model.kinds import PODS
from extender.model.node import MinorVersion, release_of
from extender.model.shape import seconds

NEWEST_TESTED = (1, 34)
_LEAST = Settings(
    preemption=PreemptionSettings(evict_for_affinity="never"),
    runtime_classes=RuntimeClassSettings(live=False),
)
"""The settings that need the fewest permissions."""


def examine(
    view: View,
    survey: Survey,
    installations: list[Installation],
    given: Settings | None,
    configuration: RawConfiguration | None,
    now: float | None,
) -> Report:
    """`given` stands in for an installation's own settings. Without `now`, it is the newest time seen."""
    report, now = Report(), now or _newest_time(view, survey)
    release = release_of(survey.server_version) or view.topology.release
    known = [given] if given else [each.settings for each in installations if each.settings]
    in_use = bool(given or installations or configuration)
    guessed = [Settings(each.scheduler_names) for each in installations if not (given or each.settings)]
    ours = {name for each in (*known, *guessed) for name in each.scheduler_names}
    if not survey.has(DEPLOYMENTS):
        report.unchecked.append("whether the chart is installed: deployments are unread")
    if configuration:
        report.problems += check_wiring(configuration, known[0] if known else Settings())
    for installation in installations:
        own = given or installation.settings
        report.problems += _of_installation(installation, own, survey, release, now, report)
    for settings in (*known, *guessed):
        report.problems += [
            *promises.check_other_schedulers(view, settings, ours),
            *promises.check_flavors(view, settings),
        ]

    held = {key.partition("/")[2] for key, lease in survey.table(LEASES).items() if is_held(lease, now)}
    running = [each for each in installations if each.lease.partition("/")[2] in held]
    flavored = chain((each for each in known if each.flavors), guessed)
    report.problems += [
        *stranded.check_schedulers(view, held.union(*(each.scheduler_names for each in running)), now),
        *check_calls(view),
        *stranded.check_gates(view, {name for each in flavored for name in each.scheduler_names}),
        *promises.check_annotations(view),
        *promises.check_routing(view, routed=bool(survey.table(ROUTES)) if survey.has(ROUTES) else None),
    ]
    batching = {name for each in (*known, *guessed) if each.batching for name in each.scheduler_names}
    if survey.has(EVENTS):
        report.problems += check_batches(survey, switched_off=ours - batching)
    elif batching or (in_use and not ours):
        report.unchecked.append("whether batches have stopped: events are unread")
    report.warnings += stranded.others_gates(view, now)
    if release > NEWEST_TESTED:
        theirs, newest = (f"{major}.{minor}" for major, minor in (release, NEWEST_TESTED))
        message = f"Kubernetes {theirs} is newer than any release that we are tested on ({newest})."
        fix = "Run `kube-extender shadow` for a while, and keep to alongside mode until it finds nothing."
        if in_use:
            report.problems.append(Problem("untestedRelease", message, fix))
        else:
            report.warnings.append(f"{message} {fix}")
    report.problems = list(dict.fromkeys(report.problems))
    return report


def _of_installation(
    installation: Installation,
    settings: Settings | None,
    survey: Survey,
    release: MinorVersion,
    now: float,
    report: Report,
) -> Iterator[Problem]:
    title = installation.title
    yield from installation.faults
    if installation.configuration and installation.settings:
        yield from check_wiring(installation.configuration, installation.settings)
    elif not installation.faults:
        report.unchecked.append(
            f"the files that {title} runs with: name them with --config and --scheduler-config"
        )
    if survey.has(*RBAC):
        yield from check_permissions(installation, settings or _LEAST, survey)
    else:
        report.unchecked.append(f"the permissions of {title}: roles and their bindings are unread")
    if survey.has(LEASES):
        yield from check_lease(installation, survey, now)
    else:
        report.unchecked.append(f"the Lease of {title}: leases are unread")
    if any(release) and scheduler_release(installation):
        yield from check_version(installation, release, exact=bool(survey.server_version))
    else:
        report.unchecked.append(f"the scheduler's version in {title}: it or the cluster's is unknown")


def _newest_time(view: View, survey: Survey) -> float:
    renewals = (seconds(lease.spec.renew_time) or 0 for lease in survey.table(LEASES).values())
    return max(chain(renewals, (pod.created_at for pod in view.table(PODS).values())), default=0)
