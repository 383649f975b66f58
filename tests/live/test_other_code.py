"""Code that is not a plain file, and files that change while the program runs."""

import zipfile

import pytest
from support import write_program

SOME_VERSIONS = pytest.mark.parametrize("version", ["3.9", "3.11", "3.13"])
WITH_LIBRARIES = pytest.mark.parametrize("version", ["3.11", "3.13"])


@SOME_VERSIONS
def test_a_module_in_a_zip(launch, agent, tmp_path, python):
    with zipfile.ZipFile(tmp_path / "lib.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("packed.py", "def half(n):\n    # No code here.\n    return n / 2\n")
    state = launch("import packed\npacked.half(8)", ["packed.py:2"], python=python, env={"PYTHONPATH": "lib.zip"})
    assert (state["file"], state["line"], state["source"]) == ("lib.zip/packed.py", 3, "return n / 2")
    assert "library" not in state["call_stack"][0] and agent("source")["total"] == 3


@SOME_VERSIONS
def test_compiled_text_that_is_in_linecache(launch, agent, python):
    source = """
    import linecache
    text = "def rule(n):\\n    m = n + 1\\n    return m\\n"
    linecache.cache["<rule 1>"] = len(text), None, text.splitlines(True), "<rule 1>"
    exec(compile(text, "<rule 1>", "exec"))
    rule(4)
    compile("total = (1 +\\n  * 2)", "<rule 2>", "exec")
    """
    state = launch(source, ["<rule 1>:3"], python=python)
    assert (state["source"], state["locals"]) == ("return m", {"n": "4", "m": "5"})
    raised = agent("continue")["exception"]
    assert "<rule 2>, line 2" in raised["message"] and "* 2)" in raised["attributes"]["text"]


@SOME_VERSIONS
def test_a_doctests_example_is_a_line_of_its_file(launch, agent, python):
    source = '''
    def double(n):
        """
        >>> size = 4
        >>> double(size)
        8
        """
        return n * 2
    import doctest
    doctest.testmod()
    '''
    state = launch(source, ["app.py:4", "app.py:7"], python=python)
    assert (state["line"], state["source"], state["locals"]["size"]) == (4, ">>> double(size)", "4")
    caller = agent("continue")["call_stack"][1]
    assert (caller["file"], caller["line"], caller["function"]) == ("app.py", 4, "<doctest>")


@WITH_LIBRARIES
@pytest.mark.parametrize("engine", ["jinja", "django"])
def test_a_template_takes_conditions_and_expressions(launch, agent, tmp_path, libraries, engine):
    page = "<ul>\n{% for row in rows %}\n<li>\n{{ row.real }} of {{ title }}\n{% endfor %}\n"
    write_program(tmp_path, page, "pages/list.html")
    write_program(tmp_path, page, "pages/other.html")
    setups = {
        "jinja": "import jinja2\nload = jinja2.Environment(loader=jinja2.FileSystemLoader('pages')).get_template\n"
        "wrap = dict\n",
        "django": "from django.template import Context as wrap, Engine\nimport django.conf\n"
        "django.conf.settings.configure(); django.setup(); load = Engine(dirs=['pages']).get_template\n",
    }
    loop = "for name in ('other', 'list'):\n    load(name + '.html').render(wrap({'rows': [1, 2, 3], 'title': name}))"
    stop = {"at": "list.html:3", "if": "row > 1"}
    state = launch(setups[engine] + loop, [stop], python=str(libraries))
    assert (state["file"], state["line"], state["source"]) == ("pages/list.html", 4, "{{ row.real }} of {{ title }}")
    assert (state["locals"]["row"], agent.value("title * row")) == ("2", "'listlist'")
    assert agent("continue")["locals"]["row"] == "3"
    assert agent("continue")["exit_code"] == 0


@SOME_VERSIONS
def test_breakpoints_follow_an_edit_into_a_new_process_and_a_reload(launch, agent, tmp_path, python):
    path = write_program(tmp_path, "def rate(n):\n    n += 1\n    return n * 2\n", "rates.py")
    source = """
    import importlib, subprocess, sys, rates
    sys.dont_write_bytecode = True
    old = rates.rate
    breakpoint()
    subprocess.run([sys.executable, "-B", "-c", "import rates; rates.rate(1)"])
    importlib.reload(rates).rate(2)
    old(3)
    """
    launch(source, ["rates.py:/return n/"], python=python)
    path.write_text("# Two more\n# lines.\ndef rate(n):\n    n += 10\n    return n * 3\n")
    states = [agent("continue") for _ in range(3)]
    assert [(each["line"], each["source"], each["locals"]["n"]) for each in states] == [
        (5, "return n * 3", "11"),
        (5, "return n * 3", "12"),
        (3, "return n * 2", "4"),
    ]
    assert agent("breakpoints")["breakpoints"][0]["line"] == 5


def test_set_trace_of_a_debugger_with_streams_of_its_own_is_left_alone(launch, agent, python):
    source = """
    import io, pdb
    answers = io.StringIO()
    pdb.set_trace()
    pdb.Pdb(stdin=io.StringIO("p 6 * 7\\nc\\n"), stdout=answers, nosigint=True).set_trace()
    print("42" in answers.getvalue())
    """
    assert launch(source, python=python, stop_on_entry=False)["reason"] == "breakpoint"
    assert agent("continue")["stdout"].endswith("True\n")
