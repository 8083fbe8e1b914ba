"""Recipe files and Gymnasium specs that the release d71c92f wrote, with what it made of them."""

import json
import pathlib

import gymnasium
import pytest
from gymnasium.envs.registration import EnvSpec
from test_stored_formats import checksum

import framestep
from framestep import recipes
from framestep.agents.labels import recipe_label

SAMPLES = pathlib.Path(__file__).parents[1] / "data" / "d71c92f" / "recipe_files.jsonl"
STORED = {row["case"]: row for row in map(json.loads, SAMPLES.read_text().splitlines())}


def load(case, folder):
    (folder / "old.json").write_text(STORED[case]["file"])
    return recipes.get(folder / "old.json")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", STORED)
def test_a_stored_file_opens_whole_and_is_written_alike(case, tmp_path):
    recipe = load(case, tmp_path)
    assert (repr(recipe), recipe_label(recipe)) == (STORED[case]["repr"], STORED[case]["label"])
    recipe.save(tmp_path / "new.json")
    assert (tmp_path / "new.json").read_text() == STORED[case]["file"]


@pytest.mark.sample(every=6)
@pytest.mark.parametrize("case", STORED)
def test_a_stored_file_plays_as_it_did(case, tmp_path):
    env = framestep.make("breakout", recipe=load(case, tmp_path), seed=1)
    assert checksum([env.reset(), *(env.step(step % 4) for step in range(12))]) == STORED[case]["breakout"]


@pytest.mark.sample(every=6)
@pytest.mark.parametrize("case", [case for case in STORED if "spec" in STORED[case]])
def test_a_stored_spec_gives_its_recipe(case, tmp_path):
    env = gymnasium.make(EnvSpec.from_json(STORED[case]["spec"]))
    expected = framestep.make("breakout", recipe=load(case, tmp_path), seed=1).reset().observation
    assert (env.reset(seed=1)[0] == expected).all()
