"""How episodes start and end, on scripted games and real ones."""

import itertools

import dm_env
import numpy as np
import pytest
from support import ScriptedGame

import framestep
from framestep import agents, environments, recipes
from framestep.environments import Ending
from framestep.recipes import assembly


def under(name, game, **overrides):
    recipe = recipes.get(name, **{"max_noops": 0, "layout": "hwc"} | overrides)
    wrapped = assembly.add_wrappers(recipe, environments.FromGymnasium(game, 0), recipe.processor(), 0)
    return environments.ProcessedEnvironment(wrapped, recipe.processor())


def newest(timestep):
    """The frame number that a scripted game's observation shows."""
    return timestep.observation[0, 0, -1]


def play_episode(env, action=0):
    timesteps = [env.step(action)]
    while not timesteps[-1].last():
        timesteps.append(env.step(action))
    return timesteps


@pytest.mark.parametrize("truncates", [False, True])
@pytest.mark.parametrize("length", range(1, 9))
def test_an_ending_inside_a_repeat_shows_the_last_frame(length, truncates):
    env = under("gymnasium", ScriptedGame(length, truncates), num_stacked_frames=1)
    for offset in 0, 100:
        last = play_episode(env)[-1]
        assert (newest(last), last.reward, last.discount) == (offset + length, (length - 1) % 4 + 1, truncates)
        assert env.ending is (Ending.CAP if truncates else Ending.GAME_OVER)


@pytest.mark.parametrize("length", range(1, 9))
def test_dqn_zoo_pads_a_short_repeat_with_black(length):
    env = under("dqn_zoo", ScriptedGame(length, truncates=True), num_stacked_frames=1, grayscaling=False)
    last = play_episode(env)[-1]
    assert (last.observation.max(), last.discount) == (length if length % 4 in (0, 3) else 0, 0.99 * (length % 4 == 0))
    assert env.ending is Ending.CAP


def test_an_ending_on_a_repeats_first_frame_pools_with_the_frame_before():
    game = ScriptedGame(5)
    game._draw = lambda: np.full((210, 160, 3), 50 - game.frame, np.uint8)
    assert newest(play_episode(under("gymnasium", game))[-1]) == 46


@pytest.mark.sweep
def test_lives_as_episodes_in_breakout():
    env = framestep.make_gymnasium("breakout", recipe="sb3")
    env.reset(seed=1)
    while env.environment.tally.score == 0:  # Until a brick is gone, with lives to spare.
        while not env.step(1)[2]:
            pass
        bricks, lives = env.ale.getRAM()[:36], env.ale.lives()
        assert env.reset()[1]["lives"] == (lives or 5)
    assert lives and np.array_equal(env.ale.getRAM()[:36], bricks)
    assert env.reset()[1]["lives"] == 5  # In mid-life.
    while not env.step(1)[2]:
        pass
    assert env.ale.lives() == 4
    assert env.reset(seed=2)[1]["lives"] == 5


def test_sb3_opens_a_life_with_a_repeat_of_noops_and_two_presses():
    game = ScriptedGame(lives=lambda frame: 3 if frame < 10 else 2)
    env = under("sb3", game)
    first, last = play_episode(env, action=2)
    assert (newest(first), newest(last), last.discount, env.ending) == (8, 12, 0, Ending.LIFE_LOST)
    assert newest(env.reset()) == 24
    assert game.actions == [1] * 4 + [2] * 8 + [0] * 4 + [1] * 4 + [2] * 4


def test_ptan_checks_lives_after_every_frame():
    game = ScriptedGame(lives=lambda frame: 3 if frame < 13 else 2)
    env = under("dqn_light", game, min_noops=3, max_noops=3)
    assert newest(play_episode(env, action=2)[-1]) == 13
    env.reset()
    assert game.actions[13:] == [0] * 4 + [1] * 4 + [2] * 4


@pytest.mark.parametrize("length", [13, 16, 17, 21, 24])
def test_a_game_that_ends_while_a_life_opens_gives_way_to_a_new_one(length):
    game = ScriptedGame(length, lives=lambda frame: 3 if frame < 10 else 2)
    env = environments.ToGymnasium(under("sb3", game))
    env.reset()
    assert env.step(0)[2]
    observation, info = env.reset()
    assert (game.games, observation[0, 0].tolist(), info["lives"]) == (2, [0, 0, 0, 108], 3)
    assert info["game"] == {"score": length, "frames": length, "steps": 1}
    results = agents.play(agents.RandomAgent(3, processor=lambda timestep: timestep), env.environment)
    assert list(itertools.islice(results, 2)) == [(length, length)] * 2


def test_start_attempts_are_bounded():
    game = ScriptedGame(3)
    with pytest.raises(RuntimeError, match="10 times in a row"):
        under("sb3", game).reset()
    assert game.games == 10


def test_noops_go_on_in_the_next_game():
    env = environments.RandomNoopsEnvironmentWrapper(environments.FromGymnasium(ScriptedGame(3)), 5, 5)
    first = env.reset()
    assert first.first() and first.observation[0][0, 0, 0] == 102


def test_noop_counts_cover_their_range():
    def counts(name, meanings=("NOOP", "FIRE", "RIGHT"), **overrides):
        game = ScriptedGame()
        game.get_action_meanings, game._draw = lambda: meanings, lambda: game.screen
        recipe, seen = recipes.get(name, **overrides), set()
        env = assembly.add_wrappers(recipe, environments.FromGymnasium(game, 0), recipe.processor(), 0)
        for _ in range(250):
            game.actions.clear()
            env.reset()
            seen.add(game.actions.count(0))
        return seen

    no_fire = "NOOP", "UP", "DOWN"
    assert counts("dqn_zoo") == counts("envpool", no_fire) == set(range(1, 31))
    assert counts("envpool") == counts("ale_vector", no_fire) == set(range(30))
    assert counts("ale_vector") == set(range(29))
    assert counts("ale_vector", min_noops=2, max_noops=3) == {2, 3}


@pytest.mark.sample(every=2)
@pytest.mark.parametrize("game", ["backgammon", "video_checkers"])
def test_a_noop_presses_nothing_where_action_0_is_fire(game):
    minimal = framestep.make(game, seed=1, min_noops=30, max_noops=30)
    minimal.reset()
    full = environments.GymAtari(game, 1, full_action_space=True)
    for _ in range(31):
        full.step(0)
    assert minimal.action_meanings[0] == "FIRE"
    assert minimal.ale.cloneState().serialize() == full.ale.cloneState().serialize()


@pytest.mark.parametrize("name", ["sb3", "dqn_light"])
def test_a_gain_or_the_last_life_does_not_end_the_episode(name):
    game = ScriptedGame(60, lives=lambda frame: 1 if frame < 20 else 2 if frame < 40 else 0)
    env = under(name, game)
    assert newest(play_episode(env)[-1]) == 60 and env.ending is Ending.GAME_OVER


@pytest.mark.sample(every=5)
@pytest.mark.parametrize("name", ["dqn_zoo", "gymnasium", "dopamine", "envpool", "ale_vector"])
def test_a_cap_of_100_truncates_at_step_25(name):
    env = framestep.make("pong", recipe=name, max_noops=0, max_episode_frames=100)
    for _ in range(2):
        timesteps = play_episode(env)
        assert (len(timesteps) - 1, env.ending) == (25, Ending.CAP) and timesteps[-1].discount > 0


@pytest.mark.parametrize("cap", [6, 8])
def test_dqn_zoo_reports_a_cap_as_truncation_whatever_its_discount(cap):
    game = ScriptedGame(lives=lambda frame: 3 if frame < 6 else 2)
    env = environments.ToGymnasium(under("dqn_zoo", game, max_episode_frames=cap))
    env.reset()
    env.step(0)
    _, _, terminated, truncated, info = env.step(0)
    assert (terminated, truncated, info["discount"]) == (False, True, 0)


@pytest.mark.parametrize("cap", [8, 12])
def test_a_cap_counts_through_lost_lives_and_ends_the_game(cap):
    game = ScriptedGame(lives=lambda frame: 3 if frame < 8 else 2)
    env = under("dqn_zoo", game, max_episode_frames=cap, episodic_life=True)
    while not (play_episode(env) and env.ending.truncated):
        assert game.games == 1
    assert game.frame == {8: 8, 12: 16}[cap]  # The four no-ops that open a life are not the agent's.
    env.reset()
    assert (game.games, game.frame) == (2, 0)


def test_scores_are_raw_and_for_the_whole_game():
    def game():
        return ScriptedGame(40, True, lambda frame: 3 if frame < 14 else 2, lambda frame: 5.0 * (frame in (9, 35)))

    env = under("sb3", game())
    agent = agents.RandomAgent(3, processor=lambda timestep: timestep)
    assert list(itertools.islice(agents.play(agent, env), 2)) == [(10, 40), (10, 40)]

    env, reports = environments.ToGymnasium(under("sb3", game())), []
    for _ in range(4):
        env.reset()
        while not any((step := env.step(0))[2:4]):
            assert "game" not in step[4]
        reports.append(step[4].get("game"))
    assert reports == [None, {"score": 10, "frames": 40, "steps": 5}] * 2


def test_a_processor_that_swallows_last_is_reported():
    env = environments.FromGymnasium(ScriptedGame(3))
    env = environments.ProcessedEnvironment(env, lambda timestep: timestep if timestep.first() else None)
    env.reset()
    with pytest.raises(RuntimeError, match="None for a LAST"):
        env.step(0)


def test_the_random_agent_repeats_its_action_while_it_waits():
    game = ScriptedGame(80)
    env, agent = environments.FromGymnasium(game), agents.RandomAgent(3, seed=0)
    assert isinstance(agent, agents.Agent)
    assert next(agents.play(agent, env)) == (80, 80)
    repeats = np.reshape(game.actions, (20, 4))
    assert (repeats == repeats[:, :1]).all() and set(game.actions) == {0, 1, 2}
    assert agent.step(dm_env.restart((game.screen, 3))) in range(3)
