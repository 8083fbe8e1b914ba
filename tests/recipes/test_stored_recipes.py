"""What earlier releases stored of recipes, and under them, with what those releases made of it."""

import json
import lzma
import pathlib

import gymnasium
import pytest
from gymnasium.envs.registration import EnvSpec
from test_stored_formats import checksum

import framestep
from framestep import golden, processors, recipes, recordings
from framestep._internal.migrations.recipes import read_label
from framestep.recipes.catalog import BUILT_IN, from_old_differences

DATA = pathlib.Path(__file__).parents[1] / "data"
FOLDER = DATA / "f4cba89" / "recipes"


def by_case(lines):
    return {row["case"]: row for row in map(json.loads, lines.splitlines())}


D71C92F = by_case((DATA / "d71c92f" / "recipe_files.jsonl").read_text())
F4CBA89 = by_case(lzma.decompress((FOLDER / "recipes.jsonl.xz").read_bytes()))
PLAYED = [case for case in F4CBA89 if "state" in F4CBA89[case]]


def load(text, folder):
    (folder / "old.json").write_text(text)
    return recipes.get(folder / "old.json")


@pytest.mark.parametrize("case", D71C92F)
def test_a_file_gives_the_recipe_that_was_declared(case, tmp_path):
    recipe, declared = (
        load(D71C92F[case]["file"], tmp_path),
        eval(D71C92F[case]["repr"], vars(recipes) | vars(processors)),
    )
    assert (recipe, recipe.life_check) == (declared, declared.life_check)


@pytest.mark.sample(every=9)
@pytest.mark.parametrize("case", D71C92F)
def test_a_file_and_a_spec_play_as_they_did(case, tmp_path):
    env = framestep.make("breakout", recipe=load(D71C92F[case]["file"], tmp_path), seed=1)
    timesteps = [env.reset(), *(env.step(step % 4) for step in range(12))]
    assert checksum(timesteps) == D71C92F[case]["breakout"]
    if "spec" in D71C92F[case]:
        env = gymnasium.make(EnvSpec.from_json(D71C92F[case]["spec"]))
        assert (env.reset(seed=1)[0] == timesteps[0].observation).all()


@pytest.mark.parametrize("case", F4CBA89)
def test_a_file_a_label_and_a_golden_files_settings_keep_their_parts(case, tmp_path):
    row = F4CBA89[case]
    recipe = load(json.dumps(row["file"]), tmp_path)
    assert (repr(recipe.processor()), repr(recipe.wrappers)) == (row["pipeline"], row["wrappers"])
    assert from_old_differences(row["base"], row["settings"]) == recipe
    name, settings, opaque = read_label(row["label"])
    settings |= {field: getattr(recipe, field) for field in opaque} | {"name": name}
    assert from_old_differences(name if name in BUILT_IN else None, settings) == recipe
    recipe.save(tmp_path / "new.json")
    again = recipes.get(tmp_path / "new.json")
    assert (again, again.life_check) == (recipe, recipe.life_check)


@pytest.mark.sample(every=4)
@pytest.mark.parametrize("case", PLAYED)
def test_states_recordings_and_golden_files_keep_their_pixels(case):
    row = F4CBA89[case]
    env = framestep.make("space_invaders", recipe=row["file"])
    env.set_state(row["state"])
    assert checksum([env.step(step % 6) for step in range(20)]) == row["next_20"]
    (game,) = recordings.load(FOLDER / f"{case}.game.gz", unfinished=True)
    timesteps = [timestep for timestep, _ in game.steps()]
    unfinished = timesteps[-1]._replace(step_type=timesteps[-2].step_type, discount=1.0)
    assert checksum([*timesteps[:-1], unfinished]) == row["first_40"]
    assert golden.verify(FOLDER / f"{case}.golden.json")
