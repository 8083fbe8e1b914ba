"""Every recipe reproduces runs recorded from its reference library. data/traces.json says where they came from."""

import hashlib
import json
import pathlib
import zlib

import numpy as np
import pytest

import framestep
from framestep import recipes

DATA = json.loads((pathlib.Path(__file__).parents[1] / "data" / "traces.json").read_text())
BLOCK = DATA["timesteps_per_digest"]


def line(timestep, recipe):
    numbers = ["-" if value is None else f"{value + 0.0:.6g}" for value in timestep[1:3]]
    # The references show an old picture at an episode's end. Only dqn_zoo follows its own there.
    compared = recipe == "dqn_zoo" or not timestep.last()
    picture = f"{zlib.crc32(timestep.observation.tobytes()):08x}" if compared else "-"
    return " ".join(["FML"[timestep.step_type], *numbers, picture])


def name(trace):
    return "-".join([trace["recipe"], trace["game"], *trace["overrides"]])


@pytest.mark.sample(every=12)
@pytest.mark.parametrize("trace", DATA["traces"], ids=name)
def test_recipe_reproduces_the_recorded_run(trace):
    with framestep.make(trace["game"], recipe=trace["recipe"], seed=trace["seed"], **trace["overrides"]) as env:
        assert env.action_spec().num_values == trace["num_actions"]
        first = env.reset()
        assert list(first.observation.shape) == trace["shape"]
        actions = np.random.RandomState(trace["seed"]).randint(trace["num_actions"], size=trace["steps"])
        lines = [line(first, trace["recipe"]), *(line(env.step(action), trace["recipe"]) for action in actions)]

    for start, recorded in zip(range(0, len(lines), BLOCK), trace["digests"].split(), strict=True):
        digest = hashlib.sha256("\n".join(lines[start : start + BLOCK]).encode()).hexdigest()
        assert digest[:12] == recorded, f"the first difference is in timesteps {start} to {start + BLOCK - 1}"


def test_every_recipe_has_a_recorded_run():
    assert {trace["recipe"] for trace in DATA["traces"]} == set(recipes.names()) - {
        "envpool_lives"
    }  # That one is run live.
