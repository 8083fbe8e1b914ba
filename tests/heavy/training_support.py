"""What the tests of training share."""

import pytest

from framestep.agents.dqn import training

DRAW_CURVE = training._draw_curve


@pytest.fixture(autouse=True, scope="module")
def no_curves():
    """Drawing takes longer than a whole run of these tests, so only the tests of the figure do it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "_draw_curve", lambda *_: None)
        yield
