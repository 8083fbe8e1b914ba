"""What the user names, counts: a Gymnasium id, an environment's own settings, and overrides."""

import functools
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import TimeLimit
from peers import raw_game
from support import ScriptedGame

import framestep
from framestep import environments, processors, recipes
from framestep.recipes.making import as_played

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

# As on the cartridges, in the order of `environments.games()`.
TITLES = """
Adventure; Air Raid; Alien; Amidar; Assault; Asterix; Asteroids; Atlantis; Atlantis II; Backgammon; Bank Heist;
Basic Math; Battlezone; Beamrider; Berzerk; Blackjack; Bowling; Boxing; Breakout; Carnival; Casino; Centipede;
Chopper Command; Crazy Climber; Crossbow; Dark Chambers; Defender; Demon Attack; Donkey Kong; Double Dunk;
Swordquest: Earthworld; Elevator Action; Enduro; Entombed; E.T. the Extra-Terrestrial; Fishing Derby; Flag Capture;
Freeway; Frogger; Frostbite; Galaxian; Gopher; Gravitar; Hangman; Haunted House; H.E.R.O.; Human Cannonball; Ice Hockey;
James Bond 007; Journey Escape; Kaboom!; Kangaroo; Keystone Kapers; King Kong; Klax; Kool-Aid Man; Krull;
Kung-Fu Master; Laser Gates; Lost Luggage; Mario Bros.; Miniature Golf; Montezuma's Revenge; Mr. Do!; Ms. Pac-Man;
Name This Game; Othello; Pac-Man; Phoenix; Pitfall!; Pitfall II: Lost Caverns; Pong; Pooyan; Private Eye; Q*bert;
River Raid; Road Runner; Robot Tank; Seaquest; Sir Lancelot; Skiing; Solaris; Space Invaders; Space War; Stargunner;
Superman; Surround; Tennis; Tetris; 3-D Tic-Tac-Toe; Time Pilot; Tron: Deadly Discs; Turmoil; Tutankham; Up'n Down;
Venture; Video Checkers; Video Chess; Atari Video Cube; Video Pinball; Wizard of Wor; Word Zapper; Yars' Revenge; Zaxxon
"""


def test_every_game_is_known_by_its_title():
    assert tuple(environments.sources.game_label(title.strip()) for title in TITLES.split(";")) == environments.games()
    assert environments.game_name("Pitfall II") == "pitfall2"


@pytest.mark.parametrize(
    ("game", "in_sb3", "in_gymnasium"),
    [
        *((name, 0, 0.25) for name in ("pong", "Pong", "Pong-v5", "framestep/pong", "ale_py:Pong")),
        *((name, 0.25, 0.25) for name in ("ALE/Pong-v5", "ale_py:ALE/Pong-v5", "ale/pong", "PongNoFrameskip-v0")),
        *((name, 0, 0) for name in ("PongNoFrameskip-v4", "PongDeterministic-v4", "pongnoframeskip")),
    ],
)
def test_an_id_brings_its_sticky_actions_and_an_override_beats_them(game, in_sb3, in_gymnasium):
    assert [as_played(game, name).sticky_actions for name in ("sb3", "gymnasium")] == [in_sb3, in_gymnasium]
    named = pickle.loads(pickle.dumps(recipes.get("sb3", sticky_actions=0).without("SignReward")))
    assert as_played(game, named).sticky_actions == 0 and as_played(game, sticky_actions=0.5).sticky_actions == 0.5


def test_an_ids_sticky_actions_are_played_and_kept_in_the_spec(tmp_path):
    env = framestep.make_gymnasium("ALE/Pong-v5", record=tmp_path / "games")
    again = gymnasium.make(EnvSpec.from_json(env.spec.to_json()))
    assert [each.unwrapped.ale.getFloat("repeat_action_probability") for each in (env, again)] == [0.25] * 2
    assert "record" not in env.spec.kwargs


def test_an_id_that_a_user_has_registered_brings_its_settings(monkeypatch):
    arguments = {"game": "breakout", "repeat_action_probability": 0.1, "mode": 4}
    monkeypatch.setitem(gymnasium.registry, "Mine-v0", EnvSpec("Mine-v0", "ale_py.env:AtariEnv", kwargs=arguments))
    assert as_played("Mine-v0", "sb3") == recipes.get("sb3", sticky_actions=0.1, mode=4)


@pytest.mark.parametrize(
    ("game", "way"),
    [("Pong-v0", "random.*wrap"), ("ale_py:Pong-v4", "random"), ("Pong-ram-v4", "RAM"), ("ALE/Pong-ram-v5", "RAM")],
)
def test_an_id_that_no_recipe_can_honour_is_refused(game, way):
    with pytest.raises(ValueError, match=way):
        framestep.make_gymnasium(game)


@pytest.fixture(scope="module")
def breakout():
    return raw_game("breakout", 0.1, 200, full_action_space=True, mode=4, difficulty=1)


def test_an_environment_keeps_its_settings(breakout):
    own = {"sticky_actions": 0.1, "full_action_space": True, "mode": 4, "difficulty": 1, "max_episode_frames": 200}
    played = as_played(lambda: breakout, "dreamerv3_100k")
    assert played == recipes.get("dreamerv3_100k", **own, cap_from="reset", seeding="gymnasium")
    assert played == as_played(lambda: breakout, played) == as_played(lambda: breakout, "dreamerv3_100k", **own)
    assert as_played(lambda: raw_game("pong"), "sb3") == recipes.get("sb3")


@pytest.mark.parametrize(
    ("name", "value"),
    {
        "sticky_actions": 0.25,
        "full_action_space": False,
        "mode": None,
        "difficulty": 0,
        "max_episode_frames": 1000,
        "cap_from": "first",
        "seeding": "default_rng",
    }.items(),
)
def test_an_override_that_cannot_take_effect_is_refused(breakout, name, value):
    for play in functools.partial(framestep.wrap, breakout), functools.partial(framestep.make, lambda: breakout):
        with pytest.raises(ValueError, match=f"{name}={value!r} cannot take effect"):
            play(**{name: value})


@pytest.mark.parametrize(
    ("limit", "recipe", "cap"),
    [
        (30_000, "iris", 30_000),
        (None, "iris", 20_000),
        (12, "iris", 12),
        (12, recipes.get("iris", max_episode_frames=8), 8),
        (12, recipes.Recipe(max_episode_frames=8), 8),
        (12, recipes.Recipe(max_episode_frames=None), 12),
    ],
)
def test_an_environments_cap_counts_unless_the_user_names_a_lower_one(limit, recipe, cap):
    def build():
        return TimeLimit(ScriptedGame(), limit) if limit else ScriptedGame()

    assert as_played(build, recipe).max_episode_frames == cap
    env = framestep.wrap(build(), recipe=recipe, max_noops=0)
    env.reset()
    assert next((step for step in range(1, 4) if env.step(0)[3]), None) == (cap // 4 if cap <= 12 else None)


def test_another_game_has_none_of_ales_settings():
    assert as_played(ScriptedGame, "acme") == recipes.get("acme", sticky_actions=0, full_action_space=False)
    with pytest.raises(ValueError, match=r"sticky_actions=0\.25 cannot take effect"):
        framestep.make(ScriptedGame, sticky_actions=0.25)


def test_a_game_without_a_noop_gets_only_the_noops_that_were_asked_for():
    game = ScriptedGame()
    game.get_action_meanings = list
    for recipe in "gymnasium", recipes.get("sb3").without("SignReward").replace(name="mine"):
        with pytest.raises(ValueError, match=r"not called NOOP.*max_noops=0"):
            framestep.wrap(game, recipe=recipe)
    framestep.wrap(game, recipe="gymnasium", max_noops=0).reset()
    framestep.wrap(game, recipe="gymnasium", max_noops=1).reset()
    framestep.wrap(game, recipe=recipes.Recipe(min_noops=2, max_noops=2)).reset()
    assert game.actions == [0] * 3


@pytest.mark.parametrize(
    "recipe",
    [recipes.Recipe(stages=[processors.SelectPicture()]), recipes.Recipe(num_action_repeats=1, resize_shape=None)],
    ids=["no repeat", "a repeat of 1"],
)
def test_an_environment_may_skip_frames_if_the_recipe_does_not(recipe):
    ours, plain = framestep.wrap(gymnasium.make("ale_py:Pong-v4"), recipe=recipe), gymnasium.make("ale_py:Pong-v4")
    ours.reset(seed=1), plain.reset(seed=1)
    for step in range(30):
        observation, expected = ours.step(step % 6)[0], plain.step(step % 6)[0]
        expected = plain.unwrapped.ale.getScreenGrayscale() if recipe.grayscaling else expected
        assert np.array_equal(observation[..., -1] if recipe.grayscaling else observation, expected)
    with pytest.raises(ValueError, match="frameskip=1"):
        framestep.wrap(plain, recipe="sb3")
