"""The DQN agent learns, and learns the values that the pipeline's discounts imply."""

import itertools

import dm_env
import numpy as np
import pytest
import torch
from dm_env import specs

from framestep import agents, processors, recipes
from framestep.agents.dqn import agent as dqn
from framestep.agents.dqn.networks import QNetwork

pytestmark = pytest.mark.heavy

SIDE = 24
QUICK = {"warmup_steps": 60, "update_every": 1, "target_update_every": 25, "exploration_steps": 300}


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


class FindTheSpot(dm_env.Environment):
    """A spot lights one of three columns, and the first action must name it. The reward comes two steps later."""

    def __init__(self):
        self._rng = np.random.default_rng(0)

    def reset(self):
        self._column, self._steps, self._right = self._rng.integers(3), 0, False
        picture = np.zeros((SIDE, SIDE), np.uint8)
        picture[4:10, 6 * self._column : 6 * self._column + 6] = 200
        return dm_env.restart(picture)

    def step(self, action):
        self._steps += 1
        self._right |= self._steps == 1 and action == self._column
        picture = np.zeros((SIDE, SIDE), np.uint8)
        picture[12:18, 6 * self._steps - 6 : 6 * self._steps] = 200
        picture[:4] = 200 * self._right
        return dm_env.transition(0, picture) if self._steps < 3 else dm_env.termination(self._right, picture)

    def observation_spec(self):
        return specs.Array((SIDE, SIDE), np.uint8)

    def action_spec(self):
        return specs.DiscreteArray(3)


def train_on_the_spot(**changes):
    """The agent after 250 games, and its mean score in the last 100."""
    environment = FindTheSpot()
    pipeline = processors.Sequential(processors.FrameStack(2), processors.ScaleDiscount(0.5))
    settings = agents.DQNSettings(**QUICK | changes)
    agent = dqn.DQNAgent(pipeline, environment.observation_spec(), 3, settings, seed=0)
    scores = [game.score for game in itertools.islice(agents.play(agent, environment), 250)]
    return agent, np.mean(scores[-100:])


@pytest.mark.parametrize("n_steps", [1, 2])
def test_it_learns_a_picture_task_under_the_pipelines_discount(n_steps):
    agent, score = train_on_the_spot(n_steps=n_steps)
    assert score > 0.9

    environment = FindTheSpot()
    for _ in range(6):
        first = processors.FrameStack(2)(environment.reset())
        values = agent.network(agent.network.prepare(first.observation[None]))[0].tolist()
        # Two discounts of 0.5 lie between the right choice and its reward.
        assert values[environment._column] == pytest.approx(0.25, abs=0.06)


def test_it_fails_the_task_when_learning_is_off():
    _, score = train_on_the_spot(learning_rate=0)
    assert score < 0.7  # Chance is 1/3.


def test_the_online_network_chooses_and_the_target_network_values():
    target = dqn._double_q_target(
        reward=torch.tensor([1.0, 2.0]),
        discount=torch.tensor([0.5, 0.0]),
        online_values=torch.tensor([[0.0, 9.0], [9.0, 0.0]]),
        target_values=torch.tensor([[8.0, 4.0], [8.0, 4.0]]),
    )
    assert target.tolist() == [3.0, 2.0]


@pytest.mark.parametrize("kind", ["small", "nature"])
@pytest.mark.parametrize("colours", [(), (3,)])
def test_the_network_sees_the_same_in_either_layout(kind, colours):
    stack_first = np.random.default_rng(0).integers(256, size=(2, 4, 41, 52, *colours), dtype=np.uint8)
    values = []
    for observations, axis in [(stack_first, 0), (np.moveaxis(stack_first, 1, -1).copy(), -1)]:
        network = QNetwork(kind, observations.shape[1:], axis, 5, seed=0)
        values.append(network(network.prepare(observations)))
    assert values[0].shape == (2, 5)
    assert torch.equal(*values)
    assert not torch.equal(*values[0])


def test_the_nature_network_has_the_papers_size():
    network = QNetwork("nature", (84, 84, 4), -1, 4, seed=0)
    assert sum(weights.numel() for weights in network.parameters()) == 1_686_180


@pytest.mark.parametrize("name", recipes.names())
def test_it_learns_from_every_recipe_and_holds_its_action_for_a_repeat(name):
    recipe = recipes.get(name)
    settings = agents.DQNSettings(warmup_steps=10, update_every=6, batch_size=4)
    with recipe.environment("pong", 1) as environment:
        agent = dqn.DQNAgent(recipe.processor(), environment.observation_spec(), 6, settings, seed=1)
        before = [weights.clone() for weights in agent.network.parameters()]
        actions = [agent.step(environment.reset())]
        while agent.steps < 12:
            actions.append(agent.step(environment.step(actions[-1])))
    assert actions[:48] == np.repeat(actions[:48:4], 4).tolist()
    assert len(set(actions)) > 1
    assert not any(map(torch.equal, before, agent.network.parameters()))


def test_building_an_agent_leaves_the_global_generator_alone():
    before = torch.get_rng_state()
    dqn.DQNAgent(processors.Sequential(processors.FrameStack()), specs.Array((SIDE, SIDE), np.uint8), 3)
    assert torch.equal(before, torch.get_rng_state())


@pytest.mark.parametrize(
    ("stages", "side", "device", "words"),
    [
        ([processors.FrameStack()], 17, None, "at least 18 pixels"),
        ([processors.FrameStack(), processors.MapObservation(np.float32)], SIDE, None, "uint8"),
        ([processors.FrameStack()], SIDE, "cuda:99", "device 'cuda:99'"),
    ],
)
def test_what_it_cannot_learn_from_is_refused(stages, side, device, words):
    with pytest.raises(ValueError, match=words):
        dqn.DQNAgent(processors.Sequential(*stages), specs.Array((side, side), np.uint8), 3, device=device)
