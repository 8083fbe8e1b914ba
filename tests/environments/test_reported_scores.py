"""What `info` tells beside the recipe's rewards: raw rewards, whole games and the console's RAM."""

import gymnasium
import numpy as np
import pytest
from support import ScriptedGame

import framestep
from framestep import environments, processors


@pytest.mark.sweep
def test_raw_rewards_are_those_of_the_recipe_without_its_rule():
    clipped, raw = (framestep.make_gymnasium("qbert", recipe="sb3", reward_rule=rule) for rule in ("sign", None))
    assert clipped.reset(seed=1)[1]["raw_reward"] == raw.reset(seed=1)[1]["raw_reward"] == 0
    rewards = set()
    for action in np.random.RandomState(0).randint(6, size=200):
        (_, reward, terminated, _, info), expected = clipped.step(action), raw.step(action)[1]
        assert info["raw_reward"] == expected
        rewards.add((reward, expected))
        if terminated:
            clipped.reset(), raw.reset()
    assert rewards >= {(0, 0), (1, 25)}


def scripted(game, **options):
    lives = environments.EpisodicLife(environments.FromGymnasium(game), num_frames=4)
    return environments.ToGymnasium(environments.ProcessedEnvironment(lives, processors.atari()), **options)


def statistics_of(env, num_steps):
    infos = [env.reset()[1]]
    for _ in range(num_steps):
        *_, terminated, truncated, info = env.step(0)
        infos += [info, env.reset()[1]] if terminated or truncated else [info]
    return [info["episode"] for info in infos if "episode" in info]


@pytest.mark.parametrize("truncates", [False, True])
@pytest.mark.parametrize(("length", "steps"), [(20, 4), (10, 2)], ids=["in a step", "in the reset after a lost life"])
def test_episode_statistics_are_raw_and_for_whole_games(length, steps, truncates):
    game = ScriptedGame(length, truncates, lives=lambda frame: 3 - (frame > 5), reward=lambda frame: 5.0)
    games = statistics_of(scripted(game, episode_statistics=True), 2 * steps)
    assert [(game["r"], game["l"]) for game in games] == [(5 * length, steps)] * 2
    assert all(game.keys() == {"r", "l", "t"} and 0 < game["t"] < 60 for game in games)


def test_episode_statistics_and_ram_are_off_by_default():
    env = framestep.make_gymnasium("pong", max_noops=0, max_episode_frames=4)
    env.reset()
    assert env.step(0)[4].keys() == {"lives", "discount", "raw_reward", "game"}


def test_ram_is_the_consoles_and_is_not_written_again():
    env = gymnasium.make(framestep.make_gymnasium("breakout", ram=True).spec)
    first = env.reset(seed=0)[1]["ram"]
    kept = first.copy()
    ram = [env.step(1)[4]["ram"] for _ in range(5)][-1]
    np.testing.assert_array_equal(ram, env.unwrapped.ale.getRAM(), strict=True)
    assert (ram.shape, ram[57]) == ((128,), 5)  # Breakout keeps its lives there.
    assert np.array_equal(first, kept) and not np.array_equal(first, ram)


def test_ram_needs_a_console():
    with pytest.raises(ValueError, match="ram=True needs an Atari game"):
        scripted(ScriptedGame(), ram=True)
