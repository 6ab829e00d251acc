"""Explanations as JSON. docs/explain.md describes the keys."""

from collections.abc import Sequence

from extender.explain.causes import obstacle
from extender.explain.explanation import Explanation
from extender.explain.verdict import Prospect, Verdict
from extender.render.phrases import suggestion
from extender.scheduling.flavors.choice import FlavorChoice
from extender.scheduling.rule import Reason
from extender.simulate.scheduler import Attempt
from extender.util.text import timestamp

Json = dict[str, object]


def as_json(explanations: Sequence[Explanation], warnings: Sequence[str]) -> Json:
    return {
        "pods": [_pod(outcome, each) for each in explanations for outcome in each.outcomes],
        "workloads": [_workload(each) for each in explanations if each.workload.kind != "Pod"],
        "warnings": warnings,
    }


def _pod(outcome: Attempt, explanation: Explanation) -> Json:
    verdict = explanation.verdicts[outcome]
    return {
        "pod": outcome.pod.key,
        "feasible": sorted(verdict.scores),
        "unchecked": verdict.unchecked,
        "rejected": rejected_json(verdict),
        "scores": verdict.scores,
        "placedOn": outcome.node,
        "runsOn": explanation.runs_on or None,
        "cause": explanation.cause or obstacle(outcome) or None,
        "gates": outcome.pod.spec.gates,
        "preemption": verdict.prospect and _prospect(verdict.prospect),
        "flavor": outcome.flavor and _flavor(outcome.flavor),
        "warnings": explanation.warnings,
        "fixes": list(map(suggestion, explanation.fixes)),
    }


def rejected_json(verdict: Verdict) -> Json:
    return {node: list(map(_reason, reasons)) for node, reasons in verdict.rejected.items()}


def _reason(reason: Reason) -> Json:
    return {
        "rule": reason.rule,
        "message": f"{reason.summary} ({reason.detail})" if reason.detail else reason.summary,
        "pods": [pod.key for pod in reason.pods],
    }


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
        "victims": [victim.key for victim in eviction.victims] if eviction else [],
        "budgetViolations": eviction.violations if eviction else 0,
        "obstacle": prospect.obstacle or None,
        **waits,
    }


def _workload(explanation: Explanation) -> Json:
    rollout = explanation.rollout
    return {
        "kind": explanation.workload.kind,
        "name": explanation.workload.key,
        "replicas": len(explanation.outcomes),
        "placed": sum(outcome.runs for outcome in explanation.outcomes),
        "fixes": list(map(suggestion, explanation.fixes)),
        "warnings": explanation.warnings,
        "rollout": rollout
        and rollout.pace
        and {
            "finishes": explanation.stuck is None,
            "steps": rollout.steps,
            "maxSurge": rollout.pace.surge,
            "maxUnavailable": rollout.pace.unavailable,
            "oldPodsLeft": sorted(pod.key for pod in rollout.old_left),
            "fixes": list(map(suggestion, explanation.fixes)),
        },
    }
