"""The write log in C shows what the recorder in Python does, and stands up to what a program can do to it.

`.ci/memcheck` runs these tests under AddressSanitizer.
"""

import json
import os
import re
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
from langdebug.vm.launching import PROBE_FOLDER, prepare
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


@pytest.mark.parametrize("version", ["3.13"])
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
