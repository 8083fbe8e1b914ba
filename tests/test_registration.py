"""Gymnasium's ids: ours for `gymnasium.make` and `make_vec`, and ALE's as names of games."""

import contextlib

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from support import run_python

import framestep
from framestep import environments
from framestep.environments.vector.environment import VectorEnvironment


def test_an_id_works_in_a_new_process_and_the_import_alone_stays_light():
    result = run_python(
        "import sys, framestep\n"
        "assert not {'gymnasium', 'numpy', 'ale_py'} & sys.modules.keys()\n"
        "import gymnasium\n"
        "print(gymnasium.make('framestep.registration:framestep/pong', recipe='atlantis').reset()[0].shape)\n"
        "print(sum(name.startswith('framestep/') for name in gymnasium.registry))"
    )
    assert (result.stdout, result.stderr) == (f"(4, 84, 92)\n{len(environments.games())}\n", "")


def test_the_id_of_an_environment_makes_it_again():
    env = framestep.make_gymnasium("MsPacman", recipe="sb3")
    again = gymnasium.make(env.spec.id, recipe="sb3")
    assert env.spec.id == "framestep/ms_pacman" and type(again) is environments.ToGymnasium
    np.testing.assert_array_equal(again.reset(seed=3)[0], env.reset(seed=3)[0], strict=True)


def test_every_id_of_ale_and_of_ours_names_its_game():
    assert framestep.registration
    unplayable = "combat", "joust", "maze_craze", "warlords"  # Older versions of ale-py register these too.
    specs = [spec for spec in gymnasium.registry.values() if spec.kwargs.get("game") not in (None, *unplayable)]
    assert len(specs) > 400
    for spec in specs:
        unversioned = spec.id.removesuffix(f"-v{spec.version}")
        module = "framestep.registration" if spec.namespace == "framestep" else "ale_py"
        names = spec.id, unversioned, f"{module}:{spec.id}", f"{module}:{unversioned}"
        assert {environments.game_name(name) for name in names} == {spec.kwargs["game"]}


def test_an_id_that_a_user_has_registered_names_its_game(monkeypatch):
    spec = gymnasium.envs.registration.EnvSpec("Mine-v1", "ale_py.env:AtariEnv", kwargs={"game": "qbert"})
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    assert environments.game_name("Mine-v1") == "qbert"
    with pytest.raises(ValueError, match=r"'cartpole'.*lambda: gymnasium.make\('CartPole-v1'\)"):
        environments.game_name("CartPole-v1")


@pytest.mark.sweep
@pytest.mark.parametrize("mode", AutoresetMode)
def test_make_vec_gives_our_vector_environment_with_whole_games_and_ram(mode):
    settings = {"recipe": "sb3", "max_episode_frames": 560, "episode_statistics": True, "ram": True}
    single = framestep.make_gymnasium("qbert", **settings)
    envs = gymnasium.make_vec(single.spec.id, 1, num_workers=1, autoreset_mode=mode, **settings)
    assert type(envs) is VectorEnvironment
    with contextlib.closing(envs):
        envs.reset(seed=2), single.reset(seed=2)
        lives, expected = 0, {}
        while "episode" not in expected:
            infos, (*_, terminated, truncated, expected) = envs.step([3])[4], single.step(3)
            infos = infos.get("final_info", infos)
            assert ("episode" in infos) == ("episode" in expected)
            assert infos["raw_reward"][0] == expected["raw_reward"]
            np.testing.assert_array_equal(infos["ram"][0], expected["ram"], strict=True)
            if terminated and not truncated:
                lives += 1
                single.reset()
                if mode is not AutoresetMode.SAME_STEP:
                    envs.step([0]) if mode is AutoresetMode.NEXT_STEP else envs.reset()
    assert lives and infos["_episode"][0]
    assert (infos["episode"]["r"][0], infos["episode"]["l"][0]) == (
        expected["game"]["score"],
        expected["game"]["steps"],
    )
    assert expected["game"]["score"] >= 25


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("Tetris2048-Empty-5x5-v0", "Give a function"),
        ("ALE/Pnog-v5", "mean 'pong'"),
        ("Breakuot-v4", "mean 'breakout'"),
    ],
)
def test_an_unknown_id_is_a_misspelling_or_another_librarys_game(name, words):
    with pytest.raises(ValueError, match=words):
        environments.game_name(name)
