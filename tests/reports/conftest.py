from functools import partial

import pytest
from support import environment

from langdebug.cli.engines import create_engine
from langdebug.debugger.clients.link import open_own_link
from langdebug.debugger.engine import Surroundings


@pytest.fixture
def surroundings(tmp_path):
    return Surroundings(str(tmp_path), environment())


@pytest.fixture
def open_link(surroundings):
    """A daemon in the test's own process, which saves starting `lang`."""
    return partial(open_own_link, create_engine, surroundings)
