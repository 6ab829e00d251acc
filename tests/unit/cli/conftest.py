import json

import pytest


@pytest.fixture
def snapshot(tmp_path):
    def write(*objects):
        (path := tmp_path / "cluster.json").write_text(json.dumps({"kind": "List", "items": objects}))
        return "--snapshot", str(path)

    return write
