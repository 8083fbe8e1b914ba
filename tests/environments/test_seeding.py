"""A seed restores the first load, and a new environment takes over an unused console. Plain ale-py is the reference."""

import gc
import os
import random
import weakref
import zlib

import ale_py
import numpy as np
import pytest
from ale_py import roms
from support import play, run_python

import framestep
from framestep import environments
from framestep.environments.emulator import console, history, snapshots

PECULIAR = ("berzerk", "qbert")  # Their loads draw random numbers, or leave a frame unfinished.
ROUND = int(os.environ.get("SEEDING_ROUND", 0))  # Another number gives each game other settings.


@pytest.fixture
def loads(monkeypatch):
    """Grows by one with each real load. No console is idle at first."""
    gc.collect()
    monkeypatch.setattr(console, "_idle", type(console._idle)(maxlen=console.MAX_IDLE))
    counted, create = [], snapshots.GameSnapshots.__init__
    monkeypatch.setattr(snapshots.GameSnapshots, "__init__", lambda *given: counted.append(create(*given)))
    return counted


def plain(game, seed, sticky_actions=0.0, seeding="gymnasium", mode=None, difficulty=None):
    ale = ale_py.ALEInterface()
    ale.setFloat("repeat_action_probability", sticky_actions)
    if seeding == "gymnasium":
        ale.setInt("random_seed", np.random.SeedSequence(seed).generate_state(2).astype(np.int32)[1])
    else:
        ale.setInt("random_seed", np.random.default_rng(seed).integers(2**31))
    ale.loadROM(roms.get_rom_path(game))
    if mode is not None:
        ale.setMode(mode), ale.setDifficulty(difficulty)
    return ale


def whole(ale):
    return zlib.crc32(snapshots.as_bytes(ale.cloneState(include_rng=True)))


def run(ale, num_frames, seed=0):
    """All that random play shows."""
    choose, actions, seen = random.Random(seed).choice, ale.getMinimalActionSet(), []
    for action in [action for _ in range(num_frames // 5) for action in [choose(actions)] * 5]:
        reward = ale.act(action)
        seen.append((reward, zlib.crc32(ale.getScreen()), ale.getRAM().tobytes(), ale.lives(), ale.game_over()))
    return seen, whole(ale)


def meddle(env, rng):
    ale = env.ale
    ale.setMode(rng.choice(ale.getAvailableModes()[:12]))
    ale.setDifficulty(rng.choice(ale.getAvailableDifficulties()))
    env.reset()
    early = ale.cloneSystemState()
    play(env, rng.randrange(20, 120))
    ale.setRAM(rng.randrange(128), 0)
    ale.act(ale_py.Action.LEFTFIRE, 0.3)
    if rng.random() < 0.3:
        ale.restoreSystemState(early)


@pytest.mark.parametrize(
    "game", [game if game in PECULIAR else pytest.param(game, marks=pytest.mark.sweep) for game in environments.games()]
)
def test_a_new_seed_gives_the_run_of_a_load(game, loads):
    rng = random.Random(f"{game}{ROUND}")
    settings = {"sticky_actions": rng.choice([0.0, 0.25, 0.25]), "seeding": rng.choice(["gymnasium", "default_rng"])}
    first_user = environments.GymAtari(game, 1, **settings)
    settings["mode"] = rng.choice(first_user.ale.getAvailableModes()[:12])
    settings["difficulty"] = rng.choice(first_user.ale.getAvailableDifficulties())
    meddle(first_user, rng)
    del first_user

    seed = rng.getrandbits(32)
    reference = plain(game, seed, **settings)
    lives = reference.lives()
    reference.reset_game()
    expected = lives, zlib.crc32(reference.getScreenRGB()), whole(reference), run(reference, 100)

    env = environments.GymAtari(game, seed, **settings)
    for _ in range(2):
        assert (env.lives, zlib.crc32(env.reset().observation[0]), whole(env.ale), run(env.ale, 100)) == expected
        meddle(env, rng)
        env.reseed(seed)
    assert len(loads) == (4 if game == "double_dunk" and settings["sticky_actions"] else 1)


@pytest.mark.sweep
def test_before_its_reset_a_seeded_console_is_that_of_a_load():
    reference = plain("tetris", 5, 0.25)
    expected = reference.getScreenRGB(), reference.getRAM(), run(reference, 10)
    env = environments.GymAtari("tetris", 1, sticky_actions=0.25)
    for look, seen in zip([env.render, env.ale.getRAM, lambda: run(env.ale, 10)], expected, strict=True):
        play(env, 60)
        env.reseed(5)
        np.testing.assert_equal(look(), seen)


def test_a_state_is_the_same_whether_the_game_was_loaded_or_not(loads):
    new = environments.GymAtari("breakout", 5, sticky_actions=0.8)
    used = environments.GymAtari("breakout", 1, sticky_actions=0.8)
    play(used, 30)
    used.reseed(5)
    assert used.get_state() == new.get_state()
    assert play(used, 20) == play(new, 20)
    state = new.get_state()
    assert used.get_state() == state

    used.ale.act(ale_py.Action.RIGHT)
    used.reseed(6)
    used.set_state(state)
    assert (used.render() == new.render()).all() and play(used, 20) == play(new, 20)
    assert len(loads) == 2


@pytest.mark.sweep
def test_a_setting_made_through_ale_counts_from_the_next_seed_and_reaches_no_other_environment():
    env = environments.GymAtari("breakout", 1)
    env.ale.setInt("frame_skip", 3)
    for seed in 1, 2:
        env.reseed(seed)
        env.reset(), env.step(0)
        assert env.ale.getEpisodeFrameNumber() == 3
    del env
    assert environments.GymAtari("breakout", 1).ale.getInt("frame_skip") == 1


def test_a_console_is_taken_over_only_once_nothing_refers_to_it(loads):
    env = environments.GymAtari("breakout", 1)
    play(env, 5)
    env.get_state()
    env.close()
    ale, ale.note = env.ale, "mine"
    del env
    other = environments.GymAtari("breakout", 1)
    assert other.ale is not ale and ale.getEpisodeFrameNumber() == 4

    left = weakref.ref(ale)
    del ale
    heir = environments.GymAtari("breakout", 1)
    assert heir.ale is left() and not hasattr(heir.ale, "note")
    assert heir.ale.history.mark_interval == history.FRAMES_BETWEEN_MARKS
    assert len(loads) == 2


@pytest.mark.sample(every=3)
@pytest.mark.parametrize("recipe", ["dqn_zoo", "sb3", "dreamerv3"])
def test_environments_made_in_turn_load_once(recipe, loads):
    gc.disable()  # A reference cycle would keep a console in use.
    try:
        runs = [play(framestep.make("breakout", recipe=recipe, seed=seed), 10) for seed in (1, 2, 1)]
        framestep.make_gymnasium("breakout", recipe=recipe).reset(seed=3)
    finally:
        gc.enable()
    assert runs[0] == runs[2] and len(loads) == 1


def test_a_vector_loads_once_for_each_member(loads):
    envs = framestep.make_vector("breakout", 2, num_workers=0)
    envs.reset(seed=1), envs.reset(seed=7), envs.close()
    assert len(loads) == 2


@pytest.mark.parametrize(
    ("game", "settings", "message"),
    [
        ("double_dunk", {"max_episode_frames": 20, "sticky_actions": 0.25}, "max_episode_frames=20 .* more than 102"),
        ("double_dunk", {"max_episode_frames": 21, "mode": 15}, "more than 21"),
        ("double_dunk", {"sticky_actions": 1}, "sticky_actions=1"),
        ("video_cube", {"max_episode_frames": 800, "mode": 5002}, "more than 827"),
    ],
)
def test_a_reset_that_would_never_end_is_refused(game, settings, message):
    with pytest.raises(ValueError, match=message):
        environments.GymAtari(game, 25, **settings)


@pytest.mark.sweep
def test_the_least_caps_let_a_reset_end_and_consoles_are_freed_quietly_at_exit():
    result = run_python("""
from framestep.environments import GymAtari
caps = ("double_dunk", 15, 22), ("video_cube", 5002, 828), ("video_cube", 102, 1)
for game, mode, cap in (*caps, ("adventure", 2, 1), ("berzerk", 9, 1)):
    env = GymAtari(game, 25, mode=mode, max_episode_frames=cap)
    env.reset()
    assert env.step(0).last()
env.get_state()
import framestep
env = framestep.make("double_dunk")
env.reset(), env.step(0), env.get_state()
""")
    assert (result.returncode, result.stderr) == (0, "")
