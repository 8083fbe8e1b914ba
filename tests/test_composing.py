"""What a user composes works wherever a shipped recipe does."""

import contextlib
import json

import gymnasium
import numpy as np
import pytest
from peers import raw_game

import framestep
from framestep import environments, golden, recipes
from framestep import processors as p
from framestep.golden import drawing
from framestep.processors import synthetic

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ACTIONS = 1, 2, 3, 5


def hide_score(timestep):
    picture = timestep.observation.copy()
    picture[:10] = 0
    return timestep._replace(observation=picture)


class CostOfLiving(environments.Wrapper):
    def step(self, action):
        timestep = super().step(action)
        return timestep if timestep.first() else timestep._replace(reward=timestep.reward - 0.25)


PICTURE = p.ActionRepeat(), p.MaxPool(), p.Grayscale(), p.Resize((40, 30), "linear"), p.FrameStack(2)
KEYED = recipes.Recipe(
    "keyed",
    wrappers=(recipes.Noops(1, 5), recipes.Observe("action", "ram")),
    stages=(p.SelectPicture(), p.OnKey("observation", *PICTURE), p.OnKey("action", p.FrameStack(3))),
)
COMPOSED = {
    "a stage of one's own on each frame": recipes.get("rllib").insert_after("Resize", hide_score),
    "a stage of one's own inside OnKey": KEYED.insert_after("Resize", hide_score),
    "a wrapper of one's own": recipes.get("sb3").with_wrappers(CostOfLiving),
    "built-in edits": recipes.get("sb3").replace_stage("Resize", p.Resize((50, 50), "nearest")).without("SignReward"),
    "entries on every frame": KEYED,
    "one entry kept": KEYED.replace(stages=(p.SelectPicture(), p.Select("ram"), p.ActionRepeat(4, 1), p.MaxPool())),
    "entries around an edit": recipes.get("gymnasium", observe=("action", "reward")).insert_after("Resize", hide_score),
}
every_recipe = pytest.mark.parametrize("recipe", COMPOSED.values(), ids=COMPOSED)


def play(env):
    return [env.reset(seed=1)[0], *(env.step(action)[0] for action in ACTIONS)]


@pytest.mark.sample(every=7)
@every_recipe
def test_every_way_to_make_it_gives_one_run_that_fits_its_space(recipe):
    env = framestep.make_gymnasium("pong", recipe=recipe)
    expected = play(env)
    assert all(observation in env.observation_space for observation in expected)

    wrapped = framestep.wrap(raw_game("pong", recipe.sticky_actions), recipe=recipe)
    assert wrapped.observation_space == env.observation_space
    np.testing.assert_equal(play(wrapped), expected)

    plain = framestep.make("pong", recipe=recipe, seed=1)
    np.testing.assert_equal([plain.reset()[3], *(plain.step(action)[3] for action in ACTIONS)], expected)

    with contextlib.closing(framestep.make_vector("pong", 2, recipe=recipe, num_workers=0)) as envs:
        batches = [envs.reset(seed=0)[0], *(envs.step([0, action])[0] for action in ACTIONS)]
    members = [list(gymnasium.vector.utils.iterate(envs.observation_space, batch)) for batch in batches]
    np.testing.assert_equal([second for _, second in members], expected)


@pytest.mark.sample(every=7)
@every_recipe
def test_a_saved_state_goes_on_alike(recipe):
    env, other = (framestep.make_gymnasium("pong", recipe=recipe) for _ in range(2))
    saved = play(env)[-1]
    np.testing.assert_equal(other.set_state(json.loads(json.dumps(env.get_state()))), saved)
    np.testing.assert_equal(list(map(other.step, ACTIONS)), list(map(env.step, ACTIONS)))


@pytest.mark.sample(every=7)
@every_recipe
def test_a_golden_file_verifies_and_names_a_changed_stage(recipe, tmp_path):
    path = tmp_path / "golden.json"
    golden.record(path, recipe=recipe, steps=3)
    if recipe.has_code():
        with pytest.raises(ValueError, match="holds no code"):
            golden.verify(path)
    else:
        assert golden.verify(path)
    assert golden.verify(path, recipe)
    assert golden.verify(path, recipe.insert_after("MaxPool", p.MapObservation(np.invert))).layer == "MapObservation"


def test_show_draws_the_entry_that_each_stage_changed(tmp_path, monkeypatch):
    cards, sheet = {}, drawing.sheet
    monkeypatch.setattr(drawing, "sheet", lambda text, all: cards.update({c.title: c for c in all}) or sheet(text, all))
    golden.show(tmp_path / "stages.png", recipe=KEYED, observe="lives", steps=3)
    assert [picture.shape for picture in cards["6. FrameStack on 'observation'"].pictures] == [(40, 30)] * 2
    actions = np.array([synthetic.action(1, step, 6) for step in (1, 2, 3)])
    assert f"action: {actions}" in cards["7. FrameStack on 'action'"].notes
    assert "lives: 0" in cards["8. Observe"].notes and not cards["8. Observe"].pictures


def test_a_recipes_fingerprint_follows_stages_that_read_entries():
    assert golden.fingerprint(KEYED) != golden.fingerprint(KEYED.insert_after("Resize", hide_score))
    assert golden.fingerprint(COMPOSED["a wrapper of one's own"]) == golden.fingerprint(recipes.get("sb3").processor())


def test_compare_names_the_entry_that_differs():
    def mine():
        return framestep.make_gymnasium("pong", recipe=KEYED)

    assert golden.compare(mine, KEYED, steps=3)
    other = KEYED.replace(stages=(*KEYED.stages, p.OnKey("action", p.MapObservation(np.flip))))
    comparison = golden.compare(mine, other, steps=3)
    assert comparison.kind == "entry" and "in [action]" in comparison.report


@pytest.mark.skipif(p.kernel_variant() == "numpy", reason="There is no engine.")
def test_built_in_edits_and_stages_inside_on_key_stay_with_the_engine():
    assert not any(reason for _, reason in framestep.explain(framestep.make("pong", recipe=COMPOSED["built-in edits"])))
    assert not any(reason for _, reason in framestep.explain(KEYED.processor()))
