"""The write log in C shows what the recorder in Python does, and stands up to what a program can do to it.

`.ci/memcheck` runs these tests under AddressSanitizer.
"""

import json
import os
import re
import runpy
import subprocess
from functools import partial
from pathlib import Path

import pytest
from support import EXAMPLES, PATIENCE, PROGRAMS, ROOT, environment, write_program

from langdebug.debugger.engine import Surroundings
from langdebug.protocol.requests.recordings import RecordOptions
from langdebug.protocol.requests.sessions import Launch
from langdebug.traces.format.records import Call, Line, Return
from langdebug.traces.store.opening import open_trace
from langdebug.traces.values.formatting import show
from langdebug.traces.values.model import MISSING, View
from langdebug.vm.launch.invocation import prepare
from langdebug.vm.launch.probe_entry import PROBE_FOLDER
from langdebug.vm.recording import Recording

VERSIONS_WITH_C = ("3.11", "3.12", "3.13", "3.14", "3.15")
# Not those with threads that race, or that meet the recursion limit, where the recorders may differ and both be right.
HARD = (
    *("closes_fds", "comprehension_cell", "equal_code_objects", "eval_super_private", "exec_replaces"),
    *("fork_child_step", "huge_int_nan", "lineless_bytecode", "lone_surrogate", "native_thread", "nonascii_路径_é"),
    *("os_exit", "repr_mutates", "segfault", "step_await", "step_raise", "step_yield"),
)
OTHERS = [PROGRAMS / "hard" / name / "main.py" for name in HARD]
OTHERS += [EXAMPLES / f"{name}.py" for name in ("average", "clashing_names", "leaking_state", "shrinking_cart")]
ABOUT_VALUES = {"args", "set", "unset", "value", "globals", "objects", "stores", "results", "branches", "reads", "step"}
_TIME = re.compile(rb',"time":\d+')
_PRELOAD = os.environ.get("LANG_TEST_PRELOAD")
_SANITIZED = {"LD_PRELOAD": _PRELOAD, "PYTHONMALLOC": "malloc"} if _PRELOAD else {}


def record(folder, python, program, recorders=("c",), **options):
    """The result of one run, then the lines that each recorder wrote about it, without the header and the times."""
    request = Launch(program=str(program), python=python, children=False)
    invocation = prepare(request, Surroundings(str(Path(program).parent), environment(**_SANITIZED)))
    plugins = {}
    for name in recorders:
        invocation.env["LANG_VM_RECORDER"] = "auto" if name == "c" else name
        Recording(RecordOptions(path=str(folder / name), **options), invocation)
        plugins[name] = invocation.settings["plugins"]["recording.plugin"]
    if len(recorders) > 1:
        invocation.settings["plugins"] = plugins
    env = invocation.environment()
    if len(recorders) > 1:
        env.update(PYTHONPATH=str(PROGRAMS / "both_recorders"), LANG_TEST_LOADER=f"{PROBE_FOLDER}/boot/loader.py")
    command = [python, *invocation.arguments]
    result = subprocess.run(command, cwd=invocation.folder, env=env, input=b"", capture_output=True, timeout=PATIENCE)
    assert b"sitecustomize" not in result.stderr and b"recording_gap" not in result.stderr, result.stderr
    traces = [_TIME.sub(b"", (folder / name).read_bytes().rstrip(b" ")).splitlines() for name in recorders]
    headers = [json.loads(trace.pop(0)) for trace in traces]
    assert [header["recorder"] for header in headers] == list(recorders), headers[0]
    return result, *traces


def course_of(lines):
    """The records without what they say of values, which the two recorders write in different ways."""
    for record in map(json.loads, lines):
        if record["event"] not in ("update", "sweep", "forget", "output"):
            yield {name: value for name, value in record.items() if name not in ABOUT_VALUES}


def moments_in(path):
    """At each event of a frame: where it is, and the text of each value that it can name."""
    trace = open_trace(str(path.parent), path.name)
    for state, record in trace.after(0):
        if isinstance(record, Line | Call | Return):
            view, frame = View(state, partial(trace.may_have_changed, position=state.position)), state.frame
            values = view.variables(frame) | {
                name: view.global_value(frame.code.module, name) for name in frame.code.globals
            }
            values |= {"<returned>": view.value(record.value)} if isinstance(record, Return) else {}
            shown = {name: show(value, 300) for name, value in values.items() if value is not MISSING}
            yield (frame.code.function, frame.line_of(frame.place)), shown
    trace.close()


def assert_written_alike(folder, python, program, **options):
    """The recorders see one run. Either may admit that it does not know a value, but they may never disagree."""
    _, in_c, in_python = record(folder, python, program, ("c", "python"), **options)
    for one, other in zip(course_of(in_c), course_of(in_python), strict=True):
        assert one == other
    known = unknown = 0
    for (place, ours), (_, theirs) in zip(moments_in(folder / "c"), moments_in(folder / "python"), strict=True):
        for name in ours.keys() | theirs.keys():
            is_admitted = "not recorded" in f"{ours.get(name)} {theirs.get(name)}"
            assert is_admitted or ours.get(name) == theirs.get(name), (place, name)
            known, unknown = known + (not is_admitted), unknown + ("not recorded" in ours.get(name, ""))
    assert any(line.startswith(b'{"event":"call"') for line in in_c) and unknown <= known / 20
    return in_c


def record_source(folder, python, source, **options):
    result, lines = record(folder, python, write_program(folder, source), **options)
    return result, [json.loads(line) for line in lines]


@pytest.mark.parametrize("version", VERSIONS_WITH_C)
def test_every_kind_of_value_is_written_alike(python, tmp_path):
    lines = assert_written_alike(tmp_path, python, PROGRAMS / "every_value.py")
    assert any(line.startswith(b'{"event":"uncaught"') and b"KeyError" in line for line in lines)


@pytest.mark.parametrize("version", ["3.11", "3.14"])
def test_calls_alone_are_written_alike(python, tmp_path):
    assert_written_alike(tmp_path, python, PROGRAMS / "every_value.py", level="call", redact=False)


@pytest.mark.parametrize(
    ("program", "version"),
    [(program, VERSIONS_WITH_C[index % len(VERSIONS_WITH_C)]) for index, program in enumerate(OTHERS)],
    ids=lambda each: each if isinstance(each, str) else each.parent.name if each.stem == "main" else each.stem,
)
def test_hard_programs_and_examples_are_written_alike(python, tmp_path, program):
    assert_written_alike(tmp_path, python, program)


@pytest.mark.parametrize("version", ["3.11", "3.12"])
def test_instructions_are_written_alike(python, tmp_path):
    lines = assert_written_alike(tmp_path, python, EXAMPLES / "shrinking_cart.py", level="op")
    assert sum(line.startswith(b'{"event":"op"') for line in lines) > 50


@pytest.mark.parametrize("version", ["3.13"])
@pytest.mark.slow
def test_the_workload_and_a_sweep_are_written_alike(python, tmp_path):
    write_program(tmp_path, (ROOT / "benchmarks" / "workload.py").read_text(encoding="utf-8"), "workload.py")
    source = """
        from workload import checksum, fib, ledger
        ledger(50), fib(8), checksum(22000), ledger(20)
    """
    lines = assert_written_alike(tmp_path, python, write_program(tmp_path, source))
    assert sum(line.startswith(b'{"event":"sweep"') for line in lines) == 2


@pytest.mark.parametrize("version", ["3.11", "3.14"])
def test_threads_that_change_what_is_being_read(python, tmp_path):
    source = """
        import collections, sys, threading
        sys.setswitchinterval(1e-6)
        shared = {"line": collections.OrderedDict(), "items": []}
        def work(name):
            for number in range(120):
                shared["items"] = [bytearray(number), {name}, lambda: name]
                shared["line"][name] = [number]
                shared["line"].pop(name)
        threads = [threading.Thread(target=work, args=(name,)) for name in "abcd"]
        for each in threads: each.start()
        for each in threads: each.join()
    """
    result, records = record_source(tmp_path, python, source)
    assert (result.returncode, result.stderr) == (0, b"")
    assert sum(each["event"] == "line" and each["line"] == 8 for each in records) == 4 * 120


@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_nothing_is_lost_at_the_recursion_limit(python, tmp_path):
    source = """
        import sys
        def descend(items):
            descend([len(items)])
        sys.setrecursionlimit(200)
        try:
            descend([])
        except RecursionError:
            print(sys.getrecursionlimit())
    """
    result, records = record_source(tmp_path, python, source)
    events = [each["event"] for each in records]
    assert result.stdout == b"200\n"
    assert "lost" not in events and events.count("unwind") > 190


@pytest.mark.parametrize("version", ["3.12"])
def test_the_size_cap_lets_go_of_the_running_frames(python, tmp_path):
    source = """
        class Noisy:
            def __del__(self): print("freed")
        def work():
            kept = Noisy()
            for number in range(2000):
                pass
        work()
        print("after")
    """
    result, records = record_source(tmp_path, python, source, max_bytes=20_000)
    assert result.stdout == b"freed\nafter\n"
    assert records[-1]["reason"] == "size_cap" and (tmp_path / "c").stat().st_size <= 20_000


@pytest.mark.parametrize("version", ["3.15"])
def test_a_file_that_takes_the_traces_descriptor_is_left_alone(python, tmp_path):
    source = """
        import os
        os.closerange(3, 1024)
        own = os.open("own", os.O_RDWR | os.O_CREAT)
        for descriptor in range(900, 910): os.dup2(own, descriptor)
        for number in range(5000):
            pass
    """
    _, records = record_source(tmp_path, python, source)
    assert sum(each["event"] == "line" and each["line"] == 6 for each in records) == 5000
    assert records[-1]["reason"] == "exit" and (tmp_path / "own").read_bytes() == b""


STORES = """
import collections, heapq, operator
class Plain:
    count = 0
class Slotted:
    __slots__ = ("left",)
def main():
    global total
    items, table, bag, line = [3, 1], {}, set(), collections.deque(maxlen=2)
    plain, slotted = Plain(), Slotted()
    groups, ordered = collections.defaultdict(list), collections.OrderedDict(a=1, b=2)
    def bump():
        nonlocal items
        items += [4]
    for number in range(300):
        items.append(number); table[number] = [number]; table[0][0] = number
    items[1:3] = "ab"; del items[0]; items[-1] = items[5] = 7; bump(); items.reverse(); items.clear()
    heapq.heappush(items, 2); operator.setitem(table, 1, "x"); table.pop(2); table |= {"new": 1}; del table[3]
    bag.add(1); bag |= {2}; bag.discard(1); line.extend("abc"); line.rotate(); ordered.move_to_end("a")
    plain.x = slotted.left = groups["read"]; del slotted.left; setattr(plain, "y", 1); object.__setattr__(plain, "z", 2)
    plain.__dict__["w"] = 3; vars(plain).update(v=4); plain.__class__ = type("Other", (), {}); Plain.count += 1
    total = 1; globals()["total"] = 2; append = items.append; append(5); list.append(items, 6); append(*[7])
    return items, table, bag, line, plain, slotted, groups, ordered, total
main()
"""


@pytest.mark.parametrize("version", VERSIONS_WITH_C)
def test_every_store_of_recorded_code_is_seen_to_happen(python, tmp_path):
    """A short run is audited at each line, so a store that was missed would be found there, and have an age."""
    records = list(map(json.loads, assert_written_alike(tmp_path, python, write_program(tmp_path, STORES))))
    changes = [
        row for each in records if each["event"] != "call" for row in each.get("objects", []) + each.get("globals", [])
    ]
    # Python itself deletes `__file__` when the script has ended.
    assert len(changes) > 900 and [row for row in changes if "age" in row and row.get("name") != "__file__"] == []


@pytest.mark.parametrize("version", ["3.11", "3.13", "3.15"])
def test_a_line_says_what_it_read_and_stored(python, tmp_path):
    source = """
    def main(rows, flag):
        rows[-1] = rows[0] if flag else len(rows) + abs(-5)
        size = max(rows)
        return min(size, 2)
    main([0] * 1000, False)
    """
    _, records = record_source(tmp_path, python, source)
    code = next(each for each in records if each["event"] == "code" and each["function"] == "main")
    lines = (tmp_path / "app.py").read_text().splitlines()
    spans = {
        row[0]: lines[span[0] - 1][span[2] : span[3]]
        for row, span in zip(code["instructions"], code["spans"], strict=True)
        if span
    }
    results = [(spans[ip], value) for each in records for ip, value in each.get("results", [])]
    assert results == [("len(rows)", 1000), ("abs(-5)", 5), ("max(rows)", 1005), ("min(size, 2)", 2)]
    assert [(spans[row[0]], *row[2:]) for each in records for row in each.get("stores", [])] == [
        ("rows[-1]", 999, 1005)
    ]
    assert [spans[ip] for each in records for ip in each.get("branches", [])] == ["len"]
    assert {"flag", "rows", "[]", "len"} <= {name for _, name in code["reads"]}


@pytest.mark.parametrize("version", ["3.12", "3.14"])
def test_a_new_object_at_a_dead_ones_address_is_new(python, tmp_path):
    source = """
    import tracemalloc
    class Box: pass
    def make(number):
        box = Box()
        box.inner = {"rows": [(number,)]}
        return box
    tracemalloc.start()
    print(len({id(make(number)) for number in range(3000)}) < 100)
    tracemalloc.stop()
    """
    result, records = record_source(tmp_path, python, source)
    rows = [row for each in records for row in each.get("objects", []) if row.get("type") in ("Box", "tuple")]
    # AddressSanitizer keeps freed memory out of use, so under it no address comes back.
    assert (result.stdout == b"True\n" or _PRELOAD) and not any("age" in row for row in rows)
    assert len({row["id"] for row in rows if row["type"] == "Box"}) == 3000
    assert [row["items"] for row in rows if row["type"] == "tuple" and row["items"]] == [[n] for n in range(3000)]
    assert sum(len(each["dropped"]) for each in records if each["event"] == "forget") > 10_000


@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_an_allocator_that_is_put_back_loses_no_death_silently(python, tmp_path, monkeypatch):
    """`tracemalloc.stop` restores the allocator from before the recorder's, if it was started first."""
    monkeypatch.setitem(_SANITIZED, "PYTHONTRACEMALLOC", "1")
    source = "import tracemalloc\nkept = {1}\ntracemalloc.stop()\nkept = {2}\nkept.add(3)\nprint(kept)\n"
    result, records = record_source(tmp_path, python, source)
    assert result.stdout == b"{2, 3}\n" and [each["event"] for each in records].count("lost") == 1


@pytest.mark.parametrize("recorder", ["c", "python"])
@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_what_is_dropped_dies_on_time(python, tmp_path, recorder):
    write_program(tmp_path, "class Thing:\n    def __del__(self): print('freed')\nkept = Thing()\n", "plugin.py")
    source = """
    import gc, sys, weakref
    import plugin
    watched = [weakref.ref(each) for each in (plugin, plugin.Thing)]
    del plugin, sys.modules["plugin"]
    gc.collect()
    print([each() for each in watched])
    deep = eval("__import__('functools').reduce(lambda inner, _: [({1: inner},)], range(100_000), None)")
    del deep
    """
    result, _ = record_source(tmp_path, python, source, recorders=(recorder,))
    assert (result.stdout, result.returncode) == (b"freed\n[None, None]\n", 0)


@pytest.mark.parametrize(
    ("name", "version", "recorder"),
    [
        *((name, version, "c") for name in ("ALARMS", "FINALIZERS", "THREADS") for version in ("3.11", "3.14")),
        *(("ALARMS", "3.9", "python"), ("FINALIZERS", "3.12", "python"), ("THREADS", "3.13", "python")),
    ],
)
def test_signals_finalizers_and_threads_change_nothing(python, tmp_path, name, recorder):
    """The values in each line of this program are ones that only Python can describe, so that it is often asked."""
    source = runpy.run_path(str(ROOT / "tests" / "live" / "test_disturbances.py"))[name]
    source = source.replace("int(sys.argv[1])", "13").replace("  # CONDITION", "; shown = bytearray(2), 1j * n")
    program = write_program(tmp_path, source)
    plain = subprocess.run([python, program], env=environment(), capture_output=True, timeout=PATIENCE, check=True)
    result, lines = record(tmp_path, python, program, (recorder,))
    assert (result.stdout, result.stderr, result.returncode) == (plain.stdout, plain.stderr, 0)
    assert b'{"event":"lost"}' not in lines and sum(1 for _ in moments_in(tmp_path / recorder)) > 1000


@pytest.mark.parametrize("recorder", ["c", "python"])
@pytest.mark.parametrize("version", ["3.12"])
def test_the_end_is_kept_within_the_cap(python, tmp_path, recorder):
    source = "def main(rows):\n    for number in range(3000):\n        rows[0] = number\n    return rows\nmain([0])\n"
    _, records = record_source(tmp_path, python, source, recorders=(recorder,), keep="end", max_bytes=40_000)
    assert records[0]["skipped"] > 4000 and 20_000 < (tmp_path / recorder).stat().st_size < 42_000
    assert next(shown for _, shown in moments_in(tmp_path / recorder) if "<returned>" in shown)["rows"] == "[2999]"
    assert {each["frame"] for each in records if each["event"] == "running"} == {1, 2}
