"""Each call in the table of docs/migrating.md, played as its library would play it, gives that library's run."""

import itertools

import dm_env
import migration_table
import numpy as np
import pytest
import recorded_runs
from peers import raw_game


def timestep_of(observation, reward, terminated, truncated, _):
    if not (terminated or truncated):
        return dm_env.transition(reward, observation)
    return dm_env.truncation(reward, observation, 0.0 if terminated else 1.0)


def reset_by_next_step(env, actions, seed):
    env.reseed(seed)
    yield env.reset()
    yield from map(env.step, actions)


def reset_by_caller(env, actions, seed):
    yield dm_env.restart(env.reset(seed=seed)[0])
    for action in actions:
        yield (timestep := timestep_of(*env.step(action)))
        if timestep.last():
            next(actions)  # A recorded run spends an action on each reset.
            yield dm_env.restart(env.reset()[0])


def reset_in_same_step(envs, actions, seed):
    yield dm_env.restart(envs.reset(seed=seed)[0][0])
    for action in actions:
        *results, infos = envs.step(np.full(envs.num_envs, action))
        yield (timestep := timestep_of(*(values[0] for values in results), infos))
        if timestep.last():
            next(actions)
            yield dm_env.restart(timestep.observation)


PLAYERS = {"Next step": reset_by_next_step, "The caller": reset_by_caller, "Same step": reset_in_same_step}
# How each library resets, and the recipe and game of a recorded run in which an episode ends early.
LIBRARIES = {
    "CleanRL": ("Same step", "cleanrl", "qbert"),
    "Tianshou": ("The caller", "tianshou", "qbert"),
    "RLlib": ("The caller", "rllib", "qbert"),
    "Acme": ("Next step", "acme", "pong"),
    "BBF": ("Same step", "bbf", "qbert"),
    "Rainbow, CURL": ("The caller", "rainbow", "frogger"),
    "SPR": ("Same step", "spr", "bank_heist"),
    "SEED RL": ("The caller", "seed_rl", "journey_escape"),
    "DreamerV3": ("Next step", "dreamerv3", "pong"),
    "DreamerV3 on Atari-100k": ("Next step", "dreamerv3_100k", "ms_pacman"),
    "DIAMOND": ("Same step", "diamond", "qbert"),
    "IRIS": ("The caller", "iris", "ms_pacman"),
}


def test_every_line_is_checked_and_names_its_librarys_way_to_reset():
    run_live = {"CleanRL on EnvPool": "Next step"}  # In heavy/test_heavy_peers.py.
    expected = {library: reset for library, (reset, *_) in LIBRARIES.items()} | run_live
    assert {library: line.reset for library, line in migration_table.LINES.items()} == expected


@pytest.mark.sample(every=7)
@pytest.mark.parametrize("library", LIBRARIES)
def test_a_line_as_printed_gives_its_librarys_run(library):
    reset, recipe, game = LIBRARIES[library]
    traces = [trace for trace in recorded_runs.TRACES if (trace["recipe"], trace["game"]) == (recipe, game)]
    trace = min(traces, key=lambda trace: len(trace["overrides"]))
    with_env = {"env": raw_game(game)} if "(env" in migration_table.LINES[library].call else {}
    env = migration_table.run(library, {"game": game, "num_envs": 2, **with_env}, **trace["overrides"])

    played, timesteps = PLAYERS[reset](env, iter(recorded_runs.actions(trace)), trace["seed"]), []
    while sum(timestep.first() for timestep in timesteps) < 2:
        block = list(itertools.islice(played, recorded_runs.BLOCK))
        assert block, "no episode ends in this run"
        timesteps += block
    env.close()
    recorded_runs.assert_reproduced(trace, timesteps)
