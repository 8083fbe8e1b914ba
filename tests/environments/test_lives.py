"""The settings of the wrapper for lives, alone and in every combination, on scripted games."""

import itertools
import json

import gymnasium
import numpy as np
import pytest
from support import ScriptedGame, assert_same_timestep

import framestep
from framestep import environments, recipes
from framestep.environments.wrappers import lives as lives_module
from framestep.processors._engine import kernels

TINY = gymnasium.spaces.Box(0, 255, (2, 2, 3), np.uint8)


def changing(counts, length=40):
    """A game that starts with 3 lives, and has `counts[frame]` from each of those frames on."""
    counts = {0: 3, **counts}
    return ScriptedGame(length, lives=lambda frame: counts[max(start for start in counts if start <= frame)])


class Saveable(environments.FromGymnasium):
    def get_state(self):
        return {"frame": self.env.frame}

    def set_state(self, state):
        self.reset()
        for _ in range(state["frame"]):
            self.step(0)


def wrapped(game, **settings):
    return environments.EpisodicLife(Saveable(game), 4, 2, **settings)


def episode_ends(game, **settings):
    env, ends = wrapped(game, **settings), []
    while game.frame < game.length:
        if env.step(2).last():
            ends.append(game.frame)
    return ends


@pytest.mark.parametrize(
    ("checked", "ends"), [("repeat", [16, 40]), ("frame", [6, 14, 40]), ("frame_finishing_repeat", [8, 16, 40])]
)
def test_when_lives_are_checked(checked, ends):
    assert episode_ends(changing({6: 2, 7: 3, 14: 2}), checked=checked, then="nothing") == ends


@pytest.mark.parametrize(
    ("compared_with", "ends"), [("previous", [12, 20, 28, 40]), ("first", [20, 28, 40]), ("lowest", [20, 40])]
)
def test_what_lives_are_compared_with(compared_with, ends):
    # A bonus life is lost again. Another comes between two episodes, and is lost too.
    assert episode_ends(changing({5: 4, 10: 3, 18: 2, 22: 3, 26: 2}), compared_with=compared_with) == ends


@pytest.mark.parametrize(
    ("then", "played", "shown"),
    [
        ("noop_repeat", [0] * 4, 10),
        ("noop_frame", [0], 7),
        ("noop_and_press", [0] * 4 + [1] * 4, 14),
        ("opening", [0, 0], 8),
        ("nothing", [], 6),
        ("stale_picture", [], 2),  # The loss came early in the first repeat, so this is the first picture again.
    ],
)
def test_what_comes_before_the_next_episode(then, played, shown):
    game = changing({6 if then != "stale_picture" else 4: 2})
    noops = environments.RandomNoopsEnvironmentWrapper(environments.FromGymnasium(game), 2, 2)
    env = environments.EpisodicLife(noops, 4, 2, checked="frame", then=then)
    while not env.step(2).last():
        pass
    game.actions.clear()
    assert (env.reset().observation[0].max(), game.actions, game.games) == (shown, played, 1)


def test_the_lowest_count_is_forgotten_when_an_opening_runs_into_a_new_game():
    game = changing({6: 2}, length=8)
    noops = environments.RandomNoopsEnvironmentWrapper(environments.FromGymnasium(game), 3, 3)
    env = environments.EpisodicLife(noops, checked="frame", compared_with="lowest", then="opening")
    ends = [(game.games, game.frame) for _ in range(10) if env.step(2).last()]
    assert ends == [(1, 6), (2, 6)]


@pytest.mark.parametrize(("zero_counts", "ends"), [(False, [40]), (True, [12, 40])])
def test_whether_a_fall_to_zero_counts(zero_counts, ends):
    assert episode_ends(changing({10: 0}), zero_counts=zero_counts) == ends


def combinations():
    values = lives_module.CHECKS, lives_module.COMPARISONS, lives_module.SEQUELS, (False, True)
    for checked, compared_with, then, zero_counts in itertools.product(*values):
        if then != "stale_picture" or checked == "frame":
            yield {"checked": checked, "compared_with": compared_with, "then": then, "zero_counts": zero_counts}


@pytest.mark.sample(every=17)
@pytest.mark.parametrize("settings", list(combinations()), ids=lambda settings: "-".join(map(str, settings.values())))
def test_every_combination_ends_an_episode_and_opens_its_own_state_on_any_frame(settings):
    def build():
        game = changing({3: 4, 6: 2, 19: 0}, 32)
        game.screen, game.observation_space = np.zeros((2, 2, 3), np.uint8), TINY
        return wrapped(game, **settings)

    played, lost = build(), 0
    played.reset()
    while played.ending is not environments.Ending.GAME_OVER:
        restored = build()
        restored.set_state(json.loads(json.dumps(played.get_state())))
        assert_same_timestep(restored.step(2), played.step(2))
        lost += played.ending is environments.Ending.LIFE_LOST
    assert lost == 1 + settings["zero_counts"]


@pytest.mark.sweep
@pytest.mark.parametrize(
    "settings", list(combinations())[::7], ids=lambda settings: "-".join(map(str, settings.values()))
)
def test_the_engine_plays_a_combination_as_it_is_defined(settings):
    recipe = recipes.Recipe(wrappers=[recipes.Noops(1, 3), recipes.Lives(**settings)], resize_shape=(21, 21))
    engine = framestep.make("breakout", recipe=recipe, seed=1)
    with kernels.definitions_only():
        definitions = framestep.make("breakout", recipe=recipe, seed=1)
    for step in range(70):
        assert_same_timestep(engine.step(step % 2), definitions.step(step % 2))
    assert engine.lives == definitions.lives < 5


@pytest.mark.parametrize("build", [recipes.Lives, lambda **settings: wrapped(ScriptedGame(), **settings)])
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"then": "stale_picture"}, "checked='repeat' finishes it: use checked='frame'"),
        ({"compared_with": "frist"}, "Did you mean 'first'"),
        ({"zero_counts": "no"}, "True or False, got 'no'"),
    ],
)
def test_senseless_settings_are_refused(build, settings, message):
    with pytest.raises(ValueError, match=message):
        build(**settings)


def test_a_name_and_its_settings_are_one_rule():
    spelt_out = recipes.Lives(checked="frame", then="stale_picture", zero_counts=True)
    assert spelt_out.summary == "stale" and repr(recipes.Lives("stale")) == "Lives(rule='stale')"
    named, spelt = (recipes.Recipe(wrappers=[rule]).environment("pong") for rule in (recipes.Lives("stale"), spelt_out))
    first = named.reset()
    assert_same_timestep(spelt.set_state(named.get_state()), first)


def test_a_state_of_another_combination_is_refused():
    with pytest.raises(ValueError, match=r"compared_with='previous'.* does not fit .*compared_with='first'"):
        ours, theirs = (
            environments.EpisodicLife(environments.GymAtari("pong"), 4, 2, then="noop_frame", compared_with=count)
            for count in ("first", "previous")
        )
        ours.set_state(theirs.get_state())


class WithExtras(environments.Wrapper):
    """Puts each picture into a dict, beside text and a number that falls."""

    def reset(self):
        return self._changed(super().reset())

    def step(self, action):
        return self._changed(super().step(action))

    def observation_spec(self):
        picture, number = super().observation_spec()
        return {"screen": picture, "time": number}, number

    def _changed(self, timestep):
        picture, lives = timestep.observation
        frame = {"screen": 100 - picture % 100, "mission": "go", "time": 100 - self.tally.frames}
        return timestep._replace(observation=(frame, lives))


@pytest.mark.parametrize(
    ("then", "brightest", "time"), [("noop_repeat", 91, 90), ("nothing", 95, 94), ("stale_picture", 97, 94)]
)
def test_a_dict_frame_has_its_pictures_pooled_and_the_rest_from_the_latest_frame(then, brightest, time):
    env = environments.EpisodicLife(WithExtras(Saveable(changing({6: 2}))), 4, 2, checked="frame", then=then)
    while not env.step(2).last():
        pass
    env.set_state(json.loads(json.dumps(env.get_state())))
    frame = env.reset().observation[0]
    assert (frame["screen"].max(), frame["mission"], frame["time"]) == (brightest, "go", time)
