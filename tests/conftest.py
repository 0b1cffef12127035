import logging
import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from node.server.event_loop import new_event_loop
from tests.harness import IS_WINDOWS, Device, rebuilds


class _RebuildHandler(logging.Handler):
    """Hears the vaults that run inside the test's own process, which have no node.log."""

    def emit(self, record):
        if rebuilds.WARNING in (message := record.getMessage()):
            rebuilds.note(message)


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "rebuilds_index: the test makes a node throw its index away and rebuild it"
    )
    config.addinivalue_line("markers", "posix(reason): the test cannot run on Windows")
    logging.getLogger("lanes").addHandler(_RebuildHandler())


def pytest_runtest_setup(item):
    if IS_WINDOWS and (marker := item.get_closest_marker("posix")):
        pytest.skip(*marker.args)


if IS_WINDOWS:

    def pytest_asyncio_loop_factories():
        """Networks that run inside a test's own process need the loop that a node has."""
        return {"node": new_event_loop}


@pytest.fixture(autouse=True)
def _only_expected_rebuilds(request):
    """A marked test must cause a rebuild, so that rewording the warning cannot blind this check."""
    yield
    warnings = rebuilds.take()
    if request.node.get_closest_marker("rebuilds_index"):
        assert warnings, f"the test is marked rebuilds_index, but nothing said {rebuilds.WARNING!r}"
    else:
        assert not warnings, "an index was rebuilt: fix the cause, or mark the test rebuilds_index"


@pytest.fixture(scope="session")
def shared():
    """The folder of public samples and benchmarks, which the project does not ship."""
    folder = os.environ.get("MEMLANE_SHARED")
    if not folder:
        pytest.skip("set MEMLANE_SHARED to the folder of public samples")
    return Path(folder)


@contextmanager
def _devices_in(folder):
    made = []

    def make(name="laptop", **options):
        made.append(Device(folder, name, **options))
        return made[-1]

    yield make
    for each in made:
        each.kill()


@pytest.fixture
def device(tmp_path):
    """Makes devices: `device("a", MEMLANE_WATCH="0")`. Their nodes end with the test."""
    with _devices_in(tmp_path) as make:
        yield make


@pytest.fixture(scope="module")
def devices(tmp_path_factory):
    """Like `device`, for nodes that the tests of a module share."""
    with _devices_in(tmp_path_factory.mktemp("module")) as make:
        yield make


@pytest.fixture(scope="module")
def laptop(devices):
    made = devices("laptop")
    made.call("status")
    return made
