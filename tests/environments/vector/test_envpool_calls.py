"""EnvPool's calls and keys, against single environments. The heavy tests have EnvPool itself."""

import gymnasium
import numpy as np
import pytest
from vector_support import SHORT, assert_same, make_vector

import framestep


@pytest.mark.parametrize(("num_workers", "batch_size"), [(0, None), pytest.param(1, 3, marks=pytest.mark.sweep)])
def test_chosen_ids_give_their_rows_in_their_order(num_workers, batch_size):
    singles = [framestep.make_gymnasium("breakout", recipe=SHORT) for _ in range(3)]
    for index, single in enumerate(singles):
        single.reset(seed=4 + index)
    with make_vector("breakout", 3, recipe=SHORT, num_workers=num_workers, batch_size=batch_size) as envs:
        assert len(envs) == 3 and not envs.is_async and envs.all_env_ids.tolist() == [0, 1, 2]
        envs.reset(seed=4)
        for env_id in [2, 0, 1], [2, 0], [1], [1, 2]:
            observations, *_, infos = envs.step([1 + index for index in env_id], env_id)
            assert infos["env_id"].tolist() == infos["players"]["env_id"].tolist() == env_id
            assert_same(observations, np.stack([singles[index].step(1 + index)[0] for index in env_id]))
        observations, infos = envs.reset(np.array([2, 1]), seed=9)
        assert_same(observations, np.stack([singles[index].reset(seed=9 + index)[0] for index in (2, 1)]))
        envs.send([0, 0], [2, 0])
        observations, *_, infos = envs.recv()
        assert (infos["env_id"].tolist(), infos["elapsed_step"].tolist()) == ([0, 2], [3, 1])
        assert_same(observations, np.stack([singles[index].step(0)[0] for index in (0, 2)]))
        assert envs.reset([])[0].shape == (0, 84, 84, 4)
        with pytest.raises(ValueError, match="not both"):
            envs.reset([0], options={"reset_mask": np.ones(3, bool)})


def test_a_seed_without_its_keyword_is_not_taken_for_an_id():
    with make_vector("pong", 2, num_workers=0) as envs, pytest.raises(TypeError, match=r"seed=0.*reset\(\[0\]\)"):
        envs.reset(0)


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_keys_describe_the_whole_raw_game(mode):
    """Space Invaders pays 5 points or more, which the recipe clips to 1."""
    with make_vector("space_invaders", 1, recipe="sb3", num_workers=0, batch_size=1, autoreset_mode=mode) as envs:
        envs.reset(seed=1)
        score, clipped, lives, steps, resetting = 0, 0, 0, 0, False
        while True:
            _, (reward,), (terminated,), _, infos = envs.step([4])
            score, clipped, lives = score + infos["reward"][0], clipped + reward, lives + terminated
            steps, resetting = steps + (not resetting), terminated and mode == "NextStep"
            assert infos["elapsed_step"].tolist() == [steps]
            if infos["terminated"][0]:
                break
            if steps == 100:
                envs.set_state(envs.get_state())
        assert lives == 3 and score == infos.get("final_info", infos)["game"]["score"][0] > clipped
        assert envs.step([0])[4]["elapsed_step"].tolist() == [mode == "SameStep"]


def test_a_cap_is_no_game_over():
    with make_vector("pong", 1, num_workers=0, batch_size=1, max_episode_frames=4, max_noops=0) as envs:
        envs.reset(seed=1)
        *_, truncated, infos = envs.step([0])
        assert truncated[0] and infos["_game"][0] and not infos["terminated"][0]


class Level(gymnasium.Wrapper):
    def reset(self, *, seed=None, options=None):
        return self.env.reset(seed=seed)[0], {"level": options.get("level", 0)}


def test_an_option_that_nothing_reads_is_refused_and_resets_nothing():
    mask = np.array([True])
    with make_vector("pong", 1, num_workers=0, max_episode_steps=9) as envs:
        envs.reset(seed=1), envs.step([2])
        before = envs.get_state()
        for options, message in ({"mask": mask}, "reset_mask"), ({"mode": 4}, r"\['mode'\].*mode=4"):
            for reset in envs.reset, envs.async_reset:
                with pytest.raises(ValueError, match=message):
                    reset(seed=2, options=options)
        assert envs.get_state() == before
    with make_vector("pong", 1, num_workers=0, wrappers=[Level]) as envs:
        with pytest.raises(ValueError, match="reset_mask"):
            envs.reset(options={"mask": mask})
        assert envs.reset(options={"level": 2})[1]["level"].tolist() == [2]


def test_an_option_that_a_users_wrapper_only_passes_on_is_refused():
    class Passing(gymnasium.Wrapper):
        def reset(self, **arguments):
            return self.env.reset(**arguments)

    with pytest.raises(ValueError, match=r"environment 0 .*\['mode'\]"):
        framestep.make_vector("pong", 1, num_workers=0, wrappers=[Passing]).reset(options={"mode": 4})


def test_actions_come_under_envpools_keyword_and_as_whole_floats():
    with make_vector("pong", 1, num_workers=0, observe=("action",)) as envs:
        envs.reset(options={"reset_mask": None})
        assert envs.step(action=np.float32([2]))[0]["action"].tolist() == [2]
        envs.send(action=[3.0], env_id=[0])
        assert envs.recv()[0]["action"].tolist() == [3]
        for action in 2.5, np.nan, np.inf, 6.0:
            with pytest.raises(ValueError, match="whole number from 0 to 5"):
                envs.step(np.array([action]))
        for call in envs.step, lambda: envs.send([0], action=[1]):
            with pytest.raises(TypeError, match="give the actions once"):
                call()


@pytest.mark.parametrize("key", ["ram", "lives"])
def test_info_that_a_wrapper_scales_is_not_cast_back(key):
    class Scaled(gymnasium.Wrapper):
        def step(self, action):
            *results, info = self.env.step(action)
            return *results, info | {key: info[key] / 255, "reward": "mine"}

    single = Scaled(framestep.make_gymnasium("breakout", ram=True))
    with make_vector("breakout", 2, num_workers=0, ram=True, wrappers=[Scaled]) as envs:
        envs.reset(seed=1), single.reset(seed=1)
        infos = envs.step([1], [0])[4]
        assert_same(infos[key][0], single.step(1)[4][key])
        assert infos["reward"].tolist() == ["mine"]
        envs.async_reset(options={"reset_mask": np.array([False, True])})  # The wrapper leaves a reset's info alone.
        envs.send([1], [0])
        assert_same(envs.recv()[4][key][0], single.step(1)[4][key])


def test_a_game_that_ends_in_the_reset_after_a_lost_life_is_in_final_info_once():
    settings = {"recipe": "sb3", "max_episode_frames": 120, "episode_statistics": True}
    single, games, in_resets = framestep.make_gymnasium("breakout", **settings), [], 0
    with make_vector("breakout", 1, num_workers=0, autoreset_mode="SameStep", **settings) as envs:
        envs.reset(seed=1), single.reset(seed=1)
        reported = []
        for _ in range(300):
            *_, terminated, truncated, info = single.step(0)
            if terminated or truncated:
                opening = single.reset()[1]
                games += [each["game"]["frames"] for each in (info, opening) if "game" in each]
                in_resets += "game" in opening
            infos = envs.step([0])[4]
            assert "game" not in infos and ("episode" in infos) == ("episode" in infos.get("final_info", {}))
            if "episode" in infos:
                reported += infos["final_info"]["game"]["frames"].tolist()
    assert reported == games and 0 < in_resets < len(games)
