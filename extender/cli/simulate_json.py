"""A forecast as JSON. docs/simulate.md describes the keys."""

from collections.abc import Sequence

from extender.cli.explain_json import Json
from extender.cli.pending import pods_json
from extender.cli.simulate_text import chance, why_blocked
from extender.explain.forecast import Damage, Forecast
from extender.explain.remedies import missing_room
from extender.model.quantity import format_amount
from extender.render.phrases import suggestion, workload_fixes
from extender.simulate.rollout import Play


def as_json(forecast: Forecast, gaps: Sequence[str]) -> Json:
    result, remedy = forecast.result, forecast.remedy
    return {
        "succeeds": result.succeeds,
        "close": forecast.odds.close,
        "moves": [
            {"pod": pod.key, "from": source, "to": target} for pod, source, target in result.world.moves
        ],
        "pending": pods_json(forecast.stuck, forecast.causes),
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
        "lost": [pod.key for pod in result.world.lost],
        "preempted": [{"pod": victim.key, "by": pod.key} for victim, pod in result.world.preempted],
        "unreached": result.unreached,
        "workloads": [*map(_played, result.plays), *map(_damaged, forecast.damage)],
        "missing": {name: format_amount(name, amount) for name, amount in missing_room(result).items()},
        "remedy": remedy and {"changes": list(map(suggestion, remedy.changes)), "enough": remedy.enough},
        "fixes": workload_fixes(forecast),
        "warnings": [*gaps, *chance(forecast.odds), *forecast.warnings],
    }


def _played(played: Play) -> Json:
    workload = played.release.workload
    return {
        "kind": workload.kind,
        "name": workload.key,
        "replicas": len(workload.pods),
        "placed": played.running,
        "oldPodsLeft": sorted(pod.key for pod in played.old_left),
    }


def _damaged(damage: Damage) -> Json:
    kind, _, name = damage.workload.partition(" ")
    return {
        "kind": kind,
        "name": name,
        "replicas": damage.replicas,
        "down": damage.down,
        "stranded": damage.stranded,
    }
