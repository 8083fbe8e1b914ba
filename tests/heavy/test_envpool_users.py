"""Code that was written for EnvPool, run on EnvPool itself and on `make_vector`."""

import contextlib

import envpool
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from tianshou.algorithm.algorithm_base import Policy
from tianshou.data import Batch, Collector, VectorReplayBuffer
from vector_support import make_vector

pytestmark = pytest.mark.heavy

KEYS = "env_id", "reward", "terminated", "elapsed_step"


@contextlib.contextmanager
def both(game, num_envs, max_steps=27_000, lives=True, **settings):
    """Without no-ops and sticky actions nothing is random, so the two play the same games."""
    rules = {"noop_max": 1, "episodic_life": lives, "reward_clip": lives, "max_episode_steps": max_steps}
    theirs = envpool.make_gymnasium(f"{game}-v5", num_envs=num_envs, num_threads=1, **rules)
    settings |= {"recipe": "envpool_lives" if lives else "envpool", "max_noops": 0, "max_episode_frames": 4 * max_steps}
    with contextlib.closing(theirs), make_vector(game, num_envs, **settings) as ours:
        yield ours, theirs


def test_chosen_ids_and_the_keys_are_envpools():
    random, seen = np.random.RandomState(0), np.zeros(3, int)
    with both("Breakout", 3, max_steps=170, num_workers=1, ram=True) as (ours, theirs):
        assert (len(ours), ours.is_async) == (len(theirs), theirs.is_async)
        np.testing.assert_array_equal(ours.all_env_ids, theirs.all_env_ids, strict=True)
        ours.reset(), theirs.reset()
        for step in range(600):
            env_id = random.permutation(3)[: random.randint(1, 4)]
            actions = random.randint(4, size=len(env_id))
            (*arrays, infos), (*expected, expected_infos) = (
                envs.reset(env_id) if step == 20 else envs.step(actions, env_id) for envs in (ours, theirs)
            )
            for pair in zip(arrays, expected, strict=True):
                np.testing.assert_array_equal(*pair)
            assert infos.keys() >= expected_infos.keys()
            for key in *KEYS, "ram":
                np.testing.assert_array_equal(infos[key], expected_infos[key], strict=True)
            np.testing.assert_array_equal(infos["lives"], expected_infos["lives"])
            if step != 20:
                seen += arrays[2].sum(), arrays[3].sum(), infos["terminated"].sum()
    lives, caps, games = seen
    assert lives > games > 0 and caps > 0


def test_keywords_floats_masks_and_types_beside_envpools():
    with both("Pong", 2, num_workers=0) as (ours, theirs):
        for envs in ours, theirs:
            envs.reset()
            with pytest.raises(ValueError, match="mask"):
                envs.reset(options={"mask": np.ones(2, bool)})
        for _ in range(20):
            step, expected = (envs.step(action=np.float32([2, 3]), env_id=np.arange(2)) for envs in (ours, theirs))
            np.testing.assert_array_equal(step[0], expected[0], strict=True)
        # These differ as the manual lists them.
        assert (step[1].dtype, expected[1].dtype) == (np.float64, np.float32)
        rows, chosen = (envs.reset(options={"reset_mask": np.array([False, True])})[0] for envs in (ours, theirs))
        np.testing.assert_array_equal(rows, [step[0][0], *chosen])


class ByPixels(Policy):
    def forward(self, batch, state=None):
        return Batch(act=torch.as_tensor((batch.obs.sum((1, 2, 3)) + np.arange(len(batch))) % 4).long())


@pytest.mark.filterwarnings("ignore:Stacking arrays")  # Tianshou warns so of the info of any reset, EnvPool's too.
def test_tianshous_collector_fills_the_same_buffer():
    def collect(envs, space):
        collector = Collector(ByPixels(action_space=space), envs, VectorReplayBuffer(1200, 3))
        results = collector.collect(n_step=90, reset_before_collect=True), collector.collect(n_episode=4)
        return collector, collector.buffer[collector.buffer.sample_indices(0)], [each.lens.tolist() for each in results]

    with both("Breakout", 3, max_steps=200, lives=False, num_workers=0) as (ours, theirs):
        collector, buffer, lengths = collect(ours, ours.single_action_space)
        _, expected, expected_lengths = collect(theirs, theirs.action_space)
        assert collector.collect(n_step=6, random=True).n_collected_steps == 6
    assert lengths == expected_lengths and expected.info.terminated.any()
    for key in "obs", "act", "rew", "terminated", "truncated":
        np.testing.assert_array_equal(buffer[key], expected[key])
    # When a game ends inside a repeat, EnvPool shows its previous picture again, and we show the last frames.
    np.testing.assert_array_equal(buffer.obs_next[:, :3], expected.obs_next[:, :3])
    np.testing.assert_array_equal(buffer.obs_next[~buffer.terminated], expected.obs_next[~expected.terminated])
    for key in KEYS:
        np.testing.assert_array_equal(buffer.info[key], expected.info[key])


@pytest.mark.filterwarnings("ignore:Stacking arrays")
def test_tianshous_reset_after_a_lost_life_goes_on_in_the_game():
    """So it does with Tianshou's own wrappers, whereas EnvPool starts a new game at any call of `reset`."""
    with make_vector("breakout", 1, recipe="envpool_lives", max_noops=0, num_workers=0) as envs:
        collector = Collector(ByPixels(action_space=envs.single_action_space), envs, VectorReplayBuffer(1000, 1))
        collector.collect(n_episode=5, reset_before_collect=True)
    steps = collector.buffer[collector.buffer.sample_indices(0)]
    infos = steps.info[steps.done]
    assert (infos.lives.tolist(), infos.terminated.tolist()) == ([4, 3, 2, 1, 0], [0, 0, 0, 0, 1])


def finished_games(envs, num_steps):
    """The raw score and the steps of each whole game, as a scan keeps them from EnvPool's keys."""
    envs.reset()
    handle, _, _, step = envs.xla()

    def advance(carry, _):
        handle, scores, steps = carry
        actions = (1 + jnp.arange(2) + steps // 9).astype(jnp.int32) % 6
        handle, (*_, infos) = step(handle, actions)
        scores, steps = scores + infos["reward"], infos["elapsed_step"]
        going_on = 1 - infos["terminated"]
        return (handle, scores * going_on, steps * going_on), (infos["terminated"], scores, steps)

    start = handle, jnp.zeros(2), jnp.zeros(2, jnp.int32)
    over, scores, steps = jax.device_get(
        jax.jit(lambda start: jax.lax.scan(advance, start, length=num_steps)[1])(start)
    )
    return sorted(zip(scores[over > 0].tolist(), steps[over > 0].tolist(), strict=True))


def test_a_scan_keeps_the_same_episode_statistics():
    with both("Qbert", 2, num_workers=0) as (ours, theirs):
        expected = finished_games(theirs, 500)
        assert finished_games(ours, 500) == expected
    assert len(expected) >= 2 and expected[-1][0] >= 25
    with both("Qbert", 2, num_workers=0, autoreset_mode="SameStep") as (ours, _):
        assert set(finished_games(ours, 500)) == set(expected)
