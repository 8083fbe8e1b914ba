"""A policy that takes a batch, on real games."""

import random
import zlib

import gymnasium
import numpy as np
import pytest
import sample_agents
from evaluating import assert_recorded, results_in, rows_of

from framestep import agents, processors, recipes

# Short episodes with several lives. Their steps, which start the checksum, differ in number.
BREAKOUT = {"games": "breakout", "recipe": "sb3", "num_episodes": 4, "max_episode_frames": 300, "num_workers": 0}
PLAIN = recipes.Recipe("plain", stages=[processors.SelectPicture()])


class Recurrent:
    """Each action depends on all that its row has seen since its FIRST."""

    def __init__(self, size):
        self.memory, self.calls = [0] * size, 0

    def __call__(self, observations, first):
        assert observations.shape == (len(self.memory), 84, 84, 4) and first.dtype == bool
        self.calls += 1
        self.memory = [
            zlib.crc32(row, 0 if new else old) for row, new, old in zip(observations, first, self.memory, strict=True)
        ]
        return np.array(self.memory) % 4


def one_at_a_time():
    policy = Recurrent(1)
    return sample_agents.Policy(lambda step: policy(step.observation[None].copy(), np.array([step.first()]))[0])


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    agents.evaluate(one_at_a_time, path := tmp_path_factory.mktemp("single") / "scores.csv", **BREAKOUT)
    assert len({row["checksum"].partition("_")[0] for row in rows_of(path)}) > 2
    return [(*result, row["checksum"]) for result, row in zip(results_in(path), rows_of(path), strict=True)]


@pytest.mark.parametrize(
    ("size", "num_workers"), [(3, 0), *(pytest.param(*case, marks=pytest.mark.sweep) for case in [(1, 0), (5, 2)])]
)
def test_any_size_plays_and_records_the_episodes_of_any_other_agent(size, num_workers, expected, tmp_path):
    options = BREAKOUT | {"num_workers": num_workers, "record": tmp_path / "games", "step": 7}
    agents.evaluate(agents.Batched(Recurrent(size), size), path := tmp_path / "a.csv", **options)
    assert [(*result, row["checksum"]) for result, row in zip(results_in(path), rows_of(path), strict=True)] == expected
    assert_recorded(path, tmp_path / "games")


@pytest.mark.sample(every=2)
@pytest.mark.parametrize(
    ("fault", "raised", "message"),
    [
        (KeyboardInterrupt, KeyboardInterrupt, None),
        (KeyError, RuntimeError, r"failed in breakout: KeyError.*test_batched.py, line"),
    ],
)
def test_finished_episodes_are_kept_and_the_rest_follow(fault, raised, message, expected, tmp_path):
    path, policy, faults = tmp_path / "a.csv", Recurrent(2), [fault]

    def act(observations, first):
        if faults and path.exists():
            raise faults.pop()
        return policy(observations, first)

    with pytest.raises(raised, match=message):
        agents.evaluate(agents.Batched(act, 2), path, **BREAKOUT)
    assert 0 < len(rows_of(path)) < 4
    agents.evaluate(agents.Batched(act, 2), path, **BREAKOUT)
    assert results_in(path) == [row[:5] for row in expected]


def test_a_policy_that_samples_resumes_and_leaves_the_callers_generators_alone(tmp_path):
    policy = agents.Batched(lambda *_: (np.random.randint(4, size=3) + random.randrange(4)) % 4, 3)  # noqa: NPY002
    before = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]  # noqa: NPY002
    options = BREAKOUT | {"recipe": "dqn_zoo", "max_episode_frames": 40}
    agents.evaluate(policy, path := tmp_path / "a.csv", **options)
    header, _, _, third, *_ = path.read_text().splitlines(keepends=True)
    path.write_text(header + third)  # As if that one had been the first to finish.
    agents.evaluate(policy, path, **options)
    assert len(rows_of(path)) == 4
    assert (random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]) == before  # noqa: NPY002


def test_dictionaries_and_games_with_other_actions(tmp_path):
    def act(observations, first):
        assert observations["observation"].shape == (2, 84, 84, 4)
        return observations["ram"].sum(axis=1) % 3

    def single():
        return sample_agents.Policy(lambda timestep: timestep.observation["ram"].sum() % 3)

    options = {"games": "breakout,alien", "observe": "ram", "num_episodes": 2, "max_episode_frames": 40}
    for name, agent in ("a.csv", agents.Batched(act, 2)), ("b.csv", single):
        agents.evaluate(agent, tmp_path / name, num_workers=0, **options)
    batched, alone = ([row["checksum"] for row in rows_of(tmp_path / name)] for name in ("a.csv", "b.csv"))
    assert batched == alone


def noisy_pendulum():
    game = gymnasium.make("Pendulum-v1", max_episode_steps=10)
    return gymnasium.wrappers.TransformReward(game, lambda reward: reward + np.random.rand())  # noqa: NPY002


def test_a_game_that_draws_from_the_global_generators_scores_the_same_in_any_batch(tmp_path):
    options = {"games": noisy_pendulum, "recipe": PLAIN, "num_episodes": 3, "num_workers": 0}
    batched = agents.evaluate(agents.Batched(lambda seen, _: seen[:, :1], 2), tmp_path / "a.csv", **options)
    alone = agents.evaluate(sample_agents.Policy(lambda step: step.observation[:1]), tmp_path / "b.csv", **options)
    assert batched.scores == alone.scores


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        (np.zeros((3, 1), int), r"in shape \(3,\), got shape \(3, 1\)"),
        (0, r"in shape \(3,\), got shape \(\)"),
        ((np.zeros(3, int), None), "only actions.*a tuple of 2"),
        ([0, 4, 0], "4"),
    ],
)
def test_wrong_actions_are_named(actions, message, tmp_path):
    with pytest.raises(RuntimeError, match=f"failed in breakout: .*{message}"):
        agents.evaluate(agents.Batched(lambda *_: actions, 3), tmp_path / "a.csv", **BREAKOUT)


def test_rows_with_nothing_to_play_are_ignored(tmp_path):
    options = BREAKOUT | {"num_episodes": 1}
    assert agents.evaluate(agents.Batched(lambda *_: [0, -5, 99], 3), tmp_path / "a.csv", **options).scores


def test_what_cannot_work_is_refused(tmp_path):
    with pytest.raises(ValueError, match="stays in this process: leave out ray_address"):
        agents.evaluate(agents.Batched(Recurrent(2), 2), tmp_path / "a.csv", ray_address="nowhere")
    with pytest.raises(ValueError, match=r"size must be .* got 0"):
        agents.Batched(Recurrent(1), 0)
    with pytest.raises(TypeError, match="takes a function"):
        agents.Batched(16, Recurrent(1))
