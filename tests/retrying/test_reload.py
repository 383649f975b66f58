"""`reload`: edits take effect in the paused program."""

import json

import pytest
from support import library_path, write_program

APP = "import shop\nfrom shop import *\n{}\nbreakpoint()\nprint(shop.main())\n"


@pytest.fixture
def paused(launch, agent, tmp_path):
    """Starts a program that has imported `shop`, and gives a function that edits that file and reloads."""

    def paused(source, setup="", **fields):
        path = write_program(tmp_path, source, "shop.py")
        assert launch(APP.format(setup), stop_on_entry=False, **fields)["reason"] == "breakpoint"

        def edit(*replacements, then="reload"):
            text = path.read_text()
            for old, new in zip(replacements[::2], replacements[1::2], strict=True):
                assert old in text
                text = text.replace(old, new)
            path.write_text(text)
            return then and agent(then)

        return edit

    return paused


def applied(reply):
    return {row["name"]: row["how"] for row in reply.get("applied", [])}


def refused(reply):
    return {row["name"]: row["why"] for row in reply.get("not_applied", [])}


def test_every_holder_of_a_function_gets_its_new_code(paused, agent, python):
    source = """
        import functools
        print("loaded")
        def opaque(function):
            return lambda *arguments: function(*arguments)
        def plain(): return 100
        @opaque
        def hidden(): return 100
        @functools.lru_cache(None)
        def cached(): return 100
        def make():
            n = 1
            return lambda: n * 100
        def same(): return 7
        class Cart:
            def method(self): return 100
            @property
            def size(self): return 100
            @staticmethod
            def static(): return 100
        def main(): pass
    """
    edit = paused(source, "cart = Cart(); bound = cart.method; closure = make(); cached()", python=python)
    reply = edit("100", "200", "import functools", "\n\nimport functools")
    calls = "plain(), hidden(), cached(), closure(), bound(), cart.size, Cart.static()"
    assert agent.value(f"{{{calls}}}") == "{200}"
    assert set(applied(reply)) == {
        "plain",
        "hidden",
        "cached",
        "make",
        "make.<lambda>",
        "Cart.method",
        "Cart.size",
        "Cart.static",
    }
    assert (reply["files"], refused(reply)) == (["shop.py"], {})
    assert agent.value("same.__code__.co_firstlineno") == "15"
    assert agent("reload")["files"] == []
    assert "loaded" not in agent("continue")["stdout"]


def test_new_definitions_imports_constants_and_defaults(paused, agent, python):
    source = """
        RATE = 2
        DOUBLE = RATE * 2
        factor = 3
        seen = []
        class Base:
            def name(self): return "base"
            def gone(self): return "inherited"
        class Cart(Base):
            LIMIT = 1
            def name(self): return "cart"
            def gone(self): return "own"
            @property
            def size(self): return self.__dict__.get("n")
        def price(n=RATE, *, unit="a"): return n, unit
        def main(): pass
    """
    edit = paused(source, "cart = Cart(); seen.append(1)", python=python)
    more = """
    @size.setter
    def size(self, n): self.n = n
    def __secret(self): return helper()
    def tell(self): return self.__secret()
def helper(): return json.dumps(DOUBLE)
def price("""
    reply = edit(
        *("RATE = 2", "import json\nRATE = 5", "factor = 3", "factor = 4", "seen = []", "seen = [0]\nprint('again')"),
        *("LIMIT = 1", "LIMIT = 9", 'return "cart"', 'return super().name() + "!"', 'unit="a"', 'unit="b"'),
        *('    def gone(self): return "own"\n', "", "\ndef price(", more),
    )
    assert agent.value("RATE, DOUBLE, factor, seen, cart.LIMIT, price()") == "(5, 10, 4, [1], 9, (5, 'b'))"
    assert agent.value("cart.size = 3\ncart.name(), cart.gone(), cart.size, cart.tell()") == (
        "('base!', 'inherited', 3, '10')"
    )
    hows = applied(reply)
    assert [hows[name] for name in ("RATE", "helper", "Cart.name", "Cart.gone")] == [
        "set",
        "added",
        "replaced",
        "removed",
    ]
    assert list(refused(reply)) == ["seen", "print('again')"]


def test_what_cannot_be_changed_is_named(paused, agent, python):
    source = """
        import dataclasses
        @dataclasses.dataclass
        class Point:
            x: int = 0
        class Cart: pass
        def make(a, b):
            def inner(): return a
            return inner
        def old(): pass
        def main(): pass
    """
    edit = paused(source, "closure = make(1, 2)", python=python)
    edits = (
        "x: int = 0",
        "x: int = 1",
        "Cart:",
        "Cart(dict):",
        "return a",
        "return a + b",
        "def old(): pass",
        "N = 1/0",
    )
    reply = edit(*edits)
    assert set(refused(reply)) == {"Point.x", "Cart", "make.inner", "old", "N"}
    assert "ZeroDivisionError" in refused(reply)["N"]
    assert agent.value("closure(), make(1, 2)(), Point().x") == "(1, 3, 0)"


def test_a_syntax_error_in_one_file_changes_no_file(paused, agent, tmp_path):
    other = write_program(tmp_path, "def f(): return 1", "also.py")
    edit = paused("import also\ndef main(): return 1")
    other.write_text("def f(): return 2")
    edit("return 1", "return 2 +", then=None)
    error = agent.ask("reload")
    assert (error["code"], error["file"], error["line"]) == ("syntax_error", "shop.py", 2)
    assert agent.value("also.f(), main()") == "(1, 1)"
    assert sorted(edit("2 +", "2")["files"]) == ["also.py", "shop.py"]


def test_breakpoints_follow_and_a_running_call_keeps_its_text(paused, agent, python):
    source = """
        def inner():
            a = 1
            return a
        def main():
            first = inner()
            second = inner()
            return first, second
    """
    edit = paused(source, python=python)
    agent("break shop.py:3")
    agent("break shop.py:6 once")
    assert [agent("continue")["line"] for _ in range(2)] == [3, 6]
    edit(
        "def inner():\n    a = 1",
        "# one\n# two\ndef inner():\n    a = 5",
        "first, second",
        "first, second, 0",
        then=None,
    )
    reply = agent("reload")
    assert reply["old_frames"] == [{"file": "shop.py", "line": 6, "function": "main"}]
    assert agent("breakpoints")["breakpoints"][0]["line"] == 5
    agent("break shop.py:/second = inner/")
    state = agent("continue")
    assert (state["line"], state["source"], state["locals"]) == (5, "return a", {"a": "5"})
    assert agent("state 1")["source"] == "second = inner()"
    assert agent("continue")["stdout"] == "(1, 5)\n"


def test_a_state_warns_until_the_edit_is_loaded(paused, agent):
    edit = paused("def main():\n    a = 1\n    b = 2\n    return a + b")
    agent("until shop.py:2")
    edit("b = 2", "b = 3", then=None)
    state = agent("next")
    assert state["source"] == "b = 2" and [each["kind"] for each in state["warnings"]] == ["source_changed"]
    agent("reload")
    assert "warnings" not in agent("next")


def test_a_recording_has_both_texts(paused, agent, python, tmp_path):
    edit = paused("def main():\n    return 'old'", "main()", python=python, record="run.jsonl")
    edit("def main():\n    return 'old'", "\ndef main():\n    return 'new'")
    agent("continue")
    records = [json.loads(line) for line in (tmp_path / "run.jsonl").read_text().splitlines()]
    assert [each["text"][-5:] for each in records if each["event"] == "source" and each["file"] == "shop.py"] == [
        *("'old'", "'new'")
    ]
    calls = agent("calls main lines=true")["calls"]
    assert [(each["returned"], each["lines"][0]["source"]) for each in calls] == [
        *(("'old'", "return 'old'"), ("'new'", "return 'new'"))
    ]


@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_an_edited_test_still_explains_its_assertion(agent, tmp_path, python):
    path = write_program(tmp_path, "def test_a():\n    pass\ndef test_b():\n    assert [1] == [1]\n", "test_it.py")
    fields = {"python": python, "env": {"PYTHONPATH": library_path()}, "break": "test_a"}
    agent("launch", module="pytest", args=["-q"], cwd=str(tmp_path), **fields)
    path.write_text(path.read_text().replace("== [1]", "== [2]"))
    assert applied(agent("reload")) == {"test_b": "updated"}
    assert "assert [1] == [2]" in agent("continue")["exception"]["message"]


def test_a_named_lambda_is_no_variable_of_the_programs(paused, agent):
    reply = paused("key = lambda x: x + 1\ndef main(): pass", "held = key")("+ 1", "+ 2")
    assert (refused(reply), agent.value("key(0), held(0)")) == ({}, "(2, 2)")
