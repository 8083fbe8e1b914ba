"""What version 1 of each format holds must open for good. The files in data/version_1 are never written again.

Golden files are covered by the shipped ones, and checkpoints in heavy/test_training.py.
"""

import json
import pathlib
import shutil

from support import assert_same_timestep

import framestep
from framestep import agents

STORED = pathlib.Path(__file__).parent / "data" / "version_1"


def test_a_stored_state_goes_on_as_the_run_that_it_came_from():
    settings = {"recipe": "sb3", "sticky_actions": 0.25, "resize_shape": (21, 20)}
    restored, played = framestep.make("qbert", **settings), framestep.make("qbert", seed=1, **settings)
    restored.set_state(json.loads((STORED / "state.json").read_text()))
    played.reset()
    for step in range(200):
        timestep = played.step(step % 6)
        if step >= 40:
            assert_same_timestep(restored.step(step % 6), timestep)


def test_a_stored_evaluation_is_resumed(tmp_path):
    path = shutil.copy(STORED / "evaluation.csv", tmp_path)
    result = agents.evaluate("random", path, games="alien", num_episodes=3, max_episode_frames=500, num_workers=1)
    stored = [float(row.split(",")[3]) for row in (STORED / "evaluation.csv").read_text().splitlines()[1:]]
    assert list(result.scores["alien"][:-1]) == stored
