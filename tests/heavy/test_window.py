"""`render_mode="human"` on a virtual X display, whose pixels are read from the X server."""

import shutil
import subprocess

import pytest
from support import run_python

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(not shutil.which("Xvfb"), reason="needs Debian's xvfb")]

WATCH = """
import os, sys, time, warnings
import framestep, gymnasium, numpy as np
from PIL import ImageGrab

os.environ.update(DISPLAY=sys.argv[1], SDL_VIDEODRIVER="x11", SDL_VIDEO_WINDOW_POS="0,0")
warnings.filterwarnings("error", module="gymnasium")
env = {}
assert type(env) is gymnasium.wrappers.HumanRendering and env.render_mode == "human"
env.reset(seed=1)
for _ in range(8):
    env.step(1)
deadline = time.monotonic() + 30
while not np.array_equal(ImageGrab.grab((0, 0, 160, 210), xdisplay=sys.argv[1]), env.unwrapped.render()):
    assert time.monotonic() < deadline, "the window does not show the game"
    env.step(1)
env.close()
"""


@pytest.fixture(scope="module")
def display():
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "320x240x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield f":{int(server.stdout.readline())}"
        server.terminate()


@pytest.mark.parametrize(
    "making",
    [
        "framestep.make_gymnasium('breakout', render_mode='human')",
        "gymnasium.make(framestep.make_gymnasium('breakout').spec, render_mode='human')",
        "gymnasium.make(gymnasium.make('framestep.registration:framestep/breakout', render_mode='human').spec)",
    ],
)
def test_a_window_shows_the_game(making, display):
    result = run_python(WATCH.format(making), display)
    assert result.returncode == 0, result.stderr
