"""The rules that every engine shares: places, paging, hit counts and logpoints."""

import ast

import pytest

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.places import PLACE_RULES
from langdebug.protocol.rules.hits import Hits, LogText
from langdebug.protocol.rules.paging import page_of, page_of_source
from langdebug.protocol.rules.places import is_named, project_files

FILES = ["shop/cart.py", "shop/tax/__init__.py", "shop/util.py", "tests/util.py", "old/cart/__init__.py"]


@pytest.mark.parametrize(
    ("name", "found"),
    [("cart.py", FILES[0]), ("cart", FILES[0]), ("shop.util", FILES[2]), ("tax", FILES[1]), ("art.py", None)],
)
def test_a_file_is_found_by_the_end_of_its_path_or_its_module(name, found):
    assert PLACE_RULES.file_called(name, FILES) == found


def test_a_name_that_two_files_have_is_refused():
    with pytest.raises(ProtocolError, match="2 files") as refused:
        PLACE_RULES.file_called("util.py", FILES)
    assert refused.value.hint == "Use one of shop/util.py, tests/util.py."


def test_the_end_of_a_path_may_reach_above_the_folder_that_it_is_shown_from():
    found = PLACE_RULES.file_called("shop/app.py", ["/srv/shop/app.py"], shown=lambda path: path.rpartition("/")[2])
    assert found == "app.py"


def test_text_finds_an_exact_line_first_and_a_comment_last():
    lines = ["# n += 1 later", "n += 10", "    n += 1"]
    assert [PLACE_RULES.line_with_text("a.py", lines, text) for text in ("n += 1", "+=", "later")] == [3, 2, 1]


def test_a_function_is_named_by_whole_parts():
    names = ["total", "Cart.total", "shop.Cart.total", "otal", "Cart"]
    assert [name for name in names if is_named("Cart.total", name, "shop/__init__.py")] == names[:3]


def test_the_walk_leaves_out_environments_but_not_a_root_that_is_one(tmp_path):
    for name in ("pyvenv.cfg", "a/b.py", "env/pyvenv.cfg", "env/c.py", ".git/d.py", "build/e.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert list(project_files([str(tmp_path)], "build")) == [f"{tmp_path}/pyvenv.cfg", f"{tmp_path}/a/b.py"]


def test_a_page_counts_the_rows_after_it():
    pages = [page_of(10, 2, 3), page_of(10, 8, 5), page_of(10, 0, None, budget=120), page_of_source(10, 2, 2, 0, None)]
    assert [(list(range(10))[page.rows], page.cut("rows")) for page in pages] == [
        ([2, 3, 4], {"rows": 5}),
        ([8, 9], {}),
        ([0, 1, 2, 3], {"rows": 6}),
        ([0, 1, 2, 3], {}),
    ]


def test_once_waits_for_the_hit_count():
    hits = Hits(2, once=True)
    assert [(hits.fires(), hits.is_spent) for _ in range(2)] == [(False, False), (True, True)]


def test_log_text_has_nested_and_plain_braces():
    log = LogText("{{{a!r}}} { {'k': 1}['k'] }.")
    assert log.python_fields(ast.parse) == ['f"""{a!r}"""', "( {'k': 1}['k'] )"]
    assert log.filled(["A", "B"]) == "{A} B."


def test_an_open_brace_is_text_except_in_python():
    log = LogText("if ({x}) {")
    assert log.filled(["1"]) == "if (1) {"
    with pytest.raises(SyntaxError, match="not closed"):
        log.python_fields(ast.parse)
