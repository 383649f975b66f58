"""Answers about values that are larger than what is shown of them, and about more threads than can be listed."""

import pytest


@pytest.mark.parametrize("version", ["3.9", "3.13"])
def test_changed_sees_past_the_shown_text_or_says_that_it_did_not_look(launch, agent, python):
    source = """
    def main():
        rows, text, same, huge = list(range(5000)), "a" * 900, [[1.5]] * 300, [0] * 1_000_000
        rows[4000] = -1; text = text[:-1] + "b"; same = [[1.5]] * 300; huge[-1] = 1
        pass
    main()
    """
    launch(source, ["app.py:3"], python=python)
    state = agent("step_over")
    assert (state["changed"], state["uncompared"]) == (["rows", "text"], ["huge"])


def test_the_heap_counts_what_a_view_keeps_alive(launch, agent):
    pytest.importorskip("pandas")
    source = """
    import mmap, numpy as np, pandas as pd
    start = True
    view, window = np.ones(500_000)[:10], memoryview(bytearray(3_000_000))[:1]
    boxes, mapped = np.array([None, b"x" * 2_000_000], dtype=object)[:1], mmap.mmap(-1, 1 << 20)
    head = pd.DataFrame({"a": np.arange(125_000.0)}).iloc[:2]
    end = True
    """
    launch(source, ["app.py:2", "app.py:6"])
    agent("dump heap")
    agent("continue")
    growth = agent("dump heap since=last count=3")
    assert [(row["name"], row["bytes"] // 1_000_000) for row in growth["types"]] == [
        ("numpy.ndarray", 5),
        ("bytearray", 3),
        ("bytes", 2),
    ]
    assert growth["types"][1]["held_by"] == "__main__.window.obj" and growth["unmeasured"] == ["mmap.mmap"]
    kept = [agent("dump", what="heap", expr=name)["objects"][0]["keeps_bytes"] for name in ("view", "window", "head")]
    assert [size // 1_000_000 for size in kept] == [4, 3, 1]


def test_threads_that_wait_in_one_place_are_folded(launch, agent):
    source = """
    import threading
    threading.stack_size(262144)
    event, barrier = threading.Event(), threading.Barrier(201)
    def worker():
        barrier.wait(); event.wait()
    for _ in range(200):
        threading.Thread(target=worker, name="worker", daemon=True).start()
    barrier.wait(); breakpoint()
    event.wait()
    """
    launch(source, stop_on_entry=False)
    for rows in (agent("continue timeout=0.1")["threads"], agent("threads")["groups"]):
        assert len(rows) < 10 and sum(row.get("repeat", 1) for row in rows if row["line"] == 5) == 200
    assert agent("backtrace", thread="worker#200")["frames"]
