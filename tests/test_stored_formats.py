"""What each version of a format holds must open for good. The files in data/ are never written again.

Their checksums were taken by the release that wrote them. Score files and checkpoints have tests of their own.
"""

import json
import pathlib
import zlib

import numpy as np
import pytest
import stored_states
from support import assert_same_timestep

import framestep
from framestep import golden, processors, recipes

STORED = pathlib.Path(__file__).parent / "data" / "version_1"
RECIPE_STATES = {
    row["recipe"]: row for row in map(json.loads, (STORED / "recipe_states.jsonl").read_text().splitlines())
}
VERSION_2 = [json.loads(line) for line in (STORED.parent / "version_2" / "states.jsonl").read_text().splitlines()]


def checksum(results):
    total = 0
    for result in results:
        for part in result:
            total = zlib.crc32(np.ascontiguousarray(-1.0 if part is None else part, np.float64).tobytes(), total)
    return total


def test_a_stored_state_goes_on_as_the_run_that_it_came_from():
    settings = {"recipe": "sb3", "sticky_actions": 0.25, "resize_shape": (21, 20)}
    restored, played = framestep.make("qbert", **settings), framestep.make("qbert", seed=1, **settings)
    restored.set_state(json.loads((STORED / "state.json").read_text()))
    played.reset()
    for step in range(70):
        timestep = played.step(step % 6)
        if step >= 40:
            assert_same_timestep(restored.step(step % 6), timestep)


@pytest.mark.sample(every=23)
@pytest.mark.parametrize("name", RECIPE_STATES)
def test_a_game_and_a_pipeline_stored_in_mid_repeat_go_on(name):
    stored, recipe = RECIPE_STATES[name], recipes.get(name, sticky_actions=0.25)
    game, pipeline = recipe.environment(stored["game"]), recipe.processor()
    game.set_state(stored["environment"])
    pipeline.set_state(stored["processor"])
    outputs = (pipeline(game.step(frame // 8 % 4)) for frame in range(stored["frames"], stored["frames"] + 400))
    assert checksum(filter(None, outputs)) == stored["next_400_frames"]


@pytest.mark.sample(every=23)
@pytest.mark.parametrize("name", RECIPE_STATES)
def test_a_stored_environment_of_each_recipe_goes_on(name):
    stored = RECIPE_STATES[name]
    env = framestep.make(stored["game"], recipe=name, sticky_actions=0.25)
    assert checksum([env.set_state(stored["made"])]) == stored["latest"]
    assert checksum(env.step(step % 4) for step in range(100)) == stored["next_100_steps"]


@pytest.mark.sample(every=2)
@pytest.mark.parametrize("num_workers", [0, 2])
def test_a_stored_vector_environment_goes_on(num_workers):
    stored = json.loads((STORED / "vector_state.json").read_text())
    settings = {"recipe": "sb3", "sticky_actions": 0.25, "resize_shape": (42, 40), "num_workers": num_workers}
    envs = framestep.make_vector(["breakout", "qbert"], 3, **settings)
    assert checksum([[envs.set_state(stored["state"])]]) == stored["latest"]
    assert checksum(envs.step([step % 6] * 3)[:4] for step in range(100)) == stored["next_100_steps"]
    envs.close()


@pytest.mark.sample(every=3)
@pytest.mark.parametrize("row", VERSION_2, ids=lambda row: f"{row['game']}-{row['recipe']}")
def test_a_stored_state_of_version_2_goes_on(row):
    env = framestep.make_gymnasium(row["game"], recipe=row["recipe"], sticky_actions=0.25)
    assert row["state"]["version"] == 2
    assert checksum([[env.set_state(row["state"])]]) == row["latest"]
    assert checksum(env.step(step % 4)[:4] for step in range(20)) == row["next_20_steps"]


@pytest.mark.sample(every=9)
@pytest.mark.parametrize(
    "row",
    [row for release in ("d71c92f", "f4cba89") for row in stored_states.read(f"{release}/states.jsonl.xz")],
    ids=lambda row: f"{row['case']}, version {row['state']['version']}",
)
def test_a_state_of_a_release_goes_on(row):
    subject = stored_states.CASES[row["case"]][0](2)
    subject.set_state(row["state"])
    assert stored_states.play(subject, stored_states.NUM_STEPS) == row["next"]


def test_a_state_from_when_gray_method_left_gray_in_its_place_opens_under_that_order_alone():
    (row,) = stored_states.read("f4cba89/gray_method_state.jsonl.xz")
    recipe = recipes.get("cleanrl", resize_shape=(21, 20))
    with pytest.raises(ValueError, match="does not fit"):
        framestep.make("qbert", recipe=recipe, gray_method="emulator").set_state(row["state"])
    env = framestep.make("qbert", recipe=recipe.replace_stage("Grayscale", processors.Grayscale("emulator")))
    env.set_state(row["state"])
    assert stored_states.play(env, 20) == row["next"]


def hide_score(timestep):
    picture = timestep.observation.copy()
    picture[:10] = 0
    return timestep._replace(observation=picture)


def own_pipeline():
    stages = processors.atari()
    return processors.Sequential(*stages[:6], hide_score, *stages[6:], processors.ScaleToFloat())


@pytest.mark.sweep
@pytest.mark.parametrize(("name", "pipeline"), [("custom", None), ("overrides", None), ("own_pipeline", own_pipeline)])
def test_a_stored_golden_file_verifies_stage_by_stage(name, pipeline):
    assert str(golden.verify(STORED / f"golden_{name}.json", pipeline)).endswith(": ok")
