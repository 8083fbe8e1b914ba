"""The replay gives back exactly what the pipeline gave."""

import io
import itertools
import pathlib

import dm_env
import numpy as np
import pytest
from dm_env import specs
from support import digest, run_python

import framestep
from framestep import agents, processors, recipes
from framestep.processors.stack import Resumed

PADDINGS = ("zeros_after", "zeros_before", "repeat_first")


def make_replay(capacity, stack, frame_shape=(3, 2), n_steps=1, compress=False):
    spec = processors.output_spec(stack, specs.Array(frame_shape, np.uint8))
    return agents.Replay(capacity, spec, stack, n_steps=n_steps, compress=compress)


def episodes(stack, lengths, frame_shape=(3, 2)):
    """Stacked timesteps. Episodes end in turn by termination, by truncation and by a reset without LAST."""
    rng = np.random.default_rng(0)
    for number, length in enumerate(lengths):
        yield stack(dm_env.restart(rng.integers(1, 256, frame_shape, np.uint8)))
        for step in range(1, length + 1):
            frame = rng.integers(1, 256, frame_shape, np.uint8)
            reward, discount = float(rng.integers(-3, 4)), float(rng.choice([0, 0.5, 0.5, 1]))
            if step < length or number % 3 == 2:
                yield stack(dm_env.transition(reward, frame, discount))
            else:
                yield stack(dm_env.TimeStep(dm_env.StepType.LAST, reward, 0.5 * (number % 3), frame))


def assert_samples_match(replay, history, capacity, n_steps, batch_size):
    """Each timestep's action is its place in `history`, which tells where a sample came from."""
    batch = replay.sample(batch_size, np.random.default_rng(len(history)))
    ready = range(max(0, len(history) - capacity), len(history) - n_steps)
    assert set(batch.action) == {start for start in ready if not history[start + 1].first()}
    for row in np.unique(batch.action, return_index=True)[1]:
        start = end = batch.action[row]
        reward, discount = 0.0, 1.0
        while end < start + n_steps and not history[end + 1].first():
            end += 1
            reward += discount * history[end].reward
            discount *= history[end].discount
        assert digest(batch.observation[row]) == digest(history[start].observation)
        assert digest(batch.next_observation[row]) == digest(history[end].observation)
        assert abs(batch.reward[row] - reward) + abs(batch.discount[row] - discount) < 1e-5


@pytest.mark.sample(every=5)
@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize(("newest_first", "compress"), [(False, False), (True, False), (False, True)])
@pytest.mark.parametrize("axis", [-1, 0])
@pytest.mark.parametrize(
    ("num_frames", "n_steps", "frame_shape"), [(4, 1, (3, 2)), (4, 3, (2, 4, 3)), (1, 2, (3, 2)), (2, 5, (2, 2))]
)
def test_samples_equal_the_pipeline_across_ends_and_wrap_around(
    padding, newest_first, compress, axis, num_frames, n_steps, frame_shape
):
    stack = processors.FrameStack(num_frames, padding, axis, newest_first)
    replay, history = make_replay(11, stack, frame_shape, n_steps, compress), []
    for timestep in episodes(stack, [7, 1, 2, 3, 1, 0, 20, 4, 5, 1, 1, 9], frame_shape):
        replay.add(timestep, len(history))
        history.append(timestep)
        assert len(replay) == min(len(history), 11)
        if len(history) > n_steps and len(history) % 2:
            assert_samples_match(replay, history, 11, n_steps, batch_size=150)


@pytest.mark.sample(every=5)
@pytest.mark.parametrize(
    ("name", "overrides"),
    [("dqn_zoo", {}), ("sb3", {}), ("gymnasium", {"grayscaling": False}), ("dqn_light", {}), ("pacman", {})],
)
def test_samples_equal_a_real_game(name, overrides):
    recipe = recipes.get(name, max_episode_frames=160, **overrides)
    [stack] = [stage for stage in recipe.processor() if isinstance(stage, processors.FrameStack)]
    actions, history = np.random.default_rng(0), []
    with framestep.make("breakout", recipe=recipe, seed=1) as environment:
        replay = agents.Replay(30, environment.observation_spec(), stack, n_steps=3)
        for number in range(50):
            history.append(environment.step(int(actions.integers(4))) if number else environment.reset())
            replay.add(history[-1], number)
    assert any(timestep.last() for timestep in history[-30:])
    assert_samples_match(replay, history, 30, 3, batch_size=300)


@pytest.mark.parametrize("padding", PADDINGS)
@pytest.mark.parametrize("compress", [False, True])
def test_a_stack_that_outlasts_a_life_is_rebuilt(padding, compress):
    stack = processors.FrameStackAcrossLives(4, padding)
    replay, history, starts = make_replay(11, stack, n_steps=2, compress=compress), [], itertools.count()

    def three_lives(timestep):
        return stack(Resumed(*timestep) if timestep.first() and next(starts) % 3 else timestep)

    for timestep in episodes(three_lives, [5, 1, 2, 1, 1, 0, 14, 4, 5, 1, 1, 9]):
        replay.add(timestep, len(history))
        history.append(timestep)
        if len(history) > 2:
            assert_samples_match(replay, history, 11, 2, batch_size=200)


def test_samples_equal_rainbows_across_a_lost_life():
    with framestep.make("breakout", recipe="rainbow", seed=1) as environment:
        replay = agents.Replay(70, environment.observation_spec(), environment.processor["FrameStackAcrossLives"])
        history = [environment.reset(), *(environment.step(1) for _ in range(60))]
    for number, timestep in enumerate(history):
        replay.add(timestep, number)
    assert any(timestep.first() and timestep.observation[0].any() for timestep in history)
    assert_samples_match(replay, history, 70, 1, batch_size=600)


def test_n_step_return_uses_the_timesteps_own_discounts():
    stack = processors.FrameStack(2)
    replay, frame = make_replay(10, stack, n_steps=3), np.ones((3, 2), np.uint8)
    replay.add(stack(dm_env.restart(frame)), 2)
    for reward, discount in [(1, 0.5), (2, 0.25), (8, 0.5)]:
        replay.add(stack(dm_env.transition(reward, frame, discount)), 0)
    batch = replay.sample(1, np.random.default_rng(0))
    assert (batch.action[0], batch.reward[0], batch.discount[0]) == (2, 3.0, 0.0625)


def test_a_million_transitions_need_seven_gigabytes():
    replay = make_replay(10_000, processors.FrameStack(4), (84, 84))
    assert 7.05e9 < 100 * replay.nbytes < 7.1e9


@pytest.mark.parametrize("num_before", [0, 6, 30])
@pytest.mark.parametrize("from_packed", [False, True])
@pytest.mark.parametrize("to_packed", [False, True])
def test_a_restored_replay_goes_on_identically(num_before, from_packed, to_packed, monkeypatch):
    monkeypatch.setattr("framestep.agents.replay._PIECE_BYTES", 8)  # Several pieces, as in a large replay.
    stack, frame_shape = processors.FrameStack(2), (3, 2)
    saved, restored = (make_replay(19, stack, frame_shape, compress=packed) for packed in (from_packed, to_packed))
    timesteps = episodes(stack, [4, 9, 25], frame_shape)
    for number in range(num_before):
        saved.add(next(timesteps), number)
    file = io.BytesIO()
    np.savez(file, **saved.get_state())
    file.seek(0)
    restored.set_state(np.load(file, allow_pickle=False))

    for number in range(3):
        timestep = next(timesteps)
        saved.add(timestep, number)
        restored.add(timestep, number)
    expected, got = (replay.sample(200, np.random.default_rng(0)) for replay in (saved, restored))
    assert all(map(np.array_equal, expected, got))


@pytest.mark.parametrize("compress", [False, True])
def test_a_released_replay_gives_the_samples_that_it_gave_then(compress):
    stored = np.load(pathlib.Path(__file__).parents[1] / "data/d71c92f/agents/replay.npz")
    replay = make_replay(45, processors.FrameStack(4, "zeros_before"), (20, 18), 3, compress)
    replay.set_state(stored)
    for name, array in replay.sample(64, np.random.default_rng(0))._asdict().items():
        np.testing.assert_array_equal(array, stored[f"sampled_{name}"], strict=True)


def test_packed_pictures_that_do_not_fit_are_refused():
    stack = processors.FrameStack(2)
    replay = make_replay(10, stack, compress=True)
    for timestep in episodes(stack, [9]):
        replay.add(timestep, 0)
    state = replay.get_state()
    with pytest.raises(ValueError, match=r"not 10 of uint8 \(3, 3\)"):
        make_replay(10, stack, (3, 3), compress=True).set_state(state)
    for name in "replay_blocks_0", "replay_block_sizes":
        with pytest.raises(ValueError, match="damaged"):
            replay.set_state(state | {name: state[name][1:]})


def test_a_million_packed_steps_of_a_usual_game_need_under_half_a_gigabyte():
    with framestep.make("ms_pacman", seed=1) as environment:
        replay = agents.Replay(400, environment.observation_spec(), processors.FrameStack(4), compress=True)
        for action in np.random.default_rng(0).integers(9, size=400):
            replay.add(environment.step(action), action)
    assert 2500 * replay.nbytes < 0.5e9


def test_the_wrong_padding_is_noticed():
    replay = make_replay(10, processors.FrameStack(4, "zeros_before"))
    with pytest.raises(ValueError, match="zeros_before"):
        replay.add(next(episodes(processors.FrameStack(4, "repeat_first"), [3])), 0)
    assert len(replay) == 0


def test_an_action_may_be_an_array_as_in_step():
    stack = processors.FrameStack(4)
    replay = make_replay(10, stack)
    for timestep in episodes(stack, [1]):
        replay.add(timestep, np.array(3))
    assert replay.sample(1, np.random.default_rng(0)).action.tolist() == [3]


def test_misuse_is_refused():
    stack, rng = processors.FrameStack(4), np.random.default_rng(0)
    first, mid, last = episodes(stack, [2])
    replay = make_replay(10, stack)
    with pytest.raises(ValueError, match="start with a FIRST"):
        replay.add(mid, 0)
    with pytest.raises(ValueError, match="shape"):
        replay.add(first._replace(observation=first.observation[1:]), 0)
    with pytest.raises(ValueError, match="action"):
        replay.add(first, 1.5)
    for _ in range(3):
        with pytest.raises(ValueError, match="no complete 1-step transition"):
            replay.sample(1, rng)
        replay.add(first, 0)
    replay.add(mid, 0)
    replay.add(last, 0)
    with pytest.raises(ValueError, match="start with a FIRST"):
        replay.add(mid, 0)
    with pytest.raises(ValueError, match="capacity"):
        make_replay(11, stack).set_state(replay.get_state())
    with pytest.raises(ValueError, match=r"capacity .* got 1000000000"):
        make_replay(10**9, stack)
    with pytest.raises(ValueError, match="cannot come from"):
        agents.Replay(10, specs.Array((4, 84, 84), np.uint8), stack)


@pytest.mark.sweep
def test_the_replay_does_not_load_torch():
    code = "import sys; from framestep import agents; agents.Replay; sys.exit('torch' in sys.modules)"
    assert run_python(code).returncode == 0
