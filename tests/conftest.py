import collections
import importlib.util
import os
import sys

import pytest

from framestep.processors._engine import kernels

os.environ.setdefault("NUMBA_DISABLE_JIT", "1")  # Tianshou would compile for half a minute as it is imported.


def pytest_addoption(parser):
    parser.addoption("--native-module", help="Test this build of the kernels, such as a sanitized one.")


def pytest_configure(config):
    if path := config.getoption("--native-module"):
        spec = importlib.util.spec_from_file_location("framestep.processors._engine._native", path)
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])
        kernels.variants.cache_clear()


def pytest_generate_tests(metafunc):
    if "variant" in metafunc.fixturenames:
        metafunc.parametrize("variant", list(kernels.variants()), indirect=True)


@pytest.fixture
def variant(request, monkeypatch):
    """Runs the test once on each kernel variant that this machine has."""
    monkeypatch.setenv(kernels.ENVIRONMENT_VARIABLE, request.param)
    kernels.kernel_variant.cache_clear()
    yield request.param
    kernels.kernel_variant.cache_clear()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a test marked `sample(every=n)`, every n-th case stays in `make test`, and the others become sweeps."""
    seen = collections.Counter()
    for item in items:
        if marker := item.get_closest_marker("sample"):
            test = item.nodeid.partition("[")[0]
            if seen[test] % marker.kwargs["every"]:
                item.add_marker(pytest.mark.sweep)
            seen[test] += 1
