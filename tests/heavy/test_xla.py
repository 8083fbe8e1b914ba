"""Rollouts inside JAX, against plain stepping."""

import jax
import numpy as np
import pytest
from test_examples import games_in, run_example
from vector_support import SHORT, assert_same, make_vector

import framestep

pytestmark = pytest.mark.heavy


def policy(observations):
    return observations.astype("int32").sum((1, 2, 3)) % 4


@pytest.mark.parametrize("num_workers", [0, 1])
def test_a_scan_equals_plain_stepping(num_workers):
    with make_vector("breakout", 3, recipe=SHORT, num_workers=num_workers, episode_statistics=True, ram=True) as envs:
        plain = [envs.reset(seed=1)]
        for _ in range(100):
            plain.append(envs.step(policy(plain[-1][0])))
        handle, _, _, step = envs.xla()

        def advance(carry, _):
            handle, result = step(carry[0], policy(carry[1]))
            return (handle, result[0]), result

        rollout = jax.jit(lambda first: jax.lax.scan(advance, (handle, first), length=100)[1])
        *arrays, infos = jax.device_get(rollout(envs.reset(seed=1)[0]))
    for position, array in enumerate(arrays):
        np.testing.assert_array_equal(array, [each[position] for each in plain[1:]])
    for key in "lives", "raw_reward", "ram":
        np.testing.assert_array_equal(infos[key], [each[4][key] for each in plain[1:]])
    np.testing.assert_array_equal(infos["episode"]["l"], infos["game"]["steps"])
    frames = [each[4]["game"]["frames"] if "game" in each[4] else [0] * 3 for each in plain[1:]]
    np.testing.assert_array_equal(infos["game"]["frames"], frames)
    np.testing.assert_array_equal(infos["_game"], np.array(frames) > 0)
    assert infos["_game"].sum() >= 3


def test_send_and_recv_run_out_of_step_in_a_loop():
    with make_vector("breakout", 4, recipe=SHORT, num_workers=2, batch_size=2) as envs:
        handle, recv, send, _ = envs.xla()

        def advance(handle, _):
            handle, (observations, *_, infos) = recv(handle)
            return send(handle, policy(observations), infos["env_id"]), (observations, infos["env_id"])

        envs.async_reset(seed=1)
        observations, env_ids = jax.device_get(jax.jit(lambda: jax.lax.scan(advance, handle, length=100)[1])())
    with make_vector("breakout", 4, recipe=SHORT, num_workers=0) as envs:
        plain = [envs.reset(seed=1)[0]]
        for _ in range(100):
            plain.append(envs.step(policy(plain[-1]))[0])
    for index in range(4):
        own = observations[env_ids == index]
        assert len(own) > 0
        assert_same(own, np.stack(plain)[: len(own), index])


def test_same_step_gives_final_observations_and_chosen_ids_give_their_rows():
    settings = {"num_workers": 0, "max_noops": 0, "max_episode_frames": 8, "observe": ("reward",)}
    with make_vector("pong", 3, autoreset_mode="SameStep", **settings) as envs:
        envs.reset(seed=1)
        envs.step([0], [2])
        state = envs.get_state()
        expected = envs.step([2, 3], [2, 0])
        envs.set_state(state)
        handle, *_, step = envs.xla()
        observations, *_, infos = jax.device_get(jax.jit(step)(handle, np.array([2, 3]), np.array([2, 0]))[1])
    assert_same(observations["observation"], expected[0]["observation"])
    assert infos["_final_obs"].tolist() == [True, False] and infos["env_id"].tolist() == [2, 0]
    assert_same(infos["final_obs"]["observation"][0], expected[4]["final_obs"][0]["observation"])
    assert infos["final_info"]["game"]["frames"].tolist() == [8, 0]


def test_a_vector_without_autoreset_is_refused():
    with pytest.raises(ValueError, match="NEXT_STEP or SAME_STEP"):
        framestep.make_vector("pong", 1, num_workers=0, autoreset_mode="Disabled").xla()


def test_the_example_reports_whole_games():
    games = games_in(run_example("jax_rollout.py"))
    assert len(games) >= 4
    assert all(frames > 450 for _, frames in games)  # Five lives.
