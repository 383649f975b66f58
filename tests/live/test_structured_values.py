"""Tables, records, class members and a project's own summaries."""

import pytest
from support import lang, write_program

from langdebug.protocol.rules.value_text import clip, start_of


def stopped(launch, source, **fields):
    return launch(source + "\n    pass\n", ["app.py:/pass/"], **fields)["locals"]


def children(agent, path, **fields):
    """By the path of each child, its text. Each path must lead `inspect` and `eval` somewhere too."""
    rows = agent("inspect", expr=path, **fields)["children"]
    for row in rows:
        assert agent("inspect", expr=row["expr"])["value"][:8] == row["value"][:8]
        agent.value(row["expr"])
    return {row["expr"]: row["value"] for row in rows}


@pytest.mark.parametrize("version", ["3.13"])
def test_tables_have_columns_rows_and_null_counts(launch, agent, libraries):
    source = """
    import numpy as np, pandas as pd, polars as pl
    data = {"units": [1, 2, 3], "price": [1.5, None, None]}
    df, pf = pd.DataFrame(data, index=list("abc")), pl.DataFrame(data)
    wide, grid = pd.DataFrame(np.full((2, 6), np.nan)), np.array([[np.nan] * 20, [1.0] * 20])"""
    values = stopped(launch, source, python=str(libraries))
    assert values["df"] == "DataFrame(shape=(3, 2), {'units': int64[1, 2, 3], 'price': float64(2 null)[1.5, nan, nan]})"
    assert "'price': Float64(2 null)[1.5, None" in values["pf"]
    assert values["wide"].startswith("DataFrame(shape=(2, 6), nulls=12, {0: float64(2 null), ")
    assert values["grid"].startswith("ndarray(shape=(2, 20), dtype=float64, nulls=20, [nan, ")
    assert children(agent, "df", start=1, count=3) == {
        "df['price']": "Series(name='price', dtype=float64, nulls=2, [1.5, nan, nan])",
        "df.iloc[0]": "{'units': 1, 'price': 1.5}",
        "df.iloc[1]": "{'units': 2, 'price': nan}",
    }
    reply = agent("inspect df['units'] start=2")
    assert (reply["shape"], [(row["name"], row["value"]) for row in reply["children"]]) == ([3], [("'c'", "3")])
    assert children(agent, "pf", start=4) == {"pf[2]": "{'units': 3, 'price': None}"}
    assert children(agent, "pf['price']", count=1) == {"pf['price'][0]": "1.5"}
    assert children(agent, "grid[1]", start=19) == {"grid[1][19]": "1.0"}


def test_rows_elements_and_mocks(launch, agent, python):
    source = """
    import sqlite3, unittest.mock, xml.dom.minidom, xml.etree.ElementTree as tree
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    row, page = database.execute("select 1 as id, 'x' as name").fetchone(), tree.XML("<a k='v'>hi<b/></a>")
    node = xml.dom.minidom.parseString("<a>hi</a>").firstChild
    fake = unittest.mock.Mock(name="pay", return_value=3, limit=9)
    fake(1, fast=True)"""
    values = stopped(launch, source, python=python)
    assert values["row"] == "Row({'id': 1, 'name': 'x'})"
    assert values["page"] == "Element(tag='a', attrib={'k': 'v'}, text='hi', [Element(tag='b')])"
    assert (
        values["fake"] == "Mock(_mock_name='pay', call_count=1, call_args=call(1, fast=True), return_value=3, limit=9)"
    )
    assert values["node"] == "Element(tagName='a', childNodes=NodeList([Text(_data='hi')]))"
    assert list(children(agent, "row")) == ["row['id']", "row['name']"]
    assert list(children(agent, "page")) == ["page.tag", "page.attrib", "page.text", "page[0]"]
    assert children(agent, "fake")["fake.call_count"] == "1"


@pytest.mark.parametrize("version", ["3.13"])
def test_pydantics_extra_fields(launch, agent, libraries):
    source = """
    import pydantic
    class Order(pydantic.BaseModel, extra="allow"):
        code: str
    order = Order(code="a", rush=True)"""
    assert stopped(launch, source, python=str(libraries))["order"] == "Order(code='a', rush=True)"
    assert children(agent, "order") == {"order.code": "'a'", "order.rush": "True"}


@pytest.mark.parametrize("version", ["3.15"])
def test_the_newest_built_in_types(launch, agent, python):
    values = stopped(launch, "\n    n = 2\n    fixed, text = frozendict(a=[1]), t'got {n!r}'", python=python)
    assert values["fixed"] == "frozendict({'a': [1]})" and children(agent, "fixed") == {"fixed['a']": "[1]"}
    assert "('got ', '')" in values["text"] and "Interpolation(value=2, expression='n'" in values["text"]


def test_class_attributes_are_listed_and_properties_only_named(launch, agent, python):
    source = """
    import functools
    ran = []
    class Base:
        rate, own, _hidden = 5, 0, 1
        total = property(lambda self: ran.append(1))
    class Cart(Base):
        rate = 6
        @functools.cached_property
        def area(self): ran.append(2)
        def method(self): ...
        build = classmethod(method)
    cart = Cart()
    cart.own = 1"""
    stopped(launch, source, python=python)
    reply = agent("inspect cart")
    assert [(row["expr"], row["value"]) for row in reply["class_attributes"]] == [("cart.rate", "6")]
    assert (reply["properties"], agent.value("ran")) == (["area", "total"], "[]")


def test_a_projects_own_summary_runs_none_of_its_code(launch, agent, tmp_path):
    settings = '[tool.langdebug.summaries]\nMoney = "{cents} in {currency.code}"\n'
    (tmp_path / "pyproject.toml").write_text(settings, encoding="utf-8-sig")
    source = """
    import types
    class Money: ...
    class Debt(Money):
        currency = property(lambda self: 1 / 0)
    price, debt = Money(), Debt()
    price.cents, price.currency, debt.cents = 250, types.SimpleNamespace(code="EUR"), 1
    prices = [price]"""
    values = stopped(launch, source)
    assert (values["prices"], values["debt"]) == ("[<Money 250 in 'EUR'>]", "Debt(cents=1)")
    (tmp_path / "pyproject.toml").write_text(settings.replace("{cents}", "{cents()}"))
    refusal = agent.ask("launch", program="app.py", cwd=str(tmp_path))
    assert refusal["code"] == "bad_environment" and "`{cents()}`" in refusal["message"]


def test_a_cut_never_falls_inside_the_mark_of_another():
    text = "['abc'… (900 chars), 2, … +1996]"
    starts = {start_of(text, limit) for limit in range(len(text))}
    assert [each for each in starts if each.count("…") > each.count(" chars)") + each.count("+1996]")] == []
    assert (clip(text, 28), clip("abcdef", 3)) == ("['abc'… (900 chars), 2, …", "abc… (6 chars)")


def test_a_result_of_several_lines_keeps_them(tmp_path):
    program = write_program(tmp_path, "class Grid:\n    __repr__ = lambda self: 'a b\\n1 2'\nn = 1\npass")
    text = lang("snapshot", "-b", f"{program}:4", "-e", "Grid()", "-e", "n", program).stdout
    assert "evals:\n  Grid() =\n    a b\n    1 2\n  n = 1\n" in text
