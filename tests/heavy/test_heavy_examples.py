"""The example that needs Stable-Baselines3."""

import json
import math
import re
import zipfile

import pytest
from test_examples import games_in, run_example

pytestmark = pytest.mark.heavy


def test_ppo_trains_saves_and_reports_whole_games(tmp_path):
    output = run_example("ppo.py", "--steps=512", "--num_envs=2", f"--output={tmp_path / 'model.zip'}")
    assert re.findall(r"total_timesteps +\| (\d+)", output) == ["256", "512"]
    assert math.isfinite(float(re.search(r"policy_gradient_loss +\| (\S+)", output)[1]))
    assert float(re.search(r"approx_kl +\| (\S+)", output)[1]) > 0  # The update moved the policy.
    with zipfile.ZipFile(tmp_path / "model.zip") as archive:
        assert json.loads(archive.read("data"))["num_timesteps"] == 512

    games = games_in(output)
    assert len(games) == 2
    # A life without a hit lasts about 100 frames, so these are all five.
    assert all(score >= 0 and frames > 450 for score, frames in games)
