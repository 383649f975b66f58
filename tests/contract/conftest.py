"""Runs the contract suite on every engine.

Each `drivers/NAME_driver.py` has `OPTS_OUT`, the reason for each test that it skips by the test's name, and a context
manager `drive(agent, folder)`. That gives a function that opens `app.py` of the folder with some breakpoints and
returns the first state, and the client to go on with.
"""

import importlib.util
from pathlib import Path

import pytest
from support import write_program

DRIVERS = sorted((Path(__file__).parent / "drivers").glob("*_driver.py"))


class Debugger:
    def __init__(self, begin, client, folder):
        self._begin, self._client, self._folder = begin, client, folder

    def start(self, source, *breaks):
        write_program(self._folder, source)
        return self._begin(list(breaks))

    def write(self, name, source):
        write_program(self._folder, source, name)

    def __call__(self, command, **fields):
        return self._client(command, **fields) if fields else self._client({"cmd": command})

    def error(self, command, **fields):
        return self._client.error({"cmd": command, **fields})

    def value(self, expr, **fields):
        return self("eval", expr=expr, **fields)["value"]


@pytest.fixture(
    params=[pytest.param(path, marks=[pytest.mark.slow] * ("debugpy" in path.name)) for path in DRIVERS],
    ids=lambda path: path.stem.removesuffix("_driver"),
)
def debugger(request, agent, tmp_path):
    spec = importlib.util.spec_from_file_location(request.param.stem, request.param)
    driver = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(driver)
    if request.node.originalname in driver.OPTS_OUT:
        pytest.skip(driver.OPTS_OUT[request.node.originalname])
    with driver.drive(agent, tmp_path) as (begin, client):
        yield Debugger(begin, client, tmp_path)
