"""Reads the configuration file."""

from pathlib import Path

from extender.config import Settings, parse_settings
from extender.files.documents import MIB, naming, read_text
from extender.files.unquoted import as_shape_wants
from extender.files.yaml_reader import read_yaml
from extender.util.errors import BadInput

MAX_SETTINGS_BYTES = MIB
_SCHEDULERS_FILE = (
    "is a KubeSchedulerConfiguration, which is the scheduler's file, and --config takes the extender's. "
    "Copy its profiles' pluginConfig to `profiles` there (docs/configuration.md#profiles). To check it, use "
    "`doctor --scheduler-config`"
)


def load_settings(path: Path | str | None) -> Settings:
    """No file gives the defaults."""
    if path is None:
        return Settings()
    with naming(path):
        return read_settings(read_text(path, MAX_SETTINGS_BYTES))


def read_settings(text: bytes) -> Settings:
    """Documents in one file may each set other keys."""
    merged: dict[str, object] = {}
    for document, line, _ in read_yaml(text, unique_keys=True):
        if document is None:
            continue
        if not isinstance(document, dict):
            raise BadInput(f"line {line}: expected settings such as `schedulerNames: [...]`")
        if document.get("kind") == "KubeSchedulerConfiguration":
            raise BadInput(_SCHEDULERS_FILE)
        if repeated := sorted(merged.keys() & document.keys()):
            raise BadInput(f"line {line}: an earlier document already sets {', '.join(repeated)}")
        merged |= document
    return parse_settings(as_shape_wants(merged, Settings))
