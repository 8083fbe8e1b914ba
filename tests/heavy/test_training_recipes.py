"""Training and evaluating under recipes that list their stages, a user's own among them."""

import numpy as np
import pytest
from training_support import no_curves  # noqa: F401

from framestep import agents, environments, processors, recipes

pytestmark = pytest.mark.heavy

SETTINGS = agents.DQNSettings.preset("small", steps=12, warmup_steps=10, replay_capacity=100, batch_size=4)
SHORT = {"max_episode_frames": 120, "resize_shape": (20, 20)}


def train(folder, recipe, **options):
    return agents.train("breakout", folder, recipe=recipe, settings=SETTINGS, device="cpu", progress=False, **options)


def evaluate(folder, **options):
    return agents.evaluate(folder, folder / "evaluation.csv", num_episodes=1, num_workers=0, **options)


@pytest.mark.parametrize(
    "name", ["cleanrl", "rllib", "acme", "envpool_lives", "diamond", "iris", "rainbow", "spr", "seed_rl"]
)
def test_a_listed_recipe_trains_and_evaluates(name, tmp_path):
    train(tmp_path, recipes.get(name, **SHORT))
    result = evaluate(tmp_path, recipe=name, **SHORT)
    assert result.recipe == f"{name} max_episode_frames=120 resize_shape=(20,20) additional_discount=0.99"
    assert len(result.scores["breakout"]) == 1


def test_a_recipe_edited_with_built_in_stages_is_stored_whole(tmp_path):
    base = recipes.get("dqn_zoo", **SHORT)
    edited = base.insert_after("Resize", processors.Crop(rows=(1, 19))).without("ClipReward")
    for _ in range(2):
        train(tmp_path, edited)
    assert agents.load_agent(tmp_path).processor["Crop"].rows == (1, 19)
    assert evaluate(tmp_path) == evaluate(tmp_path, recipe=edited)
    with pytest.raises(ValueError, match="holds a run with"):
        train(tmp_path, base)
    with pytest.raises(ValueError, match="allow_other_recipe"):
        evaluate(tmp_path, recipe=base)


class Counted(environments.Wrapper):
    steps = 0

    def step(self, action):
        Counted.steps += 1
        return super().step(action)


def test_a_wrapper_of_ones_own_runs_in_training_and_in_evaluation(tmp_path):
    recipe = recipes.get("sb3", **SHORT).with_wrappers(Counted)
    train(tmp_path, recipe)
    in_training = Counted.steps
    assert "Counted" in evaluate(tmp_path, recipe=recipe).recipe
    assert 0 < in_training < Counted.steps
    with pytest.raises(ValueError, match="name it again"):
        evaluate(tmp_path)


def scaled_rewards(factor):
    class Scaled(environments.Wrapper):
        def step(self, action):
            timestep = super().step(action)
            return timestep._replace(reward=timestep.reward and factor * timestep.reward)

    return recipes.get("dqn_zoo", **SHORT).with_wrappers(Scaled)


def test_a_checkpoint_under_a_changed_wrapper_is_refused(tmp_path):
    for _ in range(2):
        train(tmp_path, scaled_rewards(2))
    with pytest.raises(ValueError, match="holds a run with other code"):
        train(tmp_path, scaled_rewards(3))
    with pytest.raises(ValueError, match=r"now does something else.*--allow_other_recipe"):
        evaluate(tmp_path, recipe=scaled_rewards(3))
    assert evaluate(tmp_path, recipe=scaled_rewards(3), allow_other_recipe=True).scores


def test_a_pipeline_that_sees_the_action_trains_and_evaluates(tmp_path):
    def keep_picture(timestep):
        return timestep._replace(observation=timestep.observation["observation"])

    base = recipes.get("cleanrl", **SHORT).with_wrappers(recipes.Observe("action"))
    for number, stage in enumerate([processors.Select("observation"), keep_picture]):
        recipe = base.insert_after("SelectPicture", stage)
        train(tmp_path / str(number), recipe)
        assert len(evaluate(tmp_path / str(number), recipe=recipe).scores["breakout"]) == 1


def test_entries_that_dqn_would_not_see_are_refused(tmp_path):
    with pytest.raises(ValueError, match="images alone, got observe"):
        train(tmp_path, "sb3", observe="ram")


def with_own_stage(function):
    return recipes.get("cleanrl", **SHORT).insert_after("Resize", processors.MapObservation(function))


def with_own_pipeline(function):
    return recipes.get("sb3", max_episode_frames=120, pipeline=with_own_stage(function).processor)


@pytest.mark.parametrize("build", [with_own_stage, with_own_pipeline])
def test_a_recipe_with_code_is_named_again(build, tmp_path):
    train(tmp_path, build(np.fliplr))
    train(tmp_path, build(np.fliplr))
    with pytest.raises(ValueError, match="golden hash"):
        train(tmp_path, build(np.flipud))
    with pytest.raises(ValueError, match="name it again"):
        evaluate(tmp_path)
    with pytest.raises(ValueError, match="other timesteps"):
        evaluate(tmp_path, recipe=build(np.flipud))
    assert "pipeline=" in evaluate(tmp_path, recipe=build(np.fliplr)).recipe


class Shifted:
    def reseed(self, seed):
        self.random = np.random.default_rng(seed)

    def __call__(self, timestep):
        return timestep._replace(observation=np.roll(timestep.observation, self.random.integers(9), axis=1))

    def get_state(self):
        return self.random.bit_generator.state

    def set_state(self, state):
        self.random.bit_generator.state = state


@pytest.mark.parametrize("last", [Shifted(), processors.ChannelsFirst()])
def test_a_stage_after_the_stack_trains_with_the_usual_discount(last, tmp_path, monkeypatch):
    discounts, add = set(), agents.Replay.add
    monkeypatch.setattr(agents.Replay, "add", lambda self, t, action: discounts.add(t.discount) or add(self, t, action))
    train(tmp_path, recipes.get("sb3", stages=(*recipes.get("sb3", **SHORT).processor(), last)))
    assert discounts - {None, 0} == {0.99}
