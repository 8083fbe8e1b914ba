"""The example that needs Stable-Baselines3."""

import csv
import json
import math
import re
import zipfile

import pytest
from PIL import Image
from test_examples import run_example

pytestmark = pytest.mark.heavy


def test_ppo_trains_saves_and_draws_a_curve_of_whole_games(tmp_path):
    output = run_example(
        "ppo.py", "--steps=1024", "--evaluations=2", "--num_envs=2", f"--output={tmp_path / 'model.zip'}"
    )
    assert re.findall(r"total_timesteps +\| (\d+)", output) == ["256", "512", "768", "1024"]
    assert math.isfinite(float(re.search(r"policy_gradient_loss +\| (\S+)", output)[1]))
    assert float(re.search(r"approx_kl +\| (\S+)", output)[1]) > 0  # The update moved the policy.
    with zipfile.ZipFile(tmp_path / "model.zip") as archive:
        assert json.loads(archive.read("data"))["num_timesteps"] == 1024

    rows = list(csv.DictReader((tmp_path / "model.csv").read_text().splitlines()))
    assert [row["step"] for row in rows] == ["512", "512", "1024", "1024"]
    assert all(int(row["frames"]) > 450 for row in rows)  # A life without a hit lasts about 100 frames.
    assert Image.open(tmp_path / "model.png").width > 500
