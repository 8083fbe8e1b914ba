"""The ptan-style functions: each equals its recipe, takes every argument, and is a real Gymnasium wrapper."""

import copy

import gymnasium
import numpy as np
import pytest
from peers import raw_game
from support import ScriptedGame

import framestep
from framestep import recipes
from framestep.recipes import wrap_atlantis, wrap_demon_attack_test, wrap_dqn_light, wrap_pacman

WRAPS = [wrap_demon_attack_test, wrap_atlantis, wrap_pacman, wrap_dqn_light]
PRESSES = [1] * 4 + [2] * 4


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("wrap", "arguments", "recipe", "game", "overrides", "least_endings"),
    [
        (wrap_demon_attack_test, {}, "demon_attack", "demon_attack", {}, 0),
        (wrap_atlantis, {}, "atlantis", "atlantis", {}, 0),
        (wrap_pacman, {}, "pacman", "ms_pacman", {}, 1),
        (wrap_dqn_light, {}, "dqn_light", "breakout", {}, 6),
        (wrap_dqn_light, {"max_episode_steps": 301}, "dqn_light", "breakout", {"max_episode_frames": 301}, 6),
    ],
)
def test_equals_its_recipe_on_the_real_game(wrap, arguments, recipe, game, overrides, least_endings):
    ours, expected = wrap(raw_game(game), **arguments), framestep.make_gymnasium(game, recipe=recipe, **overrides)
    assert (ours.observation_space, ours.action_space) == (expected.observation_space, expected.action_space)
    np.testing.assert_array_equal(ours.reset(seed=5)[0], expected.reset(seed=5)[0], strict=True)
    endings = 0
    for action in np.random.RandomState(5).randint(ours.action_space.n, size=300):
        got, wanted = ours.step(action), expected.step(action)
        np.testing.assert_array_equal(got[0], wanted[0])
        assert (*got[1:4], got[4].get("game")) == (*wanted[1:4], wanted[4].get("game"))
        if got[2] or got[3]:
            endings += 1
            np.testing.assert_array_equal(ours.reset()[0], expected.reset()[0])
    assert endings >= least_endings


@pytest.mark.parametrize(("wrap", "height"), list(zip(WRAPS, [84, 92, 92, 84], strict=True)))
def test_stack_frames(wrap, height):
    env = wrap(ScriptedGame(999), stack_frames=3)
    assert env.reset(seed=0)[0].shape == env.observation_space.shape == (3, 84, height)


@pytest.mark.parametrize(
    ("wrap", "arguments", "reward"),
    [
        (wrap_demon_attack_test, {}, 200),
        (wrap_atlantis, {}, 1),
        (wrap_atlantis, {"reward_reshaping": False}, 200),
        (wrap_pacman, {}, 1.5),
        (wrap_pacman, {"reward_reshaping": False}, 200),
        (wrap_dqn_light, {}, 1),
        (wrap_dqn_light, {"reward_clipping": False}, 200),
        (wrap_dqn_light, {"reward_clipping": False, "skip": 3}, 150),
    ],
)
def test_rewards(wrap, arguments, reward):
    env = wrap(ScriptedGame(999, reward=lambda frame: 50.0), **arguments)
    env.reset(seed=0)
    assert env.step(0)[1] == reward


def play_episode(env):
    while True:
        *_, terminated, truncated, _ = env.step(0)
        if terminated or truncated:
            return env.unwrapped.frame, terminated, truncated


@pytest.mark.parametrize("wrap", WRAPS[1:])
@pytest.mark.parametrize(("episodic_life", "last_frame"), [(True, 121), (False, 150)])
def test_episodic_life(wrap, episodic_life, last_frame):
    env = wrap(ScriptedGame(150, lives=lambda frame: 3 - (frame > 120)), episodic_life=episodic_life)
    env.reset(seed=0)
    assert play_episode(env) == (last_frame, True, False)


def test_max_episode_steps_counts_frames_from_the_games_reset_across_lives():
    env = wrap_dqn_light(ScriptedGame(lives=lambda frame: 3 - (frame > 20)), max_episode_steps=41)
    for _ in range(2):
        env.reset()
        assert play_episode(env) == (21, True, False)
        env.reset()
        assert play_episode(env) == (41, False, True)


@pytest.mark.parametrize("skip", [1, 3])
def test_skip_holds_presses_and_actions_and_shows_the_last_frame(skip):
    env = wrap_dqn_light(ScriptedGame(), skip=skip)
    env.reset()
    observation = env.step(0)[0]
    assert env.unwrapped.actions == [1] * skip + [2] * skip + [0] * skip
    assert observation[:, 0, 0].tolist() == [2 * skip, 3 * skip]


@pytest.mark.parametrize(("recolor", "gray"), [(True, 0), (False, 108)])
def test_recolor_eatable_ghosts(recolor, gray):
    ghost = np.full((210, 160, 3), (66, 114, 194), np.uint8)
    game = gymnasium.wrappers.TransformObservation(ScriptedGame(999), lambda _: ghost, None)
    observation, _ = wrap_pacman(game, recolor_eatable_ghosts=recolor).reset(seed=0)
    assert np.unique(observation[:, :, 1:90]).tolist() == [gray]


class Spy(gymnasium.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.resets, self.frames, self.closed = [], 0, False

    def reset(self, *, seed=None, options=None):
        self.resets.append((seed, options))
        return super().reset(seed=seed, options=options)

    def step(self, action):
        self.frames += 1
        *results, info = super().step(action)
        return *results, {**info, "spied": self.frames}

    def close(self):
        self.closed = True


@pytest.mark.parametrize("wrap", WRAPS)
def test_inner_wrappers_see_every_frame_and_every_call(wrap):
    game = ScriptedGame(999)
    spy = Spy(game)
    env = wrap(spy)
    assert env.env is spy and env.unwrapped is game and env.get_wrapper_attr("frames") == 0

    _, info = env.reset(seed=3, options={"level": 2})
    opening = info["spied"]
    assert game.actions[-8:] == PRESSES and opening == len(game.actions)
    assert env.step(1)[4]["spied"] == opening + 4
    env.reset()
    assert spy.resets == [(3, {"level": 2}), (None, None)]
    env.close()
    assert spy.closed


def test_inner_statistics_report_the_whole_game():
    env = wrap_dqn_light(gymnasium.wrappers.RecordEpisodeStatistics(ScriptedGame(12)))
    env.reset()
    statistics = env.step(0)[4]["episode"]
    assert (statistics["r"], statistics["l"]) == (12, 12)


def test_renders_and_is_rebuilt_from_its_spec():
    env = wrap_dqn_light(raw_game("breakout", render_mode="rgb_array"), stack_frames=3)
    first, _ = env.reset(seed=1)
    assert env.render_mode == "rgb_array"
    np.testing.assert_array_equal(env.render(), env.unwrapped.ale.getScreenRGB())
    np.testing.assert_array_equal(gymnasium.make(env.spec).reset(seed=1)[0], first, strict=True)


def test_a_copy_goes_on_by_itself():
    env = wrap_dqn_light(ScriptedGame())
    env.reset()
    twin = copy.deepcopy(env)
    np.testing.assert_array_equal(twin.step(0)[0], env.step(0)[0])
    assert twin.unwrapped.frame == env.unwrapped.frame == 12


def test_an_environment_that_skips_frames_is_refused():
    skipping = gymnasium.make("ALE/Pong-v5")
    for wrap in WRAPS:
        with pytest.raises(ValueError, match="frameskip=1"):
            wrap(skipping)


@pytest.mark.parametrize(
    ("argument", "value"),
    [("stack_frames", 0), ("skip", 1.5), ("max_episode_steps", 0), ("episodic_life", "no"), ("reward_clipping", None)],
)
def test_a_bad_argument_is_refused_under_its_own_name(argument, value):
    with pytest.raises(ValueError, match=f"^{argument} .*{value!r}"):
        recipes.wrap_dqn_light(ScriptedGame(), **{argument: value})


def test_what_is_not_an_atari_environment_is_refused():
    with pytest.raises(TypeError, match=r"gymnasium\.make"):
        wrap_pacman("ms_pacman")
    with pytest.raises(ValueError, match="not called NOOP"):
        wrap_pacman(gymnasium.make("CartPole-v1"))
