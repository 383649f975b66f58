"""What worked against a release still works: its names, its replies and its traces."""

import json

import pytest
from promise_support import GOLDEN, OBSERVERS, VERSION, furnish, losses

RELEASES = sorted(path.parent.name for path in GOLDEN.glob("*/names.json"))


@pytest.mark.parametrize("version", [VERSION])
@pytest.mark.parametrize("kind", OBSERVERS)
@pytest.mark.parametrize("release", RELEASES)
def test_a_release_has_only_gained(release, kind, python, tmp_path):
    furnish(tmp_path, release)
    promised = json.loads((GOLDEN / release / f"{kind}.json").read_text(encoding="utf-8"))
    assert "\n".join(losses(promised, OBSERVERS[kind](tmp_path))) == ""


def test_the_guard_notices_each_kind_of_break():
    assert "14d7676" in RELEASES
    promised = {"gone": 1, "changed": "a", "rows": [{"line": 1}], "flag": True, "kept": None}
    seen = {"changed": "b", "rows": [{"line": 1}, {}], "flag": 1, "kept": None, "added": 2}
    assert [loss.split()[0] for loss in losses(promised, seen)] == ["/gone", "/changed", "/rows", "/flag"]
