"""Results as JSON. The keys are a documented interface."""

from collections.abc import Sequence

from extender.doctor.report import DoctorResult
from extender.explain.answer import Answer
from extender.explain.audit_result import AuditResult
from extender.explain.capacity.headroom import HeadroomResult
from extender.explain.capacity.overview import Overview
from extender.explain.capacity.use import Use
from extender.explain.causes import Causes, Group, obstacle
from extender.explain.explanation import ExplainResult, Explanation
from extender.explain.forecast import Damage, Forecast
from extender.explain.pending import PendingResult
from extender.explain.rebalance.plan import Plan
from extender.explain.remedies import missing_room
from extender.explain.report.sweep import Report
from extender.explain.verdict import Prospect, Verdict
from extender.files import baseline
from extender.model.autoscaler_reports import AutoscalerEvent
from extender.model.pod import Pod
from extender.model.quantity import Amounts, format_amount
from extender.render.phrases import (
    chance,
    command_line,
    fixes_of,
    suggestion,
    what_stops,
    why_blocked,
    why_it_stays,
    workload_fixes,
)
from extender.scheduling.flavors.choice import FlavorChoice
from extender.scheduling.rule import Reason
from extender.shadow.case import FINDINGS, Finding
from extender.simulate.admission.rejection import Refused
from extender.simulate.controllers.play import Play
from extender.simulate.pools.growth import Outlook, by_pool
from extender.simulate.pools.offers import PoolVerdict
from extender.simulate.release import Idle
from extender.simulate.scheduler import Attempt
from extender.util.text import timestamp

Json = dict[str, object]


def explain_json(result: ExplainResult) -> Json:
    return {
        "fits": result.answer is Answer.YES,
        "refused": list(map(_refused, result.refused)),
        "pods": [_pod(attempt, each) for each in result.explanations for attempt in each.attempts],
        "workloads": [_workload(each) for each in result.explanations if each.workload.kind != "Pod"],
        "warnings": [*result.notices, *result.warnings],
    }


def pending_json(result: PendingResult) -> Json:
    return {
        "groups": [
            {"cause": each.cause, "fits": each.fits and each.is_sure, "pods": each.keys}
            for each in result.groups
        ],
        "pods": _grouped_pods(result.groups, result.causes),
        "listsEveryNode": result.causes.lists_every_node,
        "warnings": result.notices,
    }


def simulate_json(forecast: Forecast) -> Json:
    result, world, remedy = forecast.result, forecast.result.world, forecast.remedy
    return {
        "succeeds": forecast.answer is Answer.YES,
        "close": forecast.odds.close,
        "moves": [{"pod": pod.key, "from": source, "to": target} for pod, source, target in world.moves],
        "pending": _grouped_pods(forecast.stuck, forecast.causes),
        "listsEveryNode": forecast.causes.lists_every_node,
        "blocked": [
            {
                "pod": each.pod.key,
                "node": each.pod.node,
                "budgets": [standing.budget.key for standing in each.standings],
                "cause": why_blocked(each),
            }
            for each in result.blocked
        ],
        "lost": _keys(world.lost),
        "unending": _keys(result.unending),
        "unreplaced": [
            {"pod": each.pod.key, "node": each.pod.node, "cause": each.why.value} for each in world.unreplaced
        ],
        "failedJobs": [
            {"job": job, "pod": pod.key, "cause": cause} for job, pod, cause in world.jobs.failed.values()
        ],
        "refused": list(map(_refused, forecast.refused)),
        "ifDeleted": (gone := forecast.if_deleted)
        and {"succeeds": gone.succeeds, "pending": _keys([each.pod for each in gone.world.unplaced])},
        "preempted": [{"pod": victim.key, "by": pod.key} for victim, pod in world.preempted],
        "unreached": result.unreached,
        "workloads": [*map(_played, result.plays), *map(_damaged, forecast.damage)],
        "missing": _amounts(missing_room(result)),
        "scaleUp": [
            {
                "pool": pool,
                "nodes": len(places),
                "instanceTypes": sorted({each.instance_type for each in places} - {""}),
                "zones": sorted({each.zone for each in places} - {""}),
            }
            for pool, places in by_pool(world.new_nodes).items()
        ],
        "stopsAutoscaler": [
            {
                "autoscaler": each.autoscaler,
                "node": each.node,
                "pod": each.pod and each.pod.key,
                "cause": each.cause,
            }
            for each in forecast.blockers
        ],
        "remedy": remedy and {"changes": list(map(suggestion, remedy.changes)), "enough": remedy.enough},
        "fixes": workload_fixes(forecast),
        "warnings": [*forecast.notices, *chance(forecast.odds), *forecast.warnings],
    }


def headroom_json(result: HeadroomResult) -> Json:
    return {
        "headroom": [
            {
                "workload": each.workload.key,
                "kind": each.workload.kind,
                "running": each.running,
                "more": each.filled.replicas,
                "atLeast": each.at_least,
                "close": each.close,
                "stops": what_stops(each.filled),
                "fromPools": each.pools.more,
                "fromPoolsAtLeast": each.pools.at_least,
                "pools": _pool_verdicts(each.pools.verdicts),
            }
            for each in result.headroom
        ],
        "refused": list(map(_refused, result.refused)),
        "warnings": [*result.notices, *result.warnings],
    }


def overview_json(result: Overview) -> Json:
    removal, going = result.removal, set(result.removal.removable)
    return {
        "headroom": [],
        "removable": removal.removable,
        "removableAtMost": removal.at_most,
        "nodes": [
            {
                "node": name,
                "removable": name in going,
                "reasons": [{"cause": cause, "pod": pod and pod.key} for cause, pod in why_it_stays(stay)],
            }
            for name, stay in removal.why.items()
        ],
        "use": _use(result.use),
        "scattered": [
            {
                "pool": each.pool,
                "size": each.size,
                "requests": _amounts(each.requests),
                "fit": each.fit,
                "fitInOnePiece": each.fit_in_one_piece,
            }
            for each in result.scatter
        ],
        "warnings": result.notices,
    }


def report_json(report: Report) -> Json:
    return {
        "reportVersion": baseline.VERSION,
        "madeAt": timestamp(report.made_at),
        "findings": [
            {
                "id": each.identity,
                "check": each.check.value,
                "kind": each.subject.kind,
                "subject": each.subject.key,
                "answer": each.answer.value,
                "severity": each.severity.name.lower(),
                "new": not each.is_known,
                "message": f"{each.subject} {each.message}",
                "nodes": each.nodes,
                "zones": each.zones,
                "fixes": fixes_of(each),
                "command": command_line(each),
            }
            for each in report.findings
        ],
        "tried": {
            "nodes": sum(not each.is_down for each in report.nodes),
            "zones": len(report.zones),
            "rollouts": sum(each.has_template for each in report.workloads),
        },
        "pending": [{"cause": cause, "pods": count} for cause, count in report.pending],
        "use": _use(report.use),
        "warnings": [*report.notices, *report.notes],
    }


def rebalance_json(plan: Plan) -> Json:
    return {
        "applied": plan.applied,
        "moves": [
            {"pod": pod.key, "from": pod.node, "to": landed.node or None, "reason": reason}
            for pod, landed, reason, _ in plan.moves
        ],
        "unrepaired": [
            {"pod": pod.key, "problem": problem, "cause": cause} for pod, problem, cause in plan.unrepaired
        ],
        "warnings": [*plan.notices, *plan.warnings],
    }


def audit_json(result: AuditResult) -> Json:
    return {
        "checked": result.checked,
        "violations": [
            {"pod": pod.key, "node": pod.node, "rule": rule, "message": message, "pods": _keys(others)}
            for pod, rule, message, others, *_ in result.violations
        ],
        "drift": [
            {"kind": kind, "name": name, "rule": rule, "message": message, "pods": _keys(pods)}
            for rule, (kind, name), message, pods in result.drift
        ],
        "warnings": result.notices,
    }


def doctor_json(result: DoctorResult) -> Json:
    return {
        "recommendedMode": result.advice.mode,
        "reason": result.advice.reason,
        "installations": list(result.installations),
        "problems": [each._asdict() for each in result.report.problems],
        "unchecked": result.report.unchecked,
        "warnings": result.notices,
    }


def shadow_json(finding: Finding) -> Json:
    return {
        "finding": FINDINGS[finding.decision],
        "pod": finding.pod.key,
        "node": finding.node,
        "rule": finding.rule,
        "pods": _keys(finding.others),
        "message": finding.message,
    }


def _use(rows: Sequence[Use]) -> list[Json]:
    return [
        {
            "pool": pool,
            "zone": zone,
            "nodes": nodes,
            "requested": _amounts(used),
            "allocatable": _amounts(room),
        }
        for pool, zone, nodes, used, room in rows
    ]


def _amounts(amounts: Amounts) -> Json:
    return {name: format_amount(name, amount) for name, amount in amounts.items()}


def _pool_verdicts(verdicts: Sequence[PoolVerdict]) -> list[Json]:
    return [
        {"pool": pool, "autoscaler": autoscaler, "answer": grows.value, "cause": cause}
        for pool, autoscaler, grows, cause in verdicts
    ]


def _keys(pods: Sequence[Pod]) -> list[str]:
    return [pod.key for pod in pods]


def _pod(attempt: Attempt, explanation: Explanation) -> Json:
    verdict = explanation.verdicts[attempt]
    return {
        "pod": attempt.pod.key,
        **_verdict(verdict),
        "scores": verdict.scores,
        "placedOn": attempt.node,
        "runsOn": explanation.runs_on or None,
        "cause": explanation.cause or obstacle(attempt) or None,
        "gates": attempt.pod.spec.gates,
        "preemption": verdict.prospect and _prospect(verdict.prospect),
        "flavor": attempt.flavor and _flavor(attempt.flavor),
        "warnings": explanation.warnings,
        "fixes": list(map(suggestion, explanation.fixes)),
        "newNode": None if attempt.node else _new_node(explanation.outlook, explanation.said),
    }


def _new_node(outlook: Outlook, said: AutoscalerEvent | None) -> Json | None:
    if not (outlook.verdicts or said):
        return None
    return {
        "answer": outlook.grows.value if outlook.verdicts else Answer.UNKNOWN.value,
        "pools": _pool_verdicts(outlook.verdicts),
        "said": said
        and {"pod": said.subject, "by": said.autoscaler, "reason": said.reason, "message": said.message},
    }


def _grouped_pods(groups: Sequence[Group], causes: Causes) -> list[Json]:
    return [
        {
            "pod": attempt.pod.key,
            "cause": group.cause,
            **_verdict(causes.short_verdict(attempt)),
            "newNode": _new_node(group.outlook, group.said),
        }
        for group in groups
        for attempt in group.attempts
    ]


def _verdict(verdict: Verdict) -> Json:
    rejected = {node: list(map(_reason, reasons)) for node, reasons in verdict.rejected.items()}
    return {"feasible": sorted(verdict.scores), "unchecked": verdict.unchecked, "rejected": rejected}


def _reason(reason: Reason) -> Json:
    return {"rule": reason.rule, "message": reason.message, "pods": _keys(reason.pods)}


def _flavor(choice: FlavorChoice) -> Json:
    problem = {"groupProblem": choice.problem.message} if choice.problem else {}
    return {"chosen": choice.flavor, "passedOver": choice.passed_over, **problem}


def _prospect(prospect: Prospect) -> Json:
    eviction, delay = prospect.eviction, prospect.delay
    waits = (
        {"delaySeconds": delay.seconds, "waitsUntil": delay.until and timestamp(delay.until)} if delay else {}
    )
    return {
        "node": eviction and eviction.node,
        "victims": _keys(eviction.victims) if eviction else [],
        "budgetViolations": eviction.violations if eviction else 0,
        "obstacle": prospect.obstacle or None,
        **waits,
    }


def _workload(explanation: Explanation) -> Json:
    rollout, fixes = explanation.rollout, list(map(suggestion, explanation.fixes))
    return {
        **_state(explanation.played),
        "fixes": fixes,
        "warnings": explanation.warnings,
        "rollout": rollout
        and rollout.pace
        and {
            "finishes": rollout.finishes,
            "steps": rollout.steps,
            "maxSurge": rollout.pace.surge,
            "maxUnavailable": rollout.pace.unavailable,
            "oldPodsLeft": sorted(_keys(rollout.old_left)),
            "fixes": fixes,
        },
    }


def _played(played: Play) -> Json:
    return {**_state(played), "oldPodsLeft": sorted(_keys(played.old_left))}


def _state(played: Play) -> Json:
    release, workload = played.release, played.release.workload
    return {
        "kind": workload.kind,
        "name": workload.key,
        **({"part": workload.part} if workload.part else {}),
        "replicas": len(release.pods),
        "placed": played.running,
        "unchanged": release.idle is Idle.UNCHANGED,
        "waitsFor": _keys(played.awaited),
    }


def _refused(refused: Refused) -> Json:
    return {"kind": refused.subject.kind, "name": refused.subject.key, "cause": str(refused.rejection)}


def _damaged(damage: Damage) -> Json:
    (kind, name), replicas, down, stranded, below = damage
    return {
        "kind": kind,
        "name": name,
        "replicas": replicas,
        "down": down,
        "stranded": stranded,
        "belowBudget": below and below.budget.key,
    }
