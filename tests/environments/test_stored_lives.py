"""What the release d71c92f stored under each rule for lives, and under a cap that it left to ALE, still opens."""

import json
import pathlib
import zlib

import numpy as np
import pytest

import framestep
from framestep import golden, recipes

STORED = pathlib.Path(__file__).parents[1] / "data" / "d71c92f" / "protocols"


def rows(name):
    return [json.loads(line) for line in (STORED / name).read_text().splitlines()]


def checksum(timesteps):
    total = 0
    for *numbers, observation in timesteps:
        for part in (*numbers, *(observation if isinstance(observation, tuple) else [observation])):
            total = zlib.crc32(np.ascontiguousarray(-1 if part is None else part).tobytes(), total)
    return total


@pytest.mark.sample(every=7)
@pytest.mark.parametrize("row", rows("lives.jsonl"), ids=lambda row: f"{row['recipe']}, {row['moment']}")
def test_a_state_from_around_a_lost_life_goes_on_alike(row):
    game = recipes.get(row["recipe"], sticky_actions=0.25).environment("breakout")
    assert checksum([game.set_state(row["state"])]) == row["latest"]
    frames = range(row["frames"], row["frames"] + 300)
    assert checksum(game.step(frame // 4 % 4) for frame in frames) == row["next_300_frames"]


def test_every_named_rule_has_a_stored_state():
    assert {row["rule"] for row in rows("lives.jsonl")} == set(recipes.declarations.LIFE_RULES)


@pytest.mark.sample(every=4)
@pytest.mark.parametrize("row", rows("caps.jsonl"), ids=lambda row: f"{row['recipe']}, step {row['steps']}")
def test_a_state_from_under_ales_cap_goes_on_to_the_corrected_one(row):
    env = framestep.make("name_this_game", recipe=row["recipe"], min_noops=1, max_noops=1, max_episode_frames=400)
    assert checksum([env.set_state(row["state"])]) == row["latest"]
    assert checksum(env.step(0) for _ in range(20)) == row["next_20_steps"]
    while not env.step(0).last():
        pass
    assert env.tally.frames == 400


def test_a_vectors_state_of_iris_goes_on_alike():
    (stored,) = rows("iris_vector.json")
    envs = framestep.make_vector("breakout", 2, recipe="iris", num_workers=0)
    envs.set_state(stored["state"])
    assert checksum(envs.step(np.full(2, step % 4))[:4] for step in range(20)) == stored["next_20_steps"]
    envs.close()


def test_a_recipe_file_of_iris_keeps_the_cap_that_it_was_saved_with():
    assert recipes.get(STORED / "iris_recipe.json") == recipes.get("iris", cap_counts_reset=True)


@pytest.mark.sweep
def test_a_golden_file_of_iris_verifies():
    verdict = golden.verify(STORED / "iris_golden.json")
    assert verdict, verdict
