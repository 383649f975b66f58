"""Replies fit their budgets and say truly what is missing; stacks fold without losing a frame."""

import copy

from hypothesis import given, settings
from hypothesis import strategies as st

from langdebug.protocol.budget import ELLIPSIS, fit
from langdebug.protocol.replies.base import to_fields
from langdebug.protocol.replies.frames import Call, fold_stack
from langdebug.protocol.wire import MIN_BUDGET, encode

quick = settings(derandomize=True, database=None, deadline=None, max_examples=100)

REQUIRED = {"type", "id", "cmd", "status", "line", "ip", "op", "stack", "registers", "call_stack", "locals", "stdout"}
texts = st.builds(str.__mul__, st.sampled_from(["a", "é", "\x01", '"', "🙂b"]), st.sampled_from([1, 8, 70, 500, 9000]))
counts = st.sampled_from([0, 1, 3, 60])
budgets = st.integers(MIN_BUDGET, 700) | st.integers(MIN_BUDGET, 20000)


def many(row):
    return st.builds(lambda each, count: [each] * count, row, counts)


def record(**fields):
    return st.fixed_dictionaries(fields)


names = st.builds(lambda text, count: {f"v{number}": text for number in range(count)}, texts, counts)
frames = many(record(frame=st.just(1), function=texts, file=texts, line=st.just(12)))
envelope = {"id": st.sampled_from([1, "f" * 36]), "session": st.sampled_from(["s1", "s" * 64])}
states = st.fixed_dictionaries(
    {
        **envelope,
        **{
            name: st.just(value)
            for name, value in {
                "type": "state",
                "cmd": "reverse_continue",
                "status": "paused",
                "reason": "breakpoint",
                "pid": 4194304,
                "line": 12345,
                "ip": 12345,
                "op": "LOAD_FAST_BORROW_LOAD_FAST_BORROW",
                "registers": {"ip": 12345, "sp": 10, "depth": 900},
                "stop": 12345,
            }.items()
        },
        "stack": st.none() | many(texts),
        "call_stack": frames,
        "locals": st.none() | names,
        "stdout": texts,
    },
    optional={
        **dict.fromkeys(("file", "function", "source", "thread", "stderr", "returned"), texts),
        **dict.fromkeys(("position", "run"), st.just(1234567)),
        **dict.fromkeys(("post_mortem", "blocked"), st.just(True)),
        "exception": record(type=texts, message=texts, cause=record(message=texts, frames=frames)),
        "threads": frames,
        "logs": many(texts),
        "cut": st.just({"stdout": 1000, "earlier_logs": 7}),
    },
)
results = st.fixed_dictionaries(
    {**envelope, "type": st.just("result"), "cmd": st.just("inspect")},
    optional={
        "value": texts,
        "globals": names,
        "children": many(record(expr=texts, value=texts, children=many(record(value=texts)))),
        "frames": many(record(function=texts, locals=names)),
        "change": record(value=texts, call_stack=frames),
    },
)
errors = record(**envelope, type=st.just("error"), code=st.just("eval_error"), message=texts, hint=texts)


def check_part(shown, whole, path, cut):
    """`shown` is the start of `whole`, and `cut` or an ellipsis owns up to the rest."""
    missing = cut.pop(path, 0)
    if path in ("stdout", "stderr"):
        assert whole.endswith(shown) and missing == len(whole.encode()) - len(shown.encode())
    elif isinstance(whole, str) and shown != whole:
        assert shown.endswith(ELLIPSIS) and whole.startswith(shown[:-1])
        is_in_row = "." in path
        assert missing == len(whole) - len(shown) + 1 or (is_in_row and not missing)
    elif isinstance(whole, list | dict):
        assert missing == len(whole) - len(shown)
        for key in shown if isinstance(whole, dict) else range(len(shown)):
            check_part(shown[key], whole[key], f"{path}.{key}", cut)
    else:
        assert shown == whole and not missing


@quick
@given(states | results | errors, budgets)
def test_every_reply_fits_and_says_what_is_cut(reply, budget):
    before = copy.deepcopy(reply)
    fitted = dict(fit(reply, budget))
    assert reply == before
    assert len(encode(fitted) + b"\n") <= budget
    assert fitted.keys() >= reply.keys() & {*REQUIRED, "code", "message"}
    cut, earlier = dict(fitted.pop("cut", {})), before.pop("cut", {})
    assert all(cut.values())
    for name in earlier.keys() & cut.keys():
        cut[name] -= earlier[name]
    assert cut.pop("fields", 0) == len(before.keys() - fitted.keys())
    for name, value in fitted.items():
        check_part(value, before[name], name, cut)
    assert not any(cut.values())


def test_a_reply_that_just_fits_is_left_alone():
    reply = {"type": "result", "value": "x" * 500}
    size = len(encode(reply) + b"\n")
    assert fit(reply, size) == reply
    assert "cut" in fit(reply, size - 1)


def test_small_fields_stay_whole_beside_a_huge_one():
    fitted = fit({"type": "state", "locals": {"a": "1"}, "stdout": "x" * 100_000 + "end"}, 1000)
    assert fitted["locals"] == {"a": "1"} and fitted["stdout"].endswith("end")
    assert len(encode(fitted)) > 900


def test_a_page_of_a_long_list_keeps_lines_of_usual_length_whole():
    lines = [{"line": number, "text": "x" * 110} for number in range(500)]
    fitted = fit({"type": "result", "lines": lines}, 8192)
    assert fitted["lines"] == lines[: 500 - fitted["cut"]["lines"]]


def folded(functions):
    """Capitals are a library's."""
    return list(map(to_fields, fold_stack([Call(name, "a.py", 1, library=name < "a") for name in functions])))


def folds(functions):
    return [(row["frame"], row.get("repeat"), row.get("cycle")) for row in folded(functions)]


def test_recursion_and_libraries_fold():
    assert folds("f" * 900 + "m") == [(0, None, None), (1, 899, None), (900, None, None)]
    assert folds("xfgfgfgm") == [(0, None, None), (1, 6, ["f", "g"]), (7, None, None)]
    assert folds("ABCDm") == [(0, None, None), (1, 3, None), (4, None, None)]
    assert folds("xffm") == [(number, None, None) for number in range(4)]


@quick
@given(st.lists(st.builds(str.__mul__, st.text("fgAB", min_size=1, max_size=3), st.integers(1, 5))).map("".join))
def test_folding_accounts_for_every_frame(functions):
    position = 0
    for row in folded(functions):
        covered = functions[position : position + row.get("repeat", 1)]
        cycle = "".join(row.get("cycle", row["function"]))
        assert (row["frame"], row["function"]) == (position, covered[0])
        assert covered.isupper() or (cycle * len(covered)).startswith(covered)
        position += len(covered)
    assert position == len(functions)
