import ast
import re

import pytest
from origin_programs import RESULTS, generate, run_live
from support import PROGRAMS, find_python
from trace_support import record, replay

CASES = (PROGRAMS / "origins.py").read_text()
# Without columns and by comparing; with columns and by comparing; and as a write log.
RECORDERS = [("3.10", "python"), ("3.12", "python"), ("3.11", "c"), ("3.13", "c")]


def record_with(agent, folder, source, version, recorder):
    python = find_python(version) or pytest.skip(f"Python {version} is not installed")
    record(agent, folder, source, python=python, env={"LANG_VM_RECORDER": "python"} if recorder == "python" else {})


def marks_of(case):
    lines = enumerate(CASES.splitlines(), 1)
    return {number: found[1] for number, text in lines if (found := re.search(rf"# {case}\b(?:: (\w+))?", text))}


@pytest.mark.parametrize(("version", "recorder"), RECORDERS)
def test_each_kind_of_crash_is_followed_to_its_origin(agent, tmp_path, version, recorder):
    record_with(agent, tmp_path, CASES, version, recorder)
    replay(agent, tmp_path, {"at": "caught"})
    wrong = {}
    for case in re.findall(r"^def case_(\w+)", CASES, re.M):
        chain, marks = agent("why_raised", frame=1)["chain"], marks_of(case)
        ends = [(line, end) for line, end in marks.items() if end]
        is_right = [(chain[-1]["line"], chain[-1]["end"])] == ends and marks.keys() <= {step["line"] for step in chain}
        if not is_right or len(chain) > 8 or chain[0]["kind"] != "raise":
            wrong[case] = [(step["line"], step.get("note")) for step in chain]
        agent("continue")
    assert wrong == {}


@pytest.mark.parametrize(("seed", "version", "recorder"), [(seed, *each) for seed, each in enumerate(RECORDERS)])
def test_each_step_agrees_with_a_live_run(agent, tmp_path, seed, version, recorder):
    source = generate(seed, functions=6)
    results, sightings = run_live(source)
    record_with(agent, tmp_path, source, version, recorder)
    replay(agent, tmp_path, {"at": "done"})
    ends = []
    for values in results:
        for expr, value in zip(RESULTS, values, strict=True):
            chain = agent("why", expr=expr, frame=1)["chain"]
            check_chain(chain, value, sightings)
            ends.append(chain[-1]["end"])
        agent("continue")
    assert ends.count("unknown") <= len(ends) // 10


def check_chain(chain, value, sightings):
    """Up to the first branch, each step is on the way that the live number took, and the last is where it began."""
    own = chain[: next((index for index, step in enumerate(chain) if step["kind"] in ("branch", "exit")), None)]
    assert own[0]["value"] == repr(value), chain
    for step in own:
        assert (step["line"], step["value"]) in value.way, chain
    assert own[-1].get("end") == "unknown" or own[-1]["line"] in value.origins, chain
    for step in chain:
        for text, shown in step.get("values", {}).items():
            assert shown.startswith("Box(") or (step["line"], ast.unparse(ast.parse(text)), shown) in sightings, chain
        if step["kind"] == "branch" and step.get("value") in ("True", "False"):
            seen = {shown for line, text, shown in sightings if (line, text) == (step["line"], step["expr"])}
            assert step["value"] in {str(bool(ast.literal_eval(each))) for each in seen}, chain
