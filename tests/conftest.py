import os
import signal
import sys

import pytest
from support import CACHE, VERSIONS, Agent, find_python, write_program

# Without `--slow`, a test runs on the first of these that it is for and that the machine has.
_PREFERRED = ("3.13", "{}.{}".format(*sys.version_info), *reversed(VERSIONS))


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the slow tests, and each on every interpreter")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--slow"):
        return
    quick = [each for each in items if not each.get_closest_marker("slow") and "libraries" not in each.fixturenames]
    versions = {each: each.callspec.params.get("version") for each in quick if hasattr(each, "callspec")}
    offered = {(each.function, version) for each, version in versions.items()}
    present = [version for version in _PREFERRED if find_python(version)]

    def is_chosen(item):
        best = next((each for each in present if (item.function, each) in offered), None)
        return versions.get(item) not in VERSIONS or best in (None, versions[item])

    chosen = list(filter(is_chosen, quick))
    config.hook.pytest_deselected(items=list({*items} - {*chosen}))
    items[:] = chosen


def pytest_configure():
    # A shell starts background jobs with SIGINT ignored, and every process of the tests would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_report_header():
    lacking = [version for version in VERSIONS if not find_python(version)]
    found = [version for version in VERSIONS if find_python(version)]
    return f"interpreters: {', '.join(found)}; lacking: {', '.join(lacking) or 'none'}"


def _interpreter(version):
    path = find_python(version)
    if path is None:
        if version in os.environ.get("LANG_TEST_REQUIRE", "").split():
            pytest.fail(f"CPython {version} is required and was not found")
        pytest.skip(f"CPython {version} was not found")
    return path


@pytest.fixture(params=VERSIONS)
def version(request):
    """Each version of CPython. Narrow it with `@pytest.mark.parametrize("version", [...])`."""
    return request.param


@pytest.fixture
def python(version):
    return _interpreter(version)


@pytest.fixture
def libraries(version):
    """A virtual environment with Django, pandas and the like. There is one for 3.11 and one for 3.13."""
    folder = CACHE / "libraries" / version
    if not (folder / "requirements.txt").exists():
        if "libraries" in os.environ.get("LANG_TEST_REQUIRE", "").split():
            pytest.fail(f"The libraries for {version} are required and were not found")
        pytest.skip("`.ci/install-libraries` installs the frameworks that this test debugs")
    return folder


@pytest.fixture(scope="session")
def _shared_agent():
    with Agent() as agent:
        yield agent


@pytest.fixture
def agent(_shared_agent, request):
    """A daemon with no sessions. Tests share the process, because starting it costs more than most of them."""
    if _shared_agent.process.poll() is not None:
        _shared_agent.__init__()
    failures = request.session.testsfailed
    yield _shared_agent
    if request.session.testsfailed > failures:  # Replies may be left unread.
        _shared_agent.__exit__()
        return
    for row in _shared_agent("sessions")["sessions"]:
        _shared_agent("quit", session=row["session"])


@pytest.fixture
def launch(agent, tmp_path):
    """Writes source to `app.py`, launches it with the given fields, and gives the first state."""

    def launch(source, breaks=(), **fields):
        write_program(tmp_path, source)
        return agent("launch", program="app.py", cwd=str(tmp_path), **{"break": list(breaks)}, **fields)

    return launch
