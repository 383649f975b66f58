"""Looking at values runs none of the program's code; `eval` and `set` act as code in the frame would."""

import pytest

HOSTILE = """
def trap(*args):
    print("ran")
    return 0
NAMES = "repr str len iter getattr getattribute getitem sizeof hash eq bool index int".split()
TRAPS = {f"__{name}__": trap for name in NAMES} | {"__class__": property(trap), "size": property(trap)}
Meta = type("Meta", (type,), {key: value for key, value in TRAPS.items() if key != "__getattribute__"})
def main():
    plain, items, table, text, number = (
        Meta("Odd", (base,), dict(TRAPS))(*args)
        for base, args in [(object, ()), (list, ([1],)), (dict, ({"k": 2},)), (str, ("s",)), (int, (3,))]
    )
    plain.inner = [items, table]
    global KEPT
    KEPT = plain, text, number, type(plain)
    return None
main()
"""


def test_nothing_that_looks_runs_the_programs_code(launch, agent, python):
    state = launch(HOSTILE, ["app.py:/return None/"], python=python)
    before = state["stdout"]
    assert state["locals"] == {
        "plain": "Odd(inner=[Odd([1]), Odd({'k': 2})])",
        "items": "Odd([1])",
        "table": "Odd({'k': 2})",
        "text": "Odd('s')",
        "number": "Odd(3)",
    }
    assert agent("inspect plain.inner[1]['k']")["value"] == "2"
    assert agent.error("inspect plain.size") == "no_such_name"
    for command in ("inspect KEPT depth=4", "dump globals", "dump heap", "dump heap of=Odd", "dump symbols", "threads"):
        agent(command)
    agent("complete plain.")
    agent("watch plain")
    assert agent("output stdout")["stdout"] == before


def test_built_in_and_well_known_values_read_as_python_prints_them(launch, agent, python):
    source = """
    import collections, datetime, decimal, enum, fractions, pathlib, re, uuid, array
    class Color(enum.Enum):
        RED = 1
    Point = collections.namedtuple("Point", "x y")
    ring = [1]
    ring.append(ring)
    values = [
        (1,), set(), frozenset({1}), {"a": b"\\x00"}, -0.0, 1j, range(3), bytearray(b"a"), ring, Point(1, 2),
        collections.deque([1], 2), collections.defaultdict(list, a=[1]), collections.Counter("a"), {}.keys(),
        datetime.datetime(2020, 1, 2, tzinfo=datetime.timezone.utc), datetime.timedelta(1), decimal.Decimal("1.5"),
        fractions.Fraction(1, 3), pathlib.PurePosixPath("/a", "b"), uuid.UUID(int=5), Color.RED, re.compile("a"),
        KeyError("k"), slice(1, 2), array.array("i", [1]), int, "it's\\n",
    ]
    pass
    """
    launch(source, ["app.py:/pass/"], python=python)
    rows = agent("inspect values")["children"]
    assert [row["value"] for row in rows] == [agent.value(row["expr"]) for row in rows]


def test_huge_values_are_cut_with_their_true_size(launch, agent):
    source = "items = list(range(10_000_000))\ntext = 'x' * 10_000_000\ntable = dict.fromkeys(range(999))\npass\n"
    state = launch(source, ["app.py:4"])
    shown = state["locals"]["items"].strip("[]").split(", ")
    assert len(shown) - 1 + int(shown[-1].removeprefix("… +")) == 10_000_000
    assert state["locals"]["text"].endswith("… (10000000 chars)") and len(agent.last_line) < 1000
    assert agent("inspect items start=9999999")["children"][0]["expr"] == "items[9999999]"
    assert "… +" in agent.value("items") and len(agent.last_line) < 8192


def test_a_deep_stack_is_folded_and_can_be_paged(launch, agent):
    source = "def ping(n):\n    return pong(n - 1) if n else print()\ndef pong(n):\n    return ping(n - 1)\nping(900)\n"
    state = launch(source, [{"at": "app.py:2", "if": "not n"}])
    assert [(row["frame"], row.get("repeat")) for row in state["call_stack"]] == [(0, None), (1, 900), (901, None)]
    assert state["call_stack"][1]["cycle"] == ["pong", "ping"] and len(agent.last_line) < 1000
    assert agent("backtrace start=900")["frames"][1]["function"] == "<module>"
    assert agent.value("n", frame=900) == "900"


def test_children_without_a_writable_key_can_still_be_reached(launch, agent):
    launch("class K: pass\nk = K()\ntable = {k: {7}, 'x' * 200: 1}\nsetattr(k, 'a b', 5)\npass\n", ["app.py:5"])
    first, second = agent("inspect table depth=2")["children"]
    for row in (first["children"][0], second, agent("inspect k")["children"][0]):
        assert agent("inspect", expr=row["expr"])["value"] == agent.value(row["expr"]) == row["value"]


def test_statements_reach_locals_cells_and_globals(launch, agent, python):
    source = """
    counter = 0
    def main():
        a, shared = 1, 2
        peek = lambda: shared
        print(a, peek(), counter)
        later = 0
    main()
    """
    launch(source, ["app.py:5"], python=python)
    assert agent.value("a = 10\nshared += 20\ncounter += 5\nextra = [a + n for n in range(2)]\nextra") == "[10, 11]"
    assert agent.value("extra, peek()") == "([10, 11], 22)"
    assert "later" in agent.ask("eval later")["message"]
    assert agent.error("set", name="extrb", expr="1") == "no_such_name"
    assert agent("continue")["stdout"] == "10 22 5\n"


def test_eval_errors_name_the_cause_and_the_nearest_name(launch, agent):
    launch("total = 1\npass\n", ["app.py:2"])
    assert "`total`" in agent.ask("eval totl")["hint"]
    for source, name in (("1 +", "SyntaxError"), ("exit(2)", "SystemExit"), ("yield", "SyntaxError")):
        assert agent.ask("eval", expr=source)["exception"]["type"] == name
    kept = agent("eval", expr="[total, 2]", keep=True)["expr"]
    assert agent("inspect", expr=kept)["length"] == 2


def test_an_endless_eval_is_interrupted_and_the_program_is_unharmed(launch, agent, python):
    launch("def f():\n    return 1\nprint(f())\nprint(f())\n", ["f"], python=python)
    assert agent.error("eval", expr="while True: pass", timeout=0.05) == "eval_timeout"
    assert agent("continue")["stdout"] == "1\n"


@pytest.mark.parametrize("version", ["3.11", "3.14"])
def test_an_eval_in_a_c_call_is_stuck_but_restart_works(launch, agent, python):
    launch("pass\n", python=python)
    assert agent.error("eval", expr="sum(range(10 ** 13))", timeout=0.05) == "eval_stuck"
    assert agent.error("continue") == "eval_stuck"
    assert agent("restart")["reason"] == "entry"


def test_an_eval_that_blocks_the_main_thread_is_interrupted_and_leaves_no_handler(launch, agent, python):
    source = """
        import asyncio, queue, signal, socket, time
        def handlers(): return list(map(signal.getsignal, signal.valid_signals()))
        async def main():
            before, ends = handlers(), socket.socketpair()
            await asyncio.sleep(0)
            print(handlers() == before)
        asyncio.run(main())
    """
    launch(source, ["app.py:5"], python=python)
    for call in ("time.sleep(999)", "queue.Queue().get()", "ends[0].recv(1)"):
        assert agent.error("eval", expr=call, timeout=0.05) == "eval_timeout"
    state = agent("continue")
    assert (state["exit_code"], state["stdout"], state.get("stderr", "")) == (0, "True\n", "")


def test_an_eval_that_blocks_another_thread_is_stuck(launch, agent):
    launch("import threading, time\ndef work():\n    pass\nthreading.Thread(target=work).start()", ["work"])
    assert agent.error("eval", expr="time.sleep(999)", timeout=0.05) == "eval_stuck"


def test_changed_is_about_this_very_frame(launch, agent, python):
    launch("def f(n):\n    m = n\n    return m\nf(1)\nf(2)\n", ["f"], python=python)
    assert agent("step_over")["changed"] == ["m"]
    assert "changed" not in agent("continue")


@pytest.mark.parametrize("version", ["3.11", "3.14"])
def test_an_eval_that_waits_for_a_thread_at_a_breakpoint_finishes(launch, agent, python):
    source = """
    from concurrent.futures import ThreadPoolExecutor
    def double(n):
        return n * 2
    pool = ThreadPoolExecutor(1)
    pool.submit(int).result()
    pass
    """
    launch(source, ["double", "app.py:6"], python=python)
    agent.ask("eval", expr="(answer := pool.submit(double, 4).result())", timeout=1)
    assert agent("continue")["warnings"][0]["kind"] == "stop_skipped"


def test_looking_sets_off_no_finalizer(launch, agent):
    source = """
    import gc
    class Ring:
        def __del__(self):
            print("freed")
    rows = [[n] for n in range(5000)]
    gc.collect(); ring = Ring(); ring.me = ring; del ring
    print(gc.isenabled())
    """
    launch(source, ["app.py:7"])
    agent("inspect rows count=3000 budget=900000")
    assert agent("state")["stdout"] == ""
    assert "True" in agent("continue")["stdout"]
