"""The packages of the trial, the one-line bug that each gets, and the calls that find it."""

from dataclasses import dataclass

_PYTEST = "pytest==8.4.2"
_GREENLET = "greenlet==3.2.4"
_TRIO_NEEDS = ("attrs==25.4.0", "sortedcontainers==2.4.0", "idna==3.11", "outcome==1.3.0.post0", "sniffio==1.3.1")
_TRIO_TESTS = "-p trio._tests.pytest_plugin --skip-optional-imports trio/_tests/test_sync.py"

_CRAWLER = """\
from gevent import monkey

monkey.patch_all()

import time

from gevent.pool import Pool


def crawl(pages):
    pool = Pool(2)
    for page in pages:
        pool.spawn(time.sleep, 0.01)
    pool.join()


def heartbeat():
    while True:
        time.sleep(60)


Pool().spawn(heartbeat)
crawl(range(5))
"""


@dataclass(frozen=True)
class Call:
    """What follows `lang`, and the evidence that its answer must hold."""

    arguments: str
    shows: tuple[str, ...]


@dataclass(frozen=True)
class Bug:
    summary: str
    file: str
    function: str
    right: str
    wrong: str
    calls: tuple[Call, ...]
    # A user's program that meets the bug, written as app.py.
    program: str = ""


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    python: str
    # The folder that holds the package in its source archive. None takes the wheel, which has the tests too.
    source_folder: str | None
    needs: tuple[str, ...]
    # What follows `python`.
    suite: str
    # A much-called function, for a breakpoint whose condition is false.
    busy: str
    bug: Bug


PACKAGES = (
    Package(
        *("click", "8.1.8", "3.11", "src", (_PYTEST,)),
        suite="-m pytest tests/test_types.py tests/test_options.py tests/test_commands.py tests/test_testing.py",
        busy="Context.__init__",
        bug=Bug(
            "a range checks the wrong end's openness",
            *("src/click/types.py", "_NumberRangeBase.convert"),
            *("operator.ge if self.max_open else", "operator.ge if self.min_open else"),
            (
                Call("test tests/test_types.py", ("_NumberRangeBase.convert(", "max_open=True", "-> 5")),
                Call(
                    "snapshot -b 'src/click/types.py:/if self.clamp:/ if self.max_open' -m pytest tests/test_types.py",
                    ("rv = 5", "gt_max = False", "if self.min_open else operator.gt"),
                ),
            ),
        ),
    ),
    Package(
        *("django", "5.2.7", "3.12", ".", ("asgiref==3.10.0", "sqlparse==0.5.3")),
        suite="tests/runtests.py pagination basic test_client --parallel 1",
        busy="QuerySet.filter",
        bug=Bug(
            "the paginator adds its orphans",
            *("django/core/paginator.py", "Paginator.num_pages"),
            *("max(1, self.count - self.orphans)", "max(1, self.count + self.orphans)"),
            (
                Call(
                    "snapshot tests/runtests.py pagination --parallel 1",
                    ("test failed", "9 != 11", "Page(object_list=[], number=11"),
                ),
                Call(
                    "snapshot -b 'django/core/paginator.py:/return ceil/ if self.orphans'"
                    " tests/runtests.py pagination --parallel 1",
                    ("self.count + self.orphans", "hits = 11"),
                ),
            ),
        ),
    ),
    Package(
        *("pandas", "2.3.3", "3.12", None),
        (
            _PYTEST,
            "numpy==2.3.4",
            "hypothesis==6.142.4",
            "python-dateutil==2.9.0.post0",
            "pytz==2025.2",
            "tzdata==2025.2",
        ),
        suite="-m pytest pandas/tests/reshape/test_cut.py",
        busy="Series.__init__",
        bug=Bug(
            "cut() searches from the wrong side",
            *("pandas/core/reshape/tile.py", "_bins_to_cuts"),
            *('= "left" if right else "right"', '= "right" if right else "left"'),
            (
                Call(
                    "test -x pandas/tests/reshape/test_cut.py", ("in test_simple", "[2, 2, 2, 2, 2]", "_bins_to_cuts(")
                ),
                Call(
                    "snapshot -b 'pandas/core/reshape/tile.py:/ids = ensure_platform_int/'"
                    " -m pytest pandas/tests/reshape/test_cut.py::test_simple",
                    ("right = True", "side = 'right'", "Index(dtype=int64, [1, 1, 1, 1, 1])"),
                ),
            ),
        ),
    ),
    Package(
        *("sqlalchemy", "2.0.44", "3.13", "lib", (_PYTEST, _GREENLET, "typing-extensions==4.15.0")),
        suite="-m pytest test/ext/test_orderinglist.py test/base/test_concurrency_py3k.py test/orm/test_bundle.py",
        busy="Connection.execute",
        bug=Bug(
            "an ordering list does not renumber",
            *("lib/sqlalchemy/ext/orderinglist.py", "OrderingList.reorder"),
            *("self._order_entity(index, entity, True)", "self._order_entity(index, entity, False)"),
            (
                Call("test test/ext/test_orderinglist.py -k test_insert", ("position == 3", "OrderingList([")),
                Call(
                    "snapshot -b 'OrderingList._order_entity if entity.position not in (None, index)'"
                    " -m pytest test/ext/test_orderinglist.py -k test_insert",
                    ("reorder = False", "self._order_entity(index, entity, False)"),
                ),
            ),
        ),
    ),
    Package(
        *("trio", "0.31.0", "3.14", None, (_PYTEST, *_TRIO_NEEDS)),
        suite=f"-m pytest {_TRIO_TESTS} trio/_tests/test_channel.py",
        busy="Runner.reschedule",
        bug=Bug(
            "a semaphore wakes nobody",
            *("trio/_sync.py", "Semaphore.release"),
            *("== 0\n            self._lot.unpark(count=1)", "== 0\n            self._lot.unpark(count=0)"),
            (
                Call(f"test --timeout 3 {_TRIO_TESTS}", ("still running after 3 s", "test_Semaphore", "do_acquire")),
                Call(
                    f"snapshot -b 'ParkingLot.unpark if self._parked' -m pytest {_TRIO_TESTS}::test_Semaphore",
                    ("count = 0", "in release: self._lot.unpark(count=0)"),
                ),
            ),
        ),
    ),
    Package(
        *("gevent", "25.9.1", "3.11", None, (_GREENLET, "zope.event==6.0", "zope.interface==8.0.1")),
        suite="-m gevent.tests.test__pool TestCoroutinePool PoolBasicTests TestErrorInIterator",
        busy="Group.add",
        bug=Bug(
            "a pool never frees a slot",
            *("gevent/pool.py", "Pool._discard"),
            "Group._discard(self, greenlet)\n        self._semaphore.release()",
            "Group._discard(self, greenlet)\n        self._semaphore.release",
            (
                Call("snapshot --timeout 10 app.py", ("greenlet-main", "_semaphore.acquire", "greenlets=set()")),
                Call("snapshot -b Pool._discard app.py", ("self._semaphore.release\n",)),
            ),
            program=_CRAWLER,
        ),
    ),
    Package(
        *("jinja2", "3.1.6", "3.12", "src"),
        (_PYTEST, "pytest-xdist==3.8.0", "pytest-cov==7.0.0", "coverage==7.11.0", "markupsafe==3.0.3"),
        suite="-m pytest -n 2 --cov=jinja2 tests/test_filters.py",
        busy="Environment.compile",
        bug=Bug(
            "batch pads by the wrong length, under xdist and coverage",
            *("src/jinja2/filters.py", "do_batch"),
            *("(linecount - len(tmp))", "(linecount - len(value))"),
            (
                Call(
                    "test -n 2 --cov=jinja2 tests/test_filters.py",
                    ("test_batch", "[9, 'X', 'X']", "do_batch(value=", "(linecount - len(value))"),
                ),
                Call(
                    "snapshot -b 'src/jinja2/filters.py:/tmp += [fill_with]/' -e 'linecount - len(value)'"
                    " -m pytest -n 2 --cov=jinja2 tests/test_filters.py -k test_batch",
                    ("linecount - len(value) = -7", "tmp = [9]"),
                ),
            ),
        ),
    ),
)
