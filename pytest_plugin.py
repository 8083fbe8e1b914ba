"""The `framestep_golden` fixture.

pytest loads this module in every project that has framestep installed, so it imports nothing heavy until the
fixture is used, uses nothing that pytest 6 lacks, and has `framestep` in each name that it registers.
"""

from __future__ import annotations

import os
import pathlib
import shlex
from collections.abc import Callable
from typing import Any

import pytest

_UPDATE = "--framestep-update"


def pytest_addoption(parser: pytest.Parser) -> None:
    text = "Record the framestep golden files that are missing or differ, instead of failing."
    parser.getgroup("framestep").addoption(_UPDATE, action="store_true", help=text)


@pytest.fixture(scope="session")
def _framestep_settled() -> set[pathlib.Path]:
    """The golden files that a test has passed with in this run. No update may replace them."""
    return set()


@pytest.fixture
def framestep_golden(request: pytest.FixtureRequest, _framestep_settled: set[pathlib.Path]) -> Callable[..., None]:
    """Fails unless a pipeline gives the hashes in a golden file: `framestep_golden("pong.json", my_pipeline)`.

    It takes the arguments of `framestep.golden.record` except `overwrite`. A relative path starts at the test's folder.
    """
    from .golden import configuration, file_format, verifying

    folder, settled = pathlib.Path(request.module.__file__).parent, _framestep_settled

    def check(path: str | os.PathLike[str], pipeline: Any = None, **settings: Any) -> None:
        __tracebackhide__ = True
        file, wanted = folder / os.path.expanduser(path), configuration.configure(pipeline, **settings)
        try:
            recorded = file_format.read(file)
        except FileNotFoundError:
            problem = f"{file} does not exist.\nTo record it, run"
        except file_format.OtherFormat as error:
            pytest.fail(str(error), pytrace=False)
        except ValueError as error:
            problem = f"{error}.\nTo record it again, run"
        else:
            if recorded.configuration.steps != wanted.steps:
                difference = f"{file} holds {recorded.configuration.steps} steps, not {wanted.steps}"
            elif verdict := verifying.check(str(file), recorded, wanted):
                settled.add(file.resolve())
                return
            else:
                difference = verdict.report
            problem = f"{difference}\nIf the change is intended, run"

        if not request.config.getoption(_UPDATE):
            test = shlex.quote(str(request.config.cwd_relative_nodeid(request.node.nodeid)))
            pytest.fail(f"{problem}: pytest {_UPDATE} {test}", pytrace=False)
        if file.resolve() in settled:
            pytest.fail(f"another test holds a different pipeline against {file}: give each its own", pytrace=False)
        file.parent.mkdir(parents=True, exist_ok=True)
        verifying.record(file, pipeline, overwrite=True, **settings)
        settled.add(file.resolve())

    return check
