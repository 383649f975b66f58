"""Rules about the code and the docs as a whole."""

import ast
import re
import runpy
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import resolve_name

import pytest
from support import ROOT, lang
from typer.main import get_command

from langdebug.cli.app import build_app
from langdebug.protocol.errors import ERROR_CODES
from langdebug.protocol.warning_kinds import WARNING_KINDS

ENGINE_SIDE = {"protocol", "debugger"}
MAY_IMPORT = {
    "protocol": set(),
    "debugger": {"protocol"},
    **dict.fromkeys(("vm", "traces", "dap", "agents", "notebook"), ENGINE_SIDE),
    **dict.fromkeys(("web", "lsp"), frozenset({*ENGINE_SIDE, "agents"})),
    "cli": {*ENGINE_SIDE, "vm", "traces", "dap", "agents", "web", "lsp", "notebook"},
}
SOURCES = sorted(path for folder in MAY_IMPORT for path in (ROOT / folder).rglob("*.py"))
BUILT = (".pyc", ".so")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def module_name(path):
    return ".".join(("langdebug", *path.relative_to(ROOT).with_suffix("").parts))


def imported_modules(path):
    """Wherever the import stands: in a function, or under TYPE_CHECKING too. `from a import b` gives `a.b`."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), module_name(path).rpartition(".")[0])
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    for path in SOURCES:
        parts = path.relative_to(ROOT).parts
        if parts[:2] in (("vm", "probe"), ("protocol", "rules")):
            allowed = ("langdebug.protocol.rules.", f"langdebug.{parts[0]}.{parts[1]}.")
        else:
            allowed = tuple(f"langdebug.{folder}." for folder in (parts[0], *MAY_IMPORT[parts[0]]))
        used = [name for name in imported_modules(path) if name.startswith("langdebug.")]
        assert [name for name in used if not name.startswith(allowed)] == [], path


def test_imports_make_no_circle():
    modules = {module_name(path): path for path in SOURCES}
    graph = {
        name: {each if each in modules else each.rpartition(".")[0] for each in imported_modules(path)}
        for name, path in modules.items()
    }
    assert "langdebug.vm.probe.probe" in graph["langdebug.vm.probe.boot.startup"]
    TopologicalSorter(graph).prepare()  # It raises CycleError, with the circle.


def test_no_source_folder_has_over_20_files():
    files = [path for folder in MAY_IMPORT for path in (ROOT / folder).rglob("*.*") if path.suffix not in BUILT]
    assert {folder: count for folder, count in Counter(path.parent for path in files).items() if count > 20} == {}


def test_few_modules_take_the_whole_probe():
    takers = [path for path in SOURCES if "langdebug.vm.probe.probe.Probe" in imported_modules(path)]
    assert 0 < len(takers) <= 8


def test_packages_cost_nothing_to_import():
    assert [path for path in SOURCES if path.name == "__init__.py" and path.stat().st_size] == []


def test_every_error_code_and_warning_kind_is_in_use_and_explained():
    text = "".join(
        path.read_text(encoding="utf-8")
        for path in SOURCES
        if path.parent != ROOT / "protocol" or path.stem not in ("errors", "warning_kinds")
    )
    assert set(re.findall(r'(?:ProtocolError|Refused)\(\s*"(\w+)"', text)) <= ERROR_CODES.keys()
    assert [name for name in (*ERROR_CODES, *WARNING_KINDS) if f'"{name}"' not in text] == []


def test_the_reference_is_not_stale():
    script = runpy.run_path(str(ROOT / "scripts" / "reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["reference"](), "run scripts/reference.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_help_lists_the_subcommands():
    listed = lang("--help").stdout
    assert all(f"\n  {name} " in listed for name in get_command(build_app()).commands)
