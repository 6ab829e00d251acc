"""When Helm or Argo CD applies an object, by its hook and wave annotations."""

from typing import NamedTuple

from extender.model.quantity import parse_integer
from extender.model.shape import RawMetadata

_BEFORE, _MAIN, _AFTER = -1, 0, 1
_ARGO_PHASES = {"PreSync": _BEFORE, "Sync": _MAIN, "PostSync": _AFTER}
_HELM_PHASES = {
    "pre-install": _BEFORE,
    "pre-upgrade": _BEFORE,
    "post-install": _AFTER,
    "post-upgrade": _AFTER,
}


class Stage(NamedTuple):
    phase: int = _MAIN
    wave: int = 0
    turn: str = ""
    """Helm runs the hooks of one weight one after another, by name."""
    is_hook: bool = False
    """It is made anew for each release, and runs to its end before the next stage."""
    by_argo: bool = False
    """Argo CD first waits for every earlier Job to end, hook or not."""
    install_only: bool = False

    @property
    def order(self) -> tuple[int, int, str]:
        return self.phase, self.wave, self.turn


def stages_of(metadata: RawMetadata) -> list[Stage]:
    """None for a hook that a release does not run, such as a test. Two for one that runs before and after."""
    annotations = metadata.annotations or {}
    argo, helm = (_words(annotations.get(f"{tool}/hook")) for tool in ("argocd.argoproj.io", "helm.sh"))
    wave = parse_integer(annotations.get("argocd.argoproj.io/sync-wave", "").strip())
    if argo:
        phases = {_ARGO_PHASES[each] for each in argo if each in _ARGO_PHASES and "Skip" not in argo}
        return [Stage(phase, wave or 0, is_hook=True, by_argo=True) for phase in sorted(phases)]
    if not helm:
        return [Stage(wave=wave or 0, by_argo=wave is not None)]
    weight = parse_integer(annotations.get("helm.sh/hook-weight", "").strip()) or 0
    on_upgrade = {_HELM_PHASES[each] for each in helm if each in ("pre-upgrade", "post-upgrade")}
    return [
        Stage(phase, weight, metadata.name or "", is_hook=True, install_only=phase not in on_upgrade)
        for phase in sorted({_HELM_PHASES[each] for each in helm if each in _HELM_PHASES})
    ]


def _words(text: str | None) -> list[str]:
    return [each.strip() for each in (text or "").split(",") if each.strip()]
