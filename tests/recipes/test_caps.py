"""Whether a cap counts the frames that ALE plays during its own reset: 134 in Name This Game, and 8 in Air Raid."""

import itertools

import pytest
from gymnasium.wrappers import AtariPreprocessing, TimeLimit
from peers import raw_game

import framestep
from framestep import recipes


def play_to_the_cap(env):
    """The game's steps, and ALE's count of its frames."""
    env.reset()
    steps = next(step for step in itertools.count(1) if env.step(0)[3])
    return steps, env.unwrapped.ale.getEpisodeFrameNumber()


@pytest.mark.sample(every=3)
@pytest.mark.parametrize(("name", "frames"), [("iris", 400), ("seed_rl", 400), ("dqn_light", 400), ("rainbow", 266)])
def test_the_frames_of_each_game_whether_it_is_made_or_wrapped(name, frames):
    recipe = recipes.get(name, min_noops=1, max_noops=1, max_episode_frames=400)
    given = raw_game("name_this_game", full_action_space=recipe.full_action_space)
    for env in framestep.make_gymnasium("name_this_game", recipe=recipe), framestep.wrap(given, recipe=recipe):
        assert [play_to_the_cap(env)[1] - 134 for _ in range(2)] == [frames, frames]


def test_max_episode_steps_of_dqn_light_is_a_time_limit():
    limited = recipes.wrap_dqn_light(TimeLimit(raw_game("name_this_game"), 400))
    capped = recipes.wrap_dqn_light(raw_game("name_this_game"), max_episode_steps=400)
    assert play_to_the_cap(capped) == play_to_the_cap(limited) == (98, 534)


def test_wrap_counts_as_gymnasiums_own_wrapper_does():
    recipe = recipes.get("gymnasium", max_noops=0, max_episode_frames=400)
    envs = [
        AtariPreprocessing(raw_game("air_raid", 0.25, 400), noop_max=0),
        framestep.make_gymnasium("air_raid", recipe=recipe),
        framestep.wrap(raw_game("air_raid", 0.25), recipe=recipe),
    ]
    assert [play_to_the_cap(env) for env in envs] == [(98, 400)] * 3
